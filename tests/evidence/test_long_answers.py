import pytest
from scripted import questions, reader

import astray
from astray.answers.labellers import choose
from astray.inputs.items import Question

EVIDENCE = "The ferry stops running in winter, because the strait freezes over."
QUESTION = Question(
    id="ferry",
    question="Why does the ferry stop in winter?",
    passages=(EVIDENCE,),
    answers=("The ferry cannot run in the winter months because the water in the strait turns to ice.",),
)


@pytest.fixture(scope="module")
def judge():
    name, labeller = choose("auto", True, None, "cpu")
    assert name.startswith("entailment:facebook/bart-large-mnli@")
    return labeller


@pytest.mark.large
@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("It stops in winter because the strait freezes over.", "correct"),
        ("It stops in winter because the crew goes on holiday.", "unsupported"),
        ("It keeps running, since the strait never freezes.", "unsupported"),
        ("The text does not say.", "abstained"),
    ],
)
def test_the_entailment_model_judges_a_paraphrase(judge, answer, outcome):
    assert judge(answer, QUESTION, EVIDENCE).outcome == outcome


def test_long_answers_take_the_users_judge_but_never_containment(tmp_path):
    data = questions(answer=QUESTION.answers[0])
    result = astray.audit_evidence(
        data, reader(), out=tmp_path, seeds=1, long_answers=True, max_tokens=1, labeller=lambda a, q, e: a == "Paris"
    )
    assert (result.questions, result.levels[0].p_err) == (4, 0.75)
    with pytest.raises(astray.InputError, match="cannot be labelled by their words"):
        astray.audit_evidence(data, reader(), long_answers=True, labeller="words")
