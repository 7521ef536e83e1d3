"""Classical tests, Bayes factors and the design of trials, against what SciPy offers."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import integrate, special, stats

import raiffa as rf
from benchmarks.harness import Row, race
from raiffa import likelihoods as lk


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 30))

    def ours() -> object:
        result = rf.classical.t_test(x, y)
        return result.pvalue, result.interval()

    def theirs() -> object:
        result = stats.ttest_ind(x, y, equal_var=False)
        return result.pvalue, result.confidence_interval()

    yield race("Welch test and interval, 2 × 30 rows", ours, "scipy.stats", theirs)
    x, y = rng.normal(size=(2, 5_000_000))
    yield race("Welch test and interval, 2 × 5M rows", ours, "scipy.stats", theirs)
    yield _segments(rng)
    yield _bayes_factors(rng)
    yield _power(2000)
    yield _sample_size()


def _segments(rng: np.random.Generator) -> Row:
    size, segments = 2_000_000, 10_000
    keys = {"segment": rng.integers(segments, size=size), "arm": rng.integers(2, size=size)}
    frame = pl.DataFrame({**keys, "x": rng.normal(size=size)})

    def theirs() -> object:
        x = pl.col("x")
        cells = frame.lazy().group_by("segment", "arm").agg(m=x.mean(), s=x.std(), n=x.count())
        table = cells.sort("segment", "arm").collect(engine="streaming")["m", "s", "n"].to_numpy()
        return stats.ttest_ind_from_stats(*table[1::2].T, *table[::2].T, equal_var=False)

    return race(
        "t tests, 2M rows in 10k segments",
        lambda: rf.classical.t_test("x", data=frame, across="arm", by="segment").pvalue,
        "a bare Polars query, then SciPy",
        theirs,
        within=1.25,
    )


def _bayes_factors(rng: np.random.Generator) -> Row:
    n, segments = 20, 10_000
    result = rf.classical.t_test(
        rng.normal(0.3, size=n * segments), by=np.arange(segments).repeat(n)
    )

    def integrand(g: float, t: float) -> float:
        spread = 1 + n * g / 2
        prior = math.exp(-1 / (2 * g)) / math.sqrt(2 * math.pi * g**3)
        return prior * spread**-0.5 * ((n - 1 + t * t) / (n - 1 + t * t / spread)) ** (n / 2)

    return race(
        "Bayes factors, 10k segments",
        result.log_bayes_factor,
        "a quad loop",
        lambda: [
            integrate.quad(integrand, 0, np.inf, (t,)) for t in result.statistic[:200].tolist()
        ],
        scale_theirs=segments / 200,
    )


def _power(n: int) -> Row:
    arm = rf.Arm(n=n, prior=rf.Beta(1, 1))
    trial = rf.Trial(
        lk.Bernoulli(), treatment=arm, control=arm, success=[rf.Rule(probability=0.975)]
    )

    def succeeds(k: int, j: int) -> bool:
        def integrand(theta: float) -> float:
            logs = j * math.log(theta) + (n - j) * math.log1p(-theta) - constant
            return math.exp(logs) * special.betaincc(k + 1, n - k + 1, theta)

        constant = special.betaln(j + 1, n - j + 1)
        return integrate.quad(integrand, j / n - 0.08, j / n + 0.08)[0] > 0.975

    def walk() -> float:
        first, last = map(int, stats.binom.interval(1 - 1e-10, n, 0.25))
        k, cuts = first, []
        for j in range(first, last + 1):
            while not succeeds(k, j):
                k += 1
            cuts.append(k - 1)
        return stats.binom.pmf(range(first, last + 1), n, 0.25) @ stats.binom.sf(cuts, n, 0.29)

    return race(
        f"power of a binary trial, 2 × {n:,}",
        lambda: trial.prob_success(treatment=0.29, control=0.25),
        "quad along the boundary",
        walk,
    )


def _sample_size() -> Row:
    arm, truth = rf.Arm(n=1), {"treatment": 0.0505, "control": 0.05}
    trial = rf.Trial(
        lk.Bernoulli(), treatment=arm, control=arm, success=[rf.Rule(probability=0.975)]
    )
    sized = trial.resized(trial.sample_size(0.8, **truth))
    return race(
        "`Trial.sample_size` near 3 million",
        lambda: trial.sample_size(0.8, **truth),
        "one `prob_success` at that size",
        lambda: sized.prob_success(**truth),
        within=40,
    )
