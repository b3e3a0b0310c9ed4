"""What the product makes of the numbers that the evidence paper prints in its Tables 3 to 5."""

import numpy as np
import pytest
from scipy import stats

import astray
from astray.evidence.curves import per_run_se
from astray.evidence.protocol import EvidenceProtocol
from astray.evidence.screens import LevelChecks, Screen
from astray.evidence.status import decide

PROTOCOL = EvidenceProtocol()
ERRORS, RUNS = np.array([13, 20, 67, 78, 89]), 500


def test_table_3s_counts_give_its_standard_errors():
    assert [round(per_run_se(errors / RUNS, RUNS), 3) for errors in ERRORS] == [0.007, 0.009, 0.015, 0.016, 0.017]


@pytest.mark.parametrize("form", ["logarithmic", "saturating"])
def test_table_3_fits_neither_barrier_form(form):
    fit = astray.fit_barrier(PROTOCOL.grid, ERRORS, RUNS, form)
    assert fit.deviance == pytest.approx(21, abs=1)
    assert fit.p_value < 0.001

    # The curve bends the wrong way, so the best that either form can do is a straight line in log P.
    p_none, slope = np.meshgrid(np.linspace(0.15, 0.3, 200), np.linspace(1, 2.5, 200))
    lines = p_none[..., None] * np.exp(-slope[..., None] * PROTOCOL.grid)
    best, saturated = (stats.binom.logpmf(ERRORS, RUNS, rates).sum(-1).max() for rates in (lines, ERRORS / RUNS))
    assert fit.deviance == pytest.approx(2 * (saturated - best), abs=0.02)


def test_table_4_cannot_come_from_ten_runs():
    faults = astray.impossible_rates(["0.000", "0.190", "0.310", "0.405", "0.470"], 10)
    assert [fault.split()[0] for fault in faults] == ["0.190", "0.310", "0.405", "0.470"]


@pytest.mark.parametrize("runs", [3, 8, 16, 500])
def test_no_rounded_rate_is_called_impossible(runs):
    assert astray.impossible_rates([f"{errors / runs:.2f}" for errors in range(runs + 1)], runs) == []


@pytest.mark.parametrize(("rates", "runs"), [([0.19], 10), (["19%"], 10), (["1.9e-1"], 10), (["0.1"], 0), ("0.1", 10)])
def test_rates_that_are_not_printed_decimals_are_refused(rates, runs):
    with pytest.raises(astray.InputError):
        astray.impossible_rates(rates, runs)


@pytest.mark.parametrize(("jump_at", "rate"), [("0", "not-apply"), (None, "apply")])
def test_table_5s_jump_alone_stops_the_rate_reading(jump_at, rate):
    table = [
        LevelChecks(
            level=level,
            competitor_switch=Screen(check="passes"),
            prefix_switch=Screen(check="not assessed"),
            nonlocal_jump=Screen(check="fails" if level == jump_at else "passes"),
            decoupling="passes",
            rare=True,
        )
        for level in PROTOCOL.levels
    ]
    status = decide("holds", [], table, ["passes"] * 5, PROTOCOL)
    assert (status.audit, status.rate) == ("apply", rate)
    assert ("nonlocal jump at level 0:" in "".join(status.reasons)) == bool(jump_at)
