"""Shortest intervals, regions of highest density and modes, at awkward shapes and sizes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import raiffa.distributions as rf
from raiffa.distributions.core import highest_density
from tests.distributions.test_accuracy import FAMILIES, draw, sweep
from tests.reference import mp


@pytest.mark.parametrize("name", ["Beta", "Gamma", "InverseGamma.sqrt", "BetaPrime", "LogNormal"])
@sweep(4, 200)
def test_the_hdi_holds_its_mass_between_points_of_equal_density(name, indices):
    for index in indices:
        a, b, scale, *_ = draw(name, index)
        d, exact = FAMILIES[name](a + 1.2, b + 1.2, scale)
        mass = [0.95, 0.5, 0.999999, 0.01][index % 4]
        lower, upper = d.hdi(mass)
        rounding = 4 * np.spacing(upper) / (upper - lower)
        held = 1 - mp.exp(exact.log_tails(lower)[0]) - mp.exp(exact.log_tails(upper)[1])
        assert abs(held - mass) < 1e-9 + rounding
        if upper < d.support()[1] * (1 - 1e-9):
            assert abs(exact.logpdf(lower) - exact.logpdf(upper)) < 1e-7 + 100 * rounding


@pytest.mark.parametrize("mass", [0.5, 0.95, 0.9999])
def test_a_large_batch_agrees_with_the_general_method(mass):
    a, b = 10 ** np.random.default_rng(4).uniform(-0.5, 6, (2, 3000))
    for d in rf.Beta(a, b), rf.Gamma(shape=a, rate=b), rf.InverseGamma(shape=a, scale=b).sqrt():
        with np.errstate(all="ignore"):
            lower, upper = highest_density.shortest_interval(d[:100], mass)
        error = np.array(d.hdi(mass))[:, :100] - [lower, upper]
        assert (abs(error) < 1e-8 * (upper - lower)).all()


def test_a_density_with_no_peak_inside():
    assert_allclose(rf.Beta([1, 2], [2, 1]).hdi(0.99), [[0, 0.1], [0.9, 1]])
    assert_allclose(rf.Exponential(rate=2).hdi(0.9), [0, np.log(10) / 2])
    assert rf.Beta([0.3, 0.5, 3], [0.5, 0.3, 1]).mode().tolist() == [0, 1, 1]
    assert rf.StudentT(df=3).exp().mode() == 0


@pytest.mark.parametrize("shape", [0.5, 0.05, 0.999])
def test_a_u_shape_has_two_intervals(shape):
    d = rf.Beta(shape, shape)
    edge = d.ppf(0.4)
    assert_allclose(d.hdr(0.8), [(0, edge), (1 - edge, 1)], rtol=1e-8)
    assert_allclose(d.hdi(0.8), (0, d.ppf(0.8)))


def test_members_with_fewer_intervals_are_padded():
    first, second = rf.Beta([0.5, 3], [0.5, 3]).hdr(0.5)
    assert_allclose(np.array(first)[:, 1], rf.Beta(3, 3).interval(0.5), rtol=1e-8)
    assert np.isnan(second).tolist() == [[False, True], [False, True]]


@pytest.mark.parametrize(("mean", "sd"), [(-1, 0.5), (0.3, 2), (-2, 1e-5), (-0.01, 3)])
def test_the_mode_of_a_logit_normal_solves_its_equation(mean, sd):
    def slope(z):
        return (z - mean) / sd**2 - np.tanh(z / 2)

    z = optimize.brentq(slope, np.sign(mean) * 1e-9, np.sign(mean) * 20, xtol=1e-15)
    d = rf.LogitNormal(mean_logit=mean, sd_logit=sd)
    assert abs(d.mode() - special.expit(z)) < 1e-8 * d.std()


def test_a_batch_too_large_for_one_chunk():
    sd = np.r_[np.full(9000, 0.5), 3]
    d = rf.LogitNormal(mean_logit=0.1, sd_logit=sd)
    region = np.array(d.hdr(0.5))
    assert_allclose(region[:1, :, 17], d[17].hdr(0.5))
    assert_allclose(region[..., -1], d[-1].hdr(0.5))
    assert np.isnan(region[1, :, :-1]).all()
