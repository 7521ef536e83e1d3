"""Formulas, filters and units mean the same on every engine. Each answer is plain from its rows."""

import datetime as dt
import math

import numpy as np
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk

NAN = math.nan


def summary(fit, *columns):
    return pl.DataFrame(fit.summary()).select(columns).rows()


def each(data, formula, **options):
    """The formula's value for each id: under a flat prior, a normal mean is that of its rows."""
    fit = rf.fit(lk.Normal(sd=1), formula, data=data, by="id", **options)
    x = fit.statistics["x"]
    return [float(mean) if weight else None for mean, weight in zip(x.mean, x.weight, strict=True)]


def numbered(**columns):
    return pl.DataFrame(columns, strict=False).with_row_index("id").cast({"id": pl.Int64})


def assert_values(data, expected, **options):
    for formula, values in expected.items():
        found, wanted = (np.array(x, float) for x in (each(data, formula, **options), values))
        np.testing.assert_allclose(found, wanted, rtol=1e-14, err_msg=formula)


def test_arithmetic_is_in_doubles(upload):
    frame = numbered(a=[7, -9, 49], b=[2, 4, 49], big=pl.Series([10**5] * 3, dtype=pl.Int32))
    expected = {
        "a / b": [3.5, -2.25, 1],
        "(a + b) * 3 - b - 1": [24, -20, 244],
        "-b ** 2 + 2 ^ -1": [-3.5, -15.5, -2400.5],
        "big * big": [1e10] * 3,
        "floor(a / 49)": [0, -1, 1],
        "a ** b if b < 5 else 0": [49, 6561, 0],
    }
    assert_values(upload(frame), expected)


def test_a_missing_operand_makes_a_missing_result(upload):
    expected = {
        "log(a) + sqrt(a) * exp(b - b)": [math.log(4) + 2, math.log(9) + 3, None, None],
        "floor(b) + abs(b)": [-0.5, 24, None, None],
        "min(a, b)": [-1.5, 9, None, None],
        "max(b, a)": [4, 12, None, None],
        "b ** 0": [1, 1, None, None],
        "b > 0": [0, 1, None, None],
        "10 if b > 0 else 20": [20, 10, None, None],
        "fill(b, -a)": [-1.5, 12, -1, -2],
        "missing(b + 1)": [0, 0, 1, 1],
        "exp(-1000 * a)": [0, 0, 0, 0],
    }
    assert_values(upload(numbered(a=[4, 9, 1, 2], b=[-1.5, 12.0, None, NAN])), expected)


def test_spellings_of_a_key_can_be_merged(upload):
    data = upload(pl.DataFrame({"arm": ["Été", " été ", "B", None], "x": [1, 2, 4, 8]}))
    fit = rf.fit(lk.Poisson(), "x", data=data, by={"arm": "lower(trim(arm))"})
    assert summary(fit, "arm", "total") == [("b", 4), ("été", 3), (None, 8)]


def test_logic_has_three_values(upload):
    expected = {
        "a > 0 and b": [1, None, 0, 0],
        "a > 0 or b": [1, 1, None, 0],
        "not b": [0, None, None, 1],
        "0 < a <= 1": [1, 1, 0, 0],
        "b == true": [1, None, None, 0],
        "a not in (1, 2)": [0, 0, 1, 1],
    }
    assert_values(upload(numbered(a=[1, 1, 0, 0], b=[True, None, None, False])), expected)


def test_a_row_with_no_finite_value_is_refused_unless_it_is_not_needed(upload):
    data = upload(numbered(x=[1, 0, 4]))
    refused = {
        "fill(log(x), 0)": r"x in log\(x\) must be more than 0, but 1 row is not: it is 0",
        "1 / x > 0": "divisor in 1 / x must be other than 0",
        "(x - 1) ** 0.5": "base in .* it is -1",
        "exp(x * 200)": "at most 710",
        "not x": "column 'x' must be true or false .* it is 4",
    }
    for formula, message in refused.items():
        with pytest.raises(rf.DataError, match=message):
            each(data, formula)
    excused = {"1 / x if x > 0 else 7": [1, 7, 0.25], "x > 0 and log(x) > 1": [0, 0, 1]}
    assert_values(data, excused)
    assert each(data, "1 / x", where="x != 0") == [1, 0.25]


def test_text_literals_stay_values(upload):
    names = ["O'Brien", "x' OR '1'='1", "a; DROP TABLE t; --", "`id` 50% {0}", "\\' ${env:HOME} é"]
    formula = " + ".join(f"{i + 1} * (name == {name!r})" for i, name in enumerate(names))
    assert each(upload(numbered(name=[*names, "", None])), formula) == [1, 2, 3, 4, 5, 0, None]


def test_a_literal_that_misses_only_by_case_or_spaces_is_refused(upload):
    data = upload(numbered(status=["Dead", "Still alive"]))
    with pytest.raises(rf.DataError, match="'status' is never 'dead', but it is 'Dead'"):
        each(data, "status == 'dead'")
    with pytest.raises(rf.DataError, match="'Still alive'"):
        each(data, "id", where="status not in ('Dead', 'Still  alive ')")
    assert each(data, "status in ('Dead', 'Lost')") == [1, 0]


def test_text_is_a_number_only_if_it_is_written_as_one(upload, engine):
    data = upload(numbered(x=["1.5", " 2", None, "2020_01"]))
    assert each(data, "2 * x", where="id < 3") == [3, 4, None]
    with pytest.raises(rf.DataError, match="2020_01"):
        each(data, "fill(x, 0)")


def test_where_leaves_out_rows_before_they_are_checked(upload):
    sites = ["a", "a", "b", "test", "test", None]
    data = upload(pl.DataFrame({"site": sites, "x": [3, None, 4, -1, 12, 5]}))
    fit = rf.fit(lk.Binomial(), "x", trials=10, by="site", data=data, where="site != 'test'")
    assert summary(fit, "site", "n", "total", "n_missing") == [("a", 1, 3, 1), ("b", 1, 4, 0)]
    assert fit.provenance.rows[:2] == (6, {"filtered": 3})
    fit = rf.fit(lk.Binomial(), "x", trials=10, by="site", data=data, where="0 <= x <= 10")
    assert summary(fit, "site", "n", "n_missing") == [("a", 1, 0), ("b", 1, 0), (None, 1, 0)]
    fit = rf.fit(lk.Poisson(), "x", weights="2", data=data, where="x > 99")
    assert (fit.statistics["n"], fit.statistics["n_missing"]) == (0, 0)
    with pytest.raises(rf.DataError, match="it is 12"):
        rf.fit(lk.Binomial(), "x", trials=10, data=data, where="x >= 0")


@pytest.mark.parametrize("as_text", [False, True])
def test_a_cohort(upload, as_text):
    frame = pl.DataFrame(
        [
            ("north", "2024-02-27", "2024-03-01", "Dead"),
            ("north", "2024-01-01", "2024-01-11", "Alive"),
            ("south", "2025-02-27", None, "Dead"),
            ("south", "2023-12-31", "2024-01-05", "Dead"),
            ("pilot", "2024-06-01", "2024-05-01", "Dead"),
        ],
        schema=["site", "started", "ended", "status"],
        orient="row",
    )
    fit = rf.fit(
        lk.Exponential(),
        "days(started, fill(ended, '2025-03-01'))",
        events="status == 'Dead' and not missing(ended)",
        data=upload(
            frame if as_text else frame.with_columns(pl.col("started", "ended").str.to_date())
        ),
        where="site != 'pilot' and started >= '2024-01-01'",
        by={"year": "year(started)"},
    )
    assert summary(fit, "year", "n", "n_events") == [(2024, 2, 1), (2025, 1, 0)]
    assert fit.statistics["total"].tolist() == [13, 2]


def test_every_iso_spelling_is_taken_in_utc(upload):
    hours = {
        "2024-04-01": 0,
        "2024-04-01 06:30": 6.5,
        "2024-04-01T06:30:00": 6.5,
        "2024-04-01T00:00:01.8": 0.0005,
        "2024-04-01T06:30Z": 6.5,
        "2024-04-01 06:30:00 UTC": 6.5,
        "2024-04-01T01:00:00+02:00": -1,
        "2024-04-01 01:00:00 -0530": 6.5,
        "2024-04-01 01:00:00+02": -1,
    }
    assert_values(upload(numbered(t=list(hours))), {"hours('2024-04-01', t)": [*hours.values()]})


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_calendar_keys(upload, zone):
    times = [dt.datetime(1969, 12, 31, 23), dt.datetime(2024, 3, 31, 23), dt.datetime(2024, 4, 1)]
    t = pl.Series(times)
    t = t if zone is None else t.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    keys = {part: f"{part}(t)" for part in ("date", "week", "month", "year")}
    fit = rf.fit(
        lk.Poisson(), 1, data=upload(numbered(t=t)), by=keys | {"late": "t > '2000-01-01'"}
    )
    assert [tuple(map(str, key)) for key in fit.groups] == [
        ("1969-12-31", "1969-12-29", "1969-12-01", "1969", "False"),
        ("2024-03-31", "2024-03-25", "2024-03-01", "2024", "True"),
        ("2024-04-01", "2024-04-01", "2024-04-01", "2024", "True"),
    ]


def test_durations(upload, engine):
    if engine == "sqlite":
        pytest.skip("SQLite has no durations")
    data = upload(numbered(wait=[dt.timedelta(hours=36), dt.timedelta(minutes=-90), None]))
    assert_values(data, {"days(wait)": [1.5, -0.0625, None], "hours(wait)": [36, -1.5, None]})


def test_other_spellings_of_times_need_a_format(upload):
    data = upload(
        numbered(
            t=["01/02/2024", "3/2/2024", "02/28/2024"],
            clock=["Feb 1, 2024 6:00 PM", "Feb 02, 2024 12:00 AM", None],
            packed=[20240201, 20240111, 20241101],
        )
    )
    since = "days('2024-02-01', {})".format
    assert each(data, since("date(t, '%d/%m/%Y')"), where="id < 2") == [0, 2]
    assert each(data, since("date(clock, '%b %d, %Y %I:%M %p')")) == [0.75, 1, None]
    assert each(data, "date(clock, '%b %d, %Y %I:%M %p') == '2024-02-01'") == [1, 0, None]
    assert each(data, since("date(packed, '%Y%m%d')")) == [0, -21, 274]
    with pytest.raises(rf.DataError, match=r"'t' must be a time .* 3 rows .* a format"):
        each(data, since("t"))
    with pytest.raises(rf.DataError, match="it is '02/28/2024'"):
        each(data, since("date(t, '%d/%m/%Y')"))


def test_a_day_that_does_not_exist_is_refused(upload):
    with pytest.raises(rf.DataError, match="2024-02-30"):
        each(upload(numbered(t=["2024-02-28", "2024-02-30"])), "year(t)")


def test_a_columns_name_is_never_a_formula(upload):
    data = upload(numbered(**{"a": [9], "b": [2], "a-b": [100], "link clicks": [30], "µs.if": [5]}))
    expected = {"a-b": [100], "`a-b` + a - b": [107], "`link clicks` / `µs.if`": [6]}
    assert_values(data, expected)


def test_aggregates_over_a_unit(upload):
    data = upload(pl.DataFrame({"id": [1, 2, 1, 1, 3], "x": [2.0, 5.0, 6.0, NAN, None]}))
    expected = {
        "sum(x)": [8, 5, 0],
        "mean(x)": [4, 5, None],
        "any(x > 5)": [1, 0, 0],
        "10 * min(x) + max(x)": [26, 55, None],
        "sum(2 * x) / count()": [16 / 3, 10, 0],
    }
    assert_values(data, expected, unit="id")


def test_units_are_counted_once_in_each_group_and_every_row_is_accounted_for(upload):
    rows = [("u1", "A", "view"), ("u1", "A", "buy"), ("u1", "A", "buy"), ("u2", "A", "view")]
    rows += [("u2", "B", "buy"), ("u3", "B", "bot"), *[(None, "C", "view")] * 3, (None, "B", "bot")]
    data = upload(pl.DataFrame(rows, schema=["user", "arm", "event"], orient="row"))
    model = lk.Poisson(), "any(event == 'buy')"
    fit = rf.fit(*model, data=data, unit="user", by="arm", where="event != 'bot'")
    assert summary(fit, "arm", "n", "total", "n_missing") == [("A", 2, 1, 0), ("B", 1, 1, 0)]
    assert fit.provenance.rows[:2] == (10, {"filtered": 2, "no unit": 3})
    fit = rf.fit(*model, data=data, unit="user", by={"busy": "count() > 1"})
    assert summary(fit, "busy", "n", "total") == [(False, 1, 0), (True, 2, 2)]
    assert fit.provenance.rows[:2] == (10, {"no unit": 4})


def test_a_column_outside_an_aggregate_is_constant_within_a_unit(upload):
    columns = {"clinic": ["a", "a", "b"], "patient": [1, 1, 1], "falls": [1, 2, 4]}
    data = upload(pl.DataFrame(columns | {"weeks": [10, 10, 30], "plan": ["x", "y", "y"]}))
    options = {"data": data, "unit": ["clinic", "patient"]}
    fit = rf.fit(lk.Poisson(), "sum(falls)", exposure="weeks", **options)
    assert summary(fit, "n", "total", "exposure") == [(2, 7, 40)]
    with pytest.raises(rf.DataError, match=r"'falls' must be constant .* sum\(falls\)"):
        rf.fit(lk.Poisson(), "falls", **options)
    with pytest.raises(rf.DataError, match="'plan' must be constant"):
        rf.fit(lk.Categorical(), "plan", **options)
    assert rf.fit(lk.Categorical(), "clinic", **options).statistics["n"] == 2


def test_a_regression_on_formulas_of_units_is_that_on_their_values(upload):
    frame = numbered(x=[float(i * i % 7 + 1) for i in range(24)]).with_columns(
        user=pl.col("id") // 2
    )
    users = frame.filter(pl.col("id") > 1).group_by("user")
    users = users.agg(y=pl.col("x").sum(), z=pl.col("x").max().log())
    there = rf.fit(
        lk.Regression(),
        "sum(x)",
        predictors={"z": "log(max(x))"},
        data=upload(frame),
        unit="user",
        where="id > 1",
    )
    here = rf.fit(lk.Regression(), "y", predictors="z", data=users)
    assert there.statistics.columns() == pytest.approx(here.statistics.columns(), abs=1e-12)
