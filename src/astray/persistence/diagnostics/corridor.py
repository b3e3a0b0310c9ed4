"""The published corridor c_t (eqs. 4 and 5), factor by factor, in log10."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from astray.base import Record
from astray.persistence.diagnostics.log import FORKED, Weights, column
from astray.persistence.diagnostics.summaries import mean
from astray.persistence.protocol import MOST_DIVERGENCE
from astray.stats.intervals import Estimate, Floats


class Width(Record):
    log10: Estimate | None
    """Of the mean over steps and prompts. None where that is exactly 0: no pair of tokens differs."""
    vacuous: bool
    """It exceeds ln 2, which no drift can."""


class Stage(Record):
    """A block, or the final norm. A local form is a geometric mean over steps and prompts."""

    norm: float
    """The largest ‖γ‖∞/√ε of its norms."""
    local_norm: Estimate
    constant: float | None
    local_constant: Estimate | None


class Corridor(Record):
    """Every number is a log10. A float is exact, or a bound for every input; an estimate comes from the forks.

    None is not assessed. For a factor that comes from the forks it can also be 0.
    """

    stages: tuple[Stage, ...]
    kernel: float | None
    """L_ker: the product of the stages' constants."""
    local_kernel: Estimate | None
    softmax: float
    """1/(2T)."""
    decoder: float | None
    """‖W‖₂."""
    decoder_least: float | None
    """σ_min(W)."""
    condition: float | None
    """κ₂(W)."""
    js_slope: Estimate | None
    """L_JS over the forked pairs alone: the paper's supremum over all pairs can be larger."""
    embedding_gap: Estimate | None
    logit_gap: Estimate | None
    width: Width | None
    """Eq. 4."""
    logit_width: Width | None
    """Eq. 5."""
    local_width: Width | None
    """Eq. 4 with the local kernel. It is no bound."""


class Samples(NamedTuple):
    """The logged factors, [prompts, steps], and for the local forms [prompts, steps, stages]."""

    js_slope: Floats
    embedding_gap: Floats | None
    logit_gap: Floats | None
    local_norms: Floats | None
    local_stages: Floats | None

    @classmethod
    def read(cls, first: pl.DataFrame, steps: int) -> "Samples":
        optional = (column(first, FORKED, name, steps) if first[name].count() else None for name in cls._fields[1:])
        return cls(column(first, FORKED, "js_slope", steps), *optional)


def softmax_gain(temperature: float) -> float:
    """Lemma 2."""
    return 1 / (2 * temperature)


def corridor(weights: Weights, samples: Samples, temperature: float, alpha: float) -> tuple[Corridor, Floats | None]:
    """The summary, and log10 of eq. 4's c_t at each fork."""
    softmax, least, local = math.log10(softmax_gain(temperature)), weights.decoder_least, samples.local_stages
    kernel = None if weights.stages is None else sum(weights.stages)
    local_kernel = None if local is None else local.sum(2)
    condition = None if weights.decoder is None or least is None else weights.decoder - least

    def product(decoder: float | None, kernel: Floats | float | None, gap: Floats | None) -> Floats | None:
        if decoder is None or kernel is None or gap is None:
            return None
        return _log10(samples.js_slope * gap) + softmax + decoder + kernel

    def width(logs: Floats | None) -> Width | None:
        if logs is None:
            return None
        found = _log_mean(logs, alpha)
        return Width(log10=found, vacuous=found is not None and found.value > math.log10(MOST_DIVERGENCE))

    def factor(values: Floats | None) -> Estimate | None:
        return None if values is None else _log_mean(_log10(values), alpha)

    published = product(weights.decoder, kernel, samples.embedding_gap)
    summary = Corridor(
        stages=_stages(weights, samples, alpha),
        kernel=kernel,
        local_kernel=None if local_kernel is None else mean(local_kernel, alpha),
        softmax=softmax,
        decoder=weights.decoder,
        decoder_least=least,
        condition=condition,
        js_slope=factor(samples.js_slope),
        embedding_gap=factor(samples.embedding_gap),
        logit_gap=factor(samples.logit_gap),
        width=width(published),
        logit_width=width(product(condition, kernel, samples.logit_gap)),
        local_width=width(product(weights.decoder, local_kernel, samples.embedding_gap)),
    )
    return summary, published


def _stages(weights: Weights, samples: Samples, alpha: float) -> tuple[Stage, ...]:
    if weights.norms is None or samples.local_norms is None:
        return ()
    return tuple(
        Stage(
            norm=norm,
            local_norm=mean(samples.local_norms[..., index], alpha),
            constant=None if weights.stages is None else weights.stages[index],
            local_constant=None if samples.local_stages is None else mean(samples.local_stages[..., index], alpha),
        )
        for index, norm in enumerate(weights.norms)
    )


def _log10(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log10(values)


def _log_mean(logs: Floats, alpha: float) -> Estimate | None:
    """log10 of the mean of 10^logs, which a float may be too small to hold. None if the mean is 0."""
    if (top := logs.max()) == -math.inf:
        return None
    found = mean(10 ** (logs - top), alpha)
    low, high = (top + math.log10(end) if end is not None and end > 0 else None for end in (found.low, found.high))
    return Estimate(value=top + math.log10(found.value), low=low, high=high)
