"""The two kinds of item that audits take."""

from astray.base import Record

YES_NO_MAYBE = ("yes", "no", "maybe")


class Question(Record):
    """A question, its evidence and its gold answer."""

    id: str
    question: str
    passages: tuple[str, ...]
    """The evidence: one text, or several in the order in which they were retrieved. Empty where an audit needs none."""
    answers: tuple[str, ...]
    """Every accepted spelling of the gold answer. Empty where the question is unanswerable."""
    choices: tuple[str, ...] = ()
    """The options of a yes/no or multiple-choice question. `answers` then holds one of them."""
    supporting: tuple[str, ...] = ()
    """The sentences that the answer rests on, each exactly as it stands in `passages`."""
    conditions: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """The user's own versions of the evidence by name, such as retrieval at several top-k."""
    wrong_answer: str | None = None


class Prompt(Record):
    """A text for the model to continue."""

    id: str
    text: str
