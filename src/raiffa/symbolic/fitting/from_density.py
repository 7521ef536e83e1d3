"""The distribution of an observation that is known only by its density: summed, or integrated."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from math import gcd, inf, lcm

import numpy as np
from sympy import Symbol

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Batched,
    Continuous,
    Discrete,
    Field,
    Interval,
    Scalar,
    Tail,
    Transform,
    TransformedContinuous,
    UnconstrainedDensity,
)
from raiffa.errors import AccuracyError
from raiffa.numerics.series import sum_series
from raiffa.symbolic.conjugacy.model import Model
from raiffa.symbolic.expressions.evaluation import evaluate, value
from raiffa.text.sets import Set

_MOST_LOST_MASS = 5e-9
# A moment's order must fall this share short of the tail index, or no grid reaches far enough.
LEAST_MARGIN = 0.1


class ObservationDensity(Batched):
    """A batch of densities of x. For a count, each is a smooth curve through its probabilities."""

    __slots__ = ()
    model = Field[Model]()
    constants = Field[tuple[Floats, ...]]()

    def log_density(self, x: Floats) -> Floats:
        raise NotImplementedError

    def _extreme_parameters(self) -> Sequence[Array]:
        """Values of each parameter, along a last axis, among which the support is at its widest."""
        raise NotImplementedError

    def _symbols(self, *theta: Floats) -> dict[Symbol, Floats]:
        """The values of the symbols, where the parameters have one more axis than the batch."""
        values = (*theta, *(np.expand_dims(constant, -1) for constant in self.constants))
        return dict(zip((*self.model.parameters, *self.model.constants), values, strict=True))

    def support(self) -> Interval:
        values = self._symbols(*self._extreme_parameters())
        lower, upper = (np.atleast_1d(evaluate(end, values)) for end in self.model.support.ends)
        return lower.min(axis=-1), upper.max(axis=-1)

    def tail_indices(self, unit: Floats) -> Interval:
        """The index of each tail, which is infinite unless it falls alike in successive decades."""

        def index(sign: float) -> Floats:
            near, middle, far = (self.log_density(sign * k * unit) for k in (1e5, 1e6, 1e7))
            is_power = (middle - far < 1.05 * (near - middle)) & (middle - far > 2.3)
            return np.where(is_power, np.round((middle - far) / np.log(10) - 1, 2), inf)

        return index(-1.0), index(1.0)

    def unconstrained(self) -> UnconstrainedDensity:
        """The densities of a flat batch, on the unconstrained scale."""
        ends = (np.broadcast_to(end, self.batch_shape) for end in self.support())
        lower, upper = ends
        return UnconstrainedDensity(lambda x, i: self[i].log_density(x), lower, upper)

    def distribution(self, tail_indices: Interval = (inf, inf)) -> Scalar:
        """The distribution with this density. The tail indices say which moments exist."""
        if (where := self.model.support).is_discrete:
            lower, upper = self.support()
            step, origin = _step(where), np.select([lower > -inf, upper < inf], [lower, upper])[()]
            listed = frozenset(round(value(point - where.lower) / step) for point in where.points)
            return _Summed(self, origin, step, listed, tail_indices) * step + origin
        density, shape = self.flattened().unconstrained(), self.batch_shape
        base, log_total = density.normalised(shape)
        if np.any(np.abs(log_total) > 2 * self.model.mass_error + _MOST_LOST_MASS):
            raise AccuracyError(
                "the density of an observation cannot be integrated: it is too concentrated, or "
                "has mass where its formula cancels to nothing"
            )
        return _Integrated(base, density.transform(shape), tail_indices, self)


class _FromDensity(Scalar):
    """It refuses a moment that lies too far out in a tail."""

    __slots__ = ()

    def _unless_divergent(self, p: Floats, formula: Callable[..., Floats], *args: Floats) -> Floats:
        for tail, end in zip(self._tail_decay(), self._support(), strict=True):
            if np.any(np.isinf(end) & (p < tail.order) & (p > tail.order * (1 - LEAST_MARGIN))):
                raise AccuracyError("this moment only just exists, and lies too far out to compute")
        return super()._unless_divergent(p, formula, *args)


class _Integrated(_FromDensity, TransformedContinuous):
    """A transform of a distribution that was normalised on the unconstrained scale."""

    __slots__ = ()
    _base = Field[Continuous]()
    _transform = Field[Transform]()
    _tail_indices = Field[Interval]()
    _density = Field[ObservationDensity]()

    def _log_density(self, x: Floats) -> Floats:
        return self._density.log_density(x)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        sides = zip(self._tail_indices, self._support(), super()._tail_decay(), strict=True)
        left, right = (Tail(index).where(np.isinf(end), tail) for index, end, tail in sides)
        return left, right

    def __repr__(self) -> str:
        return "Numeric(<density normalised by quadrature>)"


def _step(support: Set) -> float:
    """The widest spacing that reaches every point."""
    if support.step is not None:
        return float(support.step)
    gaps = [Fraction(value(p - support.lower)).limit_denominator(10**6) for p in support.points]
    return gcd(*(gap.numerator for gap in gaps)) / lcm(*(gap.denominator for gap in gaps))


class _Summed(_FromDensity, Discrete):
    """The number of steps from an origin to X. If any are listed, no others are possible."""

    __slots__ = ()
    _density = Field[ObservationDensity]()
    _origin = Field[Floats]()
    _step = Field[Floats]()
    _listed = Field[frozenset[int]]()
    _tail_indices = Field[Interval]()

    def _support(self) -> Interval:
        first, last = (np.round((e - self._origin) / self._step) for e in self._density.support())
        return first, last

    def _log_density(self, x: Floats) -> Floats:
        lower, upper = self._density.support()
        logs = self._density.log_density(np.clip(self._origin + self._step * x, lower, upper))
        return np.where(np.isin(x, list(self._listed)), logs, -inf) if self._listed else logs

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        """The side towards which the terms fall is summed, and the other is what remains."""
        shape = self._shape_with("x", x)
        d, x = self.flattened(shape), np.broadcast_to(x, shape).ravel()
        here, beyond = d._log_density(x), d._log_density(x + 1)
        falls, height = beyond <= here, np.nan_to_num(np.maximum(here, beyond), neginf=0.0)
        least, most = d.support()

        def terms(k: Array, batch_index: Array) -> Floats:
            return np.exp(d[batch_index]._log_density(k) - height[batch_index])

        first, last = np.where(falls, x + 1, least), np.where(falls, most, x)
        total = sum_series(terms, x, first, last, unit=np.exp(np.minimum(-height, 30)))
        logs = np.minimum(height + np.log(total), 0.0)
        return np.where(falls == upper, logs, np.log(-np.expm1(logs))).reshape(shape)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        return np.clip(0.0, *self._support())

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        shape = np.broadcast_shapes(self.batch_shape, *map(np.shape, args))
        d, columns = self.flattened(shape), [np.broadcast_to(arg, shape).ravel() for arg in args]

        def terms(k: Array, batch_index: Array) -> Floats:
            pmf = np.exp(d[batch_index]._log_density(k))
            return np.where(pmf > 0, pmf * function(k, *(c[batch_index] for c in columns)), 0.0)

        least, most = map(np.asarray, d.support())
        return sum_series(terms, np.asarray(d.median()), least, most).reshape(shape)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        left, right = map(Tail, self._tail_indices)
        return left, right

    def __repr__(self) -> str:
        return "Numeric(<probabilities summed term by term>)"
