"""Whatever the user hands over as data, read into a table."""

import os
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from astray.inputs.files import read_file
from astray.inputs.frames import read_frame
from astray.inputs.rows import as_row
from astray.inputs.tables import Table


class Frame(Protocol):
    """A pandas or polars data frame, described so that neither has to be imported."""

    @property
    def columns(self) -> Any: ...


class Dataset(Protocol):
    """A Hugging Face data set."""

    @property
    def features(self) -> Any: ...


Data: TypeAlias = str | os.PathLike[str] | Sequence[Mapping[str, Any]] | Sequence[str] | Frame | Dataset


def read_table(data: Data, expected: Set[str]) -> Table:
    """`expected` are column names, by which a header is told from a title and a sheet of data from one of notes."""
    source = "the data"
    if isinstance(data, str | os.PathLike):
        return read_file(Path(data), expected)
    one_column = hasattr(data, "to_list") and hasattr(data, "dtype")  # a pandas or polars series
    if isinstance(data, Sequence) or one_column:
        items: Any = data
        return Table(source, "list", (as_row(source, f"item {number}", item) for number, item in enumerate(items, 1)))
    return read_frame(source, data)
