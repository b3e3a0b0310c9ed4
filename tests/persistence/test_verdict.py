import math

import numpy as np
import pytest
import tiny
from scipy import stats

import astray
from astray.models.planted import Planted
from astray.persistence.protocol import PersistenceProtocol
from astray.persistence.published import increment
from astray.persistence.verdict import judge

PROTOCOL = PersistenceProtocol()
PROMPTS = [f"Prompt number {number}" for number in range(12)]


def curves(start, rates):
    """D_t = start·rate^t for one path of each prompt."""
    return np.tile((start * np.array(rates)[:, None] ** np.arange(33))[:, None, None], (1, 1, 2, 1))


@pytest.mark.parametrize(("gain", "verdict"), [(0.8, "contracting"), (1, "neutral"), (1.25, "expanding")])
def test_planted_coins_get_their_verdict_while_the_published_test_sees_nothing(gain, verdict, tmp_path):
    def predict(*parts):
        tail = sum(parts, ())[3:]
        return [0.01 * gain ** (len(tail) - 1) if tail[:1] == ("heads",) else 0, 0]

    model = Planted("coins", ["heads", "tails"], predict)
    result = astray.audit_persistence(PROMPTS, model, out=tmp_path, steps=8, siblings=2)
    assert result.verdict == verdict
    assert result.closed.divergence == pytest.approx(0.01**2 * gain ** (2 * np.arange(9)) / 32, rel=2e-3)
    assert result.log_ratio.value == pytest.approx(14 * math.log(gain), abs=2e-3)
    assert result.published.closed.p_value == 1


def test_the_placebo_is_inconclusive_and_reported(tmp_path):
    result = astray.audit_persistence(
        PROMPTS, tiny.engine(), out=tmp_path, steps=8, siblings=2, onset="embedding", nudge=0
    )
    assert (result.verdict, result.lost_onsets, result.prompts_to_settle) == ("inconclusive", 1, None)
    assert 1e-15 < result.floor < 1e-9  # measured: cached and uncached passes round differently
    assert "no more than rounding" in (tmp_path / "msgs.csv").read_text()


def test_an_onset_that_half_precision_rounds_away_is_reported(tmp_path):
    settings = {"tokenizer": tiny.tokenizer(), "steps": 2, "siblings": 2, "onset": "embedding", "nudge": 1e-4}
    full = astray.audit_persistence(PROMPTS, tiny.module(), out=tmp_path / "full", **settings)
    half = astray.audit_persistence(PROMPTS, tiny.module().bfloat16(), out=tmp_path / "half", **settings)
    assert full.lost_onsets < 0.05 < 0.8 < half.lost_onsets
    assert half.protocol_id != full.protocol_id


def test_a_flat_curve_is_neutral_only_well_above_the_floor_and_below_saturation():
    verdicts = [judge(curves(level, [1] * 32), 1e-10, PROTOCOL).verdict for level in (0, 5e-11, 5e-10, 1e-4, 0.4)]
    assert verdicts == ["inconclusive", "inconclusive", "inconclusive", "neutral", "inconclusive"]


def test_a_clear_onset_that_is_gone_after_one_step_is_contracting():
    assert judge(curves(0.3, [0] * 32), 1e-10, PROTOCOL).verdict == "contracting"
    assert judge(curves(5e-9, [0] * 32), 1e-10, PROTOCOL).verdict == "inconclusive"


def test_too_few_prompts_are_inconclusive_however_many_paths_they_have():
    found = judge(curves(0.3, [0.8] * 4).repeat(100, 1), 1e-10, PROTOCOL)
    assert (found.verdict, found.prompts_to_settle) == ("inconclusive", 8)


def test_a_median_on_the_margin_is_seldom_decided():
    random = np.random.default_rng(0)
    rates = np.exp((-math.log(2) + 0.5 * random.normal(size=(60, 32))) / 28)
    assert np.mean([judge(curves(1e-3, audit), 1e-15, PROTOCOL).verdict != "inconclusive" for audit in rates]) <= 0.05


def test_the_published_test_is_a_t_test_of_the_telescoped_increments():
    divergence = np.random.default_rng(0).random((9, 3, 2, 6))
    rise = (divergence[..., -1] - divergence[..., 0]).mean(1) / 5
    expected, found = stats.ttest_1samp((rise[:, 0] - rise[:, 1]) / 2, 0), increment(divergence, 0.05)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.mean_increment.low, found.mean_increment.high) == pytest.approx(expected.confidence_interval())
