"""The bounds from a top-M list, against the definitions applied by plain loops to the whole distribution."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from astray.evidence.competitors import Field, jumped, switched
from astray.evidence.protocol import Thresholds

WORDS = 10
LIMITS = Thresholds()


def truly_switched(p, q, gold, limits):
    rivals = [token for token in range(len(p)) if token not in gold]
    first, second = max(rivals, key=p.__getitem__), max(rivals, key=q.__getitem__)
    margin = min(math.log(p[first] / p[second]), math.log(q[second] / q[first]))
    return margin > limits.switch_margin and max(p[first], q[second]) >= limits.switch_probability


def truly_jumped(p, q, gold, limits):
    rivals = sorted((token for token in range(len(p)) if token not in gold), key=lambda token: -p[token])
    before, after = sum(p[token] for token in rivals), sum(q[token] for token in rivals)
    held = left = 0
    for token in rivals:
        if held < limits.jump_set:
            held, left = held + p[token] / before, left + q[token] / after
    return held - left > limits.jump_loss and max(before, after) >= limits.jump_mass


RULES = pytest.mark.parametrize(("rule", "truth"), [(switched, truly_switched), (jumped, truly_jumped)])


def field(probabilities, gold, top):
    order = np.argsort(-probabilities, 1)
    ranked = np.take_along_axis(probabilities, order, 1)
    return Field.of(order[:, :top], np.log(ranked[:, :top]) + 3, ranked[:, top:].sum(1), gold)


def pairs(seed, count):
    rng = np.random.default_rng(seed)
    p, q = softmax(rng.normal(size=(2, count, WORDS)) * rng.choice([0.5, 2, 5], (2, count, 1)), 2)
    return p, q, [rng.permutation(WORDS)[: rng.integers(0, 8)].tolist() for _ in range(count)]


def assert_enclosed(rule, expected, p, q, gold, top, limits):
    found = rule(field(p, gold, top), field(q, gold, top), limits)
    assert not (found.surely & ~expected).any()
    assert not (expected & ~found.possibly).any()
    return found


@RULES
def test_bounds_enclose_the_truth_and_meet_it_at_the_whole_vocabulary(rule, truth):
    p, q, gold = pairs(0, 4000)
    expected = np.array([truth(*case, LIMITS) for case in zip(p, q, gold, strict=True)])
    assert 0.2 < expected.mean() < 0.8
    found = [assert_enclosed(rule, expected, p, q, gold, top, LIMITS) for top in range(2, WORDS + 1)]
    assert np.array_equal(found[-1].surely, expected)
    assert np.array_equal(found[-1].possibly, expected)
    assert (found[5].surely == found[5].possibly).mean() > 0.7


@RULES
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(seed=st.integers(0, 1000), top=st.integers(2, WORDS), held=st.floats(0.3, 0.95), loss=st.floats(0.05, 0.9))
def test_bounds_hold_for_any_thresholds(rule, truth, seed, top, held, loss):
    limits = Thresholds(
        jump_set=held, jump_loss=loss, jump_mass=loss / 4, switch_margin=3 * loss, switch_probability=held / 4
    )
    p, q, gold = pairs(seed, 150)
    expected = np.array([truth(*case, limits) for case in zip(p, q, gold, strict=True)])
    assert_enclosed(rule, expected, p, q, gold, top, limits)


def test_a_tail_of_gold_tokens_does_not_hide_a_jump():
    """Token 1 is nearly all of w, though the tail is large enough that the set might have reached into it."""
    p = np.array([[0.3, 0.5, 0.051, 0.05, 0.049, 0.048, 0.002]])
    q = np.array([[0.02, 0.42, 0.01, 0.009, 0.008, 0.007, 0.526]])
    gold = [[0, 2, 3, 4, 5]]
    assert truly_jumped(p[0], q[0], gold[0], LIMITS)
    assert jumped(field(p, gold, 3), field(q, gold, 3), LIMITS).possibly.all()
