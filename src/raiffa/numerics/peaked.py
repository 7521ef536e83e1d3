"""Integrals over the line that usually have one smooth peak, at a sixth of the adaptive cost."""

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Integrand, log_integrate
from raiffa.numerics.quadrature.gauss import SCALE, EffectiveSupport, gauss_legendre

_TOLERANCE = 1e-9
_FALL, _NIL = 27.0, -10_040.0
_NODES, _STEPS = 56, 3
_ROWS_PER_CHUNK = 1024


@quiet
def log_integrate_peaked(
    log_f: Integrand, centres: Array, scales: Array, analytic: bool = True
) -> Array:
    """`log_integrate` for hints of shape (integrals, hints), by a fixed rule if it is `analytic`.

    Where a log is under −10,000 its noise defeats refinement, and the result may be −inf.

    >>> np.exp(log_integrate_peaked(lambda x, rows: 4 * x - np.exp(x), *np.ones((2, 1, 1))))
    array([6.])
    """
    logs = np.full(len(centres), np.nan)
    for start in range(0, len(logs) * analytic, _ROWS_PER_CHUNK):
        rows = np.arange(start, min(start + _ROWS_PER_CHUNK, len(logs)))
        logs[rows] = _about_peak(log_f, rows[:, None], centres[rows], scales[rows])
    if (left := np.flatnonzero(np.isnan(logs))).size:
        found = log_integrate(
            lambda x, i: floored(
                log_f(x, left[i]), x, centres[left[i], 0], scales[left[i], 0], _NIL
            ),
            centres[left],
            scales[left],
            tolerance=_TOLERANCE,
        )
        logs[left] = np.where(found > _NIL + 40, found, -np.inf)
    return logs


def floored(logs: Array, x: Array, centre: Floats, scale: Floats, floor: float) -> Array:
    """An integrand plus a bump of about exp(`floor`) in area, so that less is not refined."""
    bump = floor - np.log(scale) - 4 * np.log(np.hypot(1, (x - centre) / scale))
    return np.asarray(np.logaddexp(logs, bump))


def _about_peak(log_f: Integrand, rows: Array, centres: Array, scales: Array) -> Array:
    """The log of each integral, or NaN unless one grid is seen to hold all of it."""
    precisions = (scales.min(axis=1, keepdims=True) / scales) ** 2
    total = precisions.sum(axis=1, keepdims=True)
    peak = (centres * precisions).sum(axis=1, keepdims=True) / total
    sd = scales.min(axis=1, keepdims=True) / np.sqrt(total) / SCALE
    for _ in range(_STEPS):
        left, top, right = np.hsplit(log_f(peak + sd * np.array([-1, 0, 1]), rows), 3)
        bend = np.where(abs(2 * top - left - right) < np.inf, 2 * top - left - right, 1.0)
        bend = np.maximum(bend, 0.01)
        peak = peak + sd * np.clip(np.nan_to_num((right - left) / 2 / bend), -30, 30)
        sd = sd / np.sqrt(bend)

    # Where the log is concave, a straight line from the peak overshoots the point of a given fall.
    reach = sd * np.array([-1, 1]) * np.sqrt(2 * _FALL)
    ends = peak + reach * np.fmin(np.fmax(_FALL / (top - log_f(peak + reach, rows)), 1.0), 20.0)
    nodes, weights, *_ = gauss_legendre(_NODES)
    x, slope = EffectiveSupport(ends[:, :1], peak, SCALE * sd, ends[:, 1:]).grid(nodes)
    logs = log_f(np.hstack([x, ends, centres]), rows)
    top = logs[:, :_NODES].max(axis=1, keepdims=True)
    values = np.exp(logs[:, :_NODES] - top) * slope
    area = np.vecdot(values, weights)

    # Any other peak is near a hint, and may be as wide as its distance from this one.
    others = np.hstack([ends, centres])
    beyond = np.exp(logs[:, _NODES:] - top) * np.maximum(abs(others - peak), scales.max(1)[:, None])
    missed = beyond.sum(axis=1, where=(others <= ends[:, :1]) | (others >= ends[:, 1:]))
    sound = gauss_legendre(_NODES).error(values.T) + missed < _TOLERANCE / 5 * area
    return np.where(sound, top[:, 0] + np.log(area), np.nan)
