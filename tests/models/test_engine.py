import copy

import numpy as np
import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from astray.models import tuning
from astray.models.interface import begin
from astray.models.loading import load_model
from astray.models.own_cache import OwnRollouts
from astray.models.shared_cache import SharedRollouts

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@torch.inference_mode()
def assert_equals_stock(model, stock, prompts, *, steps, seed=0, atol=1e-4):
    """Fork, drop and advance rows at random, and compare every row at every step. Returns the paths taken."""
    random, paths = np.random.default_rng(seed), set()
    for batch in model.batches(prompts, 2, steps):
        rollouts, rows = begin(model, prompts[batch], 2, steps)
        paths.add(type(rollouts))
        sequences = prompts[batch]
        for step in range(steps + 1):
            expected = torch.stack([tiny.stock_logits(stock, sequence) for sequence in sequences])
            torch.testing.assert_close(rollouts.logits(rows).cpu(), expected, atol=atol, rtol=0)
            if step < steps:
                parents = random.integers(len(rows), size=random.integers(1, 2 * len(prompts[batch]) + 1))
                tokens = random.integers(4, 200, size=len(parents))
                rollouts.advance(rows[parents], tokens)
                sequences = [(*sequences[p], t) for p, t in zip(parents, tokens.tolist(), strict=True)]
                rows = np.arange(len(parents))
    return paths


def prompts_with_a_common_head(lengths):
    random = np.random.default_rng(1)
    return [(7, 8, *random.integers(4, 200, size=length - 2).tolist()) for length in lengths]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("architecture", "paths"),
    [
        *[(name, {SharedRollouts}) for name in ("gpt2", "llama", "qwen3", "gpt_neox", "mixtral")],
        *[(name, {SharedRollouts, OwnRollouts}) for name in ("gemma3_text", "mistral", "phi3")],
        *[(name, {OwnRollouts}) for name in ("gemma2", "granite", "bloom", "mamba")],
    ],
)
def test_logits_equal_stock_transformers(architecture, paths, device):
    stock = tiny.module(architecture)
    model = load_model(copy.deepcopy(stock).to(device), tiny.tokenizer())
    prompts = prompts_with_a_common_head([3, 6, 5, 40, 10, 17, 38, 2])
    assert assert_equals_stock(model, stock, prompts, steps=6) == paths


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_logits_equal_stock_transformers_on_real_models(name):
    model, stock = (
        load_model(name, device="cpu"),
        AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32),
    )
    texts = [
        "Tides rise because",
        "Tides rise twice a day, and " + "the harbour fills and empties, " * 5,
        "Two",
    ]
    prompts = [model.tokenizer.encode(text).tokens for text in texts]
    assert assert_equals_stock(model, stock, prompts, steps=3, atol=5e-4) == {SharedRollouts}


@pytest.fixture(scope="module")
def llama():
    return tiny.engine(), tiny.module()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.integers(4, 6), min_size=1, max_size=9).map(tuple), min_size=1, max_size=7),
    st.integers(0, 99),
)
def test_any_tree_of_prompts_and_forks_equals_stock(llama, prompts, seed):
    assert assert_equals_stock(*llama, prompts, steps=4, seed=seed) == {SharedRollouts}


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_long_prompts_equal_stock(architecture):
    prompts = prompts_with_a_common_head([64, 65, 200, 190, 180, 600])
    assert_equals_stock(tiny.engine(architecture), tiny.module(architecture), prompts, steps=2, atol=3e-4)


@pytest.mark.parametrize("architecture", ["gpt2", "gemma3_text", "gemma2"])
@torch.inference_mode()
def test_a_changed_embedding_equals_stock(architecture):
    model, stock = tiny.engine(architecture), tiny.module(architecture)
    rollouts, _ = begin(model, [(9, 8, 7)], 2, 1)
    embeddings = model.embed(np.array([5, 5])) + torch.randn(2, 32)
    rollouts.advance(np.array([0, 0]), np.array([5, 5]), embeddings)
    head = stock.get_input_embeddings()(torch.tensor([[9, 8, 7]] * 2))
    expected = stock(inputs_embeds=torch.cat([head, embeddings[:, None]], 1)).logits[:, -1]
    torch.testing.assert_close(rollouts.logits(np.arange(2)), expected, atol=1e-4, rtol=0)


def test_batches_span_prompts_and_shrink_with_memory():
    model = tiny.engine()
    prompts = [prompt for prompt in prompts_with_a_common_head([30] * 10) for _ in range(4)]
    assert model.batches(prompts, 1, 8) == [slice(0, 40)]
    token = 2 * 2 * 2 * 8 * 4  # keys and values, layers, heads, head width, bytes
    model.memory = 2 * (1.25 * 30 + 4 * 8) * token
    assert model.batches(prompts, 1, 8) == [slice(start, start + 8) for start in range(0, 40, 8)]
    model.memory = 0
    assert len(model.batches(prompts, 1, 8)) == 40


@torch.inference_mode()
def test_a_half_precision_head_keeps_close_logits_apart():
    stock = tiny.module(tie_word_embeddings=False)
    for parameter in stock.model.layers.parameters():
        parameter.zero_()
    stock.model.embed_tokens.weight.fill_(1)  # the last hidden state is all ones
    stock.lm_head.weight.zero_()
    stock.lm_head.weight[[10, 11], 0] = 20
    stock.lm_head.weight[11, 1] = 0.05
    stock.bfloat16()
    assert tiny.stock_logits(stock, (5, 6))[[10, 11]].tolist() == [20, 20]
    rollouts, rows = begin(load_model(stock, tiny.tokenizer()), [(5, 6)], 1, 0)
    assert rollouts.logits(rows)[0, [10, 11]].tolist() == pytest.approx([20, 20.05], abs=1e-3)


@pytest.mark.parametrize("bytes_kept_twice", [0, 1e9])
def test_a_loaded_model_is_left_as_it_was(monkeypatch, bytes_kept_twice):
    monkeypatch.setattr(tuning, "MOST_BYTES_TWICE", bytes_kept_twice)
    stock = tiny.module("gpt2").train()
    before = repr(stock), stock.config.to_json_string(), stock.config._attn_implementation
    weights = copy.deepcopy(stock.state_dict())
    model = load_model(stock, tiny.tokenizer())
    assert_equals_stock(model, tiny.module("gpt2"), [(5, 6, 7)], steps=2)  # dropout is off in the audit
    assert stock.training
    assert (repr(stock), stock.config.to_json_string(), stock.config._attn_implementation) == before
    torch.testing.assert_close(stock.state_dict(), weights, atol=0, rtol=0)
    stock(torch.tensor([[5, 6]])).logits.sum().backward()
    assert stock.lm_head.weight.grad.abs().sum() > 0
