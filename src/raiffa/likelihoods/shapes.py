"""Gamma and beta measurements. An unknown shape has no named conjugate prior."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from raiffa import distributions
from raiffa._typing import Floats
from raiffa.distributions import POSITIVE, Distribution, Scalar, componentwise
from raiffa.errors import InputError
from raiffa.kernels import Kernel
from raiffa.kernels.base import as_scalar
from raiffa.likelihoods.base import Density, Likelihood, constant
from raiffa.likelihoods.lifetimes import PowerOfGamma
from raiffa.likelihoods.sampling import Quantity
from raiffa.sufficient import Products, Row, Rule, Statistic, Statistics, Sum
from raiffa.sufficient.terms import Term, log, log1p

# Their kernels need quadrature, so they are imported on first use.
if TYPE_CHECKING:
    from raiffa.kernels.pairs import NaturalPair

_POSITIVE_REALS = "(0, inf)"
_GAMMA = "theta**k * x**(k - 1) * exp(-theta*x) / gamma(k)"


class Gamma(Likelihood):
    """Gamma measurements. Give the `shape`, or the `rate`, or neither.

    An unknown shape has no reference prior: give `PseudoObservations` or, with the rate known, any
    scalar prior.

    >>> rf.fit(lk.Gamma(shape=2.5), [1, 2]).posterior
    Gamma(shape=5, rate=3)
    >>> fit = rf.fit(lk.Gamma(), [1.4, 2.3, 6.9, 3.1], prior=rf.PseudoObservations([1, 4]))
    >>> np.round(fit.marginal("shape").interval(), 3)
    array([1.244, 8.045])
    """

    is_continuous, observation_range = True, (0.0, math.inf)

    def __new__(cls, **known: object) -> "Gamma":
        if known.get("shape") is not None:
            return super().__new__(_KnownShape)
        return super().__new__(_UnknownShapeAndRate if known.get("rate") is None else _KnownRate)

    def __init__(self, *, shape: float | None = None, rate: float | None = None) -> None:
        if shape is not None and rate is not None:
            raise InputError("what you give is known and the rest is learned: give only one")
        if shape is not None:
            self.order = constant(POSITIVE, "shape", shape)
            self.known = {"shape": self.order}
        if rate is not None:
            self.rate = constant(POSITIVE, "rate", rate)
            self.known = {"rate": self.rate}

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, "more than 0", row.x > 0


class _KnownShape(Gamma, PowerOfGamma):
    mean_range = (0.0, math.inf)
    allows_dispersion = "Gamma()"

    @property
    def density(self) -> Density:
        return Density(_GAMMA, _POSITIVE_REALS, {"theta": _POSITIVE_REALS}, {"k": self.order})


class _KnownRate(Gamma):
    parameters = ("shape",)
    allows_dispersion = "Gamma()"

    @property
    def density(self) -> Density:
        return Density(_GAMMA, _POSITIVE_REALS, {"k": _POSITIVE_REALS}, {"theta": self.rate})

    def statistics(self, row: Row) -> dict[str, Statistic]:
        logs = log(self.rate * row.x)
        return {"logs": Sum(logs), "scores": Products.of(logs)}

    def log_base(self, row: Row) -> Term:
        return -self.rate * row.x - log(row.x)

    def kernel(self, statistics: Statistics) -> Kernel:
        from raiffa.kernels.shapes import ShapeKernel

        return ShapeKernel(self, statistics["n"], statistics["logs"])

    def sampling(self, theta: Floats, /) -> distributions.Gamma:
        return distributions.Gamma.unchecked(shape=theta, rate=self.rate)

    def expectation(self, theta: Quantity) -> Quantity:
        return theta / self.rate


class _UnknownShapeAndRate(Gamma):
    parameters = ("shape", "rate")
    density = Density(_GAMMA, _POSITIVE_REALS, {"k": _POSITIVE_REALS, "theta": _POSITIVE_REALS})

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"total": Sum(row.x), "logs": Sum(log(row.x))}

    def log_base(self, row: Row) -> Term:
        return -1.0 * log(row.x)

    def kernel(self, statistics: Statistics) -> Kernel:
        from raiffa.kernels.shapes import ShapeRateKernel

        return ShapeRateKernel(self, *(statistics[k] for k in ("n", "total", "logs")))

    def predictive(self, posterior: "NaturalPair", /) -> Scalar:
        return posterior.kernel.predictive(posterior)

    def expectation(self, theta: "NaturalPair | distributions.Mixture") -> Scalar:
        return _expected_value(theta)


class Beta(Likelihood):
    """Proportions, strictly between 0 and 1. There is no reference prior: give
    `PseudoObservations`.

    >>> fit = rf.fit(lk.Beta(), [0.2, 0.35, 0.3, 0.15], prior=rf.PseudoObservations([0.1, 0.5]))
    >>> round(fit.marginal("alpha").median(), 3)
    3.847
    """

    parameters = ("alpha", "beta")
    is_continuous, observation_range = True, (0.0, 1.0)
    density = Density(
        "x**(a - 1) * (1 - x)**(b - 1) / beta(a, b)",
        "(0, 1)",
        {"a": _POSITIVE_REALS, "b": _POSITIVE_REALS},
    )

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, "more than 0 and less than 1", (row.x > 0) & (row.x < 1)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"logs": Sum(log(row.x)), "other_logs": Sum(log1p(-1.0 * row.x))}

    def log_base(self, row: Row) -> Term:
        return -1.0 * log(row.x * (1.0 - row.x))

    def kernel(self, statistics: Statistics) -> Kernel:
        from raiffa.kernels.shapes import BetaShapesKernel

        totals = (statistics[name] for name in ("n", "logs", "other_logs"))
        return BetaShapesKernel(self, *totals)

    def predictive(self, posterior: "NaturalPair", /) -> Scalar:
        return posterior.kernel.predictive(posterior)

    def expectation(self, theta: "NaturalPair | distributions.Mixture") -> Scalar:
        return _expected_value(theta)


def _expected_value(posterior: "NaturalPair | distributions.Mixture") -> Scalar:
    """The posterior of the expected value of one observation, which the kernel knows."""
    from raiffa.kernels.pairs import NaturalPair

    def of_component(joint: Distribution) -> Scalar:
        assert isinstance(joint, NaturalPair)
        return joint.kernel.expectation(joint)

    return as_scalar(componentwise(posterior, of_component))
