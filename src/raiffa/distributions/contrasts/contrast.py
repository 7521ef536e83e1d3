"""What the difference and the ratio of two independent continuous laws have in common."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from math import inf, prod
from typing import Any, Self

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.contrasts.common_support import Operand
from raiffa.distributions.contrasts.convolution import Estimator
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import anywhere
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.families.standard import has_closed_form
from raiffa.distributions.integrated.numerical import NumericalDistribution
from raiffa.errors import AccuracyError
from raiffa.numerics import normal
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.probit import invert_probit, to_probit
from raiffa.numerics.threads import for_chunks

TOLERANCE = 1.5e-10
# The nodes of each attempt, and whether it sweeps over the wider law, where the narrower is usual.
_ATTEMPTS = ((56, False), (56, True), (80, False), (160, False), (384, True), (384, False))
_POINTS_PER_CHUNK = 3072


class Contrast(NumericalDistribution):
    """The law of a function of X and Y that rises with X and falls with Y.

    A probability or a quantile comes from a sweep over one of the two if that meets the tolerance,
    and from adaptive quadrature, which is exact in the far tails too, if not.
    """

    __slots__ = ()
    _names = ("first", "second")

    @classmethod
    def of(cls, first: Continuous, second: Continuous) -> Self:
        """The contrast of two proper laws."""
        shape = np.broadcast_shapes(first.batch_shape, second.batch_shape)
        return cls(Operand.of(first, shape), Operand.of(second, shape))

    @property
    def _laws(self) -> tuple[Any, Any]:
        return self._values[0].law, self._values[1].law

    @quiet
    def cdf_and_pdf(self, x: Array, tolerance: Floats) -> tuple[Array, Array]:
        """The cdf to within an absolute `tolerance`, and a density fit to take steps by.

        A point that is NaN costs nothing.
        """

        def attempt(estimator: Estimator, rows: Array, x: Array, tolerance: Array) -> Any:
            cdf, pdf, error = estimator(x, rows)
            return np.where(error <= tolerance, [cdf, pdf], np.nan)

        cdf, pdf = self._swept(attempt, 2, x, tolerance, where=~np.isnan(x))
        left = np.isnan(cdf) & ~np.isnan(x)
        cdf = np.where(left, np.exp(self._exact(x, False, left)), cdf)
        return cdf, self._evaluate_where(left, pdf, Continuous.pdf, x)

    # What each contrast states.

    @staticmethod
    def _combined(x: Floats, y: Floats) -> Floats:
        raise NotImplementedError

    def _spreads(self) -> tuple[Floats, Floats]:
        """Roughly how much of the contrast's spread each law causes."""
        raise NotImplementedError

    def _estimator(self, size: int, over_first: bool) -> Estimator:
        """A sweep of `size` nodes over one of the two laws, for a flat batch."""
        raise NotImplementedError

    def _log_integral(self, z: Array, upper: bool | None) -> Floats:
        """By adaptive quadrature, the log of a tail, or of the density if `upper` is None.

        The batch is flat, and each z is inside its member's support.
        """
        raise NotImplementedError

    # What follows.

    def _exact(self, x: Floats, upper: bool | None, where: Flags = True) -> Floats:
        """`_log_integral` at any points, though only `where` it is wanted."""
        least, most = self._support()
        shape = np.broadcast_shapes(self._shape_with("x", x), np.shape(where))
        limit = -inf if upper is None else np.where((x >= most) == upper, -inf, 0.0)
        logs = np.full(shape, np.where(np.isnan(x), x, limit))
        inside = np.broadcast_to(where & (least < x) & (x < most), shape)
        if inside.any():
            members = self.flattened(shape)[inside.ravel()]
            logs[inside] = members._log_integral(np.broadcast_to(x, shape)[inside], upper)
        return logs if upper is None else np.minimum(logs, 0.0)

    def _log_density(self, x: Floats) -> Floats:
        # Where an end of each law meets the other's, the density may be infinite.
        pole = np.any([(x == z) & (order <= 1) for z, order in self._corners()], axis=0)
        return np.where(pole, inf, self._exact(x, None, ~pole))

    def _corners(self) -> Iterator[tuple[Floats, Floats]]:
        """The contrast of each pair of finite ends, and the sum of the orders of their tails."""
        ends = (zip(law.support(), law._tail_decay(), strict=True) for law in self._laws)
        for (x, first), (y, second) in product(*ends):
            z = np.where(np.isfinite(x + y), self._combined(x, y), np.nan)
            yield z, first.order + second.order

    def _breakpoints(self) -> Array:
        first, second = (operand.back(operand.peaks) for operand in self._values)
        peaks = self._combined(first[:, None], second).reshape(-1, *self.batch_shape)
        (lower, upper), middle = self._support(), self._approximate_quantile(np.float64(0.5), False)
        marks = np.concatenate([peaks, [z for z, _ in self._corners()]])
        marks = np.where((lower < marks) & (marks < upper), marks, middle)
        return np.unique(marks, axis=0)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        def attempt(estimator: Estimator, rows: Array, x: Array) -> Array:
            cdf, _, error = estimator(x, rows)
            logs = np.log1p(-cdf) if upper else np.log(cdf)
            return np.where(_suffices(error, cdf), logs, np.nan)

        (logs,) = self._swept(attempt, 1, x)
        return np.where(np.isnan(logs), self._exact(x, upper, np.isnan(logs)), logs)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        def attempt(estimator: Estimator, rows: Array, *args: Array) -> Array:
            def scores(x: Array, at: Array) -> tuple[Array, Array]:
                cdf, pdf, error = estimator(x, rows[at])
                return to_probit(np.where(error <= TOLERANCE, cdf, np.nan), pdf)

            return invert_probit(scores, *args, last_step=1e-5)

        target = -special.ndtri(q) if upper else special.ndtri(q)
        args = target, self._approximate_quantile(q, upper), *self._support(), sum(self._spreads())
        (x,) = self._swept(attempt, 1, *args, where=_suffices(TOLERANCE, q))
        return self._evaluate_where(np.isnan(x), x, type(self)._exact_quantile, *args)

    def _exact_quantile(self, *args: Floats) -> Floats:
        shape = np.broadcast_shapes(self.batch_shape, *map(np.shape, args))
        members, flat = self.flattened(shape), [np.broadcast_to(a, shape).ravel() for a in args]

        def scores(x: Array, at: Array) -> tuple[Array, Array]:
            law, high = members[at], flat[0][at] > 0
            logs = np.where(high, law._exact(x, True, high), law._exact(x, False, ~high))
            score = special.ndtri_exp(logs)
            return np.where(high, -score, score), np.exp(law.logpdf(x) - normal.logpdf(score))

        return invert_probit(scores, *flat).reshape(shape)

    def _mode(self) -> Floats:
        return Continuous._mode(self._for_survey())

    def _hdi(self, mass: Floats) -> Interval:
        return Continuous._hdi(self._for_survey(), mass)

    def _hdr(self, mass: Floats) -> list[Interval]:
        return Continuous._hdr(self._for_survey(), mass)

    def _for_survey(self) -> Continuous:
        """A table, where the density is asked at many points in turn. A peaked corner has none."""
        lower, upper = self._support()
        if any(anywhere((lower < z) & (z < upper) & (order <= 2)) for z, order in self._corners()):
            return self
        try:
            return self._as_table()
        except AccuracyError:
            return self

    def _pulls(self, q: Floats, upper: bool) -> tuple[Floats, ...]:
        """For `_approximate_quantile`: the side of the quantile, the two medians, and each law's
        quantile there.

        Their pulls on the contrast add in quadrature (Zou and Donner, 2008).
        """
        (first, second), side = self._laws, np.sign(0.5 - q if upper else q - 0.5)
        pulled = first._quantile(q, upper), second._quantile(q, not upper)
        return side, first.median(), second.median(), *pulled

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return self._combined(*(law._sample(shape, rng) for law in self._laws))

    def _swept(
        self, attempt: Callable[..., Array], count: int, *args: Floats, where: Flags = True
    ) -> Array:
        """`count` results at each point, from the first sweep that gives no NaN there.

        `attempt(estimator, rows, *args)` is given flat points, and the estimator's row for each.
        """
        batch = self.batch_shape
        shape = np.broadcast_shapes(batch, *map(np.shape, args))
        owners = np.arange(prod(batch)).reshape(batch)
        owners, where, *flat = (np.broadcast_to(a, shape).ravel() for a in (owners, where, *args))
        members, results = self.flattened(), np.full((count, owners.size), np.nan)
        first_is_narrower = np.less(*members._spreads())[owners]

        def fill(size: int, over_first: bool, points: Array, chunk: slice) -> None:
            at = points[chunk]
            some, rows = np.unique(owners[at], return_inverse=True)
            estimator = members[some]._estimator(size, over_first)
            results[:, at] = attempt(estimator, rows, *(a[at] for a in flat))

        pending, parallel = np.flatnonzero(where), all(map(has_closed_form, self._laws))
        pending = pending[owners[pending].argsort(kind="stable")]
        for size, over_wider in _ATTEMPTS:
            for over_first in (False, True):
                points = pending[first_is_narrower[pending] == (over_first != over_wider)]
                sweep = partial(fill, size, over_first, points)
                for_chunks(sweep, points.size, _POINTS_PER_CHUNK, parallel=parallel)
            pending = pending[np.isnan(results[0, pending])]
        return results.reshape(count, *shape)


def _suffices(error: Floats, cdf: Floats) -> Flags:
    """Whether an absolute error leaves both tails accurate, each relative to itself too."""
    return error <= np.minimum(TOLERANCE, 5e-7 * np.minimum(cdf, 1 - cdf))
