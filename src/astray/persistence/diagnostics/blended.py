"""What the paper builds on X = μ + Y: bands for the martingale part ΣY, and its blended rule (eq. 6)."""

import math

import numpy as np
from scipy.special import ndtri

from astray.base import Record
from astray.persistence.diagnostics.summaries import bounded, mean
from astray.persistence.protocol import MOST_DIVERGENCE
from astray.stats.intervals import Estimate, Floats
from astray.stats.martingales import freedman_band


class Band(Record):
    half_width: Estimate
    """At step N."""
    coverage: Estimate
    """The share of paths inside it."""


class Bands(Record):
    """For M_n = Σ(X_t - μ̂_t) along one path, given its own sum of squares V_n."""

    clt: Band
    """z·√V_N, at step N. It is asymptotic, and fails where rare steps carry the variance."""
    freedman: Band
    """Holds at every step at once, which is how its coverage is counted."""


class Blended(Record):
    """Bounds on |E X̄|, the expected increment of a step."""

    published: Estimate
    """Eq. 6, as a mean over paths. It is no bound: see `published_rule`."""
    valid: float
    """The least of the next three. It fails with probability at most α."""
    from_range: float
    """b/N: the increments telescope."""
    from_drift: float
    """The upper end for the mean of |κ_t| + c_t, where c_t is how far the tight corridor lets Δ_t reach."""
    from_interval: float
    """The larger absolute end of the increment's interval."""


def bands(surprises: Floats, alpha: float) -> Bands:
    """`surprises` is Y_t = X_t - μ̂_t, [prompts, steps]."""
    sums, squares = np.abs(surprises.cumsum(1)), np.square(surprises).cumsum(1)
    clt, freedman = ndtri(1 - alpha / 2) * np.sqrt(squares[:, -1]), freedman_band(squares, MOST_DIVERGENCE, alpha)
    return Bands(
        clt=Band(half_width=mean(clt, alpha).never_negative(), coverage=bounded(sums[:, -1] <= clt, alpha)),
        freedman=Band(
            half_width=mean(freedman[:, -1], alpha).never_negative(),
            coverage=bounded((sums <= freedman).all(1), alpha),
        ),
    )


def published_rule(increments: Floats, drift: Floats, log_corridor: Floats | None, alpha: float) -> Floats:
    """Eq. 6 for each path: min{mean c_t, |X̄ - mean μ_t| + z·s/√N}, or its second term where c_t is not assessed.

    It is false as a bound on |E X̄|: a constant increment x > 0 has μ = x and s = 0, so it gives x ≤ 0.
    """
    error = increments.std(1) / np.sqrt(increments.shape[1])
    band: Floats = np.abs((increments - drift).mean(1)) + ndtri(1 - alpha / 2) * error
    if log_corridor is None:
        return band
    with np.errstate(over="ignore"):
        return np.asarray(np.minimum((10**log_corridor).mean(1), band))


def blended(published: Floats, increment: Estimate, reach: Floats, alpha: float) -> Blended:
    """`reach` bounds |μ_t| at each fork, [prompts, steps]."""
    terms = {
        "from_range": MOST_DIVERGENCE / reach.shape[1],
        "from_drift": _farthest(bounded(reach, alpha, (0, 2 * MOST_DIVERGENCE))),
        "from_interval": _farthest(increment),
    }
    return Blended(published=mean(published, alpha).never_negative(), valid=min(terms.values()), **terms)


def _farthest(estimate: Estimate) -> float:
    return max(math.inf if end is None else abs(end) for end in (estimate.low, estimate.high))
