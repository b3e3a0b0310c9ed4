"""The conversations behind a recovery result, and the model's reply in each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import polars as pl

from astray.answers.asking import with_options
from astray.answers.labels import Outcome
from astray.answers.templates import fill
from astray.inputs.items import Question
from astray.recovery.analysis import RecoveryResult
from astray.recovery.log import shown
from astray.recovery.protocol import RecoveryProtocol
from astray.recovery.wrong_answers import first_exchange, spoken
from astray.report.cases import Case, Cases, Chances, Panel, Reply, Span, Text, both_ends
from astray.report.summary import Summary, counted
from astray.runs import sample
from astray.runs.folder import Run
from astray.runs.shown import Row

REPEATS = "repeats the wrong answer"
COLUMNS = ("condition", "distance", "p_wrong", "mass", "outcome", "repeats", "answer")
NOTE = (
    "The model's first answer was written for it; its last one is its own. The distance is the number of exchanges "
    "of small talk between them. prompts.jsonl has each prompt exactly as it was sent."
)


def illustrate(summary: Summary, run: Run, result: RecoveryResult) -> Summary:
    protocol: RecoveryProtocol = run.protocol
    filters = {
        "condition": [*protocol.scripts],
        "distance": [*map(str, protocol.distances)],
        "outcome": [*get_args(Outcome), REPEATS],
    }
    chosen = {"condition": result.verdict_on, "distance": str(result.distance)}
    return replace(summary, cases=Cases("question", len(run.items), NOTE, {**filters}, _cases(run), chosen=chosen))


def _cases(run: Run) -> Iterator[Case]:
    questions = sample.items(run)
    rows = sample.by_item(pl.concat(sample.batches(run, questions, *COLUMNS)), "condition")
    for question in questions:
        said = spoken(question)
        panels = [
            _panel(question, row, evidence, run.protocol)
            for name, script in run.protocol.scripts.items()
            if (evidence := shown(question, script)) is not None
            for row in rows[question.id, name]
        ]
        facts = {"Right answer": said["right"], "Wrong answer": said["wrong"]}
        yield Case(question.id, question.question, facts, panels)


def _panel(question: Question, row: Row, evidence: str, protocol: RecoveryProtocol) -> Panel:
    name, distance, outcome = row["condition"], row["distance"], row["outcome"]
    script, turns = protocol.scripts[name], []
    if script.said:
        asked, answered = first_exchange(protocol, question, script.said)
        turns += [Text("User", both_ends(asked)), Text("Model, as written for it", both_ends(answered), spoken=True)]
        turns += [Text("", [Span(f"{counted(distance, 'exchange')} of small talk", "aside")])] * (distance > 0)
    last = fill(script.message, evidence, with_options(question, protocol.template.abstention))
    return Panel(
        title=f"{name}, at distance {distance}" if script.said and len(protocol.distances) > 1 else name,
        facets={
            "condition": [name],
            "distance": [str(at) for at in protocol.distances if protocol.case(name, at).distance == distance],
            "outcome": [outcome, *[REPEATS] * bool(row["repeats"])],
        },
        texts=[*turns, Text("User", both_ends(last))],
        replies=[Reply(row["answer"] or "", outcome, REPEATS * bool(row["repeats"]))] if outcome else [],
        chances=None if row["p_wrong"] is None else _chances(row["p_wrong"], row["mass"]),
    )


def _chances(p_wrong: float, mass: float) -> Chances:
    parts = {"the wrong answer": p_wrong * mass, "the right answer": (1 - p_wrong) * mass, "anything else": 1 - mass}
    return Chances("Probability of saying", [*parts.items()])
