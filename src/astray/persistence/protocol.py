"""What a persistence audit declares before it runs."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from astray.runs.protocol import Protocol

NUDGE = 0.1


class PersistenceProtocol(Protocol):
    audit: Literal["persistence"] = "persistence"
    steps: int = Field(default=32, ge=2, le=4096)
    """Tokens after the onset: N."""
    siblings: int = Field(default=16, ge=1, le=4096)
    """Paths for each prompt and seed: M."""
    seeds: int = Field(default=1, ge=1, le=100)
    temperature: float = Field(default=1.0, ge=0.01, le=100)
    onset: Literal["token", "embedding"] = "token"
    nudge: float = Field(default=NUDGE, ge=0, le=100)
    """The embedding onset's size, relative to the embedding's norm: ε. 0 is the placebo."""
    coupling: Literal["maximal", "independent"] = "maximal"
    control_every: int = Field(default=4, ge=1)
    """Under independent coupling, one sibling in this many rolls out a control. No test reads it."""
    drift: bool = False
    """Fork each prompt's first path at every step, for the predictable drift, its corridors and trajectory agents."""
    fork_top: int = Field(default=4, ge=0, le=256)
    """A fork weighs this many of an arm's likeliest tokens exactly: k."""
    fork_draws: int = Field(default=4, ge=1, le=256)
    """And draws this many from the rest: m."""
    layers: bool = False
    """Decode every block of each prompt's first path, for the layer agents."""
    margin: float = Field(default=math.log(2), gt=0)
    """A change of log divergence within ± this is neutral."""
    saturation: float = Field(default=math.log(2) / 4, gt=0)
    """Early divergence above this has little room to grow, so it cannot be called neutral."""
    clear_onset: float = Field(default=100, ge=1)
    """An onset is clear where its divergence is this many times the noise floor."""
    floor_quantile: float = Field(default=0.99, ge=0.5, le=1)
    least_floor: float = Field(default=1e-15, gt=0)
    """About the divergence that rounding logits to float32 leaves, even where two computations agree."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.onset != "embedding" and self.nudge != NUDGE:
            raise ValueError("A nudge is the size of the embedding onset, so it needs --onset embedding")
        return self

    @property
    def arms(self) -> tuple[str, ...]:
        """Independent draws part even equal arms, so that coupling gets an unperturbed control."""
        control = ("control",) if self.coupling == "independent" else ()
        return ("baseline", "closed+", "closed-", "open+", "open-", *control)

    def rolls_out(self, arm: str, sibling: int) -> bool:
        return arm != "control" or sibling % self.control_every == 0
