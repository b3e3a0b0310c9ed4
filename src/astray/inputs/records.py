"""Whatever the user hands over as data, read into rows."""

import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from astray.base import InputError
from astray.inputs.files import as_row, read_file
from astray.inputs.rows import Row


class Frame(Protocol):
    """A pandas or polars data frame, described so that neither has to be imported."""

    @property
    def columns(self) -> Any: ...


Data: TypeAlias = str | os.PathLike[str] | Sequence[Mapping[str, Any]] | Sequence[str] | Frame


def read_rows(data: Data) -> list[Row]:
    source = "the data"
    if isinstance(data, str | os.PathLike):
        source, rows = os.fspath(data), read_file(Path(data))
    elif isinstance(data, list | tuple):
        rows = [as_row(source, f"item {number}", item) for number, item in enumerate(data, 1)]
    else:
        rows = _frame_rows(source, data)
    if not rows:
        raise InputError(f"{source} has no rows. Add at least one.")
    return rows


def _frame_rows(source: str, frame: Any) -> list[Row]:
    if hasattr(frame, "iter_rows"):
        table = frame.iter_rows()
    elif hasattr(frame, "itertuples"):
        table = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    else:
        raise InputError(f"{source} is a {type(frame).__name__}. Give a path, a list of dicts or a data frame.")
    return [
        Row.of(source, f"row {number}", zip(frame.columns, cells, strict=True), tabular=True)
        for number, cells in enumerate(table, 1)
    ]


def check_limit(limit: int | None) -> None:
    if limit is not None and (not isinstance(limit, numbers.Integral) or limit < 1):
        raise InputError(f"limit is {limit!r}. Give a whole number of at least 1.")


def read_ids(rows: Sequence[Row], name: str) -> list[str]:
    ids = [row.text(name) if row.has(name) else str(number) for number, row in enumerate(rows, 1)]
    refuse_repeats(rows, name, ids, "Give every row an id of its own")
    return ids


def refuse_repeats(rows: Sequence[Row], name: str, values: Sequence[str], fix: str) -> None:
    seen: dict[str, Row] = {}
    for row, value in zip(rows, values, strict=True):
        if (first := seen.setdefault(value, row)) is not row:
            raise row.error(name, f"is {value[:40]!r}, the same as on {first.place}. {fix}")


def columns_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.fields))


def wrong_columns(rows: Sequence[Row], need: str) -> InputError:
    columns = columns_of(rows)
    found = ", ".join(repr(name[:40]) for name in columns[:20]) + ", ..." * (len(columns) > 20)
    return InputError(f"{rows[0].source} has the columns {found or '(none)'}. {need}.")
