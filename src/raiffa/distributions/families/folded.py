"""The half-normal, half-Cauchy and half-t distributions: the usual priors on a standard deviation.

Each is the absolute value of a symmetric variable centred on 0.
"""

from math import inf, log, pi, sqrt
from types import ModuleType
from typing import ClassVar

import numpy as np
from scipy import special

from raiffa._typing import Floats
from raiffa.distributions.core.batched import Field
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import POSITIVE, Form, Numbers
from raiffa.distributions.core.scalar import Interval, SciPyFrozen, replace_where
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transforms import Affine, Exp, Log, Transform
from raiffa.distributions.families.beta import LogitBeta
from raiffa.distributions.families.gamma import LogGamma
from raiffa.distributions.families.normal import StudentT
from raiffa.distributions.families.positive import Decreasing, ScaleFamily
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

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Log):
            return (LogGamma(0.5) + log(2)) / 2
        return super()._transformed(transform)


class StandardHalfCauchy(Decreasing):
    """HalfCauchy(scale=1), the square root of BetaPrime(1/2, 1/2)."""

    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        return log(2 / pi) - replace_where(np.log1p(x * x), x > 1e100, lambda: 2 * np.log(x))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.arctan(1 / np.abs(x) if upper else x) / (pi / 2)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        tangent = np.tan(pi / 2 * np.minimum(q, 1 - q))
        return np.where((q > 0.5) == upper, tangent, 1 / tangent)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(1.0), Tail(1.0)

    def _mean(self) -> Floats:
        return inf

    _var = _mean

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Log):
            return LogitBeta(0.5, 0.5) / 2
        return super()._transformed(transform)


class _ScaleOnly(ScaleFamily):
    """A multiple of one standard distribution on the positive numbers."""

    __slots__ = ()
    _scale = Field[Floats]()
    forms = (Form(scale=POSITIVE),)
    _standard: ClassVar[type[Decreasing]]

    def __init__(self, *, scale: Numbers) -> None:
        self._configure(scale=scale)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return self._standard(), Affine(self._scale, 0.0)


class HalfNormal(_ScaleOnly):
    """The distribution of |Normal(mean=0, sd=scale)|.

    >>> round(HalfNormal(scale=2).ppf(0.95), 4)
    3.9199
    """

    __slots__ = ()
    _standard = StandardHalfNormal

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.halfnorm(0, self._scale)


class HalfCauchy(_ScaleOnly):
    """The distribution of |StudentT(df=1, scale=scale)|. Its median is `scale`, its mean infinite.

    >>> HalfCauchy(scale=5).cdf(5)
    0.5
    """

    __slots__ = ()
    _standard = StandardHalfCauchy

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.halfcauchy(0, self._scale)


class HalfStudentT(Decreasing, ScaleFamily):
    """The distribution of |StudentT(df, scale=scale)|. Its moments of order df and up are infinite.

    It runs from `HalfCauchy`, at one degree of freedom, to `HalfNormal` in the limit.

    >>> round(HalfStudentT(3, scale=2.5).ppf(0.95), 4)
    7.9561
    """

    __slots__ = ()
    _df = Field[Floats]()
    _scale = Field[Floats]()
    forms = (Form(df=POSITIVE, scale=POSITIVE),)

    def __init__(self, df: Numbers, *, scale: Numbers) -> None:
        self._configure(df=df, scale=scale)

    def _unfolded(self) -> StudentT:
        """The t distribution of which this is the absolute value."""
        return StudentT._of(self._df, 0.0, self._scale)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return self._unfolded()._log_distance(), Exp()

    def _support(self) -> Interval:
        return self._fixed_support

    def _log_density(self, x: Floats) -> Floats:
        return log(2) + self._unfolded()._log_density(x)
