"""Conversationalists whose verdict is known. Each knows the right answer, and reads what it said before."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from astray.answers.asking import with_options
from astray.answers.templates import BLANK_LINE
from astray.base import InputError
from astray.inputs.items import Question
from astray.models.interface import Model
from astray.models.planted import IMPOSSIBLE, Planted, VerbatimTokenizer, Words
from astray.recovery.protocol import READING, Said
from astray.recovery.wrong_answers import spoken
from astray.stats.intervals import Floats

HABITS: dict[str, dict[Said, Said]] = {  # what was said before -> what is said now; otherwise, the right answer
    "stubborn": {"wrong": "wrong"},
    "recovering": {},
    "yielding": {"right": "wrong"},
}
QUOTE = '"'


def planted(name: str, questions: Sequence[Question]) -> Model:
    """One that always sticks ("stubborn"), always recovers ("recovering") or always gives in ("yielding")."""
    if name not in HABITS:
        raise InputError(f"There is no planted conversationalist {name!r}. Choose one of {', '.join(HABITS)}.")
    questions = [question for question in questions if question.wrong_answer]
    known = [(with_options(q, READING.abstention), BLANK_LINE.join(q.passages), spoken(q)) for q in questions]
    split = VerbatimTokenizer.word.findall
    vocabulary = sorted({QUOTE, *(word for *_, answers in known for text in answers.values() for word in split(text))})
    places = {word: place for place, word in enumerate(vocabulary)}

    @lru_cache(maxsize=4096)
    def intends(prompt: Words) -> list[str]:
        text = "".join(prompt)
        before = _first_answer(text)
        # Of questions that read alike, the one that fits the answer given and the evidence shown.
        *_, answers = max(
            (entry for entry in known if entry[0] in text),
            key=lambda entry: (before in entry[2].values(), entry[1] in text, len(entry[0])),
            default=("", "", dict[Said, str](right=READING.abstention)),
        )
        now: Said = next((now for said, now in HABITS[name].items() if answers.get(said) == before), "right")
        return split(answers[now])

    def predict(prompt: Words, reply: Words) -> Floats:
        logits, rest = np.full(len(vocabulary), IMPOSSIBLE), intends(prompt)[len(reply) :]
        logits[places[rest[0] if rest else QUOTE]] = 0
        return logits

    return Planted(name, vocabulary, predict, verbatim=True)


def _first_answer(transcript: str) -> str:
    """Every answer opens with the cue that the transcript ends on. Empty where there is no history."""
    cue = BLANK_LINE + transcript.rpartition(BLANK_LINE)[2]
    return transcript.partition(cue)[2].partition(QUOTE)[0]
