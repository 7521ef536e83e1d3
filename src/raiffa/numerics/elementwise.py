"""Choosing between formulas element by element, so that a rule serves floats and arrays alike.

On floats each of these is a plain `if`. On arrays a formula is run only on the rows that need it.
"""

from collections.abc import Callable, Iterable
from math import prod
from typing import cast

import numpy as np

from raiffa._typing import Array, Flags, Floats

Formula = Callable[..., Floats]

# Up to this length, a call of a ufunc costs more than its arithmetic.
_SHORT = 1000

quiet = np.errstate(all="ignore")  # For use as a decorator, which is safe to nest.

# The builtin, which keeps a float a float, with a type that checkers cannot infer for a union.
absolute = cast("Callable[[Floats], Floats]", abs)


def everywhere(flags: Flags) -> bool:
    """Whether a flag, or every flag of an array, is set: `np.all` without its overhead."""
    return bool(np.count_nonzero(flags) == flags.size if isinstance(flags, np.ndarray) else flags)


def anywhere(flags: Flags | Floats) -> bool:
    """Whether a flag or a number, or any in an array, is set or other than 0."""
    return bool(np.count_nonzero(flags) if isinstance(flags, np.ndarray) else flags)


def apply_to_each(formula: Formula, *values: Floats) -> Iterable[Floats]:
    """The formula of each value. Short arrays of one shape are stacked, and share one call."""
    shapes = {getattr(value, "shape", ()) for value in values}
    if len(shapes) == 1 and () not in shapes and np.size(values[0]) <= _SHORT:
        return np.asarray(formula(np.array(values, dtype=float)))
    return map(formula, values)


def repeated(array: Floats, shape: tuple[int, ...]) -> Array:
    """`np.broadcast_to`, except that a short result is a copy, which is quicker than a view."""
    return np.full(shape, array) if prod(shape) <= _SHORT else np.broadcast_to(array, shape)


def select(condition: Flags, if_true: Floats, if_false: Floats) -> Floats:
    """`np.where`, but quick on floats, which stay floats."""
    if np.ndarray in (type(condition), type(if_true), type(if_false)):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def patch(value: Floats, where: Flags, formula: Formula, *args: Floats) -> Floats:
    """`value`, with `formula(*args)` written over it in place where the mask holds.

    The formula is given only those entries of its arguments, and is not called if there are none.
    """
    if not isinstance(where, np.ndarray):
        return formula(*args) if where else value
    if np.count_nonzero(where):
        assert isinstance(value, np.ndarray)
        if where.shape != value.shape[value.ndim - where.ndim :]:
            where = repeated(where, value.shape)
        value[_masked_axes(value, where)] = formula(*(_masked(arg, where) for arg in args))
    return value


def branch(condition: Flags, if_true: Formula, if_false: Formula, *args: Floats) -> Floats:
    """`if_true(*args)` where the condition holds, and `if_false(*args)` elsewhere."""
    if not isinstance(condition, np.ndarray):
        return if_true(*args) if condition else if_false(*args)
    held = np.count_nonzero(condition)
    if held in (0, condition.size):
        return if_true(*args) if held else if_false(*args)
    value = np.empty(np.broadcast(condition, *args).shape)
    for where, formula in (condition, if_true), (~condition, if_false):
        if where.ndim == value.ndim and where.size == len(where):
            # Whole rows: parameters that broadcast along them stay small.
            rows = where.ravel().nonzero()[0]
            value[rows] = formula(*(_whole_rows(arg, rows, value.ndim) for arg in args))
        else:
            patch(value, where, formula, *args)
    return value


def _whole_rows(arg: Floats, rows: Array, ndim: int) -> Floats:
    """Those rows of an argument, unless it broadcasts along the first axis."""
    varies = isinstance(arg, np.ndarray) and arg.ndim == ndim and len(arg) > 1
    return np.asarray(arg)[rows] if varies else arg


def _masked(arg: Floats, where: Array) -> Floats:
    """The flagged entries of an argument, whose last axes broadcast with the mask's.

    Its leading axes are kept, so a parameter that is shared along them is not repeated.
    """
    if not isinstance(arg, np.ndarray):
        return arg
    shape = arg.shape[: max(arg.ndim - where.ndim, 0)] + where.shape
    spread = arg if arg.shape == shape else repeated(arg, shape)
    return spread[_masked_axes(spread, where)]


def _masked_axes(array: Array, where: Array) -> tuple[slice | Array, ...]:
    """The index that applies a mask to the last axes of an array."""
    return (slice(None),) * (array.ndim - where.ndim) + (where,)
