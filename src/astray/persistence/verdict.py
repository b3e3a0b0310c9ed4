"""Does the closed probe's divergence shrink, hold or grow? Prompts are the independent units."""

import math
from typing import Literal

import numpy as np

from astray.base import Record
from astray.persistence.protocol import PersistenceProtocol
from astray.stats.intervals import Estimate, Floats
from astray.stats.median import median_bounds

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


def judge(divergence: Floats, floor: float, protocol: PersistenceProtocol) -> Judgement:
    """`divergence` is the closed probe's D_t: [prompts, paths, 2 arms, steps + 1]."""
    window = max(1, protocol.steps // 8)
    onset, early, late = (
        divergence[..., steps].mean((2, 3)) for steps in (slice(1), slice(1, 1 + window), slice(-window, None))
    )
    saturated = early.mean(1) > protocol.saturation
    early = np.where((early <= floor) & (onset > protocol.clear_onset * floor), onset, early)
    (early_low, early_high), (late_low, late_high) = _log_range(early, floor), _log_range(late, floor)
    lows, highs = (late_low - early_high).mean(1), (late_high - early_low).mean(1)

    def verdict(prompts: int) -> Verdict:
        low, high = median_bounds(lows, highs, protocol.alpha, prompts)
        if high < -protocol.margin:
            return "contracting"
        if low > protocol.margin:
            return "expanding"
        # Saturation hides growth, so a saturated prompt is no evidence against it.
        _, high = median_bounds(lows, np.where(saturated, np.inf, highs), protocol.alpha, prompts)
        return "neutral" if low > -protocol.margin and high < protocol.margin else "inconclusive"

    found, count = verdict(len(lows)), len(lows)
    larger = np.unique(np.geomspace(count + 1, max(MOST_PROMPTS, 2 * count), 100).round().astype(int)).tolist()
    settling = (size for size in larger if found == "inconclusive" and verdict(size) != "inconclusive")
    low, high = (end if math.isfinite(end) else None for end in median_bounds(lows, highs, protocol.alpha))
    ratios = np.log(np.maximum(late, floor) / np.maximum(early, floor)).mean(1)  # for the point value alone
    return Judgement(
        verdict=found,
        log_ratio=Estimate(value=np.median(ratios), low=low, high=high),
        prompts_to_settle=next(settling, None),
        saturated=int(saturated.sum()),
        at_floor=int(np.isinf(highs - lows).sum()),
    )


def _log_range(divergence: Floats, floor: float) -> tuple[Floats, Floats]:
    """√JS is a metric, so noise of size f leaves the true D in [(√D - √f)₊², (√D + √f)²]."""
    root, noise = np.sqrt(divergence), math.sqrt(floor)
    with np.errstate(divide="ignore"):
        return 2 * np.log(np.maximum(root - noise, 0)), 2 * np.log(root + noise)
