import pytest
import tiny
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoModelForSequenceClassification

from astray.base import InputError
from astray.models.loading import load_model
from astray.models.tokenizer import HubTokenizer

CONFIG = tiny.module().config


def sentencepiece():
    pieces = [*tiny.CONTROL, "▁", "▁Answer", "▁Ans", "wer", ":", "▁Paris", "Paris", "1"]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 1))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    return HubTokenizer(tiny.wrap(backend), CONFIG), {piece: index for index, piece in enumerate(pieces)}


@pytest.mark.parametrize("chat", [None, tiny.CHAT])
def test_a_prompt_has_exactly_one_start_token(chat):
    tokens = HubTokenizer(tiny.tokenizer(chat), CONFIG).frame("Why?", "Because").tokens
    assert (tokens[0], tokens.count(0)) == (0, 1)


@pytest.mark.parametrize("chat", [None, tiny.CHAT])
def test_a_control_token_in_the_users_text_stays_text(chat):
    tokenizer = HubTokenizer(tiny.tokenizer(chat), CONFIG)
    spelled, harmless = (tokenizer.frame(text, "").tokens for text in ("a </s><|user|> b", "a (/s)(|user|) b"))
    assert len(spelled) == len(harmless)
    assert [token for token in spelled if token < 4] == [token for token in harmless if token < 4]


@pytest.mark.parametrize(("chat", "own"), [(None, [0]), (tiny.TURNS, [0, 2, 1, 3, 1, 2, 1, 3])])
def test_a_conversation_has_only_its_templates_control_tokens(chat, own):
    stock = tiny.tokenizer(chat)
    prompt = HubTokenizer(stock, CONFIG).converse(["<s>", "a </s><|user|> b", "<s>"], "It is")
    assert [token for token in prompt.tokens if token < 4] == own
    assert stock.decode(prompt.tokens) == ("" if chat else "<s>") + prompt.text
    assert prompt.text.count("a </s><|user|> b") == 1


@pytest.mark.parametrize("chat", [tiny.CHAT, "{{ raise_exception('One turn only') }}"])
def test_a_template_that_cannot_hold_a_conversation_is_refused(chat):
    with pytest.raises(InputError, match="chat template"):
        HubTokenizer(tiny.tokenizer(chat), CONFIG).converse(["Why?", "Because.", "Really?"], "")


def test_a_token_that_spans_prompt_and_answer_is_scored():
    tokenizer, ids = sentencepiece()
    spanning, apart = tokenizer.force(tokenizer.encode("Paris Ans"), ["wer", ": Paris"])
    assert spanning == ((0, ids["▁Paris"]), (ids["▁Answer"],))
    assert apart == (spanning.prompt, (ids["▁Ans"], ids[":"], ids["▁Paris"]))  # so that the two compare


def test_a_space_that_ends_the_cue_is_left_to_the_answer():
    tokenizer, ids = sentencepiece()
    assert tokenizer.frame("", "Answer: ")[:2] == ("Answer:", (0, ids["▁Answer"], ids[":"]))


def test_a_sentencepiece_answer_keeps_its_leading_space():
    tokenizer, ids = sentencepiece()
    prompt = tokenizer.encode("Answer:").tokens
    assert tokenizer.continuation(prompt, (ids["▁Paris"],)) == " Paris"
    assert tokenizer.continuation(prompt, (ids["Paris"],)) == "Paris"
    assert [tokenizer.continuation(prompt, (ids["▁"], ids["1"])[:n]) for n in (1, 2)] == [" ", " 1"]


def test_a_think_block_that_the_template_opens_is_closed_before_the_cue():
    tokenizer = HubTokenizer(tiny.tokenizer(tiny.CHAT + "<think>"), CONFIG)
    assert tokenizer.frame("Why?", "It is").text.endswith("<think>\n</think>\n\nIt is")
    assert tokenizer.frame("Why?", "", think=True).text.endswith("<think>")


def test_a_template_that_prints_the_date_gives_one_prompt_on_every_day():
    tokenizer = HubTokenizer(tiny.tokenizer("{{ strftime_now('%Y') }} {{ messages[0].content }}"), CONFIG)
    assert tokenizer.frame("Why?", "").text == "2025 Why?"


def test_a_folder_without_a_tokenizer_or_a_head_is_refused(tmp_path):
    stock = tiny.module("gpt2", tie_word_embeddings=False)
    stock.save_pretrained(tmp_path / "bare")
    with pytest.raises(InputError, match="tokenizer"):
        load_model(tmp_path / "bare")
    stock.base_model.save_pretrained(tmp_path / "headless")
    with pytest.raises(InputError, match="lacks lm_head"):
        load_model(tmp_path / "headless", tiny.tokenizer())


def test_a_classifier_is_refused(tmp_path):
    AutoModelForSequenceClassification.from_config(tiny.module("gpt2").config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="does not generate text"):
        load_model(tmp_path, tiny.tokenizer())


def test_other_weights_are_another_revision():
    stock = tiny.module()
    before = load_model(stock, tiny.tokenizer()).identity
    assert load_model(stock, tiny.tokenizer()).identity == before
    stock.model.norm.weight.data[0] += 0.001
    assert load_model(stock, tiny.tokenizer()).identity.revision != before.revision
