"""Modes, shortest intervals and regions of highest density, for a density of any shape."""

from math import inf
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from raiffa._typing import Array, Floats
from raiffa.distributions.core.batched import in_chunks
from raiffa.distributions.core.domains import everywhere
from raiffa.distributions.core.scalar import Interval, intervals_by_row
from raiffa.errors import AccuracyError
from raiffa.numerics import roots

if TYPE_CHECKING:
    from raiffa.distributions.core.continuous import Continuous

_FAR = 60.0
_SPLITS = np.array([-_FAR, -16, -8, -5, -3, -2, -1, 0, 1, 2, 3, 5, 8, 16, _FAR])
_SURVEY = np.sinh(np.linspace(-5, 5, 41))[:, None]
_ZOOM = np.linspace(-1, 1, 9)[:, None]
_NUDGE = 1e-6


@in_chunks
def shortest(d: "Continuous", mass: Array) -> Array:
    """The shortest interval that holds `mass`.

    What it leaves out is split between the tails, with log odds t. Its length has a minimum where
    the density at the lower end overtakes that at the upper one, or at an end of the support.
    """
    outside, everyone = 1 - mass, np.arange(mass.size)

    def ends(t: Array, rows: Array) -> Interval:
        members, share = d[rows], outside[rows]
        return members.ppf(share * expit(t)), members.isf(share * expit(-t))

    def imbalance(t: Array, rows: Array) -> tuple[Array, Array]:
        x = np.array(ends(t, rows))
        height = d[rows].logpdf(x)
        shift = _NUDGE * outside[rows] / (2 + 2 * np.cosh(t)) / np.exp(height)
        rise = d[rows].logpdf(x + shift) - height
        return height[0] - height[1], (rise[0] - rise[1]) / _NUDGE

    grid = _splits(d, outside)
    balance = np.subtract(*d.logpdf(np.array(ends(grid, everyone))))
    cells, rows = np.nonzero((balance[:-1] < 0) & (balance[1:] >= 0))
    low, high = grid[cells, rows], grid[cells + 1, rows]
    t = roots.solve(imbalance, np.clip(0, low, high), low, high, args=[rows], tolerance=1e-10)
    t = np.concatenate([t, np.repeat([-inf, inf], outside.size)])
    rows = np.concatenate([rows, everyone, everyone])
    lower, upper = ends(np.nan_to_num(t, nan=0, posinf=inf, neginf=-inf), rows)
    order = np.lexsort((upper - lower, rows))
    best = order[np.searchsorted(rows[order], everyone)]
    return np.array([lower[best], upper[best]])


def _splits(d: "Continuous", outside: Array) -> Array:
    """Values of t, with at most one minimum of the length between neighbours."""
    if everywhere(d._unimodal()):
        return np.outer([-_FAR, 0, _FAR], np.ones(outside.size))
    marks = d._breakpoints()
    left, right = d.cdf(marks), d.sf(marks)
    at_marks = np.concatenate([np.log(left / (outside - left)), np.log((outside - right) / right)])
    at_marks = np.clip(np.nan_to_num(at_marks, nan=_FAR), -_FAR, _FAR)
    return np.sort(np.concatenate([np.outer(_SPLITS, np.ones(outside.size)), at_marks]), axis=0)


@in_chunks
def mode(d: "Continuous") -> Array:
    """The highest peak of the density, or the end of the support towards which it is highest."""
    land = _Landscape(d)
    best = np.nan_to_num(land.heights, nan=-inf).round(11).argmax(axis=0)
    z = land.points[best, np.arange(best.size)]
    z = np.select([z == land.points[0], z == land.points[-1]], [-inf, inf], z)
    # At a finite end the density may have a pole, however little mass is near it.
    ends = d._support()
    left, right = (
        np.where(np.isinf(e), inf, t.order) for e, t in zip(ends, d._tail_decay(), strict=True)
    )
    return np.where(np.minimum(left, right) < 1, np.where(left <= right, *ends), land.back(z))


@in_chunks
def highest(d: "Continuous", mass: Array) -> Array:
    """The intervals on which the density exceeds the level that makes them hold `mass`."""
    land, everyone = _Landscape(d), np.arange(mass.size)

    def shortfall(level: Array, rows: Array) -> tuple[Array, Array]:
        owners, z, slope = land.crossings(level, rows)
        law = land.line[rows[owners]]
        held = np.bincount(owners[::2], np.diff(law.cdf(z))[::2], rows.size)
        return mass[rows] - held, np.bincount(owners, law.pdf(z) / abs(slope), rows.size)

    start = np.mean([land.height(z, everyone) for z in land.line.interval(mass)], axis=0)
    level = roots.solve(shortfall, np.nan_to_num(start), args=[everyone], tolerance=1e-13)
    if not (abs(shortfall(level, everyone)[0]) < 1e-6).all():
        raise AccuracyError("no one region has the highest density: it is level where it would end")
    rows, z, _ = land.crossings(level, everyone)
    ends = land.back[rows](z).reshape(-1, 2)
    return np.array(intervals_by_row(rows[::2], *np.sort(ends).T, shape=mass.shape))


class _Landscape:
    """The log density of X over the line on which it is exact, for a flat batch.

    It has `heights` at `points`, a column for each member, and is monotone between them.
    """

    def __init__(self, d: "Continuous") -> None:
        line, back = d._integration_scale()
        self.line, self.back = line.flattened(d.batch_shape), back.flattened(d.batch_shape)
        quartiles = self.line.interval(0.5)
        self.spread = quartiles[1] - quartiles[0] + np.zeros(d.batch_shape)
        self.points = self._survey(quartiles[0] + self.spread / 2)
        self.heights = self.height(self.points, slice(None))
        rising = np.diff(self.heights, axis=0) > 0
        at, rows = np.nonzero(rising[:-1] != rising[1:])
        bracket = self.points[at + np.arange(3)[:, None], rows]
        turns = self._climb(bracket, np.where(rising[at, rows], 1.0, -1.0), rows)
        self.points[at + 1, rows] = turns
        self.points.sort(axis=0)
        self.heights = self.height(self.points, slice(None))

    def height(self, z: Array, rows: Array | slice) -> Floats:
        return self.line[rows].logpdf(z) - self.back[rows].log_jacobian(z)

    def _survey(self, middle: Array) -> Array:
        """Distinct points that cover the bulk, the far tails, each landmark, and X = 0."""
        marks = np.sort(np.c_[self.line._breakpoints()], axis=0)
        between = [marks[:-1] + share * np.diff(marks, axis=0) for share in (0.25, 0.5, 0.75)]
        far = np.c_[np.array(self.line.interval(1 - 2e-15))]
        zero = np.fmin(np.fmax(self.back.inverse(np.zeros((1, middle.size))), far[0]), far[1])
        groups = middle + self.spread / 2 * _SURVEY, far, zero, marks, *between
        points = np.sort(
            np.concatenate([group + np.zeros_like(middle) for group in groups]), axis=0
        )
        # A repeated point would look like a turn, so it is moved past the last one.
        repeated = np.diff(points, axis=0, prepend=-inf) <= 1e-12 * (abs(points) + self.spread / 10)
        beyond = points[-1] + self.spread * repeated.cumsum(axis=0)
        return np.sort(np.where(repeated, beyond, points), axis=0)

    def _climb(self, bracket: Array, sign: Array, rows: Array) -> Floats:
        """The peak of sign × height within each bracket, whose middle point is its best."""
        found, going = bracket[1].copy(), np.arange(rows.size)
        for _ in range(30):
            left, middle, right = bracket
            z = middle + _ZOOM * np.where(_ZOOM < 0, middle - left, right - middle)
            height = np.nan_to_num(sign[going] * self.height(z, rows[going]), nan=-inf)
            near = 1 + height[1:-1].argmax(axis=0) + np.arange(-1, 2)[:, None]
            bracket, height = np.take_along_axis(z, near, 0), np.take_along_axis(height, near, 0)
            (a, b), (fall_a, fall_b) = bracket[::2] - bracket[1], height[1] - height[::2]
            # The vertex of the parabola resolves what heights, being flat at the top, cannot.
            vertex = (a * a * fall_b - b * b * fall_a) / (a * fall_b - b * fall_a) / 2
            close = ~(np.maximum(fall_a, fall_b) > 1e-8)
            found[going] = bracket[1] + np.where(close & (a < vertex) & (vertex < b), vertex, 0)
            going, bracket = going[~close], bracket[:, ~close]
            if not going.size:
                break
        return found

    def crossings(self, level: Array, rows: Array) -> tuple[Array, Array, Array]:
        """Where the height passes `level`, in pairs that bound a stretch above it.

        Each has its position in `rows`, its z, which may be infinite, and the slope there.
        """
        above = np.pad(self.heights[:, rows] > level, ((1, 1), (0, 0)))
        owners, at = np.nonzero((above[1:] != above[:-1]).T)
        z, slope = np.where(at == 0, -inf, inf), np.ones(at.size)
        inner = (at > 0) & (at < len(self.points))
        at, members = at[inner], rows[owners[inner]]
        low, high = self.points[at - 1, members], self.points[at, members]
        sign = np.where(above[at, owners[inner]], -1.0, 1.0)

        def gap(z: Array, rows: Array, level: Array, sign: Array, step: Array) -> Interval:
            here, there = sign * (self.height(np.array([z, z + step]), rows) - level)
            return here, (there - here) / step

        scale = np.minimum(high - low, self.spread[members] + np.minimum(abs(low), abs(high)))
        args = members, level[owners[inner]], sign, _NUDGE * scale
        z[inner] = roots.solve(gap, (low + high) / 2, low, high, args=args, scale=scale)
        slope[inner] = gap(z[inner], *args)[1]
        return owners, z, slope
