"""Intervals of the standard families, from a thousand rows to a million, beside SciPy's ufuncs."""

from functools import partial

import numpy as np
from scipy import special

import raiffa as rf
from benchmarks.harness import race

LEVELS = np.array([[0.025], [0.975]])
FAMILIES = {
    special.betaincinv: rf.Beta,
    special.gammaincinv: lambda shape: rf.Gamma(shape=shape, rate=1),
    special.stdtrit: lambda df: rf.StudentT(df=df),
}


def interval(family, *shapes):
    return family(*shapes).interval()


def rows():
    rng = np.random.default_rng(0)
    a, b = 10 ** rng.uniform(0, 5, (2, 1_000_000))
    few, fewer = rng.poisson([[6], [2]], (2, 1_000_000)) + 0.5
    cases = [
        ("1M Betas, shapes 1 to 1e5", special.betaincinv, (a, b), 50),
        ("1M Gammas, shapes 1 to 1e5", special.gammaincinv, (a,), 40),
        ("1M Student t, df 1 to 1e5", special.stdtrit, (a,), 10),
        ("1M Betas of small counts", special.betaincinv, (fewer, few), 10),
        ("1M Betas of rare events", special.betaincinv, (fewer, 1e7 + 100 * b), 10),
        ("2,000 Betas", special.betaincinv, (a[:2000], b[:2000]), 2),
    ]
    for name, inverse, shapes, faster in cases:
        yield race(
            f"95% intervals of {name}",
            partial(interval, FAMILIES[inverse], *shapes),
            f"`{inverse.__name__}`",
            partial(inverse, *shapes, LEVELS),
            faster=faster,
        )
