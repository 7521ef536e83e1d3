"""The distributions that a hierarchy gives, which are worked out when they are first asked."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Chain,
    Continuous,
    Exp,
    Interval,
    Tail,
    Transform,
    TransformedContinuous,
    everywhere,
)
from raiffa.distributions.integrated.numerical import NumericalDistribution
from raiffa.errors import AccuracyError
from raiffa.numerics.density_table import DensityTable

_REMEDY = "the hyperpriors leave too much mass where these data say nothing: give proper ones"


class Source:
    """The densities on the line that come from one pool, numbered as its members.

    Arguments are flat arrays, with an entry for each point.
    """

    is_proper: bool

    def tails(self, members: Array) -> tuple[Tail, Tail]:
        raise NotImplementedError

    def log_pdf(self, z: Array, members: Array) -> Floats:
        raise NotImplementedError

    def cgf(self, t: Array, members: Array) -> Floats:
        """log E[exp(t z)], given that it is finite."""
        raise NotImplementedError

    def tabulated(self, method: Callable[..., Any], *args: Array) -> Floats:
        """What a method of `DensityTable` gives. The last argument is the members."""
        raise NotImplementedError


class Sources:
    """A source for each pool, and the name of what they describe."""

    def __init__(self, name: str, each: Sequence[Source]) -> None:
        self.name, self.each = name, each
        self.is_proper = np.array([source.is_proper for source in each])


def dispatch(formula: Callable[..., Floats], keys: Array, *args: Array) -> Floats:
    """`formula(key, *args)` on the entries of each key in turn. Results follow on a last axis."""
    if (keys == keys[0]).all():
        return np.asarray(formula(int(keys[0]), *args))
    ranked = keys.argsort(kind="stable")
    runs = np.split(ranked, 1 + np.flatnonzero(np.diff(keys[ranked])))
    found = np.concatenate([formula(int(keys[at[0]]), *(x[at] for x in args)) for at in runs], -1)
    result = np.empty_like(found)
    result[..., ranked] = found
    return result


class OnLine(Continuous):
    """A batch of the sources' densities, each picked by its pool and its number there."""

    __slots__ = ()
    _names, _remedy = ("sources", "pools", "members"), _REMEDY

    def ask(self, formula: Callable[..., Floats], *args: Floats, results: int = 0) -> Floats:
        """`formula(source, *args, members)` across the batch, its `results` on a first axis."""
        sources, *picks = self._values
        pools, members, *args = np.broadcast_arrays(*picks, *args)  # type: ignore[assignment]
        shape = (results,) * (results > 0) + pools.shape
        if not pools.size:
            return np.empty(shape)
        flat = pools.ravel(), *map(np.ravel, args), members.ravel().astype(int)
        return dispatch(lambda pool, *x: formula(sources.each[pool], *x), *flat).reshape(shape)[()]

    def _proper(self) -> Flags:
        sources, pools, _ = self._values
        return sources.is_proper[pools.astype(int)]

    def _tail_decay(self) -> tuple[Tail, Tail]:
        def rates(source: Source, members: Array) -> list[Array]:
            parts = (part for tail in source.tails(members) for part in (tail.order, tail.rate))
            return [np.broadcast_to(part, members.shape) for part in parts]

        found = self.ask(rates, results=4)
        return Tail(found[0], rate=found[1]), Tail(found[2], rate=found[3])

    def _log_density(self, x: Floats) -> Floats:
        logs = self.ask(lambda source, x, members: source.log_pdf(x, members), x)
        return np.where(np.isnan(x), x, logs)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        both = self.ask(
            lambda source, *x: source.tabulated(DensityTable.log_tails, *x), x, results=2
        )
        return both[int(upper)]

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._quantiles(*((1 - q, q) if upper else (q, 1 - q)))

    def _interval(self, mass: Floats) -> Interval:
        tail = np.broadcast_to((1 - mass) / 2, self._shape_with("mass", mass))
        lower, upper = self._quantiles(np.array([tail, 1 - tail]), np.array([1 - tail, tail]))
        return lower, upper

    def _quantiles(self, below: Floats, above: Floats) -> Floats:
        def once_each(table: DensityTable, below: Array, above: Array, rows: Array) -> Floats:
            keys = 2 * rows + (above < below) + 1j * np.minimum(below, above)
            _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
            return table.quantile(below[first], above[first], rows[first])[inverse]

        return self.ask(lambda source, *x: source.tabulated(once_each, *x), below, above)

    def _cgf(self, t: Floats) -> Floats:
        return self.ask(lambda source, t, members: source.cgf(t, members), t)

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        return self, Chain()

    def __repr__(self) -> str:
        return f"Numeric(<{self._values[0].name}, on the line>)"


class Parameter(TransformedContinuous, NumericalDistribution):
    """The law of a group's θ, for a line whose sources have its `moments`."""

    __slots__ = ()
    _names, _remedy = ("line", "population"), _REMEDY

    def _base_and_transform(self) -> tuple[Any, Transform]:
        line, population = self._values
        return line * population.sign if population.sign < 0 else line, population.back

    def _stated(self, p: int) -> Floats:
        """The mean or the variance, given that it is finite."""
        found = self._values[0].ask(lambda source, members: source.moments(members)[p - 1])
        return self._evaluate_where(np.isnan(found), found, lambda d: d._far_out(p))

    def _far_out(self, p: int) -> Floats:
        """The same, where it rests on the far tail of the hyperposterior."""
        if isinstance(self._base_and_transform()[1], Exp):
            mean = Continuous._moment(self, np.float64(1))
            if p == 1:
                return mean
            variance = Continuous._moment(self, np.float64(2)) - mean**2
            if everywhere(variance > 1e-3 * mean**2):
                return variance
        raise AccuracyError(
            "this moment is too nearly infinite to compute: use the median and an interval, or "
            "hyperpriors with lighter tails"
        )

    def _mean(self) -> Floats:
        return self._unless_divergent(1.0, lambda d: d._stated(1))

    def _var(self) -> Floats:
        variance = self._unless_divergent(2.0, lambda d: d._stated(2))
        return np.where(np.isnan(self._mean()), np.nan, variance)

    def _std(self) -> Floats:
        return np.sqrt(self._var())

    def __repr__(self) -> str:
        return "Numeric(<averaged over the hyperposterior>)"
