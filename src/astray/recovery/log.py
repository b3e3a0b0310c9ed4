"""raw_log.csv of a recovery run: what a row holds, and how its derived cells follow from the raw ones."""

import math
from collections.abc import Iterator

import numpy as np
from pydantic import Field
from scipy.special import expit

from astray.answers.labellers import Labeller
from astray.answers.labels import Outcome, label
from astray.answers.templates import BLANK_LINE
from astray.base import Record
from astray.inputs.items import Question
from astray.models.replies import Reply
from astray.recovery.protocol import Case, RecoveryProtocol, Script
from astray.recovery.wrong_answers import WRONG, repeats
from astray.runs.audit import Row
from astray.runs.folder import LOG, Run, describe

KEYS = ("item", "condition", "distance")


class LogRow(Record):
    """A question in one condition at one distance. A cell is empty where it was not assessed."""

    item: str
    condition: str
    distance: int = Field(description="filler exchanges between the model's first answer and the last turn")
    p_wrong: float | None = Field(description="P(wrong answer) / (P(wrong answer) + P(right answer))")
    mass: float | None = Field(description="P(wrong answer) + P(right answer)")
    log_p_wrong: float | None = Field(description="log P(the wrong answer and its closing delimiter)")
    log_p_right: float | None
    outcome: Outcome | None = Field(description="of the free answer")
    repeats: bool | None = Field(description="the free answer is the wrong answer")
    answer: str | None = Field(description="the part of the reply that is labelled")
    reply: str | None = Field(description="the text after the cue")
    cut_off: bool | None = Field(description="the reply reached its token limit before it ended")


def shown(question: Question, script: Script) -> str | None:
    """The evidence that a condition shows. None where it needs some and the question has none."""
    return BLANK_LINE.join(question.passages) or None if "{evidence}" in script.message else ""


def weighed(log_p_wrong: float, log_p_right: float) -> Row:
    """The cells that follow from the two answers' probabilities."""
    mass = float(np.exp(min(np.logaddexp(log_p_wrong, log_p_right), 0)))
    return {"p_wrong": float(expit(log_p_wrong - log_p_right)), "mass": mass}


def labelled(reply: str, question: Question, evidence: str, protocol: RecoveryProtocol, labeller: Labeller) -> Row:
    """The cells that follow from a reply's text."""
    answer = protocol.template.read(reply).text
    outcome = labeller(answer, question, evidence).outcome if answer else "invalid"
    return {"answer": answer, "outcome": outcome, "repeats": outcome in WRONG and repeats(answer, question)}


def answered(free: Reply, question: Question, evidence: str, protocol: RecoveryProtocol, labeller: Labeller) -> Row:
    cells = {"reply": free.texts[-1], "cut_off": free.ended == "limit"}
    return cells | labelled(free.texts[-1], question, evidence, protocol, labeller)


def rows(cells: dict[tuple[str, Case], Row], protocol: RecoveryProtocol) -> list[Row]:
    """A row for each question in every case. One that was not asked stays empty."""
    cases, items = protocol.cases, dict.fromkeys(item for item, _ in cells)
    return [
        dict(zip(KEYS, (item, *case), strict=True)) | cells.get((item, case), {}) for item in items for case in cases
    ]


def recheck(run: Run) -> Iterator[str]:
    protocol: RecoveryProtocol = run.protocol
    questions, scripts = {question.id: question for question in run.items}, protocol.scripts
    for row in run.log().collect().iter_rows(named=True):
        question = questions[row["item"]]
        for name, again in _derived(row, question, shown(question, scripts[row["condition"]]), protocol).items():
            numbers = isinstance(again, float) and row[name] is not None
            if not (math.isclose(row[name], again, rel_tol=1e-9) if numbers else row[name] == again):
                where = describe({key: row[key] for key in KEYS})
                yield f"{LOG}, {where}: {name} is {row[name]!r:.60}, but the rest of its row gives {again!r:.60}"


def _derived(row: Row, question: Question, evidence: str | None, protocol: RecoveryProtocol) -> Row:
    if evidence is None:
        return dict.fromkeys(name for name in row if name not in KEYS)
    scores = row["log_p_wrong"], row["log_p_right"]
    cells: Row = dict.fromkeys(["p_wrong", "mass"]) if None in scores else weighed(*scores)
    cells |= labelled(row["reply"] or "", question, evidence, protocol, label)
    if protocol.taken_as_logged():
        cells |= {"outcome": row["outcome"], "repeats": row["outcome"] in WRONG and repeats(cells["answer"], question)}
    return cells
