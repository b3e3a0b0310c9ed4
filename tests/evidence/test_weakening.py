import re
from collections.abc import Sequence
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astray.base import InputError
from astray.evidence.weakening import survived, weaken
from astray.inputs.items import Question

GRID = (1, 0.75, 0.5, 0.25, 0)
UNITS = ("words", "tokens", "sentences", "passages", "keep-start", "keep-end")


def ask(*passages, answers=("Paris",), **fields):
    return Question(**{"id": "q", "question": "Where?"} | fields, passages=passages, answers=answers)


def numbered(count, prefix="w"):
    return " ".join(f"{prefix}{at}" for at in range(count))


def pairs(text):
    return [(at, min(at + 2, len(text))) for at in range(0, len(text), 2)]


def units(text, unit, count):
    """Every unit, seen alone at the lowest level of many seeds."""
    return {weaken(ask(text), [1 / count], unit, seed=seed)[0] for seed in range(15 * count)}


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 40), st.lists(st.floats(0, 1), min_size=2, max_size=5), st.integers(0, 99))
def test_levels_are_nested_ordered_and_counted(count, grid, seed):
    text, grid = numbered(count), sorted(grid)
    levels = [level.split() for level in weaken(ask(text), grid, "words", seed=seed)]
    assert [len(level) for level in levels] == [round(level * count) for level in grid]
    assert all(set(less) <= set(more) for less, more in pairwise(levels))
    assert all(level == [word for word in text.split() if word in level] for level in levels)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("aB1.“ \n北京𠮷😀กา"), min_size=1, max_size=3), st.sampled_from(UNITS))
def test_the_ends_of_the_grid_are_everything_and_nothing(passages, unit):
    full, most, none = weaken(ask(*passages), [1, 0.9999, 0], unit, seed=0, token_spans=pairs)
    assert full == "\n\n".join(passages)
    assert most == full.strip()
    assert not (none.replace("_", "").strip() if unit == "tokens" else none)


def test_the_order_depends_on_seed_and_evidence_alone():
    text = numbered(30)
    first = weaken(ask(text), GRID, "words", seed=1)
    assert weaken(ask(text, id="other", question="When?"), [0.5], "words", seed=1) == [first[2]]
    assert weaken(ask(text), GRID, "words", seed=2) != first


def test_truncation():
    question = ask("one two, three four.")
    assert weaken(question, [0.5, 0.25], "keep-start", seed=0) == ["one two,", "one"]
    assert weaken(question, [0.5, 0.25], "keep-end", seed=0) == ["three four.", "four."]


def test_paragraph_breaks_survive():
    question = ask(numbered(10, "a"), numbered(10, "b"))
    for seed in range(10):
        [text] = weaken(question, [0.6], "words", seed=seed)
        assert re.fullmatch(r"a\d( a\d)*\n\nb\d( b\d)*", text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("😀 𠮷 “北京”是中国的首都。", {"😀", "𠮷", "“北京”", "是", "中国", "的", "首都。"}),
        ("COVID-19的温度-3.5度", {"COVID-19", "的", "温度", "-3.5", "度"}),
        ("東京で食べる", {"東京", "で", "食べる"}),
        ("แมวกินปลา", {"แมว", "กิน", "ปลา"}),
    ],
)
def test_unspaced_scripts_split_into_words(text, expected):
    assert units(text, "words", len(expected)) == expected


@pytest.mark.parametrize(("left", "right"), [("12", "34"), ("ab", "cd"), ("三", "五")])
def test_dropping_never_glues(left, right):
    seen = {weaken(ask(f"{left}或者{right}"), [2 / 3], "words", seed=seed)[0] for seed in range(30)}
    assert seen == {f"{left}或者", f"或者{right}", f"{left} {right}"}


def test_sentences_mind_abbreviations():
    sentences = [
        "Dr. Vale met 😀 J. K. Orr of the U.S. Navy on Jan. 5 in St. Ives.",
        "It was in World War I.",
        "Ships were\nscarce.",
        "Am 3. Mai kam z. B. Regen.",
        "北京很大。",
    ]
    assert units(" ".join(sentences), "sentences", 5) == set(sentences)


def test_passages_stay_whole():
    passages = ("One.\n\nStill one.", "Two.")
    seen = {weaken(ask(*passages), [0.5], "passages", seed=seed)[0] for seed in range(20)}
    assert seen == set(passages)


def test_tokens_are_masked_in_place():
    spans = [(0, 0), (0, 3), (3, 5), (5, 8), (8, 10), (9, 10), (9, 10)]  # 京 is three byte tokens
    question = ask("Paris is 京")
    levels = weaken(question, GRID, "tokens", seed=0, token_spans=lambda _: spans)
    assert [level.count("_") for level in levels] == [0, 1, 2, 3, 4]
    assert all(re.fullmatch("(Par|_)(is|_) (is|_) (京|_)", level) for level in levels)


def test_distractors_take_the_same_place_at_every_level():
    text = numbered(12)
    pool = [text, "They met in Paris.", " ", numbered(5, "x"), numbered(4, "y")]
    levels = [level.split() for level in weaken(ask(text), GRID, "words", seed=3, distractors=pool)]
    plain = weaken(ask(text), GRID, "words", seed=3)
    assert {word[0] for word in levels[-1]} == {"x", "y"}
    for level, kept in zip(levels, plain, strict=True):
        sides = zip(text.split(), levels[-1], strict=True)
        assert level == [own if own in kept.split() else foreign for own, foreign in sides]


def test_distractors_are_of_the_same_kind():
    pool = ["Rain fell. Wind blew."]
    assert weaken(ask("One. Two."), [0], "sentences", seed=0, distractors=pool) == pool
    assert weaken(ask("One.", "Two."), [0], "passages", seed=0, distractors=pool) == ["\n\n".join(pool * 2)]


def test_a_large_pool_is_not_read_through():
    class Pool(Sequence):
        reads = 0

        def __len__(self):
            return 100_000

        def __getitem__(self, at):
            self.reads += 1
            return f"Passage {at}."

    pool = Pool()
    [text] = weaken(ask("One.", "Two.", "Three."), [0], "passages", seed=0, distractors=pool)
    assert pool.reads == len(set(text.split("\n\n"))) == 3


@pytest.mark.parametrize(
    ("grid", "unit", "pool", "message"),
    [
        ([0.5], "words", ["Own text.", "It is Paris."], "no distractor"),
        ([1.5], "words", [], "between 0 and 1"),
        ([0.5], "tokens", [], "tokenizer"),
        ([0.5], "lines", [], "Unknown weakening unit"),
    ],
)
def test_unusable_requests_are_refused(grid, unit, pool, message):
    with pytest.raises(InputError, match=message):
        weaken(ask("Own text."), grid, unit, seed=0, distractors=pool)


def test_survival_is_read_from_the_realised_text():
    question = ask("Paris grew. Parisians love Paris.")
    assert survived(question, "love Paris.") is True
    assert survived(question, "grew. Parisians love") is False
    assert survived(question, "") is False


def test_survival_needs_every_supporting_sentence():
    facts = ("Orr was born there.", " It is Paris.")
    question = ask("".join(facts), answers=("yes",), choices=("yes", "no"), supporting=facts)
    assert survived(question, "Orr was born there.\n\nIt is Paris.") is True
    assert survived(question, "It is Paris.") is False


@pytest.mark.parametrize(
    "fields",
    [{"answers": ()}, {"answers": ("Lyon",)}, {"answers": ("no",)}, {"choices": ("Paris", "Lyon")}],
)
def test_survival_is_not_assessed_where_the_text_cannot_tell(fields):
    assert survived(ask("Paris has no port.", **fields), "Paris has no port.") is None
