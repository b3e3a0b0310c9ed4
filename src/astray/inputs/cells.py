"""A workbook's cell as the text that its author sees. Excel stores 007, 1.10 and 50% as 7, 1.1 and 0.5."""

import datetime
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

from openpyxl.utils.escape import unescape

from astray.inputs.grids import Cell
from astray.inputs.rows import Unreadable

_LITERALS = r'(?:"[^"]*"|\\.|[_*].|\[[^\]<>=]*\]|[-+() $€£¥%])*'
_NUMBER = re.compile(rf"({_LITERALS})([#,]*+[0,]*0)(?:\.(0*)(#*))?({_LITERALS})")
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|[_*].|\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|(.)')


def shown(cell: Any) -> Cell:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return Unreadable(f"holds the error {value}. Correct the cell, or format it as Text")
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n").strip()
    if isinstance(value, bool):
        return "yes" if value else "no"
    format = cell.number_format
    text = _number(value, format) if isinstance(value, int | float) else _moment(value, format)
    return text or Unreadable(
        f"holds {value} in the format {format!r}, so its spelling is unknown. Format it as Text and type it again"
    )


def _number(value: float, format: str) -> str | None:
    number = Decimal(f"{value:.15g}" if isinstance(value, float) else value)  # Excel's own precision
    if format.lower() in ("general", "@"):
        return f"{number:f}"
    sections = format.split(";")  # for positive numbers, negative ones and zero
    section = 0 if number > 0 else 1 if number < 0 else 2
    own = section < len(sections) and sections[section] != "@"
    if not (match := _NUMBER.fullmatch(sections[section if own else 0])):
        return None
    before, whole, decimals, optional, after = match.groups("")
    if "%" in re.sub(r'"[^"]*"|\\.', "", before + after):
        number *= 100
    with localcontext(rounding=ROUND_HALF_UP):
        digits = f"{abs(number):{',' * (',' in whole)}.{len(decimals + optional)}f}"
    left, _, right = digits.partition(".")
    right = right.rstrip("0").ljust(len(decimals), "0")
    digits = f"{left.zfill(whole.count('0'))}.{right}".removesuffix(".")
    return f"{'-' * (number < 0 and not own)}{_literal(before)}{digits}{_literal(after)}".strip()


def _literal(format: str) -> str:
    """Quoted text, escapes and currencies are shown; padding and colours are not."""
    return "".join(map("".join, _LITERAL.findall(format)))


def _moment(value: object, format: str) -> str | None:
    """A date in digits, in ISO's order, or a time of day. What became a date from "March 2021" or "1/2" is lost."""
    parts = set(re.findall(r"y|d|h|s|mmm|am/pm", re.sub(r'"[^"]*"|\\.|\[[^\]]*\]', "", format.lower())))
    precision = "seconds" if "s" in parts else "minutes"
    if isinstance(value, datetime.datetime) and "h" in parts and parts - {"h", "s"} == {"y", "d"}:
        return value.isoformat(" ", precision) if value.time() != datetime.time() else f"{value:%Y-%m-%d}"
    if isinstance(value, datetime.date) and parts == {"y", "d"}:
        return f"{value:%Y-%m-%d}"
    if isinstance(value, datetime.time) and parts - {"s"} == {"h"}:
        return value.isoformat(precision).removeprefix("" if "hh" in format.lower() else "0")
    return None
