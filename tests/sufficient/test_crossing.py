"""`fit` counts a unit in each of its groups, and `compare` leaves out those in two arms."""

import pickle

import duckdb
import numpy as np
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk

LEFT_OUT = "left out of the whole table: 3 units seen in more than one arm"


@pytest.fixture(scope="module")
def log():
    """Users 0 to 2 are in both arms: user 2 on different days. Users 3 and 4 also have no arm."""
    rng = np.random.default_rng(0)
    user = np.r_[np.arange(60), np.arange(60)]
    rows = {"user": user, "arm": np.where(user % 2, "B", "A"), "day": user // 2 % 2}
    strays = {"user": [0, 1, 2, 3, 4], "arm": ["B", "A", "B", None, " "], "day": [0, 0, 0, 1, 0]}
    log = pl.concat([pl.DataFrame(rows), pl.DataFrame(strays)])
    return log.with_columns(x=rng.gamma(9, size=len(log)))


def fit_of(data, model=None, values="sum(x)", by=("arm", "day")):
    return rf.fit(model or lk.Normal(), values, data=data, by=list(by), unit="user")


def compared(fit, across="arm", **options):
    return pl.DataFrame(rf.compare(fit, across, **options))


def assert_alike(found, expected):
    assert found["n"].equals(expected["n"])
    np.testing.assert_allclose(found["prob_best"], expected["prob_best"], rtol=1e-7)
    np.testing.assert_allclose(found["median"], expected["median"], rtol=1e-9)


def test_on_every_engine(log, upload):
    fit = fit_of(upload(log))
    by_hand = log.group_by("arm", "day", "user").agg(pl.col("x").sum())
    expected = rf.fit(lk.Normal(), "x", data=by_hand, by=["arm", "day"]).statistics
    for name, column in fit.statistics.columns().items():
        np.testing.assert_allclose(column, expected.columns()[name], rtol=1e-9, atol=1e-9)
    assert fit.provenance.rows.crossed == {"arm": 3, "day": 1}
    table = compared(fit)
    assert_alike(table, compared(fit_of(log.filter(pl.col("user") > 2))))
    assert LEFT_OUT in table["note"][0]
    assert "2 rows with no arm" in table["note"][0]


def test_each_key_leaves_out_its_own(log):
    log = log.filter(pl.col("arm").is_in(["A", "B"]))
    expected = compared(fit_of(log.filter(pl.col("user") != 2)), "day")
    assert_alike(compared(fit_of(log), "day"), expected)


@pytest.mark.parametrize(
    ("model", "values", "on"),
    [
        (lk.Weibull(), "max(x)", "scale"),
        (lk.Uniform(), "max(x)", None),
        (lk.Categorical(), "'high' if max(x) > 10 else 'low'", "probability[high]"),
    ],
)
def test_every_kind_of_statistic(log, model, values, on):
    log = log.filter(pl.col("arm").is_in(["A", "B"]))
    rest = log.filter(pl.col("user") > 2)
    assert_alike(*(compared(fit_of(d, model, values, ["arm"]), on=on) for d in (log, rest)))


def test_keys_that_a_file_holds_as_text(log, tmp_path):
    log = log.with_columns(pl.col("arm").replace_strict({"A": 10, "B": 9}, default=None))
    log.write_csv(tmp_path / "log.csv")
    assert_alike(compared(fit_of(tmp_path / "log.csv")), compared(fit_of(log)))


@pytest.mark.parametrize(
    "dtype", [pl.Boolean, pl.Float32, pl.Date, pl.Categorical, pl.Enum(["0", "1"])]
)
def test_arms_of_any_type(log, dtype):
    arm = pl.col("arm").replace_strict({"A": 0, "B": 1}, default=None)
    is_text = dtype in (pl.Categorical, pl.Enum)
    log = log.with_columns((arm.cast(pl.String) if is_text else arm).cast(dtype))
    assert fit_of(log).provenance.rows.crossed == {"arm": 3, "day": 1}


@pytest.mark.parametrize(
    ("dtype", "least"), [(pl.Int8, -128), (pl.UInt8, 63), (pl.Int64, -3), (pl.UInt64, 2**64 - 99)]
)
def test_units_that_duckdb_finds_in_blocks(dtype, least):
    """Of 99 neighbours, one is in two arms and one in three."""
    users = pl.Series([least + i for i in (*range(99), 0, 64, 64)], dtype=dtype)
    log = pl.DataFrame({"user": users, "arm": [0] * 99 + [1, 1, 2], "x": 1})
    fit = fit_of(duckdb.from_arrow(log), lk.Poisson(), by=["arm"])
    assert fit.provenance.rows.crossed == {"arm": 2}


def test_trusting_the_model_counts_them_and_says_so(log):
    table = compared(fit_of(log), trust_model=True)
    assert table["n"].sum() == 63
    assert "counted in each of their arms: 3 units" in table["note"][0]


def test_they_stay_out_of_what_is_made_from_the_fit(log):
    fit = fit_of(log)
    for other, n in (pickle.loads(pickle.dumps(fit)), 57), (fit.discount(0.5), 28.5):
        assert compared(other)["n"].sum() == n


def test_a_fit_that_cannot_leave_them_out_is_refused(log, tmp_path):
    fit = fit_of(log)
    fit.save(tmp_path / "fit.parquet")
    for other in rf.load(tmp_path / "fit.parquet"), fit.update(data=log.head(9), force=True):
        with pytest.raises(rf.DataError, match="holds 3 units seen in more than one arm of 'arm'"):
            rf.compare(other, "arm")


def test_a_key_that_most_units_cross_is_doubted_or_refused(log):
    visits = log.head(120).with_columns(arm=pl.int_range(120) // 60)
    with pytest.raises(rf.DataError, match="every unit was seen in more than one arm"):
        rf.compare(fit_of(visits, by=["arm"]))
    table = compared(fit_of(visits.slice(20, 80), by=["arm"]))
    assert "the rest may not be typical" in table["note"][0]


def test_a_table_so_wide_that_it_is_read_in_batches(log):
    predictors = {f"p{i}": f"sum(x) ** {1 / (i + 2)}" for i in range(17)}
    fit = rf.fit(lk.Regression(), "sum(x)", predictors=predictors, data=log, by="arm", unit="user")
    assert fit.provenance.rows.crossed == {"arm": 3}
    assert fit.statistics["n"].tolist() == [1, 31, 32, 1]
    assert fit.provenance.uncrossed["arm"]["n"].tolist() == [1, 28, 29, 1]
