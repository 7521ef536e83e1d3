"""Distributions with probabilities at separate points."""

from collections.abc import Callable
from math import inf, prod
from typing import Any

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core import enumeration
from raiffa.distributions.core.domains import REAL, Form, anywhere, as_floats, everywhere
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.transformed import TransformedScalar
from raiffa.distributions.core.transforms import Affine, Chain, Transform
from raiffa.errors import AccuracyError, InputError
from raiffa.numerics import normal, roots
from raiffa.numerics.elementwise import quiet


class Discrete(Scalar):
    """A distribution on whole numbers, or on the points that `_floor` gives.

    Its formulas are asked only at those points.
    """

    __slots__ = ()

    def log_density(self, x: Floats) -> Floats:
        x = self._argument(x)
        point = self._floor(x)
        return self._result(np.where(point < x, -inf, super().log_density(point)))

    def logpmf(self, x: Floats) -> Floats:
        """log P(X = x)."""
        return self.log_density(x)

    @quiet
    def pmf(self, x: Floats) -> Floats:
        """P(X = x)."""
        return self._result(np.exp(self.log_density(x)))

    def _floor(self, x: Floats) -> Floats:
        return np.floor(x)

    def _probability(self, x: Any, upper: bool, log: bool) -> Floats:
        return super()._probability(self._floor(as_floats("x", x)), upper, log)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        shape = self._shape_with("q", q)
        members = self.flattened(shape) if self.batch_shape else None

        def reached(k: Array, rows: Array, q: Array) -> Flags:
            d = self if members is None else members[rows]
            return (
                d.sf(k) <= q + enumeration.rounding_allowance(q)
                if upper
                else d.cdf(k) >= q - enumeration.rounding_allowance(q)
            )

        rows, k = (
            np.arange(prod(shape)).reshape(shape),
            np.rint(self._approximate_quantile(q, upper)) + 0.0,
        )
        # One guess is mostly right, and is checked far sooner as a number than as an array.
        if not shape and reached(k, rows, q) and not reached(k - 1, rows, q):
            return k
        return roots.first_integer(reached, k, *self._support(), args=(rows, q))

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """A number near the quantile, from which to search."""
        z = normal.isf(q) if upper else normal.ppf(q)
        return self._mean() + z * self._std() + self._third_moment_over_variance() * (z * z - 1) / 6

    def _third_moment_over_variance(self) -> Floats:
        """The third central moment over the second, for the Cornish-Fisher term of
        `_approximate_quantile`."""
        return 0.0

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        return enumeration.expect(self, function, *args)

    def _consecutive_pmf(self, k: Array) -> Floats:
        """The probabilities of consecutive values, which lie along the first axis."""
        return self.pmf(k)

    def _moment_diverges_at_zero(self, p: Floats) -> Flags:
        return self.logpmf(0.0) > -inf

    def _mode(self) -> Floats:
        return enumeration.mode(self)

    def _hdi(self, mass: Floats) -> Interval:
        if everywhere(self._unimodal()):
            lower, upper = enumeration.around_mode(self, mass)
            return lower, upper
        return enumeration.shortest(self, mass)

    def _hdr(self, mass: Floats) -> list[Interval]:
        return (
            [self._hdi(mass)] if everywhere(self._unimodal()) else enumeration.highest(self, mass)
        )

    def _transformed(self, step: Transform) -> Any:
        for end in map(np.float64, self._support()):
            if anywhere(np.isfinite(end) & np.isinf(step(end))):
                raise InputError(f"{step.written('X')} is infinite at a possible value of {self!r}")
        return self._with_values_transformed(step)

    def _with_values_transformed(self, step: Transform) -> Scalar:
        return TransformedDiscrete(self, step)


class TransformedDiscrete(TransformedScalar, Discrete):
    """The law of step(K) for a count K: the same probabilities, at other points.

    >>> share = rf.Binomial(trials=10, probability=0.5) / 10
    >>> round(share.pmf(0.3), 7), share.median()
    (0.1171875, 0.5)
    """

    __slots__ = ()
    _names = ("base", "step")
    __repr__ = TransformedScalar._written

    @quiet
    def _argument(self, x: Any) -> Floats:
        """`x`, moved to a possible value if it misses one only by rounding."""
        x, (base, step) = super()._argument(x), self._base_and_transform()
        point = step(np.rint(step.inverse(x)))
        rounding = 1e-15 * (abs(x) + abs(step(base._support()[0])))
        if isinstance(step, Affine):
            rounding = rounding * ((step.scale % 1 != 0) | (step.shift % 1 != 0))
        return np.where(abs(point - x) < rounding, point, x)[()]

    def _floor(self, x: Floats) -> Floats:
        return x

    def _count(self, x: Floats) -> Floats:
        """The value of K at x, which is a whole number just where x is possible."""
        step = self._base_and_transform()[1]
        k = step.inverse(x)
        return np.where(step(np.rint(k)) == x, np.rint(k), k)

    def _log_density(self, x: Floats) -> Floats:
        return self._base_and_transform()[0].logpmf(self._count(x))

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        base, step = self._base_and_transform()
        k = self._count(x)
        k = np.where(step.increasing, k, np.ceil(k) - 1)
        return self._oriented(upper, lambda side: base._probability(k, side, log))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        base, step = self._base_and_transform()
        # Read backwards, a tail that is exactly q must tip the other way.
        q = np.where(
            step.increasing, q, q + (2 if upper else -2) * enumeration.rounding_allowance(q)
        )
        return step(self._oriented(upper, lambda side: base._quantile(q, side)))

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        base, step = self._base_and_transform()
        value = enumeration.expect(base, function, *args, step=step)
        if not (isinstance(step, Affine) or everywhere(np.isfinite(value))):
            raise AccuracyError(f"a sum over the values of {self!r} overflows")
        return value

    def _mode(self) -> Floats:
        base, step = self._base_and_transform()
        return step(base._mode())

    def _hdi(self, mass: Floats) -> Interval:
        base, step = self._base_and_transform()
        linear = isinstance(step, Affine)
        return self._transform_interval(
            base._hdi(mass) if linear else enumeration.shortest(base, mass, step)
        )

    def _hdr(self, mass: Floats) -> list[Interval]:
        return self._transform_region(self._base_and_transform()[0]._hdr(mass))

    def _with_values_transformed(self, step: Transform) -> Any:
        base, inner = self._base_and_transform()
        if isinstance(inner, Affine) and isinstance(step, Affine):
            return base.transformed(step.after(inner))
        return TransformedDiscrete(base, Chain(inner, step))


class PointMass(Discrete):
    """Certainty that X is `value`: the spike of a spike-and-slab prior.

    >>> 2 * PointMass(0.5) + 1
    PointMass(value=2)
    """

    __slots__ = ()
    forms = (Form(value=REAL),)

    def __init__(self, value: Floats) -> None:
        self._configure(value=value)

    def _support(self) -> Interval:
        return self._mean(), self._mean()

    def _floor(self, x: Floats) -> Floats:
        return x

    def _log_density(self, x: Floats) -> Floats:
        return 0 * x

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return 1.0 * ((x < self._mean()) == upper)

    def _mean(self) -> Floats:
        return self._values[0]

    _mode = _mean

    def _var(self) -> Floats:
        return 0.0

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._mean() + 0 * q

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        return function(self._mean(), *args)

    def _hdi(self, mass: Floats) -> Interval:
        return (self._quantile(mass, False),) * 2

    def _unimodal(self) -> Flags:
        return True

    def _with_values_transformed(self, step: Transform) -> Scalar:
        return PointMass._of(step(self._mean()))

    def _scipy(self, stats: Any) -> Any:
        return stats.randint(0, 1, loc=self._mean())
