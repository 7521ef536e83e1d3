"""Hierarchies by brute force: a dense product grid, written from the textbook densities.

It shares no code with raiffa. The spread runs over equal steps of its logarithm. The location runs
over Gauss-Legendre panels that shrink towards each point at which a cdf is asked, where the
integrand becomes a step as the spread vanishes.
"""

from typing import NamedTuple

import numpy as np
from scipy import special, stats


def panels(cuts, nodes=10):
    """The nodes and weights of a composite Gauss-Legendre rule."""
    x, w = np.polynomial.legendre.leggauss(nodes)
    cuts = np.unique(cuts)
    half = np.diff(cuts)[:, None] / 2
    return (cuts[:-1, None] + half * (1 + x)).ravel(), (half * w).ravel()


class Case(NamedTuple):
    """A hierarchy in coordinates u (the location, on the line) and v (the log of the spread).

    `given(u, v, *statistics)` is a group's log evidence and its frozen posterior, `to_line` takes
    θ to u, and the cuts bound the panels.
    """

    log_prior: object
    given: object
    to_line: object
    groups: list
    u_cuts: np.ndarray
    v_cuts: np.ndarray

    def grid(self, u_cuts=(), v_cuts=()):
        """u, v, the log evidence and the weight of each node."""
        inside = [
            np.clip(more, min(own), max(own))
            for own, more in ((self.u_cuts, u_cuts), (self.v_cuts, v_cuts))
        ]
        u, du = panels([*self.u_cuts, *inside[0]])
        v, dv = panels([*self.v_cuts, *inside[1]])
        u = u[:, None]
        logs = self.log_prior(u, v) + np.log(du[:, None] * dv)
        for group in self.groups:
            logs = logs + self.given(u, v, *group)[0]
        total = special.logsumexp(logs)
        return u, v, total, np.exp(logs - total)

    def moments(self, group):
        u, v, _, weights = self.grid()
        d = self.given(u, v, *group)[1]
        mean = (weights * d.mean()).sum()
        return mean, np.sqrt((weights * (d.var() + (d.mean() - mean) ** 2)).sum())

    def cdf(self, group, theta):
        reach = np.ptp(self.u_cuts) / len(self.u_cuts) * 3.0 ** -np.arange(8)
        u, v, _, weights = self.grid(self.to_line(theta) + np.r_[-reach, 0, reach])
        u, v, held = *np.broadcast_arrays(u, v), weights > 1e-15
        return weights[held] @ self.given(u[held], v[held], *group)[1].cdf(theta)

    def location_cdf(self, at):
        u, _, _, weights = self.grid(u_cuts=[at])
        return (weights * (u < at)).sum()

    def spread_cdf(self, at):
        _, v, _, weights = self.grid(v_cuts=[at])
        return (weights * (v < at)).sum()


class Frozen(NamedTuple):
    """Just enough of a frozen distribution, without SciPy's overhead."""

    first: np.ndarray
    second: np.ndarray
    cdf: object

    def mean(self):
        return self.first

    def var(self):
        return self.second


def rising(a, k):
    """log a (a + 1) ... (a + k − 1), for a whole k."""
    return sum(np.log(a + j) for j in range(k))


def beta_binomial(u, v, k=0, n=0):
    """u is the logit of the mean, and v the log of the strength."""
    a, b = np.exp(v) * special.expit(u), np.exp(v) * special.expit(-u)
    evidence = np.log(special.comb(n, k)) + rising(a, k) + rising(b, n - k) - rising(np.exp(v), n)
    a, b = a + k, b + (n - k)
    variance = a * b / (a + b) ** 2 / (a + b + 1)
    return evidence, Frozen(a / (a + b), variance, lambda x: special.betainc(a, b, x))


def gamma_poisson(u, v, k=0, exposure=0.0):
    """u is the log of the mean, and v that of the shape."""
    shape, rate = np.exp(v), np.exp(v - u)
    evidence = rising(shape, k) - special.gammaln(k + 1) - shape * np.log1p(exposure / rate)
    evidence = evidence + special.xlogy(k, exposure / (rate + exposure))
    shape, rate = shape + k, rate + exposure
    return evidence, Frozen(
        shape / rate, shape / rate**2, lambda x: special.gammainc(shape, rate * x)
    )


def normal_normal(u, v, y=0.0, se=1e100):
    """u is the mean, and v the log of the sd."""
    variance = 1 / (np.exp(-2 * v) + se**-2)
    mean = variance * (u * np.exp(-2 * v) + y / se**2)
    evidence = stats.norm.logpdf(y, u, np.hypot(se, np.exp(v)))
    return evidence, Frozen(mean, variance, lambda x: special.ndtr((x - mean) / np.sqrt(variance)))


def linked(kernel, back, to_line):
    """`given` for z ~ Normal(u, exp(v)), a log likelihood `kernel` and θ = back(z)."""

    def given(u, v, *statistics):
        s, ds = panels(np.linspace(-9, 9, 13))
        u, sd = np.asarray(u)[..., None], np.exp(v)[..., None]

        def masses(s, ds):
            return np.exp(kernel(u + sd * s, *statistics) - s * s / 2) * ds / np.sqrt(2 * np.pi)

        def cdf(theta):
            share = (np.clip((to_line(theta) - u) / sd, -9, 9) + 9) / 18
            return masses(share * (s + 9) - 9, share * ds).sum(axis=-1) / total

        held, theta = masses(s, ds), back(u + sd * s)
        total = held.sum(axis=-1) + 1e-300
        mean = (held * theta).sum(axis=-1) / total
        variance = (held * (theta - mean[..., None]) ** 2).sum(axis=-1) / total
        return np.log(total), Frozen(mean, variance, cdf)

    return given


def _binomial(z, k=0, n=0):
    return np.log(special.comb(n, k)) + k * z - n * np.logaddexp(0, z)


def _poisson(z, k=0, exposure=0.0):
    return special.xlogy(k, exposure) + k * z - exposure * np.exp(z) - special.gammaln(k + 1)


logit_binomial = linked(_binomial, special.expit, special.logit)
log_poisson = linked(_poisson, np.exp, np.log)


def on_logs(d):
    """The log density of log X, for a frozen SciPy distribution of X."""
    return lambda v: d.logpdf(np.exp(v)) + v


def on_logits(a, b):
    """The log density of the logit of a Beta(a, b) variable."""
    return lambda u: a * special.log_expit(u) + b * special.log_expit(-u) - special.betaln(a, b)
