"""Posteriors on a grid: lifetimes beside lifelines, and a typed density beside PyMC with nutpie."""

import numpy as np
import polars as pl

import raiffa as rf
from benchmarks.harness import race
from raiffa import likelihoods as lk

ROWS = 50
GUMBEL = "exp(-(x - m) / s - exp(-(x - m) / s)) / s"


def lifetimes(groups):
    """Weibull lives of many shapes, about a third of which outlast the test."""
    rng = np.random.default_rng(0)
    lives = 100 * rng.weibull(rng.uniform(1, 3, groups).repeat(ROWS))
    group = np.arange(groups).repeat(ROWS)
    return pl.DataFrame({"group": group, "hours": np.minimum(lives, 110), "failed": lives < 110})


def b10_by_lifelines(parts):
    """The maximum likelihood estimate alone, for each group."""
    from lifelines import WeibullFitter

    return [WeibullFitter().fit(hours, failed).percentile(0.9) for hours, failed in parts]


def weibull_rows():
    data = lifetimes(1000)
    parts = [
        (part["hours"].to_numpy(), part["failed"].to_numpy())
        for part in data.partition_by("group")[:10]
    ]

    def all_groups():
        fit = rf.fit(lk.Weibull(), "hours", events="failed", by="group", data=data)
        return fit.marginal("quantile(0.1)").interval()

    def one_group():
        hours, failed = parts[0]
        return rf.fit(lk.Weibull(), hours, events=failed).marginal("quantile(0.1)").interval()

    yield race(
        "`Weibull()`, censored, 1,000 groups of 50, with B10 intervals",
        all_groups,
        "lifelines on each group",
        lambda: b10_by_lifelines(parts),
        faster=200,
        scale_theirs=1000 / len(parts),
    )
    yield race(
        "the same for one group",
        one_group,
        "lifelines",
        lambda: b10_by_lifelines(parts[:1]),
        faster=10,
    )


def sampler(values):
    """The same model, compiled: what is timed is 4 chains of 1,000 draws, and their summary."""
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        shape = len(values), 1
        m, s = pm.Normal("m", 0, 30, shape=shape), pm.LogNormal("s", 0, 2, shape=shape)
        pm.Gumbel("x", m, s, observed=values)
    compiled = nutpie.compile_pymc_model(model)

    def sample():
        trace = nutpie.sample(
            compiled, draws=1000, chains=4, seed=0, save_warmup=False, progress_bar=False
        )
        draws = np.hstack([trace.posterior[name].to_numpy().reshape(4000, -1) for name in "ms"])
        return (
            draws.mean(axis=0),
            draws.std(axis=0),
            np.quantile(draws, [0.025, 0.5, 0.975], axis=0),
        )

    return sample


def typed_row(groups=300):
    rng = np.random.default_rng(0)
    values = rng.gumbel(
        rng.normal(10, 2, (groups, 1)), rng.uniform(1, 3, (groups, 1)), (groups, ROWS)
    )
    typed = rf.derive(GUMBEL, support="(-inf, inf)", learn={"m": "(-inf, inf)", "s": "(0, inf)"})
    prior = {"m": rf.Normal(mean=0, sd=30), "s": rf.LogNormal(mean_log=0, sd_log=2)}
    keys = np.arange(groups).repeat(ROWS)
    return race(
        f"a typed density of two parameters, {groups} groups of 50, with `summary`",
        lambda: rf.fit(typed.likelihood, values.ravel(), by=keys, prior=prior).summary(),
        "PyMC with nutpie",
        sampler(values),
        faster=10,
    )


def rows():
    yield from weibull_rows()
    yield typed_row()
