"""What the difference and the ratio of two independent continuous variables have in common."""

from collections.abc import Iterator
from itertools import product
from math import inf, prod
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.contrasts.breakpoints import (
    breakpoints_at_kinks,
    spread_breakpoints,
    without_needless,
)
from raiffa.distributions.contrasts.convolution import GridCdf
from raiffa.distributions.contrasts.cornish_fisher import Expansion
from raiffa.distributions.contrasts.grid_sequence import try_grids
from raiffa.distributions.contrasts.operand import Operand
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.transforms import from_unconstrained
from raiffa.distributions.families.standard import has_closed_form
from raiffa.distributions.integrated.nesting import table_error
from raiffa.distributions.integrated.numerical import NumericalDistribution, tabulate_density
from raiffa.errors import AccuracyError
from raiffa.numerics import normal, tolerances
from raiffa.numerics.elementwise import anywhere, quiet
from raiffa.numerics.probit import ProbitSearch, invert_probit, to_probit
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS

# Up to this probit the lower tail has digits enough, so a usual interval needs no upper tail.
_HIGHEST_FROM_CDF = 2.6
# The relative error allowed in the density for a Newton step.
_ROUGH = 1e-5
# The drop in log density to which a search looks, beyond that at the ends of its interval.
_SEARCH_DEPTH = 28.0


class MarginalQuantiles(NamedTuple):
    """The parts of a contrast's approximate quantile.

    By the method of variance estimates recovery (Zou and Donner, 2008), the operands' distances
    from their medians add in quadrature.
    """

    side: Floats  # The sign of the quantile's distance from the median.
    x_median: Floats
    y_median: Floats
    x_quantile: Floats
    y_quantile: Floats  # From the opposite tail of Y.


class Contrast(NumericalDistribution):
    """The distribution of a function of independent X and Y that rises with X and falls with Y.

    A probability or a quantile comes from a `Convolution` on a fixed grid if that is accurate
    enough. If not, it comes from adaptive quadrature, which is right in the far tails too.
    """

    __slots__ = ()

    _first = Field[Operand]()
    _second = Field[Operand]()

    @classmethod
    def of(cls, first: Continuous, second: Continuous) -> Self:
        """The contrast of two proper distributions."""
        shape = np.broadcast_shapes(first.batch_shape, second.batch_shape)
        return cls(Operand.of(first, shape), Operand.of(second, shape))

    @property
    def _terms(self) -> tuple[Continuous, Continuous]:
        """The distributions of X and Y."""
        return self._first.distribution, self._second.distribution

    def _tolerance(self, own: float) -> float:
        """An error to allow in a probability: `own`, or more if an operand is less accurate."""
        return max(own, *map(table_error, self._terms))

    @quiet
    def cdf_and_pdf(self, x: Array, tolerance: Floats) -> tuple[Array, Array]:
        """The cdf to within an absolute `tolerance`, and a density good enough for Newton's method.

        A point that is NaN costs nothing.
        """

        def on_grid(grid_cdf: GridCdf, members: Array, x: Array, tolerance: Array) -> Array:
            cdf, pdf, error = grid_cdf(x, members)
            return np.where(error <= tolerance, [cdf, pdf], np.nan)

        cdf, pdf = try_grids(self, on_grid, x, tolerance, outputs=2, where=~np.isnan(x))
        failed = np.isnan(cdf) & ~np.isnan(x)
        cdf = np.where(failed, np.exp(self._adaptively(x, upper=False, where=failed)), cdf)
        logs = self._evaluate_where(failed, 0.0, type(self)._rough_log_density, x)
        return cdf, np.where(failed, np.exp(logs), pdf)

    # What each contrast states.

    def _combine(self, x: Floats, y: Floats) -> Floats:
        """The contrast of two values."""
        raise NotImplementedError

    def _sd_contributions(self) -> tuple[Floats, Floats]:
        """Roughly the standard deviation that the contrast would have from X alone, and from Y."""
        raise NotImplementedError

    def _expansion(self, probit: Floats) -> Expansion:
        """The Cornish-Fisher approximation to the quantile at this probit."""
        raise NotImplementedError

    def _grid_cdf(self, size: int, over_first: bool) -> GridCdf:
        """The cdf of a flat batch, from a grid of `size` nodes over X or over Y."""
        raise NotImplementedError

    def _log_integral(self, z: Array, upper: bool | None, tolerance: float) -> Floats:
        """By adaptive quadrature, the log of a tail, or of the density if `upper` is None.

        The batch is flat, and each z is inside its member's support.
        """
        raise NotImplementedError

    # Densities, probabilities and quantiles.

    def _log_density(self, x: Floats) -> Floats:
        return self._log_density_within(x, tolerances.NESTED_QUADRATURE)

    def _rough_log_density(self, x: Floats) -> Floats:
        """The log density to the few digits that a Newton step needs, or NaN if it has none."""
        return self._log_density_within(x, _ROUGH)

    def _log_density_within(self, x: Floats, tolerance: float) -> Floats:
        """The log density by adaptive quadrature, to a relative tolerance."""
        # Where an end of one support meets an end of the other, the density may be infinite.
        is_pole = np.array([(x == z) & (order <= 1) for z, order in self._corners()]).any(axis=0)
        logs = self._adaptively(x, upper=None, where=~is_pole, tolerance=tolerance)
        return np.where(is_pole, inf, logs)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        """By convolution on a grid where that is accurate, and by adaptive quadrature elsewhere."""

        def on_grid(grid_cdf: GridCdf, members: Array, x: Array) -> Array:
            cdf, _, error = grid_cdf(x, members)
            logs = np.log1p(-cdf) if upper else np.log(cdf)
            return np.where(_is_accurate(error, cdf, allowed), logs, np.nan)

        allowed = self._tolerance(tolerances.CONVOLUTION)
        (logs,) = try_grids(self, on_grid, x)
        return np.where(np.isnan(logs), self._adaptively(x, upper, where=np.isnan(logs)), logs)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        """By Newton's method on the probit of the cdf, from a grid or adaptive quadrature.

        A grid that is too coarse to finish a search still improves its start for the next.
        """
        probit = -special.ndtri(q) if upper else special.ndtri(q)
        is_cheap = all(map(has_closed_form, self._terms))
        guess, curvature, _ = self._expansion(probit) if is_cheap else (np.nan,) * 3
        if anywhere(np.isnan(guess)):
            guess = np.where(np.isnan(guess), self._approximate_quantile(q, upper), guess)
        shape, scale = self._shape_with("q", q), np.add(*self._sd_contributions())
        fields = probit, guess, *self._support(), scale, curvature
        search = ProbitSearch(*(np.full(shape, field).ravel() for field in fields))
        allowed = self._tolerance(tolerances.CONVOLUTION)

        def on_grid(grid_cdf: GridCdf, members: Array, points: Array) -> Array:
            def probit(x: Array, which: Array) -> tuple[Array, Array]:
                cdf, pdf, error = grid_cdf(x, members[which])
                value, slope = to_probit(cdf, pdf)
                if (is_rough := ~(error <= allowed)).any():
                    # This grid has failed, but a modest Newton step from it is a better start.
                    at = points[which]
                    step = (value - search.target[at]) / slope
                    helps = is_rough & (error < 0.01) & (abs(step) < search.scale[at] + abs(x) / 3)
                    search.start[at[helps]] = (x - step)[helps]
                return np.where(is_rough, np.nan, value), slope

            return invert_probit(probit, search.take(points), last_step=1e-5)

        points = np.arange(prod(shape)).reshape(shape)
        (x,) = try_grids(self, on_grid, points, where=_is_accurate(allowed, q, allowed))
        x = x.ravel()
        if (failed := np.flatnonzero(np.isnan(x))).size:
            x[failed] = self.flattened(shape)[failed]._adaptive_quantile(search.take(failed))
        return x.reshape(shape)

    def _adaptive_quantile(self, search: ProbitSearch) -> Array:
        """The quantiles of a flat batch, from tails by adaptive quadrature."""

        def probit(x: Array, which: Array) -> tuple[Array, Array]:
            d, high = self[which], search.target[which] > _HIGHEST_FROM_CDF
            log_sf = d._adaptively(x, upper=True, where=high)
            logs = np.where(high, log_sf, d._adaptively(x, upper=False, where=~high))
            score = special.ndtri_exp(logs)
            return np.where(high, -score, score), np.exp(
                d._rough_log_density(x) - normal.logpdf(score)
            )

        return invert_probit(probit, search)

    def _adaptively(
        self, x: Floats, upper: bool | None, where: Flags = True, tolerance: float | None = None
    ) -> Floats:
        """`_log_integral` at any points, which is computed only `where` it is wanted."""
        least, most = self._support()
        shape = np.broadcast_shapes(self._shape_with("x", x), np.shape(where))
        outside = -inf if upper is None else np.where((x >= most) == upper, -inf, 0.0)
        logs = np.full(shape, np.where(np.isnan(x), x, outside))
        inside = np.broadcast_to(where & (least < x) & (x < most), shape)
        if inside.any():
            members = self.flattened(shape)[inside.ravel()]
            tolerance = tolerance or self._tolerance(tolerances.NESTED_QUADRATURE)
            logs[inside] = members._log_integral(
                np.broadcast_to(x, shape)[inside], upper, tolerance
            )
        return logs if upper is None else np.minimum(logs, 0.0)

    def _marginal_quantiles(self, q: Floats, upper: bool) -> MarginalQuantiles:
        """Each operand's median, and its quantile on the side that moves the contrast to q."""
        (x, y), side = self._terms, np.sign(0.5 - q if upper else q - 0.5)
        quantiles = x._quantile(q, upper), y._quantile(q, not upper)
        medians = np.asarray(x.median()), np.asarray(y.median())  # Either may be divided by 0.
        return MarginalQuantiles(side, *medians, *quantiles)

    # Modes and draws.

    def _corners(self) -> Iterator[tuple[Floats, Floats]]:
        """The contrast of each pair of finite ends, and the sum of the orders of their tails."""
        ends = (zip(d.support(), d._tail_decay(), strict=True) for d in self._terms)
        for (x, x_tail), (y, y_tail) in product(*ends):
            z = np.where(np.isfinite(x + y), self._combine(x, y), np.nan)
            yield z, x_tail.order + y_tail.order

    def _kinks(self) -> Iterator[tuple[Floats, Floats]]:
        """Points near which the density has a term in |distance|^(order − 1), and each order."""
        return self._corners()

    def _breakpoints(self) -> Array:
        """The contrast of each pair of the operands' breakpoints, and of their finite ends."""
        x, y = (
            np.asarray(each.transform(spread_breakpoints(each.unconstrained)))
            for each in (self._first, self._second)
        )
        points = np.concatenate([self._of_pairs(x, y), [z for z, _ in self._corners()]])
        (lower, upper), (middle,) = self._support(), super()._breakpoints()
        return np.unique(np.where((lower < points) & (points < upper), points, middle), axis=0)

    def _table_breakpoints(self) -> Array:
        """The peak from each pair of the operands' peaks, and the kinks."""
        to_z, peaks = from_unconstrained(*self._support()).inverse, super()._table_breakpoints()
        kinks = [(to_z(x), order) for x, order in self._kinks()]
        about_kinks = breakpoints_at_kinks(kinks, peaks)
        (x_below, x_above), (y_below, y_above) = self._first.flanks(), self._second.flanks()
        if len(x_below) * len(y_below) > 1:
            left = to_z(self._of_pairs(x_below, y_above))
            right = to_z(self._of_pairs(x_above, y_below))
            pairs = np.array([(left + right) / 2, SCALE_IN_SDS * np.abs(right - left) / 2])
            pairs = np.where(np.isfinite(pairs).all(axis=0) & (pairs[1] > 0), pairs, peaks)
            peaks = without_needless(np.hstack([peaks, pairs]))
        return np.hstack([peaks, *about_kinks])

    def _of_pairs(self, x: Array, y: Array) -> Array:
        """The contrast of each x with each y, which lie along first axes."""
        return np.reshape(self._combine(x[:, None], y), (len(x) * len(y), *self.batch_shape))

    def _mode(self) -> Floats:
        return Continuous._mode(self._for_search())

    def _hdi(self, mass: Floats) -> Interval:
        return Continuous._hdi(self._for_search(mass), mass)

    def _hdr(self, mass: Floats) -> list[Interval]:
        return Continuous._hdr(self._for_search(mass), mass)

    def _for_search(self, mass: Floats = 0.5) -> Continuous:
        """A table, for a search that needs many densities, unless a corner may be a cusp.

        It stops well beyond the central `mass`, since a heavy tail is slow to tabulate.
        """
        lower, upper = self._support()
        if any(anywhere((lower < z) & (z < upper) & (order <= 2)) for z, order in self._corners()):
            return self
        try:
            return tabulate_density(self, _SEARCH_DEPTH - float(np.log1p(-np.max(mass, initial=0))))
        except AccuracyError:
            return self

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return self._combine(*(d._sample(shape, rng) for d in self._terms))


def _is_accurate(error: Floats, cdf: Floats, allowed: float) -> Flags:
    """Whether an absolute error is within that `allowed`, and small beside both tails.

    The relative promise on the tails is loosened in the same proportion as the absolute one.
    """
    relative = tolerances.PROMISED_RELATIVE / 2 / tolerances.CONVOLUTION * np.minimum(cdf, 1 - cdf)
    return error <= allowed * np.minimum(relative, 1.0)
