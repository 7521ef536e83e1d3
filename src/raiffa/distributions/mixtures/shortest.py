"""The shortest interval of a mixture, without solving for a quantile at each step.

The general method, in `highest_density`, asks for many quantiles, and each of a mixture's is a
search in itself. Here the two tails are tabulated once. Interpolation in those tables locates each
local minimum of the length, and Chebyshev's method then moves both ends at once. A member for which
that fails, as it does at a kink or a gap of the density, is left to the general method.

The work is on the unconstrained scale, Z, where X = to_support(Z).
"""

from collections.abc import Callable
from functools import partial
from math import inf, log
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array
from raiffa.distributions.contrasts.effective_support import effective_support
from raiffa.distributions.core import highest_density
from raiffa.distributions.core.batched import in_chunks
from raiffa.distributions.core.transforms import Transform
from raiffa.distributions.families.standard import has_closed_form
from raiffa.numerics.elementwise import anywhere, everywhere
from raiffa.numerics.ragged import chunks, search_columns
from raiffa.numerics.threads import for_chunks
from raiffa.numerics.tolerances import OUTSIDE_MASS

if TYPE_CHECKING:
    from raiffa.distributions.mixtures.continuous import ContinuousMixture

# Where a table goes on beyond its outermost breakpoint, in units of the range of the breakpoints.
_EXTENSION = 2.0 ** np.arange(3, -8, -1)[:, None]
# The most, as a share of the mass left out, that may lie beyond a table's outermost point.
_MAX_BEYOND = 0.01
_MAX_STEPS = 8
# Central differences give the slope and the curvature of the log density.
_DIFFERENCE_STEP, _STENCIL = 1e-4, np.array([-1.0, 0.0, 1.0])[:, None, None]
# Beyond this mass, the error of `_SparseCdf` would show in the ends.
_MAX_MASS = 0.999
_COMPONENTS_PER_CHUNK = 2**12


@in_chunks
def shortest_interval(d: "ContinuousMixture", mass: Array) -> Array:
    """The shortest interval that holds `mass`."""
    mixture, to_support = d.unconstrained()
    ends = np.full((2, mass.size), np.nan)
    to_support = to_support.flattened(mass.shape)

    def fill(some: slice) -> None:
        ends[:, some] = _from_tables(mixture[some], to_support[some], 1 - mass[some])

    if mass.size and mixture._has_no_ends() and mass.max() <= _MAX_MASS:
        step = max(1, _COMPONENTS_PER_CHUNK // mixture.weights.shape[-1])
        for_chunks(fill, mass.size, step, parallel=all(map(has_closed_form, mixture.stacks)))
    if anywhere(failed := ~np.isfinite(ends).all(axis=0)):
        ends[:, failed] = highest_density.shortest_interval(d[failed], mass[failed])
    return ends


class _TailTable:
    """The points at which one end of the interval may lie, from the outermost in.

    Each member has a column. The log density is that of X.
    """

    def __init__(self, log_tail: Array, z: Array, log_density: Array) -> None:
        self.log_tail, self._table = log_tail, np.array([log_tail, z, log_density])

    def at(self, log_tail: Array) -> Array:
        """At these log tails: the spacing of z, and the interpolated z and log density."""
        before = search_columns(self.log_tail[1:-1], log_tail)
        columns = np.arange(before.shape[1])
        left = self._table[:, before, columns]
        change = self._table[:, before + 1, columns] - left
        found = left + np.fmin(np.fmax((log_tail - left[0]) / change[0], 0.0), 1.0) * change
        found[0] = abs(change[1])
        return np.asarray(found)


class _SparseCdf:
    """A mixture's cdf to within `OUTSIDE_MASS`, at points with a column for each of `members`.

    A component is evaluated only within its effective support: elsewhere its cdf is 0 or 1.
    """

    def __init__(self, mixture: "ContinuousMixture") -> None:
        self._stacks = []
        for stack, span in mixture._spans():
            weights, support = mixture.weights[:, span], effective_support(stack)
            table = np.empty((3, *weights.shape))
            table[0], table[1], table[2] = weights, support.lower, support.upper
            self._stacks.append((stack.flattened(weights.shape), table))

    def __call__(self, z: Array, members: Array) -> Array:
        total = np.zeros(z.shape)
        for components, table in self._stacks:
            (weights, lower, upper), count = table[:, members], table.shape[-1]
            positions = count * members[:, None] + np.arange(count)
            for rows in chunks(len(z), weights.size):
                x = z[rows, :, None]
                cdf = 1.0 * (x >= upper)
                (at,) = ((lower < x) & (x < upper)).ravel().nonzero()
                within = components[positions.take(at % weights.size)]
                cdf.put(at, within._tail(x.take(at // count), upper=False))
                total[rows] += np.vecdot(cdf, weights)
        return total


def _tabulate(
    mixture: "ContinuousMixture", cdf: _SparseCdf, to_support: Transform, outside: Array
) -> tuple[_TailTable, _TailTable]:
    """The table of each tail, as far in as a breakpoint that has all of `outside` beyond it."""
    breakpoints, everyone = np.sort(mixture._breakpoints(), axis=0), np.arange(outside.size)
    # A few of them, at ranks that grow by half, show how far in each table must go.
    steps = int(2.5 * log(len(breakpoints)))
    ranks = np.rint(len(breakpoints) ** (np.arange(steps + 1) / steps)).astype(int)
    trials = breakpoints[np.array([ranks - 1, -ranks])]
    below, above = cdf(trials.reshape(-1, outside.size), everyone).reshape(trials.shape)
    lower_z = _table_points(breakpoints, trials[0], below >= outside)
    upper_z = -_table_points(-breakpoints[::-1], -trials[1], 1 - above >= outside)

    z, first = np.concatenate([lower_z, upper_z]), len(lower_z)
    tails = cdf(z, everyone)
    tails[first:] = 1 - tails[first:]
    log_density = np.fmax(mixture._log_density(z) - to_support.log_jacobian(z), -1e100)
    table = np.array([np.log(np.maximum(tails, OUTSIDE_MASS)), z, log_density])
    return _TailTable(*table[:, :first]), _TailTable(*table[:, first:])


def _table_points(breakpoints: Array, trials: Array, is_inside: Array) -> Array:
    """Rising points from far below the sorted breakpoints to the first trial that `is_inside`."""
    width = breakpoints[-1] - breakpoints[0]
    innermost = np.where(is_inside, trials, breakpoints[-1] + width).min(axis=0)
    points = np.minimum(breakpoints[(breakpoints < innermost).any(axis=1)], innermost)
    points = highest_density.subdivided(np.concatenate([points, innermost[None]]))
    return np.concatenate([points[0] - width * _EXTENSION, points])


class _Candidates(NamedTuple):
    """Approximate intervals in Z, a column each, with the error of each end and their members."""

    ends: Array
    errors: Array
    members: Array


def _local_minima(lower: _TailTable, upper: _TailTable, outside: Array) -> _Candidates:
    """Each interval that is shorter than its neighbours, by interpolation in the tables.

    The length has a local minimum where the density at the lower end overtakes that at the upper,
    and at an end of the support (an infinite z) if the density is the higher there.
    """
    # Both ends, at each split of `outside` between the tails that puts one of them on a table.
    below, above = (np.minimum(np.exp(table.log_tail) / outside, 1) for table in (lower, upper))
    splits = np.concatenate([special.logit(below), -special.logit(above)])
    splits = np.sort(np.minimum(np.maximum(splits, -600), 600), axis=0)
    log_below, log_above = np.log(outside) + special.log_expit(np.array([splits, -splits]))
    spacing, z, log_density = np.array([lower.at(log_below), upper.at(log_above)]).swapaxes(0, 1)

    ratio = log_density[0] - log_density[1]
    overtakes = np.ones((len(ratio) + 1, outside.size), dtype=bool)
    overtakes[:-1] = ratio >= 0
    overtakes[1:] &= ~overtakes[:-1]
    cell, members = overtakes.nonzero()
    before, after = np.maximum(cell - 1, 0), np.minimum(cell, len(ratio) - 1)
    share = ratio[before, members] / (ratio[before, members] - ratio[after, members])
    share[before == after] = 0.0
    ends = (1 - share) * z[:, before, members] + share * z[:, after, members]
    ends[0, cell == 0], ends[1, cell == len(ratio)] = -inf, inf
    errors = np.maximum(spacing[:, before, members], spacing[:, after, members])
    # A table falls short if the tails are so heavy, or `outside` so small, that it starts inside.
    ends[:, np.maximum(below[0], above[0])[members] > _MAX_BEYOND] = np.nan
    return _Candidates(ends, errors, members)


def _from_tables(mixture: "ContinuousMixture", to_support: Transform, outside: Array) -> Array:
    """The ends in X of each member's shortest interval, or NaN where it was not found."""
    cdf = _SparseCdf(mixture)
    z, errors, members = _local_minima(*_tabulate(mixture, cdf, to_support, outside), outside)

    # Keep those that could be their member's shortest, given their errors.
    outward = errors * [[-1], [1]]
    x = np.asarray(to_support[members](np.array([z - outward, z + outward])))
    least, most = x[:, 1] - x[:, 0]
    bound = np.full(outside.size, inf)
    np.minimum.at(bound, members, most)
    kept = ~(least > bound[members])
    z, errors, members = z[:, kept], errors[:, kept], members[kept]

    if anywhere(inside := np.isfinite(z).all(axis=0)):
        some = members[inside]
        problem = mixture[some], partial(cdf, members=some), to_support[some], outside[some]
        z[:, inside] = _equalise_densities(*problem, z[:, inside], errors[:, inside])
    # An interval that runs to one end of the support has all of `outside` beyond its other end.
    for end, other_end, upper in (z[0], z[1], False), (z[1], z[0], True):
        if anywhere(is_one_sided := np.isinf(other_end)):
            some = members[is_one_sided]
            end[is_one_sided] = mixture[some]._solve_quantile(outside[some], upper)
    ends = highest_density.shortest_of_each(np.asarray(to_support[members](z)), members)
    ends[:, members[np.isnan(z).any(axis=0)]] = np.nan
    return ends


def _equalise_densities(
    mixture: "ContinuousMixture",
    cdf: Callable[[Array], Array],
    to_support: Transform,
    outside: Array,
    z: Array,
    scale: Array,
) -> Array:
    """From nearby ends `z`, those that leave out `outside` and have equal densities of X; or NaN.

    It is Chebyshev's method in two unknowns: Newton's step, and then one for the quadratic terms
    that it left out. No step is longer than `scale`.
    """
    converged, h = np.zeros(outside.size, dtype=bool), _DIFFERENCE_STEP * scale
    for _ in range(_MAX_STEPS):
        points, (below, above) = z + _STENCIL * h, cdf(z)
        of_z = np.asarray(mixture._log_density(points))
        left, here, right = of_z - to_support.log_jacobian(points)
        density, slope, log_ratio = np.exp(of_z[1]), (right - left) / (2 * h), here[0] - here[1]
        determinant = density[1] * slope[0] - density[0] * slope[1]  # It is positive at a minimum.
        per_mass, per_log_ratio = slope[::-1] / determinant, -density[::-1] / determinant
        step = (1 - outside - (above - below)) * per_mass + log_ratio * per_log_ratio
        is_small = (abs(step) < 1e-4 * scale).all(axis=0) & (abs(log_ratio) < 1e-3)

        # The second-order changes that this step makes to the mass and to the log densities.
        half_square = np.minimum(abs(step), scale) ** 2 / 2
        mass = half_square * density * (of_z[2] - of_z[0]) / (2 * h)
        rise = half_square * (left + right - 2 * here) / (h * h)
        step += (mass[0] - mass[1]) * per_mass + (rise[0] - rise[1]) * per_log_ratio
        z = np.where(converged, z, z + np.minimum(np.maximum(step, -scale), scale))
        converged |= is_small & (determinant > 0)
        if everywhere(converged):
            break
    return np.where(converged, z, np.nan)
