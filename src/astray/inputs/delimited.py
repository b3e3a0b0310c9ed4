"""CSV and TSV, read into tables. Every cell is text: 007 is not 7, and NA is not missing."""

import csv
import io
import re
from collections.abc import Iterator, Set
from itertools import islice

from astray.base import InputError
from astray.inputs.grids import HEAD, Header, Line, find_header, rows_under
from astray.inputs.tables import Table

_DECLARED = re.compile(r'"?sep=([^"\n])"?[,;\t]*(?=\n)', re.IGNORECASE)


def read_delimited(source: str, text: str, separators: str, expected: Set[str]) -> Table:
    """The separator is the first of `separators` that gives the best header, unless the file declares its own."""
    if declared := _DECLARED.match(text):
        separators, text = declared[1], text[declared.end() :]
    headers = {separator: header_with(source, text, separator, expected) for separator in separators}
    separator = max(headers, key=headers.__getitem__)
    lines = islice(_lines(source, text, separator, strict=True), headers[separator].position, None)
    if (header := next(lines, None)) is None:
        raise InputError(f"{source} has no rows. Add at least one.")
    format = f"text separated by {separator!r}, with the header on {header.place}"
    return Table(source, format, rows_under(source, header, lines))


def header_with(source: str, text: str, separator: str, expected: Set[str]) -> Header:
    return find_header([*islice(_lines(source, text[:100_000], separator, strict=False), HEAD)], expected)


def _lines(source: str, text: str, separator: str, strict: bool) -> Iterator[Line]:
    """The cells of each row that has any, with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for written in reader:
            if any(cells := [cell.strip() for cell in written]):
                yield Line(f"line {line}", cells)
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f'{source}, line {line}: a quote is out of place. Quote the whole cell and write " in it as "".'
        ) from None
