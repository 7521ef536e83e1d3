"""Totals of rows that lie in memory: as one group, group after group, or in any order.

The products of p columns take an engine p²/2 passes over the rows. Here, one matrix product.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.sufficient.centred import Centred
from raiffa.sufficient.distinct import tally
from raiffa.sufficient.kinds import Centring, Reducer, Statistic, Sum, pairs
from raiffa.sufficient.statistics import Statistics
from raiffa.sufficient.terms import Term, is_constant, times

_Gaps: TypeAlias = tuple[Sequence[Floats], Sequence[Floats]]

_FEW_TERMS = 2
# A matrix product adds its terms one after another, so long groups are cut into pieces.
_PIECE = 1024
_VALUES_AT_ONCE = 1 << 17
# NumPy hands a matrix times its own transpose to a routine that is slow up to this width.
_NARROW = 16
# A longer dot product would start OpenBLAS's own threads. NumPy releases the GIL only for many.
_SERIAL_DOT, _DOT_PIECE = 10_000, 256
# The doubles in a line of the processor's cache, and a number of table rows that stay in it.
_LINE, _CACHED_ROWS = 8, 2**12
# The sign, the exponent and the first 24 significant bits of a double.
_HIGH_BITS = -1 << 29


class _InMemory(Reducer):
    """What is common to reducers of rows in memory."""

    _centred: tuple[Floats, Term, Term]

    def __init__(self, weight: Term, n_groups: int) -> None:
        self._weight, self._n_groups = weight, n_groups
        # The terms are kept with their sums, or a new term could be given the same id.
        self._sums: dict[tuple[int, bool], tuple[Term, Floats]] = {}

    def sum(self, term: Term, *, compensated: bool = True) -> Floats:
        """A term that is asked for again, as the scores do for a count, is summed only once."""
        is_careful = compensated or not is_constant(self._weight)
        found = self._sums.get((id(term), True)) or self._sums.get((id(term), is_careful))
        if found is None:
            total = self._careful_total if is_careful else self._total
            found = self._sums[id(term), is_careful] = term, total(times(self._weight, term))
        return found[1]

    def centre(self, weight: Term, terms: Sequence[Term]) -> Centring:
        total = self.sum(weight)
        divisor = total + (total == 0)
        means = [self.sum(times(weight, term), compensated=False) / divisor for term in terms]
        sums, products = self._gaps(times(self._weight, weight), terms, means)
        # What rounding left in each mean shows as a mean gap that is not zero.
        errors = [gap / divisor for gap in sums]
        products = [
            product - total * errors[i] * errors[j]
            for (i, j), product in zip(pairs(len(terms)), products, strict=True)
        ]
        return total, means, errors, products

    def cubes(self, term: Term, moments: Centred) -> Floats:
        """From the gaps that `centre` has just found for this term, about a rough mean."""
        rough, gap, square = self._centred
        square *= gap
        return self._total(square) - 3 * (moments.mean - rough) * moments.products[0]

    def distinct(self, weight: Term, terms: Sequence[Term]) -> Sequence[Floats]:
        groups = self._group_index()
        weights, *columns = (
            np.broadcast_to(np.asarray(term, dtype=float), groups.shape)
            for term in (times(self._weight, weight), *terms)
        )
        return tally(columns, weights, groups, self._n_groups)

    def _gaps(self, weight: Term, terms: Sequence[Term], means: Sequence[Floats]) -> _Gaps:
        """The weighted sums of the terms' gaps from their means, and of each pair's product."""
        gaps = [term - self._by_row(mean) for term, mean in zip(terms, means, strict=True)]
        weighted = [times(weight, gap) for gap in gaps]
        products = [weighted[i] * gaps[j] for i, j in pairs(len(terms))]
        self._centred = means[0], gaps[0], products[0]
        return list(map(self._total, weighted)), list(map(self._total, products))

    def _total(self, term: Term) -> Floats:
        raise NotImplementedError

    def _careful_total(self, term: Term) -> Floats:
        """Neighbouring rows are summed pairwise, which is care enough."""
        return self._total(term)

    def _by_row(self, values: Floats) -> Floats:
        return values

    def _group_index(self) -> Array:
        return np.asarray(self._by_row(np.arange(self._n_groups)))


class Whole(_InMemory):
    """A `Reducer` over `size` rows that make one group. Its totals are floats."""

    def __init__(self, size: int, weight: Term) -> None:
        super().__init__(weight, 1)
        self.size = size

    def dot(self, first: Term, second: Term) -> Floats:
        if not (isinstance(first, np.ndarray) and isinstance(second, np.ndarray)):
            return super().dot(first, second)
        left = np.asarray(times(self._weight, first), float)
        if self.size <= _SERIAL_DOT:
            return float(left @ second)
        rest = self.size % _DOT_PIECE
        pieces = np.vecdot(*(each[rest:].reshape(-1, _DOT_PIECE) for each in (left, second)))
        return float(np.add.reduce(pieces) + left[:rest] @ second[:rest])

    def maximum(self, term: Term) -> float:
        return float(np.max(np.broadcast_to(np.asarray(term), self.size), initial=-np.inf))

    def _total(self, term: Term) -> float:
        return float(term * self.size if is_constant(term) else np.add.reduce(np.asarray(term)))

    def _group_index(self) -> Array:
        return np.zeros(self.size, np.intp)

    def _gaps(self, weight: Term, terms: Sequence[Term], means: Sequence[Floats]) -> _Gaps:
        if len(terms) <= _FEW_TERMS or not self.size:
            return super()._gaps(weight, terms, means)
        one = Segments(np.array([self.size]), self._weight)
        sums, products = one._gaps(weight, terms, [np.array([mean]) for mean in means])
        return np.array(sums).ravel().tolist(), np.array(products).ravel().tolist()


class Scattered(_InMemory):
    """A `Reducer` over rows in any order, whose `codes` number their groups. Some may be empty."""

    def __init__(self, codes: Array, n_groups: int, weight: Term) -> None:
        super().__init__(weight, n_groups)
        self._codes = codes

    def maximum(self, term: Term) -> Array:
        largest = np.full(self._n_groups, -np.inf)
        np.maximum.at(largest, self._codes, np.asarray(term))
        return largest

    @cached_property
    def _sizes(self) -> Array:
        return np.bincount(self._codes, minlength=self._n_groups).astype(float)

    def _total(self, term: Term) -> Array:
        if is_constant(term):
            return term * self._sizes if term else np.zeros(self._n_groups)
        totals = np.bincount(self._codes, np.asarray(term), self._n_groups)
        return totals.astype(float, copy=False)  # Of no rows, NumPy gives integers.

    def _careful_total(self, term: Term) -> Array:
        if is_constant(term):
            return self._total(term)
        high, low = _split(term)
        return self._total(high) + self._total(low)

    def _by_row(self, values: Floats) -> Floats:
        return np.take(values, self._codes)


class RunningSums:
    """Statistics that are all sums, to which chunks of scattered rows are added in place.

    Unlike a merge, adding a chunk makes no new arrays for the groups. Each group's sums lie side
    by side, and a few rows are added at a time, so that a row waits for memory only once.

    Args:
        kinds: the statistics of any rows, which show what sums there are.
    """

    def __init__(self, kinds: Mapping[str, Statistic], n_groups: int, is_weighted: bool) -> None:
        self._names, self._careful = [], []
        for name, kind in kinds.items():
            self._names += (names := [name + suffix for suffix in kind.parts()])
            if is_weighted or (isinstance(kind, Sum) and kind.compensated):
                self._careful += names
        self._table = _in_cache_lines(n_groups, len(self._names) + len(self._careful))

    def add(self, kinds: Mapping[str, Statistic], codes: Array, weight: Term) -> None:
        """Add the statistics of each row to those of the group that its code numbers."""
        parts = Statistics(dict(kinds)).columns().items()
        terms = {name: np.asarray(times(weight, part), float) for name, part in parts}
        low_bits = []
        for name in self._careful:
            terms[name], low = _split(terms[name])
            low_bits.append(low)
        additions = [
            (sums, np.broadcast_to(term, codes.shape))
            for sums, term in zip(self._table.T, [*terms.values(), *low_bits], strict=True)
            if term.ndim or term
        ]
        for start in range(0, len(codes), _CACHED_ROWS):
            rows = slice(start, start + _CACHED_ROWS)
            some = codes[rows]
            for sums, values in additions:
                np.add.at(sums, some, values[rows])

    def columns(self) -> dict[str, Array]:
        """The totals, named as in `Statistics.columns`."""
        totals = np.empty(self._table.shape, order="F")
        for start in range(0, len(totals), _CACHED_ROWS):
            totals[start : start + _CACHED_ROWS] = self._table[start : start + _CACHED_ROWS]
        columns = dict(zip(self._names, totals.T, strict=False))
        for name, low_bits in zip(self._careful, totals.T[len(self._names) :], strict=True):
            columns[name] += low_bits
        return columns


class Segments(_InMemory):
    """A `Reducer` over groups of the given `sizes`, none empty, that follow one another."""

    def __init__(self, sizes: Array, weight: Term) -> None:
        super().__init__(weight, len(sizes))
        self._sizes, self._starts = sizes, _starts(sizes)

    def maximum(self, term: Term) -> Array:
        column = np.broadcast_to(np.asarray(term), self._sizes.sum())
        return np.maximum.reduceat(column, self._starts)

    def _total(self, term: Term) -> Floats:
        if is_constant(term):
            return term * self._sizes
        return np.add.reduceat(np.asarray(term), self._starts)

    def _by_row(self, values: Floats) -> Floats:
        return np.repeat(values, self._sizes)

    def _gaps(self, weight: Term, terms: Sequence[Term], means: Sequence[Floats]) -> _Gaps:
        if len(terms) <= _FEW_TERMS:
            return super()._gaps(weight, terms, means)
        columns, shifts = [np.asarray(term) for term in terms], np.array(means)
        if is_constant(weight):
            products = weight * self._products(columns, shifts, None)
        else:
            products = self._products(columns, shifts, np.sqrt(np.asarray(weight)))
        return list(products[:, -1]), list(products[np.tril_indices(len(terms))])

    def _products(self, columns: Sequence[Array], shifts: Array, scales: Array | None) -> Array:
        """The sums of products of the shifted columns with each other and with 1, groups last."""
        counts = -(-self._sizes // _PIECE)
        owners, firsts = np.repeat(np.arange(len(counts)), counts), _starts(counts)
        offsets = (np.arange(len(owners)) - firsts[owners]) * _PIECE
        starts = self._starts[owners] + offsets
        width = len(columns) + 1
        products = np.empty((len(owners), width - 1, width))
        for pieces, length in _alike(np.minimum(self._sizes[owners] - offsets, _PIECE), width):
            rows, shape = _rows(starts[pieces], length), (len(pieces), length)
            block, centres = np.empty((width, *shape)), shifts[:, owners[pieces], None]
            for gaps, column, centre in zip(block, columns, centres, strict=False):
                np.subtract(column[rows].reshape(shape), centre, out=gaps)
            block[-1] = 1.0
            if scales is not None:
                block *= scales[rows].reshape(shape)
            matrices = block.swapaxes(0, 1)
            left = matrices if width > _NARROW else matrices[:, :-1]
            products[pieces] = (left @ matrices.mT)[:, : width - 1]
        products = np.moveaxis(products, 0, -1)
        return (
            products if len(owners) == len(counts) else np.add.reduceat(products, firsts, axis=-1)
        )


def _in_cache_lines(rows: int, columns: int) -> Array:
    """A table of zeros, each of whose rows starts a line of the cache."""
    width = -(-columns // _LINE) * _LINE
    zeros = np.zeros(rows * width + _LINE)
    start = -zeros.ctypes.data // zeros.itemsize % _LINE
    return zeros[start : start + rows * width].reshape(rows, width)[:, :columns]


def _split(term: Term) -> tuple[Array, Array]:
    """High bits, which add up exactly, and a rest that is too small for its rounding to matter."""
    values = np.asarray(term, float)
    high = (values.view(np.int64) & _HIGH_BITS).view(float)
    return high, values - high


def _starts(sizes: Array) -> Array:
    return np.cumsum(sizes) - sizes


def _rows(starts: Array, length: int) -> slice | Array:
    """The index of some pieces' rows. Neighbours make a slice, which needs no copy."""
    if starts[-1] - starts[0] == (len(starts) - 1) * length:
        return slice(starts[0], starts[-1] + length)
    return np.add.outer(starts, np.arange(length))


def _alike(lengths: Array, width: int) -> Iterator[tuple[Array, int]]:
    """Batches of pieces of one length, each small enough to stay in the cache."""
    order = np.argsort(lengths, kind="stable")
    for run in np.split(order, np.flatnonzero(np.diff(lengths[order], prepend=0)))[1:]:
        length = int(lengths[run[0]])
        step = max(1, _VALUES_AT_ONCE // (length * width))
        for start in range(0, len(run), step):
            yield run[start : start + step], length
