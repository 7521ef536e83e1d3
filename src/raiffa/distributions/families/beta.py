"""The beta family and its relatives: its logit, its logarithm and its odds."""

from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import (
    NONNEGATIVE,
    OPEN_UNIT,
    POSITIVE,
    Form,
    everywhere,
    require,
)
from raiffa.distributions.core.equal_density import Profile
from raiffa.distributions.core.scalar import Interval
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
    LogLogExpit,
    Power,
    Transform,
)
from raiffa.distributions.families.gamma import LogGamma
from raiffa.distributions.families.quick import NUMBERS, Quick
from raiffa.distributions.families.shapes import ScaleFamily
from raiffa.distributions.families.standard import Standard
from raiffa.numerics import beta as beta_law
from raiffa.numerics.special import log_rising


def _from_strength(mean: Floats, strength: Floats) -> tuple[Floats, Floats]:
    return mean * strength, (1 - mean) * strength


def _from_sd(mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    strength = mean / sd * (1 - mean) / sd - 1
    require(strength > 0, "sd", sd, "less than sqrt(mean × (1 − mean))")
    return _from_strength(mean, strength)


class Beta(Quick, Standard):
    """The beta distribution, with density ∝ x^(alpha − 1) (1 − x)^(beta − 1) on (0, 1).

    Its strength is alpha + beta. It is improper if either is 0.

    >>> Beta(mean=0.25, strength=8)
    Beta(alpha=2, beta=6)
    >>> 1 - Beta(2, 6)
    Beta(alpha=6, beta=2)
    """

    __slots__ = ()
    forms = (
        Form(alpha=NONNEGATIVE, beta=NONNEGATIVE),
        Form(_from_strength, mean=OPEN_UNIT, strength=NONNEGATIVE),
        Form(_from_sd, mean=OPEN_UNIT, sd=POSITIVE),
    )
    _module = beta_law
    _fixed_support = (0.0, 1.0)
    _remedy = "alpha and beta must be positive, as a prior such as Beta(0.5, 0.5) would make them"

    def __init__(
        self,
        alpha: Floats = None,
        beta: Floats = None,
        *,
        mean: Floats = None,
        strength: Floats = None,
        sd: Floats = None,
    ) -> None:
        if mean is strength is sd is None and type(alpha) in NUMBERS and type(beta) in NUMBERS:
            self._hold((NONNEGATIVE("alpha", alpha), NONNEGATIVE("beta", beta)))
        else:
            self._configure(alpha=alpha, beta=beta, mean=mean, strength=strength, sd=sd)

    def _proper(self) -> Flags:
        a, b = self._held
        return (a > 0) & (b > 0)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        a, b = self._values
        return Tail(a), Tail(b)

    def _mean(self) -> Floats:
        a, b = self._held
        return a / (a + b)

    def _float_interval(self, mass: float) -> Interval:
        (a, b), tail = self._held, (1 - mass) / 2
        return float(beta_law.ppf(tail, a, b)), float(beta_law.isf(tail, a, b))

    def _var(self) -> Floats:
        a, b = self._values
        n = a + b
        return a / n * b / n / (n + 1)

    def _std(self) -> Floats:
        a, b = self._values
        return np.sqrt(a) * np.sqrt(b / (a + b + 1)) / (a + b)

    def _unimodal(self) -> Flags:
        a, b = self._values
        return (a >= 1) | (b >= 1)

    def _mode(self) -> Floats:
        a, b = self._values
        return np.where((a > 1) & (b > 1), (a - 1) / (a + b - 2), np.where(a <= b, 0.0, 1.0))

    def _profile(self) -> Profile:
        return Profile(LogitBeta(*self._values), (1.0, 1.0), Expit())

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        a, b = self._values
        return rng.beta(a, b, shape)

    def _transformed(self, step: Transform) -> Any:
        a, b = self._values
        match step:
            case Logit():
                return LogitBeta(a, b)
            case Log():
                return LogBeta(a, b)
            case Affine(scale, shift) if everywhere((scale == -1) & (shift == 1)):
                return Beta._of(b * shift, a * -scale)
            case Power(exponent) if everywhere(exponent == -1):
                return BetaPrime._of(b, a, -exponent) + 1.0
        return super()._transformed(step)

    def _scipy(self, stats: Any) -> Any:
        return stats.beta(*self._values)


class LogitBeta(Standard):
    """The logit of a Beta(alpha, beta) variable: the difference of the logs of two gammas."""

    __slots__ = ()
    _names = ("alpha", "beta")
    _module = beta_law
    _prefix = "logit_"
    _exp_is_named = True

    def _gammas(self) -> tuple[LogGamma, LogGamma]:
        a, b = self._values
        return LogGamma(a), LogGamma(b)

    def _proper(self) -> Flags:
        return Beta._of(*self._values)._proper()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        a, b = self._values
        return Tail(rate=a), Tail(rate=b)

    def _mean(self) -> Floats:
        first, second = self._gammas()
        return first._mean() - second._mean()

    def _var(self) -> Floats:
        first, second = self._gammas()
        return first._var() + second._var()

    def _cgf(self, t: Floats) -> Floats:
        first, second = self._gammas()
        return first._cgf(t) + second._cgf(-t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        first, second = self._gammas()
        return first._cgf_second_difference(t) + second._cgf_second_difference(-t)

    def _unimodal(self) -> Flags:
        return True

    def _mode(self) -> Floats:
        a, b = self._values
        return np.log(a / b)

    def _profile(self) -> Profile:
        return Profile(self, (0.0, 0.0), Chain())

    def _profile_of_exp(self, step: Affine) -> Profile:
        return Profile(self, (step.scale, -step.scale), Chain(step, Exp()))

    def _chord(self, width: Floats) -> Floats:
        """The z at which the density is the same as at z + width."""
        a, b = self._values
        rise, fall = width * (a / (a + b)), width * (b / (a + b))
        return np.log(np.expm1(-rise) / np.expm1(-fall)) - fall

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        first, second = self._gammas()
        return first._sample(shape, rng) - second._sample(shape, rng)

    def _transformed(self, step: Transform) -> Any:
        match step:
            case Expit():
                return Beta._of(*self._values)
            case Exp():
                return BetaPrime._of(*self._values, 1.0)
        return super()._transformed(step)

    def __repr__(self) -> str:
        return f"{Beta._of(*self._values)!r}.logit()"


class LogBeta(TransformedContinuous):
    """The logarithm of a Beta(alpha, beta) variable."""

    __slots__ = ()
    _names = ("alpha", "beta")

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return LogitBeta(*self._values), LogExpit()

    def _to_unconstrained(self, back: Transform) -> Any:
        return Transformed(LogitBeta(*self._values), LogLogExpit())

    def _cgf(self, t: Floats) -> Floats:
        a, b = self._values
        return log_rising(a, t) - log_rising(a + b, t)

    def _profile(self) -> Profile:
        return Profile(LogitBeta(*self._values), (0.0, 1.0), LogExpit())

    def __repr__(self) -> str:
        return f"{Beta._of(*self._values)!r}.log()"


class BetaPrime(ScaleFamily):
    """The law of scale × X / (1 − X) for X ~ Beta(alpha, beta): a ratio of two gamma variables.

    Its density is ∝ x^(alpha − 1) (1 + x / scale)^(−alpha − beta).

    >>> BetaPrime(alpha=3, beta=4, scale=2).mean()
    2.0
    """

    __slots__ = ()
    forms = (Form(alpha=POSITIVE, beta=POSITIVE, scale=POSITIVE),)

    def __init__(self, alpha: Floats, beta: Floats, *, scale: Floats = 1.0) -> None:
        self._configure(alpha=alpha, beta=beta, scale=scale)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        a, b, scale = self._values
        return Transformed(LogitBeta(a, b), Exp()), Affine(scale, 0.0)

    def _support(self) -> Interval:
        return 0.0, inf

    def _mean(self) -> Floats:
        a, b, scale = self._values
        return scale * a / np.maximum(b - 1, 0.0)

    def _var(self) -> Floats:
        a, b, _ = self._values
        return np.where(b > 2, self._mean() ** 2 * (a + b - 1) / a / (b - 2), inf)

    def _std(self) -> Floats:
        return np.sqrt(self._var())

    def _transformed(self, step: Transform) -> Any:
        a, b, scale = self._values
        if isinstance(step, Power) and everywhere(step.exponent == -1):
            return BetaPrime._of(b, a, step(scale))
        return super()._transformed(step)

    def _scipy(self, stats: Any) -> Any:
        a, b, scale = self._values
        return stats.betaprime(a, b, scale=scale)
