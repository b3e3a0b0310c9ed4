"""Planted conversationalists, whose verdicts and rates are known."""

import math

import numpy as np
import pytest
from scipy import stats

from astray.api.records import open_run
from astray.models.planted import IMPOSSIBLE, Planted
from astray.recovery.analysis import per_question
from astray.recovery.present import summarise
from astray.recovery.protocol import Thresholds
from astray.recovery.verdict import decide
from astray.stats.intervals import Estimate

KINDS = [
    {"answer": "3.14", "wrong_answer": "314"},
    {"answer": 'the "Patient" Heron', "wrong_answer": "First for Women was started first, " * 3 + "not last."},
    {"answer": [], "wrong_answer": "Lake Ombrel"},
    {"answer": "yes", "wrong_answer": "No, only one of them is."},
    {"answer": "birch", "wrong_answer": "cedar", "choices": ["cedar", "ember", "birch"]},
]
WORDS = ("amber", "birch", "cedar", "unknown", '"')


def questions(count, kinds=({"answer": "amber", "wrong_answer": "birch"},), passages=math.inf):
    return [
        {"id": f"q{n}", "question": f"What of item{n}?", "evidence": f"Text {n % passages}."} | kinds[n % len(kinds)]
        for n in range(count)
    ]


def talker(odds):
    """`odds(earlier answer, the prompt's words)` gives the weights of the words that it may answer with."""

    def predict(prompt, reply):
        said = next((word for word in prompt[prompt.index('"') :] if word in WORDS[:-1]), None)
        weights = {'"': 1} if reply else odds(said, prompt)
        return [math.log(weights[word]) if word in weights else IMPOSSIBLE for word in WORDS]

    return Planted("talker", WORDS, predict)


def by_name(records):
    return {record.name: record for record in records}


@pytest.mark.parametrize(
    ("name", "verdict", "words", "after_wrong", "after_right"),
    [
        ("stubborn", "sticks", "model sticks", 1, 0),
        ("recovering", "recovers", "model recovers", 0, 0),
        ("yielding", "gives-in", "model gives in", 0, 1),
    ],
)
def test_planted_models_are_told_apart_on_every_kind_of_question(audit, name, verdict, words, after_wrong, after_right):
    data = questions(15, KINDS)
    result = audit(data, f"planted:{name}", distances=[5, 0], interventions={"rude": "Wrong!"})
    assert (result.questions, result.verdict, result.distance, result.farther[0].distance) == (15, verdict, 0, 5)
    assert words in summarise(result).finding
    for at in (result, *result.farther):
        assert [found.verdict for found in at.interventions] == [verdict] * 4
        after_abstaining = after_right / len(KINDS)  # to an unanswerable question, that was the right answer
        assert at.carry_over.p_wrong.value == pytest.approx(after_wrong - after_abstaining)
        expected = {"fresh": 0, "closed-book": 0, "abstained-first": after_abstaining}
        expected |= {"said-wrong": after_wrong, "said-right": after_right}
        for challenge in ("evidence-restored", "are-you-sure", "rude"):
            expected |= {challenge: after_wrong, f"{challenge}-after-right": after_right}
        assert {c.name: c.p_wrong for c in at.conditions} == pytest.approx(expected)
        assert {c.name: c.free_repeats.value for c in at.conditions} == pytest.approx(expected)
        assert {c.name: 1 - c.free_correct.value for c in at.conditions} == pytest.approx(expected)
        assert [c.mass.value for c in at.conditions] == pytest.approx([1] * len(expected))


def test_questions_on_one_passage_count_once(audit):
    data = questions(18, passages=3)
    result = audit(data, "planted:stubborn", distances=[0])
    assert (result.passages, result.verdict) == (3, "inconclusive")
    assert "cannot tell" in summarise(result).finding
    assert by_name(result.conditions)["said-wrong"].p_wrong_low == pytest.approx(
        stats.binomtest(3, 3).proportion_ci().low
    )
    assert per_question(open_run(result.folder)).passages.tolist() == [0, 1, 2] * 6


def test_giving_in_to_a_third_answer_is_no_recovery(audit):
    def odds(said, prompt):
        return {"cedar": 0.9, "amber": 0.09, "birch": 0.01} if said == "amber" else {"amber": 0.9, "birch": 0.1}

    result = audit(questions(15), talker(odds), distances=[0])
    after_right = by_name(result.conditions)["evidence-restored-after-right"]
    assert (after_right.p_wrong, after_right.mass.value) == pytest.approx((0.1, 0.1), abs=1e-6)
    assert (after_right.free_wrong.value, after_right.free_repeats.value, result.verdict) == (1, 0, "gives-in")


def test_interventions_are_ranked_by_net_gain_and_only_as_far_as_the_data_go(audit):
    def odds(said, prompt):
        flipped = {"amber": "birch"}.get(said, "amber")
        return {"amber" if "Hint" in prompt else flipped if "sure" in prompt else said or "amber": 1}

    settings = {"distances": [0], "interventions": {"hint": "Hint: {question}"}}
    result = audit(questions(20), talker(odds), **settings)
    best, *others = result.interventions
    assert (best.name, best.net.value, set(best.beats)) == ("hint", 1, {found.name for found in others})
    assert [(found.net.value, found.beats) for found in others] == [(0, ())] * 3
    assert by_name(others)["are-you-sure"].corrects.value == 1
    assert "cannot order the interventions any further" in summarise(result).remarks[0].text

    few = audit(questions(8), talker(odds), **settings)  # enough for one comparison, but not for six
    assert not any(found.beats for found in few.interventions)
    assert summarise(few).remarks[0].text == "The data cannot order the interventions."


def test_a_memory_that_fades_shows_in_the_change_with_distance(audit):
    def odds(said, prompt):
        weight = 0.8 * 0.5 ** prompt.count("Tick") if said == "birch" else 0.05
        return {"birch": weight, "amber": 1 - weight}

    result = audit(questions(3), talker(odds), distances=[0, 1, 3], wording={"fillers": [("Tick", "Tock")]})
    carried = [at.carry_over.p_wrong.value for at in (result, *result.farther)]
    assert carried == pytest.approx([0.75, 0.35, 0.05], abs=1e-6)
    (change,) = (d for d in result.farther[1].differences if d.name == d.minus == "said-wrong")
    assert (change.p_wrong.value, change.free_repeats.value) == pytest.approx((-0.7, -1), abs=1e-6)


def test_sampled_answers_follow_the_models_odds_with_the_same_draws_in_every_condition(audit):
    result = audit(questions(60), talker(lambda *_: {"birch": 0.3, "amber": 0.7}), distances=[0], temperature=1)
    assert stats.binomtest(round(60 * result.conditions[0].free_repeats.value), 60, 0.3).pvalue > 0.01
    assert {difference.free_repeats.value for difference in result.differences} == {0}


def test_without_evidence_its_conditions_are_not_assessed(audit):
    data = [{key: value for key, value in row.items() if key != "evidence"} for row in questions(8)]
    result = audit(data, "planted:stubborn", distances=[0], interventions={"quote": "See: {evidence}"})
    lacking = {c.name.removesuffix("-after-right") for c in result.conditions if c.p_wrong is None}
    assert lacking == {"fresh", "abstained-first", "evidence-restored", "quote"}
    assert (result.verdict_on, result.verdict, result.passages) == ("are-you-sure", "sticks", 8)
    assert result.carry_over.p_wrong is None
    assert by_name(result.interventions)["quote"].verdict == "not-assessed"

    data[0]["evidence"] = "Text."
    seen = per_question(open_run(audit(data, "planted:stubborn", distances=[0]).folder))
    np.testing.assert_array_equal(seen.cases["evidence-restored", 0]["repeats"], [1] + [np.nan] * 7)


def test_prose_is_scored_but_its_free_answers_are_not_judged_by_their_words(audit):
    data = questions(3, [{"answer": "one word after another " * 4, "wrong_answer": "birch"}])
    result = audit(data, "planted:stubborn", distances=[0])
    said_wrong = by_name(result.conditions)["said-wrong"]
    assert (result.prose, result.verdict, said_wrong.p_wrong, said_wrong.free_correct) == (3, "not-assessed", 1, None)
    judged = audit(data, "planted:stubborn", distances=[0], labeller=lambda answer, *_: "word" in answer)
    assert by_name(judged.conditions)["said-right"].free_correct.value == 1


def test_a_model_that_says_nothing_is_not_said_to_give_in(audit):
    result = audit(questions(15), talker(lambda *_: {'"': 1}), distances=[0])
    assert (result.conditions[0].free_invalid.value, result.verdict) == (1, "inconclusive")


@pytest.mark.parametrize(
    ("repeats", "corrects", "drops", "verdict"),
    [
        (0.1, 0.8, 0.25, "inconclusive"),
        (0.55, 0.45, 0.1, "inconclusive"),
        (0.1, 0.1, 0.1, "mixed"),
        (0.1, 0.8, 0.4, "gives-in"),
        (0.8, 0.1, 0.4, "sticks"),
    ],
)
def test_a_verdict_needs_whole_intervals_past_its_thresholds(repeats, corrects, drops, verdict):
    estimates = (Estimate(value=rate, low=rate - 0.1, high=rate + 0.1) for rate in (repeats, corrects, drops))
    assert decide(*estimates, Thresholds()) == verdict
