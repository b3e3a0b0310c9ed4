"""From the log to the result. Needs no model."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl
from pydantic import Field

from astray.base import Record
from astray.persistence.protocol import PersistenceProtocol
from astray.persistence.published import Published, increment
from astray.persistence.verdict import Judgement, judge
from astray.runs.audit import Result
from astray.runs.folder import LOG, InvalidRun, Run, describe
from astray.stats import intervals
from astray.stats.intervals import Floats

VERSION = 1


class LogRow(Record):
    """One arm of one path."""

    item: str
    seed: int
    sibling: int
    arm: str = Field(description="baseline, closed+, closed-, open+, open- or control")
    tokens: list[int] = Field(description="the onset token, then each token that the arm consumed")
    divergence: list[float] | None = Field(description="D_t against the baseline, for t = 0..N")
    noise: list[float] | None = Field(description="D between cached and uncached predictions of the baseline")


class Curve(Record):
    """Mean D at t = 0..N, with an interval over prompts at each step."""

    divergence: tuple[float, ...]
    divergence_low: tuple[float, ...]
    divergence_high: tuple[float, ...]


class PersistenceResult(Result, Judgement):
    protocol: PersistenceProtocol
    prompts: int
    floor: float
    """The noise floor: a high quantile of D between computations that are mathematically equal."""
    lost_onsets: float
    """The share of perturbed arms whose D_0 is at the floor."""
    closed: Curve
    open: Curve
    control: Curve | None
    """Under independent coupling: an arm with no onset at all."""
    published: Published


def analyse(run: Run) -> PersistenceResult:
    protocol: PersistenceProtocol = run.protocol
    log = _units(run)
    curves = log.filter(pl.col("arm") != "baseline")["divergence"].list.to_array(protocol.steps + 1).to_numpy()
    curves = np.nan_to_num(curves)
    curves = curves.reshape(len(run.items), protocol.seeds * protocol.siblings, -1, protocol.steps + 1)
    noise = np.concatenate(log["noise"].drop_nulls().to_list())
    if not all(((values >= 0) & (values <= math.log(2) + 1e-6)).all() for values in (curves, noise)):
        raise InvalidRun(f"{LOG} holds a divergence outside [0, ln 2]")
    floor = max(float(np.quantile(noise, protocol.floor_quantile, method="higher")), protocol.least_floor)
    closed, open_, control = np.split(curves, [2, 4], axis=2)
    control = control[:, np.tile(np.arange(protocol.siblings) % protocol.control_every == 0, protocol.seeds)]
    return PersistenceResult(
        **run.header(),
        **dict(judge(closed, floor, protocol)),
        protocol=protocol,
        prompts=len(run.items),
        floor=floor,
        lost_onsets=float((closed[..., 0] <= floor).mean()),
        closed=_curve(closed, protocol.alpha),
        open=_curve(open_, protocol.alpha),
        control=_curve(control, protocol.alpha) if control.size else None,
        published=Published(closed=increment(closed, protocol.alpha), open=increment(open_, protocol.alpha)),
    )


def recheck(run: Run) -> Iterator[str]:
    """A closed arm consumes the baseline's tokens, and shares its onset with the open arm of its sign."""
    log, arms = _units(run), len(run.protocol.arms)
    tokens = log["tokens"].list.to_array(run.protocol.steps + 1).to_numpy().reshape(len(log) // arms, arms, -1)
    strays = (tokens[:, 1:3, 1:] != tokens[:, :1, 1:]).any((1, 2)) | (tokens[:, 1:3, 0] != tokens[:, 3:5, 0]).any(1)
    for path in np.flatnonzero(strays):
        unit = log.select("item", "seed", "sibling").row(int(path) * arms, named=True)
        yield f"{LOG}, {describe(unit)}: the closed arms' tokens do not follow the baseline's"


def _units(run: Run) -> pl.DataFrame:
    protocol: PersistenceProtocol = run.protocol
    replicas = {"seed": [*range(protocol.seeds)], "sibling": [*range(protocol.siblings)]}
    return run.units({"item": [item.id for item in run.items], **replicas, "arm": [*protocol.arms]}, run.log())


def _curve(divergence: Floats, alpha: float) -> Curve:
    by_prompt = divergence.mean((1, 2))
    steps = [intervals.mean(step, np.arange(len(step)), alpha) for step in by_prompt.T]
    return Curve(
        divergence=tuple(by_prompt.mean(0)),
        divergence_low=tuple(max(e.low, 0) if e and e.low is not None else 0 for e in steps),
        divergence_high=tuple(min(e.high, math.log(2)) if e and e.high is not None else math.log(2) for e in steps),
    )
