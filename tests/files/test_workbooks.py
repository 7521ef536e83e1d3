"""Workbooks: their sheets, typed cells, merged cells and declared tables."""

import pytest
import xlsxwriter

from raiffa.errors import DataError
from raiffa.files.sources import File
from tests.files.readings import column, counted, totals


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#N/A"])
def test_error_cells_read_as_they_do_in_text(tmp_path, error):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_row(1, 0, [1, 2])
        sheet.write_formula(2, 0, "=1/0", None, error)
        sheet.write(2, 1, 3)
    assert column(path, "y") == [2, 3]
    if error == "#N/A":
        assert column(path) == [1, None]
    else:
        with pytest.raises(DataError, match=f"column 'x' holds '{error}'"):
            column(path)


def test_workbooks(workbook):
    rows = [["Survey"], [], ["Site", "depth", "count"], ["007", 1e-12, 1], [], [7, 1 / 3, " 2"]]
    path = workbook(Data=[*rows, ["NA", "NA", 0]], Empty=[])
    assert totals(path) == {"007": (1, 0, 1e-12, 1), "7": (1, 0, 1 / 3, 2), "NA": (1, 1, 0, 0)}
    assert column(workbook(Notes=[["Read me"]], Data=[["x"], [1.234]])) == [1.234]
    with pytest.raises(DataError, match=r"could be 1\.234 or 1234"):
        column(workbook(Data=[["x"], [7], ["1.234"]]))
    with pytest.raises(DataError, match="the file is empty"):
        column(workbook(Data=[]))
    path = workbook(First=[["x"], [1]], Second=[["x"], *[[2]] * 2000, ["oops"]])
    assert column(File(path, sheet="first")) == [1]
    for sheet, message in [(None, "--sheet"), ("Secnd", "mean 'Second'"), ("Second", "'oops'")]:
        with pytest.raises(DataError, match=message):
            column(File(path, sheet=sheet))


def test_a_merged_key_labels_each_of_its_rows_but_a_merged_number_counts_once(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").merge_range("AA1:AA9", "Read me")
        sheet = book.add_worksheet("Data")
        for cells, value in {
            "AA2:AA3": "site",
            "AA4:AA6": 2024,
            "AB4:AB5": 7,
            "AA8:AA9": 1,
        }.items():
            sheet.merge_range(cells, value)
        sheet.write_row("AB2", ["depth", "count"])
        sheet.write_column("AB6", [1, 2, 3, 4])
        sheet.write_column("AC4", [10, 20, 30, 40, 50, 70])
    assert totals(path) == {1: (2, 0, 7, 120), 2024: (3, 1, 8, 60), None: (1, 0, 2, 40)}


def test_every_sheet_is_read_and_a_cover_counts_as_notes(workbook):
    sheets = {"a": [["x"], [1], [2]], "Empty": [], "b": [["Title"], ["y", "x"], [0, 4]]}
    path = workbook(Cover=[["Read me"], ["Draft"]], **sheets)
    assert counted(File(path, sheet="*")) == (7, {"notes": 2, "title": 1})
    with pytest.raises(DataError, match="given twice"):
        column([File(path, sheet="*"), File(path, sheet="a")])
    with pytest.raises(DataError, match="sheet 'c': unknown column 'x'"):
        column(File(workbook(**sheets, c=[["xx"], [5]]), sheet="*"))


def test_a_table_under_another_is_refused(workbook):
    first = [["2023"], ["g", "x"], ["a", 1], [], ["2024"]]
    for header in (["g", "x"], ["g", "x", "note"]):
        with pytest.raises(DataError, match="header"):
            column(workbook(Data=[*first, header, ["a", 10]]))


def test_the_totals_row_of_a_declared_table_is_left_out(tmp_path):
    columns = [
        {"header": "g", "total_string": "Ergebnis"},
        {"header": "x", "total_function": "average", "total_value": 3},
    ]
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        rows = [["a", 1], ["b", 2], ["c", 6]]
        sheet.add_table("B2:C6", {"data": rows, "total_row": True, "columns": columns})
        sheet.add_table("F2:F4", {"data": [[5]], "total_row": True})
    assert counted(path) == (9, {"totals": 1})
    assert counted(File(path, totals=False)) == (12, {})
