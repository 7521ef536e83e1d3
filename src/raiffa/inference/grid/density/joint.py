"""A batch of joint densities of named parameters, on the unconstrained scale."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Interval
from raiffa.inference.grid.density.frames import Axis, Frame, ModeSet
from raiffa.inference.grid.density.interpolation import DensityInterpolant
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.numerics.integrand import LogDensity
from raiffa.numerics.modes import lower_triangular


class JointDensity:
    """A subclass gives `log_density` and `find_modes`. It is called as `numerics.integrand` says.

    Attributes:
        bounds: the ends of each parameter's range. A finite one may have an entry for each group.
        size: the number of groups.
        axes: what is known along each coordinate.
        row_counts: the rows that a value of each group's density sums over. Where they are many,
            it is interpolated once its mode has been found.
        is_cheap: whether a value takes no sum over rows. Each slice then gets a rule of its own,
            and tables are finer, which leaves errors of about 1e-10.
        has_curved_ridge: whether a slice's mode may be far from the regression line of the whole
            density's. Every slice is then searched thoroughly.
    """

    is_cheap = has_curved_ridge = False

    def __init__(self, bounds: Mapping[str, Interval], size: int) -> None:
        self.bounds, self.names, self.size = bounds, tuple(bounds), size
        self.axes = [Axis()] * len(bounds)
        self.row_counts: Array = np.zeros(size)
        self._interpolated: _Interpolated | None = None

    def log_density(self, theta: Theta, groups: Array) -> Floats:
        """The log density of the coordinates, up to a constant, at points (groups, nodes)."""
        raise NotImplementedError

    def find_modes(self) -> ModeSet:
        raise NotImplementedError

    @cached_property
    def modes(self) -> ModeSet:
        """They are found on first use, and the density is then interpolated where that repays."""
        self.modes = modes = self.find_modes()
        is_costly = modes.is_single & DensityInterpolant.may_repay(len(self.names), self.row_counts)
        if is_costly.any() and all(axis.is_smooth for axis in self.axes):
            self._interpolated = _Interpolated(self, np.flatnonzero(is_costly))
        return modes

    def __call__(self, *arguments: Array) -> Floats:
        *z, index = arguments
        if self._interpolated is None or (is_exact := self._interpolated.lacks(index)).all():
            return self.log_density(self.theta(z, index), index[:, 0])
        if not is_exact.any():
            return self._interpolated(z, index)
        logs = np.empty(np.broadcast(*z).shape)
        for some in is_exact, ~is_exact:
            logs[some] = self(*(x[some] for x in arguments))
        return logs

    def theta(self, z: Sequence[Floats], index: Array) -> Theta:
        """The parameters at some coordinates, in the groups that `index` gives."""
        named = zip(self.names, z, strict=True)
        return Theta({name: Unconstrained(x, *self.ends(name, index)) for name, x in named})

    def coordinate(self, name: str, values: Floats, index: Array) -> Array:
        """The coordinate at which a parameter has these values: NaN if they are out of range."""
        z = Unconstrained.of(values, *self.ends(name, index)).z + np.zeros(index.shape)
        return np.where(np.isfinite(z), z, np.nan)

    def ends(self, name: str, index: Array) -> Interval:
        lower, upper = (x[index] if isinstance(x, np.ndarray) else x for x in self.bounds[name])
        return lower, upper

    def is_bounded(self, name: str) -> bool:
        """Whether a parameter's range has a finite end, so that its coordinate is a log."""
        return bool(np.isfinite(np.hstack(self.bounds[name])).any())

    def kink_counts(self) -> Array:
        """The number of kinks in each group, over all the coordinates."""
        counts = (axis.kinks.layout.sizes for axis in self.axes if axis.kinks is not None)
        return np.asarray(sum(counts, np.zeros(self.size)))

    def nesting(self) -> list[int]:
        """The coordinates from the outermost integral inwards: any with kinks, then the spread."""
        ranks = [(axis.is_smooth, not axis.spread_power) for axis in self.axes]
        return sorted(range(len(ranks)), key=ranks.__getitem__)


class Standardised:
    """Some groups of a density, each in the `Frame` of its heaviest mode.

    Attributes:
        log_f, starts: the arguments of `SinhTrapezoid.around`.
    """

    def __init__(self, density: JointDensity, groups: Array) -> None:
        self.density, self.groups = density, groups
        modes = density.modes.take(groups)
        order = sorted(density.nesting(), key=lambda j: not density.axes[j].spread_power)
        self._order, self._places = order, np.argsort(order)
        modes = reordered(modes, modes.location[..., order], modes.factor[..., order, :])
        axes = [density.axes[j] for j in order]
        self._frame = Frame(modes.location[:, 0], modes.factor[:, 0], axes)
        self.log_f: LogDensity = self._frame.density(self._in_own_order, groups)
        self.starts = self._frame.starts(modes)

    def coordinates(self, w: Sequence[Array], index: Array) -> list[Array]:
        """The density's own coordinates at points w, for the groups at the places `index`."""
        points, _ = self._frame.points(w, index)
        return [points[place] for place in self._places]

    def inverse(self, z: Sequence[Array], index: Array) -> tuple[list[Array], Floats]:
        """The points w at which `coordinates` gives z, and the log of its Jacobian there."""
        return self._frame.inverse([z[j] for j in self._order], index)

    def _in_own_order(self, *arguments: Array) -> Floats:
        return self.density(*(arguments[place] for place in self._places), arguments[-1])


class _Interpolated:
    """A `DensityInterpolant` for some groups of a density, in that density's own coordinates."""

    def __init__(self, density: JointDensity, groups: Array) -> None:
        self._standard = standard = Standardised(density, groups)
        row_counts = density.row_counts[groups]
        self._interpolant = DensityInterpolant(standard.log_f, len(density.names), row_counts)
        self._places = np.full(density.size, -1)
        self._places[groups] = np.where(self._interpolant.is_fitted, np.arange(len(groups)), -1)

    def lacks(self, index: Array) -> Array:
        """Whether the group of each row has no polynomial."""
        return np.asarray(self._places[index[:, 0]] < 0)

    def __call__(self, z: Sequence[Array], index: Array) -> Array:
        places = self._places[index]
        w, log_jacobian = self._standard.inverse(z, places)
        return np.asarray(self._interpolant(w, places[:, 0]) - log_jacobian)


def reordered(modes: ModeSet, location: Array, axes: Array) -> ModeSet:
    """The modes in other coordinates, in which `axes` × `axes`ᵀ is the covariance of each."""
    factor = lower_triangular(axes.reshape(-1, *axes.shape[2:])).reshape(axes.shape)
    return modes._replace(location=location, factor=factor)
