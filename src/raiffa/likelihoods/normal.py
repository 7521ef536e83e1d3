"""Normal measurements."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from raiffa import distributions
from raiffa._typing import Flags, Floats
from raiffa.distributions import (
    POSITIVE,
    REAL,
    Distribution,
    Flat,
    InverseGamma,
    Joint,
    NormalInverseGamma,
    Scalar,
    StudentT,
)
from raiffa.errors import InputError
from raiffa.kernels import InverseGammaKernel, NormalInverseGammaKernel, NormalKernel
from raiffa.kernels.rows import Given
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.base import Density, Likelihood, Link, constant
from raiffa.likelihoods.censoring import RowFormOf, Wrapper
from raiffa.likelihoods.grid import GridModel, Priors
from raiffa.likelihoods.location_scale import LocationScale
from raiffa.likelihoods.parameters import Rescaling
from raiffa.likelihoods.propriety import give_priors, tail_orders
from raiffa.likelihoods.sampling import Quantity
from raiffa.numerics.special import LOG_ROOT_TWO_PI
from raiffa.sufficient import (
    Centred,
    Products,
    RoughCentred,
    Row,
    Skewed,
    Statistic,
    Statistics,
    Sum,
)
from raiffa.sufficient.terms import Term, log

_REALS, _POSITIVE_REALS = "(-inf, inf)", "(0, inf)"
_DENSITY = "exp(-(x - mu)**2 / (2*v)) / sqrt(2*pi*v)"


class Normal(Likelihood):
    """Normal measurements. Give the `mean`, or the `sd` or `variance`, or neither.

    With `shared_variance=True`, the groups have their own means and one variance between them.

    >>> rf.fit(lk.Normal(sd=2), [1, 2, 3, 6]).posterior
    Normal(mean=3, sd=1)
    >>> rf.fit(lk.Normal(mean=0), [1, 2, 3, 6]).posterior
    InverseGamma(shape=2, scale=25)
    >>> rf.fit(lk.Normal(), [1, 2, 3, 6]).posterior
    NormalInverseGamma(mean=3, strength=4, shape=1.5, scale=7)
    """

    mean_range = (-math.inf, math.inf)
    is_continuous = True

    def __new__(cls, **known: object) -> "Normal":
        if known.get("mean") is not None:
            return super().__new__(_KnownMean)
        if known.get("sd") is not None or known.get("variance") is not None:
            return super().__new__(_KnownVariance)
        shared = known.get("shared_variance")
        return super().__new__(SharedVarianceNormal if shared else _UnknownMeanAndVariance)

    def __init__(
        self,
        *,
        mean: float | None = None,
        sd: float | None = None,
        variance: float | None = None,
        shared_variance: bool = False,
    ) -> None:
        numbers = ("mean", REAL, mean), ("sd", POSITIVE, sd), ("variance", POSITIVE, variance)
        self.constants = {
            name: constant(domain, name, value)
            for name, domain, value in numbers
            if value is not None
        }
        self.known = self.constants | ({"shared_variance": True} if shared_variance else {})
        if len(self.known) > 1:
            raise InputError(
                "what you give is known and the rest is learned, so give only one of "
                + " and ".join(self.known)
            )

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"x": Centred(row.x, products=[row.variance])}

    def log_base(self, row: Row) -> Term:
        return -LOG_ROOT_TWO_PI


class _OfKnownPrecision(Likelihood):
    """Measurements of a mean, each of known precision."""

    parameters: tuple[str, ...] = ("mean",)
    is_continuous = True
    reference_prior: Distribution | None = distributions.Normal(mean=0, precision=0)

    def expectation(self, theta: Quantity) -> Quantity:
        return theta


class _KnownVariance(_OfKnownPrecision, Normal):
    allows_dispersion = "Normal()"

    @property
    def sd(self) -> float:
        return self.constants.get("sd") or math.sqrt(self.constants["variance"])

    @property
    def _identity(self) -> float:
        return self.sd

    @property
    def density(self) -> Density:
        if "variance" in self.known:
            return Density(_DENSITY, _REALS, {"mu": _REALS}, {"v": self.constants["variance"]})
        text = "exp(-(x - mu)**2 / (2*sigma**2)) / (sigma * sqrt(2*pi))"
        return Density(text, _REALS, {"mu": _REALS}, {"sigma": self.sd})

    def log_base(self, row: Row) -> Term:
        return -LOG_ROOT_TWO_PI - math.log(self.sd)

    def kernel(self, statistics: Statistics) -> NormalKernel:
        x, sd = statistics["x"], self.sd
        return NormalKernel(x.weight / sd / sd, x.mean, x.squares / sd / sd)

    def predictive(self, posterior: distributions.Normal, /) -> distributions.Normal:
        return _plus_noise(posterior, self.sd)

    def sampling(self, theta: Floats, /) -> distributions.Normal:
        return distributions.Normal.unchecked(mean=theta, sd=self.sd)

    def fisher_information(self, theta: Floats) -> Floats:
        return np.full_like(theta, self.sd**-2, dtype=float)[()]

    def as_one_row(self, n: Floats) -> tuple[Likelihood, dict[str, Floats]]:
        return Estimate(), {"standard_error": self.sd / np.sqrt(n)}


class _KnownMean(Normal):
    parameters = ("variance",)
    reference_prior = InverseGamma(shape=0, scale=0)

    @property
    def density(self) -> Density:
        return Density(_DENSITY, _REALS, {"v": _POSITIVE_REALS}, {"mu": self.constants["mean"]})

    def statistics(self, row: Row) -> dict[str, Statistic]:
        gap = row.x - self.constants["mean"]
        squares = row.squared(gap)
        # `Moments` do not tell the fourth powers.
        fourth = np.nan if row.has("sd") else squares * squares
        return {"squares": Sum(squares), "scores": Products(0.25, squares / 4, fourth / 4)}

    def kernel(self, statistics: Statistics) -> InverseGammaKernel:
        return InverseGammaKernel(statistics["n"] / 2, statistics["squares"] / 2)

    def predictive(self, posterior: InverseGamma, /) -> StudentT:
        shape, scale = posterior.parts
        spread = np.sqrt(scale / shape)
        return StudentT.unchecked(df=2 * shape, location=self.constants["mean"], scale=spread)

    def sampling(self, theta: Floats, /) -> distributions.Normal:
        return distributions.Normal.unchecked(mean=self.constants["mean"], sd=np.sqrt(theta))

    def fisher_information(self, theta: Floats) -> Floats:
        return 0.5 / (theta * theta)


class MeanAndVariance(Wrapper, GridModel[NormalInverseGammaKernel]):
    """A mean and a variance, of the values or of their logs. They may take independent priors."""

    reference_prior = NormalInverseGamma(mean=0, strength=0, shape=-0.5, scale=0)

    def __init_subclass__(cls) -> None:
        mean, variance = cls.parameters
        cls.ranges = {mean: (-math.inf, math.inf), variance: (0.0, math.inf)}
        cls.default_priors = {mean: Flat(), variance: InverseGamma(shape=0, scale=0)}
        cls.locations, cls.spread = (mean,), Rescaling(variance, 0.5)

    @cached_property
    def model(self) -> Likelihood:  # type: ignore[override]
        return self.row_form()

    def row_form(self) -> "_NormalRows":
        return _NormalRows(self)

    def quantity(self, posterior: Distribution, on: str | None) -> Scalar:
        """The expected value has its own closed forms, in `expectation`."""
        return Likelihood.quantity(self, posterior, on)

    def start(self, data: NormalInverseGammaKernel) -> dict[str, Floats]:
        return dict(zip(self.parameters, data.maximum(), strict=True))

    def exact_counts(self, data: NormalInverseGammaKernel) -> Floats:
        return data.n

    def improper(
        self, data: NormalInverseGammaKernel, priors: Priors
    ) -> Iterator[tuple[Flags, str]]:
        """The variance has a factor variance^(−(n − 1) / 2) once a flat mean is integrated out."""
        mean, variance = self.parameters
        lower, upper = tail_orders(priors[variance], (0.0, math.inf))
        is_flat = np.logical_not(priors[mean].is_proper)
        yield (data.n == 0) & is_flat, f"there are no rows: {give_priors(mean)}"
        yield (
            (data.n - is_flat) / 2 + upper <= 0,
            f"there are too few rows: {give_priors(variance)}",
        )
        collapses = (data.squares == 0) & (lower <= np.maximum(data.n - 1, 0) / 2)
        yield collapses, f"all the rows agree on one value: {give_priors(variance)}"


class _NormalRows(RowFormOf, LocationScale):
    """`Normal()` or `LogNormal()`, for rows that are censored, enter late or have predictors."""

    standard = distributions.Normal(mean=0, sd=1)
    late_ridge = 2.0

    def __init__(self, model: Likelihood) -> None:
        super().__init__(model)
        mean, variance = self.parameters
        self.locations, self.spread, self.link = (mean,), Rescaling(variance, 0.5), Link(mean)

    def standard_log_density(self, z: Floats) -> Floats:
        return -0.5 * z * z - LOG_ROOT_TWO_PI

    def standard_log_survival(self, z: Floats) -> Floats:
        return log_ndtr(-z)

    def log_expected_value(self, theta: Theta, given: Given) -> Floats:
        mean, variance = (theta[name] for name in self.parameters)
        return mean + variance / 2 if self.is_on_logs else np.log(mean)


class _UnknownMeanAndVariance(Normal, MeanAndVariance):
    parameters = ("mean", "variance")
    density = Density(_DENSITY, _REALS, {"mu": _REALS, "v": _POSITIVE_REALS})

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"x": Skewed(row.x, squares=row.variance, cubes=np.nan if row.has("sd") else 0.0)}

    def kernel(self, statistics: Statistics) -> NormalInverseGammaKernel:
        x = statistics["x"]
        return NormalInverseGammaKernel(x.weight, x.mean, x.squares)

    def predictive(self, posterior: NormalInverseGamma, /) -> StudentT:
        mean, strength, shape, scale = posterior.parts
        spread = np.sqrt(scale / shape * (1 + 1 / strength))
        return StudentT.unchecked(df=2 * shape, location=mean, scale=spread)

    def expectation(self, theta: Joint) -> Scalar:
        return self.scalar_marginal(theta, "mean")


class SharedVarianceNormal(_UnknownMeanAndVariance):
    """What `Normal(shared_variance=True)` gives."""

    is_continuous = False
    why_uncensored = (
        "censored rows would tie every group's mean to all the others. For up to three groups, fit "
        "Regression() with no by=, and a predictor for each group but the first, as in "
        """predictors={"B": "arm == 'B'"}. For more, fit Normal(), with a variance for each"""
    )

    @property
    def declared_as(self) -> type[Likelihood]:
        return Normal


class Estimate(_OfKnownPrecision):
    """Estimates of a mean, each with its `standard_error`, as in a meta-analysis.

    >>> rf.fit(lk.Estimate(), [10, 20], standard_error=[15, 20]).posterior
    Normal(mean=13.6, sd=12)
    """

    companions = ("standard_error",)
    allows_dispersion = "making each row a group of a Hierarchy(Normal)"
    density = Density(
        "exp(-(x - mu)**2 / (2*standard_error**2)) / (standard_error * sqrt(2*pi))",
        _REALS,
        {"mu": _REALS},
        {"standard_error": _POSITIVE_REALS},
    )

    def statistics(self, row: Row) -> dict[str, Statistic]:
        precision = 1.0 / (row.standard_error * row.standard_error)
        return {
            "x": Centred(row.x, weight=precision),
            "scores": RoughCentred(row.x, weight=precision * precision),
        }

    def log_base(self, row: Row) -> Term:
        return -LOG_ROOT_TWO_PI - log(row.standard_error)

    def kernel(self, statistics: Statistics) -> NormalKernel:
        x = statistics["x"]
        return NormalKernel(x.weight, x.mean, x.squares)

    def predictive(
        self, posterior: distributions.Normal, /, standard_error: Floats | None = None
    ) -> distributions.Normal:
        return _plus_noise(posterior, POSITIVE("standard_error", standard_error))

    def sampling(
        self, theta: Floats, /, standard_error: Floats | None = None
    ) -> distributions.Normal:
        return distributions.Normal.unchecked(
            mean=theta, sd=POSITIVE("standard_error", standard_error)
        )


def _plus_noise(posterior: distributions.Normal, noise: Floats) -> distributions.Normal:
    mean, sd = posterior.parts
    return distributions.Normal.unchecked(mean=mean, sd=np.hypot(sd, noise))
