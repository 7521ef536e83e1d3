"""Inverse functions and derivatives, by the rules of a first course."""

import numpy as np
import sympy
from sympy import Add, Expr

from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.simplification import antilog, collected
from raiffa.symbolic.expressions.space import MODERATE, Space

# The argument of an inverse function.
PSI = sympy.Dummy("psi")


def invert(expr: Expr, variable: Expr, value: Expr) -> Expr | None:
    """Solve expr = value by undoing one operation at a time, taking positive roots."""
    while expr != variable:
        match expr:
            case sympy.Add() | sympy.Mul() if (parts := expr.as_independent(variable))[1] != expr:
                expr, value = parts[1], value - parts[0] if expr.is_Add else value / parts[0]
            case sympy.Add() if all(isinstance(t.as_coeff_Mul()[1], sympy.log) for t in expr.args):
                expr, value = antilog(expr), sympy.exp(value)
            case sympy.Add() | sympy.Mul():
                # A quotient that is linear in one function of the variable, such as θ/(1 − θ).
                numerator = sympy.together(expr - value).as_numer_denom()[0].expand()
                split = (t.as_independent(variable, as_Add=False) for t in Add.make_args(numerator))
                linear = collected({moving: fixed} for fixed, moving in split)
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
            case sympy.Abs(args=(inner,)):
                expr = inner
            case _:
                return None
    return value


def inverse(expr: Expr, variable: Expr, space: Space) -> Expr | None:
    """The function of `PSI` that undoes `expr` over all of the variable's range, if it is found."""
    undo = invert(expr, variable, PSI)
    if undo is None or not undo.has(PSI):
        return None
    wanted = space.points[variable][:MODERATE]
    got = evaluate(undo, {**space.points, PSI: space.values(expr)})[:MODERATE]
    # Some points are lost where the function saturates, as exp(−exp(x)) does.
    returns = np.isclose(got, wanted, rtol=1e-3, equal_nan=True)
    return undo if space.direction(expr, variable) and returns.mean() > 0.7 else None


class ZetaSlope(sympy.Function):  # type: ignore[misc]
    """ZetaSlope(k, s) is the kth derivative of ζ at s, for which SymPy has no function."""

    def fdiff(self, argindex: int = 2) -> Expr:
        return ZetaSlope(self.args[0] + 1, self.args[1])


def derivative(expr: Expr, variable: Expr) -> Expr:
    """The derivative on the real line, where that of |x| is its sign."""
    real = {symbol: sympy.Dummy(real=True) for symbol in expr.free_symbols | {variable}}
    slope = expr.replace(sympy.zeta, lambda s: ZetaSlope(0, s)).xreplace(real).diff(real[variable])
    slope = slope.replace(ZetaSlope, lambda k, s: ZetaSlope(k, s) if k else sympy.zeta(s))
    return slope.xreplace({dummy: symbol for symbol, dummy in real.items()})
