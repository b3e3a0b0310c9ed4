"""A question at each level of evidence, exactly as the model will get it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from astray.answers.asking import gold, spellings, with_options
from astray.answers.templates import BLANK_LINE, fill
from astray.base import InputError
from astray.evidence.protocol import EvidenceProtocol, Unit
from astray.evidence.weakening import weaken
from astray.inputs.items import Question
from astray.models.interface import Encoded, Prompted, require_room
from astray.runs.audit import Row

Weakener = Callable[[Question, float], str]
"""(question, retention) -> the evidence to show."""


class Case(NamedTuple):
    question: Question
    level: str
    evidence: str
    kept: float
    """The realised share of the evidence's tokens."""
    prompt: Encoded
    variants: list[Encoded]


def right_starts(question: Question) -> list[str]:
    """The ways in which a right answer can start."""
    if question.choices:
        return spellings(gold(question))
    starts = [form for answer in question.answers or [gold(question)] for form in spellings(answer)]
    return starts + [f"{article} {gold(question)}" for article in ("the", "The", "a", "A", "an", "An")]


class Prompter:
    def __init__(
        self,
        model: Prompted,
        protocol: EvidenceProtocol,
        questions: Sequence[Question],
        weakener: Weakener | None,
    ) -> None:
        self._model, self._tokenizer = model, model.tokenizer
        self._protocol, self._weakener = protocol, weakener
        passages = (passage for question in questions for passage in question.passages)
        self._pool = list(dict.fromkeys(passages)) if protocol.distractors else []

    def cases(self, question: Question) -> list[Case]:
        protocol, asked = self._protocol, with_options(question, self._protocol.wording.abstention)
        texts, own = self._evidence(question)
        sizes = [len(self._tokenizer.spans(text)) for text in own]
        whole = max(sizes) if protocol.conditions else len(self._tokenizer.spans(BLANK_LINE.join(question.passages)))
        shares = protocol.grid if protocol.weaken == "tokens" else [size / max(whole, 1) for size in sizes]
        think = protocol.think_tokens > 0  # the cue then comes after the think block
        room = max(protocol.max_tokens or 0, len(self._tokenizer.spans(gold(question))) + 1)
        room += think * (protocol.think_tokens + len(self._tokenizer.spans(BLANK_LINE + protocol.wording.cue)))
        think &= self._model.identity.server is None  # a server cannot be stopped after the block, to be cued
        cases = []
        for level, text, kept in zip(protocol.levels, texts, shares, strict=True):
            prompt, *variants = prompts = [
                self._tokenizer.frame(fill(message, text, asked), "" if think else protocol.wording.cue, think=think)
                for message in (protocol.wording.message, *protocol.variants)
            ]
            require_room(self._model, f"Question {question.id}", max(prompts, key=lambda p: len(p.tokens)), room)
            cases.append(Case(question, level, text, kept, prompt, variants))
        return cases

    @staticmethod
    def records(cases: list[Case]) -> list[Row]:
        return [
            {"item": case.question.id, "L": case.level, "evidence": case.evidence, "prompt": case.prompt.text}
            | {"prompt_tokens": len(case.prompt.tokens) or None}
            | ({"variants": [variant.text for variant in case.variants]} if case.variants else {})
            for case in cases
        ]

    def _evidence(self, question: Question) -> tuple[list[str], list[str]]:
        """The text shown at each level, and the part of it that is the question's own."""
        protocol = self._protocol
        if protocol.conditions:
            own = [BLANK_LINE.join(question.conditions[name]) for name in protocol.conditions]
        elif self._weakener:
            own = [self._weakener(question, level) for level in protocol.grid]
            if not all(isinstance(text, str) for text in own):
                raise InputError(f"The weakener must return a text; for question {question.id} it gave {own!r:.60}.")
        else:
            rule = question, protocol.grid, cast(Unit, protocol.weaken)
            own = weaken(*rule, seed=protocol.seed, token_spans=self._tokenizer.spans)
            if self._pool:
                return weaken(*rule, seed=protocol.seed, token_spans=self._tokenizer.spans, distractors=self._pool), own
        return own, own
