"""One row of a user's data, whose fields are read as text and whose errors say where it is."""

import ast
import datetime
import json
import numbers
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from astray.base import InputError
from astray.inputs import limits

_QUOTED = re.compile(r"""'(?:[^'\\]|\\[\\'nrtxuU])*+'|"(?:[^"\\]|\\[\\"nrtxuU])*+["]""")
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED.pattern})\s*,?\s*)*+\]")
_LOOKS_LIKE_LIST = re.compile(r"""\[[\[\s]*+(?:['"“‘{]|[-\d.,\s]*+\]$)""")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Unreadable:
    """A cell whose text cannot be known. It stops the reading only in a column that is used."""

    problem: str


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    place: str
    fields: dict[str, Any]
    tabular: bool = False
    """Whether it comes from a table, where a list may be written out as text."""

    @classmethod
    def of(cls, source: str, place: str, pairs: Iterable[tuple[Any, Any]], tabular: bool = False) -> Self:
        """A row whose blank values are None."""
        row = cls(source, place, {}, tabular)
        for key, value in pairs:
            if (name := column_name(str(key))) in row.fields:
                raise row.error(name, "appears twice. Rename or remove one")
            row.fields[name] = None if _is_blank(value) else value
        return row

    def error(self, name: str, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.place}: {name!r} {problem}.")

    def has(self, name: str) -> bool:
        return self.fields.get(name) is not None

    def get(self, name: str) -> Any:
        if not self.has(name):
            raise self.error(name, "is blank or missing. Fill it in or remove the row")
        return self.fields[name]

    def text(self, name: str) -> str:
        return self.spell(name, self.get(name)).strip()

    def texts(self, name: str, separator: str | None = None) -> tuple[str, ...]:
        """A field that holds no text, one or a list of them. Blank entries keep their place as ""."""
        if not self.has(name):
            return ()
        entries = self.entries(name, separator)
        return tuple("" if _is_blank(entry) else self.spell(name, entry).strip() for entry in entries)

    def entries(self, name: str, separator: str | None = None) -> Sequence[Any]:
        value = self.get(name)
        if isinstance(value, str) and self.tabular and _LOOKS_LIKE_LIST.match(value):
            return self._parse_list(name, value)
        if isinstance(value, str) and _spelt_list(value) is not None:
            raise self.error(
                name,
                f"is a text that spells a list: {value[:40]!r}. Give the list itself or, if this text is meant, "
                "a list that holds it",
            )
        if isinstance(value, str):
            return value.split(separator) if separator else [value]
        if isinstance(value, np.ndarray):
            return list(np.atleast_1d(value))
        return value if isinstance(value, list | tuple) else [value]

    def mapping(self, name: str) -> Mapping[Any, Any]:
        value = self.get(name)
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = json.loads(value, parse_int=str, parse_float=str)
        if not isinstance(value, Mapping):
            raise self.error(name, "must be a JSON object. Save nested data as JSON Lines")
        return value

    def spell(self, name: str, value: Any) -> str:
        """One value of the named field, as a reader would write it."""
        if isinstance(value, str):
            return self._checked(name, value)
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if isinstance(value, numbers.Number | datetime.date | datetime.time):
            return str(value).removesuffix(" 00:00:00")  # data frames hold a date as its midnight
        if isinstance(value, Unreadable):
            raise self.error(name, value.problem)
        raise self.error(name, f"holds a {type(value).__name__} where a text belongs. Give the text")

    def _checked(self, name: str, text: str) -> str:
        if len(text) > limits.CHARACTERS:
            raise self.error(name, f"is over the limit of {limits.CHARACTERS:,} characters. Shorten it")
        if "\0" in text:
            raise self.error(name, "holds a NUL character. Remove it")
        if not text.isascii() and (half := _HALF_CHARACTER.search(text)):
            raise self.error(name, f"holds {half[0]!r}, half of a character. Complete or remove it")
        return unicodedata.normalize("NFC", text)  # a model reads "é" and "e" with an accent as other tokens

    def _parse_list(self, name: str, cell: str) -> list[str]:
        if (entries := _spelt_list(cell)) is not None:
            return entries
        raise self.error(
            name,
            f'starts like a list but is no list of texts: {cell[:40]!r}. Write ["a", "b"], or ["one text"]',
        )


def as_row(source: str, place: str, item: Any) -> Row:
    """An object as a row of its fields, and a bare text as a row with the one field `text`."""
    if item is None or isinstance(item, str):
        return Row.of(source, place, [("text", item)])
    if not hasattr(item, "items"):
        raise InputError(f"{source}, {place}: found a {type(item).__name__}. Give an object with named fields.")
    return Row.of(source, place, item.items())


@lru_cache(maxsize=1024)
def column_name(written: str) -> str:
    """A column's name, free of letter case and padding. The label in "evidence:Top-2" stays as it is."""
    head, colon, label = unicodedata.normalize("NFC", written).partition(":")
    return "_".join(head.lower().split()) + colon + label.strip()


def _spelt_list(text: str) -> list[str] | None:
    """The list of texts that a text spells, as JSON or as Python or NumPy prints it."""
    if not (text := text.strip()).startswith("["):
        return None
    with suppress(ValueError, RecursionError):
        if all(isinstance(entry, str) for entry in json.loads(text)):
            return list(json.loads(text))
    # Entry by entry, because NumPy prints no commas and Python would read ['a' 'b'] as ['ab'].
    with suppress(ValueError, SyntaxError):
        if _PRINTED_LIST.fullmatch(text):
            return [ast.literal_eval(entry) for entry in _QUOTED.findall(text)]
    return None


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    # NaN and NaT, a data frame's empty cells, are the values that differ from themselves.
    return value is None or (isinstance(value, numbers.Number | datetime.date) and value != value)
