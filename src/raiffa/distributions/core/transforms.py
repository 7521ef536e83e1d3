"""Monotone changes of variable. Like distributions, they are values that hold a batch."""

from math import inf
from typing import ClassVar

import numpy as np
from scipy import special

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import format_parameter
from raiffa.distributions.core.batched import Batched
from raiffa.distributions.core.domains import anywhere, everywhere
from raiffa.distributions.core.tails import Tail


class Transform(Batched):
    """A strictly monotone function y = map(x). It may warn at the ends of its domain."""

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
    def is_linear_in_logs(self) -> bool:
        """Whether log y is a linear function of log x."""
        return False

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        """What becomes of the tail at one end of a support.

        By default, a finite end that goes to infinity goes as a logarithm does, and an infinite
        end as an exponential.
        """
        return tail.exp().where(np.isinf(end), tail.log().where(np.isinf(self(end)), tail))

    def written(self, operand: str) -> str:
        """The Python that applies this map to a distribution."""
        return f"{operand}.{type(self).__name__.lower()}()"


class Affine(Transform):
    """y = scale × x + shift."""

    __slots__ = ()
    __match_args__ = ("scale", "shift")

    @property
    def scale(self) -> Floats:
        """The multiplier, which is not 0."""
        return self._values[0]

    @property
    def shift(self) -> Floats:
        """The value at x = 0."""
        return self._values[1]

    def __call__(self, x: Floats) -> Floats:
        scale, shift = self._values
        return scale * x + shift if anywhere(shift) else scale * x

    def inverse(self, y: Floats) -> Floats:
        scale, shift = self._values
        return (y - shift) / scale if anywhere(shift) else y / scale

    def log_jacobian(self, x: Floats) -> Floats:
        return np.log(abs(self.scale))

    def after(self, inner: "Affine") -> "Affine":
        """The one map that does `inner` and then this."""
        return Affine(self.scale * inner.scale, self(inner.shift))

    @property
    def increasing(self) -> Flags:
        return self.scale > 0

    @property
    def is_linear_in_logs(self) -> bool:
        return not anywhere(self.shift) and everywhere(self.scale > 0)

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.scaled(abs(self.scale) ** np.where(np.isinf(end), 1, -1))

    def written(self, operand: str) -> str:
        product = (
            f"{format_parameter(self.scale)} * {operand}" if anywhere(self.scale != 1) else operand
        )
        if everywhere(self.shift < 0):
            return f"({product} - {format_parameter(-self.shift)})"
        return (
            f"({product} + {format_parameter(self.shift)})"
            if anywhere(self.shift)
            else f"({product})"
        )


class Power(Transform):
    """y = x^exponent, for x ≥ 0."""

    __slots__ = ()
    __match_args__ = ("exponent",)
    domain = (0.0, inf)

    @property
    def exponent(self) -> Floats:
        """The power, which is not 0."""
        return self._values[0]

    def __call__(self, x: Floats) -> Floats:
        return abs(x) ** self.exponent

    def inverse(self, y: Floats) -> Floats:
        return abs(y) ** (1 / self.exponent)

    def log_jacobian(self, x: Floats) -> Floats:
        return np.log(abs(self.exponent)) + special.xlogy(self.exponent - 1, x)

    @property
    def increasing(self) -> Flags:
        return self.exponent > 0

    @property
    def is_linear_in_logs(self) -> bool:
        return True

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.raised(abs(self.exponent)).where((end == 0) | (end == inf), tail)

    def written(self, operand: str) -> str:
        return f"({operand} ** {format_parameter(self.exponent)})"


class OddPower(Transform):
    """y = x^exponent on the whole line, for an odd and positive exponent."""

    __slots__ = ()

    def __call__(self, x: Floats) -> Floats:
        return x ** self._values[0]

    def inverse(self, y: Floats) -> Floats:
        return np.copysign(Power(*self._values).inverse(y), y)

    def log_jacobian(self, x: Floats) -> Floats:
        return Power(*self._values).log_jacobian(abs(x))

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return Power(*self._values).transform_tail(tail, abs(end))

    def written(self, operand: str) -> str:
        return Power(*self._values).written(operand)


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

    def __call__(self, x: Floats) -> Floats:
        return special.expit(x)

    def inverse(self, y: Floats) -> Floats:
        return special.logit(y)

    def log_jacobian(self, x: Floats) -> Floats:
        return -abs(x) - 2 * np.log1p(np.exp(-abs(x)))


class LogExpit(Transform):
    """y = log expit(x): from a probability's logit to its log, exact where it underflows."""

    __slots__ = ()

    def __call__(self, x: Floats) -> Floats:
        return special.log_expit(x)

    def inverse(self, y: Floats) -> Floats:
        return y - np.log(abs(np.expm1(y)))

    def log_jacobian(self, x: Floats) -> Floats:
        return special.log_expit(-x)

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.exp().where(end == inf, tail)

    def written(self, operand: str) -> str:
        return f"{operand}.expit().log()"


class LogLogExpit(Transform):
    """y = −log(−log expit(x)): the line of a probability's log, exact where it rounds to 1."""

    __slots__ = ()

    def __call__(self, x: Floats) -> Floats:
        return np.where(x > 40, x, -np.log(-special.log_expit(x)))

    def inverse(self, y: Floats) -> Floats:
        return np.where(y > 40, y, LogExpit().inverse(-np.exp(-y)))

    def log_jacobian(self, x: Floats) -> Floats:
        return special.log_expit(-x) + self(x)

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.log().where(end == -inf, tail)

    def written(self, operand: str) -> str:
        return f"{operand}.expit().log().unconstrained()[0]"


class LogExpm1Exp(Transform):
    """y = log(exp(exp x) − 1), without overflow: the line of exp Z from that of Z > 0."""

    __slots__ = ()

    def __call__(self, x: Floats) -> Floats:
        return -LogLogExpit().inverse(-x)

    def inverse(self, y: Floats) -> Floats:
        return -LogLogExpit()(-y)

    def log_jacobian(self, x: Floats) -> Floats:
        return x - special.log_expit(self(x))

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.exp().where(end == inf, tail)

    def written(self, operand: str) -> str:
        return f"{operand}.exp().exp().unconstrained()[0]"


class Chain(Transform):
    """One map after another, the first innermost. With none, it is the identity."""

    __slots__ = ()

    def __call__(self, x: Floats) -> Floats:
        for step in self._values:
            x = step(x)
        return x

    def inverse(self, y: Floats) -> Floats:
        for step in reversed(self._values):
            y = step.inverse(y)
        return y

    def log_jacobian(self, x: Floats) -> Floats:
        total = 0.0
        for step in self._values:
            total, x = total + step.log_jacobian(x), step(x)
        return total

    @property
    def increasing(self) -> Flags:
        increasing = True
        for step in self._values:
            increasing = increasing == step.increasing
        return increasing

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        for step in self._values:
            tail, end = step.transform_tail(tail, end), step(end)
        return tail

    def written(self, operand: str) -> str:
        for step in self._values:
            operand = step.written(operand)
        return operand


class Inverse(Transform):
    """The inverse of an increasing map from the whole line to a part of it."""

    __slots__ = ()

    def __call__(self, x: Floats) -> Floats:
        return self._values[0].inverse(x)

    def inverse(self, y: Floats) -> Floats:
        return self._values[0](y)

    def log_jacobian(self, x: Floats) -> Floats:
        return -self._values[0].log_jacobian(self(x))

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.log()

    def written(self, operand: str) -> str:
        return f"{operand}.unconstrained()[0]"
