"""SymPy expressions as functions of arrays, or of the rows of a table."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, reduce
from typing import TypeAlias

import numpy as np
import sympy
from sympy import Expr, Symbol
from sympy.logic.boolalg import Boolean

from raiffa._typing import Floats
from raiffa.sufficient import terms
from raiffa.sufficient.expressions import Condition, Expression, Term
from raiffa.symbolic.expressions.functions import LOGIC, numerical_function
from raiffa.symbolic.expressions.simplification import has_low_powers, rationally
from raiffa.text.symbols import Indicator, numeral_value, variables_of

Values: TypeAlias = Mapping[Symbol, Floats]
# The values may also be the columns of a table.
Compiled: TypeAlias = Callable[[Mapping[Symbol, Term]], Term]


def evaluate(expr: Expr, values: Values) -> Floats:
    """The value of `expr`: inf or NaN where it has none, and never a warning."""
    with np.errstate(all="ignore"):
        found = compiled(expr)(values)
    assert not isinstance(found, Expression)
    return found


def value(expr: Expr, values: Values | None = None) -> float:
    """The value of `expr` at one point."""
    return float(evaluate(expr, values or {}))


@lru_cache(maxsize=4096)
def compiled(expr: Expr) -> Compiled:
    """`expr` as a function of its symbols' values: floats, arrays or an engine's columns.

    Logarithms are taken without forming what would overflow or round to 1.
    """
    function = _compile(expr)
    if variables_of(expr):
        return function
    with np.errstate(all="ignore"):
        constant = (float if isinstance(expr, Expr) else bool)(np.asarray(function({})))
    return lambda values: constant


def compiled_condition(condition: Boolean) -> Callable[[Mapping[Symbol, Term]], Condition]:
    """A comparison, or several joined by and or or, as a function of its symbols' values."""
    formula = compiled(condition)

    def holds(values: Mapping[Symbol, Term]) -> Condition:
        found = formula(values)
        return found if isinstance(found, np.ndarray | Expression) else bool(found)

    return holds


def _compile(expr: Expr) -> Compiled:
    """A function of the symbols' values that follows the tree of `expr`."""
    if expr.is_Symbol and numeral_value(expr) is None:
        return operator.itemgetter(expr)
    if type(expr) in LOGIC:
        return _fold(LOGIC[type(expr)], expr.args)
    if isinstance(expr, sympy.Piecewise):
        (chosen, condition), *rest = expr.args
        return _choice(condition, chosen, sympy.Piecewise(*rest) if rest else sympy.nan)
    for factor in sympy.Mul.make_args(expr):
        if isinstance(factor, Indicator):
            # The other factors may have no value where the condition fails.
            return _choice(factor.args[0], expr.xreplace({factor: sympy.S.One}), sympy.S.Zero)
    if not expr.args:
        number = numeral_value(expr) or (float(expr) if expr.is_extended_real else np.nan)
        return lambda values: number
    if expr.is_Add:
        return _exponential_less_one(expr) or _sum(*_gathered(expr))
    if expr.is_Mul:
        return _fold(operator.mul, _gathered(expr))
    if expr.is_Pow:
        return _power(*expr.args)
    if isinstance(expr, sympy.log):
        return _log(expr.args[0])
    return _call(type(expr).__name__, *expr.args)


def _choice(condition: Expr, chosen: Expr, other: Expr) -> Compiled:
    holds, first, second = compiled_condition(condition), compiled(chosen), compiled(other)
    return lambda values: terms.where(holds(values), first(values), second(values))


def _call(name: str, first: Expr, *others: Expr) -> Compiled:
    if name in ("Max", "Min"):
        return _fold(numerical_function(name), (first, *others))
    function, operands = numerical_function(name), [compiled(each) for each in (first, *others)]
    return lambda values: function(*[operand(values) for operand in operands])


def _fold(function: Callable[[Term, Term], Term], arguments: Sequence[Expr]) -> Compiled:
    return reduce(partial(_pair, function), map(compiled, arguments))


def _pair(function: Callable[[Term, Term], Term], left: Compiled, right: Compiled) -> Compiled:
    return lambda values: function(left(values), right(values))


def _sum(first: Expr, *others: Expr) -> Compiled:
    """SymPy holds a − b as a + (−1) b, which would take one more pass over the rows."""
    total = compiled(first)
    for term in others:
        is_minus = term.as_coeff_Mul()[0] == -1
        operation, operand = (operator.sub, -term) if is_minus else (operator.add, term)
        total = _pair(operation, total, compiled(operand))
    return total


def _exponential_less_one(total: Expr) -> Compiled | None:
    """c (b^u − 1) by expm1, if the sum has that form."""
    constant, rest = total.as_coeff_Add()
    base, exponent = (-rest / constant).as_base_exp() if constant else (None, sympy.S.One)
    if not variables_of(exponent) or variables_of(base):
        return None
    size, change = -float(constant), _call("expm1", exponent * sympy.log(base))
    return lambda values: size * change(values)


def _gathered(expr: Expr) -> list[Expr]:
    """The arguments of a sum or a product, with the constant ones made into one, which is first."""
    varying = [part for part in expr.args if variables_of(part)]
    constants = [part for part in expr.args if part not in varying]
    return [expr.func(*constants), *varying] if constants and varying else list(expr.args)


def _power(base: Expr, exponent: Expr) -> Compiled:
    """NumPy's general power is many times slower than a product, a root or a reciprocal."""
    inner = compiled(base)
    if exponent in (2, 3, 4):
        count = int(exponent)
        return lambda values: reduce(operator.mul, [inner(values)] * count)
    if exponent == sympy.S.Half:
        return _call("sqrt", base)
    if exponent.is_Rational and exponent < 0:
        divisor = compiled(base**-exponent)
        return lambda values: _reciprocal(divisor(values))
    return _call("Pow", base, exponent)


def _reciprocal(x: Term) -> Term:
    return np.divide(1.0, x) if terms.is_constant(x) else 1.0 / x


def _log(argument: Expr) -> Compiled:
    """log(argument), by a form that neither overflows nor cancels, where there is one."""

    def log_gamma(z: Expr) -> Expr:
        return sympy.log(sympy.gamma(z, evaluate=False), evaluate=False)

    match argument:
        case sympy.gamma() | sympy.besseli() | sympy.erfc():
            return _call(f"log{type(argument).__name__}", *argument.args)
        case sympy.Piecewise():
            logs = ((sympy.log(f, evaluate=False), condition) for f, condition in argument.args)
            return compiled(sympy.Piecewise(*logs))
        case sympy.factorial(args=(n,)):
            return compiled(log_gamma(n + 1))
        case sympy.binomial(args=(n, k)):
            return compiled(log_gamma(n + 1) - log_gamma(k + 1) - log_gamma(n - k + 1))
        case sympy.beta(args=(a, b)):
            return compiled(log_gamma(a) + log_gamma(b) - log_gamma(a + b))
        case sympy.Add() if argument.has(sympy.erf, sympy.erfc):
            if (split := argument.primitive())[0] != 1:
                return compiled(sympy.log(split[0]) + sympy.log(split[1]))
            [*_, z] = (function.args[0] for function in argument.atoms(sympy.erf, sympy.erfc))
            for sign in (1, -1):
                if argument in (1 - sign * sympy.erf(z), 1 - sign + sign * sympy.erfc(z)):
                    return _call("logerfc", sign * z)
        case sympy.cosh() | sympy.sinh():
            return _log(argument.rewrite(sympy.exp))
        case sympy.Add(args=(first, second)) if argument.has(sympy.exp):
            if exact := _log_of_exponentials(first, second):
                return exact
    if argument.is_Add and sympy.S.One in argument.args:
        return _log_of_one_plus(argument - 1)
    return _call("log", argument)


def _log_of_one_plus(part: Expr) -> Compiled:
    """Where 1 + part cancels, as 1 − 1/(1 + x) does near 0, it is taken over one denominator."""
    near_one, whole = _call("log1p", part), 1 + part.rewrite(sympy.cosh, sympy.tanh, sympy.exp)
    may_cancel = whole.is_Add and any(term.has(sympy.Add) for term in whole.args)
    if not (may_cancel and has_low_powers(whole)):
        return near_one
    small, near_zero = compiled(part), _call("log", rationally(sympy.factor, whole))
    return lambda values: terms.where(small(values) > -0.5, near_one(values), near_zero(values))


def _log_of_exponentials(*summands: Expr) -> Compiled | None:
    """log(p e^a + q e^b), if the summands have that form with numbers p and q."""
    (p, first), (q, second) = sorted((s.as_coeff_Mul() for s in summands), key=lambda s: -s[0])
    if p < 0 or not all(f == 1 or isinstance(f, sympy.exp) for f in (first, second)):
        return None
    a, b = (sympy.log(abs(c)) + (f.args[0] if f.args else 0) for c, f in ((p, first), (q, second)))
    if q > 0:
        gap = sympy.Abs(a - b, evaluate=False)
        larger = compiled(sympy.Max(a, b, evaluate=False))
        rest = _call("log1p", sympy.exp(-gap, evaluate=False))
        return lambda values: larger(values) + rest(values)
    leading, shortfall, log = compiled(a), _call("expm1", b - a), numerical_function("log")
    return lambda values: leading(values) + log(-shortfall(values))
