"""A table saved in any supported way reads back equal."""

import csv
import gzip
import io
import json
import unicodedata

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astray.inputs.questions import read_questions

HEADER = ["question", "evidence", "answer"]


def as_text(rows, draw):
    file, separator = io.StringIO(), draw(st.sampled_from(",;\t"))
    file.write(draw(st.sampled_from(["", f"sep={separator}\n"])))
    style = {"lineterminator": draw(st.sampled_from(["\n", "\r\n"])), "quoting": draw(st.sampled_from([0, 1]))}
    csv.writer(file, delimiter=separator, **style).writerows(laid_out(rows, draw))
    return file.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


def as_workbook(rows, draw):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for number, row in enumerate(laid_out(rows, draw), 1):
        for column, text in enumerate(row, 1):
            book.active.cell(number, column, text).data_type = "s"
    book.save(file)
    return file.getvalue()


def as_json(rows, draw):
    objects = [dict(zip(HEADER, row, strict=True)) for row in rows]
    values = draw(st.sampled_from([objects, [objects]]))
    return "\n".join(json.dumps(value, ensure_ascii=draw(st.booleans())) for value in values).encode()


def as_parquet(rows, draw):
    pl.DataFrame(rows, HEADER, orient="row").write_parquet(file := io.BytesIO())
    return file.getvalue()


def laid_out(rows, draw):
    title = draw(st.sampled_from([[], [["Quiz; part 1, final"]], [["Saved", "2021"], []]]))
    case, write_list = draw(st.sampled_from([str, str.upper, str.title])), draw(st.sampled_from([json.dumps, repr]))
    body = [[question, write_list(passages), answer] for question, passages, answer in rows]
    body.insert(draw(st.integers(0, len(body))), ["", "", ""])
    return [*title, [*map(case, HEADER)], *body]


WRITERS = {"csv": as_text, "tsv": as_text, "xlsx": as_workbook, "json": as_json, "parquet": as_parquet}
letters = st.characters(exclude_categories=["C"]) | st.sampled_from("\n\t,;|\"' ")
texts = st.text(letters, min_size=1).map(lambda text: unicodedata.normalize("NFC", text).strip()).filter(bool)
answers = st.sampled_from(["NA", "None", "null", "nan", "007", "1.10", "50%", "2021-03-04", "=1+1", "#N/A", "a|b"])


@pytest.mark.parametrize("suffix", WRITERS)
@settings(derandomize=True, database=None, deadline=None, max_examples=20)
@given(st.lists(st.tuples(texts, st.lists(texts, min_size=1, max_size=3), answers), min_size=1, max_size=3), st.data())
def test_any_table_survives_any_file(tmp_path_factory, suffix, rows, data):
    content, zipped = WRITERS[suffix](rows, data.draw), data.draw(st.booleans())
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}{'.gz' * zipped}"
    path.write_bytes(gzip.compress(content) if zipped else content)
    assert [(found.question, [*found.passages], *found.answers) for found in read_questions(path)] == rows
