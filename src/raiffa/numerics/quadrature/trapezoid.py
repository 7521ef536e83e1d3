"""The sinh-trapezoid rule about the mode, for smooth densities in one to four dimensions.

The nodes are equally spaced in t, where x = mode + L z and z = 3 sinh(t / 3) on each axis. L is the
Cholesky factor of the normal approximation, so the grid is sheared along a ridge; the sinh reaches
heavy tails in few steps. For an analytic density that decays, the error of the trapezoid rule falls
exponentially in the number of nodes on an axis. Finer grids are tried until two in a row agree.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import AccuracyError
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import LogDensity, evaluate_or_zero
from raiffa.numerics.modes import Coordinates, Modes, local_modes
from raiffa.numerics.quadrature.driver import Attempt, refine

# z is nearly linear in t out to this many standard deviations, and exponential beyond.
_LINEAR_RANGE = 3.0
_LARGEST_T = 600.0
_MAX_NODES_PER_AXIS = 10_000
_MAX_KEPT_NODES = 2**25
NOT_CONVERGED = (
    "an integral over the parameters did not converge: the posterior may be improper, or too far "
    "from normal in shape. More informative priors usually mend that"
)


class Grid(NamedTuple):
    """Weighted nodes that stand for some members of a batch of densities.

    `points` has the shape (coordinates, members, nodes). The weights of each member add up to one,
    and `log_total` is the log of its integral.
    """

    batch_index: Array
    points: Array
    log_weights: Array
    log_total: Array


# From a grid to values of shape (values, members), such as expectations, that must converge too.
Probes: TypeAlias = Callable[[Grid], Array]


class SinhTrapezoid:
    """The map from t to x for each density of a flat batch, and the box in t that holds its mass.

    `limits` has the shape (members, coordinates, 2), and grows when a grid finds mass at its edge.
    A step of more than `max_step` could pass over a mode.
    """

    def __init__(self, centre: Array, factor: Array, depth: Floats, is_located: Array) -> None:
        self.centre, self.factor, self.is_located = centre, factor, is_located
        self.depth = np.broadcast_to(depth, len(centre))
        self.limits, self.max_step = np.zeros((*centre.shape, 2)), np.ones(len(centre))

    @classmethod
    @quiet
    def around(
        cls,
        log_f: LogDensity,
        starts: Coordinates,
        scales: Coordinates,
        *,
        depth: Floats = tolerances.TRAPEZOID_DEPTH,
    ) -> Self:
        """The rule about the heaviest mode, out to a drop of `depth` in the log density of t.

        `starts` and `scales` are as in `find_modes`. The rule also covers the other modes that are
        reached from them, unless they are lighter by more than that depth.
        """
        return cls.about(log_f, local_modes(log_f, starts, scales), depth)

    @classmethod
    @quiet
    def about(cls, log_f: LogDensity, modes: Modes, depth: Floats) -> Self:
        """`around`, for modes that are already known."""
        main = modes.heaviest()
        rule = cls(main.location, main.factor, depth, main.converged)
        rule._search_limits(log_f, main.log_height)
        owner = modes.batch_index
        matters = main.converged[owner] & (modes.log_mass > (main.log_mass - depth)[owner])
        if len(owner) > len(main.location) and matters.any():
            rule._cover(owner[matters], modes.location[matters], modes.factor[matters])
        return rule

    @quiet
    def grid(self, log_f: LogDensity, size: int, batch_index: Array | None = None) -> Grid:
        """`size` nodes on each axis, for the given members or for all. Nothing is checked.

        The first coordinate varies slowest, and is constant while the others vary.
        """
        batch_index = np.arange(len(self.centre)) if batch_index is None else batch_index
        count, dimensions = len(batch_index), self.centre.shape[1]
        t, step = self._axes(size, batch_index)
        shape = (count,) + (size,) * dimensions
        points, log_jacobian = np.empty((dimensions, *shape)), np.zeros(shape)
        points[...] = self.centre[batch_index].T.reshape(dimensions, count, *[1] * dimensions)
        for axis in range(dimensions):
            along = (count, *(size if other == axis else 1 for other in range(dimensions)))
            z, column = _z_of_t(t[:, axis]), self.factor[batch_index, :, axis]
            for coordinate in range(axis, dimensions):
                points[coordinate] += (column[:, coordinate, None] * z).reshape(along)
            log_step = np.log(step[:, axis] * column[:, axis])
            log_jacobian += (log_step[:, None] + _log_dz_dt(t[:, axis])).reshape(along)
        points = points.reshape(dimensions, count, size**dimensions)
        logs = evaluate_or_zero(log_f, points, batch_index) + log_jacobian.reshape(points.shape[1:])
        top = logs.max(axis=1)
        log_total = top + np.log(np.exp(logs - top[:, None]).sum(axis=1))
        return Grid(batch_index, points, logs - log_total[:, None], log_total)

    def points(self, t: Array, batch_index: Array) -> tuple[Array, Array]:
        """In one dimension, x and dx/dt at any values of t, which broadcast with `batch_index`."""
        centre, sd = self.centre[batch_index, 0], self.factor[batch_index, 0, 0]
        return centre + sd * _z_of_t(t), sd * np.cosh(t / _LINEAR_RANGE)

    def attempts(
        self,
        log_f: LogDensity,
        tolerance: Floats = tolerances.TRAPEZOID,
        probes: Probes | None = None,
        keep: Callable[[Grid], None] | None = None,
        first_size: int | None = None,
    ) -> Iterator[Attempt]:
        """Ever finer grids for `refine`, whose two outputs are the log integral and the size.

        A grid passes when its edges hold no mass and it agrees with the last one, to an absolute
        `tolerance`, on the log integral, two moments of t and the `probes`. It is then kept by
        `keep`, if that is given. The first grid has `first_size` nodes on each axis.
        """
        count, dimensions = self.centre.shape
        allowed, history = np.broadcast_to(tolerance, count), list[Array]()

        def estimate(size: int, batch_index: Array) -> Array:
            grid = self.grid(log_f, size, batch_index)
            moments, is_covered = self._check_marginals(grid, size)
            values = np.vstack([grid.log_total, moments, *([probes(grid)] if probes else [])])
            if not history:
                history.append(np.full((len(values), count), np.nan))
            change = abs(values - history[0][:, batch_index]).max(axis=0)
            history[0][:, batch_index] = values
            noise = np.minimum(tolerances.ROUNDING * abs(grid.log_total), tolerances.PROMISED_GRID)
            passed = is_covered & (change <= allowed[batch_index] + noise)
            if keep is not None and passed.any():
                members, points, log_weights, log_total = grid
                keep(
                    Grid(members[passed], points[:, passed], log_weights[passed], log_total[passed])
                )
            return np.where(passed, [grid.log_total, np.full(len(passed), size)], np.nan)

        size = first_size or (24 if dimensions <= 2 else 16)
        growth = min(1.5, 2.1 ** (1 / dimensions))
        while size <= _MAX_NODES_PER_AXIS:
            is_fine = np.diff(self.limits).max(axis=(1, 2)) <= self.max_step * (size - 1)
            yield Attempt(partial(estimate, size), size**dimensions, self.is_located & is_fine)
            size = round(size * growth)

    def converge(
        self,
        log_f: LogDensity,
        *,
        tolerance: Floats = tolerances.TRAPEZOID,
        probes: Probes | None = None,
        keep: Callable[[Grid], None] | None = None,
        strict: bool = True,
    ) -> tuple[Array, Array]:
        """Each log integral, and the nodes on an axis of the grid that gave it: see `attempts`.

        A member that does not converge raises `AccuracyError`, or has NaN and 0 if not `strict`.
        """
        attempts = self.attempts(log_f, tolerance, probes, keep)
        failure = NOT_CONVERGED if strict else None
        log_total, sizes = refine(attempts, len(self.centre), outputs=(2,), failure=failure)
        return log_total, np.nan_to_num(sizes).astype(int)

    def _axes(self, size: int, batch_index: Array) -> tuple[Array, Array]:
        """The values of t, of shape (members, coordinates, size), and their spacing."""
        first, last = np.moveaxis(self.limits[batch_index], -1, 0)
        step = (last - first) / (size - 1)
        return first[..., None] + step[..., None] * np.arange(size), step

    def _search_limits(self, log_f: LogDensity, log_height: Array) -> None:
        """Step outwards both ways along each axis, until the log density has dropped far enough."""
        member, axis, side = np.nonzero(self.is_located[:, None, None] & (self.limits == 0))
        t, last_drop = 2.4 * 1.35 ** np.arange(4), np.ones(len(member))
        while member.size:
            sign, target = 2 * side - 1, self.depth[member] + 2
            direction = sign * self.factor[member, :, axis].T
            points = self.centre[member].T[..., None] + direction[..., None] * _z_of_t(t[1:])
            logs = evaluate_or_zero(log_f, points, member) + _log_dz_dt(t[1:])
            drops = np.c_[last_drop, np.maximum(log_height[member, None] - logs, 1.0)]
            is_deep = drops[:, 1:] > target[:, None]
            at, done = is_deep.argmax(axis=1), is_deep.any(axis=1)
            # The log of the drop is interpolated in t, unless the density has become zero.
            before, after = np.log(np.take_along_axis(drops, at[:, None] + [0, 1], 1)).T
            share = np.where(after < np.inf, (np.log(target) - before) / (after - before), 1.0)
            reach = np.where(done, t[at] + np.diff(t)[at] * share, t[-1])
            self.limits[member, axis, side] = sign * np.minimum(reach, _LARGEST_T)
            going = ~done & (t[-1] < _LARGEST_T)
            member, axis, side, last_drop = (a[going] for a in (member, axis, side, drops[:, -1]))
            t = t[-1] * 1.35 ** np.arange(4)

    def _cover(self, owner: Array, location: Array, factor: Array) -> None:
        """Widen the limits and shorten the step, so that the grids resolve these modes too."""
        offset = (location - self.centre[owner])[..., None]
        whitened = np.linalg.solve(self.factor[owner], np.concatenate([offset, factor], axis=2))
        z, sd = whitened[..., 0], np.linalg.norm(whitened[..., 1:], axis=2)
        is_distinct = abs(z).max(axis=1) > 1
        owner, z, sd = owner[is_distinct], z[is_distinct], sd[is_distinct]
        reach = np.sqrt(2 * self.depth[owner, None]) * sd
        np.minimum.at(self.limits[..., 0], owner, _t_of_z(z - reach))
        np.maximum.at(self.limits[..., 1], owner, _t_of_z(z + reach))
        np.minimum.at(self.max_step, owner, (sd / np.hypot(1, z / _LINEAR_RANGE)).min(axis=1))

    def _check_marginals(self, grid: Grid, size: int) -> tuple[Array, Array]:
        """Two moments of t on each axis, and whether the marginal densities vanish at the limits.

        A limit at which one does not vanish is moved out, as far as an exponential tail would need.
        """
        members, dimensions = grid.batch_index, len(grid.points)
        weights = np.exp(grid.log_weights).reshape(-1, *[size] * dimensions)
        axes = range(1, dimensions + 1)
        marginals = np.stack([weights.sum(axis=tuple(set(axes) - {k})) for k in axes], axis=1)
        t, _ = self._axes(size, members)
        moments = np.hstack([np.vecdot(marginals, t), np.vecdot(marginals, t * t) / 4]).T

        drop = np.log(marginals.max(axis=2, keepdims=True) / marginals[..., [0, -1]])
        depth = self.depth[members, None, None]
        growth = np.where(drop < depth, np.clip(1.2 * depth / drop, 1.2, 8.0), 1.0)
        widened = self.limits[members] + [-_LINEAR_RANGE, _LINEAR_RANGE] * np.log(growth)
        self.limits[members] = np.clip(widened, -_LARGEST_T, _LARGEST_T)
        return moments, (drop > depth - 3).all(axis=(1, 2))


def weighted_nodes(
    log_f: LogDensity,
    starts: Coordinates,
    scales: Coordinates,
    *,
    tolerance: Floats = tolerances.TRAPEZOID,
    depth: Floats = tolerances.TRAPEZOID_DEPTH,
    probes: Probes | None = None,
) -> Grid:
    """A converged grid for every density of the flattened batch.

    The arguments are those of `SinhTrapezoid.around` and `converge`. A member that needs fewer
    nodes than the others is padded with its mode, at a weight of zero.

    >>> grid = weighted_nodes(lambda x, y, _: 3 * x - np.exp(x) - (y - x) ** 2 / 2, (0, 0), 1)
    >>> np.vecdot(np.exp(grid.log_weights), np.exp(grid.points[0])).round(6)
    array([3.])
    """
    rule, kept = SinhTrapezoid.around(log_f, starts, scales, depth=depth), list[Grid]()
    count, dimensions = rule.centre.shape

    def keep(grid: Grid) -> None:
        # The corners of a box in several dimensions hold most of its nodes, and none of its mass.
        floor = grid.log_weights.max(axis=1) - rule.depth[grid.batch_index] - 3
        needed = (grid.log_weights > floor[:, None]).any(axis=0)
        if count * np.count_nonzero(needed) > _MAX_KEPT_NODES:
            raise AccuracyError(
                f"the grids of {count:,} posteriors need more than {_MAX_KEPT_NODES:,} nodes in "
                "all: compute fewer of them at a time"
            )
        points, log_weights = grid.points[..., needed], grid.log_weights[:, needed]
        kept.append(grid._replace(points=points, log_weights=log_weights))

    log_total, _ = rule.converge(log_f, tolerance=tolerance, probes=probes, keep=keep)
    width = max((grid.log_weights.shape[1] for grid in kept), default=1)
    points, log_weights = np.empty((dimensions, count, width)), np.full((count, width), -np.inf)
    points[...] = rule.centre.T[..., None]
    for grid in kept:
        at = grid.batch_index, slice(grid.log_weights.shape[1])
        points[:, *at], log_weights[at] = grid.points, grid.log_weights
    return Grid(np.arange(count), points, log_weights, log_total)


def _z_of_t(t: Array) -> Array:
    """The sinh map, from the equally spaced t to standard deviations from the mode."""
    return np.asarray(_LINEAR_RANGE * np.sinh(t / _LINEAR_RANGE))


def _t_of_z(z: Array) -> Array:
    """The inverse of `_z_of_t`."""
    return np.asarray(_LINEAR_RANGE * np.arcsinh(z / _LINEAR_RANGE))


def _log_dz_dt(t: Array) -> Array:
    """The log Jacobian of `_z_of_t`."""
    return np.asarray(np.log(np.cosh(t / _LINEAR_RANGE)))
