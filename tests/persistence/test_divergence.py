import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax

from astray.models.sampling import tempered
from astray.persistence.divergence import between, divergences


def divergence(a, b, temperature=1.0):
    logits = torch.tensor(np.array([[a, b]]), dtype=torch.float32)
    return divergences(logits, tempered(logits, temperature), temperature).item()


def textbook_with_50_digits(a, b, temperature):
    with localcontext(prec=50):
        p, q = ([(Decimal(float(z)) / Decimal(temperature)).exp() for z in logits] for logits in (a, b))
        p, q = ([weight / sum(weights) for weight in weights] for weights in (p, q))
        return float(
            sum(x * (2 * x / (x + y)).ln() + y * (2 * y / (x + y)).ln() for x, y in zip(p, q, strict=True)) / 2
        )


def test_equal_inputs_give_0_and_disjoint_ones_ln_2():
    assert divergence([1, 2, 3], [1, 2, 3]) == 0
    assert divergence([0, -500, -np.inf], [-500, 0, -np.inf]) == pytest.approx(math.log(2), abs=1e-6)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.integers(2, 30),
    st.floats(-6, 1.5),
    st.sampled_from([0, -100]),
    st.sampled_from([0.3, 1, 1.7]),
    st.integers(0, 99),
)
def test_relative_error_is_under_a_thousandth(size, log_distance, offset, temperature, seed):
    random = np.random.default_rng(seed)
    a = (offset + 3 * random.normal(size=size)).astype(np.float32)
    b = (a + 10**log_distance * random.normal(size=size)).astype(np.float32)
    expected = textbook_with_50_digits(a, b, temperature)
    assert divergence(a, b, temperature) == pytest.approx(expected, rel=1e-3, abs=1e-20)


@pytest.mark.parametrize("distance", [3, 0.1, 1e-2, 4e-3, 1e-3, 1e-4, 2e-5])
def test_a_full_vocabulary_agrees_with_scipy_down_to_1e_10(distance):
    random = np.random.default_rng(0)
    a = (3 * random.normal(size=50_257) - 80).astype(np.float32)
    b = (a + distance * random.normal(size=a.shape)).astype(np.float32)
    expected = jensenshannon(softmax(a.astype(float)), softmax(b.astype(float))) ** 2
    assert divergence(a, b) == pytest.approx(expected, rel=1e-3, abs=0)


def test_between_gives_each_pair_of_rows_its_divergence():
    random = np.random.default_rng(0)
    distances = np.array([[0], [1], [1e-2], [1e-4]])
    logits = torch.tensor(random.normal(size=300) + distances * random.normal(size=(4, 300)), dtype=torch.float32)
    first, second = np.array([[0], [2], [0]]), np.array([3, 0, 1, 2])
    p = softmax(logits.double().numpy() / 0.7, 1)
    expected = jensenshannon(p[first], p[second], axis=-1) ** 2
    np.testing.assert_allclose(between(logits, first, second, 0.7), expected, rtol=1e-3)
