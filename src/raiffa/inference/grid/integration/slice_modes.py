"""The modes of slices of a density: by a search from its own, or between those of other slices."""

from collections.abc import Callable, Sequence
from math import inf

import numpy as np

from raiffa._typing import Array
from raiffa.inference.grid.density.climbing import along, climb, highest, sweep
from raiffa.inference.grid.density.frames import Axis, Frame, ModeSet, padded, without_repeats
from raiffa.numerics import linalg
from raiffa.numerics.integrand import LogDensity

# The shares of the way along a mode's regression line at which a slice's own mode may be.
_SHARES = np.array([1.0, 0.5, 0.2, 0.0])
# The standard deviations along each axis that are tried where the density is zero at all of those.
_RESCUE_STEPS = np.outer([-1, 1], 3.0 ** np.arange(8)).ravel()
# A declared peak replaces a start if its log density is this much higher.
_MUCH_HIGHER = 5.0
# The standard deviations along each axis of the main mode from which a thorough search climbs.
_FURTHER_STARTS = np.array([-4.0, -2.0, 2.0, 4.0])
# The shares of the way to a slice at which a ridge is found again, as it is followed there.
_RIDGE_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)


def modes_of_slices(
    log_f: LogDensity,
    y: Array,
    whole: ModeSet,
    axes: Sequence[Axis],
    groups: Array,
    ridge: ModeSet | None,
) -> ModeSet:
    """The modes that are reached by climbing from near the regression line of each of `whole`.

    Args:
        log_f: the density of the other coordinates, on the slice at each y of the first.
        whole: for each slice, the modes of the density from which it was cut.
        axes, groups: those of the other coordinates, and each slice's row of their peaks.
        ridge: the result of `along_ridge`, for a thorough search. That also climbs from points all
            around the main mode.
    """
    location, factor = whole.location[..., 1:], whole.factor[..., 1:, 1:]
    is_new, places = without_repeats(whole.location, whole.factor)
    owner, power = is_new.nonzero()[0], axes[0].spread_power
    starts, logs = highest(log_f, _likely_points(y, whole, power)[is_new], owner)
    if (lost := np.flatnonzero(logs == -inf)).size:
        centres, widths = location[is_new][lost], np.linalg.norm(factor[is_new][lost], axis=2)
        choices = centres.T[..., None] + widths.T[..., None] * _RESCUE_STEPS
        starts[lost] = sweep(log_f, centres, owner[lost], dict(enumerate(choices)))
    for j, peaks in enumerate(axis.peaks for axis in axes):
        if peaks is not None and (values := padded(peaks, groups[owner])).size:
            top, log_top = highest(log_f, along(starts, j, values), owner)
            starts = np.where((log_top > logs + _MUCH_HIGHER)[:, None], top, starts)
    starts = starts[places].reshape(location.shape)
    if power:
        spread = np.exp(np.clip(power * (starts[..., :1] - location[..., :1]), -200, 200))
        factor = factor * np.where([axis.is_location for axis in axes], spread, 1.0)[..., None]
    if ridge is not None:
        shifts = np.kron(np.c_[_FURTHER_STARTS], np.eye(len(axes) + 1)) @ whole.factor[:, 0, 1:].mT
        starts = np.hstack([starts, location[:, :1] + shifts, ridge.location])
        factor = np.hstack([factor, factor[:, :1].repeat(shifts.shape[1], axis=1), ridge.factor])
    return climb(log_f, starts, factor)


def along_ridge(slices_at: Callable[[Array], LogDensity], y: Array, whole: ModeSet) -> ModeSet:
    """The mode of the slice at each y that is joined to the heaviest of `whole` by a ridge.

    A curved ridge leaves the regression line, so it is followed by continuation: each step climbs
    from a point on the line through the last two.
    """
    location, factor = whole.location[:, :1], whole.factor[:, :1]
    origin, distance = location[:, 0, 0], y - location[:, 0, 0]
    velocity = factor[..., 1:, 0] / factor[..., :1, 0] * distance[:, None, None]
    modes = whole._replace(location=location[..., 1:], factor=factor[..., 1:, 1:])
    for share, step in zip(_RIDGE_SHARES, np.diff([0, *_RIDGE_SHARES]), strict=True):
        last = modes.location
        modes = climb(slices_at(origin + share * distance), last + step * velocity, modes.factor)
        velocity = (modes.location - last) / step
    return modes


def _likely_points(y: Array, whole: ModeSet, spread_power: float) -> Array:
    """Where a slice's mode may be, of the shape (slices, modes, points, other coordinates)."""
    location, factor, *_ = whole
    sds = (y[:, None] - location[..., 0]) / factor[..., 0, 0]
    shift = factor[..., 1:, 0] * sds[..., None]
    points = location[..., None, 1:] + _SHARES[:, None] * shift[..., None, :]
    if not spread_power:
        return np.asarray(points)
    # In a funnel, a location is far out only where the spread is large.
    widened = points[..., :1, :].copy()
    widened[..., 0] = location[..., 1:2] + np.log(np.hypot(1, sds / 2))[..., None] / spread_power
    return np.concatenate([points, widened], axis=2)


def interpolated_frames(modes: ModeSet, y: Array, u: Array, columns: Array) -> Frame:
    """A frame for each entry of a table of y, from the heaviest `modes` in some of its `columns`.

    Along a row, each number of the frame is linear in y plus a polynomial in u, a function of y.
    The numbers are the centre, the logs of the factor's diagonal, and its columns over that.
    """
    factor, dimensions = modes.factor[:, 0], modes.factor.shape[2]
    sds = linalg.diagonal(factor)
    slopes = (factor / sds[:, None]).reshape(len(sds), -1)
    known = np.hstack([modes.location[:, 0], np.log(sds), slopes]).reshape(len(y), len(columns), -1)
    share = (y - y[:, columns[:1]]) / (y[:, columns[-1:]] - y[:, columns[:1]])
    secant = known[:, :1] + share[..., None] * (known[:, -1:] - known[:, :1])
    lagrange = np.ones((*y.shape, len(columns)))
    for k, column in enumerate(columns):
        ratios = (u - u[:, [column]])[..., None] / (u[:, None, columns] - u[:, None, [column]])
        lagrange *= np.where(np.arange(len(columns)) == k, 1.0, ratios)
    numbers = (secant + lagrange @ (known - secant[:, columns])).reshape(y.size, -1)
    centre, log_sds, slopes = np.hsplit(numbers, [dimensions, 2 * dimensions])
    return Frame(centre, slopes.reshape(-1, dimensions, dimensions) * np.exp(log_sds)[:, None])
