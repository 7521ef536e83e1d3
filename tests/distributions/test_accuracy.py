"""A seeded sweep against 50-digit arithmetic: shapes from 1e-3 to 1e12, tails down to 1e-300."""

import math
import zlib

import numpy as np
import pytest

import raiffa.distributions as rf
from tests import reference
from tests.reference import mp


class Through:
    """The reference distribution of a map of Z, from its inverse and its slope at z."""

    def __init__(self, exact, inverse, slope):
        self.exact, self.inverse, self.slope = exact, inverse, slope
        self.rising = slope(mp.mpf(0.25)) > 0

    def logpdf(self, x):
        z = self.inverse(mp.mpf(x))
        return self.exact.logpdf(z) - mp.log(abs(self.slope(z)))

    def log_tails(self, x):
        return self.exact.log_tails(self.inverse(mp.mpf(x)))[:: 1 if self.rising else -1]


class Closed:
    """A reference distribution from its density and its two tails."""

    def __init__(self, pdf, cdf, sf):
        self.pdf, self.cdf, self.sf = pdf, cdf, sf

    def logpdf(self, x):
        return mp.log(self.pdf(x))

    def log_tails(self, x):
        cdf, sf = self.cdf(x), self.sf(x)
        return (mp.log(cdf), mp.log1p(-cdf)) if cdf < sf else (mp.log1p(-sf), mp.log(sf))


def linear(exact, scale, shift=0):
    scale = mp.mpf(scale)
    return Through(exact, lambda x: (x - shift) / scale, lambda z: scale)


def power(exact, p):
    p = mp.mpf(p)
    return Through(exact, lambda x: x ** (1 / p), lambda z: p * z ** (p - 1))


def exp(exact):
    return Through(exact, mp.log, mp.exp)


def log(exact):
    return Through(exact, mp.exp, lambda z: 1 / z)


def expit(exact):
    return Through(exact, lambda x: mp.log(x / (1 - x)), lambda z: mp.sech(z / 2) ** 2 / 4)


def gamma(a, rate):
    return linear(reference.Gamma(a), 1 / mp.mpf(rate))


def odds(a, b, scale):
    return linear(exp(reference.Beta(a, b).line), scale)


def lomax_sf(x, a):
    return mp.exp(-a * mp.log1p(x))


def double_lomax(a):
    def sf(x):
        return lomax_sf(x, a) / 2 if x > 0 else 1 - lomax_sf(-x, a) / 2

    return Closed(lambda x: a * lomax_sf(abs(x), mp.mpf(a) + 1) / 2, lambda x: sf(-x), sf)


def uniform_pareto(a):
    a = mp.mpf(a)
    return Closed(
        lambda x: a / (a + 1) / max(x, mp.one) ** (a + 1),
        lambda x: a / (a + 1) * x if x < 1 else 1 - x**-a / (a + 1),
        lambda x: 1 - a / (a + 1) * x if x < 1 else x**-a / (a + 1),
    )


def laplace_sf(x):
    return mp.exp(-x) / 2 if x > 0 else 1 - mp.exp(x) / 2


NORMAL = Closed(mp.npdf, mp.ncdf, lambda x: mp.ncdf(-x))
LAPLACE = Closed(lambda x: mp.exp(-abs(x)) / 2, lambda x: laplace_sf(-x), laplace_sf)
UNIFORM = Closed(lambda x: mp.one, lambda x: x, lambda x: 1 - x)

# Each takes two shapes and a scale, and gives our distribution and the reference.
FAMILIES = {
    "Beta": lambda a, b, s: (rf.Beta(a, b), reference.Beta(a, b)),
    "Beta.logit": lambda a, b, s: (rf.Beta(a, b).logit(), reference.Beta(a, b).line),
    "Beta.log": lambda a, b, s: (
        rf.Beta(a, b).log(),
        Through(
            reference.Beta(a, b).line,
            lambda x: x - mp.log(-mp.expm1(x)),
            lambda z: mp.sigmoid(-z),
        ),
    ),
    "BetaPrime": lambda a, b, s: (rf.BetaPrime(a, b, scale=s), odds(a, b, s)),
    "BetaPrime.sqrt": lambda a, b, s: (
        rf.BetaPrime(a, b, scale=s).sqrt(),
        power(odds(a, b, s), 0.5),
    ),
    "ChiSquared": lambda a, b, s: (rf.ChiSquared(a), gamma(a / 2, 0.5)),
    "DoubleLomax": lambda a, b, s: (rf.DoubleLomax(shape=a, scale=s), linear(double_lomax(a), s)),
    "Exponential": lambda a, b, s: (rf.Exponential(rate=s), gamma(1, s)),
    "Gamma": lambda a, b, s: (rf.Gamma(shape=a, rate=s), gamma(a, s)),
    "Gamma.log": lambda a, b, s: (rf.Gamma(shape=a, rate=s).log(), log(gamma(a, s))),
    "HalfCauchy": lambda a, b, s: (
        rf.HalfCauchy(scale=s),
        linear(power(odds(0.5, 0.5, 1), 0.5), s),
    ),
    "HalfNormal": lambda a, b, s: (rf.HalfNormal(scale=s), linear(power(gamma(0.5, 0.5), 0.5), s)),
    "InverseGamma": lambda a, b, s: (rf.InverseGamma(shape=a, scale=s), power(gamma(a, s), -1)),
    "InverseGamma.sqrt": lambda a, b, s: (
        rf.InverseGamma(shape=a, scale=s).sqrt(),
        power(gamma(a, s), -0.5),
    ),
    "Laplace": lambda a, b, s: (rf.Laplace(location=a, scale=s), linear(LAPLACE, s, a)),
    "LogitNormal": lambda a, b, s: (
        rf.LogitNormal(mean_logit=math.log(s), sd_logit=a**-0.5),
        expit(linear(NORMAL, a**-0.5, math.log(s))),
    ),
    "LogNormal": lambda a, b, s: (
        rf.LogNormal(mean_log=math.log(s), sd_log=a**-0.5),
        exp(linear(NORMAL, a**-0.5, math.log(s))),
    ),
    "Lomax": lambda a, b, s: (rf.Lomax(shape=a, scale=s), odds(1, a, s)),
    "Normal": lambda a, b, s: (rf.Normal(mean=a, sd=s), linear(NORMAL, s, a)),
    "Pareto": lambda a, b, s: (rf.Pareto(shape=a, minimum=s), linear(exp(gamma(1, a)), s)),
    "StudentT": lambda a, b, s: (rf.StudentT(df=a, scale=s), linear(reference.Student(a), s)),
    "Uniform": lambda a, b, s: (rf.Uniform(0, s), linear(UNIFORM, s)),
    "UniformPareto": lambda a, b, s: (
        rf.UniformPareto(shape=a, minimum=s),
        linear(uniform_pareto(a), s),
    ),
}


def log_choose(n, k):
    return mp.loggamma(mp.mpf(n) + 1) - mp.loggamma(mp.mpf(k) + 1) - mp.loggamma(mp.mpf(n) - k + 1)


class Count:
    """A reference count, from its log probability and the logs of its tails."""

    def __init__(self, logpdf, log_tails):
        self.logpdf, self.log_tails = lambda k: logpdf(mp.mpf(k)), lambda k: log_tails(mp.mpf(k))


def binomial(n, p):
    p = mp.mpf(p)
    return Count(
        lambda k: log_choose(n, k) + k * mp.log(p) + (n - k) * mp.log1p(-p),
        lambda k: reference.Beta(k + 1, n - k).log_tails(p)[::-1],
    )


def poisson(mean):
    return Count(
        lambda k: k * mp.log(mean) - mean - mp.loggamma(k + 1),
        lambda k: reference.Gamma(k + 1).log_tails(mean)[::-1],
    )


def negative_binomial(r, mean):
    odds = mp.mpf(r) / mean
    return Count(
        lambda k: log_choose(k + r - 1, k) - r * mp.log1p(1 / odds) - k * mp.log1p(odds),
        lambda k: reference.Beta(r, k + 1).line.log_tails(mp.log(odds)),
    )


def summed(logpdf, last=None):
    """A count whose tails are plain sums. With no `last` value, 50 digits absorb 1 − cdf."""

    def log_tails(k):
        lower = mp.fsum(mp.exp(logpdf(mp.mpf(j))) for j in range(int(k) + 1))
        rest = () if last is None else range(int(k) + 1, int(last) + 1)
        upper = 1 - lower if last is None else mp.fsum(mp.exp(logpdf(mp.mpf(j))) for j in rest)
        return Closed(None, lambda k: lower, lambda k: upper).log_tails(k)

    return Count(logpdf, log_tails)


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(mp.mpf(a) + b)


def beta_binomial(n, a, b):
    return summed(lambda k: log_choose(n, k) + log_beta(k + a, n - k + b) - log_beta(a, b), n)


def beta_negative_binomial(r, a, b):
    r = mp.mpf(r)
    return summed(lambda k: log_choose(k + r - 1, k) + log_beta(r + a, k + b) - log_beta(a, b))


COUNTS = {
    "Binomial": lambda a, b, s: (
        rf.Binomial(trials=math.ceil(a), probability=s / (1 + s)),
        binomial(math.ceil(a), s / (1 + s)),
    ),
    "Poisson": lambda a, b, s: (rf.Poisson(a), poisson(a)),
    "NegativeBinomial": lambda a, b, s: (
        rf.NegativeBinomial(successes=a, mean=b),
        negative_binomial(a, b),
    ),
    "BetaBinomial": lambda a, b, s: (
        rf.BetaBinomial(trials=math.ceil(20 * s**0.12), alpha=a, beta=b),
        beta_binomial(math.ceil(20 * s**0.12), a, b),
    ),
}

QUANTITIES = {
    "log_density": lambda exact, x: exact.logpdf(x),
    "logcdf": lambda exact, x: exact.log_tails(x)[0],
    "logsf": lambda exact, x: exact.log_tails(x)[1],
    "cdf": lambda exact, x: mp.exp(exact.log_tails(x)[0]),
    "sf": lambda exact, x: mp.exp(exact.log_tails(x)[1]),
}


def sweep(few, total):
    """Run a test on the first few seeds by default, and on the rest under the accuracy marker."""
    rest = pytest.param(range(few, total), marks=pytest.mark.accuracy)
    return pytest.mark.parametrize("indices", [range(few), rest], ids=["few", "all"])


def draw(name, index):
    """Two shapes, a scale, a level, and whether the level is that of the upper tail."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), index])
    a, b = 10 ** rng.uniform(-3, rng.choice([3, 12]), 2)
    level = 10 ** -rng.uniform(0.01, rng.choice([1, 12, 300]))
    return float(a), float(b), 10 ** rng.uniform(-9, 9), level, rng.random() < 0.5


def errors(name, index):
    """The error of each method at one drawn point, as a share of what is allowed."""
    family = (FAMILIES | COUNTS)[name]
    *parameters, level, upper = draw(name, index)
    d, exact = family(*parameters)
    x = d.isf(level) if upper else d.ppf(level)
    least, most = d.support()
    if name in COUNTS:
        found = {"quantile": count_quantile_error(exact, x, level, upper, least, most)}
        x = min(x, most - 1)
    else:
        found = {"quantile": quantile_error(exact, x, level, upper, least, most)}
        x = float(np.clip(x, max(least, -1e300), min(most, 1e300)))
        if x in (least, most) or abs(x) < 1e-300:
            return found

    for method, exact in QUANTITIES.items():
        # A count's value and its number of trials are whole, and have no ulp to spare.
        def truth(*inputs, exact=exact):
            return exact(family(*inputs[:3])[1], inputs[3] if name in FAMILIES else x)

        found[method] = reference.error(getattr(d, method)(x), truth, *parameters, x)
    return found


def quantile_error(exact, x, level, upper, least, most):
    """0 if the true quantile is within 1e-10 of x, or ten ulps of the level; otherwise inf."""
    x = float(np.clip(x, -1e307, 1e307))
    reach = max(1e-10 * abs(x), 1e-305)
    for sign in -1, 1:
        near = x + sign * reach
        if least < near < most and abs(near) < 1e307:
            gap = (mp.exp(exact.log_tails(near)[upper]) / level - 1) * (-sign if upper else sign)
            if gap < -2e-15:
                return math.inf
    return 0.0


def count_quantile_error(exact, k, level, upper, least, most):
    """0 if the tail passes the level at k, and otherwise by how many times 1e-10 it misses."""
    sign = -1 if upper else 1
    gaps = [
        side * sign * (mp.exp(exact.log_tails(at)[upper]) / level - 1)
        for side, at in ((1, k - 1), (-1, k))
        if least <= at < most
    ]
    return float(max([0, *gaps]) / 1e-10)


@pytest.mark.parametrize("name", FAMILIES | COUNTS)
@sweep(3, 200)
def test_densities_tails_and_quantiles(name, indices, within):
    for index in indices:
        found = errors(name, index)
        print(draw(name, index), found)
        within("densities, tails and quantiles, share of their allowance", max(found.values()))
