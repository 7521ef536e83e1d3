"""Validation and accuracy of the reduction, on every local engine."""

import math
from fractions import Fraction

import duckdb
import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.sufficient import terms
from raiffa.sufficient.engines import Table, table_of
from raiffa.sufficient.expressions import Reference


@pytest.fixture(params=["numpy", "keyed", "polars", "duckdb"])
def fit(request):
    """Fit the named columns, as one group, by one engine."""

    def fit(likelihood, **columns):
        frame = pl.DataFrame(columns, strict=False).with_columns(key=0)
        lazy = {"polars": pl.DataFrame.lazy, "duckdb": lambda f: duckdb.from_arrow(f.to_arrow())}
        data = lazy.get(request.param, pl.DataFrame)(frame)
        names = {role: role for role in columns}
        if request.param == "numpy":
            return rf.fit(likelihood, **names, data=data)
        return rf.fit(likelihood, **names, data=data, by="key")[0]

    return fit


@pytest.mark.parametrize(
    ("likelihood", "columns", "message"),
    [
        (lk.Poisson(), {"values": [3, -27, 4, -27]}, "'values' must be a whole.*2 rows.*-27"),
        (lk.Poisson(), {"values": [3, 2.5, None]}, r"1 row is not: it is 2\.5"),
        (lk.Poisson(), {"values": [0, 2], "exposure": [0, 0]}, "no exposure.*it is 2"),
        (lk.Poisson(), {"values": [1], "exposure": [-1]}, "'exposure' must be 0 or more"),
        (lk.Binomial(), {"values": [3, 12], "trials": [10, 10]}, "no more than the trials.*12"),
        (lk.Binomial(), {"values": [3], "trials": [4.5]}, "'trials' must be a whole"),
        (lk.Bernoulli(), {"values": [0, 1, 2]}, "true or false"),
        (lk.Geometric(start=1), {"values": [0, 3]}, "1 or more"),
        (lk.Exponential(), {"values": [1, -1]}, "0 or more"),
        (lk.Exponential(), {"values": [1], "events": [2]}, "'events' must be true or false"),
        (lk.Maxwell(), {"values": [0.0]}, "more than 0"),
        (lk.Pareto(minimum=2), {"values": [1.5]}, "the minimum, 2"),
        (lk.Normal(), {"values": [1.0, -math.inf, math.nan]}, "finite, but 1 row.*-inf"),
        (lk.Normal(), {"values": [1.0], "weights": [math.inf]}, "'weights' must be finite"),
        (lk.Normal(), {"values": [1.0], "weights": [-1]}, "'weights' must be 0 or more"),
        (lk.Normal(), {"values": ["tall"]}, "must hold numbers, but holds 'tall'"),
        (lk.Estimate(), {"values": [1], "standard_error": [0]}, "more than 0"),
    ],
)
def test_impossible_rows_are_named(fit, likelihood, columns, message):
    with pytest.raises(rf.DataError, match=message):
        fit(likelihood, **columns)


def test_faults_are_counted_over_all_rows(fit):
    with pytest.raises(rf.DataError, match="100,000 rows"):
        fit(lk.Bernoulli(), values=np.arange(300_000) % 3)


def test_a_long_sum_does_not_drift(fit):
    total = fit(lk.Exponential(), values=np.full(2_000_000, 0.1)).statistics["total"]
    assert total == pytest.approx(float(Fraction(0.1) * 2_000_000), rel=1e-14)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_mean_far_from_zero_costs_no_digits_of_the_variance(fit, weighted):
    offsets = (np.arange(200_000) % 7 - 3) * 0.5
    weights = {"weights": 1.0 + np.arange(offsets.size) % 3} if weighted else {}
    near, far = (fit(lk.Normal(), values=offsets + shift, **weights) for shift in (0, 1e9))
    assert far.statistics["x"].squares == pytest.approx(near.statistics["x"].squares, rel=1e-7)


@pytest.mark.parametrize("weights", [{}, {"weights": [0.3, 1.7, 2.9] * 7}])
def test_equal_values_have_no_variance(fit, weights):
    equal = fit(lk.Normal(), values=[0.1] * 21, **weights)
    assert not equal.merge(fit(lk.Normal(), values=[0.1] * 3)).posterior.is_proper


def test_narrow_integers_do_not_overflow(fit):
    assert fit(lk.Maxwell(), values=np.full(300, 200, dtype=np.uint8)).statistics["total"] == 6e6


def evaluate(engine, function, *columns):
    frame = pl.DataFrame({f"c{i}": np.array(c, dtype=float) for i, c in enumerate(columns)})
    if engine == "float":
        return [function(*row) for row in frame.iter_rows()]
    if engine == "numpy":
        return function(*(column.to_numpy() for column in frame))
    table = table_of(duckdb.from_arrow(frame.to_arrow()) if engine == "duckdb" else frame.lazy())
    if engine == "definitions":
        table.definitions = Table.definitions
    term = function(*map(Reference, frame.columns))
    return table.select([], {"out": term}).collect()["out"].to_list()


@pytest.mark.parametrize("engine", ["float", "numpy", "polars", "duckdb", "definitions"])
@mp.workdps(50)
def test_special_terms_agree_with_mpmath(engine):
    x = [1e-3, 0.5, 1, 2, 7.25, 100, 1e6, 1e12]
    expected = [float(mp.loggamma(value)) for value in x]
    assert evaluate(engine, terms.log_gamma, x) == pytest.approx(expected, rel=1e-13, abs=2e-14)
    x = [0, 1e-300, 1e-12, 0.3, 1e9]
    assert evaluate(engine, terms.log1p, x) == pytest.approx(np.log1p(x), rel=1e-14, abs=0)
    a, b = [0, 3, 10**12, 40_000, 2, 10**9], [0, 7, 3, 1, 40_000, 10**9]
    expected = [float(mp.log(mp.binomial(i + j, i))) for i, j in zip(a, b, strict=True)]
    assert evaluate(engine, terms.log_choose, a, b) == pytest.approx(expected, rel=1e-13, abs=1e-13)


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.LazyFrame])
def test_a_key_of_several_values_is_refused(convert):
    with pytest.raises(rf.InputError, match="key 'pair' has several values"):
        rf.fit(lk.Poisson(), "x", data=convert({"x": [1, 2], "pair": [[1, 2], [3, 4]]}), by="pair")


def test_nan_is_missing_where_a_files_statistics_hide_it(tmp_path):
    frame = pl.DataFrame({"x": [1.0, math.nan, 2.0, 4.0], "key": [0.0, -0.0, math.nan, math.nan]})
    frame.write_parquet(tmp_path / "rows.parquet", use_pyarrow=True)
    data = duckdb.read_parquet(str(tmp_path / "rows.parquet"))
    fit = rf.fit(lk.Poisson(), "x", data=data, by="key")
    assert fit.groups == [0, None]
    assert fit.summary().select("total", "n_missing").rows() == [(1, 1), (6, 0)]


def test_a_merge_that_overflows_is_refused():
    first, second = (rf.fit(lk.Normal(), [x], by=["a"]) for x in (1e200, -1e200))
    with pytest.raises(rf.DataError, match="overflows"):
        first.merge(second)


def test_a_statistic_needs_a_kind():
    class Bare(lk.Poisson):
        def statistics(self, row):
            return {"count": row.x}

    with pytest.raises(rf.InputError, match="'count' needs a kind"):
        rf.fit(Bare(), 3)


def test_a_list_names_no_group():
    with pytest.raises(rf.InputError, match="a group is named by a value"):
        rf.fit(lk.Poisson(), [1, 2], by=["a", "b"])[["a"]]


@pytest.mark.parametrize(
    "key",
    [
        pd.Series(["a", None, "a"], dtype="string").values,
        np.array(["2024-01", "2024-02", "2024-01"], "datetime64[M]"),
        np.array([0, 1, 0], "datetime64[s]"),
        np.array([0, 1, 0], "timedelta64[D]"),
        pa.array([1, None, 1]),
    ],
)
def test_keys_of_any_array_type(key):
    assert rf.fit(lk.Poisson(), [1, 2, 4], by=key).summary()["total"].to_list() == [5, 2]


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"*": pd.Categorical([0, None, 3])}),
        pa.record_batch({"*": [0, None, 3]}),
        pl.LazyFrame({"x": [9, 9, 9], "*": [0, None, 3]}),
    ],
)
def test_a_null_is_missing_and_a_name_is_no_pattern_however_the_column_is_stored(data):
    fit = rf.fit(lk.Poisson(), "*", data=data)
    assert pl.DataFrame(fit.summary()).select("total", "n_missing").row(0) == (3, 1)
