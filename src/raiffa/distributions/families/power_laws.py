"""Power-law tails: Lomax, Pareto, and the predictives of Laplace and uniform data."""

from math import inf
from types import ModuleType

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions.core.batched import Field
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import NONNEGATIVE, POSITIVE, REAL, Form, Numbers
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Interval, SciPyFrozen
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed
from raiffa.distributions.core.transforms import Affine, Exp, Log, Transform
from raiffa.distributions.families.beta import LogitBeta
from raiffa.distributions.families.gamma import Gamma, check_shape_sign
from raiffa.distributions.families.laplace import SkewLaplace
from raiffa.distributions.families.positive import Decreasing, HazardDefined, ScaleFamily
from raiffa.distributions.families.symmetric import PowerTailed, Symmetric, Symmetrised


class StandardLomax(Family, HazardDefined):
    """Lomax(shape, scale=1)."""

    __slots__ = ()
    _shape = Field[Floats]()

    def _cumulative_hazard(self, x: Floats) -> Floats:
        return self._shape * np.log1p(x)

    def _inverse_cumulative_hazard(self, hazard: Floats) -> Floats:
        return np.expm1(hazard / self._shape)

    def _log_density(self, x: Floats) -> Floats:
        return np.log(self._shape) - (self._shape + 1) * np.log1p(x)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(1.0), Tail(self._shape)

    def _mean(self) -> Floats:
        return 1 / np.maximum(self._shape - 1, 0.0)

    def _var(self) -> Floats:
        return self._mean() ** 2 * self._shape / np.maximum(self._shape - 2, 0.0)

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Log):
            return LogitBeta(1.0, self._shape)
        return super()._transformed(transform)

    def __repr__(self) -> str:
        return repr(Lomax._of(self._shape, 1.0))


class Lomax(ScaleFamily):
    """P(X > x) = (1 + x / scale)^(−shape): an exponential waiting time whose rate is gamma.

    >>> Lomax(shape=3, scale=4).mean()
    2.0
    """

    __slots__ = ()
    _shape = Field[Floats]()
    _scale = Field[Floats]()
    forms = (Form(shape=POSITIVE, scale=POSITIVE),)

    def __init__(self, *, shape: Numbers, scale: Numbers = 1.0) -> None:
        self._configure(shape=shape, scale=scale)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return StandardLomax(self._shape), Affine(self._scale, 0.0)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.lomax(self._shape, scale=self._scale)


class Pareto(ScaleFamily):
    """P(X > x) = (minimum / x)^shape, from `minimum` on.

    With a minimum of 0 it is the improper prior x^(−shape − 1): 1/x for shape 0, flat for −1.

    >>> Pareto(shape=3, minimum=2).mean()
    3.0
    """

    __slots__ = ()
    _shape = Field[Floats]()
    _minimum = Field[Floats]()
    forms = (Form(shape=REAL, minimum=NONNEGATIVE),)
    _remedy = "give more data, or a proper prior such as Pareto(shape=1, minimum=1) in their units"

    def __init__(self, *, shape: Numbers, minimum: Numbers) -> None:
        self._configure(shape=shape, minimum=minimum)
        check_shape_sign(self._shape, "minimum", self._minimum)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return Transformed(StandardLomax(self._shape), Affine(1.0, 1.0)), Affine(self._minimum, 0.0)

    def _support(self) -> Interval:
        return self._minimum, inf

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Log):
            return Transformed(Gamma._of(1.0, self._shape), Affine(1.0, np.log(self._minimum)))
        return super()._transformed(transform)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.pareto(self._shape, scale=self._minimum)


class StandardDoubleLomax(Symmetric, Symmetrised):
    """DoubleLomax(shape, location=0, scale=1), whose distance from 0 is a `StandardLomax`."""

    __slots__ = ()


class DoubleLomax(PowerTailed):
    """A Lomax distance to either side of `location`: a Laplace whose scale is inverse gamma.

    Its tail index is `shape`.

    >>> DoubleLomax(shape=2, location=1, scale=3).sf(4)
    0.125
    """

    __slots__ = ()
    forms = (Form(shape=POSITIVE, location=REAL, scale=POSITIVE),)

    def __init__(self, *, shape: Numbers, location: Numbers = 0.0, scale: Numbers = 1.0) -> None:
        self._configure(shape=shape, location=location, scale=scale)

    def _standard(self) -> Continuous:
        return StandardDoubleLomax(StandardLomax(self._tail_index))

    def _log_distance(self) -> Continuous:
        return Lomax._of(self._tail_index, self._scale).log()


class UniformPareto(Decreasing, ScaleFamily):
    """Uniform from 0 to a Pareto(shape, minimum) bound: level up to `minimum`, then a power tail.

    >>> round(UniformPareto(shape=3, minimum=2).cdf(2), 12)
    0.75
    """

    __slots__ = ()
    _shape = Field[Floats]()
    _minimum = Field[Floats]()
    forms = (Form(shape=POSITIVE, minimum=POSITIVE),)

    def __init__(self, *, shape: Numbers, minimum: Numbers) -> None:
        self._configure(shape=shape, minimum=minimum)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return Transformed(SkewLaplace(1.0, self._shape), Exp()), Affine(self._minimum, 0.0)
