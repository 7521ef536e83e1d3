"""Titles, notes and totals are left out and counted, or refused. Honest rows are kept."""

import gzip

import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.errors import DataError
from raiffa.files.sources import File
from tests.files.readings import MANY, column, counted, totals

PARTS = "a,5\nb,7\nc,2\nd,9\n"

TOTALS = {
    "last": ("y,x\na,1\nb,2\nTotal,3\n", 3, 1),
    "first": ("y,x\nAll sites,3\na,1\nb,2\n", 3, 1),
    "of one row": ("y,x\na,5\nTotal: Campaigns,5\n", 5, 1),
    "of zeros": ("y,x\na,0\nb,0\nTotal,0\n", 0, 1),
    "blank in the column used": ("y,x\na,1\nb,2\nTotal,--\n", 3, 1),
    "late": ("y,x\n" + "a,1\n" * MANY + f"TOTAL:,{MANY}\n", MANY, 1),
    "zipped": (gzip.compress(b"y,x\n" + b"a,1\n" * MANY + b"Sum,%d" % MANY), MANY, 1),
    "rounded": ("y,x\na,10.25\nb,10.25\nc,10.25\nTotal,30.76\n", 30.75, 1),
    "subtotals": ("y,x\na,1\na,2\na total,3\nb,4\nb total,4\n", 7, 2),
    "two levels": ("y,x\na,1\nb,2\nSubtotal,3\nc,4\nd,5\nSubtotal,9\nGrand Total,12\n", 12, 3),
    "far from the ends": ("y,x\n" + "a,1\n" * 5000 + "Total,5000\n" + "b,0\n" * 9000, 5000, 1),
    "beyond the first cells": (
        "y,x\n" + "a,1\n" * 120_000 + "Total,120000\n" + "b,0\n" * 100,
        120_000,
        1,
    ),
    "in dollars": ('y,x\na,$700\nb,$500\nTotal,"$1,200"\n', 1200, 1),
    "in two columns": (
        "y,z,x\na,p,1\na,q,2\na,Subtotal,3\nb,p,4\nb,q,1\nb,Subtotal,5\nTotal,-,8",
        8,
        3,
    ),
    "beside an honest arm": ("y,x\nDiet,12\nExercise,15\nCombined,41\nAll,68\n", 68, 1),
    "beside a constant label": ("y,z,x\na,Total,1\nb,Total,2\nTotal,Total,3\n", 3, 1),
    "of two ways in each year": (
        "year,sex,age,x\n"
        + "".join(
            f"{year},{sex},{age},{year * i * j}\n"
            for year in (1, 2)
            for sex, i in [("F", 1), ("M", 2), ("All", 3)]
            for age, j in [("young", 1), ("old", 4), ("Total", 5)]
        ),
        45,
        10,
    ),
}


@pytest.mark.parametrize(("content", "total", "rows"), TOTALS.values(), ids=TOTALS)
def test_labelled_rows_that_add_up_are_left_out(write, content, total, rows):
    assert counted(write(content)) == (total, {"totals": rows})


DOUBTFUL = {
    "inexact": ("y,x\nAsh,40\nBirch,NA\nCedar,75\nTotal,119\n", "'Total' .* 119 .* add up to 115"),
    "inexact phrase": ("y,x\na,40\nb,75\nTotal for England,119\n", "'Total for England'"),
    "some subtotals": ("y,x\na,1\nb,2\nSubtotal,3\nc,4\n", "'Subtotal'"),
    "first with no label": (f"y,x\n,23\n{PARTS}", "first row .* 23 is the sum"),
    "last with an unknown label": (f"y,x\n{PARTS}Yhteensä,23\n", "last row .* 23 is the sum"),
    "of both signs": ("x\n5\n-7\n2\n9\n9\n", "last row"),
    "rollup": ("y,z,x\na,p,1\na,q,2\na,,3\nb,p,4\nb,q,1\nb,,5\n,,8\n", "last row .* 8 is the sum"),
}


@pytest.mark.parametrize(("content", "message"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_one_sign_of_a_total_is_refused_unless_every_row_is_kept(write, content, message):
    with pytest.raises(DataError, match=f"data.csv: .*{message}.*totals=False"):
        column(write(content))
    assert len(column(File(write(content), totals=False))) == content.count("\n") - 1


@pytest.mark.parametrize(
    "rows",
    [
        "a,1\nb,2\n,3",
        "a,1\nb,0\nAll,1",
        "a,0\nb,0\nc,0\nd,1\ne,1",
        "Diet,12\nExercise,15\nCombined,41",
        "Total Recall,7\nAlien,8\nHeat,8",
        "Total knee,1\nPartial,0\nTotal knee,1\nPartial,1",
        "Ρόδος,3\nΑθήνα,1\nΠάτρα,2",
        "All features,1\nControl,1\nControl,0\nAll features,0\n" * 50,
        f"a,inf\n{PARTS}",
    ],
)
def test_honest_rows_are_not_taken_for_totals(write, rows):
    assert len(column(write("y,x\n" + rows))) == len(rows.strip().splitlines())


@pytest.mark.parametrize("label", ["All", "Overall", "All sites"])
def test_a_row_that_may_be_a_total_is_counted_with_a_warning(write, tmp_path, label):
    path = write(f"y,x\na,40\nb,NA\nc,75\n{label},119\n")
    fit = rf.fit(lk.Poisson(), "x", data=path)
    fit.save(tmp_path / "fit.parquet")
    for each in (fit, rf.load(tmp_path / "fit.parquet"), rf.classical.t_test("x", data=path)):
        assert f"{label!r} looks like the label of a total, but it has 119" in repr(each)
    assert fit.posterior.parts[0] == 234.5
    assert "warning" not in repr(rf.fit(lk.Poisson(), "x", data=path, where=f"y != {label!r}"))
    assert "warning" not in repr(rf.fit(lk.Poisson(), "x", data=File(path, totals=False)))


def test_labels_with_a_unit_stay_labels(write):
    path = write("discount,x\n10%,1\n20%,2\n10%,4\n")
    assert rf.fit(lk.Poisson(), "x", data=path, where="discount == '10%'").mle == 2.5
    assert list(rf.fit(lk.Poisson(), "x", data=path, by="discount").groups) == ["10%", "20%"]
    assert rf.fit(lk.Poisson(), "x", data=path, where="discount > 0.15").mle == 2


def test_a_total_must_add_up_in_every_column_used(write):
    arms = write("arm,x,n\nDiet,12,50\nExercise,15,50\nCombined,41,100\n")
    assert counted(arms, ["x", "n"]) == (68, 200, {})
    chance = write("g,x,n\na,5,50\nb,7,60\nc,2,70\nd,9,80\ne,23,90\n")
    assert counted(chance, ["x", "n"]) == (46, 350, {})


@pytest.mark.parametrize("size", [4, 150_000])
@pytest.mark.parametrize("kind", ["csv", "parquet", "ndjson"])
def test_totals_are_found_in_any_format(tmp_path, kind, size):
    def saved(label):
        values = [1.0] * size + [float("nan"), size]
        rows = pl.DataFrame({"y": ["a"] * size + ["b", label], "x": values}, strict=False)
        getattr(rows.fill_nan(None), f"write_{kind}")(tmp_path / "data")
        return tmp_path / "data"

    assert counted(saved("Total")) == (size, {"totals": 1})
    with pytest.raises(DataError, match=f"last row .* {size} is the sum"):
        column(saved(None))


def test_each_file_has_its_own_totals(write, tmp_path):
    write("y,x\na,1\nb,2\nTotal,3\n", "1.csv"), write("y,x\na,4\n", "2.csv")
    write("y,x\na,5\nb,1\nTotal,6\n", "3.csv")
    assert counted(tmp_path / "*") == (13, {"totals": 2})


AROUND = {
    "short note": ("y,x\na,1\nSource: registry\n", {"notes": 1}),
    "quoted notes": ('y\tx\na\t1\n"---"\n"Date: 3 May, 2024"\n"Per 1,000"\n', {"notes": 3}),
    "full width after a blank": ("y,x\na,1\n,\nSource:,registry\nDraft,\n", {"notes": 2}),
    "full width with no blank": ("y,x\na,1\nb,\n", {}),
    "missing value after a blank": ("y,x\na,1\n\nb,NA\n", {}),
    "wide note": ("y,x\na,1\n\nSee Ash, Birch, and Cedar\n", {"notes": 1}),
    "numbered footnote": ("y,x,z\na,1,b\n\n1,Provisional,\n", {"notes": 1}),
    "note with a stray quote": ('y,x\na,1\n"Deep cores only\n', {"notes": 1}),
    "lone column": ("x\n1\n\nSource: registry\n", {"notes": 1}),
    "large file": ("y,x\na,1\n" + "a,0\n" * MANY + "(30001 rows affected)\n", {"notes": 1}),
    "all three": (
        '"Report"\r\n\r\ny,x\r\na,1\r\nTotal,1\r\nEnd',
        {"title": 1, "totals": 1, "notes": 1},
    ),
    "survey": ('y,x\nWho?,"How\nmany?"\n"{""ImportId"":""a""}",b\na,1\n', {"title": 2}),
}


@pytest.mark.parametrize(("content", "left_out"), AROUND.values(), ids=AROUND)
def test_lines_around_the_table_are_counted(write, content, left_out):
    assert counted(write(content)) == (1, left_out)


def test_notes_under_a_sheet(workbook):
    path = workbook(Data=[["Table 1"], ["y", "x"], ["a", 12], [], ["Source: registry"]])
    assert counted(path) == (12, {"title": 1, "notes": 1})


def test_a_row_of_a_known_group_is_no_note(write):
    assert totals(write("site,x\na,1\nb,2\n\na,\n"), ["x"]) == {"a": (2, 1, 1), "b": (1, 0, 2)}
    with pytest.raises(DataError, match="line 4"):
        totals(write("site,x\na,1\nb,2\na"), ["x"])


def test_labels_after_a_blank_row_are_data_even_with_no_number_used(write):
    path = write("site,x\na,u\n\nb,v\n\nSource: registry,\n")
    assert totals(path, []) == {"a": (1, 0), "b": (1, 0)}


def test_a_total_far_from_the_ends_of_a_parquet_file_is_left_out(tmp_path):
    states = ["Texas"] * 250_000 + ["Total"] + ["Utah"] * 1000
    rows = pl.DataFrame({"y": states, "x": [1] * 250_000 + [251_000] + [1] * 1000})
    rows.write_parquet(tmp_path / "rows", row_group_size=50_000)
    assert counted(tmp_path / "rows") == (251_000, {"totals": 1})
