"""Saving and loading a million groups, and reading a CSV file."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl

import raiffa as rf
from benchmarks.harness import Row, race
from raiffa import likelihoods as lk

GROUPS = 1_000_000
CSV_ROWS = 10_000_000


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        keys = pl.int_range(GROUPS, eager=True)
        yield _round_trip(Path(scratch), "integer", keys)
        yield _round_trip(Path(scratch), "text", "site " + keys.cast(pl.String))
        yield _csv(Path(scratch, "rows.csv"))


def _round_trip(folder: Path, kind: str, keys: pl.Series) -> Row:
    rng = np.random.default_rng(0)
    exposure = rng.uniform(1, 50, GROUPS)
    fit = rf.fit(lk.Poisson(), rng.poisson(exposure), exposure=exposure, by={"site": keys})
    path, plain = folder / "fit.parquet", folder / "table.parquet"
    fit.save(path)
    table = pl.read_parquet(path)
    return race(
        f"`save` and `load`, 1M groups with {kind} keys",
        lambda: (fit.save(path), rf.load(path)),
        "Polars writing and reading the table",
        lambda: (table.write_parquet(plain), pl.read_parquet(plain)),
        within=2,
    )


def _csv(path: Path) -> Row:
    rng = np.random.default_rng(0)
    sites = "site " + pl.Series(rng.integers(1000, size=CSV_ROWS)).cast(pl.String)
    values = rng.normal(20, 5, CSV_ROWS).round(4)
    pl.DataFrame({"id": np.arange(CSV_ROWS), "site": sites, "x": values}).write_csv(path)
    query = f"SELECT site, count(x), avg(x), var_pop(x) FROM '{path}' GROUP BY site"
    return race(
        "`fit`, Normal, 10M CSV rows in 1,000 groups",
        lambda: rf.fit(lk.Normal(), "x", data=path, by="site"),
        "DuckDB's bare query",
        lambda: duckdb.sql(query).fetchall(),
        within=1.25,
    )
