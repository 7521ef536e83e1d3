"""A model in exponential family form: log f = Σ φ(θ) u(x) − A(θ) + h(x), as far as it goes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Add, Expr, Mul, S, Symbol

from raiffa.symbolic.conjugacy.integrals import MOST_POINTS
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import PSI, inverse
from raiffa.symbolic.expressions.piecewise import at_point
from raiffa.symbolic.expressions.simplification import Terms, collected, shortest, total
from raiffa.symbolic.expressions.space import Space
from raiffa.text.symbols import Indicator

_MOST_INTERPOLATED = 6


class Bound(NamedTuple):
    """Where the support depends on the parameters: `end` ≥ `term`(x) if `above`, else ≤."""

    end: Expr
    above: bool
    term: Expr


@dataclass(frozen=True)
class Form:
    """log f = Σ natural × statistics − log_normaliser + log_base + mixed.

    Attributes:
        terms: the log density but for `mixed`, as {function of θ: its coefficient in x}.
        statistics: as few functions of x as span those coefficients.
        mixed: whatever could not be split into a function of θ times a function of x.
        bounds: what an observation says of the parameters, where the support moves with them.
        categories: the classes of a finite support. The statistics indicate all but the last.
    """

    terms: Terms
    statistics: tuple[Expr, ...]
    natural: tuple[Expr, ...]
    log_normaliser: Expr
    log_base: Expr
    mixed: Expr = S.Zero
    bounds: tuple[Bound, ...] = ()
    categories: tuple[tuple[Expr, ...], ...] = ()


def exponential_form(model: Model, *, prefer_counts: bool = True) -> Form:
    """Take logs and separate x from θ. Where that fails on a finite support, go point by point.

    On a few points, the log density is the polynomial in x through its values. Unless that is
    linear, counts are easier to read. The polynomial's sums are what a saved fit holds.
    """
    algebra = Algebra(model.space, model.parameters)
    terms = algebra.terms(model.log_density)
    if model.is_piecewise or any(term.has(X) for term in terms):
        points = model.support.members(MOST_POINTS)
        probabilities = [at_point(model.density, X, point) for point in points]
        if points and all(map(model.space.sign, probabilities)):
            logs = dict(zip(points, map(algebra.log, probabilities), strict=True))
            if len(points) <= _MOST_INTERPOLATED:
                form = _separated(model, _interpolated(logs, algebra))
                if not prefer_counts or form.statistics == (X,):
                    return form
            return _counted({point: algebra.terms(log) for point, log in logs.items()})
    return _separated(model, terms)


def _separated(model: Model, terms: Terms) -> Form:
    """The form whose statistics are a basis for the coefficients of `terms`."""
    in_x, space = Algebra(model.space, [X]), model.space
    mixed = total({term: terms.pop(term) for term in list(terms) if term.has(X)})
    terms = {term: c if term == 1 else _tidy(c, space) for term, c in terms.items()}
    varying = {term: c for term, c in terms.items() if term != 1}

    def complexity(coefficient: Expr) -> tuple[int, bool]:
        return _statistic(coefficient, space).count_ops(), coefficient.has(sympy.Ne)

    statistics: list[Expr] = []
    for coefficient in sorted(varying.values(), key=complexity):
        if in_x.combination(coefficient, statistics) is None:
            statistics.append(_statistic(coefficient, space))
    weights = {term: in_x.combination(c, statistics) or [] for term, c in varying.items()}
    *natural, constant = (
        total({term: row[i] for term, row in weights.items()}) for i in range(len(statistics) + 1)
    )
    log_base = terms.get(S.One, S.Zero)
    if log_base.has(Indicator) and not log_base.has(sympy.Piecewise):
        parts = (_tidy(part, space) for part in Add.make_args(sympy.expand_mul(log_base)))
        log_base = terms[S.One] = in_x.simplified(Add(*parts))
    bounds = support_bounds(model)
    return Form(terms, tuple(statistics), tuple(natural), -constant, log_base, mixed, bounds)


def _interpolated(logs: dict[Expr, Expr], algebra: Algebra) -> Terms:
    """The terms of Lagrange's polynomial through the log probability at each point."""
    pieces = (
        Mul(*((X - other) / (point - other) for other in logs if other != point)) * log
        for point, log in logs.items()
    )
    return {term: shortest(c) for term, c in algebra.terms(Add(*pieces)).items()}


def _counted(logs: dict[Expr, Terms]) -> Form:
    """The form in counts. Points whose probabilities are proportional share a category."""
    by_kernel, by_constant = defaultdict(list), defaultdict(list)
    for point, terms in logs.items():
        by_constant[terms.pop(S.One, S.Zero)].append(point)
        by_kernel[total(terms)].append(point)
    categories = sorted(map(tuple, by_kernel.values()), key=len)
    *kernels, last = (logs[points[0]] for points in categories)
    statistics = tuple(map(is_among, categories[:-1]))
    contrasts = [collected([kernel, {t: -c for t, c in last.items()}]) for kernel in kernels]
    products = (
        {t: c * u for t, c in contrast.items()}
        for contrast, u in zip(contrasts, statistics, strict=True)
    )
    constants = (c * is_among(p) if len(p) < len(logs) else c for c, p in by_constant.items())
    log_base = Add(*constants)
    terms = collected([*products, last, {S.One: log_base}])
    natural = tuple(map(total, contrasts))
    return Form(terms, statistics, natural, -total(last), log_base, categories=(*categories,))


def is_among(points: Sequence[Expr]) -> Expr:
    """The indicator that x is one of these points."""
    return Indicator(sympy.Or(*(sympy.Eq(X, point) for point in points)))


def _tidy(coefficient: Expr, space: Space) -> Expr:
    """Drop an indicator that changes nothing, and put a square together, as its terms cancel."""
    for indicator in coefficient.atoms(Indicator):
        plain = coefficient.xreplace({indicator: S.One})
        if np.array_equal(space.values(plain), space.values(coefficient), equal_nan=True):
            coefficient = plain
    return shortest(coefficient) if coefficient.is_Add else coefficient


def _statistic(coefficient: Expr, space: Space) -> Expr:
    """A function of x without its constant term, its constant factor and its minus sign."""
    core = coefficient
    for as_sum in (True, False, True):
        core = sympy.factor_terms(core, fraction=False) if core.is_Add and not as_sum else core
        core = core.as_independent(X, as_Add=as_sum)[1]
    if isinstance(core, sympy.log) and not core.args[0].as_numer_denom()[0].has(X):
        return sympy.log(1 / core.args[0])
    return -core if core.is_Add and space.sign(core) < 0 else core


def support_bounds(model: Model) -> tuple[Bound, ...]:
    """Each end of the support that moves, solved for the parameter if there is only one."""
    ends = ((model.support.lower, False), (model.support.upper, True))
    bounds = [Bound(end, above, X) for end, above in ends if end.has(*model.parameters)]
    if len(model.parameters) == 1:
        bounds = [_solved(bound, model.parameters[0], model.space) for bound in bounds]
    if len(bounds) == 2 and bounds[0][:2] == bounds[1][:2]:
        (end, above, first), (_, _, second) = bounds
        both = (sympy.Max if above else sympy.Min)(first, second, evaluate=False)
        return (Bound(end, above, sympy.Abs(second) if above and first == -second else both),)
    return tuple(bounds)


def _solved(bound: Bound, parameter: Symbol, space: Space) -> Bound:
    """The same inequality as one on the parameter, if the end is monotone on the support."""
    if (undo := inverse(bound.end, parameter, space)) is None:
        return bound
    rises = space.direction(bound.end, parameter) > 0
    term = undo.xreplace({PSI: X})
    return bound if space.is_undefined(term) else Bound(parameter, bound.above == rises, term)
