"""What an audit offers for decisions: when to stop, what to compare, and what a condition may test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from astray.runs.folder import Run
from astray.stats.intervals import Estimate, Floats, bounded_mean
from astray.stats.median import median_estimate

Numbers = NDArray[np.intp]


class Rate(NamedTuple):
    """A value in [0, 1] for each item, NaN where it is missing. Runs differ by the mean paired difference."""

    values: Floats
    harmful: bool = True
    """Whether more of it is a regression."""

    def take(self, items: Numbers) -> "Rate":
        return self._replace(values=self.values[items])

    def against(self, baseline: Self, units: Numbers, alpha: float) -> tuple[float, float, Estimate] | None:
        """The baseline's value, this one, and the difference, on the items where both are known."""
        known = ~np.isnan(self.values - baseline.values)
        difference = bounded_mean(self.values - baseline.values, units, alpha, (-1, 1))
        return (baseline.values[known].mean(), self.values[known].mean(), difference) if difference else None


class Ranged(NamedTuple):
    """A value for each independent item, known to lie in a range. Runs differ by the median paired difference."""

    values: Floats
    lows: Floats
    highs: Floats
    harmful: bool = True

    def take(self, items: Numbers) -> "Ranged":
        return self._replace(values=self.values[items], lows=self.lows[items], highs=self.highs[items])

    def against(self, baseline: Self, units: Numbers, alpha: float) -> tuple[float, float, Estimate] | None:
        ends = self.lows - baseline.highs, self.highs - baseline.lows
        difference = median_estimate(self.values - baseline.values, *ends, alpha)
        return float(np.median(baseline.values)), float(np.median(self.values)), difference


class Reading(NamedTuple):
    """Something in a result that a condition may test. It reads None where it was not assessed."""

    read: Callable[[Any], float | str | None]
    choices: tuple[str, ...] = ()
    """The values that it can take, unless it is a number."""
    limits: tuple[float, float] = (0, 1)


@dataclass(frozen=True)
class Decisions:
    units: Callable[[Sequence[Any]], Numbers]
    """The independent unit of each item, numbered from 0."""
    settled: Callable[[Any], bool]
    """Whether a result so far is enough for the protocol's stopping rule."""
    measures: Callable[[Run], dict[str, Any]]
    """A `Rate` or a `Ranged` for each thing that runs are compared on."""
    readings: Callable[[Any], dict[str, Reading]]
    """What conditions may test under a protocol, by name."""
    identity: tuple[str, ...]
    """The fields on which two runs' items must agree, to be paired."""
    anytime: bool = False
    """Whether the bounds that `settled` reads hold however often they are looked at."""


def narrow(estimates: Sequence[Estimate | None], width: float) -> bool:
    return all(e and e.low is not None and e.high is not None and e.high - e.low <= width for e in estimates)
