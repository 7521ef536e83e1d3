"""Experiments from event logs, beside DuckDB's bare query and tea-tasting."""

from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl
import tea_tasting as tt

import raiffa as rf
from benchmarks.harness import race

SEGMENTS, LOOPED = 1000, 50

METRICS = {
    "conversion": "any(revenue > 0)",
    "revenue": rf.Metric("sum(revenue)", covariates=["spent_before"]),
    "sessions": "count()",
    "clicks per session": rf.Metric("sum(clicks)", per="count()"),
}
# The least that a t test of those metrics needs, with no checks.
BARE_QUERY = """
    SELECT variant, count(*), avg(bought), avg(revenue), var_pop(revenue), avg(before),
        var_pop(before), covar_pop(revenue, before), avg(sessions), var_pop(sessions), avg(clicks),
        var_pop(clicks), covar_pop(clicks, sessions)
    FROM (
        SELECT variant, user_id, max((revenue > 0)::INTEGER) AS bought, sum(revenue) AS revenue,
            max(spent_before) AS before, count(*) AS sessions, sum(clicks) AS clicks
        FROM read_parquet(?) GROUP BY variant, user_id
    ) GROUP BY variant
"""


def event_log(users, rows):
    """Sessions in no order, of users who are dealt in turn to the segments."""
    rng = np.random.default_rng(0)
    user = rng.permutation(np.r_[np.arange(users), rng.integers(0, users, rows - users)])
    keenness, arm = rng.beta(1, 9, users), rng.integers(0, 2, users)
    return pl.DataFrame(
        {
            "user_id": user,
            "segment": user % SEGMENTS,
            "variant": pl.Series(["control", "B"]).gather(arm[user]),
            "spent_before": (keenness * rng.lognormal(5, 0.5, users))[user],
            "revenue": (rng.random(rows) < keenness[user]) * rng.lognormal(3, 0.7, rows),
            "clicks": rng.poisson(3, rows),
        }
    )


def read_out(data, **options):
    return rf.experiment(data, across="variant", baseline="control", **options).table


def from_parquet():
    with TemporaryDirectory() as folder:
        path = str(Path(folder) / "events.parquet")
        event_log(2_000_000, 10_000_000).write_parquet(path)
        return race(
            "`experiment`, 4 metrics, 10M Parquet rows of 2M users",
            lambda: read_out(path, unit="user_id", metrics=METRICS),
            "DuckDB's bare two-level query",
            lambda: duckdb.execute(BARE_QUERY, [path]).fetchall(),
            within=1.3,
        )


def in_segments():
    """tea-tasting takes a row for each user, so both are given that."""
    log = event_log(400 * SEGMENTS, 2000 * SEGMENTS)
    users = log.group_by("segment", "variant", "user_id").agg(
        pl.col("revenue", "clicks").sum(),
        pl.col("spent_before").first(),
        bought=(pl.col("revenue") > 0).any().cast(pl.Int64),
        sessions=pl.len().cast(pl.Int64),
    )
    metrics = {
        "conversion": "bought",
        "revenue": rf.Metric("revenue", covariates=["spent_before"]),
        "sessions": "sessions",
        "clicks per session": rf.Metric("clicks", per="sessions"),
    }
    peer = tt.Experiment(
        conversion=tt.Mean("bought"),
        revenue=tt.Mean("revenue", "spent_before"),
        sessions=tt.Mean("sessions"),
        clicks_per_session=tt.RatioOfMeans("clicks", "sessions"),
    )
    parts = users.partition_by("segment")[:LOOPED]
    return race(
        "`experiment`, the same metrics in 1,000 segments of 400 users",
        lambda: read_out(users, unit=None, metrics=metrics, by="segment"),
        "tea-tasting on each segment",
        lambda: [peer.analyze(part, control="control") for part in parts],
        faster=20,
        scale_theirs=SEGMENTS / LOOPED,
    )


def rows():
    yield from_parquet()
    yield in_segments()
