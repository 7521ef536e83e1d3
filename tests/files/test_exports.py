"""Files as R, pandas, spreadsheets and statistics offices save them, through `fit`."""

import datetime as dt
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.cli import main

STACKED = [["2023"], ["ward", "falls"], ["A", 1], ["B", 2], [], ["2024"], ["ward", "falls"]]
STACKED += [["A", 30], ["B", 50], [], ["Source: audit"]]


def text_of(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def count(data, values="x", **options):
    return rf.fit(lk.Poisson(), values, data=data, **options)


def test_na_is_missing_when_text_is_compared(write):
    path = write('"status","x"\n"Dead",1\nNA,2\n"Alive",4\n')
    dead = count(path, "status == 'Dead'").statistics
    assert (dead["count"], dead["n"], dead["n_missing"]) == (1, 2, 1)
    assert count(path, where="status != 'Dead'").statistics["count"] == 4


def test_na_is_namibia_where_it_is_named_or_is_a_key(write):
    path = write("country,x\nUS,1\nNA,2\nZA,4\n")
    assert count(path, where="country in ('NA', 'ZA')").statistics["count"] == 6
    assert count(path, where="country != 'US'", by="country").groups == ["NA", "ZA"]


def test_rows_whose_unit_is_na_are_not_one_unit(write):
    fit = count(write("user,x\nu1,1\nNA,2\nNA,4\nu1,8\n"), "sum(x)", unit="user")
    assert (fit.statistics["count"], fit.statistics["n"]) == (9, 1)
    assert fit.provenance.rows[:2] == (4, {"no unit": 2})


def test_a_numbered_footnote_is_no_group(workbook, write):
    rows = [["region", "x"], ["North", 12], ["South", 30], [], ["Notes"], [1, "Provisional"]]
    for path in (workbook(data=rows), write(text_of(rows))):
        fit = count(path, by="region")
        assert fit.groups == ["North", "South"]
        assert fit.provenance.rows[:2] == (2, {"notes": 2})
    years = count(write("year,x\n2022,1\n2023,2\n\n2024,\n"), by="year")
    assert years.groups == [2022, 2023, 2024]


@pytest.mark.parametrize("kind", ["text", "workbook"])
def test_one_of_several_stacked_tables_can_be_chosen(kind, write, workbook):
    path = write(text_of(STACKED)) if kind == "text" else workbook(data=STACKED)
    with pytest.raises(rf.DataError, match="--table"):
        count(path, "falls", by="ward")
    first, second = (count(rf.File(path, table=n), "falls", by="ward") for n in (1, 2))
    assert list(first.statistics["count"]) == [1, 2]
    assert first.provenance.rows[:2] == (2, {"other tables": 5, "notes": 1})
    assert second.provenance.rows[:2] == (2, {"other tables": 5, "notes": 1})
    both = count([rf.File(path, table=1), rf.File(path, table=2)], "falls", by="ward")
    assert list(both.statistics["count"]) == [31, 52]
    assert first.merge(second).statistics == both.statistics
    with pytest.raises(rf.DataError, match="count twice"):
        first.update(data=path)
    with pytest.raises(rf.DataError, match="no table 3"):
        count(rf.File(path, table=3), "falls")


def test_durations_as_text(write):
    path = write('id,t\n1,1:30:00\n2,30:00:00.5\n3,2 days 01:00:00\n4,"1 day, 0:30:00"\n5,NA\n6,\n')
    total = rf.fit(lk.Exponential(), "hours(t)", data=path).statistics
    assert (total["total"], total["n_missing"]) == (pytest.approx(105 + 0.5 / 3600), 2)
    with pytest.raises(rf.DataError, match="'1:30', which is no duration"):
        rf.fit(lk.Exponential(), "hours(t)", data=write("t\n1:30\n"))


@pytest.mark.parametrize("from_1904", [False, True])
def test_durations_in_a_workbook(tmp_path, from_1904):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx", {"date_1904": from_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["took", "day"])
        for row, hours in enumerate([1.5, 30, 2000.25], 1):
            sheet.write(row, 0, hours / 24, book.add_format({"num_format": "[h]:mm:ss"}))
            sheet.write(row, 1, dt.date(2024, 1, row), book.add_format({"num_format": "d/m/yy"}))
    assert rf.fit(lk.Exponential(), "hours(took)", data=path).statistics["total"] == 2031.75
    with pytest.raises(rf.DataError, match="no duration"):
        rf.fit(lk.Exponential(), "days(day)", data=path)


def test_files_that_prove_different_decimal_marks_settle_no_doubt(write):
    files = [write("g;x\na;1,5\n", "a.csv"), write("g,x\na,2.25\n", "b.csv")]
    assert rf.fit(lk.Exponential(), "x", data=files).statistics["total"] == 3.75
    with pytest.raises(rf.DataError, match=r"could be 1\.3 or 1300"):
        rf.fit(lk.Exponential(), "x", data=[*files, write("g\tx\na\t1.300\n", "c.tsv")])


def test_options_for_one_later_file_do_not_misread_the_next(write):
    fit = count(write("g,x\nKöln,1\n", "a.csv"), by="g")
    odd = rf.File(write("g,x\nKöln,2\n".encode("cp1252"), "b.csv"), encoding="cp1252", totals=False)
    fit = fit.update(data=odd).update(data=write("g,x\nKöln,4\nKöln,8\nTotal,12\n", "c.csv"))
    assert (fit.groups, list(fit.statistics["count"])) == (["Köln"], [15])


def test_a_classical_test_counts_no_file_twice(write):
    twins = [write("x\n1\n2\n4\n", name) for name in ("a.csv", "b.csv")]
    with pytest.raises(rf.DataError, match=r"count twice.*force"):
        rf.classical.t_test("x", data=twins)
    assert rf.classical.t_test("x", data=twins, force=True).df == 5


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("ended - started", r"days\(start, end\)"),
        ("status", "compare it"),
        ("share", "only % and a currency symbol"),
        ("status == Dead", "text needs quotes"),
        ("started > 2024-10-11", "date in quotes"),
        ("status IS NOT NULL", r"missing\(x\)"),
    ],
)
def test_a_likely_slip_is_told_its_remedy(write, formula, advice):
    path = write("started,ended,status,share\n2024-01-01,2024-02-01,Dead,12 kg\n")
    with pytest.raises(rf.RaiffaError, match=advice):
        count(path, formula)


def test_a_folder_is_told_the_glob_that_reads_it(tmp_path):
    pl.DataFrame({"day": [1, 2], "x": [3, 4]}).write_parquet(tmp_path / "log", partition_by="day")
    with pytest.raises(rf.DataError, match="folder") as refusal:
        count(tmp_path / "log")
    assert count(str(refusal.value).split("'")[-2]).statistics["count"] == 7


def test_a_filter_that_keeps_nothing_is_named(write, capsys):
    main(["fit", str(write("x\n1\n2\n")), "--model=Exponential", "--values=x", "--where=x > 5"])
    assert "2 rows by the filter" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["report.xls", "report.ods"])
def test_older_and_open_workbooks(name):
    """A title; then g, x and the date d in three rows and their total; then a note."""
    path = Path(__file__).parent / "fixtures" / name
    fit = rf.fit(lk.Exponential(), "x", data=path, by="g")
    assert fit.groups == ["007", "a"]
    assert list(fit.statistics["total"]) == [2, 1.125 + 0.1234567890123]
    assert fit.provenance.rows[:2] == (4, {"title": 1, "totals": 1, "notes": 1})
    days = rf.fit(lk.Exponential(), "days('2024-01-01', d)", data=path, where="g != 'Total'")
    assert days.statistics["total"] == 1 + 3 + 4


def test_a_nested_field_is_refused_with_a_way_to_flatten_it(write):
    path = write('{"event": "buy", "properties": {"price": 3}}\n')
    with pytest.raises(rf.DataError, match=r"\.unnest\('properties'\)"):
        rf.fit(lk.Poisson(), "properties.price", data=path)
