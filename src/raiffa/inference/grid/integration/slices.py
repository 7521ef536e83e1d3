"""Integrals over slices of a density, on each of which its first coordinate is fixed.

Each slice is integrated about its own modes, at its own scale, so a funnel or a curved ridge costs
no more than an ellipse. Three methods are tried in turn, and each takes what the last could not:

1. one Gauss-Hermite rule for a run of neighbouring slices;
2. the sinh-trapezoid rule, refined on each slice, or small Gauss rules between many kinks;
3. adaptive quadrature in the next coordinate, over slices of the slice.
"""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.inference.grid.density.climbing import heights
from raiffa.inference.grid.density.frames import (
    DEPTH,
    Axis,
    Frame,
    ModeSet,
    distance_to_drop,
    kinks_at,
    padded,
)
from raiffa.inference.grid.integration import hermite
from raiffa.inference.grid.integration.between_kinks import log_integrals_between_kinks
from raiffa.inference.grid.integration.slice_modes import (
    along_ridge,
    interpolated_frames,
    modes_of_slices,
)
from raiffa.numerics import linalg, tolerances
from raiffa.numerics.integrand import LogDensity, evaluate_or_zero
from raiffa.numerics.modes import Modes
from raiffa.numerics.quadrature import SinhTrapezoid, adaptive_nodes, log_integrate, refine
from raiffa.numerics.ragged import runs

# By the number of coordinates, the largest trapezoid rule that is tried for a slice.
_MOST_NODES = {1: 200, 2: 200**2, 3: 70**3}
# The nodes on each axis of its first grid, and the drop in log density to which it reaches.
_FIRST_NODES, _SLICE_DEPTH = 16, 20.0
# The fewest slices in a run. Of this many, every other has its modes sought, and the rest checked.
_SHORTEST_RUN = 9
# Beyond this drop in log density lies so little mass that a tail may be extrapolated.
FAR_TAIL = 17.0
# The scale of the sinh map about a breakpoint, in standard deviations.
_PANEL_SCALE = 3.0
# The standard deviations beyond the outermost breakpoints at which the tails are first tried.
_TAIL_STEPS = np.array([4.5, 9.0, 18.0])
# In standard deviations from a mode: a kink or a peak is near within the first, and a rule about
# the mode may miss a peak beyond the second.
_NEAR, _FAR = 8.0, 200.0


class Sliced(NamedTuple):
    """A batch of densities, with their modes and axes.

    Attributes:
        groups: each density's row of the kinks and the peaks.
        is_thorough: whether to seek a second mode on the slices where the density has one.
        in_runs: whether neighbouring slices may share a Gauss-Hermite rule.
        log_unresolved: the log integral of a slice in a far tail that is too narrow for doubles.
    """

    log_f: LogDensity
    modes: ModeSet
    axes: Sequence[Axis]
    groups: Array
    is_thorough: bool = False
    in_runs: bool = True
    log_unresolved: float = -inf

    def take(self, members: Array) -> "Sliced":
        def log_f(*arguments: Array) -> Floats:
            return self.log_f(*arguments[:-1], members[arguments[-1]])

        return self._replace(
            log_f=log_f, modes=self.modes.take(members), groups=self.groups[members]
        )

    def breakpoints(self) -> tuple[Array, Array]:
        """The modes and kinks along the first coordinate and their scales, for adaptive rules."""
        points, sds = self.modes.location[..., 0], self.modes.factor[..., 0, 0]
        axis, is_cusp = self.axes[0], self.axes[0].has_cusps(self.groups)[:, None]
        for block in axis.kinks, axis.peaks:
            if block is None:
                continue
            x = padded(block, self.groups)
            distances = abs(x[..., None] - self.modes.location[:, None, :, 0])
            is_near = (distances < _NEAR * self.modes.factor[:, None, :, 0, 0]).any(axis=2)
            # Bisection finds a kink that is far out, and a smooth peak that is near a mode.
            is_needed = is_near if block is axis.kinks else (is_cusp | ~is_near) & ~np.isnan(x)
            x = np.sort(np.where(is_needed, x, np.nan))[:, : is_needed.sum(axis=1).max(initial=0)]
            points = np.c_[points, np.where(np.isnan(x), points[:, :1], x)]
            sds = np.c_[sds, np.broadcast_to(sds[:, :1], x.shape)]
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
        drops = self.drop(y, self.laplace_log_marginal(y), members[:, None])
        distance = distance_to_drop(depth, _TAIL_STEPS, drops)
        return np.asarray(points[outermost] + unit * distance)

    def laplace_log_marginal(self, y: Array) -> Array:
        """The Laplace approximation to `log_marginal`, at y of the shape (..., members, points)."""
        owner = np.broadcast_to(np.c_[: len(self.groups)], y.shape).ravel()
        if len(self.axes) == 1:
            return evaluate_or_zero(self.log_f, y.reshape(1, -1, 1), owner).reshape(y.shape)
        return self._slices(y.ravel(), owner).modes.log_mass.reshape(y.shape)

    def drop(self, y: Array, log_density: Array, members: Array) -> Array:
        """Roughly, minus the log of the share of the mass that lies about y."""
        centre, sd = self.modes.location[members, 0, 0], self.modes.factor[members, 0, 0, 0]
        log_width = np.log(np.hypot(sd, y - centre))
        return np.asarray(self.modes.log_mass[members] - log_density - log_width)

    def log_marginal(self, y: Array, batch_index: Array) -> Array:
        """The log of the integral over the slice at each y, which is NaN if that fails.

        Each row of y is a run: its values rise or fall, as the nodes of a panel do.
        """
        if len(self.axes) == 1:
            return evaluate_or_zero(self.log_f, y[None], batch_index[:, 0])
        logs, members = np.full(y.shape, np.nan), np.broadcast_to(batch_index, y.shape)
        is_smooth = all(axis.is_smooth for axis in self.axes[1:])
        if is_smooth and self.in_runs and not self.is_thorough and y.shape[1] >= _SHORTEST_RUN:
            logs = self._by_runs(y, members)
        if (rest := np.isnan(logs)).any():
            logs[rest] = self._one_by_one(y[rest], members[rest])
        return logs

    def _by_runs(self, y: Array, members: Array) -> Array:
        """`log_marginal` by Gauss-Hermite rules, or NaN for a run whose slices are too irregular.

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
        """`log_marginal` for flat arrays, with a search for modes and a check on every slice.

        Far out, less accuracy will do, and in the end the Laplace approximation. In the neck of a
        funnel, a slice may be so narrow that rounding would spoil its values, and is not tried.
        """
        slices = self._slices(y, members)
        location, factor, log_mass, _ = slices.modes
        drop = self.drop(y, log_mass, members)
        tolerance = tolerances.TRAPEZOID * np.exp(np.clip(drop / 5, 0.0, 10.0))
        sds = linalg.diagonal(factor[:, 0])
        rounding = (np.spacing(abs(location[:, 0])) / sds).max(axis=1)
        is_resolved = rounding < np.where(drop > FAR_TAIL, tolerance, 0.01)
        unresolved = np.where(drop > FAR_TAIL, self.log_unresolved, np.nan)
        logs = np.where(is_resolved | (drop > DEPTH + 10), log_mass, unresolved)
        if (some := np.flatnonzero((drop < 10 * DEPTH) & is_resolved)).size:
            matters = drop[some] < DEPTH + 10
            found = slices.take(some).log_totals(tolerance[some], persist=matters)
            logs[some] = np.where(np.isnan(found) & ~matters, logs[some], found)
        return logs

    def log_totals(self, tolerance: Array, persist: Array) -> Array:
        """The log of each integral, to a relative `tolerance`, or NaN.

        Where the fixed rules fail, only those that `persist` go on to adaptive quadrature.
        """
        if all(axis.is_smooth for axis in self.axes):
            logs = self._by_trapezoid(tolerance)
        elif len(self.axes) == 1:
            logs = log_integrals_between_kinks(self.log_f, *self.breakpoints(), tolerance)
        else:
            logs = np.full(len(tolerance), np.nan)
        pending = np.flatnonzero(np.isnan(logs) & persist)
        # The adaptive rule takes one tolerance, so they are rounded down to powers of 100.
        for hundreds, some in runs(np.log10(tolerance[pending] / tolerances.TRAPEZOID) // 2):
            rest, allowed = self.take(pending[some]), tolerances.TRAPEZOID / 10 * 100**hundreds
            logs[pending[some]] = log_integrate(
                rest.log_marginal, *rest.breakpoints(), tolerance=allowed
            )
        return logs

    def _by_trapezoid(self, tolerance: Array) -> Array:
        """`log_totals` by the sinh-trapezoid rule, in the frame of each heaviest mode."""
        location, factor, _, found = self.modes
        frame, members = Frame(location[:, 0], factor[:, 0], self.axes), np.arange(len(found))
        log_f = frame.density(self.log_f, members)
        if location.shape[1] == 1:
            origin = np.zeros(location.shape)
            unit = origin + np.eye(len(self.axes))
            modes = Modes(origin[:, 0], heights(log_f, origin, members)[:, 0], unit, found, members)
            rule = SinhTrapezoid.about(log_f, modes, _SLICE_DEPTH)
        else:
            rule = SinhTrapezoid.around(log_f, *frame.starts(self.modes), depth=_SLICE_DEPTH)
        attempts = rule.attempts(log_f, tolerance, first_size=_FIRST_NODES)
        most, compact = _MOST_NODES[len(self.axes)], np.flatnonzero(self._is_compact())
        return np.asarray(
            refine(attempts, len(found), outputs=(2,), pending=compact, max_nodes=most)[0]
        )

    def _is_compact(self) -> Array:
        """Whether each has no peak so far off that a rule about the mode could miss it."""
        if self.axes[0].peaks is None:
            return np.ones(len(self.groups), dtype=bool)
        points, scales = self.breakpoints()
        return np.asarray(np.ptp(points, axis=1) < _FAR * scales[:, 0] / _PANEL_SCALE)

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
        """The densities of the other coordinates, with their modes, on the slices at y."""
        log_f, axes, groups = self._at(y, members), self.axes[1:], self.groups[members]
        whole = self.modes.take(members)
        ridge = (
            along_ridge(partial(self._at, members=members), y, whole) if self.is_thorough else None
        )
        modes = modes_of_slices(log_f, y, whole, axes, groups, ridge)
        if any(axis.moving_kink for axis in axes):
            axes, groups = [_on_slices(axis, y, groups) for axis in axes], np.arange(len(y))
        return Sliced(log_f, modes, axes, groups)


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
