"""Text as comparable words, and whole-word search.

Normalising may merge spellings of one answer ("fourteen" and "14"), never two answers ("C" and "C++").
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import regex
from icu4py.breakers import WordBreaker

UNSPACED = r"(?:(?![\d\p{P}])[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])"
"""The pattern of one letter of a script that puts no spaces between its words."""

MARKS = frozenset(",./-")
"""Punctuation that search skips but that stays among the tokens: pause, stop, slash and range."""


class Words(NamedTuple):
    """A normalised text. Equal keys mean equal answers."""

    tokens: tuple[str, ...]
    key: str
    """The words run together, since "e-mail", "U.S." and Chinese split one way here and another there."""
    starts: dict[int, int]
    ends: dict[int, int]
    """With `starts`, the token index of each word boundary in `key`."""

    @property
    def size(self) -> int:
        return len(self.starts)

    def find(self, key: str) -> Iterator[tuple[int, int]]:
        """The token range of each whole-word occurrence of a key."""
        at = -1
        while key and (at := self.key.find(key, at + 1)) >= 0:
            if at in self.starts and at + len(key) in self.ends:
                yield self.starts[at], self.ends[at + len(key)]

    def holds(self, phrase: "Words") -> bool:
        return any(self.find(phrase.key))


@lru_cache(maxsize=2048)
def words(text: str, german: bool = False) -> Words:
    """Normalise a text. `german` drops German articles too, and reads 1.250 as 1250."""
    text = _ARTICLE.sub("", _segment(_plain(text))).casefold()
    if german:
        text = _GERMAN_ARTICLE.sub("", text)
    if _PARTED_DIGITS.search(text):
        text = _DIGITS.sub(lambda match: _number(match[0], german), text)
    text = (_GERMAN_SPELLED if german else _SPELLED).sub(_spelled, text)
    text = _ORDINAL.sub(_ordinal, text)
    if not text.isascii():
        text = _HAN_NUMBER.sub(_han_number, text)
    for signs, pattern, replacement in _REWRITES:
        if any(map(text.__contains__, signs)):
            text = pattern.sub(replacement, text)
    return index(_SYNONYMS.get(token, token) for token in _TOKEN.findall(text))


def index(tokens: Iterable[str]) -> Words:
    """Make normalised tokens searchable."""
    tokens = tuple(tokens)
    key, starts, ends = "", {}, {}
    for at, token in enumerate(tokens):
        if token not in MARKS:
            if token[0].isdigit() and key[-1:].isdigit():
                key += " "  # 3 14 is not 314
            starts[len(key)] = at
            key += token
            ends[len(key)] = at + 1
    return Words(tokens, key, starts, ends)


def contains(text: str, phrase: str, german: bool = False) -> bool:
    """Whether the phrase stands in the text as whole words, after normalising both."""
    return words(text, german).holds(words(phrase, german))


@lru_cache(maxsize=2048)
def is_german(text: str) -> bool:
    found = re.findall(r"\w+", text[:400].lower())
    return sum(word in _GERMAN for word in found) > sum(word in _ENGLISH for word in found)


def fold(text: str) -> str:
    """Lower case, with one spelling for each character and single spaces."""
    return " ".join(_plain(text).casefold().split())


_ENGLISH = frozenset(re.findall(r"\w+", "the of and is are did does do to for by what which who when where how"))
_GERMAN = frozenset(
    re.findall(
        r"\w+",
        "der die das den dem des ein eine einen einem einer und ist sind wird wurde wurden von im mit für "
        "nicht sich auf zu bei wie viele wer wen wem wessen wann wo warum welche welcher welches welchem "
        "welchen wofür wodurch womit woraus worüber worauf worin hat hatte haben als zum zur nach aus über "
        "werden kann können gibt sein seine ihre",
    )
)

# Characters

_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cs}\p{Variation_Selector}™®©]")
_ACCENT = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_FOREIGN_DIGIT = re.compile(r"(?![0-9])\d")
_UNSPACED_RUN = regex.compile(UNSPACED + "+")
_LOOKALIKES = str.maketrans("‐‑‒–−’‘ʼ´⁄♯。、؛،٫٬", "-----''''/#!;;;.,")
_BEFORE_NFKC = [  # which would turn 6½ into 61/2, 10² into 102 and the list 1，200 into one number
    (re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])"), " "),
    (re.compile(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹])"), "^"),
    (re.compile(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))"), ""),
    (re.compile("，"), ", "),
]


def _plain(text: str) -> str:
    if text.isascii():
        return text
    text = _INVISIBLE.sub("", text).replace("´", "'")
    for pattern, replacement in _BEFORE_NFKC:
        text = pattern.sub(replacement, text)
    text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    text = text.replace("\u0e4d\u0e32", "\u0e33")  # ICU's Thai dictionary knows this vowel only composed
    return _FOREIGN_DIGIT.sub(lambda match: str(int(match[0])), text).translate(_LOOKALIKES)


def _segment(text: str) -> str:
    if text.isascii():
        return text
    text = _UNSPACED_RUN.sub(lambda run: f" {' '.join(WordBreaker(run[0], 'en'))} ", text)
    return re.sub(r"(?<=\w\w)(?=[市省县縣県] )", " ", text)  # 北京市, "Beijing City", holds 北京


# "A" is an article only where a noun phrase can start: not in "Vitamin A", "A major" or "A and B".
_ARTICLE = re.compile(
    r"(?=^|[TtAa])(?:\b(?i:the)\s+(?=\W?\w)"
    r"|(?:^\W*|(?<=\b(?:of|in|on|at|as|by|to|or|is) )|(?<=\b(?:and|for|was) )|(?<=\b(?:with|from) ))"
    r"(?:[Aa][Nn]|a|A(?! (?i:major|minor|flat|sharp|positive|negative)\b))\s+(?!(?:and|or|to|is)\b)(?=\w))"
)
_GERMAN_ARTICLE = re.compile(r"\b(?:d(?:er|ie|as|e[nms])|ein(?:e[nmrs]?)?)\s+(?=\W?\w)")

# Numbers

_PARTED_DIGITS = re.compile(r"[.,]\d| 0\d")  # without these, every number is already plain
_DIGITS = re.compile(r"\d{1,3}(?: 0\d\d)(?: \d{3})*(?!\d)|\d+(?:[.,]\d+)*|(?<![\w.)\]\"'])\.\d+")


def _number(digits: str, german: bool) -> str:
    """Write a number without grouping and with a decimal point."""
    if (digits := digits.replace(" ", "")).isdigit():
        return digits
    for group, point in (".,", ",."):
        grouped = re.fullmatch(rf"([1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{point}](\d+))?", digits)
        lone = digits.count(".") + digits.count(",") == 1 and not digits.endswith("000")
        if grouped and (not lone or (group == ".") == german):  # only the language can tell what 1.250 is
            digits = grouped[1].replace(group, "") + (f".{grouped[2]}" if grouped[2] else "")
            break
    if re.fullmatch(r"\d*[.,]\d+", digits) and not re.fullmatch(r"\d{4},\d{4}", digits):
        whole, fraction = re.split("[.,]", digits)
        return (whole or "0") + (f".{fraction}" if fraction.strip("0") else "")
    return digits.replace(".", " ") if re.fullmatch(r"\d\d?\.\d\d?\.\d{4}", digits) else digits


def _count(names: str, start: int, step: int = 1) -> dict[str, int]:
    return {name: start + step * at for at, name in enumerate(names.split())}


_ONES = _count("one two three four five six seven eight nine", 1)
_TEENS = _count("ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 10)
_TENS = _count("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_ORDINALS = _count(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth",
    1,
)
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_GERMAN_ONES = _count("ein zwei drei vier funf sechs sieben acht neun", 1)
_GERMAN_TENS = _count("zwanzig dreissig vierzig funfzig sechzig siebzig achtzig neunzig", 20, 10)
_GERMAN_SMALL = (
    _count("null eins zwei drei vier funf sechs sieben acht neun zehn elf zwolf dreizehn vierzehn", 0)
    | _count("funfzehn sechzehn siebzehn achtzehn neunzehn", 15)
    | _GERMAN_TENS
    | {f"{one}und{ten}": a + b for one, a in _GERMAN_ONES.items() for ten, b in _GERMAN_TENS.items()}
)
_GERMAN_SCALES = {"hundert": 100, "tausend": 10**3, "millionen": 10**6, "mio": 10**6}
_GERMAN_SCALES |= dict.fromkeys(("milliarde", "milliarden", "mrd"), 10**9)
_HAN_DIGITS = _count("零 一 二 三 四 五 六 七 八 九", 0) | {"〇": 0, "两": 2, "兩": 2}
_HAN_SCALES = {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_SMALL = {"zero": 0} | _ONES | _TEENS | _TENS | _GERMAN_SMALL | _HAN_DIGITS
_LARGE = _SCALES | _GERMAN_SCALES | _HAN_SCALES


def _spelled_pattern(small: Iterable[str], scales: Iterable[str]) -> re.Pattern[str]:
    below_100 = rf"(?:(?:{'|'.join(_TENS)})[ -](?:{'|'.join(_ONES)})|{'|'.join(small)})\b"
    scale = rf"(?:{'|'.join(scales)})\b"
    # "Two hundred and five thousand" is one number; "two hundred and five hundred" are two.
    rest = rf"(?<=hundred) and {below_100}(?![ -]hundred)| and {below_100}(?![ -]\w*(?:dred|sand|llion))"
    scaled = rf"{scale}(?:[ -]{scale})*(?:{rest}| {below_100})?"
    first = rf"(?:\d+(?:\.\d+)? ?|{below_100}[ -])?"
    return re.compile(rf"(?<![\w.])(?<!\bno )(?:{first}{scaled}(?:[ -]{scaled})*|{below_100})")


_ENGLISH_SMALL = ["zero", *_ONES, *_TEENS, *_TENS]
_SPELLED = _spelled_pattern(_ENGLISH_SMALL, _SCALES)
_GERMAN_SPELLED = _spelled_pattern([*_ENGLISH_SMALL, *_GERMAN_SMALL], _SCALES | _GERMAN_SCALES)
_ORDINAL = re.compile(rf"\b(?:([2-9])0-)?({'|'.join(_ORDINALS)})\b")
_NUMERAL = f"[{''.join(_HAN_DIGITS | _HAN_SCALES)}]"
_HAN_NUMBER = re.compile(  # whole words, bar a measure word: 统一, "unify", holds no number
    rf"(?:\d+(?:\.\d+)? +|(?<![^ 第])){_NUMERAL}(?: ?{_NUMERAL})*(?=[个個次年月日人名位天岁歲种種倍元分]? )"
)


def _spelled(match: re.Match[str]) -> str:
    return _add_up(part for part in re.findall(r"[\d.]+|[a-z]+", match[0]) if part != "and")


def _ordinal(match: re.Match[str]) -> str:
    place = _ORDINALS[match[2]]
    return f"{match[1] or ''}{place}{('st', 'nd', 'rd')[place - 1] if place <= 3 else 'th'}"


def _han_number(match: re.Match[str]) -> str:
    parts = re.findall(r"[\d.]+|\S", match[0])
    if all(part in _HAN_DIGITS for part in parts):  # years are read digit by digit
        return f" {''.join(str(_HAN_DIGITS[part]) for part in parts)} "
    return f" {_add_up(parts)} "


def _add_up(parts: Iterable[str]) -> str:
    """A scale multiplies the smaller terms before it: two hundred five thousand."""
    terms: list[Decimal] = []
    for part in parts:
        if part in _LARGE:
            factor = terms.pop() if terms else Decimal(0)
            while terms and terms[-1] < _LARGE[part]:
                factor += terms.pop()
            terms.append((factor or 1) * Decimal(_LARGE[part]))
        else:
            terms.append(Decimal(_SMALL.get(part, part)))
    return f"{sum(terms, Decimal(0)).normalize():f}"


# Tokens

_MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_DAY = r"([1-3]?\d)(?:st|nd|rd|th)?"
_REWRITES = [  # A pattern runs only on a text that holds one of its signs, which halves the time of `words`.
    (signs.split("|"), re.compile(pattern), replacement)
    for signs, pattern, replacement in [
        ("n't", r"n't\b", " not"),
        ("per cent", r"\bper cent\b", "%"),
        ("half", r"\b1[ -]half\b", "1/2"),
        ("3rd|thirds", r"\b([12])[ -](?:3rd|thirds)\b", r"\1/3"),
        ("quarter", r"\b([13])-quarters?\b", r"\1/4"),
        (_MONTH, rf"\b({_MONTH}) {_DAY}\b(?![.:]\d)(?:,(?= \d{{4}}))?", r"\2 \1"),
        (_MONTH, rf"\b{_DAY}\.? (?:of )?({_MONTH})\b", r"\1 \2"),
        ("$|€|£|¥", r"([$€£¥]) ?(\d+(?:\.\d+)?)", r"\2\1"),
        # A dash is a sign only where it cannot join two things: 1973-1975, 5% -10%, F-16.
        ("-|minus", r"(?<=[\d%$€£¥°年月日]) *(?:-|\bminus\b) *(?=\d)", " - "),
        ("-|minus|negative", r"(?:(?<![^\s(\[\"'“=:,~*])-|\b(?:minus|negative) )(?=\d)", "−"),
    ]
]
_TOKEN = regex.compile(
    r"""
      −?\d+(?:\.\d+|:\d\d|\^-?\d+)*(?:(?<!/\d+|\d{3})/\d\d?(?![\d/]))?(?:(?:'?s|st|nd|rd|th)\b)?
    | (?:a|b|ab|o)-(?=$|[,.;)])
    | \p{L}[\p{L}\p{M}]*(?:\d+(?:\.\d+)*[\p{L}\p{M}]*)*(?:[+\#]+(?![\p{L}\d])|\+\++)?
    | (?<=\d\ *)-(?=\ *\d) | (?<=\ )-(?=\ ) | (?<!\b\p{L})\.(?=\s|$)
    | [,;:!?()/—%‰&\p{Sm}\p{Sc}\p{So}\p{N}]
    """,
    regex.VERBOSE,
)
_SYNONYMS = (
    dict.fromkeys(";:()—", ",")
    | dict.fromkeys("!?", ".")
    | {"&": "and", "|": "/", "percent": "%", "prozent": "%", "dollar": "$", "dollars": "$"}
    | {"euro": "€", "euros": "€", "degree": "°", "degrees": "°"}
)
