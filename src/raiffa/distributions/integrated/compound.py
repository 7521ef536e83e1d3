"""The law of an observation whose parameter is itself uncertain, by quadrature."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any, Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import Discrete
from raiffa.distributions.core.domains import anywhere, as_floats
from raiffa.distributions.core.inversion import QuantileSearch, invert_cdf
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed
from raiffa.distributions.core.transforms import Chain, Log, Transform
from raiffa.errors import AccuracyError
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import log_integrate

# A parameter is kept within these magnitudes, so that a sampling law can square or invert it.
_TINY, _HUGE = 1e-150, 1e150
_NODES = (1 - np.cos(np.linspace(0, np.pi, 25))) / 2


@quiet
def compound(parameter: Continuous, sampling: Callable[..., Any], **companions: Floats) -> Any:
    """The law of X, where θ ~ `parameter` and X ~ `sampling(θ, **companions)`.

    `sampling` takes arrays, and gives a continuous law or one on whole numbers. The companions
    broadcast with the batch.

    >>> d = compound(rf.LogNormal(mean_log=0, sd_log=1), lambda theta: rf.Poisson(mean=theta))
    >>> round(d.mean(), 6), round(d.pmf(0), 6)
    (1.648721, 0.381756)
    """
    typical = sampling(parameter._quantile(0.5, False), **companions)
    kind = _CountCompound if isinstance(typical, Discrete) else _ContinuousCompound
    given = tuple(as_floats(name, value) for name, value in companions.items())
    return kind(parameter, sampling, tuple(companions), given).pooled(parameter.pool)


@quiet
def log_average_between(
    d: Continuous, lower: Floats, upper: Floats, log_f: Callable[..., Floats], *args: Floats
) -> Floats:
    """log ∫ exp(log_f(θ, *args)) p(θ) dθ from `lower` to `upper`, where p is the density of `d`."""
    shape = np.broadcast_shapes(d.batch_shape, *map(np.shape, (lower, upper, *args)))
    line, back = d._integration_scale()
    limits = (
        back.inverse(np.clip(end, *d._support())) for end in np.broadcast_arrays(lower, upper)
    )
    first, last = np.clip(np.sort(np.broadcast_arrays(*limits), axis=0), *line._support())
    hints = np.clip(line.median(), first, last), np.diff(line.interval(0.5), axis=0)[0]
    is_empty = (lower >= upper) | (first >= last)
    line, back = line.flattened(shape), back.flattened(shape)
    first, last, centre, scale, is_empty, *columns = (
        np.broadcast_to(each, shape).ravel() for each in (first, last, *hints, is_empty, *args)
    )
    # A density may be zero within rounding of a limit, and that jump would never be resolved.
    inside = np.array([first, last])
    inside += np.nan_to_num(1e-14 * (1 + abs(inside)), posinf=0.0) * [[1], [-1]]
    some, totals = np.flatnonzero(~is_empty), np.full(is_empty.size, -inf)

    def integrand(z: Array, rows: Array) -> Floats:
        at = some[rows]
        z = np.clip(z, *inside[:, at])
        logs = log_f(back[at](z), *(column[at] for column in columns)) + line[at].logpdf(z)
        return np.where(logs < inf, logs, -inf)

    if some.size:
        hints = centre[some, None], scale[some, None]
        totals[some] = log_integrate(integrand, *hints, first[some], last[some])
    return totals.reshape(shape)


class _Compound(Scalar):
    __slots__ = ()
    _names = ("parameter", "sampling", "names", "companions")

    def _proper(self) -> Flags:
        return self._values[0]._proper()

    def _given(self, theta: Floats, *companions: Floats) -> Any:
        """The law of X at a value of θ, which is first moved off the ends of its range."""
        _, sampling, names, own = self._values
        theta = np.copysign(np.clip(abs(theta), _TINY, _HUGE), theta)
        theta = np.where(theta == 1, np.nextafter(1, 0), theta)
        return sampling(theta, **dict(zip(names, companions or own, strict=True)))

    def _log_average(self, log_f: Callable[[Any, Array], Floats], x: Floats) -> Floats:
        """log E[exp(log_f(law of X given θ, x))]."""

        def integrand(theta: Array, log_density: Array, x: Array, *companions: Array) -> Floats:
            logs = log_density + log_f(self._given(theta, *companions), x)
            return np.where(log_density > -inf, logs, -inf)

        parameter, *_, companions = self._values
        logs = parameter._integral(log_integrate, integrand, np.nan_to_num(x), *companions)
        return np.where(np.isnan(x), x, logs)

    def _average(self, f: Callable[[Any, Array], Floats], x: Floats) -> Floats:
        """E[f(law of X given θ, x)]."""
        parameter, *_, companions = self._values
        return parameter._expect(lambda t, x, *c: f(self._given(t, *c), x), x, *companions)

    def _support(self) -> Interval:
        first, last = (self._given(end)._support() for end in self._values[0]._support())
        ends = np.minimum(first[0], last[0]), np.maximum(first[1], last[1])
        lower, upper = (np.where(abs(end) < _HUGE / 1e9, end, end * inf) for end in ends)
        return lower, upper

    def _log_density(self, x: Floats) -> Floats:
        return self._log_average(lambda d, x: d.log_density(x), x)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        logs = self._log_average(lambda d, x: d._probability(x, upper, log=True), x)
        return np.exp(np.minimum(logs, 0.0))

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        logs = self._log_average(lambda d, x: d._probability(x, upper, log=True), x)
        return self._evaluate_where(
            logs > -0.01, logs, lambda d, x: np.log1p(-d._tail(x, not upper)), x
        )

    def _mean(self) -> Floats:
        def mean(d: _Compound) -> Floats:
            return d._within_reach(1.0)._average(lambda law, _: law.mean(), 0.0)

        return self._unless_divergent(1.0, mean)

    def _var(self) -> Floats:
        def var(d: _Compound, mean: Floats) -> Floats:
            d = d._within_reach(2.0)
            return d._average(lambda law, mean: law.var() + (law.mean() - mean) ** 2, mean)

        mean = self._mean()
        return np.where(np.isnan(mean), mean, self._unless_divergent(2.0, var, mean))

    def _moment(self, p: Floats) -> Floats:
        return self._within_reach(p)._average(lambda law, p: law.moment(p), p)

    def _within_reach(self, p: Floats) -> Self:
        """This law, unless much of E[X^p] comes from values of θ that `_given` cuts off."""
        for end, tail in zip(self._support(), self._tail_decay(), strict=True):
            if anywhere(np.isinf(end) & (tail.order < p + 0.1)):
                raise AccuracyError(f"this moment of {self!r} is too near to diverging")
        return self

    def _tail_decay(self) -> tuple[Tail, Tail]:
        left, right = map(self._order, (0, 1), self._support())
        return Tail(left), Tail(right)

    def _order(self, side: int, limit: Floats) -> Floats:
        """X has the tails of its sampling laws, and those of θ wherever it grows with θ."""
        parameter, least = self._values[0], np.array(inf)
        for end, tail, inward in zip(
            parameter._support(), parameter._tail_decay(), (1, -1), strict=True
        ):
            law, growth = self._given(end), self._growth(side, end, inward)
            own = np.where(law._support()[side] == limit, law._tail_decay()[side].order, inf)
            taken = np.where(growth < inf, tail.order / growth, tail.exp().order)
            taken = np.where((growth > 0) & np.isinf(limit), taken, inf)
            least = np.minimum(least, np.minimum(own, taken))
        return least

    def _growth(self, side: int, end: Floats, inward: int) -> Floats:
        """g such that one side of X grows as T^g, for T as `Tail` has it at this end of θ."""
        far = np.where(np.isinf(end) | (end == 0), 1e20, 1e6)
        near, further = (
            self._reach(np.where(np.isinf(end), -inward * t, end + inward / t), side)
            for t in (far, far * far)
        )
        growth = (np.log(further / near) / np.log(far)).round(4)
        return np.select([further == inf, further > 0], [inf, growth], 0.0)

    def _reach(self, theta: Floats, side: int) -> Floats:
        """How far X typically goes from 0 towards one side, at a value of θ."""
        raise NotImplementedError

    def _start(self, q: Floats, upper: bool) -> Floats:
        return self._given(self._values[0].median())._quantile(q, upper)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return self._given(self._values[0]._sample(shape, rng))._sample(shape, rng)

    def __repr__(self) -> str:
        return f"Compound(<sampling law averaged over {self._values[0]!r}>)"


class _CountCompound(_Compound, Discrete):
    __slots__ = ()

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._start(q, upper)

    def _reach(self, theta: Floats, side: int) -> Floats:
        return (2 * side - 1) * self._given(theta).mean()

    def _consecutive_pmf(self, k: Array) -> Floats:
        """Each value costs a quadrature, so a long run is interpolated where its logs allow."""
        from numpy.polynomial.chebyshev import chebfit, chebval

        if len(k) < 128:
            return self.pmf(k)
        u, at = np.linspace(-1, 1, len(k)), np.rint(_NODES * (len(k) - 1)).astype(int)
        logs = self.logpmf(k[at])
        if np.isfinite(logs).all():
            series = chebfit(u[at], logs, 18)
            if (abs(chebval(u[at], series).T - logs) < 1e-11).all():
                return np.exp(chebval(u, series).T)
        return np.concatenate([self._consecutive_pmf(half) for half in np.array_split(k, 2)])


class _ContinuousCompound(_Compound, Continuous):
    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        pole = x == self._support()[0]
        if anywhere(pole):
            pole &= self._tail_decay()[0].order < 1
        return self._evaluate_where(~pole, inf, _Compound._log_density, x)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        line, back = self.unconstrained()
        return back(invert_cdf(line, q, upper, _search))

    def _reach(self, theta: Floats, side: int) -> Floats:
        return (2 * side - 1) * self._given(theta)._quantile(0.25, bool(side))

    def _transformed(self, step: Transform) -> Any:
        return _LogCompound(self, step) if isinstance(step, Log) else super()._transformed(step)


class _LogCompound(Transformed):
    """log X, averaged over the logs of the sampling laws, which are exact where X underflows."""

    __slots__ = ()

    def _of_logs(self) -> _Compound:
        parameter, sampling, *companions = self._base_and_transform()[0]._values
        return _ContinuousCompound(parameter, partial(_logged, sampling), *companions)

    def _log_density(self, x: Floats) -> Floats:
        return self._of_logs()._log_density(x)

    def _base_probability(self, x: Floats, upper: bool, log: bool) -> Floats:
        return (self._of_logs()._log_tail if log else self._of_logs()._tail)(x, upper)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._of_logs()._quantile(q, upper)

    def _interval(self, mass: Floats) -> Interval:
        return Continuous._interval(self, mass)

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        return self, Chain()


def _logged(sampling: Callable[..., Any], theta: Floats, **companions: Floats) -> Any:
    return sampling(theta, **companions).log()


def _search(line: Any, tail: Floats, upper: bool) -> QuantileSearch:
    """Start from the sampling law at the median of θ, on the line that `unconstrained` gave."""
    d, step = (line, Chain()) if isinstance(line, _Compound) else line._base_and_transform()
    start, first, last = map(step, map(d._start, (tail, 0.25, 0.25), (upper, False, True)))
    start = np.where(np.isfinite(start), start, first)
    return QuantileSearch(start, -inf, inf, 1e-7 * np.fmax(np.fmin(last - first, 1e300), 1e-290))
