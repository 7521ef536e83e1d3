"""Each family's keyword forms, improper members and refusals."""

import sys
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import stats

import raiffa as rf
from raiffa.errors import ImproperError, InputError


@pytest.mark.parametrize(
    ("d", "params"),
    [
        (rf.Beta(mean=0.2, strength=10), {"alpha": 2, "beta": 8}),
        (rf.Beta(mean=0.4, sd=0.2), {"alpha": 2, "beta": 3}),
        (rf.Gamma(shape=3, scale=4), {"shape": 3, "rate": 0.25}),
        (rf.Gamma(mean=6, sd=2), {"shape": 9, "rate": 1.5}),
        (rf.Gamma(mean=6, shape=3), {"shape": 3, "rate": 0.5}),
        (rf.Normal(mean=1, variance=9), {"mean": 1, "sd": 3}),
        (rf.Normal(mean=1, precision=16), {"mean": 1, "sd": 0.25}),
        (rf.StudentT(df=3), {"df": 3, "location": 0, "scale": 1}),
        (rf.ChiSquared(5), {"df": 5}),
        (rf.ChiSquared(5).canonical(), {"shape": 2.5, "rate": 0.5}),
        (rf.Exponential(rate=5), {"rate": 5}),
        (rf.Exponential(rate=5).canonical(), {"shape": 1, "rate": 5}),
        (rf.Uniform(0, 1).canonical(), {"alpha": 1, "beta": 1}),
        (rf.NegativeBinomial(successes=2, probability=0.2), {"successes": 2, "mean": 8}),
    ],
)
def test_keyword_forms(d, params):
    assert dict(d.params) == pytest.approx(params, rel=1e-14)
    assert list(d.params) == list(params)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rf.Beta(-1, 2), "alpha must be finite and at least 0, not -1"),
        (lambda: rf.Beta(1, nan), "beta must be .*, not nan"),
        (lambda: rf.Beta("1", 2), "alpha must be a number"),
        (lambda: rf.Beta(10**400, 2), "alpha must be a number"),
        (lambda: rf.Beta([1, 2], [1, 2, 3]), "alpha and beta must broadcast"),
        (lambda: rf.Beta(2, mean=0.5), r"takes \(alpha=, beta=\) or .* given alpha, mean"),
        (lambda: rf.Beta(mean=0.5, sd=0.5), "sd must be less than"),
        (lambda: rf.Gamma(shape=[1, -2], rate=1), "at least 0 unless rate is 0, not -2"),
        (lambda: rf.Gamma(mean=1e200, sd=1e-200), "overflows"),
        (lambda: rf.InverseGamma(shape=-1, scale=2), "unless scale is 0"),
        (lambda: rf.Normal(mean=0, sd=0), "sd must be positive"),
        (lambda: rf.Uniform(2, 2), "upper must be greater than lower"),
        (lambda: rf.Binomial(trials=2.5, probability=0.5), "trials must be a whole number"),
        (lambda: rf.Beta(1, 2).ppf(1.5), "q must be from 0 to 1"),
        (lambda: rf.Beta(1, 2).interval(95), "mass must be between 0 and 1"),
        (lambda: rf.Beta(1, 2).interval(1.0), "mass must be between 0 and 1"),
        (lambda: rf.Beta([1, 2], 2).cdf([0.1, 0.2, 0.3]), "x and the batch must broadcast"),
        (lambda: rf.Beta(1, 2).sample(-1), "size must be a whole number"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    "d",
    [
        rf.Beta(0, 0),
        rf.Gamma(shape=0.5, rate=0),
        rf.Gamma(shape=0.5, rate=0).log(),
        rf.InverseGamma(shape=-1, scale=0),
        rf.InverseGamma(shape=2, scale=0).sqrt(),
        0 / rf.ChiSquared(0),
        rf.Normal(mean=0, precision=0),
        rf.Pareto(shape=-1, minimum=0),
        rf.NormalInverseGamma(mean=0, strength=0, shape=-0.5, scale=0).marginal("mean"),
        rf.Flat(),
    ],
    ids=repr,
)
def test_an_improper_distribution_gives_no_number(d):
    assert d.is_proper is False
    for method in d.mean, d.std, d.median, d.mode, d.interval, d.hdi, d.hdr, d.sample:
        with pytest.raises(ImproperError, match="prior"):
            method()
    for method in d.pdf, d.cdf, d.logsf, d.ppf:
        with pytest.raises(ImproperError):
            method(0.5)


def test_one_improper_member_spoils_a_batch_but_not_the_others():
    batch = rf.Beta([2, 0, 1], 2)
    with pytest.raises(ImproperError, match=r"Beta\(alpha=0, beta=2\), at \[1\]"):
        batch.mean()
    assert_allclose(batch[batch.is_proper].mean(), [1 / 2, 1 / 3])


def test_parameters_cannot_be_changed_from_outside():
    means = np.array([1.0, 2.0])
    d = rf.Normal(mean=means, sd=1)
    means[0] = d.mean()[1] = 9
    assert d == rf.Normal(mean=[1, 2], sd=[1, 1])
    with pytest.raises(ValueError, match="read-only"):
        d.params["mean"][0] = 9


def test_reprs_rebuild_and_long_ones_are_shortened():
    flat, long = rf.Normal(mean=0, precision=0), rf.Beta(np.arange(1, 100) / 7, 2)
    assert eval(repr(flat), vars(rf)) == flat
    assert "..." in repr(long)
    with np.printoptions(threshold=sys.maxsize):
        assert eval(repr(long), vars(rf)) == long


def test_chi_squared_notation():
    assert (rf.ChiSquared(4) / 3).as_chi_squared() == (4, 3)
    assert (120 / rf.ChiSquared(5)).as_chi_squared() == (5, 120)
    assert (0 / rf.ChiSquared(0)).as_chi_squared() == (0, 0)


@pytest.mark.parametrize(
    ("d", "p", "expected"),
    [
        (rf.StudentT(df=1), 1, nan),
        (rf.StudentT(df=3), 3, nan),
        (rf.StudentT(df=3), 4, inf),
        (rf.StudentT(df=1e6).exp(), 1, inf),
        (rf.StudentT(df=1e6).exp(), -0.1, inf),
        (rf.Normal(mean=5, sd=1), -1, nan),
        (rf.Normal(mean=5, sd=1), -2, inf),
        (rf.Normal(mean=5, sd=1), 0.5, nan),
        (rf.Normal(mean=5, sd=1), 0, 1),
        (rf.Gamma(shape=2, rate=1), -2, inf),
        (rf.Gamma(shape=2, rate=1).exp(), 1, inf),
        (rf.Gamma(shape=2, rate=1).exp(), 0.5, 4),
        ((rf.Gamma(shape=2, rate=9) ** 1.1).exp(), 1, inf),
        ((rf.HalfNormal(scale=1) ** 2).exp(), 0.5, inf),
        (rf.LogNormal(mean_log=0, sd_log=0.01).exp(), 1, inf),
        (-rf.HalfCauchy(scale=1), 1, -inf),
        (rf.HalfCauchy(scale=1), 0.5, 2**0.5),
        (rf.Lomax(shape=50, scale=1).exp(), 1, inf),
        (rf.Pareto(shape=3, minimum=2), 2.5, 2**2.5 * 6),
        (rf.UniformPareto(shape=3, minimum=2), -1, inf),
        (rf.Poisson(100), -1, inf),
        (rf.Poisson(2) + 1, -1, (1 - np.exp(-2)) / 2),
        (rf.Poisson(2).exp(), 1, np.exp(2 * np.expm1(1))),
        (rf.NegativeBinomial(successes=2, mean=3).exp(), 1, inf),
        (rf.BetaNegativeBinomial(successes=1, alpha=2, beta=3), 2, inf),
    ],
    ids=repr,
)
def test_which_moments_exist(d, p, expected):
    assert_allclose(d.moment(p), expected, rtol=1e-9)


def test_means_and_variances_diverge_member_by_member():
    shapes = np.array([1, 2, 3])
    for d in rf.InverseGamma(shape=shapes, scale=2), rf.Lomax(shape=shapes, scale=2):
        assert_equal(d.mean(), [inf, 2, 1])
        assert_equal(np.isinf([d.var(), (d**0.99).var()]), [[1, 1, 0], [1, 0, 0]])
    for d in rf.StudentT(df=shapes, location=4), rf.DoubleLomax(shape=shapes, location=4):
        assert_equal(d.mean(), [nan, 4, 4])
        assert_equal(d.std()[:2], [nan, inf])


def test_normal_inverse_gamma():
    d = rf.NormalInverseGamma(mean=1, strength=2, shape=6, scale=5)
    expected = stats.normal_inverse_gamma(1, 2, 6, 5).logpdf(0.3, 1.7)
    assert_allclose(d.logpdf(0.3, [1.7, -1]), [expected, -inf])
    draws = d.sample(20_000, rng=3)
    draws |= {"sd": draws["variance"] ** 0.5, "precision": 1 / draws["variance"]}
    for name, values in draws.items():
        assert stats.kstest(values, d.marginal(name).cdf).pvalue > 0.01
    with pytest.raises(InputError, match="did you mean 'variance'"):
        d.marginal("varaince")


def test_marginals_keep_the_batch_and_the_pool():
    d = rf.NormalInverseGamma(mean=[1, 2], strength=2, shape=6, scale=5).pooled("shared")
    for name in "mean", "variance", "sd", "precision":
        assert (d.marginal(name).batch_shape, d.marginal(name).pool) == ((2,), "shared")


@pytest.mark.parametrize(
    "d", [rf.StudentT(df=0.1, scale=1e-90), rf.DoubleLomax(shape=0.1, scale=1e-90)]
)
def test_a_power_tail_goes_on_where_the_standard_variable_overflows(d):
    assert_allclose(d.cdf(-1e300), d.sf(1e100) * 1e-20, rtol=1e-10)
    assert_allclose(d.logpdf(1e300), d.logpdf(1e100) - 220 * np.log(10), rtol=1e-12)
    assert_allclose(d.ppf(d.sf(1e300)), -1e300, rtol=1e-10)


def test_unnamed_parameters_are_answered_with_the_forms():
    with pytest.raises(ValueError, match=r"takes \(shape=, rate=\) or .* 2 without a name"):
        rf.Gamma(2, 1)


def test_a_shape_that_scipy_cannot_square_is_refused():
    assert rf.Beta(4, 1e200).std() == pytest.approx(2e-200, rel=1e-12, abs=0)
    with pytest.raises(ArithmeticError, match="at most 1e"):
        rf.Beta(3, 1e160).ppf(0.01)


@pytest.mark.parametrize(
    "d", [rf.Gamma(shape=[0.1, 3, 1e8], rate=2), rf.StudentT(df=[0.5, 40], location=1e4)], ids=repr
)
def test_the_general_quantile_needs_no_start(d):
    levels = np.array([[1e-12], [0.3], [0.999]])
    with np.errstate(all="ignore"):
        found = rf.Continuous._quantile(d, levels, True)
    np.testing.assert_allclose(found, d.isf(levels), rtol=1e-10)


def test_what_is_masked_is_not_a_number():
    masked = np.ma.masked_array([0.2, 0.9], [False, True])
    assert_allclose(rf.Beta(2, 1).cdf(masked), [0.04, nan])
    with pytest.raises(InputError, match="alpha must be"):
        rf.Beta(masked, 1)


def test_bad_seeds_and_arguments_are_refused_by_name():
    with pytest.raises(InputError, match="rng must be"):
        rf.Beta(2, 1).sample(rng=-1)
    with pytest.raises(InputError, match="must broadcast"):
        rf.Beta([2, 3], 1).expect(np.power, [1, 2, 3])


@pytest.mark.parametrize("df", [0.3, 1, 2.5, 40, 1e9])
def test_a_half_t_is_a_folded_t(df):
    d, whole = rf.HalfStudentT(df, scale=2), rf.StudentT(df, scale=2).to_scipy()
    x = np.array([0.1, 1, 7, 30])
    assert_allclose(d.pdf([0, *x]), 2 * whole.pdf([0, *x]), rtol=1e-10)
    assert_allclose(d.sf(x), 2 * whole.sf(x), rtol=1e-10)
    assert_allclose(d.isf(2 * whole.sf(x)), x, rtol=1e-10)
    assert_allclose(d.cdf(1e-200), 2e-200 * whole.pdf(0), rtol=1e-10)
    assert d.moment(2) == pytest.approx(4 * df / (df - 2) if df > 2 else np.inf, rel=1e-10)
    assert np.isinf(d.mean()) == (df <= 1)


def test_a_fit_with_a_half_t_prior_is_saved_and_loaded(tmp_path):
    prior = {"sd": rf.HalfStudentT(3, scale=2.5)}
    fit = rf.fit(rf.likelihoods.Normal(mean=0), [2.1, -3.4, 0.6], prior=prior)
    fit.save(tmp_path / "fit.parquet")
    assert rf.load(tmp_path / "fit.parquet").marginal("sd").median() == fit.marginal("sd").median()
