"""Sums and searches over the whole numbers that a discrete distribution can take."""

from collections.abc import Callable, Iterator
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.batched import in_chunks
from raiffa.distributions.core.scalar import Interval, intervals_by_row
from raiffa.distributions.core.transforms import Chain, Transform
from raiffa.errors import AccuracyError
from raiffa.numerics.roots import first_integer

if TYPE_CHECKING:
    from raiffa.distributions.core.discrete import Discrete

_MOST_VALUES = 2**24
_VALUES_IN_MEMORY = 2**20
_IDENTITY = Chain()


def rounding_allowance(q: Floats) -> Floats:
    """How far a computed probability may fall short of q, and still be taken to equal it."""
    return 1e-13 * np.minimum(q, 1 - q)


def expect(
    d: "Discrete", function: Callable[..., Floats], *args: Floats, step: Transform = _IDENTITY
) -> Floats:
    """E[function(step(K), *args)], over a range that doubles until that adds nothing."""
    shape = np.broadcast_shapes(d.batch_shape, step.batch_shape, *map(np.shape, args))
    d, step = d.flattened(shape), step.flattened(shape)
    columns = [np.broadcast_to(arg, shape).ravel() for arg in args]
    least, most = d.support()
    first, last = d.interval(1 - 1e-9)
    sums, rows = np.empty(first.size), np.arange(first.size)
    while rows.size:
        width = last - first + 1
        outer = np.maximum(first - width, least), np.minimum(last + width, most)
        settled = np.zeros(first.size, dtype=bool)
        for some, k, pmf in _tables(d, *outer, rows):
            terms = np.where(pmf > 0, pmf * function(step[some](k), *(c[some] for c in columns)), 0)
            added = np.sum(abs(terms), axis=0, where=(k < first[some]) | (k > last[some]))
            sums[some] = terms.sum(axis=0)
            settled[some] = ~(added > 1e-10 * abs(terms).sum(axis=0))
        rows, (first, last) = rows[~settled[rows]], outer
    return sums.reshape(shape)


@in_chunks
def around_mode(d: "Discrete", mass: Array) -> Array:
    """The shortest interval that holds `mass`, of a law that rises and then falls."""
    outside = 1 - mass + rounding_allowance(mass)
    (least, most), peak = d.support(), d.mode()
    lower, upper = d.interval(mass)

    def start(width: Array, rows: Array) -> Floats:
        """Where the likeliest window of this width starts."""

        def past_best(k: Array, width: Array, rows: Array) -> Flags:
            return d[rows].logpmf(k + width + 1) <= d[rows].logpmf(k) + 1e-14

        bounds = np.maximum(peak[rows] - width, least[rows]), peak[rows]
        lower[rows] = first_integer(past_best, lower[rows], *bounds, args=(width, rows))
        return lower[rows]

    def suffices(width: Array, rows: Array) -> Flags:
        k = start(width, rows)
        return d[rows].cdf(k - 1) + d[rows].sf(k + width) <= outside[rows]

    rows, widest = np.arange(peak.size), upper - lower
    width = first_integer(suffices, widest, 0.0, widest, args=[rows])
    lower = start(width, rows)
    return np.array([lower, np.minimum(lower + width, most)])


def shortest(d: "Discrete", mass: Floats, step: Transform = _IDENTITY) -> Interval:
    """The values of K that bound the shortest interval of step(K), found by trying them all."""
    shape = np.broadcast_shapes(d._shape_with("mass", mass), step.batch_shape)
    d, step, mass = d.flattened(shape), step.flattened(shape), np.broadcast_to(mass, shape).ravel()
    # No window is longer than the central one, and none can leave out more than 1 − mass.
    reach = abs(np.subtract(*map(step, d.interval(mass))))
    earliest_end, latest_start = d.isf(1 - mass), d.ppf(1 - mass)
    inner = step(np.array([earliest_end, latest_start]))
    reach = np.where(step.increasing, reach, -reach) * np.array([[-1], [1]])
    limits = np.sort(step(np.array(d.support())), axis=0)
    first, last = step.inverse(np.clip(inner + reach, *limits))
    first = np.minimum(np.fmax(np.floor(first), d.ppf(1e-17)), latest_start)
    last = np.maximum(np.fmin(np.ceil(last), d.isf(1e-17)), earliest_end)
    ends = np.empty((2, mass.size))
    for rows, k, pmf in _tables(d, first, last):
        held = np.cumsum(pmf, axis=0)
        stop = _search(held, held - pmf + mass[rows] - 1e-12)
        fits, stop = stop < len(k), np.minimum(stop, len(k) - 1)
        x = step[rows](k)
        length = np.where(fits, abs(np.take_along_axis(x, stop, 0) - x), inf)
        inside = (np.take_along_axis(held, stop, 0) - held + pmf).round(12)
        best = np.where(length == length.min(axis=0), inside, 0).argmax(axis=0)
        ends[:, rows] = k[0] + np.array([best, stop[best, np.arange(len(rows))]])
    return ends[0].reshape(shape), ends[1].reshape(shape)


def highest(d: "Discrete", mass: Floats) -> list[Interval]:
    """The fewest values that hold `mass`, as runs of neighbours."""
    shape = d._shape_with("mass", mass)
    d, mass = d.flattened(shape), np.broadcast_to(mass, shape).ravel()
    runs = []
    for rows, k, pmf in _tables(d, *_range_of_likeliest(d, mass)):
        order = np.argsort(-np.log(pmf).round(12), axis=0, kind="stable")
        ranked = np.take_along_axis(pmf, order, 0)
        chosen = np.empty(k.shape, dtype=np.int8)
        np.put_along_axis(chosen, order, ranked.cumsum(axis=0) - ranked < mass[rows] - 1e-12, 0)
        columns, at = np.nonzero(np.diff(chosen, axis=0, prepend=0, append=0).T)
        edges = k[0, columns] + at
        runs.append((rows[columns[::2]], edges[::2], edges[1::2] - 1))
    return intervals_by_row(*map(np.concatenate, zip(*runs, strict=True)), shape=shape)


@in_chunks
def mode(d: "Discrete") -> Array:
    """The likeliest value, found by trying them all."""
    modes = np.empty(d.batch_shape)
    for rows, k, pmf in _tables(d, *_range_of_likeliest(d, 0.0)):
        modes[rows] = k[0] + np.log(pmf).round(12).argmax(axis=0)
    return modes


def _range_of_likeliest(d: "Discrete", mass: Floats) -> Interval:
    """A range beyond which no value is among the likeliest that hold `mass`.

    Values with less than `rare` each hold under (1 − mass) / 2 of the central interval below, so
    those with more hold `mass`; and no value in a tail has more than the whole tail.
    """
    lower, upper = d.interval((1 + mass) / 2)
    rare = (1 - mass) / 2 / (upper - lower + 1)
    return d.ppf(rare), d.isf(rare)


def _tables(
    d: "Discrete", first: Array, last: Array, rows: Any = None
) -> Iterator[tuple[Array, Array, Array]]:
    """Chunks of rows, each with a column of values from `first` on, and their probabilities."""
    rows = np.arange(first.size) if rows is None else rows
    sizes = (last - first + 1)[rows]
    if not (sizes <= _MOST_VALUES).all():
        raise AccuracyError(f"this needs a sum over more than {_MOST_VALUES:,} values of a count")
    order = np.argsort(-sizes)
    start = 0
    while start < rows.size:
        size = int(sizes[order[start]])
        some = rows[order[start : start + max(1, _VALUES_IN_MEMORY // size)]]
        k = first[some] + np.arange(size)[:, None]
        pieces = np.array_split(k, 1 + size // _VALUES_IN_MEMORY)
        pmf = np.concatenate([d[some]._consecutive_pmf(piece) for piece in pieces])
        yield some, k, np.where(k <= last[some], pmf, 0.0)
        start += len(some)


def _search(ascending: Array, targets: Array) -> Floats:
    """`np.searchsorted` down each column. Complex numbers sort by real part, then imaginary."""
    columns = np.arange(ascending.shape[1])
    found = np.searchsorted((columns + 1j * ascending).T.ravel(), columns + 1j * targets)
    return found - columns * len(ascending)
