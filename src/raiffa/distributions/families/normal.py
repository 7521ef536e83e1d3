"""The normal distribution, its exponential and its expit, and Student's t."""

from collections.abc import Iterable
from math import inf
from types import ModuleType

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import NONNEGATIVE, POSITIVE, REAL, Form, Numbers
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval, Scalar, SciPyFrozen
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Exp, Expit, Transform
from raiffa.distributions.families.beta import LogitBeta
from raiffa.distributions.families.fast_path import FloatFastPath
from raiffa.distributions.families.standard import Standard
from raiffa.distributions.families.symmetric import PowerTailed, Symmetric
from raiffa.numerics import normal, student
from raiffa.numerics.elementwise import everywhere


class StandardNormal(Symmetric, Standard):
    """Normal(mean=0, sd=1)."""

    __slots__ = ()
    _module = normal

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return (Tail(rate=0.5, power=2.0),) * 2

    def _mean(self) -> Floats:
        return 0.0

    def _var(self) -> Floats:
        return 1.0

    def _cgf(self, t: Floats) -> Floats:
        return t * t / 2

    def _cgf_second_difference(self, t: Floats) -> Floats:
        return t * t

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return rng.standard_normal(shape)


class StandardT(Symmetric, Standard):
    """StudentT(df, location=0, scale=1)."""

    __slots__ = ()
    _df = Field[Floats]()
    _module = student

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return (Tail(self._df),) * 2

    def _var(self) -> Floats:
        # The mean is 0, or NaN where it is undefined.
        return self._df / np.maximum(self._df - 2, 0.0) + self._mean()

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return rng.standard_t(self._df, shape)


class Normal(FloatFastPath, TransformedContinuous):
    """The normal distribution. With a precision of 0 it is the flat prior on a mean.

    >>> Normal(mean=1, variance=4)
    Normal(mean=1, sd=2)
    >>> 3 - 2 * Normal(mean=1, sd=2)
    Normal(mean=1, sd=4)
    """

    __slots__ = ()
    _location = Field[Floats]()
    _sd = Field[Floats]()
    forms = (
        Form(mean=REAL, sd=POSITIVE),
        Form(lambda mean, variance: (mean, np.sqrt(variance)), mean=REAL, variance=POSITIVE),
        Form(lambda mean, precision: (mean, precision**-0.5), mean=REAL, precision=NONNEGATIVE),
    )
    _remedy = "give an observation, or a proper prior such as Normal(mean=0, sd=10) in its units"

    def __init__(
        self,
        *,
        mean: Numbers,
        sd: Numbers | None = None,
        variance: Numbers | None = None,
        precision: Numbers | None = None,
    ) -> None:
        self._configure(mean=mean, sd=sd, variance=variance, precision=precision)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return StandardNormal(), Affine(self._sd, self._location)

    def _support(self) -> Interval:
        return self._fixed_support

    def _proper(self) -> Flags:
        _, sd = self._parts
        return (sd > 0) & (sd < inf)

    def _mean(self) -> Floats:
        mean, _ = self._parts
        return mean

    def _float_interval(self, mass: float) -> Interval:
        mean, sd = self._parts
        half_width = sd * float(normal.isf((1 - mass) / 2))
        return mean - half_width, mean + half_width

    def _transformed(self, transform: Transform) -> Continuous:
        match transform:
            case Affine(scale):
                return Normal._of(transform(self._location), np.abs(scale) * self._sd)
            case Exp():
                return LogNormal._of(self._location, self._sd)
            case Expit():
                return LogitNormal._of(self._location, self._sd)
        return super()._transformed(transform)

    def _arguments(self) -> Iterable[tuple[str, object]]:
        if everywhere(self._sd == inf):
            return ("mean", self.params["mean"]), ("precision", 0.0)
        return super()._arguments()

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.norm(self._location, self._sd)


class StudentT(FloatFastPath, PowerTailed):
    """Student's t distribution: that of location + scale × Z / √(χ²(df) / df), for a normal Z.

    Its tail index is df.

    >>> StudentT(df=5).var()
    1.6666666666666667
    """

    __slots__ = ()
    forms = (Form(df=POSITIVE, location=REAL, scale=POSITIVE),)
    _remedy = (
        "df and scale must be positive, which more varied data or a proper prior would make them"
    )

    def __init__(self, df: Numbers, *, location: Numbers = 0.0, scale: Numbers = 1.0) -> None:
        self._configure(df=df, location=location, scale=scale)

    def _standard(self) -> Continuous:
        return StandardT(self._tail_index)

    def _log_distance(self) -> Continuous:
        # T² / df is the odds of a Beta(½, df / 2) variable.
        df = self._tail_index
        return LogitBeta(0.5, df / 2) / 2 + (np.log(self._scale) + np.log(df) / 2)

    def _float_interval(self, mass: float) -> Interval:
        df, location, scale = self._parts
        half_width = scale * float(student.isf((1 - mass) / 2, df))
        # A standard quantile that overflows needs the general method, which takes logarithms.
        if half_width == inf:
            return Scalar.interval(self, mass)
        return location - half_width, location + half_width

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.t(self._tail_index, self._location, self._scale)


class LogNormal(Family, TransformedContinuous):
    """The distribution of X where log X is normal.

    >>> 1 / LogNormal(mean_log=2, sd_log=0.5)
    LogNormal(mean_log=-2, sd_log=0.5)
    """

    __slots__ = ()
    _mean_log = Field[Floats]()
    _sd_log = Field[Floats]()
    forms = (Form(mean_log=REAL, sd_log=POSITIVE),)

    def __init__(self, *, mean_log: Numbers, sd_log: Numbers) -> None:
        self._configure(mean_log=mean_log, sd_log=sd_log)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return Normal._of(self._mean_log, self._sd_log), Exp()

    def _support(self) -> Interval:
        return 0.0, inf

    def _mean(self) -> Floats:
        return np.exp(self._mean_log + self._sd_log**2 / 2)

    def _var(self) -> Floats:
        variance_log = self._sd_log**2
        return np.exp(2 * (self._mean_log + variance_log)) * -np.expm1(-variance_log)

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        return np.exp(self._mean_log - self._sd_log**2)

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Affine) and transform.is_linear_in_logs:
            return LogNormal._of(self._mean_log + np.log(transform.scale), self._sd_log)
        return super()._transformed(transform)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.lognorm(self._sd_log, scale=np.exp(self._mean_log))


class LogitNormal(Family, TransformedContinuous):
    """The distribution of X where logit X is normal. It has two modes if `sd_logit` is large.

    >>> LogitNormal(mean_logit=-1, sd_logit=2).logit()
    Normal(mean=-1, sd=2)
    """

    __slots__ = ()
    _mean_logit = Field[Floats]()
    _sd_logit = Field[Floats]()
    forms = (Form(mean_logit=REAL, sd_logit=POSITIVE),)

    def __init__(self, *, mean_logit: Numbers, sd_logit: Numbers) -> None:
        self._configure(mean_logit=mean_logit, sd_logit=sd_logit)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return Normal._of(self._mean_logit, self._sd_logit), Expit()

    def _unimodal(self) -> Flags:
        return self._sd_logit**2 <= 2
