"""The reciprocal of a variable that takes both signs, and the product of two such variables."""

from math import inf

import numpy as np
from scipy.special import ndtri

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.quotient import Quotient, magnitude_orders, reciprocal_quantile
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tails import Tail


class Reciprocal(Continuous):
    """1 / Y, for a Y that has a density about 0, where the reciprocal is not monotone."""

    __slots__ = ()

    denominator = Field[Continuous]()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(1.0), Tail(1.0)

    def _log_density(self, x: Floats) -> Floats:
        return np.where(x == 0, -inf, self.denominator.log_density(1 / x) - 2 * np.log(np.abs(x)))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        """P(1 / Y ≤ x) is P(1 / x ≤ Y < 0) for x < 0, and P(Y < 0) + P(Y ≥ 1 / x) for x > 0."""
        y, x = (-self.denominator, 0.0 - x) if upper else (self.denominator, x + 0.0)
        below, above, beyond = y.cdf(0.0), y.sf(0.0), y.sf(1 / x)
        # The difference is taken in the smaller tail. Far out even that cancels, and the midpoint
        # rule takes its place wherever the two agree to within its rounding.
        between = np.where(below < above, below - y.cdf(1 / x), beyond - above)
        midpoint = -y.pdf(0.5 / x) / x
        is_short = abs(midpoint - between) <= 1e-13 * np.minimum(below, above)
        return np.where(x < 0, np.where(is_short, midpoint, between), below + beyond)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        y = self.denominator
        return -reciprocal_quantile(-y, q) if upper else reciprocal_quantile(y, q)

    def _breakpoints(self) -> Array:
        levels = np.linspace(0.05, 0.95, 7).reshape(-1, *[1] * len(self.batch_shape))
        return np.asarray(self.ppf(levels))

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return 1 / self.denominator._sample(shape, rng)

    def __repr__(self) -> str:
        return f"ratio(1, {self.denominator!r})"


class SignedProduct(Quotient):
    """XY where Y takes both signs. Its probabilities are those of X / `Reciprocal`(Y)."""

    __slots__ = ()

    def _multiplier(self) -> Continuous:
        reciprocal = self._second.distribution
        assert isinstance(reciprocal, Reciprocal)
        return reciprocal.denominator

    def _support(self) -> Interval:
        x_ends, y_ends = self._first.distribution._support(), self._multiplier()._support()
        corners = np.broadcast_arrays(*(np.multiply(x, y) for x in x_ends for y in y_ends))
        return np.fmin.reduce(corners), np.fmax.reduce(corners)

    def _magnitude_orders(self) -> tuple[Floats, Floats]:
        x_small, x_large = magnitude_orders(self._first.distribution)
        y_small, y_large = magnitude_orders(self._multiplier())
        return np.minimum(x_small, y_small), np.minimum(x_large, y_large)

    def _moment(self, p: Floats) -> Floats:
        return self._first.distribution.moment(p) * self._multiplier().moment(p)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """By a normal approximation, with the sd of a product of independent variables."""
        factors = self._first.distribution, self._multiplier()
        (x, x_sd), (y, y_sd) = ((d.median(), (d.isf(0.16) - d.ppf(0.16)) / 2) for d in factors)
        sd = np.hypot(np.hypot(x * y_sd, y * x_sd), x_sd * y_sd / 2)
        guess = x * y + sd * ndtri(q) * (-1 if upper else 1)
        lower, top = self._support()
        return np.clip(guess, 0.9 * lower, 0.9 * top)

    def __repr__(self) -> str:
        return f"product({self._first.distribution!r}, {self._multiplier()!r})"
