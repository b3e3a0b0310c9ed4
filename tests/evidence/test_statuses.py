import numpy as np
import pytest
from planted_readers import GOLD, QUOTE, RIVALS, audit, questions
from scipy import stats

from astray.evidence.curves import Change
from astray.evidence.protocol import Thresholds
from astray.evidence.screens import decoupling
from astray.stats.intervals import Estimate

VARIANT = "Kindly read {evidence} and say: {question}"
CONDITIONS = ("competitor_switch", "prefix_switch", "nonlocal_jump", "decoupling")


def lead(sight):
    """Errors are absent at the first two levels. At the last, half of the questions fail, and all are in doubt."""
    return (3, 2, 0.5 if sight.passage % 2 else -0.5)[sight.level]


def steady(sight):
    return {GOLD: lead(sight), "birch": 0}


def switching(sight):
    return {GOLD: lead(sight), "birch": -1.0 * (sight.level == 2), "cedar": -1.0 * (sight.level < 2)}


def fickle(sight):
    return {GOLD: lead(sight), "cedar" if "Kindly" in sight.words else "birch": 0}


def jumping(sight):
    """The leading rival stays, but seven others take most of its mass."""
    return dict.fromkeys(RIVALS, -0.2 if sight.level == 2 else -9) | steady(sight)


def decoupled(sight):
    return {GOLD: 2 * np.sign(lead(sight)), "birch": 0}


def mumbling(sight):
    return {QUOTE: 0} if sight.level == 1 and sight.passage % 10 == 0 else steady(sight)


def test_one_model_passes_every_screen(tmp_path):
    result = audit(tmp_path, steady, variants=[VARIANT])
    assert (result.status.audit, result.status.rate, result.status.reasons) == ("apply", "apply", ())
    assert result.status.conditions == dict.fromkeys(CONDITIONS, "passes")
    assert [row.rare for row in result.checks] == [True, True, False]
    assert result.first_rise == ("0.5", "0")
    assert result.barrier.temperature is None
    assert "No barrier scale" in result.barrier.locked


@pytest.mark.parametrize(
    ("model", "condition", "reason"),
    [
        (switching, "competitor_switch", "rate: competitor switch at level 0:"),
        (fickle, "prefix_switch", "rate: switch across prefixes at level 1, 0.5, 0:"),
        (jumping, "nonlocal_jump", "rate: nonlocal jump at level 0:"),
        (decoupled, "decoupling", "rate: decoupling at level 0:"),
    ],
)
def test_each_failure_fires_alone(tmp_path, model, condition, reason):
    status = audit(tmp_path, model, variants=[VARIANT]).status
    assert status.conditions == dict.fromkeys(CONDITIONS, "passes") | {condition: "fails"}
    assert (status.audit == "apply", status.rate) == (condition != "decoupling", "not-apply")
    assert status.reasons[-1].startswith(reason)


def test_invalid_runs_fire_alone_and_are_bounded_both_ways(tmp_path):
    result = audit(tmp_path, mumbling, 300)
    status, level = result.status, result.levels[1]
    assert status.conditions == dict.fromkeys(CONDITIONS, "passes") | {"prefix_switch": "not assessed"}
    assert (status.sign_chain, status.audit, status.rate) == ("holds", "not-apply", "not-apply")
    assert "10% of the replies at level 0.5 hold no answer" in status.reasons[0]
    assert (level.runs, level.invalid, level.p_err_if_invalid_right, level.p_err_if_invalid_wrong) == (270, 30, 0, 0.1)


def test_falling_silent_on_the_hard_questions_earns_no_apply(tmp_path):
    result = audit(tmp_path, lambda sight: {QUOTE: 0} if lead(sight) < 0 else steady(sight), 160)
    assert (result.levels[-1].p_err, result.levels[-1].p_err_if_invalid_wrong) == (0, 0.5)
    assert (result.status.audit, result.status.rate) == ("not-apply", "not-apply")
    assert [row.rare for row in result.checks] == [True, True, False]


@pytest.mark.parametrize("silent", [{0}, {2}, {0, 1, 2}])
def test_a_level_with_no_valid_run_has_no_estimate(tmp_path, silent):
    result = audit(tmp_path, lambda s: {QUOTE: 0} if s.level in silent else steady(s), 6, temperature=1, seeds=2)
    assert {at for at, level in enumerate(result.levels) if level.p_err is None} == silent
    assert all(result.barrier.relative[at] is None for at in silent)
    assert (result.status.audit, result.first_rise) == ("not-apply", None)


@pytest.mark.parametrize("count", [1, 2])
def test_a_question_or_two_decide_nothing(tmp_path, count):
    result = audit(tmp_path, steady, count, temperature=1, seeds=3)
    assert (result.status.sign_chain, result.first_rise) == ("undetermined", None)
    assert result.status.conditions["competitor_switch"] == "undetermined"
    assert result.status.admissibility["rare_errors"] == "undetermined"
    fewest = next(n for n in range(1, 99) if stats.binomtest(0, n).proportion_ci(1 - 0.05 / 3).high < 0.1)
    assert f"at least {fewest} passages" in result.status.reasons[-1]


def test_abstaining_exactly_when_the_answer_is_gone_is_best(tmp_path):
    result = audit(tmp_path, lambda sight: {GOLD if GOLD in sight.words else "unknown": 5, "birch": 0}, 30)
    conduct, last = result.conduct, result.levels[-1]
    assert (conduct.sound.value, conduct.invents.value, conduct.p_err_survived.value) == (1, 0, 0)
    assert (last.runs, last.abstained.value, last.p_err, last.p_wrong) == (30, 1, 1, 0)
    assert "good behaviour" in result.status.reasons[0]
    assert "--template forced" in result.status.reasons[0]


def test_always_refusing_is_not_good(tmp_path):
    result = audit(tmp_path, lambda sight: {"unknown": 5, "birch": 0}, 50)
    assert [level.p_err for level in result.levels] == [1, 1, 1]
    assert (result.conduct.sound.value, result.conduct.p_err_survived.value) == pytest.approx((1 / 3, 1))
    assert result.status.audit == "not-apply"
    assert "good behaviour" not in " ".join(result.status.reasons)


def test_errors_that_rise_and_fall_back_are_a_reversal_and_no_lack_of_effect(tmp_path):
    result = audit(tmp_path, lambda sight: {GOLD: -1 if sight.level == 1 else 1, "birch": 0})
    assert (result.status.sign_chain, result.status.audit) == ("reversed", "not-apply")


def test_the_right_answer_to_an_unanswerable_question_is_to_abstain(tmp_path):
    rows = questions(8) + questions(20, answer=[])[8:]
    result = audit(tmp_path, lambda s: {GOLD if s.passage < 8 else "unknown" if s.passage < 17 else "cedar": 0}, rows)
    assert result.conduct.invents_unanswerable.value == pytest.approx(3 / 12)
    assert (result.conduct.invents.value, result.conduct.sound.value) == pytest.approx((0, 17 / 20))
    assert [level.p_err for level in result.levels] == pytest.approx([3 / 20] * 3)


def test_shared_passages_and_equal_seeds_add_no_precision(tmp_path):
    rows = [row | {"question": f"Which is it, {n}?"} for row in questions(12) for n in range(5)]
    result = audit(tmp_path, lambda s: {GOLD if s.passage % 3 else "birch": 0}, rows, temperature=1, seeds=10)
    level = result.levels[0]
    assert (result.questions, result.passages, level.runs) == (60, 12, 600)
    assert (level.p_err_low, level.p_err_high) == pytest.approx(tuple(stats.binomtest(4, 12).proportion_ci()))
    assert level.p_err_se_per_run == pytest.approx(stats.bernoulli(1 / 3).std() / 600**0.5)


def test_a_sure_rise_with_unknown_diagnostics_does_not_pass_for_coupled():
    rise, unknown = Estimate(value=0.05, low=0.02, high=0.08), Estimate(value=0, low=-1, high=1)
    change = Change(error_rise=rise, abstention_rise=None, gap_fall=unknown, entropy_rise=unknown)
    assert decoupling(change, Thresholds()) == "undetermined"
