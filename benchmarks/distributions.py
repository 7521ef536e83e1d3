"""Shortest intervals, predictive quantiles and single calls, beside SciPy."""

import numpy as np
from scipy import optimize, special, stats

import raiffa.distributions as rf
from benchmarks.harness import race

GROUPS = 100_000
LOOPED = 300


def shortest_by_loop(quantile, *shapes):
    """The usual recipe: minimise the width over the mass that is left out below."""

    def width(below, *shapes):
        return quantile(*shapes, below + 0.95) - quantile(*shapes, below)

    options = {"bounds": (0, 0.05), "options": {"xatol": 1e-9}}
    members = zip(*(shape[:LOOPED] for shape in shapes), strict=True)
    return [optimize.minimize_scalar(width, args=member, **options) for member in members]


def shortest_intervals(rng):
    a, b = 10 ** rng.uniform(0, 5, (2, GROUPS))
    for name, ours, quantile, shapes in [
        ("Beta", lambda: rf.Beta(a, b).hdi(), special.betaincinv, (a, b)),
        ("Gamma", lambda: rf.Gamma(shape=a, rate=b).hdi(), special.gammaincinv, (a,)),
        (
            "InverseGamma",
            lambda: rf.InverseGamma(shape=a, scale=b).hdi(),
            lambda a, q: 1 / special.gammainccinv(a, q),
            (a,),
        ),
    ]:
        yield race(
            f"hdi of 100k {name} posteriors",
            ours,
            "a scipy.optimize loop",
            lambda quantile=quantile, shapes=shapes: shortest_by_loop(quantile, *shapes),
            faster=1500 if name == "Beta" else 30,
            scale_theirs=GROUPS / LOOPED,
        )


def predictive_intervals(rng):
    a, b = rng.uniform(1, 200, (2, GROUPS))
    for name, d, share in [
        ("100k negative binomials", rf.NegativeBinomial(successes=a, mean=b), GROUPS),
        ("100k beta-binomials of 100 trials", rf.BetaBinomial(trials=100, alpha=a, beta=b), 50),
        ("a beta-binomial of 100k trials", rf.BetaBinomial(trials=1e5, alpha=[30.5], beta=70.5), 1),
    ]:
        frozen = d[:share].to_scipy()
        yield race(
            f"95% interval of {name}",
            d.interval,
            "scipy.stats",
            lambda frozen=frozen: frozen.interval(0.95),
            scale_theirs=d.batch_shape[0] / share,
        )


def single_calls():
    yield race(
        "make one inverse gamma, and take its cdf, density and median",
        lambda: ((d := rf.InverseGamma(shape=4, scale=3)).cdf(1.2), d.pdf(1.2), d.median()),
        "scipy.stats",
        lambda: ((d := stats.invgamma(4, scale=3)).cdf(1.2), d.pdf(1.2), d.median()),
    )


def rows():
    rng = np.random.default_rng(0)
    yield from shortest_intervals(rng)
    yield from predictive_intervals(rng)
    yield from single_calls()
