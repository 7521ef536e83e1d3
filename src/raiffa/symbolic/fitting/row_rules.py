"""The rules that rows must keep, from the sets that they are said to lie in."""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import NamedTuple, TypeAlias

import sympy
from sympy import Expr, Symbol

from raiffa.sufficient.terms import Condition, Term, absolute, floor
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.expressions.evaluation import compiled, compiled_condition, value
from raiffa.symbolic.fitting.threshold import threshold
from raiffa.symbolic.typesetting.notation import TEXT
from raiffa.text.sets import Set
from raiffa.text.symbols import Indicator, variables_of

_Test: TypeAlias = Callable[[Mapping[Symbol, Term]], Condition]

_LARGEST_LOG = sympy.Integer(650)


class Requirement(NamedTuple):
    """What the values of `name` must be, in words and as a test of a row's values."""

    name: Symbol
    wording: str
    holds: _Test


def requirements(analysis: Analysis) -> Iterator[Requirement]:
    """Each constant and x must lie in its set, and x must be possible for some parameter."""
    model = analysis.model
    for name in (*model.constants, X):
        where = model.space.sets[name]
        for test in _membership(name, where, set(model.parameters)):
            yield Requirement(name, f"in {TEXT.write(where)}", test)
    for theta, above, term in analysis.form.bounds:
        if theta not in model.parameters:
            continue
        where = model.space.sets[theta]
        end = where.upper if above else where.lower
        if not (end.is_infinite or end.has(*model.parameters)):
            is_closed = where.closed[above] and model.support.is_discrete
            order = (operator.lt, operator.le) if above else (operator.gt, operator.ge)
            test = _comparison(order[is_closed], term, end)
            yield Requirement(X, f"possible for some {theta}", test)
    for log in analysis.form.log_base.atoms(sympy.log):
        if isinstance(log.args[0], Indicator):
            test = compiled_condition(log.args[0].args[0])
            yield Requirement(X, "where the density is not 0", test)


def overflow_requirements(analysis: Analysis) -> Iterator[Requirement]:
    """What x must satisfy for the sufficient statistics to be finite."""
    terms = analysis.form.statistics
    if isinstance(analysis, ConjugateAnalysis) and not threshold(analysis):
        terms = analysis.match.exponents
    for term in terms:
        for power in (f for f in sympy.Mul.make_args(term) if isinstance(f, sympy.exp)):
            test = _comparison(operator.lt, sympy.Abs(power.exp, evaluate=False), _LARGEST_LOG)
            yield Requirement(X, f"so near 0 that a double holds {TEXT.write(power)}", test)


def _membership(name: Symbol, where: Set, unknown: set[Symbol]) -> Iterator[_Test]:
    """Tests that a value is in a set. The kernel sees to an end that is an `unknown` parameter."""
    if points := [value(point) for point in where.points]:
        yield lambda values: reduce(operator.or_, [values[name] == point for point in points])
        return
    orders = (operator.gt, operator.ge), (operator.lt, operator.le)
    for end, is_closed, order in zip(where.ends, where.closed, orders, strict=True):
        if not (end.is_infinite or variables_of(end) & unknown):
            yield _comparison(order[is_closed], name, end)
    if where.step == 1 and where.origin.is_Integer:
        yield lambda values: floor(values[name]) == values[name]
    elif where.step and not variables_of(where.origin) & unknown:
        steps = compiled((name - where.origin) / where.step)
        yield lambda values: absolute(steps(values) - floor(steps(values) + 0.5)) < 1e-9


def _comparison(order: Callable[[Term, Term], Condition], left: Expr, right: Expr) -> _Test:
    first, second = compiled(left), compiled(right)
    return lambda values: order(first(values), second(values))
