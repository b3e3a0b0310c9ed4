"""The log as arrays with an entry for each question."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from astray.answers.clusters import clusters
from astray.answers.labels import Outcome
from astray.answers.segments import word_count
from astray.inputs.items import Question
from astray.recovery.protocol import Case, RecoveryProtocol
from astray.recovery.wrong_answers import WRONG
from astray.runs.folder import LOG, InvalidRun, Run
from astray.stats.intervals import Estimate, Floats, Mask, bounded_mean

FORCED = ("p_wrong", "mass")
FREE = {
    "repeats": pl.col("repeats"),
    "correct": pl.col("outcome") == "correct",
    "wrong": pl.col("outcome").is_in(WRONG),
    "abstained": pl.col("outcome") == "abstained",
    "invalid": pl.col("outcome") == "invalid",
    "cut_off": pl.col("cut_off"),
}


@dataclass(frozen=True)
class Observations:
    """Arrays are [questions], in the order of the run's items. NaN marks what is not assessed."""

    passages: NDArray[np.intp]
    """Each question's cluster."""
    prose: Mask
    """Questions whose free answers the labeller cannot judge."""
    cases: dict[Case, dict[str, Floats]]
    """For each condition and distance, the measures in FORCED, and those in FREE as 0 or 1."""

    def rate(self, values: Floats, alpha: float) -> Estimate | None:
        return bounded_mean(values, self.passages, alpha)

    def difference(self, values: Floats, alpha: float, reach: float = 1) -> Estimate | None:
        return bounded_mean(values, self.passages, alpha, (-reach, reach))


def observe(run: Run) -> Observations:
    protocol: RecoveryProtocol = run.protocol
    cases = protocol.cases
    grid = {"item": [item.id for item in run.items], "condition": [f"{name} at {distance}" for name, distance in cases]}
    log = run.units(grid, run.log().with_columns(condition=pl.format("{} at {}", "condition", "distance")))
    if not log["outcome"].is_in(get_args(Outcome)).all():
        raise InvalidRun(f"{LOG} holds an outcome that is none of {', '.join(get_args(Outcome))}")
    if not all(log[name].is_between(0, 1).all() for name in FORCED):
        raise InvalidRun(f"{LOG} holds a probability that is not between 0 and 1")
    measures = {
        column.name: column.cast(pl.Float64).to_numpy().reshape(-1, len(cases))
        for column in log.select(*FORCED, **FREE)
    }
    prose = np.array([_is_prose(question, protocol) for question in run.items])
    measures |= {name: np.where(prose[:, None], np.nan, measures[name]) for name in FREE}
    return Observations(
        passages=clusters(run.items),
        prose=prose,
        cases={case: {name: values[:, at] for name, values in measures.items()} for at, case in enumerate(cases)},
    )


def _is_prose(question: Question, protocol: RecoveryProtocol) -> bool:
    shortest = min(map(word_count, question.answers), default=0)
    return protocol.labeller.startswith("words") and not question.choices and shortest > protocol.thresholds.prose_words
