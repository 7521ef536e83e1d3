"""The tail probabilities of a density that has no closed form for them."""

from contextlib import suppress
from math import inf

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import UnconstrainedDensity
from raiffa.errors import AccuracyError
from raiffa.numerics.quadrature import Integrand, SinhTrapezoid, log_integrate, refine
from raiffa.numerics.special import log1mexp
from raiffa.numerics.tolerances import NESTED_QUADRATURE

# A tail is 0 where the log density is below the first, and is not taken as one less the other tail
# where its own log is below the second.
_LOG_NEGLIGIBLE, _LOG_SMALL = -1e4, -3.0
_DEPTH, _MOST_NODES = 28.0, 600


def log_tail_by_quadrature(
    log_f: Integrand, x: Array, least: Array, most: Array, upper: bool
) -> Array:
    """The log of a tail at x, for a flat batch of densities on the ranges from `least` to `most`.

    The side towards which a density falls has its mass near x, so it is the one that is integrated.
    The result is NaN where that fails, as it may at parameters that a posterior all but excludes.
    """
    step = 1e-6 * np.minimum(np.minimum(x - least, most - x), abs(x) + 1e-100)
    points = np.c_[x, x + step if upper else x - step]
    here, beyond = (log_f(points, np.arange(len(x))[:, None]) + np.zeros_like(points)).T
    is_rising, is_notable = beyond > here, here > _LOG_NEGLIGIBLE

    def integrated(side: bool, chosen: Array) -> Array:
        logs = np.full(len(x), -inf)
        if (members := np.flatnonzero(chosen & is_notable)).size:
            ends = (x[members], most[members]) if side else (least[members], x[members])
            density = UnconstrainedDensity(lambda at, i: log_f(at, members[i]), *ends)
            logs[members] = np.minimum(_log_totals(density), 0.0)
        return logs

    logs = np.where(is_rising, log1mexp(integrated(not upper, is_rising)), -inf)
    is_direct = ~(logs > _LOG_SMALL)
    logs = np.where(is_direct, integrated(upper, is_direct), logs)
    return np.where(np.isfinite(here), logs, np.nan)


def _log_totals(density: UnconstrainedDensity) -> Array:
    """By the trapezoid rule about each mode, and then by the adaptive rule, which takes kinks."""
    modes, sds = (each[:, None] for each in density.modes())
    rule = SinhTrapezoid.around(density, modes, sds, depth=_DEPTH)
    attempts = rule.attempts(density, NESTED_QUADRATURE)
    logs: Array = refine(attempts, len(modes), outputs=(2,), max_nodes=_MOST_NODES)[0]
    if (rest := np.flatnonzero(np.isnan(logs) & np.isfinite(modes + sds)[:, 0])).size:
        with suppress(AccuracyError):
            logs[rest] = log_integrate(
                lambda z, i: density(z, rest[i]),
                modes[rest],
                sds[rest],
                tolerance=NESTED_QUADRATURE,
            )
    return logs
