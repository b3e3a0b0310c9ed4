"""The power of a two-sided t-test, turned round to plan a study."""

from bisect import bisect_left

from scipy import special

MOST_UNITS = 10**9


def units_needed(effect: float, alpha: float, power: float) -> int | None:
    """The fewest values that detect a mean of `effect` standard deviations. None if over a billion."""
    found = bisect_left(range(MOST_UNITS + 1), True, lo=2, key=lambda n: detectable_effect(n, alpha, power) <= effect)
    return found if found <= MOST_UNITS else None


def detectable_effect(count: int, alpha: float, power: float) -> float:
    """The least mean, in standard deviations, that `count` values detect with its right sign."""
    critical = special.stdtrit(count - 1, 1 - alpha / 2)
    return float(special.nctdtrinc(count - 1, 1 - power, critical) / count**0.5)
