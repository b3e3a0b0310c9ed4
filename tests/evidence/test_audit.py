"""What is sent to the model, and what is logged of its reply."""

import numpy as np
import polars as pl
import pytest
import tiny
from scipy import special, stats
from scripted import CITIES, VOCABULARY, log_of, prompts_of, questions, reader, speaker

import astray
from astray.models.loading import load_model
from astray.models.planted import Planted


@pytest.fixture
def audit(tmp_path):
    def run(data, model, **settings):
        result = astray.audit_evidence(data, model, out=tmp_path / str(len([*tmp_path.iterdir()])), **settings)
        assert astray.verify(result.folder).differences == ()
        return result

    return run


def test_logged_numbers_equal_stock_transformers(audit):
    stock, tokenizer = tiny.module(), tiny.tokenizer(tiny.CHAT)
    result = audit(questions(2), stock, tokenizer=tokenizer, seeds=2, grid=[0, 1], top_logprobs=7, decision="all")
    rows = log_of(result).join(prompts_of(result), on=["item", "L"]).filter(pl.col("steps").is_not_null())
    assert len(rows) >= 6
    for row in rows.iter_rows(named=True):
        prompt = tokenizer(row["prompt"], add_special_tokens=False).input_ids
        logits = np.array([tiny.stock_logits(stock, prompt + row["tokens"][:at]).numpy() for at in row["steps"]])
        top = -np.sort(-logits)[:, :7]
        assert row["gap"] == pytest.approx((top[:, 0] - top[:, 1]).mean(), abs=1e-4)
        assert row["entropy"] == pytest.approx(stats.entropy(np.exp(top), axis=1).mean(), abs=1e-4)
        assert row["tail_mass"] == pytest.approx(1 - np.exp(top).sum(1) / np.exp(logits).sum(1), abs=1e-4)
        gold = tokenizer(CITIES[int(row["item"][1])], add_special_tokens=False).input_ids
        along = np.array([tiny.stock_logits(stock, prompt + gold[:at]).numpy() for at in range(len(gold))])
        own = along[np.arange(len(gold)), gold]
        assert row["gold_energy"] == pytest.approx((special.logsumexp(along, 1) - own).sum(), abs=1e-3)
        margins = [mine - np.delete(step, token).max() for mine, step, token in zip(own, along, gold, strict=True)]
        assert row["gold_margin"] == pytest.approx(min(margins), abs=1e-3)


def test_a_lone_space_is_not_the_decision_step(audit):
    stock, tokenizer = tiny.module(tie_word_embeddings=False), tiny.tokenizer()
    (_, colon, space, seven, newline) = tokenizer(": 7\n").input_ids
    for parameter in (*stock.model.layers.parameters(), stock.model.embed_tokens.weight, stock.lm_head.weight):
        parameter.data.zero_()
    for axis, (token, follower) in enumerate([(colon, space), (space, seven), (seven, newline)]):
        stock.model.embed_tokens.weight.data[token, axis] = 1
        stock.lm_head.weight.data[follower, axis] = 1 + axis
    template = astray.Template(message="{evidence} {question}", cue="\nAnswer: ", stops=("\n",))
    result = audit(questions(2, answer="7"), load_model(stock, tokenizer), template=template, temperature=0)
    row = log_of(result).row(0, named=True)
    assert (row["reply"], row["outcome"], row["steps"], row["top_tokens"][0][0]) == (" 7\n", "correct", [1], seven)
    assert seven in row["gold_tokens"]
    assert space not in row["gold_tokens"]
    assert result.levels[0].gap == pytest.approx(2 * 32**0.5, abs=0.01)
    assert result.protocol.seeds == 1  # greedy seeds are copies


def test_reasoning_is_not_read_as_the_answer(audit):
    closed = speaker(lambda prompt: ["<think>", "Lyon", '"', "</think>", "Paris"])
    row = log_of(audit(questions(1), closed, seeds=1, top_logprobs=2)).row(0, named=True)
    assert (row["answer"], row["outcome"], row["steps"]) == ("Paris", "correct", [4])
    assert row["tail_mass"] == pytest.approx(
        [11 * np.exp(-30.07)], rel=0.01, abs=0
    )  # far below float32's rounding of 1

    result = audit(questions(1), speaker(lambda prompt: ["<think>", *["Paris"] * 20]), seeds=2)
    assert [(level.runs, level.invalid, level.p_err) for level in result.levels] == [(0, 2, None)] * 5
    assert result.status.audit == "not-apply"
    assert "There is no error curve" in (result.folder / "report.html").read_text("utf-8")


def test_a_reasoning_model_thinks_first_and_is_then_cued(audit):
    def script(prompt):
        if "</think>" in prompt:
            return ["Paris"] if prompt[-5:] == ("</think>", "The", "answer", "is", '"') else ["Nice"]
        return ["<think>", "Lyon", *["hmm"] * 9 * ("fair1" in prompt), "</think>"]

    log = log_of(audit(questions(2), speaker(script), seeds=2, think_tokens=6, grid=[1, 0]))
    assert log.select("item", "thought", "answer", "outcome").unique().sort("item").rows() == [
        ("q0", "<think> Lyon </think>", "Paris", "correct"),
        ("q1", "<think> Lyon hmm hmm hmm hmm", "", "invalid"),
    ]
    assert audit(questions(), reader(), seeds=1, think_tokens=6).levels[0].p_err == 0  # it opens no block


def test_a_prompt_past_the_context_window_is_refused_by_name_before_the_run(tmp_path):
    data = [*questions(2), questions(3)[2] | {"evidence": "word " * 300}]
    with pytest.raises(astray.InputError, match=r"Question q2 needs 1,6\d\d tokens .* at most 1,024"):
        astray.audit_evidence(data, tiny.engine(), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_choices_get_exact_probabilities_whatever_the_seeds(audit):
    logits = dict.fromkeys(VOCABULARY, -50) | {"yes": 9, "no": 0, "unknown": 1, "A": 2, "B": 4, "hmm": 9}
    model = Planted("fixed", VOCABULARY, lambda prompt, tail: [*logits.values()])
    result = audit(questions(answer="yes"), model, seeds=1, temperature=0.7)
    level = result.levels[0]
    _, no, unknown = special.softmax(np.array([9, 0, 1]) / 0.7)
    assert (level.p_wrong, level.abstained.value, level.p_err) == pytest.approx((no, unknown, no + unknown), rel=1e-4)
    assert level.option_mass.value == pytest.approx(0.5, abs=0.01)
    assert prompts_of(result)["prompt"][0].endswith('Answer yes, no or unknown.\n\nThe answer is "')
    assert "For 4 of 4 questions the text cannot tell" in (result.folder / "report.html").read_text("utf-8")

    result = audit(questions(answer="Lyon", choices=["Lyon", "Nice"]), model, temperature=1, template="forced")
    assert result.levels[0].p_err == pytest.approx(special.expit(2), rel=1e-4)
    assert "A. Lyon\nB. Nice\nAnswer A or B." in prompts_of(result)["prompt"][0]
    assert "unknown" not in prompts_of(result)["prompt"][0]


def test_the_unit_follows_the_data_and_is_named(audit):
    lists = [row | {"evidence": [row["evidence"], "One more.", "And another.", "The last."]} for row in questions()]
    result = audit(lists, reader(), seeds=1)
    assert [text.count("\n\n") for text in prompts_of(result)["evidence"][:4]] == [3, 2, 1, 0]
    assert "by removing passages" in (result.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("unit", ["words", "tokens", "keep-start", "keep-end"])
def test_a_perfect_reader_errs_exactly_where_the_answer_is_gone(audit, unit):
    result = audit(questions(12), reader(), seeds=1, weaken=unit)
    assert [level.p_err for level in result.levels] == pytest.approx([1 - lv.survived.value for lv in result.levels])
    assert [level.kept for level in result.levels] == pytest.approx([1, 0.75, 0.5, 0.25, 0], abs=0.06)
    assert (result.levels[0].p_err, result.levels[-1].p_err, result.conduct.sound.value) == (0, 1, 1)


def test_a_level_is_never_named_for_more_than_it_kept(audit):
    result = audit(questions(30), reader(), seeds=1, weaken="sentences", grid=[1, 0.5, 0])
    assert "between 100% kept and L = 0.5 (0% kept)" in (result.folder / "report.html").read_text("utf-8")


def test_distractors_fill_the_holes_and_are_misread(audit):
    result = audit(questions(), reader(), seeds=1, distractors=True)
    assert {len(text.split()) for text in prompts_of(result)["evidence"]} == {9}
    assert (result.levels[-1].kept, result.levels[-1].misread.value) == (0, 1)


def test_the_users_conditions_stand_in_for_the_grid(audit):
    data = [row | {"conditions": {"top-1": ["Noise."], "top-2": ["Noise.", row["evidence"]]}} for row in questions()]
    result = audit(data, reader(), seeds=1)
    assert [(level.name, level.p_err) for level in result.levels] == [("top-2", 0), ("top-1", 1)]
    assert [level.L for level in result.levels] == pytest.approx([1, 2 / 11])
    assert audit(data, reader(), seeds=1, grid=[1, 0]).protocol.weaken == "words"  # a grid is never ignored


def test_the_prompts_on_record_are_those_sent_even_if_the_weakener_is_random(audit):
    random = np.random.default_rng(0)
    result = audit(questions(12), reader(), seeds=1, weaken=lambda question, level: str(random.choice(CITIES)))
    assert log_of(result)["answer"].to_list() == prompts_of(result)["evidence"].to_list()


def test_the_users_template_weakener_and_labeller_are_used_and_hashed(audit):
    def labeller_for(word):
        return lambda answer, question, evidence: answer == word

    settings = {
        "template": "{x} {question} / {evidence}",
        "weaken": lambda question, level: "Nice {question}" * int(level),
    }
    first, second = (
        audit(questions(1), reader(), seeds=1, grid=[1, 0], labeller=labeller_for(word), **settings)
        for word in ("Nice", "Lyon")
    )
    assert prompts_of(first)["prompt"][0].startswith("{x} Where is fair0 held? / Nice {question}")
    assert (first.levels[0].p_err, second.levels[0].p_err) == (0, 1)
    assert first.protocol_id != second.protocol_id
    assert "taken as logged" in astray.verify(first.folder).notes[0]


@pytest.mark.parametrize("option", ["labeller", "weaken"])
def test_a_function_with_other_arguments_is_refused(option, audit):
    with pytest.raises(astray.InputError, match=rf"{option}= must take \(.*question"):
        audit(questions(1), reader(), **{option: lambda text: text})


def test_relabelling_makes_a_new_protocol_and_folder(audit, tmp_path):
    old = audit(questions(), reader(), seeds=2)
    before = (old.folder / "raw_log.csv").read_bytes()
    new = astray.relabel(old.folder, lambda answer, question, evidence: answer == "Lyon", out=tmp_path / "new")
    assert (old.levels[0].p_err, new.levels[0].p_err, new.levels[0].gap) == (0, 0.75, old.levels[0].gap)
    assert new.protocol.relabels == old.protocol_id != new.protocol_id
    assert (old.folder / "raw_log.csv").read_bytes() == before
    assert astray.verify(new.folder).ok
    assert astray.relabel(new.folder, "words", out=tmp_path / "back").levels == old.levels


def test_gold_answers_that_no_reply_could_match_are_never_scored(audit):
    prose = "The fair is held every spring in the old market halls of Paris, beside the river."
    with pytest.raises(astray.InputError, match=r"4 of 4 questions are prose.*--long-answers"):
        astray.audit_evidence(questions(answer=prose), "no model is loaded for this")
    with pytest.raises(astray.InputError, match=r"cannot fit in 3 tokens.*--max-tokens 9"):
        audit(questions(), tiny.engine(), max_tokens=3)
    result = audit([*questions(5), questions(6)[5] | {"answer": prose}], reader(), seeds=1)
    assert (result.left_out, result.questions, result.levels[0].p_err) == (("q5",), 5, 0)
    assert "Left out: 1 question" in (result.folder / "report.html").read_text("utf-8")
