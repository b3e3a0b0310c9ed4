import math
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax

from astray.models.loading import load_model
from astray.models.planted import Planted
from astray.persistence.diagnostics import analysis, blended, present
from astray.persistence.diagnostics.forks import expectations
from astray.persistence.diagnostics.log import Cells
from astray.persistence.diagnostics.measure import Inspector
from astray.persistence.diagnostics.pairs import Coupling
from astray.persistence.onsets import Path
from astray.persistence.probes import Probes
from astray.persistence.protocol import PersistenceProtocol
from astray.runs.folder import InvalidRun

B = math.log(2)
WORDS = ("a", "b", "c")
CHAIN = 1.5 * np.random.default_rng(1).normal(size=(3, 3, 3))  # logits after the last two words
COUPLINGS = ["maximal", "independent"]


def chain(logits=CHAIN):
    return Planted("chain", WORDS, lambda prompt, tail: logits[tuple(map(WORDS.index, (prompt + tail)[-2:]))])


def audit(model, prompts, **options):
    """A run, and the log rows of its first paths."""
    protocol = PersistenceProtocol(drift=True, **options)
    paths = [Path(str(n), 0, 0, model.tokenizer.encode(text).tokens) for n, text in enumerate(prompts)]
    traces, inspector = Probes(model, protocol).run(paths, lambda: None), Inspector(model, protocol)
    rows = [
        dict.fromkeys(Cells.model_fields)
        | {"item": path.item, "arm": arm, "tokens": traces.tokens[n, a].tolist(), "noise": traces.noise[n]}
        | {"divergence": traces.divergence[n, a - 1].tolist() if a else None}
        | cells.get(arm, {})
        for n, (path, cells) in enumerate(zip(paths, inspector.cells(paths, traces.tokens), strict=True))
        for a, arm in enumerate(protocol.arms)
    ]
    return SimpleNamespace(protocol=protocol, meta=SimpleNamespace(constants=inspector.constants())), pl.DataFrame(rows)


def cells(first, name, arm="open+"):
    return np.array(first.filter(arm=arm)[name].to_list())


def js(p, q):
    return np.nan_to_num(jensenshannon(p, q, axis=-1)) ** 2


def joint(p, q, coupling):
    if coupling == "independent":
        return np.outer(p, q)
    shared = np.minimum(p, q)
    return np.diag(shared) + np.outer(p - shared, q - shared) / max((q - shared).sum(), 1e-300)


def enumerated(p, q, after_p, after_q, coupling):
    """Every cell of a fork by its definition, from the predictions now and after each token."""
    law, cross = joint(p, q, coupling), js(after_p[:, None], after_q)
    d, r = np.sqrt(np.diag(cross))[:, None], np.sqrt(js(after_q[:, None], after_q))
    kappa = p @ np.diag(cross) - js(p, q)
    return {
        "same_token": kappa,
        "branching": (law * (cross - d**2)).sum(),
        "parting": 1 - np.trace(law),
        "tight_low": kappa + (law * ((d - r) ** 2 - d**2)).sum(),
        "tight_high": kappa + (law * (np.minimum(B, (d + r) ** 2) - d**2)).sum(),
    }


def chain_states(first, temperature=1.0):
    """(p, q, and each after every token) at each fork of paths from the prompt "a a"."""
    table = softmax(CHAIN / temperature, -1)
    texts = [np.pad(cells(first, "tokens", arm) - 1, [(0, 0), (1, 0)]) for arm in ("baseline", "open+")]
    for x, y in zip(*texts, strict=True):
        yield [
            (table[x[t], x[t + 1]], table[y[t], y[t + 1]], table[x[t + 1]], table[y[t + 1]]) for t in range(len(x) - 2)
        ]


def exact(first, coupling, temperature=1.0):
    found = [[enumerated(*state, coupling) for state in path] for path in chain_states(first, temperature)]
    return {name: np.array([[fork[name] for fork in path] for path in found]) for name in found[0][0]}


@pytest.fixture(scope="module", params=COUPLINGS)
def sampled(request):
    return audit(chain(), ["a a"] * 150, steps=2, coupling=request.param, fork_top=1, fork_draws=1)


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_a_fork_over_the_whole_vocabulary_equals_enumeration(coupling):
    _, first = audit(chain(), ["a a"] * 5, steps=5, coupling=coupling, fork_top=3, temperature=1.3)
    for name, expected in exact(first, coupling, 1.3).items():
        np.testing.assert_allclose(cells(first, name), expected, atol=2e-6, err_msg=name)


@pytest.mark.parametrize("coupling", COUPLINGS)
@pytest.mark.parametrize("top", [0, 1])
def test_a_fork_over_few_tokens_has_the_coupling_as_its_mean(coupling, top):
    p, q = np.array([0.35, 0.3, 0.2, 0.1, 0.05]), np.array([0.05, 0.1, 0.1, 0.35, 0.4])
    law = Coupling.of(torch.tensor(np.log([p, q])), PersistenceProtocol(coupling=coupling))
    total = np.zeros((5, 5))
    for uniforms in stats.qmc.Sobol(6, rng=0).random(512):
        pairs = law.fork(top, uniforms.reshape(3, 2))
        assert pairs.weights.sum() == pytest.approx(1)
        np.add.at(total, (pairs.i, pairs.j), pairs.weights)
    np.testing.assert_allclose(total / 512, joint(p, q, coupling), atol=0.003)


def test_a_fork_over_few_tokens_errs_without_bias(sampled):
    run, first = sampled
    expected = exact(first, run.protocol.coupling)
    errors = np.array([(cells(first, name) - expected[name]).mean(1) for name in ("same_token", "tight_high")])
    assert errors.std(1).min() > 1e-3
    assert stats.ttest_1samp(errors, 0, axis=1).pvalue.min() > 0.01


def test_the_residual_is_centred_and_is_not_once_kappa_is_dropped():
    forgetful = np.zeros((3, 3, 3))
    forgetful[0] = 6 * np.eye(3)  # only a word after "a" matters, so the onset's divergence fades by itself
    run, first = audit(chain(forgetful), ["a a"] * 60, steps=2, fork_top=3)
    found = analysis.analyse(run, first).drift
    assert found.centred
    assert found.same_token.below(-0.1)
    dropped = analysis.analyse(run, first.with_columns(pl.col("same_token") * 0))
    assert dropped.drift.centred is False
    assert "disagree" in present.tables(dropped)[0].note


def test_a_sample_that_misses_a_rare_parting_is_still_centred():
    def predict(prompt, tail):  # the onset barely moves the next word, which then decides everything
        if len(tail) > 1:
            return 5 * np.eye(3)[WORDS.index(tail[1])]
        return [0.002 * WORDS.index(tail[0]) if tail else 0, 0, 0]

    run, first = audit(Planted("rare", WORDS, predict), ["a a"] * 12, steps=2, fork_top=3)
    residuals = np.diff(cells(first, "divergence")) - cells(first, "same_token") - cells(first, "branching")
    assert stats.ttest_1samp(residuals.mean(1), 0).pvalue < 1e-3
    assert analysis.analyse(run, first).drift.centred


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 6), st.floats(-3, 1.5), st.integers(0, 6), st.sampled_from(COUPLINGS))
def test_the_tight_corridor_holds(seed, size, log_spread, top, coupling):
    random = np.random.default_rng(seed)
    now, after = (torch.tensor(10**log_spread * random.normal(size=(n, size))).float() for n in (2, 2 * size))
    pairs = Coupling.of(now, PersistenceProtocol(coupling=coupling)).fork(top, random.random((3, 2)))
    found = expectations(after, np.array([pairs.i, size + pairs.i, size + pairs.j]), pairs, 0.0, 1.0)
    after = after.double().softmax(1).numpy()
    drift = pairs.weights @ js(after[pairs.i], after[size + pairs.j])
    slack = 2e-3 * found["tight_high"]
    assert found["tight_low"] - slack <= drift <= found["tight_high"] + slack
    assert abs(drift - found["same_token"]) <= B * found["parting"] + slack


def test_trajectory_agents_are_independent_draws_from_the_coupling(sampled):
    run, first = sampled
    scores = []
    for actions, ((p, q, after_p, after_q), _) in zip(cells(first, "actions"), chain_states(first), strict=True):
        law, values = joint(p, q, run.protocol.coupling), js(after_p[:, None], after_q) - js(p, q)
        assert np.abs(actions[:, None] - values[law > 0]).min(1).max() < 1e-6
        centre = (law * values).sum()
        scores.append((actions.mean() - centre) / np.sqrt((law * (values - centre) ** 2).sum() / len(actions)))
    assert np.mean(scores) == pytest.approx(0, abs=0.25)
    assert np.std(scores) == pytest.approx(1, abs=0.2)


def test_the_agents_mean_converges_to_the_drift_as_one_over_root_m():
    run, first = audit(chain(), ["a a"] * 200, steps=2, coupling="independent", fork_top=3)
    agents = analysis.analyse(run, first).drift.trajectories
    errors = {population.agents: population.error.value for population in agents.populations}
    assert errors[4] / errors[64] == pytest.approx(4, rel=0.2)
    assert agents.law[0].action.value < agents.limit.value < agents.law[-1].action.value


def test_the_published_rule_is_false_for_a_constant_increment():
    constant, wide = np.full((8, 16), 0.01), np.full((8, 16), 100.0)
    rule = blended.published_rule(constant, constant, wide, 0.05)
    np.testing.assert_allclose(rule, 0, atol=1e-15)
    increment = blended.bounded(constant, 0.05, (-B / 16, B / 16))
    assert 0.01 < blended.blended(rule, increment, constant, 0.05).valid < B / 16


def test_the_published_rule_takes_the_smaller_of_its_terms():
    increments, drift = np.array([[0.3, -0.1, 0.3, -0.1]] * 2), np.full((2, 4), 0.04)
    rule = blended.published_rule(increments, drift, np.array([[400.0] * 4, [-2.0] * 4]), 0.05)
    assert rule == pytest.approx([0.06 + 1.96 * 0.2 / 2, 0.01], rel=1e-4)


def test_the_bands_cover_a_martingale_and_not_a_drifting_sum():
    steps = np.random.default_rng(0).uniform(-0.3, 0.3, (1000, 200))
    fair, drifting = blended.bands(steps, 0.05), blended.bands(steps + 0.15, 0.05)
    assert fair.clt.coverage.low < 0.95 < fair.clt.coverage.high
    assert fair.freedman.coverage.above(0.95)
    assert drifting.clt.coverage.below(0.05)
    assert drifting.freedman.coverage.below(0.05)


@pytest.mark.parametrize("architecture", ["gpt2", "gemma2"])
def test_a_fork_equals_enumeration_with_stock_transformers(architecture):
    stock, model = tiny.module(architecture), tiny.engine(architecture)
    run, first = audit(model, ["Hi"], steps=2, temperature=0.05, fork_top=12, fork_draws=1, coupling="independent")
    now, after = [], []
    for arm in ("baseline", "open+"):
        text = [*model.tokenizer.encode("Hi").tokens, *cells(first, "tokens", arm)[0, :2].tolist()]
        with torch.inference_mode():
            logits = stock(torch.tensor([[*text, token] for token in range(tiny.VOCABULARY)])).logits
        now.append(softmax(logits[0, -2].double().numpy() / 0.05))
        after.append(softmax(logits[:, -1].double().numpy() / 0.05, 1))
    likely = np.flatnonzero(now[0] + now[1] > 1e-7)
    expected = enumerated(*(part[likely] for part in (*now, *after)), "independent")
    left_out = sum(np.sort(p)[:-12].sum() for p in now)
    assert left_out < 0.05
    for name, value in expected.items():
        assert cells(first, name)[0, 1] == pytest.approx(value, abs=1e-3 + left_out), name
    assert not list(analysis.recheck(run, first))


def test_forks_do_not_depend_on_the_batch():
    model = tiny.engine()
    _, together = audit(model, ["One", "Another"], steps=3, onset="embedding")
    model.most_rows = 10
    run, apart = audit(model, ["One", "Another"], steps=3, onset="embedding")
    for name in ("same_token", "branching", "actions", "local_stages"):
        np.testing.assert_allclose(cells(together, name), cells(apart, name), rtol=1e-3, atol=1e-5)
    assert not list(analysis.recheck(run, apart))


@pytest.mark.parametrize(
    ("name", "fault"),
    [("replayed", "the path's divergence"), ("branching", "tight corridor"), ("actions", "an agent")],
)
def test_recheck_names_a_damaged_cell(sampled, name, fault):
    run, first = sampled
    assert not list(analysis.recheck(run, first))
    damaged = first.with_columns(pl.col(name) + (pl.col("item") == "7").cast(float))
    faults = list(analysis.recheck(run, damaged))
    assert all("item 7:" in text for text in faults)
    assert any(fault in text for text in faults)


def test_a_log_without_its_forks_is_invalid(sampled):
    run, first = sampled
    with pytest.raises(InvalidRun, match="lacks the branching"):
        analysis.analyse(run, first.with_columns(branching=None))


@pytest.mark.parametrize("prompts", [1, 3])
def test_a_model_without_weights_has_drift_but_no_published_corridor(prompts):
    found = analysis.analyse(*audit(chain(), ["a a"] * prompts, steps=3))
    assert found.drift.corridor.width is None
    assert found.drift.centred is (True if prompts > 1 else None)
    assert present.tables(found)[0].rows[-1] == ["published corridor (c)", "not assessed"]
    assert [row["t"] for row in present.files(found)["drift.csv"]] == [0, 1, 2]
    assert "only its second term" in present.details(found)[1].note
    assert analysis.Diagnostics.model_validate_json(found.model_dump_json()) == found


def test_a_transformer_has_a_vacuous_corridor_and_a_row_for_each_stage():
    stock = tiny.module("gpt2", add_cross_attention=True)  # whose norm is in each block, but never used
    found = analysis.analyse(*audit(load_model(stock, tiny.tokenizer()), ["One", "Two"], steps=2))
    corridor, stages = found.drift.corridor, present.files(found)["corridor.csv"]
    assert corridor.local_width.log10.value < corridor.width.log10.value <= corridor.logit_width.log10.value
    assert "vacuous" in present.tables(found)[0].rows[-1][1]
    assert [row["stage"] for row in stages] == ["block 1", "block 2", "final norm"]
    assert stages[-1]["log10_constant"] == pytest.approx(math.log10(1 / math.sqrt(stock.config.layer_norm_epsilon)))


def test_the_notice_counts_rows_against_the_plain_run():
    assert Inspector(chain(), PersistenceProtocol()).notices() == ()
    (notice,) = Inspector(chain(), PersistenceProtocol(drift=True)).notices()
    assert f"--drift adds about {(42 * 32 + 128) / (16 * 5 * 33):.0%}" in notice
