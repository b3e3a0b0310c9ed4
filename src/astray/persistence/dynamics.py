"""What the verdict leaves out: how fast, for which prompts, whether D is a martingale, and when texts part."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from astray.base import Record
from astray.persistence.floor import true_range
from astray.persistence.protocol import MOST_DIVERGENCE, PersistenceProtocol
from astray.persistence.verdict import Ratios, Verdict, classify
from astray.stats.intervals import Estimate, Floats, Mask, bounded_mean
from astray.stats.martingales import confidence_sequence, log_e_value
from astray.stats.median import median_estimate


class MartingaleTest(Record):
    """The paper's hypothesis that the closed probe's D is a martingale, put to a test that can reject it."""

    rejected: bool
    p_value: float
    log10_falls: float
    """log10 of the e-value from (b - D_late)/(b - D_0). It has little power where D_0 is small."""
    log10_rises: float
    """The same from D_late/D_0."""
    onset: Estimate
    """The mean of D_0, with its confidence sequence. A martingale would give `late` the same mean."""
    late: Estimate


class PromptClass(Record):
    item: str
    log_ratio: float
    kind: Verdict
    """Where this prompt's own R lies. It is measured on a few paths, and has no interval."""


class Splits(Record):
    """An open arm has split once it has consumed a token other than the baseline's."""

    share: Estimate
    """Of the arms, by the last step."""
    step: Estimate | None
    """The mean step at which they split."""
    divergence_after: Estimate | None
    """Their mean D from that step on."""


def martingale_test(closed: Floats, floor: float, protocol: PersistenceProtocol) -> MartingaleTest:
    """Each ratio takes the end of the floor's range that favours the hypothesis."""
    onset, late = closed[..., 0].mean((1, 2)), closed[..., -protocol.window :].mean((1, 2, 3))
    (onset_low, onset_high), (late_low, late_high) = true_range(onset, floor), true_range(late, floor)
    falls = log_e_value(np.maximum(MOST_DIVERGENCE - late_high, 0) / (MOST_DIVERGENCE - onset_low))
    rises = log_e_value(late_low / onset_high)
    p_value = math.exp(-max(np.logaddexp(falls, rises) - math.log(2), 0))
    return MartingaleTest(
        rejected=p_value <= protocol.alpha,
        p_value=p_value,
        log10_falls=falls / math.log(10),
        log10_rises=rises / math.log(10),
        onset=confidence_sequence(onset, protocol.alpha, MOST_DIVERGENCE),
        late=confidence_sequence(late, protocol.alpha, MOST_DIVERGENCE),
    )


def half_life(closed: Floats, floor: float, protocol: PersistenceProtocol) -> Estimate | None:
    """The steps after which the median prompt's D stays under half of D_0. None if it does not within the run."""
    curves = np.log(np.maximum(closed.mean((1, 2)), floor))
    halves, prompts = curves[:, 0] - math.log(2), np.arange(len(curves))
    last_above = protocol.steps - (curves > halves[:, None])[:, ::-1].argmax(1)
    before, after = curves[prompts, last_above], curves[prompts, np.minimum(last_above + 1, protocol.steps)]
    with np.errstate(divide="ignore"):  # a curve that ends above its half gets an infinite time
        times = last_above + (before - halves) / (before - after)
    clear = curves[:, 0] > math.log(protocol.clear_onset * floor)
    lows, highs = np.where(clear, np.minimum(times, protocol.steps), 0), np.where(clear, times, np.inf)
    if not np.isfinite(np.median(highs)):
        return None
    return median_estimate(highs, lows, highs, protocol.alpha).never_negative()


def prompt_classes(items: Sequence[str], ratios: Ratios, protocol: PersistenceProtocol) -> tuple[PromptClass, ...]:
    kinds = classify(ratios.lows, ratios.highs, ratios.room, protocol.margin).tolist()
    rows = zip(items, ratios.values, kinds, strict=True)
    return tuple(PromptClass(item=item, log_ratio=ratio, kind=kind) for item, ratio, kind in rows)


def class_shares(classes: Sequence[PromptClass], alpha: float) -> dict[Verdict, Estimate]:
    kinds = np.array([prompt.kind for prompt in classes])
    return {kind: confidence_sequence((kinds == kind).astype(float), alpha) for kind in get_args(Verdict)}


def has_split(baseline: NDArray[np.int64], arms: NDArray[np.int64]) -> Mask:
    """For t = 1..N, from tokens that are [prompts, paths, 1 or more arms, steps + 1]. The onset is no split."""
    return np.asarray(np.logical_or.accumulate((arms != baseline)[..., 1:], axis=-1))


def splits(split: Mask, divergence: Floats, alpha: float) -> Splits:
    steps, after, prompts = split.shape[-1], split.sum(-1), np.arange(len(split))[:, None, None]
    after = np.where(after, after, np.nan)  # the steps from the split on
    return Splits(
        share=confidence_sequence(split[..., -1].mean((1, 2)), alpha),
        step=bounded_mean(steps + 1 - after, prompts, alpha, (1, steps)),
        divergence_after=bounded_mean(
            (divergence[..., 1:] * split).sum(-1) / after, prompts, alpha, (0, MOST_DIVERGENCE)
        ),
    )
