"""The published corridor's factors (the paper's eqs. 4 and 5), from a model's weights.

A block's constant bounds how far its output at the newest position moves with its input there, whatever the earlier
positions hold. It is a true bound. The local form puts an observed σ(x) in place of √ε, so it holds at x alone.
"""

import math
import sys
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from astray.models.inspection import Activation, Block, Chain, Interior, Linear, Norm
from astray.models.interface import Indices, Model
from astray.persistence.diagnostics.log import Weights
from astray.persistence.diagnostics.pairs import Pairs
from astray.stats.intervals import Floats

Spreads = Mapping[str, float]
"""σ(x) by a norm's name. A norm that is not named is taken at its least, √ε."""

LEAST_LOG = math.log(sys.float_info.min)


class Bound(NamedTuple):
    """Of a value inside a block: its Lipschitz constant in the block's input, and its greatest length."""

    gain: float = 1.0
    radius: float = math.inf


def norm_gain(norm: Norm, spreads: Spreads) -> float:
    """Lemma 1: ‖γ‖∞/σ(x) ≤ ‖γ‖∞/√ε."""
    return norm.scale / spreads.get(norm.name, math.sqrt(norm.epsilon))


def block_gain(block: Block, spreads: Spreads) -> float:
    """(1 + attention)(1 + MLP), which also covers the two in parallel."""

    def through(chain: Chain, bound: Bound) -> Bound:
        for layer in chain:
            match layer:
                case Norm():
                    bound = Bound(bound.gain * norm_gain(layer, spreads), layer.radius)
                case Linear():
                    bound = Bound(bound.gain * layer.gain, bound.radius * layer.gain + layer.offset)
                case Activation():
                    bound = Bound(bound.gain * layer.slope, bound.radius)
        return bound

    # A head's output moves with the newest value, and by Cov(value, score) ≤ the longest value × the largest move
    # of a score. Earlier keys and values came through the same norm, so their lengths have the same bounds.
    normed, repeats = through(block.to_attention, Bound()), math.sqrt(block.group)
    query, key, value = (through(chain, normed) for chain in (block.query, block.key, block.value))
    scores = block.score_scale * (query.gain * key.radius + repeats * key.gain * query.radius)
    attention = through(block.from_attention, Bound(repeats * value.gain + value.radius * scores))

    normed = through(block.to_mlp, Bound())
    hidden = through(block.hidden, normed)
    if block.gated:
        gated = through(block.gated, normed)
        hidden = Bound(hidden.gain * gated.radius + gated.gain * hidden.radius)
    return (1 + attention.gain) * (1 + through(block.from_mlp, hidden).gain)


def js_slope(logits: Tensor, baseline: Indices, same: Indices, other: Indices, temperature: float) -> float:
    """L_JS (Lemma 8) over some triples of rows: a bound on ‖∇ JS(p, r)‖ for r between `same` and `other`.

    A coordinate of the gradient is ½·log(2r/(p + r)). It is monotone in r, so it is largest at an end.
    """
    logs = (logits / temperature).log_softmax(-1).clamp_(min=LEAST_LOG)
    largest = 0.0
    for row in np.unique(baseline):
        ends = logs[np.concatenate([same[baseline == row][:1], np.unique(other[baseline == row])])]
        sizes = logsigmoid(ends.sub_(logs[row])).add_(math.log(2)).abs_()
        largest = max(largest, torch.maximum(sizes[:1], sizes[1:]).norm(dim=1).max().item() / 2)
    return largest


class Factors:
    """Reads the weights once."""

    @torch.inference_mode()
    def __init__(self, model: Model, interior: Interior) -> None:
        self._model, self._norms, self._blocks = model, interior.norms, interior.blocks()
        self._gram = interior.head_gram()

    def weights(self) -> Weights:
        norms, stages = self._gains({})
        if self._gram is None:
            return Weights(norms=norms, stages=stages)
        least, most = torch.linalg.eigvalsh(self._gram)[[0, -1]].tolist()
        has_gap = least > 100 * len(self._gram) * sys.float_info.epsilon * most
        decoder_least = _log10(least) / 2 if has_gap else None
        return Weights(norms=norms, stages=stages, decoder=_log10(most) / 2, decoder_least=decoder_least)

    def local(self, spreads: Floats) -> dict[str, tuple[float, ...] | None]:
        """From σ(x) of each norm, stage by stage."""
        names = (norm.name for stage in self._norms for norm in stage)
        norms, stages = self._gains(dict(zip(names, spreads.tolist(), strict=True)))
        return {"local_norms": norms, "local_stages": stages}

    def gaps(self, pairs: Pairs) -> dict[str, float | None]:
        """How far apart the two tokens are on average, as embeddings and as logit embeddings."""
        moves = self._model.embed(pairs.j).double() - self._model.embed(pairs.i).double()
        found: dict[str, float | None] = {"embedding_gap": pairs.weights @ moves.norm(dim=1).numpy(force=True)}
        if self._gram is not None and len(self._gram) == moves.shape[1]:
            lengths = (moves @ self._gram * moves).sum(1).clamp_(min=0).sqrt_()
            found["logit_gap"] = pairs.weights @ lengths.numpy(force=True)
        return found

    def _gains(self, spreads: Spreads) -> tuple[tuple[float, ...] | None, tuple[float, ...] | None]:
        """log10 of each stage's largest norm gain, and of its constant."""
        norms = tuple(_log10(max(norm_gain(norm, spreads) for norm in stage)) for stage in self._norms)
        if self._blocks is None:
            return norms or None, None
        return norms, (*(_log10(block_gain(block, spreads)) for block in self._blocks), norms[-1])


def _log10(bound: float) -> float:
    return math.log10(max(bound, sys.float_info.min))
