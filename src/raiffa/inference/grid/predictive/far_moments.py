"""Posterior expectations that a heavy tail decides, so that the posterior's own nodes miss them.

The product of the density and the function is integrated afresh, about its own mode. First its far
tails are examined, since no quadrature can show that an integral diverges.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.inference.grid.density.joint import JointDensity, Standardised
from raiffa.inference.grid.formulas.tree import Parameter
from raiffa.inference.grid.integration.substitution import Substitution
from raiffa.kernels.theta import Theta
from raiffa.numerics.quadrature import SinhTrapezoid, refine

# `log_term(theta, index)` is the log of a function of the parameters, for the members `index`.
LogTerm = Callable[[Theta, Array], Floats]

# The logs of the distances from the mode, equally spaced, at which a tail is examined.
_LOG_DISTANCES = np.array([40.0, 60.0, 80.0])
# The error of the Laplace approximations there.
_NOISE = 1e-3
_MOST_NODES = 300**2


def log_expectation(density: JointDensity, groups: Array, log_term: LogTerm) -> Array:
    """log ∫ exp(log_term) × density, for members that are these `groups` of the density.

    It is infinite where that diverges as a power, and NaN where it cannot be computed.
    """
    standard = Standardised(density, groups)

    def log_f(*arguments: Array) -> Floats:
        *w, index = arguments
        theta = density.theta(standard.coordinates(w, index), groups[index])
        return standard.log_f(*arguments) + log_term(theta, index)

    diverges = np.any([_diverges(density, name, groups, log_term) for name in density.names], 0)
    if diverges.all():
        return np.full(len(groups), inf)
    attempts = SinhTrapezoid.around(log_f, *standard.starts).attempts(log_f)
    pending = np.flatnonzero(~diverges)
    logs, _ = refine(attempts, len(groups), outputs=(2,), pending=pending, max_nodes=_MOST_NODES)
    return np.where(diverges, inf, logs)


def _diverges(density: JointDensity, name: str, groups: Array, log_term: LogTerm) -> Array:
    """Whether the integrand has a power tail in one parameter, too heavy to be integrated.

    The log of its mass per decade is then a straight line that does not fall.
    """
    order = Substitution(density, Parameter((-inf, inf), name), groups)

    def log_f(*arguments: Array) -> Floats:
        (z, _), index = order.coordinates(*arguments), arguments[-1]
        return density(*z, groups[index]) + log_term(density.theta(z, groups[index]), index)

    # The coordinate of a parameter with an end to its range is already a log.
    is_free = not density.is_bounded(name)
    centre, sd = order.centre[:, order.pivot, None], order.sds[:, order.pivot, None]
    distances = sd * np.exp(_LOG_DISTANCES) if is_free else _LOG_DISTANCES
    y = np.array([centre - distances, centre + distances])
    logs = order.sliced(log_f).laplace_log_marginal(y) + is_free * _LOG_DISTANCES
    first, second = np.moveaxis(np.diff(logs), 2, 0)
    return np.asarray(((abs(second - first) < _NOISE) & (second > -_NOISE)).any(axis=0))
