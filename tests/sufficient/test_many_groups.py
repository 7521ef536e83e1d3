"""Keys of dense integers need no hashing, and columns of integers need fewer checks."""

import math

import numpy as np
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.sufficient import Groups, arrays
from tests.likelihoods.examples import assert_same_statistics, each


@each()
@pytest.mark.parametrize("weights", [None, "weights"])
def test_dense_keys_in_chunks_give_what_a_query_gives(example, weights, monkeypatch):
    frame, names = example.untidy_table()
    frame = frame.with_columns(key=pl.int_range(pl.len()) % 2 * 2 - 1)
    monkeypatch.setattr(arrays, "_CHUNK", 4)
    dense, queried = (
        rf.fit(example.likelihood, **names, by="key", weights=weights, data=d, prior=example.prior)
        for d in (frame, frame.lazy())
    )
    assert_same_statistics(dense, queried)


@pytest.mark.parametrize(
    ("dtype", "least"),
    [
        (pl.Int8, -128),
        (pl.UInt8, 0),
        (pl.Int64, -(2**63)),
        (pl.UInt64, 2**64 - 256),
        (pl.Int128, 9),
    ],
)
def test_integer_keys_keep_their_type_and_order(dtype, least):
    rng = np.random.default_rng(0)
    first = pl.Series([least + int(i) for i in rng.choice([0, 7, 255], 2000)], dtype=dtype)
    keys = pl.DataFrame({"a": first, "b": rng.integers(-1, 2, 2000)})
    groups, codes = Groups.of(keys)
    assert groups.frame.schema == keys.schema
    assert groups.frame.equals(keys.unique().sort("a", "b"))
    assert groups.frame[codes].equals(keys)


@pytest.mark.parametrize("chunk", [1_000, 100_000])
def test_sums_of_scattered_rows_are_compensated(chunk, monkeypatch):
    monkeypatch.setattr(arrays, "_CHUNK", chunk)
    fit = rf.fit(lk.Exponential(), np.full(30_000, 0.1), by=np.arange(30_000) % 2)
    assert fit.statistics["total"].tolist() == [math.fsum([0.1] * 15_000)] * 2


@each()
@pytest.mark.parametrize("weights", [None, "weights"])
def test_chunks_on_threads_give_what_one_pass_gives(example, weights, monkeypatch):
    frame, names = example.untidy_table()
    arguments = {**names, "weights": weights, "data": frame, "prior": example.prior}
    whole = rf.fit(example.likelihood, **arguments)
    monkeypatch.setattr(arrays, "_CHUNK", 4)
    assert_same_statistics(rf.fit(example.likelihood, **arguments), whole)


@pytest.mark.parametrize("groups", [1, 9_001])
def test_long_columns_give_the_sums_of_products(groups):
    rng = np.random.default_rng(0)
    trials, key = rng.integers(1, 50, 29_999), np.arange(29_999) % groups * 2
    x = rng.binomial(trials, 0.3)
    by = {"by": np.tile(key, 11)} if groups > 1 else {}
    fit = rf.fit(lk.Binomial(), np.tile(x, 11), trials=np.tile(trials, 11), **by)
    products = x * x, x * (trials - x), (trials - x) ** 2
    for found, product in zip(fit.statistics["scores"], products, strict=True):
        np.testing.assert_array_equal(found, 11 * np.bincount(key // 2, product))


def test_values_whose_sum_overflows_are_still_finite():
    assert rf.fit(lk.Uniform(), [1e308, 1.5e308]).statistics["largest"] == 1.5e308


def test_a_fault_is_counted_over_all_chunks(monkeypatch):
    monkeypatch.setattr(arrays, "_CHUNK", 4)
    with pytest.raises(rf.DataError, match="but 10 rows are not"):
        rf.fit(lk.Poisson(), [1, -1] * 10, by=[0, 1] * 10)


def test_the_evidence_of_integer_columns_at_every_size(upload):
    rows = [
        (x, n) for n in (0, 1, 255, 4094, 4095, 4096, 32766, 32767, 10**5) for x in {0, n // 9, n}
    ]
    frame = pl.DataFrame([*rows, (None, 3)], ["x", "n"], orient="row")
    data = upload(frame.with_columns(key=pl.int_range(pl.len())))
    fit = rf.fit(lk.Binomial(), "x", trials="n", by="key", data=data)
    exact = [math.log(math.comb(n, x)) for x, n in rows]
    assert fit.statistics["log_base"] == pytest.approx([*exact, 0], abs=1e-9)


@pytest.mark.parametrize("row", [(-1, 3), (-2, -1), (4, 3)])
def test_integer_columns_are_still_checked(upload, row):
    data = upload(pl.DataFrame([(1, 2), row], ["x", "n"], orient="row"))
    with pytest.raises(rf.DataError, match="but 1 row is not"):
        rf.fit(lk.Binomial(), "x", trials="n", data=data)
