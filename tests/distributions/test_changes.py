"""Changes of variable: the families they keep, and the ones they refuse."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import raiffa.distributions as rf
from raiffa.errors import AccuracyError, InputError
from tests import reference

GAMMA, BETA, NORMAL = rf.Gamma(shape=3, rate=2), rf.Beta(4, 9), rf.Normal(mean=1, sd=2)


@pytest.mark.parametrize(
    ("d", "expected"),
    [
        (4 * GAMMA, rf.Gamma(shape=3, rate=0.5)),
        (np.array([1, 4]) * GAMMA, rf.Gamma(shape=3, rate=[2, 0.5])),
        (5 / GAMMA, rf.InverseGamma(shape=3, scale=10)),
        (5 / (5 / GAMMA), GAMMA),
        (GAMMA.log().exp(), GAMMA),
        (GAMMA.sqrt() ** 2, GAMMA),
        (GAMMA + 1e9 - 1e9, GAMMA),
        (1 - BETA, rf.Beta(9, 4)),
        (1 / BETA - 1, rf.BetaPrime(9, 4)),
        (BETA.logit().exp(), rf.BetaPrime(4, 9)),
        (BETA.log().exp(), BETA),
        (2 / rf.BetaPrime(4, 9, scale=4), rf.BetaPrime(9, 4, scale=0.5)),
        (3 - NORMAL / 2, rf.Normal(mean=2.5, sd=1)),
        (NORMAL.exp() ** -2, rf.LogNormal(mean_log=-2, sd_log=4)),
        (NORMAL.exp().log(), NORMAL),
        (1 - NORMAL.expit(), rf.LogitNormal(mean_logit=-1, sd_logit=2)),
        (-rf.StudentT(df=3, location=1), rf.StudentT(df=3, location=-1)),
        (rf.HalfCauchy(scale=2) * 3, rf.HalfCauchy(scale=6)),
        (rf.Pareto(shape=2, minimum=1) * 3, rf.Pareto(shape=2, minimum=3)),
        (1 - rf.Uniform(2, 5), rf.Uniform(-4, -1)),
        (rf.Poisson(3) + 1 - 1, rf.Poisson(3)),
    ],
    ids=repr,
)
def test_closed_forms_are_kept(d, expected):
    assert type(d) is type(expected)
    assert_allclose(list(d.params.values()), list(expected.params.values()), rtol=1e-14)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: NORMAL**2, "monotone"),
        (lambda: 1 / NORMAL, r"write rf\.ratio"),
        (lambda: NORMAL.log(), r"X.log\(\) needs X from 0 to inf"),
        (lambda: GAMMA.logit(), "from 0 to 1"),
        (lambda: rf.Poisson(3).log(), "infinite at a possible value"),
        (lambda: 0 * GAMMA, "a multiplier must be finite and other than 0"),
        (lambda: GAMMA / 0, "a divisor"),
        (lambda: GAMMA**0, "an exponent"),
        (lambda: GAMMA - GAMMA, "difference"),
    ],
)
def test_an_invalid_change_of_variable_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        change()


def test_an_odd_power_crosses_zero():
    cube, x = NORMAL**3, np.array([-2.0, 0.5, 3.0])
    assert_allclose(cube.cdf(x**3), NORMAL.cdf(x))
    assert_allclose(cube.pdf(x**3), NORMAL.pdf(x) / (3 * x * x))
    assert_allclose([cube.mean(), cube.var(), cube.mode()], [13, 1572, 0])
    assert (rf.StudentT(df=5) ** 3).var() == np.inf
    (first, last), _ = (rf.Normal(mean=5, sd=1) ** 3).hdr()
    assert first < 0 < last


def test_a_spread_keeps_its_digits_next_to_one():
    # 1 − X is log-normal to within its own size, and 1 − √X is half of 1 − X.
    near = rf.LogitNormal(mean_logit=30, sd_logit=0.01).std()
    assert_allclose(near, rf.LogNormal(mean_log=-30, sd_log=0.01).std(), rtol=1e-9)
    assert_allclose(rf.Beta(1e12, 0.3).sqrt().std(), rf.Beta(1e12, 0.3).std() / 2, rtol=1e-7)


def test_a_negative_variable_has_whole_powers():
    assert_allclose((1 / -GAMMA).ppf(0.2), -1 / GAMMA.ppf(0.2))
    assert_allclose(((-GAMMA) ** 2).mean(), GAMMA.var() + GAMMA.mean() ** 2)


def test_logs_and_logits_are_exact_where_the_variable_underflows():
    beta, gamma = reference.Beta(0.001, 0.002), reference.Gamma(0.001)
    stretched = 7 + 49 * rf.Beta(0.001, 0.002)
    assert_allclose(stretched.unconstrained()[0].isf(0.01), float(beta.line.isf(0.01)), rtol=1e-10)
    assert_allclose(rf.Beta(0.001, 0.002).log().cdf(-5000), float(beta.line.cdf(-5000)), rtol=1e-10)
    root = rf.Gamma(shape=0.001, rate=1) ** 0.01
    assert_allclose(root.cdf(np.exp(-50)), float(gamma.line.cdf(-5000)), rtol=1e-10)


@pytest.mark.parametrize("shape", [1.001, 40, 3e3, 1e7, 1e12])
def test_the_spread_of_a_root_does_not_cancel(shape):
    mp, sd = reference.mp, rf.InverseGamma(shape=shape, scale=3).sqrt()
    mean = mp.sqrt(3) * mp.rf(shape, -0.5)
    assert_allclose(sd.mean(), float(mean), rtol=1e-13)
    assert_allclose(sd.var(), float(3 / (mp.mpf(shape) - 1) - mean**2), rtol=1e-9)


def test_a_share_of_a_count_is_found_despite_rounding():
    count = rf.Binomial(trials=49, probability=0.6)
    k = np.arange(50)
    assert_allclose((count / 49).pmf(k / 49), count.pmf(k))
    assert_allclose((count / 49).cdf(k / 49), count.cdf(k))
    assert_allclose((1 - count / 49).cdf(1 - k / 49), count.sf(k - 1))
    assert_allclose((1 - count / 49).pmf((49 - k) / 49), count.pmf(k))


def test_an_empty_batch_takes_powers_and_masses():
    assert (rf.Uniform(np.empty(0), 3) ** 2).mean().shape == (0,)
    assert [end.shape for end in BETA.hdi([])] == [(0,), (0,)]
    with pytest.raises(InputError, match="monotone"):
        rf.Pareto(shape=1, minimum=np.empty(0)).logit()


def test_a_series_times_a_distribution_is_a_batch():
    assert pd.Series([1, 4]) * GAMMA == rf.Gamma(shape=3, rate=[2, 0.5])


@pytest.mark.parametrize("d", [rf.Poisson(1100), rf.Pareto(shape=680, minimum=2300)])
def test_a_distribution_that_rounds_to_one_point_has_it_for_an_interval(d):
    assert d.expit().hdi(0.9) == (1, 1)


def test_the_log_of_a_shifted_heavy_tail_has_moments():
    d = (3 * rf.Lomax(shape=[0.05, 2]) + 3).log()  # log 3 + Exponential(rate=shape)
    assert_allclose([d.mean() - np.log(3), d.std()], [[20, 0.5]] * 2, rtol=1e-9)


def test_a_finite_mean_whose_terms_overflow_is_not_called_infinite():
    means = [rf.NegativeBinomial(successes=1, probability=p).exp().mean for p in (0.65, 0.64)]
    assert_allclose(means[0](), 0.65 / (1 - 0.35 * np.e), rtol=1e-9)
    with pytest.raises(AccuracyError, match="overflows"):
        means[1]()


def test_a_peak_beside_the_median_is_found():
    scale = np.array([77.0, 150.0])
    assert_allclose((rf.HalfCauchy(scale=scale) + 1).log().mode(), np.log1p(scale**2) / 2)


@pytest.mark.parametrize(
    ("small", "sign"),
    [(rf.Gamma(shape=3, rate=1e13), 1), (1e-12 * rf.Beta(2, 5), 1), (1e-12 * rf.Beta(2, 5), -1)],
)
def test_the_log_of_one_plus_a_small_number_keeps_its_digits(small, sign):
    d = (sign * small + 1).log()
    x = small.ppf([0.01, 0.5, 0.99])
    y = np.log1p(sign * x)
    assert_allclose((d.ppf if sign > 0 else d.isf)([0.01, 0.5, 0.99]), y, rtol=1e-12)
    assert_allclose((d.cdf if sign > 0 else d.sf)(y), [0.01, 0.5, 0.99], rtol=1e-11)
    assert_allclose(d.pdf(y), small.pdf(x) * (1 + sign * x), rtol=1e-11)
    assert_allclose([d.mean(), d.std()], [sign * small.mean(), small.std()], rtol=1e-7)
    assert d.exp() == sign * small + 1
