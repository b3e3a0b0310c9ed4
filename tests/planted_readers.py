"""Planted readers for the evidence audit. Each passage spells out its number and its level, and they read both."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import astray
from astray.evidence.analysis import EvidenceResult
from astray.inputs.items import Question
from astray.models.planted import IMPOSSIBLE, Planted

GRID = (1.0, 0.5, 0.0)
GOLD, QUOTE = "amber", '"'
RIVALS = ("birch", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet")
VOCABULARY = (GOLD, *RIVALS, "yes", "no", "unknown", QUOTE)


class Sight(NamedTuple):
    passage: int
    level: int
    """Counted from the fullest."""
    words: Sequence[str]


Logits = Mapping[str, float]


def questions(count: int, answer: Any = GOLD) -> list[dict[str, Any]]:
    return [{"question": "Which is it?", "evidence": f"passage{n} {GOLD}", "answer": answer} for n in range(count)]


def reader(logits: Callable[[Sight], Logits]) -> Planted:
    """Answers with one word, and then closes the quote. A word with no logit is impossible."""

    def predict(prompt: Sequence[str], reply: Sequence[str]) -> list[float]:
        found = re.search(r"passage(\d+) level(\d+)", " ".join(prompt))
        given = {QUOTE: 0.0} if reply else logits(Sight(int(found[1]), int(found[2]), prompt))
        return [given.get(word, IMPOSSIBLE) for word in VOCABULARY]

    return Planted("reader", VOCABULARY, predict)


def audit(
    folder: Path,
    logits: Callable[[Sight], Logits],
    data: int | list[dict[str, Any]] = 80,
    grid: Sequence[float] = GRID,
    **settings: Any,
) -> EvidenceResult:
    """The gold answer stays in the text at every level but 0."""

    def weaken(question: Question, retention: float) -> str:
        return f"{question.passages[0].split()[0]} level{grid.index(retention)} {GOLD if retention else ''}"

    rows = questions(data) if isinstance(data, int) else data
    settings = {"temperature": 0, "weaken": weaken, "grid": grid} | settings
    return astray.audit_evidence(rows, reader(logits), out=folder / "run", **settings)
