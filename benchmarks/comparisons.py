"""Comparisons of variants, beside bayesian-testing's simulation and SciPy's quadrature."""

import numpy as np
import polars as pl
from bayesian_testing.experiments import BinaryDataTest
from scipy import integrate, optimize, special

import raiffa as rf
from benchmarks.harness import race
from raiffa import likelihoods as lk

SEGMENTS, LOOPED = 10_000, 50


def experiments(arms, visitors, rate):
    """Successes and trials, of shape (segments, arms)."""
    rng = np.random.default_rng(0)
    trials = rng.poisson(rng.uniform(*visitors, (SEGMENTS, 1)), (SEGMENTS, arms))
    return rng.binomial(trials, rate * rng.uniform(0.9, 1.1, trials.shape)), trials


def simulate(successes, trials):
    for counts in zip(successes.tolist(), trials.tolist(), strict=True):
        test = BinaryDataTest()
        for arm, (positives, totals) in enumerate(zip(*counts, strict=True)):
            test.add_variant_data_agg(str(arm), totals, positives)
        test.evaluate()


def rank(successes, trials):
    arms = rf.Beta(successes + 0.5, trials - successes + 0.5)
    return rf.prob_best(arms), rf.expected_loss(arms)


def table(successes, trials):
    segment, arm = np.indices(trials.shape).reshape(2, -1)
    return pl.DataFrame(
        {"segment": segment, "arm": arm, "y": successes.ravel(), "n": trials.ravel()}
    )


def compare(frame, **options):
    fit = rf.fit(lk.Binomial(), "y", trials="n", data=frame, by=["segment", "arm"])
    return rf.compare(fit, across="arm", **options)


def difference_by_scipy(a, b, c, d):
    """The 95% interval of Beta(a, b) − Beta(c, d)."""
    ends, constant = special.betaincinv(c, d, [1e-11, 1 - 1e-11]), special.betaln(c, d)

    def term(y, z):
        density = np.exp((c - 1) * np.log(y) + (d - 1) * np.log1p(-y) - constant)
        return density * special.betainc(a, b, min(max(y + z, 0), 1))

    def gap(z, level):
        return integrate.quad(term, *ends, args=z, epsabs=1e-9)[0] - level

    return [optimize.brentq(gap, -1, 1, args=level) for level in (0.025, 0.975)]


def against_simulation(workload, ours, counts, faster):
    some = [column[:LOOPED] for column in counts]
    share = len(counts[0]) / len(some[0])
    return race(
        workload,
        ours,
        "bayesian-testing",
        lambda: simulate(*some),
        faster=faster,
        scale_theirs=share,
    )


def rows():
    five, two = (experiments(arms, (1000, 10_000), 0.08) for arms in (5, 2))
    rare, one = experiments(2, (50, 300), 0.01), [column[:1] for column in five]
    frames = table(*five), table(*two), table(*rare)
    yield against_simulation(
        "`prob_best` and `expected_loss`, 10k segments of 5 arms", lambda: rank(*five), five, 2000
    )
    yield against_simulation(
        "the same by `fit` and `compare`", lambda: compare(frames[0]), five, 2000
    )
    sparse = experiments(5, (50, 300), 0.01)
    yield against_simulation(
        "the first with about 2 successes an arm", lambda: rank(*sparse), sparse, 2000
    )
    yield against_simulation("the first for one experiment", lambda: rank(*one), one, 20)
    yield against_simulation(
        "`compare` with lift intervals, 10k segments of 2 arms",
        lambda: compare(frames[1], baseline=0),
        two,
        150,
    )
    yield against_simulation(
        "the same with about 2 successes an arm", lambda: compare(frames[2], baseline=0), rare, 50
    )
    yield race(
        "95% interval of one difference of betas",
        lambda: rf.difference(rf.Beta(124, 878), rf.Beta(101, 901)).interval(),
        "`quad` and `brentq`",
        lambda: difference_by_scipy(124, 878, 101, 901),
    )
