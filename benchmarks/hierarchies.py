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


def studies(pools):
    """Meta-analyses of 10 studies each."""
    rng, index = np.random.default_rng(0), np.arange(10 * pools)
    errors = rng.uniform(0.1, 0.6, index.size)
    effects = rng.normal(0.2, np.hypot(errors, 0.3))
    return pl.DataFrame({"review": index // 10, "study": index % 10, "y": effects, "se": errors})


def populations(data):
    prior = rf.Hierarchy(rf.Normal, mean=rf.Normal(mean=0, sd=4), sd=rf.HalfNormal(scale=0.5))
    keys = {"by": ["review", "study"], "pool": "study"}
    return rf.fit(
        lk.Estimate(), "y", standard_error="se", data=data, prior=prior, **keys
    ).population()


def meta_sampler(data):
    """The same model, compiled once, with the studies' effects integrated out for the sampler."""
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        y, se = pm.Data("y", np.zeros(10)), pm.Data("se", np.ones(10))
        mean, sd = pm.Normal("mean", 0, 4), pm.HalfNormal("sd", 0.5)
        pm.Normal("new_group", mean, sd)
        pm.Normal("seen", mean, pm.math.sqrt(sd**2 + se**2), observed=y)
    compiled = nutpie.compile_pymc_model(model)

    def sample(review):
        given = compiled.with_data(y=review["y"].to_numpy(), se=review["se"].to_numpy())
        trace = nutpie.sample(
            given, draws=1000, chains=4, seed=0, save_warmup=False, progress_bar=False
        )
        draws = np.array(
            [trace.posterior[name].to_numpy().ravel() for name in ("mean", "sd", "new_group")]
        )
        return (
            draws.mean(axis=1),
            draws.std(axis=1),
            np.quantile(draws, [0.025, 0.5, 0.975], axis=1),
        )

    return lambda: list(map(sample, data.partition_by("review")))


def categories(prior):
    data = table(50_000).with_columns(category=pl.col("group") // 33)
    options = {"by": ["category", "group"], "pool": "group", "prior": prior}
    return rf.fit(lk.Binomial(), "successes", trials="trials", data=data, **options)


def top_ranks():
    data = table(100_000)
    fit = rf.fit(lk.Binomial(), "successes", trials="trials", data=data, by="group", prior=PRIOR)
    return fit.ranks(top=100)


def timed(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def seconds(groups):
    data = table(groups)
    return timed(lambda: summary(data))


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
    reviews = studies(1000)
    yield race(
        "1,000 meta-analyses of 10 studies, with `population`",
        lambda: populations(reviews),
        "PyMC with nutpie on each",
        meta_sampler(reviews[:100]),
        faster=100,
        scale_theirs=100,
    )
    empirical = timed(lambda: categories(rf.EmpiricalBayes(rf.Beta)).summary())
    yield limit("`EmpiricalBayes` on 50k items in 1,516 pools", empirical, " s", at_most=2)
    for verb in "summary", "population":
        taken = timed(lambda verb=verb: getattr(categories(rf.Hierarchy(rf.Beta)), verb)())
        yield limit(f"the same under `Hierarchy(Beta)`, with `{verb}`", taken, " s", at_most=5)
    yield limit("`ranks` of 100k groups under a Beta hierarchy", timed(top_ranks), " s", at_most=5)
    growth = seconds(1_000_000) / seconds(100_000)
    yield limit("Beta hierarchy: time for 1M groups over that for 100k", growth, "×", at_most=12)
    code = "from benchmarks.hierarchies import summary, table\nsummary(table(1_000_000))"
    yield limit("the same: peak memory for 1M groups", peak_gigabytes(code), " GB", at_most=2)
