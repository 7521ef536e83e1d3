"""The numerical counterpart of each SymPy function: on arrays, and inside a table's engine."""

import operator
from collections.abc import Callable
from functools import partial
from threading import Lock

import mpmath
import numpy as np
import sympy
from scipy import special

from raiffa._typing import Floats
from raiffa.errors import InputError
from raiffa.numerics import gamma
from raiffa.numerics.special import log_rising
from raiffa.sufficient import terms
from raiffa.sufficient.expressions import Term

_NUMBERS = (float, np.ndarray, int, np.number)
# mpmath changes its global precision as it works, so one thread at a time may use it.
_MPMATH = Lock()


def _log_gamma(x: Floats) -> Floats:
    return np.asarray(terms.log_gamma(x)) if np.ndim(x) else special.gammaln(x)


def _log_bessel(order: Floats, x: Floats) -> Floats:
    """SciPy's function of any order is many times slower than that of order 0, and ends at 1e9."""
    scaled = special.ive(order, x) if np.any(order) else special.i0e(x)
    return np.asarray(np.log(scaled) + np.abs(x))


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


def _log_gamma_tail(log_tail: Callable[..., Floats], log_x: Floats, shape: Floats) -> Floats:
    """It is NaN at a shape so extreme that the tail's continued fraction would raise an error."""
    return log_tail(log_x, np.where((shape > 1e-10) & (shape < 1e10), shape, np.nan))


def _beta_between(a: Floats, b: Floats, lower: Floats, upper: Floats) -> Floats:
    share = special.betainc(a, b, upper) - special.betainc(a, b, lower)
    return np.asarray(special.beta(a, b) * share)


LOGIC: dict[type, Callable[[Term, Term], Term]] = {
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
    "logaddexp": np.logaddexp,
    "log_rising": log_rising,
    "loggamma_logcdf": partial(_log_gamma_tail, gamma.loggamma_logcdf),
    "loggamma_logsf": partial(_log_gamma_tail, gamma.loggamma_logsf),
    "logbesseli": _log_bessel,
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


def numerical_function(name: str) -> Callable[..., Term]:
    """The function with this name in SymPy, for numbers, arrays or an engine's columns."""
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
