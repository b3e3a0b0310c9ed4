import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from astray.stats.intervals import Estimate, bounded_mean, by_cluster, mean, t_test

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
clustered = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6)), min_size=1, max_size=30).map(
    lambda pairs: tuple(map(np.array, zip(*pairs, strict=True)))
)


def ends(estimate):
    return estimate.low, estimate.high


@pytest.mark.parametrize(("errors", "runs"), [(0, 1), (1, 1), (0, 20), (1, 20), (7, 20), (20, 20), (13, 500)])
@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_independent_flags_give_clopper_pearson(errors, runs, alpha):
    found = bounded_mean(np.arange(runs) < errors, np.arange(runs), alpha)
    assert ends(found) == pytest.approx(tuple(stats.binomtest(errors, runs).proportion_ci(1 - alpha)), abs=1e-9)


def test_fractions_give_the_quantiles_of_the_dirichlet_mean():
    rng = np.random.default_rng(0)
    values, weights = rng.uniform(-0.3, 0.9, 25), rng.dirichlet(np.ones(26), 100_000)
    drawn = [np.quantile(weights @ np.append(values, limit), level) for limit, level in ((-1, 0.025), (1, 0.975))]
    assert ends(bounded_mean(values, np.arange(25), 0.05, (-1, 1))) == pytest.approx(drawn, abs=0.015)


@pytest.mark.parametrize("count", [2, 5, 200])
def test_t_test_equals_scipy(count):
    values = np.random.default_rng(count).normal(0.3, 2, count)
    (found, p), expected = t_test(values, 0.1), stats.ttest_1samp(values, 0)
    assert (*ends(found), p) == pytest.approx((*expected.confidence_interval(0.9), expected.pvalue))


def test_mean_is_wider_than_students_interval_and_tends_to_it():
    def ratio(count):
        values = stats.norm.ppf((np.arange(count) + 0.5) / count)
        return mean(values, np.arange(count), 0.05).high / stats.ttest_1samp(values, 0).confidence_interval().high

    assert 1.4 > ratio(10) > ratio(100) > ratio(2000) > 1
    assert ratio(2000) < 1.002


def test_mean_reaches_further_towards_the_long_tail():
    found = mean(stats.lognorm.ppf((np.arange(30) + 0.5) / 30, 1), np.arange(30), 0.05)
    assert found.high - found.value > 1.2 * (found.value - found.low)


@pytest.mark.parametrize("interval", [bounded_mean, mean])
def test_ten_equal_runs_give_the_interval_of_one(interval):
    values, clusters = np.random.default_rng(0).random((50, 1)), np.arange(50)[:, None]
    assert ends(interval(values.repeat(10, 1), clusters, 0.05)) == pytest.approx(ends(interval(values, clusters, 0.05)))


def test_questions_that_share_a_passage_count_once():
    passages = np.arange(1190) % 240
    assert len(by_cluster(np.zeros(1190), passages)[0]) == 240
    expected = stats.binomtest(80, 240).proportion_ci()
    assert ends(bounded_mean(passages % 3 == 0, passages, 0.05)) == pytest.approx(tuple(expected), abs=0.002)


def test_one_cluster_says_next_to_nothing():
    assert mean([1, 2, 3], [0, 0, 0], 0.05) == Estimate(value=2, low=None, high=None)
    assert ends(bounded_mean(np.zeros(100), np.zeros(100, int), 0.05)) == pytest.approx((0, 0.975))
    assert t_test(np.array([2.0]), 0.05) == (Estimate(value=2, low=None, high=None), None)


@pytest.mark.parametrize("interval", [bounded_mean, mean])
def test_missing_values_are_left_out(interval):
    assert interval([np.nan, np.nan], [0, 1], 0.05) is None
    assert interval([np.nan, 0.2, 0.9, np.nan], [0, 1, 2, 2], 0.05) == interval([0.2, 0.9], [0, 1], 0.05)


def test_constant_values():
    assert ends(mean(np.full(9, 4.0), np.arange(9), 0.05)) == (4, 4)
    reach = 0.5 * (1 - 0.025 ** (1 / 9))  # so much of the population may lie unseen at a limit
    assert ends(bounded_mean(np.full(9, 0.5), np.arange(9), 0.05)) == pytest.approx((0.5 - reach, 0.5 + reach))
    assert [t_test(np.full(9, value), 0.05)[1] for value in (0.0, 4.0)] == [1, 0]


@quick
@given(clustered)
def test_a_rate_lies_in_its_interval_which_mirrors_and_nests(sample):
    values, clusters = sample
    found, mirrored, wider = (
        bounded_mean(v, clusters, a) for v, a in ((values, 0.05), (1 - values, 0.05), (values, 0.01))
    )
    assert found.value == pytest.approx(values.mean())
    assert 0 <= wider.low <= found.low <= found.value <= found.high <= wider.high <= 1
    assert ends(mirrored) == pytest.approx((1 - found.high, 1 - found.low), abs=1e-6)


@quick
@given(clustered)
def test_a_mean_follows_a_change_of_units(sample):
    values, clusters = np.append(sample[0], 2), np.append(sample[1], 7)
    found = mean(values, clusters, 0.05)
    assert ends(mean(5 - 3 * values, clusters, 0.05)) == pytest.approx((5 - 3 * found.high, 5 - 3 * found.low))
