"""Data frames, Hugging Face data sets and Parquet files, read into tables."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from astray.base import InputError, first_line
from astray.inputs import limits
from astray.inputs.rows import Row, as_row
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
        for batch in scan.collect_batches(chunk_size=1000):
            size += int(batch.estimated_size())
            limits.check(source, size, limits.BYTES, "bytes once decompressed")
            batches.append(batch)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{source} is not a whole Parquet file ({first_line(error)}). Save it again.") from None
    return Table(source, "Parquet", _polars_rows(source, pl.concat(batches)) if batches else ())


def _polars_rows(source: str, frame: pl.DataFrame) -> Iterator[Row]:
    # Widened to Python's float, a 32-bit 1.1 would read 1.100000023841858.
    frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
    return _rows(source, frame.columns, frame.iter_rows())


def _pandas_rows(source: str, frame: Any) -> Iterator[Row]:
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    # One empty cell makes pandas hold 1736 as 1736.0, which converting undoes.
    columns = [
        [None if missing else cell for cell, missing in zip(column.convert_dtypes().array, column.isna(), strict=True)]
        for _, column in frame.items()
    ]
    return _rows(source, frame.columns, zip(*columns, strict=True))


def _dataset_rows(source: str, dataset: Any) -> Iterator[Row]:
    """A class label is stored as its number, or as -1 where it is withheld."""
    features = dataset.features or {}
    classes = {name: dict(enumerate(kind.names)) for name, kind in features.items() if hasattr(kind, "int2str")}
    for number, item in enumerate(dataset.with_format(None), 1):
        named = {name: names.get(item[name]) for name, names in classes.items()}
        yield as_row(source, f"row {number}", item | named, tabular=True)


def _rows(source: str, columns: Sequence[Any], lines: Iterable[Sequence[Any]]) -> Iterator[Row]:
    for number, cells in enumerate(lines, 1):
        yield Row.of(source, f"row {number}", zip(columns, cells, strict=True), tabular=True)
