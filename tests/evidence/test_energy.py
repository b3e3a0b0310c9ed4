from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted_readers import GOLD, audit, questions
from scipy import special, stats

import astray
from astray.evidence.free_energy import exact
from astray.models.planted import Planted

NEXT = {"": np.array([0.5, 0.5]), "a": np.array([0.9, 0.1]), "b": np.array([0.4, 0.6])}
CHAIN = Planted("chain", "ab", lambda _, reply: np.log(NEXT.get("".join(reply[-1:]), NEXT[""])))
FIXTURE = {"free_energy": 0.739114, "log_z": np.log(0.24695), "kl": 0.079659}  # three tokens at T = 0.5


def probability(text, temperature=1):
    steps = zip(["", *text], text, strict=False)
    return np.prod([special.softmax(np.log(NEXT[last]) / temperature)["ab".index(word)] for last, word in steps])


def enumerated(p, q, temperature):
    q, tempered = np.divide(q, sum(q)), np.power(p, 1 / temperature)
    free_energy = -q @ np.log(p) - temperature * stats.entropy(q)
    return {"free_energy": free_energy, "log_z": np.log(tempered.sum()), "kl": stats.entropy(q, tempered)}


def over(texts, temperature):
    return enumerated([*map(probability, texts)], [probability(text, temperature) for text in texts], temperature)


def values(found):
    return {name: getattr(found, name).value for name in FIXTURE}


def test_sequence_energy_is_minus_the_log_probability():
    assert astray.sequence_energy(CHAIN, "go ", ["a a b", "b"]) == pytest.approx(-np.log([0.5 * 0.9 * 0.1, 0.5]))


def test_enumeration_gives_the_fixture():
    assert over([*product("ab", repeat=3)], 0.5) == pytest.approx(FIXTURE, abs=1e-6)
    assert values(astray.free_energy(CHAIN, "go ", temperature=0.5, length=3)) == pytest.approx(FIXTURE, abs=2e-6)


def test_sampling_covers_the_fixture():
    runs = [astray.free_energy(CHAIN, "go ", temperature=0.5, length=3, samples=200, seed=seed) for seed in range(30)]
    for name, truth in FIXTURE.items():
        found = [getattr(run, name) for run in runs]
        assert sum(estimate.low < truth < estimate.high for estimate in found) >= 25
        half_width = np.mean([estimate.high - estimate.low for estimate in found]) / 2
        assert half_width < 3 * np.std([estimate.value for estimate in found])
    texts = [*product("ab", repeat=3)]
    second_moment = sum(probability(text) ** 4 / probability(text, 0.5) for text in texts)
    assert np.mean([run.effective_samples for run in runs]) == pytest.approx(200 * 0.24695**2 / second_moment, rel=0.02)


def test_an_answer_set_restricts_the_space():
    found = astray.free_energy(CHAIN, "go ", temperature=0.5, answers=["a a", "b a", "b b a", "a a"])
    assert values(found) == pytest.approx(over(["aa", "ba", "bba"], 0.5), abs=1e-6)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.integers(0, 1000), st.floats(0.1, 5))
def test_equation_2_5_holds_for_any_law(seed, temperature):
    p, q = np.random.default_rng(seed).dirichlet(np.ones(6), 2)
    found = exact(-np.log(p), q, temperature)
    assert found[:3] == pytest.approx(tuple(enumerated(p, q, temperature).values()))
    assert found.free_energy == pytest.approx(temperature * (found.kl - found.log_z))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"length": 2, "answers": ["a"]},
        {"length": 0},
        {"length": 40},
        {"answers": []},
        {"length": 2, "temperature": 0},
    ],
)
def test_a_space_that_is_unclear_or_too_large_is_refused(options):
    with pytest.raises(astray.InputError):
        astray.free_energy(CHAIN, "go ", **{"temperature": 1} | options)


@pytest.mark.parametrize("gold", [GOLD, "yes"])
def test_a_run_gives_each_levels_free_energy_and_information(tmp_path, gold):
    result = audit(tmp_path, lambda s: {gold: 2 - s.level, "no": 0}, questions(4, gold), temperature=0.5, seeds=3)
    for lead, level in zip((2, 1, 0), result.levels, strict=True):
        p = special.softmax([lead, 0])
        assert values(level) == pytest.approx(enumerated(p, p**2, 0.5), abs=1e-6)
        assert level.information.value == pytest.approx(np.log(p[0] / 0.5), abs=1e-6)
        assert level.gold_margin.value == pytest.approx(lead)
        assert (level.log_z.high is None, level.kl.high is None) == (gold == GOLD,) * 2  # few seeds read low
