"""The choice of the lines along which a formula is solved for.

The formula must rise or fall steadily along each line, and is quickest to solve if it is linear.
One coordinate often serves, as a scale does for a quantile. Otherwise several move together: the
hazard a + b t passes through all its values only as a and b both shrink or grow.
"""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from raiffa._typing import Array
from raiffa.inference.grid.frames import Axis

# The formula is probed at the corners of boxes of these half-widths, in standard deviations.
_BOXES = np.array([2.0, 4.0])
# The step of a gradient, in standard deviations.
_STEP = 1e-4


def best_direction(
    formula_at: Callable[[Array], Array],
    centre: Array,
    factor: Array,
    axes: Sequence[Axis],
    named: Sequence[int],
) -> Array:
    """For each group, a step of about one standard deviation along the best lines.

    Args:
        formula_at: gives the formula at points that have the groups first and the coordinates last.
        centre, factor: the normal approximation at each group's mode.
        named: the coordinates on which the formula depends.
    """
    dimensions, sds = centre.shape[1], np.linalg.norm(factor, axis=2)
    corners = np.kron(np.c_[_BOXES], list(product((-1.0, 1.0), repeat=dimensions)))
    probes = centre[:, None] + corners @ factor.mT

    def changes(steps: Array, multiples: Sequence[float]) -> Array:
        """From each multiple of each step to the next, by (multiple, group, step, probe)."""
        moves = np.multiply.outer(steps[:, :, None], multiples).swapaxes(-1, -2)
        return np.moveaxis(np.diff(formula_at(probes[:, None, :, None] + moves)), -1, 0)

    def merits(steps: Array) -> list[tuple[float, ...]]:
        each = zip(steps.swapaxes(0, 1), *changes(steps, [-1, 0, 1]).swapaxes(1, 2), strict=True)
        return [_merit(first, second, step, axes) for step, first, second in each]

    steps = sds[:, None] * np.eye(dimensions)[list(named)]
    found = merits(steps)
    smooth = [k for k, j in enumerate(named) if axes[j].is_smooth]
    if len(smooth) > 1 and max(found)[:3] != (1, True, 1):
        gradients = changes(steps[:, smooth], [-_STEP, _STEP])[0].mT
        oblique = _rounded(_oblique(gradients) @ steps[:, smooth], sds)
        steps, found = np.hstack([steps, oblique]), found + merits(oblique)
    return np.asarray(steps[:, found.index(max(found))])


def _merit(first: Array, second: Array, step: Array, axes: Sequence[Axis]) -> tuple[float, ...]:
    """What makes a direction good, the most important first.

    `first` and `second` are the formula's changes over two successive steps through each probe.
    """
    is_monotone = first * second > 0
    is_linear = is_monotone & (abs(second - first) < 1e-6 * abs(first))
    sizes = abs(np.hstack([first, second]))
    evenness = np.fmin.reduce(sizes, axis=1) / np.fmax.reduce(sizes, axis=1)
    return (
        is_monotone.mean().round(1),
        all(axis.is_smooth for axis, moves in zip(axes, step.any(axis=0), strict=True) if moves),
        is_linear.mean().round(1),
        (first * first[:, :1] > 0).all(axis=1).mean().round(1),
        np.nan_to_num(evenness).mean().round(3),
        np.nan_to_num(np.median(sizes)),
    )


def _oblique(gradients: Array) -> Array:
    """Two combinations of the coordinates, from gradients by (group, probe, coordinate).

    The first makes the slope as nearly constant as it can be, by least squares, so it finds any
    direction in which the formula is linear. The second moves each coordinate in which the formula
    is monotone the way that raises it.
    """
    gradients = np.where(np.isfinite(gradients).all(axis=2, keepdims=True), gradients, 0.0)
    steadiest = np.linalg.pinv(gradients, rtol=1e-7).sum(axis=2)
    sign = 1.0 * (gradients >= 0).all(axis=1) - (gradients <= 0).all(axis=1)
    return np.stack([steadiest, sign], axis=1)


def _rounded(steps: Array, sds: Array) -> Array:
    """Steps of at most one standard deviation, whose proportions are exact if they are simple."""
    shares = steps / abs(steps).max(axis=2, keepdims=True)
    halves = np.round(2 * shares) / 2
    shares = np.where((abs(shares - halves) < 1e-4).all(axis=2, keepdims=True), halves, shares)
    return np.nan_to_num(shares / abs(shares / sds[:, None]).max(axis=2, keepdims=True))
