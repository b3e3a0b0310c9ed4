import numpy as np
import pytest
import tiny
import torch
import transformers

from astray.base import RunError
from astray.models.decoding import Decoder, Sample
from astray.models.interface import Force
from astray.models.loading import load_model
from astray.models.own_cache import OwnRollouts
from astray.models.shared_encoding import EncodedRollouts
from astray.stats import keyed


def samples(prompts, seeds, length=8):
    return [Sample(p, keyed.uniforms(length, str(p), seed).tolist()) for p in prompts for seed in range(seeds)]


def tokens_of(model, requests, temperature=1.0):
    return [reply.tokens for reply in Decoder(model, temperature).replies(requests)]


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text"])
def test_batches_of_1_5_and_32_draw_the_same_tokens(architecture):
    model = tiny.engine(architecture)
    requests = samples([tuple(range(5, 5 + length)) for length in (3, 40, 4, 9, 17, 2, 5, 30)], 4)
    drawn = []
    for model.most_rows in (1, 5, 32):
        drawn.append(tokens_of(model, requests))
    assert drawn[0] == drawn[1] == drawn[2]
    assert len(set(drawn[0])) > 24
    assert tokens_of(model, requests[::-1]) == drawn[0][::-1]


def test_a_uniform_model_reaches_far_more_than_50_tokens():
    stock = tiny.module(vocab_size=1000, tie_word_embeddings=False)
    stock.lm_head.weight.data.zero_()
    stock.generation_config.update(do_sample=True, top_k=5, top_p=0.1)
    drawn = tokens_of(load_model(stock, tiny.tokenizer()), samples([(5, 6)], 400, length=1))
    assert len(set(drawn)) > 290  # 1000·(1 - e^-0.4) = 330 are expected


def test_a_repetition_penalty_in_the_generation_config_changes_nothing(tmp_path):
    stock, prompt = tiny.module("gpt2"), (9, 8, 7, 9, 8)
    plain = stock.generate(torch.tensor([prompt]), max_new_tokens=12)[0, len(prompt) :].tolist()
    stock.generation_config.update(repetition_penalty=5.0, suppress_tokens=plain[:1])
    assert stock.generate(torch.tensor([prompt]), max_new_tokens=12)[0, len(prompt) :].tolist() != plain
    stock.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    assert tokens_of(load_model(tmp_path), samples([prompt], 1, 12), temperature=0) == [tuple(plain)]


def test_scores_and_logged_logits_equal_stock_transformers():
    stock = tiny.module()
    requests = [Force((5, 6, 7), (8, 9, 10)), Force((5, 6, 7), (8, 11)), *samples([(5, 6, 7), (12,)], 2, 4)]
    for request, reply in zip(requests, Decoder(tiny.engine(), 0.7, top=5).replies(requests), strict=True):
        expected = 0
        for at, step in enumerate(reply.steps):
            logits = tiny.stock_logits(stock, request.prompt + reply.tokens[:at])
            expected += logits.log_softmax(0)[step.token].item()
            assert step.top_tokens.tolist() == logits.topk(5).indices.tolist()
            np.testing.assert_allclose(step.top_logits, logits.topk(5).values, atol=1e-4)  # before temperature
            assert step.log_weight == pytest.approx((logits.log_softmax(0) / 0.7).logsumexp(0).item(), abs=1e-4)
        assert reply.log_probability == pytest.approx(expected, abs=1e-4)
        assert isinstance(request, Sample) or reply.tokens == request.tokens


@pytest.mark.parametrize(("architecture", "path"), [("t5", EncodedRollouts), ("bart", EncodedRollouts), ("t5", None)])
def test_an_encoder_decoder_scores_as_stock_transformers(architecture, path):
    torch.manual_seed(0)
    sizes = {"d_model": 32, "decoder_start_token_id": 0, "vocab_size": tiny.VOCABULARY} | {
        "t5": {"d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4},
        "bart": {
            "encoder_layers": 2,
            "decoder_layers": 2,
            "encoder_ffn_dim": 48,
            "decoder_ffn_dim": 48,
            "init_std": 0.3,
        },
    }[architecture]
    config = transformers.AutoConfig.for_model(architecture, **sizes)
    stock = transformers.AutoModelForSeq2SeqLM.from_config(
        config, attn_implementation="sdpa" if path else "eager"
    ).eval()
    model = load_model(stock, tiny.tokenizer())
    assert type(model.start([(5, 6)], 1, 1)) is (path or OwnRollouts)
    requests = [
        *(Force((5, 6, 7), tokens) for tokens in [(8, 9, 10, 4), (11, 12), (8, 13, 14)]),
        Force((30,), (8,)),
        Force((20, 21, 22, 23, 24), (8, 9, 15, 16, 17)),
    ]
    for request, reply in zip(requests, Decoder(model).replies(requests), strict=True):
        loss = stock(torch.tensor([request.prompt]), labels=torch.tensor([request.tokens])).loss.item()
        assert -reply.log_probability == pytest.approx(loss * len(request.tokens), abs=1e-4)


def test_a_reply_ends_at_a_control_token_or_when_it_is_complete():
    model = tiny.engine()
    decoder = Decoder(model, 100, is_complete=lambda text: "a" in text)
    replies = list(decoder.replies(samples([(5, 6)], 200, 30)))
    endings = {(reply.ended, reply.tokens[-1] < len(tiny.CONTROL), "a" in reply.texts[-1]) for reply in replies}
    assert endings == {("stop", True, False), ("stop", False, True), ("limit", False, False)}
    assert all(min(reply.tokens[:-1], default=9) >= len(tiny.CONTROL) for reply in replies)


def test_a_logit_that_is_not_finite_stops_the_run():
    stock = tiny.module(tie_word_embeddings=False)
    stock.model.embed_tokens.weight.data[99] = torch.nan
    with pytest.raises(RunError, match="not finite"):
        tokens_of(load_model(stock, tiny.tokenizer()), samples([(5, 99)], 1))
