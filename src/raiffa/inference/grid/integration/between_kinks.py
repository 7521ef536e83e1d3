"""Integrals in one coordinate of densities with many kinks, as that of a Laplace location has."""

from functools import partial

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics.integrand import LogDensity, evaluate_or_zero
from raiffa.numerics.quadrature import Attempt, log_integrate, refine
from raiffa.numerics.quadrature.gauss import gauss_legendre
from raiffa.numerics.special import logsumexp

# With this many kinks, the pieces between them are short enough for Gauss rules of these sizes.
_FEWEST_KINKS, _SIZES = 12, (3, 4, 6, 9)


def log_integrals_between_kinks(
    log_f: LogDensity, kinks: Array, scales: Array, tolerance: Array
) -> Array:
    """The log of each integral, to a relative tolerance, or NaN if its kinks are too far apart.

    From the first kink to the last, each piece takes a few Gauss nodes, and then more until two
    rules agree. Only the two tails are left to the adaptive rule, which takes 76 on every piece.
    """
    if kinks.shape[1] < _FEWEST_KINKS:
        return np.full(len(kinks), np.nan)
    edges, previous = np.sort(kinks), np.full(len(kinks), np.nan)

    def between(size: int, members: Array) -> Array:
        rule, halves = gauss_legendre(size), np.diff(edges[members])[..., None] / 2
        x = (edges[members, :-1, None] + halves * (rule.nodes + 1)).reshape(len(members), -1)
        log_weights = np.log(halves * rule.weights).reshape(x.shape)
        found = logsumexp(evaluate_or_zero(log_f, x[None], members) + log_weights)
        agrees = abs(found - previous[members]) < tolerance[members] / 3
        previous[members] = found
        return np.where(agrees, found, np.nan)

    attempts = (Attempt(partial(between, size), size * edges.shape[1]) for size in _SIZES)
    logs = refine(attempts, len(edges))
    if (passed := np.flatnonzero(~np.isnan(logs))).size:
        ends = edges[passed][:, [0, -1]]
        log_level = logs[passed] - np.log(ends[:, 1] - ends[:, 0])

        def levelled(x: Array, index: Array) -> Floats:
            """Constant between the ends, so that the tails are judged beside the whole integral."""
            is_tail = ((x < ends[index, 0]) | (x > ends[index, 1]))[:, x.shape[1] // 2]
            values = log_level[index] + np.zeros(x.shape)
            if is_tail.any():
                values[is_tail] = log_f(x[is_tail], passed[index[is_tail]])
            return values

        allowed = tolerance[passed].min() / 10
        logs[passed] = log_integrate(levelled, ends, scales[passed, :1], tolerance=allowed)
    return logs
