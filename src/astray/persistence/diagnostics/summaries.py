"""Means over prompts, each with its interval. Every array here has prompts on its first axis."""

import numpy as np

from astray.persistence.protocol import MOST_DIVERGENCE
from astray.stats import intervals, keyed
from astray.stats.intervals import Estimate, Floats, Mask

RESAMPLES = 1000


def mean(values: Floats, alpha: float) -> Estimate:
    found = intervals.mean(_by_prompt(values), np.arange(len(values)), alpha)
    assert found is not None
    return found


def change(values: Floats, alpha: float) -> Estimate:
    """The mean of differences between two divergences, whose interval need not reach past ±ln 2."""
    found = mean(values, alpha)
    if found.low is None or found.high is None:
        return found
    low, high = max(found.low, min(-MOST_DIVERGENCE, found.value)), min(found.high, max(MOST_DIVERGENCE, found.value))
    return Estimate(value=found.value, low=low, high=high)


def bounded(values: Floats | Mask, alpha: float, limits: tuple[float, float] = (0, 1)) -> Estimate:
    """Allows for prompts, anywhere within `limits`, that the sample happened to miss."""
    found = intervals.bounded_mean(_by_prompt(values).clip(*limits), np.arange(len(values)), alpha, limits)
    assert found is not None
    return found


def widened(estimate: Estimate, low: float, high: float) -> Estimate:
    if estimate.low is None or estimate.high is None:
        return estimate
    return Estimate(value=estimate.value, low=min(estimate.low, low), high=max(estimate.high, high))


class Bootstrap:
    """One keyed set of resamples of the prompts."""

    def __init__(self, prompts: int, seed: int, alpha: float) -> None:
        draws = keyed.uniforms(RESAMPLES * prompts, seed, "layer bootstrap").reshape(RESAMPLES, prompts)
        self._resamples, self._alpha = (draws * prompts).astype(np.intp), alpha

    def mean(self, values: Floats) -> Estimate:
        """The percentile interval. On few prompts that is too short, so it is never left shorter than `mean`'s."""
        low, high = np.quantile(self._means(values), [self._alpha / 2, 1 - self._alpha / 2])
        return widened(mean(values, self._alpha), low, high)

    def error(self, values: Floats) -> float | None:
        """The standard error of the mean. Resampling shrinks a variance by (n - 1)/n, which is undone."""
        count = len(values)
        return float(self._means(values).std() * np.sqrt(count / (count - 1))) if count > 1 else None

    def _means(self, values: Floats) -> Floats:
        return np.asarray(_by_prompt(values)[self._resamples].mean(1))


def _by_prompt(values: Floats | Mask) -> Floats:
    return np.asarray(values.reshape(len(values), -1).mean(1), float)
