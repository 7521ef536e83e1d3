"""Changes of variable, written as arithmetic on a distribution."""

from collections.abc import Callable
from functools import wraps
from math import inf
from typing import TYPE_CHECKING, ClassVar, Protocol, TypeVar, cast

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.base import Distribution
from raiffa.distributions.core.domains import NONZERO, REAL, Domain, Numbers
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
from raiffa.numerics.elementwise import anywhere, everywhere, quiet

if TYPE_CHECKING:
    from raiffa.distributions.core.scalar import Scalar

Kind = TypeVar("Kind", bound="Scalar")
Kind_co = TypeVar("Kind_co", bound="Scalar", covariant=True)
Left = TypeVar("Left")


class _Operand(Protocol[Kind_co]):
    """Tells a type checker that arithmetic keeps a distribution continuous, or discrete."""

    def transformed(self, transform: Transform) -> Kind_co: ...
    def _operand(self, domain: Domain, name: str, value: object) -> Floats: ...
    def _support(self) -> tuple[Floats, Floats]: ...


def keeps_labels(operator: Callable[[Left, Numbers], Kind]) -> Callable[[Left, Numbers], Kind]:
    """Give a binary operator's result the labels of an operand that is a pandas Series."""

    @wraps(operator)
    def labelled(d: Left, operand: Numbers) -> Kind:
        result = operator(d, operand)
        return result._labelled_like(d, operand) if result.batch_shape else result

    return labelled


class RandomVariable(Distribution):
    """The distribution of a number X, which stands for X in `2 * d + 1`, `d.log()` and the like.

    The other operand is a number, or an array that broadcasts with the batch.
    """

    __slots__ = ()

    # Above that of a pandas frame, so that `series * d` is one batch and not a series of objects.
    __pandas_priority__ = 5000

    # The support of a family in which it does not depend on the parameters.
    _fixed_support: ClassVar[tuple[float, float]] = (-inf, inf)

    @quiet
    def transformed(self, transform: Transform) -> "Scalar":
        """The distribution of transform(X), in a named family where there is one."""
        lower, upper = self._support()
        least, most = transform.domain
        if anywhere(lower < least) or anywhere(upper > most):
            lower, upper = np.min(lower, initial=inf), np.max(upper, initial=-inf)
            raise InputError(
                f"{transform.expression('X')} needs X from {least:g} to {most:g}, where it is "
                f"monotone, but {self!r} ranges from {lower:g} to {upper:g}"
            )
        if transform.is_identity:
            return cast("Scalar", self)
        result = self._transformed(transform).pooled(self.pool)
        return result if self.batch_labels is None else result._labelled_like(self)

    @keeps_labels
    def __add__(self: _Operand[Kind], shift: Numbers) -> Kind:
        return self.transformed(Affine(1.0, self._operand(REAL, "a shift", shift)))

    @keeps_labels
    def __sub__(self: _Operand[Kind], shift: Numbers) -> Kind:
        return self.transformed(Affine(1.0, -self._operand(REAL, "a shift", shift)))

    @keeps_labels
    def __rsub__(self: _Operand[Kind], shift: Numbers) -> Kind:
        return self.transformed(Affine(-1.0, self._operand(REAL, "a shift", shift)))

    @keeps_labels
    def __mul__(self: _Operand[Kind], factor: Numbers) -> Kind:
        return self.transformed(Affine(self._operand(NONZERO, "a multiplier", factor), 0.0))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self: _Operand[Kind]) -> Kind:
        return self.transformed(Affine(-1.0, 0.0))

    @quiet
    @keeps_labels
    def __truediv__(self: _Operand[Kind], divisor: Numbers) -> Kind:
        return RandomVariable.__mul__(self, 1 / self._operand(NONZERO, "a divisor", divisor))

    @keeps_labels
    def __rtruediv__(self: _Operand[Kind], numerator: Numbers) -> Kind:
        lower, upper = self._support()
        if anywhere((lower < 0) & (upper > 0)):
            raise InputError(
                f"1 / X is not monotone, since {self!r} takes both signs: write rf.ratio(1, X)"
            )
        return cast(Kind, RandomVariable.__pow__(self, -1.0) * numerator)

    @quiet
    @keeps_labels
    def __pow__(self: _Operand[Kind], exponent: Numbers) -> Kind:
        power = self._operand(NONZERO, "an exponent", exponent)
        if everywhere(power == 1):
            return self.transformed(Affine(power, 0.0))
        lower, upper = self._support()
        if anywhere(lower < 0) and everywhere((lower < 0) & (upper <= 0) & (power % 1 == 0)):
            # For a negative X and a whole power p, X^p is (−X)^p × (−1)^p.
            return cast(Kind, self.transformed(Affine(-1.0, 0.0)) ** power * (-1.0) ** power)
        if anywhere(lower < 0) and everywhere((power > 0) & (power % 2 == 1)):
            return self.transformed(OddPower(power))
        return self.transformed(Power(power))

    def sqrt(self: _Operand[Kind]) -> Kind:
        """The distribution of √X."""
        return self.transformed(Power(0.5))

    def log(self: _Operand[Kind]) -> Kind:
        """The distribution of log X, exact even where X underflows."""
        return self.transformed(Log())

    def exp(self: _Operand[Kind]) -> Kind:
        """The distribution of exp X."""
        return self.transformed(Exp())

    def logit(self: _Operand[Kind]) -> Kind:
        """The distribution of log(X / (1 − X)), exact even where X rounds to 0 or 1."""
        return self.transformed(Logit())

    def expit(self: _Operand[Kind]) -> Kind:
        """The distribution of 1 / (1 + exp(−X)), which undoes `logit`."""
        return self.transformed(Expit())

    def _support(self) -> tuple[Floats, Floats]:
        """The least and the greatest possible value, in any shape that broadcasts to the batch."""
        return self._fixed_support

    def _transformed(self, transform: Transform) -> "Scalar":
        """The distribution of transform(X), for a transform that is defined on the support.

        A family returns the cases that it has in closed form, and leaves the rest to its parent.
        """
        raise NotImplementedError

    def _operand(self, domain: Domain, name: str, value: object) -> Floats:
        """A user's number or array, checked against its domain and the shape of the batch."""
        if isinstance(value, Distribution):
            advice = "`difference` and `ratio` combine two distributions"
            raise InputError(f"{name} must be a number, not {value!r}; {advice}")
        checked = domain(name, value)
        if type(checked) is float:
            return np.float64(checked)
        self._shape_with(name, checked)
        return checked
