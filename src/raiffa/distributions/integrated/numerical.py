"""Distributions whose density has no closed form, and the tables from which they are read."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from math import inf, prod
from typing import Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.batched import Field, Rearrangement, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tail_fitting import measured_tails
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed
from raiffa.distributions.core.transforms import Chain, Transform, from_unconstrained
from raiffa.errors import AccuracyError
from raiffa.numerics import tolerances
from raiffa.numerics.density_table import DensityTable
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import Integrand
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS

_REPR = "Numeric(<density normalised by quadrature>)"


class NumericalDistribution(Continuous):
    """A distribution each value of whose density takes a quadrature, or a long sum.

    A subclass on the whole real line gives `_log_density` and `_approximate_quantile`. Its tails
    and quantiles are then read from a `DensityTable`, which is built on first use and shared with
    slices of the batch. A subclass on another support gives `_log_tail` and `_quantile` too.

    Inside another integral, `tabulated` puts that table in its place, so integrals never nest.
    """

    __slots__ = ("_cached",)
    _cached: Continuous

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """A point within about a standard deviation of the quantile, found without the table."""
        return self._quantile(q, upper)

    def _breakpoints(self) -> Array:
        return np.asarray(self._result(self._approximate_quantile(np.float64(0.5), False)))[None]

    def _table_scale(self) -> tuple[Continuous, Chain]:
        """The variable whose density is tabulated, and its transform to X."""
        return self.unconstrained()[0], from_unconstrained(*self._support())

    def _table_breakpoints(self) -> Array:
        """That variable's peaks and kinks along a first axis, stacked on their scales."""
        levels = np.reshape([0.16, 0.5, 0.84], (3,) + (1,) * len(self.batch_shape))
        z = from_unconstrained(*self._support()).inverse(self._approximate_quantile(levels, False))
        left, centre, right = np.broadcast_to(z, (3, *self.batch_shape))
        # A skewed density needs the scale of its steep side.
        return np.array([[centre], [SCALE_IN_SDS * np.minimum(centre - left, right - centre)]])

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        method = partial(DensityTable.log_tails, extrapolate=self._extrapolates)
        return self._from_table(lambda *arguments: method(*arguments)[upper], x)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        method = partial(DensityTable.quantile, extrapolate=self._extrapolates)
        return self._from_table(method, *((1 - q, q) if upper else (q, 1 - q)))

    def _from_table(self, method: Callable[..., Array], *args: Floats) -> Array:
        """`method(table, *args, batch_index)`, which takes flat arrays, across the whole batch."""
        table = self._tabulate()
        if not isinstance(table, Tabulated):
            raise NotImplementedError("only a density on the whole real line gets default tails")
        return table._from_table(method, *args)

    def _tabulate(self) -> Continuous:
        """The same distribution, with every density and tail read from a table."""
        if not hasattr(self, "_cached"):
            self._cached = tabulate_density(self, tolerances.TABLE_DEPTH)
        return self._cached

    def pooled(self, token: Hashable) -> Self:
        copy = super().pooled(token)
        if hasattr(self, "_cached"):
            copy._cached = self._cached
        return copy

    def _rearranged(self, shape: Shape, move: Rearrangement, *, nested: bool = False) -> Self:
        moved = super()._rearranged(shape, move, nested=nested)
        if hasattr(self, "_cached"):
            moved._cached = self._cached._rearranged(shape, move, nested=nested)
        return moved


class ReadFromTable(NumericalDistribution):
    """A distribution whose density and expectations, too, come from the table of `_from_table`."""

    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        return self._from_table(partial(DensityTable.log_pdf, extrapolate=self._extrapolates), x)

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        return self, Chain()

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        """On the table's own panels, or by adaptive quadrature where they are too coarse."""
        found = self._expect_on_table(function, *args)
        return self._fill_nan(found, lambda d, *args: d._expect_adaptively(function, *args), *args)

    def _expect_adaptively(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        """`_expect` by adaptive quadrature of the density."""
        return super()._expect(function, *args)

    def _expect_on_table(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        """`_expect` on the table's own panels, or NaN where they do not resolve the function."""

        def expectation(table: DensityTable, *columns: Array) -> Array:
            *given, batch_index = columns
            return table.expectation(lambda z, i: function(z, *(x[i] for x in given)), batch_index)

        return self._from_table(expectation, *args)

    def _cgf_on_table(self, t: Floats, centre: Floats) -> Floats:
        """log E[exp(tX)], or NaN where the table does not hold all of it."""
        return t * centre + np.log1p(self._expect_on_table(_exp_less_one, t, centre))


def _exp_less_one(x: Array, t: Array, centre: Array) -> Floats:
    """exp(t (x − centre)) − 1, whose expectation keeps the digits of the cgf at a small t."""
    return np.expm1(t * (x - centre))


@dataclass(frozen=True)
class _Source:
    """The flat batch from which a table was made, on its own support and unconstrained."""

    original: Continuous
    unconstrained: Continuous

    def __call__(self, z: Array, batch_index: Array) -> Floats:
        return self.unconstrained[batch_index].logpdf(z)


class Tabulated(ReadFromTable):
    """Some of the densities of a `DensityTable`. A `batch_index` of −1 marks an improper member.

    A table of another distribution takes its moments and the decay of its tails from that source.
    """

    __slots__ = ()

    _table = Field[DensityTable]()
    _batch_index = Field[Floats]()
    _is_extrapolated = Field[bool]()
    # The order, rate and power of each tail, if they are known. If not, they are measured.
    _stated_tails = Field[tuple[tuple[Floats, Floats, Floats], ...]]()
    _is_logarithm = Field[bool]()
    # Whether the density of a bare function is known to have no kink.
    is_analytic = Field[bool]()

    @classmethod
    def of(
        cls,
        table: DensityTable,
        batch_index: Floats,
        *,
        extrapolate: bool,
        tails: tuple[Tail, Tail] | None = None,
        is_logarithm: bool = False,
        analytic: bool = False,
    ) -> Self:
        """The members of `table` at `batch_index`. `analytic` is as in `normalise`.

        Unless the `tails` are given, they are measured far out. `is_logarithm` then says that
        exp(Z) must stay a double there.
        """
        stated = tuple((tail.order, tail.rate, tail.power) for tail in tails or ())
        return cls(table, batch_index, extrapolate, stated, is_logarithm, analytic)

    @property
    def _extrapolates(self) -> bool:
        return self._is_extrapolated

    @property
    def _members(self) -> Array:
        """Each member's number in the table's flat batch."""
        return np.broadcast_to(self._batch_index, self.batch_shape).astype(int)

    def source(self, *, unconstrained: bool = True) -> Continuous | None:
        """The distribution of which this is a table, or None if it is of a bare function."""
        source = self._table.log_f
        if not isinstance(source, _Source):
            return None
        return (source.unconstrained if unconstrained else source.original)[self._members]

    def table_breakpoints(self) -> Array:
        """The breakpoints on which the table was built, as `_table_breakpoints` gives them."""
        both = self._table.breakpoints[self._members], self._table.scales[self._members]
        return np.moveaxis(np.array(both), -1, 1)

    def _from_table(self, method: Callable[..., Array], *args: Floats) -> Array:
        spread = np.broadcast_arrays(*args, self._members)
        return self._table.read(method, *map(np.ravel, spread)).reshape(spread[0].shape)

    def _interval(self, mass: Floats) -> Interval:
        """Both ends in one search, which costs little more than one."""
        tail = np.broadcast_to((1 - mass) / 2, self._shape_with("mass", mass))
        tails = np.array([tail, 1 - tail])
        method = partial(DensityTable.quantile, extrapolate=self._extrapolates)
        lower, upper = self._from_table(method, tails, tails[::-1])
        return lower, upper

    def _tabulate(self) -> Self:
        return self._with_extrapolation(extrapolate=True)

    def _with_extrapolation(self, *, extrapolate: bool) -> Self:
        """The same table, read with or without extrapolation beyond its ends."""
        if extrapolate == self._is_extrapolated:
            return self
        table, batch_index, _, *tails = self.parts
        return self._with(table, batch_index, extrapolate, *tails)

    def _proper(self) -> Flags:
        return self._batch_index >= 0

    def _support(self) -> Interval:
        if not self._table.has_limits:
            return -inf, inf
        return self._table.lower[self._members], self._table.upper[self._members]

    def _breakpoints(self) -> Array:
        if (source := self.source()) is not None:
            return source._breakpoints()
        points = np.moveaxis(self._table.breakpoints[self._members], -1, 0)
        (lower, upper), median = self._support(), self.median()
        return np.array([median, *np.where((lower < points) & (points < upper), points, median)])

    def _tail_decay(self) -> tuple[Tail, Tail]:
        if (source := self.source()) is not None:
            return source._tail_decay()
        if not self._stated_tails:
            return measured_tails(self._with_extrapolation(extrapolate=False), self._is_logarithm)
        left, right = (Tail(o, rate=rate, power=power) for o, rate, power in self._stated_tails)
        return left, right

    def _mean(self) -> Floats:
        return super()._mean() if (source := self.source()) is None else source._mean()

    def _var(self) -> Floats:
        return super()._var() if (source := self.source()) is None else source._var()

    def _expect_adaptively(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        exact = self._with_extrapolation(extrapolate=self.source() is not None)
        return Continuous._expect(exact, function, *args)

    def _cgf(self, t: Floats) -> Floats:
        """From the source if there is one, then from the table, and then by quadrature."""

        def centred(d: Tabulated, t: Floats, centre: Floats) -> Floats:
            return t * centre + np.log1p(d._expect(_exp_less_one, t, centre))

        if (source := self.source()) is not None:
            return source._cgf(t)
        lower, upper = self.interval(0.5)
        centre, exact = (lower + upper) / 2, self._with_extrapolation(extrapolate=False)
        found = self._cgf_on_table(t, centre)
        # For a narrow distribution, the error of the normaliser would be large beside the spread.
        is_narrow = np.abs(t) * (upper - lower) < 0.01
        found = exact._evaluate_where(np.isnan(found) & is_narrow, found, centred, t, centre)
        return exact._fill_nan(found, Continuous._cgf, t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        if (source := self.source()) is not None:
            return source._cgf_second_difference(t)
        return super()._cgf_second_difference(t)

    def __repr__(self) -> str:
        return _REPR if (source := self.source()) is None else repr(source)


class _Constrained(Transformed):
    """A `Tabulated` on the unconstrained scale, transformed to the support that users know."""

    __slots__ = ()

    _tabulated = Field[Tabulated]()

    @classmethod
    def of(cls, tabulated: Tabulated, transform: Chain) -> Continuous:
        """Step by step, so that `log` and `logit` can undo the steps exactly."""
        result: Continuous = tabulated
        for step in transform.steps:
            result = result.transformed(step)
        return cls(*result.parts, tabulated) if isinstance(result, Transformed) else result

    def _source(self) -> Continuous | None:
        """The distribution of which this is a table, on its own support; or None."""
        return self._tabulated.source(unconstrained=False)

    def _mean(self) -> Floats:
        return super()._mean() if (source := self._source()) is None else source._mean()

    def _var(self) -> Floats:
        return super()._var() if (source := self._source()) is None else source._var()

    def __repr__(self) -> str:
        return _REPR if (source := self._source()) is None else repr(source)


def normalise(
    log_f: Integrand,
    breakpoints: Floats,
    scales: Floats,
    lower: Floats = -inf,
    upper: Floats = inf,
    *,
    transform: Chain | None = None,
    proper: Flags = True,
    analytic: bool = False,
) -> tuple[Continuous, Floats]:
    """The distribution of transform(Z), where Z has a density ∝ exp(log_f); and log ∫ exp(log_f).

    The first five arguments are those of `quadrature.log_integrate`. `transform` is such as
    `from_unconstrained` gives, so that Z has no singular ends. The tails, which decide the moments
    that exist, are measured on `log_f`, far out. For a member that is not `proper`, `log_f` is any
    function that can be integrated, and the total is infinite. If `log_f` is said to be `analytic`,
    comparisons can trust coarser grids.

    >>> transform = from_unconstrained(0.0, inf)
    >>> d, log_total = normalise(lambda z, _: 4 * z - np.exp(z), 1.0, 0.5, transform=transform)
    >>> np.round([d.mean(), d.cdf(4), np.exp(log_total)], 6)
    array([4.     , 0.56653, 6.     ])
    """
    table = DensityTable(log_f, breakpoints, scales, lower, upper)
    transform = Chain() if transform is None else transform
    batch_index = np.where(proper, np.arange(prod(table.shape)).reshape(table.shape), -1.0)
    z = Tabulated.of(
        table, batch_index, extrapolate=False, is_logarithm=bool(transform.steps), analytic=analytic
    )
    log_total = np.where(proper, table.log_total.reshape(table.shape), inf)
    return _Constrained.of(z, transform), log_total[()]


@quiet
def tabulate_density(d: NumericalDistribution, depth: float) -> Continuous:
    """A table of the density to a drop of `depth`, which is checked to integrate to one."""
    shape, (z, transform) = d.batch_shape, d._table_scale()
    points, scales = np.moveaxis(d._table_breakpoints(), 1, -1)
    source = _Source(d.flattened(), z.flattened())
    table = DensityTable(
        source, points, scales, *z._support(), tolerance=tolerances.NESTED_QUADRATURE, depth=depth
    )
    rounding = tolerances.ROUNDING * np.ravel(abs(points / scales)[..., 0])
    if not (abs(table.log_total) < 2 * tolerances.NESTED_QUADRATURE + rounding).all():
        raise AccuracyError(
            f"the density of {d!r} has too narrow a peak or too heavy a tail to be integrated again"
        )
    batch_index = np.arange(prod(shape), dtype=float).reshape(shape)
    return _Constrained.of(Tabulated.of(table, batch_index, extrapolate=True), transform)
