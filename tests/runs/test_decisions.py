"""compare, --fail-if and --stop-early."""

import json
import shutil
from itertools import permutations

import numpy as np
import planted_readers
import pytest
from scipy import stats
from scripted import questions

import astray
from astray.api.evidence import plan_evidence
from astray.runs.comparison import _joint_units, _where_they_part
from astray.runs.folder import Meta

PROMPTS = [f"Prompt{number} begins" for number in range(40)]


def reading(folder, wrong, count=60, **settings):
    """A reader that errs on the passages in `wrong`, and on all of them once the answer is gone."""

    def logits(sight):
        return {"birch" if sight.level == 2 or sight.passage in wrong else "amber": 0}

    return planted_readers.audit(folder, logits, count, **settings)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    wrongs = {"good": range(10), "near": range(1, 12), "bad": range(40)}
    return {name: reading(tmp_path_factory.mktemp(name), wrong).folder for name, wrong in wrongs.items()}


def test_differences_are_paired_and_share_their_alpha(runs):
    found = astray.compare(runs["good"], runs["near"], runs["bad"])
    errors = {(d.baseline, d.run): d for d in found.differences if d.measure == "errors at L = 1"}
    assert {pair: d.direction for pair, d in errors.items()} == {
        ("A", "B"): "not told apart",
        ("A", "C"): "higher",
        ("B", "C"): "higher",
    }
    worse = errors["A", "C"]
    assert (worse.baseline_value, worse.value, worse.difference.value) == pytest.approx((10 / 60, 40 / 60, 0.5))
    # No difference is negative, so the upper end is Clopper and Pearson's for 30 of 60.
    exact = stats.binomtest(30, 60).proportion_ci(1 - 0.05 / len(found.differences))
    assert worse.difference.high == pytest.approx(exact.high)


def test_a_comparison_says_when_it_cannot_tell_and_lists_what_differs(runs, tmp_path, command):
    other = reading(tmp_path, range(10), count=50, seed=3)
    code, out, _ = command("compare", runs["good"], other.folder, "--out", "both", "--fail-if", "difference")
    assert (code, "cannot tell B from A" in out, "10 items of A are not in every run" in out) == (0, True, True)
    stored = json.loads((tmp_path / "both" / "comparison.json").read_text())
    assert (stored["protocol_differences"], stored["items"], stored["told_apart"]) == ({"seed": [0, 3]}, 50, False)


def test_runs_on_other_items_or_of_other_audits_are_refused(runs, tmp_path):
    data = planted_readers.questions(3, answer="birch")
    other = planted_readers.audit(tmp_path, lambda sight: {"birch": 0}, data)
    with pytest.raises(astray.InputError, match="the answers of item 1 differs"):
        astray.compare(runs["good"], other)
    coins = astray.audit_persistence(PROMPTS[:2], "planted:neutral", out=tmp_path / "p", steps=2, siblings=1)
    with pytest.raises(astray.InputError, match="persistence audit, not of evidence"):
        astray.compare(runs["good"], coins)


def test_items_that_share_a_unit_in_any_run_are_one_unit():
    assert _joint_units([np.array([0, 0, 1, 2, 3]), np.array([0, 1, 1, 2, 2])]).tolist() == [0, 0, 0, 1, 1]


def test_persistence_and_recovery_runs_compare(tmp_path):
    calm, wild = (
        astray.audit_persistence(PROMPTS, f"planted:{name}", out=tmp_path / name, steps=8, siblings=1)
        for name in ("neutral", "expanding")
    )
    (growth,) = astray.compare(calm, wild).sure
    assert growth.regression
    assert growth.difference.value == pytest.approx(14 * np.log(1.25), abs=1e-3)

    data = questions(24, wrong_answer="Rome")
    recovers, yields = (
        astray.audit_recovery(data, f"planted:{name}", out=tmp_path / name, distances=[0])
        for name in ("recovering", "yielding")
    )
    assert {d.measure.split(",")[0] for d in astray.compare(recovers, yields).sure} == {"right dropped"}
    assert astray.check(yields, ["verdict=gives-in", "p_wrong_low@said-wrong>0.5"]) == [
        "verdict=gives-in: verdict is gives-in"
    ]
    assert astray.compare(recovers, yields).caveats == ()
    errors = reading(tmp_path / "errors", range(3), count=3).folder
    own = [astray.audit_recovery(errors, "planted:stubborn", out=tmp_path / name, distances=[0]) for name in "ab"]
    assert "errors of planted:reader" in astray.compare(*own).summary().limits[-1]
    other = astray.audit_recovery(questions(2, wrong_answer="Oslo"), "planted:stubborn", out=tmp_path / "other")
    with pytest.raises(astray.InputError, match="wrong_answer of item q0 differs"):
        astray.compare(recovers, other)


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("p_err@1>0.16", True),
        ("p_err_low@1 > 16%", False),
        ("p_wrong_high@0.5>=0.25", True),
        ("p_err@0<1", False),
        ("status.rate=not-apply", True),
        ("status.rate != not-apply", False),
    ],
)
def test_a_condition_that_holds_exits_1_and_is_named(condition, holds, runs, command):
    code, out, err = command("report", runs["good"], "--fail-if", condition, "--json")
    assert (code, condition in err, json.loads(out)["questions"]) == (holds, holds, 60)


def test_a_regression_fails_and_an_improvement_passes(runs, command):
    assert command("report", runs["good"], "--fail-if", f"worse-than={runs['bad']}")[0] == 0
    assert command("report", runs["near"], "--fail-if", f"worse-than={runs['good']}")[0] == 0
    code, _, err = command("report", runs["bad"], "--fail-if", f"worse-than={runs['good']}")
    assert (code, "errors at L = 1 rose by 0.50" in err) == (1, True)
    assert command("compare", runs["good"], runs["bad"], "--fail-if", "regression")[0] == 1
    assert command("compare", runs["bad"], runs["good"], "--fail-if", "regression")[0] == 0


def test_no_gate_passes_with_a_partial_run_on_either_side(runs, command, tmp_path):
    shutil.copytree(runs["good"], partial := tmp_path / "partial")
    Meta.read(partial).model_copy(update={"files": None, "result": None}).write(partial)
    for first, second in permutations([runs["good"], partial]):
        gates = [("compare", first, second, "--fail-if", what) for what in ("regression", "difference")]
        for gate in (*gates, ("report", first, "--fail-if", f"worse-than={second}")):
            code, _, err = command(*gate)
            assert (code, "partial" in err) == (1, True)


def test_long_settings_are_shown_where_they_differ():
    assert _where_they_part(["short", "shorter"]) == ["short", "shorter"]
    assert _where_they_part(["a" * 100 + "b", "a" * 100 + "c" * 50]) == [f"…{'a' * 20}b", f"…{'a' * 20}{'c' * 40}…"]


def test_a_level_that_the_run_lacks_is_named_as_the_cause(runs):
    with pytest.raises(astray.InputError, match=r"after the @ that the run lacks. It has 1, 0.5, 0\."):
        astray.check(runs["good"], "p_err@0.6>0.3")


def test_a_model_cannot_pass_by_saying_nothing(runs, tmp_path):
    mute = planted_readers.audit(tmp_path, lambda sight: {'"': 0}, 60)
    assert astray.check(mute, "p_err_high@1>0.5") == ["p_err_high@1>0.5: p_err_high@1 was not assessed"]
    assert "replies with no answer rose" in astray.check(mute, f"worse-than={runs['good']}")[0]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("verdict=expandng", "one of contracting"),
        ("verdikt=neutral", "It has verdict"),
        ("log_ratio_high", "put it in quotes"),
        ("log_ratio_high>big", "end in a number"),
        ("log_ratio_high>nan", "a number from"),
        ("worse-than=nowhere", "nowhere is not a run"),
    ],
)
def test_a_gate_that_could_never_close_is_refused_before_the_run(condition, message, command, tmp_path):
    code, _, err = command("persistence", "p.txt", "--model", "planted:neutral", "--fail-if", condition)
    assert (code, message in err, (tmp_path / "astray-runs").exists()) == (2, True, False)


def test_an_audit_gates_on_its_own_result(command, tmp_path):
    (tmp_path / "p.txt").write_text("\n".join(PROMPTS))
    arguments = "persistence", "p.txt", "--stop-early", "--siblings", 1, "--fail-if", "verdict=expanding", "--model"
    assert command(*arguments, "planted:contracting")[0] == 0
    code, out, err = command(*arguments, "planted:expanding")
    assert (code, "Stopped early, by its rule: 8 of 40 items" in out) == (1, True)
    assert err.endswith("--fail-if verdict=expanding: verdict is expanding\n")
    assert astray.verify(tmp_path / "astray-runs" / "persistence-planted-expanding-1").ok


def test_early_stopping_takes_whole_passages_in_a_keyed_order():
    data = [row | {"question": f"Which is number {n}?"} for row in planted_readers.questions(70) for n in range(2)]
    jobs = [plan_evidence(data, "planted:toy", stop_early=True, seed=seed) for seed in (0, 0, 1)]
    first, again, other = ([question.passages for question in job.items] for job in jobs)
    assert first == again != other
    assert first[::2] == first[1::2] != [(row["evidence"],) for row in data[::2]]
    assert (jobs[0].looks, jobs[0].protocol.risk) == ((32, 64, 128), 0.05 / 4)


def test_a_run_stops_at_the_width_asked_with_intervals_that_allow_for_its_looks(tmp_path):
    result = reading(tmp_path, range(0, 300, 3), count=300, stop_early=True, stop_width=0.35)
    assert (result.stopped_early.measured, result.protocol.looks) == (64, 6)
    level = result.levels[0]
    exact = stats.binomtest(round(level.p_err * 64), 64).proportion_ci(1 - 0.05 / 6)
    assert (level.p_err_low, level.p_err_high) == pytest.approx(exact)
    assert astray.verify(result.folder).ok
