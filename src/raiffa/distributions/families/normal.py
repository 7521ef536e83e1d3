"""The normal distribution and Student's t."""

from collections.abc import Iterable
from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import NONNEGATIVE, POSITIVE, REAL, Form, everywhere
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Exp, Expit, Transform
from raiffa.distributions.families.beta import LogitBeta
from raiffa.distributions.families.quick import Quick
from raiffa.distributions.families.shapes import PowerTailed, Symmetric
from raiffa.distributions.families.standard import Standard
from raiffa.numerics import normal, student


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
    _names = ("df",)
    _module = student

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return (Tail(*self._values),) * 2

    def _var(self) -> Floats:
        (df,) = self._values
        return df / np.maximum(df - 2, 0.0) + self._mean()

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return rng.standard_t(self._values[0], shape)


class Normal(Quick, TransformedContinuous):
    """The normal distribution. With a precision of 0 it is the flat prior on a mean.

    >>> Normal(mean=1, variance=4)
    Normal(mean=1, sd=2)
    >>> 3 - 2 * Normal(mean=1, sd=2)
    Normal(mean=1, sd=4)
    """

    __slots__ = ()
    forms = (
        Form(mean=REAL, sd=POSITIVE),
        Form(lambda mean, variance: (mean, np.sqrt(variance)), mean=REAL, variance=POSITIVE),
        Form(lambda mean, precision: (mean, precision**-0.5), mean=REAL, precision=NONNEGATIVE),
    )
    _remedy = "give an observation, or a proper prior such as Normal(mean=0, sd=10) in its units"

    def __init__(
        self,
        *,
        mean: Floats,
        sd: Floats = None,
        variance: Floats = None,
        precision: Floats = None,
    ) -> None:
        self._configure(mean=mean, sd=sd, variance=variance, precision=precision)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        mean, sd = self._values
        return StandardNormal(), Affine(sd, mean)

    def _proper(self) -> Flags:
        sd = self._held[1]
        return (sd > 0) & (sd < inf)

    def _mean(self) -> Floats:
        return self._held[0]

    def _float_interval(self, mass: float) -> Interval:
        mean, sd = self._held
        reach = sd * float(normal.isf((1 - mass) / 2))
        return mean - reach, mean + reach

    def _support(self) -> Interval:
        return self._fixed_support

    def _transformed(self, step: Transform) -> Any:
        mean, sd = self._values
        match step:
            case Affine(scale):
                return Normal._of(step(mean), abs(scale) * sd)
            case Exp():
                return LogNormal._of(mean, sd)
            case Expit():
                return LogitNormal._of(mean, sd)
        return super()._transformed(step)

    def _arguments(self) -> Iterable[tuple[str, Any]]:
        if everywhere(self._values[1] == inf):
            return ("mean", self.params["mean"]), ("precision", 0.0)
        return super()._arguments()

    def _scipy(self, stats: Any) -> Any:
        return stats.norm(*self._values)


class StudentT(Quick, PowerTailed):
    """Student's t distribution: that of location + scale × Z / √(χ²(df) / df).

    >>> StudentT(df=5).var()
    1.6666666666666667
    """

    __slots__ = ()
    forms = (Form(df=POSITIVE, location=REAL, scale=POSITIVE),)
    _standard = StandardT
    _remedy = (
        "df and scale must be positive, which more varied data or a proper prior would make them"
    )

    def __init__(self, df: Floats, *, location: Floats = 0.0, scale: Floats = 1.0) -> None:
        self._configure(df=df, location=location, scale=scale)

    def _log_distance(self) -> Any:
        df, _, scale = self._values
        return LogitBeta(0.5, df / 2) / 2 + (np.log(scale) + np.log(df) / 2)

    def _float_interval(self, mass: float) -> Interval:
        df, location, scale = self._held
        reach = scale * float(student.isf((1 - mass) / 2, df))
        return (
            (location - reach, location + reach)
            if reach < inf
            else TransformedContinuous.interval(self, mass)
        )

    def _scipy(self, stats: Any) -> Any:
        return stats.t(*self._values)


class LogNormal(TransformedContinuous):
    """The law of X where log X is normal.

    >>> 1 / LogNormal(mean_log=2, sd_log=0.5)
    LogNormal(mean_log=-2, sd_log=0.5)
    """

    __slots__ = ()
    forms = (Form(mean_log=REAL, sd_log=POSITIVE),)

    def __init__(self, *, mean_log: Floats, sd_log: Floats) -> None:
        self._configure(mean_log=mean_log, sd_log=sd_log)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return Normal._of(*self._values), Exp()

    def _support(self) -> Interval:
        return 0.0, inf

    def _mean(self) -> Floats:
        mean, sd = self._values
        return np.exp(mean + sd**2 / 2)

    def _var(self) -> Floats:
        mean, sd = self._values
        return np.exp(2 * (mean + sd**2)) * -np.expm1(-(sd**2))

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        mean, sd = self._values
        return np.exp(mean - sd**2)

    def _transformed(self, step: Transform) -> Any:
        if isinstance(step, Affine) and step.is_linear_in_logs:
            return LogNormal._of(self._values[0] + np.log(step.scale), self._values[1])
        return super()._transformed(step)

    def _scipy(self, stats: Any) -> Any:
        mean, sd = self._values
        return stats.lognorm(sd, scale=np.exp(mean))


class LogitNormal(TransformedContinuous):
    """The law of X where logit X is normal. It has two modes if `sd_logit` is large.

    >>> LogitNormal(mean_logit=-1, sd_logit=2).logit()
    Normal(mean=-1, sd=2)
    """

    __slots__ = ()
    forms = (Form(mean_logit=REAL, sd_logit=POSITIVE),)

    def __init__(self, *, mean_logit: Floats, sd_logit: Floats) -> None:
        self._configure(mean_logit=mean_logit, sd_logit=sd_logit)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return Normal._of(*self._values), Expit()

    def _unimodal(self) -> Flags:
        return self._values[1] ** 2 <= 2
