"""What is known of the shape of a density, and coordinates in which it is nearly normal."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.kernels.rows import Block
from raiffa.numerics import linalg
from raiffa.numerics.integrand import LogDensity
from raiffa.numerics.ragged import Ragged

# The drop in log density to which results reach. It leaves out less than 1e-16 of the mass.
DEPTH = 40.0
# With more rows than this, the marginal density of a location is smooth enough at each of them.
_MOST_CUSPS = 4


class Axis(NamedTuple):
    """What is known of a density along one coordinate.

    Attributes:
        kinks: the points at which it is not smooth, for each group.
        is_location: whether its width is proportional to the spread.
        spread_power: p, if the spread is exp(p × this coordinate).
        moving_kink: gives one more kink on each slice, from its fixed coordinate and its group.
        peaks: points at which it is smooth, but may have a narrow peak on some slices.
    """

    kinks: Block | None = None
    is_location: bool = False
    spread_power: float = 0.0
    moving_kink: Callable[[Array, Array], Array] | None = None
    peaks: Block | None = None

    @property
    def is_smooth(self) -> bool:
        return self.kinks is None and self.moving_kink is None

    def take(self, groups: Array) -> "Axis":
        """The axis of a batch that is made of these groups, which may repeat."""

        def of_groups(points: Block | None) -> Block | None:
            if points is None:
                return None
            layout, at = points.layout.take(groups)
            return Block(points.x[at], points.weights[at], {}, layout)

        return self._replace(kinks=of_groups(self.kinks), peaks=of_groups(self.peaks))

    def has_cusps(self, groups: Array) -> Array:
        """Whether each group has so few peaks that its marginal density may have a cusp at each.

        With n Cauchy rows, that of the location has a term in |location − row|^(n − 2).
        """
        if self.peaks is None:
            return np.zeros(len(groups), dtype=bool)
        counts = self.peaks.layout.sizes[groups]
        return np.asarray((counts > 0) & (counts <= _MOST_CUSPS))


class ModeSet(NamedTuple):
    """The modes of each density, the heaviest first. One that has fewer repeats its heaviest.

    Attributes:
        location: of shape (densities, modes, coordinates).
        factor: the lower Cholesky factor of the normal approximation at each.
        log_mass: the Laplace approximation to the log of the integral about the heaviest.
        found: false if a density was zero at every start, or rose without end.
    """

    location: Array
    factor: Array
    log_mass: Array
    found: Array

    @property
    def is_single(self) -> Array:
        """Whether each density has just one mode."""
        return np.asarray(self.found & (self.location == self.location[:, :1]).all(axis=(1, 2)))

    @property
    def counts(self) -> Array:
        """The number of modes of each density."""
        return np.asarray(without_repeats(self.location, self.factor)[0].sum(axis=1))

    def take(self, members: Array) -> "ModeSet":
        return ModeSet(*(field[members] for field in self))


class Frame(NamedTuple):
    """For each density, the coordinates w of x = centre + factor × w.

    If the first of the `axes` sets a spread, the locations are measured in units of that spread,
    about a ridge that is linear in it. That turns a funnel into a cylinder.
    """

    centre: Array
    factor: Array
    axes: Sequence[Axis] = ()

    def points(self, w: Sequence[Array], index: Array) -> tuple[list[Array], Floats]:
        """x and the log of the Jacobian, for arguments as in `numerics.integrand`."""
        centre, factor, points = self.centre[index], self.factor[index], list[Array]()
        spread, ridge, log_jacobian = self._funnel(w[0], factor)
        for j in range(len(w)):
            across = sum(factor[..., j, k] * w[k] for k in range(1, j + 1))
            if j in self._locations:
                points.append(centre[..., j] + factor[..., j, 0] * ridge + spread * across)
            else:
                points.append(centre[..., j] + factor[..., j, 0] * w[0] + across)
        return points, log_jacobian

    def inverse(self, x: Sequence[Array], index: Array) -> tuple[list[Array], Floats]:
        """The w at which `points` gives x, and the log of its Jacobian there."""
        centre, factor = self.centre[index], self.factor[index]
        w = [(x[0] - centre[..., 0]) / factor[..., 0, 0]]
        spread, ridge, log_jacobian = self._funnel(w[0], factor)
        for j in range(1, len(x)):
            if j in self._locations:
                across = (x[j] - centre[..., j] - factor[..., j, 0] * ridge) / spread
            else:
                across = x[j] - centre[..., j] - factor[..., j, 0] * w[0]
            for k in range(1, j):
                across = across - factor[..., j, k] * w[k]
            w.append(across / factor[..., j, j])
        return w, log_jacobian

    def density(self, log_f: LogDensity, members: Array) -> LogDensity:
        """The log density of w, where the i-th frame is for the member `members[i]` of `log_f`."""

        def of_w(*arguments: Array) -> Floats:
            *w, index = arguments
            points, log_jacobian = self.points(w, index)
            return log_f(*points, members[index]) + log_jacobian

        return of_w

    def starts(self, modes: ModeSet) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
        """The w of the modes and their rough widths, as `SinhTrapezoid.around` takes them."""
        w, _ = self.inverse(list(np.moveaxis(modes.location, 2, 0)), np.c_[: len(self.centre)])
        own, main = linalg.diagonal(modes.factor), linalg.diagonal(self.factor)
        return tuple(w), tuple(np.moveaxis(own / main[:, None], 2, 0))

    def _funnel(self, first: Array, factor: Array) -> tuple[Floats, Floats, Floats]:
        """The spread, the distance along the ridge and the log Jacobian, at the first of the w.

        The spread is relative to that at the centre.
        """
        log_jacobian = np.log(linalg.diagonal(factor)).sum(axis=-1)
        if not self._locations:
            return 1.0, first, log_jacobian
        rate = self.axes[0].spread_power * factor[..., 0, 0]
        log_spread = rate * first
        log_jacobian = log_jacobian + len(self._locations) * log_spread
        return np.exp(log_spread), np.expm1(log_spread) / rate, log_jacobian

    @property
    def _locations(self) -> list[int]:
        if not (self.axes and self.axes[0].spread_power):
            return []
        return [j for j, axis in enumerate(self.axes) if axis.is_location]


def without_repeats(location: Array, factor: Array) -> tuple[Array, Array]:
    """Flags for the modes that do not repeat a density's first, and each mode's place among those.

    One density with a second mode fills up the whole `ModeSet`, and must not double all the work.
    """
    is_new = (location != location[:, :1]).any(axis=2) | (factor != factor[:, :1]).any(axis=(2, 3))
    is_new[:, 0] = True
    places = is_new.cumsum().reshape(is_new.shape) - 1
    return is_new, np.where(is_new, places, places[:, :1]).ravel()


def distance_to_drop(depth: float, steps: Array, drops: Array) -> Array:
    """How far from a mode the log density has dropped by `depth`, or at most the last of `steps`.

    `drops` has the drop at each step along its last axis, and the steps are in standard deviations.
    The log of the drop is interpolated, which errs on the far side unless the tail is very steep.
    """
    logs, target = np.log(np.fmax(np.insert(drops, 0, 0.5, axis=-1), 0.5)), np.log(depth)
    # Each step counts in full up to the last that falls short, and the next one in part.
    is_short = np.logical_or.accumulate(logs[..., ::-1] < target, axis=-1)[..., ::-1]
    share = np.where(logs[..., 1:] < inf, (target - logs[..., :-1]) / np.diff(logs), 1.0)
    share = np.where(is_short[..., 1:], 1.0, np.where(is_short[..., :-1], share, 0.0))
    return np.asarray(1 + share @ np.diff(steps, prepend=1.0))


def kinks_at(z: Array, groups: Array, size: int) -> Block:
    """The coordinates that are not NaN, arranged by their `groups` as `Axis.kinks`."""
    order = np.flatnonzero(~np.isnan(z))
    order = order[groups[order].argsort(kind="stable")]
    return Block(z[order], np.ones(len(order)), {}, Ragged.of_rows(groups[order], size))


def padded(points: Block, groups: Array) -> Array:
    """A row with the kinks or the peaks of each of `groups`, filled up with NaN."""
    sizes = points.layout.sizes[groups, None]
    slots = np.arange(sizes.max(initial=0))
    at = np.where(slots < sizes, points.layout.starts[groups, None] + slots, -1)
    return np.asarray(np.append(points.x, np.nan)[at])
