"""Excel workbooks, read into tables."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Set
from functools import cached_property
from itertools import islice
from typing import Any

import openpyxl

from astray.base import InputError, first_line
from astray.inputs import limits
from astray.inputs.cells import shown
from astray.inputs.grids import HEAD, Cell, Line, find_header, rows_under
from astray.inputs.rows import Unreadable
from astray.inputs.tables import Table


def read_workbook(source: str, content: bytes, expected: Set[str]) -> Table:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about what saving the workbook would lose
            book = _Book(source, content)
            title, position = _find_data(book, expected)
            lines = [*islice(book.lines(title), position, None)]
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise InputError(
            f"{source} cannot be opened as a workbook ({first_line(error)}). Save it as .xlsx, without a password."
        ) from None
    header, *rest = lines
    width = len(header.cells)
    filled_out = (Line(place, [*cells, *[""] * (width - len(cells))]) for place, cells in rest)
    return Table(source, f"workbook, with the header on {header.place}", rows_under(source, header, filled_out))


class _Book:
    def __init__(self, source: str, content: bytes) -> None:
        self.source, self._content = source, content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # zipfile gives no more of a part than its declared size.
            size = sum(part.file_size for part in archive.infolist())
            limits.check(source, size, limits.BYTES, "bytes once decompressed")
            # Libraries that write formulas store no result, or a 0, and leave the calculating to Excel.
            self._calculated = not re.search(b'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
        self._formulas = _sheets(content, data_only=False)
        self.titles = [*self._formulas]

    @cached_property
    def _results(self) -> dict[str, Any]:
        return _sheets(self._content, data_only=True)

    def lines(self, title: str) -> Iterator[Line]:
        """The rows that show anything, each up to its last such cell."""
        count = 0
        for number, cells in enumerate(self._cells(title), 1):
            count += len(cells) + 1
            limits.check(self.source, count, limits.CELLS, "cells")
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Line(f"row {number} of sheet {title!r}", cells)

    def _cells(self, title: str) -> Iterator[list[Cell]]:
        """openpyxl gives formulas or their results, so a second reading joins in at the first formula."""
        results: Iterator[Any] | None = None
        for number, row in enumerate(self._formulas[title].rows, 1):
            if results is None and any(cell.data_type == "f" for cell in row):
                results = self._results[title].iter_rows(min_row=number)
            yield [
                self._result(result) if cell.data_type == "f" else shown(cell)
                for cell, result in zip(row, next(results) if results else row, strict=True)
            ]

    def _result(self, cell: Any) -> Cell:
        if cell.data_type == "n" and (cell.value is None or (cell.value == 0 and not self._calculated)):
            return Unreadable("is a formula with no result. Open and save the workbook, or format the cell as Text")
        return shown(cell)


def _sheets(content: bytes, data_only: bool) -> dict[str, Any]:
    book: Any = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs declare fewer rows than they write
    return {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _find_data(book: _Book, expected: Set[str]) -> tuple[str, int]:
    """The one sheet that holds the data, and how many lines stand above its header."""
    heads = {title: [*islice(book.lines(title), HEAD)] for title in book.titles}
    headers = {title: find_header(head, expected) for title, head in heads.items() if head}
    if not headers:
        raise InputError(f"{book.source} has no rows. Add at least one.")
    # Notes may name one column in a line, but hardly two.
    enough = min(max(header.known for header in headers.values()), 2)
    titles = [title for title, header in headers.items() if header.known >= enough]
    if len(titles) > 1:
        raise InputError(
            f"{book.source}: the data may be on any of the sheets {titles}. Hide all but one"
            + ("." if enough else ", or name its columns with --field NAME=COLUMN.")
        )
    return titles[0], headers[titles[0]].position
