"""The log as arrays with a row for each question and a column for each level. Seeds are averaged here, once."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from astray.answers.clusters import clusters
from astray.answers.labels import Outcome
from astray.evidence.protocol import EvidenceProtocol
from astray.runs.folder import LOG, InvalidRun, Run
from astray.stats.intervals import Floats

MEASURES = ("gap", "entropy", "energy", "gold_energy", "gold_margin", "option_mass", "strict", "lenient")
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


@dataclass(frozen=True)
class Observations:
    """Arrays are [questions, levels] unless noted. NaN marks what is missing or not assessed."""

    passages: NDArray[np.intp]
    """[questions, 1]: each question's cluster."""
    answerable: NDArray[np.bool_]
    """[questions, 1]"""
    exact: bool
    """Whether every outcome is an exact probability."""
    outcomes: dict[Outcome, Floats]
    """Shares of the valid runs; for "invalid", of all runs."""
    measures: dict[str, Floats]
    """Means over the valid runs."""
    survived: Floats
    kept: Floats
    valid_runs: NDArray[np.intp]
    cut_off: NDArray[np.intp]
    censored: NDArray[np.intp]
    """Valid runs for which a server delivered no gap and entropy."""
    log_weights: Floats
    """[questions, levels, seeds]"""

    @property
    def error(self) -> Floats:
        """The paper's P_err: all that is not correct."""
        return self.wrong + self.outcomes["abstained"]

    @property
    def error_bounds(self) -> Floats:
        """[2, questions, levels]: the error among all runs, were the invalid ones right, and were they wrong."""
        invalid = self.outcomes["invalid"]
        least = np.nan_to_num(self.error * (1 - invalid))
        return np.stack([least, least + invalid])

    @property
    def wrong(self) -> Floats:
        return self.outcomes["misread"] + self.outcomes["unsupported"]


def observe(run: Run) -> Observations:
    protocol: EvidenceProtocol = run.protocol
    grid = {
        "item": [item.id for item in run.items],
        "L": [*protocol.levels],
        "seed": [*range(protocol.seeds)],
    }
    columns = (
        *MEASURES,
        "outcome",
        "survived",
        "kept",
        "cut_off",
        "log_weight",
        "option_probabilities",
        "option_outcomes",
    )
    log = run.units(grid, run.log().select(*grid, *columns))
    if not log["outcome"].is_in(OUTCOMES).fill_null(False).all():
        raise InvalidRun(f"{LOG} holds an outcome that is none of {', '.join(OUTCOMES)}")
    if not all(column.is_finite().all() for column in log.select(pl.col(pl.Float64))):
        raise InvalidRun(f"{LOG} holds a number that is not finite")

    def array(column: pl.Series) -> Floats:
        return column.cast(pl.Float64).to_numpy().reshape(len(run.items), -1, protocol.seeds)

    shares = {outcome: array(_share(log, outcome)) for outcome in OUTCOMES}
    valid = array(log["outcome"] != "invalid")
    invalid = shares.pop("invalid")
    with np.errstate(invalid="ignore"):
        outcomes = {name: share.sum(2) / (1 - invalid).sum(2) for name, share in shares.items()}
        measures = {name: _weighted_mean(array(log[name]), valid) for name in MEASURES}
    censored = (valid * array(log["gap"].is_null())).sum(2).astype(np.intp)
    for name in ("gap", "entropy"):  # what a server withholds need not be like the rest
        measures[name][:, censored.sum(0) > protocol.thresholds.invalid * valid.sum((0, 2))] = np.nan
    exact = array(log["option_probabilities"].is_not_null()).any(2)
    for rule in ("strict", "lenient"):  # an option is right or wrong by every rule
        measures[rule] = np.where(exact, outcomes["correct"], measures[rule])
    return Observations(
        passages=clusters(run.items)[:, None],
        answerable=np.array([[bool(question.answers)] for question in run.items]),
        exact=bool(exact.all()),
        outcomes=outcomes | {"invalid": invalid.mean(2)},
        measures=measures,
        survived=array(log["survived"])[..., 0],
        kept=array(log["kept"])[..., 0],
        valid_runs=valid.sum(2).astype(np.intp),
        cut_off=array(log["cut_off"]).sum(2).astype(np.intp),
        censored=censored,
        log_weights=array(log["log_weight"]),
    )


def _share(log: pl.DataFrame, outcome: Outcome) -> pl.Series:
    """1 or 0 for a sampled reply; for a choice question, the outcome's exact probability."""
    matches = log["option_outcomes"].list.eval((pl.element() == outcome).cast(pl.Float64))
    exact = (log["option_probabilities"] * matches).list.sum().clip(0, 1)
    return exact.fill_null((log["outcome"] == outcome).cast(pl.Float64))


def _weighted_mean(values: Floats, weights: Floats) -> Floats:
    return np.asarray(np.nansum(values * weights, 2) / (weights * ~np.isnan(values)).sum(2))
