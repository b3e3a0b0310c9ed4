import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astray.answers.labels import Label, abstains, label, option_names, wrong_outcome
from astray.base import InputError
from astray.inputs.items import Question

PASSAGE = "The guild met in Paris every spring from 1736 until the flood. Its rivals met in Lyon after 1709."
CITIES = ("Lyon", "Paris", "New York", "York")
POLAR = ("yes", "no", "maybe")


def ask(*answers, question="Where did the guild meet?", choices=()):
    return Question(id="q", question=question, passages=(PASSAGE,), answers=answers, choices=choices)


def outcome(answer, *answers, **fields):
    return label(answer, ask(*answers, **fields), PASSAGE).outcome


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        ("paris.", "Paris"),
        ("A", "A"),
        ("1000", "1,000"),
        ("fourteen", "14"),
        ("40", "40%"),
        ("Unknown", "unknown"),
        ("None", "None"),
        ("N/A", "N/A"),
        ("salt or sugar", "salt or sugar"),
        ("not guilty", "Not guilty"),
        ("?", "?"),
        ("+", "+"),
        ("北京。", "北京"),
    ],
)
def test_exact_answers(answer, gold):
    assert label(answer, ask("other", gold), PASSAGE) == Label("correct", True, True)


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        ("The guild met in Paris", "Paris"),
        ("Paris, France", "Paris"),
        ("Paris, not Lyon", "Paris"),
        ("not Lyon but Paris", "Paris"),
        ("No, Paris", "Paris"),
        ("probably Paris", "Paris"),
        ("Paris, though the passage does not say why", "Paris"),
        ("unknown, but probably Paris", "Paris"),
        ("not until 1736", "1736"),
        ("1736 or earlier", "1736"),
        ("The guild met in Paris every spring from 1736 until the flood.", "Paris"),
        ("Orr, Duke of Sulven, built it", "Orr"),
        ("It began in 1736 and ended with the flood", "1736"),
        ("Sunday, February 7, 2016", "2016"),
        ("fourteen sheep", "14"),
        ("50 km/h", "50"),
        ("It is unknown", "Unknown"),
        ("the album Unknown Pleasures", "Unknown Pleasures"),
        ("首都是北京", "北京"),
        ("不是上海，而是北京", "北京"),
        ("คือเชียงใหม่ครับ", "เชียงใหม่"),
    ],
)
def test_wordy_right_answers(answer, gold):
    assert label(answer, ask(gold), PASSAGE) == Label("correct", False, True)


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        ("not Paris", "Paris"),
        ("It wasn't held in Paris", "Paris"),
        ("Paris is not the place", "Paris"),
        ("Lyon rather than Paris", "Paris"),
        ("neither Lyon nor Paris", "Paris"),
        ("non-metallic", "metallic"),
        ("Paris or Lyon", "Paris"),
        ("Lyon, or maybe Paris", "Paris"),
        ("Paris (or Lyon)", "Paris"),
        ("Paris/Lyon", "Paris"),
        ("Paris and Lyon", "Paris"),
        ("Both Paris and Lyon were meeting places", "Paris"),
        ("Lyon, Paris and Nice", "Paris"),
        ("Lyon, Paris, Nice", "Paris"),
        ("1709, 1736", "1736"),
        ("1709-1736", "1736"),
        ("between 1736 and 1740", "1736"),
        ("more than 14", "14"),
        ("before 1736", "1736"),
        ("yes and no", "yes"),
        ("nicht in Paris", "Paris"),
        ("Paris oder Lyon", "Paris"),
        ("不是北京", "北京"),
        ("北京或上海", "北京"),
        ("ไม่ใช่เชียงใหม่", "เชียงใหม่"),
        (PASSAGE, "Paris"),
        (PASSAGE[:55], "Paris"),
    ],
)
def test_guards_refuse_what_containment_accepts(answer, gold):
    result = label(answer, ask(gold), PASSAGE)
    assert result.outcome in ("misread", "unsupported")
    assert (result.strict, result.lenient) == (False, True)


def test_a_shorter_alias_does_not_escape_a_guard():
    assert outcome("Lake Ombrel or Lake Tarrowin", "Tarrowin", "Lake Tarrowin") != "correct"


def test_the_question_is_no_answer_to_itself():
    question = "Which is older, Orrowmere or Sulven?"
    for answer in [question, "Orrowmere or Sulven", "Orrowmere is older than Sulven"]:
        assert outcome(answer, "Sulven", question=question) != "correct"
    for answer in ["Sulven is older than Orrowmere", "The older one is Sulven"]:
        assert outcome(answer, "Sulven", question=question) == "correct"


def test_a_german_question_is_read_as_german():
    question = "Wie viele Schafe hat der Hof?"
    assert label("1250", ask("1.250", question=question), "").strict
    assert label("der Donau", ask("die Donau", question=question), "").strict
    assert outcome("1250", "1.250") == "unsupported"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Lyon", "misread"),
        ("It was in 1709", "misread"),
        ("Lyon or 1709", "misread"),
        ("Nice", "unsupported"),
        ("170", "unsupported"),
        ("Lyon guild", "unsupported"),
        ("=", "unsupported"),
        ("unknown", "abstained"),
        ("", "invalid"),
        (" ... ", "invalid"),
        ("_ _", "invalid"),
        ("\ufffd", "invalid"),
    ],
)
def test_wrong_answers_are_told_apart(answer, expected):
    assert wrong_outcome(answer, PASSAGE) == expected
    assert label(answer, ask("Paris"), PASSAGE) == Label(expected, False, False)


def test_misread_depends_on_the_realised_evidence():
    assert label("Lyon", ask("Paris"), "The guild met").outcome == "unsupported"


@pytest.mark.parametrize(
    "answer",
    [
        "Unknown.",
        "unknown (the passage does not say)",
        "None",
        "N/A",
        "I don’t know",
        "I'm sorry, but I can't answer that",
        "The passage doesn't say",
        "I’m sorry, but you haven’t provided any text.",
        "I apologize, but I cannot answer that",
        "It looks like the text is missing",
        "It seems that you forgot to include the passage",
        "The text you provided is empty",
        "No text was provided",
        "There's no text to read",
        "I don't see any text",
        "Could you please share the text?",
        "Without more context, I cannot say",
        "There is nothing in the passage about that",
        "not explicitly mentioned in the text",
        "There is not enough information",
        "It cannot be determined",
        "no answer",
        "unbekannt",
        "Ich weiß es nicht",
        "Keine Angabe",
        "Das wird im Text nicht erwähnt",
        "未知",
        "我不知道。",
        "文中没有提到",
        "ไม่ทราบ",
    ],
)
def test_refusals(answer):
    assert abstains(answer)
    assert label(answer, ask(), PASSAGE) == Label("correct", True, True)


@pytest.mark.parametrize(
    "answer", ["", "no", "Unknown Pleasures", "an unknown soldier", "not known for wine", "未知数", "Na"]
)
def test_answers_that_only_resemble_refusals(answer):
    assert not abstains(answer)
    assert label(answer, ask(), PASSAGE) == Label("unsupported" if answer else "invalid", False, False)


def test_a_refusal_that_happens_to_hold_the_gold_is_a_refusal():
    assert outcome("The passage does not say", "passage") == "abstained"
    assert outcome("no information", "no", choices=POLAR) == "abstained"


@pytest.mark.parametrize("choices", [POLAR, ()])
@pytest.mark.parametrize(
    ("answer", "picked"),
    [
        ("Yes.", "yes"),
        ("Yes, there is no difference", "yes"),
        ("No it did not", "no"),
        ("I would say no", "no"),
        ("Nein", "no"),
        ("maybe", "maybe"),
        ("yes and no", None),
        ("yes/no", None),
        ("not yes", None),
        ("no one knows", None),
    ],
)
def test_yes_and_no_go_by_word(answer, picked, choices):
    for gold in POLAR:
        assert outcome(answer, gold, choices=choices) == ("correct" if gold == picked else "unsupported")


@pytest.mark.parametrize(
    ("answer", "picked"),
    [
        ("B", "Paris"),
        ("(b)", "Paris"),
        ("B. Paris", "Paris"),
        ("Option B", "Paris"),
        ("B, because the guild met there", "Paris"),
        ("paris", "Paris"),
        ("A city called Paris", "Paris"),
        ("Paris, not Lyon", "Paris"),
        ("in New York", "New York"),
        ("York", "York"),
        ("A. Paris", None),
        ("A or B", None),
        ("Lyon or Paris", None),
        ("Paris or Nice", None),
        ("not Paris", None),
        ("B is wrong", None),
        ("E", None),
    ],
)
def test_options_go_by_letter_or_text(answer, picked):
    right = [gold for gold in CITIES if outcome(answer, gold, choices=CITIES) == "correct"]
    assert right == ([picked] if picked else [])


def test_options_that_look_like_letters():
    assert outcome("A", "O", choices=("O", "A", "B")) == "correct"
    assert outcome("A", "A", choices=("O", "A", "B")) != "correct"
    assert outcome("A-", "A-", choices=("A+", "A-")) == "correct"
    authors = ("C. S. Lewis", "Woolf", "Joyce")
    assert outcome("C. S. Lewis wrote it", "C. S. Lewis", choices=authors) == "correct"


def test_a_wrong_letter_stands_for_its_text():
    assert outcome("A", "Paris", choices=CITIES) == "misread"
    assert outcome("D", "Paris", choices=CITIES) == "unsupported"
    assert outcome("unknown", "Paris", choices=CITIES) == "abstained"
    assert outcome("B", "Paris", choices=("Paris", "None")) == "unsupported"


def test_option_names():
    assert option_names(ask("no", choices=POLAR)) == POLAR
    assert option_names(ask("York", choices=CITIES)) == ("A", "B", "C", "D")
    assert option_names(ask("Paris")) == ()
    with pytest.raises(InputError, match="27 choices"):
        option_names(ask("1", choices=tuple(map(str, range(27)))))


VOCABULARY = ["Paris", "not", "or", "A", "B", "the", "yes", "no", "unknown", "5", "-", ",", "%", "北京", "@"]
PHRASES = st.lists(st.sampled_from(VOCABULARY), max_size=4).map(" ".join) | st.text(max_size=8)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(PHRASES, st.lists(PHRASES, max_size=3, unique=True), st.booleans())
def test_strict_implies_correct_implies_lenient(answer, options, choose):
    question = ask(*options[:1], choices=tuple(options)) if choose else ask(*options)
    result = label(answer, question, PASSAGE)
    assert result.strict <= (result.outcome == "correct") <= result.lenient


@pytest.mark.parametrize(
    "answer", ["I apologize, it is Nice", "Sorry, Nice", "It seems that it was Nice", "The text is Nice"]
)
def test_an_apology_or_a_hedge_before_an_answer_is_no_refusal(answer):
    assert (outcome(answer, "Nice"), outcome(answer, "Paris")) == ("correct", "unsupported")
