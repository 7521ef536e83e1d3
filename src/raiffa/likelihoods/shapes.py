"""Gamma and beta measurements. An unknown shape has no named conjugate prior."""

import math
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from raiffa import distributions as laws
from raiffa._typing import Floats
from raiffa.distributions import POSITIVE, componentwise
from raiffa.errors import InputError
from raiffa.likelihoods.base import Density, Likelihood, constant
from raiffa.likelihoods.lifetimes import PowerOfGamma
from raiffa.sufficient import Row, Rule, Statistic, Statistics, Sum
from raiffa.sufficient.terms import Term, log, log1p

_HALF_LINE = "(0, inf)"
_GAMMA = "theta**k * x**(k - 1) * exp(-theta*x) / gamma(k)"


def _kernels() -> ModuleType:
    """They bring quadrature with them, so they load on first use."""
    from raiffa.kernels import shapes

    return shapes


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

    def __new__(cls, **known: Any) -> "Gamma":
        if known.get("shape") is not None:
            return super().__new__(_KnownShape)
        return super().__new__(_NothingKnown if known.get("rate") is None else _KnownRate)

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

    @property
    def density(self) -> Density:
        return Density(_GAMMA, _HALF_LINE, {"theta": _HALF_LINE}, {"k": self.order})


class _KnownRate(Gamma):
    parameters = ("shape",)

    @property
    def density(self) -> Density:
        return Density(_GAMMA, _HALF_LINE, {"k": _HALF_LINE}, {"theta": self.rate})

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"logs": Sum(log(self.rate * row.x))}

    def log_base(self, row: Row) -> Term:
        return -self.rate * row.x - log(row.x)

    def kernel(self, statistics: Statistics) -> Any:
        return _kernels().ShapeKernel(self, statistics["n"], statistics["logs"])

    def sampling(self, theta: Floats, /) -> laws.Gamma:
        return laws.Gamma.unchecked(shape=theta, rate=self.rate)

    def expectation(self, theta: Any) -> Any:
        return theta / self.rate


class _NothingKnown(Gamma):
    parameters = ("shape", "rate")
    density = Density(_GAMMA, _HALF_LINE, {"k": _HALF_LINE, "theta": _HALF_LINE})

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"total": Sum(row.x), "logs": Sum(log(row.x))}

    def log_base(self, row: Row) -> Term:
        return -1.0 * log(row.x)

    def kernel(self, statistics: Statistics) -> Any:
        return _kernels().ShapeRateKernel(self, *(statistics[k] for k in ("n", "total", "logs")))

    def predictive(self, posterior: Any, /) -> Any:
        return posterior.kernel.predictive(posterior)

    def expectation(self, theta: Any) -> Any:
        return componentwise(theta, lambda law: law.kernel.expectation(law))


class Beta(Likelihood):
    """Proportions, strictly between 0 and 1. There is no reference prior: give
    `PseudoObservations`.

    >>> fit = rf.fit(lk.Beta(), [0.2, 0.35, 0.3, 0.15], prior=rf.PseudoObservations([0.1, 0.5]))
    >>> round(fit.marginal("alpha").median(), 3)
    3.847
    """

    parameters = ("alpha", "beta")
    density = Density(
        "x**(a - 1) * (1 - x)**(b - 1) / beta(a, b)", "(0, 1)", {"a": _HALF_LINE, "b": _HALF_LINE}
    )

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, "more than 0 and less than 1", (row.x > 0) & (row.x < 1)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"logs": Sum(log(row.x)), "other_logs": Sum(log1p(-1.0 * row.x))}

    def log_base(self, row: Row) -> Term:
        return -1.0 * log(row.x * (1.0 - row.x))

    def kernel(self, statistics: Statistics) -> Any:
        totals = (statistics[name] for name in ("n", "logs", "other_logs"))
        return _kernels().BetaShapesKernel(self, *totals)

    def predictive(self, posterior: Any, /) -> Any:
        return posterior.averaged(lambda a, b: laws.Beta.unchecked(alpha=a, beta=b))

    def expectation(self, theta: Any) -> Any:
        return componentwise(theta, lambda law: law.kernel.expectation())
