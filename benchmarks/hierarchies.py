"""Hierarchies: beside PyMC with nutpie, and alone at a million groups."""

import time

import numpy as np
import polars as pl

import raiffa as rf
from benchmarks.harness import limit, peak_gigabytes, race
from raiffa import likelihoods as lk

PRIOR = rf.Hierarchy(rf.Beta, mean=rf.Beta(1, 1), strength=rf.LogNormal(mean_log=2, sd_log=1))


def table(groups):
    """Groups whose trials vary from a few to many thousands."""
    rng = np.random.default_rng(0)
    trials = np.ceil(rng.lognormal(4, 1.2, groups)).astype(int)
    successes = rng.binomial(trials, rng.beta(4, 36, groups))
    return pl.DataFrame({"group": np.arange(groups), "successes": successes, "trials": trials})


def summary(data):
    fit = rf.fit(lk.Binomial(), "successes", trials="trials", data=data, by="group", prior=PRIOR)
    return fit.summary()


def sampler(data):
    """The same model, compiled: what is timed is 4 chains of 1,000 draws, and their summary."""
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        mean, strength = pm.Beta("mean", 1, 1), pm.LogNormal("strength", 2, 1)
        chance = pm.Beta("chance", mean * strength, (1 - mean) * strength, shape=len(data))
        pm.Binomial(
            "successes", data["trials"].to_numpy(), chance, observed=data["successes"].to_numpy()
        )
    compiled = nutpie.compile_pymc_model(model)

    def sample():
        trace = nutpie.sample(
            compiled, draws=1000, chains=4, seed=0, save_warmup=False, progress_bar=False
        )
        draws = trace.posterior["chance"].to_numpy().reshape(-1, len(data))
        return (
            draws.mean(axis=0),
            draws.std(axis=0),
            np.quantile(draws, [0.025, 0.5, 0.975], axis=0),
        )

    return sample


def seconds(groups):
    data, start = table(groups), time.process_time()
    summary(data)
    return time.process_time() - start


def rows():
    for name, groups, faster in ("10k", 10_000, 300), ("20", 20, 2):
        data = table(groups)
        yield race(
            f"Beta hierarchy with `summary`, {name} groups",
            lambda data=data: summary(data),
            "PyMC with nutpie",
            sampler(data),
            faster=faster,
        )
    growth = seconds(1_000_000) / seconds(100_000)
    yield limit("the same: time for 1M groups over that for 100k", growth, "×", at_most=12)
    code = "from benchmarks.hierarchies import summary, table\nsummary(table(1_000_000))"
    yield limit("the same: peak memory for 1M groups", peak_gigabytes(code), " GB", at_most=2)
