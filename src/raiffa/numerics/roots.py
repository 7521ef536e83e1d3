"""Roots of many monotone functions at once, each step spent on the unconverged rows only."""

from collections.abc import Callable, Sequence

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import AccuracyError
from raiffa.numerics.elementwise import anywhere, everywhere, quiet

_MAX_STEPS = 200
_LARGEST = np.finfo(float).max


@quiet
def solve(
    function: Callable[..., Sequence[Array]],
    start: Floats,
    lower: Floats = -np.inf,
    upper: Floats = np.inf,
    *,
    args: Sequence[Floats | Array] = (),
    scale: Floats = 1.0,
    tolerance: float = 1e-13,
) -> Floats:
    """Where a function rises through zero, between `lower` and `upper`.

    `function(x, *args)` is given the unconverged rows of `x` and of each argument, flattened, and
    returns `(value, slope)` for Newton's method or `(value, slope, curvature)` for Halley's. To
    reach rows of something that is not an array, pass `np.arange(size)` as an argument.

    A step that leaves the bracket or gains too little gives way to bisection, so only the sign of
    the value must be right: negative below the root and positive above it. With no such change
    the answer is the end that the function points to, and with a NaN value it is NaN.

    `scale` is the distance over which the function curves. It sets the first stride towards an
    infinite end, and a row is done when its step is within `tolerance * scale`, or rounding.
    The error left by a Newton step is about its square, and by a Halley step its cube, so with
    exact derivatives a loose tolerance saves a call. Bisection always goes on to 1e-13.

    >>> solve(lambda x, c: (x**3 - c, 3 * x**2), 1.0, args=[np.array([8.0, -27.0])])
    array([ 2., -3.])
    """
    shape, (x, lower, upper, scale, *args) = _flatten(start, lower, upper, scale, *args)
    x = np.minimum(np.maximum(x, lower), upper, dtype=float)
    roots, rows = np.empty(x.size), np.arange(x.size)
    last = before_last = np.full(x.size, np.inf)
    for _ in range(_MAX_STEPS):
        value, slope, *curvature = function(x, *args)
        lower, upper = np.where(value < 0, x, lower), np.where(value > 0, x, upper)
        step = np.where(value == 0, 0.0, value / slope)
        if curvature:
            step /= (1 - 0.5 * step * curvature[0] / slope).clip(0.5, 2.0)
        new = x - step
        trusted = (lower <= new) & (new <= upper) & (abs(step) <= before_last / 2)
        trusted &= np.isfinite(new) & (slope < np.inf)
        small_step = tolerance * scale
        if not everywhere(trusted):
            small_step = np.where(trusted, small_step, min(tolerance, 1e-13) * scale)
            new = np.where(trusted, new, _bisection_point(lower, upper, scale))
            new[np.isnan(value)] = np.nan
        before_last, last = last, abs(new - x)
        roots[rows] = x = new
        is_active = (last > small_step + 4e-16 * abs(x)) & np.isfinite(x)
        if not anywhere(is_active):
            return _shaped(roots, shape)
        if not everywhere(is_active):
            state = x, rows, lower, upper, scale, last, before_last, *args
            x, rows, lower, upper, scale, last, before_last, *args = (v[is_active] for v in state)
    raise AccuracyError(f"a root was not found in {_MAX_STEPS} steps")


def _bisection_point(lower: Array, upper: Array, scale: Array) -> Array:
    """A point that splits the bracket: by magnitude if it is wide, by a stride if infinite."""
    low, high = _to_asinh(lower, scale), _to_asinh(upper, scale)
    middle = np.where(high - low > 2, _from_asinh((low + high) / 2, scale), lower / 2 + upper / 2)
    above = _from_asinh(low + 1 + abs(low) / 2, scale)
    below = _from_asinh(high - 1 - abs(high) / 2, scale)
    middle = np.where(upper == np.inf, above, np.where(lower == -np.inf, below, middle))
    is_infinite = (lower >= _LARGEST) | (upper <= -_LARGEST)
    return np.where(is_infinite, lower + upper, np.clip(middle, -_LARGEST, _LARGEST))


def _to_asinh(x: Array, scale: Array) -> Array:
    """arcsinh(x / scale), even where the ratio overflows."""
    t = np.arcsinh(x / scale)
    return np.where(np.isinf(t), np.copysign(np.log(abs(x)) - np.log(scale / 2), x), t)


def _from_asinh(t: Array, scale: Array) -> Floats:
    """The inverse of `_to_asinh`."""
    x = scale * np.sinh(t)
    return np.where(np.isinf(x), np.copysign(np.exp(abs(t) + np.log(scale / 2)), t), x)


@quiet
def first_integer(
    holds: Callable[..., Array],
    start: Floats,
    lower: Floats = 0.0,
    upper: Floats = np.inf,
    *,
    args: Sequence[Floats | Array] = (),
) -> Floats:
    """The least whole number from `lower` to `upper` at which a test holds, as a float.

    `holds(k, *args)` is false up to some point and true from there on, and is called as in
    `solve`. If it never holds the answer is `upper`. The search gallops away from `start` and then
    bisects, so a start that is off by one costs two or three calls.

    >>> first_integer(lambda k, c: k * k >= c, 3.0, args=[np.array([0.0, 50.0, 1e12])])
    array([0.e+00, 8.e+00, 1.e+06])
    """
    shape, (k, lower, upper, *args) = _flatten(start, lower, upper, *args)
    k = np.clip(np.nan_to_num(np.rint(k)), lower, upper, dtype=float)
    last_false, first_true = lower - 1.0, upper
    found, rows = np.empty(k.size), np.arange(k.size)
    stride = np.ones(k.size)
    while rows.size:
        held = holds(k, *args)
        last_false, first_true = np.where(held, last_false, k), np.where(held, k, first_true)
        found[rows] = first_true
        stride = np.maximum(stride, np.spacing(abs(k)))
        middle = np.floor(last_false / 2 + first_true / 2)
        k = np.where(held, np.fmax(k - stride, middle), np.fmin(k + stride, middle))
        stride *= np.where(stride < 2**20, 2, 2**10)
        is_active = (last_false < k) & (k < first_true)
        state = k, rows, last_false, first_true, stride, *args
        k, rows, last_false, first_true, stride, *args = (v[is_active] for v in state)
    return _shaped(found, shape)


def _flatten(*values: Floats | Array) -> tuple[tuple[int, ...], list[Array]]:
    """The shape to which the values broadcast, and a flat copy of each."""
    shape, arrays = np.broadcast(*values).shape, map(np.asarray, values)
    return shape, [a.flatten() if a.shape == shape else np.full(shape, a).ravel() for a in arrays]


def _shaped(flat: Array, shape: tuple[int, ...]) -> Floats:
    """The results in that shape, or a float if there is one."""
    return flat.reshape(shape) if shape else float(flat[0])
