"""The Jensen-Shannon divergence, accurate from ln 2 down to rounding."""

import math

import numpy as np
import torch
from torch import Tensor

from astray.models.interface import Indices
from astray.models.sampling import tempered
from astray.stats.intervals import Floats

FLOAT32_SUFFICES = 1e-6  # below this, the rounding of float32 probabilities would cost more than 1e-3 of D
SMALL_VOCABULARY = 64  # up to this size, float64 for every path costs less than choosing paths for it
CACHED_LOGITS = 1_000_000  # logits are used in pieces that stay in the processor's cache


def divergences(logits: Tensor, probabilities: Tensor, temperature: float) -> Floats:
    """JS between the first arm and each other, [paths, arms - 1], from [paths, arms, vocabulary] inputs."""
    if logits.shape[-1] <= SMALL_VOCABULARY:
        exact = tempered(logits.double(), temperature)
        return _jensen_shannon(exact[:, :1], exact[:, 1:]).clip(0, math.log(2))
    found = _jensen_shannon(probabilities[:, :1], probabilities[:, 1:])
    close = found < FLOAT32_SUFFICES
    paths, arms = np.nonzero(found == 0)  # nearly always equal logits, for which 0 is exact
    close[paths, arms] = (logits[paths, 0] != logits[paths, arms + 1]).any(-1).numpy(force=True)
    if close.any():
        paths, arms = np.nonzero(close)
        firsts, back = np.unique(paths, return_inverse=True)
        p, q = (tempered(part.double(), temperature) for part in (logits[firsts, 0], logits[paths, arms + 1]))
        found[close] = _jensen_shannon(p[back], q)
    return found.clip(0, math.log(2))


def between(logits: Tensor, first: Indices, second: Indices, temperature: float) -> Floats:
    """JS between rows `first` and rows `second` of [rows, vocabulary] logits. A repeated pair is computed once."""
    first, second = np.broadcast_arrays(first, second)
    pairs, back = np.unique(first * len(logits) + second, return_inverse=True)
    a, b = np.divmod(pairs, len(logits))
    found, todo = np.zeros(len(pairs)), np.flatnonzero(a != b)
    for precision in (torch.float32, torch.float64):
        if len(todo):
            probabilities = tempered(logits.to(precision), temperature)
            for piece in np.array_split(todo, min(len(todo), 4 * len(todo) * logits.shape[1] // CACHED_LOGITS + 1)):
                sides = (torch.as_tensor(side[piece], device=logits.device) for side in (a, b))
                found[piece] = _jensen_shannon(*(probabilities.index_select(0, side) for side in sides))
        todo = todo[found[todo] < FLOAT32_SUFFICES]
    return found.clip(0, math.log(2))[back].reshape(first.shape)


def _jensen_shannon(p: Tensor, q: Tensor) -> Floats:
    """½ Σ p·log1p(x) + q·log1p(-x), where x = (p - q)/(p + q).

    Each token's term is m·φ(x) ≥ 0, so nothing cancels across tokens as it does in the textbook form.
    """
    limits = torch.finfo(p.dtype)
    total = (p + q).clamp_(min=limits.tiny)
    x = (p - q).div_(total).clamp_(limits.eps - 1, 1 - limits.eps)
    terms = torch.log1p(x, out=total).mul_(p).addcmul_(q, x.neg_().log1p_())
    return (terms.sum(-1).cpu().double() / 2).numpy()
