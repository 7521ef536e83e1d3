"""Densities that are known up to a constant, and normalised by quadrature."""

from collections.abc import Callable
from math import inf, prod
from typing import Any

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.scalar import Interval
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed
from raiffa.distributions.core.transforms import Chain, Transform
from raiffa.distributions.integrated.tabulated import Slow
from raiffa.numerics.cumulative import Cumulative
from raiffa.numerics.quadrature import Integrand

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
    table = Cumulative(log_f, centres, scales, lower[:, 0], upper[:, 0])

    steps = () if back is None else back._values
    stated = [(tail.order, tail.rate, tail.power) for tail in tails or ()]
    rows = np.where(proper, np.arange(prod(shape)).reshape(shape), -1.0)
    law = Numeric(table, rows, tuple(stated), bool(steps))
    for step in steps:
        law = law.transformed(step)
    if isinstance(law, Transformed):
        law = _Carried(*law.parts)
    return law, np.where(proper, table.log_total.reshape(shape), inf)[()]


class Numeric(Slow):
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
    def _table(self) -> Cumulative:
        table: Cumulative = self._values[0]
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
        hints, median = np.moveaxis(self._table.centres[self._rows], -1, 0), self.median()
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
            return self._table.average(lambda z, at: function(z, *(x[at] for x in given)), rows)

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
