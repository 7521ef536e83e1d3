"""Rewritings that keep a formula's value and make it shorter to read."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TypeAlias

import sympy
from sympy import Add, Expr, Mul, S

# A sum, as {term: coefficient}. The constant part is the coefficient of the term 1.
Terms: TypeAlias = dict[Expr, Expr]

HIGHEST_POWER = 8


def total(terms: Terms) -> Expr:
    """The sum as one expression."""
    return Add(*(term * coefficient for term, coefficient in terms.items()))


def antilog(expr: Expr) -> Expr:
    """exp(expr), written as a product of powers."""

    def split(term: Expr) -> Terms:
        logs = [factor for factor in Mul.make_args(term) if isinstance(factor, sympy.log)]
        return {logs[0].args[0]: term / logs[0]} if len(logs) == 1 else {S.Exp1: term}

    powers = collected(map(split, Add.make_args(expr)))
    rest = shortest(powers.pop(S.Exp1, S.Zero))
    return Mul(*(base**exponent for base, exponent in powers.items()), sympy.exp(rest))


@lru_cache(maxsize=1024)
def shortest(expr: Expr) -> Expr:
    """`expr` as it is, multiplied out or factored, whichever is the shortest."""
    if not expr.has(Add) or not has_low_powers(expr):
        return expr
    return rationally(lambda e: min(e, e.expand(), sympy.factor(e), key=_length), expr)


def factored(expr: Expr) -> Expr:
    """`expr` as one fraction in factors, if that is as short or avoids nested fractions."""
    short = shortest(expr)
    if short.is_Atom or not has_low_powers(short):
        return short
    product = cancelled(short)
    sums = (part for part in short.atoms(Add) if part != short)
    is_nested = any(term.as_numer_denom()[1].free_symbols for part in sums for term in part.args)
    return product if is_nested or _length(product) <= _length(short) else short


def cancelled(expr: Expr) -> Expr:
    """`expr` as one fraction in factors, where exp(−u) and exp(2u) count as powers of exp(u)."""
    bases: dict[Expr, sympy.Dummy] = defaultdict(sympy.Dummy)
    multiples = {part: part.exp.as_coeff_Mul() for part in sorted(expr.atoms(sympy.exp), key=str)}
    powers = {
        part: bases[sympy.exp(u)] ** k
        for part, (k, u) in multiples.items()
        if k.is_Integer and abs(k) <= HIGHEST_POWER
    }
    product = rationally(sympy.factor, expr.xreplace(powers))
    return product.xreplace({dummy: base for base, dummy in bases.items()})


def as_gammas(expr: Expr) -> Expr:
    """`expr` with each beta function written in gamma functions, which can then cancel."""
    return expr.replace(
        sympy.beta, lambda a, b: sympy.gamma(a) * sympy.gamma(b) / sympy.gamma(a + b)
    )


def merged(product: Expr) -> Expr:
    """A product with one exponential, one root, and ratios such as Γ(a + 1)/Γ(a) cancelled."""
    gammas = sorted(product.atoms(sympy.gamma), key=lambda g: g.args[0].as_coeff_Add()[0])
    for i, high in enumerate(gammas):
        for low in gammas[:i]:
            if (gap := high.args[0] - low.args[0]) in range(1, HIGHEST_POWER):
                rising = Mul(*(low.args[0] + k for k in range(gap)))
                product = product.xreplace({high: low * rising})
                break
    factors = Mul.make_args(product)
    exponentials = [f for f in factors if isinstance(f, sympy.exp)]
    roots = [f for f in factors if f.is_Pow and abs(f.exp) == S.Half and f.free_symbols]
    square = sympy.factor(Mul(*(root**2 for root in roots))).as_numer_denom()
    return Mul(
        *(factor for factor in factors if factor not in exponentials + roots),
        sympy.sqrt(square[0]) / sympy.sqrt(square[1]),
        sympy.exp(shortest(Add(*(factor.exp for factor in exponentials)))),
    )


def rationally(operation: Callable[[Expr], Expr], expr: Expr) -> Expr:
    """Apply an operation on rational functions, which is kept from looking inside any other."""
    parts = expr.atoms(sympy.Function, sympy.Pow, sympy.Max, sympy.Min)
    opaque = (part for part in parts if not (part.is_Pow and part.exp.is_Integer))
    hidden = {part: sympy.Dummy() for part in sorted(opaque, key=sympy.default_sort_key)}
    return operation(expr.xreplace(hidden)).xreplace({v: k for k, v in hidden.items()})


def has_low_powers(expr: Expr) -> bool:
    """Whether the powers in `expr` are low enough to multiply out or to factor."""
    powers = (part.exp for part in expr.atoms(sympy.Pow) if part.exp.is_Number)
    return all(abs(power) <= HIGHEST_POWER for power in powers)


def _length(expr: Expr) -> int:
    """The number of symbols and of integers other than ±1."""
    atoms = [part for part in sympy.preorder_traversal(expr) if part.is_Atom]
    return sum((abs(a.p) != 1) + (a.q != 1) if a.is_Rational else 1 for a in atoms)


def collected(summands: Iterable[Terms]) -> Terms:
    """Several sums as one."""
    result: Terms = {}
    for terms in summands:
        for term, coefficient in terms.items():
            result[term] = result.get(term, S.Zero) + coefficient
    return {term: coefficient for term, coefficient in result.items() if coefficient != 0}
