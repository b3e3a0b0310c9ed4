"""JSON and JSON Lines, read into tables. A number keeps its spelling: 1.10 is not 1.1."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from astray.base import InputError
from astray.inputs import limits
from astray.inputs.rows import as_row
from astray.inputs.tables import Table

_NOT_SPACE = re.compile(r"\S")


def read_json(source: str, text: str) -> Table:
    values = list(islice(_values(source, text), limits.ROWS + 1))
    limits.check(source, len(values), limits.ROWS, "rows")
    if len(values) == 1 and isinstance(items := values[0][1], list):
        return Table(source, "JSON", (as_row(source, f"item {n}", item) for n, item in enumerate(items, 1)))
    rows = (as_row(source, f"line {line}", value) for line, value in values)
    return Table(source, "JSON" if len(values) == 1 else "JSON Lines", rows)


def _values(source: str, text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line, so that JSON is just JSON Lines with one value."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_object)
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
            _check_depth(value, limits.DEPTH)
        except RecursionError:
            raise InputError(
                f"{source}, line {line}: nested over the limit of {limits.DEPTH} levels. Flatten it."
            ) from None
        except ValueError as error:
            near = text[max(getattr(error, "pos", start) - 15, start) :][:30]
            raise InputError(f"{source}, line {line}: not valid JSON near {near!r} ({error}). Correct it.") from None
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return fields


def _check_depth(value: Any, room: int) -> None:
    if isinstance(value, list | dict):
        if not room:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            if not isinstance(inner, str):
                _check_depth(inner, room - 1)
