import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astray.base import InputError
from astray.inputs.layouts import LAYOUTS
from astray.inputs.questions import describe_questions, read_questions

ROWS = {
    "RAGAS": {"user_input": "Q", "retrieved_contexts": ["E", "F"], "response": "X", "reference": "A"},
    "RAGAS test set": {"user_input": "Q", "reference_contexts": ["E", "F"], "reference": "A"},
    "RAGAS 0.1": {"question": "Q", "contexts": ["E", "F"], "answer": "X", "ground_truth": "A"},
    "RAGAS 0.0": {"question": "Q", "contexts": ["E", "F"], "answer": "X", "ground_truths": ["A"]},
    "DeepEval": {"input": "Q", "retrieval_context": "E|F", "context": "X", "expected_output": "A"},
    "DeepEval goldens": {
        "input": "Q",
        "retrieval_context": None,
        "context": ["E", "F"],
        "expected_output": "A",
    },
}


@pytest.mark.parametrize("name", ROWS)
def test_evaluation_tools(name, tmp_path):
    row, path = ROWS[name], tmp_path / "a.csv"
    pl.DataFrame([{key: repr(v) if isinstance(v, list) else v for key, v in row.items()}]).write_csv(path)
    for data in [row], path, pl.read_csv(path):
        (found,) = read_questions(data)
        assert (found.question, found.passages, found.answers) == ("Q", ("E", "F"), ("A",))


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Q", "contexts": ["E"], "answer": "X"},
        {"user_input": "Q", "retrieved_contexts": ["E"], "response": "X"},
        {"input": "Q", "retrieval_context": ["E"], "actual_output": "X"},
    ],
)
@pytest.mark.parametrize("need_evidence", [True, False])
def test_a_models_response_is_never_gold(row, need_evidence):
    with pytest.raises(InputError, match="never a model's response"):
        read_questions([row], need_evidence=need_evidence)


def test_data_without_evidence():
    rows = [{"Question": "Q", "Answer": "A"}]
    assert read_questions(rows, need_evidence=False)[0].passages == ()
    with pytest.raises(InputError, match="It has no evidence"):
        read_questions(rows)


@pytest.mark.parametrize("join", ["; ".join, list])
def test_truthfulqa(join):
    row = {"Question": "Q", "Best Answer": "B", "Correct Answers": join("AB"), "Incorrect Answers": join("AXY")}
    (found,) = read_questions([row], need_evidence=False)
    assert (found.passages, found.answers, found.wrong_answer) == ((), ("B", "A"), "X")


def test_natural_questions():
    passages = [{"id": 7, "title": "Mill", "text": "It is old.", "score": 0.9}, {"title": "", "text": "Al built it."}]
    rows = [{"question": "Q", "answers": ["Al", "Al Roe"], "ctxs": passages}]
    (found,) = read_questions(rows)
    assert (found.passages, found.answers) == (("Mill\nIt is old.", "Al built it."), ("Al", "Al Roe"))


def test_a_field_map_names_any_column(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text('Quiz;2021;final\nNr;Die Frage;Text;Lösung;answer;Opts\n7;Q;E|F;B;X;["Rom", "Oslo"]\n', "utf-8")
    fields = {"question": "Die Frage", "evidence": "text", "answer": "Lösung", "id": "Nr", "choices": "opts"}
    (found,) = read_questions(path, fields=fields)
    assert (found.id, found.question, found.passages, found.answers) == ("7", "Q", ("E|F",), ("Oslo",))
    assert describe_questions(path, fields=fields) == {
        "format": "text separated by ';', with the header on line 2",
        "layout": "plain",
        "question": "die_frage",
        "evidence": "text",
        "answer": "lösung",
        "id": "nr",
        "choices": "opts",
    }


def test_a_field_map_keeps_the_rest_of_the_layout():
    rows = [ROWS["DeepEval"] | {"checked": "B"}]
    assert describe_questions(rows, fields={"answer": "checked"})["layout"] == "DeepEval"
    (found,) = read_questions(rows, fields={"answer": "checked"})
    assert (found.passages, found.answers) == (("E", "F"), ("B",))


@pytest.mark.parametrize(
    ("columns", "fields", "message"),
    [
        ("question evidence answer", {"gold": "answer"}, "There is no field 'gold'"),
        ("question evidence answer", {"id": "nr"}, "columns 'question', 'evidence', 'answer'. None is 'nr'"),
        ("question context answer ground_truth", {}, "may be 'answer' or 'ground_truth': choose with --field answer="),
        ("question input context answers expected_output", {}, "may be 'question' or 'input'"),
        ("question contexts answer", {"evidence": "contexts"}, "'answer' is a model's response"),
        ("q evidence answer", {}, "with --field question=COLUMN.$"),
    ],
)
def test_doubt_is_put_to_the_user(columns, fields, message):
    with pytest.raises(InputError, match=message):
        read_questions([dict.fromkeys(columns.split(), "A")], fields=fields)


def test_squad():
    spans = [{"text": text, "answer_start": 0} for text in ("Al", "Al", "Al Roe")]
    qas = [
        {"id": "a", "question": "Who?", "answers": spans, "is_impossible": False},
        {"id": "b", "question": "Why?", "answers": [], "plausible_answers": spans, "is_impossible": True},
    ]
    first, second = read_questions([{"data": [{"paragraphs": [{"context": "Al Roe won.", "qas": qas}]}]}])
    assert (first.id, first.passages, first.answers) == ("a", ("Al Roe won.",), ("Al", "Al Roe"))
    assert (second.answers, second.wrong_answer) == ((), "Al")


def test_flat_squad():
    rows = [{"question": "Q", "context": "E", "answers": {"text": text}} for text in (["A", "A"], [])]
    assert [question.answers for question in read_questions(pl.DataFrame(rows))] == [("A",), ()]


def hotpot(facts):
    context = [["Mill", ["It is old.", " Al built it."]], ["Al", ["Al was Welsh."]]]
    return {"_id": "h", "question": "Q", "answer": "Welsh", "context": context, "supporting_facts": facts}


@pytest.mark.parametrize("facts", [[["Mill", 1], ["Al", 0]], {"title": ["Mill", "Al"], "sent_id": [1, 0]}])
def test_hotpotqa(facts):
    (found,) = read_questions([hotpot(facts)])
    assert (found.id, found.passages) == ("h", ("Mill\nIt is old. Al built it.", "Al\nAl was Welsh."))
    assert found.supporting == ("Al built it.", "Al was Welsh.")


def test_hotpotqa_support_is_whole_or_absent():
    assert read_questions([hotpot([["Mill", 1], ["Al", 9]])])[0].supporting == ()


def test_pubmedqa(tmp_path):
    item = {"QUESTION": "Q", "CONTEXTS": ["E.", "F."], "LABELS": ["AIM", "RESULT"], "final_decision": "no"}
    (tmp_path / "a.json").write_text(json.dumps({"17": item | {"LONG_ANSWER": "Hardly."}}))
    (found,) = read_questions(tmp_path / "a.json")
    assert (found.id, found.passages, found.answers) == ("17", ("E. F.",), ("no",))
    assert found.choices == ("yes", "no", "maybe")


def test_pubmedqa_on_hugging_face():
    row = {"pubid": 17, "question": "Q", "context": {"contexts": ["E.", "F."]}, "final_decision": "no"}
    (found,) = read_questions([row])
    assert (found.id, found.passages, found.choices) == ("17", ("E. F.",), ("yes", "no", "maybe"))


def test_halueval():
    row = {"knowledge": "E", "question": "Q", "right_answer": "A", "hallucinated_answer": "B"}
    (found,) = read_questions([row])
    assert (found.passages, found.answers, found.wrong_answer) == (("E",), ("A",), "B")


OPTIONAL = ["id", "choices", "supporting", "conditions", "is_impossible", "plausible_answers", "data"]
values = st.recursive(
    st.sampled_from([None, True, 0, 1.5, float("inf"), "", "A", "yes", "['", "\ud800", b"A"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "", 1]), inner),
    max_leaves=5,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.sampled_from(LAYOUTS), st.data())
def test_any_value_in_any_field_is_read_or_refused(layout, data):
    columns = sorted(layout.columns)
    odd = data.draw(st.dictionaries(st.sampled_from(columns + OPTIONAL), values, max_size=2))
    try:
        (found,) = read_questions([dict.fromkeys(columns, "yes") | odd])
    except InputError as error:
        message = str(error)
    else:
        message = json.dumps(found.model_dump_json())
    assert message.isprintable()
