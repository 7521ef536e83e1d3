"""The gamma family, its logarithm and its reciprocal."""

from math import inf
from types import ModuleType
from typing import ClassVar

import numpy as np
from scipy import special

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import NONNEGATIVE, POSITIVE, REAL, Form, Numbers, require
from raiffa.distributions.core.equal_density import EqualDensityForm
from raiffa.distributions.core.operators import keeps_labels
from raiffa.distributions.core.scalar import Interval, Scalar, SciPyFrozen, replace_where
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Chain, Exp, Log, Power, Transform
from raiffa.distributions.families.fast_path import PLAIN_NUMBERS, FloatFastPath
from raiffa.distributions.families.positive import ScaleFamily
from raiffa.distributions.families.standard import LogStandard, Standard
from raiffa.numerics import gamma
from raiffa.numerics.elementwise import anywhere, everywhere
from raiffa.numerics.special import log_rising


class StandardGamma(Standard):
    """Gamma(shape, rate=1)."""

    __slots__ = ()
    _shape = Field[Floats]()
    _module = gamma
    _fixed_support = (0.0, inf)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(self._shape), Tail(rate=1.0)

    def _mean(self) -> Floats:
        return self._shape

    _var = _mean

    def _cgf(self, t: Floats) -> Floats:
        return -self._shape * np.log1p(-t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        return self._shape * np.log1p(t * t / (1 - 2 * t))

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        return np.maximum(self._shape - 1, 0.0)

    def _equal_density_form(self) -> EqualDensityForm:
        return EqualDensityForm(LogGamma(self._shape), (1.0,), Exp())

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return rng.standard_gamma(self._shape, shape)

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Log):
            return LogGamma(self._shape)
        return super()._transformed(transform)


class LogGamma(LogStandard):
    """The logarithm of a Gamma(shape, rate=1) variable."""

    __slots__ = ()
    _shape = Field[Floats]()
    _module = gamma
    _prefix = "loggamma_"

    def _proper(self) -> Flags:
        return self._shape > 0

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(rate=self._shape), Tail()

    def _mean(self) -> Floats:
        return special.digamma(self._shape)

    def _var(self) -> Floats:
        return special.zeta(2, self._shape)  # The trigamma function.

    def _cgf(self, t: Floats) -> Floats:
        return log_rising(self._shape, t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        # This second difference of log Γ cancels for a short step, where its series is quick.
        middle = self._shape + t
        return replace_where(
            log_rising(middle, t) - log_rising(self._shape, t),
            np.abs(t) < middle / 500,
            lambda: t**2 * special.zeta(2, middle) + t**4 * special.zeta(4, middle) / 2,
        )

    def _mode(self) -> Floats:
        return np.log(self._shape)

    def _equal_density_form(self) -> EqualDensityForm:
        return EqualDensityForm(self, (0.0,), Chain())

    def _equal_density_form_of_exp(self, affine: Affine) -> EqualDensityForm:
        return EqualDensityForm(self, (affine.scale,), Chain(affine, Exp()))

    def _equal_density_point(self, width: Floats) -> Floats:
        return np.log(self._shape * width / -np.expm1(-width)) - width

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        # Gamma(a) is Gamma(a + 1) × uniform^(1/a), whose logarithm does not underflow.
        larger = rng.standard_gamma(self._shape + 1, shape)
        return np.log(larger) - rng.standard_exponential(shape) / self._shape

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Exp):
            return Gamma._of(self._shape, 1.0)
        return super()._transformed(transform)

    def __repr__(self) -> str:
        return f"{Gamma._of(self._shape, 1.0)!r}.log()"


def check_shape_sign(shape: Floats, scale_name: str, scale: Floats) -> None:
    """Refuse a negative shape, except in the improper limit where the density is a power of x."""
    if anywhere(shape < 0):
        require((shape >= 0) | (scale == 0), "shape", shape, f"at least 0 unless {scale_name} is 0")


class Gamma(FloatFastPath, TransformedContinuous):
    """The gamma distribution, with density ∝ x^(shape − 1) exp(−rate x) for x > 0.

    It is improper if shape or rate is 0.

    >>> Gamma(mean=3, sd=1.5)
    Gamma(shape=4, rate=1.3333333333333333)
    >>> 1 / Gamma(shape=4, scale=0.5)
    InverseGamma(shape=4, scale=2)
    """

    __slots__ = ()
    _shape = Field[Floats]()
    _rate = Field[Floats]()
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
        shape: Numbers | None = None,
        rate: Numbers | None = None,
        scale: Numbers | None = None,
        mean: Numbers | None = None,
        sd: Numbers | None = None,
    ) -> None:
        is_canonical = scale is None and mean is None and sd is None
        if is_canonical and type(shape) in PLAIN_NUMBERS and type(rate) in PLAIN_NUMBERS:
            self._set_parts((REAL("shape", shape), NONNEGATIVE("rate", rate)))
        else:
            self._configure(shape=shape, rate=rate, scale=scale, mean=mean, sd=sd)
        shape, rate = self._parts
        check_shape_sign(shape, "rate", rate)

    def as_chi_squared(self) -> tuple[Floats, Floats]:
        """`(df, multiplier)` such that multiplier × X is χ²(df)."""
        return self._pair((2 * self._shape, 2 * self._rate))

    def canonical(self) -> "Gamma":
        return self if type(self) is Gamma else Gamma._of(*self._parts).pooled(self.pool)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return StandardGamma(self._shape), Affine(1 / self._rate, 0.0)

    def _support(self) -> Interval:
        return 0.0, inf

    def _proper(self) -> Flags:
        shape, rate = self._parts
        return (shape > 0) & (rate > 0)

    def _mean(self) -> Floats:
        shape, rate = self._parts
        return shape / rate

    def _float_interval(self, mass: float) -> Interval:
        (shape, rate), tail = self._parts, (1 - mass) / 2
        lower, upper = float(gamma.ppf(tail, shape)), float(gamma.isf(tail, shape))
        # A standard quantile that underflows needs the general method, which takes logarithms.
        return (lower / rate, upper / rate) if lower > 1e-300 else Scalar.interval(self, mass)

    def _transformed(self, transform: Transform) -> Continuous:
        match transform:
            case Affine(scale) if transform.is_linear_in_logs:
                return Gamma._of(self._shape, self._rate / scale)
            case Power(exponent) if everywhere(exponent == -1):
                # Multiplying by 1 in this form keeps the shape of the transform's batch.
                return InverseGamma._of(self._shape, self._rate * -exponent)
        return super()._transformed(transform)

    @keeps_labels
    def __rtruediv__(self, numerator: Numbers) -> Continuous:
        numerator = self._operand(REAL, "a numerator", numerator)
        if not everywhere(numerator >= 0):
            return super().__rtruediv__(numerator)
        # A numerator of 0 gives an improper prior, as in 0 / ChiSquared(0).
        return InverseGamma._of(self._shape, self._rate * numerator).pooled(self.pool)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.gamma(self._shape, scale=1 / self._rate)


class InverseGamma(ScaleFamily):
    """The reciprocal of Gamma(shape, rate=scale), with density ∝ x^(−shape − 1) exp(−scale / x).

    >>> InverseGamma(shape=10, scale=342).as_chi_squared()
    (20.0, 684.0)
    """

    __slots__ = ()
    _shape = Field[Floats]()
    _scale = Field[Floats]()
    forms = (Form(shape=REAL, scale=NONNEGATIVE),)
    _remedy = (
        "give more data, or a proper prior such as InverseGamma(shape=2, scale=1) in their units"
    )

    def __init__(self, *, shape: Numbers, scale: Numbers) -> None:
        self._configure(shape=shape, scale=scale)
        check_shape_sign(self._shape, "scale", self._scale)

    def as_chi_squared(self) -> tuple[Floats, Floats]:
        """`(df, multiplier)` such that multiplier / X is χ²(df)."""
        return Gamma._of(self._shape, self._scale).as_chi_squared()

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return Gamma._of(self._shape, self._scale), Power(-1.0)

    def _support(self) -> Interval:
        return 0.0, inf

    def _log_density(self, x: Floats) -> Floats:
        # With z = scale / x, the Jacobian z² / scale raises the shape of a gamma density by 2.
        shape, z, general = self._shape, self._scale / x, super()._log_density
        value = gamma.logpdf(z, shape + 2) + (np.log(shape * (shape + 1)) - np.log(self._scale))
        return replace_where(value, (z < 1e-300) | (shape > 1e150), lambda: general(x))

    def _mean(self) -> Floats:
        return self._scale / np.maximum(self._shape - 1, 0.0)

    def _std(self) -> Floats:
        return self._mean() / np.sqrt(np.maximum(self._shape - 2, 0.0))

    def _var(self) -> Floats:
        return self._std() ** 2

    def _mode(self) -> Floats:
        return self._scale / (self._shape + 1)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.invgamma(self._shape, scale=self._scale)
