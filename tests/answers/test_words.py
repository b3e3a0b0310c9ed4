import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astray.answers.words import contains, is_german, words


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The Lake Tarrowin.", "lake  tarrowin"),
        ("a rope walkway", "rope walkway"),
        ("**Paris**", "Ｐａｒｉｓ"),
        ("Beyoncé", "Beyonce"),
        ("U.S.", "US"),
        ("e-mail", "email"),
        ("salt & pepper", "salt and pepper"),
        ("Windows™", "Windows"),
        ("1,000", "1000"),
        ("1.000", "1000"),
        ("30 000", "30,000"),
        ("12\u202f345", "12345"),
        ("1.234,5", "1,234.5"),
        ("3,14", "3.14"),
        (".5", "0.5"),
        ("5.0", "5"),
        ("−5", "-5"),
        ("minus five", "-5"),
        ("1973-1975", "1973 – 1975"),
        ("fourteen", "14"),
        ("Twenty-one", "21"),
        ("two hundred and five thousand", "205,000"),
        ("two hundred and five hundred", "200 and 500"),
        ("two-thirds", "2/3"),
        ("1.5 million", "1,500,000"),
        ("$5 million", "five million dollars"),
        ("40 per cent", "40%"),
        ("third", "3rd"),
        ("twenty-first", "21st"),
        ("July 4th, 1776", "4 July 1776"),
        ("5km", "5 km"),
        ("6½", "6 1/2"),
        ("十四", "14"),
        ("三百零八", "308"),
        ("一九七三年", "1973年"),
        ("3.5万", "35000"),
        ("๑๒", "12"),
    ],
)
def test_spellings_of_one_answer_are_equal(one, other):
    assert words(one).key == words(other).key


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("B", "A"),
        ("a dog", "A"),
        ("Vitamin B", "Vitamin A"),
        ("B major", "A major"),
        ("C++", "C"),
        ("C", "C++"),
        ("C#", "C"),
        ("O-", "O+"),
        ("314", "3.14"),
        ("3.14", "14"),
        ("3 14", "314"),
        ("3.142", "3142"),
        ("1.1", "1.10"),
        ("7", "007"),
        ("−5", "5"),
        ("5", "-5"),
        ("-$5", "$5"),
        ("温度-5度", "5"),
        ("112", "12"),
        ("12,000", "12"),
        ("B12", "12"),
        ("1990s", "1990"),
        ("5 million", "5"),
        ("twenty-one", "one"),
        ("twenty-first", "first"),
        ("two-thirds", "two"),
        ("no one", "1"),
        ("10²", "102"),
        ("1/2", "2"),
        ("3:08", "3"),
        ("€5", "$5"),
        ("Parisian", "Paris"),
        ("十三", "三"),
        ("统一", "一"),
        ("東京都", "京都"),
        ("หมา", "มา"),
        ("ข้าว", "ขาว"),
        ("Paris", ""),
    ],
)
def test_different_answers_are_not_found(text, phrase):
    assert not contains(text, phrase)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("1973-1975", "1975"),
        ("1973 -1975", "1975"),
        ("1973年-1975年", "1975年"),
        ("5%-10%", "10%"),
        ("F-16", "16"),
        ("Manning's pass", "Manning"),
        ("a lack of vitamin a", "Vitamin A"),
        ("July 4, 1776", "July 1776"),
        ("July 4, 1776", "July 4"),
        ("3.5.1990", "1990"),
        ("sizes 4,5,6", "5"),
        ("首都是北京。", "北京"),
        ("北京市", "北京"),
        ("😀𠮷野家在东京", "东京"),
        ("เมืองหลวงคือเชียงใหม่ครับ", "เชียงใหม่"),
    ],
)
def test_whole_words_are_found(text, phrase):
    assert contains(text, phrase)


def test_german_rules_apply_to_german_alone():
    assert is_german("Wie viele Türme hat die Burg?")
    assert not is_german("When did the king die?")
    for one, other in [("die Donau", "der Donau"), ("1.250", "1250"), ("einundzwanzig", "21"), ("elf", "11")]:
        assert words(one, True).key == words(other, True).key
        assert words(one).key != words(other).key
    assert words("3,142", True).key == words("3.142").key


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text("019.,-/ ²½$a十万点"), st.booleans())
def test_any_text_with_words_holds_itself(text, german):
    assert contains(text, text, german) == bool(words(text, german).size)


@settings(derandomize=True, deadline=None)
@given(st.integers(-(10**40), 10**40), st.integers(-2000, 2000))
def test_a_number_is_found_only_in_itself(number, other):
    assert contains(f"about {number:,} sheep", str(number))
    assert contains(f"about {number:,} sheep", str(other)) == (number == other)


def test_text_modules_load_no_model_library():
    code = "import sys, astray.evidence.weakening; sys.exit(bool({'torch', 'transformers'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
