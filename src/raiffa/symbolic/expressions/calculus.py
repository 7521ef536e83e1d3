"""Equations, inverse functions and derivatives, by the rules of a first course.

SymPy's `solve` is slow, and may never end. These follow the structure of a formula once.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import sympy
from sympy import Add, Expr, S, Symbol
from sympy.codegen.cfunctions import log1p

from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.simplification import Terms, antilog, collected, shortest
from raiffa.symbolic.expressions.space import MODERATE, Space

# The argument of an inverse function.
PSI = sympy.Dummy("psi")


def invert(expr: Expr, variable: Symbol, value: Expr) -> Expr | None:
    """Solve expr = value by undoing one operation at a time, taking positive roots."""
    while expr != variable:
        match expr:
            case sympy.Add() | sympy.Mul() if (parts := expr.as_independent(variable))[1] != expr:
                expr, value = parts[1], value - parts[0] if expr.is_Add else value / parts[0]
            case sympy.Add() if all(isinstance(t.as_coeff_Mul()[1], sympy.log) for t in expr.args):
                expr, value = antilog(expr), sympy.exp(value)
            case sympy.Add() | sympy.Mul():
                # A quotient that is linear in one function of the variable, such as θ/(1 − θ).
                linear = _numerator_terms(expr - value, variable)
                if len(linear) != 2:
                    return None
                (first, a), (second, b) = sorted(linear.items(), key=lambda item: item[0] == 1)
                expr, value = first / second, -b / a
                if expr.count(variable) != 1:
                    return None
            case sympy.Pow() if expr.base.has(variable) and expr.exp.has(variable):
                return None
            case sympy.Pow() | sympy.exp() if expr.exp.has(variable):
                logged = value.args[0] if isinstance(value, sympy.exp) else sympy.log(value)
                expr, value = expr.exp, logged / sympy.log(expr.base)
            case sympy.Pow(args=(base, exponent)):
                expr, value = base, sympy.Pow(value, 1 / exponent, evaluate=abs(exponent) == 1)
            case sympy.log(args=(inner,)):
                expr, value = inner, sympy.exp(value)
            case log1p(args=(inner,)):
                expr, value = inner, sympy.exp(value) - 1
            case sympy.Abs(args=(inner,)):
                expr = inner
            case _:
                return None
    return value


def _numerator_terms(expr: Expr, variable: Symbol) -> Terms:
    numerator = sympy.together(expr).as_numer_denom()[0].expand()
    split = (term.as_independent(variable, as_Add=False) for term in Add.make_args(numerator))
    return collected({varying: fixed} for fixed, varying in split)


def roots(expr: Expr, variable: Symbol) -> list[Expr]:
    """The roots of a quotient whose numerator is linear or quadratic in one function of `variable`.

    A quadratic's roots come in both of their forms, since either may be 0/0 where the other is not.
    """
    if (root := invert(expr, variable, S.Zero)) is not None:
        return [] if root.has(variable) else [root]
    terms = _numerator_terms(expr, variable)
    for middle in terms if len(terms) == 3 else ():
        low, high = sorted(
            terms.keys() - {middle}, key=lambda t: (t != 1, sympy.default_sort_key(t))
        )
        if low * high == middle**2:
            common = sympy.gcd_list(list(terms.values()))
            a, b, c = (shortest(sympy.cancel(terms[t] / common)) for t in (high, middle, low))
            root = sympy.sqrt(shortest(b**2 - 4 * a * c))
            found = [(sign * root - b) / (2 * a) for sign in (1, -1)]
            found += [2 * c / (sign * root - b) for sign in (1, -1)]
            solved = (invert(middle / low, variable, each) for each in found)
            return [each for each in solved if each is not None]
    return []


def eliminate(equations: Iterable[tuple[Expr, Symbol]]) -> dict[Symbol, Expr] | None:
    """Solve each equation, expr = 0, for its own unknown in turn, and substitute back."""
    solved: dict[Symbol, Expr] = {}
    for expr, unknown in equations:
        root = invert(expr.xreplace(solved), unknown, S.Zero)
        if root is None or root.has(unknown):
            return None
        solved = {name: known.xreplace({unknown: root}) for name, known in solved.items()}
        solved[unknown] = shortest(root)
    return {name: shortest(root) for name, root in solved.items()}


def inverse(expr: Expr, variable: Symbol, space: Space) -> Expr | None:
    """The function of `PSI` that undoes `expr` over all of the variable's range, if it is found."""
    undo = invert(expr, variable, PSI)
    if undo is None or not undo.has(PSI):
        return None
    wanted = space.points[variable][:MODERATE]
    got = np.asarray(evaluate(undo, {**space.points, PSI: space.values(expr)}))[:MODERATE]
    # Some points are lost where the function saturates, as exp(−exp(x)) does.
    returns = np.isclose(got, wanted, rtol=1e-3, equal_nan=True)
    return undo if space.direction(expr, variable) and returns.mean() > 0.7 else None


class ZetaDerivative(sympy.Function):
    """ZetaDerivative(k, s) is the kth derivative of ζ at s, for which SymPy has no function."""

    def fdiff(self, argindex: int = 2) -> Expr:
        return ZetaDerivative(self.args[0] + 1, self.args[1])


@lru_cache(maxsize=256)
def derivative(expr: Expr, variable: Symbol) -> Expr:
    """The derivative on the real line, where that of |x| is its sign."""
    needs_real = expr.has(sympy.Abs, sympy.sign, sympy.Max, sympy.Min)
    real = {symbol: sympy.Dummy(real=True) for symbol in expr.free_symbols if needs_real}
    slope = (
        expr.replace(sympy.zeta, lambda s: ZetaDerivative(0, s))
        .xreplace(real)
        .diff(real.get(variable, variable))
    )
    slope = slope.replace(ZetaDerivative, lambda k, s: ZetaDerivative(k, s) if k else sympy.zeta(s))
    slope = slope.replace(sympy.Heaviside, lambda z, _: (1 + sympy.sign(z)) / 2)
    return slope.xreplace({dummy: symbol for symbol, dummy in real.items()})
