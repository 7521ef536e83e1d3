"""Normal measurements, and measurements whose logarithms are normal."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from raiffa import distributions
from raiffa._typing import Floats
from raiffa.distributions import (
    POSITIVE,
    REAL,
    Distribution,
    InverseGamma,
    Joint,
    NormalInverseGamma,
    Scalar,
    StudentT,
)
from raiffa.errors import InputError
from raiffa.kernels import InverseGammaKernel, Kernel, NormalInverseGammaKernel, NormalKernel
from raiffa.kernels.base import as_scalar
from raiffa.likelihoods.base import Density, Likelihood, constant
from raiffa.likelihoods.sampling import Quantity
from raiffa.numerics.special import LOG_ROOT_TWO_PI
from raiffa.sufficient import (
    Centred,
    Products,
    RoughCentred,
    Row,
    Rule,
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


class _UnknownMeanAndVariance(Normal):
    parameters = ("mean", "variance")
    reference_prior = NormalInverseGamma(mean=0, strength=0, shape=-0.5, scale=0)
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


class LogNormal(Likelihood):
    """Positive measurements whose logs are normal. Give `mean_log`, `sd_log` or neither.

    >>> rf.fit(lk.LogNormal(sd_log=2), np.exp([1, 2, 3, 6])).posterior
    Normal(mean=3, sd=1)
    """

    def __init__(self, *, mean_log: float | None = None, sd_log: float | None = None) -> None:
        self.on_logs = Normal(mean=mean_log, sd=sd_log)
        self.known = {f"{name}_log": value for name, value in self.on_logs.known.items()}
        self.parameters = tuple(f"{name}_log" for name in self.on_logs.parameters)
        self.reference_prior = self.on_logs.reference_prior
        self.allows_dispersion = None if sd_log is None else "LogNormal()"

    @property
    def density(self) -> Density:
        normal = self.on_logs.density
        text = normal.text.replace("(x - mu)", "(log(x) - mu)") + " / x"
        return normal._replace(text=text, support=_POSITIVE_REALS)

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, "more than 0", row.x > 0

    def statistics(self, row: Row) -> dict[str, Statistic]:
        kinds = self.on_logs.statistics(Row({"x": log(row.x)})).items()
        return {name: kind.centred() if isinstance(kind, Skewed) else kind for name, kind in kinds}

    def log_base(self, row: Row) -> Term:
        return self.on_logs.log_base(row) - log(row.x)

    def kernel(self, statistics: Statistics) -> Kernel:
        return self.on_logs.kernel(statistics)

    def predictive(self, posterior: Distribution, /) -> Scalar:
        return as_scalar(self.on_logs.predictive(posterior)).exp()

    def sampling(self, theta: Floats, /) -> Scalar:
        return as_scalar(self.on_logs.sampling(theta)).exp()

    def expectation(self, theta: Quantity | Joint | Sequence[Floats]) -> Quantity:
        """exp(mean_log + variance_log / 2)."""
        log_expected: Quantity
        if isinstance(theta, NormalInverseGamma):
            from raiffa.distributions import mean_plus_half_variance

            log_expected = mean_plus_half_variance(theta)
        elif isinstance(theta, Joint):
            assert isinstance(theta, distributions.Mixture)
            return as_scalar(theta.with_stacks([self.quantity(s, None) for s in theta.stacks]))
        elif isinstance(theta, Sequence):
            mean, variance = theta
            log_expected = mean + variance / 2
        elif "sd_log" in self.known:
            log_expected = theta + self.on_logs.constants["sd"] ** 2 / 2
        else:
            log_expected = theta / 2 + self.on_logs.constants["mean"]
        return log_expected.exp() if isinstance(log_expected, Scalar) else np.exp(log_expected)

    def fisher_information(self, theta: Floats) -> Floats:
        return self.on_logs.fisher_information(theta)
