"""The modes of a batch of log densities in one to four dimensions, and the curvature at them.

The method is Newton's, with a line search and without derivatives. The gradient and the curvature
are central differences, over a stencil that is stretched and turned until it reaches about one
standard deviation in every direction. So the result does not depend on units, and a kink, a jump to
zero or a flat top gets the width that a quadrature needs. `log_f` is as in `numerics.integrand`.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import Integrand, LogDensity, evaluate_or_zero

# Values for one coordinate, or a tuple with such values for each of several.
Coordinates: TypeAlias = Floats | tuple[Floats, ...]

_MAX_ITERATIONS = 80
# The most that one iteration stretches the stencil, and its longest step, in stencil radii, along a
# direction with no curvature.
_MAX_STRETCH = 30.0
_LINE_SEARCH = np.array([1 / 32, 1 / 4, 1, 4, 32])
_FINE_STENCIL = 1e-3  # In standard deviations.
_BRACKET_GRID = np.linspace(-1, 1, 9)[:, None]


class Modes(NamedTuple):
    """Local maxima, along a first axis. `factor` is the lower Cholesky factor of the covariance of
    the normal approximation at each, and `batch_index` says which density it belongs to."""

    location: Array
    log_height: Array
    factor: Array
    converged: Array
    batch_index: Array

    @property
    def log_mass(self) -> Array:
        """The Laplace approximation to the log of the integral about each mode."""
        sds = np.diagonal(self.factor, axis1=1, axis2=2)
        return np.asarray(self.log_height + np.log(np.sqrt(2 * np.pi) * sds).sum(axis=1))

    def heaviest(self) -> "Modes":
        """The mode of the greatest mass for each density, in the order of the batch."""
        order = np.lexsort((-self.log_mass, self.batch_index))
        first = order[np.diff(self.batch_index[order], prepend=-1) > 0]
        return Modes(*(field[first] for field in self))


@quiet
def find_modes(
    log_f: LogDensity, starts: Coordinates, scales: Coordinates, *, precise: bool = False
) -> Modes:
    """For each density, the heaviest of the modes that are reached by climbing from `starts`.

    `starts` and `scales`, the rough standard deviations, broadcast to (*batch, starts). In several
    dimensions they are tuples with an entry for each coordinate. The result is for the flattened
    batch. A location is within a fraction of a standard deviation of the mode, or 1e-6 of one if
    `precise`. Where a density rises for ever or is zero at every start, `converged` is false.

    >>> modes = find_modes(lambda x, y, _: -((x - 3) ** 2 + (y - x) ** 2) / 2, (0, 0), 1)
    >>> modes.location.round(6), modes.factor.round(6) + 0
    (array([[3., 3.]]), array([[[1., 0.],
            [1., 1.]]]))
    """
    modes = local_modes(log_f, starts, scales).heaviest()
    return _polish(log_f, modes) if precise else modes


@quiet
def local_modes(
    log_f: LogDensity,
    starts: Coordinates,
    scales: Coordinates,
    *,
    iterations: int = _MAX_ITERATIONS,
) -> Modes:
    """The mode that is reached from each start, as in `find_modes`. One may come several times.

    In one dimension, a start is passed over if a neighbour within four scales is higher.
    """
    points, widths = _stack_coordinates(starts, scales)
    dimensions, size, count = points.shape
    chosen = np.ones((size, count), dtype=bool)
    if count > 1:
        order = points[:1].argsort(axis=2)
        points, widths = (np.take_along_axis(a, order, 2) for a in (points, widths))
        heights = evaluate_or_zero(log_f, points, np.arange(size))
        chosen = heights > -np.inf
        if dimensions == 1:
            is_apart = np.diff(points[0]) > 4 * np.maximum(widths[0, :, 1:], widths[0, :, :-1])
            chosen[:, 1:] &= is_apart | (heights[:, 1:] > heights[:, :-1])
            chosen[:, :-1] &= is_apart | (heights[:, :-1] >= heights[:, 1:])
        chosen[np.arange(size), heights.argmax(axis=1)] = True
    axes = widths[:, chosen].T[:, None] * np.eye(dimensions)
    return _climb(log_f, chosen.nonzero()[0], points[:, chosen].T, axes, iterations)


@quiet
def best_start(log_f: Integrand, grid: Array, size: int) -> tuple[Array, Array]:
    """Each density's highest point on a sorted `grid` and the spacing there, for `find_modes`."""
    grid = np.broadcast_to(grid, (size, grid.shape[-1]))
    best = evaluate_or_zero(log_f, grid[None], np.arange(size)).argmax(axis=1)
    around = np.clip(best[:, None] + [-1, 0, 1], 0, grid.shape[1] - 1)
    left, start, right = np.hsplit(np.take_along_axis(grid, around, 1), 3)
    return start, np.maximum(right - left, 1e-300) / 2


def bracketed_maxima(f: Callable[[Array, Array], Array], brackets: Array) -> Array:
    """The maximum within each column of three points, of which the middle one is the highest.

    This is for a peak that is wanted to its last digits, and may be a kink. `f(x, which)` gives the
    functions numbered `which`, at a column of points each. A bracket is narrowed by a grid search
    until f is nearly flat across it, and the vertex of the parabola through it is then the answer.

    >>> bracketed_maxima(lambda x, _: -abs(x - 0.3), np.c_[[0.0, 0.5, 1.0]]).round(7)
    array([0.3])
    """
    found, active = brackets[1].copy(), np.arange(brackets.shape[1])
    for _ in range(30):
        if not active.size:
            break
        left, middle, right = brackets
        x = middle + _BRACKET_GRID * np.where(_BRACKET_GRID < 0, middle - left, right - middle)
        values = np.nan_to_num(f(x, active), nan=-np.inf)
        best = 1 + values[1:-1].argmax(axis=0) + np.arange(-1, 2)[:, None]
        brackets, values = np.take_along_axis(x, best, 0), np.take_along_axis(values, best, 0)
        (a, b), (drop_a, drop_b) = brackets[::2] - brackets[1], values[1] - values[::2]
        vertex = (a * a * drop_b - b * b * drop_a) / (a * drop_b - b * drop_a) / 2
        flat = ~(np.maximum(drop_a, drop_b) > 1e-8)
        found[active] = brackets[1] + np.where(flat & (a < vertex) & (vertex < b), vertex, 0)
        active, brackets = active[~flat], brackets[:, ~flat]
    return found


def _stack_coordinates(points: Coordinates, scales: Coordinates) -> tuple[Array, Array]:
    """Points and their scales, each as one array of shape (coordinates, flat batch, points)."""
    each = points if isinstance(points, tuple) else (points,)
    widths = scales if isinstance(scales, tuple) else (scales,) * len(each)
    both = np.array(np.broadcast_arrays(*each, *widths, np.zeros(1))[:-1], dtype=float)
    both = both.reshape(len(both), -1, both.shape[-1])
    return both[: len(each)], both[len(each) :]


def _climb(log_f: LogDensity, batch_index: Array, x: Array, axes: Array, iterations: int) -> Modes:
    """Newton's method from the points `x`, with first stencils along the columns of `axes`."""
    size, dimensions = x.shape
    modes = Modes(x.copy(), np.empty(size), axes.copy(), np.zeros(size, dtype=bool), batch_index)
    active, stalled = np.arange(size), np.zeros(size, dtype=bool)
    max_log_stretch, last_log_stretch = np.full(size, np.log(_MAX_STRETCH)), np.zeros(size)
    for _ in range(iterations):
        points, heights = _sample_stencil(log_f, batch_index[active], x, axes)
        top = heights.max(axis=1)
        # Differences are measured in a unit that stays above the rounding of a very large log.
        unit = 1 + 1e-11 * abs(top)
        slope, curvature, directions = _principal_differences(heights / unit[:, None], dimensions)
        # Where the log density is convex, the size of its curvature still sets the step and the
        # stencil, as in the saddle-free Newton method (Dauphin and others, 2014).
        is_concave, curvature = (curvature > 0).all(axis=1), abs(curvature)
        least_curvature = np.where(curvature > 0.1, 0, abs(slope) / _MAX_STRETCH + 1e-300)
        step = slope / np.maximum(curvature, least_curvature)
        axes = axes @ directions
        move = np.matvec(axes, step)

        # Beside a jump to zero the stencil would swing between too wide and too narrow, so the
        # limit on its stretch is halved at each reversal that follows no gain in height.
        log_stretch = -np.log(np.maximum(curvature, 1e-300)) / 2
        largest = np.take_along_axis(log_stretch, abs(log_stretch).argmax(1)[:, None], 1)[:, 0]
        max_log_stretch *= np.where(stalled, np.where(largest * last_log_stretch < 0, 0.5, 1), 2)
        max_log_stretch = np.minimum(max_log_stretch, np.log(_MAX_STRETCH))
        limit = max_log_stretch[:, None]
        axes = axes * np.exp(np.clip(log_stretch, -limit, limit))[:, None]

        is_near = abs(step).max(axis=1) <= 0.5
        is_scaled = (is_concave & (abs(largest) < np.log(2))) | (max_log_stretch < 0.05)
        done = (is_near | stalled) & is_scaled & (heights[:, 0] > -np.inf)
        modes.location[active] = np.where(is_near[:, None], x + move, x)
        modes.log_height[active], modes.converged[active] = top, done
        modes.factor[active] = axes * (unit**-0.5)[:, None, None]
        going = ~done & (top > -np.inf)
        if not going.any():
            break

        active, x, move, axes = active[going], x[going], move[going], axes[going]
        max_log_stretch, last_log_stretch = max_log_stretch[going], largest[going]
        trials, found = _sample_line(log_f, batch_index[active], x, move)
        points, heights = np.hstack([points[going], trials]), np.hstack([heights[going], found])
        x = points[np.arange(active.size), heights.argmax(axis=1)]
        stalled = heights.max(axis=1) - heights[:, 0] < 0.02 * unit[going]
    return modes._replace(factor=lower_triangular(modes.factor))


def _polish(log_f: LogDensity, modes: Modes) -> Modes:
    """Newton steps on a fine stencil, until the gradient vanishes."""
    active = np.flatnonzero(modes.converged)
    modes.converged[:] = False
    for _ in range(_MAX_ITERATIONS // 4):
        x, axes = modes.location[active], modes.factor[active]
        batch_index = modes.batch_index[active]
        _, heights = _sample_stencil(log_f, batch_index, x, _FINE_STENCIL * axes)
        slope, curvature, directions = _principal_differences(heights, x.shape[1])
        sd = np.where(curvature > 0, _FINE_STENCIL / np.sqrt(curvature), 1.0)
        step, axes = slope / _FINE_STENCIL * sd, axes @ directions * sd[:, None]
        trials, found = _sample_line(log_f, batch_index, x, np.matvec(axes, np.clip(step, -1, 1)))
        # Close to the mode the heights differ only by rounding, and the full step is the best.
        found[abs(step).max(axis=1) < 0.01] = _LINE_SEARCH == 1
        modes.location[active] = trials[np.arange(active.size), found.argmax(axis=1)]
        modes.log_height[active], modes.factor[active] = heights[:, 0], axes
        done = ((abs(step) < 1e-5) & (curvature > 0)).all(axis=1)
        modes.converged[active] = done
        if not (active := active[~done]).size:
            break
    return modes._replace(factor=lower_triangular(modes.factor))


def _sample_stencil(
    log_f: LogDensity, batch_index: Array, x: Array, axes: Array
) -> tuple[Array, Array]:
    """The points of the stencil about each `x`, and the log density at them."""
    points = x[:, None] + _stencil(x.shape[1]) @ axes.mT
    return points, evaluate_or_zero(log_f, np.moveaxis(points, 2, 0), batch_index)


def _sample_line(
    log_f: LogDensity, batch_index: Array, x: Array, move: Array
) -> tuple[Array, Array]:
    """Points at several multiples of a move from each `x`, and the log density at them."""
    points = x[:, None] + _LINE_SEARCH[:, None] * move[:, None]
    return points, evaluate_or_zero(log_f, np.moveaxis(points, 2, 0), batch_index)


@cache
def _stencil(dimensions: int) -> Array:
    """The centre, the points ±eᵢ, and then ±(eᵢ + eⱼ) and ±(eᵢ − eⱼ) for each pair of axes."""
    unit = np.eye(dimensions)
    corners = [p for a, b in combinations(unit, 2) for p in (a + b, -a - b, a - b, b - a)]
    return np.vstack([np.zeros(dimensions), unit, -unit, *corners])


def _principal_differences(heights: Array, dimensions: int) -> tuple[Array, Array, Array]:
    """The gradient and the curvature along the principal axes of the curvature, and those axes.

    A side on which the density is zero mirrors the other, so a mode at an edge gets a width too.
    """
    drops = heights[:, :1] - heights[:, 1:]
    ahead, behind, corners = np.hsplit(drops, [dimensions, 2 * dimensions])
    ahead, behind = (
        np.where(ahead < np.inf, ahead, behind),
        np.where(behind < np.inf, behind, ahead),
    )
    ahead, behind = (np.fmax(np.fmin(side, 1e150), -1e150) for side in (ahead, behind))
    slope, curvature = (behind - ahead) / 2, ahead + behind
    if dimensions == 1:
        return slope, curvature, np.ones((len(slope), 1, 1))
    mixed = corners.reshape(len(slope), corners.shape[1] // 4, 4) @ [0.25, 0.25, -0.25, -0.25]
    matrix = curvature[:, None] * np.eye(dimensions)
    matrix[:, *np.triu_indices(dimensions, 1)] = np.where(abs(mixed) < 1e150, mixed, 0.0)
    curvature, directions = np.linalg.eigh(matrix, UPLO="U")
    return np.vecmat(slope, directions), curvature, directions


def lower_triangular(axes: Array) -> Array:
    """The Cholesky factor of axes × axesᵀ, by a QR decomposition, which keeps thin ridges."""
    if axes.shape[1] == 1:
        return abs(axes)
    factor = np.linalg.qr(axes.mT).R.mT
    return np.asarray(factor * np.sign(np.diagonal(factor, axis1=1, axis2=2))[:, None])
