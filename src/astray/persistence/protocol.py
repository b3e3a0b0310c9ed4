"""What a persistence audit declares before it runs."""

import math
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from astray.base import Record
from astray.runs.protocol import Protocol

NUDGE = 0.1
MOST_DIVERGENCE = math.log(2)  # b, in nats
PAPER_PROMPTS = 32
_PAPER = {"onset": "embedding", "coupling": "independent", "siblings": 16}
PRESETS: dict[str, dict[str, Any]] = {
    "paper": _PAPER | {"steps": 32, "temperature": 1.0, "seeds": 3},  # its section 4.1
    "paper-short": _PAPER | {"steps": 16, "temperature": 1.7, "seeds": 2},  # its reproducibility statement
}


class Opening(Record):
    """An item: a text for the model to continue or, for the answer onset, a user's turn and two replies to it."""

    id: str
    text: str
    right: str | None = None
    wrong: str | None = None


class PersistenceProtocol(Protocol):
    audit: Literal["persistence"] = "persistence"
    steps: int = Field(default=32, ge=2, le=4096)
    """Tokens after the onset: N."""
    siblings: int = Field(default=16, ge=1, le=4096)
    """Paths for each prompt and seed: M."""
    seeds: int = Field(default=1, ge=1, le=100)
    temperature: float = Field(default=1.0, ge=0.01, le=100)
    onset: Literal["token", "embedding", "answer"] = "token"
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
    saturation: float = Field(default=MOST_DIVERGENCE / 4, gt=0)
    """Early divergence above this has little room to grow, so it cannot be called neutral."""
    clear_onset: float = Field(default=100, ge=1)
    """An onset is clear where its divergence is this many times the noise floor."""
    floor_quantile: float = Field(default=0.99, ge=0.5, le=1)
    least_floor: float = Field(default=1e-15, gt=0)
    """About the divergence that rounding logits to float32 leaves, even where two computations agree."""
    stake: float = Field(default=0.1, gt=0, lt=1)
    """What the published e-process bets on each increment: its ε."""
    planned_drift: float = Field(default=1e-3, gt=0)
    """The mean increment that the published power plan sets out to detect,"""
    power: float = Field(default=0.8, ge=0.5, le=0.999)
    """and with what probability."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.onset != "embedding" and self.nudge != NUDGE:
            raise ValueError("A nudge is the size of the embedding onset, so it needs --onset embedding")
        if self.onset == "answer" and (self.drift or self.layers):
            raise ValueError("--drift and --layers need the token or the embedding onset")
        return self

    @property
    def window(self) -> int:
        """The steps that count as early, and as late: an eighth."""
        return max(1, self.steps // 8)

    @property
    def arms(self) -> tuple[str, ...]:
        """Independent draws part even equal arms, so that coupling gets an unperturbed control."""
        control = ("control",) if self.coupling == "independent" else ()
        return ("baseline", "closed+", "closed-", "open+", "open-", *control)

    def work(self) -> str:
        return f"it follows {self.seeds * self.siblings:,} × {len(self.arms)} arms for {self.steps:,} steps"

    def rolls_out(self, arm: str, sibling: int) -> bool:
        return arm != "control" or sibling % self.control_every == 0
