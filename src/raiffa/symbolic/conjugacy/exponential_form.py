"""A model in exponential family form: log f = Σ φ(θ) u(x) − A(θ) + h(x), as far as it goes."""

from dataclasses import dataclass
from typing import NamedTuple

import sympy
from sympy import Add, Expr, Mul, S

from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import PSI, inverse
from raiffa.symbolic.expressions.simplification import Terms, shortest, total
from raiffa.symbolic.expressions.space import Space

_MOST_TABULATED = 6


class Edge(NamedTuple):
    """Where the support depends on the parameters: `bound` ≥ `term`(x) if `above`, else ≤."""

    bound: Expr
    above: bool
    term: Expr


@dataclass(frozen=True)
class Form:
    """`terms` is the log density as {function of θ: its coefficient, a function of x}.

    The same sum with as few `statistics` as can be has the `natural` parameters for coefficients.
    `mixed` is whatever could not be split into a function of θ times a function of x.
    """

    terms: Terms
    statistics: tuple[Expr, ...]
    natural: tuple[Expr, ...]
    log_normaliser: Expr
    log_base: Expr
    mixed: Expr
    edges: tuple[Edge, ...]


def exponential_form(model: Model) -> Form:
    in_theta, in_x = Algebra(model.space, model.parameters), Algebra(model.space, [X])
    terms = in_theta.terms(model.log_density)
    if any(term.has(X) for term in terms) and (tabulated := _tabulated(model, in_theta)):
        terms = tabulated
    mixed = total({term: terms.pop(term) for term in list(terms) if term.has(X)})
    terms = {term: c if term == 1 else _tidy(c) for term, c in terms.items()}
    moving = {term: c for term, c in terms.items() if term != 1}

    statistics: list[Expr] = []
    for coefficient in sorted(moving.values(), key=lambda c: _core(c, model.space).count_ops()):
        if in_x.combination(coefficient, statistics) is None:
            statistics.append(_core(coefficient, model.space))
    weights = {term: in_x.combination(c, statistics) or [] for term, c in moving.items()}
    *natural, constant = (
        total({term: row[i] for term, row in weights.items()}) for i in range(len(statistics) + 1)
    )
    log_base = terms.get(S.One, S.Zero)
    edges = _edges(model)
    return Form(terms, tuple(statistics), tuple(natural), -constant, log_base, mixed, edges)


def _tabulated(model: Model, algebra: Algebra) -> Terms | None:
    """On a few points, the log density is the polynomial in x through its values at them."""
    support, points = model.support, list(model.support.points)
    if support.step and support.lower.is_Rational and support.upper.is_Rational:
        count = int((support.upper - support.lower) / support.step) + 1
        points = [support.lower + k * support.step for k in range(min(count, _MOST_TABULATED + 1))]
    chances = [model.density.xreplace({X: point}) for point in points]
    if not 0 < len(points) <= _MOST_TABULATED or not all(map(model.space.sign, chances)):
        return None
    pieces = (
        Mul(*((X - other) / (point - other) for other in points if other != point))
        * algebra.log(chance)
        for point, chance in zip(points, chances, strict=True)
    )
    return {term: shortest(c) for term, c in algebra.terms(Add(*pieces)).items()}


def _tidy(coefficient: Expr) -> Expr:
    """A multiplied-out square is put together again, since its terms would cancel."""
    return shortest(coefficient) if coefficient.is_Add else coefficient


def _core(coefficient: Expr, space: Space) -> Expr:
    """A function of x without its constant term, its constant factor and its minus sign."""
    core = coefficient
    for as_sum in (True, False, True):
        core = sympy.factor_terms(core, fraction=False) if core.is_Add and not as_sum else core
        core = core.as_independent(X, as_Add=as_sum)[1]
    if isinstance(core, sympy.log) and not core.args[0].as_numer_denom()[0].has(X):
        return sympy.log(1 / core.args[0])
    return -core if core.is_Add and space.sign(core) < 0 else core


def _edges(model: Model) -> tuple[Edge, ...]:
    """Each end of the support that moves, solved for the parameter if there is only one."""
    ends = ((model.support.lower, False), (model.support.upper, True))
    edges = [Edge(end, above, X) for end, above in ends if end.has(*model.parameters)]
    if len(model.parameters) == 1:
        edges = [_solved(edge, model.parameters[0], model.space) for edge in edges]
    if len(edges) == 2 and edges[0][:2] == edges[1][:2]:
        (bound, above, first), (_, _, second) = edges
        both = (sympy.Max if above else sympy.Min)(first, second, evaluate=False)
        return (Edge(bound, above, sympy.Abs(second) if above and first == -second else both),)
    return tuple(edges)


def _solved(edge: Edge, parameter: Expr, space: Space) -> Edge:
    """The same inequality as one on the parameter, if the bound is monotone on the support."""
    if (undo := inverse(edge.bound, parameter, space)) is None:
        return edge
    rises = space.direction(edge.bound, parameter) > 0
    term = undo.xreplace({PSI: X})
    return edge if space.is_undefined(term) else Edge(parameter, edge.above == rises, term)
