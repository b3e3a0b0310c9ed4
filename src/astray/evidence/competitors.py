"""Do the wrong answers that compete at the decision step stay the same from one prompt to the next?

Only the top M logits are known. Any other token is bounded by the M-th, so each test gives two
answers for each question: whether it surely holds, and whether it possibly does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from astray.evidence.protocol import Thresholds
from astray.stats.intervals import Floats

Flags = NDArray[np.bool_]


class Finding(NamedTuple):
    surely: Flags
    possibly: Flags


@dataclass(frozen=True)
class Field:
    """The top M at one decision step, [questions, M], in descending order."""

    tokens: NDArray[np.int64]
    log_probability: Floats
    rival: Flags
    """Not a gold token."""
    tail: Floats
    hidden_gold: NDArray[np.intp]
    """How many gold tokens are outside the top M."""

    @classmethod
    def of(cls, tokens: NDArray[np.int64], logits: Floats, tail: Floats, gold: Sequence[Sequence[int]]) -> "Field":
        padded = np.full((len(gold), max(map(len, gold), default=0)), -1)
        for row, ids in zip(padded, gold, strict=True):
            row[: len(ids)] = ids
        is_gold = (tokens[:, :, None] == padded[:, None]).any(2)
        log_probability = log_softmax(logits, 1) + np.log1p(-tail)[:, None]
        return cls(tokens, log_probability, ~is_gold, tail, (padded >= 0).sum(1) - is_gold.sum(1))

    @property
    def mass(self) -> Floats:
        """The probability of each non-gold token, and 0 for gold ones."""
        return np.exp(self.log_probability) * self.rival

    @property
    def most_hidden(self) -> Floats:
        """The most probability that one token outside the top M can have."""
        return np.asarray(np.minimum(np.exp(self.log_probability[:, -1]), self.tail))

    def rival_mass(self) -> tuple[Floats, Floats]:
        """Bounds on all non-gold probability: the tail may hide gold tokens."""
        known = self.mass.sum(1) + 1e-300
        return known + np.maximum(self.tail - self.hidden_gold * self.most_hidden, 0), known + self.tail


def switched(a: Field, b: Field, limits: Thresholds) -> Finding:
    """The leading non-gold token changes, by a clear margin both ways, and matters under one of the prompts."""
    rows = np.arange(len(a.tokens))
    surely, possibly = np.ones((2, len(rows)), bool)
    seen = a.rival.any(1) & b.rival.any(1)
    for here, there in ((a, b), (b, a)):
        where = here.tokens == there.tokens[rows, there.rival.argmax(1)][:, None]
        listed = where.any(1)
        other = here.log_probability[rows, np.where(listed, where.argmax(1), -1)]
        clear = here.log_probability[rows, here.rival.argmax(1)] - other > limits.switch_margin
        surely &= seen & clear
        possibly &= ~seen | ~listed | clear
    leading = np.maximum(a.mass.max(1), b.mass.max(1))
    hidden = np.maximum(a.most_hidden, b.most_hidden)
    return Finding(
        surely & (leading >= limits.switch_probability),
        possibly & (np.maximum(leading, hidden) >= limits.switch_probability),
    )


def jumped(a: Field, b: Field, limits: Thresholds) -> Finding:
    """The smallest set S that holds most of the non-gold distribution w under `a` loses much of w under `b`."""
    (a_least, a_most), (b_least, b_most), mass = a.rival_mass(), b.rival_mass(), a.mass
    before = mass.cumsum(1) - mass
    inner, outer = (a.rival & (before < limits.jump_set * total[:, None]) for total in (a_least, a_most))
    open_ended = mass.sum(1) < limits.jump_set * a_most  # S may reach into the tail
    same = a.tokens[:, :, None] == b.tokens[:, None]
    under_b, listed = np.einsum("qij,qj->qi", same, b.mass), same.any(2)

    held_least = np.maximum((mass * inner).sum(1) / a_most, limits.jump_set)
    # S stops at a listed token, or else overshoots its share by at most one hidden token.
    overshoot = open_ended * (limits.jump_set + a.most_hidden / a_least)
    held_most = np.maximum((mass * outer).sum(1) / a_least, overshoot)
    unseen = np.minimum((outer & ~listed).sum(1) * b.most_hidden, b.tail)
    unseen = np.where(open_ended, b.tail + (b.mass * ~same.any(1)).sum(1), unseen)
    left_least, left_most = (under_b * inner).sum(1) / b_most, ((under_b * outer).sum(1) + unseen) / b_least
    return Finding(
        (held_least - left_most > limits.jump_loss) & (np.maximum(a_least, b_least) >= limits.jump_mass),
        (np.minimum(held_most, 1) - left_least > limits.jump_loss) & (np.maximum(a_most, b_most) >= limits.jump_mass),
    )
