"""Newton's method from several starts, and the comparisons of points that choose those starts."""

from math import inf

import numpy as np

from raiffa._typing import Array
from raiffa.inference.grid.density.frames import DEPTH, Frame, ModeSet, without_repeats
from raiffa.numerics import linalg
from raiffa.numerics.integrand import LogDensity, evaluate_or_zero
from raiffa.numerics.modes import Modes, local_modes

# The first stencil of a search for a further mode, as a share of the heaviest mode's width.
_NARROW_STENCIL = 1e-3


def climb(log_f: LogDensity, starts: Array, factors: Array) -> ModeSet:
    """The distinct modes that Newton's method reaches from `starts`, and are not negligible.

    The arguments are shaped like a `ModeSet`'s location and factor. A start may be NaN.
    """
    size, count, dimensions = starts.shape
    frame = Frame(starts.reshape(-1, dimensions), factors.reshape(-1, dimensions, dimensions))
    is_new, places = without_repeats(starts, factors)
    new_log_f = Frame(starts[is_new], factors[is_new]).density(log_f, is_new.nonzero()[0])
    found = local_modes(new_log_f, (np.zeros((is_new.sum(), 1)),) * dimensions, 1.0)
    found = Modes(*(field[places] for field in found))
    location = frame.centre + np.matvec(frame.factor, found.location)
    factor, log_mass = frame.factor @ found.factor, np.fmax(found.log_mass, -inf)
    is_usable = np.isfinite(log_mass + location.sum(axis=1) + factor.sum(axis=(1, 2)))
    location = np.where(is_usable[:, None], location, frame.centre).reshape(starts.shape)
    factor = np.where(is_usable[:, None, None], factor, frame.factor).reshape(factors.shape)
    converged = (found.converged & is_usable).reshape(size, count)
    log_mass = log_mass.reshape(size, count)
    if count == 1:
        return ModeSet(location, factor, log_mass[:, 0], converged[:, 0])

    # A search that did not converge, and went much higher than any that did, has found no end.
    log_height = found.log_height - linalg.log_determinant(frame.factor) / 2
    log_height = np.fmax(log_height, -inf).reshape(size, count)
    is_found = np.where(converged, log_height, -inf).max(axis=1) > log_height.max(axis=1) - 1
    order = np.arange(size)[:, None], np.lexsort((-log_mass, ~converged))
    location, factor, log_mass = location[order], factor[order], log_mass[order]
    kept = converged[order] & ~_is_double(location, factor) & (log_mass > log_mass[:, :1] - DEPTH)
    if (others := kept & (np.arange(count) > 0)).any():
        kept[others] = _is_as_wide(log_f, location[others], factor[others], others.nonzero()[0])
    chosen = order[0], first_true(kept)
    return ModeSet(location[chosen], factor[chosen], log_mass[:, 0], is_found)


def climb_further(log_f: LogDensity, modes: ModeSet, starts: Array) -> ModeSet:
    """`modes`, and those that are reached from `starts`, less any that repeat the heaviest.

    The stencils start narrow, since a wide one would step off a narrow peak.
    """
    is_repeat = (starts == modes.location[:, :1]).all(axis=2)[..., None, None]
    factors = modes.factor[:, :1] * np.where(is_repeat, 1.0, _NARROW_STENCIL)
    return climb(log_f, np.hstack([modes.location, starts]), np.hstack([modes.factor, factors]))


def _is_double(location: Array, factor: Array) -> Array:
    """Whether each mode is within a standard deviation of an earlier one, and about as wide."""
    gaps = np.linalg.solve(factor, (location[:, None] - location[:, :, None]).mT)
    log_volume = np.asarray(linalg.log_determinant(factor)) / 2
    is_alike = abs(log_volume[:, None] - log_volume[..., None]) < 2
    return np.asarray(np.triu((abs(gaps).max(axis=2) < 1) & is_alike, 1).any(axis=1))


def _is_as_wide(log_f: LogDensity, location: Array, factor: Array, members: Array) -> Array:
    """Whether the density about each mode is nearly as wide as its `factor` says.

    A search may end in the neck of a funnel, on a spike that is far narrower and holds no mass.
    """
    steps = np.hstack([np.zeros_like(factor[:, :1]), factor.mT, -factor.mT]) / 10
    logs = heights(log_f, location[:, None] + steps, members)
    ahead, behind = np.hsplit(logs[:, 1:], 2)
    higher = np.maximum(ahead, behind)
    return np.asarray(((higher > logs[:, :1] - 5) | (higher == -inf)).all(axis=1))


def first_true(flags: Array) -> Array:
    """The positions of each row's true entries. Zeros fill it up to the longest, or to one."""
    positions = np.argsort(~flags, axis=1, kind="stable")[:, : flags.sum(axis=1).max(initial=1)]
    return np.asarray(positions * np.take_along_axis(flags, positions, 1))


def heights(log_f: LogDensity, points: Array, members: Array) -> Array:
    """The log density at points of shape (members, points, coordinates)."""
    return evaluate_or_zero(log_f, np.moveaxis(points, 2, 0), members)


def along(points: Array, axis: int, values: Array) -> Array:
    """Each point, with each of its row of `values` in the place of one coordinate."""
    moved = np.repeat(points[:, None], values.shape[1], axis=1)
    moved[..., axis] = values
    return moved


def highest(log_f: LogDensity, points: Array, members: Array) -> tuple[Array, Array]:
    """Each member's highest point, of those that `heights` takes, and the log density there."""
    logs = heights(log_f, points, members)
    best = np.arange(len(points)), logs.argmax(axis=1)
    return points[best], logs[best]


def sweep(log_f: LogDensity, points: Array, members: Array, choices: dict[int, Array]) -> Array:
    """The points, with each coordinate in turn moved to the best of its `choices`, or left."""
    for axis, values in choices.items():
        points, _ = highest(log_f, along(points, axis, np.c_[points[:, axis], values]), members)
    return points
