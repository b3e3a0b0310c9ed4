"""Where the words and the sentences of a text end, by Unicode's rules and a few of our own."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex
from icu4py.breakers import SentenceBreaker, WordBreaker

from astray.answers.words import UNSPACED


class Piece(NamedTuple):
    gap: str
    """The white space before the unit."""
    text: str


def sentences(text: str) -> list[str]:
    return [piece.text for piece in pieces(text, sentence_cuts(text))]


def word_count(text: str) -> int:
    return len(pieces(text, word_cuts(text)))


def pieces(text: str, cuts: Iterable[int]) -> list[Piece]:
    found, done = [], 0
    for start, end in pairwise(sorted({0, *cuts, len(text)})):
        if body := text[start:end].strip():
            start = text.index(body, start)
            found.append(Piece(text[done:start], body))
            done = start + len(body)
    return found


_UNSPACED = regex.compile(UNSPACED)
_OPENING = r"[\p{Ps}\p{Pi}\p{Sc}−-]"
# ICU also cuts around punctuation and inside "COVID-19", which spaced text keeps whole.
_WORD_START = regex.compile(
    rf"(?<!{_OPENING})(?:(?<=(?:{UNSPACED}|\w[，、。；])[^\w\s]*)(?={_OPENING}*\w)"
    rf"|(?<=\w[^\w\s]*)(?={_OPENING}*{UNSPACED}))"
)


def word_cuts(text: str) -> Iterator[int]:
    yield from (space.end() for space in regex.finditer(r"\s+", text))
    if not text.isascii() and _UNSPACED.search(text):
        yield from (cut for cut in _ends(WordBreaker(text, "en")) if _WORD_START.match(text, cut))


# ICU ends a sentence at any full stop before a capital, and its own list of exceptions misses "Dr.".
_ABBREVIATION = regex.compile(
    r"""(?<=(?:
      (?<![\w°'’]|\b(?:War|[Vv]itamin)\ )(?:\p{Lu}|[vz]|e\.g|i\.e|d\.\ ?h|u\.\ ?a)
    | \b(?:Mrs?|Ms|Dr|Prof|St|Mt|Ft|Gen|Col|Lt|Sgt|Capt|Gov|Sen|Rep|Rev|Hon|Hr|Fr|vs|cf|ca|bzw|vgl|sog)
    | \b(?i:am|im|vom|zum|de[mnrs]|das|die)\ \d\d?
    )\.\ +)(?!(?:The|It|He|She|They|This|In|However)\b)
    | (?<=\b(?:Nos?|Nr|Vol|Fig|Art|Jan|Feb|Mar|Apr|Aug|Sept?|Oct|Nov|Dec|approx|pp?|c)\.\ +)\d
    | (?<=\b\d\d?\.\ +)(?:Januar|Februar|März|Mai|Juni|Juli|Oktober|Dezember|Jahrhunderts?)\b
    """,
    regex.VERBOSE,
)


def sentence_cuts(text: str) -> Iterator[int]:
    text = regex.sub(r"(?<=\S *)\r?\n(?= *\p{Ll})", lambda wrap: " " * len(wrap[0]), text)  # wrapped lines
    return (cut for cut in _ends(SentenceBreaker(text, "en")) if not _ABBREVIATION.match(text, cut))


def _ends(segments: Iterable[str]) -> Iterator[int]:
    """ICU's own offsets count UTF-16 units, and so drift after an emoji or a rare Chinese character."""
    return accumulate(map(len, segments))
