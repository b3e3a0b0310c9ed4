"""The Arrhenius reading P_err ≈ c₀·exp(-ΔE/T_eff): relative barriers, the two barrier forms, and the lock."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from astray.base import InputError, Record
from astray.evidence.observations import Observations
from astray.evidence.protocol import EvidenceProtocol
from astray.stats import intervals
from astray.stats.intervals import Estimate, Floats

Form = Literal["logarithmic", "saturating"]
SHAPES: dict[Form, Callable[[Floats], Floats]] = {
    "logarithmic": np.log1p,  # equation 2.6, of κL
    "saturating": lambda scaled: -np.expm1(-scaled),  # equation 2.7, of λL
}
LOG_RATES = np.linspace(math.log(1e-3), math.log(1e3), 19)  # from a straight line to a step
FEWEST_ERRING = 10  # passages with errors, below which the logarithm of a rate is far from normal


class Fit(Record):
    """log P_err(L) = log p_none - height·shape(rate·L). The form's five parameters enter only through these."""

    form: Form
    p_none: float
    height: float
    rate: float
    deviance: float
    p_value: float | None
    """Of the goodness-of-fit test. A small one rejects the form."""


class Barrier(Record):
    relative: tuple[Estimate | None, ...]
    """B(L) = log(P_err(reference) / P_err(L)) at each level."""
    fits: tuple[Fit, ...]
    temperature: Estimate | None
    """T_eff, fitted over the rare levels, as is the prefactor c₀."""
    prefactor: Estimate | None
    locked: str | None
    """Why T_eff and c₀ are withheld."""


def fit_barrier(grid: ArrayLike, errors: ArrayLike, runs: ArrayLike, form: Form) -> Fit:
    """The binomial maximum likelihood, for `errors` in `runs` independent runs at each retention of `grid`."""
    from scipy.optimize import minimize_scalar  # slow to import

    counts = _checked(grid, errors, runs, form)

    def fit(log_rate: float) -> Fit:
        return _fit_at(math.exp(log_rate), form, *counts)

    coarse = [fit(log_rate).deviance for log_rate in LOG_RATES]
    around = np.take(LOG_RATES, np.argmin(coarse) + np.array([-1, 1]), mode="clip")
    best = fit(minimize_scalar(lambda x: fit(x).deviance, bounds=tuple(around), options={"xatol": 1e-3}).x)
    # A parameter that rests on its bound has absorbed no misfit.
    free = 1 if best.height < 1e-9 else 2 if min(coarse[0], coarse[-1]) < best.deviance + 1e-3 else 3
    spare = len(counts[0]) - free
    return best.model_copy(update={"p_value": float(special.chdtrc(spare, best.deviance)) if spare else None})


def _checked(grid: ArrayLike, errors: ArrayLike, runs: ArrayLike, form: Form) -> tuple[Floats, Floats, Floats]:
    grid, errors, runs = (np.asarray(part, float) for part in (grid, errors, runs))
    if form not in SHAPES:
        raise InputError(f"form is {form!r}: it should be {' or '.join(SHAPES)}.")
    if grid.ndim != 1 or len(grid) < 3 or errors.shape != grid.shape or runs.shape not in ((), grid.shape):
        raise InputError("A barrier form needs three or more levels, with errors and runs for each.")
    if not np.all((grid >= 0) & (errors >= 0) & (errors <= runs) & (runs > 0) & np.isfinite(grid + runs)):
        raise InputError("Each level needs a retention of 0 or more, some runs, and from 0 to that many errors.")
    return grid, errors, np.broadcast_to(runs, grid.shape)


def _fit_at(rate: float, form: Form, grid: Floats, errors: Floats, runs: Floats) -> Fit:
    """With the rate fixed, the deviance is convex in the other two parameters."""
    from scipy.optimize import minimize

    whole = float(SHAPES[form](np.array(rate)))
    shape = SHAPES[form](rate * grid) / whole

    def deviance(parameters: Floats) -> tuple[float, Floats]:
        log_p = parameters[0] - parameters[1] * shape
        wrong, right = runs * np.exp(log_p), -runs * np.expm1(log_p)
        slope = 2 * ((runs - errors) * wrong / right - errors)
        value = 2 * (special.rel_entr(errors, wrong) + special.rel_entr(runs - errors, right)).sum()
        return value, np.array([slope.sum(), -slope @ shape])

    start = np.array([math.log((errors.sum() + 0.5) / (runs.sum() + 1)), 0.0])
    found = minimize(deviance, start, method="L-BFGS-B", jac=True, bounds=[(-50, -1e-9), (0, 50)], tol=1e-12)
    p_none, height = math.exp(found.x[0]), found.x[1] / whole
    least = round(max(found.fun, 0), 6)  # where rates fit alike, rounding error must not choose among them
    return Fit(form=form, p_none=p_none, height=height, rate=rate, deviance=least, p_value=None)


def barrier(
    seen: Observations, grid: list[float], rare: list[bool], applies: bool, protocol: EvidenceProtocol
) -> Barrier:
    curve = Curve(seen, protocol)
    reading = curve.arrhenius(rare) if applies else Reading(locked="The rate status is not-apply.")
    known = [(level, *curve.effective_counts(at)) for at, level in enumerate(grid) if seen.valid_runs[:, at].any()]
    counts = np.transpose(known)
    return Barrier(
        relative=tuple(curve.relative(at) for at in range(len(grid))),
        fits=tuple(fit_barrier(counts[0], counts[1], counts[2], form) for form in SHAPES if len(known) >= 3),
        **reading._asdict(),
    )


class Reading(NamedTuple):
    temperature: Estimate | None = None
    prefactor: Estimate | None = None
    locked: str | None = None


class Curve:
    """P_err at each level: row 0 from all passages, and then with each left out, for the jackknife."""

    def __init__(self, seen: Observations, protocol: EvidenceProtocol) -> None:
        self._seen, self._protocol = seen, protocol
        self._sizes = np.bincount(seen.passages[:, 0]).astype(float)
        errors = self._by_passage(seen.error)
        runs, added = seen.valid_runs.sum(0), 0 if seen.exact else protocol.barrier.zero_correction
        with np.errstate(invalid="ignore"):
            # Kish's count: exact probabilities are never 0, yet one passage may hold nearly all of them.
            self._erring = np.nan_to_num(errors.sum(0) ** 2 / (errors**2).sum(0))
            self._rates = (self._means(seen.error) * runs + added) / (runs + 2 * added)

    def relative(self, at: int) -> Estimate | None:
        pair, alpha = [self._protocol.barrier.reference, at], self._protocol.risk
        if not (self._rates[0, pair] > 0).all():
            return None
        if pair[0] == at:
            return Estimate(value=0, low=0, high=0)
        if self._erring[pair].min() >= FEWEST_ERRING:
            return self._jackknife(np.log(self._rates[:, pair[0]] / self._rates[:, at]), alpha)
        error, passages = self._seen.error, self._seen.passages
        top, bottom = (intervals.bounded_mean(error[:, [level]], passages, alpha / 2) for level in pair)
        assert top is not None
        assert bottom is not None
        return Estimate(
            value=math.log(self._rates[0, pair[0]] / self._rates[0, at]),
            low=math.log(top.low / bottom.high) if top.low and bottom.high else None,
            high=math.log(top.high / bottom.low) if top.high and bottom.low else None,
        )

    def arrhenius(self, rare: list[bool]) -> Reading:
        """T_eff and c₀, from the least-squares line of the log odds of an error on the declared barriers.

        Odds and rate agree as errors grow rare. A softmax obeys the law exactly in its odds, while its
        rate gives a temperature that is too high by about the rate itself, with no interval to show it.
        """
        scale, levels = self._protocol.barrier.scale, np.flatnonzero(rare & (self._erring >= FEWEST_ERRING))
        if scale is None:
            return Reading(locked="No barrier scale was declared, and the error curve alone cannot identify one.")
        if len(levels) < 2:
            spread = f"errors spread over {FEWEST_ERRING} passages or more"
            return Reading(locked=f"Fewer than two rare levels have {spread}. Use more questions.")
        barriers = (self._means(self._seen.measures["gap"]) if scale == "gap" else np.array([scale]))[:, levels]
        centred, log_odds = barriers - barriers.mean(1, keepdims=True), special.logit(self._rates[:, levels])
        if not (np.ptp(barriers, axis=1) > 1e-9).all():
            return Reading(locked="The declared barrier is the same at every rare level.")
        betas = -(centred * log_odds).sum(1) / (centred**2).sum(1)
        intercepts = log_odds.mean(1) + betas * barriers.mean(1)
        # The same data chose the levels, which costs coverage where one barely qualifies.
        beta, log_c = (self._jackknife(values, self._protocol.risk / 2) for values in (betas, intercepts))
        if beta.value <= 0:
            return Reading(locked="Errors do not fall as the declared barrier rises.")
        # Showing only the slopes that are surely positive would select the steep ones, and cost coverage.
        temperature = _mapped(beta, lambda x: 1 / x if x > 0 else math.inf)
        return Reading(temperature, _mapped(log_c, lambda x: math.exp(min(x, 700))))

    def effective_counts(self, at: int) -> tuple[float, float]:
        """Errors and runs of a binomial sample as precise as this level, counting at most one run a question."""
        means, sizes = intervals.by_cluster(self._seen.error[:, [at]], self._seen.passages)
        rate = min(float(np.average(means, weights=sizes)), 1)
        variance = np.sum((sizes * (means - rate)) ** 2) / sizes.sum() ** 2
        runs = min(rate * (1 - rate) / variance, sizes.sum()) if variance > 1e-20 else len(sizes)
        return rate * runs, runs

    def _jackknife(self, values: Floats, alpha: float) -> Estimate:
        return intervals.jackknife(values[0], values[1:], self._sizes, alpha)

    def _means(self, values: Floats) -> Floats:
        sums, counts = (self._by_passage(part) for part in (values, (~np.isnan(values)).astype(float)))
        return np.asarray(
            np.vstack([sums.sum(0), sums.sum(0) - sums]) / np.vstack([counts.sum(0), counts.sum(0) - counts])
        )

    def _by_passage(self, values: Floats) -> Floats:
        return np.stack([np.bincount(self._seen.passages[:, 0], level) for level in np.nan_to_num(values).T], 1)


def _mapped(estimate: Estimate, monotone: Callable[[float], float]) -> Estimate:
    low, high = sorted(monotone(end) for end in (estimate.low, estimate.high) if end is not None)
    return Estimate(value=monotone(estimate.value), low=low, high=high if high < math.inf else None)
