"""The search for modes near the values that a model names: for a Cauchy location, the rows."""

from math import inf

import numpy as np

from raiffa._typing import Array
from raiffa.inference.grid.density.climbing import along, climb_further, heights
from raiffa.inference.grid.density.frames import DEPTH, ModeSet
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.kernels.rows import Block

# The most peaks, evenly spaced in rank, that are tried at first. If those show a second mode, any
# row may have a mode of its own, and so many more are tried.
_FIRST_PEAKS, _MOST_PEAKS = 64, 4096
# The most maxima from which to climb. The rest must together be below this share of the highest.
_MOST_STARTS, _NEGLIGIBLE = 200, 1e-8


def with_modes_at_peaks(density: JointDensity, modes: ModeSet, name: str, peaks: Block) -> ModeSet:
    """`modes`, and those near the `peaks` of a parameter. A group with too many is not `found`."""
    everyone = np.arange(density.size)
    points, logs = _other_maxima(density, modes, name, peaks, everyone, _FIRST_PEAKS)
    if not (groups := np.flatnonzero((logs > -inf).any(axis=1))).size:
        return modes
    points, logs = points[groups], logs[groups]
    if peaks.layout.sizes[groups].max() > _FIRST_PEAKS:
        points, logs = _other_maxima(density, modes, name, peaks, groups, _MOST_PEAKS)
    starts = np.repeat(modes.location[:, :1], min(points.shape[1], _MOST_STARTS), axis=1)
    starts[groups] = points[:, :_MOST_STARTS]
    modes = climb_further(density, modes, starts)
    log_top = heights(density, modes.location[groups], groups).max(axis=1, keepdims=True)
    is_crowded = np.exp(logs[:, _MOST_STARTS:] - log_top).sum(axis=1) > _NEGLIGIBLE
    return modes._replace(found=modes.found & ~np.isin(everyone, groups[is_crowded]))


def _other_maxima(
    density: JointDensity, modes: ModeSet, name: str, peaks: Block, groups: Array, most: int
) -> tuple[Array, Array]:
    """Points on the line through each heaviest mode that are higher than their neighbours, with
    their log densities, the highest first. A row is filled up with that mode and −∞.

    Those that are tried are up to `most` of the `peaks`, and the midpoints between them.
    """
    axis, sizes, modes = density.names.index(name), peaks.layout.sizes[groups], modes.take(groups)
    count = int(np.clip(sizes.max(initial=0), 1, most))
    ranks = np.rint(np.outer(sizes - 1, np.linspace(0, 1, count))).astype(int)
    ordered = np.append(peaks.x[np.lexsort((peaks.x, peaks.layout.rows))], np.nan)
    values = ordered[np.where(sizes[:, None] > 0, peaks.layout.starts[groups, None] + ranks, -1)]
    z = np.repeat(density.coordinate(name, values, groups[:, None]), 2, axis=1)
    points = along(modes.location[:, 0], axis, (z[:, 1:] + z[:, :-1]) / 2)
    logs = heights(density, points, groups)
    padded = np.pad(logs, ((0, 0), (1, 1)), constant_values=-inf)
    is_other = (logs > padded[:, :-2]) & (logs >= padded[:, 2:])
    # Beside a point that is much lower still, no mode holds any of the mass.
    is_other &= logs > logs.max(axis=1, keepdims=True) - 3 * DEPTH
    # Within a standard deviation of the mode, a lone maximum is taken to be that mode.
    width = 1 / np.linalg.norm(np.linalg.pinv(modes.factor[:, 0])[..., axis], axis=1)
    is_near = abs(points[..., axis] - modes.location[:, :1, axis]) < width[:, None]
    is_near &= is_other & modes.found[:, None]
    is_other &= ~(is_near & (is_near.sum(axis=1, keepdims=True) == 1))
    logs = np.where(is_other, logs, -inf)
    order = np.c_[: len(groups)], np.argsort(-logs)[:, : is_other.sum(axis=1).max(initial=1)]
    return np.where(is_other[order][..., None], points[order], modes.location[:, :1]), logs[order]
