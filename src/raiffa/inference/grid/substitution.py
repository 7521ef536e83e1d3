"""The change of variables that makes a formula the first coordinate of a density.

The formula y takes the place of one coordinate, the pivot, in which it is monotone. The density of
(y, the rest) is then the old one at the root in the pivot, over the slope there.

Far out in a ratio, the slices crowd towards a divisor of 0. So a divisor that takes both signs is
stretched with y, as the radius is in polar coordinates.
"""

from itertools import product
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.inference.grid.density import JointDensity, reordered
from raiffa.inference.grid.formulas import Formula, Operation, Parameter
from raiffa.inference.grid.frames import Axis, heights, kinks_at
from raiffa.inference.grid.slices import Sliced
from raiffa.numerics.integrand import LogDensity
from raiffa.numerics.roots import solve

# The step of a central difference, in standard deviations.
_STEP = 1e-4
# A formula is taken as linear, or as solved, if it is so to this share of its change.
_EXACT = 1e-9
# A divisor within this many standard deviations of 0 makes a kink there.
_NEAR_ZERO = 12.0
# A formula must be monotone on lines at these standard deviations from the mode, at these along
# each, down to this drop in log density. The check of the total mass is far slower to refuse.
_LINES, _OFFSETS, _NEAR_MODE = np.linspace(-3, 3, 5), np.linspace(-3, 3, 19), 10.0


class Substitution:
    """The density of a formula and the other coordinates, for some of the groups."""

    def __init__(self, density: JointDensity, formula: Formula, groups: Array) -> None:
        self.density, self.formula, self.groups = density, formula, groups
        self.modes = density.modes.take(groups)
        self.centre = self.modes.location[:, 0]
        self.sds = np.linalg.norm(self.modes.factor[:, 0], axis=2)
        # For each group, the steps that have been taken in searches for a root.
        self.root_steps = np.zeros(len(groups))
        self.is_parameter = isinstance(formula, Parameter)
        self.pivot = (
            density.names.index(formula.name) if isinstance(formula, Parameter) else self._pivot()
        )
        self.rest = [j for j in density.nesting() if j != self.pivot]
        self.divisor = self._divisor()
        if self.divisor is not None:
            self.rest.sort(key=lambda j: j != self.divisor)
            y, slopes = self._linearised()
            size = abs(self.centre[:, self.divisor]) / self.sds[:, self.divisor]
            self.ratio, self.ratio_unit = y[:, 0], np.linalg.norm(slopes[:, 0], axis=1) * size

    def sliced(self, log_f: LogDensity) -> Sliced:
        """The density `log_f` of the new coordinates, with the modes carried over to them."""
        location, factor, *_ = self.modes
        axes = [self.density.axes[j] for j in self.rest]
        if self.is_parameter:
            y, slopes = location[..., self.pivot], factor[..., self.pivot, :]
            first = self.density.axes[self.pivot]
        else:
            (y, slopes), first = self._linearised(), Axis()
        if self.divisor is not None:
            everyone = np.arange(self.density.size)
            axes[0] = Axis(kinks_at(np.zeros(len(everyone)), everyone, len(everyone)))
        modes = reordered(
            self.modes,
            np.concatenate([y[..., None], location[..., self.rest]], axis=2),
            np.concatenate([slopes[..., None, :], factor[..., self.rest, :]], axis=2),
        )
        return Sliced(log_f, modes, [first, *axes], self.groups)

    def turns(self) -> Array:
        """Flags the groups in which the formula rises and falls on some line along the pivot."""
        size, dimensions = self.centre.shape
        shifts = np.kron(np.c_[_LINES], np.eye(dimensions)) @ self.modes.factor[:, 0].mT
        step = self.sds * (np.arange(dimensions) == self.pivot)
        points = (self.centre[:, None] + shifts)[:, :, None] + np.c_[_OFFSETS] * step[:, None, None]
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

    def _linearised(self) -> tuple[Array, Array]:
        """The formula at each mode, and its slopes along the columns of that mode's factor."""
        location, steps = self.modes.location, _STEP * self.modes.factor.mT
        ahead, behind = (self._at(location[..., None, :] + step) for step in (steps, -steps))
        return self._at(location), (ahead - behind) / (2 * _STEP)

    def _divisor(self) -> int | None:
        """The coordinate that the formula is divided by, if it may be near 0 in some group."""
        match self.formula:
            case Operation(symbol="/", right=Parameter(bounds=bounds, name=name)):
                j = self.density.names.index(name)
                is_near = abs(self.centre[:, j]) < _NEAR_ZERO * self.sds[:, j]
                if bounds == (-inf, inf) and j != self.pivot and is_near.any():
                    return j
        return None

    def coordinates(self, *arguments: Array) -> tuple[list[Array], Floats]:
        """The old coordinates of points (y, the rest), and the log of the Jacobian from them."""
        y, *rest, index = arguments
        z = [y] * len(self.density.names)
        for j, values in zip(self.rest, rest, strict=True):
            z[j] = values
        if self.is_parameter:
            return z, 0.0
        stretch: Floats = 1.0
        if self.divisor is not None:
            stretch = np.hypot(1, (y - self.ratio[index]) / self.ratio_unit[index])
            z[self.divisor] = z[self.divisor] / stretch
        # One secant step solves a formula that is linear in the pivot, as most are.
        start, sd = self.centre[index, self.pivot], self.sds[index, self.pivot]
        here, there = (self._with_pivot(z, at, index) for at in (start, start + sd))
        slope = (there - here) / sd
        root = start + (y - here) / slope
        shape = np.broadcast_shapes(root.shape, *map(np.shape, z))
        miss = abs(self._with_pivot(z, root, index) - y)
        if (unsolved := ~(miss <= _EXACT * abs(there - here) + 1e-13 * (abs(y) + abs(here)))).any():
            root, slope, unsolved = (
                np.broadcast_to(x, shape).copy() for x in (root, slope, unsolved)
            )
            flat = (np.broadcast_to(x, shape)[unsolved] for x in (y, start, sd, index, *z))
            root[unsolved], slope[unsolved] = self._solve(np.sign(slope[unsolved]), *flat)
        z[self.pivot] = root
        return z, np.log(abs(slope) * stretch)

    def _solve(
        self, sign: Array, y: Array, start: Array, sd: Array, index: Array, *z: Array
    ) -> tuple[Array, Array]:
        """The roots in the pivot, which are NaN where there is none, and the slopes at them."""

        def excess(
            x: Array, sign: Array, y: Array, sd: Array, index: Array, *z: Array
        ) -> list[Array]:
            self.root_steps += np.bincount(index, minlength=len(self.groups))
            step = _STEP * sd + 1e-9 * abs(x)
            behind, here, ahead = (
                self._with_pivot(list(z), x + h * step, index) for h in (-1, 0, 1)
            )
            return [sign * (here - y), sign * (ahead - behind) / (2 * step)]

        # Where the formula overflows at the start, it most likely runs as it does at the mode.
        centre = (
            self.centre[:, None]
            + [[0], [1]] * (self.sds * (np.arange(len(z)) == self.pivot))[:, None]
        )
        usual = np.sign(np.diff(self._at(centre)))[index, 0]
        args = [np.where(abs(sign) == 1, sign, usual), y, sd, index, *z]
        root = np.asarray(solve(excess, start, args=args, scale=sd, tolerance=1e-7))
        miss, slope = excess(root, *args)
        return np.where(abs(miss) < 1e-6 * sd * slope, root, np.nan), slope

    def _with_pivot(self, z: list[Array], values: Array, index: Array) -> Array:
        z = [values if j == self.pivot else x for j, x in enumerate(z)]
        return np.asarray(self.formula.unconstrained(self.density.theta(z, self.groups[index])))

    def _at(self, points: Array) -> Array:
        """The formula at points that have the groups first and the coordinates last."""
        index = self.groups.reshape(-1, *[1] * (points.ndim - 2))
        y = self.formula.unconstrained(self.density.theta(list(np.moveaxis(points, -1, 0)), index))
        return np.broadcast_to(y, points.shape[:-1])

    def _pivot(self) -> int:
        """The best coordinate to solve for, judged at the corners of a box about each mode."""
        names, axes = self.density.names, self.density.axes
        corners = np.array(list(product((-3.0, 3.0), repeat=len(names))))
        points = self.centre[:, None] + corners @ self.modes.factor[:, 0].mT

        def merit(j: int) -> tuple[float, ...]:
            step = (self.sds * (np.arange(len(names)) == j))[:, None]
            first, second = np.diff([self._at(points + h * step) for h in (-1, 0, 1)], axis=0)
            is_monotone = first * second > 0
            is_linear = is_monotone & (abs(second - first) < 1e3 * _EXACT * abs(first))
            keeps_sign = (first * first[:, :1] > 0).all(axis=1)
            return (
                is_monotone.mean().round(1),
                axes[j].is_smooth,
                is_linear.mean().round(1),
                keeps_sign.mean().round(1),
                float(np.nan_to_num(np.median(abs(first)))),
            )

        return max(
            (j for j, name in enumerate(names) if name in self.formula.parameters), key=merit
        )
