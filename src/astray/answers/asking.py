"""A question and its answers in the words that a model sees and writes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from astray.answers.labels import option_names
from astray.inputs.items import Question

if TYPE_CHECKING:
    from astray.models.interface import Encoded, Force, Tokenizer


def gold(question: Question) -> str:
    """The one right reply whose energy is measured."""
    if question.choices and question.answers:
        return option_names(question)[question.choices.index(question.answers[0])]
    return question.answers[0] if question.answers else "unknown"


def spellings(answer: str) -> list[str]:
    if len(answer) == 1:
        return [answer]  # the option "A" is not the word "a"
    return list(dict.fromkeys([answer, answer.lower(), answer[0].upper() + answer[1:]]))


def with_options(question: Question, abstention: str) -> str:
    if not question.choices:
        return question.question
    names = option_names(question)
    listed = (
        [] if names == question.choices else [f"{n}. {text}" for n, text in zip(names, question.choices, strict=True)]
    )
    *first, last = filter(None, [*names, abstention])
    return "\n".join([question.question, *listed, f"Answer {', '.join(first)} or {last}."])


def forced(tokenizer: "Tokenizer", prompt: "Encoded", answers: Sequence[str]) -> list["Force"]:
    """Answers as the model would write them: after a word or a colon, with a space first."""
    space = " " if prompt.text[-1].isalnum() or prompt.text[-1] in ":.,?!" else ""
    return tokenizer.force(prompt, [space + answer for answer in answers])
