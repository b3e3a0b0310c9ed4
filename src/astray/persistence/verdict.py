"""Does the closed probe's divergence shrink, hold or grow? Prompts are the independent units."""

from typing import Literal, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from astray.base import Record
from astray.persistence.floor import true_range
from astray.persistence.protocol import PersistenceProtocol
from astray.stats.intervals import Estimate, Floats, Mask
from astray.stats.median import median_bounds, median_estimate

Verdict = Literal["contracting", "neutral", "expanding", "inconclusive"]
MOST_PROMPTS = 10_000


class Judgement(Record):
    verdict: Verdict
    log_ratio: Estimate
    """The median over prompts of R = log(D_late / D_early)."""
    prompts_to_settle: int | None
    """For `inconclusive`: about how many prompts like these would settle it. None where more would not."""
    saturated: int
    """Prompts whose early divergence had little room to grow."""
    at_floor: int
    """Prompts whose ratio the noise floor leaves unbounded on one side or both."""


class Ratios(NamedTuple):
    """Each prompt's R, and the range that the noise floor leaves for it."""

    values: Floats
    lows: Floats
    highs: Floats
    saturated: Mask

    @property
    def room(self) -> Floats:
        """The upper end as evidence against growth. Saturation hides growth, so a saturated prompt is none."""
        return np.where(self.saturated, np.inf, self.highs)


def ratios(divergence: Floats, floor: float, protocol: PersistenceProtocol) -> Ratios:
    """`divergence` is the closed probe's D_t: [prompts, paths, 2 arms, steps + 1]."""
    windows = slice(1), slice(1, 1 + protocol.window), slice(-protocol.window, None)
    onset, early, late = (divergence[..., steps].mean((2, 3)) for steps in windows)
    saturated = early.mean(1) > protocol.saturation
    early = np.where((early <= floor) & (onset > protocol.clear_onset * floor), onset, early)
    with np.errstate(divide="ignore"):
        (early_low, early_high), (late_low, late_high) = (np.log(true_range(d, floor)) for d in (early, late))
    values = np.log(np.maximum(late, floor) / np.maximum(early, floor))  # for the point value alone
    return Ratios(values.mean(1), (late_low - early_high).mean(1), (late_high - early_low).mean(1), saturated)


def judge(found: Ratios, protocol: PersistenceProtocol) -> Judgement:
    def verdict(prompts: int) -> Verdict:
        low, high = median_bounds(found.lows, found.highs, protocol.alpha, prompts)
        _, room = median_bounds(found.lows, found.room, protocol.alpha, prompts)
        return cast(Verdict, classify(low, high, room, protocol.margin).item())

    count = len(found.values)
    reached = verdict(count)
    larger = np.unique(np.geomspace(count + 1, max(MOST_PROMPTS, 2 * count), 100).round().astype(int)).tolist()
    settling = (size for size in larger if reached == "inconclusive" and verdict(size) != "inconclusive")
    return Judgement(
        verdict=reached,
        log_ratio=median_estimate(found.values, found.lows, found.highs, protocol.alpha),
        prompts_to_settle=next(settling, None),
        saturated=int(found.saturated.sum()),
        at_floor=int(np.isinf(found.highs - found.lows).sum()),
    )


def classify(low: Floats | float, high: Floats | float, room: Floats | float, margin: float) -> NDArray[np.str_]:
    """Where a range of R lies against the margins: the median's, or each prompt's own."""
    tests = [np.less(high, -margin), np.greater(low, margin), np.greater(low, -margin) & np.less(room, margin)]
    return np.select(tests, ["contracting", "expanding", "neutral"], "inconclusive")
