"""Counts of events, from which a rate is learned."""

from collections.abc import Iterator
from math import inf

import numpy as np

from raiffa import distributions
from raiffa._typing import Array, Floats
from raiffa.distributions import NONNEGATIVE, Gamma, NegativeBinomial, Scalar
from raiffa.kernels import GammaKernel
from raiffa.kernels.rows import Given, Rows
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.base import Density, Likelihood, Link
from raiffa.likelihoods.sampling import Quantity
from raiffa.numerics.counts import poisson_logpmf
from raiffa.sufficient import Count, Products, Row, Rule, Statistic, Statistics, Sum
from raiffa.sufficient.rows import COUNT
from raiffa.sufficient.terms import Term, indicator, is_count, log, log_gamma


class Poisson(Likelihood):
    """The number of events in an `exposure` (1 if not given), at a constant rate.

    >>> rf.fit(lk.Poisson(), [5, 1], exposure=[94, 16], prior=rf.Gamma(shape=2, rate=1)).posterior
    Gamma(shape=8, rate=111)
    """

    parameters = ("rate",)
    companions = ("exposure",)
    reference_prior = Gamma(shape=0.5, rate=0)
    allows_dispersion = "NegativeBinomial()"
    mean_range = observation_range = (0.0, inf)
    link = Link("rate")
    density = Density("theta**x * exp(-theta) / factorial(x)", "{0, 1, ...}", {"theta": "(0, inf)"})

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, COUNT, is_count(row.x)
        yield row.x, "0 where there is no exposure", (row.x == 0) | (row.exposure > 0)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        squares = row.square(row.x), (row.x, row.exposure), (row.exposure, row.exposure)
        return {
            "n": Count(indicator(row.exposure > 0)),
            "count": Count(row.x),
            "exposure": Sum(row.exposure),
            "scores": Products(*squares),
        }

    def log_base(self, row: Row) -> Term:
        return row.x * log(_positive(row.exposure)) - log_gamma(row.x + 1.0)

    def kernel(self, statistics: Statistics) -> GammaKernel:
        return GammaKernel(statistics["count"], statistics["exposure"])

    def log_density(self, x: Floats, theta: Theta, given: Given) -> Floats:
        """The log pmf at a mean near x, plus the log ratio to it, so large counts cannot cancel."""
        near = np.maximum(x, 1.0)
        excess = theta.log("rate") + np.log(given.get("exposure", 1.0) / near)
        return x * excess - near * np.expm1(excess) + poisson_logpmf(x, near)

    def link_bounds(self, data: Rows) -> tuple[Array, Array]:
        counts = data.all.x
        log_rate = np.log((counts + 0.5) / data.all.given["exposure"])
        return np.where(counts > 0, log_rate, -inf), log_rate

    def predictive(self, posterior: Gamma, /, exposure: Floats = 1.0) -> NegativeBinomial:
        shape, rate = posterior.parts
        mean = shape * NONNEGATIVE("exposure", exposure) / rate
        return NegativeBinomial.unchecked(successes=shape, mean=mean)

    def sampling(self, theta: Floats, /, exposure: Floats = 1.0) -> Scalar:
        return distributions.Poisson.unchecked(mean=theta * NONNEGATIVE("exposure", exposure))

    def expectation(self, theta: Quantity) -> Quantity:
        return theta

    def fisher_information(self, theta: Floats) -> Floats:
        return 1 / theta

    def as_one_row(self, n: Floats) -> tuple[Likelihood, dict[str, Floats]]:
        return self, {"exposure": n}

    def totals(self, statistics: Statistics) -> dict[str, Floats]:
        return {"total": statistics["count"], "exposure": statistics["exposure"]}


def _positive(exposure: Term) -> Term:
    """1 in place of 0, where the count is 0 and the exposure must drop out."""
    return exposure + (1.0 - indicator(exposure > 0))
