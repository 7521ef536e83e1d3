"""The numerical sum or integral of a formula over a set: the check on all the algebra."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import inf
from typing import TypeAlias

import numpy as np
from sympy import Expr, Symbol

from raiffa._typing import Array, Floats
from raiffa.distributions import UnconstrainedDensity
from raiffa.errors import AccuracyError
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.modes import best_start, find_modes
from raiffa.numerics.series import sum_series
from raiffa.symbolic.expressions.evaluation import Values, evaluate, value
from raiffa.symbolic.expressions.piecewise import breakpoints
from raiffa.symbolic.expressions.space import scatter
from raiffa.text.sets import Set

LogDensity: TypeAlias = Callable[[Array], Floats]

_TOLERANCE = 1e-7
_SCAN = np.linspace(-300, 300, 1201)


class Integrator:
    """Integrals or sums over `variable` in a set, with all other symbols fixed at `values`.

    An integral that does not converge to the tolerance is NaN.
    """

    def __init__(self, variable: Symbol, where: Set, values: Values) -> None:
        self.variable, self.where, self.values = variable, where, values

    def log_integral(self, log_integrand: Expr) -> float:
        """log ∫ exp(log_integrand)."""
        breaks = breakpoints(log_integrand, self.variable)
        return self.log_total(self.function(log_integrand), breaks)

    @quiet
    def expectation(self, formula: Expr, log_density: Expr) -> float:
        """∫ formula × exp(log_density), from integrals of positive functions.

        A formula g of both signs is (exp(a) − exp(−a)) / 2 for a = asinh g. Those two parts are
        smooth, whereas its positive and negative parts would have kinks.
        """
        g, log_f = self.function(formula), self.function(log_density)
        breaks = breakpoints(formula + log_density, self.variable, kinks=True)
        probes = g(scatter(self.where, np.linspace(-12, 12, 2401), self.values))
        signs = [sign for sign in (1, -1) if np.any(sign * probes > 0)]

        def part(sign: int) -> float:
            def log_integrand(x: Array) -> Floats:
                size = sign * g(x)
                return log_f(x) + (np.arcsinh(size) - np.log(2) if signs[1:] else np.log(size))

            return np.exp(self.log_total(log_integrand, breaks))

        return sum((sign * part(sign) for sign in signs), 0.0)

    def function(self, formula: Expr) -> LogDensity:
        """A formula as a function of the variable alone."""
        return lambda x: (
            evaluate(formula, {**self.values, self.variable: x}) + np.zeros(np.shape(x))
        )

    @quiet
    def log_total(self, log_f: LogDensity, breaks: Sequence[Expr] = ()) -> float:
        """log ∫ exp(log_f), piece by piece between the `breaks`. NaN in `log_f` counts as −∞."""

        def logs(x: Array) -> Array:
            found = log_f(x)
            return np.where(found < inf, found, -inf)

        if self.where.points:
            points = np.array([value(point) for point in self.where.points])
            return float(np.logaddexp.reduce(logs(points)))
        lower, upper = self._ends()
        try:
            if self.where.step is not None:
                step, origin = float(self.where.step), value(self.where.origin, self.values)
                first, last = (lower - origin) / step, (upper - origin) / step
                indices = np.ceil(first - 1e-9), np.floor(last + 1e-9)
                return _log_sum(lambda k: logs(origin + step * k), *indices)
            inner = {value(point, self.values) for point in breaks}
            points = np.array([lower, *sorted(p for p in inner if lower < p < upper), upper])
            pieces = [_log_piece(logs, *ends) for ends in pairwise(points)]
            return float(np.logaddexp.reduce(pieces))
        except AccuracyError:
            return np.nan

    def converges(self, log_integrand: Expr) -> bool:
        """Whether the integrand falls fast enough at both ends. A sum is judged as an integral."""
        lower, upper = self._ends()
        if self.where.is_discrete and np.isfinite(upper - lower):
            return True
        log_f = self.function(log_integrand)
        # Beyond exp(20), the logs of gamma functions would cancel to noise.
        density = UnconstrainedDensity(lambda x, _: log_f(x), lower, upper, farthest=20.0)
        return bool(density.is_integrable()[0])

    @quiet
    def has_unreachable_mass(self, log_density: Expr) -> bool:
        """Whether a density has mass where doubles fail, so that its numerical total is no guide.

        Either the formula cancels to 0 there, or its tail is no power law, as is assumed.
        """
        if self.where.is_discrete:
            return False
        density = _unconstrained(self.function(log_density), *self._ends())
        z = _SCAN if any(density.is_bounded) else np.sinh(_SCAN / 3)
        logs = density(z[None], density.batch_index)[0]
        masses, is_lost = np.exp(logs) * np.gradient(z), logs == -inf
        errors = [*masses[1:][is_lost[:-1]], *masses[:-1][is_lost[1:]]]
        for end, inwards in zip(density.exact_range, (1.0, -1.0), strict=True):
            points = end[:, None] + inwards * np.arange(3)
            last, nearer, nearest = density(points, density.batch_index)[0]
            slope, curvature = nearer - last, last - 2 * nearer + nearest
            errors.append(np.exp(last) * abs(curvature) / slope**3)
        return bool((np.array(errors) > _TOLERANCE / 10).any())

    def _ends(self) -> tuple[float, float]:
        return value(self.where.lower, self.values), value(self.where.upper, self.values)


def _unconstrained(log_f: LogDensity, lower: float, upper: float) -> UnconstrainedDensity:
    return UnconstrainedDensity(lambda x, batch_index: np.asarray(log_f(x)), lower, upper)


def _log_piece(log_f: LogDensity, lower: float, upper: float) -> float:
    """The log of the integral between two points, where the integrand has no break."""
    density = _unconstrained(log_f, lower, upper)
    if np.all(density(np.sinh(_SCAN / 20)[None], density.batch_index) == -inf):
        return -inf
    return float(density.log_totals(_TOLERANCE)[0])


def _log_sum(log_f: Callable[[Array], Array], first: float, last: float) -> float:
    """log Σ exp(log_f(k)), summed outwards from the largest term."""
    grid = np.unique(np.clip(np.round(np.sinh(np.linspace(-23, 23, 93))), first, last))

    def log_term(k: Array, batch_index: Array) -> Array:
        return np.where((first <= k) & (k <= last), log_f(np.round(k)), -inf)

    mode = find_modes(log_term, *best_start(log_term, grid, 1)).location[0]
    middle = np.clip(np.round(mode), first, last)
    top, ends = log_f(middle)[0], np.array([[first], [last]])
    total = sum_series(
        lambda k, _: np.exp(log_f(k) - top), middle, *ends, radius=2000, tolerance=_TOLERANCE
    )
    return float(top + np.log(total[0]))
