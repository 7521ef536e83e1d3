"""Product Gauss-Hermite rules, for runs of neighbouring slices that each have one smooth peak.

The error of a rule changes smoothly along a run. So a few of its slices are integrated by ever
larger rules until two agree, and the whole run then takes the smaller of those two. On each axis,
that needs a third of the values of a trapezoid rule that checks every slice.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array
from raiffa.numerics import tolerances
from raiffa.numerics.integrand import LogDensity, evaluate_or_zero
from raiffa.numerics.quadrature import Attempt, refine
from raiffa.numerics.ragged import chunks

# The nodes on each axis of the rules that are tried, and the most nodes in all.
_SIZES, _MOST_NODES = (6, 8, 11, 14, 18, 24, 32, 44), 20_000
# Nodes further from the centre than this, and than the end of an axis, are left out.
_RADIUS = 7.0
# The relative error allowed at the mode, and far out. Between them it is as density^(−1/5).
_TOLERANCE, _LARGEST_ERROR = tolerances.PROMISED_GRID / 5, 1e-3


class _Rule(NamedTuple):
    """Nodes of shape (coordinates, nodes), in standard deviations, and the logs of their weights.

    The weighted values times `checks` are signs of a gross error, which every slice is tested for.
    """

    nodes: Array
    log_weights: Array
    checks: Array

    def integrate(self, log_f: LogDensity, members: Array) -> tuple[Array, Array]:
        """The log of each member's integral, and the least relative error that it may have."""
        flat, found = members.ravel(), np.empty((2, members.size))
        for some in chunks(len(flat), self.nodes.shape[1], tolerances.VALUES_PER_CHUNK):
            points = np.broadcast_arrays(self.nodes[:, None], flat[some, None])[0]
            logs = evaluate_or_zero(log_f, points, flat[some]) + self.log_weights
            top = logs.max(axis=1)
            terms = np.exp(logs - top[:, None])
            mass = terms.sum(axis=1)
            found[:, some] = top + np.log(mass), abs(terms @ self.checks).sum(axis=1) / mass
        logs, errors = found.reshape(2, *members.shape)
        return logs, errors


def log_integrals(
    log_f: LogDensity, dimensions: int, log_peak: Array, checked: Array, runs: Array
) -> Array:
    """The log of the integral over each slice of the given `runs`, and NaN for a run that fails.

    Args:
        log_f: the densities of all slices, run after run, each of them roughly standard normal.
        log_peak: of shape (runs, slices). An integral far below this needs less accuracy.
        checked: the slices of each run on which two rules must agree.
    """
    members, width = np.arange(log_peak.size).reshape(log_peak.shape), log_peak.shape[1]
    others = np.delete(np.arange(width), checked)
    logs, errors = np.full((2, *members.shape), np.nan)

    def is_accurate(at: tuple[Array, ...]) -> Array:
        slack = np.exp(np.maximum(log_peak[at] - logs[at], 0.0) / 5)
        return np.asarray(
            (errors[at] <= np.minimum(_TOLERANCE * slack, _LARGEST_ERROR)).all(axis=1)
        )

    def by_smaller(smaller: _Rule, larger: _Rule, runs: Array) -> Array:
        """`logs` holds the smaller rule's checked slices, and is left with the larger one's."""
        at = np.ix_(runs, checked)
        closer = larger.integrate(log_f, members[at])
        errors[at] = np.maximum(errors[at], abs(closer[0] - logs[at]))
        agrees = is_accurate(at)
        rest = np.ix_(runs[agrees], others)
        logs[rest], errors[rest] = smaller.integrate(log_f, members[rest])
        agrees[agrees] = is_accurate(rest)
        found = np.where(agrees, logs[runs].T, np.nan)
        logs[at], errors[at] = closer
        return found

    def attempts() -> Iterator[Attempt]:
        rules, at = (_rule(size, dimensions) for size in _SIZES), np.ix_(runs, checked)
        smaller = next(rules)
        logs[at], errors[at] = smaller.integrate(log_f, members[at])
        for larger in rules:
            if len(larger.log_weights) > _MOST_NODES:
                return
            yield Attempt(partial(by_smaller, smaller, larger), width)
            smaller = larger

    return refine(attempts(), len(logs), outputs=(width,), pending=runs).T


@cache
def _rule(size: int, dimensions: int) -> _Rule:
    """Gauss-Hermite nodes in t, where z = a sinh(c t / a) on each axis.

    A density that needs many nodes is far from normal, so larger rules have a smaller a to reach
    further into the tails, and a smaller c to be finer at the centre. Both were chosen by trial on
    Student t and log-gamma densities.

    The checks are the mass at two more nodes on each axis, twice as far out as the rest, and the
    last two Hermite coefficients on each axis. Were those not to decay, the error would be about
    2^−size times as large. A hundredth of that is taken, since they do decay.
    """
    t, weights = special.roots_hermitenorm(size)
    a, c = max(120 / size, 1e4 / size**3), min(1.0, (10 / size) ** 0.25)
    z, log_weights = a * np.sinh(c * t / a), np.log(weights * c * np.cosh(c * t / a)) + t * t / 2
    at = np.indices((size,) * dimensions).reshape(dimensions, -1)
    at = at[:, np.linalg.norm(t[at], axis=0) <= max(_RADIUS, 1.1 * t[-1])]
    far = 2 * z[-1] * np.hstack([np.eye(dimensions), -np.eye(dimensions)])
    log_far_weights = np.full(2 * dimensions, np.log(2 * z[-1]) + dimensions - 1)

    degrees = np.c_[[size - 2, size - 1]]
    hermite = special.eval_hermitenorm(degrees, t) / np.sqrt(special.factorial(degrees))
    coefficients = hermite[:, at].reshape(2 * dimensions, -1).T * 2.0**-size / 100
    checks = np.block([[coefficients], [np.eye(2 * dimensions)]])
    all_weights = np.append(log_weights[at].sum(axis=0), log_far_weights)
    return _Rule(np.hstack([z[at], far]), all_weights, checks)
