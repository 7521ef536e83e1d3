"""The gamma family, its logarithm and its reciprocal."""

from math import inf
from typing import Any, ClassVar

import numpy as np
from scipy import special

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import (
    NONNEGATIVE,
    POSITIVE,
    REAL,
    Form,
    anywhere,
    everywhere,
    require,
)
from raiffa.distributions.core.equal_density import Profile
from raiffa.distributions.core.scalar import Interval, replace_where
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Chain, Exp, Log, Power, Transform
from raiffa.distributions.families.quick import NUMBERS, Quick
from raiffa.distributions.families.shapes import ScaleFamily
from raiffa.distributions.families.standard import Standard
from raiffa.numerics import gamma
from raiffa.numerics.special import log_rising


class StandardGamma(Standard):
    """Gamma(shape, rate=1)."""

    __slots__ = ()
    _names = ("shape",)
    _module = gamma
    _fixed_support = (0.0, inf)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(*self._values), Tail(rate=1.0)

    def _mean(self) -> Floats:
        return self._values[0]

    _var = _mean

    def _cgf(self, t: Floats) -> Floats:
        return -self._values[0] * np.log1p(-t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        return self._values[0] * np.log1p(t * t / (1 - 2 * t))

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        return np.maximum(self._values[0] - 1, 0.0)

    def _profile(self) -> Profile:
        return Profile(LogGamma(*self._values), (1.0,), Exp())

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return rng.standard_gamma(self._values[0], shape)

    def _transformed(self, step: Transform) -> Any:
        if isinstance(step, Log):
            return LogGamma(*self._values)
        return super()._transformed(step)


class LogGamma(Standard):
    """The logarithm of a Gamma(shape, rate=1) variable."""

    __slots__ = ()
    _names = ("shape",)
    _module = gamma
    _prefix = "log_"
    _exp_is_named = True

    def _proper(self) -> Flags:
        return self._values[0] > 0

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(rate=self._values[0]), Tail()

    def _mean(self) -> Floats:
        return special.digamma(*self._values)

    def _var(self) -> Floats:
        return special.zeta(2, *self._values)

    def _cgf(self, t: Floats) -> Floats:
        return log_rising(self._values[0], t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        (a,) = self._values
        m = a + t
        # The second difference of log Γ about m cancels for a short step, but has a quick series.
        return replace_where(
            log_rising(m, t) - log_rising(a, t),
            abs(t) < m / 500,
            lambda: t**2 * special.zeta(2, m) + t**4 * special.zeta(4, m) / 2,
        )

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        return np.log(*self._values)

    def _profile(self) -> Profile:
        return Profile(self, (0.0,), Chain())

    def _profile_of_exp(self, step: Affine) -> Profile:
        return Profile(self, (step.scale,), Chain(step, Exp()))

    def _chord(self, width: Floats) -> Floats:
        """The z at which the density is the same as at z + width."""
        return np.log(self._values[0] * width / -np.expm1(-width)) - width

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        # Gamma(a) is Gamma(a + 1) × uniform^(1/a), whose logarithm does not underflow.
        (a,) = self._values
        return np.log(rng.standard_gamma(a + 1, shape)) - rng.standard_exponential(shape) / a

    def _transformed(self, step: Transform) -> Any:
        return (
            Gamma._of(*self._values, 1.0) if isinstance(step, Exp) else super()._transformed(step)
        )

    def __repr__(self) -> str:
        return f"{Gamma._of(*self._values, 1.0)!r}.log()"


def check_shape_sign(shape: Floats, name: str, scale: Floats, shape_name: str = "shape") -> None:
    """Refuse a negative shape, except in the improper limit where the density is a power."""
    if anywhere(shape < 0):
        require((shape >= 0) | (scale == 0), shape_name, shape, f"at least 0 unless {name} is 0")


class Gamma(Quick, TransformedContinuous):
    """The gamma distribution, with density ∝ x^(shape − 1) exp(−rate x) for x > 0.

    It is improper if shape or rate is 0.

    >>> Gamma(mean=3, sd=1.5)
    Gamma(shape=4, rate=1.3333333333333333)
    >>> 1 / Gamma(shape=4, scale=0.5)
    InverseGamma(shape=4, scale=2)
    """

    __slots__ = ()
    forms: ClassVar[tuple[Form, ...]] = (
        Form(shape=REAL, rate=NONNEGATIVE),
        Form(lambda shape, scale: (shape, 1 / scale), shape=NONNEGATIVE, scale=POSITIVE),
        Form(lambda mean, sd: ((mean / sd) ** 2, mean / sd / sd), mean=POSITIVE, sd=POSITIVE),
        Form(lambda mean, shape: (shape, shape / mean), mean=POSITIVE, shape=NONNEGATIVE),
    )
    _remedy = "give more data, or a proper prior such as Gamma(shape=1, rate=1) in their units"

    def __init__(
        self,
        *,
        shape: Floats = None,
        rate: Floats = None,
        scale: Floats = None,
        mean: Floats = None,
        sd: Floats = None,
    ) -> None:
        if scale is mean is sd is None and type(shape) in NUMBERS and type(rate) in NUMBERS:
            self._hold((REAL("shape", shape), NONNEGATIVE("rate", rate)))
        else:
            self._configure(shape=shape, rate=rate, scale=scale, mean=mean, sd=sd)
        check_shape_sign(self._held[0], "rate", self._held[1])

    def as_chi_squared(self) -> tuple[Floats, Floats]:
        """`(df, multiplier)` such that multiplier × X is χ²(df)."""
        shape, rate = self._values
        return self._pair((2 * shape, 2 * rate))

    def canonical(self) -> "Gamma":
        return self if type(self) is Gamma else Gamma._of(*self._held).pooled(self.pool)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        shape, rate = self._values
        return StandardGamma(shape), Affine(1 / rate, 0.0)

    def _proper(self) -> Flags:
        shape, rate = self._held
        return (shape > 0) & (rate > 0)

    def _support(self) -> Interval:
        return 0.0, inf

    def _mean(self) -> Floats:
        shape, rate = self._held
        return shape / rate

    def _float_interval(self, mass: float) -> Interval:
        (shape, rate), tail = self._held, (1 - mass) / 2
        lower, upper = float(gamma.ppf(tail, shape)), float(gamma.isf(tail, shape))
        return (
            (lower / rate, upper / rate)
            if lower > 1e-300
            else TransformedContinuous.interval(self, mass)
        )

    def _transformed(self, step: Transform) -> Any:
        shape, rate = self._values
        match step:
            case Affine(scale) if step.is_linear_in_logs:
                return Gamma._of(shape, rate / scale)
            case Power(exponent) if everywhere(exponent == -1):
                return InverseGamma._of(shape, rate * -exponent)
        return super()._transformed(step)

    def __rtruediv__(self, numerator: Floats) -> Any:
        numerator = self._operand(REAL, "a numerator", numerator)
        if not everywhere(numerator >= 0):
            return super().__rtruediv__(numerator)
        # A numerator of 0 gives an improper prior, as in 0 / ChiSquared(0).
        shape, rate = self._values
        return InverseGamma._of(shape, rate * numerator).pooled(self.pool)

    def _scipy(self, stats: Any) -> Any:
        shape, rate = self._values
        return stats.gamma(shape, scale=1 / rate)


class InverseGamma(ScaleFamily):
    """The law of 1 / Gamma(shape, rate=scale), with density ∝ x^(−shape − 1) exp(−scale / x).

    >>> InverseGamma(shape=10, scale=342).as_chi_squared()
    (20.0, 684.0)
    """

    __slots__ = ()
    forms = (Form(shape=REAL, scale=NONNEGATIVE),)
    _remedy = (
        "give more data, or a proper prior such as InverseGamma(shape=2, scale=1) in their units"
    )

    def __init__(self, *, shape: Floats, scale: Floats) -> None:
        self._configure(shape=shape, scale=scale)
        check_shape_sign(self._values[0], "scale", self._values[1])

    def as_chi_squared(self) -> tuple[Floats, Floats]:
        """`(df, multiplier)` such that multiplier / X is χ²(df)."""
        return Gamma._of(*self._values).as_chi_squared()

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return Gamma._of(*self._values), Power(-1.0)

    def _support(self) -> Interval:
        return 0.0, inf

    def _log_density(self, x: Floats) -> Floats:
        shape, scale = self._values
        z, general = scale / x, super()._log_density
        value = gamma.logpdf(z, shape + 2) + (np.log(shape * (shape + 1)) - np.log(scale))
        return replace_where(value, (z < 1e-300) | (shape > 1e150), lambda: general(x))

    def _mean(self) -> Floats:
        shape, scale = self._values
        return scale / np.maximum(shape - 1, 0.0)

    def _std(self) -> Floats:
        return self._mean() / np.sqrt(np.maximum(self._values[0] - 2, 0.0))

    def _var(self) -> Floats:
        return self._std() ** 2

    def _mode(self) -> Floats:
        shape, scale = self._values
        return scale / (shape + 1)

    def _scipy(self, stats: Any) -> Any:
        shape, scale = self._values
        return stats.invgamma(shape, scale=scale)
