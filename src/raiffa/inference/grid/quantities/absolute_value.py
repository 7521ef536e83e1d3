"""The absolute value of a variable that takes both signs."""

from collections.abc import Callable
from math import inf

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import Continuous, Field, Generator, Interval, Shape, Tail


class Folded(Continuous):
    """The distribution of |X|."""

    __slots__ = ()
    signed = Field[Continuous]()

    def _proper(self) -> Flags:
        return self.signed._proper()

    def require_proper(self) -> None:
        self.signed.require_proper()

    def _support(self) -> Interval:
        lower, upper = self.signed._support()
        return 0.0, np.maximum(-lower, upper)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        (left, right), (lower, upper) = self.signed._tail_decay(), self.signed._support()
        takes_left = np.where(lower + upper < inf, -lower > upper, right.is_lighter_than(left))
        return Tail(1.0), left.where(takes_left, right)

    def _log_density(self, x: Floats) -> Floats:
        return np.logaddexp(self.signed.logpdf(x), self.signed.logpdf(-x))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        d = self.signed
        if upper:
            return d.sf(x) + d.cdf(-x)
        return np.where(d.cdf(0.0) < 0.5, d.cdf(x) - d.cdf(-x), d.sf(-x) - d.sf(x))

    def _breakpoints(self) -> Array:
        return np.array(
            [self.median(), *np.maximum(abs(self.signed._breakpoints()), self.ppf(0.01))]
        )

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        return self.signed._expect(lambda x, *args: function(abs(x), *args), *args)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return np.abs(self.signed._sample(shape, rng))

    def __repr__(self) -> str:
        return f"abs({self.signed!r})"
