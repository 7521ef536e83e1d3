"""The values that a parameter may take, and the ways in which a family's parameters are given."""

import math
import reprlib
from collections.abc import Callable, Mapping
from math import inf
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.batched import common_shape
from raiffa.errors import InputError
from raiffa.numerics.elementwise import anywhere, everywhere

# What users may give where a number is asked for: a number, a list, an array or a series.
Numbers: TypeAlias = ArrayLike


def as_floats(name: str, value: object) -> Array:
    """Numbers as an array of floats, with NaN for what is masked.

    One number becomes a NumPy float, which has the attributes of an array.
    """
    if isinstance(value, float):
        return np.float64(value)  # type: ignore[return-value]
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biufO" and value is not None:
            array = array.astype(float, copy=False)
            mask = getattr(value, "mask", None) if isinstance(value, np.ndarray) else None
            return (array if mask is None else np.where(mask, np.nan, array))[()]
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be a number or an array of numbers, not {reprlib.repr(value)}")


def require(holds: Flags, name: str, value: Floats, rule: str) -> None:
    """Raise `InputError`, with the name, the rule and the first bad value, unless all `holds`."""
    if not everywhere(holds):
        valid, values = np.broadcast_arrays(holds, value)
        raise InputError(f"{name} must be {rule}, not {values[~valid][0]:.15g}")


class Domain:
    """A rule for a parameter. Calling it checks a value, and gives a float or a new array.

    >>> POSITIVE("sd", 2)
    2.0
    >>> POSITIVE("sd", [1, -3])
    Traceback (most recent call last):
    raiffa.errors.InputError: sd must be positive and finite, not -3
    """

    __slots__ = ("holds", "rule")

    def __init__(self, rule: str, holds: Callable[[Floats], Flags]) -> None:
        self.rule, self.holds = rule, holds

    def __call__(self, name: str, value: object) -> Floats:
        number = float(value) if type(value) is int and value.bit_length() < 64 else value
        if type(number) is float and self.holds(number):
            return number
        values = as_floats(name, value)
        require(self.holds(values), name, values, self.rule)
        return values.copy() if values.ndim else float(values)


# Each test is written so that NaN fails it.
REAL = Domain("finite", lambda x: (x > -inf) & (x < inf))
NONZERO = Domain("finite and other than 0", lambda x: (x != 0) & REAL.holds(x))
POSITIVE = Domain("positive and finite", lambda x: (x > 0) & (x < inf))
NONNEGATIVE = Domain("finite and at least 0", lambda x: (x >= 0) & (x < inf))
PROBABILITY = Domain("from 0 to 1", lambda x: (x >= 0) & (x <= 1))
OPEN_UNIT = Domain("between 0 and 1, exclusive", lambda x: (x > 0) & (x < 1))
WHOLE = Domain("a whole number, at least 0", lambda x: (x >= 0) & (x < inf) & (np.floor(x) == x))
POSITIVE_WHOLE = Domain("a whole number, at least 1", lambda x: (x >= 1) & WHOLE.holds(x))


class Form:
    """One parameterisation of a family: the domain of each argument, by name.

    `convert` takes the arguments in that order and returns the canonical parameters. It is left
    out if they are canonical already.
    """

    __slots__ = ("convert", "domains")

    def __init__(
        self, convert: Callable[..., tuple[Floats, ...]] | None = None, /, **domains: Domain
    ) -> None:
        self.convert, self.domains = convert, domains

    def __str__(self) -> str:
        return f"({', '.join(f'{name}=' for name in self.domains)})"

    def read(self, given: Mapping[str, object]) -> tuple[Floats, ...]:
        """The canonical parameters, from arguments that are checked first."""
        values = [domain(name, given[name]) for name, domain in self.domains.items()]
        if shapes := [np.shape(value) for value in values if type(value) is not float]:
            broadcast_shape(" and ".join(self.domains), *shapes)
        if self.convert is None:
            return tuple(values)
        with np.errstate(all="ignore"):
            converted = self.convert(*map(np.float64, values))
            # Only an exact zero, such as a precision of 0, may stand for an infinity.
            nonzero = math.prod([value != 0 for value in values]) == 1
            if anywhere(np.isinf(sum(converted)) & nonzero):
                raise InputError(f"{' and '.join(self.domains)} give a parameter that overflows")
        return converted


def broadcast_shape(what: str, *shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to which several broadcast, or an error that names `what` has them."""
    try:
        return common_shape(shapes)
    except ValueError:
        listed = " and ".join(map(str, shapes))
        raise InputError(f"{what} must broadcast together, but have shapes {listed}") from None
