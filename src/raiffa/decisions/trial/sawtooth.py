"""A close bound on the power of a large trial of counts, at each of thousands of adjacent sizes.

Summing over the control's counts j at each size would take minutes. But with r(j) the boundary
before it is rounded down to a count,

    power = a smooth function of the size + Σ P(j) × P(the treatment's count is ⌈r⌉) × (r − ⌊r⌋ − ½)

and only the fractional parts r − ⌊r⌋ change quickly with the size. Everything else is interpolated
between the first size and the last, and the middle size shows the error of doing so.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.decisions.trial.one_look import OneLook
from raiffa.distributions import Discrete

# Terms whose weight is less than this share of the largest are left out of the sawtooth.
_NEGLIGIBLE = 1e-6
# How nearly the root finder places a cut, in counts.
_ROOT_ERROR = 1e-4
_TERMS_AT_ONCE = 2**16


class _Terms(NamedTuple):
    """The terms of the sawtooth at one size: those of the floor, then those of the ceiling.

    Attributes:
        cuts: the fractional boundary, at fixed offsets from the control's expected count.
        slopes: its rise for each count of the control.
        weights: what the power gains if the cut falls by one count. It is negative for a ceiling.
        fractions: r − ⌊r⌋, at the counts of the control that are summed.
    """

    cuts: Array
    slopes: Array
    weights: Array
    fractions: Array


def bound_on_power(
    anchors: Sequence[OneLook], sizes: Array, control_sizes: Array, side: int
) -> Array:
    """A bound on the power at each of some adjacent sizes: from above if `side` is 1, else below.

    `anchors` are the trials of the first size, the middle one and the last.
    """
    first = anchors[0]
    shares = (sizes - sizes[0]) / (sizes[-1] - sizes[0])
    blend = np.stack([1 - shares, shares], axis=1)
    halfway = blend[len(sizes) // 2]

    rate = first.truths[1].median()
    offsets = first.cuts[0] - np.rint(first.look.control.n * rate)
    terms = [_terms(trial, offsets, trial.look.control.n * rate) for trial in anchors]
    cuts, slopes, weights, fractions = np.swapaxes(terms, 0, 1)
    smooth = [float(trial.prob_success()) for trial in anchors] - np.vecdot(
        weights, fractions - 0.5
    )

    # Rounding the control's size to whole subjects also moves the cuts a little.
    rounding = (abs(np.tile(offsets, 2)) + first.terms / 6) * abs(slopes[0]) / first.look.control.n
    errors = 2 * abs(cuts[1] - halfway @ cuts[::2]) + rounding + _ROOT_ERROR
    # A cut that lies on a count at every size, as a tie does by symmetry, makes no sawtooth.
    is_tie = (abs(fractions - np.rint(fractions)) < _ROOT_ERROR).all(axis=0)
    smooth += np.vecdot(weights * is_tie, fractions - 0.5)
    kept = (abs(weights).max(axis=0) > _NEGLIGIBLE * abs(weights).max()) & ~is_tie
    cuts, slopes, weights = (part[::2, kept] for part in (cuts, slopes, weights))
    allowance = side * np.sign(weights.sum(axis=0)) * errors[kept]

    expected = control_sizes * rate
    design = np.hstack([blend, blend * (np.rint(expected) - expected)[:, None]])
    coefficients, sawtooth = np.vstack([cuts, slopes]), []
    for rows in np.array_split(design, len(design) * kept.sum() // _TERMS_AT_ONCE + 1):
        fractional = rows @ coefficients
        fractional -= np.floor(fractional - allowance) + 0.5
        sawtooth.append(np.vecdot(fractional @ weights.T, rows[:, :2]))
    teeth = np.concatenate(sawtooth)

    # The weights are right to first order in one count over the outcomes' standard deviation.
    spread = min(first.treatment.std(), first.control.std())
    error = 2 * abs(smooth[1] - halfway @ smooth[::2]) + 4 * abs(teeth).max() / spread
    return blend @ smooth[::2] + teeth + side * error


def _terms(trial: OneLook, offsets: Array, expected: Floats) -> _Terms:
    """The terms at the control's counts that lie at `offsets` from the one nearest `expected`."""
    assert isinstance(trial.treatment, Discrete)
    assert isinstance(trial.control, Discrete)
    counts = np.rint(expected) + offsets
    positions = (counts - trial.cuts[0][0]).astype(np.intp)
    summed, *cuts_there = np.take(trial.cuts, positions, axis=1, mode="clip")
    whole, fractional = np.array([cuts_there, trial.boundary.fractional(summed)])
    matters = np.isfinite(whole) & (whole[0] < whole[1]) & (summed == counts)
    whole, fractional = np.nan_to_num([whole, fractional], posinf=0, neginf=0)
    slopes = np.gradient(fractional, axis=1)
    weights = (
        np.array([[1], [-1]]) * matters * trial.control.pmf(counts) * trial.treatment.pmf(whole + 1)
    )
    cuts = fractional - slopes * (np.rint(expected) - expected)
    return _Terms(cuts.ravel(), slopes.ravel(), weights.ravel(), (fractional - whole).ravel())
