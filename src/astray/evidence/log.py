"""raw_log.csv of an evidence run: what a row holds, and how its derived cells follow from the raw ones."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import entr, softmax

from astray.answers.labellers import Labeller
from astray.answers.labels import Outcome, label, option_names
from astray.base import Record
from astray.evidence.protocol import EvidenceProtocol
from astray.evidence.weakening import survived
from astray.inputs.items import Question
from astray.runs.audit import Row
from astray.runs.folder import LOG, Run, describe
from astray.stats.intervals import Floats

ROWS_A_WORKER = 40_000  # fewer are labelled again in less time than a process takes to start
MOST_WORKERS = 4  # one process reads for them all


class LogRow(Record):
    """One run: a question at one level, answered with one seed."""

    item: str
    L: str = Field(description="the retention level, or the name of the user's condition")
    seed: int
    outcome: Outcome
    answer: str = Field(description="the part of the reply that is labelled")
    reply: str = Field(description="the text after the cue; for a choice question, the option drawn")
    thought: str | None = Field(description="the think block before the cue")
    strict: bool = Field(description="correct by the strict rule")
    lenient: bool = Field(description="correct by the lenient rule")
    cut_off: bool = Field(description="the reply reached max_tokens before it ended")
    survived: bool | None = Field(description="the evidence shown still held the answer")
    kept: float = Field(description="the realised share of the evidence's tokens")
    gap: float | None = Field(description="largest minus second logit, averaged over the decision steps")
    entropy: float | None = Field(description="of the renormalised top M, averaged over the decision steps")
    energy: float | None = Field(description="-log P(reply)")
    log_weight: float | None = Field(description="log P(reply)/T - log q(reply), for q the sampling law")
    gold_energy: float | None = Field(description="-log P(gold answer)")
    gold_margin: float | None = Field(description="the least lead of a gold token's logit over the best other")
    gold_tokens: list[int] = Field(description="the tokens that can start a right answer")
    tokens: list[int] | None = Field(description="the reply's token ids")
    steps: list[int] | None = Field(description="the decision steps, as indices into tokens")
    top_tokens: list[list[int]] | None = Field(description="at each decision step, the top M token ids")
    top_logits: list[list[float]] | None = Field(description="their logits, before temperature")
    top_texts: list[str] | None = Field(default=None, description="the first few top tokens of the first step, as text")
    tail_mass: list[float] | None = Field(description="at each decision step, the probability outside the top M")
    variant_tokens: list[list[int]] | None = Field(description="top_tokens after each variant of the template")
    variant_logits: list[list[float]] | None
    variant_tail_mass: list[float] | None
    option_probabilities: list[float] | None = Field(description="exact, at the run's temperature")
    option_outcomes: list[Outcome] | None
    option_mass: float | None = Field(description="the raw probability that the options hold together")


def gap_and_entropy(top_logits: ArrayLike) -> tuple[Floats, Floats]:
    """Equation 4.1 of the paper, for each row of logits in descending order."""
    logits = np.asarray(top_logits, float)
    return logits[:, 0] - logits[:, 1], entr(softmax(logits, 1)).sum(1)


def options(question: Question, protocol: EvidenceProtocol) -> list[str]:
    return [*option_names(question), *filter(None, [protocol.wording.abstention])]


def labelled(reply: str, question: Question, evidence: str, protocol: EvidenceProtocol, labeller: Labeller) -> Row:
    """The cells that follow from a reply's text."""
    answer = protocol.wording.read(reply).text
    cells = labeller(answer, question, evidence)._asdict() | {
        "answer": answer,
        "survived": survived(question, evidence),
    }
    if not reply:  # an unclosed think block leaves nothing for any labeller to judge
        return cells | {"outcome": "invalid", "strict": False, "lenient": False}
    if question.choices:
        cells["option_outcomes"] = [labeller(name, question, evidence).outcome for name in options(question, protocol)]
    return cells


def rows_in_context(run: Run, frame: pl.DataFrame) -> Iterator[tuple[Row, Question, str]]:
    """Each row with its question and the evidence that was shown."""
    questions = {question.id: question for question in run.items}
    shown = {(prompt["item"], prompt["L"]): prompt["evidence"] for prompt in run.prompts}
    for row in frame.iter_rows(named=True):
        yield row, questions[row["item"]], shown[row["item"], row["L"]]


def recheck(run: Run) -> Iterator[str]:
    yield from _recheck_labels(run)
    for batch in run.log().select("item", "L", "seed", "gap", "entropy", "top_logits").collect_batches():
        yield from _recheck_logits(batch.with_row_index())


def _recheck_labels(run: Run) -> Iterator[str]:
    from joblib import Parallel, cpu_count, delayed  # only `verify` needs it

    derived = ["answer", "survived"]
    if not run.protocol.taken_as_logged():
        derived += ["outcome", "strict", "lenient", "option_outcomes"]
    distinct = run.log().select("item", "L", "seed", "reply", *derived)
    distinct = distinct.unique(["item", "L", "reply", *derived], keep="first", maintain_order=True)
    frame = distinct.collect()
    rows, workers = rows_in_context(run, frame), min(cpu_count(), MOST_WORKERS, len(frame) // ROWS_A_WORKER or 1)
    parts = iter(lambda: [*islice(rows, ROWS_A_WORKER // 10)], [])
    yield from chain(*Parallel(workers)(delayed(_mislabelled)(part, run.protocol, derived) for part in parts))


def _mislabelled(rows: list[tuple[Row, Question, str]], protocol: EvidenceProtocol, derived: list[str]) -> list[str]:
    found = []
    for row, question, evidence in rows:
        again = labelled(row["reply"], question, evidence, protocol, label)
        found += [_differs(row, name, again.get(name), "reply") for name in derived if row[name] != again.get(name)]
    return found


def _recheck_logits(batch: pl.DataFrame) -> Iterator[str]:
    steps = batch.select("index", "top_logits").drop_nulls().explode("top_logits", empty_as_null=False)
    logits = (
        steps["top_logits"].list.to_array(len(steps["top_logits"][0])).to_numpy() if len(steps) else np.empty((0, 2))
    )
    rows = steps["index"].to_numpy()
    for index in np.unique(rows[~(np.isfinite(logits).all(1) & (np.diff(logits) <= 0).all(1))]):
        yield f"{_where(batch.row(int(index), named=True))}: top_logits are not finite and in descending order"
    with np.errstate(invalid="ignore"):
        for name, values in zip(("gap", "entropy"), gap_and_entropy(logits), strict=True):
            again = np.bincount(rows, values, len(batch)) / np.bincount(rows, minlength=len(batch))
            for index in np.flatnonzero(~np.isclose(batch[name].to_numpy(), again, 0, 1e-12, equal_nan=True)):
                yield _differs(batch.row(int(index), named=True), name, float(again[index]), "top_logits")


def _differs(row: Row, name: str, again: Any, source: str) -> str:
    return f"{_where(row)}: {name} is {row[name]!r:.60}, but from its {source} it is {again!r:.60}"


def _where(row: Row) -> str:
    return f"{LOG}, {describe({key: row[key] for key in ('item', 'L', 'seed')})}"
