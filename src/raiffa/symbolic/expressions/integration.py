"""The numerical sum or integral of a formula over a set: the check on all the algebra."""

from collections.abc import Callable
from math import inf
from typing import TypeAlias

import numpy as np
from sympy import Expr

from raiffa._typing import Array
from raiffa.distributions.integrated.unconstrained import UnconstrainedDensity
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.modes import best_start, find_modes
from raiffa.numerics.series import sum_series
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.text.sets import Set

LogDensity: TypeAlias = Callable[[Array], Array]

_TOLERANCE = 1e-7
_SCAN = np.linspace(-300, 300, 1201)


@quiet
def log_mass(log_density: LogDensity, where: Set, values: Values) -> float:
    """log ∫ exp(log_density) over a set whose ends have `values`, or log Σ if it is discrete.

    Raises `AccuracyError` if the integral does not settle.
    """

    def logs(x: Array) -> Array:
        found = np.broadcast_to(log_density(x), x.shape)
        return np.where(found < inf, found, -inf)

    if where.points:
        return float(np.logaddexp.reduce(logs(np.array([evaluate(p, {}) for p in where.points]))))
    lower, upper, origin = (evaluate(e, values) for e in (where.lower, where.upper, where.origin))
    if where.step is None:
        return float(
            UnconstrainedDensity(lambda x, rows: logs(x), lower, upper).log_totals(_TOLERANCE)[0]
        )
    step = float(where.step)
    first, last = np.ceil((lower - origin) / step - 1e-9), np.floor((upper - origin) / step + 1e-9)
    return _log_sum(lambda k: logs(origin + step * k), first, last)


def integrand(log_formula: Expr, variable: Expr, values: Values) -> LogDensity:
    """A formula as a function of one variable, with the other symbols at `values`."""
    return lambda points: evaluate(log_formula, {**values, variable: points})


@quiet
def is_cut_short(log_density: LogDensity, where: Set, values: Values) -> bool:
    """Whether a density still has mass where doubles fail, so that `log_mass` proves nothing.

    Either the formula cancels to 0, or it is no power law where the line goes on as one.
    """
    if where.is_discrete:
        return False
    lower, upper = (evaluate(end, values) for end in where[:2])
    line = UnconstrainedDensity(lambda x, rows: log_density(x) + 0 * x, lower, upper)
    z = _SCAN if any(line.is_bounded) else np.sinh(_SCAN / 3)
    logs = line(z[None], line.batch_index)[0]
    masses, lost = np.exp(logs) * np.gradient(z), logs == -inf
    doubts = [*masses[1:][lost[:-1]], *masses[:-1][lost[1:]]]
    for end, inwards in zip(line.exact_range, (1.0, -1.0), strict=True):
        last, nearer, nearest = line(end[:, None] + inwards * np.arange(3), line.batch_index)[0]
        slope, bend = nearer - last, last - 2 * nearer + nearest
        doubts.append(np.exp(last) * abs(bend) / slope**3)
    return bool((np.array(doubts) > _TOLERANCE / 10).any())


def _log_sum(logs: LogDensity, first: float, last: float) -> float:
    grid = np.unique(np.clip(np.round(np.sinh(np.linspace(-23, 23, 93))), first, last))

    def log_term(k: Array, batch_index: Array) -> Array:
        return np.where((first <= k) & (k <= last), logs(np.round(k)), -np.inf)

    mode = find_modes(log_term, *best_start(log_term, grid, 1)).location[0]
    middle = np.clip(np.round(mode), first, last)
    top, ends = logs(middle)[0], np.array([[first], [last]])
    total = sum_series(
        lambda k, rows: np.exp(logs(k) - top), middle, *ends, reach=2000, tolerance=_TOLERANCE
    )
    return float(top + np.log(total[0]))
