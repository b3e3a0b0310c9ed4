"""What the protocols of the audits that ask questions have in common."""

from pydantic import Field, field_validator

from astray.runs.protocol import Protocol


class AnswerProtocol(Protocol):
    temperature: float = Field(default=0, ge=0, le=100)
    labeller: str = "auto"

    @field_validator("temperature")
    @classmethod
    def _greedy_or_warm(cls, temperature: float) -> float:
        if 0 < temperature < 0.01:
            raise ValueError("it should be 0 for greedy decoding, or at least 0.01")
        return temperature

    @field_validator("labeller")
    @classmethod
    def _known_labeller(cls, labeller: str) -> str:
        if labeller.partition(":")[0] not in ("auto", "words", "entailment", "function"):
            raise ValueError("it should be words, entailment or entailment:MODEL")
        return labeller

    def taken_as_logged(self) -> list[str]:
        judged = not self.labeller.startswith("words")
        return [f"The labels came from {self.labeller}, and are taken as logged."] if judged else []
