"""A close bound on the power of a large trial of counts, at each of thousands of adjacent sizes.

Summing over the outcomes at each size would take minutes. But let r(j) be a look's boundary at the
control's count j, before it is rounded down to a count, and let w(j) be what the power gains if
that boundary falls by one count. Then, summing over the looks and the counts,

    power = a smooth function of the size + Σ w(j) × (r − ⌊r⌋ − ½)

and only the fractional parts r − ⌊r⌋ change quickly with the size. Everything else is interpolated
between the first size and the last, and the middle size shows the error of doing so.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.decisions.trial.outcomes import Look

# Terms whose weight is less than this share of the largest are left out of the sawtooth.
_NEGLIGIBLE = 1e-6
# How nearly the root finder places a cut, in counts.
_ROOT_ERROR = 1e-4
_TERMS_AT_ONCE = 2**16


class Sensitivity(NamedTuple):
    """How the power depends on the boundary of success at one look.

    Attributes:
        controls: the control's likely counts, which are consecutive.
        whole, fractional: the floor and the ceiling at each, with and without rounding to counts.
        weights: what the power gains if that floor falls by one count, or that ceiling rises.
        spread: the least standard deviation of an arm that has subjects, in counts.
    """

    controls: Array
    whole: Array
    fractional: Array
    weights: Array
    spread: Floats


class Linearised(NamedTuple):
    """The power of a trial, and its sensitivity to the boundary at each look."""

    power: float
    looks: Sequence[Sensitivity]


def bound_on_power(
    anchors: Sequence[Linearised], looks: Sequence[Look], rate: Floats, side: int
) -> Array:
    """A bound on the power at each of some adjacent sizes: from above if `side` is 1, else below.

    `looks` hold all those sizes as arrays. `anchors` are the trials of the first size, the middle
    one and the last. `rate` is a typical value of the control's parameter.
    """
    smooth, sawtooth, error = np.array([anchor.power for anchor in anchors]), 0.0, 0.0
    for index, look in enumerate(looks):
        sensitivities = [anchor.looks[index] for anchor in anchors]
        at_anchors, teeth = _sawtooth(sensitivities, look, rate, side)
        smooth, sawtooth = smooth - at_anchors, sawtooth + teeth
        # The weights are right to first order in one count over the outcomes' standard deviation.
        error += 4 * abs(teeth).max() / sensitivities[0].spread
    sizes = np.asarray(looks[-1].treatment.n)
    line = _interpolation_weights(sizes) @ smooth[::2]
    error += 2 * abs(smooth[1] - line[len(sizes) // 2])
    # Rounding the other sizes up to whole subjects moves the smooth part as a larger trial would.
    arms = (arm for look in looks for arm in look.arms if not arm.is_empty)
    rounding = max(np.ptp(np.log(arm.n / sizes)) for arm in arms)
    error += rounding * abs(smooth[2] - smooth[0]) / abs(np.log(sizes[-1] / sizes[0]))
    return line + sawtooth + side * error


def _interpolation_weights(sizes: Array) -> Array:
    """For each size, the shares of the first size and of the last in a linear interpolation."""
    shares = (sizes - sizes[0]) / (sizes[-1] - sizes[0] or 1)
    return np.stack([1 - shares, shares], axis=1)


def _sawtooth(
    anchors: Sequence[Sensitivity], look: Look, rate: Floats, side: int
) -> tuple[Array, Array]:
    """One look's Σ w (r − ⌊r⌋ − ½): exactly at the three anchors, and bounded at every size."""
    control_sizes = np.asarray(look.control.n)
    expected, middle = control_sizes * rate, len(control_sizes) // 2
    offsets = anchors[0].controls - np.rint(expected[0])
    terms = map(_terms, anchors, [offsets] * 3, expected[[0, middle, -1]])
    cuts, slopes, weights, fractions = np.swapaxes(list(terms), 0, 1)
    blend = _interpolation_weights(np.asarray(look.treatment.n))

    # Rounding the control's size to whole subjects also moves the cuts a little.
    distances = abs(np.tile(offsets, 2)) + len(offsets) / 6
    rounding = distances * abs(slopes[0]) / max(control_sizes[0], 1)
    errors = 2 * abs(cuts[1] - blend[middle] @ cuts[::2]) + rounding + _ROOT_ERROR
    # A cut that lies on a count at every size, as a tie does by symmetry, makes no sawtooth.
    is_tie = (abs(fractions - np.rint(fractions)) < _ROOT_ERROR).all(axis=0)
    at_anchors = np.vecdot(weights * ~is_tie, fractions - 0.5)
    kept = (abs(weights).max(axis=0) > _NEGLIGIBLE * abs(weights).max()) & ~is_tie
    cuts, slopes, weights = (part[::2, kept] for part in (cuts, slopes, weights))
    allowance = side * np.sign(weights.sum(axis=0)) * errors[kept]

    design = np.hstack([blend, blend * (np.rint(expected) - expected)[:, None]])
    coefficients, teeth = np.vstack([cuts, slopes]), []
    for rows in np.array_split(design, len(design) * kept.sum() // _TERMS_AT_ONCE + 1):
        fractional = rows @ coefficients
        fractional -= np.floor(fractional - allowance) + 0.5
        teeth.append(np.vecdot(fractional @ weights.T, rows[:, :2]))
    return at_anchors, np.concatenate(teeth)


def _terms(anchor: Sensitivity, offsets: Array, expected: float) -> Array:
    """The terms at the control's counts that lie at `offsets` from the one nearest `expected`.

    The rows are r at those offsets from `expected` itself, its rise for each count of the control,
    w (negative for a ceiling) and r − ⌊r⌋. The floor's terms come first, and then the ceiling's.
    """
    counts = np.rint(expected) + offsets
    at = np.clip(counts - anchor.controls[0], 0, len(anchor.controls) - 1).astype(np.intp)
    whole = anchor.whole[:, at]
    matters = np.isfinite(whole) & (whole[0] < whole[1]) & (anchor.controls[at] == counts)
    weights = np.where(matters, anchor.weights[:, at] * [[1], [-1]], 0.0)
    whole, fractional = np.nan_to_num([whole, anchor.fractional[:, at]], posinf=0, neginf=0)
    slopes = np.gradient(fractional, axis=1) if len(at) > 1 else np.zeros_like(fractional)
    cuts = fractional - slopes * (np.rint(expected) - expected)
    return np.reshape([cuts, slopes, weights, fractional - whole], (4, -1))
