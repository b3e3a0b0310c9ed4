"""What an evidence audit declares before it runs. "auto" is settled by the data and the model, then hashed."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from astray.answers.protocol import AnswerProtocol
from astray.answers.templates import Message, Template
from astray.base import Record
from astray.runs.protocol import FUNCTION

Unit = Literal["words", "tokens", "sentences", "passages", "keep-start", "keep-end"]
Share = Annotated[float, Field(ge=0, le=1)]
GRID = (1.0, 0.75, 0.5, 0.25, 0.0)


class Thresholds(Record):
    invalid: Share = 0.05
    """The most replies with no answer that a level may have, and the most that may lack gap and entropy."""
    no_effect: Share = 0.1
    """A change of the error rate within ± this is no effect."""
    tolerance: Share = 0.2
    """The share of questions at which a switch or a jump fails."""
    switch_margin: float = Field(default=0.5, ge=0)
    switch_probability: Share = 0.01
    jump_set: float = Field(default=0.8, gt=0, lt=1)
    jump_loss: Share = 0.5
    jump_mass: Share = 0.05
    decoupled_gap: float = 0.1
    decoupled_entropy: float = 0.05
    rare: Share = 0.1
    prose_words: int = Field(default=12, ge=1)
    """A gold answer with more words is prose, which containment cannot score."""
    left_out: Share = 0.25
    """The most questions that may be left out for such answers before the run is refused."""


class BarrierRule(Record):
    reference: int = Field(default=0, ge=0)
    """The level that barriers are relative to, counted from the fullest."""
    zero_correction: float = Field(default=0.5, gt=0)
    """k sampled errors in n runs count as (k + this) / (n + 2·this)."""
    scale: Literal["gap"] | tuple[float, ...] | None = None
    """The barrier ΔE at each level, or "gap" for the measured gap. Without it there is no temperature."""
    unit: str = "nats"


class EvidenceProtocol(AnswerProtocol):
    audit: Literal["evidence"] = "evidence"
    seeds: int = Field(default=10, ge=1, le=10_000)
    temperature: float = Field(default=0.7, ge=0, le=100)
    max_tokens: int | None = Field(default=None, ge=1, le=100_000)
    """16, or 128 for long answers."""
    think_tokens: int = Field(default=0, ge=0, le=100_000)
    """Room for a reasoning model's think block before the answer. With 0, thinking is turned off."""
    grid: tuple[Share, ...] = GRID
    weaken: str = "auto"
    distractors: bool = False
    conditions: tuple[str, ...] = ()
    """With weaken = "conditions", the data's own versions of the evidence, fullest first."""
    template: Literal["default", "forced"] | Template = "default"
    variants: tuple[Message, ...] = ()
    """Rewordings of the template's message, for the check of switches across nearby prefixes."""
    top_logprobs: int = Field(default=50, ge=0, le=1000)
    """M. A server may deliver fewer, and with 0 is asked for none."""
    decision: Literal["first", "all"] = "first"
    """The answer's tokens that gap and entropy are taken at."""
    long_answers: bool = False
    relabels: str | None = None
    """The id of the protocol whose replies this one labels anew."""
    thresholds: Thresholds = Thresholds()
    barrier: BarrierRule = BarrierRule()

    @field_validator("grid")
    @classmethod
    def _fullest_first(cls, grid: tuple[float, ...]) -> tuple[float, ...]:
        if len({f"{level:g}" for level in grid}) != len(grid) or len(grid) < 2:
            raise ValueError("it needs two or more different levels")
        return tuple(sorted(grid, reverse=True))

    @field_validator("weaken")
    @classmethod
    def _known_unit(cls, weaken: str) -> str:
        names = ("auto", *get_args(Unit), "conditions")
        if weaken not in names and not weaken.startswith(FUNCTION):
            raise ValueError(f"it should be one of {', '.join(names)}")
        return weaken

    @field_validator("template", mode="before")
    @classmethod
    def _message_alone(cls, template: Any) -> Any:
        if not isinstance(template, str) or template in ("default", "forced"):
            return template
        if "{" not in template:
            raise ValueError("it should be default, forced, or a text with {evidence} and {question}")
        return {"message": template}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.long_answers and self.labeller.startswith("words"):
            raise ValueError("Long answers cannot be labelled by their words: use entailment or a function")
        if self.distractors and self.weaken not in ("auto", *get_args(Unit)):
            raise ValueError(f"Distractors replace removed units, and weakening by {self.weaken} has none")
        if self.weaken == "conditions" and self.grid != GRID:
            raise ValueError("Conditions stand in for the grid, so give one or the other")
        if self.top_logprobs == 1:
            raise ValueError("A gap needs --top-logprobs 2 or more")
        if self.variants and self.think_tokens:
            raise ValueError("Variants of the template cannot be compared after sampled think blocks")
        return self

    @property
    def levels(self) -> tuple[str, ...]:
        """The levels' names, as the log has them."""
        return self.conditions or tuple(f"{level:g}" for level in self.grid)

    @property
    def wording(self) -> Template:
        assert isinstance(self.template, Template), "settled before the run"
        return self.template

    def work(self) -> str:
        thinking = f", after up to {self.think_tokens:,} of thought" if self.think_tokens else ""
        return f"it samples {self.seeds:,} × up to {self.max_tokens:,} tokens of reply{thinking}"
