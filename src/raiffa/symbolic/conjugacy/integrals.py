"""Integrals and sums in closed form: by a named kernel, by an antiderivative, or term by term.

SymPy's `integrate` finds more, but takes seconds and may never end.
"""

from collections.abc import Sequence

import sympy
from sympy import Add, Expr, Symbol

from raiffa.symbolic.conjugacy.recognition import named_density
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.antiderivatives import ClosedForm, antiderivative
from raiffa.symbolic.expressions.piecewise import at_point, smooth_pieces
from raiffa.symbolic.expressions.simplification import (
    as_gammas,
    cancelled,
    factored,
    has_low_powers,
    merged,
    shortest,
)
from raiffa.symbolic.expressions.space import Space
from raiffa.text.sets import Set

MOST_POINTS = 64
_MOST_TERMS = 8
_U = sympy.Dummy("u")


def closed_integral(
    integrand: Expr, variable: Symbol, where: Set, space: Space, *, parent: Set | None = None
) -> ClosedForm | None:
    """The integral over a set, or the sum if that is discrete, if a closed form is found.

    A kernel that has a name on the wider `parent` set gives an incomplete beta or gamma function.
    """
    integrand, space = integrand.xreplace({variable: _U}), space.including({_U: where})
    if where.is_discrete:
        return _closed_sum(integrand, where)
    parts = []
    for part, formula in smooth_pieces(integrand, _U, space) or []:
        if formula != 0:
            within = space if part.ends == where.ends else space.including({_U: part})
            found = _of_product(formula, within) or _of_truncated(formula, within, parent)
            parts.append(found or _term_by_term(formula, within))
    return _added(parts)


def diverges(found: ClosedForm, space: Space) -> bool:
    """Whether one of the conditions for an integral to be finite never holds."""
    return any(not (space.values(expr) > 0).any() for expr in found.positive)


def tidied(product: Expr, space: Space) -> Expr:
    """A product with its powers collected, and its beta and gamma functions cancelled."""
    algebra = Algebra(space, space.sets)
    sign, product = space.sign(product), sympy.powsimp(merged(as_gammas(product)), combine="exp")
    if not sign or product.has(sympy.Piecewise):
        return product
    forms = product, sign * merged(algebra.product(product))
    return space.with_positive_factors(min(map(factored, forms), key=sympy.count_ops))


def _added(parts: Sequence[ClosedForm | None]) -> ClosedForm | None:
    """The sum of some integrals, if each has a closed form."""
    found = [part for part in parts if part is not None]
    if not found or len(found) < len(parts):
        return None
    positive = dict.fromkeys(shortest(expr) for part in found for expr in part.positive)
    return ClosedForm(shortest(Add(*(part.value for part in found))), tuple(positive))


def _of_product(integrand: Expr, space: Space) -> ClosedForm | None:
    """The integral of one term: a polynomial, a named kernel, or one with an antiderivative."""
    where, log_integrand = space.sets[_U], Algebra(space, [_U]).log(integrand)
    if _is_bounded_polynomial(integrand, where):
        primitive = integrand.as_poly(_U).integrate().as_expr()
        return ClosedForm(primitive.subs(_U, where.upper) - primitive.subs(_U, where.lower))
    if not (sign := space.sign(integrand)):
        return None
    if match := named_density(log_integrand, _U, space):
        found = ClosedForm(sign * match.integral, match.positive)
    elif primitive := antiderivative(integrand, _U, space):
        found = primitive.between(where.lower, where.upper, space)
    else:
        return None
    return found if diverges(found, space) else found._replace(value=tidied(found.value, space))


def _of_truncated(integrand: Expr, space: Space, parent: Set | None) -> ClosedForm | None:
    """The integral of a kernel that is named on `parent`, over part of that set."""
    if parent is None or space.sign(integrand) <= 0:
        return None
    whole = space.including({_U: parent})
    match = named_density(Algebra(space, [_U]).log(integrand), _U, whole)
    if match is None or match.family.truncated is None:
        return None
    [new] = match.variables
    ends = [space.limit(new, _U, end) for end in space.sets[_U].ends][:: whole.direction(new, _U)]
    value, positive = match.family.truncated(*ends, *match.member)
    return ClosedForm(sympy.exp(match.rest) * value, positive)


def _term_by_term(integrand: Expr, space: Space) -> ClosedForm | None:
    """The integral of a short sum. If a term diverges, the sum may not, so nothing is claimed."""
    terms = Algebra(space, [_U]).terms(integrand)
    if not 1 < len(terms) <= _MOST_TERMS:
        return None
    parts = []
    for term, coefficient in terms.items():
        if (found := _of_product(term, space)) is None or diverges(found, space):
            return None
        parts.append(found._replace(value=coefficient * found.value))
    return _added(parts)


def _closed_sum(term: Expr, where: Set) -> ClosedForm | None:
    """Over a few points; or of a polynomial, by Faulhaber's formula."""
    if points := where.members(MOST_POINTS):
        total = Add(*(at_point(term, _U, point) for point in points))
        return ClosedForm(min(shortest(total), _without_binomials(total), key=sympy.count_ops))
    if where.step == 1 and _is_bounded_polynomial(term, where):
        return ClosedForm(shortest(sympy.summation(term, (_U, *where.ends))))
    return None


def _without_binomials(total: Expr) -> Expr:
    """A sum with each C(N, k) of a small k as a polynomial, so that the terms can cancel."""
    small = (b for b in total.atoms(sympy.binomial) if b.args[1] in range(_MOST_TERMS + 1))
    polynomials = {binomial: sympy.expand_func(binomial) for binomial in small}
    return cancelled(total.xreplace(polynomials)) if polynomials else shortest(total)


def _is_bounded_polynomial(expr: Expr, where: Set) -> bool:
    is_bounded = not any(end.is_infinite for end in where.ends)
    return is_bounded and bool(expr.is_polynomial(_U)) and has_low_powers(expr)


def unevaluated(integrand: Expr, variable: Symbol, where: Set) -> Expr:
    """The integral or the sum over a set, as SymPy writes one that it has not worked out."""
    if where.points:
        return Add(*(at_point(integrand, variable, point) for point in where.points))
    if where.step is None:
        return sympy.Integral(integrand, (variable, *where.ends))
    if where.step == 1:
        return sympy.Sum(integrand, (variable, *where.ends))
    steps = (
        (end - where.origin) / where.step if not end.is_infinite else end for end in where.ends
    )
    term = integrand.xreplace({variable: where.origin + where.step * variable})
    return sympy.Sum(term, (variable, *steps))
