"""The choice of the lines along which a formula is solved for.

The formula must rise or fall steadily along each line, and is quickest to solve if it is linear.
One coordinate often serves, as a scale does for a quantile. Otherwise several move together: the
hazard a + b t passes through all its values only as a and b both shrink or grow.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.inference.grid.density.frames import Axis

# The formula is probed at the corners of boxes of these half-widths, in standard deviations.
_BOXES = np.array([2.0, 4.0])
# Along each line it is probed at these multiples of a step.
_MULTIPLES = -25.0, -8.0, -1.0, 0.0, 1.0, 8.0, 25.0
_EVEN_ENOUGH = 0.01
# The step of a gradient, in standard deviations.
_STEP = 1e-4


class _Merit(NamedTuple):
    """What makes a direction good, the most important first.

    Attributes:
        monotone, linear: the shares of the probes about which the formula is so.
        is_smooth: whether the density has no kink in any coordinate that moves.
        crossing: the share of the lines that pass through the formula's value at the mode. Where
            they do not, slices of two or more coordinates are thin and curved.
        one_signed: the share of the groups in which the slope has the same sign at every probe.
        evenness: the least slope on a line over the greatest. It is near 0 if the formula levels
            off, and negative if it turns back far out.
    """

    monotone: float
    is_smooth: bool
    crossing: float
    linear: float
    one_signed: float
    evenness: float
    slope: float


def best_direction(
    formula_at: Callable[[Array], Array],
    centre: Array,
    factor: Array,
    axes: Sequence[Axis],
    named: Sequence[int],
) -> tuple[Array, bool]:
    """For each group, a step of about one standard deviation along the best lines; and whether the
    formula seems to be linear along them.

    Args:
        formula_at: gives the formula at points that have the groups first and the coordinates last.
        centre, factor: the normal approximation at each group's mode.
        named: the coordinates on which the formula depends.
    """
    dimensions, sds = centre.shape[1], np.linalg.norm(factor, axis=2)
    corners = np.kron(np.c_[_BOXES], list(product((-1.0, 1.0), repeat=dimensions)))
    probes = centre[:, None] + corners @ factor.mT
    at_mode = formula_at(centre[:, None, None, None])

    def changes(steps: Array, multiples: Sequence[float]) -> Array:
        """Those of the formula from the mode, by (group, step, probe, multiple of the step)."""
        moves = np.multiply.outer(steps[:, :, None], multiples).swapaxes(-1, -2)
        return np.asarray(formula_at(probes[:, None, :, None] + moves) - at_mode)

    def merits(steps: Array) -> list[_Merit]:
        found = changes(steps, _MULTIPLES)
        return [_merit(found[:, k], steps[:, k], axes) for k in range(steps.shape[1])]

    steps = sds[:, None] * np.eye(dimensions)[list(named)]
    found = merits(steps)
    smooth = [k for k, j in enumerate(named) if axes[j].is_smooth]
    if len(smooth) > 1 and not any(m.is_smooth and m.linear == 1 for m in found):
        gradients = np.diff(changes(steps[:, smooth], [-_STEP, _STEP]))[..., 0].mT / (2 * _STEP)
        oblique = _rounded(_oblique(gradients) @ steps[:, smooth], sds)
        plain, others = max(found), merits(oblique)
        # Slices keep more of their shape along a coordinate, so one that serves is preferred.
        serves = plain.monotone == 1 and plain.is_smooth and plain.evenness >= _EVEN_ENOUGH
        if not serves or max(others).linear == 1 or max(others).crossing > plain.crossing:
            steps, found = np.hstack([steps, oblique]), found + others
    best = max(found)
    return steps[:, found.index(best)], best.linear == 1


def _merit(changes: Array, step: Array, axes: Sequence[Axis]) -> _Merit:
    """From the formula's changes along the line through each probe of each group."""
    slopes = np.moveaxis(np.diff(changes) / np.diff(_MULTIPLES), -1, 0)
    crosses = (changes < 0).any(axis=-1) & (changes > 0).any(axis=-1)
    first, second = slopes[2:4]
    is_monotone = (first * second > 0) & ~(first * slopes[1:-1] < 0).any(axis=0)
    is_linear = is_monotone & (abs(second - first) < 1e-6 * abs(first))
    rising = slopes * np.sign(first)
    evenness = np.fmin.reduce(rising) / np.fmax.reduce(np.where(rising < np.inf, rising, np.nan))
    return _Merit(
        is_monotone.mean().round(1),
        all(axes[j].is_smooth for j in np.flatnonzero(step.any(axis=0)).tolist()),
        crosses.mean().round(1) if len(axes) > 2 else 1.0,
        is_linear.mean().round(1),
        (first * first[:, :1] > 0).all(axis=1).mean().round(1),
        np.nan_to_num(evenness).clip(-1, 1).min(axis=1).mean().round(3),
        np.nan_to_num(np.median(abs(first))),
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
