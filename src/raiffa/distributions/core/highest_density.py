"""Modes, shortest intervals and regions of highest density, for a density of any shape."""

from math import inf
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from raiffa._typing import Array, Floats
from raiffa.distributions.core.batched import in_chunks
from raiffa.distributions.core.scalar import intervals_by_row
from raiffa.errors import AccuracyError
from raiffa.numerics import roots
from raiffa.numerics.elementwise import everywhere

if TYPE_CHECKING:
    from raiffa.distributions.core.continuous import Continuous

# A split is the log odds of the mass left out below an interval against that left out above it.
_LARGEST_SPLIT = 60.0
_SPLITS = np.array([-_LARGEST_SPLIT, -16, -8, -5, -3, -2, -1, 0, 1, 2, 3, 5, 8, 16, _LARGEST_SPLIT])
# Distances from the centre, in half interquartile ranges, at which a density is searched for peaks.
_SEARCH_OFFSETS = np.sinh(np.linspace(-5, 5, 41))[:, None]
_DIFFERENCE_STEP = 1e-6
_QUARTERS = np.arange(4)[:, None] / 4


@in_chunks
def shortest_interval(d: "Continuous", mass: Array) -> Array:
    """The shortest interval that holds `mass`.

    Its length, as a function of the split, has a local minimum wherever the density at the lower
    end overtakes that at the upper end. Each such root is bracketed on a grid and solved for. The
    shortest of those intervals, and of the two that reach an end of the support, is the answer.
    """
    outside, everyone = 1 - mass, np.arange(mass.size)

    def ends(split: Array, batch_index: Array) -> Array:
        members, share = d[batch_index], outside[batch_index]
        return np.array([members.ppf(share * expit(split)), members.isf(share * expit(-split))])

    def log_density_ratio(split: Array, batch_index: Array) -> tuple[Array, Array]:
        x, members = ends(split, batch_index), d[batch_index]
        logs = np.asarray(members.logpdf(x))
        dx_dsplit = outside[batch_index] / (2 + 2 * np.cosh(split)) / np.exp(logs)
        change = members.logpdf(x + _DIFFERENCE_STEP * dx_dsplit) - logs
        return logs[0] - logs[1], (change[0] - change[1]) / _DIFFERENCE_STEP

    grid = _split_grid(d, outside)
    at_lower, at_upper = np.asarray(d.logpdf(ends(grid, everyone)))
    ratio = at_lower - at_upper
    cells, members = np.nonzero((ratio[:-1] < 0) & (ratio[1:] >= 0))
    low, high = grid[cells, members], grid[cells + 1, members]
    start = np.clip(0, low, high)
    found = roots.solve(
        log_density_ratio, start, low, high, args=[np.asarray(members)], tolerance=1e-10
    )
    splits = np.concatenate([found, np.repeat([-inf, inf], outside.size)])
    members = np.concatenate([members, everyone, everyone])
    candidates = ends(np.nan_to_num(splits, nan=0, posinf=inf, neginf=-inf), members)
    return shortest_of_each(candidates, members)


def shortest_of_each(candidates: Array, members: Array) -> Array:
    """Each member's shortest interval, of those in the columns of `candidates` that it owns."""
    order = np.lexsort((candidates[1] - candidates[0], members))
    firsts = members[order].searchsorted(np.arange(members.max(initial=-1) + 1))
    return np.asarray(candidates[:, order[firsts]])


def _split_grid(d: "Continuous", outside: Array) -> Array:
    """Splits for each member, with at most one minimum of the length between neighbours.

    They are a fixed set, and those that put an end of the interval on a breakpoint.
    """
    if everywhere(d._unimodal()):
        return np.outer([-_LARGEST_SPLIT, 0, _LARGEST_SPLIT], np.ones(outside.size))
    breakpoints = d._breakpoints()
    below, above = d.cdf(breakpoints), d.sf(breakpoints)
    splits = np.log(np.concatenate([below / (outside - below), (outside - above) / above]))
    # A breakpoint too far inside to be an end has a NaN, and sorts last.
    splits = np.sort(np.clip(splits, -_LARGEST_SPLIT, _LARGEST_SPLIT), axis=0)
    splits = np.nan_to_num(splits[~np.isnan(splits).all(axis=1)], nan=_LARGEST_SPLIT)
    return np.sort(np.concatenate([np.outer(_SPLITS, np.ones(outside.size)), splits]), axis=0)


@in_chunks
def mode(d: "Continuous") -> Array:
    """The highest peak of the density, or the end of the support towards which it is highest."""
    pieces = _MonotonePieces(d)
    # Rounding makes the first of several equal peaks the mode.
    best = np.nan_to_num(pieces.log_densities, nan=-inf).round(11).argmax(axis=0)
    z = pieces.points[best, np.arange(best.size)]
    z = np.select([z <= pieces.far[0], z >= pieces.far[1]], [-inf, inf], z)
    # At a finite end the density has a pole if the tail's order is below 1, however little mass is
    # near it.
    ends = d._support()
    left, right = (
        np.where(np.isinf(end), inf, tail.order)
        for end, tail in zip(ends, d._tail_decay(), strict=True)
    )
    pole = np.where(left <= right, *ends)
    return np.where(np.minimum(left, right) < 1, pole, pieces.to_support(z))


@in_chunks
def region(d: "Continuous", mass: Array) -> Array:
    """The intervals on which the density exceeds the level that makes them hold `mass`.

    This is the highest density region of Hyndman (1996). Newton's method finds the log level.
    """
    pieces = _MonotonePieces(d)
    everyone: Array = np.arange(mass.size)

    def missing_mass(log_level: Array, batch_index: Array) -> tuple[Array, Array]:
        owners, z, slope = pieces.crossings(log_level, batch_index)
        variable, size = pieces.variable[batch_index[owners]], batch_index.size
        held = np.bincount(owners[::2], np.diff(variable.cdf(z))[::2], size)
        return mass[batch_index] - held, np.bincount(owners, variable.pdf(z) / abs(slope), size)

    start = np.mean([pieces.log_density(z, everyone) for z in pieces.variable.interval(mass)], 0)
    level = np.asarray(roots.solve(missing_mass, np.nan_to_num(start), args=[everyone]))
    if not (abs(missing_mass(level, everyone)[0]) < 1e-6).all():
        raise AccuracyError(
            "no one region has the highest density, since the density is constant where the "
            "region would end: use interval() or hdi()"
        )
    members, z, _ = pieces.crossings(level, everyone)
    ends = np.reshape(pieces.to_support[members](z), (-1, 2))
    return np.array(intervals_by_row(members[::2], *np.sort(ends).T, shape=mass.shape))


class _MonotonePieces:
    """The log density of X, for a flat batch, cut at its peaks and troughs into monotone pieces.

    Attributes:
        variable, to_support: Z, on the integration scale, and the transform from it to X.
        far: the quantiles of Z beyond which the density of X is taken as constant. A table only
            extrapolates there, and the Jacobian could turn that into a false peak.
        points: the ends of the pieces in Z, in order down a column for each member.
        log_densities: those of X at the points.
    """

    def __init__(self, d: "Continuous") -> None:
        from raiffa.numerics.modes import bracketed_maxima

        variable, to_support = d._integration_scale()
        self.variable = variable.flattened(d.batch_shape)
        self.to_support = to_support.flattened(d.batch_shape)
        lower_quartile, upper_quartile = self.variable.interval(0.5)
        self._spread = upper_quartile - lower_quartile + np.zeros(d.batch_shape)
        self.far = np.c_[np.array(self.variable.interval(1 - 2e-15))] + np.zeros(d.batch_shape)
        self.points = self._grid(lower_quartile + self._spread / 2)

        # Each turning point of the grid is moved to the peak or trough that it brackets.
        rising = np.diff(self.log_density(self.points, slice(None)), axis=0) > 0
        before, members = np.nonzero(rising[:-1] != rising[1:])
        brackets = self.points[before + np.arange(3)[:, None], members]
        sign = np.where(rising[before, members], 1.0, -1.0)
        self.points[before + 1, members] = bracketed_maxima(
            lambda z, which: sign[which] * self.log_density(z, members[which]), brackets
        )
        self.points.sort(axis=0)
        self.log_densities = self.log_density(self.points, slice(None))

    def log_density(self, z: Floats, batch_index: Array | slice) -> Array:
        """The log density of X, not of Z, at the point that z stands for."""
        z = np.clip(z, *self.far[:, batch_index])
        log_jacobian = self.to_support[batch_index].log_jacobian(z)
        return np.asarray(self.variable[batch_index].logpdf(z) - log_jacobian)

    def _grid(self, centre: Array) -> Array:
        """Distinct points that cover the centre, the far tails, each breakpoint, and X = 0."""
        breakpoints = np.sort(np.c_[self.variable._breakpoints()], axis=0)
        far = self.far
        zero = np.fmin(np.fmax(self.to_support.inverse(np.zeros((1, centre.size))), far[0]), far[1])
        groups = centre + self._spread / 2 * _SEARCH_OFFSETS, far, zero, subdivided(breakpoints)
        points = np.sort(np.concatenate([group + np.zeros_like(centre) for group in groups]), 0)
        # A repeated point would look like a turning point, so it is moved past the last one.
        resolution = 1e-12 * (abs(points) + self._spread / 10)
        repeated = np.diff(points, axis=0, prepend=-inf) <= resolution
        beyond = points[-1] + self._spread * repeated.cumsum(axis=0)
        return np.sort(np.where(repeated, beyond, points), axis=0)

    def crossings(self, log_level: Array, batch_index: Array) -> tuple[Array, Array, Array]:
        """Where the log density crosses `log_level`, in pairs that bound an interval above it.

        Each crossing has its owner's position in `batch_index`, its z, which may be infinite, and
        the slope of the log density there.
        """
        above = np.pad(self.log_densities[:, batch_index] > log_level, ((1, 1), (0, 0)))
        owners, piece = np.nonzero((above[1:] != above[:-1]).T)
        z, slope = np.where(piece == 0, -inf, inf), np.ones(piece.size)
        finite = (piece > 0) & (piece < len(self.points))
        piece, members = piece[finite], batch_index[owners[finite]]
        low, high = self.points[piece - 1, members], self.points[piece, members]
        sign = np.where(above[piece, owners[finite]], -1.0, 1.0)

        def excess(
            z: Array, members: Array, log_level: Array, sign: Array, step: Array
        ) -> tuple[Array, Array]:
            here, there = sign * (self.log_density(np.array([z, z + step]), members) - log_level)
            return here, (there - here) / step

        scale = np.minimum(high - low, self._spread[members] + np.minimum(abs(low), abs(high)))
        args = members, log_level[owners[finite]], sign, _DIFFERENCE_STEP * scale
        z[finite] = roots.solve(excess, (low + high) / 2, low, high, args=args, scale=scale)
        slope[finite] = excess(z[finite], *args)[1]
        return owners, z, slope


def subdivided(points: Array) -> Array:
    """Points that are in order down each column, with three more evenly between each two."""
    between = points[:-1, None] + _QUARTERS * (points[1:] - points[:-1])[:, None]
    return np.concatenate([between.reshape(4 * len(between), points.shape[1]), points[-1:]])
