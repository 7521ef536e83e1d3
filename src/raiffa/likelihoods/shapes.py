"""Gamma and beta measurements. An unknown shape has no named conjugate prior."""

import math
from collections.abc import Iterator
from types import MappingProxyType
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from scipy import special

from raiffa import distributions
from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import POSITIVE, Affine, Continuous, Exp, Flat, Scalar, Transformed
from raiffa.errors import InputError
from raiffa.kernels import Kernel
from raiffa.kernels.rows import Given
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods.base import Density, Likelihood, constant
from raiffa.likelihoods.grid import SCALE_PRIOR, SHAPE_PRIOR, GammaForm, GridModel, Priors
from raiffa.likelihoods.lifetimes import PowerOfGamma
from raiffa.likelihoods.sampling import Quantity
from raiffa.numerics import gamma
from raiffa.sufficient import Products, Row, Rule, Statistic, Statistics, Sum
from raiffa.sufficient.terms import Term, log, log1p

# Their kernels need quadrature, so they are imported on first use.
if TYPE_CHECKING:
    from raiffa.inference.grid.natural import NaturalPair
    from raiffa.kernels.natural import PairKernel
    from raiffa.kernels.shapes import BetaShapesKernel, ShapeRateKernel  # noqa: F401

_Pair = TypeVar("_Pair", bound="PairKernel")

_POSITIVE_REALS = "(0, inf)"
_GAMMA = "theta**k * x**(k - 1) * exp(-theta*x) / gamma(k)"


class Gamma(Likelihood):
    """Gamma measurements. Give the `shape`, or the `rate`, or neither.

    With both unknown, the default priors are LogNormal(0, 1) on the shape and 1 / rate. With the
    rate known there is none: give any scalar prior. `PseudoObservations` will do for either.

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


class _TwoPositive(GridModel[_Pair]):
    """Two positive parameters with sufficient statistics, and so a natural conjugate too."""

    def predictive(self, posterior: "NaturalPair", /) -> Scalar:
        return posterior.predictive()

    def exact_counts(self, data: _Pair) -> Floats:
        return data.totals[0]

    def improper(self, data: _Pair, priors: Priors) -> Iterator[tuple[Flags, str]]:
        flat = [name for name, prior in priors.items() if not prior.is_proper]
        if flat:
            yield data.totals[0] == 0, f"there are no rows: give a proper prior for {flat}"
        if len(flat) == len(priors):
            yield ~np.asarray(data.is_integrable()), "the values are all equal: give proper priors"


class _UnknownShapeAndRate(Gamma, _TwoPositive["ShapeRateKernel"]):
    parameters = ("shape", "rate")
    ranges = dict.fromkeys(parameters, (0.0, math.inf))
    default_priors = MappingProxyType({"shape": SHAPE_PRIOR, "rate": SCALE_PRIOR})
    locations = ("rate",)
    density = Density(_GAMMA, _POSITIVE_REALS, {"k": _POSITIVE_REALS, "theta": _POSITIVE_REALS})

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"total": Sum(row.x), "logs": Sum(log(row.x))}

    def log_base(self, row: Row) -> Term:
        return -1.0 * log(row.x)

    def kernel(self, statistics: Statistics) -> Kernel:
        from raiffa.kernels.shapes import ShapeRateKernel

        return ShapeRateKernel(self, *(statistics[k] for k in ("n", "total", "logs")))

    def distribution(self, theta: Theta, given: Given) -> Scalar:
        log_value = Transformed(_log_of_standard(theta), Affine(1.0, -theta.log("rate")))
        return Transformed(log_value, Exp())

    def log_density(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.unconstrained_log_density(Unconstrained(np.log(x)), theta, given) - np.log(x)

    def unconstrained_log_density(self, x: Unconstrained, theta: Theta, given: Given) -> Floats:
        return gamma.loggamma_logpdf(x.z + theta.log("rate"), theta["shape"])

    def log_survival(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return gamma.loggamma_logsf(*_standardised(x, theta))

    def log_cdf(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return gamma.loggamma_logcdf(*_standardised(x, theta))

    def log_quantile(self, p: float, theta: Theta, given: Given) -> Floats:
        return _log_of_standard(theta).ppf(p) - theta.log("rate")

    def log_expected_value(self, theta: Theta, given: Given) -> Floats:
        return theta.log("shape") - theta.log("rate")

    def log_likelihood(self, data: "ShapeRateKernel", theta: Theta, groups: Array) -> Floats:
        return data[groups[:, None]].at_log_rate(theta["shape"], theta.log("rate"))

    def tail_index(self, quantity: str, data: "ShapeRateKernel", priors: Priors) -> Floats:
        """Under a prior of rate^(a − 1) near 0, the rate is Gamma(n × shape + a) there.

        For a above 0 small shapes have too little mass to make the moment of order a diverge.
        """
        shape, rate = priors["shape"], priors["rate"]
        if quantity in self.parameters or not isinstance(rate, Flat | distributions.Gamma):
            return math.inf
        a = 1.0 if isinstance(rate, Flat) else rate._shape
        least = shape.support()[0] if isinstance(shape, Scalar) else 0.0
        return data.totals[0] * least + a * (1 + 1e-15)

    def conjugate_parameter(self, data: "ShapeRateKernel") -> str:
        return "rate"

    def gamma_form(self, data: "ShapeRateKernel", theta: Theta, groups: Array) -> GammaForm:
        kernel, shape = data[groups[:, None]], theta["shape"]
        n, total, logs = kernel.totals
        log_factor = shape * logs - n * special.gammaln(shape)
        return GammaForm(log_factor, n * shape, np.log(total), 1.0, kernel.log_profile(shape))


def _standardised(x: Floats, theta: Theta) -> tuple[Floats, Floats]:
    """log(rate × x), and the shape. It is kept within the range in which tails can be computed."""
    excess = np.fmax(theta.log("shape") - 25, 0.0)
    shape = np.fmax(np.exp(theta.log("shape") - excess), 1e-12)
    return np.log(x) + theta.log("rate") - excess, shape


def _log_of_standard(theta: Theta) -> Continuous:
    return distributions.Gamma.unchecked(shape=_moderate(theta["shape"]), rate=1.0).log()


def _moderate(shape: Floats) -> Floats:
    """A grid reaches shapes that are 0, infinite or NaN, and its density is 0 at all of them."""
    return np.fmax(np.fmin(shape, 1e150), 1e-150)


class Beta(_TwoPositive["BetaShapesKernel"]):
    """Proportions, strictly between 0 and 1. There is no default prior: give
    `PseudoObservations`, or a prior for each of `alpha` and `beta`.

    >>> fit = rf.fit(lk.Beta(), [0.2, 0.35, 0.3, 0.15], prior=rf.PseudoObservations([0.1, 0.5]))
    >>> round(fit.marginal("alpha").median(), 3)
    3.847
    """

    parameters = ("alpha", "beta")
    ranges = dict.fromkeys(parameters, (0.0, math.inf))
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

    def distribution(self, theta: Theta, given: Given) -> Scalar:
        return distributions.Beta.unchecked(**{name: _moderate(x) for name, x in theta.items()})

    def log_expected_value(self, theta: Theta, given: Given) -> Floats:
        return np.asarray(special.log_expit(theta.log("alpha") - theta.log("beta")))
