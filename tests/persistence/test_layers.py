from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import tiny
import torch
from scipy.spatial.distance import jensenshannon

from astray.base import InputError
from astray.models.loading import load_model
from astray.models.planted import Planted
from astray.persistence.diagnostics import analysis, present
from astray.persistence.diagnostics.agents import layers, shares_and_actions
from astray.persistence.diagnostics.measure import Inspector
from astray.persistence.onsets import Path
from astray.persistence.probes import Probes
from astray.persistence.protocol import PersistenceProtocol

CLOSED = ("closed+", "closed-")


def measured(model, **options):
    """Paths, their tokens, the closed arms' D_t, and the same decoded at each depth."""
    protocol = PersistenceProtocol(layers=True, steps=3, **options)
    paths = [Path(text, 0, 0, model.tokenizer.encode(text).tokens) for text in ("A longer 1", "Hi")]
    probes = Probes(model, protocol)
    traces = [probes.run(paths[batch], lambda: None) for batch in probes.batches(paths)]
    tokens, divergence = (np.concatenate([trace[part] for trace in traces]) for part in (0, 1))
    decoded = [[arms[arm]["decoded"] for arm in CLOSED] for arms in Inspector(model, protocol).cells(paths, tokens)]
    return paths, tokens, divergence[:, :2], np.array(decoded)


def js(logits, temperature=1.0):
    return jensenshannon(*((z.double() / temperature).softmax(0).numpy() for z in logits)) ** 2


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_shares_sum_to_the_divergence_and_actions_to_the_increment(architecture):
    stock = tiny.module(architecture)
    paths, tokens, _, decoded = measured(load_model(stock, tiny.tokenizer()), temperature=1.3)
    logits = [
        [[tiny.stock_logits(stock, path.prompt + tuple(arm[: t + 1])) for t in range(4)] for arm in arms[:3]]
        for path, arms in zip(paths, tokens, strict=True)
    ]
    expected = [[[js(pair, 1.3) for pair in zip(base, arm, strict=True)] for arm in arms] for base, *arms in logits]
    shares, actions = shares_and_actions(decoded)
    assert shares.shape == (2, 2, 4, 3)
    np.testing.assert_allclose(shares.sum(-1), expected, rtol=2e-3, atol=1e-9)
    np.testing.assert_allclose(actions.sum(-1), np.diff(expected), rtol=2e-3, atol=1e-5)


@torch.inference_mode()
@pytest.mark.parametrize(
    ("architecture", "head"),
    [
        ("gpt2", lambda stock, x: stock.lm_head(stock.transformer.ln_f(x))),
        ("gemma2", lambda stock, x: 3 * torch.tanh(stock.lm_head(stock.model.norm(x)) / 3)),
        ("granite", lambda stock, x: stock.lm_head(stock.model.norm(x)) / 4),
    ],
)
def test_inner_agents_are_stock_hidden_states_through_the_final_norm_and_head(architecture, head):
    stock = tiny.module(architecture)
    paths, tokens, _, decoded = measured(tiny.engine(architecture))
    for path, arm, t, agent in np.ndindex(2, 2, 2, 2):
        texts = torch.tensor([paths[path].prompt + tuple(tokens[path, a, : t + 1]) for a in (0, arm + 1)])
        states = stock(texts, output_hidden_states=True).hidden_states[agent][:, -1]
        assert decoded[path, arm, t, agent] == pytest.approx(js(head(stock, states)), rel=2e-3, abs=1e-9)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-3), (torch.bfloat16, 0.3)])
def test_the_embedding_onset_is_replayed(dtype, tolerance):
    model = load_model(tiny.module().to(dtype), tiny.tokenizer())
    _, _, divergence, decoded = measured(model, onset="embedding", nudge=0.5)
    np.testing.assert_allclose(decoded[..., -1], divergence, rtol=tolerance)
    assert decoded[:, :, 0, 0].all()
    assert not decoded[:, :, 1:, 0].any()


def test_a_model_without_blocks_is_refused():
    with pytest.raises(InputError, match="planted:flat exposes no blocks"):
        Inspector(Planted("flat", ["a", "b"], lambda *_: [0, 0]), PersistenceProtocol(layers=True))


def test_a_model_whose_logits_bypass_its_last_block_is_refused():
    class Bypassing(type(tiny.module())):
        def forward(self, input_ids=None, **options):
            output = super().forward(input_ids, **options)
            output.logits = output.logits + self.lm_head(self.model.embed_tokens(input_ids))
            return output

    stock = tiny.module()
    stock.__class__ = Bypassing
    with pytest.raises(InputError, match="exposes no blocks"):
        Inspector(load_model(stock, tiny.tokenizer()), PersistenceProtocol(layers=True))


def test_prompts_are_resampled_and_layers_are_not():
    rates = np.random.default_rng(0).normal(1e-3, 1e-3, 50)

    def summary(agents):  # every agent of a prompt acts alike, so more of them add no information
        plus = rates[:, None, None] * np.arange(5)[:, None] * np.arange(1, agents + 1)
        return layers(np.stack([plus, 0 * plus], 1), 0, 0.05)

    few, many = summary(2), summary(40)
    assert many.overall.action.value == pytest.approx(rates.mean() / 2)
    assert many.overall.standard_error == pytest.approx(rates.std(ddof=1) / 2 / np.sqrt(50), rel=0.1)
    assert dict(many.overall.action) == pytest.approx(dict(few.overall.action))
    assert many.overall_antisymmetric.action.above(0)
    assert summary(2) == few


def test_the_published_row_cancels_a_change_that_both_arms_share():
    fading = np.random.default_rng(0).uniform(0.4, 0.6, (30, 2, 1, 1)) * np.array([[0.5, 1], [0, 0.1], [0, 0]])
    found = layers(fading, 0, 0.05)
    assert found.overall.action.below(-0.1)
    assert found.overall_antisymmetric.action.low < 0 < found.overall_antisymmetric.action.high
    assert [row["agent"] for row in present.files(analysis.Diagnostics(layers=found))["layers.csv"]] == [0, 1]


def test_recheck_names_shares_that_do_not_sum_to_the_divergence():
    _, _, divergence, decoded = measured(tiny.engine())

    def faults():
        rows = [{"item": item, "arm": "baseline", "noise": [1e-13]} for item in "ab"] + [
            {"item": item, "arm": arm, "divergence": divergence[n, a].tolist(), "decoded": decoded[n, a].tolist()}
            for n, item in enumerate("ab")
            for a, arm in enumerate(CLOSED)
        ]
        run = SimpleNamespace(protocol=PersistenceProtocol(layers=True, steps=3))
        return list(analysis.recheck(run, pl.DataFrame(rows)))

    assert faults() == []
    decoded[1, 0, 2, -1] *= 0.95
    assert faults() == ["raw_log.csv, item b: the blocks' shares do not sum to the divergence"]
