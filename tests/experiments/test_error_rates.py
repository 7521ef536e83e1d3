"""How often simulated experiments are called wrongly. Each run is a segment of one call.

`python -m tests.experiments.test_error_rates` prints the figures of docs/accuracy.md.
"""

import numpy as np
import polars as pl
import pytest

import raiffa as rf

HOLDOUT = {"A": 0.05, "B": 0.95}


def units(runs, a, b):
    arm = pl.Series(["A", "B"]).gather(np.tile(np.repeat([0, 1], [a, b]), runs))
    return pl.DataFrame({"run": np.repeat(np.arange(runs), a + b), "arm": arm})


def treated(rows, metric="y", unit=None, **options):
    result = rf.experiment(
        rows, across="arm", baseline="A", by="run", unit=unit, metrics={"m": metric}, **options
    )
    return result.table.filter(arm="B")


def decided(rows, metric="y", **options):
    return (treated(rows, metric, final=True, **options)["verdict"] != "undecided").to_numpy()


def ever_decided(rows, looks, metric="y", **options):
    rows = rows.with_columns(day=pl.int_range(pl.len()).over("run", "arm") % looks)
    tables = (treated(rows, metric, where=f"day <= {day}", **options) for day in range(looks))
    return np.any([table["verdict"] != "undecided" for table in tables], axis=0)


def revenue(rng, buying, sd_log, n):
    return (rng.random(n) < buying) * rng.lognormal(3, sd_log, n)


def from_events(metric):
    def simulate(rng, runs):
        users = units(runs, 200, 200).with_row_index("user")
        user = np.repeat(np.arange(len(users)), rng.geometric(1 / 3, len(users)))
        keenness = rng.beta(1, 4, len(users))[user]
        log = users[user].with_columns(
            revenue=revenue(rng, keenness, 0.7, len(user)), clicks=rng.poisson(10 * keenness)
        )
        return decided(log, metric, unit="user")

    return simulate


def holdout(rng, runs):
    rows = units(runs, 150, 2850)
    return decided(rows.with_columns(y=revenue(rng, 0.2, 1.5, len(rows))), split=HOLDOUT)


def covariate(rng, runs):
    rows = units(runs, 200, 200)
    x = rng.lognormal(2, 1, len(rows))
    seen = np.where(rng.random(len(rows)) < 0.8, x, np.nan)
    rows = rows.with_columns(x=seen, y=x * rng.gamma(4, 0.25, len(rows)))
    return decided(rows, rf.Metric("y", covariates=["x"]))


def earlier_revenue(a, b, verdicts=("better", "worse")):
    def simulate(rng, runs):
        rows = units(runs, a, b)
        keenness, wealth = rng.beta(0.5, 3, n := len(rows)), rng.lognormal(0, 1, n)
        x, y = (rng.binomial(k, keenness) * wealth * rng.lognormal(3, 0.5, n) for k in (3, 2))
        metric = rf.Metric("y", covariates=["x"])
        table = treated(rows.with_columns(x=x, y=y), metric, split={"A": a, "B": b}, final=True)
        return table["verdict"].is_in(verdicts).to_numpy()

    return simulate


def ramp(rng, runs):
    weeks = [
        units(runs, 200 - b, b).with_columns(week=b, y=rng.random(200 * runs) < rate)
        for b, rate in [(20, 0.2), (50, 0.3), (100, 0.4)]
    ]
    return decided(pl.concat(weeks), strata="week")


def peeking(rng, runs):
    rows = units(runs, 600, 600)
    return ever_decided(rows.with_columns(y=rng.random(len(rows)) < 0.7), 10)


def peeking_at_a_holdout(rng, runs):
    rows = units(runs, 100, 1900)
    return ever_decided(
        rows.with_columns(y=20 + revenue(rng, 0.05, 1, len(rows))), 5, split=HOLDOUT
    )


def peeking_at_a_guardrail(rng, runs):
    rows = units(runs, 300, 300)
    y = rng.normal(200, 16, len(rows)) * np.where(rows["arm"] == "B", 1.02, 1)
    return ever_decided(rows.with_columns(y=y), 5, rf.Metric("y", best="lowest", guardrail=0.02))


# For each scenario, the least and the greatest share of false calls that the method should give.
SCENARIOS = {
    "conversion, from events": (from_events("any(revenue > 0)"), 0.05, 0.05),
    "revenue, from events": (from_events("sum(revenue)"), 0.045, 0.05),
    "clicks per session": (from_events(rf.Metric("sum(clicks)", per="count()")), 0.05, 0.05),
    "revenue, 5% holdout": (holdout, 0.03, 0.07),
    "a skewed covariate, a fifth missing": (covariate, 0.045, 0.05),
    "a skewed covariate, 30 units an arm": (earlier_revenue(30, 30), 0.03, 0.05),
    "a skewed covariate, 5% holdout": (earlier_revenue(75, 1425), 0.02, 0.05),
    "the same, called worse": (earlier_revenue(75, 1425, ["worse"]), 0.015, 0.025),
    "a ramp over a rising rate": (ramp, 0.045, 0.055),
    "10 looks": (peeking, 0.0, 0.05),
    "5 looks, rare spikes, 5% holdout": (peeking_at_a_holdout, 0.0, 0.05),
    "5 looks, on a guardrail's edge": (peeking_at_a_guardrail, 0.0, 0.05),
}


@pytest.mark.parametrize("runs", [400, pytest.param(4000, marks=pytest.mark.accuracy)])
@pytest.mark.parametrize("name", SCENARIOS)
def test_false_calls_are_as_rare_as_promised(name, runs):
    simulate, least, most = SCENARIOS[name]
    below, above = (3 * np.sqrt(rate * (1 - rate) / runs) for rate in (least, most))
    assert least - below <= simulate(np.random.default_rng(runs), runs).mean() <= most + above


if __name__ == "__main__":
    for name, (simulate, *_) in SCENARIOS.items():
        print(f"| {name} | {simulate(np.random.default_rng(4000), 4000).mean():.1%} |")
