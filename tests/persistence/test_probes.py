import numpy as np
import pytest
import tiny
import torch
from scipy import stats
from scipy.spatial.distance import jensenshannon
from scipy.special import ndtri

from astray.models.planted import Planted
from astray.persistence.onsets import Path
from astray.persistence.probes import Probes
from astray.persistence.protocol import PersistenceProtocol
from astray.stats import keyed

WORDS, STAY = ("a", "b", "c", "d"), 0.6
BIGRAM = STAY * np.eye(4) + (1 - STAY) / 4
ONSET = jensenshannon(BIGRAM[0], BIGRAM[1]) ** 2


def bigram():
    return Planted("bigram", WORDS, lambda prompt, tail: np.log(BIGRAM[WORDS.index((prompt + tail)[-1])]))


def roll(model, prompts, siblings, **settings):
    probes = Probes(model, PersistenceProtocol(**settings))
    paths = [Path(text, 0, s, model.tokenizer.encode(text).tokens) for text in prompts for s in range(siblings)]
    traces = [probes.run(paths[batch], lambda: None) for batch in probes.batches(paths)]
    return paths, np.concatenate([t.tokens for t in traces]), np.concatenate([t.divergence for t in traces])


def stock_divergence(a, b, temperature):
    return jensenshannon(*((logits.double() / temperature).softmax(0).numpy() for logits in (a, b))) ** 2


def test_a_bigram_forgets_at_once_when_closed_and_geometrically_when_coupled():
    _, _, divergence = roll(bigram(), ["a"], 3000, steps=4)
    np.testing.assert_allclose(divergence[..., 0], ONSET, rtol=1e-5)
    assert not divergence[:, :2, 1:].any()
    np.testing.assert_allclose(divergence[:, 2:].mean((0, 1)), ONSET * STAY ** np.arange(5), atol=0.025 * ONSET)


@pytest.mark.parametrize("coupling", ["maximal", "independent"])
def test_every_open_arm_samples_its_own_law(coupling):
    _, tokens, _ = roll(bigram(), ["a"], 2000, steps=3, coupling=coupling)
    for arm in (0, *range(3, tokens.shape[1])):
        counts = np.zeros((4, 4))
        np.add.at(counts, (tokens[:, arm, :-1] - 1, tokens[:, arm, 1:] - 1), 1)
        assert stats.chisquare(counts, counts.sum(1, keepdims=True) * BIGRAM, ddof=3, axis=None).pvalue > 0.001


def test_the_token_onset_draws_from_the_rest_of_the_distribution():
    _, tokens, _ = roll(bigram(), ["a"], 3000, steps=2)
    baseline, plus = tokens[:, 0, 0] - 1, tokens[:, 1, 0] - 1
    assert (tokens[:, 1:, 0] != tokens[:, :1, 0]).all()
    assert (baseline == 0).mean() == pytest.approx(0.7, abs=0.03)
    assert (plus[baseline == 1] == 0).mean() == pytest.approx(0.7 / 0.9, abs=0.06)


def test_independent_draws_part_even_the_unperturbed_control():
    _, _, divergence = roll(bigram(), ["a"], 3000, steps=2, coupling="independent", control_every=1)
    control = divergence[:, 4].mean(0)
    assert control[:2] == pytest.approx([0, ONSET * (1 - BIGRAM[0] @ BIGRAM[0])], abs=0.03 * ONSET)


@pytest.mark.parametrize("architecture", ["gpt2", "gemma3_text"])
@pytest.mark.parametrize("coupling", ["maximal", "independent"])
def test_every_divergence_equals_stock_transformers_on_the_logged_tokens(architecture, coupling):
    stock = tiny.module(architecture)
    paths, tokens, found = roll(
        tiny.engine(architecture), ["Hi", "A longer one"], 2, steps=3, temperature=1.3, coupling=coupling
    )
    for path, arm, t in np.ndindex(found.shape):
        texts = (paths[path].prompt + tuple(tokens[path, a, : t + 1]) for a in (0, arm + 1))
        expected = stock_divergence(*(tiny.stock_logits(stock, text) for text in texts), 1.3)
        assert found[path, arm, t] == pytest.approx(expected, rel=2e-3, abs=1e-9)


@torch.inference_mode()
def test_the_embedding_onset_equals_a_nudge_to_stock_transformers():
    stock = tiny.module()
    (path,), tokens, found = roll(tiny.engine(), ["Once"], 1, steps=2, onset="embedding", nudge=0.2)
    direction = torch.tensor(ndtri(keyed.uniforms(32, 0, "Once", 0, 0, "direction")), dtype=torch.float32)
    direction = torch.nn.functional.normalize(direction - direction.mean(), dim=0)
    embeddings = stock.get_input_embeddings()(torch.tensor([*path.prompt, *tokens[0, 0, 1:]]))
    last, baseline = len(path.prompt) - 1, stock(inputs_embeds=embeddings[None]).logits[0]
    for arm, sign in enumerate((1, -1)):
        nudged = embeddings.clone()
        nudged[last] += sign * 0.2 * embeddings[last].norm() * direction
        logits = stock(inputs_embeds=nudged[None]).logits[0]
        expected = [stock_divergence(baseline[last + t], logits[last + t], 1) for t in range(3)]
        assert found[0, arm] == pytest.approx(expected, rel=2e-3)


def test_the_two_arms_are_exchangeable():
    _, _, divergence = roll(tiny.engine(), ["One", "Two"], 1500, steps=3)
    assert stats.ttest_rel(divergence[:, [0, 2]], divergence[:, [1, 3]]).pvalue.min() > 0.002


def test_paths_do_not_depend_on_batch_size_or_on_other_prompts():
    model = tiny.engine()
    _, tokens, divergence = roll(model, ["One", "Another", "A third one"], 4, steps=5)
    model.most_rows = 15
    _, again, divergence_again = roll(model, ["Another", "A third one"], 4, steps=5)
    assert (tokens[4:] == again).all()
    np.testing.assert_allclose(divergence[4:], divergence_again, rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize("architecture", ["gpt2", "gemma2"])  # the shared cache, and the model's own
def test_the_answer_onset_equals_stock_transformers_after_the_two_answers(architecture):
    stock, model = tiny.module(architecture), tiny.engine(architecture)
    right, wrong = (model.tokenizer.encode(f"Where? {answer}").tokens for answer in ("Rome", "In Paris"))
    paths = [Path("q", 0, sibling, right, wrong) for sibling in range(3)]
    tokens, found, noise = Probes(model, PersistenceProtocol(onset="answer", steps=3)).run(paths, lambda: None)
    for path, arm, t in np.ndindex(found.shape):
        texts = right + tuple(tokens[path, 0, 1 : t + 1]), wrong + tuple(tokens[path, arm + 1, 1 : t + 1])
        expected = stock_divergence(*(tiny.stock_logits(stock, text) for text in texts), 1)
        assert found[path, arm, t] == pytest.approx(expected, rel=2e-3, abs=1e-9)
    assert max(noise[0]) < 1e-9
