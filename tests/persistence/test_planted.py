"""Each planted model of the methods against its exact answer, through the whole audit."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon
from scipy.special import expit

import astray
from astray.models.coins import Coins
from astray.models.planted import IMPOSSIBLE, Planted

PROMPTS = [f"Prompt{number} begins" for number in range(12)]


def between_coins(p, q):
    return jensenshannon([p, 1 - p], [q, 1 - q]) ** 2


@pytest.mark.parametrize("onset", ["token", "embedding"])
@pytest.mark.parametrize(("name", "rate"), [("contracting", 0.8), ("neutral", 1), ("expanding", 1.25)])
def test_planted_coins_get_their_verdict_while_the_published_test_sees_nothing(name, rate, onset, tmp_path):
    result = astray.audit_persistence(
        PROMPTS, f"planted:{name}", out=tmp_path, onset=onset, steps=16, siblings=2, temperature=2
    )
    biases = 0.002 * rate ** np.arange(17) / 2
    ends = (-biases / 2, biases / 2) if onset == "token" else (0 * biases, biases)
    exact = [between_coins(expit(a), expit(b)) for a, b in zip(*ends, strict=True)]
    assert result.closed.divergence == pytest.approx(exact, rel=1e-3)
    assert result.verdict == name
    assert result.log_ratio.value == pytest.approx(28 * math.log(rate), abs=5e-3)
    assert result.classes[name].value == 1
    assert result.published.closed.mean_increment.value == pytest.approx(0, abs=1e-4 * max(exact))
    half_life = result.half_life and result.half_life.value
    assert half_life == (pytest.approx(math.log(0.5) / math.log(rate**2), rel=1e-3) if rate < 1 else None)
    assert result.martingale.rejected == (name == "expanding")
    assert astray.verify(tmp_path).ok


def test_a_martingale_whose_logarithm_falls_is_contracting_and_not_rejected(tmp_path):
    coins = Coins("martingale", lambda word: 1, by_token=False, by_toss=(math.sqrt(0.5), math.sqrt(1.5)))
    prompts = [f"Prompt{number} begins" for number in range(100)]
    result = astray.audit_persistence(prompts, coins, out=tmp_path, onset="embedding", steps=15, siblings=4)
    assert np.mean([prompt.log_ratio for prompt in result.by_prompt]) == pytest.approx(-0.1438 * 14, abs=0.25)
    assert result.closed.divergence[4] == pytest.approx(result.closed.divergence[0], rel=0.15)
    assert result.verdict == "contracting"
    assert not result.martingale.rejected


def test_the_polya_urn(tmp_path):
    """The onset gives the urn (2, 2) or (3, 1), and the likelier (2, 2) goes to the baseline."""

    def predict(*parts):
        tail = sum(parts, ())[2:]
        if not tail:
            return [IMPOSSIBLE, IMPOSSIBLE, 0, -30]
        red, blue = (2, 2) if tail[0] == "even" else (3, 1)
        return [math.log(red + tail.count("red")), math.log(blue + tail.count("blue")), IMPOSSIBLE, IMPOSSIBLE]

    result = astray.audit_persistence(PROMPTS, Planted("urn", ["red", "blue", "even", "odd"], predict), out=tmp_path)
    for t, known in ((0, 0.033822), (8, 0.004238), (32, 0.000518)):
        reds = np.arange(t + 1)
        exact = stats.betabinom(t, 2, 2).pmf(reds) @ [between_coins((2 + r) / (4 + t), (3 + r) / (4 + t)) for r in reds]
        assert exact == pytest.approx(known, abs=1e-6)
        assert result.closed.divergence[t] == pytest.approx(exact, rel=0.08 if t else 1e-5)
    assert result.verdict == "contracting"


def test_a_bigram_splits_as_its_coupling_says_and_is_no_martingale(tmp_path):
    words, stay = ("a", "b", "c", "d"), 0.6
    table = stay * np.eye(4) + (1 - stay) / 4
    model = Planted("bigram", words, lambda prompt, tail: np.log(table[words.index((prompt + tail)[-1])]))
    prompts = [f"{number} a" for number in range(60)]
    result = astray.audit_persistence(prompts, model, out=tmp_path, steps=4, siblings=16)
    # Arms that agree once stay together, so they split at the first step or never.
    splits, onset = result.open.splits, jensenshannon(table[0], table[1]) ** 2
    assert splits.share.value == pytest.approx(stay, abs=0.04)
    assert splits.share.low < stay < splits.share.high
    assert splits.step.value == 1
    assert splits.divergence_after.value == pytest.approx(onset * np.mean(stay ** np.arange(4)), rel=0.06)
    assert result.martingale.rejected
    assert result.martingale.late.high < result.martingale.onset.low


def test_the_verdict_keeps_its_error_rate_and_has_power_where_the_published_test_has_none():
    cases = {case.name: case for case in astray.calibrate(steps=4, siblings=2).cases}
    assert all(sum(case.verdicts.values()) == 200 and case.wrong.value < 0.05 for case in cases.values())
    assert all(cases[name].right.value >= 0.9 for name in ("contracting", "neutral", "expanding"))
    assert cases["placebo"].verdicts["inconclusive"] == 200
    assert all(case.published_rejects.value < 0.1 for case in cases.values())
