"""The models on a grid, written again with SciPy's distributions, and integrated by brute force."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from scipy import special, stats

import raiffa as rf
from raiffa import likelihoods as lk

POSITIVE, REAL = "(0, inf)", "(-inf, inf)"
SHAPE, SIZE = rf.Gamma(shape=8, rate=4), rf.LogNormal(mean_log=1, sd_log=0.5)
CENTRE, SLOPE = rf.Normal(mean=0.5, sd=1), rf.Normal(mean=0, sd=0.5)
VARIANCE = rf.InverseGamma(shape=6, scale=4)


class Model(NamedTuple):
    """`twin(*parameters, **conditions)` is SciPy's distribution of one observation."""

    build: Callable
    priors: dict
    twin: Callable
    conditions: tuple = ()

    @property
    def likelihood(self):
        return self.build()

    def simulate(self, theta, size, rng):
        """Arguments for `fit`. Measurements are exact, censored in every way, or enter late."""
        choices = {
            "trials": rng.integers(1, 15, size).astype(float),
            "exposure": rng.uniform(0.5, 2, size),
            "dose": rng.uniform(-1.5, 1.5, size),
        }
        given = {name: choices[name] for name in self.conditions}
        d = self.twin(*theta, **given)
        if hasattr(d, "logpmf"):
            return {"values": d.rvs(size, random_state=rng).astype(float), **given}
        # The ages of entry and of inspection are chosen without regard to the parameters.
        least = -np.inf if np.min(d.support()[0]) < 0 else 0.0
        kind, age = rng.integers(0, 4, size), rng.uniform(0.5, 4, size)
        entry = np.where(kind == 3, age / 8, max(least, -1e6))
        x = d.isf(d.sf(entry) * rng.random(size))
        lower = np.select([kind == 1, kind == 2], [np.minimum(x, age), np.floor(x)], x)
        upper = np.select([(kind == 1) & (x > age), kind == 2], [np.inf, np.floor(x) + 1], x)
        lower = np.where((kind == 2) & (upper <= 1), least, lower)
        upper = np.where((kind == 2) & (upper <= 1), 1.0, upper)
        entry = np.where(lower == -np.inf, np.nan, entry)
        keep = {"values": np.where(lower == -np.inf, -1e6, lower), "upper": upper}
        return keep | {"entry": np.nan_to_num(entry, nan=-1e6), **given}

    def fit(self, rows, **options):
        arguments = dict(rows)
        if "dose" in arguments:
            arguments["predictors"] = {"dose": arguments.pop("dose")}
        return rf.fit(self.likelihood, **arguments, **{"prior": self.priors, **options})

    def log_likelihood(self, rows, theta):
        """At parameters that broadcast against each other."""
        total = 0.0
        for i, x in enumerate(rows["values"]):
            d = self.twin(*theta, **{name: rows[name][i] for name in self.conditions})
            if "upper" not in rows:
                total = total + d.logpmf(x)
                continue
            upper = rows["upper"][i]
            if upper == x:
                total = total + d.logpdf(x)
            else:
                above = d.sf(x)
                total = total + np.log(
                    np.where(above < 0.5, above - d.sf(upper), d.cdf(upper) - d.cdf(x))
                )
            total = total - d.logsf(rows["entry"][i])
        return np.where(np.isfinite(total), total, -np.inf)

    @np.errstate(all="ignore")
    def log_integral(self, rows, first_below=None):
        """log ∫ likelihood × prior, by a product of Gauss rules in each prior's normal score."""
        axes, log_weights, nodes = [], 0.0, (300, 140, 160)[len(self.priors) - 1]
        for j, prior in enumerate(self.priors.values()):
            end = 6.5 if j or first_below is None else special.ndtri(prior.cdf(first_below))
            t, weights = special.roots_legendre(nodes)
            z, width = -6.5 + (end + 6.5) * (t + 1) / 2, (end + 6.5) / 2
            values = np.where(z < 0, prior.ppf(special.ndtr(z)), prior.isf(special.ndtr(-z)))
            shape = (-1, *[1] * (len(self.priors) - 1 - j))
            axes.append(values.reshape(shape))
            log_weights = log_weights + (np.log(weights * width) + stats.norm.logpdf(z)).reshape(
                shape
            )
        return special.logsumexp(self.log_likelihood(rows, axes) + log_weights)


def typed(density, support, **learn):
    return lambda: rf.derive(density, support=support, learn=learn).likelihood


def weibull(shape, scale):
    return stats.weibull_min(shape, scale=scale)


def log_logistic(shape, scale):
    return stats.fisk(shape, scale=scale)


def log_normal(mean, variance):
    return stats.lognorm(np.sqrt(variance), scale=np.exp(mean))


def negative_binomial(rate, shape, exposure):
    return stats.nbinom(shape, shape / (shape + rate * exposure))


def beta_binomial(probability, strength, trials):
    return stats.betabinom(np.int64(trials), probability * strength, (1 - probability) * strength)


LINE = {"intercept": CENTRE, "dose": SLOPE}
MODELS = {
    "Weibull": Model(lk.Weibull, {"shape": SHAPE, "scale": SIZE}, weibull),
    "LogLogistic": Model(lk.LogLogistic, {"shape": SHAPE, "scale": SIZE}, log_logistic),
    "Gamma": Model(
        lk.Gamma, {"shape": SHAPE, "rate": 3 / SIZE}, lambda k, rate: stats.gamma(k, scale=1 / rate)
    ),
    "LogNormal": Model(lk.LogNormal, {"mean_log": CENTRE, "variance_log": VARIANCE}, log_normal),
    "Normal": Model(
        lk.Normal, {"mean": CENTRE, "variance": VARIANCE}, lambda m, v: stats.norm(m, np.sqrt(v))
    ),
    "StudentT": Model(
        lambda: lk.StudentT(df=4),
        {"location": CENTRE, "scale": SHAPE},
        lambda location, scale: stats.t(4, location, scale),
    ),
    "Exponential": Model(lk.Exponential, {"rate": 1 / SIZE}, lambda r: stats.expon(scale=1 / r)),
    "Maxwell": Model(lk.Maxwell, {"precision": 1 / SIZE}, lambda p: stats.maxwell(scale=p**-0.5)),
    "Laplace": Model(
        lambda: lk.Laplace(location=1), {"scale": SIZE}, lambda scale: stats.laplace(1, scale)
    ),
    "NegativeBinomial": Model(
        lk.NegativeBinomial, {"rate": SIZE, "shape": SHAPE}, negative_binomial, ("exposure",)
    ),
    "BetaBinomial": Model(
        lk.BetaBinomial,
        {"probability": rf.Beta(3, 5), "strength": 2 * SIZE},
        beta_binomial,
        ("trials",),
    ),
    "Bernoulli regression": Model(
        lk.Bernoulli,
        LINE,
        lambda a, b, dose: stats.bernoulli(special.expit(a + b * dose)),
        ("dose",),
    ),
    "Binomial regression": Model(
        lk.Binomial,
        LINE,
        lambda a, b, dose, trials: stats.binom(np.int64(trials), special.expit(a + b * dose)),
        ("dose", "trials"),
    ),
    "Poisson regression": Model(
        lk.Poisson,
        LINE,
        lambda a, b, dose, exposure: stats.poisson(exposure * np.exp(a + b * dose)),
        ("dose", "exposure"),
    ),
    "regression of a known Weibull shape": Model(
        lambda: lk.Weibull(shape=1.5),
        LINE,
        lambda a, b, dose: weibull(1.5, np.exp(a + b * dose)),
        ("dose",),
    ),
    "typed Gompertz": Model(
        typed("a * exp(b*x) * exp(-a * (exp(b*x) - 1) / b)", POSITIVE, a=POSITIVE, b=POSITIVE),
        {"a": 0.5 / SIZE, "b": SHAPE / 8},
        lambda a, b: stats.gompertz(a / b, scale=1 / b),
    ),
}
# These take longer, so only `make accuracy` runs them.
SLOW_MODELS = {
    "Weibull regression": Model(
        lk.Weibull,
        LINE | {"shape": SHAPE},
        lambda a, b, shape, dose: weibull(shape, np.exp(a + b * dose)),
        ("dose",),
    ),
    "LogLogistic regression": Model(
        lk.LogLogistic,
        LINE | {"shape": SHAPE},
        lambda a, b, shape, dose: log_logistic(shape, np.exp(a + b * dose)),
        ("dose",),
    ),
    "LogNormal regression": Model(
        lk.LogNormal,
        LINE | {"variance_log": VARIANCE},
        lambda a, b, variance, dose: log_normal(a + b * dose, variance),
        ("dose",),
    ),
    "NegativeBinomial regression": Model(
        lk.NegativeBinomial,
        LINE | {"shape": SHAPE},
        lambda a, b, shape, dose, exposure: negative_binomial(
            np.exp(a + b * dose), shape, exposure
        ),
        ("dose", "exposure"),
    ),
    "typed inverse Gaussian": Model(
        typed("sqrt(l/(2*pi*x^3)) * exp(-l*(x-m)^2/(2*m^2*x))", POSITIVE, m=POSITIVE, l=POSITIVE),
        {"m": SIZE, "l": 2 * SHAPE},
        lambda mean, shape: stats.invgauss(mean / shape, scale=shape),
    ),
}

each_model = pytest.mark.parametrize(
    "model",
    [
        *(pytest.param(model, id=name) for name, model in MODELS.items()),
        *(pytest.param(m, id=name, marks=pytest.mark.accuracy) for name, m in SLOW_MODELS.items()),
    ],
)
