"""Seeded sweeps through the public API, for the rows of the table in docs/accuracy.md.

Closed forms are held against 50 digits. The rest is held against a fixed Gauss-Legendre rule on
some thousand panels, over SciPy's densities at shapes where those are sound.
"""

from functools import partial

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import raiffa as rf
from raiffa import likelihoods as lk
from tests import reference
from tests.distributions.test_accuracy import sweep
from tests.reference import mp

LEVELS = np.array([1e-6, 0.025, 0.5, 0.9, 1 - 1e-6])
TAILS = special.expit(np.linspace(-80, 0, 400))
ENGINES = [lambda frame: frame, pl.DataFrame.lazy, lambda f: duckdb.from_arrow(f.to_arrow())]


def spread(rng, low, high, size=None):
    return 10 ** rng.uniform(np.log10(low), np.log10(high), size)


def relative(result, exact):
    return float(abs(mp.mpf(float(result)) / exact - 1))


def cuts(distribution):
    return np.append(distribution.ppf(TAILS), distribution.isf(TAILS))


def rule(*breaks):
    """Nodes and weights for panels that end at each of the breaks."""
    edges = np.unique(np.hstack(breaks))
    nodes, weights = special.roots_legendre(12)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def arms(rng, count):
    """Overlapping arms of very unequal size, each as our distribution and as SciPy's."""
    sizes, centre = spread(rng, 0.5, 1e5, count), spread(rng, 1e-3, 0.3)
    means = centre * np.exp(rng.normal(size=count) / np.sqrt(sizes.max() + 9))
    kind = rng.integers(3)
    for size, mean in zip(sizes, means, strict=True):
        if kind == 0:
            yield rf.Beta(size, size / mean + 1), stats.beta(size, size / mean + 1)
        elif kind == 1:
            yield rf.Gamma(shape=size, scale=mean / size), stats.gamma(size, scale=mean / size)
        else:
            ours = rf.StudentT(size + 2, location=mean, scale=centre / np.sqrt(size))
            yield ours, stats.t(size + 2, mean, centre / np.sqrt(size))


@pytest.mark.parametrize("offset", [0, 1e9])
@sweep(3, 60)
def test_posterior_parameters(indices, offset, within):
    for index in indices:
        rng = np.random.default_rng(index)
        size = int(spread(rng, 5, 2e4))
        x = (offset + rng.normal(3, 1, size)) * spread(rng, 1e-6, 1e6)
        w = spread(rng, 1e-3, 1e3, size) if index % 2 else np.ones(size)
        data = ENGINES[index % 3](pl.DataFrame({"x": x, "w": w, "key": 0}))
        fit = rf.fit(lk.Normal(), "x", data=data, by="key", weights="w" if index % 2 else None)
        found, total = fit[0].posterior.params, mp.fsum(w)
        mean = mp.fdot(w, x) / total
        squares = mp.fdot(w, [(value - mean) ** 2 for value in x])
        for name, exact in ("strength", total), ("mean", mean):
            within("posterior parameters", relative(found[name], exact), 1e-12)
        row = ("a variance 1e9 sds from 0", 1e-6) if offset else ("posterior parameters", 1e-12)
        within(row[0], relative(found["scale"], squares / 2), row[1])


@sweep(10, 1000)
def test_evidence(indices, within):
    def check(fit, terms):
        allowed = max(1e-10 * abs(mp.fsum(terms)), 1e-14 * mp.fsum(terms, absolute=True))
        within("evidence, share of its allowance", abs(fit.log_evidence - mp.fsum(terms)) / allowed)

    for index in indices:
        rng = np.random.default_rng(index)
        a, b = spread(rng, 1e-3, rng.choice([1e2, 1e12]), 2)
        n = np.ceil(spread(rng, 1, rng.choice([1e2, 1e12]), 5))
        k = np.floor(n * special.expit(rng.normal(0, 4)))
        A, B, K, N = mp.mpf(a), mp.mpf(b), mp.fsum(k), mp.fsum(n)  # noqa: N806
        above, below = [A + K, B + N - K, A + B, *n + 1], [A + B + N, A, B, *k + 1, *n - k + 1]
        terms = [*map(mp.loggamma, above), *(-mp.loggamma(x) for x in below)]
        check(rf.fit(lk.Binomial(), k, trials=n, prior=rf.Beta(a, b)), terms)

        terms = [mp.loggamma(A + K), *(-mp.loggamma(x) for x in (A, *k + 1))]
        terms += [A * mp.log(B), -(A + K) * mp.log(B + N), *k * np.array([*map(mp.log, n)])]
        check(rf.fit(lk.Poisson(), k, exposure=n, prior=rf.Gamma(shape=a, rate=b)), terms)


@sweep(4, 300)
def test_prob_greater(indices, within):
    for index in indices:
        rng = np.random.default_rng(index)
        gap = rng.uniform(-16, 4)  # in sds, about

        a, c = spread(rng, 1e-3, 1e9, 2)
        rate = a / c * np.exp(-gap * min(np.sqrt(1 / a + 1 / c), 30))
        gammas = rf.Gamma(shape=a, rate=rate), rf.Gamma(shape=c, rate=1)
        cases = [(gammas, reference.Beta(a, c).line.sf(mp.log(rate)))]

        a, (b, c) = int(spread(rng, 1, 500)), spread(rng, 1e-3, 1e7, 2)
        d = b * c / a * np.exp(gap * min(np.sqrt(1 / a + 1 / b + 1 / c), 1))
        B, C, D = map(mp.mpf, (b, c, d))  # noqa: N806
        series = [mp.beta(C + i, B + D) / ((B + i) * mp.beta(i + 1, B)) for i in range(a)]
        if 1e-3 < d < 1e12:
            cases.append(((rf.Beta(a, b), rf.Beta(c, d)), mp.fsum(series) / mp.beta(C, D)))

        for pair, exact in cases:
            found = rf.prob_greater(*pair)
            within("prob_greater, absolute", abs(found - exact), 1e-9)
            if exact > 1e-30:
                within("prob_greater, relative", relative(found, exact), 1e-6)


@sweep(3, 200)
def test_the_best_arm(indices, within):
    for index in indices:
        rng = np.random.default_rng(index)
        ours, theirs = zip(*arms(rng, rng.integers(2, 7)), strict=True)
        x, w = rule(*map(cuts, theirs))
        cdfs = np.array([distribution.cdf(x) for distribution in theirs])
        wins = [
            w * distribution.pdf(x) * np.delete(cdfs, k, 0).prod(0)
            for k, distribution in enumerate(theirs)
        ]
        within("prob_best", abs(rf.prob_best(ours) - np.sum(wins, 1)).max(), 1e-9)
        losses = np.sum(wins, 0) @ x - np.array([distribution.mean() for distribution in theirs])
        scale = max(distribution.std() for distribution in theirs)
        within("expected_loss", abs(rf.expected_loss(ours) - losses).max() / scale, 1e-7)


@sweep(3, 200)
def test_differences_and_ratios(indices, within):
    for index in indices:
        (a, first), (b, second) = arms(np.random.default_rng(index), 2)
        for q, t in zip(LEVELS, rf.difference(a, b).ppf(LEVELS), strict=True):
            y, w = rule(cuts(second), cuts(first) - t)
            within("difference and ratio", abs(w @ (second.pdf(y) * first.cdf(t + y)) - q), 1e-9)
        for q, t in zip(LEVELS, rf.ratio(a, b).ppf(LEVELS), strict=True):
            y, w = rule(cuts(second), cuts(first) / t, 0)
            below = np.where(y > 0, first.cdf(t * y), first.sf(t * y))
            within("difference and ratio", abs(w @ (second.pdf(y) * below) - q), 1e-9)


@sweep(3, 200)
def test_numeric_posteriors(indices, within):
    for index in indices:
        rng = np.random.default_rng(index)
        count, exposure = int(spread(rng, 0.5, 1e5)), spread(rng, 1e-2, 1e4)
        scale = (count + 1) / exposure * spread(rng, 1e-2, 1e2)
        prior = rng.choice([stats.halfcauchy, partial(stats.lognorm, 0.7), partial(stats.fisk, 4)])
        prior, peak = prior(scale=scale), stats.gamma(count + 1, scale=1 / exposure)
        posterior = rf.fit(lk.Poisson(), count, exposure=exposure, prior=prior).posterior
        quantiles = posterior.ppf(LEVELS)
        x, w = rule(cuts(peak), quantiles)
        w *= peak.pdf(x) * prior.pdf(x)
        w /= w.sum()
        within("numeric posteriors", abs((x < quantiles[:, None]) @ w - LEVELS).max(), 1e-9)
        sd = np.sqrt(w @ (x - w @ x) ** 2)
        for found, exact in (posterior.mean(), w @ x), (posterior.std(), sd):
            within("numeric moments", abs(found - exact) / sd, 1e-7)


@sweep(4, 300)
def test_shortest_intervals(indices, within):
    for index in indices:
        rng = np.random.default_rng(index)
        (a, b), mass = 1.2 + spread(rng, 1e-3, 1e9, 2), rng.choice([0.5, 0.95, 0.999])
        ours = rf.Beta(min(a, b), max(a, b)) if index % 2 else rf.Gamma(shape=a, rate=1)
        distribution = reference.Beta(min(a, b), max(a, b)) if index % 2 else reference.Gamma(a)
        ends = list(map(mp.mpf, ours.hdi(mass)))
        # One step of Newton's method measures the distance to the true ends.
        misses = [
            distribution.cdf(ends[1]) - distribution.cdf(ends[0]) - mass,
            mp.fsub(*map(distribution.logpdf, ends)),
        ]
        heights = [mp.exp(distribution.logpdf(end)) for end in ends]
        slopes = [mp.diff(distribution.logpdf, end, h=end * 1e-25) for end in ends]
        jacobian = mp.matrix([[-heights[0], heights[1]], [slopes[0], -slopes[1]]])
        within("hdi", mp.norm(mp.lu_solve(jacobian, misses), mp.inf) / ours.std(), 1e-7)


@sweep(1, 20)
def test_trials(indices, within):
    for index in indices:
        rng = np.random.default_rng(index)
        sizes, margin, level = (
            rng.integers(3, 25, 2),
            rng.uniform(-0.1, 0.2),
            rng.uniform(0.6, 0.98),
        )
        (a, b), truth = spread(rng, 1, 6, 2), rng.uniform(0.1, 0.9, 2)
        counts = [np.arange(n + 1) for n in sizes]
        treated, control = (stats.beta(a + k[:, None], b + k[::-1, None]) for k in counts)
        y, w = rule(*(np.clip(cuts(stats.uniform(shift)), 0, 1) for shift in (0, -margin)))
        succeeds = treated.sf(y + margin) @ (w * control.pdf(y)).T > level
        chances = map(stats.binom.pmf, counts, sizes, truth)
        exact = next(chances) @ succeeds @ next(chances)
        treatment, control = (rf.Arm(n=n, prior=rf.Beta(a, b)) for n in sizes)
        success = [rf.Rule(margin=margin, probability=level)]
        trial = rf.Trial(lk.Bernoulli(), treatment=treatment, control=control, success=success)
        found = trial.prob_success(treatment=truth[0], control=truth[1])
        within("Trial", abs(found - exact), 1e-9)


@sweep(1, 20)
def test_totals_and_products(indices, within):
    """A sum of gammas is a gamma, and Beta(a, b) × Beta(a + b, c) is Beta(a, b + c)."""
    for index in indices:
        rng = np.random.default_rng(index)
        shapes = spread(rng, 0.5, 1e3, 3 + index % 4)
        # The shifts keep the gammas from being recognised as such.
        total = rf.total(*(rf.Gamma(shape=shape, rate=1) + 1 for shape in shapes))
        x = stats.gamma(shapes.sum(), loc=len(shapes)).ppf(LEVELS)
        within("total and product", abs(total.cdf(x) - LEVELS).max(), 1e-6)
        starts = spread(rng, 1, 1e4) + shapes.cumsum() - shapes
        product = rf.product(*map(rf.Beta, starts, shapes))
        x = stats.beta(starts[0], shapes.sum()).ppf(LEVELS)
        within("total and product", abs(product.cdf(x) - LEVELS).max(), 1e-6)
