"""Integrals over slices of a density, on each of which its first coordinate is fixed.

Each slice is integrated about its own modes, at its own scale, so a funnel or a curved ridge costs
no more than an ellipse. The rule is the sinh-trapezoid. Where that fails its check, or a coordinate
has kinks, the next coordinate is integrated adaptively over slices of the slice.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.inference.grid import hermite
from raiffa.inference.grid.frames import (
    DEPTH,
    Axis,
    Frame,
    ModeSet,
    along,
    climb,
    distance_to_drop,
    highest,
    interpolated_frames,
    kinks_at,
    sweep,
    without_repeats,
)
from raiffa.kernels.rows import Block
from raiffa.numerics import tolerances
from raiffa.numerics.integrand import LogDensity, evaluate_or_zero
from raiffa.numerics.quadrature import SinhTrapezoid, adaptive_nodes, log_integrate, refine
from raiffa.numerics.ragged import runs

# By the number of coordinates, the largest trapezoid rule that is tried for a slice.
_MOST_NODES = {1: 200, 2: 200**2, 3: 70**3}
# The nodes on each axis of the first rule, which are enough for a slice that is nearly normal.
_FIRST_NODES = 16
_SLICE_DEPTH = 20.0
# The fewest slices in a run. Of this many, every other has its modes sought, and the rest checked.
_SHORTEST_RUN = 9
# The standard deviations beyond the outermost breakpoints at which the tails are first tried.
_TAIL_STEPS = np.array([4.5, 9.0, 18.0])
# With panels of this scale, two on each side of a mode hold a normal density down to `DEPTH`.
_PANEL_SCALE = 2.1
# Kinks further than this many standard deviations from a mode are left for bisection to find.
_KINK_RANGE = 8.0
# A peak is far off at this many panel scales. One this much higher than a start replaces it.
_FAR_PEAK, _MUCH_HIGHER = 100.0, 5.0
# The shares of the way along a mode's regression line at which a slice's own mode may be.
_SHARES = np.array([1.0, 0.5, 0.2, 0.0])
# The standard deviations along each axis of the main mode from which a thorough search climbs.
_FURTHER_STARTS = np.array([-4.0, -2.0, 2.0, 4.0])
_RESCUE_STEPS = np.outer([-1, 1], 3.0 ** np.arange(8)).ravel()


class Sliced(NamedTuple):
    """A batch of densities, with their modes and axes. `groups` are their rows of the kinks.

    A slice may have a second mode where the density has one. It is sought if `is_thorough`.
    """

    log_f: LogDensity
    modes: ModeSet
    axes: Sequence[Axis]
    groups: Array
    is_thorough: bool = False

    def take(self, members: Array) -> "Sliced":
        def log_f(*arguments: Array) -> Floats:
            return self.log_f(*arguments[:-1], members[arguments[-1]])

        return self._replace(
            log_f=log_f, modes=self.modes.take(members), groups=self.groups[members]
        )

    def breakpoints(self) -> tuple[Array, Array]:
        """The modes and kinks along the first coordinate and their scales, for adaptive rules."""
        points, sds = self.modes.location[..., 0], self.modes.factor[..., 0, 0]
        for block, reach in (self.axes[0].kinks, _KINK_RANGE), (self.axes[0].peaks, inf):
            if block is None:
                continue
            x = _padded(block, self.groups)
            distances = abs(x[..., None] - self.modes.location[:, None, :, 0])
            is_near = (distances < reach * self.modes.factor[:, None, :, 0, 0]).any(axis=2)
            near = np.sort(np.where(is_near, x, np.nan))[:, : is_near.sum(axis=1).max(initial=0)]
            points = np.c_[points, np.where(np.isnan(near), points[:, :1], near)]
            sds = np.c_[sds, np.broadcast_to(sds[:, :1], near.shape)]
        return points, _PANEL_SCALE * sds

    def extent(self, depth: float) -> Array:
        """Roughly where the density of the first coordinate has dropped by `depth`, on each side.

        That is judged by the Laplace approximation at a few points, and a heavy tail gets the last.
        """
        points, scales = self.breakpoints()
        members = np.arange(len(points))
        outermost = members, np.array([points.argmin(axis=1), points.argmax(axis=1)])
        unit = np.c_[[-1, 1]] * scales[outermost] / _PANEL_SCALE
        y = points[outermost][..., None] + unit[..., None] * _TAIL_STEPS
        owner = np.broadcast_to(members[:, None], y.shape).ravel()
        if len(self.axes) == 1:
            logs = evaluate_or_zero(self.log_f, y.reshape(1, -1, 1), owner)[:, 0]
        else:
            logs = self._slices(y.ravel(), owner).modes.log_mass
        drops = self.drop(y.ravel(), logs, owner).reshape(y.shape)
        distance = distance_to_drop(depth, _TAIL_STEPS, drops)
        return np.asarray(points[outermost] + unit * distance)

    def drop(self, y: Array, log_density: Array, members: Array) -> Array:
        """Roughly, minus the log of the share of the mass that lies about y."""
        centre, sd = self.modes.location[members, 0, 0], self.modes.factor[members, 0, 0, 0]
        log_width = np.log(np.hypot(sd, y - centre))
        return np.asarray(self.modes.log_mass[members] - log_density - log_width)

    def log_marginal(self, y: Array, batch_index: Array) -> Array:
        """The log of the integral over the slice at each y, which is NaN if that fails."""
        if len(self.axes) == 1:
            return evaluate_or_zero(self.log_f, y[None], batch_index[:, 0])
        logs, members = np.full(y.shape, np.nan), np.broadcast_to(batch_index, y.shape)
        is_smooth = all(axis.is_smooth for axis in self.axes[1:])
        if is_smooth and not self.is_thorough and y.shape[1] >= _SHORTEST_RUN:
            logs = self._by_runs(y, members)
        if (rest := np.isnan(logs)).any():
            logs[rest] = self._one_by_one(y[rest], members[rest])
        return logs

    def _by_runs(self, y: Array, members: Array) -> Array:
        """`log_marginal` by Gauss-Hermite rules, where each row of y is a run of rising or falling
        values. It is NaN for a run whose slices are too irregular.

        Modes are sought on a few slices of a run, and interpolated for the others. The rule's error
        is then smooth along the run, so a table of the result does not take it for noise.
        """
        columns = np.linspace(0, y.shape[1] - 1, _SHORTEST_RUN).round().astype(int)
        searched, checked = columns[::2], columns[1::2]
        slices = self._slices(y[:, searched].ravel(), members[:, searched].ravel())
        is_regular = (slices.modes.is_single & slices._is_compact()).reshape(len(y), -1).all(axis=1)
        centre, sd = self.modes.location[members, 0, 0], self.modes.factor[members, 0, 0, 0]
        u = np.arcsinh((y - centre) / (_PANEL_SCALE * sd))
        frame = interpolated_frames(slices.modes, y, u, searched)._replace(axes=slices.axes)
        log_f = frame.density(self._at(y.ravel(), members.ravel()), np.arange(y.size))
        log_peak, runs = self.drop(y, np.zeros(y.shape), members), np.flatnonzero(is_regular)
        return hermite.log_integrals(log_f, len(slices.axes), log_peak, checked, runs)

    def _one_by_one(self, y: Array, members: Array) -> Array:
        """`log_marginal` for flat arrays, with a search for modes and a check on every slice."""
        slices = self._slices(y, members)
        logs = slices.modes.log_mass.copy()
        drop = self.drop(y, logs, members)
        # Far out, less accuracy will do, and in the end the Laplace approximation.
        if (some := np.flatnonzero(drop < 10 * DEPTH)).size:
            slack = np.exp(np.clip(drop[some] / 5, 0.0, 10.0))
            found = slices.take(some).log_totals(
                tolerances.TRAPEZOID * slack, persist=drop[some] < DEPTH + 10
            )
            logs[some] = np.where(np.isnan(found) & (drop[some] >= DEPTH + 10), logs[some], found)
        return logs

    def log_totals(self, tolerance: Array, persist: Array) -> Array:
        """The log of each integral. Where the trapezoid rule fails, only some `persist`."""
        size, logs = len(self.groups), np.full(len(self.groups), np.nan)
        if all(axis.is_smooth for axis in self.axes):
            frame = Frame(self.modes.location[:, 0], self.modes.factor[:, 0], self.axes)
            log_f = frame.density(self.log_f, np.arange(size))
            rule = SinhTrapezoid.around(log_f, *frame.starts(self.modes), depth=_SLICE_DEPTH)
            attempts = rule.attempts(log_f, tolerance, first_size=_FIRST_NODES)
            most, compact = _MOST_NODES[len(self.axes)], np.flatnonzero(self._is_compact())
            logs = refine(attempts, size, outputs=(2,), pending=compact, max_nodes=most)[0]
        pending = np.flatnonzero(np.isnan(logs) & persist)
        for hundreds, some in runs(np.log10(tolerance[pending] / tolerances.TRAPEZOID) // 2):
            rest, allowed = self.take(pending[some]), tolerances.TRAPEZOID / 10 * 100**hundreds
            logs[pending[some]] = log_integrate(
                rest.log_marginal, *rest.breakpoints(), tolerance=allowed
            )
        return logs

    def _is_compact(self) -> Array:
        """Whether each has no peak so far off that a rule about the mode could miss it."""
        if self.axes[0].peaks is None:
            return np.ones(len(self.groups), dtype=bool)
        points, scales = self.breakpoints()
        return np.asarray(np.ptp(points, axis=1) < _FAR_PEAK * scales[:, 0])

    def nodes(self) -> tuple[Array, list[Array], Array]:
        """Nested adaptive rules, as the member, the coordinates and the log weight of each node."""
        owner, y, weights = adaptive_nodes(
            self.log_marginal, *self.breakpoints(), tolerance=tolerances.TRAPEZOID, negligible=-inf
        )
        is_used = weights > 0
        owner, y, logs = owner[is_used.nonzero()[0]], y[is_used], np.log(weights[is_used])
        if len(self.axes) == 1:
            return owner, [y], logs
        slices = self._slices(y, owner)
        some = np.flatnonzero(self.drop(y, slices.modes.log_mass, owner) < DEPTH - 5)
        at, rest, inner_logs = slices.take(some).nodes()
        return owner[some[at]], [y[some[at]], *rest], logs[some[at]] + inner_logs

    def _at(self, y: Array, members: Array) -> LogDensity:
        """The log densities of the other coordinates, on the slices of `members` at y."""

        def log_f(*arguments: Array) -> Floats:
            *rest, index = arguments
            return self.log_f(y[index], *rest, members[index])

        return log_f

    def _slices(self, y: Array, members: Array) -> "Sliced":
        """The densities of the other coordinates. Each mode's regression line leads to theirs."""
        log_f = self._at(y, members)
        location, factor, *_ = self.modes.take(members)
        size, count, dimensions = location.shape
        is_new, places = without_repeats(location, factor)
        sds = (y[:, None] - location[..., 0]) / factor[..., 0, 0]
        shift, factor = factor[..., 1:, 0] * sds[..., None], factor[..., 1:, 1:]
        trials = location[..., None, 1:] + _SHARES[:, None] * shift[..., None, :]
        if power := self.axes[1].spread_power:
            # In a funnel, a location is far out only where the spread is large.
            widening = np.log(np.hypot(1, sds / 2))[..., None] / power
            widened = trials[..., :1, :].copy()
            widened[..., 0] = location[..., 1:2] + widening
            trials = np.concatenate([trials, widened], axis=2)
        owner = is_new.nonzero()[0]
        starts, logs = highest(log_f, trials[is_new], owner)
        if (lost := np.flatnonzero(logs == -inf)).size:
            centres = location[is_new][lost, 1:]
            widths = np.linalg.norm(factor[is_new][lost], axis=2)
            choices = centres.T[..., None] + widths.T[..., None] * _RESCUE_STEPS
            starts[lost] = sweep(log_f, centres, owner[lost], dict(enumerate(choices)))
        for j, peaks in enumerate(axis.peaks for axis in self.axes[1:]):
            if peaks is not None and peaks.x.size:
                values = _padded(peaks, self.groups[members[owner]])
                top, log_top = highest(log_f, along(starts, j, values), owner)
                starts = np.where((log_top > logs + _MUCH_HIGHER)[:, None], top, starts)
        starts = starts[places].reshape(size, count, -1)
        if power:
            spread = np.exp(np.clip(power * (starts[..., :1] - location[..., 1:2]), -200, 200))
            factor = (
                factor * np.where([a.is_location for a in self.axes[1:]], spread, 1.0)[..., None]
            )
        if self.is_thorough:
            whole = self.modes.factor[members, 0, 1:]
            shifts = np.kron(np.c_[_FURTHER_STARTS], np.eye(dimensions)) @ whole.mT
            starts = np.hstack([starts, location[:, :1, 1:] + shifts])
            factor = np.hstack([factor, factor[:, :1].repeat(shifts.shape[1], axis=1)])
        modes = climb(log_f, starts, factor)
        axes, groups = self.axes[1:], self.groups[members]
        if any(axis.moving_kink for axis in axes):
            axes, groups = [_on_slices(axis, y, groups) for axis in axes], np.arange(size)
        return Sliced(log_f, modes, axes, groups)


def _padded(points: Block, groups: Array) -> Array:
    """A row with the points of each of `groups`, filled up with NaN."""
    sizes = points.layout.sizes[groups, None]
    slots = np.arange(sizes.max(initial=0))
    at = np.where(slots < sizes, points.layout.starts[groups, None] + slots, -1)
    return np.asarray(np.append(points.x, np.nan)[at])


def _on_slices(axis: Axis, y: Array, groups: Array) -> Axis:
    """The axis with a row of kinks for each slice: those of its group, and any that moves."""
    axis = axis._replace(peaks=None)
    if axis.is_smooth:
        return axis
    z = np.full(len(y), np.nan) if axis.moving_kink is None else axis.moving_kink(y, groups)
    owner = np.arange(len(y))
    if axis.kinks is not None:
        layout, at = axis.kinks.layout.take(groups)
        z, owner = np.append(z, axis.kinks.x[at]), np.append(owner, layout.rows)
    return axis._replace(kinks=kinks_at(z, owner, len(y)), moving_kink=None)
