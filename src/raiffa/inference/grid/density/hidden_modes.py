"""A search for further modes of a density about whose shape nothing is known.

The density is followed along rays from each known mode. Where it rises again the ray has crossed a
valley, and Newton's method climbs from the top of that rise. So a narrow mode is found if a ray
meets any of its basin, as one does for a mirror image, or for a mixture with its labels swapped.
Each coordinate is also scanned across its prior, and finely if the density rises and falls often,
as that of a frequency does.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from math import inf
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.inference.grid.density.climbing import along, climb_further, heights
from raiffa.inference.grid.density.frames import ModeSet, without_repeats
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.numerics import linalg, tolerances
from raiffa.numerics.ragged import chunks

# The distances along a ray, in standard deviations.
_STEPS = 1.4 ** np.arange(2, 38)
# A ray ends where the coordinate of a bounded parameter, which is a log, has changed by this much.
_LARGEST_CHANGE = 25.0
# The points of a scan. The fine one follows if the coarse one has so many rises, and is itself too
# coarse if more than the given share of its points are rises.
_COARSE_POINTS, _FINE_POINTS = 48, 8192
_MANY_RISES, _LARGEST_SHARE = 3, 0.15
# The highest rises from which to climb in each round, and the rounds before a density is given up.
_MOST_STARTS, _MOST_ROUNDS = 12, 8
# A new mode calls for another round, unless its log mass is this far below the heaviest's.
_NEGLIGIBLE = 16.0


class _Rises(NamedTuple):
    """Local maxima along lines: the group of each, its coordinates and its log density."""

    groups: Array
    points: Array
    logs: Array


def with_hidden_modes(density: JointDensity, modes: ModeSet, spans: Array) -> ModeSet:
    """`modes`, and those that the search leads to. A group that has too many is not `found`.

    `spans` has the ends of a scan, of the shape (groups, coordinates, 2).
    """
    is_open = modes.found
    is_unresolved = np.zeros(len(is_open), dtype=bool)
    for _ in range(_MOST_ROUNDS):
        if not is_open.any():
            break
        coarse, counts = _on_scans(density, modes, spans, is_open, _COARSE_POINTS)
        fine, counts = _on_scans(density, modes, spans, counts >= _MANY_RISES, _FINE_POINTS)
        is_unresolved |= counts > _LARGEST_SHARE * _FINE_POINTS
        parts = [*_on_rays(density, modes, is_open), *coarse, *fine]
        starts = _starts(density, modes, _Rises(*map(np.concatenate, zip(*parts, strict=True))))
        before = modes
        if starts.size:
            modes = climb_further(density, modes, starts)
        is_open = modes.found & ~is_unresolved & _has_gained(density, before, modes)
    return modes._replace(found=modes.found & ~is_open & ~is_unresolved)


def _on_rays(density: JointDensity, modes: ModeSet, is_open: Array) -> Iterator[_Rises]:
    """The rises on the rays from each mode of the open groups."""
    is_origin = without_repeats(modes.location, modes.factor)[0] & is_open[:, None]
    groups, origins, factors = is_origin.nonzero()[0], *(x[is_origin] for x in modes[:2])
    directions = _directions(origins.shape[1])
    is_bounded = [density.is_bounded(name) for name in density.names]
    for some in chunks(len(groups), len(directions) * len(_STEPS), tolerances.VALUES_PER_CHUNK):
        moves = (directions @ factors[some].mT)[:, :, None] * _STEPS[:, None]
        is_within = (abs(moves[..., is_bounded]) < _LARGEST_CHANGE).all(axis=-1)
        points = origins[some, None, None] + np.where(is_within[..., None], moves, 0.0)
        logs = heights(density, points.reshape(len(points), -1, points.shape[-1]), groups[some])
        logs = np.where(is_within, logs.reshape(is_within.shape), -inf)
        is_top = _is_top_of_rise(logs)
        yield _Rises(groups[some][is_top.nonzero()[0]], points[is_top], logs[is_top])


def _on_scans(
    density: JointDensity, modes: ModeSet, spans: Array, is_chosen: Array, size: int
) -> tuple[list[_Rises], Array]:
    """The rises among `size` points along each coordinate, through the heaviest mode of the chosen
    groups; and for every group, the most on one coordinate."""
    chosen, found, counts = np.flatnonzero(is_chosen), list[_Rises](), np.zeros(len(is_chosen))
    parts = chunks(len(chosen), size, tolerances.VALUES_PER_CHUNK)
    for some, axis in product(parts, range(spans.shape[1])):
        groups = chosen[some]
        values = np.linspace(spans[groups, axis, 0], spans[groups, axis, 1], size, axis=1)
        points = along(modes.location[groups, 0], axis, values)
        logs = heights(density, points, groups)
        is_top = _is_top_of_rise(logs)
        counts[groups] = np.maximum(counts[groups], is_top.sum(axis=1))
        found.append(_Rises(groups[is_top.nonzero()[0]], points[is_top], logs[is_top]))
    return found, counts


def _is_top_of_rise(logs: Array) -> Array:
    """Whether each value is above the last by more than rounding, while the next is not."""
    has_risen = np.diff(logs, prepend=inf) > 1e-6 * (1 + abs(logs))
    return np.asarray(has_risen & ~np.roll(has_risen, -1, axis=-1))


def _starts(density: JointDensity, modes: ModeSet, rises: _Rises) -> Array:
    """Each group's highest rises that do not lead straight to a mode that is known.

    A group with fewer than the others repeats its heaviest mode, which `climb` passes over.
    """
    new = np.flatnonzero(~_leads_to_known(density, modes, rises))
    order = new[np.lexsort((-rises.logs[new], rises.groups[new]))]
    groups = rises.groups[order]
    rank = np.arange(len(order)) - np.searchsorted(groups, groups)
    is_kept = rank < _MOST_STARTS
    starts = np.repeat(modes.location[:, :1], rank[is_kept].max(initial=-1) + 1, axis=1)
    starts[groups[is_kept], rank[is_kept]] = rises.points[order[is_kept]]
    return starts


def _leads_to_known(density: JointDensity, modes: ModeSet, rises: _Rises) -> Array:
    """Whether the density keeps rising from each point to the nearest of its group's modes."""
    groups, points, logs = rises
    if not len(groups):
        return np.zeros(0, dtype=bool)
    gaps = modes.location[groups] - points[:, None]
    in_sds = np.einsum("pmij,pmj->pmi", np.linalg.inv(modes.factor)[groups], gaps)
    gap = gaps[np.arange(len(gaps)), np.linalg.norm(in_sds, axis=2).argmin(axis=1)]
    on_the_way = heights(density, points[:, None] + np.c_[1:9] / 8 * gap[:, None], groups)
    return np.asarray((np.diff(np.c_[logs, on_the_way]) > -0.1).all(axis=1))


def _has_gained(density: JointDensity, before: ModeSet, after: ModeSet) -> Array:
    """Whether each group has a heavier mode than before, or more that are not negligible."""

    def count(modes: ModeSet) -> Array:
        log_sds = np.log(np.sqrt(2 * np.pi) * linalg.diagonal(modes.factor))
        log_masses = heights(density, modes.location, np.arange(density.size)) + log_sds.sum(axis=2)
        is_distinct, _ = without_repeats(modes.location, modes.factor)
        return np.sum(is_distinct & (log_masses > after.log_mass[:, None] - _NEGLIGIBLE), axis=1)

    return np.asarray((after.log_mass > before.log_mass + 1) | (count(after) > count(before)))


@cache
def _directions(dimensions: int) -> Array:
    """Unit vectors towards the faces, edges and corners of a cube."""
    vectors = np.array([v for v in product((-1.0, 0.0, 1.0), repeat=dimensions) if any(v)])
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
