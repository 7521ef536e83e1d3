"""What a fit makes of a file's account, its filter and its decimal mark."""

import numpy as np
import pytest

import raiffa as rf
from raiffa import likelihoods as lk


def total(data, values="x", **options):
    return rf.fit(lk.Poisson(), values, data=data, **options).summary()["total"].item()


def test_a_printed_fit_accounts_for_every_row(write):
    path = write("Report\n\ng,x\na,1\nb,NA\npilot,4\nc,2\nTotal,7\nSource: registry\nDraft\n")
    printed = repr(rf.fit(lk.Poisson(), "x", data=path, where="g != 'pilot'"))
    assert "n = 2; 1 row skipped for missing values" in printed
    left_out = "1 row by the filter, 1 row of totals, 1 line of title, 2 lines of notes"
    assert f"5 read; left out: {left_out}" in printed


def test_a_filter_settles_a_doubtful_total(write):
    inexact = write("g,x\na,40\nb,NA\nc,75\nTotal,119\n", "inexact.csv")
    unlabelled = write("g,x\n,23\na,5\nb,7\nc,2\nd,9\n", "unlabelled.csv")
    assert total(inexact, where="g != 'Total'") == 115
    assert total(inexact, where="g in ('a', 'c')") == 115
    assert total(inexact, where="g == 'Total'") == 119
    assert total(unlabelled, where="not missing(g)") == 23
    for path in (inexact, unlabelled):
        with pytest.raises(rf.DataError, match="totals=False"):
            total(path, where="x > 0")


def test_a_total_need_not_sum_a_column_that_only_filters(write):
    path = write("year,sex,x\n2020,F,1\n2020,M,2\n2020,All,3\n2021,F,4\n2021,M,5\n2021,All,9\n")
    assert total(path, where="year == 2021") == 9


def test_a_filter_excuses_text_only_in_the_rows_that_it_leaves_out(write):
    path = write("g,x\nname,How many?\na,3\nb,4\n")
    assert total(path, where="g != 'name'") == 7
    with pytest.raises(rf.DataError, match=r"data\.csv: column 'x' holds 'How many\?'"):
        total(path, where="g != 'a'")


def test_a_filter_that_names_a_repeated_header_leaves_it_out(write):
    assert total(write("g,x\na,1\ng,x\nb,2\n"), where="g != 'g'") == 3


def test_an_update_keeps_the_decimal_comma_that_the_first_file_showed(write):
    fit = rf.fit(lk.Normal(sd=1), "x", data=write("g\tx\na\t1.200,5\n", "mon.tsv"))
    assert fit.update(data=write("g\tx\na\t1.300\n", "tue.tsv")).posterior.mean() == 1250.25


def test_a_units_spellings_are_one_unit(write):
    path = write("user,x\n1,1\n1.0,2\n 2,4\n2,1\n")
    assert rf.fit(lk.Poisson(), "sum(x)", unit="user", data=path).statistics["n"] == 2


def test_rows_with_no_arm_are_not_compared(write):
    path = write("arm,x,n\ncontrol,0,2\ntest,2,2\n,9,9\n")
    fit = rf.fit(lk.Binomial(), "x", trials="n", by="arm", data=path, prior=rf.Beta(1, 1))
    table = rf.compare(fit, baseline="control")
    assert table["prob_best"].to_list() == [pytest.approx(0.05), pytest.approx(0.95)]
    assert "1 row with no arm" in table["note"][1]


@pytest.mark.parametrize("unit", ["datetime64[M]", "datetime64[s]", "timedelta64[h]"])
def test_keys_may_be_numpy_times_of_any_unit(unit):
    fit = rf.fit(lk.Poisson(), [1, 2, 4], by=np.array([1, 2, 1]).astype(unit))
    assert fit.summary()["total"].to_list() == [5, 2]


def mean(fit):
    return fit.posterior.mean()


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_remembered_encoding_does_not_garble_utf8(write, tmp_path, mark):
    first = rf.File(write("g,x\nKöln,1\n".encode("cp1252"), "mon.csv"), encoding="cp1252")
    rf.fit(lk.Poisson(), "x", by="g", data=first).save(tmp_path / "fit.parquet")
    fit = rf.load(tmp_path / "fit.parquet")
    later = write((mark + "g,x\n" + "Bonn,1\n" * 20_000 + "Köln,2\n").encode(), "tue.csv")
    with pytest.raises(rf.DataError, match=r"tue\.csv: .* were cp1252, .* valid UTF-8.*--encoding"):
        fit.update(data=later)
    assert fit.update(data=rf.File(later, encoding="utf-8")).groups == ["Bonn", "Köln"]
    for text in "g,x\nKöln,3\nBonn,1\n", "g,x\nBonn,1\n":
        assert fit.update(data=write(text.encode("cp1252"), "wed.csv")).groups == ["Bonn", "Köln"]


@pytest.mark.parametrize(
    ("first", "second"),
    [("x\tz\n1.5\t1\n", "x\tz\n1.234\t0,5\n"), ("x\tz\n1.200,5\t1\n", "x\tz\n1.234\t0.5\n")],
)
def test_a_mark_is_not_lent_to_a_file_whose_other_columns_have_the_other(write, first, second):
    paths = [write(first, "a.tsv"), write(second, "b.tsv")]
    doubt = r"b\.tsv: .*'1\.234', which could be"
    with pytest.raises(rf.DataError, match=doubt):
        rf.fit(lk.Normal(sd=1), "x", data=paths)
    with pytest.raises(rf.DataError, match=doubt):
        rf.fit(lk.Normal(sd=1), "x", data=paths[0]).update(data=paths[1])


def test_after_files_of_both_marks_neither_is_assumed(write, tmp_path):
    point, comma = write("g\tx\na\t1.5\n", "a.tsv"), write("g\tx\na\t2,5\n", "b.tsv")
    doubtful = write("g\tx\na\t2.125\n", "c.tsv")

    def fit(data):
        return rf.fit(lk.Normal(sd=1), "x", data=data)

    for both in (
        fit([point, comma]),
        fit([point, rf.File(comma, decimal=",")]),
        fit(point).update(data=comma),
        fit(comma).update(data=rf.File(point, decimal=".")),
        fit(comma).merge(fit(point)),
    ):
        assert mean(both) == 2
        both.save(tmp_path / "fit.parquet", force=True)
        with pytest.raises(rf.DataError, match=r"could be 2\.125 or 2125"):
            rf.load(tmp_path / "fit.parquet").update(data=doubtful)
        assert mean(both.update(data=write("g\tx\na\t0.5\n", "d.tsv"))) == 1.5
    with pytest.raises(rf.DataError, match=r"could be 2\.125 or 2125"):
        fit([point, comma, doubtful])
