"""The half-normal and half-Cauchy distributions: the usual priors on a standard deviation."""

from math import inf, log, pi, sqrt
from typing import Any, ClassVar

import numpy as np
from scipy import special

from raiffa._typing import Floats
from raiffa.distributions.core.domains import POSITIVE, Form
from raiffa.distributions.core.scalar import replace_where
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transforms import Affine, Log, Transform
from raiffa.distributions.families.beta import LogitBeta
from raiffa.distributions.families.gamma import LogGamma
from raiffa.distributions.families.shapes import Decreasing, ScaleFamily
from raiffa.numerics import normal


class StandardHalfNormal(Decreasing):
    """HalfNormal(scale=1), the square root of χ²(1)."""

    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        return log(2) + normal.logpdf(x)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return (special.erfc if upper else special.erf)(x / sqrt(2))

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        if upper:
            return np.where(x > 1, log(2) + normal.logsf(x), np.log1p(-self._tail(x, False)))
        return super()._log_tail(x, upper)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return sqrt(2) * (special.erfcinv if upper else special.erfinv)(q)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(1.0), Tail(rate=0.5, power=2.0)

    def _mean(self) -> Floats:
        return sqrt(2 / pi)

    def _var(self) -> Floats:
        return 1 - 2 / pi

    def _transformed(self, step: Transform) -> Any:
        if isinstance(step, Log):
            return (LogGamma(0.5) + log(2)) / 2
        return super()._transformed(step)


class StandardHalfCauchy(Decreasing):
    """HalfCauchy(scale=1), the square root of BetaPrime(1/2, 1/2)."""

    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        return log(2 / pi) - replace_where(np.log1p(x * x), x > 1e100, lambda: 2 * np.log(x))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.arctan(1 / abs(x) if upper else x) / (pi / 2)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        tangent = np.tan(pi / 2 * np.minimum(q, 1 - q))
        return np.where((q > 0.5) == upper, tangent, 1 / tangent)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(1.0), Tail(1.0)

    def _mean(self) -> Floats:
        return inf

    _var = _mean

    def _transformed(self, step: Transform) -> Any:
        return LogitBeta(0.5, 0.5) / 2 if isinstance(step, Log) else super()._transformed(step)


class Half(ScaleFamily):
    """A multiple of a standard law on the positive numbers."""

    __slots__ = ()
    forms = (Form(scale=POSITIVE),)
    _standard: ClassVar[type[Decreasing]]

    def __init__(self, *, scale: Floats) -> None:
        self._configure(scale=scale)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return self._standard(), Affine(*self._values, 0.0)


class HalfNormal(Half):
    """The law of |Normal(mean=0, sd=scale)|.

    >>> round(HalfNormal(scale=2).ppf(0.95), 4)
    3.9199
    """

    __slots__ = ()
    _standard = StandardHalfNormal

    def _scipy(self, stats: Any) -> Any:
        return stats.halfnorm(0, *self._values)


class HalfCauchy(Half):
    """The law of |StudentT(df=1, scale=scale)|, whose median is `scale` and whose mean is infinite.

    >>> HalfCauchy(scale=5).cdf(5)
    0.5
    """

    __slots__ = ()
    _standard = StandardHalfCauchy

    def _scipy(self, stats: Any) -> Any:
        return stats.halfcauchy(0, *self._values)
