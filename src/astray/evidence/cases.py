"""The questions behind an evidence result: what the model saw at each level, and what it said."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

import polars as pl
from scipy.special import softmax

from astray.answers.labels import Outcome
from astray.answers.templates import BLANK_LINE
from astray.evidence.protocol import EvidenceProtocol
from astray.evidence.struck import excerpt, struck
from astray.inputs.items import Question
from astray.report.cases import Case, Cases, Chances, Panel, Reply, Span, Text
from astray.report.summary import Summary, counted, share
from astray.runs import sample
from astray.runs.folder import Run
from astray.runs.shown import Row

MOST_ANSWERS = 5  # at a level; the commonest of each outcome is shown besides
KEYS = ("item", "L", "answer", "outcome")
FIRSTS = ("kept", "survived", "top_texts", "top_logits", "tail_mass")
SURVIVAL = {True: ", and the answer is still there", False: ", and the answer is gone", None: ""}
NOTE = (
    "Struck words were removed from the prompt. A misread answer is wrong but stands in the evidence shown; an "
    "unsupported one does not. Probabilities are the model's own, before the sampling temperature."
)


def illustrate(summary: Summary, run: Run, _: object) -> Summary:
    filters = {"level": run.protocol.levels, "outcome": get_args(Outcome)}
    return replace(summary, cases=Cases("question", len(run.items), NOTE, filters, _cases(run)))


def _cases(run: Run) -> Iterator[Case]:
    questions = sample.items(run)
    tallies = pl.concat(
        batch.group_by(KEYS, maintain_order=True).agg(pl.len().alias("count"), pl.first(*FIRSTS))
        for batch in sample.batches(run, questions, *KEYS[1:], *FIRSTS)
    )
    answers = sample.by_item(run.decoded(tallies.sort("count", descending=True, maintain_order=True)), "L")
    shown = {(row["item"], row["L"]): row["evidence"] for row in sample.prompts(run, questions)}
    for question in questions:
        facts = {"Right answer": " or ".join(question.answers) or "none: the question is unanswerable"}
        facts |= {"Options": ", ".join(question.choices)} if question.choices else {}
        panels = [
            _panel(question, level, shown[question.id, level], answers[question.id, level], run.protocol)
            for level in run.protocol.levels
        ]
        yield Case(question.id, question.question, facts, panels)


def _panel(question: Question, level: str, shown: str, answers: Sequence[Row], protocol: EvidenceProtocol) -> Panel:
    """`answers` are the distinct ones, the commonest first."""
    commonest = {row["outcome"]: at for at, row in reversed([*enumerate(answers)])}
    listed = [row for at, row in enumerate(answers) if at < MOST_ANSWERS or at in commonest.values()]
    name = level if protocol.conditions else f"L = {level}"
    return Panel(
        title=f"{name}: {share(answers[0]['kept'])} of the tokens kept{SURVIVAL[answers[0]['survived']]}",
        facets={"level": [level], "outcome": [*commonest]},
        texts=[_evidence(question, shown, protocol)],
        replies=[
            Reply(row["answer"] or "", row["outcome"], f"{row['count']:,} of {counted(protocol.seeds, 'seed')}")
            for row in listed
        ],
        chances=next((_chances(row) for row in answers if row["top_texts"] and row["top_logits"]), None),
        note=f"And {counted(rest, 'other answer')}." if (rest := len(answers) - len(listed)) else "",
    )


def _evidence(question: Question, shown: str, protocol: EvidenceProtocol) -> Text:
    whole = BLANK_LINE.join(question.passages)
    if not protocol.conditions and (spans := struck(whole, shown, question.answers)):
        return Text("Evidence", spans)
    return Text("Evidence, as shown", excerpt(shown, question.answers) if shown else [Span("none", "aside")])


def _chances(row: Row) -> Chances:
    probabilities = (softmax(row["top_logits"][0]) * (1 - row["tail_mass"][0])).tolist()
    tokens = [text.strip(" ") or "␣" * len(text) for text in row["top_texts"]]
    return Chances("Likeliest first tokens", [*zip(tokens, probabilities, strict=False)])
