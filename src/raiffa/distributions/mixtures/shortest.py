"""The shortest interval of a mixture, without solving for a quantile at each step.

The general method, in `highest_density`, asks for many quantiles, and each of a mixture's is a
search in itself. Here the two tails are tabulated once. Interpolation in those tables locates each
local minimum of the length, and Newton's method then moves both ends at once. A member for which
that fails, as it does at a kink or a gap of the density, is left to the general method.

The work is on the unconstrained scale, Z, where X = to_support(Z).
"""

from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array
from raiffa.distributions.core import highest_density
from raiffa.distributions.core.batched import in_chunks
from raiffa.distributions.core.enumeration import search_columns
from raiffa.distributions.core.transforms import Transform

if TYPE_CHECKING:
    from raiffa.distributions.mixtures.continuous import ContinuousMixture

# Where a table goes on beyond its outermost breakpoint, in units of the range of the breakpoints.
_EXTENSION = 2.0 ** np.arange(3, -8, -1)[:, None]
# A local minimum whose interpolated length exceeds the least by this factor is not the shortest.
_LENGTH_MARGIN = 1.2
# The breakpoints at which a tail is first evaluated, to see how far in its table must go.
_PROBES = 8
_LEAST_SHARE = 0.01
_MOST_STEPS = 8


@in_chunks
def shortest_interval(d: "ContinuousMixture", mass: Array) -> Array:
    """The shortest interval that holds `mass`."""
    mixture, to_support = d.unconstrained()
    ends = np.full((2, mass.size), np.nan)
    if mass.size and mixture._has_no_ends():
        ends = _from_tables(mixture, to_support.flattened(mass.shape), 1 - mass)
    if (failed := ~np.isfinite(ends).all(axis=0)).any():
        ends[:, failed] = highest_density.shortest_interval(d[failed], mass[failed])
    return ends


class _TailTable(NamedTuple):
    """The points at which one end of the interval may lie, from the outermost in.

    Each member has a column. The log density is that of X.
    """

    log_tail: Array
    z: Array
    log_density: Array

    def at(self, log_tail: Array) -> tuple[Array, Array, Array]:
        """z and the log density, interpolated linearly in log tail, and the spacing of z there."""
        after = np.clip(search_columns(self.log_tail, log_tail), 1, len(self.z) - 1)
        table, columns = np.array(self), np.arange(after.shape[1])
        left = table[:, after - 1, columns]
        change = table[:, after, columns] - left
        share = np.fmin(np.fmax((log_tail - left[0]) / change[0], 0.0), 1.0)
        _, z, log_density = left + share * change
        return z, log_density, abs(change[1])


def _tabulate(
    mixture: "ContinuousMixture",
    to_support: Transform,
    breakpoints: Array,
    outside: Array,
    upper: bool,
) -> _TailTable:
    """The table of one tail, as far in as a breakpoint that has all of `outside` beyond it."""
    sign = -1.0 if upper else 1.0
    points = np.sort(sign * breakpoints, axis=0)
    width = points[-1] - points[0]
    probes = points[np.arange(min(len(points), _PROBES)) * len(points) // min(len(points), _PROBES)]
    is_inside = mixture._tail(sign * probes, upper) >= outside
    innermost = np.where(is_inside, probes, points[-1] + width).min(axis=0)
    points = np.minimum(points[(points < innermost).any(axis=1)], innermost)
    points = highest_density.subdivided(np.vstack([points, innermost]))
    z = sign * np.concatenate([points[0] - width * _EXTENSION, points])
    log_density = mixture._log_density(z) - to_support.log_jacobian(z)
    log_tail = np.log(np.maximum(mixture._tail(z, upper), 1e-300))
    return _TailTable(log_tail, z, np.fmax(log_density, -1e100))


def _from_tables(mixture: "ContinuousMixture", to_support: Transform, outside: Array) -> Array:
    """The ends in X of each member's shortest interval, or NaN where it was not found."""
    breakpoints, everyone = mixture._breakpoints(), np.arange(outside.size)
    lower = _tabulate(mixture, to_support, breakpoints, outside, upper=False)
    upper = _tabulate(mixture, to_support, breakpoints, outside, upper=True)

    # Both ends, at each split of `outside` between the tails that puts one of them on a table.
    below, above = (np.minimum(np.exp(table.log_tail) / outside, 1) for table in (lower, upper))
    splits = np.concatenate([special.logit(below), -special.logit(above)])
    splits = np.sort(np.clip(splits, -600, 600), axis=0)
    log_below, log_above = np.log(outside) + special.log_expit(np.array([splits, -splits]))
    z, log_density, spacing = np.stack([lower.at(log_below), upper.at(log_above)], axis=1)

    # The length has a local minimum where the density at the lower end overtakes the other.
    ratio = log_density[0] - log_density[1]
    cell, members = np.nonzero((ratio[:-1] < 0) & (ratio[1:] >= 0))
    share = ratio[cell, members] / (ratio[cell, members] - ratio[cell + 1, members])
    starts = (1 - share) * z[:, cell, members] + share * z[:, cell + 1, members]
    scales = np.maximum(spacing[:, cell, members], spacing[:, cell + 1, members])

    # It may also have one at an end of the support, if the density is the higher there.
    infinite = np.full(outside.size, inf)
    from_ends = np.asarray(to_support(np.array([[-infinite, z[0, -1]], [z[1, 0], infinite]])))
    end_lengths = np.where([ratio[0] >= 0, ratio[-1] < 0], from_ends[1] - from_ends[0], inf)
    lengths = np.diff(to_support[members](starts), axis=0)[0]
    longest = _LENGTH_MARGIN * end_lengths.min(axis=0)
    np.minimum.at(longest, members, _LENGTH_MARGIN * lengths)

    rivals = lengths <= longest[members]
    members = members[rivals]
    transform = to_support[members]
    found = _equalise_densities(
        mixture[members], transform, outside[members], starts[:, rivals], scales[:, rivals]
    )
    # Every member also has a candidate of NaN, which is chosen only if it has no other.
    candidates = [transform(found), np.full((2, outside.size), np.nan)]
    owners = [members, everyone]
    for side, (is_rival,) in enumerate(map(np.nonzero, end_lengths <= longest)):
        if is_rival.size:
            z = np.full((2, is_rival.size), [[-inf], [inf]])
            z[1 - side] = mixture[is_rival]._solve_quantile(outside[is_rival], upper=side == 0)
            candidates.append(to_support[is_rival](z))
            owners.append(is_rival)
    ends = highest_density.shortest_of_each(np.hstack(candidates), np.concatenate(owners))
    ends[:, members[np.isnan(found[0])]] = np.nan
    # A table falls short if the tails are so heavy, or `outside` so small, that it starts inside.
    ends[:, np.maximum(below[0], above[0]) > _LEAST_SHARE] = np.nan
    return ends


def _equalise_densities(
    mixture: "ContinuousMixture", to_support: Transform, outside: Array, z: Array, scale: Array
) -> Array:
    """From nearby ends `z`, those that leave out `outside` and have equal densities of X; or NaN.

    It is Newton's method in two unknowns, with no step longer than `scale`.
    """
    converged = np.zeros(outside.size, dtype=bool)
    for _ in range(_MOST_STEPS):
        if converged.all():
            break
        points = np.array([z, z + 1e-6 * scale])
        logs = np.asarray(mixture._log_density(points))
        density, (here, beside) = np.exp(logs[0]), logs - to_support.log_jacobian(points)
        slope, log_ratio = (beside - here) / (points[1] - z), here[0] - here[1]
        excess = mixture._tail(z[0], False) + mixture._tail(z[1], True) - outside
        determinant = density[1] * slope[0] - density[0] * slope[1]  # It is positive at a minimum.
        step = (excess * slope[::-1] - log_ratio * density[::-1]) / determinant
        z = np.where(converged, z, z + np.clip(step, -scale, scale))
        is_small = (abs(step) < 1e-5 * scale).all(axis=0) & (abs(log_ratio) < 1e-3)
        converged |= is_small & (determinant > 0)
    return np.where(converged, z, np.nan)
