"""Stand-ins for laws whose density is itself an integral, so that integrals need not nest."""

from collections.abc import Callable
from math import inf, prod
from typing import Any

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Batched, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import everywhere
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed, TransformedContinuous
from raiffa.distributions.core.transforms import Chain, Log, Transform
from raiffa.errors import AccuracyError
from raiffa.numerics import normal
from raiffa.numerics.density_table import DensityTable
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.piecewise import Table
from raiffa.numerics.probit import invert_probit
from raiffa.numerics.quadrature import Integrand
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS


class NumericalDistribution(Continuous):
    """A law whose density, or whose far tail, takes a quadrature at each point."""

    __slots__ = ()

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """A point near the quantile, if one comes more cheaply."""
        return self._quantile(q, upper)

    def _as_table(self) -> Continuous:
        line, back = self.unconstrained()
        flanks = (
            back.inverse(self._approximate_quantile(np.float64(0.16), side))
            for side in (False, True)
        )
        table = Tabulated.of(line, *flanks)
        return table if line is self else _Returned(self, table, back)


@quiet
def tabulated(value: Any) -> Any:
    """A distribution, with a table in the place of each costly law that it is made of."""
    if isinstance(value, NumericalDistribution):
        try:
            return value._as_table().pooled(value.pool)
        except AccuracyError:
            if hasattr(value, "cdf_and_pdf"):
                raise
            return value
    if isinstance(value, _Proxy) or not isinstance(value, Batched | tuple):
        return value
    parts = value if isinstance(value, tuple) else value._values
    tables = tuple(map(tabulated, parts))
    if all(table is part for table, part in zip(tables, parts, strict=True)):
        return value
    return tables if isinstance(value, tuple) else value._with(*tables)


class _Proxy(Continuous):
    """A law with the moments and the draws of its source, which is its first part."""

    __slots__ = ()

    @property
    def _source(self) -> Continuous:
        source: Continuous = self._values[0]
        return source.broadcast_to(self.batch_shape)

    def _breakpoints(self) -> Array:
        return self._source._breakpoints()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return self._source._tail_decay()

    def _mean(self) -> Floats:
        return self._source._mean()

    def _var(self) -> Floats:
        return self._source._var()

    def _moment(self, p: Floats) -> Floats:
        return self._source._moment(p)

    def _cgf(self, t: Floats) -> Floats:
        return self._source._cgf(t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        return self._source._cgf_second_difference(t)

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return self._source._sample(shape, rng)

    def __repr__(self) -> str:
        return repr(self._source)


class Tabulated(_Proxy):
    """A law on the whole line whose probabilities are read from a table."""

    __slots__ = ()
    _names = ("source", "table", "rows")

    @classmethod
    def of(cls, source: Continuous, left: Floats, right: Floats) -> "Tabulated":
        """The table of `source`, whose middle two thirds lie roughly from `left` to `right`."""
        shape, members = source.batch_shape, source.flattened()
        left, right = (np.broadcast_to(end, shape).ravel() for end in (left, right))
        table = Table(
            lambda x, rows: members[rows].logpdf(x),
            (left + right) / 2,
            SCALE_IN_SDS * (right - left) / 2,
        )
        return cls._of(source, table, np.arange(prod(shape), dtype=float).reshape(shape))

    def _table_and_rows(self) -> tuple[Table, Array]:
        return self._values[1], np.asarray(self._values[2]).astype(int)

    def _log_density(self, x: Floats) -> Floats:
        table, rows = self._table_and_rows()
        return table.log_pdf(x, rows)

    def _log_odds(self, x: Floats, upper: bool) -> Floats:
        table, rows = self._table_and_rows()
        return table.log_odds(x, rows) * (-1 if upper else 1)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return special.expit(self._log_odds(x, upper))

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return special.log_expit(self._log_odds(x, upper))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        table, rows = self._table_and_rows()
        shape, score = self._shape_with("q", q), special.ndtri(q) * (-1 if upper else 1)
        rows, target = (np.broadcast_to(each, shape).ravel() for each in (rows, score))

        def scores(x: Array, at: Array) -> tuple[Array, Array]:
            odds = table.log_odds(x, rows[at])
            score = np.copysign(special.ndtri_exp(special.log_expit(-abs(odds))), odds)
            return score, np.exp(table.log_pdf(x, rows[at]) - normal.logpdf(score))

        sd = table.scale[rows] / SCALE_IN_SDS
        start = table.centre[rows] + sd * target
        return invert_probit(scores, target, start, -inf, inf, sd).reshape(shape)


class _Returned(_Proxy, TransformedContinuous):
    """A law on the line, taken back to the support from which `unconstrained` brought it."""

    __slots__ = ()

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return self._values[1], self._values[2]

    def _to_unconstrained(self, back: Transform) -> Any:
        return self._base_and_transform()[0]

    def _transformed(self, step: Transform) -> Any:
        lower, upper = self._support()
        is_line = isinstance(step, Log) and everywhere((lower == 0) & (upper == inf))
        return self._values[1] if is_line else Transformed(self, step)


# exp(z), and its square, are doubles up to here.
_LARGEST_LOG = 280.0
_POINTS_PER_CHUNK = 4096


def normalise(
    log_f: Integrand,
    centres: Floats,
    scales: Floats,
    lower: Floats = -inf,
    upper: Floats = inf,
    *,
    back: Transform | None = None,
    tails: tuple[Tail, Tail] | None = None,
    proper: Flags = True,
) -> tuple[Any, Floats]:
    """The law of back(Z), where Z has a density ∝ exp(log_f); and the log of ∫ exp(log_f).

    The first five arguments are those of `quadrature.log_integrate`. `back` is a chain of maps
    such as `unconstrained` gives, so that Z has no singular ends. `tails` are those of Z, which
    decide
    the moments that exist: by default they are read off `log_f`, far out. For a member that is
    not `proper`, `log_f` is any stand-in that can be integrated, and the total is infinite.

    >>> from raiffa.distributions.core.transforms import Exp
    >>> d, log_total = normalise(lambda z, rows: 4 * z - np.exp(z), 1.0, 0.5, back=Chain(Exp()))
    >>> np.round([d.mean(), d.cdf(4), np.exp(log_total)], 6)
    array([4.     , 0.56653, 6.     ])
    """
    limits = np.expand_dims(lower, -1), np.expand_dims(upper, -1)
    centres, scales, lower, upper = np.broadcast_arrays(centres, scales, *limits)
    *shape, hints = centres.shape
    centres, scales, lower, upper = (a.reshape(-1, hints) for a in (centres, scales, lower, upper))
    table = DensityTable(log_f, centres, scales, lower[:, 0], upper[:, 0])

    steps = () if back is None else back._values
    stated = [(tail.order, tail.rate, tail.power) for tail in tails or ()]
    rows = np.where(proper, np.arange(prod(shape)).reshape(shape), -1.0)
    law = Numeric(table, rows, tuple(stated), bool(steps))
    for step in steps:
        law = law.transformed(step)
    if isinstance(law, Transformed):
        law = _Carried(*law.parts)
    return law, np.where(proper, table.log_total.reshape(shape), inf)[()]


class Numeric(NumericalDistribution):
    """Some of the rows of a table of densities, which `normalise` makes. Row −1 is improper."""

    __slots__ = ()
    _names = ("table", "rows", "tails", "is_logarithm")

    def _proper(self) -> Flags:
        return self._values[1] >= 0

    def _located(self, formula: Callable[..., Any], *args: Floats) -> Any:
        """`formula(*args, rows)`, which takes flat arrays, in the shape of the arguments."""
        rows, *spread = np.broadcast_arrays(self._rows, *args)
        columns = [np.ravel(each) for each in (*spread, rows)]
        chunks = range(0, max(rows.size, 1), _POINTS_PER_CHUNK)
        parts = [
            formula(*(c[first : first + _POINTS_PER_CHUNK] for c in columns)) for first in chunks
        ]
        result = np.concatenate(parts, axis=-1)
        return result.reshape(result.shape[:-1] + rows.shape)

    @property
    def _table(self) -> DensityTable:
        table: DensityTable = self._values[0]
        return table

    @property
    def _rows(self) -> Array:
        return np.broadcast_to(self._values[1], self.batch_shape).astype(int)

    def _support(self) -> Interval:
        return self._table.lower[self._rows], self._table.upper[self._rows]

    def _log_density(self, x: Floats) -> Floats:
        return self._located(self._table.log_pdf, x)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._located(self._table.log_tails, x)[int(upper)]

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._located(self._table.quantile, *((1 - q, q) if upper else (q, 1 - q)))

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        return self, Chain()

    def _breakpoints(self) -> Array:
        hints, median = np.moveaxis(self._table.breakpoints[self._rows], -1, 0), self.median()
        lower, upper = self._support()
        return np.array([median, *np.where((lower < hints) & (hints < upper), hints, median)])

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        def afresh(d: Numeric, *args: Floats) -> Floats:
            return Continuous._expect(d, function, *args)

        found = self._from_table(function, *args)
        return self._evaluate_where(np.isnan(found), found, afresh, *args)

    def _from_table(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        """`_expect` with no new value of the density: NaN where that would not be exact."""

        def average(*columns: Array) -> Array:
            *given, rows = columns
            return self._table.expectation(lambda z, at: function(z, *(x[at] for x in given)), rows)

        return self._located(average, *args)

    def _cgf(self, t: Floats) -> Floats:
        def rise(z: Array, t: Array, centre: Array) -> Floats:
            return np.expm1(t * (z - centre))

        def centred(d: Numeric, t: Floats, centre: Floats) -> Floats:
            return t * centre + np.log1p(d._expect(rise, t, centre))

        lower, upper = self.interval(0.5)
        centre = (lower + upper) / 2
        found = t * centre + np.log1p(self._from_table(rise, t, centre))
        # For a narrow law, the error of the normaliser would be large beside the spread.
        narrow = abs(t) * (upper - lower) < 0.01
        found = self._evaluate_where(np.isnan(found) & narrow, found, centred, t, centre)
        return self._evaluate_where(np.isnan(found), found, Continuous._cgf, t)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        _, _, stated, is_logarithm = self._values
        if not stated:
            return measured_tails(self, is_logarithm)
        left, right = (Tail(order, rate=rate, power=power) for order, rate, power in stated)
        return left, right

    def __repr__(self) -> str:
        return "Numeric(<density normalised by quadrature>)"


class _Carried(Transformed):
    """A numeric law in its own variable. The line on which it is held is no part of its repr."""

    __slots__ = ()
    __repr__ = Numeric.__repr__


def measured_tails(d: Continuous, is_logarithm: bool) -> tuple[Tail, Tail]:
    """The tails of a density that is known only as a function, from its fall at three far points.

    They are so far out that a power law, in X or in exp(X), gives its exponent to many digits.
    They are the furthest at which the density is a number, and exp(X) too if X `is_logarithm`.
    """
    lower, upper = d.interval(0.5)
    reach = (
        np.maximum(_LARGEST_LOG - abs(lower), 10.0) if is_logarithm else 2.0**60 * (upper - lower)
    )
    distances = np.multiply.outer(0.5 ** np.arange(6 if is_logarithm else 60), reach)

    def tail(sign: float, end: Floats) -> Tail:
        heights = d.logpdf(lower + sign * distances)
        first = np.minimum(np.isfinite(heights).argmax(axis=0), len(heights) - 3)
        at = np.add.outer(np.arange(3), first)
        far, middle, near = np.take_along_axis(heights, at, 0)
        distance = np.take_along_axis(distances, at, 0)[0]
        power = np.log2((middle - far) / (near - middle)).round(2)
        # A factor that is a power of X bends an exponential tail by little.
        power = np.where(abs(power - 1) < 0.05, 1.0, power)
        order = np.where(power < 0.01, (middle - far) / np.log(2) - 1, inf).round(8)
        rate = (middle - far) / distance**power / (1 - 0.5**power)
        rate = np.where(rate > 1e-3, rate.round(8), rate)
        endless = Tail(order, rate=rate, power=power).where(np.isfinite(power), Tail())
        return endless.where(np.isinf(end), Tail(1.0))

    left, right = map(tail, (-1.0, 1.0), d._support())
    return left, right
