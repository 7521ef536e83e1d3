"""Positive measurements that a fixed function turns into gamma variables of unknown rate."""

import math
from collections.abc import Iterator

from raiffa import distributions
from raiffa._typing import Floats
from raiffa.distributions import POSITIVE, BetaPrime, Distribution, Lomax, Scalar
from raiffa.kernels import GammaKernel
from raiffa.likelihoods.base import RIGHT_CENSORING, Density, Likelihood, constant
from raiffa.likelihoods.sampling import Quantity
from raiffa.sufficient import Count, Products, Row, Rule, Statistic, Statistics, Sum
from raiffa.sufficient.terms import Term, is_constant, log, log1p, times, where

_THETA = {"theta": "(0, inf)"}
# Under a survival of exp(−θ u(x)), these companions change only the sums.
IN_THE_SUMS = (*RIGHT_CENSORING, "entry")


class _TransformedGamma(Likelihood):
    """u(x) ~ Gamma(`order`, rate θ). A subclass gives u, its inverse, and `log_factor`.

    Where the order is 1 and u increases, P(X > x) = exp(−θ u(x)), so a row that is censored on
    the right or enters late keeps the prior conjugate.
    """

    parameters: tuple[str, ...] = ("rate",)
    reference_prior: Distribution | None = distributions.Gamma(shape=0, rate=0)
    inverse_sampling = is_continuous = True
    observation_range = (0.0, math.inf)
    order = 1.0

    def u(self, x: Term) -> Term:
        return x

    def from_u(self, u: Scalar) -> Scalar:
        """The distribution of x, from that of u."""
        return u

    def log_factor(self, x: Term) -> Term:
        """The log of the density, less order × log θ − θ u(x)."""
        return 0.0

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, "more than 0", (row.x > 0) | ((row.x == 0) & (row.observed == 0))

    def statistics(self, row: Row) -> dict[str, Statistic]:
        events, u = row.observed, self.u(row.x)
        if row.has("entry"):
            least = self.observation_range[0]
            u = u - self.u(where(row.entry > least, row.entry, least))
        power = times(self.order, events)
        return {
            "n_events": Count(events),
            "total": Sum(u),
            "scores": Products(times(self.order, power), (power, u), row.square(u)),
        }

    def log_base(self, row: Row) -> Term:
        factor = self.log_factor(row.x)
        if is_constant(factor) and factor == 0:
            return 0.0
        return where(row.observed > 0, factor, 0.0)

    def kernel(self, statistics: Statistics) -> GammaKernel:
        return GammaKernel(self.order * statistics["n_events"], statistics["total"])

    def predictive(self, posterior: distributions.Gamma, /) -> Scalar:
        shape, rate = posterior.parts
        if self.order == 1:
            return self.from_u(Lomax.unchecked(shape=shape, scale=rate))
        return self.from_u(BetaPrime.unchecked(alpha=self.order, beta=shape, scale=rate))

    def sampling(self, theta: Floats, /) -> Scalar:
        return self.from_u(distributions.Gamma.unchecked(shape=self.order, rate=theta))

    def fisher_information(self, theta: Floats) -> Floats:
        return self.order / (theta * theta)


class PowerOfGamma(_TransformedGamma):
    """u(x) = x^power / divisor, so that θ sets the scale of x."""

    power = 1.0
    divisor = 1.0
    allows_dispersion = "Weibull() or LogNormal()"

    def u(self, x: Term) -> Term:
        raised = x if self.power == 1 else x * x if self.power == 2 else x**self.power
        return raised if self.divisor == 1 else raised / self.divisor

    def from_u(self, u: Scalar) -> Scalar:
        return u if self.power == self.divisor == 1 else (self.divisor * u) ** (1 / self.power)

    def log_factor(self, x: Term) -> Term:
        scaling = self.order * math.log(self.divisor)
        log_constant = math.log(abs(self.power)) - scaling - math.lgamma(self.order)
        exponent = self.order * self.power - 1
        return log_constant + exponent * log(x) if exponent else log_constant

    def expectation(self, theta: Quantity) -> Quantity:
        at_unit_rate = self.sampling(1.0).mean()
        if at_unit_rate == math.inf:
            return super().expectation(theta)
        return at_unit_rate * theta ** (-1 / self.power)


class Exponential(PowerOfGamma):
    """Waiting times, at a constant rate.

    >>> rf.fit(lk.Exponential(), [2, 3, 10], censored=[False, False, True]).posterior
    Gamma(shape=2, rate=15)
    """

    companions = IN_THE_SUMS
    mean_range = (0.0, math.inf)
    density = Density("theta * exp(-theta*x)", "(0, inf)", _THETA)

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, "0 or more", row.x >= 0


class Rayleigh(PowerOfGamma):
    """The length of a normal vector in the plane, with density θ x exp(−θx²/2).

    >>> rf.fit(lk.Rayleigh(), [1, 2, 3]).posterior
    Gamma(shape=3, rate=7)
    """

    parameters = ("precision",)
    companions = IN_THE_SUMS
    power = divisor = 2.0
    density = Density("theta * x * exp(-theta*x**2/2)", "(0, inf)", _THETA)


class Maxwell(PowerOfGamma):
    """The length of a normal vector in space, with density √(2/π) θ^1.5 x² exp(−θx²/2).

    >>> rf.fit(lk.Maxwell(), [1, 2, 3]).posterior
    Gamma(shape=4.5, rate=7)
    """

    parameters = ("precision",)
    order = 1.5
    power = divisor = 2.0
    density = Density("sqrt(2/pi) * theta**(3/2) * x**2 * exp(-theta*x**2/2)", "(0, inf)", _THETA)


class InverseGamma(PowerOfGamma):
    """Inverse gamma measurements of known shape.

    >>> rf.fit(lk.InverseGamma(shape=2.5), [1, 2]).posterior
    Gamma(shape=5, rate=1.5)
    """

    parameters = ("scale",)
    power = -1.0

    def __init__(self, *, shape: float | None = None) -> None:
        self.order = constant(POSITIVE, "shape", shape)
        self.known = {"shape": self.order}

    @property
    def density(self) -> Density:
        text = "theta**k * x**(-k - 1) * exp(-theta/x) / gamma(k)"
        return Density(text, "(0, inf)", _THETA, {"k": self.order})


class Pareto(_TransformedGamma):
    """Sizes above a known minimum, with survival (minimum / x)^shape.

    >>> rf.fit(lk.Pareto(minimum=1), np.exp([1, 2])).posterior
    Gamma(shape=2, rate=3)
    """

    parameters = ("shape",)
    companions = IN_THE_SUMS

    def __init__(self, *, minimum: float | None = None) -> None:
        self.minimum = constant(POSITIVE, "minimum", minimum)
        self.known, self.observation_range = {"minimum": self.minimum}, (self.minimum, math.inf)

    @property
    def density(self) -> Density:
        return Density("theta * m**theta / x**(theta + 1)", "[m, inf)", _THETA, {"m": self.minimum})

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, f"at least the minimum, {self.minimum:.15g}", row.x >= self.minimum

    def u(self, x: Term) -> Term:
        return log1p((x - self.minimum) / self.minimum)

    def from_u(self, u: Scalar) -> Scalar:
        return self.minimum * u.exp()

    def log_factor(self, x: Term) -> Term:
        return -1.0 * log(x)
