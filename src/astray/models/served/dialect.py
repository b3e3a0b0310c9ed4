"""How one server wants to be asked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

from astray.models.identity import Endpoint, Style
from astray.models.interface import Encoded, transcript

PATHS = {"chat": "/chat/completions", "completions": "/completions"}
ROLES = ("user", "assistant")
ASK_FOR_CUE = "\n\nBegin your reply with: {}"
# A server's tokenizer is out of reach. These pieces stand in for tokens, where only their number matters.
PIECE = re.compile(r"[A-Za-z]{1,8}|[^\W\d\u0e00-\uffff]{1,3}|\S")


@dataclass(frozen=True)
class Dialect:
    model: str
    endpoint: Endpoint = "chat"
    length: str = "max_tokens"
    """The name of the limit on a reply's tokens."""
    settings: dict[str, Any] = field(default_factory=dict)
    continuing: dict[str, Any] | None = None
    """What makes it continue a pre-filled reply. None where nothing does."""
    seeded: bool = False
    asked_top: int = 0
    together: int = 1
    """The most replies to ask for in one request."""
    concurrency: int = 8
    """Requests at once, unless the user says otherwise."""

    @property
    def path(self) -> str:
        return PATHS[self.endpoint]

    @property
    def style(self) -> Style:
        return "chat" if self.endpoint == "chat" else "base"

    @property
    def continues(self) -> bool:
        return self.endpoint == "completions" or self.continuing is not None

    def frame(self, message: str, cue: str, *, think: bool = False) -> Encoded:
        if self.endpoint == "completions":
            text = (message + cue).rstrip(" ")
            return Encoded(text, (), (text,))
        return self.converse([message], cue)

    def converse(self, turns: Sequence[str], cue: str) -> Encoded:
        """Where the reply cannot be opened with the cue, the last turn asks the model to open it so."""
        if self.endpoint == "completions":
            return self.frame(transcript(turns, cue), "")
        sent, cue = [turn.strip() for turn in turns], cue.rstrip(" ")
        if cue and self.continues:
            sent.append(cue)
        elif cue:
            sent[-1] += ASK_FOR_CUE.format(cue)
        return Encoded("\n\n".join(f"{role}: {turn}" for role, turn in zip(cycle(ROLES), sent)), (), tuple(sent))

    def spans(self, text: str) -> Sequence[tuple[int, int]]:
        return [piece.span() for piece in PIECE.finditer(text)]

    def body(
        self, turns: Sequence[str], length: int, temperature: float, seed: int = 0, count: int = 1
    ) -> dict[str, Any]:
        body = {"model": self.model, self.length: length, "temperature": temperature, **self.settings}
        body |= {"seed": seed} if self.seeded else {}
        body |= {"n": count} if count > 1 else {}
        if self.endpoint == "completions":
            return body | {"prompt": turns[0]} | ({"logprobs": self.asked_top} if self.asked_top else {})
        body |= {"logprobs": True, "top_logprobs": self.asked_top} if self.asked_top else {}
        body |= (self.continuing or {}) if len(turns) % 2 == 0 else {}
        return body | {"messages": [{"role": role, "content": turn} for role, turn in zip(cycle(ROLES), turns)]}
