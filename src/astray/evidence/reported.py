"""Checks for a table that somebody has published without its log."""

from collections.abc import Iterable


def impossible_rates(rates: Iterable[str], runs: int) -> list[str]:
    """Name each rate that no count of errors in `runs` runs can give. Pass rates as printed: digits matter."""
    faults = []
    for printed in rates:
        rate, digits = float(printed), len(printed.partition(".")[2])
        nearest = min(max(round(rate * runs), 0), runs)
        if abs(nearest / runs - rate) > 0.5 * 10**-digits + 1e-12:
            faults.append(f"{printed} cannot come from {runs} runs: the nearest rate is {nearest}/{runs}.")
    return faults
