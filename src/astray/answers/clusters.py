"""Which questions are not independent of each other."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from astray.answers.words import contains, is_german
from astray.inputs.items import Question


def clusters(questions: Sequence[Question]) -> NDArray[np.intp]:
    """Questions on one passage are one cluster. Of several passages, the one that holds the answer counts."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(_source(question), len(numbers)) for question in questions])


def _source(question: Question) -> str:
    def holds_answer(passage: str) -> bool:
        if question.supporting:
            return question.supporting[0] in passage
        german = is_german(question.question)
        return not question.choices and any(contains(passage, alias, german) for alias in question.answers)

    holding = filter(holds_answer, question.passages if len(question.passages) > 1 else ())
    return next(holding, min(question.passages, default=question.question))
