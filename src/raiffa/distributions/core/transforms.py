"""Monotone changes of variable. Like distributions, they are values that hold a batch."""

from itertools import pairwise
from math import inf
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy import special

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import format_parameter
from raiffa.distributions.core.batched import Batched, Field
from raiffa.distributions.core.tails import Tail
from raiffa.errors import InputError
from raiffa.numerics.elementwise import anywhere, everywhere, quiet


class Transform(Batched):
    """A strictly monotone function y = f(x). It may warn at the ends of its domain."""

    __slots__ = ()

    domain: ClassVar[tuple[float, float]] = (-inf, inf)

    def __call__(self, x: Floats) -> Floats:
        raise NotImplementedError

    def inverse(self, y: Floats) -> Floats:
        """The x that gives y."""
        raise NotImplementedError

    def log_jacobian(self, x: Floats) -> Floats:
        """log |dy/dx|."""
        raise NotImplementedError

    @property
    def increasing(self) -> Flags:
        """Whether y rises with x."""
        return True

    @property
    def is_identity(self) -> bool:
        """Whether it is one transform, not a batch, and is known to leave x as it is."""
        return False

    @property
    def is_linear_in_logs(self) -> bool:
        """Whether log y is a linear function of log x."""
        return False

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        """The tail of Y at f(end), given that of X at this end of its support.

        By default, f takes a finite end to infinity as a logarithm does, and acts on an infinite
        end as an exponential does.
        """
        return tail.exp().where(np.isinf(end), tail.log().where(np.isinf(self(end)), tail))

    def expression(self, operand: str) -> str:
        """The Python expression that applies this transform to the distribution `operand`."""
        return f"{operand}.{type(self).__name__.lower()}()"


class Affine(Transform):
    """y = scale × x + shift, for a scale other than 0."""

    __slots__ = ()
    __match_args__ = ("scale", "shift")
    scale = Field[Floats]()
    shift = Field[Floats]()

    def __call__(self, x: Floats) -> Floats:
        return self.scale * x + self.shift if anywhere(self.shift) else self.scale * x

    def inverse(self, y: Floats) -> Floats:
        return (y - self.shift) / self.scale if anywhere(self.shift) else y / self.scale

    def log_jacobian(self, x: Floats) -> Floats:
        return np.log(np.abs(self.scale))

    def after(self, inner: "Affine") -> "Affine":
        """The composition that applies `inner` and then this."""
        return Affine(self.scale * inner.scale, self(inner.shift))

    @property
    def increasing(self) -> Flags:
        return self.scale > 0

    @property
    def is_identity(self) -> bool:
        return not self.batch_shape and self._parts == (1, 0)

    @property
    def is_linear_in_logs(self) -> bool:
        return not anywhere(self.shift) and everywhere(self.scale > 0)

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.scaled(np.abs(self.scale) ** np.where(np.isinf(end), 1, -1))

    def expression(self, operand: str) -> str:
        scale, shift = self.scale, self.shift
        product = f"{format_parameter(scale)} * {operand}" if anywhere(scale != 1) else operand
        if everywhere(shift < 0):
            return f"({product} - {format_parameter(-shift)})"
        return f"({product} + {format_parameter(shift)})" if anywhere(shift) else f"({product})"


class Power(Transform):
    """y = x^exponent, for x ≥ 0 and an exponent other than 0."""

    __slots__ = ()
    __match_args__ = ("exponent",)
    exponent = Field[Floats]()
    domain = (0.0, inf)

    def __call__(self, x: Floats) -> Floats:
        return np.abs(x) ** self.exponent

    def inverse(self, y: Floats) -> Floats:
        return np.abs(y) ** (1 / self.exponent)

    def log_jacobian(self, x: Floats) -> Floats:
        return np.log(np.abs(self.exponent)) + special.xlogy(self.exponent - 1, x)

    @property
    def increasing(self) -> Flags:
        return self.exponent > 0

    @property
    def is_identity(self) -> bool:
        return not self.batch_shape and self._parts == (1,)

    @property
    def is_linear_in_logs(self) -> bool:
        return True

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.raised(np.abs(self.exponent)).where((end == 0) | (end == inf), tail)

    def expression(self, operand: str) -> str:
        return f"({operand} ** {format_parameter(self.exponent)})"


class OddPower(Transform):
    """y = x^exponent for any real x, where the exponent is odd and positive."""

    __slots__ = ()
    exponent = Field[Floats]()

    def __call__(self, x: Floats) -> Floats:
        return x**self.exponent

    def inverse(self, y: Floats) -> Floats:
        return np.copysign(Power(self.exponent).inverse(y), y)

    def log_jacobian(self, x: Floats) -> Floats:
        return Power(self.exponent).log_jacobian(np.abs(x))

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return Power(self.exponent).transform_tail(tail, np.abs(end))

    def expression(self, operand: str) -> str:
        return Power(self.exponent).expression(operand)


class Log(Transform):
    """y = log x."""

    __slots__ = ()
    domain = (0.0, inf)

    def __call__(self, x: Floats) -> Floats:
        return np.log(x)

    def inverse(self, y: Floats) -> Floats:
        return np.exp(y)

    def log_jacobian(self, x: Floats) -> Floats:
        return -np.log(x)

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.log().where(np.isinf(self(end)), tail)


class Log1p(Transform):
    """y = log(1 + x), exact where 1 + x rounds to 1."""

    __slots__ = ()
    domain = (-1.0, inf)

    def __call__(self, x: Floats) -> Floats:
        return np.log1p(x)

    def inverse(self, y: Floats) -> Floats:
        return np.expm1(y)

    def log_jacobian(self, x: Floats) -> Floats:
        return -np.log1p(x)

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return Log().transform_tail(tail, 1 + end)

    def expression(self, operand: str) -> str:
        return f"({operand} + 1).log()"


class Exp(Transform):
    """y = exp x."""

    __slots__ = ()

    def __call__(self, x: Floats) -> Floats:
        return np.exp(x)

    def inverse(self, y: Floats) -> Floats:
        return np.log(y)

    def log_jacobian(self, x: Floats) -> Floats:
        return x


class Logit(Transform):
    """y = log(x / (1 − x))."""

    __slots__ = ()
    domain = (0.0, 1.0)

    def __call__(self, x: Floats) -> Floats:
        return special.logit(x)

    def inverse(self, y: Floats) -> Floats:
        return special.expit(y)

    def log_jacobian(self, x: Floats) -> Floats:
        return -np.log(x) - np.log1p(-x)


class Expit(Transform):
    """y = 1 / (1 + exp(−x)), the inverse of the logit."""

    __slots__ = ()

    @quiet
    def __call__(self, x: Floats) -> Floats:
        return 1 / (1 + np.exp(-x))  # On arrays, this is twice as fast as SciPy's.

    def inverse(self, y: Floats) -> Floats:
        return special.logit(y)

    def log_jacobian(self, x: Floats) -> Floats:
        return -np.abs(x) - 2 * np.log1p(np.exp(-np.abs(x)))


class LogExpit(Transform):
    """y = log expit(x): from a probability's logit to its log, exact where it underflows."""

    __slots__ = ()

    def __call__(self, x: Floats) -> Floats:
        return special.log_expit(x)

    def inverse(self, y: Floats) -> Floats:
        return y - np.log(np.abs(np.expm1(y)))

    def log_jacobian(self, x: Floats) -> Floats:
        return special.log_expit(-x)

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.exp().where(end == inf, tail)

    def expression(self, operand: str) -> str:
        return f"{operand}.expit().log()"


class LogLogExpit(Transform):
    """y = −log(−log expit(x)): from a probability's logit to its log-log, exact near 1.

    That is the unconstrained scale of the probability's logarithm.
    """

    __slots__ = ()

    # Above 40, y − x is below the rounding of x.
    def __call__(self, x: Floats) -> Floats:
        return np.where(x > 40, x, -np.log(-special.log_expit(x)))

    def inverse(self, y: Floats) -> Floats:
        return np.where(y > 40, y, LogExpit().inverse(-np.exp(-y)))

    def log_jacobian(self, x: Floats) -> Floats:
        return special.log_expit(-x) + self(x)

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.log().where(end == -inf, tail)

    def expression(self, operand: str) -> str:
        return f"{operand}.expit().log().unconstrained()[0]"


class LogExpm1Exp(Transform):
    """y = log(exp(exp x) − 1), without overflow.

    It takes the unconstrained scale of a positive Z to that of exp Z.
    """

    __slots__ = ()

    def __call__(self, x: Floats) -> Floats:
        return -LogLogExpit().inverse(-x)

    def inverse(self, y: Floats) -> Floats:
        return -LogLogExpit()(-y)

    def log_jacobian(self, x: Floats) -> Floats:
        return x - special.log_expit(self(x))

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.exp().where(end == inf, tail)

    def expression(self, operand: str) -> str:
        return f"{operand}.exp().exp().unconstrained()[0]"


class Chain(Transform):
    """The composition of transforms, applied from first to last. With none, it is the identity."""

    __slots__ = ()

    if TYPE_CHECKING:
        _parts: tuple[Transform, ...]

    @property
    def steps(self) -> tuple[Transform, ...]:
        """The transforms, in the order in which they are applied."""
        return self._parts

    def __call__(self, x: Floats) -> Floats:
        for step in self.steps:
            x = step(x)
        return x

    def inverse(self, y: Floats) -> Floats:
        for step in reversed(self.steps):
            y = step.inverse(y)
        return y

    def log_jacobian(self, x: Floats) -> Floats:
        if not self.steps:
            return 0.0
        total = self.steps[0].log_jacobian(x)
        for inner, outer in pairwise(self.steps):
            x = inner(x)
            total = total + outer.log_jacobian(x)
        return total

    @property
    def increasing(self) -> Flags:
        increasing: Flags = True
        for step in self.steps:
            increasing = increasing == step.increasing
        return increasing

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        for step in self.steps:
            tail, end = step.transform_tail(tail, end), step(end)
        return tail

    def expression(self, operand: str) -> str:
        for step in self.steps:
            operand = step.expression(operand)
        return operand


class Inverse(Transform):
    """From a support to the unconstrained scale: the inverse of what `from_unconstrained` gave."""

    __slots__ = ()
    to_support = Field[Transform]()

    def __call__(self, x: Floats) -> Floats:
        return self.to_support.inverse(x)

    def inverse(self, y: Floats) -> Floats:
        return self.to_support(y)

    def log_jacobian(self, x: Floats) -> Floats:
        return -self.to_support.log_jacobian(self(x))

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.log()

    def expression(self, operand: str) -> str:
        return f"{operand}.unconstrained()[0]"


# The transforms onto these supports need no affine step.
_USUAL_SUPPORTS = {(0.0, 1.0): Chain(Expit()), (0.0, inf): Chain(Exp())}


def from_unconstrained(lower: Floats, upper: Floats) -> Chain:
    """The increasing transform from the real line onto the interval from `lower` to `upper`.

    Its inverse is the logit of the position between two finite ends, the log of the distance from
    one finite end (negated if that is the upper end), and the identity if neither end is finite.

    >>> float(from_unconstrained(2.0, 6.0)(0.0)), float(from_unconstrained(2.0, inf)(0.0))
    (4.0, 3.0)
    """
    if isinstance(lower, float) and isinstance(upper, float) and (lower, upper) in _USUAL_SUPPORTS:
        return _USUAL_SUPPORTS[lower, upper]
    if everywhere((lower == -inf) & (upper == inf)):
        return Chain()
    if everywhere((lower > -inf) & (upper == inf)):
        return Chain(Exp(), Affine(1.0, lower))
    if everywhere((lower == -inf) & (upper < inf)):
        return Chain(Affine(-1.0, 0.0), Exp(), Affine(-1.0, upper))
    if everywhere(upper - lower < inf):
        return Chain(Expit(), Affine(upper - lower, lower))
    raise InputError("the members of this batch are not all bounded on the same sides")
