import math

import numpy as np
import pytest
import tiny
import torch
import transformers
from scipy.special import rel_entr
from torch import nn
from torch.autograd.functional import jacobian
from transformers.activations import ACT2FN
from transformers.models.gemma2.modeling_gemma2 import Gemma2RMSNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm

from astray.models import tuning
from astray.models.inspection import LAYOUTS, SLOPES, Activation, Block, Linear, Norm, read_norm
from astray.models.loading import load_model
from astray.persistence.diagnostics.corridor import Samples, corridor, softmax_gain
from astray.persistence.diagnostics.lipschitz import Factors, block_gain, js_slope, norm_gain
from astray.persistence.diagnostics.log import Weights
from astray.persistence.diagnostics.measure import Inspector
from astray.persistence.onsets import Path
from astray.persistence.probes import Probes
from astray.persistence.protocol import PersistenceProtocol

WIDTH, EPSILON = 8, 1e-3
NORMS = {"layer": (nn.LayerNorm, 0), "rms": (LlamaRMSNorm, 0), "rms with 1 + γ": (Gemma2RMSNorm, 1)}


def slope(function, x):
    return torch.linalg.matrix_norm(jacobian(function, x, vectorize=True), 2).item()


def norm_layer(kind, scale):
    make, offset = NORMS[kind]
    layer = make(WIDTH, eps=EPSILON)
    layer.weight.data = scale - offset
    if kind == "layer":
        layer.bias.data = torch.linspace(-1, 2, WIDTH)
    return layer


def spread(x, centres):
    return math.sqrt((x.var(correction=0) if centres else x.square().mean()) + EPSILON)


def stock_model(architecture):
    """With norms and biases that are not at their initial 1 and 0."""
    if architecture == "qwen2":
        torch.manual_seed(0)
        stock = transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**tiny.SIZES)).eval()
    else:
        stock = tiny.module(architecture)
    for weight in stock.parameters():
        if weight.ndim == 1:
            weight.data += 0.5 * torch.randn(len(weight))
    stock.set_attn_implementation("eager")
    return stock.requires_grad_(False)


def measured(model, **options):
    protocol = PersistenceProtocol(drift=True, steps=2, **options)
    paths = [Path(text, 0, 0, model.tokenizer.encode(text).tokens) for text in ("A longer one", "Hi")]
    probes, inspector = Probes(model, protocol), Inspector(model, protocol)
    tokens = np.concatenate([probes.run(paths[batch], lambda: None).tokens for batch in probes.batches(paths)])
    return paths, tokens, [arms["open+"] for arms in inspector.cells(paths, tokens)], inspector.constants()["corridor"]


@pytest.mark.parametrize("kind", NORMS)
def test_a_norm_stays_within_lemma_1(kind):
    torch.manual_seed(0)
    scale = 2 * torch.randn(WIDTH)
    layer = norm_layer(kind, scale)
    norm = read_norm("n", layer)
    assert (norm.scale, norm.centres) == (pytest.approx(scale.abs().max().item(), rel=1e-5), kind == "layer")
    for x in torch.randn(6, WIDTH) * torch.logspace(-3, 2, 6)[:, None]:
        local = norm_gain(norm, {"n": spread(x, kind == "layer")})
        assert slope(layer, x) <= local * (1 + 1e-5) <= norm_gain(norm, {}) * (1 + 1e-5)
        assert layer(x).norm() <= norm.radius


@pytest.mark.parametrize("kind", NORMS)
def test_a_norm_of_even_scale_attains_lemma_1(kind):
    layer, x = norm_layer(kind, torch.full((WIDTH,), -1.5)), torch.arange(float(WIDTH))
    norm = read_norm("n", layer)
    assert slope(layer, x) == pytest.approx(norm_gain(norm, {"n": spread(x, kind == "layer")}), rel=1e-5)
    assert slope(layer, 0 * x) == pytest.approx(norm_gain(norm, {}), rel=1e-5)


def test_a_layer_that_only_has_the_name_of_a_norm_is_not_read_as_one():
    class GatedRMSNorm(LlamaRMSNorm):
        def forward(self, x):
            return super().forward(x) * x.sigmoid()

    assert read_norm("n", GatedRMSNorm(WIDTH)) is None


@pytest.mark.parametrize("temperature", [0.5, 1.7])
def test_softmax_stays_within_lemma_2_and_attains_it_for_a_fair_coin(temperature):
    torch.manual_seed(0)
    slopes = [slope(lambda z: (z / temperature).softmax(0), z) for z in (torch.zeros(2), *torch.randn(20, 3))]
    assert slopes[0] == pytest.approx(softmax_gain(temperature))
    assert max(slopes[1:]) < softmax_gain(temperature)


@pytest.mark.parametrize("name", ["gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh", "silu", "swish", "relu"])
def test_an_activation_has_the_listed_slope(name):
    x = torch.linspace(-8, 8, 4001, dtype=torch.float64, requires_grad=True)
    y = ACT2FN[name](x)
    steepest = torch.autograd.grad(y.sum(), x)[0].abs().max()
    assert steepest <= SLOPES[type(ACT2FN[name]).__name__] <= steepest + 0.002
    assert (y.abs() <= x.abs()).all()


def test_the_slope_of_js_bounds_its_gradient_along_the_segment():
    logits = 2 * torch.tensor(np.random.default_rng(0).normal(size=(3, 6)))
    p, start, end = (logits / 1.3).softmax(1).numpy()

    def gradient(r, step=1e-8):
        moved = r + step * np.array([np.eye(6), -np.eye(6)])
        up, down = (rel_entr(p, (p + moved) / 2) + rel_entr(moved, (p + moved) / 2)).sum(-1) / 2
        return np.linalg.norm((up - down) / (2 * step))

    def found(*rows):
        return js_slope(logits, *np.array(rows)[:, None], 1.3)

    steepest = max(gradient(start + share * (end - start)) for share in np.linspace(0, 1, 11))
    assert steepest <= found(0, 1, 2) <= math.sqrt(2) * steepest
    assert found(0, 2, 2) == pytest.approx(gradient(end), rel=1e-4)


def test_the_rule_for_attention_is_nearly_attained():
    """One head of width 1, whose newest position is torn between its own value and an opposite one."""
    unit, nothing, size = (Linear(1, 0),), (Linear(0, 0),), 10.0
    within = (Norm("n", scale=1, epsilon=1, radius=size, centres=False),)
    block = Block(within, unit, unit, unit, unit, within, (*unit, Activation(1)), (), nothing, 0.5, 1)

    def attend(x):  # the earlier key is -size, and an offset such as ALiBi's evens the two scores
        weights = (0.5 * torch.cat([x * x - size**2, -size * x + size**2])).softmax(0)
        return x + weights @ torch.cat([x, x.new_tensor([-size])])

    found = slope(attend, torch.tensor([size]))
    assert 0.7 * block_gain(block, {}) < found <= block_gain(block, {})


@pytest.mark.parametrize("architecture", LAYOUTS)
def test_block_constants_are_not_below_autograd_jacobians(architecture):
    stock = stock_model(architecture)
    model = load_model(stock, tiny.tokenizer())
    interior, text = model.inspect(), (5, 9, 2, 77)
    factors = Factors(model, interior)
    with torch.inference_mode():
        watched = interior.watch_spreads(model.start([text[:-1]], 1, 1))
        watched.advance(np.array([0]), np.array(text[-1:]))
        local = factors.local(watched.seen(np.array([0])).flatten().numpy())["local_stages"]

    calls, blocks = [], next(part for part in stock.base_model.children() if isinstance(part, nn.ModuleList))
    hooks = [block.register_forward_pre_hook(lambda *call: calls.append(call), with_kwargs=True) for block in blocks]
    stock(torch.tensor([text]), use_cache=False)
    for hook in hooks:
        hook.remove()
    for (block, (states, *rest), options), near, anywhere in zip(calls, local, factors.weights().stages, strict=False):

        def newest(x, block=block, states=states, rest=rest, options=options):
            return block(torch.cat([states[:, :-1], x[None, None]], 1), *rest, **options)[0, -1]

        assert math.log10(slope(newest, states[0, -1])) <= near <= anywhere
        assert math.log10(slope(newest, 1e-4 * states[0, -1])) <= anywhere


@pytest.mark.parametrize("architecture", LAYOUTS)
def test_a_layout_names_every_weight_of_a_block(architecture):
    blocks = next(part for part in stock_model(architecture).base_model.children() if isinstance(part, nn.ModuleList))
    named = set(" ".join(LAYOUTS[architecture].values()).split())
    assert {name.rpartition(".")[0] for name, _ in blocks[0].named_parameters()} <= named


def test_weights_are_read_alike_plain_packed_and_packed_alone(monkeypatch):
    stock, found = stock_model("gpt2"), []
    for setting, value in [
        ("MANY_ROWS", tuning.MANY_ROWS),
        ("MOST_BYTES_TWICE", 0),
        ("gains_from_packing", lambda _: 0),
    ]:
        monkeypatch.setattr(tuning, setting, value)
        model = load_model(stock, tiny.tokenizer())
        found.append(Factors(model, model.inspect()).weights())
    singular, block = np.linalg.svd(stock.lm_head.weight, compute_uv=False), model.inspect().blocks()[1]
    assert block.hidden[0].gain == pytest.approx(np.linalg.norm(stock.transformer.h[1].mlp.c_fc.weight, 2), rel=1e-5)
    for weights in found:
        assert weights.stages == pytest.approx(found[-1].stages, abs=1e-5)
        assert [weights.decoder, weights.decoder_least] == pytest.approx(np.log10(singular[[0, -1]]), abs=1e-5)


def test_a_decoder_without_a_spectral_gap_has_no_logit_form():
    stock = stock_model("llama")
    stock.lm_head.weight[:, 0] = stock.lm_head.weight[:, 1]
    model = load_model(stock, tiny.tokenizer())
    assert Factors(model, model.inspect()).weights().decoder_least is None


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_the_distances_between_embeddings_equal_enumeration(architecture):
    stock = stock_model(architecture)
    model = load_model(stock, tiny.tokenizer())
    paths, tokens, cells, _ = measured(model, temperature=0.03, fork_top=30, coupling="independent")
    embeddings = stock.get_input_embeddings()(torch.arange(tiny.VOCABULARY))
    for path, arms, found in zip(paths, tokens, cells, strict=True):
        p, q = ((tiny.stock_logits(stock, (*path.prompt, arms[a, 0])) / 0.03).softmax(0) for a in (0, 3))
        for name, points in (("embedding_gap", embeddings), ("logit_gap", stock.lm_head(embeddings))):
            assert found[name][0] == pytest.approx((p @ torch.cdist(points, points) @ q).item(), rel=0.01)


@pytest.mark.parametrize("architecture", ["gpt2", "gemma2"])
def test_each_row_gets_its_own_spread(architecture):
    stock = stock_model(architecture)
    model, prompts = load_model(stock, tiny.tokenizer()), [(5, 9, 2, 7, 7, 7, 3)]
    parents, tokens = np.array([[0, 0], [1, 1]]), np.array([[4, 8], [6, 11]])
    interior, seen = model.inspect(), []
    with torch.inference_mode():
        watched = interior.watch_spreads(model.start(prompts, 2, 2))
        for step in zip(parents, tokens, strict=True):
            watched.advance(*step)
        norm = interior.norms[-1][0]
        with stock.base_model.get_submodule(norm.name).register_forward_pre_hook(lambda _, x: seen.append(x[0][:, -1])):
            stock(torch.tensor([[*prompts[0], 8, token] for token in tokens[1]]))
    variance = seen[0].var(1, correction=0) if architecture == "gpt2" else seen[0].square().mean(1)
    np.testing.assert_allclose(watched.seen(np.arange(2))[:, -1, 0], (variance + norm.epsilon).sqrt(), rtol=1e-4)


@pytest.mark.parametrize("architecture", ["mixtral", "mamba", "granite"])
def test_blocks_outside_the_rule_are_not_assessed_and_the_other_factors_are(architecture):
    _, _, cells, weights = measured(tiny.engine(architecture))
    assert weights["stages"] is None
    assert len(weights["norms"]) == len(cells[0]["local_norms"][0]) == 3
    assert "local_stages" not in cells[0]


def test_the_corridor_is_the_product_of_its_factors_even_beyond_the_range_of_a_float():
    def width(stages, gap):
        weights = Weights(norms=(1, 1), stages=stages, decoder=2, decoder_least=-1)
        samples = Samples(np.full((3, 2), 100.0), np.full((3, 2), gap), np.full((3, 2), 20 * gap), None, None)
        return corridor(weights, samples, 5, 0.05)[0]

    huge, small = width((400, 300), 10), width((0, 0), 1e-4)
    assert (huge.width.log10.value, huge.width.vacuous) == (pytest.approx(2 - 1 + 2 + 700 + 1), True)
    assert huge.logit_width.log10.value == pytest.approx(2 - 1 + 3 + 700 + math.log10(200))
    assert (small.width.log10.value, small.width.vacuous) == (pytest.approx(-1), False)
    assert dict(width((400, 300), 0.0).width) == {"log10": None, "vacuous": False}
