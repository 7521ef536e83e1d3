"""Compound distributions: a closed form given some parameters, averaged over those parameters.

That is the form of a predictive, of a group's posterior under a hierarchy, and of a posterior on a
grid in which the conjugate parameters have been integrated out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, prod
from typing import Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import Discrete
from raiffa.distributions.core.domains import as_floats
from raiffa.distributions.core.inversion import QuantileSearch, invert_cdf
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed
from raiffa.distributions.core.transforms import Chain, Log, Transform
from raiffa.distributions.integrated.compound_tails import (
    LARGEST_PARAMETER,
    SMALLEST_PARAMETER,
    compound_support,
    compound_tails,
)
from raiffa.distributions.integrated.mixing import AdaptiveMixing, Mixing, NodeMixing, Point
from raiffa.distributions.mixtures.mixture import Mixture
from raiffa.errors import AccuracyError
from raiffa.numerics.chebyshev import PiecewiseChebyshev
from raiffa.numerics.elementwise import anywhere, quiet
from raiffa.numerics.quadrature import log_integrate
from raiffa.numerics.ragged import alike_chunks
from raiffa.numerics.special import log_abs_expm1

_TERMS_PER_MIXTURE = 2**17

# The size of the sample of nodes from which a search for a quantile starts.
_NODES_FOR_START = 500


@quiet
def compound(
    parameter: Continuous, sampling: Callable[..., Scalar], **companions: Floats
) -> Scalar:
    """The distribution of X, where θ ~ `parameter` and X ~ `sampling(θ, **companions)`.

    `sampling` takes arrays, and gives a continuous distribution or one on whole numbers. The
    companions broadcast with the batch.

    >>> d = compound(rf.LogNormal(mean_log=0, sd_log=1), lambda theta: rf.Poisson(mean=theta))
    >>> round(d.mean(), 6), round(d.pmf(0), 6)
    (1.648721, 0.381756)
    """
    typical = sampling(parameter._quantile(0.5, False), **companions)
    kind = CountCompound if isinstance(typical, Discrete) else ContinuousCompound
    arguments = tuple(as_floats(name, value) for name, value in companions.items())
    conditional = _Sampling(sampling, tuple(companions))
    return kind(AdaptiveMixing(parameter), conditional, arguments).pooled(parameter.pool)


class Compound(Scalar):
    """X has the distribution `conditional(*point, *arguments)`, at a point drawn from `mixing`."""

    __slots__ = ()
    mixing = Field[Mixing]()
    conditional = Field[Callable[..., Scalar]]()
    arguments = Field[tuple[Floats, ...]]()

    def given(self, point: Point, *arguments: Floats) -> Scalar:
        """The conditional distribution. The arguments are by default the batch's own."""
        return self.conditional(*point, *(arguments or self.arguments))

    def average(self, f: Callable[..., Floats], *args: Floats) -> Floats:
        """E[f(conditional distribution, *args)]."""
        return self.mixing.average(self._term(f, len(args)), *args, *self.arguments)

    def log_average(
        self, log_f: Callable[..., Floats], *args: Floats, bounded: bool = False
    ) -> Floats:
        """log E[exp(log_f(conditional distribution, *args))]."""
        term = self._term(log_f, len(args))
        return self.mixing.log_average(term, *args, *self.arguments, bounded=bounded)

    def _term(self, f: Callable[..., Floats], count: int) -> Callable[..., Floats]:
        """f as a function of a point, its own first `count` arguments and the conditional's."""
        return lambda point, *args: f(self.given(point, *args[count:]), *args[:count])

    def mean_of(self, transform: Transform | None = None) -> Floats:
        """The mean of X or of a transform of it, given that it is finite."""
        return self.average(lambda d: _transformed(d, transform).mean())

    def variance_of(self, mean: Floats, transform: Transform | None = None) -> Floats:
        """The variance about that `mean`: E[conditional variance] + Var(conditional mean)."""

        def term(d: Scalar, mean: Floats) -> Floats:
            d = _transformed(d, transform)
            return d.var() + (d.mean() - mean) ** 2

        return self.average(term, mean)

    def as_mixture(self) -> Scalar:
        """The same distribution as a `Mixture` with a component for each fixed node."""
        assert isinstance(self.mixing, NodeMixing)
        point, log_weights = self.mixing.table()
        components = self.given(point, *(np.expand_dims(a, -1) for a in self.arguments))
        log_weights = np.broadcast_to(log_weights, (*self.batch_shape, log_weights.shape[-1]))
        mixture: Scalar = Mixture.stacked([components], log_weights)
        return mixture

    def _proper(self) -> Flags:
        return self.mixing.is_proper()

    def _support(self) -> Interval:
        if isinstance(self.mixing, AdaptiveMixing):
            return compound_support(self.mixing.parameter, lambda theta: self.given((theta,)))
        return self.given(self.mixing.typical())._support()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        if isinstance(self.mixing, AdaptiveMixing):
            return compound_tails(self.mixing.parameter, lambda theta: self.given((theta,)))
        return self.as_mixture()._tail_decay()

    def _log_probability(self, log_f: Callable[[Scalar, Array], Floats], x: Floats) -> Floats:
        """The log of the average of a density or a tail probability at x, with NaN for NaN."""
        return np.where(np.isnan(x), x, self.log_average(log_f, np.nan_to_num(x), bounded=True))

    def _log_density(self, x: Floats) -> Floats:
        return self._log_probability(Scalar.log_density, x)

    def _log_average_tail(self, x: Floats, upper: bool) -> Floats:
        """The log of a tail, with few digits where that is near 1."""
        return self._log_probability(lambda d, x: d._probability(x, upper, log=True), x)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(np.minimum(self._log_average_tail(x, upper), 0.0))

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        def by_other_tail(d: Self, x: Floats) -> Floats:
            return np.log1p(-d._tail(x, not upper))

        logs = self._log_average_tail(x, upper)
        return self._evaluate_where(logs > -0.01, logs, by_other_tail, x)

    def _mean(self) -> Floats:
        return self._unless_divergent(1.0, lambda d: d._computable(1.0).mean_of())

    def _var(self) -> Floats:
        mean = self._mean()
        variance = self._unless_divergent(2.0, lambda d, m: d._computable(2.0).variance_of(m), mean)
        return np.where(np.isnan(mean), mean, variance)

    def _moment(self, p: Floats) -> Floats:
        return self._computable(p).average(lambda d, p: d.moment(p), p)

    def _computable(self, p: Floats) -> Self:
        """This distribution, unless much of E[X^p] comes from parameters beyond the doubles."""
        for end, tail in zip(self._support(), self._tail_decay(), strict=True):
            if anywhere(np.isinf(end) & (tail.order < p + 0.1)):
                raise AccuracyError(
                    f"this moment of {self!r} is too nearly infinite to compute: use the median "
                    "and an interval, or a prior with lighter tails"
                )
        return self

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        return self.given(self.mixing.typical())._quantile(q, upper)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return self.given(self.mixing.draw(shape, rng))._sample(shape, rng)

    def __repr__(self) -> str:
        over = repr(self.mixing.parameter) if isinstance(self.mixing, AdaptiveMixing) else "a grid"
        return f"Compound(<averaged over {over}>)"


class CountCompound(Compound, Discrete):
    """A compound distribution on whole numbers."""

    __slots__ = ()

    def _consecutive_pmf(self, k: Array) -> Floats:
        """Each value costs a quadrature, so a long run is interpolated where its logs allow."""
        log_pmf = PiecewiseChebyshev(
            lambda steps: self.logpmf(k[0] + steps[:, None]), 1e-10, columns=k.shape[1], whole=True
        )
        return np.exp(log_pmf(np.arange(len(k), dtype=float)))


class ContinuousCompound(Compound, Continuous):
    """A compound distribution with a density."""

    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        """At a lower end whose tail has an order under 1, the density is infinite."""
        is_pole = np.equal(x, self._support()[0])
        if anywhere(is_pole):
            is_pole &= self._tail_decay()[0].order < 1
        return self._evaluate_where(~is_pole, inf, Compound._log_density, x)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        z, transform = self.unconstrained()
        return transform(invert_cdf(z, q, upper, _search))

    def _transformed(self, transform: Transform) -> Continuous:
        return (
            _LogCompound(self, transform)
            if isinstance(transform, Log)
            else super()._transformed(transform)
        )


class NodeCompound(ContinuousCompound):
    """A continuous compound on fixed nodes, which is a finite mixture.

    >>> from raiffa.distributions import Nodes
    >>> sds = Nodes.of_table([np.array([[1.0, 3.0]])], np.log([[0.75, 0.25]]))
    >>> d = NodeCompound(NodeMixing(sds, 0), lambda sd, mean: rf.Normal(mean=mean, sd=sd), (5.0,))
    >>> round(d.median(), 9), round(d.var(), 9)
    (5.0, 3.0)
    """

    __slots__ = ()

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._in_chunks(lambda d, q: d.as_mixture()._quantile(q, upper), q)

    def _cgf(self, t: Floats) -> Floats:
        return self.log_average(lambda d, t: d._cgf(t), t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        """log(1 + variance / mean²) for exp(tX), by the law of total variance."""

        def log_share(d: Continuous, t: Floats, cgf: Floats) -> Floats:
            log_ratio = d._cgf(t) - cgf
            within = 2 * log_ratio + log_abs_expm1(d._cgf_second_difference(t))
            return np.logaddexp(within, 2 * log_abs_expm1(log_ratio))

        return np.logaddexp(0.0, self.log_average(log_share, t, self._cgf(t)))

    def _in_chunks(self, formula: Callable[[Self, Floats], Floats], x: Floats) -> Floats:
        """`formula(self, x)` in bounded memory. Levels that the batch shares stay shared."""
        shape, axes = self._shape_with("x", x), len(self.batch_shape)
        assert isinstance(self.mixing, NodeMixing)
        nodes, rows = self.mixing.nodes()
        sizes = nodes.layout.sizes[rows]
        if prod(self.batch_shape) * sizes.max(initial=0) <= _TERMS_PER_MIXTURE:
            return formula(self, x)
        leading, own = shape[: len(shape) - axes], shape[len(shape) - axes :]
        members, found = self.flattened(own), np.empty((*leading, prod(own)))
        is_shared = np.size(x) == prod(leading) and prod(np.shape(x)[-axes:]) == 1
        flat = np.reshape(x if is_shared else np.broadcast_to(x, shape), (*leading, -1))
        for part in alike_chunks(np.broadcast_to(sizes, own).ravel(), _TERMS_PER_MIXTURE):
            found[..., part] = formula(members[part], flat if is_shared else flat[..., part])
        return found.reshape(shape)


class _LogCompound(Transformed):
    """log X, averaged over the logs of the conditionals, which are exact where X underflows."""

    __slots__ = ()

    def _of_logs(self) -> Compound:
        """The compound of the logs of the conditionals."""
        d = self._base_and_transform()[0]
        assert isinstance(d, Compound)
        return type(d)(d.mixing, _Logged(d.conditional), d.arguments)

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


@dataclass(frozen=True)
class _Sampling:
    """A sampling distribution as a conditional. θ is first moved off the ends of its range."""

    sampling: Callable[..., Scalar]
    names: tuple[str, ...]

    def __call__(self, theta: Floats, *companions: Floats) -> Scalar:
        theta = np.copysign(np.clip(np.abs(theta), SMALLEST_PARAMETER, LARGEST_PARAMETER), theta)
        theta = np.where(theta == 1, np.nextafter(1, 0), theta)
        return self.sampling(theta, **dict(zip(self.names, companions, strict=True)))


@dataclass(frozen=True)
class _Logged:
    """The conditional distribution of log X."""

    conditional: Callable[..., Scalar]

    def __call__(self, *arguments: Floats) -> Scalar:
        return self.conditional(*arguments).log()


def _transformed(d: Scalar, transform: Transform | None) -> Scalar:
    """The distribution of transform(X), or of X itself."""
    return d if transform is None else d.transformed(transform)


def _search(z: Scalar, tail: Floats, upper: bool) -> QuantileSearch:
    """Start from the conditional at a typical point, or from a sample of very many nodes.

    The search is on the scale that `unconstrained` gave.
    """
    d, transform = z._base_and_transform() if isinstance(z, Transformed) else (z, Chain())
    assert isinstance(d, Compound)
    quantiles = map(d._approximate_quantile, (tail, 0.25, 0.25), (upper, False, True))
    start, first, last = map(transform, quantiles)
    if isinstance(d.mixing, NodeMixing):
        nodes, rows = d.mixing.nodes()
        if nodes.layout.sizes.max(initial=0) > 8 * _NODES_FOR_START:
            few = NodeMixing(nodes.thinned(_NODES_FOR_START), rows.astype(float))
            start = transform(NodeCompound(few, d.conditional, d.arguments)._quantile(tail, upper))
    start = np.where(np.isfinite(start), start, first)
    return QuantileSearch(start, -inf, inf, 1e-7 * np.fmax(np.fmin(last - first, 1e300), 1e-290))


@quiet
def log_average_between(
    d: Continuous, lower: Floats, upper: Floats, log_f: Callable[..., Floats], *args: Floats
) -> Floats:
    """log ∫ exp(log_f(θ, *args)) p(θ) dθ from `lower` to `upper`, where p is the density of `d`."""
    shape = np.broadcast_shapes(d.batch_shape, *map(np.shape, (lower, upper, *args)))
    z, transform = d._integration_scale()
    ends = np.broadcast_arrays(lower, upper)
    limits = (transform.inverse(np.clip(end, *d._support())) for end in ends)
    first, last = np.clip(np.sort(np.broadcast_arrays(*limits), axis=0), *z._support())
    left, right = z.interval(0.5)
    centre, scale = np.clip(z.median(), first, last), right - left
    is_empty = (lower >= upper) | (first >= last)
    z, transform = z.flattened(shape), transform.flattened(shape)
    first, last, centre, scale, is_empty, *columns = (
        np.broadcast_to(each, shape).ravel()
        for each in (first, last, centre, scale, is_empty, *args)
    )
    # A density may be zero within rounding of a limit, and that jump would never be resolved.
    inside = np.array([first, last])
    inside += np.nan_to_num(1e-14 * (1 + abs(inside)), posinf=0.0) * [[1], [-1]]
    some, totals = np.flatnonzero(~is_empty), np.full(is_empty.size, -inf)

    def integrand(x: Array, batch_index: Array) -> Floats:
        at = some[batch_index]
        x = np.clip(x, *inside[:, at])
        logs = log_f(transform[at](x), *(column[at] for column in columns)) + z[at].logpdf(x)
        return np.where(logs < inf, logs, -inf)

    if some.size:
        breakpoints, scales = centre[some, None], scale[some, None]
        totals[some] = log_integrate(integrand, breakpoints, scales, first[some], last[some])
    return totals.reshape(shape)
