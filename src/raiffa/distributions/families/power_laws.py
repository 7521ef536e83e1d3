"""Laws with a power tail: Lomax, Pareto, and the predictives of Laplace and uniform data."""

from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.domains import NONNEGATIVE, POSITIVE, REAL, Form
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed
from raiffa.distributions.core.transforms import Affine, Exp, Log, Transform
from raiffa.distributions.families.beta import LogitBeta
from raiffa.distributions.families.gamma import Gamma, check_shape_sign
from raiffa.distributions.families.laplace import SkewLaplace
from raiffa.distributions.families.shapes import (
    Decreasing,
    HazardDefined,
    PowerTailed,
    ScaleFamily,
    Symmetric,
    Symmetrised,
)


class StandardLomax(HazardDefined):
    """Lomax(shape, scale=1)."""

    __slots__ = ()
    _names = ("shape",)

    def _hazard(self, x: Floats) -> Floats:
        return self._values[0] * np.log1p(x)

    def _time_to(self, hazard: Floats) -> Floats:
        return np.expm1(hazard / self._values[0])

    def _log_density(self, x: Floats) -> Floats:
        (shape,) = self._values
        return np.log(shape) - (shape + 1) * np.log1p(x)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(1.0), Tail(*self._values)

    def _mean(self) -> Floats:
        return 1 / np.maximum(self._values[0] - 1, 0.0)

    def _var(self) -> Floats:
        (shape,) = self._values
        return self._mean() ** 2 * shape / np.maximum(shape - 2, 0.0)

    def _transformed(self, step: Transform) -> Any:
        if isinstance(step, Log):
            return LogitBeta(1.0, *self._values)
        return super()._transformed(step)

    def __repr__(self) -> str:
        return repr(Lomax._of(*self._values, 1.0))


class Lomax(ScaleFamily):
    """P(X > x) = (1 + x / scale)^(−shape): an exponential wait whose rate is gamma.

    >>> Lomax(shape=3, scale=4).mean()
    2.0
    """

    __slots__ = ()
    forms = (Form(shape=POSITIVE, scale=POSITIVE),)

    def __init__(self, *, shape: Floats, scale: Floats = 1.0) -> None:
        self._configure(shape=shape, scale=scale)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        shape, scale = self._values
        return StandardLomax(shape), Affine(scale, 0.0)

    def _scipy(self, stats: Any) -> Any:
        shape, scale = self._values
        return stats.lomax(shape, scale=scale)


class Pareto(ScaleFamily):
    """P(X > x) = (minimum / x)^shape, from `minimum` on.

    With a minimum of 0 it is the improper prior x^(−shape − 1): 1/x for shape 0, flat for −1.

    >>> Pareto(shape=3, minimum=2).mean()
    3.0
    """

    __slots__ = ()
    forms = (Form(shape=REAL, minimum=NONNEGATIVE),)
    _remedy = "give more data, or a proper prior such as Pareto(shape=1, minimum=1) in their units"

    def __init__(self, *, shape: Floats, minimum: Floats) -> None:
        self._configure(shape=shape, minimum=minimum)
        check_shape_sign(self._values[0], "minimum", self._values[1])

    def _base_and_transform(self) -> tuple[Any, Transform]:
        shape, minimum = self._values
        return Transformed(StandardLomax(shape), Affine(1.0, 1.0)), Affine(minimum, 0.0)

    def _support(self) -> Interval:
        return self._values[1], inf

    def _transformed(self, step: Transform) -> Any:
        shape, minimum = self._values
        if isinstance(step, Log):
            return Transformed(Gamma._of(1.0, shape), Affine(1.0, np.log(minimum)))
        return super()._transformed(step)

    def _scipy(self, stats: Any) -> Any:
        shape, minimum = self._values
        return stats.pareto(shape, scale=minimum)


class StandardDoubleLomax(Symmetric, Symmetrised):
    """DoubleLomax(shape, location=0, scale=1)."""

    __slots__ = ()
    _names = ("shape",)

    def _half(self) -> StandardLomax:
        return StandardLomax(*self._values)


class DoubleLomax(PowerTailed):
    """A Lomax distance to either side of `location`: a Laplace law whose scale is inverse gamma.

    >>> DoubleLomax(shape=2, location=1, scale=3).sf(4)
    0.125
    """

    __slots__ = ()
    forms = (Form(shape=POSITIVE, location=REAL, scale=POSITIVE),)
    _standard = StandardDoubleLomax

    def __init__(self, *, shape: Floats, location: Floats = 0.0, scale: Floats = 1.0) -> None:
        self._configure(shape=shape, location=location, scale=scale)

    def _log_distance(self) -> Any:
        shape, _, scale = self._values
        return Lomax._of(shape, scale).log()


class UniformPareto(Decreasing, ScaleFamily):
    """Uniform from 0 to a Pareto(shape, minimum) bound: level up to `minimum`, then a power tail.

    >>> round(UniformPareto(shape=3, minimum=2).cdf(2), 12)
    0.75
    """

    __slots__ = ()
    forms = (Form(shape=POSITIVE, minimum=POSITIVE),)

    def __init__(self, *, shape: Floats, minimum: Floats) -> None:
        self._configure(shape=shape, minimum=minimum)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        shape, minimum = self._values
        return Transformed(SkewLaplace(1.0, shape), Exp()), Affine(minimum, 0.0)
