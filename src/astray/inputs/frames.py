"""Data frames, Hugging Face data sets and Parquet files, read into tables."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import starmap
from typing import Any

import numpy as np
import polars as pl

from astray.base import InputError, first_line
from astray.inputs import limits
from astray.inputs.rows import Row
from astray.inputs.tables import Table


def read_frame(source: str, frame: Any) -> Table:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return Table(source, "polars data frame", _polars_rows(source, frame.lazy().collect()))
    if hasattr(frame, "itertuples"):
        return Table(source, "pandas data frame", _pandas_rows(source, frame))
    if hasattr(frame, "with_format") and isinstance(frame, Mapping):
        raise InputError(f"{source} has the splits {list(frame)}. Give one of them, as in data[{next(iter(frame))!r}].")
    if hasattr(frame, "with_format"):
        return Table(source, "Hugging Face data set", _dataset_rows(source, frame))
    raise InputError(f"{source} is a {type(frame).__name__}. Give a path, a list of dicts, a data frame or a data set.")


def read_parquet(source: str, content: bytes) -> Table:
    batches, size = [], 0
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        limits.check(source, scan.select(pl.len()).collect().item(), limits.ROWS, "rows")
        # Measured as it is read: the file's own sizes count a repeated text once.
        for batch in scan.with_columns(_class_names(content)).collect_batches(chunk_size=1000):
            size += sum(map(_size, batch))
            limits.check(source, size, limits.BYTES, "bytes once decompressed")
            batches.append(batch)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, json.JSONDecodeError) as error:
        raise InputError(f"{source} is not a whole Parquet file ({first_line(error)}). Save it again.") from None
    return Table(source, "Parquet", _polars_rows(source, pl.concat(batches)) if batches else ())


def _class_names(content: bytes) -> list[pl.Expr]:
    """Hugging Face stores a class label as its number, and the names in the file's metadata."""
    described = json.loads(pl.read_parquet_metadata(io.BytesIO(content)).get("huggingface", "{}"))
    return [
        pl.col(name).replace_strict(dict(enumerate(kind["names"])), default=None)
        for name, kind in described.get("info", {}).get("features", {}).items()
        if isinstance(kind, dict) and kind.get("_type") == "ClassLabel"
    ]


def _size(column: pl.Series) -> int:
    """Bytes once every row has its own copy of its texts. polars' estimate counts a shared text once."""
    match column.dtype:
        case pl.List() | pl.Array():
            return _size(column.explode())
        case pl.Struct():
            return sum(map(_size, column.struct.unnest()))
        case pl.String() | pl.Categorical() | pl.Enum():
            return int(column.cast(pl.String).str.len_bytes().cast(pl.Int64).sum())
    return int(column.estimated_size())


def _polars_rows(source: str, frame: pl.DataFrame) -> Iterator[Row]:
    # Widened to Python's float, a 32-bit 1.1 would read 1.100000023841858.
    frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
    return _rows(source, (zip(frame.columns, cells, strict=True) for cells in frame.iter_rows()))


def _pandas_rows(source: str, frame: Any) -> Iterator[Row]:
    def cells(column: Any) -> list[Any]:
        # One empty cell makes pandas hold 1736 as 1736.0, which converting undoes.
        values = (column.convert_dtypes() if column.dtype.kind == "f" else column).array
        return [None if missing else value for value, missing in zip(values, column.isna(), strict=True)]

    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    lines = zip(*(cells(column) for _, column in frame.items()), strict=True)
    return _rows(source, (zip(frame.columns, line, strict=True) for line in lines))


def _dataset_rows(source: str, dataset: Any) -> Iterator[Row]:
    features = dataset.features or {}

    def meant(name: str, value: Any) -> tuple[str, Any]:
        kind: Any = features.get(name)
        if hasattr(kind, "int2str"):  # a class label is stored as its number, or as -1 where it is withheld
            return name, dict(enumerate(kind.names)).get(value)
        return name, np.float32(value) if getattr(kind, "dtype", None) == "float32" else value

    return _rows(source, (starmap(meant, item.items()) for item in dataset.with_format(None)))


def _rows(source: str, lines: Iterable[Iterable[tuple[Any, Any]]]) -> Iterator[Row]:
    """A frame read from a spreadsheet keeps its empty rows, which are skipped here as they are in the file."""
    rows = (Row.of(source, f"row {number}", pairs, tabular=True) for number, pairs in enumerate(lines, 1))
    return (row for row in rows if any(map(row.has, row.fields)))
