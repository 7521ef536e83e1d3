"""From rows to posteriors: scans of files and frames, one small fit, and the import."""

import os
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
from conjugate.distributions import Beta
from conjugate.models import binomial_beta
from scipy import stats
from scipy.special import betaincinv

import raiffa as rf
from benchmarks.harness import limit, peak_gigabytes, python, race
from raiffa import likelihoods as lk


def rows():
    yield small_fit()
    yield importing()
    yield small_table()
    yield lifetimes()
    yield from million_groups()
    with tempfile.TemporaryDirectory() as folder:
        yield from scans(Path(folder))
        yield scan_of_counts(str(Path(folder, "counts.parquet")))
        yield from formulas(str(Path(folder, "log.parquet")))


def small_fit():
    def ours():
        posterior = rf.fit(lk.Binomial(), 3, trials=10, prior=rf.Beta(1, 1)).posterior
        return posterior.mean(), posterior.interval()

    def theirs():
        posterior = binomial_beta(n=10, x=3, prior=Beta(1, 1)).dist
        return posterior.mean(), posterior.interval(0.95)

    return race(
        "One small fit, with mean and interval", ours, "conjugate-models", theirs, faster=40
    )


def importing():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    return race(
        "`import raiffa`",
        lambda: python("-c", "import raiffa"),
        "`import scipy.special`",
        lambda: python("-c", "import scipy.special"),
        within=1.25,
    )


def clicks(rows, groups):
    rng = np.random.default_rng(0)
    group, views = rng.integers(0, groups, rows), rng.integers(1, 200, rows)
    rates = rng.beta(2, 20, groups)
    return {"group": group, "views": views, "clicks": rng.binomial(views, rates[group])}


def fit_clicks(data):
    return rf.fit(lk.Binomial(), "clicks", trials="views", data=data, by="group")


def small_table():
    frame = pd.DataFrame(clicks(200, 10))

    def theirs():
        totals = frame.groupby("group").sum()
        posterior = stats.beta(totals.clicks + 0.5, totals.views - totals.clicks + 0.5)
        quantiles = {f"q{q}": posterior.ppf(q) for q in (0.025, 0.5, 0.975)}
        return totals.assign(mean=posterior.mean(), sd=posterior.std(), **quantiles)

    workload = "`fit` and `summary`, Binomial, 200 pandas rows in 10 groups"
    return race(workload, lambda: fit_clicks(frame).summary(), "pandas, then `scipy.stats`", theirs)


def scan_of_counts(path):
    pl.DataFrame(clicks(20 * 10**6, 10**5)).write_parquet(path)
    return race(
        "`fit`, Binomial, 20M Parquet rows in 100k groups",
        lambda: fit_clicks(path),
        "DuckDB's bare query",
        lambda: duckdb.read_parquet(path).aggregate('"group", sum(clicks), sum(views)').pl(),
        within=2,
    )


def lifetimes():
    rng = np.random.default_rng(0)
    times, events = rng.exponential(size=5 * 10**6), rng.binomial(1, 0.7, 5 * 10**6).astype(float)
    return race(
        "`fit`, censored Exponential, arrays of 5M",
        lambda: rf.fit(lk.Exponential(), times, events=events),
        "NumPy's two sums",
        lambda: (times.sum(), events.sum()),
        within=3,
    )


def formulas(path):
    rng, size = np.random.default_rng(0), 10**7
    user, sites = rng.integers(0, size // 5, size), pl.Series(["pilot", *"ABCD"])
    log = {"user": user, "arm": user % 2, "site": sites.gather(rng.integers(0, 5, size))}
    pl.DataFrame(log | clicks(size, 10**4) | {"x": rng.normal(size=size)}).write_parquet(path)

    def query(key, rows):
        moments = f"SELECT {key}, count(y), avg(y), var_samp(y) FROM ({rows}) GROUP BY {key}"
        return lambda: duckdb.sql(moments).pl()

    yield race(
        "`fit` of a formula with a filter, 10M Parquet rows in 10k groups",
        lambda: rf.fit(
            lk.Normal(), "log(views) + x", data=path, by="group", where="site != 'pilot'"
        ),
        "the same SQL in DuckDB",
        query("g", f"""SELECT "group" g, ln(views) + x y FROM '{path}' WHERE site != 'pilot'"""),
        within=1.3,
    )
    yield race(
        "`fit` of a sum over units, 10M Parquet rows of 2M users",
        lambda: rf.fit(lk.Normal(), "sum(x)", data=path, by="arm", unit="user"),
        "the same SQL in DuckDB",
        query("arm", f"""SELECT arm, sum(x) y FROM '{path}' GROUP BY arm, "user" """),
        within=1.3,
    )


def million_groups():
    frame = pl.DataFrame(clicks(10**7, 10**6))

    def ours():
        return fit_clicks(frame).summary()

    def theirs():
        sums = '"group", sum(clicks)::DOUBLE AS clicks, sum(views)::DOUBLE AS views'
        totals = duckdb.from_arrow(frame).aggregate(sums).order("1").pl()
        a = totals["clicks"].to_numpy() + 0.5
        b = totals["views"].to_numpy() + 1 - a
        mean = a / (a + b)
        quantiles = {f"q{q}": betaincinv(a, b, q) for q in (0.025, 0.5, 0.975)}
        return totals.with_columns(
            mean=mean, sd=np.sqrt(mean * (1 - mean) / (a + b + 1)), **quantiles
        )

    workload = "`fit` and `summary`, Binomial, 10M rows in 1M groups"
    yield race(workload, ours, "DuckDB, then `scipy.special`", theirs, faster=4)


def scans(folder):
    """The same 20M rows, read once and ten times over."""
    rng = np.random.default_rng(0)
    size = 20 * 10**6
    shards = [folder / f"part{i}.parquet" for i in range(10)]
    frame = pl.DataFrame({"g": rng.integers(0, 10**5, size), "x": rng.normal(size=size)})
    frame.write_parquet(shards[0])
    frame.cast({"g": pl.String}).write_parquet(named := folder / "named.parquet")
    del frame
    for shard in shards[1:]:
        shard.hardlink_to(shards[0])
    few, many = str(shards[0]), str(folder / "part*.parquet")

    def fit(path):
        return rf.fit(lk.Normal(), "x", data=path, by="g", force=True)

    def query(path):
        return duckdb.sql(f"SELECT g, count(x), avg(x), var_samp(x) FROM '{path}' GROUP BY g").pl()

    def memory(path):
        call = f"rf.fit(rf.likelihoods.Normal(), 'x', data={path!r}, by='g', force=True)"
        return peak_gigabytes(f"import raiffa as rf; {call}")

    for workload, path in (
        ("`fit`, Normal, 20M Parquet rows in 100k groups", few),
        ("the same with text keys", str(named)),
        ("the first with 200M rows, in ten files", many),
    ):
        yield race(
            workload,
            lambda p=path: fit(p),
            "DuckDB's bare query",
            lambda p=path: query(p),
            within=1.1,
        )
    peak = memory(many)
    yield limit("Peak memory, 200M Parquet rows", peak, " GB", at_most=1)
    yield limit("Peak memory, 200M rows over 20M", peak / memory(few), "×", at_most=1.5)
