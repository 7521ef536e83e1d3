"""Distributions with probabilities at separate points."""

from collections.abc import Callable
from functools import partial
from math import inf, prod
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core import enumeration
from raiffa.distributions.core.batched import Field
from raiffa.distributions.core.domains import REAL, Form, Numbers, as_floats
from raiffa.distributions.core.enumeration import rounding_allowance
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval, Scalar, SciPyFrozen
from raiffa.distributions.core.transformed import TransformedScalar, in_matching_tail
from raiffa.distributions.core.transforms import Affine, Chain, Transform
from raiffa.errors import AccuracyError, InputError
from raiffa.numerics import normal, roots
from raiffa.numerics.elementwise import anywhere, everywhere, quiet, select
from raiffa.numerics.tolerances import PROMISED_RELATIVE


class Discrete(Scalar):
    """A distribution on whole numbers, or on the points that `_floor` gives.

    Its formulas are asked only at those points.
    """

    __slots__ = ()

    if TYPE_CHECKING:

        def transformed(self, transform: Transform) -> "Discrete": ...

    def log_density(self, x: Numbers) -> Floats:
        x = self._argument(x)
        point = self._floor(x)
        return self._result(np.where(point < x, -inf, super().log_density(point)))

    def logpmf(self, x: Numbers) -> Floats:
        """log P(X = x)."""
        return self.log_density(x)

    @quiet
    def pmf(self, x: Numbers) -> Floats:
        """P(X = x)."""
        return self._result(np.exp(self.log_density(x)))

    def _floor(self, x: Floats) -> Floats:
        """The greatest point, no greater than x, at which the formulas may be asked."""
        return np.floor(x)

    def _probability(self, x: object, upper: bool, log: bool) -> Floats:
        return super()._probability(self._floor(as_floats("x", x)), upper, log)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        """The first whole number at which the tail reaches q.

        That is usually the approximation or the next number. One tail and one probability show
        whether it is, and only the members for which it is not are searched.
        """
        k: Floats = np.rint(self._approximate_quantile(q, upper)) + 0.0  # Turns −0 into 0.
        surplus, (least, most) = self._surplus(k, q, upper), self._support()
        reached = surplus >= 0
        k = select(reached, k, k + 1)
        probability = self.pmf(k)
        # The margin leaves to the search any case that the error of a tail could decide.
        is_first = abs(surplus) < probability - PROMISED_RELATIVE * (q + probability)
        least = select(reached, least, np.fmax(k, least))
        most = select(reached, np.fmin(k, most), most)
        search = partial(Discrete._search_quantile, upper=upper)
        return self._evaluate_where(~is_first, k, search, q, k - reached, least, most)

    def _surplus(self, k: Floats, q: Floats, upper: bool) -> Array:
        """How far the tail at k has gone past q: it is negative just where k is too low."""
        return np.asarray((q - self.sf(k) if upper else self.cdf(k) - q) + rounding_allowance(q))

    def _search_quantile(
        self, q: Floats, start: Floats, least: Floats, most: Floats, *, upper: bool
    ) -> Floats:
        """The quantile, which lies from `least` to `most`, by a search from `start`."""
        shape = self._shape_with("q", q)
        members = self.flattened(shape) if self.batch_shape else None

        def reaches(k: Array, batch_index: Array, q: Floats) -> Array:
            return (self if members is None else members[batch_index])._surplus(k, q, upper) >= 0

        everyone: Array = np.arange(prod(shape)).reshape(shape)
        return roots.first_integer(reaches, start, least, most, args=(everyone, q))

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """Where the search for a quantile starts: by default, the Cornish-Fisher expansion."""
        z = normal.isf(q) if upper else normal.ppf(q)
        return self._mean() + z * self._std() + self._third_moment_over_variance() * (z * z - 1) / 6

    def _third_moment_over_variance(self) -> Floats:
        """The third central moment over the second, or 0 to leave skewness out of that start."""
        return 0.0

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        return enumeration.expectation(self, function, *args)

    def _consecutive_pmf(self, k: Array) -> Floats:
        """The probabilities of consecutive values, which lie along the first axis."""
        return self.pmf(k)

    def _moment_diverges_at_zero(self, p: Floats) -> Flags:
        return self.logpmf(0.0) > -inf

    def _mode(self) -> Floats:
        return enumeration.mode(self)

    def _hdi(self, mass: Floats) -> Interval:
        if everywhere(self._unimodal()):
            lower, upper = enumeration.shortest_interval_if_unimodal(self, mass)
            return lower, upper
        return enumeration.shortest_interval(self, mass)

    def _hdr(self, mass: Floats) -> list[Interval]:
        return [self._hdi(mass)] if everywhere(self._unimodal()) else enumeration.region(self, mass)

    def _transformed(self, transform: Transform) -> "Discrete":
        for end in map(np.float64, self._support()):
            if anywhere(np.isfinite(end) & np.isinf(transform(end))):
                raise InputError(
                    f"{transform.expression('X')} is infinite at a possible value of {self!r}"
                )
        return self._with_values_transformed(transform)

    def _with_values_transformed(self, transform: Transform) -> "Discrete":
        """The distribution of transform(X), which is known to be finite."""
        return TransformedDiscrete(self, transform)


class TransformedDiscrete(TransformedScalar, Discrete):
    """The distribution of transform(K) for a count K: the same probabilities, at other points.

    >>> share = rf.Binomial(trials=10, probability=0.5) / 10
    >>> round(share.pmf(0.3), 7), share.median()
    (0.1171875, 0.5)
    """

    __slots__ = ()
    base = Field[Discrete]()
    transform = Field[Transform]()

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Discrete, Transform]: ...

    @quiet
    def _argument(self, x: object) -> Floats:
        """A user's x, moved to a possible value if it misses one only by rounding."""
        x, transform = super()._argument(x), self.transform
        nearest = transform(np.rint(transform.inverse(x)))
        rounding = 1e-15 * (np.abs(x) + np.abs(transform(self.base._support()[0])))
        if isinstance(transform, Affine):
            rounding = rounding * ((transform.scale % 1 != 0) | (transform.shift % 1 != 0))
        return np.where(np.abs(nearest - x) < rounding, nearest, x)[()]

    def _floor(self, x: Floats) -> Floats:
        return x

    def _count(self, x: Floats) -> Floats:
        """The value of K at x, which is a whole number just where x is possible."""
        k = self.transform.inverse(x)
        return np.where(self.transform(np.rint(k)) == x, np.rint(k), k)

    def _log_density(self, x: Floats) -> Floats:
        return self.base.logpmf(self._count(x))

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        count = self._count(x)
        # Under a decreasing transform, X > x is K < count, which is K ≤ ⌈count⌉ − 1.
        k = np.where(self.transform.increasing, count, np.ceil(count) - 1)
        return in_matching_tail(
            self.transform, upper, lambda side: self.base._probability(k, side, log)
        )

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        # A decreasing transform reverses the order, so a tail of exactly q must go the other way.
        reversed_q = q + (2 if upper else -2) * rounding_allowance(q)
        level = np.where(self.transform.increasing, q, reversed_q)
        return self.transform(
            in_matching_tail(self.transform, upper, lambda side: self.base._quantile(level, side))
        )

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        value = enumeration.expectation(self.base, function, *args, transform=self.transform)
        if not (isinstance(self.transform, Affine) or everywhere(np.isfinite(value))):
            raise AccuracyError(f"a sum over the values of {self!r} overflows")
        return value

    def _mode(self) -> Floats:
        return self.transform(self.base._mode())

    def _hdi(self, mass: Floats) -> Interval:
        if isinstance(self.transform, Affine):
            return self._transform_interval(self.base._hdi(mass))
        return self._transform_interval(
            enumeration.shortest_interval(self.base, mass, self.transform)
        )

    def _hdr(self, mass: Floats) -> list[Interval]:
        return self._transform_region(self.base._hdr(mass))

    def _with_values_transformed(self, transform: Transform) -> Discrete:
        if isinstance(self.transform, Affine) and isinstance(transform, Affine):
            return self.base.transformed(transform.after(self.transform))
        return TransformedDiscrete(self.base, Chain(self.transform, transform))

    def __repr__(self) -> str:
        return self.transform.expression(repr(self.base))


class PointMass(Family, Discrete):
    """Certainty that X is `value`: the spike of a spike-and-slab prior.

    >>> 2 * PointMass(0.5) + 1
    PointMass(value=2)
    """

    __slots__ = ()
    _value = Field[Floats]()
    forms = (Form(value=REAL),)

    def __init__(self, value: Numbers) -> None:
        self._configure(value=value)

    def _support(self) -> Interval:
        return self._value, self._value

    def _floor(self, x: Floats) -> Floats:
        return x

    def _log_density(self, x: Floats) -> Floats:
        return 0 * x

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return 1.0 * ((x < self._value) == upper)

    def _mean(self) -> Floats:
        return self._value

    _mode = _mean

    def _var(self) -> Floats:
        return 0.0

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._value + 0 * q

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        return function(self._value, *args)

    def _hdi(self, mass: Floats) -> Interval:
        value = self._quantile(mass, upper=False)
        return value, value

    def _unimodal(self) -> Flags:
        return True

    def _with_values_transformed(self, transform: Transform) -> Discrete:
        return PointMass._of(transform(self._value))

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.randint(0, 1, loc=self._value)
