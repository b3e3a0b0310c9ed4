import math

import numpy as np
import pytest
import tiny

import astray
from astray.persistence.protocol import PersistenceProtocol
from astray.persistence.verdict import judge, ratios

PROTOCOL = PersistenceProtocol()
PROMPTS = [f"Prompt number {number}" for number in range(12)]


def curves(start, rates):
    """D_t = start·rate^t for one path of each prompt."""
    return np.tile((start * np.array(rates)[:, None] ** np.arange(33))[:, None, None], (1, 1, 2, 1))


def judged(divergence, floor, protocol):
    return judge(ratios(divergence, floor, protocol), protocol)


@pytest.mark.filterwarnings("error::RuntimeWarning")  # as from drawing on an axis of no height
def test_the_placebo_is_inconclusive_and_reported(tmp_path):
    result = astray.audit_persistence(
        PROMPTS, tiny.engine(), out=tmp_path, steps=8, siblings=2, onset="embedding", nudge=0
    )
    assert (result.verdict, result.lost_onsets, result.prompts_to_settle) == ("inconclusive", 1, None)
    assert 1e-15 < result.floor < 1e-9  # measured: cached and uncached passes round differently
    assert result.published.placebo.at_floor
    assert not result.martingale.rejected


def test_an_onset_that_half_precision_rounds_away_is_reported(tmp_path):
    settings = {"tokenizer": tiny.tokenizer(), "steps": 2, "siblings": 2, "onset": "embedding", "nudge": 1e-4}
    full = astray.audit_persistence(PROMPTS, tiny.module(), out=tmp_path / "full", **settings)
    half = astray.audit_persistence(PROMPTS, tiny.module().bfloat16(), out=tmp_path / "half", **settings)
    assert full.lost_onsets < 0.05 < 0.8 < half.lost_onsets
    assert "no more than rounding" in (half.folder / "msgs.csv").read_text()
    assert half.protocol_id != full.protocol_id


def test_a_flat_curve_is_neutral_only_well_above_the_floor_and_below_saturation():
    verdicts = [judged(curves(level, [1] * 32), 1e-10, PROTOCOL).verdict for level in (0, 5e-11, 5e-10, 1e-4, 0.4)]
    assert verdicts == ["inconclusive", "inconclusive", "inconclusive", "neutral", "inconclusive"]


def test_a_clear_onset_that_is_gone_after_one_step_is_contracting():
    assert judged(curves(0.3, [0] * 32), 1e-10, PROTOCOL).verdict == "contracting"
    assert judged(curves(5e-9, [0] * 32), 1e-10, PROTOCOL).verdict == "inconclusive"


def test_too_few_prompts_are_inconclusive_however_many_paths_they_have():
    found = judged(curves(0.3, [0.8] * 4).repeat(100, 1), 1e-10, PROTOCOL)
    assert (found.verdict, found.prompts_to_settle) == ("inconclusive", 8)


def test_a_median_on_the_margin_is_seldom_decided():
    random = np.random.default_rng(0)
    rates = np.exp((-math.log(2) + 0.5 * random.normal(size=(60, 32))) / 28)
    assert np.mean([judged(curves(1e-3, audit), 1e-15, PROTOCOL).verdict != "inconclusive" for audit in rates]) <= 0.05
