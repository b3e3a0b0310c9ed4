"""Questions from any known layout, with their answers checked against their choices."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from astray.inputs.items import YES_NO_MAYBE, Question
from astray.inputs.layouts import FIELDS, KNOWN_COLUMNS, Layout, find_layout
from astray.inputs.nested import unnest
from astray.inputs.records import Data, read_table
from astray.inputs.rows import Row
from astray.inputs.tables import Table, check_limit, field_map


def read_questions(
    data: Data, *, limit: int | None = None, fields: Mapping[str, str] | None = None, need_evidence: bool = True
) -> list[Question]:
    """The first `limit` questions of a file, list or data frame. The whole of it is checked.

    `fields` maps our names, such as "question", to the data's columns. Without `need_evidence`, a question
    may have no passages.
    """
    check_limit(limit)
    table, layout = _understand(data, fields, need_evidence)
    for row in table.rows:
        row.fields.update(layout.reshape(row) | _condition_columns(row, layout.conditions))
    conditions = [*dict.fromkeys(name for row in table.rows for name in row.fields if name.startswith("evidence:"))]
    questions = [
        _question(id, row, layout, conditions, need_evidence)
        for id, row in zip(table.ids(layout.id), table.rows, strict=True)
    ]
    implied = _implied_choices(questions)
    return [_offer(question, implied) for question in questions[:limit]]


def describe_questions(
    data: Data, *, fields: Mapping[str, str] | None = None, need_evidence: bool = True
) -> dict[str, str]:
    """How `read_questions` understands the data: its "format" and "layout", then the column of each field it has."""
    table, layout = _understand(data, fields, need_evidence)
    columns = {field: column for field in FIELDS if table.fills(column := getattr(layout, field))}
    if conditions := [name for name in table.columns if name.startswith("evidence:")]:
        columns["conditions"] = ", ".join(filter(None, [columns.get("conditions"), *conditions]))
    return {"format": table.format, "layout": layout.name} | columns


def _understand(data: Data, fields: Mapping[str, str] | None, need_evidence: bool) -> tuple[Table, Layout]:
    mapped = field_map(fields, FIELDS)
    outer = read_table(data, KNOWN_COLUMNS | {*mapped.values()})
    table = Table(outer.source, outer.format, (inner for row in outer.rows for inner in unnest(row)))
    return table, find_layout(table, mapped, need_evidence)


def _question(id: str, row: Row, layout: Layout, conditions: Sequence[str], need_evidence: bool) -> Question:
    question = row.text(layout.question)
    passages = tuple(filter(None, row.texts(layout.evidence)))
    if need_evidence and not passages:
        raise row.error(layout.evidence, "has no passage. Add one or remove the row")
    answers = _answers(row, layout.answer)
    wrong = next(filter(None, row.texts(layout.wrong_answer)), None)
    if choices := _choices(row, layout.choices):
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
        supporting=_supporting(row, layout.supporting, passages),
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


def _choices(row: Row, name: str) -> tuple[str, ...]:
    choices = row.texts(name)
    if len(choices) == 1 or "" in choices or len(set(choices)) < len(choices):
        raise row.error(name, 'must list two or more different options. Write them as ["a", "b"]')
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


def _supporting(row: Row, name: str, passages: tuple[str, ...]) -> tuple[str, ...]:
    sentences = tuple(dict.fromkeys(filter(None, row.texts(name))))
    for sentence in sentences:
        if not any(sentence in passage for passage in passages):
            raise row.error(name, f"has {sentence[:40]!r}, which is in no passage. Copy it exactly")
    return sentences


def _condition_columns(row: Row, column: str) -> dict[str, object]:
    """The `conditions` object as the columns that a CSV file would have."""
    if not row.has(column):
        return {}
    pairs = [(f"evidence:{row.spell(column, name)}", value) for name, value in row.mapping(column).items()]
    written = [(name, value) for name, value in row.fields.items() if name.startswith("evidence:")]
    return Row.of(row.source, row.place, [*written, *pairs]).fields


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
