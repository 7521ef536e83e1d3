"""Stand-ins for laws whose density is itself an integral, so that integrals need not nest."""

from math import inf, prod
from typing import Any

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Batched, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import everywhere
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed, TransformedContinuous
from raiffa.distributions.core.transforms import Log, Transform
from raiffa.errors import AccuracyError
from raiffa.numerics import normal
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.piecewise import Table
from raiffa.numerics.scores import invert_scores
from raiffa.numerics.spectral import SCALE


class Costly(Continuous):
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


class Slow(Costly):
    """A costly law that can serve in person where it is too rough for a table."""

    __slots__ = ()

    def _as_table(self) -> Continuous:
        try:
            return super()._as_table()
        except AccuracyError:
            return self


@quiet
def tabulated(value: Any) -> Any:
    """A distribution, with a table in the place of each costly law that it is made of."""
    if isinstance(value, Costly):
        return value._as_table().pooled(value.pool)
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
            lambda x, rows: members[rows].logpdf(x), (left + right) / 2, SCALE * (right - left) / 2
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

        sd = table.scale[rows] / SCALE
        start = table.centre[rows] + sd * target
        return invert_scores(scores, target, start, -inf, inf, sd).reshape(shape)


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
