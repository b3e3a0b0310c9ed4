"""A short run of the simulations in benchmarks/. With so few trials, a figure fails where it is surely off."""

import runpy
from pathlib import Path

import pytest
from scipy import stats

FOLDER = Path(__file__).parents[2] / "benchmarks"
BENCHMARK = runpy.run_path(str(FOLDER / "calibration.py"))
SIZES = pytest.mark.parametrize(("questions", "trials"), [(20, 120), (500, 80)])


def surely(side, events, target):
    return stats.binomtest(sum(events), len(events), target, side).pvalue < 0.02


@SIZES
def test_intervals_cover_where_the_per_run_error_does_not(questions, trials):
    found = BENCHMARK["simulate"](BENCHMARK["coverage"], questions, trials)
    assert [name for name, covered in found.items() if surely("less", covered, 0.93)] == [BENCHMARK["PER_RUN"]]


@pytest.mark.parametrize("events", ["self_comparison", "early_stopping"])
def test_comparisons_and_early_stops_keep_their_error_rate(events, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    decisions = runpy.run_path(str(FOLDER / "decisions.py"))
    found = BENCHMARK["simulate"](decisions[events], 300, 100)
    too_often = [name for name, erred in found.items() if surely("greater", erred, 0.05)]
    assert too_often == [decisions["PEEKING"]] * (events == "early_stopping")


@SIZES
def test_gates_seldom_fire_on_their_boundary(questions, trials):
    found = BENCHMARK["simulate"](BENCHMARK["false_alarms"], questions, trials)
    assert [name for name, fired in found.items() if surely("greater", fired, 0.05)] == []
