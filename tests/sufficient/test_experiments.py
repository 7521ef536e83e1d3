"""An experiment is the same on every engine, and accounts for every row."""

import duckdb
import numpy as np
import polars as pl
import pytest

import raiffa as rf

METRICS = {
    "conversion": "any(revenue > 0)",
    "revenue": rf.Metric("sum(revenue)", covariates=["spent_before"]),
    "clicks": rf.Metric("sum(clicks)", per="count()"),
}
OPTIONS = {"across": "variant", "baseline": "control", "unit": "user_id", "metrics": METRICS}


@pytest.fixture(scope="module")
def clean():
    log = pl.read_csv("examples/checkout.csv").filter(pl.col("user_id") < 1300).drop_nulls()
    log = log.filter(pl.col("variant").n_unique().over("user_id") == 1)
    return log.with_columns(spent_before=pl.when(pl.col("user_id") % 9 > 0).then("spent_before"))


@pytest.mark.parametrize("options", [{}, {"by": "device", "strata": "user_id < 1100"}])
def test_every_row_is_counted_or_accounted_for(clean, upload, options):
    some = clean.head(5)
    strays = [
        some.with_columns(variant=None),
        some.head(2).with_columns(variant=pl.lit(" ")),
        some.head(3).with_columns(user_id=None),
        some.head(4).with_columns(clicks=-1),
        *(some.with_columns(user_id=7, variant=pl.lit(arm)) for arm in ("control", "one_page")),
    ]
    log = pl.concat([clean, *strays], how="vertical_relaxed")
    log = log.with_columns(spent_before=pl.when(pl.col("user_id") != 7).then("spent_before"))
    result = rf.experiment(upload(log), where="clicks >= 0", **OPTIONS, **options)
    assert (result.n_crossed, result.n_unassigned) == (1, 7)
    assert result.rows[:2] == (len(log), {"filtered": 4, "no unit": 3})

    found, expected = result.frame, rf.experiment(clean, **OPTIONS, **options).table
    for name in ("n", "value", "lift_lower", "log_bayes_factor"):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-8)


def test_the_table_is_of_the_kind_that_came_in(clean):
    for data in (clean.to_pandas(), clean.to_arrow()):
        assert type(rf.experiment(data, **OPTIONS).table) is type(data)


@pytest.mark.parametrize("by", [None, "device"])
def test_a_stream_that_can_be_read_once_is_enough(clean, by):
    stream = duckdb.connect().from_arrow(clean.to_arrow().to_reader())
    counts = [rf.experiment(data, by=by, **OPTIONS).table["n"] for data in (stream, clean)]
    assert counts[0].equals(counts[1])
