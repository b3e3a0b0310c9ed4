"""The three ways to label an answer: by its words, by an entailment model, or by the user's function."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from astray.answers import labels
from astray.answers.labels import Label, Outcome
from astray.answers.segments import sentences
from astray.base import InputError
from astray.inputs.items import Question
from astray.runs.protocol import FUNCTION, function_id

if TYPE_CHECKING:
    from astray.models.entailment import Entailment

Labeller = Callable[[str, Question, str], Label]
UserLabeller = Callable[[str, Question, str], bool | str]
"""(answer, question, evidence shown) -> whether it is correct, or the name of an outcome."""

DEFAULT_JUDGE = "facebook/bart-large-mnli"


def declared_as(labeller: str | UserLabeller | None) -> tuple[str | None, UserLabeller | None]:
    """What a protocol calls a labeller, and the function if it is the user's own."""
    if not callable(labeller):
        return labeller, None
    return FUNCTION + function_id(labeller, "labeller", "answer", "question", "evidence"), labeller


def choose(
    declared: str, long_answers: bool, function: UserLabeller | None, device: str | None, *, weights: bool = True
) -> tuple[str, Labeller]:
    """The labeller, and its full name for the protocol."""
    kind, _, name = declared.partition(":")
    if function is not None:
        return declared, _by_function(function)
    if kind == "function":
        raise InputError(f"The protocol's labeller is {declared}. Pass it from Python as labeller=.")
    if kind == "entailment" or long_answers:
        if not weights:  # nothing will be labelled
            return f"entailment:{name or DEFAULT_JUDGE}", labels.label
        from astray.models.entailment import Entailment

        name = name.partition("@")[0] or DEFAULT_JUDGE
        judge = Entailment(name, device)
        full, labeller = f"entailment:{name}@{judge.revision}", _by_entailment(judge)
    else:
        full, labeller = f"words:{labels.VERSION}", labels.label
    if declared not in ("auto", kind, full, full.partition("@")[0]):
        raise InputError(f"The protocol declares the labeller {declared}, but here it is {full}.")
    return full, labeller


def _by_function(function: UserLabeller) -> Labeller:
    def label(answer: str, question: Question, evidence: str) -> Label:
        verdict: Any = function(answer, question, evidence)
        if isinstance(verdict, bool | np.bool_):
            verdict = "correct" if verdict else labels.wrong_outcome(answer, evidence)
        if verdict not in get_args(Outcome):
            raise InputError(
                f"The labeller returned {verdict!r:.60}; it must give a bool or one of {get_args(Outcome)}."
            )
        # The words' own bounds stay beside the user's verdict, so that the two can be compared.
        _, strict, lenient = labels.label(answer, question, evidence)
        return Label(verdict, strict and verdict == "correct", lenient or verdict == "correct")

    return label


def _by_entailment(judge: "Entailment") -> Labeller:
    """Correct: the answer entails half of the gold's sentences or more. Strict: all. Lenient: any."""

    @lru_cache(maxsize=1024)
    def compare(question: str, answer: str, gold: str) -> tuple[bool, bool, bool]:
        # The question gives a phrase, or a sentence that starts with "It", something to be about.
        pairs = [(f"{question} {answer}", f"{question} {claim}") for claim in sentences(gold)]
        entailed = np.array(judge.probabilities(pairs)) > 0.5
        return bool(entailed.mean() >= 0.5), bool(entailed.all()), bool(entailed.any())

    def label(answer: str, question: Question, evidence: str) -> Label:
        by_words = labels.label(answer, question, evidence)
        if question.choices or not question.answers or by_words.strict or by_words.outcome in ("abstained", "invalid"):
            return by_words
        verdicts = [compare(question.question, answer, gold) for gold in question.answers]
        right, strict, lenient = map(any, zip(*verdicts, strict=True))
        return Label(
            "correct" if right else labels.wrong_outcome(answer, evidence), strict, lenient or by_words.lenient
        )

    return label
