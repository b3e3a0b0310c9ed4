"""The toy anchor: one word of the evidence is the key, and a fully known model really reads for it.

With the key in sight, the model gives it the logit LEAD and every other key 0. Without, it guesses.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from astray.base import Record
from astray.evidence.protocol import EvidenceProtocol
from astray.stats import keyed
from astray.stats.intervals import Estimate

if TYPE_CHECKING:
    from astray.models.planted import Planted

NAME = "planted:toy"
KEYS = tuple(f"key{number:02}" for number in range(64))
WORDS = 20
LEAD = 8.0
QUESTIONS = 500


class ClosedForm(Record):
    """What one level must give, up to sampling error."""

    p_err: float
    gap: float
    entropy: float
    information: float
    """I(key; evidence) = s·log K, for K keys that survive with probability s."""
    leak: bool
    """Whether accuracy is surely above s + (1 - s)/K, which no reader of the evidence can reach."""


def questions(count: int) -> list[dict[str, Any]]:
    rows = []
    for number in range(count):
        which, place = keyed.uniforms(2, "toy", number)
        words = [f"filler{number}x{at}" for at in range(WORDS)]
        words[int(place * WORDS)] = key = KEYS[int(which * len(KEYS))]
        rows.append({"question": "Which key does the text hold?", "evidence": " ".join(words), "answer": key})
    return rows


def model() -> "Planted":
    from astray.models.planted import IMPOSSIBLE, Planted

    def predict(prompt: Sequence[str], reply: Sequence[str]) -> list[float]:
        if reply:
            return [IMPOSSIBLE] * len(KEYS) + [0.0]
        seen = set(prompt)
        return [LEAD * (key in seen) for key in KEYS] + [IMPOSSIBLE]

    return Planted("toy", [*KEYS, '"'], predict)


def closed_forms(errors: Sequence[Estimate | None], protocol: EvidenceProtocol) -> tuple[ClosedForm, ...] | None:
    """Each level's, given its measured error rate. None unless the toy ran, and lost its key with chance 1 - L."""
    is_toy = protocol.model is not None and protocol.model.name == NAME
    if not is_toy or protocol.distractors or protocol.weaken not in ("words", "tokens", "keep-start", "keep-end"):
        return None
    return tuple(_closed_form(level, rate, protocol) for level, rate in zip(protocol.grid, errors, strict=True))


def _closed_form(retention: float, errors: Estimate | None, protocol: EvidenceProtocol) -> ClosedForm:
    survives, others = round(retention * WORDS) / WORDS, len(KEYS) - 1
    reads = 1 / (1 + others * math.exp(-LEAD / protocol.temperature)) if protocol.temperature else 1
    top = min(protocol.top_logprobs, len(KEYS))
    total = math.exp(LEAD) + top - 1
    chance = (1 - survives) / len(KEYS)
    return ClosedForm(
        p_err=1 - survives * reads - chance,
        gap=survives * LEAD,
        entropy=survives * (math.log(total) - LEAD * math.exp(LEAD) / total) + (1 - survives) * math.log(top),
        information=survives * math.log(len(KEYS)),
        leak=errors is not None and errors.below(1 - survives - chance),
    )
