"""Rows that may count twice, or may not be independent, get a warning and no firm verdict."""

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


def daily(control_shares, rates, seed=0):
    """A row for each day and arm, with 10,000 visitors a day and no difference between the arms."""
    rng = np.random.default_rng(seed)
    control = rng.binomial(10_000, control_shares)
    visitors = np.column_stack([control, 10_000 - control])
    sales = rng.binomial(visitors, np.asarray(rates)[:, None])
    day = np.arange(visitors.size) // 2
    columns = {"day": day, "visitors": visitors.ravel(), "sales": sales.ravel()}
    return pl.DataFrame({"arm": ["A", "B"] * len(control), **columns})


def of_totals(data, **options):
    return rf.fit(lk.Binomial(), "sales", trials="visitors", by="arm", data=data, **options)


@pytest.mark.parametrize(("days", "is_newest_first"), [(7, False), (14, True)])
def test_running_totals_get_no_firm_verdict(saved, days, is_newest_first):
    rows = daily([0.5] * days, [0.05] * days)
    rows = rows.with_columns(pl.col("visitors", "sales").cum_sum().over("arm"))
    data = saved(rows.sort("day", descending=is_newest_first))
    assert "look like running totals" in repr(of_totals(data))
    assert "casts doubt" in headline(View(of_totals(data), baseline="A").readout)
    trusted = View(of_totals(data), baseline="A", trust_model=True)
    assert "casts doubt" not in headline(trusted.readout)
    assert not of_totals(data, where=f"day == {days - 1}").provenance.rows.warnings


def test_a_ramp_during_which_the_rate_rose_gets_no_firm_verdict(saved):
    data = saved(daily([0.9] * 14 + [0.5] * 14, [0.04] * 14 + [0.055] * 14))
    assert "Simpson's paradox" in repr(of_totals(data))
    assert headline(View(of_totals(data), baseline="A").readout).startswith("There is no firm")
    assert not of_totals(data, where="day >= 14").provenance.rows.warnings


@pytest.mark.parametrize("has_empty_rows", [True, False])
def test_a_late_start_gets_a_warning_only_if_the_rate_moved(has_empty_rows):
    def warnings(rates):
        rows = daily([1.0] * 10 + [0.5] * 18, rates)
        rows = rows.with_columns(sales=pl.col("sales") + 100 * (pl.col("arm") == "B"))
        rows = rows.with_columns(sales=pl.min_horizontal("sales", "visitors"))
        rows = rows.filter(has_empty_rows | (pl.col("visitors") > 0))
        return of_totals(rows).provenance.rows.warnings

    assert warnings([0.04] * 10 + [0.05] * 18)
    assert not warnings([0.05] * 28)


@pytest.mark.parametrize(
    ("shares", "rates"),
    [([0.9] * 28, np.linspace(0.03, 0.08, 28)), (np.linspace(0.9, 0.5, 28), [0.05] * 28)],
    ids=["a trend under a steady split", "a ramp under a steady rate"],
)
def test_honest_daily_totals_seldom_get_a_warning(shares, rates):
    fits = (of_totals(daily(shares, rates, seed)) for seed in range(100))
    assert sum(bool(fit.provenance.rows.warnings) for fit in fits) <= 2


def test_traffic_that_grows_is_told_from_running_totals_of_the_same_sizes():
    def is_suspect(seed, *, is_cumulative):
        rng = np.random.default_rng(seed)
        traffic = np.full(8, 20_000) if is_cumulative else 20_000 * np.arange(1, 9)
        control = rng.binomial(traffic, 0.5)
        visitors = np.array([control, traffic - control])
        sales = rng.binomial(visitors, 0.05 * rng.lognormal(0, 0.05, 8))
        if is_cumulative:
            visitors, sales = visitors.cumsum(axis=1), sales.cumsum(axis=1)
        rows = {
            "arm": np.repeat(["A", "B"], 8),
            "visitors": visitors.ravel(),
            "sales": sales.ravel(),
        }
        return "running totals" in repr(of_totals(pl.DataFrame(rows)))

    assert sum(is_suspect(seed, is_cumulative=True) for seed in range(50)) >= 49
    assert sum(is_suspect(seed, is_cumulative=False) for seed in range(50)) <= 5


def test_running_totals_need_not_be_split_at_random():
    rng = np.random.default_rng(0)
    for _ in range(20):
        visitors = rng.integers(4000, 6000, 14)
        rows = {"arm": ["A", "B"] * 7, "visitors": visitors, "sales": rng.binomial(visitors, 0.05)}
        running = pl.col("visitors", "sales").cum_sum().over("arm")
        assert "running totals" in repr(of_totals(pl.DataFrame(rows).with_columns(running)))


def test_rows_that_are_sorted_by_size_are_no_running_totals():
    visitors = np.repeat([120, 300, 700, 900, 4000, 21_000], 2)
    rows = pl.DataFrame({"arm": ["A", "B"] * 6, "visitors": visitors, "sales": visitors // 20})
    for ordered in (rows, rows.reverse()):
        assert not of_totals(ordered).provenance.rows.warnings


def test_all_users_above_segments_that_overlap_get_no_firm_verdict(write):
    sizes = {"All Users": 100, "Mobile": 60, "Desktop": 40, "New": 70, "Paid": 30}
    lines = [f"{name},A,{100 * n},{5 * n}\n{name},B,{100 * n},{6 * n}" for name, n in sizes.items()]
    path = write("\n".join(["segment,arm,visitors,sales", *lines]))
    assert headline(View(of_totals(path), baseline="A").readout).startswith("There is no firm")
    only_all = of_totals(path, where="segment == 'All Users'")
    assert headline(View(only_all, baseline="A").readout).startswith("B beats A")


@pytest.mark.parametrize(("size", "options"), [(30, {}), (90, {"totals": False})])
def test_all_saints_may_be_the_largest_site(write, size, options):
    sizes = {"All Saints": size, "Royal": 12, "General": 10, "County": 9, "City": 11}
    lines = [f"{name},A,{100 * n},{5 * n}\n{name},B,{100 * n},{7 * n}" for name, n in sizes.items()]
    path = write("\n".join(["site,arm,visitors,sales", *lines]))
    assert ("totals=False" in repr(of_totals(path))) == bool(options)
    fit = of_totals(rf.File(path, **options))
    assert headline(View(fit, baseline="A").readout).startswith("B beats A")


def test_a_pivot_table_whose_labels_are_not_filled_down_gets_no_firm_verdict(write):
    path = write("arm,visitors,sales\nA,1000,80\n,3000,60\nB,1000,110\n,3000,20\n")
    assert headline(View(of_totals(path), baseline="A").readout).startswith("There is no firm")
    assert "fill it down" in rf.compare(of_totals(path))["note"][0]


def test_a_suppressed_count_is_refused_with_advice_that_keeps_its_row(write):
    path = write("arm,visitors,sales\nA,100,<5\nB,100,9\n")
    with pytest.raises(rf.DataError, match=r"It is a bound.*fill\(x, value\)"):
        of_totals(path)
    file = rf.File(path, missing=["<5"])
    fit = rf.fit(lk.Binomial(), "fill(sales, 2)", trials="visitors", data=file)
    assert fit.summary()["total"].item() == 11


@pytest.mark.parametrize("label", ["Overall (I-squared = 0%)", "RE Model", "Pooled estimate"])
def test_the_summary_row_of_a_review_is_not_one_more_study(saved, label):
    studies = ["Ash 2001", "Total Knee 2004", "Overall survival", "Cedar 2010", label]
    rows = {"study": studies, "y": [0.1, 0.5, 0.2, 0.4, 0.3], "se": [0.2, 0.2, 0.2, 0.2, 0.1]}
    read = {"standard_error": "se", "data": saved(pl.DataFrame(rows))}
    pooled = {"by": "study", "prior": rf.Hierarchy(rf.Normal), **read}
    with pytest.raises(rf.DataError, match="looks like a summary of the others"):
        rf.fit(lk.Estimate(), "y", **pooled)
    assert len(rf.fit(lk.Estimate(), "y", force=True, **pooled).groups) == 5
    assert "other rows pooled" in repr(rf.fit(lk.Estimate(), "y", **read))
    for options in (pooled, read):
        fit = rf.fit(lk.Estimate(), "y", where=f"study != '{label}'", **options)
        assert not fit.provenance.rows.warnings


def test_the_rows_of_units_in_two_arms_are_accounted_for(log):
    def readout(user):
        rows, test = log.with_columns(user_id=user), {"across": "arm", "baseline": "A"}
        result = rf.experiment(rows, unit="user_id", metrics="any(clicked)", **test)
        return " ".join(repr(result).split())

    user = pl.col("user_id")
    unknown = readout(pl.when(pl.col("step") < 3).then(-1).otherwise(user))
    assert "30.0% of the rows are left out with 1 unit" in unknown
    assert "600 rows with a unit in two arms" in unknown
    assert "casts doubt" not in unknown
    assert "casts doubt" in readout(pl.when(user < 100).then(user // 2).otherwise(user))


def test_an_event_that_is_spelled_in_two_ways_gets_no_firm_verdict(log, saved):
    is_other = (pl.col("arm") == "B") & (pl.col("user_id") > 10)
    spelling = pl.when(is_other).then(pl.lit("Buy")).otherwise(pl.lit("buy"))
    data = saved(
        log.with_columns(event=pl.when("clicked").then(spelling).otherwise(pl.lit("view")))
    )

    def readout(metric):
        result = rf.experiment(data, across="arm", baseline="A", unit="user_id", metrics=metric)
        return " ".join(repr(result).split())

    assert "casts doubt" in readout("any(event == 'buy')")
    assert "write in ('buy', 'Buy')" in readout("any(event == 'buy')")
    for metric in ("any(event in ('buy', 'Buy'))", "any(lower(event) == 'buy')"):
        assert readout(metric).startswith("No clear difference")
    assert "differ only in spelling" in repr(rf.fit(lk.Bernoulli(), "event == 'buy'", data=data))

    metrics = {"bought": "any(event == 'buy')", "clicked": "any(clicked)"}
    result = rf.experiment(data, across="arm", baseline="A", unit="user_id", metrics=metrics)
    assert set(result.frame.drop_nulls("note")["metric"]) == {"bought"}


@pytest.mark.parametrize(
    ("others", "formula", "where"),
    [
        (1, "event == 'buy'", None),
        (500, "event == 'buy'", "user_id >= 50"),
        (500, "event == 'buy' and event != 'Buy'", None),
    ],
    ids=["one stray row", "left out by the filter", "meant to differ"],
)
def test_a_spelling_that_changes_nothing_gets_no_warning(log, saved, others, formula, where):
    rows = log.with_columns(event=pl.Series(["Buy"] * others + ["buy"] * (len(log) - others)))
    fit = rf.fit(lk.Bernoulli(), f"any({formula})", data=saved(rows), unit="user_id", where=where)
    assert not fit.provenance.rows.warnings


def test_an_error_rate_is_not_taken_for_the_mass(log):
    with pytest.raises(rf.InputError, match=r"give mass=0\.95"):
        rf.experiment(log, across="arm", baseline="A", unit=None, metrics="clicked", mass=0.05)


def test_bursts_of_events_are_no_copies(log, saved):
    gaps = np.random.default_rng(0).exponential(1.5, len(log))
    seconds = (gaps.cumsum() + 600 * log["user_id"].to_numpy()).astype(int)
    rows = log.drop("step").with_columns(time=np.datetime64("2026-01-01", "ms") + 1000 * seconds)
    assert rows.is_duplicated().mean() > 0.2
    fit = rf.fit(lk.Bernoulli(), "any(clicked)", unit="user_id", data=saved(rows))
    assert not fit.provenance.rows.warnings
