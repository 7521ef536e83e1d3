"""Rows that may not be independent are counted, with a warning."""

import numpy as np
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.display.verdicts import headline
from raiffa.display.views import View


@pytest.fixture
def log():
    """Ten events of each of 200 users, a second apart."""
    event = np.arange(2000)
    user = event // 10
    return pl.DataFrame(
        {
            "user_id": user,
            "arm": np.where(user % 2, "B", "A"),
            "step": event % 10,
            "time": np.datetime64("2026-01-01T09:00", "ms") + 1000 * event,
            "clicked": user < np.where(user % 2, 110, 90),
        }
    )


@pytest.fixture(params=["csv", "parquet", "polars", "pandas", "arrow"])
def saved(request, tmp_path):
    def saved(rows):
        if request.param == "polars":
            return rows
        if request.param in ("pandas", "arrow"):
            return getattr(rows, f"to_{request.param}")()
        getattr(rows, f"write_{request.param}")(tmp_path / "log")
        return tmp_path / "log"

    return saved


def test_a_missed_unit_is_a_warning_and_takes_the_verdict_out_of_the_headline(log, saved):
    fit = rf.fit(lk.Bernoulli(), "clicked", by="arm", data=saved(log))
    assert "90% of them repeat a user_id" in repr(fit)
    assert "give unit=" in str(rf.compare(fit)["note"][0])
    assert headline(View(fit, baseline="A").readout).startswith("There is no firm verdict")
    assert headline(View(fit, baseline="A", trust_model=True).readout).startswith("B beats A")


@pytest.mark.parametrize(
    "options", [{"unit": "user_id"}, {"by": "user_id"}, {"by": "step"}, {"where": "step == 0"}]
)
def test_there_is_no_warning_if_each_person_counts_once_in_a_group(log, saved, options):
    assert not rf.fit(
        lk.Bernoulli(), "clicked", data=saved(log), **options
    ).provenance.rows.warnings


def test_a_column_that_cannot_be_compared_is_no_obstacle(log):
    rows = log.to_pandas().assign(extra=["text"] * 1999 + [["a", "list"]])
    assert rf.fit(lk.Bernoulli(), "clicked", unit="user_id", data=rows).statistics["n"] == 200


def test_events_that_were_logged_twice_are_a_warning_only_if_they_have_a_time(log, saved):
    def readout(rows):
        test = {"across": "arm", "baseline": "A", "unit": "user_id"}
        return repr(rf.experiment(saved(rows), metrics="sum(clicked)", **test))

    twice = pl.concat([log, log[:50]])
    assert "50 of the 2,050 rows searched" in " ".join(readout(twice).split())
    assert "searched" not in readout(log)
    for period in ("1d", "1m"):
        assert "searched" not in readout(twice.with_columns(pl.col("time").dt.truncate(period)))
