import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from astray.models.sampling import draw, tempered
from astray.stats import keyed


@settings(deadline=None, derandomize=True)
@given(st.sampled_from([1, 2, 255, 256, 257, 512, 1000]), st.integers(0, 999))
def test_a_draw_inverts_the_cumulative_sum(size, seed):
    random = np.random.default_rng(seed)
    weights = random.integers(0, 50, (3, size)) * (random.random((3, size)) < 0.3)  # whole numbers sum exactly
    weights[:, random.integers(size)] += 1
    rows, uniforms = random.integers(3, size=40), np.append(random.random(38), [2.0**-53, 1 - 2.0**-53])
    expected = [np.searchsorted(weights[r].cumsum(), u * weights[r].sum()) for r, u in zip(rows, uniforms, strict=True)]
    assert draw(torch.tensor(weights, dtype=torch.float32), rows, uniforms).tolist() == expected


def test_keyed_draws_follow_the_tempered_law():
    logits = np.linspace(-101, -100, 600)
    probabilities = tempered(torch.tensor(logits[None], dtype=torch.float32), 0.5)
    tokens = draw(probabilities, np.zeros(30_000, int), keyed.uniforms(30_000, "test"))
    expected = np.exp(2 * (logits + 100))
    assert stats.chisquare(np.bincount(tokens, minlength=600), 30_000 * expected / expected.sum()).pvalue > 0.01


def test_a_stream_depends_on_its_key_alone():
    assert keyed.uniforms(9, 0, "a", 1)[:4].tolist() == keyed.uniforms(4, 0, "a", 1).tolist()
    assert len({keyed.uniforms(1, *key)[0] for key in [(0, "a", 1), (0, "a1"), (0, "a", "1"), (1, "a", 0)]}) == 4
