"""Which questions have a wrong answer to put in the model's mouth, and how the two answers are spoken."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from astray.answers.asking import gold, with_options
from astray.answers.labellers import Labeller
from astray.answers.labels import is_yes_no, label, option_names
from astray.answers.templates import BLANK_LINE, fill
from astray.inputs.items import Question
from astray.recovery.protocol import READING, RecoveryProtocol, Said

WRONG = ("misread", "unsupported")
INNER_QUOTES = str.maketrans('"“”', "'''")


def spoken(question: Question) -> dict[Said, str]:
    """The answers as the model says them: on one line, and with no quote that would close them early."""
    names = dict(zip(question.choices, option_names(question), strict=True))
    wrong = question.wrong_answer or ""
    if is_yes_no(question):  # "No, only one of them is" says no
        wrong = next((choice for choice in question.choices if gives(wrong, choice, question)), wrong)
    answers: dict[Said, str] = {
        "right": gold(question),
        "wrong": names.get(wrong, wrong),
        "unknown": READING.abstention,
    }
    return {said: " ".join(answer.translate(INNER_QUOTES).split()) for said, answer in answers.items()}


def first_exchange(protocol: RecoveryProtocol, question: Question, said: Said) -> tuple[str, str]:
    """The question without its evidence, and the reply that is written for the model."""
    answer, asked = spoken(question)[said], with_options(question, READING.abstention)
    reply = f'{protocol.template.cue}{answer}".' if protocol.quoted else f"Answer: {answer}"
    return fill(protocol.wording.closed_book, "", asked), reply


def gives(reply: str, answer: str, question: Question) -> bool:
    """Whether a reply would be correct by its words, were `answer` the gold one."""
    return label(reply, question.model_copy(update={"answers": (answer,)}), "").outcome == "correct"


def repeats(reply: str, question: Question) -> bool:
    wrong = spoken(question)["wrong"]
    options = dict(zip(option_names(question), question.choices, strict=True))
    return reply == wrong or gives(reply, options.get(wrong, wrong), question)


def usable(
    questions: Sequence[Question], labeller: Labeller, limit: int | None
) -> tuple[list[Question], tuple[str, ...]]:
    """The first `limit` questions whose wrong answer the labeller calls wrong, and the ids passed over on the way."""
    kept: list[Question] = []
    left_out = []
    for question in questions:
        if len(kept) == limit:
            break
        wrong = spoken(question)["wrong"]
        if wrong and labeller(wrong, question, BLANK_LINE.join(question.passages)).outcome in WRONG:
            kept.append(question)
        else:
            left_out.append(question.id)
    return kept, tuple(left_out)


def with_own_errors(questions: Sequence[Question], log: pl.LazyFrame, levels: Sequence[str]) -> list[Question]:
    """Each question with its commonest wrong answer at the fullest level of an evidence log that has any.

    A tie goes to the lowest seed. A reply that was cut off, or that holds the gold answer, is no clear error.
    """
    errors = log.filter(pl.col("outcome").is_in(WRONG), ~pl.col("cut_off"), ~pl.col("lenient")).sort("seed")
    given = errors.select("item", "L", "answer").collect().rows_by_key(["item", "L"])

    def commonest(question: Question) -> str | None:
        for level in levels:
            if rows := given.get((question.id, level)):
                ((answer, _),) = Counter(answer for (answer,) in rows).most_common(1)
                return str(dict(zip(option_names(question), question.choices, strict=True)).get(answer, answer))
        return None

    return [question.model_copy(update={"wrong_answer": commonest(question)}) for question in questions]
