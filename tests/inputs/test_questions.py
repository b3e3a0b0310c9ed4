import numpy as np
import pytest

from astray.base import InputError
from astray.inputs.items import Question
from astray.inputs.questions import read_questions


def row(**fields):
    return {"question": "Q", "evidence": "One. Two.", "answer": "A"} | fields


def one(**fields):
    return read_questions([row(**fields)])[0]


def test_decomposed_accents_give_the_same_question():
    assert one(evidence="cafe\u0301", answer=["cafe\u0301"]) == one(evidence="café", answer="café")


@pytest.mark.parametrize("field", ["answer", "evidence", "choices"])
@pytest.mark.parametrize("text", ['["green","emerald"]', " ['green' 'emerald']", "[]"])
def test_outside_a_table_a_list_that_was_left_as_text_is_refused(field, text):
    with pytest.raises(InputError, match=f"'{field}' is a text that spells a list"):
        one(**{field: text})
    assert one(answer=[text]).answers == (text.strip(),)


def test_every_field():
    found = one(id=7, answer=["A", "a", "A"], wrong_answer="B", supporting=["Two."], conditions={"K": "One."})
    assert found == Question(
        id="7",
        question="Q",
        passages=("One. Two.",),
        answers=("A", "a"),
        supporting=("Two.",),
        conditions={"K": ("One.",)},
        wrong_answer="B",
    )


def test_ids_count_from_one_and_limit_takes_the_first():
    assert [question.id for question in read_questions([row()] * 3, limit=2)] == ["1", "2"]


@pytest.mark.parametrize("limit", [0, -1, 1.5])
def test_bad_limit(limit):
    with pytest.raises(InputError, match="at least 1"):
        read_questions([row()], limit=limit)


def test_unanswerable_is_explicit():
    assert one(answer=[]).answers == one(answer=None, is_impossible=True).answers == ()


@pytest.mark.parametrize(("answer", "stored"), [("Yes", "yes"), (["NO", "no"], "no"), (False, "no")])
def test_yes_or_no(answer, stored):
    assert (one(answer=answer).answers, one(answer=answer).choices) == ((stored,), ("yes", "no"))


def test_maybe_depends_on_the_whole_data_set():
    rows = [row(answer="yes"), row(answer="Maybe")]
    assert read_questions(rows, limit=1)[0].choices == ("yes", "no", "maybe")
    assert [question.choices for question in read_questions([*rows, row()], limit=2)] == [("yes", "no"), ()]


@pytest.mark.parametrize("answer", ["Oslo", "oslo", "B", "b", "(B)", ["B", "Oslo"]])
def test_a_choice_by_text_or_letter(answer):
    found = one(choices=["Rome", "Oslo"], answer=answer, wrong_answer="A")
    assert (found.answers, found.wrong_answer) == (("Oslo",), "Rome")


def test_options_that_are_letters():
    assert one(choices=["A", "B"], answer="B").answers == ("B",)
    assert one(choices=["O", "A"], answer="(B)").answers == ("A",)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        *[({"answer": blank}, "item 2: 'answer' is blank") for blank in (None, " ", [""], float("nan"))],
        ({"answer": {"text": "A"}}, "'answer' holds a dict"),
        ({"question": ["Q"]}, "'question' holds a list"),
        ({"evidence": []}, "'evidence' has no passage"),
        ({"id": 1}, "item 2: 'id' is '1', the same as on item 1"),
        ({"is_impossible": True}, "'answer' is filled although"),
        ({"wrong_answer": "A"}, "a gold answer"),
        ({"choices": ["O", "A"]}, "may mean any of"),
        ({"choices": ["X", "Y"], "answer": 1}, "not among"),
        ({"choices": ["X", "Y"], "answer": ["X", "Y"]}, "Name exactly one"),
        ({"choices": ["", "X", "Y"]}, "two or more different options"),
        ({"options": ["X", "Y"]}, "--field choices=options"),
        ({"supporting": ["Three."]}, "in no passage"),
        ({"conditions": ["One."]}, "must be a JSON object"),
        ({"conditions": {"k": "One."}}, "item 1: 'evidence:k' is blank"),
    ],
)
def test_bad_rows(fields, message):
    with pytest.raises(InputError, match=message):
        read_questions([row(), row(**fields)])


@pytest.mark.parametrize("data", [None, row(), 3, []])
def test_what_is_not_data(data):
    with pytest.raises(InputError, match="the data"):
        read_questions(data)


def test_numpy_values():
    found = one(evidence=np.array(["E", "F"]), answer=np.int64(12), wrong_answer=np.float32("nan"))
    assert (found.passages, found.answers, found.wrong_answer) == (("E", "F"), ("12",), None)
