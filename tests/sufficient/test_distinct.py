"""Distinct rows with weights: the same on every engine, and through merging and saving."""

import pickle
from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.kernels import GammaKernel
from raiffa.saving import vocabulary
from raiffa.sufficient import Centred, DistinctRows, Maximum, distinct
from tests.likelihoods.examples import assert_same_statistics


class Lifetimes(lk.Likelihood):
    """The exponential model, computed from the rows themselves."""

    parameters = ("rate",)
    companions = ("events",)
    reference_prior = rf.Gamma(shape=1, rate=1)

    def rules(self, row):
        yield row.x, "0 or more", row.x >= 0

    def statistics(self, row):
        return {
            "rows": DistinctRows({"x": row.x, "observed": row.observed}),
            "late": DistinctRows({"x": row.x}).only(row.x > 2),
            "x": Centred(row.x),
            "longest": Maximum(row.x),
            "n_events": rf.sufficient.Count(row.observed),
        }

    def kernel(self, statistics):
        rows = statistics["rows"]
        totals = rows.total(np.array([rows.columns["observed"], rows.columns["x"]]))
        return GammaKernel(*(totals[:, 0] if statistics.groups is None else totals))


class Waits(lk.Exponential):
    """A likelihood that keeps its rows only if some are censored."""

    def with_companions(self, roles):
        return _CensoredWaits() if "events" in roles else self


class _CensoredWaits(Waits):
    statistics, kernel = Lifetimes.statistics, Lifetimes.kernel


@pytest.fixture
def reloaded(monkeypatch, tmp_path):
    for likelihood in (Lifetimes, Waits):
        monkeypatch.setitem(vocabulary._LIKELIHOODS, likelihood.__name__, likelihood)

    def reloaded(fit):
        fit.save(tmp_path / "fit.parquet", force=True)
        return rf.load(tmp_path / "fit.parquet")

    return reloaded


def table(size):
    """Rows with ties, both zeros, missing values, weights of 0, and a group with no valid row."""
    rng = np.random.default_rng(0)
    x = rng.choice([0.0, -0.0, 0.1, 1 / 3, 2.5, 7.0, 1e9 + 0.5, np.nan], size)
    keys = pl.Series(["a", None, "b", "void"]).gather(rng.integers(0, 4, size))
    columns = {"key": keys, "x": np.where((keys == "void").fill_null(False), np.nan, x)}
    return pl.DataFrame(
        columns | {"e": rng.integers(0, 2, size), "w": rng.integers(0, 4, size) / 2}
    )


def fitted(data, **options):
    return rf.fit(Lifetimes(), "x", events="e", data=data, **options)


def kept(fit):
    """The weight of each (group, x, observed), in the order in which they are held."""
    rows, keys = fit.statistics["rows"], list(fit.groups or [None])
    cells = zip(rows.group_index(), *rows.columns.values(), rows.weights, strict=True)
    return {(keys[group], x, observed): weight for group, x, observed, weight in cells}


def counted(frame, by, weights):
    totals = defaultdict(float)
    for key, x, observed, weight in frame.iter_rows():
        if x == x and (weight or not weights):
            totals[key if by else None, x, observed] += weight if weights else 1
    return totals


@pytest.mark.parametrize("by", [None, "key"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_every_engine_gives_the_rows_that_a_loop_counts(upload, by, weights):
    frame = table(300)
    fit, here = (fitted(data, by=by, weights=weights) for data in (upload(frame), frame))
    assert kept(fit) == counted(frame, by, weights)
    assert_same_statistics(fit, here)
    sums = rf.fit(lk.Exponential(), "x", events="e", data=frame, by=by, weights=weights)
    expected = sums.with_prior(Lifetimes.reference_prior).posterior.mean()
    np.testing.assert_allclose(fit.posterior.mean(), expected, rtol=1e-12)


@pytest.mark.parametrize("by", [None, "key"])
@pytest.mark.parametrize("least", [1, 1e10])
def test_a_filter_leaves_its_rows_out(upload, by, least):
    frame = table(300)
    fit = fitted(upload(frame), by=by, where=f"x > {least}")
    assert kept(fit) == counted(frame.filter(pl.col("x") > least), by, None)


@pytest.mark.parametrize("by", [None, "key"])
def test_long_tables_in_memory(by):
    frame = table(70_000)
    assert kept(fitted(frame, by=by, weights="w")) == counted(frame, by, "w")


@given(
    st.lists(st.integers(0, 40), min_size=2, max_size=2).map(sorted), st.sampled_from([None, "key"])
)
def test_parts_merge_to_the_whole(cuts, by):
    frame, (first, second) = table(40), cuts
    a, b, whole = (fitted(rows, by=by) for rows in (frame[:first], frame[first:second], frame))
    joined = rf.fit(Lifetimes()).merge(b).merge(a).update(data=frame[second:])
    assert list(kept(joined).items()) == list(kept(whole).items())
    np.testing.assert_array_equal(
        joined.statistics["late"].weights, whole.statistics["late"].weights
    )


def test_single_rows_add_up():
    fit = rf.fit(Lifetimes(), 3).update(1).update(3.0)
    assert kept(fit) == {(None, 1, 1): 1, (None, 3, 1): 2}
    assert list(fit.statistics["late"].weights) == [2]
    assert list(rf.fit(Lifetimes(), 1).statistics["late"].offsets) == [0, 0]


def test_a_discount_scales_the_weights_and_a_key_picks_a_group():
    frame = table(100)
    fit = fitted(frame, by="key")
    assert kept(fit.discount(0.25)) == {cell: weight / 4 for cell, weight in kept(fit).items()}
    for key in ("b", "void"):
        assert kept(fit[key]) == counted(frame.filter(key=key), None, None)


@pytest.mark.parametrize("by", [None, "key"])
@pytest.mark.parametrize("size", [0, 100])
def test_the_rows_pickle_and_save(reloaded, by, size):
    fit = fitted(table(size), by=by, weights="w")
    for copy in (pickle.loads(pickle.dumps(fit)), reloaded(fit)):
        assert copy.statistics == fit.statistics
        assert kept(copy.update(data=table(9))) == kept(fit.update(data=table(9)))


def test_a_form_that_keeps_rows_is_saved_and_is_not_joined_to_sums(reloaded):
    fit = reloaded(rf.fit(Waits()).update([1, 3], events=[1, 0]))
    assert kept(fit) == {(None, 1, 1): 1, (None, 3, 0): 1}
    with pytest.raises(rf.InputError, match="were not kept for the earlier rows"):
        rf.fit(Waits(), [2]).update([3], events=[0], force=True)


def test_rows_that_an_older_file_did_not_keep_are_unknown(reloaded, monkeypatch, tmp_path):
    reloaded(rf.fit(Waits(), [1, 2], by=["a", "b"]))
    declared = Waits.statistics
    monkeypatch.setattr(
        Waits, "statistics", lambda _, row: declared(_, row) | {"rows": DistinctRows({"x": row.x})}
    )
    fit = reloaded(rf.load(tmp_path / "fit.parquet").update([3, 4], by=["b", "c"]))
    assert [fit[key].statistics.lacking for key in "abc"] == [["rows"], ["rows"], []]


def test_an_impossible_row_is_named(upload):
    with pytest.raises(rf.DataError, match="column 'x' must be 0 or more, but 2 rows"):
        fitted(upload(pl.DataFrame({"x": [1.0, -2.0, -2.0], "e": 1})))


def test_too_many_rows_are_refused_with_advice_that_works(upload, monkeypatch):
    monkeypatch.setattr(distinct, "MOST_DISTINCT_ROWS", 50)
    frame = pl.DataFrame({"x": np.linspace(0, 0.3, 51), "e": 1})
    data, most = upload(frame), fitted(upload(frame[1:]))
    for refused in (lambda: fitted(data), lambda: most.update(0, events=1)):
        with pytest.raises(rf.DataError, match="over 50 in all: round the values"):
            refused()
    rounded = rf.fit(Lifetimes(), "floor(x * 100 + 0.5) / 100", data=data)
    assert len(kept(rounded)) == 31
