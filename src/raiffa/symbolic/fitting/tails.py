"""The tails, quantiles and mean of a typed density: in closed form, or else by quadrature."""

from functools import cached_property
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np
import sympy
from sympy import Expr, S, Symbol

from raiffa._typing import Array, Floats
from raiffa.distributions import Interval, UnconstrainedDensity
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import log1mexp
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.expressions.calculus import invert
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.symbolic.expressions.piecewise import linear_cutoff
from raiffa.symbolic.expressions.space import scatter
from raiffa.symbolic.fitting import half_lines
from raiffa.symbolic.fitting.closed_tails import ClosedTail, T, candidate_tails
from raiffa.symbolic.fitting.stable_forms import stable_form
from raiffa.symbolic.fitting.vectorised import VectorisedDensity

# A flat array of values for each symbol.
Columns: TypeAlias = dict[Symbol, Array]

_LOG_TAIL = sympy.Dummy("log_tail")
# Nearer to 0 than this, a log that is a difference of larger terms has lost too many digits.
_LOG_NEAR_ONE = -1e-4
# A closed form is compared with quadrature at these unconstrained values of x, for a few values of
# the parameters.
_CHECKED_AT, _CHECKED_POINTS = np.sinh(np.linspace(-4, 4, 81)), 4
_CHECKED_LOGS = np.log([0.02, 0.3, 0.6, 0.98])


class ClosedQuantile(NamedTuple):
    """The x beyond which the upper or the lower tail has the log `_LOG_TAIL`."""

    x: Expr
    is_upper: bool


class IntegrableDensity(VectorisedDensity):
    """A `VectorisedDensity` of a continuous X, with its integrals."""

    @quiet
    def log_tail(self, x: Floats, upper: bool, /, *theta: Floats, **constants: Floats) -> Floats:
        """log P(X > x | θ) if `upper`, and else log P(X ≤ x | θ). Both keep their digits near 0."""
        values = {**self._values(theta, constants), T: x}
        least, most = self._ends_of_mass(values)
        shape = np.broadcast_shapes(*map(np.shape, values.values()))
        logs = np.broadcast_to(np.where((x <= least) == upper, 0.0, -inf), shape).copy()
        is_pending = np.broadcast_to((least < x) & (x < most), shape).copy()
        np.copyto(logs, np.nan, where=is_pending | np.isnan(least + x))
        for tail in sorted(self.closed_tails, key=lambda tail: tail.is_upper != upper):
            if is_pending.any():
                found = evaluate(tail.log, values)
                wanted = found if tail.is_upper == upper else log1mexp(found)
                is_usable = is_pending & (found <= (0.0 if tail.gives_both else _LOG_NEAR_ONE))
                np.copyto(logs, wanted, where=is_usable)
                # A tail of 0 is the work of underflow, unless the density is 0 too.
                is_pending &= ~(is_usable & (found > -inf))
        if is_pending.any():
            is_pending &= self.log_density(x, *theta, **constants) > -inf
        if is_pending.any():
            columns = {name: np.broadcast_to(v, shape)[is_pending] for name, v in values.items()}
            logs[is_pending] = self._log_tails_by_quadrature(columns)[int(upper)]
        return logs[()]

    @quiet
    def mean(self, *theta: Floats, **constants: Floats) -> Floats:
        """E[X | θ] by quadrature. It is NaN where it diverges."""
        values = self._values(theta, constants)
        shape = np.broadcast_shapes(*map(np.shape, values.values()))
        columns = {name: np.broadcast_to(v, shape).ravel() for name, v in values.items()}
        return np.sum([self._first_moment(c, columns) for c in self._components], 0).reshape(shape)

    @cached_property
    def closed_tails(self) -> list[ClosedTail]:
        """The formulas that agree with quadrature, however small their tails are."""
        model = self.model
        found = [t._replace(log=stable_form(t.log, model)) for t in candidate_tails(model) or []]
        if not found:
            return []
        columns = self._checked_points()
        with np.errstate(all="ignore"):
            tails = self._log_tails_by_quadrature(columns)
            densities = (self._unconstrained(log, columns) for log in self._components)
            log_masses = np.logaddexp.reduce([half_lines.log_total(each) for each in densities])
        tolerance, confirmed = 1e-7 + 2 * model.mass_error, list[ClosedTail]()
        # Quadrature is no guide where it misses mass that lies within rounding of an end.
        is_known = (tails.min(axis=0) > -200) & ~(abs(log_masses) > tolerance)
        for tail in found:
            logs = evaluate(tail.log, columns) + np.zeros(len(is_known))
            chosen = is_known & np.isfinite(logs)
            exact = tails[int(tail.is_upper), chosen]
            errors = abs(logs[chosen] - exact) / tolerance
            if chosen.any() and (errors <= 1 - exact).all():
                confirmed.append(tail._replace(gives_both=bool((errors <= -exact).all())))
        return confirmed

    @cached_property
    def closed_quantile(self) -> ClosedQuantile | None:
        """The inverse of one of the `closed_tails`, if it is found and leads back to that tail."""
        values = {name: v[:, None] for name, v in self._checked_points().items()}
        for tail in sorted(self.closed_tails, key=lambda tail: not tail.gives_both):
            if (x := invert(tail.log, T, _LOG_TAIL)) is not None:
                at = evaluate(x, {**values, _LOG_TAIL: _CHECKED_LOGS})
                if np.allclose(evaluate(tail.log, {**values, T: at}), _CHECKED_LOGS, rtol=1e-8):
                    return ClosedQuantile(x, tail.is_upper)
        return None

    def quantile(self, p: float, /, *theta: Floats, **constants: Floats) -> Floats:
        """By the `closed_quantile`, which must exist."""
        assert self.closed_quantile
        x, is_upper = self.closed_quantile
        log_tail = np.log1p(-p) if is_upper else np.log(p)
        return evaluate(x, {**self._values(theta, constants), _LOG_TAIL: log_tail})

    def _ends_of_mass(self, values: Values) -> Interval:
        """The ends of the support, one of which a `linear_cutoff` may bring nearer."""
        least, most = (evaluate(end, values) for end in self.model.support.ends)
        if self._cutoff is None:
            return least, most
        intercept, slope = (evaluate(part, values) for part in self._cutoff)
        root = np.divide(-intercept, slope)
        least = np.where(slope > 0, np.maximum(least, root), least)
        return least, np.where(slope < 0, np.minimum(most, root), most)

    @cached_property
    def _cutoff(self) -> tuple[Expr, Expr] | None:
        """The intercept and the slope of a function of x that must be positive, if there is one."""
        _, margin = linear_cutoff(self.model.density, X)
        return (margin.subs(X, 0), margin.diff(X)) if margin.has(X) else None

    def _checked_points(self) -> Columns:
        """Parameters of everyday size, each with values of x from far in one tail to the other.

        Very near an end other than 0, x itself has too few digits for a check.
        """
        space, support = self.model.space, self.model.support
        at = np.repeat(space.indices()[:_CHECKED_POINTS], len(_CHECKED_AT))
        points = {name: values[at] for name, values in space.points.items()}
        x = scatter(support, np.resize(_CHECKED_AT, len(at)), points)
        ends = np.array([evaluate(end, points) + 0 * x for end in support.ends])
        is_clear = np.isfinite(x) & (np.isinf(ends) | (abs(x - ends) > 1e-5 * abs(ends))).all(0)
        theta = tuple(points[name] for name in self.model.parameters)
        values = self._values(theta, {name.name: points[name] for name in self.model.constants})
        return {name: np.asarray(v)[is_clear] for name, v in {**values, T: x}.items()}

    @cached_property
    def _components(self) -> list[Expr]:
        """The log of each component of a mixture, or else of the whole density."""
        return [stable_form(log, self.model) for log in self.model.log_components]

    def _unconstrained(self, log_f: Expr, columns: Columns) -> UnconstrainedDensity:
        needed = {name: columns[name] for name in columns if log_f.has(name)}
        size = len(next(iter(columns.values())))

        def at(x: Array, batch_index: Array) -> Floats:
            return evaluate(log_f, {**{k: v[batch_index] for k, v in needed.items()}, X: x})

        # An end that moves must stay finite, though a parameter has overflowed or is NaN.
        ends = ((end, evaluate(end, columns) + np.zeros(size)) for end in self.model.support.ends)
        lower, upper = (x if end.is_infinite else np.nan_to_num(x) for end, x in ends)
        return UnconstrainedDensity(at, lower, upper)

    def _log_tails_by_quadrature(self, columns: Columns) -> Array:
        """The logs of the lower and the upper tail at `T`."""
        is_mixture, sums = len(self._components) > 1, np.array(-inf)
        for component in self._components:
            density = self._unconstrained(component, columns)
            logs, is_upper = half_lines.log_falling_tail(density, columns[T])
            log_mass = half_lines.log_total(density) if is_mixture else 0.0
            rest = log_mass + log1mexp(np.minimum(logs - log_mass, 0.0))
            both = np.array([rest, logs])
            sums = np.logaddexp(sums, np.where(is_upper, both, both[::-1]))
        return np.where(sums > sums[::-1], log1mexp(sums[::-1]), sums)

    def _first_moment(self, component: Expr, columns: Columns) -> Array:
        """∫ x f(x), from integrals of positive functions."""
        density, lower = self._unconstrained(component, columns), self.model.support.lower

        def weighted(log_weight: Expr) -> Array:
            return np.exp(
                half_lines.log_total(self._unconstrained(component + log_weight, columns))
            )

        if not lower.is_infinite:
            mass = weighted(S.Zero) if len(self._components) > 1 and lower != 0 else 1.0
            return np.asarray(density.lower * mass + weighted(sympy.log(X - lower)))
        # In a unit near the spread, x = unit × (exp(a) − exp(−a)) / 2 for a = asinh(x / unit).
        (modes, sds), to_x = density.modes(), density.transform(density.lower.shape)
        columns = {**columns, T: np.abs(to_x(modes + sds) - to_x(modes))}
        size = sympy.log(abs(X / T) + sympy.sqrt(1 + (X / T) ** 2))
        above, below = (weighted(sign * sympy.sign(X) * size) for sign in (1, -1))
        return np.asarray(columns[T] * (above - below) / 2)
