"""The tail probabilities and the mean of a typed density: in closed form, or else by quadrature."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import product
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np
import sympy
from sympy import Add, Expr, Mul, S, Symbol

from raiffa._typing import Array, Floats
from raiffa.distributions import UnconstrainedDensity
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import log1mexp
from raiffa.symbolic.conjugacy.integrals import closed_integral
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.piecewise import smooth_pieces
from raiffa.symbolic.expressions.space import Space, scatter
from raiffa.symbolic.fitting import half_lines
from raiffa.symbolic.fitting.vectorised import VectorisedDensity
from raiffa.symbolic.time_limit import Search
from raiffa.text.sets import Set

# A flat array of values for each symbol.
Columns: TypeAlias = dict[Symbol, Array]

_T = sympy.Dummy("t")
# Nearer to 0 than this, a log that is a difference of larger terms has lost too many digits.
_LOG_NEAR_ONE = -1e-4
# A closed form is compared with quadrature at these unconstrained values of x, for a few values of
# the parameters.
_CHECKED_AT, _CHECKED_POINTS = np.sinh(np.linspace(-4, 4, 81)), 4


class ClosedTail(NamedTuple):
    """The log of the upper or the lower tail at `_T`, or NaN on a piece where it does not hold.

    Attributes:
        gives_both: whether it keeps its digits near 0, and so gives the other tail however small.
    """

    log: Expr
    is_upper: bool
    gives_both: bool = False


class IntegrableDensity(VectorisedDensity):
    """A `VectorisedDensity` of a continuous X, with its integrals."""

    @quiet
    def log_tail(self, x: Floats, upper: bool, /, *theta: Floats, **constants: Floats) -> Floats:
        """log P(X > x | θ) if `upper`, and else log P(X ≤ x | θ). Both keep their digits near 0."""
        values = {**self._values(theta, constants), _T: x}
        least, most = self.support(*theta, **constants)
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
                is_pending &= ~is_usable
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
        found = [t._replace(log=self._for_any_size(t.log)) for t in _closed_tails(self.model) or []]
        if not found:
            return []
        columns = self._checked_points()
        with np.errstate(all="ignore"):
            tails = self._log_tails_by_quadrature(columns)
        is_known, confirmed = tails.min(axis=0) > -200, list[ClosedTail]()
        tolerance = 1e-7 + 2 * self.model.mass_error
        for tail in found:
            logs = evaluate(tail.log, columns) + np.zeros(len(is_known))
            chosen = is_known & np.isfinite(logs)
            exact = tails[int(tail.is_upper), chosen]
            errors = abs(logs[chosen] - exact) / tolerance
            if chosen.any() and (errors <= 1 - exact).all():
                confirmed.append(tail._replace(gives_both=bool((errors <= -exact).all())))
        return confirmed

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
        return {name: np.asarray(v)[is_clear] for name, v in {**values, _T: x}.items()}

    @cached_property
    def _components(self) -> list[Expr]:
        """The log of each component of a mixture, or else of the whole density."""
        algebra = Algebra(self.model.space, [X])
        logs = [algebra.log(part) for part in _mixture_components(self.model)]
        return [self._for_any_size(log) for log in logs or [self.model.log_density]]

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
        """The logs of the lower and the upper tail at `_T`."""
        is_mixture, sums = len(self._components) > 1, np.array(-inf)
        for component in self._components:
            density = self._unconstrained(component, columns)
            logs, is_upper = half_lines.log_falling_tail(density, columns[_T])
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
        columns = {**columns, _T: np.abs(to_x(modes + sds) - to_x(modes))}
        size = sympy.log(abs(X / _T) + sympy.sqrt(1 + (X / _T) ** 2))
        above, below = (weighted(sign * sympy.sign(X) * size) for sign in (1, -1))
        return np.asarray(columns[_T] * (above - below) / 2)


@lru_cache(maxsize=32)
def _mixture_components(model: Model) -> list[Expr]:
    """The terms of a density that is a sum of positive ones, of which several have light tails."""
    for factor in Mul.make_args(model.density):
        terms = Add.make_args(factor)
        light = [term for term in terms if any(e.has(X) for e in term.atoms(sympy.exp))]
        if len(light) > 1 and all(model.space.sign(term) > 0 for term in terms):
            return [model.density / factor * term for term in terms]
    return []


@Search
def _closed_tails(model: Model) -> list[ClosedTail]:
    """Candidates for each tail. About kinks, a tail has one formula only on the outermost piece."""
    if not (pieces := smooth_pieces(model.density, X, model.space)):
        return []
    found = _closed_tail(model, pieces[0][0], False), _closed_tail(model, pieces[-1][0], True)
    return [tail for tail in found if tail] or list(_normal_tails(model))


def _closed_tail(model: Model, piece: Set, is_upper: bool) -> ClosedTail | None:
    support, space = model.support, model.space.including({_T: piece})
    tail = Set(_T, support.upper) if is_upper else Set(support.lower, _T)
    found = closed_integral(model.density, X, tail, space, parent=support)
    if not found or found.value.has(sympy.oo, -sympy.oo, sympy.nan, sympy.Piecewise):
        return None
    log = Algebra(space, [_T]).log(found.value)
    if piece.ends == support.ends:
        return ClosedTail(_from_end(log, support.ends[not is_upper], space), is_upper)
    holds = piece.lower <= _T if is_upper else piece.upper >= _T
    return ClosedTail(sympy.Piecewise((log, holds), (sympy.nan, True)), is_upper)


def _normal_tails(model: Model) -> Iterator[ClosedTail]:
    """Guesses that X is a monotone function of a normal z, where the density has exp(−z² / 2)."""
    powers = [
        factor.exp for factor in Mul.make_args(model.density) if isinstance(factor, sympy.exp)
    ]
    square = sympy.factor(-Add(*powers).xreplace({X: _T}))
    half_z = Mul(*(base ** (power / S(2)) for base, power in square.as_powers_dict().items()))
    for sign, is_upper in product((1, -1), (True, False)) if half_z.has(_T) else ():
        log_tail = sympy.log(sympy.erfc(sign * half_z, evaluate=False), evaluate=False)
        yield ClosedTail(log_tail - sympy.log(2), is_upper)


def _from_end(log_tail: Expr, end: Expr, space: Space) -> Expr:
    """The log of a tail as a sum of terms that are each 0 at the end where the tail is 1.

    So a log s − a log(t + s) becomes −a log(1 + t / s), which keeps its digits for a small t.
    """
    parts = []
    for term, coefficient in Algebra(space, [_T]).terms(log_tail).items():
        inner = term.args[0] if isinstance(term, sympy.log) else term
        there = space.limit(inner, _T, end)
        if not np.isfinite(space.values(there)[space.indices()]).all():
            return log_tail
        if inner is term:
            parts.append(coefficient * (term - there))
        elif there != 0 and not inner.has(sympy.uppergamma, sympy.lowergamma, sympy.betainc):
            parts.append(coefficient * sympy.log(1 + sympy.expand_mul(inner - there) / there))
        else:
            return log_tail
    return Add(*parts)
