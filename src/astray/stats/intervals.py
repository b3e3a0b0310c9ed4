"""Intervals for means, where clusters are independent and the values within one are not.

A value that is NaN is missing. With no value at all there is no estimate: None.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from astray.base import Record

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Estimate(Record):
    """A number and its interval. An end that the data cannot bound is None."""

    value: float
    low: float | None
    high: float | None

    def above(self, threshold: float) -> bool:
        return self.low is not None and self.low > threshold

    def below(self, threshold: float) -> bool:
        return self.high is not None and self.high < threshold

    def never_negative(self) -> "Estimate":
        return self.model_copy(update={"low": min(max(self.low or 0.0, 0.0), self.value)})


def by_cluster(values: ArrayLike, clusters: ArrayLike) -> tuple[Floats, Floats]:
    """The mean and the number of values of each cluster that has any. Clusters are numbered from 0."""
    values, clusters = np.broadcast_arrays(np.asarray(values, float), np.asarray(clusters))
    known = ~np.isnan(values)
    sums, sizes = np.bincount(clusters[known], values[known]), np.bincount(clusters[known]).astype(float)
    return sums[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]


def bounded_mean(
    values: ArrayLike, clusters: ArrayLike, alpha: float, limits: tuple[float, float] = (0, 1)
) -> Estimate | None:
    """The mean of values within `limits`: a rate, or with (-1, 1) a paired difference of rates.

    Each end is Gaffke's: add one cluster at that limit, weight the clusters by Dirichlet(1, ..., 1), and
    take a quantile of the mean, here from the beta law with the same range, mean and variance. For
    independent 0/1 values this is the Clopper-Pearson interval. It never collapses when all values agree.
    """
    means, sizes = by_cluster(values, clusters)
    if not len(means):
        return None
    value = float(np.average(means, weights=sizes))
    sizes = np.append(sizes, sizes @ sizes / sizes.sum())
    low = _dirichlet_quantile(np.append(means, limits[0]), sizes, alpha / 2)
    high = _dirichlet_quantile(np.append(means, limits[1]), sizes, 1 - alpha / 2)
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def _dirichlet_quantile(means: Floats, sizes: Floats, level: float) -> float:
    start, span = means.min(), np.ptp(means)
    if span < 1e-12:
        return float(means[-1])
    scaled, shares = (means - start) / span, sizes / sizes.sum()
    centre = shares @ scaled
    variance = np.sum((shares * (scaled - centre)) ** 2) * len(means) / (len(means) + 1)
    strength = centre * (1 - centre) / variance - 1
    return float(start + span * special.betaincinv(centre * strength, (1 - centre) * strength, level))


def mean(values: ArrayLike, clusters: ArrayLike, alpha: float) -> Estimate | None:
    """The mean of unbounded values, with the interval of `jackknife`."""
    means, sizes = by_cluster(values, clusters)
    if not len(means):
        return None
    value = float(np.average(means, weights=sizes))
    if len(means) == 1:
        return Estimate(value=value, low=None, high=None)
    return jackknife(value, value + sizes * (value - means) / (sizes.sum() - sizes), sizes, alpha)


def jackknife(value: float, without_each: Floats, sizes: Floats, alpha: float) -> Estimate:
    """Student's interval from a statistic's values with each cluster left out in turn.

    Skewed data make that interval miss on the side of the long tail, and most of all when the sample
    shows little of that tail. So each side is lengthened by the first Edgeworth term, with the skewness
    taken two standard errors towards that side. Unequal clusters count as fewer (Kish).
    """
    influence = without_each.mean() - without_each
    squares, clusters = influence @ influence, max(sizes.sum() ** 2 / (sizes @ sizes), 2)
    error = np.sqrt(squares * (len(sizes) - 1) / len(sizes))
    skew = np.sum((influence / np.sqrt(squares)) ** 3) if squares else 0.0  # the skewness over √n
    edgeworth = (2 * special.ndtri(alpha / 2) ** 2 + 1) / 6 * (np.array([-skew, skew]) + 2 * np.sqrt(6) / clusters)
    down, up = error * (special.stdtrit(clusters - 1, 1 - alpha / 2) + np.maximum(edgeworth, 0))
    return Estimate(value=value, low=value - down, high=value + up)


def t_test(values: Floats, alpha: float) -> tuple[Estimate, float | None]:
    """The textbook interval for the mean of independent values, and the p-value of a mean of 0."""
    value = float(values.mean())
    if len(values) < 2:
        return Estimate(value=value, low=None, high=None), None
    error = values.std(ddof=1) / np.sqrt(len(values))
    reach = error * special.stdtrit(len(values) - 1, 1 - alpha / 2)
    p = 2 * special.stdtr(len(values) - 1, -abs(value) / error) if error else value == 0
    return Estimate(value=value, low=value - reach, high=value + reach), float(p)
