"""The roots of a formula along many lines, and its slopes there, without derivatives.

Each call of a formula costs far more than each point does, and some lines have no root. So several
points on every line are tried at once, and Halley's method goes on from a change of sign.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from raiffa._typing import Array
from raiffa.numerics.roots import solve

# `f(x, lines)`, where x has a column of points for each of `lines`. Its unit is about one standard
# deviation of the posterior.
OnLines: TypeAlias = Callable[[Array, Array], Array]

# The distances from a guess at which a change of sign is sought. The second set is for the lines
# that the first leaves without one.
_DISTANCES = np.array([-4, -0.7, 0.7, 4]), np.array([-600, -100, -30, -10, -4, 4, 10, 30, 100, 600])
_STEP = 1e-4


def nearest_roots(f: OnLines, guesses: Array) -> tuple[Array, Array]:
    """On each line, the root that is nearest to its guess and the slope there, or else NaN."""
    (lower, upper), (first, last) = _brackets(f, guesses)
    roots, slopes, curvatures, last_x = np.full((4, len(guesses)), np.nan)

    def rising(x: Array, lines: Array, sign: Array) -> tuple[Array, Array, Array]:
        """The steps are taken on asinh f, which is nearly linear where f is exponential."""
        step = _STEP + 1e-9 * abs(x)
        behind, here, ahead = f(x + np.outer([-1, 0, 1], step), lines)
        slope, curvature = (ahead - behind) / (2 * step), (ahead - 2 * here + behind) / step**2
        slopes[lines], curvatures[lines], last_x[lines] = slope, curvature, x
        size = np.hypot(1, here)
        bend = curvature / size - here / size * (slope / size) ** 2
        return sign * np.arcsinh(here), sign * slope / size, sign * bend

    if (lines := np.flatnonzero(~np.isnan(lower))).size:
        share = np.clip(np.nan_to_num(first / (first - last), nan=0.5), 0.02, 0.98)
        columns = lower + share * (upper - lower), lower, upper, np.sign(last - first)
        *search, sign = (column[lines] for column in columns)
        roots[lines] = solve(rising, *search, args=[lines, sign], tolerance=2e-4)
    return roots, slopes + curvatures * (roots - last_x)


def _brackets(f: OnLines, guesses: Array) -> tuple[Array, Array]:
    """The ends of an interval in which each f changes sign, and asinh f at them; or else NaN."""
    ends, at_ends = np.full((2, 2, len(guesses)), np.nan)
    for distances in _DISTANCES:
        if (lines := np.flatnonzero(np.isnan(ends[0]))).size:
            x = guesses[lines] + np.c_[distances]
            values = np.arcsinh(f(x, lines))
            remoteness = np.c_[abs(distances[:-1] + distances[1:])]
            remoteness = np.where(values[:-1] * values[1:] <= 0, remoteness, np.inf)
            found = np.flatnonzero(remoteness.min(axis=0) < np.inf)
            at = remoteness.argmin(axis=0)[found] + np.c_[[0, 1]], found
            ends[:, lines[found]], at_ends[:, lines[found]] = x[at], values[at]
    return ends, at_ends
