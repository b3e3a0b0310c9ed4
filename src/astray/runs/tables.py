"""CSV files that give back exactly what was written, and that a spreadsheet cannot mistake for formulas.

A list is a JSON array in one cell. A text that a spreadsheet would evaluate gets an apostrophe in front.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from astray.base import Record
from astray.stats.intervals import Estimate

ROWS_AT_ONCE = 10_000
Schema = dict[str, pl.DataType]
SCALARS: dict[type, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
}


def schema_of(row: type[Record]) -> Schema:
    return {name: _dtype(field.annotation) for name, field in row.model_fields.items()}


def _dtype(annotation: Any) -> pl.DataType:
    origin, arguments = get_origin(annotation), [part for part in get_args(annotation) if part is not NoneType]
    if origin is list:
        return pl.List(_dtype(arguments[0]))
    if origin in (Union, UnionType, Annotated):
        return _dtype(arguments[0])
    return SCALARS[type(arguments[0]) if origin is Literal else annotation]


def shortest(values: ArrayLike) -> Any:
    """Float32 values as a list of the shortest decimals that read back as them, which halves a log."""
    array = np.asarray(values, np.float32)
    return pl.Series(array.ravel()).cast(pl.String).cast(pl.Float64).to_numpy().reshape(array.shape).tolist()


def append(path: Path, rows: Sequence[dict[str, Any]], schema: Schema | None = None) -> None:
    if schema is None:
        frame = pl.DataFrame(rows, infer_schema_length=None)
    else:
        frame = pl.DataFrame([_column(name, dtype, rows) for name, dtype in schema.items()])
    frame = frame.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@']|[\t\r])", "'$1"))
    with path.open("ab") as file:
        file.write(frame.write_csv(include_header=file.tell() == 0).encode())


def write(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    path.unlink(missing_ok=True)
    append(path, rows)


def _column(name: str, dtype: pl.DataType, rows: Sequence[dict[str, Any]]) -> pl.Series:
    cells = [row.get(name) for row in rows]
    if not isinstance(dtype, pl.List):
        return pl.Series(name, cells, dtype)
    return pl.Series(name, [None if c is None else json.dumps(c, separators=(",", ":")) for c in cells], pl.String)


def scan(path: Path | bytes, row: type[Record]) -> pl.LazyFrame:
    return decoded(_cells(path, row), row)


def batches(path: Path | bytes, row: type[Record], names: Sequence[str]) -> Iterator[pl.DataFrame]:
    """In the file's order, with lists left as text. Reading those is most of the work, and few are needed."""
    return _cells(path, row).select(names).collect_batches(chunk_size=ROWS_AT_ONCE)


def decoded(cells: pl.LazyFrame, row: type[Record]) -> pl.LazyFrame:
    schema = schema_of(row)
    lists = [name for name in cells.collect_schema() if isinstance(schema.get(name), pl.List)]
    return cells.with_columns(pl.col(name).str.json_decode(schema[name]) for name in lists)


def columns(path: Path | bytes) -> list[str]:
    return pl.scan_csv(path, glob=False, infer_schema=False).collect_schema().names()


def _cells(path: Path | bytes, row: type[Record]) -> pl.LazyFrame:
    """A column with a default may be absent, as it is from a file written before the column existed."""
    schema = {name: pl.String() if isinstance(kind, pl.List) else kind for name, kind in schema_of(row).items()}
    present = columns(path)
    absent = {name for name, field in row.model_fields.items() if not field.is_required() and name not in present}
    blanks = [pl.lit(None, schema.pop(name)).alias(name) for name in sorted(absent)]
    frame = pl.scan_csv(path, schema_overrides=schema, glob=False).select(*schema)
    return frame.with_columns(pl.col(pl.String).str.strip_prefix("'")).with_columns(blanks)


def flat_fields(record: type[Record]) -> dict[str, Any]:
    """A record's columns and their types. An estimate takes three: NAME, NAME_low and NAME_high."""
    columns: dict[str, Any] = {}
    for name, field in record.model_fields.items():
        if Estimate in get_args(field.annotation):
            columns |= dict.fromkeys((name, f"{name}_low", f"{name}_high"), float | None)
        else:
            columns[name] = field.annotation
    return columns


def flatten(record: Record) -> dict[str, Any]:
    row = dict.fromkeys(flat_fields(type(record)))
    for name, value in record:
        row |= ends(name, value) if isinstance(value, Estimate) else {name: value}
    return row


def ends(name: str, estimate: Estimate | None) -> dict[str, Any]:
    value, low, high = (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}
