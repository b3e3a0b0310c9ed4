import numpy as np
import pytest
from planted_readers import GOLD, audit, questions
from scipy import special, stats

import astray

TEMPERATURE = 0.7
GAPS = (2.8, 2.1, 0.3)  # errors of 1.8%, 4.7% and 39%
ERRORS = special.expit(-np.array(GAPS) / TEMPERATURE)
GRID = np.linspace(1, 0, 7)
FORMS = {"logarithmic": lambda L: np.log(1 + 3.3 * L), "saturating": lambda L: 1 - np.exp(-3.3 * L)}


def yes_or_no(folder, scale, gaps=GAPS, count=200):
    def logits(sight):
        return {"yes": gaps[sight.level], "no": 0}

    settings = {"temperature": TEMPERATURE, "seeds": 1, "barrier": {"scale": scale}}
    return audit(folder, logits, questions(count, "yes"), **settings)


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    def logits(sight):
        return {GOLD: GAPS[sight.level], "birch": 0}

    settings = {"temperature": TEMPERATURE, "seeds": 20, "top_logprobs": 3, "barrier": {"scale": "gap"}}
    return audit(tmp_path_factory.mktemp("sampled"), logits, 200, **settings)


def test_sampled_errors_give_the_temperature(sampled):
    temperature, prefactor = sampled.barrier.temperature, sampled.barrier.prefactor
    assert (sampled.status.rate, sampled.barrier.locked) == ("apply", None)
    assert 0.5 < temperature.low < TEMPERATURE < temperature.high < 1
    assert prefactor.low < 1 < prefactor.high


def test_sampled_relative_barriers_cover_the_truth(sampled):
    for found, truth in zip(sampled.barrier.relative, np.log(ERRORS[0] / ERRORS), strict=True):
        assert truth - 0.6 < found.low <= truth <= found.high < truth + 0.6


@pytest.mark.parametrize(("scale", "unit"), [("gap", 1), (tuple(2 * gap for gap in GAPS), 2)])
def test_exact_errors_give_the_temperature_exactly(tmp_path, scale, unit):
    result = yes_or_no(tmp_path, scale)
    assert result.status.rate == "apply"
    assert [level.p_err for level in result.levels] == pytest.approx(ERRORS, rel=1e-5)
    assert [found.value for found in result.barrier.relative] == pytest.approx(np.log(ERRORS[0] / ERRORS), rel=1e-5)
    assert result.barrier.temperature.value == pytest.approx(unit * TEMPERATURE, rel=1e-4)
    assert result.barrier.prefactor.value == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(
    ("scale", "gaps", "reason"),
    [
        ("gap", (2.8, 1.0, 0.3), "not-apply"),
        (None, GAPS, "No barrier scale"),
        ((1, 1, 0), GAPS, "same at every rare level"),
        (GAPS[::-1], GAPS, "do not fall"),
    ],
)
def test_the_lock_withholds_the_temperature(tmp_path, scale, gaps, reason):
    barrier = yes_or_no(tmp_path, scale, gaps, 150).barrier
    assert (barrier.temperature, barrier.prefactor) == (None, None)
    assert reason in barrier.locked


def test_a_level_with_no_errors_gives_a_one_sided_barrier(tmp_path):
    def logits(sight):
        return {GOLD: 1 if sight.level < 2 or sight.passage >= 30 else -0.1, "birch": 0}

    result = audit(tmp_path, logits, barrier={"scale": "gap"})
    _, both_without, one_without = result.barrier.relative
    none, some = (stats.binomtest(errors, 80).proportion_ci(0.975) for errors in (0, 30))
    assert (both_without.low, both_without.high, one_without.low) == (None, None, None)
    assert (one_without.value, one_without.high) == pytest.approx(np.log([0.5 / 30.5, none.high / some.low]))
    assert (result.status.rate, result.barrier.temperature) == ("apply", None)
    assert "Fewer than two rare levels" in result.barrier.locked


@pytest.mark.parametrize("form", FORMS)
def test_a_planted_form_is_recovered_and_the_other_rejected(form):
    errors = 1e7 * 0.4 * np.exp(-2 * FORMS[form](GRID))
    fit = astray.fit_barrier(GRID, errors, 1e7, form)
    assert (fit.p_none, fit.height, fit.rate) == pytest.approx((0.4, 2, 3.3), rel=1e-3)
    assert fit.p_value > 0.99
    (other,) = set(FORMS) - {form}
    assert astray.fit_barrier(GRID, errors, 1e7, other).p_value < 1e-6


def test_errors_that_grow_with_the_evidence_get_the_test_of_a_constant_rate():
    errors = np.array([60, 55, 50, 45, 40, 40, 35])
    expected = stats.chi2_contingency([errors, 500 - errors], lambda_="log-likelihood")
    fit = astray.fit_barrier(GRID, errors, 500, "saturating")
    assert (fit.height, fit.deviance, fit.p_value) == pytest.approx((0, expected.statistic, expected.pvalue))


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 0], [1, 2], 10, "saturating"),
        ([1, 0.5, 0], [1, 2], 10, "saturating"),
        ([1, 0.5, 0], [1, 2, 11], 10, "saturating"),
        ([1, 0.5, 0], [1, 2, np.nan], 10, "saturating"),
        ([1, 0.5, 0], [1, 2, 3], 10, "linear"),
    ],
)
def test_counts_that_cannot_be_fitted_are_refused(arguments):
    with pytest.raises(astray.InputError):
        astray.fit_barrier(*arguments)
