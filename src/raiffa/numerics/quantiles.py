"""Quantiles by SciPy, by a root finder or by interpolation, and the choice between them."""

from abc import ABC, abstractmethod
from functools import lru_cache, partial

import numpy as np

from raiffa._typing import Array, Flags, Floats, narrowable
from raiffa.numerics.elementwise import Formula, branch, patch, quiet
from raiffa.numerics.interpolation import MIN_ROWS_TO_INTERPOLATE, Interpolant, ShapeCoordinates

# The values of the argument `upper`, which comes first so that `partial` can fix it.
LOWER, UPPER = False, True

_MAX_LEVELS = 32


class Quantiles(ABC):
    """The quantiles of a family's variable X, and of T, which is X on its unconstrained scale.

    They come from SciPy where it is accurate, and from a solver elsewhere.
    Where many rows share a few levels, those two supply only the nodes of an interpolant.
    Throughout, `upper` says that q is the mass above the quantile.
    """

    coordinates: ShapeCoordinates

    @narrowable
    @abstractmethod
    def scipy_is_accurate(self, q: Floats, /, *shapes: Floats) -> Flags:
        """Whether SciPy is accurate at this level and these shapes."""

    @narrowable
    @abstractmethod
    def scipy_quantile(self, upper: bool, q: Floats, /, *shapes: Floats) -> Floats:
        """SciPy's quantile of X."""

    @narrowable
    @abstractmethod
    def scipy_unconstrained_quantile(self, upper: bool, q: Floats, /, *shapes: Floats) -> Floats:
        """SciPy's quantile, mapped to T."""

    @narrowable
    @abstractmethod
    def solve(self, upper: bool, q: Floats, /, *shapes: Floats) -> Floats:
        """The quantile of T, for any shapes and 0 < q ≤ ½."""

    @narrowable
    @abstractmethod
    def from_unconstrained(self, t: Floats, /, *shapes: Floats) -> Floats:
        """The X of a value of T."""

    def quantile(self, upper: bool, q: Floats, *shapes: Floats) -> Floats:
        """The quantile of X."""
        if _should_interpolate(q, shapes):
            return self._interpolated(upper, q, shapes, self.from_unconstrained)
        by_scipy = partial(self.scipy_quantile, upper)
        by_solver = partial(self._from_unconstrained_quantile, upper)
        return branch(self.scipy_is_accurate(q, *shapes), by_scipy, by_solver, q, *shapes)

    @quiet
    def unconstrained_quantile(self, upper: bool, q: Floats, *shapes: Floats) -> Floats:
        """The quantile of T, interpolated if the batch is large."""
        if _should_interpolate(q, shapes):
            return self._interpolated(upper, q, shapes, lambda t, *_: t)
        return self.without_interpolation(upper, q, *shapes)

    def _interpolated(
        self, upper: bool, q: Floats, shapes: tuple[Floats, ...], then: Formula
    ) -> Array:
        """`then(t, *shapes)`, for the interpolated quantiles t of T."""
        rows = np.broadcast_arrays(*shapes)
        interpolant = _interpolant(self, upper, tuple(np.ravel(q).tolist()))
        table = interpolant(*map(np.ravel, rows), then=then)
        return _broadcast_pairs(table, np.shape(q), rows[0].shape)

    def without_interpolation(self, upper: bool, q: Floats, *shapes: Floats) -> Floats:
        """The quantile of T, with no interpolation."""
        by_scipy = partial(self.scipy_unconstrained_quantile, upper)
        by_solver = partial(self._solve_at_any_level, upper)
        return branch(self.scipy_is_accurate(q, *shapes), by_scipy, by_solver, q, *shapes)

    @quiet
    def _from_unconstrained_quantile(self, upper: bool, q: Floats, *shapes: Floats) -> Floats:
        """The quantile of X, by transforming that of T."""
        return self.from_unconstrained(self.without_interpolation(upper, q, *shapes), *shapes)

    def _solve_at_any_level(self, upper: bool, q: Floats, *shapes: Floats) -> Floats:
        """`solve` at any level, from whichever tail is the smaller."""
        end = np.inf if upper else -np.inf
        # The zero gives t the shape of the batch.
        t: Floats = np.where(q == 0, end, np.where(q == 1, -end, np.nan)) + 0 * sum(shapes)
        t = patch(t, (q > 0) & (q <= 0.5), partial(self.solve, upper), q, *shapes)
        return patch(t, (q > 0.5) & (q < 1), partial(self.solve, not upper), 1 - q, *shapes)


def _should_interpolate(q: Floats, shapes: tuple[Floats, ...]) -> bool:
    """Whether many rows share a few levels, which vary only along axes that the shapes do not."""
    rows, levels = np.broadcast(*shapes).size, getattr(q, "size", 1)
    if rows < MIN_ROWS_TO_INTERPOLATE or not 0 < levels <= _MAX_LEVELS:
        return False
    return np.broadcast(q, *shapes).size == rows * levels


@lru_cache(maxsize=64)
def _interpolant(family: Quantiles, upper: bool, levels: tuple[float, ...]) -> Interpolant:
    """The interpolant of T's quantiles at these levels, which is kept for later calls."""
    quantiles = partial(family.without_interpolation, upper, np.array(levels)[:, None])
    return Interpolant(quantiles, family.coordinates, count=len(levels))


def _broadcast_pairs(table: Array, first: tuple[int, ...], second: tuple[int, ...]) -> Array:
    """A table of all pairs from two arrays with no long axis in common, as they would broadcast."""
    shape = np.broadcast_shapes(first, second)
    n = len(shape)
    table = table.reshape((1,) * (n - len(first)) + first + (1,) * (n - len(second)) + second)
    return table.transpose([i + side for i in range(n) for side in (0, n)]).reshape(shape)
