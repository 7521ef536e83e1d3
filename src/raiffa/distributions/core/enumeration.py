"""Sums and searches over the whole numbers that a discrete distribution can take."""

from collections.abc import Callable, Iterator
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core.batched import in_chunks
from raiffa.distributions.core.scalar import Interval, intervals_by_row
from raiffa.distributions.core.transforms import Chain, Transform
from raiffa.errors import AccuracyError
from raiffa.numerics.ragged import search_columns
from raiffa.numerics.roots import first_integer

if TYPE_CHECKING:
    from raiffa.distributions.core.discrete import Discrete

_MAX_VALUES = 2**24
_VALUES_IN_MEMORY = 2**20
_IDENTITY = Chain()


def rounding_allowance(q: Floats) -> Floats:
    """How far a computed probability may fall short of q, and still be taken to equal it."""
    return 1e-13 * np.minimum(q, 1 - q)


def require_summable(count: Floats) -> None:
    """Refuse a sum over so many values that it would take too long."""
    if not np.all(count <= _MAX_VALUES):
        raise AccuracyError(f"this needs a sum over more than {_MAX_VALUES:,} values of a count")


def expectation(
    d: "Discrete", function: Callable[..., Floats], *args: Floats, transform: Transform = _IDENTITY
) -> Floats:
    """E[function(transform(K), *args)], over a range that triples until that adds nothing."""
    shape = np.broadcast_shapes(d.batch_shape, transform.batch_shape, *map(np.shape, args))
    d, transform = d.flattened(shape), transform.flattened(shape)
    columns = [np.broadcast_to(arg, shape).ravel() for arg in args]
    least, most = d.support()
    first, last = np.array(d.interval(1 - 1e-9))
    sums, active = np.empty(first.size), np.arange(first.size)
    while active.size:
        width = last - first + 1
        wider = np.maximum(first - width, least), np.minimum(last + width, most)
        converged = np.zeros(first.size, dtype=bool)
        for members, k, pmf in _pmf_tables(d, *wider, active):
            values = function(transform[members](k), *(column[members] for column in columns))
            terms = np.where(pmf > 0, pmf * values, 0)
            added = np.sum(abs(terms), axis=0, where=(k < first[members]) | (k > last[members]))
            sums[members] = terms.sum(axis=0)
            converged[members] = ~(added > 1e-10 * abs(terms).sum(axis=0))
        active, (first, last) = active[~converged[active]], wider
    return sums.reshape(shape)


@in_chunks
def shortest_interval_if_unimodal(d: "Discrete", mass: Array) -> Array:
    """The shortest interval that holds `mass`, by a search over its width.

    Of the intervals of one width, the likeliest starts at the first value that is as probable as
    the value just beyond its end.
    """
    outside = 1 - mass + rounding_allowance(mass)
    (least, most), peak = np.array(d.support()), np.asarray(d.mode())
    starts, equal_tailed_end = np.array(d.interval(mass))

    def likeliest_start(width: Array, batch_index: Array) -> Array:
        def gains_nothing_by_moving_up(k: Array, width: Array, batch_index: Array) -> Array:
            members = d[batch_index]
            return np.asarray(members.logpmf(k + width + 1) <= members.logpmf(k) + 1e-14)

        bounds = np.maximum(peak[batch_index] - width, least[batch_index]), peak[batch_index]
        # Each search begins where the last one ended.
        starts[batch_index] = first_integer(
            gains_nothing_by_moving_up, starts[batch_index], *bounds, args=(width, batch_index)
        )
        return starts[batch_index]

    def holds_mass(width: Array, batch_index: Array) -> Array:
        k, members = likeliest_start(width, batch_index), d[batch_index]
        return members.cdf(k - 1) + members.sf(k + width) <= outside[batch_index]

    everyone: Array = np.arange(peak.size)
    widest = equal_tailed_end - starts
    width = np.asarray(first_integer(holds_mass, widest, 0.0, widest, args=[everyone]))
    lower = likeliest_start(width, everyone)
    return np.array([lower, np.minimum(lower + width, most)])


def shortest_interval(d: "Discrete", mass: Floats, transform: Transform = _IDENTITY) -> Interval:
    """The values of K that bound the shortest interval of transform(K), by trying every start.

    Of equally short intervals, it takes the likeliest.
    """
    shape = np.broadcast_shapes(d._shape_with("mass", mass), transform.batch_shape)
    d, transform = d.flattened(shape), transform.flattened(shape)
    mass = np.broadcast_to(mass, shape).ravel()
    ends = np.empty((2, mass.size))
    for members, k, pmf in _pmf_tables(d, *_range_of_shortest(d, mass, transform)):
        cumulative = np.cumsum(pmf, axis=0)
        stop = search_columns(cumulative, cumulative - pmf + mass[members] - 1e-12)
        holds_mass, stop = stop < len(k), np.minimum(stop, len(k) - 1)
        x = np.asarray(transform[members](k))
        length = np.where(holds_mass, abs(np.take_along_axis(x, stop, 0) - x), inf)
        held = (np.take_along_axis(cumulative, stop, 0) - cumulative + pmf).round(12)
        best = np.where(length == length.min(axis=0), held, 0).argmax(axis=0)
        ends[:, members] = k[0] + np.array([best, stop[best, np.arange(len(members))]])
    return ends[0].reshape(shape), ends[1].reshape(shape)


def _range_of_shortest(d: "Discrete", mass: Array, transform: Transform) -> tuple[Array, Array]:
    """A range of K that contains the shortest interval of transform(K).

    That interval is no longer than the equal-tailed one, and leaves out at most 1 − mass on a side.
    """
    lower, upper = map(transform, d.interval(mass))
    longest = np.where(transform.increasing, 1, -1) * abs(upper - lower)
    earliest_end, latest_start = d.isf(1 - mass), d.ppf(1 - mass)
    farthest = np.array([transform(earliest_end) - longest, transform(latest_start) + longest])
    support = np.sort(transform(np.array(d.support())), axis=0)
    first, last = np.asarray(transform.inverse(np.clip(farthest, *support)))
    first = np.minimum(np.fmax(np.floor(first), d.ppf(1e-17)), latest_start)
    return first, np.maximum(np.fmin(np.ceil(last), d.isf(1e-17)), earliest_end)


def region(d: "Discrete", mass: Floats) -> list[Interval]:
    """The fewest values that hold `mass`, as runs of consecutive ones: the likeliest, in turn."""
    shape = d._shape_with("mass", mass)
    d, mass = d.flattened(shape), np.broadcast_to(mass, shape).ravel()
    runs = []
    for members, k, pmf in _pmf_tables(d, *_range_of_likeliest(d, mass)):
        order = np.argsort(-np.log(pmf).round(12), axis=0, kind="stable")
        ranked = np.take_along_axis(pmf, order, 0)
        chosen = np.empty(k.shape, dtype=np.int8)
        np.put_along_axis(chosen, order, ranked.cumsum(axis=0) - ranked < mass[members] - 1e-12, 0)
        columns, offsets = np.nonzero(np.diff(chosen, axis=0, prepend=0, append=0).T)
        edges = k[0, columns] + offsets
        runs.append((members[columns[::2]], edges[::2], edges[1::2] - 1))
    return intervals_by_row(*map(np.concatenate, zip(*runs, strict=True)), shape=shape)


@in_chunks
def mode(d: "Discrete") -> Array:
    """The likeliest value, found by trying all that could be."""
    modes = np.empty(d.batch_shape)
    for members, k, pmf in _pmf_tables(d, *_range_of_likeliest(d, 0.0)):
        modes[members] = k[0] + np.log(pmf).round(12).argmax(axis=0)
    return modes


def _range_of_likeliest(d: "Discrete", mass: Floats) -> tuple[Array, Array]:
    """A range beyond which no value is among the likeliest that hold `mass`.

    Values with less than `rare` each hold under (1 − mass) / 2 of the central interval below, so
    those with more hold `mass`; and no value in a tail has more than the whole tail.
    """
    lower, upper = d.interval((1 + mass) / 2)
    rare = (1 - mass) / 2 / (upper - lower + 1)
    return np.asarray(d.ppf(rare)), np.asarray(d.isf(rare))


def _pmf_tables(
    d: "Discrete", first: Array, last: Array, batch_index: Array | None = None
) -> Iterator[tuple[Array, Array, Array]]:
    """The probabilities from `first` to `last`, for as many members at a time as fit in memory.

    Each table is the members' positions, a column of values for each, and their probabilities,
    which are 0 past that member's `last`. Members with ranges of like size share a table.
    """
    batch_index = np.arange(first.size) if batch_index is None else batch_index
    sizes = (last - first + 1)[batch_index]
    require_summable(sizes)
    order = np.argsort(-sizes)
    start = 0
    while start < batch_index.size:
        size = int(sizes[order[start]])
        members = batch_index[order[start : start + max(1, _VALUES_IN_MEMORY // size)]]
        k = first[members] + np.arange(size)[:, None]
        pieces = np.array_split(k, 1 + size // _VALUES_IN_MEMORY)
        pmf = np.concatenate([d[members]._consecutive_pmf(piece) for piece in pieces])
        yield members, k, np.where(k <= last[members], pmf, 0.0)
        start += len(members)
