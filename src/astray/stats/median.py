"""An interval for a median that stays valid however often it is looked at."""

import math
from bisect import bisect_left

import numpy as np
from scipy import special

from astray.stats.intervals import Estimate, Floats


def sign_log_e_value(above: int, count: int) -> float:
    """log of 2^(n+1) B(s+1, n-s+1) (1 - I_½(s+1, n-s+1)): the likelihood ratio of s signs in n, mixed over p > ½."""
    a, b = above + 1, count - above + 1
    return float((count + 1) * math.log(2) + special.betaln(a, b) + math.log(special.betaincc(a, b, 0.5)))


def deciding_rank(count: int, alpha: float) -> int:
    """The fewest signs out of `count` whose e-value reaches 2/alpha; count + 1 if even all do not."""
    threshold = math.log(2 / alpha)
    return bisect_left(range(count + 1), threshold, lo=count // 2, key=lambda s: sign_log_e_value(s, count))


def median_bounds(lows: Floats, highs: Floats, alpha: float, count: int | None = None) -> tuple[float, float]:
    """Bounds on the median of values that are each known to lie in [low, high].

    With `count`, the bounds that so many values would give if they were spread as these are.
    """
    count = count or len(lows)
    rank = deciding_rank(count, alpha)
    if rank > count:
        return -math.inf, math.inf
    rank = math.ceil(rank * len(lows) / count)
    return float(np.sort(lows)[-rank]), float(np.sort(highs)[rank - 1])


def median_estimate(values: Floats, lows: Floats, highs: Floats, alpha: float) -> Estimate:
    low, high = (end if math.isfinite(end) else None for end in median_bounds(lows, highs, alpha))
    return Estimate(value=np.median(values), low=low, high=high)
