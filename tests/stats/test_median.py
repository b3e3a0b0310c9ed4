import numpy as np
import pytest
from scipy import integrate

from astray.stats.median import deciding_rank, median_bounds, sign_log_e_value


@pytest.mark.parametrize(("above", "count"), [(8, 8), (10, 16), (3, 9)])
def test_the_e_value_is_a_likelihood_ratio_mixed_over_the_upper_half(above, count):
    mixed, _ = integrate.quad(lambda p: 2 * (2 * p) ** above * (2 - 2 * p) ** (count - above), 0.5, 1)
    assert np.exp(sign_log_e_value(above, count)) == pytest.approx(mixed)


def test_deciding_ranks():
    assert [deciding_rank(count, 0.05) for count in (8, 16, 32, 64)] == [8, 14, 25, 45]
    assert median_bounds(np.arange(7.0), np.arange(7.0), 0.05) == (-np.inf, np.inf)
    assert median_bounds(np.arange(1.0, 17), np.arange(1.5, 17), 0.05) == (3, 14.5)


def test_the_interval_holds_however_often_it_is_looked_at():
    above = (np.random.default_rng(0).random((4000, 300)) < 0.5).cumsum(1)
    counts = np.arange(1, 301)
    ranks = np.array([deciding_rank(count, 0.05) for count in counts])
    ever_missed = (np.maximum(above, counts - above) >= ranks).any(1).mean()
    assert 0.005 < ever_missed < 0.05
