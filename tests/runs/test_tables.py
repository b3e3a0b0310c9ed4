import csv

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from astray.base import Record
from astray.runs import tables


class Cells(Record):
    text: str | None
    numbers: list[float] | None


SCHEMA = tables.schema_of(Cells)


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.lists(st.text() | st.none(), min_size=1, max_size=5), st.lists(st.floats(-1e9, 1e9, width=32), max_size=3))
@example(
    ["NA", "None", "null", "nan", "007", "1.10", "2024-01-02", "", None, "'a", "=1+1", " -5", "@x", 'a"\r\nb'], [-1.5]
)
def test_cells_come_back_as_written_and_none_is_a_formula(tmp_path_factory, texts, numbers):
    path = tmp_path_factory.mktemp("table") / "a [1].csv"
    rows = [{"text": text, "numbers": tables.shortest(numbers)} for text in texts]
    tables.append(path, rows, SCHEMA)
    tables.append(path, rows, SCHEMA)
    found = tables.scan(path, Cells).collect()
    assert found["text"].to_list() == texts * 2
    assert np.array(found["numbers"][0], np.float32).tolist() == numbers
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
