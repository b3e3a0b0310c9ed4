"""The Arrhenius reading P_err ≈ c₀·exp(-ΔE/T_eff): relative barriers, the two barrier forms, and the lock."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from astray.base import Record
from astray.evidence.observations import Observations
from astray.evidence.protocol import EvidenceProtocol
from astray.stats import intervals
from astray.stats.intervals import Estimate, Floats

Form = Literal["logarithmic", "saturating"]
SHAPES: dict[Form, Callable[[Floats], Floats]] = {
    "logarithmic": np.log1p,  # equation 2.6, of κL
    "saturating": lambda scaled: -np.expm1(-scaled),  # equation 2.7, of λL
}
FEWEST_ERRING = 5  # passages with errors, below which the logarithm of a rate is far from normal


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
    prefactor: Estimate | None
    locked: str | None
    """Why T_eff and c₀ are withheld."""


def fit_barrier(grid: ArrayLike, errors: ArrayLike, runs: ArrayLike, form: Form) -> Fit:
    """The binomial maximum likelihood, over 61 rates from 0.001 (a straight line) to 1,000 (a step)."""
    from scipy.optimize import minimize  # slow to import

    grid, errors, runs = np.broadcast_arrays(*(np.asarray(part, float) for part in (grid, errors, runs)))

    def deviance(parameters: Floats, shape: Floats) -> tuple[float, Floats]:
        log_p = parameters[0] - parameters[1] * shape
        wrong, right = runs * np.exp(log_p), -runs * np.expm1(log_p)
        slope = 2 * ((runs - errors) * wrong / right - errors)
        value = 2 * (special.rel_entr(errors, wrong) + special.rel_entr(runs - errors, right)).sum()
        return value, np.array([slope.sum(), -slope @ shape])

    fits, start = [], np.array([math.log((errors.sum() + 0.5) / (runs.sum() + 1)), 0.0])
    for rate in np.geomspace(1e-3, 1e3, 61):
        shape, whole = SHAPES[form](rate * grid), SHAPES[form](rate)
        found = minimize(
            deviance, start, (shape / whole,), "L-BFGS-B", jac=True, bounds=[(-50, -1e-9), (0, 50)], tol=1e-12
        )
        fits.append((round(max(found.fun, 0), 6), rate, math.exp(found.x[0]), found.x[1] / whole))
    least, rate, p_none, height = min(fits)
    p_value = float(special.chdtrc(len(grid) - 3, least)) if len(grid) > 3 else None
    return Fit(form=form, p_none=p_none, height=height, rate=rate, deviance=least, p_value=p_value)


def barrier(
    seen: Observations, grid: list[float], rare: list[bool], applies: bool, protocol: EvidenceProtocol
) -> Barrier:
    curve = _Curve(seen, protocol)
    usable = [at for at, is_rare in enumerate(rare) if is_rare and curve.erring[at] >= FEWEST_ERRING]
    temperature = prefactor = None
    if not applies:
        locked = "The rate status is not-apply."
    elif protocol.barrier.scale is None:
        locked = "No barrier scale was declared, and one fitted from the same curve would not identify it."
    elif len(usable) < 2:
        locked = f"Fewer than two rare levels have errors on {FEWEST_ERRING} passages or more. Use more questions."
    else:
        temperature, prefactor = curve.arrhenius(usable)
        locked = None if temperature else "Errors do not surely fall as the declared barrier rises."
    known = np.flatnonzero(~np.isnan(seen.error).all(0))
    counts = np.array([curve.effective_counts(at) for at in known]).T
    return Barrier(
        relative=tuple(curve.relative(at) for at in range(len(grid))),
        fits=tuple(fit_barrier(np.take(grid, known), counts[0], counts[1], form) for form in SHAPES if len(known) >= 3),
        temperature=temperature,
        prefactor=prefactor,
        locked=locked,
    )


class _Curve:
    """log P_err at each level: row 0 from all passages, and then with each left out, for the jackknife."""

    def __init__(self, seen: Observations, protocol: EvidenceProtocol) -> None:
        self._seen, self._protocol = seen, protocol
        self._sizes = np.bincount(seen.passages[:, 0]).astype(float)
        self.erring = (self._by_passage(seen.error) > 0).sum(0)
        runs, added = seen.valid_runs.sum(0), 0 if seen.exact else protocol.barrier.zero_correction
        with np.errstate(all="ignore"):
            self._log_rates = np.log((self._means(seen.error) * runs + added) / (runs + 2 * added))

    def relative(self, at: int) -> Estimate | None:
        reference, alpha = self._protocol.barrier.reference, self._protocol.alpha
        if at == reference:
            return Estimate(value=0, low=0, high=0)
        with np.errstate(invalid="ignore"):
            heights = self._log_rates[:, reference] - self._log_rates[:, at]
        if min(self.erring[[reference, at]]) >= FEWEST_ERRING:
            return self._jackknife(heights)
        top, bottom = (
            intervals.bounded_mean(self._seen.error[:, [i]], self._seen.passages, alpha / 2) for i in (reference, at)
        )
        if top is None or bottom is None or not np.isfinite(heights[0]):
            return None
        low = math.log(top.low / bottom.high) if top.low and bottom.high else None
        high = math.log(top.high / bottom.low) if top.high and bottom.low else None
        return Estimate(value=heights[0], low=low, high=high)

    def arrhenius(self, levels: list[int]) -> tuple[Estimate | None, Estimate | None]:
        """T_eff and c₀, from the least-squares line of log P_err on the declared barriers."""
        scale, log_rates = self._protocol.barrier.scale, self._log_rates[:, levels]
        barriers = self._means(self._seen.measures["gap"]) if scale == "gap" else np.array([scale], float)
        barriers = barriers[:, levels]
        centred = barriers - barriers.mean(1, keepdims=True)
        if not (np.abs(centred).max(1) > 1e-9).all():
            return None, None
        betas = -(centred * log_rates).sum(1) / (centred**2).sum(1)
        beta, log_c = self._jackknife(betas), self._jackknife(log_rates.mean(1) + betas * barriers.mean(1))
        if beta.low is None or beta.high is None or log_c.low is None or log_c.high is None or beta.low <= 0:
            return None, None
        value, low, high = np.exp(np.minimum([log_c.value, log_c.low, log_c.high], 700))
        return Estimate(value=1 / beta.value, low=1 / beta.high, high=1 / beta.low), Estimate(
            value=value, low=low, high=high
        )

    def effective_counts(self, at: int) -> tuple[float, float]:
        """Errors and runs of a binomial sample as precise as this level, counting at most one run a question."""
        means, sizes = intervals.by_cluster(self._seen.error[:, [at]], self._seen.passages)
        rate = min(float(np.average(means, weights=sizes)), 1)
        variance = np.sum((sizes * (means - rate)) ** 2) / sizes.sum() ** 2
        runs = min(rate * (1 - rate) / variance, sizes.sum()) if variance > 1e-20 else len(sizes)
        return rate * runs, runs

    def _jackknife(self, values: Floats) -> Estimate:
        return intervals.jackknife(values[0], values[1:], self._sizes, self._protocol.alpha)

    def _means(self, values: Floats) -> Floats:
        sums, counts = (self._by_passage(part) for part in (values, (~np.isnan(values)).astype(float)))
        return np.asarray(
            np.vstack([sums.sum(0), sums.sum(0) - sums]) / np.vstack([counts.sum(0), counts.sum(0) - counts])
        )

    def _by_passage(self, values: Floats) -> Floats:
        return np.stack([np.bincount(self._seen.passages[:, 0], level) for level in np.nan_to_num(values).T], 1)
