"""What a formula may not say, and the parts of formulas that no engine changes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from tests.likelihoods.examples import assert_same_statistics

FRAME = pl.DataFrame({"x": [3, 5], "link clicks": [4, 6], "a.b": [1, 2], "site": ["a", "b"]})


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x.real + 1", "attribute access is not allowed"),
        ("x[0]", "indexing is not allowed"),
        ("open('made', 'w')", "unknown function 'open'"),
        ("(lambda: 1)()", "not allowed"),
        ("x +", "cannot read 'x \\+'"),
        ("log(x, 2)", "log takes 1 argument"),
        ("missing(site = 'a')", "write == to compare"),
        ("count(x)", r"sum\(not missing\(x\)\)"),
        ("avg(x)", "write mean"),
        ("ln(x)", "write log"),
        ("site >= '3/5/2026'", "ordered as text, not as a date"),
        ("'5 March 2026' < site", "ordered as text, not as a date"),
        ("site < 'Mar 5, 2026'", "ordered as text, not as a date"),
        ("median(x)", "no quantile"),
        ("sum(x)", "needs unit="),
        ("x + `link clics`", "unknown column 'link clics'; did you mean 'link clicks'"),
        ("link clics", "unknown column 'link clics'; did you mean 'link clicks'"),
        ("link clicks / 2", "in backticks"),
        ("a.b + 1", "in backticks: `a.b`"),
        ("site = 'a'", "write == to compare"),
        ("x > 1 AND x < 4", "in lower case"),
        ("(x > 1) & (x < 4)", "write and, or and not"),
        ("x is None", r"write missing\(x\)"),
        ("x + 'a'", "'a' is text, where a number is needed"),
        ("year('soon')", "write a time as"),
        ("year(date(site, '%Q'))", "but not %Q"),
        ("file() == 'a'", "needs data= to be files"),
        ("1e999 * x", "not allowed"),
        ("-" * 50 + "x", "nested more than 40"),
        ("max(" * 30 + "x" + ", x)" * 30, "nests too many"),
    ],
)
def test_what_a_formula_may_not_say(formula, message):
    with pytest.raises(rf.InputError, match=message):
        rf.fit(lk.Normal(), formula, data=FRAME)


@pytest.mark.parametrize(
    ("cells", "bound"),
    [
        (["5.8.1", "5.10.0"], "5.9"),
        ([8, 10], "9"),
        (["17:00", "8:30"], "09:00"),
        (["2026-02-28", "2026/02/28"], "2026-03"),
    ],
)
def test_digits_that_would_sort_wrongly_as_text_are_refused(cells, bound):
    with pytest.raises(rf.DataError, match=f"as long in each part .* it is '{cells[1]}'"):
        rf.fit(lk.Bernoulli(), f"v >= '{bound}'", data=pl.DataFrame({"v": cells}))


def test_digits_of_one_width_are_ordered_as_text():
    rows = pl.DataFrame({"v": ["2026-02-28", "2026-03-01", "2026-11-05", "later", None]})
    fit = rf.fit(lk.Bernoulli(), "v >= '2026-03'", data=rows, prior=rf.Beta(1, 1))
    assert fit.posterior == rf.Beta(4, 2)


@pytest.mark.parametrize(
    ("cells", "bound"),
    [(["5.12.0", "6.0.2", "7.10"], "6.0"), (["Decile 1", "Decile 2", "Decile 3"], "Decile 2")],
)
def test_text_that_the_alphabet_orders_rightly_is_not_refused(cells, bound):
    rows = pl.DataFrame({"v": cells})
    fit = rf.fit(lk.Bernoulli(), f"v >= '{bound}'", data=rows, prior=rf.Beta(1, 1))
    assert fit.posterior == rf.Beta(3, 2)


def test_a_rounded_rate_gives_back_its_count():
    rows = pl.DataFrame({"rate": [0.0513, 0.0602], "n": [10321, 10222]})
    fit = rf.fit(lk.Binomial(), "round(rate * n)", trials="n", data=rows)
    assert fit.summary()["total"].item() == 529 + 615


def test_amounts_in_a_frame_point_to_the_file():
    with pytest.raises(rf.DataError, match=r"'\$1,200': convert the column, or give the path"):
        rf.fit(lk.Normal(), "x", data=pl.DataFrame({"x": ["$1,200"]}))


def test_filters_and_units_need_a_table():
    with pytest.raises(rf.InputError, match="give the table with data="):
        rf.fit(lk.Poisson(), 3, where="x > 0")
    with pytest.raises(rf.InputError, match="where= takes a formula"):
        rf.fit(lk.Poisson(), "x", data=FRAME, where=FRAME["x"] > 3)
    with pytest.raises(rf.InputError, match="cannot stand in where="):
        rf.fit(lk.Poisson(), "sum(x)", data=FRAME, unit="site", where="count() > 1")


def test_an_array_beside_a_frame_is_filtered_with_it():
    fit = rf.fit(lk.Poisson(), "x", exposure=np.array([10, 20]), data=FRAME, where="x > 3")
    assert fit.summary().select("total", "exposure").rows() == [(5, 20)]


def test_a_wide_table_is_filtered_and_checked_in_batches():
    values = np.random.default_rng(0).integers(0, 9, (60, 20))
    frame = pl.DataFrame(values).with_row_index("id")
    names = frame.columns[1:]
    fit = rf.fit(lk.Multinomial(), names, data=frame.lazy(), where="id >= 20", by="id >= 50")
    assert fit.provenance.rows[:2] == (60, {"filtered": 20})
    assert fit.groups == [False, True]
    assert_same_statistics(fit[True], rf.fit(lk.Multinomial(), names, data=frame[50:]))
    with pytest.raises(rf.DataError, match="divisor"):
        rf.fit(lk.Multinomial(), [*names, "0 / id"], data=frame.lazy())


def test_file_and_sheet_name_where_each_row_came_from(tmp_path):
    (tmp_path / "north.csv").write_text("y\n1\n2\n")
    (tmp_path / "south.csv").write_text("y\n4\n")
    fit = rf.fit(lk.Poisson(), "y", data=str(tmp_path / "*.csv"), by="file()")
    assert fit.summary().select("file()", "total").rows() == [
        (str(tmp_path / "north.csv"), 3),
        (str(tmp_path / "south.csv"), 4),
    ]


def test_a_formula_reads_a_files_cells_as_a_plain_column_does(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("Site;Mass kg;Paid;Ended\na;1,5;yes;2024-01-31\nb;NA;no;NA\ntest;tbd;no;?\n")
    formula = "fill(mass_kg, 10) + paid + 100 * missing(ended)"
    fit = rf.fit(lk.Normal(sd=1), formula, data=path, by="site", where="site != 'test'")
    assert fit.statistics["x"].mean.tolist() == [2.5, 110]
    with pytest.raises(rf.DataError, match="tbd"):
        rf.fit(lk.Normal(sd=1), formula, data=path, where="site != 'b'")


def test_the_classical_tests_take_formulas_filters_and_units():
    rows = {"user": [1, 1, 2, 3, 3, 4, 5, 6], "age": [20, 20, 25, 40, 40, 50, 60, 0]}
    frame = pl.DataFrame(rows | {"x": [1, 2, 5, 4, 4, 9, 14, 99]})
    result = rf.classical.t_test(
        "sum(x)", data=frame, unit="user", across="age > 30", where="age > 0"
    )
    assert result.statistic == pytest.approx(rf.classical.t_test([8, 9, 14], [3, 5]).statistic)
    assert "1 left out (filtered)" in repr(result)


def test_series_whose_labels_disagree_are_refused():
    won, trials = pd.Series({"A": 5, "B": 8}), pd.Series({"B": 100, "A": 10})
    with pytest.raises(rf.InputError, match="values and trials have different indexes"):
        rf.fit(lk.Binomial(), won, trials=trials, by=won.index)
    with pytest.raises(rf.InputError, match="different indexes"):
        rf.fit(lk.Binomial(), "won", trials=trials, data=won.to_frame("won"))
    with pytest.raises(rf.InputError, match="different indexes"):
        rf.classical.t_test(won, trials, paired=True)
    halves = pd.Series([1.0, 2.0, 4.0, 7.0])
    assert rf.classical.t_test(halves[2:], halves[:2], paired=True).estimate == 4


def test_a_batch_of_priors_from_series_is_matched_to_the_groups_by_label():
    frame = pd.DataFrame({"a": [89, 5, 9], "b": [1, 5, 81]}, index=["z", "m", "a"])
    prior = rf.Beta(frame["a"], frame["b"])
    fit = rf.fit(lk.Binomial(), [1, 1], trials=10, by=["z", "a"], prior=prior)
    assert fit.posterior.mean() == pytest.approx([0.1, 0.9])
    with pytest.raises(rf.InputError, match="no label for the group 'q'"):
        rf.fit(lk.Binomial(), [1, 1, 1], trials=10, by=["z", "a", "q"], prior=prior)


@pytest.mark.parametrize("engine", ["polars", "parquet"])
def test_checks_reach_past_the_first_rows_of_a_table_that_is_filtered(upload):
    size = 25_000
    data = upload(pl.DataFrame({"s": ["a"] * size + ["b", "C"], "x": [1] * size + [2, 0]}))
    fit = rf.fit(lk.Poisson(), "x", data=data, where="s == 'b'")
    assert (fit.statistics["count"], fit.provenance.rows[:2]) == (
        2,
        (size + 2, {"filtered": size + 1}),
    )
    with pytest.raises(rf.DataError, match="never 'c', but it is 'C'"):
        rf.fit(lk.Poisson(), "x", data=data, where="s != 'c'")
    with pytest.raises(rf.DataError, match="more than 0, but 1 row"):
        rf.fit(lk.Poisson(), "x", data=data, where="log(x) > 0")


def test_the_advice_on_yes_and_no_counts_the_yeses():
    with pytest.raises(rf.DataError, match=r"as in \"lower\(x\) == 'yes'\""):
        rf.fit(lk.Bernoulli(), "x", data=pl.DataFrame({"x": ["No", "Yes"]}))
