import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_question(tmp_path, name):
    assert read(tmp_path, name, SAME[name]) == read_questions([ROW])


@pytest.mark.parametrize("answer", ["NA", "None", "null", "nan", "007", "1.10", "2021-03-04", "=1+1", "a|b"])
def test_answers_keep_their_spelling(tmp_path, answer):
    assert read(tmp_path, "a.csv", table(["Q", "E", answer]))[0].answers == (answer,)
    assert read(tmp_path, "a.json", json.dumps(ROW | {"answer": answer}))[0].answers == (answer,)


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
    "book.xlsx": (b"PK\3\4", "cannot read '.xlsx' files"),
    "table.parquet": (b"PAR1", "cannot read '.parquet' files"),
    "latin.csv": (TABLE.encode("cp1252"), "Save it as UTF-8"),
    "wide.csv": (HEADER.encode("utf-16-le"), "Save it as UTF-8"),
    "cut.jsonl.gz": (gzip.compress(LINE.encode())[:-9], "not a whole gzip file"),
    "broken.jsonl": (f"{LINE}\n\n{LINE[:-1]}", "line 3: not valid JSON"),
    "twice.jsonl": (LINE[:-1] + ', "answer": "Al"}', "'answer' appears twice"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "arrays.jsonl": (f"{LINE}\n[]", "line 2: found a list"),
    "half.jsonl": (json.dumps(ROW | {"answer": "\ud83d"}), "line 1: 'answer' holds .* half of a character"),
    "nan.jsonl": (json.dumps(ROW | {"answer": float("nan")}), "'answer' is blank"),
    "long.csv": (HEADER + 'Q,"E\nE",A\nQ,E, more,A\n', "line 4: 4 cells"),
    "short.csv": (HEADER + "Q,E\n", "line 2: 2 cells"),
    "spilled.csv": ("question,evidence,answer,\nQ,E, more,A\n", "line 2: 4 cells"),
    "quote.csv": (HEADER + 'Q,"E,A\nQ,E,A\n', "line 2: a quote is out of place"),
    "joined.csv": (TABLE + TABLE, "line 3: the header appears again"),
    "twice.csv": ("question,evidence,answer,Answer\nQ,E,A,B\n", "'answer' appears twice"),
    "cut-list.csv": (table(["Q", "['a', 'b", "A"]), "'evidence' starts like a list"),
    "objects.csv": (table(["Q", '[{"text": "E"}]', "A"]), "'evidence' starts like a list"),
    "interval.csv": (table(["Q", "E", "[0, 1]"]), "'answer' starts like a list"),
    "columns.csv": ("a,b\n1,2\n", "has the columns 'a', 'b'"),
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


texts = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), min_size=1).map(str.strip).filter(bool)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=50)


@quick
@given(texts, st.lists(texts, min_size=1), st.sampled_from([json.dumps, repr]), st.sampled_from(",;\t"))
def test_any_text_survives_a_file(tmp_path_factory, question, passages, write_list, delimiter):
    folder = tmp_path_factory.getbasetemp()
    as_csv = table([question, write_list(passages), "A"], delimiter=delimiter)
    as_json = json.dumps({"question": question, "evidence": passages, "answer": "A"}, ensure_ascii=False)
    for (found,) in read(folder, "any.csv", as_csv), read(folder, "any.jsonl", as_json):
        assert (found.question, found.passages) == (question, tuple(passages))
