import gzip

import openpyxl
import polars as pl
import pytest

from astray.base import InputError
from astray.inputs import limits
from astray.inputs.questions import read_questions

ROW = {"question": "Q", "evidence": "E" * 1000, "answer": "A"}


def save(path, count):
    frame = pl.DataFrame([ROW] * count)
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in [frame.columns, *frame.rows()]:
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".parquet":
        frame.write_parquet(path)
    else:
        content = (frame.write_csv() if path.suffix == ".csv" else frame.write_ndjson()).encode()
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize(
    ("name", "limit", "value", "unit"),
    [
        ("a.csv", "BYTES", 50_000, "bytes"),
        *[(name, "BYTES", 50_000, "bytes once decompressed") for name in ("a.jsonl.gz", "a.xlsx", "a.parquet")],
        *[(name, "ROWS", 10, "rows") for name in ("a.csv", "a.jsonl", "a.xlsx", "a.parquet")],
        ("a.xlsx", "CELLS", 100, "cells"),
    ],
)
def test_size(tmp_path, monkeypatch, name, limit, value, unit):
    monkeypatch.setattr(limits, limit, value)
    assert len(read_questions(save(tmp_path / name, 10))) == 10
    with pytest.raises(InputError, match=rf"{name} is over the limit of {value:,} {unit}\. Give a part of it\.$"):
        read_questions(save(tmp_path / name, 100))


def test_a_text_repeated_inside_parquets_lists_counts_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BYTES", 50_000)
    rows = [{"question": "Q", "ctxs": [{"text": "E" * 1000}], "answers": ["A"]}] * 100
    pl.DataFrame(rows).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="bytes once decompressed"):
        read_questions(tmp_path / "a.parquet")


def test_nesting(tmp_path):
    def read(depth):
        notes = "[" * (depth - 1) + "]" * (depth - 1)
        (tmp_path / "a.json").write_text(f'{{"question": "Q", "evidence": "E", "answer": "A", "notes": {notes}}}')
        return read_questions(tmp_path / "a.json")

    assert len(read(limits.DEPTH)) == 1
    for depth in limits.DEPTH + 1, 100_000:
        with pytest.raises(InputError, match="line 1: nested over the limit of 50 levels"):
            read(depth)


def test_passage_length():
    longest = "E" * limits.CHARACTERS
    assert read_questions([ROW | {"evidence": longest}])[0].passages == (longest,)
    with pytest.raises(InputError, match="item 1: 'evidence' is over the limit of 1,000,000 characters"):
        read_questions([ROW | {"evidence": ["E", longest + "E"]}])
