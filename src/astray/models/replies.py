"""What a model wrote, token by token, whether it ran here or on a server."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Step(NamedTuple):
    """One token and the prediction that it came from. Logits are raw: before temperature.

    What a server did not deliver is NaN, or an empty list of top tokens.
    """

    token: int
    logit: float
    log_total: float
    """log Σ exp(logit) over the whole vocabulary."""
    log_weight: float
    """log Σ P(v)^(1/T): what sampling at temperature T divides by. 0 for greedy decoding."""
    top_tokens: NDArray[np.int64]
    top_logits: NDArray[np.float32]
    tail_mass: float
    """The probability outside the top tokens, summed directly: 1 minus the rest would be rounding noise."""


@dataclass(slots=True)
class Reply:
    steps: list[Step] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    """The text so far, after each step of a sampled reply."""
    ended: Literal["stop", "limit"] = "limit"

    @property
    def tokens(self) -> tuple[int, ...]:
        return tuple(step.token for step in self.steps)

    @property
    def log_probability(self) -> float:
        return sum(step.logit - step.log_total for step in self.steps)

    @property
    def log_weight(self) -> float:
        return sum(step.log_weight for step in self.steps)
