"""All the rows of a user's data, and what can be checked only across them."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from astray.base import InputError
from astray.inputs import limits
from astray.inputs.rows import Row, column_name


class Table:
    def __init__(self, source: str, format: str, rows: Iterable[Row]) -> None:
        self.source, self.format = source, format
        self.rows = list(islice(rows, limits.ROWS + 1))
        limits.check(source, len(self.rows), limits.ROWS, "rows")
        if not self.rows:
            raise InputError(f"{source} has no rows. Add at least one.")
        self.columns = dict.fromkeys(name for row in self.rows for name in row.fields).keys()

    def error(self, need: str) -> InputError:
        found = ", ".join(repr(name[:40]) for name in islice(self.columns, 30)) + ", ..." * (len(self.columns) > 30)
        return InputError(f"{self.source} has the columns {found or '(none)'}. {need}.")

    def fills(self, column: str) -> bool:
        return column in self.columns and any(row.has(column) for row in self.rows)

    def require(self, fields: Mapping[str, str]) -> None:
        for field, column in fields.items():
            if column not in self.columns:
                raise self.error(f"None is {column!r}: give one of them in --field {field}=COLUMN")

    def ids(self, column: str) -> list[str]:
        ids = [row.text(column) if row.has(column) else str(number) for number, row in enumerate(self.rows, 1)]
        self.refuse_repeats(column, ids, "Give every row an id of its own")
        return ids

    def refuse_repeats(self, column: str, values: Sequence[str], fix: str) -> None:
        seen: dict[str, Row] = {}
        for row, value in zip(self.rows, values, strict=True):
            if (first := seen.setdefault(value, row)) is not row:
                raise row.error(column, f"is {value[:40]!r}, the same as on {first.place}. {fix}")


def field_map(fields: Mapping[str, str] | None, known: Sequence[str]) -> dict[str, str]:
    """The user's `--field` options, spelled as a row spells its columns."""
    mapped = {column_name(field): column_name(column) for field, column in (fields or {}).items()}
    for field in mapped:
        if field not in known:
            raise InputError(f"There is no field {field!r}. In --field NAME=COLUMN, NAME is one of {', '.join(known)}.")
    return mapped


def check_limit(limit: int | None) -> None:
    if limit is not None and (not isinstance(limit, numbers.Integral) or limit < 1):
        raise InputError(f"limit is {limit!r}. Give a whole number of at least 1.")
