"""The beta family and its relatives: its logit, its logarithm and its odds."""

from math import inf
from types import ModuleType

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import (
    NONNEGATIVE,
    OPEN_UNIT,
    POSITIVE,
    Form,
    Numbers,
    require,
)
from raiffa.distributions.core.equal_density import EqualDensityForm
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval, SciPyFrozen
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed, TransformedContinuous
from raiffa.distributions.core.transforms import (
    Affine,
    Chain,
    Exp,
    Expit,
    Log,
    LogExpit,
    Logit,
    Power,
    Transform,
)
from raiffa.distributions.families.fast_path import PLAIN_NUMBERS, FloatFastPath
from raiffa.distributions.families.gamma import LogGamma
from raiffa.distributions.families.positive import ScaleFamily
from raiffa.distributions.families.standard import LogStandard, Standard
from raiffa.numerics import beta as beta_functions
from raiffa.numerics.elementwise import everywhere
from raiffa.numerics.special import log_rising


def _from_strength(mean: Floats, strength: Floats) -> tuple[Floats, Floats]:
    """alpha and beta, from the mean and their sum."""
    return mean * strength, (1 - mean) * strength


def _from_sd(mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """alpha and beta, by matching the mean and the standard deviation."""
    strength = mean / sd * (1 - mean) / sd - 1
    require(strength > 0, "sd", sd, "less than sqrt(mean × (1 − mean))")
    return _from_strength(mean, strength)


class Beta(FloatFastPath, Standard):
    """The beta distribution, with density ∝ x^(alpha − 1) (1 − x)^(beta − 1) on (0, 1).

    Its strength is alpha + beta. It is improper if either is 0.

    >>> Beta(mean=0.25, strength=8)
    Beta(alpha=2, beta=6)
    >>> 1 - Beta(2, 6)
    Beta(alpha=6, beta=2)
    """

    __slots__ = ()
    _alpha = Field[Floats]()
    _beta = Field[Floats]()
    forms = (
        Form(alpha=NONNEGATIVE, beta=NONNEGATIVE),
        Form(_from_strength, mean=OPEN_UNIT, strength=NONNEGATIVE),
        Form(_from_sd, mean=OPEN_UNIT, sd=POSITIVE),
    )
    _module = beta_functions
    _fixed_support = (0.0, 1.0)
    _remedy = "alpha and beta must be positive, as a prior such as Beta(0.5, 0.5) would make them"

    def __init__(
        self,
        alpha: Numbers | None = None,
        beta: Numbers | None = None,
        *,
        mean: Numbers | None = None,
        strength: Numbers | None = None,
        sd: Numbers | None = None,
    ) -> None:
        is_canonical = mean is None and strength is None and sd is None
        if is_canonical and type(alpha) in PLAIN_NUMBERS and type(beta) in PLAIN_NUMBERS:
            self._set_parts((NONNEGATIVE("alpha", alpha), NONNEGATIVE("beta", beta)))
        else:
            self._configure(alpha=alpha, beta=beta, mean=mean, strength=strength, sd=sd)

    def _proper(self) -> Flags:
        alpha, beta = self._parts
        return (alpha > 0) & (beta > 0)

    def _mean(self) -> Floats:
        alpha, beta = self._parts
        return alpha / (alpha + beta)

    def _float_interval(self, mass: float) -> Interval:
        alpha, beta = self._parts
        return beta_functions.interval((1 - mass) / 2, float(alpha), float(beta))

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(self._alpha), Tail(self._beta)

    def _var(self) -> Floats:
        strength = self._alpha + self._beta
        return self._alpha / strength * self._beta / strength / (strength + 1)

    def _std(self) -> Floats:
        # The variance itself may underflow.
        strength = self._alpha + self._beta
        return np.sqrt(self._alpha) * np.sqrt(self._beta / (strength + 1)) / strength

    def _unimodal(self) -> Flags:
        return (self._alpha >= 1) | (self._beta >= 1)

    def _mode(self) -> Floats:
        alpha, beta = self._alpha, self._beta
        end = np.where(alpha <= beta, 0.0, 1.0)
        return np.where((alpha > 1) & (beta > 1), (alpha - 1) / (alpha + beta - 2), end)

    def _equal_density_form(self) -> EqualDensityForm:
        return EqualDensityForm(LogitBeta(self._alpha, self._beta), (1.0, 1.0), Expit())

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return rng.beta(self._alpha, self._beta, shape)

    def _transformed(self, transform: Transform) -> Continuous:
        alpha, beta = self._alpha, self._beta
        # Multiplying by a transform's parameter of ±1 keeps the shape of its batch.
        match transform:
            case Logit():
                return LogitBeta(alpha, beta)
            case Log():
                return LogBeta(alpha, beta)
            case Affine(scale, shift) if everywhere((scale == -1) & (shift == 1)):
                return Beta._of(beta * shift, alpha * -scale)
            case Power(exponent) if everywhere(exponent == -1):
                return BetaPrime._of(beta, alpha, -exponent) + 1.0
        return super()._transformed(transform)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.beta(self._alpha, self._beta)


class LogitBeta(LogStandard):
    """The logit of a Beta(alpha, beta) variable: the difference of the logs of two gammas."""

    __slots__ = ()
    _alpha = Field[Floats]()
    _beta = Field[Floats]()
    _module = beta_functions
    _prefix = "logit_"

    def _proper(self) -> Flags:
        return (self._alpha > 0) & (self._beta > 0)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(rate=self._alpha), Tail(rate=self._beta)

    def _mean(self) -> Floats:
        return LogGamma(self._alpha)._mean() - LogGamma(self._beta)._mean()

    def _var(self) -> Floats:
        return LogGamma(self._alpha)._var() + LogGamma(self._beta)._var()

    def _cgf(self, t: Floats) -> Floats:
        return LogGamma(self._alpha)._cgf(t) + LogGamma(self._beta)._cgf(-t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        first, second = LogGamma(self._alpha), LogGamma(self._beta)
        return first._cgf_second_difference(t) + second._cgf_second_difference(-t)

    def _mode(self) -> Floats:
        return np.log(self._alpha / self._beta)

    def _equal_density_form(self) -> EqualDensityForm:
        return EqualDensityForm(self, (0.0, 0.0), Chain())

    def _equal_density_form_of_exp(self, affine: Affine) -> EqualDensityForm:
        return EqualDensityForm(self, (affine.scale, -affine.scale), Chain(affine, Exp()))

    def _equal_density_point(self, width: Floats) -> Floats:
        strength = self._alpha + self._beta
        alpha_part, beta_part = width * (self._alpha / strength), width * (self._beta / strength)
        return np.log(np.expm1(-alpha_part) / np.expm1(-beta_part)) - beta_part

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return LogGamma(self._alpha)._sample(shape, rng) - LogGamma(self._beta)._sample(shape, rng)

    def _transformed(self, transform: Transform) -> Continuous:
        match transform:
            case Expit():
                return Beta._of(self._alpha, self._beta)
            case Exp():
                return BetaPrime._of(self._alpha, self._beta, 1.0)
        return super()._transformed(transform)

    def __repr__(self) -> str:
        return f"{Beta._of(self._alpha, self._beta)!r}.logit()"


class LogBeta(Family, TransformedContinuous):
    """The logarithm of a Beta(alpha, beta) variable."""

    __slots__ = ()
    _alpha = Field[Floats]()
    _beta = Field[Floats]()

    def _logit(self) -> LogitBeta:
        """The distribution of the logit of the same beta variable."""
        return LogitBeta(self._alpha, self._beta)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return self._logit(), LogExpit()

    def _cgf(self, t: Floats) -> Floats:
        return log_rising(self._alpha, t) - log_rising(self._alpha + self._beta, t)

    def _equal_density_form(self) -> EqualDensityForm:
        return EqualDensityForm(self._logit(), (0.0, 1.0), LogExpit())

    def __repr__(self) -> str:
        return f"{Beta._of(self._alpha, self._beta)!r}.log()"


class BetaPrime(ScaleFamily):
    """The distribution of scale × X / (1 − X) for X ~ Beta(alpha, beta): a ratio of two gammas.

    Its density is ∝ x^(alpha − 1) (1 + x / scale)^(−alpha − beta).

    >>> BetaPrime(alpha=3, beta=4, scale=2).mean()
    2.0
    """

    __slots__ = ()
    _alpha = Field[Floats]()
    _beta = Field[Floats]()
    _scale = Field[Floats]()
    forms = (Form(alpha=POSITIVE, beta=POSITIVE, scale=POSITIVE),)

    def __init__(self, alpha: Numbers, beta: Numbers, *, scale: Numbers = 1.0) -> None:
        self._configure(alpha=alpha, beta=beta, scale=scale)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return Transformed(LogitBeta(self._alpha, self._beta), Exp()), Affine(self._scale, 0.0)

    def _support(self) -> Interval:
        return 0.0, inf

    def _mean(self) -> Floats:
        return self._scale * self._alpha / np.maximum(self._beta - 1, 0.0)

    def _var(self) -> Floats:
        alpha, beta = self._alpha, self._beta
        return np.where(beta > 2, self._mean() ** 2 * (alpha + beta - 1) / alpha / (beta - 2), inf)

    def _std(self) -> Floats:
        return np.sqrt(self._var())

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Power) and everywhere(transform.exponent == -1):
            return BetaPrime._of(self._beta, self._alpha, transform(self._scale))
        return super()._transformed(transform)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.betaprime(self._alpha, self._beta, scale=self._scale)
