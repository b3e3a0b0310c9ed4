"""JSON, CSV and text files, read into rows. Every value keeps its spelling: 1.10 is not 1.1."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from astray.base import InputError
from astray.inputs.rows import Row, as_row
from astray.inputs.tables import Table

_NOT_SPACE = re.compile(r"\S")


def read_file(path: Path, expected: Any) -> Table:
    zipped = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if zipped else path).suffix.lower()
    if suffix not in _PARSERS:
        raise InputError(f"{path}: cannot read {suffix!r} files. Save the data as .jsonl, .json, .csv or .tsv.")
    try:
        with (gzip.open if zipped else open)(path, "rt", encoding="utf-8-sig") as file:
            text = file.read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8').") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is not a whole gzip file. Compress or download it again.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}. Give the path of a data file.") from None
    if "\0" in text:
        raise InputError(f"{path} holds NUL characters, as UTF-16 does. Save it as UTF-8.")
    return Table(str(path), suffix, _PARSERS[suffix](str(path), text))


def _text_rows(source: str, text: str) -> Iterator[Row]:
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        raise InputError(f"{source} is named as plain text but starts like JSON. Name it .jsonl or .json.")
    # Not splitlines(), which also breaks at separators that editors show within a line.
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield as_row(source, f"line {number}", line.strip())


def _json_rows(source: str, text: str) -> Iterator[Row]:
    values = list(_json_values(source, text))
    if len(values) == 1 and isinstance(items := values[0][1], list):
        return (as_row(source, f"item {number}", item) for number, item in enumerate(items, 1))
    return (as_row(source, f"line {line}", value) for line, value in values)


def _json_values(source: str, text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line, so that JSON is just JSON Lines with one value."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_json_object)
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise InputError(f"{source}, line {line}: the JSON is nested too deeply. Flatten it.") from None
        except ValueError as error:
            raise InputError(f"{source}, line {line}: not valid JSON ({error}). Correct it there.") from None
        yield line, value


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return fields


def _csv_rows(source: str, text: str) -> Iterator[Row]:
    lines = _csv_lines(source, text)
    first, header = next(lines, ("", []))
    for place, cells in lines:
        # An unnamed first column is a data frame's index. A value under any other has left its cell.
        if len(cells) != len(header) or any(c and not h for h, c in zip(header[1:], cells[1:], strict=True)):
            raise InputError(
                f"{source}, {place}: {len(cells)} cells, but {first} names {sum(map(bool, header))}."
                " Start with the header, fill out short rows and quote cells that hold the separator."
            )
        if cells == header:
            raise InputError(f"{source}, {place}: the header appears again. Remove this row.")
        yield Row.of(source, place, [(h, c) for h, c in zip(header, cells, strict=True) if h], tabular=True)


def _csv_lines(source: str, text: str) -> Iterator[tuple[str, list[str]]]:
    """The cells of each row that has any, with the line on which it starts."""
    header = text.lstrip("\n ").partition("\n")[0]
    delimiter = max("\t,;" if ".tsv" in Path(source.lower()).suffixes else ",;\t", key=header.count)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield f"line {line}", [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f'{source}, line {line}: a quote is out of place. Quote the whole cell and write " in it as "".'
        ) from None


_PARSERS = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _json_rows),
    **dict.fromkeys([".csv", ".tsv"], _csv_rows),
    **dict.fromkeys([".txt", ""], _text_rows),
}
