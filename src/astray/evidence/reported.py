"""Checks for a table that somebody has published without its log."""

import re
from collections.abc import Iterable

from astray.base import InputError


def impossible_rates(rates: Iterable[str], runs: int) -> list[str]:
    """Name each rate that no count of errors in `runs` runs can give. Pass rates as printed: digits matter."""
    if runs < 1:
        raise InputError(f"runs is {runs}, and must be at least 1.")
    faults = []
    for printed in rates:
        if not isinstance(printed, str) or not re.fullmatch(r"\d*\.?\d+", printed):
            raise InputError(f'The rate {printed!r} should be a string, with its digits as printed, such as "0.190".')
        rate, digits = float(printed), len(printed.partition(".")[2])
        nearest = min(round(rate * runs), runs)
        if abs(nearest / runs - rate) > 0.5 * 10**-digits + 1e-12:
            faults.append(f"{printed} cannot come from {runs} runs: the nearest rate is {nearest}/{runs}.")
    return faults
