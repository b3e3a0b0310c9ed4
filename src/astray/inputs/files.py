"""A file's bytes, handed to the reader that its name calls for."""

import gzip
import io
import logging
import re
import zlib
from collections.abc import Set
from pathlib import Path

import chardet

from astray.base import InputError
from astray.inputs import limits
from astray.inputs.delimited import header_with, read_delimited
from astray.inputs.frames import read_parquet
from astray.inputs.objects import read_json
from astray.inputs.rows import as_row
from astray.inputs.tables import Table

# Unicode and Windows only: offered every code page, the detector reads the £ of a short file as DOS's ú.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
]


def read_file(path: Path, expected: Set[str]) -> Table:
    source, zipped = str(path), path.suffix.lower() == ".gz"
    content = _content(path, zipped)
    match Path(path.stem if zipped else path).suffix.lower():
        case ".jsonl" | ".ndjson" | ".json":
            return read_json(source, _text(source, content))
        case ".csv":
            return read_delimited(source, _text(source, content), ",;\t|", expected)
        case ".tsv":
            return read_delimited(source, _text(source, content), "\t,;|", expected)
        case ".txt" | "":
            return _read_plain(source, _text(source, content), expected)
        case ".parquet":
            return read_parquet(source, content)
        case ".xlsx" | ".xlsm":
            from astray.inputs.workbooks import read_workbook

            return read_workbook(source, content, expected)
        case suffix:
            raise InputError(f"{path}: cannot read {suffix!r} files. Save the data as .csv, .xlsx, .jsonl or .parquet.")


def _content(path: Path, zipped: bool) -> bytes:
    try:
        limits.check(str(path), path.stat().st_size, limits.BYTES, "bytes")
        with gzip.open(path) if zipped else path.open("rb") as file:
            content = file.read(limits.BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is not a whole gzip file. Compress or download it again.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a data file.") from None
    limits.check(str(path), len(content), limits.BYTES, "bytes once decompressed")
    return content


def _text(source: str, content: bytes) -> str:
    encoding = chardet.detect(content, max_bytes=limits.BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{source} is not text. Check that its name fits its format.")
    # Nothing in a file says which code page it is in, so the user gets to see the guess.
    if not encoding.lower().startswith(("utf", "ascii")):
        notice = "%s is not UTF-8, and was read as %s. If its letters look wrong in --dry-run, save it as UTF-8."
        logging.getLogger(__name__).warning(notice, source, encoding)
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError:
        raise InputError(f"{source} is not whole {encoding} text. Save it as UTF-8 (in Excel, 'CSV UTF-8').") from None


def _read_plain(source: str, text: str, expected: Set[str]) -> Table:
    """One text a line, or a table: Excel names its tab-separated and "Unicode Text" files .txt."""
    if (header := header_with(source, text, "\t", expected)).known and header.wide:
        return read_delimited(source, text, "\t", expected)
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        raise InputError(f"{source} is named as plain text but starts like JSON. Name it .jsonl or .json.")
    # Not splitlines(), which also breaks at separators that editors show within a line.
    lines = enumerate(map(str.strip, io.StringIO(text)), 1)
    return Table(source, "text", (as_row(source, f"line {number}", line) for number, line in lines if line))
