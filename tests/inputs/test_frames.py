import datetime
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from astray.base import InputError
from astray.inputs.questions import read_questions


def fields(data):
    return [(found.id, found.passages, found.answers, found.wrong_answer) for found in read_questions(data)]


@pytest.mark.parametrize("frame", [pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_lists_dates_and_gaps(frame):
    row = {"question": "Q", "evidence": ["E", "F"], "answer": datetime.datetime(2021, 3, 4), "wrong_answer": np.nan}
    assert fields(frame([row])) == [("1", ("E", "F"), ("2021-03-04",), None)]


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_numbers_do_not_gain_digits(frame):
    answers = np.array([1.1, 0.3], np.float32)
    data = frame({"question": ["Q", "R"], "evidence": ["E", "F"], "answer": answers, "wrong_answer": [1736, None]})
    assert fields(data) == [("1", ("E",), ("1.1",), "1736"), ("2", ("F",), ("0.3",), None)]


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_empty_rows_are_skipped(frame):
    row = {"question": "Q", "evidence": "E", "answer": "A"}
    assert [found[0] for found in fields(frame([row, dict.fromkeys(row), row]))] == ["1", "2"]


def test_only_pandas_floats_are_converted(monkeypatch):
    """Converting fails on a column of Arrow structs, as `read_parquet(dtype_backend="pyarrow")` gives."""
    monkeypatch.delattr(pd.core.generic.NDFrame, "convert_dtypes")
    frame = pd.DataFrame([{"question": "Q", "context": "E", "answers": {"text": ["A"]}}])
    assert fields(frame) == [("1", ("E",), ("A",), None)]


def test_a_named_pandas_index_is_a_column():
    frame = pd.DataFrame([{"id": "a", "question": "Q", "evidence": "E", "answer": "NA"}]).set_index("id")
    assert fields(frame) == [("a", ("E",), ("NA",), None)]


def test_nested_parquet(tmp_path):
    rows = [{"question": "Q", "context": "E", "answers": {"text": ["007"], "answer_start": [0]}}]
    pl.DataFrame(rows).write_parquet(tmp_path / "part[0].parquet")
    assert fields(tmp_path / "part[0].parquet") == [("1", ("E",), ("007",), None)]


def dataset(*labels):
    """What is used of `datasets.Dataset`, with a `ClassLabel` for the answer."""
    rows = [{"question": "Q", "evidence": "E", "answer": label} for label in labels]
    features = {"question": object(), "answer": SimpleNamespace(names=["no", "yes"], int2str=None)}
    return SimpleNamespace(features=features, with_format=lambda format: rows, to_list=rows.copy)


def test_class_labels_are_read_by_name():
    assert [found.answers for found in read_questions(dataset(1, 0))] == [("yes",), ("no",)]
    with pytest.raises(InputError, match="row 2: 'answer' is blank"):
        read_questions(dataset(1, -1))


def test_class_labels_in_parquet_are_read_by_name(tmp_path):
    described = {"info": {"features": {"answer": {"names": ["no", "yes"], "_type": "ClassLabel"}}}}
    frame = pl.DataFrame({"question": "Q", "evidence": "E", "answer": [1, 0]})
    frame.write_parquet(tmp_path / "a.parquet", metadata={"huggingface": json.dumps(described)})
    assert [found.answers for found in read_questions(tmp_path / "a.parquet")] == [("yes",), ("no",)]


def test_a_data_sets_short_floats_do_not_gain_digits():
    data = dataset(float(np.float32(1.1)))
    data.features["answer"] = SimpleNamespace(dtype="float32")
    assert read_questions(data)[0].answers == ("1.1",)
