"""Values of named parameters, held on the unconstrained scale."""

from collections.abc import Callable, Iterator, Mapping
from math import inf
from typing import NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats


class Unconstrained(NamedTuple):
    """A number from `lower` to `upper`, as the z that `from_unconstrained` takes to it.

    An infinite end is a float. A finite one may be an array that broadcasts with z.
    """

    z: Floats
    lower: Floats = -inf
    upper: Floats = inf

    @classmethod
    def of(cls, value: Floats, lower: Floats = -inf, upper: Floats = inf) -> "Unconstrained":
        """The number that has this value."""
        if _is(lower, -inf) and _is(upper, inf):
            return cls(value)
        above = 0.0 if _is(lower, -inf) else np.log(value - lower)
        below = 0.0 if _is(upper, inf) else np.log(upper - value)
        return cls(above - below, lower, upper)

    def value(self) -> Floats:
        z, lower, upper = self
        if _is(upper, inf):
            if _is(lower, -inf):
                return z
            return np.exp(z) if _is(lower, 0) else lower + np.exp(z)
        if _is(lower, -inf):
            return upper - np.exp(-z)
        # Measured from the nearer end, the value keeps its digits even where that end is 0.
        gap = (upper - lower) * special.expit(-np.abs(z))
        return np.where(z < 0, lower + gap, upper - gap)

    def log(self) -> Floats:
        """The log of the value, exact even where the value underflows or overflows."""
        z, lower, upper = self
        if not _is(lower, 0):
            return np.log(self.value())
        return z if _is(upper, inf) else np.log(upper) + special.log_expit(z)

    def log_jacobian(self) -> Floats:
        """The log of the derivative of the value in z."""
        z, lower, upper = self
        if _is(upper, inf):
            return 0.0 if _is(lower, -inf) else z
        if _is(lower, -inf):
            return -z
        return np.log(upper - lower) + 2 * special.log_expit(z) - z

    def spans(self, lower: float, upper: float) -> bool:
        """Whether these are its ends."""
        return _is(self.lower, lower) and _is(self.upper, upper)


class Theta(Mapping[str, Floats]):
    """The parameters by name, as arrays that broadcast against each other.

    A posterior may have mass at values that no double holds, such as a Weibull scale of exp(2000).
    So a formula should use `log` or `logit` where it needs one, and not take that of the value.

    >>> theta = Theta({"scale": Unconstrained(2000.0, lower=0.0)})
    >>> theta.log("scale")
    2000.0
    """

    __slots__ = ("_values", "unconstrained")

    def __init__(self, unconstrained: Mapping[str, Unconstrained]) -> None:
        self.unconstrained = unconstrained
        self._values: dict[str, Floats] = {}

    @classmethod
    def of(cls, values: Mapping[str, Floats]) -> "Theta":
        """The parameters that have these values."""
        return cls({name: Unconstrained(value) for name, value in values.items()})

    def log(self, name: str) -> Floats:
        """The log of a positive parameter."""
        return self.unconstrained[name].log()

    def logit(self, name: str) -> Floats:
        """The logit of a parameter that lies from 0 to 1."""
        number = self.unconstrained[name]
        return number.z if number.spans(0, 1) else special.logit(self[name])

    def map(self, move: Callable[[Array], Array]) -> "Theta":
        """The same parameters, with each of their arrays indexed or reshaped by `move`."""
        return Theta(
            {
                name: Unconstrained(*(move(x) if isinstance(x, np.ndarray) else x for x in number))
                for name, number in self.unconstrained.items()
            }
        )

    def __getitem__(self, name: str) -> Floats:
        if name not in self._values:
            self._values[name] = self.unconstrained[name].value()
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.unconstrained)

    def __len__(self) -> int:
        return len(self.unconstrained)


def _is(end: Floats, number: float) -> bool:
    """Whether this end is one float, and equals `number`."""
    return not isinstance(end, np.ndarray) and end == number
