"""Mixtures of densities, and the search for their quantiles."""

from collections.abc import Iterator, Sequence
from math import inf, prod
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions.core.base import Distribution
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.inversion import QuantileSearch, invert_cdf, solve_tail
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.transforms import Chain, Transform
from raiffa.distributions.families.standard import has_closed_form
from raiffa.distributions.mixtures.mixture import components_first
from raiffa.distributions.mixtures.scalar import ScalarMixture
from raiffa.distributions.mixtures.shortest import shortest_interval
from raiffa.numerics.elementwise import everywhere
from raiffa.numerics.ragged import sort_keys

# Down to this size, an upper tail keeps enough digits as 1 − cdf, if the cdf has a closed form.
_MODERATE_TAIL = 0.01
_SMALL_BATCH = 50
_PROBIT_OFFSETS = np.array([-0.5, 0.0, 0.5])
# With more components than this, those that overlap share their breakpoints.
_FEW_COMPONENTS = 8


class ContinuousMixture(ScalarMixture, Continuous):
    """A mixture with a density."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def components(self) -> tuple[Continuous, ...]: ...
        @property
        def stacks(self) -> Sequence[Continuous]: ...
        def _spans(self) -> Iterator[tuple[Continuous, slice]]: ...
        def pruned(self) -> Self: ...
        def with_stacks(self, stacks: Sequence[Distribution]) -> Self: ...
        def unconstrained(self) -> tuple[Self, Transform]: ...
        def _transformed(self, transform: Transform) -> Self: ...

    @staticmethod
    def admits(d: Distribution) -> bool:
        return isinstance(d, Continuous)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        mixture, to_support = self._solving_scale()
        return to_support(mixture._solve_quantile(q, upper))

    def _interval(self, mass: Floats) -> Interval:
        """Both ends are solved for on the unconstrained scale."""
        (mixture, to_support), tail = self._solving_scale(), (1 - mass) / 2
        is_small = prod(self.batch_shape) <= _SMALL_BATCH and not np.ndim(mass)
        if is_small and tail >= _MODERATE_TAIL and all(map(has_closed_form, mixture.stacks)):
            # In a small batch the cost is in the number of steps, so both ends take them together.
            levels = np.array([tail, 1 - tail]).reshape((2,) + (1,) * len(self.batch_shape))
            ends = solve_tail(mixture, levels, False, mixture._search(levels, False))
            lower, upper = np.asarray(to_support(ends))
            return lower, upper
        lower, upper = (to_support(mixture._solve_quantile(tail, side)) for side in (False, True))
        return lower, upper

    def _hdi(self, mass: Floats) -> Interval:
        lower, upper = shortest_interval(self, mass)
        return lower, upper

    def _solving_scale(self) -> tuple[Self, Transform]:
        """`unconstrained`, unless a component would still end there, perhaps in a pole."""
        mixture, to_support = self.unconstrained()
        return (mixture, to_support) if mixture._has_no_ends() else (self, Chain())

    def _has_no_ends(self) -> bool:
        """Whether the support of every component is the whole real line."""
        return all(everywhere(abs(end) == inf) for stack in self.stacks for end in stack._support())

    def _solve_quantile(self, q: Floats, upper: bool) -> Floats:
        """The quantile on this mixture's own scale, by Newton's method on the probit of its cdf."""

        def solve(mixture: ContinuousMixture, level: Floats) -> Floats:
            # One level for the whole batch lets the components interpolate their quantiles.
            return invert_cdf(mixture, level if np.ndim(q) else q, upper, ContinuousMixture._search)

        return self._chunked(solve, q)

    def _search(self, tail: Floats, upper: bool) -> QuantileSearch:
        """Where to seek a quantile, which lies among those of the components.

        For an upper tail the work is done on −X, whose quantiles rise with the probit.
        """
        sign = -1.0 if upper else 1.0
        probit = np.asarray(special.ndtri(tail))
        offsets = _PROBIT_OFFSETS.reshape((3,) + (1,) * len(self._shape_with("q", tail)))
        levels = np.where(offsets, special.ndtr(probit + offsets), tail)
        # Each component's quantile at the level, and half a probit to either side of it.
        before, at, after = sign * self.per_component(lambda d, q: d._quantile(q, upper), levels)
        least = self._where_weighted(at, inf).min(axis=-1)
        most = self._where_weighted(at, -inf).max(axis=-1)
        x = _approximate_quantile(probit, self.weights, before, at, after, self._average(at))
        x = np.minimum(np.maximum(np.where(np.isfinite(x), x, 0.0), least), most)

        narrowest = self._where_weighted(after - before, inf).min(axis=-1)
        scale = np.fmin(np.fmax(narrowest, 1e-15 * abs(x) + 1e-290), 1e300)
        bounds = sign * (least - scale), sign * (most + scale)
        if self._has_no_ends():
            # Where the density is smooth, Newton's method squares an error of 1e-5 scales.
            last_step = 1e-5 * np.minimum(scale, np.sqrt(scale))
        else:
            last_step = 1e-305 * np.nan_to_num(1 + abs(least) + abs(most), posinf=1e100)
        return QuantileSearch(sign * x, np.minimum(*bounds), np.maximum(*bounds), last_step)

    def _to_unconstrained(self, to_support: Transform) -> Continuous:
        """If the components have one support, each gives its own form, which does not round X."""
        mixture = self.pruned()
        ends = () if mixture._common_support() else mixture._component_supports()
        if all(everywhere(end == end[..., :1]) for end in ends):
            return mixture.with_stacks([stack.unconstrained()[0] for stack in mixture.stacks])
        return Continuous._to_unconstrained(mixture, to_support)

    def _breakpoints(self) -> Array:
        """Each component's own, and its ends if they are inside, or else its 1% and 99% points."""
        points: list[Floats] = []
        resolutions: list[Floats] = []
        lower, upper = (np.asarray(end)[..., None] for end in self._support())
        mixture = self.pruned()
        for stack in mixture.stacks:
            if stack.batch_shape[:-1] != self.batch_shape:
                stack = stack.broadcast_to(self.batch_shape + stack.batch_shape[-1:])
            (first, last), (left, right) = stack._support(), stack._interval(0.98)
            resolution = (right - left) / 2  # No more than that of a component's own points.
            for end, is_inside, flank in (first, first > lower, left), (last, last < upper, right):
                points.append(np.where(is_inside, end, flank))
                resolutions.append(np.where(is_inside, 0.0, resolution))
            for point in stack._breakpoints():
                points.append(point)
                resolutions.append(resolution)
        breakpoints = np.concatenate(points, axis=-1)
        if mixture.weights.shape[-1] > _FEW_COMPONENTS:
            breakpoints = _thinned(breakpoints, np.concatenate(resolutions, axis=-1))
        return components_first(breakpoints)

    def _cgf(self, t: Floats) -> Floats:
        """The log of the weighted mean of the components' moment generating functions."""
        mixture = self.pruned()
        return mixture._log_average(mixture.per_component(lambda d, t: d._cgf(t), t))


def _approximate_quantile(
    probit: Array, weights: Array, before: Array, at: Array, after: Array, x: Array
) -> Array:
    """A few Newton steps from x towards a mixture's quantile, on cheap models of its components.

    The probit of a component's cdf is nearly a parabola in x: it is `probit` at `at`, and ½ less
    and more at `before` and `after`. This usually leaves one step to take on the real mixture.
    """
    slope_before, slope_after = 0.5 / (at - before), 0.5 / (after - at)
    curvature = (slope_after - slope_before) / (after - before)
    slope = slope_before + curvature * (at - before)
    limit = slope / 4  # It keeps each parabola rising.
    # In a small batch a step here costs a tenth of one on the real mixture, so more are allowed.
    for _ in range(2 if x.size > _SMALL_BATCH else 4):
        offset = x[..., None] - at
        change = np.minimum(np.maximum(curvature * offset, -limit), limit)
        secant = slope + change
        probits = probit[..., None] + secant * offset
        mixed = special.ndtri((weights * special.ndtr(probits)).sum(axis=-1))
        density = (weights * (secant + change) * np.exp(-0.5 * probits * probits)).sum(axis=-1)
        error = mixed - probit
        x = x - error * np.exp(-0.5 * mixed * mixed) / density
        if everywhere(abs(error) < 3e-3):  # The step has left about the square of that.
            break
    return x


def _thinned(points: Array, resolutions: Array) -> Array:
    """Points along the last axis, less those that are within their resolution of one that stays.

    Each falls in a cell of a grid whose step is the power of two just below its resolution, and one
    point stays in each cell. A resolution of 0 keeps a point. Shorter members repeat their last.
    """
    step = 2.0 ** np.floor(np.log2(resolutions))
    centre = (np.floor(points / step) + 0.5) * step
    in_order = np.sort(sort_keys(np.where(np.isfinite(centre), centre, points), points), axis=-1)
    cells, points = in_order.real, in_order.imag
    points[..., 1:][cells[..., 1:] == cells[..., :-1]] = np.nan
    points.sort(axis=-1)
    longest = (points == points).sum(axis=-1).max(initial=1)
    return np.fmax.accumulate(points[..., :longest], axis=-1)
