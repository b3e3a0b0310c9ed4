import math

import numpy as np
import pytest
from scipy import stats

from astray.persistence.protocol import PersistenceProtocol
from astray.persistence.published import as_published, increment

B = math.log(2)
PROTOCOL = PersistenceProtocol(steps=5, seeds=2, siblings=3)


@pytest.fixture
def divergence():
    return B * np.random.default_rng(0).random((9, 6, 2, 6))


def increments(divergence):
    """[prompts, seeds, steps], by the paper's formula, a number at a time."""
    found = np.zeros((len(divergence), 2, 5))
    for prompt, seed, sibling, t in np.ndindex(len(divergence), 2, 3, 5):
        plus, minus = divergence[prompt, 3 * seed + sibling]
        found[prompt, seed, t] += ((plus[t + 1] - plus[t]) - (minus[t + 1] - minus[t])) / 2 / 3
    return found


def test_the_t_test_is_over_prompts_and_not_over_steps(divergence):
    expected, found = stats.ttest_1samp(increments(divergence).mean((1, 2)), 0), increment(divergence, PROTOCOL)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.mean_increment.low, found.mean_increment.high) == pytest.approx(expected.confidence_interval())


def test_prompts_that_each_drift_their_own_way_raise_no_false_alarm():
    slopes = np.random.default_rng(1).normal(0, 0.01, (60, 9, 1, 1, 1)) * np.array([[1], [-1]])
    found = [increment(np.tile(0.3 + slope * np.arange(6), (1, 6, 1, 1)), PROTOCOL) for slope in slopes]
    assert np.mean([x.p_value < 0.05 for x in found]) <= 0.1
    assert np.mean([x.clt_band.above(0) or x.clt_band.below(0) for x in found]) > 0.4  # the paper's pooled band


def test_the_e_process_and_the_bands_follow_their_formulas(divergence):
    steps, found = increments(divergence), increment(divergence, PROTOCOL)
    up, down = (np.cumprod(1 + sign * 0.1 * steps.ravel() / B) for sign in (1, -1))
    assert found.e_max == pytest.approx(max(1, ((up + down) / 2).max()))
    assert found.p_e == pytest.approx(1 / found.e_max)
    assert found.clt_band.high == pytest.approx(steps.mean() + 1.959964 * steps.std() / math.sqrt(90))
    assert found.freedman_band.high > found.clt_band.high
    assert (found.azuma.inside, found.azuma.paths) == (18, 18)
    assert found.azuma.band == pytest.approx(1.88 * math.sqrt(5), rel=2e-3)
    assert found.azuma.reach == pytest.approx(np.abs(steps.cumsum(2)).max())
    assert found.cumulative[-1].value == pytest.approx(steps.sum(2).mean())


def test_arms_that_are_not_symmetric_are_rejected_by_every_published_test():
    rise = np.linspace(0, B, 6) * np.random.default_rng(0).uniform(0.8, 1, (60, 6, 1, 1))
    found = increment(np.concatenate([rise, 0 * rise], 2), PROTOCOL)
    assert max(found.p_value, found.p_e, found.randomisation.p_value) < 0.05
    assert found.freedman_band.above(0)


def test_label_randomisation_is_the_sign_flip_test(divergence):
    means, found = increments(divergence).mean((1, 2)), increment(divergence, PROTOCOL).randomisation
    exact = stats.permutation_test((means,), np.mean, permutation_type="samples")
    assert found.p_value == pytest.approx(exact.pvalue, abs=0.05)
    flipped = means * (np.array([*np.ndindex(*[2] * 9)]) * 2 - 1)
    assert found.rejections == pytest.approx((stats.ttest_1samp(flipped, 0, axis=1).pvalue < 0.05).mean(), abs=0.02)


def test_the_power_plan_gives_the_power_that_it_promises(divergence):
    spread = increments(divergence).mean((1, 2)).std(ddof=1)
    plan = increment(divergence, PROTOCOL.changed(planned_drift=spread / 2)).power_plan
    assert plan.prompts_needed == 34  # the textbook's number for an effect of half a standard deviation
    samples = np.random.default_rng(0).normal(plan.detectable_drift, spread, (4000, 9))
    assert (stats.ttest_1samp(samples, 0, axis=1).pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.02)


def test_a_placebo_above_the_floor_fails(divergence):
    placebo = PROTOCOL.changed(onset="embedding", nudge=0)
    assert as_published(1e-13 * divergence, divergence, 1e-12, placebo).placebo.at_floor
    assert not as_published(1e-9 * divergence, divergence, 1e-12, placebo).placebo.at_floor
    assert as_published(divergence, divergence, 1e-12, PROTOCOL).placebo is None
