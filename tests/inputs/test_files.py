import csv
import gzip
import io
import json

import pytest

from astray.base import InputError
from astray.inputs.questions import read_questions

ROW = {"question": "Who won?", "evidence": "Zoë won, twice.", "answer": "Zoë"}
LINE = json.dumps(ROW, ensure_ascii=False)
HEADER = "question,evidence,answer\n"
TABLE = HEADER + 'Who won?,"Zoë won, twice.",Zoë\n'


def read(folder, name, content):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_questions(path)


def table(*rows, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([["question", "evidence", "answer"], *rows])
    return file.getvalue()


SAME = {
    "lines.jsonl": f"\n{LINE}\r\n\r\n",
    "lines.json": LINE,
    "array.json": json.dumps([ROW], indent=2),
    "marked.jsonl": "\ufeff" + LINE,
    "zipped.jsonl.gz": gzip.compress(LINE.encode()),
    "zipped.csv.gz": gzip.compress(TABLE.encode("utf-8-sig")),
    "WINDOWS.CSV": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "semicolons.csv": "question;evidence;answer\nWho won?;Zoë won, twice.;Zoë\n",
    "tabs.tsv": "question\tevidence\tid\tanswer\nWho won?\tZoë won, twice.\t\tZoë\n",
    "padded.csv": ' Question , EVIDENCE,Answer\nWho won? , "Zoë won, twice.", Zoë\n',
    "empty-rows.csv": "\n,,\n" + TABLE + ",,\n\n",
    "indexed.csv": ',question,evidence,answer,topic,\n0,Who won?,"Zoë won, twice.",Zoë,sport,\n',
    "declared.csv": "sep=^\r\nquestion^evidence^answer\r\nWho won?^Zoë won, twice.^Zoë\r\n",
    "title.csv": "Quiz, part 1, final\nQuestion\n\nquestion;evidence;answer\nWho won?;Zoë won, twice.;Zoë\n",
    "padded-title.csv": "Exported,2021-03-04,by Al\n,,\n" + TABLE,
    "old-mac.csv": TABLE.replace("\n", "\r"),
    "excel-unicode.txt": "Quiz\r\nQuestion\tEvidence\tAnswer\r\nWho won?\tZoë won, twice.\tZoë\r\n".encode("utf-16"),
    "wrapped.json": json.dumps({"version": 2, "data": [ROW]}),
    **{f"{code}.csv": TABLE.encode(code) for code in ("cp1252", "utf-16", "utf-16-le", "utf-16-be")},
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_question(tmp_path, name):
    assert read(tmp_path, name, SAME[name]) == read_questions([ROW])


@pytest.mark.parametrize("answer", ["NA", "None", "null", "nan", "007", "1.10", "2021-03-04", "=1+1", "a|b"])
def test_answers_keep_their_spelling(tmp_path, answer):
    assert read(tmp_path, "a.csv", table(["Q", "E", answer]))[0].answers == (answer,)
    assert read(tmp_path, "a.json", json.dumps(ROW | {"answer": answer}))[0].answers == (answer,)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        *[(text, "cp1252") for text in ("It costs £5.", "It costs 5 €.", "Émile won.", "Al\xa0Roe", "It’s “Al” – no.")],
        *[(text, "cp1252") for text in ("Herr Müller wohnt in der Straße.", "São João não é longe.", "Søren, Ærø")],
        ("Столица России — Москва.", "cp1251"),
        ("中国的首都是北京。", "gbk"),
        ("เมืองหลวงคือกรุงเทพ", "cp874"),
    ],
)
def test_a_windows_code_page_is_read_with_a_notice(tmp_path, caplog, text, code):
    assert read(tmp_path, "a.csv", table(["Q", text, "A"]).encode(code))[0].passages == (text,)
    assert "a.csv is not UTF-8" in caplog.text


@pytest.mark.parametrize("before", ["plain " * 50_000, '<meta charset="windows-1251">'], ids=["late", "declared"])
def test_utf8_is_never_taken_for_a_code_page(tmp_path, caplog, before):
    assert read(tmp_path, "a.csv", table(["Q", before, "Zoë"]))[0].answers == ("Zoë",)
    assert not caplog.text


def test_json_numbers_keep_their_spelling(tmp_path):
    (question,) = read(tmp_path, "a.json", '{"id": 0, "question": "Q", "evidence": "E", "answer": [1.10, 1e3]}')
    assert (question.id, question.answers) == ("0", ("1.10", "1e3"))


@pytest.mark.parametrize(
    ("cell", "passages"),
    [
        ('["a, b", "\\ud83d\\ude00"]', ("a, b", "😀")),
        ("['a\\nb', \"it's\"]", ("a\nb", "it's")),
        ("['a'\n 'b']", ("a", "b")),
        ("[1] A note [2]", ("[1] A note [2]",)),
        ("long " * 40_000 + "cell", ("long " * 40_000 + "cell",)),
    ],
    ids=["json", "python", "numpy", "citation", "long"],
)
def test_lists_in_cells(tmp_path, cell, passages):
    assert read(tmp_path, "a.csv", table(["Q", cell, "A"]))[0].passages == passages


def test_conditions_are_columns_in_a_table(tmp_path):
    text = "question,evidence,answer,Evidence:Top-2,evidence:none\nQ,E,A,\"['E', 'F']\",[]\n"
    assert read(tmp_path, "a.csv", text)[0].conditions == {"Top-2": ("E", "F"), "none": ()}


BAD = {
    "empty.jsonl": ("", "has no rows"),
    "header.csv": (HEADER, "has no rows"),
    "hollow.json": ('{"data": []}', "has no rows"),
    "old.xls": (b"", "cannot read '.xls' files"),
    "book.xlsx": (b"PK\3\4", "cannot be opened as a workbook"),
    "table.parquet": (b"PAR1", "not a whole Parquet file"),
    "cut.csv": (TABLE.encode("utf-16")[:-1], "Save it as UTF-8"),
    "nul.csv": (TABLE + "Q," + "long " * 40 + "\0,A", "line 3: 'evidence' holds a NUL character"),
    "picture.csv": (b"\x89PNG\r\n\x1a\n" + bytes(100), "is not text"),
    "fenced.jsonl": (f"```json\n{LINE}\n```", "line 1: not valid JSON near '```json"),
    "titled.csv": ("sep=,\nQuiz\n" + HEADER + "Q,E,\n", "line 4: 'answer' is blank"),
    "cut.jsonl.gz": (gzip.compress(LINE.encode())[:-9], "not a whole gzip file"),
    "broken.jsonl": (f"{LINE}\n\n{LINE[:-1]}", "line 3: not valid JSON"),
    "twice.jsonl": (LINE[:-1] + ', "answer": "Al"}', "'answer' appears twice"),
    "arrays.jsonl": (f"{LINE}\n[]", "line 2: found a list"),
    "half.jsonl": (json.dumps(ROW | {"answer": "\ud83d"}), "line 1: 'answer' holds .* half of a character"),
    "nan.jsonl": (json.dumps(ROW | {"answer": float("nan")}), "'answer' is blank"),
    "long.csv": (HEADER + 'Q,"E\nE",A\nQ,E, more,A\n', "line 4: 4 cells"),
    "fenced.csv": (f"```csv\n{TABLE}```", "line 4: 1 cell from '```' on"),
    "short.csv": (HEADER + "Q,E\n", "line 2: 2 cells"),
    "spilled.csv": ("question,evidence,answer,\nQ,E, more,A\n", "line 2: 4 cells"),
    "quote.csv": (HEADER + 'Q,"E,A\nQ,E,A\n', "line 2: a quote is out of place"),
    "joined.csv": (TABLE + TABLE, "line 3: the header appears again"),
    "twice.csv": ("question,evidence,answer,Answer\nQ,E,A,B\n", "'answer' appears twice"),
    "cut-list.csv": (table(["Q", "['a', 'b", "A"]), "'evidence' starts like a list"),
    "objects.csv": (table(["Q", '[{"text": "E"}]', "A"]), "'evidence' starts like a list"),
    "interval.csv": (table(["Q", "E", "[0, 1]"]), "'answer' starts like a list"),
    "columns.csv": ("Quiz\na;b\n1,5,7;2\n", "has the columns 'a', 'b'.* --field question=COLUMN"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_files_get_one_line_that_names_them(tmp_path, name):
    content, message = BAD[name]
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, name, content)
    assert name in str(caught.value)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("name", ["missing.csv", "."])
def test_paths_that_are_not_files(tmp_path, name):
    with pytest.raises(InputError, match="Give the path of a data file"):
        read_questions(tmp_path / name)
