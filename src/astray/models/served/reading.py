"""From a completion to a `Reply` that starts where the answer does, as a local model's would."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from astray.models.replies import Reply, Step
from astray.models.served.wire import Completion, Position, Token

UNKNOWN = Position(Token(-1, b"", math.nan), [])
THINKING = re.compile(r"\s*<think>.*?(</think>|\Z)", re.DOTALL)
BARE_WORDS = 3  # a reply this short is its answer alone, so its first token is the answer's


class Rule(NamedTuple):
    """How replies are sampled, and where they start and end."""

    temperature: float
    cue: str
    stops: Sequence[str]
    is_complete: Callable[[str], bool]
    think_tokens: int = 0


def read(completion: Completion, rule: Rule, length: int, top: int, *, continued: bool) -> Reply:
    if continued:  # llama-server gives the pre-filled words back, and vLLM does not
        text, placed = completion.text.removeprefix(rule.cue.rstrip(" ")), True
    else:
        text, placed = _after_cue(completion, rule)
    reply = Reply(ended="limit" if completion.cut_off else "stop")
    for position, so_far in (placed and _aligned(completion.positions, text)) or [(UNKNOWN, text)]:
        if len(reply.steps) == length:
            reply.ended = "limit"
            break
        reply.steps.append(_step(position, top))
        reply.texts.append(so_far)
        if rule.is_complete(so_far):
            reply.ended = "stop"
            break
    return reply


def _after_cue(completion: Completion, rule: Rule) -> tuple[str, bool]:
    """The answer in a reply that was only asked to open with the cue, and whether its first token is known."""
    thinking = THINKING.match(completion.text)
    text, words = completion.text[thinking.end() if thinking else 0 :].lstrip(), rule.cue.strip(' \n":')
    if not words:
        return text, True
    if cue := re.search(rf'{re.escape(words)}(?![A-Za-z])[\s:*]*["“]?', text, re.IGNORECASE):
        return text[cue.end() :], True
    if completion.cut_off:  # it never came to an answer
        return "", False
    # All of it is the answer, so no stop may end it early.
    bare = whole = re.sub(r'\A["“]|["”]\.?\s*\Z', "", text).strip()
    for stop in rule.stops:
        whole = whole.replace(stop, " ")
    return whole, whole == bare and len(whole.split()) <= BARE_WORDS


def _aligned(positions: Sequence[Position], text: str) -> list[tuple[Position, str]]:
    """The tokens that spell `text`, each with the text so far. None, unless they are the reply's last."""
    spelt, wanted = b"".join(position.chosen.spelling for position in positions), text.encode()
    ends = [*accumulate(len(position.chosen.spelling) for position in positions)]
    start = spelt.rfind(wanted)
    if not wanted or start < 0 or sum(end > start + len(wanted) for end in ends) > 2:  # a space, and the end of turn
        return []
    return [
        (position, wanted[: end - start].decode(errors="replace"))
        for position, end in zip(positions, ends, strict=True)
        if end > start and end - len(position.chosen.spelling) < start + len(wanted)
    ]


def _step(position: Position, top: int) -> Step:
    """Log-probabilities are logits up to a shift. Fewer than the protocol's M would give another entropy."""
    listed = position.top[:top] if len(position.top) >= top else []
    logits = np.array([token.log_probability for token in listed], np.float32)
    tail = float(np.clip(1 - np.exp(logits, dtype=float).sum(), 0, 1 - 1e-6))
    tokens = np.array([token.id for token in listed], np.int64)
    return Step(position.chosen.id, position.chosen.log_probability, 0.0, math.nan, tokens, logits, tail)
