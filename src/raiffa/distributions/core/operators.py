"""Changes of variable, written as arithmetic on a distribution."""

from math import inf
from typing import Any, ClassVar

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.base import Distribution
from raiffa.distributions.core.domains import NONZERO, REAL, Domain, anywhere, everywhere
from raiffa.distributions.core.transforms import (
    Affine,
    Exp,
    Expit,
    Log,
    Logit,
    OddPower,
    Power,
    Transform,
)
from raiffa.errors import InputError
from raiffa.numerics.elementwise import quiet


class RandomVariable(Distribution):
    """The distribution of a number X, which stands for X in `2 * d + 1`, `d.log()` and the like.

    The other operand is a number, or an array that broadcasts with the batch.
    """

    __slots__ = ()

    # Above that of a frame, so that `series * d` is one batch and not a series of objects.
    __pandas_priority__ = 5000

    _fixed_support: ClassVar[tuple[float, float]] = (-inf, inf)

    @quiet
    def transformed(self, step: Transform) -> Any:
        """The distribution of step(X), in a named family where there is one."""
        lower, upper = self._support()
        least, most = step.domain
        if anywhere(lower < least) or anywhere(upper > most):
            lower, upper = np.min(lower, initial=inf), np.max(upper, initial=-inf)
            raise InputError(
                f"{step.written('X')} needs X from {least:g} to {most:g}, where it is monotone, "
                f"but {self!r} ranges from {lower:g} to {upper:g}"
            )
        match step:
            case Affine(scale, shift) if not step.batch_shape and (scale, shift) == (1, 0):
                return self
            case Power(exponent) if not step.batch_shape and exponent == 1:
                return self
        return self._transformed(step).pooled(self.pool)

    def __add__(self, shift: Floats) -> Any:
        return self.transformed(Affine(1.0, self._operand(REAL, "a shift", shift)))

    def __sub__(self, shift: Floats) -> Any:
        return self + -self._operand(REAL, "a shift", shift)

    def __rsub__(self, shift: Floats) -> Any:
        return self.transformed(Affine(-1.0, self._operand(REAL, "a shift", shift)))

    def __mul__(self, factor: Floats) -> Any:
        return self.transformed(Affine(self._operand(NONZERO, "a multiplier", factor), 0.0))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1.0

    @quiet
    def __truediv__(self, divisor: Floats) -> Any:
        return self * (1 / self._operand(NONZERO, "a divisor", divisor))

    def __rtruediv__(self, numerator: Floats) -> Any:
        return self**-1.0 * numerator

    @quiet
    def __pow__(self, exponent: Floats) -> Any:
        exponent = self._operand(NONZERO, "an exponent", exponent)
        if everywhere(exponent == 1):
            return self * exponent
        lower, upper = self._support()
        if anywhere(lower < 0) and everywhere((lower < 0) & (upper <= 0) & (exponent % 1 == 0)):
            return (-self) ** exponent * (-1.0) ** exponent
        if anywhere(lower < 0) and everywhere((exponent > 0) & (exponent % 2 == 1)):
            return self.transformed(OddPower(exponent))
        return self.transformed(Power(exponent))

    def sqrt(self) -> Any:
        """The distribution of √X."""
        return self**0.5

    def log(self) -> Any:
        """The distribution of log X, exact even where X underflows."""
        return self.transformed(Log())

    def exp(self) -> Any:
        """The distribution of exp X."""
        return self.transformed(Exp())

    def logit(self) -> Any:
        """The distribution of log(X / (1 − X)), exact even where X rounds to 0 or 1."""
        return self.transformed(Logit())

    def expit(self) -> Any:
        """The distribution of 1 / (1 + exp(−X)), which undoes `logit`."""
        return self.transformed(Expit())

    def _support(self) -> tuple[Floats, Floats]:
        return self._fixed_support

    def _transformed(self, step: Transform) -> Any:
        """The distribution of step(X). A family catches its closed forms, and defers the rest."""
        raise NotImplementedError

    def _operand(self, domain: Domain, name: str, value: Any) -> Floats:
        if isinstance(value, Distribution):
            advice = "`difference` and `ratio` combine two distributions"
            raise InputError(f"{name} must be a number, not {value!r}; {advice}")
        value = domain(name, value)
        if type(value) is float:
            return np.float64(value)
        self._shape_with(name, value)
        return value
