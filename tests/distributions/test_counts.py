"""Counts in far tails, at huge sizes and at the edges of their parameters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import raiffa.distributions as rf
from tests import reference
from tests.distributions.test_accuracy import beta_binomial, sweep
from tests.distributions.test_accuracy import beta_negative_binomial as exact
from tests.reference import mp


def summed_tail(log_probability, start, stop):
    """log Σ over a long range of a smooth term, by the formula of Euler and Maclaurin."""
    top = max(log_probability(start), log_probability(stop))
    ends = [start, *(start + (stop - start) * mp.mpf(4) ** -j for j in range(12, -1, -1))]

    def term(k):
        return mp.exp(log_probability(k) - top)

    total = mp.quad(term, ends, method="gauss-legendre", maxdegree=4) * mp.sign(stop - start)
    slopes = (mp.diff(term, stop) - mp.diff(term, start)) * mp.sign(stop - start)
    return float(top + mp.log(total + (term(start) + term(stop)) / 2 + slopes / 12))


@pytest.mark.parametrize(
    ("n", "a", "b", "level"),
    [
        (1e7, 3.5, 40.2, 1e-40),
        (1e7, 0.3, 70.5, 1e-6),
        (1e9, 5000.5, 3e5, 0.3),
        (1e12, 2e8, 7e8, 1e-100),
        (1e10, 2.5, 1e4, 1e-200),
    ],
)
def test_the_upper_tail_of_a_beta_binomial_with_many_trials(n, a, b, level):
    d = rf.BetaBinomial(trials=n, alpha=a, beta=b)
    k, far = d.isf([level, level * 1e-14])
    assert d.sf(k) <= level < d.sf(k - 1)
    exact = summed_tail(beta_binomial(n, a, b).logpdf, mp.mpf(k + 1), mp.mpf(far))
    assert_allclose(d.logsf(k), exact, rtol=0, atol=1e-10)


@sweep(12, 600)
def test_a_beta_negative_binomial_against_sums(indices):
    for index in indices:
        rng = np.random.default_rng(index)
        r, a, b = 10 ** rng.uniform(-3, rng.choice([2, 12]), 3)
        r, k = rng.choice([r, 1, np.ceil(r)]), int(rng.integers(60))
        d = rf.BetaNegativeBinomial(successes=r, alpha=a, beta=b)
        reference.assert_accurate(d.logpmf(k), lambda *p, k=k: exact(*p).logpdf(k), r, a, b)
        if d.sf(k) > 1e-20:
            for side, tail in enumerate((d.logcdf(k), d.logsf(k))):
                assert_allclose(
                    tail, float(exact(r, a, b).log_tails(k)[side]), rtol=1e-10, atol=1e-300
                )


@pytest.mark.parametrize("r", [1, 3, 2.5])
@pytest.mark.parametrize("a", [0.05, 2.5])
def test_a_heavy_tail_tends_to_a_power(r, a):
    d, k = rf.BetaNegativeBinomial(successes=r, alpha=a, beta=4.5), 1e40
    power = mp.rf(r, a) / (a * mp.beta(a, 4.5)) * mp.mpf(k) ** -a
    assert_allclose(d.sf(k), float(power), rtol=1e-10)
    assert_allclose(d.isf(float(power)), k, rtol=1e-9)


def test_a_quantile_beyond_the_largest_double_is_infinite():
    assert rf.BetaNegativeBinomial(successes=2.5, alpha=0.001, beta=1.5).ppf(0.9) == np.inf


def test_a_level_that_is_met_exactly():
    uniform = rf.BetaBinomial(trials=9, alpha=1, beta=1)
    assert uniform.ppf(np.arange(1, 11) / 10).tolist() == list(range(10))
    assert (-uniform).median() == -5
    assert uniform.hdi(0.5) == (0, 4)


@pytest.mark.parametrize(
    ("d", "value"),
    [
        (rf.Binomial(trials=5, probability=0), 0),
        (rf.Binomial(trials=5, probability=1), 5),
        (rf.Binomial(trials=0, probability=0.5), 0),
        (rf.BetaBinomial(trials=0, alpha=2, beta=3), 0),
        (rf.NegativeBinomial(successes=2, mean=0), 0),
        (rf.Poisson(0), 0),
    ],
    ids=repr,
)
def test_a_certain_count(d, value):
    assert {d.mean(), d.median(), d.mode(), d.sample(), *d.interval(), *d.hdi()} == {value}
    assert (d.pmf(value), d.cdf(value), d.var(), d.pmf(value + 1)) == (1, 1, 0, 0)


def test_a_negative_binomial_with_a_huge_rate_is_poisson():
    d, k = rf.NegativeBinomial(successes=3e18, mean=3), np.arange(40)
    assert_allclose([d.pmf(k), d.sf(k)], [rf.Poisson(3).pmf(k), rf.Poisson(3).sf(k)], rtol=1e-11)


def test_many_counts_of_one_distribution_are_looked_up_rightly():
    d = rf.BetaBinomial(trials=60, alpha=20.5, beta=9)
    k = d.sample((50, 20), rng=0)
    for method in d.pmf, d.cdf, d.logsf:
        assert_allclose(method(k)[:3], method(k[:3]), rtol=1e-13)


@pytest.mark.parametrize("q", [1e-30, 0.025, 0.5, 1 - 1e-9])
def test_a_quantile_is_the_first_count_whether_or_not_its_approximation_is_close(q):
    a, b = 10 ** np.random.default_rng(0).uniform(-2, 4, (2, 300))
    for d in (
        rf.Poisson(a),
        rf.NegativeBinomial(successes=a, mean=b),
        rf.Binomial(trials=np.ceil(a), probability=b / (b + 10)),
        rf.BetaBinomial(trials=40, alpha=a, beta=b),
    ):
        lower, upper = d.ppf(q), d.isf(q)
        assert ((d.cdf(lower - 1) < q) & (q <= d.cdf(lower))).all()
        assert ((d.sf(upper) <= q) & (q < d.sf(upper - 1))).all()
