"""SQLite, PostgreSQL and Spark give the statistics that the local engines give."""

import uuid
from datetime import timedelta
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from tests.likelihoods.examples import assert_same_statistics, each

remote = pytest.mark.engines
databases = pytest.mark.parametrize(
    "engine", ["sqlite", *(pytest.param(name, marks=remote) for name in ("spark", "postgres"))]
)


@databases
@each()
def test_every_likelihood(upload, example):
    frame, names = example.untidy_table()
    there = upload(frame)
    for options in ({"by": "key"}, {"by": "key", "weights": "weights"}):
        expected, found = (
            rf.fit(example.likelihood, **names, **options, data=data, prior=example.prior)
            for data in (frame, there)
        )
        assert_same_statistics(found, expected)


@databases
@pytest.mark.parametrize("by", [None, "site", ["site", "lot no."]])
@pytest.mark.parametrize("weights", [None, "w"])
def test_group_means_far_apart_with_null_keys_and_nan(upload, by, weights):
    rng = np.random.default_rng(0)
    site = rng.integers(0, 3, 600)
    x = np.where(rng.random(600) < 0.05, np.nan, (site - 1) * 1e9 + rng.normal(size=600))
    frame = pl.DataFrame(
        {
            "site": pl.Series(["a", None, ""]).gather(site),
            "lot no.": pl.Series([0, None, 1]).gather(rng.integers(0, 3, 600)),
            "x": x,
            "w": rng.integers(0, 4, 600) / 2,
        }
    )
    here, there = (
        rf.fit(lk.Normal(), "x", weights=weights, data=data, by=by)
        for data in (frame, upload(frame))
    )
    assert there.groups == here.groups
    for name, column in here.statistics.columns().items():
        np.testing.assert_allclose(
            there.statistics.columns()[name], column, rtol=1e-6, err_msg=name
        )


def test_booleans_and_moments(upload):
    frame = pl.DataFrame({"won": [True, None, False], "n": [3, 1, 4], "s": [1.0, None, 2.0]})
    there = upload(frame)
    for model, values in (
        (lk.Bernoulli(), "won"),
        (lk.Normal(), rf.Moments(n="n", mean="n", sd="s")),
    ):
        assert_same_statistics(rf.fit(model, values, data=there), rf.fit(model, values, data=frame))


@pytest.mark.parametrize("bad", [-2.0, np.inf])
def test_the_engine_finds_impossible_rows(upload, bad):
    there = upload(pl.DataFrame({"g": ["a", "a", "b"], "size": [1.0, bad, np.nan]}))
    with pytest.raises(rf.DataError, match=f"'size' must be .* 1 row is not: it is {bad:g}"):
        rf.fit(lk.LogNormal(), "size", data=there, by="g")


@remote
def test_only_a_row_for_each_group_leaves_spark_and_no_python_runs_there(spark, monkeypatch):
    from raiffa.sufficient.engines.spark import SparkTable

    collect, fetched = SparkTable.collect, []

    def watched(table):
        result = collect(table)
        plan = table.frame._jdf.queryExecution().executedPlan().toString()
        fetched.append((result.height, "Python" in plan))
        return result

    monkeypatch.setattr(SparkTable, "collect", watched)
    rows = spark.range(100_000).selectExpr("id % 7 AS g", "id % 5 AS k", "10 + id % 3 AS n")
    fit = rf.fit(lk.Binomial(), "k", trials="n", data=rows, by="g")
    assert fetched == [(7, False)]
    assert fit.statistics["successes"].sum() == 200_000


@pytest.mark.parametrize("count", [np.inf, 1e300])
def test_a_count_too_large_for_an_integer_crashes_no_engine(upload, count):
    with pytest.raises(rf.DataError, match=r"finite|no more than the trials"):
        rf.fit(lk.Binomial(), "x", trials=10, data=upload(pl.DataFrame({"x": [1.0, count]})))


def weighted(data, by="g"):
    """A fit that needs each group's mean beside its rows."""
    fit = rf.fit(lk.Normal(), "x", weights="x", data=data, by=by)
    return fit.statistics["n"].tolist()


def test_keys_that_are_equal_but_written_differently_lose_no_rows(upload):
    frame = pl.DataFrame({"g": [0.0, -0.0, None, None], "x": [1.0, 2.0, 4.0, 8.0]})
    assert weighted(upload(frame)) == [3, 12]


def test_a_sample_that_changes_between_passes_is_refused():
    rows = duckdb.sql("SELECT range AS g, 1.0 AS x FROM range(2000) WHERE random() < 0.5")
    with pytest.raises(rf.DataError, match="changed in between"):
        weighted(rows)


@remote
def test_postgres_decimal_and_uuid_keys(postgres):
    key = uuid.uuid4()
    postgres.con.execute("CREATE TEMP TABLE prices (g numeric, x int, id uuid)")
    postgres.con.execute("INSERT INTO prices VALUES (1.0, 1, %s), (1.00, 2, %s)", [key, key])
    rows = postgres.table("prices")
    assert weighted(rows) == [3]
    assert rf.fit(lk.Poisson(), "x", data=rows, by=["id", "g"]).groups == [(str(key), Decimal(1))]


@remote
def test_spark_keys_with_a_collation_and_columns_of_one_name(spark):
    rows = spark.sql("SELECT g COLLATE UTF8_LCASE AS g, x FROM VALUES ('a', 1), ('A', 2) t(g, x)")
    assert weighted(rows) == [3]
    joined = rows.crossJoin(spark.sql("SELECT 5 AS x, 7 AS y"))
    assert rf.fit(lk.Poisson(), "y", data=joined, where="g == 'a'").statistics["n"] == 2
    with pytest.raises(rf.InputError, match="two columns are named 'x'"):
        rf.fit(lk.Poisson(), "x", data=joined)


def test_text_in_a_column_of_numbers_in_sqlite_is_not_zero(sqlite):
    sqlite.con.executescript(
        "CREATE TABLE loose (id INT, x REAL); INSERT INTO loose VALUES (1, 2), (2, ''), (3, 'tbd')"
    )
    fit = rf.fit(lk.Poisson(), "x", data=sqlite.table("loose"), where="id < 3")
    assert (fit.statistics["n"], fit.statistics["n_missing"]) == (1, 1)
    with pytest.raises(rf.DataError, match="must hold numbers, but holds 'tbd'"):
        rf.fit(lk.Poisson(), "x", data=sqlite.table("loose"))


def test_other_ibis_back_ends_are_right_or_refused_by_name():
    ibis = pytest.importorskip("ibis")
    frame = pl.DataFrame({"g": [1, 1], "x": [1.0, 2.0]})
    assert weighted(ibis.memtable(frame).filter(ibis._.x > 1)) == [2]
    with pytest.raises(rf.InputError, match="polars back end is not supported"):
        weighted(ibis.polars.connect({"t": frame}).table("t"))


@pytest.mark.parametrize("unit", [None, "id"])
def test_a_duckdb_interval_is_a_key_of_durations(unit):
    rows = duckdb.sql("""
        FROM (VALUES ('1 day', 1), ('24 hours', 2), ('1 year', 4), ('360 days', 8), (NULL, 16))
            t(text, id)
        SELECT text::INTERVAL AS wait, id""")
    fit = rf.fit(lk.Poisson(), "id", data=rows, by="wait", unit=unit, prior=rf.Flat())
    assert list(fit.groups) == [timedelta(days=1), timedelta(days=360), None]
    assert fit.posterior.params["shape"].tolist() == [4, 13, 17]


def test_a_duckdb_union_is_refused_as_a_key():
    rows = duckdb.sql("SELECT union_value(number := 2) AS either, 1 AS x")
    with pytest.raises(rf.InputError, match="the key 'either'"):
        rf.fit(lk.Poisson(), "x", data=rows, by="either")
