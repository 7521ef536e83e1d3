"""Weibull and log-logistic lifetimes, whose logs are log scale + Z / shape."""

from collections.abc import Iterator
from math import inf

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import POSITIVE, Beta, Distribution, Gamma, Scalar
from raiffa.errors import InputError
from raiffa.kernels.rows import Given, Rows
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.base import Density, Likelihood, Link, constant
from raiffa.likelihoods.grid import SCALE_PRIOR, SHAPE_PRIOR, GammaForm, Priors
from raiffa.likelihoods.lifetimes import IN_THE_SUMS, PowerOfGamma
from raiffa.likelihoods.location_scale import LocationScale
from raiffa.likelihoods.parameters import Rescaling
from raiffa.likelihoods.propriety import give_priors, tail_orders

_POSITIVE_REALS = "(0, inf)"
_SHAPE_AND_SCALE = {"k": _POSITIVE_REALS, "s": _POSITIVE_REALS}


class _ShapeAndScale(LocationScale):
    """For a large scale, each failure gives the likelihood a factor scale^(−shape)."""

    parameters = ("shape", "scale")
    observation_range = (0.0, inf)
    ranges = dict.fromkeys(parameters, (0.0, inf))
    default_priors = {"shape": SHAPE_PRIOR, "scale": SCALE_PRIOR}  # noqa: RUF012
    locations, spread = ("scale",), Rescaling("shape", -1.0)
    link = Link("scale")

    def quantity(self, posterior: Distribution, on: str | None) -> Scalar:
        if on is None:
            raise InputError(
                f"under {self!r} the mean life rests on a tail that the rows seldom reach, so name "
                'a quantity with on=, such as "quantile(0.1)", "survival(1000)" or "shape"'
            )
        return super().quantity(posterior, on)

    def improper(self, data: Rows, priors: Priors) -> Iterator[tuple[Flags, str]]:
        yield from super().improper(data, priors)
        is_too_flat = (self._scale_order(priors) < 0) & (self._scale_index(data, priors) <= 0)
        cause = "at a small shape, the likelihood falls more slowly than this prior of the scale"
        yield is_too_flat, f"{cause} rises: leave it at its default, or {give_priors('scale')}"

    def tail_index(self, quantity: str, data: Rows, priors: Priors) -> Floats:
        if quantity == "scale":
            return self._scale_index(data, priors)
        return super().tail_index(quantity, data, priors)

    def tail_index_given(self, quantity: str, data: Rows, priors: Priors, flat: Floats) -> Floats:
        """Near a shape of 0, a lifetime has no moments, nor have its quantiles if the scale's prior
        is flat in the log."""
        if quantity in ("expectation", "observation"):
            return np.where(_least_shape(priors) == 0, 0.0, inf)
        if quantity == "quantile":
            return np.where((_least_shape(priors) == 0) & (flat > 0), 0.0, inf)
        return inf

    def _scale_order(self, priors: Priors) -> Floats:
        return tail_orders(priors["scale"], (0.0, inf))[1]

    def _scale_index(self, data: Rows, priors: Priors) -> Floats:
        failures = data.all.total(data.upper < inf)
        return _least_shape(priors) * failures + self._scale_order(priors)


def _least_shape(priors: Priors) -> Floats:
    prior = priors["shape"]
    return prior.support()[0] if isinstance(prior, Scalar) else 0.0


class Weibull(Likelihood):
    """Lifetimes with survival exp(−(x / scale)^shape).

    A shape above 1 is wear-out, and one below 1 is early failure. Given the `shape`, what is
    learned is the rate, scale^(−shape), which has a conjugate prior.

    >>> rf.fit(lk.Weibull(shape=2), [1, 2, 3], events=[1, 1, 0]).posterior
    Gamma(shape=2, rate=14)
    """

    def __new__(cls, **known: object) -> "Weibull":
        return super().__new__(_UnknownShape if known.get("shape") is None else _KnownShape)

    def __init__(self, *, shape: float | None = None) -> None:
        if shape is not None:
            self.power = constant(POSITIVE, "shape", shape)
            self.known, self.link = {"shape": self.power}, Link("rate", slope=-self.power)


class _KnownShape(Weibull, PowerOfGamma):
    companions = IN_THE_SUMS

    @property
    def density(self) -> Density:
        text = "k * theta * x**(k - 1) * exp(-theta * x**k)"
        return Density(text, _POSITIVE_REALS, {"theta": _POSITIVE_REALS}, {"k": self.power})


class _UnknownShape(Weibull, _ShapeAndScale):
    # The log of a standard exponential variable has the smallest extreme value distribution.
    standard = Gamma(shape=1, rate=1).log()
    late_ridge = 1.0
    density = Density(
        "k / s * (x / s)**(k - 1) * exp(-(x / s)**k)", _POSITIVE_REALS, _SHAPE_AND_SCALE
    )

    def standard_log_density(self, z: Floats) -> Floats:
        return z - np.exp(z)

    def standard_log_survival(self, z: Floats) -> Floats:
        return -np.exp(z)

    def standard_log_cdf(self, z: Floats) -> Floats:
        return np.where(z < -40, z, np.log(-np.expm1(-np.exp(z))))

    def log_expected_value(self, theta: Theta, given: Given) -> Floats:
        return theta.log("scale") + special.gammaln(1 + 1 / theta["shape"])

    def conjugate_parameter(self, data: Rows) -> str | None:
        return None if data.left.x.size or data.interval.x.size or data.late.x.size else "scale"

    def gamma_form(self, data: Rows, theta: Theta, groups: Array) -> GammaForm:
        """λ is scale^(−shape), and its total is Σ x^shape."""
        failures, shape = data.exact, theta["shape"]
        count, logs = failures.weight[groups, None], data.log_product[groups, None]
        log_total = data.all.log_sum(lambda x, at, _: at["shape"] * np.log(x), theta, groups)
        return GammaForm(count * theta.log("shape") + (shape - 1) * logs, count, log_total, -shape)


class LogLogistic(_ShapeAndScale):
    """Lifetimes with survival 1 / (1 + (x / scale)^shape), so that the scale is the median.

    For a shape above 1 the hazard rises and then falls. For any other, the mean is infinite.
    """

    standard = Beta(1, 1).logit()
    density = Density(
        "k / s * (x / s)**(k - 1) / (1 + (x / s)**k)**2", _POSITIVE_REALS, _SHAPE_AND_SCALE
    )

    def __init__(self) -> None:
        self.known = {}

    def standard_log_density(self, z: Floats) -> Floats:
        falling = -np.abs(z)
        return falling - 2 * np.log1p(np.exp(falling))

    def standard_log_survival(self, z: Floats) -> Floats:
        return special.log_expit(-z)

    def log_expected_value(self, theta: Theta, given: Given) -> Floats:
        shape = theta["shape"]
        return np.where(shape > 1, theta.log("scale") - np.log(np.sinc(1 / shape)), inf)

    def informative_bounds(self, data: Rows) -> tuple[Array, Array]:
        """Far above the scale the tail is a Pareto's, so a late row sets it no lower bound."""
        lower, upper = self.link_bounds(data)
        return np.where(data.entry > 0, -inf, lower), upper

    def improper(self, data: Rows, priors: Priors) -> Iterator[tuple[Flags, str]]:
        yield from super().improper(data, priors)
        is_unbounded = data.all.total(self.informative_bounds(data)[0] > -inf) == 0
        is_flat = tail_orders(priors["scale"], (0.0, inf))[0] <= 0
        yield is_unbounded & is_flat, f"every row enters late: {give_priors('scale')}"
