"""Saved fits: exact, readable by other tools, never half written, and safe to load."""

import contextlib
import datetime
import io
import json
import os
import pickle
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.saving import envelope
from raiffa.saving.metadata import describe
from raiffa.sufficient import Maximum, Statistics

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1" / "ships.parquet"
METADATA = json.loads(pl.read_parquet_metadata(FORMAT_1)["raiffa"])

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["type", "n", "Normal", "Beta(1, 1)", "Flat", "[1]", "{'sd': 1}"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["values", "exposure", "n", "mean", "sd"]), inner)
    ),
    max_leaves=4,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.parquet"


def forged(path, change=lambda table: table, **fields):
    """The fixture with changes, and with a checksum that hides them."""
    path.write_bytes(envelope.pack(change(pl.read_parquet(FORMAT_1)), METADATA | fields)[0])
    return path


def test_other_tools_read_it(path):
    rf.fit(lk.Poisson(), [3, 4], by={"site": ["b", "a"]}).save(path)
    assert duckdb.read_parquet(str(path)).select("site, n").fetchall() == [("a", 1), ("b", 1)]
    assert json.loads(pl.read_parquet_metadata(path)["raiffa"])["likelihood"] == "Poisson()"
    assert json.loads(pl.read_parquet_metadata(path)["raiffa"])["version"] == rf.__version__


@pytest.mark.parametrize(
    "keys",
    [
        {"k": ["007", "=1+1", None]},
        {"log_base": [2, None, 1], "^a.*$ b": [True, False, None]},
        {"day": [datetime.date(2024, 1, day) for day in (3, 2, 1)], "dose": [0.1, 0.1, 1 / 3]},
        {"level": pl.Series(["low", "high", "low"], dtype=pl.Enum(["low", "high"]))},
    ],
)
def test_keys_keep_their_names_types_and_order(path, keys):
    fit = rf.fit(lk.Normal(), [1e9 + 0.1, np.nan, 1 / 3], by=keys)
    fit.save(path)
    assert rf.load(path).statistics == fit.statistics
    assert rf.load(path).groups.frame.schema == fit.groups.frame.schema


def priors():
    """A likelihood, with a prior of each kind."""
    yield lk.Poisson(), None
    yield lk.Poisson(), rf.Flat()
    yield lk.Poisson(), rf.Gamma(mean=1 / 3, sd=0.7)
    yield lk.Poisson(), rf.Gamma(shape=-0.5, rate=0)
    yield lk.Poisson(), rf.ChiSquared(3) / 7
    yield lk.Poisson(), rf.Gamma(shape=np.arange(1, 41) / 7, rate=2)
    yield lk.Normal(sd=0.3), rf.Normal(mean=0.1, variance=0.7)
    yield lk.Normal(sd=0.3), rf.Normal(mean=0.1, precision=0.7)
    yield lk.Normal(variance=0.3), rf.Normal(mean=0.1, sd=0.7)
    yield lk.Normal(mean=1 / 3), 0 / rf.ChiSquared(0)
    gammas = [rf.Gamma(shape=shape, rate=0.7) for shape in (1, 2, 3)]
    yield lk.Poisson(), rf.Mixture(gammas, weights=[0.1, 0.2, 0.7])
    yield lk.Poisson(), rf.Mixture(gammas)
    yield lk.Poisson(), rf.robustify(gammas[2], weight=1 / 3, vague=gammas[0])
    yield lk.Poisson(), rf.LogNormal(mean_log=0.1, sd_log=0.7)
    yield lk.Poisson(), 3 * rf.Beta(2, 2).sqrt() + 1
    yield lk.Normal(mean=1), {"sd": rf.HalfCauchy(scale=5)}
    yield lk.Poisson(), rf.Hierarchy(rf.Gamma)
    yield lk.Poisson(), rf.Hierarchy(rf.Gamma, shape=1, rate=rf.Flat())
    yield lk.Normal(sd=1), rf.Hierarchy(rf.Normal, mean=0.1, sd=rf.HalfCauchy(scale=5))
    yield lk.Normal(sd=0.5), rf.EmpiricalBayes(rf.Normal)


@pytest.mark.parametrize(
    ("likelihood", "prior"), list(priors()), ids=lambda value: repr(value)[:40]
)
def test_each_kind_of_prior_loads_exactly(path, likelihood, prior):
    fit = rf.fit(likelihood, np.arange(80) % 7 + 1, by=np.arange(80) % 40, prior=prior)
    fit.save(path)
    loaded = rf.load(path)
    assert (loaded.likelihood, loaded.stated_prior) == (likelihood, prior)
    assert loaded[3].posterior.mean() == fit[3].posterior.mean()


def test_a_prior_that_text_cannot_hold_is_refused(path):
    with pytest.raises(rf.InputError, match="cannot be saved"):
        rf.fit(lk.Poisson(), 3, prior=stats.lognorm(1)).save(path)
    assert not path.exists()


def test_what_a_fit_remembers_is_saved(path):
    table = pl.DataFrame({"a": [1, 1, 2], "b": [1, 2, 1], "size": 5, "m": [1, 2, 4], "s": 1.5})
    moments = rf.Moments(n="size", mean="m", sd="s")
    fit = rf.fit(lk.Normal(shared_variance=True), moments, data=table, by=["a", "b"], pool="b")
    fit.discount(0.5).save(path)
    loaded = rf.load(path)
    assert (
        loaded.update(data=table).summary().equals(fit.discount(0.5).update(data=table).summary())
    )
    with pytest.raises(rf.InputError, match="discounted"):
        _ = loaded.log_evidence
    with pytest.raises(rf.InputError, match="pooled"):
        loaded[1, 1].save(path)
    rf.fit(lk.Exponential(), [1, 2], censored=[0, 1]).save(path)
    assert rf.load(path).summary()["n_events"].item() == 1


def test_statistics_beside_the_likelihood_s_own_are_saved(path):
    fit = rf.fit(lk.Poisson(), [3, 4], by=["a", "b"])
    kinds = fit.statistics.kinds | {"latitude": Maximum(np.array([44.0, 13.0]))}
    rf.Fit(fit.likelihood, None, Statistics(kinds, fit.groups)).save(path)
    assert list(rf.load(path).update([5], by=["a"]).statistics["latitude"]) == [44, 13]


def test_a_loaded_fit_pickles():
    fit = rf.load(FORMAT_1)
    assert pickle.loads(pickle.dumps(fit)).summary().equals(fit.summary())


def test_a_failed_write_leaves_the_old_file_and_no_other(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(FORMAT_1.read_bytes())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(rf.DataError, match=r"cannot write .* No space left"):
        rf.fit(lk.Poisson(), 1).save(path, force=True)
    assert path.read_bytes() == FORMAT_1.read_bytes()
    assert not list(path.parent.glob("*.tmp"))


def test_saving_keeps_links_and_permissions(path, tmp_path):
    path.touch(mode=0o600)
    (link := tmp_path / "link").symlink_to(path)
    rf.fit(lk.Poisson(), 7).save(link)
    assert rf.load(path).statistics["count"] == 7
    assert path.stat().st_mode & 0o777 == 0o600


def test_saving_never_overwrites_the_data(path):
    pl.DataFrame({"x": [1]}).write_parquet(path)
    with pytest.raises(rf.InputError, match="overwrite the input"):
        rf.fit(lk.Poisson(), "x", data=path).save(path)
    with pytest.raises(rf.DataError, match="Parquet file, but not a saved fit"):
        rf.load(path)


@pytest.mark.parametrize(
    ("change", "fields", "message"),
    [
        (lambda t: t, {"format": 3, "likelihood": 5}, "format 3, which is newer.* upgrade"),
        (lambda t: t, {"prior": "__import__('os').getcwd()"}, "not a valid saved fit"),
        (lambda t: t, {"likelihood": "Normal()"}, "its columns should be"),
        (lambda t: t.with_columns(n=pl.lit("7")), {}, "its columns should be"),
        (lambda t: t.with_columns(count=-1.0), {}, "'count' is not a count"),
        (lambda t: t.with_columns(exposure=float("nan")), {}, "'exposure'"),
        (lambda t: t, {"censored": True}, "claims the companion 'censored'"),
        (lambda t: t.drop("type"), {"keys": []}, "no keys, but 5 rows"),
    ],
)
def test_a_forged_file_is_refused(path, change, fields, message):
    with pytest.raises(rf.DataError, match=f"fit.parquet: .*{message}"):
        rf.load(forged(path, change, **fields))


@pytest.mark.parametrize(
    ("version", "message"), [(1, "altered"), (12, "format 12, which is newer")]
)
def test_a_file_from_another_writer_is_refused(path, version, message):
    text = json.dumps(METADATA | {"format": version}, sort_keys=True, separators=",:")
    pl.read_parquet(FORMAT_1).head(3).write_parquet(path, metadata={"raiffa": text})
    with pytest.raises(rf.DataError, match=message):
        rf.load(path)


@given(st.integers(0, FORMAT_1.stat().st_size - 1))
def test_a_truncated_file_is_refused(tmp_path_factory, size):
    path = tmp_path_factory.mktemp("cut") / "fit.parquet"
    path.write_bytes(FORMAT_1.read_bytes()[:size])
    with pytest.raises(rf.DataError, match=r"truncated|not a saved fit"):
        rf.load(path)


@pytest.mark.parametrize("metadata", [METADATA, describe(rf.load(FORMAT_1))], ids=["1", "2"])
@settings(max_examples=100)
@given(data=st.data())
def test_any_metadata_load_or_are_refused(tmp_path_factory, metadata, data):
    names = st.sampled_from([name for name in metadata if name != "crc32"])
    fields = {"format": 2} | metadata | data.draw(st.dictionaries(names, JSON, max_size=2))
    try:
        fit = rf.load(forged(tmp_path_factory.getbasetemp() / "fuzzed.parquet", **fields))
    except rf.DataError:
        return
    assert fit.statistics == rf.load(FORMAT_1).statistics


@pytest.mark.parametrize(
    "likelihood",
    [lk.Poisson(), lk.Normal(), lk.Uniform(), lk.Categorical(), lk.Hurdle(lk.Exponential())],
    ids=repr,
)
@settings(max_examples=40)
@given(data=st.data())
def test_any_statistics_are_summarised_or_refused(tmp_path_factory, likelihood, data):
    path = tmp_path_factory.getbasetemp() / "cells.parquet"
    rf.fit(likelihood, [1, 2, 3, 5, 2, 7], by=list("aaabbb")).save(path, force=True)
    table, metadata = envelope.unpack(io.BytesIO(path.read_bytes()))
    column = data.draw(st.sampled_from(table.columns[1:]))
    table[0, column] = data.draw(st.none() | st.floats())
    path.write_bytes(envelope.pack(table, metadata)[0])
    with contextlib.suppress(rf.RaiffaError):
        assert rf.load(path).summary().filter(group="b")["n"][0] == 3


def test_any_damaged_byte_is_refused():
    original = FORMAT_1.read_bytes()
    for position in range(len(original)):
        content = bytearray(original)
        content[position] ^= 1 << position % 8
        with pytest.raises(rf.DataError):
            envelope.unpack(io.BytesIO(content))
