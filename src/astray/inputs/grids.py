"""Cells as a spreadsheet lays them out: perhaps a title, then a header, then the rows."""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple, TypeAlias

from astray.base import InputError
from astray.inputs.rows import Row, Unreadable, column_name

HEAD = 30
"""The header is among so many of the first lines that are not empty."""

Cell: TypeAlias = str | Unreadable


class Line(NamedTuple):
    place: str
    cells: Sequence[Cell]


class Header(NamedTuple):
    """A line as a candidate for the header. The greatest is the best."""

    known: int
    """How many of the expected columns it names."""
    wide: bool
    """A title has one cell."""
    earliness: int
    width: int

    @property
    def position(self) -> int:
        return -self.earliness


def find_header(head: Sequence[Line], expected: Set[str]) -> Header:
    names = ({column_name(cell) for cell in line.cells if cell and isinstance(cell, str)} for line in head)
    headers = (Header(len(named & expected), len(named) > 1, -at, len(named)) for at, named in enumerate(names))
    return max(headers, default=Header(0, False, 0, 0))


def rows_under(source: str, header: Line, lines: Iterable[Line]) -> Iterator[Row]:
    names = header.cells
    # Columns before the first name hold a data frame's index. A value under any other gap has left its cell.
    start = next(at for at, name in enumerate(names) if name)
    gaps = [at for at in range(start, len(names)) if not names[at]]
    for place, cells in lines:
        if len(cells) != len(names) or any(cells[at] for at in gaps):
            raise InputError(
                f"{source}, {place}: {len(cells)} cell{'s' * (len(cells) > 1)} from {str(cells[0])[:20]!r} on,"
                f" but {header.place} names {sum(map(bool, names))} columns."
                " Name every column, fill out short rows and quote cells that hold the separator."
            )
        if cells == names:
            raise InputError(f"{source}, {place}: the header appears again. Remove this row.")
        yield Row.of(source, place, [pair for pair in zip(names, cells, strict=True) if pair[0]], tabular=True)
