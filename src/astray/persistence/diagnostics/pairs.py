"""The next tokens (i, j) of the baseline and an open arm: their joint law, and finite laws that stand in for it."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from astray.models.interface import Indices
from astray.models.sampling import draw, tempered
from astray.persistence.protocol import PersistenceProtocol
from astray.stats.intervals import Floats


class Pairs(NamedTuple):
    i: Indices
    j: Indices
    weights: Floats
    """They sum to 1."""


class Coupling(NamedTuple):
    """Both arms take one token from `together`, or else i comes from `left` and, independently, j from `right`."""

    together: Tensor
    left: Tensor
    right: Tensor

    @classmethod
    def of(cls, logits: Tensor, protocol: PersistenceProtocol) -> Self:
        """From the two arms' logits, [2, vocabulary]."""
        p, q = tempered(logits.cpu().double(), protocol.temperature)
        together = torch.minimum(p, q) if protocol.coupling == "maximal" else torch.zeros_like(p)
        left, right = p - together, q - together
        return cls(together, left * right.any(), right)  # rounding can leave one side an excess and the other none

    def fork(self, top: int, uniforms: Floats) -> Pairs:
        """A law whose mean of any function is unbiased for the coupling's. `uniforms` is [3, draws]."""
        (same, shared), (i, left), (j, right) = (_support(w, top, u) for w, u in zip(self, uniforms, strict=True))
        return Pairs(
            np.concatenate([same, i.repeat(len(j))]),
            np.concatenate([same, np.tile(j, len(i))]),
            np.concatenate([shared, np.outer(left, right / right.sum()).ravel()]),
        )

    def sample(self, uniforms: Floats) -> Pairs:
        """Independent pairs. `uniforms` is [2, pairs]."""
        apart, i = np.divmod(_draw(torch.cat([self.together, self.left]), uniforms[0]), len(self.left))
        j = np.where(apart, _draw(self.right, uniforms[1]), i) if apart.any() else i
        return Pairs(i, j, np.full(len(i), 1 / len(i)))


def _support(weights: Tensor, top: int, uniforms: Floats) -> tuple[Indices, Floats]:
    """The `top` heaviest tokens at their own weights, and draws from the rest that share its weight equally."""
    heaviest = weights.topk(min(top, len(weights)))
    tokens, masses = heaviest.indices.numpy(), heaviest.values.numpy()
    tail = weights.index_fill(0, heaviest.indices, 0)
    if (rest := tail.sum().item()) > 0:
        tokens = np.concatenate([tokens, _draw(tail / rest, uniforms)])
        masses = np.concatenate([masses, np.full(len(uniforms), rest / len(uniforms))])
    return tokens[masses > 0], masses[masses > 0]


def _draw(weights: Tensor, uniforms: Floats) -> Indices:
    return draw(weights[None], np.zeros(len(uniforms), np.intp), uniforms)
