"""Questions from any known layout, with their answers checked against their choices."""

from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from astray.base import InputError
from astray.inputs.items import Question
from astray.inputs.layouts import YES_NO_MAYBE, Layout, find_layout, unnest
from astray.inputs.records import Data, check_limit, columns_of, read_ids, read_rows
from astray.inputs.rows import Row


def read_questions(data: Data, *, limit: int | None = None) -> list[Question]:
    """The first `limit` questions of a file, list or data frame. The whole of it is checked."""
    check_limit(limit)
    outer = read_rows(data)
    rows = [inner for row in outer for inner in unnest(row)]
    if not rows:
        raise InputError(f"{outer[0].source} has no questions. Add at least one.")
    layout = find_layout(rows)
    ids = read_ids(rows, layout.id if layout.id in columns_of(rows) else "id")
    rows = [replace(row, fields=row.fields | layout.reshape(row) | _condition_columns(row)) for row in rows]
    conditions = [name for name in columns_of(rows) if name.startswith("evidence:")]
    questions = [_question(id, row, layout, conditions) for id, row in zip(ids, rows, strict=True)]
    implied = _implied_choices(questions)
    return [_offer(question, implied) for question in questions[:limit]]


def _question(id: str, row: Row, layout: Layout, conditions: Sequence[str]) -> Question:
    question = row.text(layout.question)
    passages = tuple(filter(None, row.texts(layout.evidence, layout.separator)))
    if not passages:
        raise row.error(layout.evidence, "has no passage. Add one or remove the row")
    answers = _answers(row, layout.answer)
    wrong = next(filter(None, row.texts(layout.wrong_answer)), None) if row.has(layout.wrong_answer) else None
    if choices := _choices(row) or layout.choices:
        answers = tuple({_pick(row, layout.answer, answer, choices) for answer in answers})
        wrong = wrong and _pick(row, layout.wrong_answer, wrong, choices)
        if len(answers) != 1:
            raise row.error(layout.answer, f"names {len(answers)} of the choices. Name exactly one")
    if wrong in answers:
        raise row.error(layout.wrong_answer, f"is {wrong!r}, a gold answer. Change it or leave it blank")
    return Question(
        id=id,
        question=question,
        passages=passages,
        answers=answers,
        choices=choices,
        supporting=_supporting(row, passages),
        conditions=dict(_condition(row, name) for name in conditions),
        wrong_answer=wrong,
    )


def _answers(row: Row, name: str) -> tuple[str, ...]:
    impossible = row.has("is_impossible") and row.text("is_impossible").lower() in ("yes", "true", "1")
    given = row.texts(name) if row.has(name) else ("",)
    answers = tuple(dict.fromkeys(filter(None, given)))
    if impossible and answers:
        raise row.error(name, "is filled although 'is_impossible' is true. Correct one of them")
    if given and not answers and not impossible:
        raise row.error(name, "is blank or missing. Give the gold answer, or [] if the question has none")
    return answers


def _choices(row: Row) -> tuple[str, ...]:
    choices = row.texts("choices") if row.has("choices") else ()
    if len(choices) == 1 or "" in choices or len(set(choices)) < len(choices):
        raise row.error("choices", 'must list two or more different options. Write them as ["a", "b"]')
    return choices


def _pick(row: Row, name: str, answer: str, choices: tuple[str, ...]) -> str:
    """The option that an answer names, by its text or by its letter."""
    lettered = dict(zip(ascii_uppercase, choices, strict=False))
    named = {answer} & set(choices) or {choice for choice in choices if choice.casefold() == answer.casefold()}
    named |= {choice for letter, choice in lettered.items() if answer.upper() in (letter, f"({letter})")}
    if not named:
        raise row.error(name, f"is {answer!r}, which is not among {list(choices)}. Give an option or its letter")
    if len(named) > 1:
        raise row.error(name, f"is {answer!r}, which may mean any of {sorted(named)}. Give a letter, as in (A)")
    return named.pop()


def _supporting(row: Row, passages: tuple[str, ...]) -> tuple[str, ...]:
    sentences = tuple(dict.fromkeys(filter(None, row.texts("supporting")))) if row.has("supporting") else ()
    for sentence in sentences:
        if not any(sentence in passage for passage in passages):
            raise row.error("supporting", f"has {sentence[:40]!r}, which is in no passage. Copy it exactly")
    return sentences


def _condition_columns(row: Row) -> dict[str, object]:
    """The `conditions` object as the columns that a CSV file would have."""
    named = row.mapping("conditions") if row.has("conditions") else {}
    pairs = [(f"evidence:{row.spell('conditions', name)}", value) for name, value in named.items()]
    return Row.of(row.source, row.place, [*row.fields.items(), *pairs]).fields if pairs else {}


def _condition(row: Row, column: str) -> tuple[str, tuple[str, ...]]:
    if not (name := row.spell(column, column.removeprefix("evidence:"))):
        raise row.error(column, "is a condition without a name. Give it one")
    # Conditions are compared on the same questions, so none may be left out.
    if not row.has(column):
        raise row.error(column, "is blank or missing. Give every row every condition, with [] for no evidence")
    return name, tuple(filter(None, row.texts(column)))


def _implied_choices(questions: Sequence[Question]) -> tuple[str, ...]:
    """A data set offers "maybe" only if it uses that answer, and no answer other than yes and no."""
    answers = {answer.lower() for question in questions for answer in question.answers}
    return YES_NO_MAYBE if "maybe" in answers and answers <= set(YES_NO_MAYBE) else ("yes", "no")


def _offer(question: Question, choices: tuple[str, ...]) -> Question:
    """The question with these choices, if it has none and its only gold answer is one of them."""
    answers = {answer.lower() for answer in question.answers}
    if question.choices or len(answers) != 1 or not answers <= set(choices):
        return question
    wrong = question.wrong_answer
    wrong = wrong.lower() if wrong and wrong.lower() in choices else wrong
    return question.model_copy(update={"answers": tuple(answers), "choices": choices, "wrong_answer": wrong})
