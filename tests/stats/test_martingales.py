import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astray.stats.martingales import STAKES, azuma_band, confidence_sequence, freedman_band, log_e_value


def test_the_e_value_has_mean_one_by_enumeration():
    outcomes = np.where(np.array([*np.ndindex(*[2] * 8)]), 0.5, 1.5)
    assert np.mean([np.exp(log_e_value(ratios)) for ratios in outcomes]) == pytest.approx(1)
    assert np.exp(log_e_value(np.array([3.0, 0.0]))) == pytest.approx(np.mean((1 + 2 * STAKES) * (1 - STAKES)))


@pytest.mark.parametrize("chance", [0.5, 0.02])
def test_freedmans_band_holds_at_every_step_at_once_and_is_left_by_a_drift(chance):
    steps = (np.random.default_rng(0).random((1000, 300)) < chance) - chance

    def leaves(increments):
        return (np.abs(increments.cumsum(1)) > freedman_band((increments**2).cumsum(1), 1, 0.05)).any(1).mean()

    assert leaves(steps) <= 0.05
    assert leaves(steps + 0.2) > 0.9


def test_azumas_band_is_nearly_reached_by_fair_coins():
    sums = 2 * np.random.default_rng(0).binomial(400, 0.5, 20_000) - 400
    assert 0.003 < (np.abs(sums) > azuma_band(np.array(400.0), 1, 0.05)).mean() < 0.05


def test_a_confidence_sequence_covers_however_often_it_is_looked_at():
    samples = np.random.default_rng(0).beta(0.3, 0.9, (100, 96))
    sequences = [[confidence_sequence(values[:n], 0.2) for n in (3, 6, 12, 24, 48, 96)] for values in samples]
    assert np.mean([any(e.above(0.25) or e.below(0.25) for e in looks) for looks in sequences]) <= 0.2
    assert np.mean([looks[-1].high - looks[-1].low for looks in sequences]) < 0.2


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=40))
def test_a_confidence_sequence_holds_the_sample_mean_and_mirrors(values):
    found, mirrored = (confidence_sequence(v, 0.05) for v in (np.array(values), 1 - np.array(values)))
    assert 0 <= found.low <= found.value <= found.high <= 1
    assert found.low == pytest.approx(1 - mirrored.high, abs=1e-9)
