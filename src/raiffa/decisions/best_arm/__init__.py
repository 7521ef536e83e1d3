"""Each arm's chance of being the highest, and its expected loss, for many segments at once.

The arms of a segment share one grid on their line, from the largest lower bound of their mass to
the largest upper bound, and every cdf comes from the densities by one matrix product. The grid is
refined where its own error is too large. What it cannot do is left to `windowed`.
"""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.decisions.best_arm import adaptive
from raiffa.distributions import Continuous, Transform, has_closed_form
from raiffa.distributions.contrasts.arithmetic import centred
from raiffa.distributions.contrasts.effective_support import effective_support, is_analytic
from raiffa.distributions.contrasts.grid_densities import write_weighted
from raiffa.distributions.integrated.numerical import tabulated
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature.gauss import EffectiveSupport, gauss_legendre
from raiffa.numerics.threads import for_chunks, serial_matmul
from raiffa.numerics.tolerances import OUTSIDE_MASS

TOLERANCE = 3e-10
_SIZES = (38, 56, 88, 144, 256)
_VALUES_PER_CHUNK = 2**19


class BestArm(NamedTuple):
    """Arrays of shape (arms, segments). Either is None if it was not asked for."""

    prob_best: Any
    expected_loss: Any


@quiet
def best_arm(
    stacks: Sequence[Any],
    *,
    chances: bool = True,
    losses: bool = True,
    tolerance: Floats = TOLERANCE,
) -> BestArm:
    """The standings of independent arms, which come in `stacks` of shape (arms, segments).

    `tolerance` is the absolute error allowed in a probability, and may differ by segment.
    """
    stacks = [tabulated(law) for law in stacks]
    if len(stacks) == 1:
        stacks = list(centred(*stacks, about=lambda location: location.max(axis=0)))
    arms, (size, *_) = zip(*(law.batch_shape for law in stacks), strict=True)
    best, highest = np.full((sum(arms), size), np.nan), np.full(size, np.nan)
    if line := _shared_line(stacks):
        _fill_from_grids(*line, best, highest, losses, np.full(size, tolerance))
    if chances and (left := np.isnan(best[0]).nonzero()[0]).size:
        best[:, left] = adaptive.prob_best([law[:, left] for law in stacks])
    return BestArm(
        best.clip(0.0, 1.0) if chances else None, _losses(stacks, highest) if losses else None
    )


def _losses(stacks: Sequence[Any], highest: Array) -> Array:
    """Each arm loses what the one of highest mean does, and its gap in means as well.

    `highest` is the mean of the highest arm, where that is known.
    """
    means = np.concatenate([law.mean() for law in stacks])
    top, finite = means.max(axis=0), has_finite_loss(means)
    least = highest - top
    if (left := (~np.isfinite(least) & finite.any(axis=0)).nonzero()[0]).size:
        leaders = means[:, left].argmax(axis=0)
        least[left] = adaptive.expected_loss([law[:, left] for law in stacks], leaders)
    return np.where(finite, np.maximum(least, 0.0) + np.where(means == top, 0.0, top - means), inf)


def has_finite_loss(means: Array) -> Array:
    """Whether no rival has an infinite mean above, nor the arm itself below. NaN has both."""
    soars = ~(means < inf)
    return np.asarray((means > -inf) & (soars.sum(axis=0) == soars))


def _shared_line(stacks: Sequence[Any]) -> tuple[Sequence[Any], Transform] | None:
    """The laws on their line and the map back, if rival arms have densities of one support."""
    if not all(isinstance(law, Continuous) for law in stacks):
        return None
    lines, (back, *_) = zip(*(law.unconstrained() for law in stacks), strict=True)
    if len(stacks) > 1 or back.batch_shape:
        sides = map(np.concatenate, zip(*(law.support() for law in stacks), strict=True))
        if any((ends != ends[0]).any() for ends in sides):
            return None
    return lines, back


def _fill_from_grids(
    lines: Sequence[Any],
    back: Transform,
    best: Array,
    highest: Array,
    losses: bool,
    tolerance: Array,
) -> None:
    """Fill in the chances, and the mean of the highest arm, for the segments that a grid serves."""

    def fill(size: int, pending: Array, chunk: slice) -> None:
        rows = pending[chunk]
        arms = lines if len(rows) == len(highest) else [_columns(line, rows) for line in lines]
        grid = _shared_bulk(arms)
        t, wins, error = _on_grid(arms, grid, size)
        chances = wins.sum(axis=0)
        served = error + abs(chances.sum(axis=0) - 1) <= tolerance[rows]
        best[:, rows] = np.where(served, chances, np.nan)
        if losses:
            to_x = back[0, rows] if back.batch_shape else back
            mean = _mean(to_x(t), wins.sum(axis=1), to_x(grid.centre), tolerance[rows])
            highest[rows] = np.where(served, mean, np.nan)

    pending, parallel = np.arange(len(highest)), all(map(has_closed_form, lines))
    for size in _SIZES:
        step = max(1, _VALUES_PER_CHUNK // (size * len(best)))
        for_chunks(partial(fill, size, pending), pending.size, step, parallel=parallel)
        if not (pending := pending[np.isnan(best[0, pending])]).size:
            break


def _columns(line: Any, rows: Array) -> Any:
    """`line[:, rows]`, but with its segments next to each other in memory, for long loops."""
    return line[np.arange(line.batch_shape[0])[:, None], rows]


def _shared_bulk(lines: Sequence[Any]) -> EffectiveSupport:
    """Where the highest arm lies: the bulk of the arm that starts last, out to the others' tops."""
    tables = [np.empty((4, *line.batch_shape)) for line in lines]
    for table, line in zip(tables, lines, strict=True):
        table[0], table[1], table[2], table[3] = effective_support(line)
    fields = np.concatenate(tables, axis=1) if len(tables) > 1 else tables[0]
    lower, centre, scale = fields[:3, fields[0].argmax(axis=0), np.arange(fields.shape[2])]
    return EffectiveSupport(lower, centre, scale, fields[3].max(axis=0)).shifted_to_steep_side()


def _on_grid(lines: Sequence[Any], grid: EffectiveSupport, size: int) -> tuple[Array, Array, Array]:
    """The nodes, the chance that each arm is the highest and lies about each, and the error.

    The chances have the shape (`size`, arms, segments).
    """
    arms, stop = sum(line.batch_shape[0] for line in lines), 0
    density, below = np.empty((2, size, arms, len(grid.centre)))
    nodes, weights, remaining, _ = gauss_legendre(size)
    t, slope = grid.grid(nodes[:, None, None])
    for line in lines:
        start, stop = stop, stop + line.batch_shape[0]
        write_weighted(line, grid.centre, t - grid.centre, slope, density[:, start:stop])
    columns = density.reshape(size, -1)
    error = gauss_legendre(size).error(columns, all(map(is_analytic, lines)), extrapolate=True)
    # A density that has not died away by the last node may fall unseen beyond it.
    error += weights[-1] * columns[-1]
    serial_matmul(remaining, columns, out=below.reshape(size, -1))
    np.subtract(1.0, below, out=below)
    density /= below
    density *= below.prod(axis=1, keepdims=True) * weights[:, None, None]
    return t[:, 0], density, error.reshape(arms, -1).sum(axis=0)


def _mean(x: Array, masses: Array, centre: Array, tolerance: Array) -> Array:
    """Σ masses × x, or NaN where a tail is so heavy that what lies past the nodes may matter."""
    terms = (x - centre) * masses
    safe = OUTSIDE_MASS * (x[-1] - x[0]) < 15 * tolerance * abs(terms).sum(axis=0)
    return np.where(safe, centre + terms.sum(axis=0), np.nan)
