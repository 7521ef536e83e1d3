"""The change of variables that makes a formula the first coordinate of a density.

The space is filled with parallel lines, along each of which the formula y is monotone. A line is
named by the point at which one coordinate, the pivot, has its value at the mode. The density of
(y, that point) is then the old one at the root on the line, over the slope there.

Far out in a ratio, the slices crowd towards a divisor of 0. So a divisor that takes both signs is
stretched with y, as the radius is in polar coordinates.
"""

from collections.abc import Sequence
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.inference.grid.density.climbing import heights
from raiffa.inference.grid.density.frames import Axis, kinks_at
from raiffa.inference.grid.density.joint import JointDensity, reordered
from raiffa.inference.grid.formulas.tree import Formula, Operation, Parameter
from raiffa.inference.grid.integration.directions import best_direction
from raiffa.inference.grid.integration.line_roots import nearest_roots
from raiffa.inference.grid.integration.slices import Sliced
from raiffa.kernels.theta import Theta
from raiffa.numerics.integrand import LogDensity

# The step of a central difference, in standard deviations.
_STEP = 1e-4
# A formula is taken as linear, or as solved, if it is so to this share of its change.
_EXACT = 1e-9
# A divisor within this many standard deviations of 0 makes a kink there.
_NEAR_ZERO = 12.0
# A formula must be monotone on lines at these standard deviations from the mode, at these along
# each, down to this drop in log density. The check of the total mass is far slower to refuse.
_LINES, _OFFSETS, _NEAR_MODE = np.linspace(-3, 3, 5), np.linspace(-3, 3, 19), 10.0
# It must be finite at these standard deviations of each coordinate, down to the same drop.
_RADII = np.linspace(-7, 7, 57)


class Substitution:
    """The density of a formula and the other coordinates, for some of the groups.

    Attributes:
        step: for each group, about one standard deviation along the lines.
        root_steps: for each group, the steps that have been taken in searches for a root.
    """

    def __init__(self, density: JointDensity, formula: Formula, groups: Array) -> None:
        self.density, self.formula, self.groups = density, formula, groups
        self.modes = density.modes.take(groups)
        self.centre, factor = self.modes.location[:, 0], self.modes.factor[:, 0]
        self.sds = np.linalg.norm(factor, axis=2)
        self.root_steps, self.is_parameter = np.zeros(len(groups)), isinstance(formula, Parameter)
        named = [j for j, name in enumerate(density.names) if name in formula.parameters]
        self.pivot, self._moving = named[0], named[:1]
        self.divisor: int | None = None
        if self.is_parameter:
            self.rest = [j for j in density.nesting() if j != self.pivot]
            location, factor, *_ = self.modes
            self._at_modes = location[..., self.pivot], factor[..., self.pivot, :]
            return
        self.step, is_linear = best_direction(self._at, self.centre, factor, density.axes, named)
        self._is_linear = is_linear and formula.is_explicit
        shares = np.nan_to_num(abs(self.step / self.sds)).sum(axis=0)
        self.pivot = max(named, key=shares.__getitem__)
        self._moving = [j for j in named if j == self.pivot or shares[j]]
        self.rest = [j for j in density.nesting() if j != self.pivot]
        y, slopes = self._at_modes = self._linearised()
        self._gradient = np.vecmat(slopes[:, 0], np.linalg.inv(factor))
        self.divisor = self._divisor()
        if self.divisor is not None:
            self.rest.sort(key=lambda j: j != self.divisor)
            size = abs(self.centre[:, self.divisor]) / self.sds[:, self.divisor]
            self.ratio, self.ratio_unit = y[:, 0], np.linalg.norm(slopes[:, 0], axis=1) * size

    def sliced(self, log_f: LogDensity) -> Sliced:
        """The density `log_f` of the new coordinates, with the modes carried over to them."""
        (location, factor, *_), (y, slopes), pivot = self.modes, self._at_modes, self.pivot
        if len(self._moving) > 1:
            tilt = (self.step / self.step[:, [pivot]])[:, None]
            location = location - tilt * (location - self.centre[:, None])[..., [pivot]]
            factor = factor - tilt[..., None] * factor[..., [pivot], :]
        axes = [Axis() if j in self._moving else self.density.axes[j] for j in self.rest]
        if self.divisor is not None:
            everyone = np.arange(self.density.size)
            axes[0] = Axis(kinks_at(np.zeros(len(everyone)), everyone, len(everyone)))
        modes = reordered(
            self.modes,
            np.concatenate([y[..., None], location[..., self.rest]], axis=2),
            np.concatenate([slopes[..., None, :], factor[..., self.rest, :]], axis=2),
        )
        first = self.density.axes[pivot] if self.is_parameter else Axis()
        return Sliced(log_f, modes, [first, *axes], self.groups)

    def is_unsuitable(self) -> Array:
        """Flags the groups in which the formula is soon seen not to be finite, or not monotone."""
        return np.asarray(self._is_infinite() | self._turns())

    def _is_infinite(self) -> Array:
        """Whether it has no finite value at some point near the mode, on the way along an axis."""
        factor = self.modes.factor[:, 0]
        along = factor @ factor.mT / self.sds[..., None]
        points = self.centre[:, None] + np.hstack([k * along for k in _RADII])
        is_infinite = ~np.isfinite(self._at(points))
        if is_infinite.any():
            logs = heights(self.density, points, self.groups)
            is_infinite &= logs > logs.max(axis=1, keepdims=True) - _NEAR_MODE
        return np.asarray(is_infinite.any(axis=1))

    def _turns(self) -> Array:
        """Whether it rises and falls on some line near the mode."""
        size, dimensions = self.centre.shape
        shifts = np.kron(np.c_[_LINES], np.eye(dimensions)) @ self.modes.factor[:, 0].mT
        along = np.c_[_OFFSETS] * self.step[:, None, None]
        points = (self.centre[:, None] + shifts)[:, :, None] + along
        y = self._at(points)
        change, noise = np.diff(y), 1e3 * _EXACT * abs(y[..., 1:])
        rises, falls = change > noise, change < -noise
        turns = np.zeros(size, dtype=bool)
        if (some := np.flatnonzero(np.any(rises.any(axis=2) & falls.any(axis=2), axis=1))).size:
            flat = points[some].reshape(len(some), -1, dimensions)
            logs = heights(self.density, flat, self.groups[some]).reshape(y[some].shape)
            has_mass = logs > logs.max(axis=(1, 2), keepdims=True) - _NEAR_MODE
            counts = has_mass[..., 1:] & has_mass[..., :-1]
            both = (rises[some] & counts).any(axis=2) & (falls[some] & counts).any(axis=2)
            turns[some] = np.any(both, axis=1)
        return turns

    def coordinates(self, *arguments: Array) -> tuple[list[Array], Floats]:
        """The old coordinates of points (y, the rest), and the log of the Jacobian from them.

        They are NaN where the formula does not reach y on the line.
        """
        y, *rest, index = arguments
        z = [y] * len(self.density.names)
        for j, values in zip(self.rest, rest, strict=True):
            z[j] = values
        if self.is_parameter:
            return z, 0.0
        z[self.pivot] = self.centre[index, self.pivot]
        stretch: Floats = 1.0
        if self.divisor is not None:
            stretch = np.hypot(1, (y - self.ratio[index]) / self.ratio_unit[index])
            z[self.divisor] = z[self.divisor] / stretch
        distance, slope = self._roots(y, z, index)
        z = self._moved(z, distance, index)
        log_slope = np.log(abs(slope / self.step[index, self.pivot]) * stretch)
        return z, log_slope - self.formula.log_gap_slope(y, self._theta(z, index))

    def _roots(self, y: Array, z: list[Array], index: Array) -> tuple[Array, Array]:
        """The steps from z to where the formula is y, and the slope of its `left_side` there."""

        def left_side(distance: Floats, y: Array, index: Array, *z: Array) -> Array:
            theta = self._theta(self._moved(z, distance, index), index)
            return np.asarray(self.formula.left_side(y, theta))

        arguments, target = (y, index, *z), self.formula.right_side(y)
        if not self._is_linear:
            root, slope, unsolved = self._predicted(y, z, index), np.ones(1), np.array(True)
        else:
            # One secant step then finds the root, and a third point tests that it has.
            here = left_side(0.0, *arguments)
            slope = np.asarray(left_side(1.0, *arguments) - here)
            root = (target - here) / slope
            third: Array = np.where(abs(root * root - root) < 0.01, 0.5, root)
            miss = abs(left_side(third, *arguments) - (here + slope * third))
            unsolved = ~(miss <= _EXACT * abs(slope) + 1e-13 * (np.abs(target) + abs(here)))
            unsolved &= np.isfinite(root)
            if not unsolved.any():
                return root, slope
        unsolved, root, slope = map(np.array, np.broadcast_arrays(unsolved, root, slope, *z)[:3])
        target, *columns = (
            np.broadcast_to(x, unsolved.shape)[unsolved] for x in (target, *arguments)
        )

        def excess(distance: Array, rows: Array) -> Array:
            self.root_steps += np.bincount(columns[1][rows], minlength=len(self.groups))
            return np.asarray(left_side(distance, *(x[rows] for x in columns)) - target[rows])

        root[unsolved], slope[unsolved] = nearest_roots(excess, root[unsolved])
        return root, slope

    def _predicted(self, y: Array, z: list[Array], index: Array) -> Array:
        """The steps to the root if the formula were linear, but no further than that is likely."""
        change = y - self._at_modes[0][index, 0]
        for j in self.rest:
            change = change - self._gradient[index, j] * (z[j] - self.centre[index, j])
        steps = change / np.vecdot(self._gradient, self.step)[index]
        return np.asarray(8 * np.arcsinh(np.nan_to_num(steps) / 8))

    def _moved(self, z: Sequence[Array], distance: Floats, index: Array) -> list[Array]:
        """The points that are so many steps along the lines from z."""
        return [
            x + distance * self.step[index, j] if j in self._moving else x for j, x in enumerate(z)
        ]

    def _theta(self, z: Sequence[Array], index: Array) -> Theta:
        return self.density.theta(z, self.groups[index])

    def _at(self, points: Array) -> Array:
        """The formula at points that have the groups first and the coordinates last."""
        index = np.arange(len(points)).reshape(-1, *[1] * (points.ndim - 2))
        y = self.formula.unconstrained(self._theta(list(np.moveaxis(points, -1, 0)), index))
        return np.broadcast_to(y, points.shape[:-1])

    def _linearised(self) -> tuple[Array, Array]:
        """The formula at each mode, and its slopes along the columns of that mode's factor."""
        steps = _STEP * self.modes.factor.mT
        moves = np.concatenate([0 * steps[..., :1, :], steps, -steps], axis=2)
        y = self._at(self.modes.location[..., None, :] + moves)
        ahead, behind = np.split(y[..., 1:], 2, axis=2)
        return y[..., 0], (ahead - behind) / (2 * _STEP)

    def _divisor(self) -> int | None:
        """The coordinate that the formula is divided by, if it may be near 0 in some group."""
        match self.formula:
            case Operation(symbol="/", right=Parameter() as right) if right.bounds == (-inf, inf):
                j = self.density.names.index(right.name)
                is_near = abs(self.centre[:, j]) < _NEAR_ZERO * self.sds[:, j]
                if j not in self._moving and is_near.any():
                    return j
        return None
