import datetime
import zipfile

import openpyxl
import pytest

from astray.base import InputError
from astray.inputs.questions import describe_questions, read_questions

HEADER = ["Question", "Evidence", "Answer"]
DAY = datetime.datetime(2021, 3, 4)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def answers(path):
    return [answer for question in read_questions(path) for answer in question.answers]


@pytest.fixture
def save(tmp_path):
    def save(book, edits=()):
        """`edits` rewrite the file as other programs would have written it."""
        book.save(tmp_path / "draft.xlsx")
        with zipfile.ZipFile(tmp_path / "draft.xlsx") as draft, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as final:
            parts = {name: draft.read(name).decode() for name in draft.namelist()}
            for old, new in edits:
                assert any(old in part for part in parts.values())
                parts = {name: part.replace(old, new) for name, part in parts.items()}
            for name, part in parts.items():
                final.writestr(name, part)
        return tmp_path / "a.xlsx"

    return save


def formatted(cells):
    book = workbook(quiz=[HEADER, *(["Q", "E", value] for value, _ in cells)])
    for row, (_, format) in enumerate(cells, 2):
        book["quiz"].cell(row, 3).number_format = format
    return book


def test_cells_read_as_they_are_shown(save):
    cases = [
        (7, "000", "007"),
        ("007", "@", "007"),
        (1.1, "0.00", "1.10"),
        (1.1, "0.0##", "1.1"),
        (2.665, "0.00", "2.67"),
        (0.5, "0%", "50%"),
        (0.075, "0.0%", "7.5%"),
        (50, '0"%"', "50%"),
        (0, "General", "0"),
        (1736.0, "General", "1736"),
        (0.1 + 0.2, "General", "0.3"),
        (0.00001, "General", "0.00001"),
        (-1234.5, "#,##0.00", "-1,234.50"),
        (-5, "0;[Red]\\(0\\)", "(5)"),
        (5, '"$"#,##0_);("$"#,##0)', "$5"),
        (5, "#,##0.00\\ [$€-407]", "5.00 €"),
        (True, "General", "yes"),
        (DAY, "mm-dd-yy", "2021-03-04"),
        (DAY, "yyyy-mm-dd hh:mm:ss", "2021-03-04"),
        (DAY.replace(hour=9), "m/d/yy h:mm", "2021-03-04 09:00"),
        (datetime.time(3, 16), "h:mm", "3:16"),
        ("a_x000D_\nb", "General", "a\nb"),
    ]
    assert answers(save(formatted([case[:2] for case in cases]))) == [case[2] for case in cases]


@pytest.mark.parametrize(
    ("value", "format", "message"),
    [
        *[(DAY, format, "holds 2021-03-04 .* Format it as Text") for format in ("mmm-yy", "d-mmm", "d-mmm-yy")],
        *[(1500.5, format, "holds 1500.5 in the format") for format in ("# ?/?", "0.00E+00", "#,##0,")],
        ("#N/A", "General", "holds the error #N/A"),
        ("=1+1", "General", "is a formula with no result"),
    ],
)
def test_a_cell_of_unknown_spelling_is_refused_only_where_it_is_used(save, value, format, message):
    path = save(formatted([("A", "@"), (value, format)]))
    with pytest.raises(InputError, match=f"a.xlsx, row 3 of sheet 'quiz': 'answer' {message}"):
        read_questions(path)
    assert len(read_questions(path, fields={"answer": "evidence"})) == 2


def test_formulas_give_their_stored_results(save):
    book = workbook(quiz=[HEADER, ["Q", "E", "A"], [], ["Q", "E", "=1-1"], ["Q", "E", "B"]])
    result = ("<f>1-1</f><v />", "<f>1-1</f><v>0</v>")
    assert answers(save(book, [result, ('fullCalcOnLoad="1"', "")])) == ["A", "0", "B"]
    with pytest.raises(InputError, match="formula with no result"):
        read_questions(save(book, [result]))


def test_rows_beyond_the_declared_size_are_read(save):
    book = workbook(quiz=[HEADER, ["Q", "E", "A"], ["Q", "E", "B"]])
    assert answers(save(book, [('ref="A1:C3"', 'ref="A1:C2"')])) == ["A", "B"]


def test_the_data_is_found_among_notes_and_titles(save):
    notes = [["question", "what is asked"], ["answer", "the gold"]]
    quiz = [["Quiz", 2021], [], [None, *HEADER, "id"], [None, "Q", "E", "A"]]
    path = save(workbook(notes=notes, quiz=quiz))
    assert answers(path) == ["A"]
    assert describe_questions(path)["format"] == "workbook, with the header on row 3 of sheet 'quiz'"


def test_two_sheets_of_data_need_one_hidden(save):
    book = workbook(old=[[*HEADER, "context"], ["Q", "E", "A"]], new=[HEADER, ["Q", "E", "B"]])
    with pytest.raises(InputError, match=r"sheets \['old', 'new'\]. Hide all but one"):
        read_questions(save(book))
    book["old"].sheet_state = "hidden"
    assert answers(save(book)) == ["B"]
