"""Weibull lifetimes."""

from collections.abc import Iterator
from math import inf, pi, sqrt

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import POSITIVE, Affine, Exp, Gamma, Scalar, Transformed
from raiffa.kernels.rows import Given, Rows
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.base import CENSORING, Density, Likelihood, constant
from raiffa.likelihoods.grid import SCALE_PRIOR, SHAPE_PRIOR, GammaForm, Priors, RowModel
from raiffa.likelihoods.lifetimes import PowerOfGamma
from raiffa.likelihoods.parameters import Rescaling
from raiffa.sufficient import Row, Rule

_POSITIVE_REALS = "(0, inf)"
# The log of a standard exponential variable: the smallest extreme value distribution.
_GUMBEL = Gamma(shape=1, rate=1).log()


class Weibull(Likelihood):
    """Lifetimes with survival exp(−(x / scale)^shape).

    Given the `shape`, what is learned is the rate, scale^(−shape), which has a conjugate prior.

    >>> rf.fit(lk.Weibull(shape=2), [1, 2, 3], events=[1, 1, 0]).posterior
    Gamma(shape=2, rate=14)
    """

    companions = CENSORING

    def __new__(cls, **known: object) -> "Weibull":
        return super().__new__(_UnknownShape if known.get("shape") is None else _KnownShape)

    def __init__(self, *, shape: float | None = None) -> None:
        if shape is not None:
            self.power = constant(POSITIVE, "shape", shape)
            self.known = {"shape": self.power}


class _KnownShape(Weibull, PowerOfGamma):
    @property
    def density(self) -> Density:
        text = "k * theta * x**(k - 1) * exp(-theta * x**k)"
        return Density(text, _POSITIVE_REALS, {"theta": _POSITIVE_REALS}, {"k": self.power})


class _UnknownShape(Weibull, RowModel):
    parameters = ("shape", "scale")
    observation_range = (0.0, inf)
    ranges = dict.fromkeys(parameters, (0.0, inf))
    default_priors = {"shape": SHAPE_PRIOR, "scale": SCALE_PRIOR}  # noqa: RUF012
    locations, spread = ("scale",), Rescaling("shape", -1.0)
    density = Density(
        "k / s * (x / s)**(k - 1) * exp(-(x / s)**k)",
        _POSITIVE_REALS,
        {"k": _POSITIVE_REALS, "s": _POSITIVE_REALS},
    )

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, "more than 0", (row.x > 0) | ((row.x == 0) & (row.observed == 0))

    def distribution(self, theta: Theta, given: Given) -> Scalar:
        log_life = Transformed(_GUMBEL, Affine(1 / theta["shape"], theta.log("scale")))
        return Transformed(log_life, Exp())

    def log_density(self, x: Floats, theta: Theta, given: Given) -> Floats:
        z = _standardised(x, theta)
        return z - np.exp(z) + theta.log("shape") - np.log(x)

    def log_survival(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return -np.exp(_standardised(x, theta))

    def log_cdf(self, x: Floats, theta: Theta, given: Given) -> Floats:
        z = _standardised(x, theta)
        return np.where(z < -40, z, np.log(-np.expm1(-np.exp(z))))

    def log_cumulative_hazard(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return _standardised(x, theta)

    def log_quantile(self, p: float, theta: Theta, given: Given) -> Floats:
        return theta.log("scale") + np.log(-np.log1p(-p)) / theta["shape"]

    def log_expected_value(self, theta: Theta, given: Given) -> Floats:
        return theta.log("scale") + special.gammaln(1 + 1 / theta["shape"])

    def start(self, data: Rows) -> dict[str, Floats]:
        """The moments of the logs of the rows, as if none were censored."""
        ages = np.where(data.all.x > 0, data.all.x, data.upper)
        known = data.all.at(ages).where(ages < inf)
        mean, sd = known.mean_and_sd(np.log(known.x))
        return {"shape": np.where(sd > 0, pi / sqrt(6) / sd, 1.0), "scale": np.exp(mean + sd)}

    def improper(self, data: Rows, priors: Priors) -> Iterator[tuple[Flags, str]]:
        if not priors["scale"].is_proper:
            advice = 'give the scale a proper prior, as in prior={"scale": rf.LogNormal(...)}'
            yield _failures(data) == 0, f"there are no failures: {advice}"

    def tail_index(self, quantity: str, data: Rows, priors: Priors) -> Floats:
        """Under the default prior of the scale, scale^(−shape) is Gamma(failures) near 0."""
        shape = priors["shape"]
        if quantity == "shape" or priors["scale"] != SCALE_PRIOR or not isinstance(shape, Scalar):
            return inf
        return shape.support()[0] * _failures(data)

    def conjugate_parameter(self, data: Rows) -> str | None:
        return None if data.left.x.size or data.interval.x.size or data.late.x.size else "scale"

    def gamma_form(self, data: Rows, theta: Theta, groups: Array) -> GammaForm:
        """λ is scale^(−shape), and its total is Σ x^shape."""
        failures, shape = data.exact, theta["shape"]
        count, logs = failures.weight[groups, None], data.log_product[groups, None]
        log_total = data.all.log_sum(lambda x, at, _: at["shape"] * np.log(x), theta, groups)
        return GammaForm(count * theta.log("shape") + (shape - 1) * logs, count, log_total, -shape)


def _standardised(x: Floats, theta: Theta) -> Floats:
    return theta["shape"] * (np.log(x) - theta.log("scale"))


def _failures(data: Rows) -> Array:
    return np.asarray(data.exact.weight + data.left.weight + data.interval.weight)
