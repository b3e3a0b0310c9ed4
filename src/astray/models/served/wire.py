"""A server's reply, in any of the shapes that servers use, with every doubtful number taken out."""

import hashlib
import math
from collections import Counter
from typing import NamedTuple

from pydantic import BaseModel, Field

NONE_BELOW = -9998.0  # OpenAI and vLLM write "none" as -9999, and llama-server as -3.4e38
SLACK = 0.02  # servers round their log-probabilities


class Token(NamedTuple):
    id: int
    spelling: bytes
    log_probability: float
    """NaN where the server gave none."""


class Position(NamedTuple):
    chosen: Token
    top: list[Token]
    """The likeliest tokens in descending order, or none where the list cannot be trusted."""


class _Alternative(BaseModel):
    token: str = ""
    logprob: float | None = None
    id: int | None = None
    spelling: list[int] | None = Field(default=None, alias="bytes")

    def read(self, seen: Counter[bytes]) -> Token:
        """Without an id, a token is known by its bytes, and by its rank among tokens with the same bytes."""
        spelling = self.token.encode() if self.spelling is None else bytes(self.spelling)
        seen[spelling] += 1
        given = self.logprob is not None and NONE_BELOW < self.logprob <= SLACK
        known_as = token_id(spelling, seen[spelling]) if self.id is None else self.id
        return Token(known_as, spelling, min(self.logprob or 0.0, 0.0) if given else math.nan)


class _Entry(_Alternative):
    top_logprobs: list[_Alternative | None] | None = None

    def position(self) -> Position:
        seen, listed = Counter[bytes](), self.top_logprobs or []
        chosen, top = self.read(Counter()), [token.read(seen) for token in listed if token]
        top = sorted((t for t in top if not math.isnan(t.log_probability)), key=lambda t: -t.log_probability)
        # llama-server joins the tokens of one character into one entry, with the alternatives of the last of them.
        if top and not chosen.spelling.isascii() and chosen.spelling not in seen:
            return Position(chosen._replace(log_probability=math.nan), [])
        whole = all(token and token.logprob is not None and token.logprob <= SLACK for token in listed)
        possible = sum(math.exp(token.log_probability) for token in top) <= 1 + SLACK
        leads = bool(top) and not chosen.log_probability > top[0].log_probability + SLACK
        return Position(chosen, top if whole and possible and leads else [])


class _Logprobs(BaseModel):
    content: list[_Entry | None] | None = None
    tokens: list[str] | None = None  # from here on, the shape of /completions
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None

    def entries(self) -> list[_Entry]:
        if self.content is not None:
            return [*filter(None, self.content)]
        return [
            _Entry(token=token, logprob=own, top_logprobs=[_Alternative(token=t, logprob=p) for t, p in top.items()])
            for token, own, listed in zip(self.tokens or (), self.token_logprobs or (), self.top_logprobs or ())  # noqa: B905
            for top in [listed or {}]
        ]


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    index: int | None = None
    message: _Message | None = None
    text: str | None = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None


class _Body(BaseModel):
    choices: list[_Choice]
    model: str | None = None
    system_fingerprint: str | None = None
    usage: _Usage | None = None


class Completion(NamedTuple):
    text: str
    cut_off: bool
    positions: list[Position]
    prompt_tokens: int | None
    model: str | None
    software: str | None


def parse(text: str, count: int = 1) -> list[Completion]:
    """Raises ValueError unless this is `count` finished completions, so that it counts as a failed request."""
    body = _Body.model_validate_json(text)
    if len(body.choices) != count:
        raise ValueError(f"it holds {len(body.choices)} replies, and not {count}")
    return [_completion(body, choice) for choice in sorted(body.choices, key=lambda choice: choice.index or 0)]


def _completion(body: _Body, choice: _Choice) -> Completion:
    message = choice.message or _Message()
    written = message.content or message.refusal or choice.text
    filtered, cut_off = (choice.finish_reason == reason for reason in ("content_filter", "length"))
    is_null = written is None and message.content is None
    if choice.finish_reason in ("abort", "error") or (is_null and not (filtered or cut_off)):
        raise ValueError("the reply broke off, or holds no text")
    return Completion(
        text="" if filtered else written or "",
        cut_off=cut_off,
        positions=[entry.position() for entry in choice.logprobs.entries()] if choice.logprobs else [],
        prompt_tokens=body.usage.prompt_tokens or None if body.usage else None,
        model=body.model,
        software=body.system_fingerprint,
    )


def token_id(spelling: bytes, rank: int = 1) -> int:
    """48 bits, which any reader of JSON keeps exact."""
    return int.from_bytes(hashlib.blake2b(spelling + b"#%d" % rank, digest_size=6).digest())
