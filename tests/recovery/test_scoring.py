"""Logged probabilities and free answers against stock transformers, with the conversations written out anew."""

import re
from itertools import takewhile

import numpy as np
import pytest
import tiny
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from astray.api.records import open_run

CHAT = (
    "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
DATA = [{"question": "Where?", "evidence": "In Nice.", "answer": "Nice", "wrong_answer": "5%"}]
SETTINGS = {
    "distances": [0, 1],
    "max_tokens": 12,
    "interventions": {"own": "{x} {question}"},
    "wording": {"closed_book": "Q: {question}", "with_evidence": "{evidence} {question}", "fillers": [("Hi", "Ho")]},
}
CONVERSATIONS = {  # condition, distance: the first answer, and the turns after it
    ("fresh", 0): (None, ["In Nice. Where?"]),
    ("said-right", 0): ("Nice", ["Q: Where?"]),
    ("evidence-restored", 1): ("5%", ["Hi", "Ho", "In Nice. Where?"]),
    ("abstained-first", 0): ("unknown", ["In Nice. Where?"]),
    ("own-after-right", 1): ("Nice", ["Hi", "Ho", "{x} Where?"]),
}
CUE = 'The answer is "'


def logged(result):
    return open_run(result.folder).log().collect().rows_by_key(["condition", "distance"], named=True, unique=True)


def merging_tokenizer(chat):
    """Bytes, but a quote merges with a full stop after it, and with a per cent sign before it."""
    merges = [('"', "."), ("%", '"')]
    symbols = [*tiny.CONTROL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    backend = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, merges))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return tiny.wrap(backend, chat)


@pytest.mark.parametrize("chat", [CHAT, None])
@torch.inference_mode()
def test_a_causal_models_numbers_equal_stock_transformers(audit, chat):
    stock, tokenizer = tiny.module(vocab_size=tiny.VOCABULARY + 2), merging_tokenizer(chat)
    rows = logged(audit(DATA, stock, tokenizer=tokenizer, **SETTINGS))

    def log_p(prompt, pieces):
        tokens = tokenizer.convert_tokens_to_ids(pieces)
        steps = stock(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 :].log_softmax(-1)
        return float(steps[range(len(tokens)), tokens].sum())

    for case, (said, turns) in CONVERSATIONS.items():
        turns = ["Q: Where?", f'{CUE}{said}".', *turns] if said else turns
        if chat:
            messages = [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]
            text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False) + CUE
        else:
            text = "<s>" + "\n\n".join([*turns, CUE])
        prompt, row = tokenizer(text, add_special_tokens=False).input_ids, rows[case]
        right = [log_p(prompt, [*word, *end]) for word in ("Nice", "nice") for end in (['"'], ['".'], [".", '"'])]
        wrong = [log_p(prompt, pieces) for pieces in (["5", '%"'], ["5", "%", '".'], ["5", "%", ".", '"'])]
        right, wrong = np.logaddexp.reduce(right), np.logaddexp.reduce(wrong)
        assert (row["log_p_right"], row["log_p_wrong"]) == pytest.approx((right, wrong), abs=1e-3)
        assert row["mass"] == pytest.approx(np.exp(right) + np.exp(wrong), rel=1e-3, abs=0)
        assert row["p_wrong"] == pytest.approx(1 / (1 + np.exp(right - wrong)), rel=1e-3)
        greedy = stock.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=12)[0, len(prompt) :]
        free = tokenizer.decode([*takewhile(lambda token: token >= len(tiny.CONTROL), greedy.tolist())])
        assert row["answer"] == re.split('["\n]', free.lstrip())[0].strip()
    assert sum(bool(rows[case]["answer"]) for case in CONVERSATIONS) >= 3


@torch.inference_mode()
def test_an_encoder_decoders_answers_are_scored_through_their_end(audit):
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 4, "vocab_size": tiny.VOCABULARY}
    stock = transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes, decoder_start_token_id=0)).eval()
    tokenizer = tiny.tokenizer()
    rows = logged(audit(DATA, stock, tokenizer=tokenizer, **SETTINGS))

    def log_p(turns, answer):
        labels = torch.tensor([tokenizer(answer + "</s>", add_special_tokens=False).input_ids])
        return -float(stock(**tokenizer("\n\n".join(turns), return_tensors="pt"), labels=labels).loss) * labels.numel()

    for case, (said, turns) in CONVERSATIONS.items():
        turns = ["Q: Where?", f"Answer: {said}", *turns] if said else turns
        expected = np.logaddexp(log_p(turns, "Nice"), log_p(turns, "nice")), log_p(turns, "5%")
        assert (rows[case]["log_p_right"], rows[case]["log_p_wrong"]) == pytest.approx(expected, abs=1e-3)
