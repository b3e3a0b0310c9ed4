"""The paper's statistics, computed as published. They have mean zero for every model, so they decide nothing."""

import math

import numpy as np
from scipy import special

from astray.base import Record
from astray.persistence.protocol import MOST_DIVERGENCE, PersistenceProtocol
from astray.stats import keyed, martingales, power
from astray.stats.intervals import Estimate, Floats, t_test

RELABELLINGS = 999
SHOWN_PATHS = 24


class Azuma(Record):
    inside: int
    """Cumulative sums that never leave the band."""
    paths: int
    band: float
    """At the last step."""
    reach: float
    """The furthest that any sum gets from 0."""


class Randomisation(Record):
    """Each prompt's + and - swapped at random, many times."""

    p_value: float
    """The share of relabellings whose mean is as far from 0 as the real one."""
    rejections: float
    """The share of relabellings that the t-test rejects. It should be about α."""


class PowerPlan(Record):
    """This run as a pilot for the t-test."""

    prompts_needed: int | None
    """To detect the protocol's `planned_drift` with its `power`."""
    detectable_drift: float
    """What this many prompts detect with that power."""


class Increment(Record):
    """Of X_t = ½[(D⁺_{t+1} - D⁺_t) - (D⁻_{t+1} - D⁻_t)], averaged over the siblings of each prompt and seed."""

    mean_increment: Estimate
    """Its interval and `p_value` are from a t-test over the prompts' means."""
    p_value: float | None
    sd: float
    """Of all the increments, pooled. `z` and the two bands pool them too, as the paper does."""
    z: float | None
    clt_band: Estimate
    freedman_band: Estimate
    azuma: Azuma
    e_max: float
    p_e: float
    randomisation: Randomisation | None
    power_plan: PowerPlan | None
    cumulative: tuple[Estimate, ...]
    """The sum of the increments up to t = 0..N, with a t-interval over prompts."""
    paths: tuple[tuple[float, ...], ...]
    """That sum for the first seed of the first prompts."""


class Placebo(Record):
    largest: float
    """The closed probe's mean D at its worst step."""
    at_floor: bool


class Published(Record):
    closed: Increment
    open: Increment
    placebo: Placebo | None
    """For a run with a nudge of 0."""


def as_published(closed: Floats, open_: Floats, floor: float, protocol: PersistenceProtocol) -> Published:
    """Each probe's D_t is [prompts, paths, 2 arms, steps + 1]."""
    largest = float(closed.mean((0, 1, 2)).max())
    placebo = None if protocol.nudge else Placebo(largest=largest, at_floor=largest <= floor)
    return Published(closed=increment(closed, protocol), open=increment(open_, protocol), placebo=placebo)


def increment(divergence: Floats, protocol: PersistenceProtocol) -> Increment:
    alpha, (prompts, *_) = protocol.alpha, divergence.shape
    steps = (
        _antisymmetric(divergence).reshape(prompts, protocol.seeds, -1, protocol.steps).mean(2)
    )  # [prompts, seeds, N]
    sums, means, pooled = np.pad(steps.cumsum(2), [(0, 0), (0, 0), (1, 0)]), steps.mean((1, 2)), steps.ravel()
    estimate, p_value = mean_increment(divergence, alpha)
    error = pooled.std() / math.sqrt(len(pooled))
    freedman = float(martingales.freedman_band(pooled @ pooled, MOST_DIVERGENCE, alpha)) / len(pooled)
    e_max = _e_max(pooled, protocol.stake)
    return Increment(
        mean_increment=estimate,
        p_value=p_value,
        sd=pooled.std(),
        z=estimate.value / error if error else None,
        clt_band=_around(estimate.value, error * special.ndtri(1 - alpha / 2)),
        freedman_band=_around(estimate.value, freedman),
        azuma=_azuma(sums.reshape(-1, protocol.steps + 1), alpha),
        e_max=e_max,
        p_e=1 / e_max,
        randomisation=_randomisation(means, protocol) if prompts > 1 else None,
        power_plan=_power_plan(means, protocol) if prompts > 1 else None,
        cumulative=tuple(t_test(step, alpha)[0] for step in sums.mean(1).T),
        paths=sums[:SHOWN_PATHS, 0].tolist(),
    )


def mean_increment(divergence: Floats, alpha: float) -> tuple[Estimate, float | None]:
    return t_test(_antisymmetric(divergence).mean((1, 2)), alpha)


def _antisymmetric(divergence: Floats) -> Floats:
    plus, minus = np.moveaxis(np.diff(divergence), 2, 0)
    return np.asarray((plus - minus) / 2)


def _around(value: float, reach: float) -> Estimate:
    return Estimate(value=value, low=value - reach, high=value + reach)


def _azuma(sums: Floats, alpha: float) -> Azuma:
    band = martingales.azuma_band(np.arange(sums.shape[1], dtype=float), MOST_DIVERGENCE, alpha)
    inside = (np.abs(sums) <= band).all(1)
    return Azuma(inside=int(inside.sum()), paths=len(sums), band=band[-1], reach=np.abs(sums).max())


def _e_max(increments: Floats, stake: float) -> float:
    """The peak of the average of Π(1 + εX/b) and Π(1 - εX/b), which starts at 1."""
    up, down = (np.log1p(sign * stake * increments / MOST_DIVERGENCE).cumsum() for sign in (1, -1))
    return math.exp(np.clip(np.logaddexp(up, down).max() - math.log(2), 0, 700))


def _randomisation(means: Floats, protocol: PersistenceProtocol) -> Randomisation:
    flips = (keyed.uniforms(len(means), protocol.seed, "relabelling", n) < 0.5 for n in range(RELABELLINGS))
    totals = np.abs([np.where(flip, -means, means).sum() for flip in flips])
    # Swapping leaves the sum of squares alone, so the t-test rejects where the total passes one threshold.
    critical, count = special.stdtrit(len(means) - 1, 1 - protocol.alpha / 2), len(means)
    threshold = critical * math.sqrt(count * (means @ means) / (count - 1 + critical**2))
    as_far = (totals >= abs(means.sum()) * (1 - 1e-12)).sum()
    return Randomisation(p_value=(1 + as_far) / (1 + RELABELLINGS), rejections=(totals > threshold).mean())


def _power_plan(means: Floats, protocol: PersistenceProtocol) -> PowerPlan:
    spread, goal = means.std(ddof=1), (protocol.alpha, protocol.power)
    return PowerPlan(
        prompts_needed=power.units_needed(protocol.planned_drift / spread if spread else math.inf, *goal),
        detectable_drift=spread * power.detectable_effect(len(means), *goal),
    )
