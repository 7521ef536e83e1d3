"""Parquet files keep their types, and folders supply the columns that they lack."""

import datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.errors import DataError
from raiffa.files.scanning import scan
from raiffa.sufficient import Statistics
from raiffa.sufficient.accounting import Reduction
from raiffa.sufficient.schema import Wanted
from tests.files.readings import column, counted, totals
from tests.likelihoods.examples import assert_same_statistics


def test_parquet_keeps_its_types(tmp_path):
    day = datetime.date(2024, 1, 2)
    pl.DataFrame({"site": [" 1"], "day": [day], "x": [1]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"site": ["2"], "day": [day], "x": [0.5]}).write_parquet(tmp_path / "2.parquet")
    assert totals(tmp_path / "*", ["x"]) == {" 1": (1, 0, 1), "2": (1, 0, 0.5)}
    assert totals(tmp_path / "*", ["x"], "day") == {day: (2, 0, 1.5)}
    with pytest.raises(DataError, match="column 'day' holds DATE values"):
        column(tmp_path / "*", "day")


def test_large_files_whose_footers_are_read_first(tmp_path, monkeypatch):
    monkeypatch.setattr("raiffa.files.parquet._LEAST_BYTES", 0)
    for key, x in (5, 1.0), (-70, 2.0):
        rows = pl.DataFrame({"n": [0.0] * 2, "N": [x, np.nan], "key": key})
        rows.write_parquet(tmp_path / f"{x}.parquet", use_pyarrow=True)
    found = rf.fit(lk.Poisson(), "N", by=["key", "file()"], data=tmp_path / "*").summary()
    assert found.select("key", "file()", "total", "n_missing").rows() == [
        (-70, str(tmp_path / "2.0.parquet"), 2, 1),
        (5, str(tmp_path / "1.0.parquet"), 1, 1),
    ]


@pytest.mark.parametrize("writer", ["polars", "pyarrow"])
@pytest.mark.parametrize("likelihood", [lk.Poisson(), lk.Normal()])
def test_nan_in_parquet_is_missing(tmp_path, likelihood, writer):
    nan = float("nan")
    rows = pl.DataFrame({"dose": [1, 1, 1, 1, nan, None], "x": [1, 2, nan, 6, 3, 5]}, strict=False)
    rows.write_parquet(tmp_path / "data", use_pyarrow=writer == "pyarrow")
    found = rf.fit(likelihood, "x", by="dose", data=tmp_path / "data")
    assert list(found.groups) == [1, None]
    assert (list(found.statistics["n"]), list(found.statistics["n_missing"])) == ([3, 2], [1, 0])
    assert found[1].posterior == rf.fit(likelihood, [1, 2, 6]).posterior


def test_partition_folders_supply_keys(tmp_path):
    pl.DataFrame({"x": [1, 2]}).write_parquet(tmp_path / "site=007" / "a.parquet", mkdir=True)
    assert totals(tmp_path / "**" / "*.parquet", ["x"]) == {"007": (2, 0, 3)}


def test_a_typed_key_is_not_split_from_its_text(write, tmp_path):
    pl.DataFrame({"site": [2.0], "depth": [1], "count": [1]}).write_parquet(tmp_path / "typed")
    with pytest.raises(DataError, match=r"'site' is DOUBLE in .*typed, but text in .*data\.csv"):
        totals([tmp_path / "typed", write("site,depth,count\n2,1,1\n")])


def test_any_name_may_stand_beside_the_data_in_parquet(tmp_path):
    pl.DataFrame({"x": [1, 2], "file_row_number": ["a", "b"]}).write_parquet(tmp_path / "data")
    assert column(tmp_path / "data") == [1, 2]


def test_totals_kept_in_an_array_are_those_of_a_hash_table(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"key": rng.integers(-3000, 3000, 400_000), "x": rng.random(400_000)})
    frame = frame.with_columns(pl.col("key").replace(7, None))
    frame.write_parquet(tmp_path / "rows.parquet")
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    sources = tmp_path / "rows.parquet", frame
    assert_same_statistics(*(rf.fit(lk.Normal(), "x", data=data, by="key") for data in sources))


def test_whole_numbers_in_folders_are_sorted_as_numbers(write, tmp_path):
    for month in ("9", "10", "__HIVE_DEFAULT_PARTITION__"):
        write("x\n1\n", f"month={month}/part.csv")
    assert list(totals(tmp_path / "*" / "*", ["x"], "month")) == [9, 10, None]


def test_a_folder_does_not_mask_a_column(tmp_path):
    path = tmp_path / "site=north" / "year=2024" / "a.parquet"
    pl.DataFrame({"site": ["own"], "x": [8]}).write_parquet(path, mkdir=True)
    assert totals(path, ["x", "year"]) == {"own": (1, 0, 8, 2024)}


def test_names_that_differ_in_case_or_look_like_patterns(tmp_path):
    rows = pl.DataFrame({"s": [{"a": [1]}], "n": [1], "N": [10], "N_1": [5], "*": [2], "^n$": [3]})
    rows.write_parquet(tmp_path / "data")
    assert counted(tmp_path / "data", ["N", "n", "N_1", "*", "^n$"]) == (10, 1, 5, 2, 3, {})


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_duration_is_no_bare_integer(tmp_path, unit):
    pd.DataFrame({"x": pd.to_timedelta([90], unit="min").as_unit(unit)}).to_parquet(tmp_path / "a")
    with pytest.raises(DataError, match=r"holds durations: give days\(x\) or hours\(x\)"):
        column(tmp_path / "a")
    read = []

    def reduce(relation):
        read.extend(relation.fetchall())
        return Reduction(Statistics({}))

    scan(tmp_path / "a", lambda header: Wanted(cells=["x"]), reduce)
    assert read == [(datetime.timedelta(minutes=90),)]


def test_a_period_is_refused_only_if_it_is_used(tmp_path):
    months = pd.period_range("2024-01", periods=2, freq="M")
    pd.DataFrame({"site": months, "x": [1, 2]}).to_parquet(tmp_path / "a")
    assert column(tmp_path / "a") == [1, 2]
    with pytest.raises(DataError, match=r"periods.*to_timestamp"):
        totals(tmp_path / "a", ["x"])


def test_types_that_polars_lacks_may_stand_beside_the_data(tmp_path):
    duckdb.sql("SELECT 3::BIGINT AS x, 1::VARIANT AS v").write_parquet(str(tmp_path / "a"))
    assert column(tmp_path / "a") == [3]
