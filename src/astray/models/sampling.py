"""Tokens from given uniforms, so that a draw depends on its key and on nothing else in the batch."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from astray.models.interface import Indices

SPAN = 256


def tempered(logits: Tensor, temperature: float) -> Tensor:
    """softmax(logits / temperature) over the last axis."""
    if temperature != 1:
        # Logits near -100 would lose digits in the division; their distances from the top do not.
        logits = (logits - logits.amax(-1, keepdim=True)).div_(temperature)
    return logits.softmax(-1)


def exp_(values: Tensor, temperature: float = 1.0) -> Tensor:
    """exp(values / temperature), in place. On a CPU, exp2 is two to four times as fast as exp."""
    return values.mul_(math.log2(math.e) / temperature).exp2_()


def draw(weights: Tensor, rows: Indices, uniforms: NDArray[np.float64]) -> Indices:
    """Invert the cumulative sum of `weights[rows[i]]` at `uniforms[i]`. Weights need not sum to 1.

    First a span of the vocabulary is drawn and then a token in it, which takes one pass over the
    weights and keeps the running sums in float64. A token of weight 0 is never drawn.
    """
    size = weights.shape[1]
    whole = size - size % SPAN
    spans = [weights[:, :whole].unflatten(1, (whole // SPAN, SPAN)).sum(2), weights[:, whole:].sum(1, True)]
    span, within = _invert(torch.cat(spans, 1).numpy(force=True)[rows], uniforms)
    tokens = span[:, None] * SPAN + np.arange(min(SPAN, size))
    candidates = weights[rows[:, None], tokens.clip(max=size - 1)].numpy(force=True) * (tokens < size)
    return span * SPAN + _invert(candidates, within)[0]


def _invert(weights: NDArray[np.floating], uniforms: NDArray[np.float64]) -> tuple[Indices, NDArray[np.float64]]:
    """The cell that each uniform falls in, and how far into it: again a uniform."""
    rows = np.arange(len(weights))
    edges = weights.cumsum(1, dtype=np.float64)
    targets = uniforms * edges[:, -1]
    cells = (edges <= targets[:, None]).sum(1)
    within = 1 - (edges[rows, cells] - targets) / weights[rows, cells]
    return cells, within.clip(0, 1 - 1e-12)
