"""SymPy expressions as functions of arrays, or of the rows of a table."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, reduce
from threading import Lock
from typing import TypeAlias

import mpmath
import numpy as np
import sympy
from scipy import special
from sympy import Expr, Symbol
from sympy.logic.boolalg import Boolean

from raiffa._typing import Floats
from raiffa.errors import InputError
from raiffa.sufficient import terms
from raiffa.sufficient.expressions import Condition, Expression, Term
from raiffa.symbolic.expressions.simplification import has_low_powers, rationally
from raiffa.text.symbols import Indicator, numeral_value, variables_of

Values: TypeAlias = Mapping[Symbol, Floats]
# The values may also be the columns of a table.
Compiled: TypeAlias = Callable[[Mapping[Symbol, Term]], Term]

_NUMBERS = (float, np.ndarray, int, np.number)
# mpmath changes its global precision as it works, so one thread at a time may use it.
_MPMATH = Lock()


def _log_gamma(x: Floats) -> Floats:
    return np.asarray(terms.log_gamma(x)) if np.ndim(x) else special.gammaln(x)


def _zeta_derivative(order: float, s: Floats) -> Floats:
    """A derivative of ζ, by Cauchy's formula on a circle that keeps clear of the pole."""
    turns = np.exp(2j * np.pi * np.arange(32) / 32)
    radius = np.minimum((s - 1) / 3, 1.0)
    around = special.zeta(np.expand_dims(s, -1) + np.multiply.outer(radius, turns))
    return (around @ turns**-order).real / 32 * special.gamma(order + 1) / radius**order


def _incomplete(
    quick: Callable[..., Floats], function: Callable[..., mpmath.mpf]
) -> Callable[..., Floats]:
    """An incomplete beta or gamma function: by SciPy, or by mpmath for shapes that SciPy lacks."""

    def at_one_point(*arguments: float) -> float:
        try:
            with _MPMATH:
                return float(function(*arguments)) if max(map(abs, arguments)) < 1e4 else np.nan
        except (ValueError, TypeError, ArithmeticError):
            return np.nan

    slow = np.vectorize(at_one_point, otypes=[float])
    return lambda shape, *rest: (quick if np.all(shape > 0) else slow)(shape, *rest)


def _beta_between(a: Floats, b: Floats, lower: Floats, upper: Floats) -> Floats:
    share = special.betainc(a, b, upper) - special.betainc(a, b, lower)
    return np.asarray(special.beta(a, b) * share)


_LOGIC: dict[type, Callable[[Term, Term], Term]] = {
    sympy.Lt: operator.lt,
    sympy.Le: operator.le,
    sympy.Gt: operator.gt,
    sympy.Ge: operator.ge,
    sympy.Eq: operator.eq,
    sympy.Ne: operator.ne,
    sympy.And: operator.and_,
    sympy.Or: operator.or_,
}
_ON_ARRAYS: dict[str, Callable[..., Term]] = {
    **{f.__name__: f for f in (np.exp, np.expm1, np.log, np.log1p, np.sqrt, np.sign)},
    **{f.__name__: f for f in (np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh)},
    **{name: getattr(special, name) for name in ("gamma", "beta", "erf", "erfc", "zeta")},
    "atan": np.arctan,
    "atan2": np.arctan2,
    "Abs": np.abs,
    "re": np.real,
    "im": np.imag,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mod": np.mod,
    "Pow": np.power,
    "besseli": special.iv,
    "binomial": special.binom,
    "factorial": lambda x: special.gamma(x + 1),
    "loggamma": _log_gamma,
    "logbesseli": lambda order, x: np.log(special.ive(order, x)) + np.abs(x),
    "logerfc": lambda x: np.log(2) + special.log_ndtr(-np.sqrt(2) * x),
    "polygamma": special.polygamma,
    "ZetaDerivative": _zeta_derivative,
    "betainc": _incomplete(_beta_between, mpmath.betainc),
    "lowergamma": lambda shape, x: special.gamma(shape) * special.gammainc(shape, x),
    "uppergamma": _incomplete(
        lambda shape, x: special.gamma(shape) * special.gammaincc(shape, x), mpmath.gammainc
    ),
}
_ON_ROWS: dict[str, Callable[..., Term]] = {
    **{name: getattr(terms, name) for name in ["exp", "log", "log1p", "sqrt", "sin", "cos"]},
    "Abs": terms.absolute,
    "Max": lambda a, b: terms.where(a > b, a, b),
    "Min": lambda a, b: terms.where(a < b, a, b),
    "Pow": operator.pow,
    "expm1": lambda x: terms.where(x * x < 1e-10, x + x * x * (0.5 + x / 6), terms.exp(x) - 1.0),
    "tan": lambda x: terms.sin(x) / terms.cos(x),
    "sinh": lambda x: (terms.exp(x) - terms.exp(-x)) / 2.0,
    "cosh": lambda x: (terms.exp(x) + terms.exp(-x)) / 2.0,
    "tanh": lambda x: 1.0 - 2.0 / (terms.exp(2.0 * x) + 1.0),
    "loggamma": terms.log_gamma,
}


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
    if expr.is_Symbol and numeral_value(expr) is None:
        return operator.itemgetter(expr)
    if type(expr) in _LOGIC:
        return _fold(_LOGIC[type(expr)], expr.args)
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
    name = type(expr).__name__
    return _call(name, *expr.args)


def _choice(condition: Expr, chosen: Expr, other: Expr) -> Compiled:
    holds, first, second = compiled_condition(condition), compiled(chosen), compiled(other)
    return lambda values: terms.where(holds(values), first(values), second(values))


def _function(name: str) -> Callable[..., Term]:
    if name not in _ON_ARRAYS:
        raise InputError(f"the formula leads to {name}(), which cannot be computed")
    on_arrays = _ON_ARRAYS[name]

    def apply(*operands: Term) -> Term:
        if isinstance(operands[0], _NUMBERS) and isinstance(operands[-1], _NUMBERS):
            return on_arrays(*operands)
        if name not in _ON_ROWS:
            raise InputError(f"{name}() cannot be computed inside a table: pass an array")
        return _ON_ROWS[name](*operands)

    return apply


def _call(name: str, first: Expr, *others: Expr) -> Compiled:
    if name in ("Max", "Min"):
        return _fold(_function(name), (first, *others))
    function, operands = _function(name), [compiled(each) for each in (first, *others)]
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
    if not (
        whole.is_Add and any(term.has(sympy.Add) for term in whole.args) and has_low_powers(whole)
    ):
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
    leading, shortfall, log = compiled(a), _call("expm1", b - a), _function("log")
    return lambda values: leading(values) + log(-shortfall(values))
