"""Densities normalised by quadrature, compounds and SciPy's distributions, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import raiffa as rf
from raiffa.distributions.core.transforms import Chain, Exp
from raiffa.distributions.integrated.compound import compound
from raiffa.distributions.integrated.numerical import normalise
from raiffa.distributions.integrated.unconstrained import UnconstrainedDensity
from raiffa.distributions.scipy_adapter import from_scipy
from tests.reference import mp

LEVELS = np.array([1e-30, 1e-5, 0.025, 0.5, 0.9])


def test_a_batch_has_the_whole_method_set():
    shapes = np.array([[0.2, 1.5], [40, 1e4]])

    def log_f(z, rows):
        y = z - np.log(shapes.ravel()[rows])
        return shapes.ravel()[rows] * (y - np.expm1(y))

    hints = np.log(shapes)[..., None], shapes[..., None] ** -0.5
    d, log_total = normalise(log_f, *hints, transform=Chain(Exp()))
    exact, levels = rf.Gamma(shape=shapes, rate=1), LEVELS[:, None, None]
    assert_allclose(log_total + shapes * (np.log(shapes) - 1), special.gammaln(shapes), rtol=1e-12)
    for method in ("ppf", "isf"):
        assert_allclose(getattr(d, method)(levels), getattr(exact, method)(levels), rtol=1e-8)
    for method in ("logpdf", "logcdf", "logsf"):
        x = exact.ppf(levels)
        assert_allclose(getattr(d, method)(x), getattr(exact, method)(x), rtol=1e-8)
    for method in ("mean", "std", "mode", "hdi"):
        miss = np.subtract(getattr(d, method)(), getattr(exact, method)())
        assert_allclose(miss / exact.std(), 0, atol=1e-7)
    assert d[1, 0].median() == pytest.approx(exact[1, 0].median(), rel=1e-10)
    assert stats.kstest(d[0, 1].sample(5000, rng=0), exact[0, 1].cdf).pvalue > 0.01


def test_moments_that_diverge_are_infinite():
    df = np.array([0.8, 1, 1.2, 2, 2.2])
    t, _ = normalise(
        lambda x, rows: -(df[rows] + 1) * np.log(np.hypot(1, x / np.sqrt(df[rows]))),
        0 * df[:, None],
        1,
    )
    assert_allclose([t.mean(), t.var()], [rf.StudentT(df).mean(), rf.StudentT(df).var()], atol=1e-7)
    d, _ = normalise(
        lambda z, rows: -df[rows] * z - np.exp(-z), 0 * df[:, None], 1, transform=Chain(Exp())
    )
    exact = rf.InverseGamma(shape=df, scale=1)
    assert_allclose([d.mean(), d.std()], [exact.mean(), exact.std()], rtol=1e-7)


def test_a_density_that_stops_short():
    d, log_total = normalise(lambda x, rows: -x * x / 2, 0, 1, lower=2)
    exact = stats.truncnorm(2, np.inf)
    assert log_total == pytest.approx(np.log(special.ndtr(-2) * np.sqrt(2 * np.pi)))
    assert d.support() == (2, np.inf)
    assert_allclose([d.mean(), d.std(), d.median()], [exact.mean(), exact.std(), exact.median()])


def test_a_compound_count_is_the_conjugate_predictive():
    trials, k = np.array([20, 10**6]), np.array([[0], [7], [19]])
    d = compound(rf.Beta(2.5, 6), lambda p, n: rf.Binomial(trials=n, probability=p), n=trials)
    exact = rf.BetaBinomial(trials=trials, alpha=2.5, beta=6)
    for method in ("logpmf", "cdf", "sf"):
        assert_allclose(getattr(d, method)(k), getattr(exact, method)(k), rtol=1e-8)
    assert_allclose([d.mean(), d.var()], [exact.mean(), exact.var()], rtol=1e-8)
    assert_array_equal(d.interval(), exact.interval())


@pytest.mark.parametrize("shape", [0.7, 1, 2, 3.5])
def test_a_continuous_compound_inherits_heavy_tails(shape):
    d = compound(rf.Gamma(shape=shape, rate=2), lambda rate: rf.Exponential(rate=rate))
    exact = rf.Lomax(shape=shape, scale=2)
    assert_allclose([d.mean(), d.var()], [exact.mean(), exact.var()], rtol=1e-7)
    assert_allclose(d.isf(LEVELS[1:]), exact.isf(LEVELS[1:]), rtol=1e-8)
    assert_allclose(d.logpdf([0.1, 50]), exact.logpdf([0.1, 50]), rtol=1e-8)
    assert stats.kstest(d.sample(2000, rng=0), exact.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (stats.beta(2, b=3), rf.Beta(2, 3)),
        (stats.norm(1, scale=2), rf.Normal(mean=1, sd=2)),
        (stats.invgamma(3, 0, 4), rf.InverseGamma(shape=3, scale=4)),
        (stats.expon(scale=0.25), rf.Gamma(shape=1, rate=4)),
    ],
)
def test_scipys_conjugate_families_become_ours(theirs, ours):
    assert from_scipy(theirs) == ours


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (stats.arcsine(), rf.Beta(0.5, 0.5)),
        (stats.lomax(2), rf.Lomax(shape=2, scale=1)),
        (stats.halfcauchy(), rf.HalfCauchy(scale=1)),
        (stats.t(1.5), rf.StudentT(df=1.5)),
        (stats.Normal(mu=1, sigma=2), rf.Normal(mean=1, sd=2)),
        (stats.exp(stats.Normal()), rf.LogNormal(mean_log=0, sd_log=1)),
        (stats.Binomial(n=9, p=0.3), rf.Binomial(trials=9, probability=0.3)),
    ],
)
def test_any_other_of_scipys_has_our_methods(theirs, ours):
    d = from_scipy(theirs)
    assert d == from_scipy(theirs) != from_scipy(stats.lomax(3))
    for method in ("mean", "var", "interval", "support"):
        assert_allclose(getattr(d, method)(), getattr(ours, method)(), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("distribution", [stats.gamma, stats.weibull_min(-1), stats.lomax([1, 2])])
def test_what_is_not_one_scipy_distribution_is_refused(distribution):
    with pytest.raises(rf.InputError):
        from_scipy(distribution)


def test_the_regions_of_a_wide_compound_count():
    mixing = rf.Gamma(shape=[3, 9], rate=1e-3)
    d = compound(mixing, lambda theta: rf.Poisson(mean=theta))
    assert_array_equal(d.hdi(), rf.NegativeBinomial(successes=[3, 9], mean=mixing.mean()).hdi())


@pytest.mark.parametrize("sd", [1e-6, 0.3, 3, 12])
def test_moments_within_the_table_and_beyond_it(sd):
    distribution = normalise(lambda z, rows: -((z / sd) ** 2) / 2, 0.0, sd, transform=Chain(Exp()))[
        0
    ]
    mean = np.exp(sd**2 / 2)
    assert distribution.mean() == pytest.approx(mean, rel=1e-9)
    assert distribution.std() == pytest.approx(mean * np.sqrt(np.expm1(sd**2)), rel=1e-8)


@pytest.mark.parametrize(("lower", "upper"), [(0.0, 1.0), (-1.0, 0.0)])
def test_poles_at_both_ends_are_integrated(lower, upper):
    line = UnconstrainedDensity(
        lambda x, rows: -0.8 * np.log((x - lower) * (upper - x)), lower, upper
    )
    distribution, log_total = line.normalised(())
    assert_allclose(log_total, special.betaln(0.2, 0.2), rtol=0, atol=5e-10)
    assert_allclose(distribution.cdf(0.0), 0.5, rtol=0, atol=5e-10)


@pytest.mark.parametrize(("mean", "x"), [(10, 0.2), (5, 4.5), (5, 1e12), (0.3, 1e7)])
def test_the_reciprocal_of_a_normal_keeps_its_digits_in_both_tails(mean, x):
    d = rf.ratio(1, rf.Normal(mean=mean, sd=1))
    for sign, tail, quantile in (1, d.sf, d.isf), (-1, d.cdf, d.ppf):
        exact = float(abs(mp.ncdf(sign / mp.mpf(x) - mean) - mp.ncdf(-mean)))
        assert tail(sign * x) == pytest.approx(exact, rel=1e-9, abs=0)
        assert tail(quantile(exact)) == pytest.approx(exact, rel=1e-9 + 1e-15 * x, abs=0)


@pytest.mark.parametrize("index", [2, 3, 5])
def test_arithmetic_keeps_the_moments_in_the_power_tail_of_a_count(index):
    count = rf.BetaNegativeBinomial(successes=1, alpha=index, beta=2)
    noise, factor = rf.Normal(mean=0, sd=1), rf.Gamma(shape=4, rate=4)
    for d in rf.total(count, noise), -rf.difference(noise, count), -rf.total(-count, noise):
        assert [d.mean(), d.var()] == pytest.approx([count.mean(), count.var() + 1], rel=1e-7)
    assert rf.product(count, factor).moment(2) == pytest.approx(1.25 * count.moment(2), rel=1e-7)


def test_the_reciprocal_of_an_angle_has_no_density_from_other_turns():
    angle = rf.VonMises(direction=1, concentration=2)
    assert rf.ratio(1, angle).pdf([0.1, 0.5]) == pytest.approx([0, 4 * angle.pdf(2)])


def test_the_exponential_of_a_light_tail_has_the_moments_that_it_should():
    gamma, _ = normalise(lambda z, _: 4 * z - 1.5 * np.exp(z), 1.0, 0.5, transform=Chain(Exp()))
    assert [gamma.exp().mean(), gamma.exp().var()] == pytest.approx([3**4, np.inf], rel=1e-7)
    exact = mp.quad(lambda x: 2 * x * mp.exp(x - x * x), [0, 1, mp.inf])
    assert from_scipy(stats.weibull_min(2)).exp().mean() == pytest.approx(float(exact), rel=1e-7)
    assert rf.LogNormal(mean_log=0, sd_log=0.01).exp().mean() == np.inf
