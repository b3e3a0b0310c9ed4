import pandas as pd
import polars as pl
import pytest

from astray.base import InputError
from astray.inputs.items import Prompt
from astray.inputs.prompts import describe_prompts, read_prompts

TEXTS = ['"Well," she said', "One\u2028line"]
PROMPTS = [Prompt(id="1", text=TEXTS[0]), Prompt(id="2", text=TEXTS[1])]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", '\ufeff "Well," she said \r\n\r\nOne\u2028line'),
        ("a.txt", 'Prompt\tTopic\n"""Well,"" she said"\tx\nOne\u2028line\ty\n'),
        ("a.csv", 'Prompt\n"""Well,"" she said"\nOne\u2028line\n'),
        ("a.json", '["\\"Well,\\" she said", "One\u2028line"]'),
        ("a.jsonl", '{"text": "\\"Well,\\" she said"}\n{"text": "One\u2028line"}'),
    ],
)
def test_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_prompts(str(tmp_path / name)) == PROMPTS


def test_lists_and_frames():
    assert read_prompts(TEXTS) == read_prompts(pl.DataFrame({"prompt": TEXTS, "text": ["x", "y"]})) == PROMPTS
    assert read_prompts(TEXTS, limit=1) == PROMPTS[:1]


def test_one_column_of_a_frame():
    assert read_prompts(pl.Series(TEXTS)) == read_prompts(pd.Series(TEXTS)) == PROMPTS


def test_a_tab_does_not_make_a_text_file_a_table(tmp_path):
    (tmp_path / "a.txt").write_text("Once\tupon\ntext\n")
    assert [prompt.text for prompt in read_prompts(tmp_path / "a.txt")] == ["Once\tupon", "text"]


def test_a_field_map():
    rows, fields = [{"Start": "Once", "text": "x", "nr": 7}], {"prompt": "Start", "id": "nr"}
    assert read_prompts(rows, fields=fields) == [Prompt(id="7", text="Once")]
    assert describe_prompts(rows, fields=fields) == {"format": "list", "prompt": "start", "id": "nr"}
    assert describe_prompts(rows) == {"format": "list", "prompt": "text"}


def test_a_quoted_prompt_keeps_its_ends():
    assert read_prompts([{"id": "a", "prompt": "Answer: "}]) == [Prompt(id="a", text="Answer: ")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\n\nb\na \n", "line 4: 'text' is 'a', the same as on line 1"),
        ("\n \n", "has no rows"),
        ('{"prompt": "a"}\n', "starts like JSON"),
    ],
)
def test_bad_text_files(tmp_path, content, message):
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(InputError, match=message):
        read_prompts(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("data", "message"),
    [(["a", " "], "item 2: 'text' is blank"), ([{"question": "Q"}], "columns 'question'.* --field prompt=COLUMN")],
)
def test_bad_lists(data, message):
    with pytest.raises(InputError, match=message):
        read_prompts(data)
