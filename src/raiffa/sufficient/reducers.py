"""Totals of rows that lie in memory: as one group, group after group, or in any order.

For the sums of products of p columns, an engine makes p²/2 passes over the rows. Here they take one
matrix product.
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

# The sum of each term's deviations, and the sum of the product of each pair of them.
_DeviationSums: TypeAlias = tuple[Sequence[Floats], Sequence[Floats]]

# Up to this many terms, their products are summed one at a time and not as a matrix.
_FEW_TERMS = 2
# A matrix product adds its terms one after another, so long groups are cut into pieces.
_ROWS_IN_A_PIECE = 1024
_VALUES_AT_ONCE = 1 << 17
# NumPy hands a matrix times its own transpose to a routine that is slow up to this width.
_NARROW = 16
# A dot product longer than the first would start OpenBLAS's own threads. It is cut into pieces as
# short as the second, since NumPy releases the GIL only when there are many of them.
_SERIAL_DOT, _DOT_PIECE = 10_000, 256
# The number of doubles in one line of the processor's cache.
_CACHE_LINE = 8
# This many rows of a table of running sums fit in the cache.
_CACHED_ROWS = 2**12
# The sign, the exponent and the first 24 significant bits of a double.
_HIGH_BITS = -1 << 29


class _InMemory(Reducer):
    """What is common to reducers of rows in memory."""

    # What `centre` leaves for `cubes`: the first term's shift, deviations and weighted squares.
    _last_centred: tuple[Floats, Term, Term]

    def __init__(self, weight: Term, n_groups: int) -> None:
        self._weight, self._n_groups = weight, n_groups
        # The terms are kept with their sums, or a new term could be given the same id.
        self._sums: dict[tuple[int, bool], tuple[Term, Floats]] = {}

    def sum(self, term: Term, *, compensated: bool = True) -> Floats:
        """A term that is asked for again, as the scores do for a count, is summed only once."""
        is_compensated = compensated or not is_constant(self._weight)
        found = self._sums.get((id(term), True)) or self._sums.get((id(term), is_compensated))
        if found is None:
            total = self._compensated_total if is_compensated else self._total
            found = self._sums[id(term), is_compensated] = term, total(times(self._weight, term))
        return found[1]

    def centre(self, weight: Term, terms: Sequence[Term]) -> Centring:
        total = self.sum(weight)
        divisor = total + (total == 0)
        shifts = [self.sum(times(weight, term), compensated=False) / divisor for term in terms]
        sums, products = self._deviation_sums(times(self._weight, weight), terms, shifts)
        # The rounding error in each shift shows as a mean deviation that is not zero.
        corrections = [each / divisor for each in sums]
        products = [
            product - total * corrections[i] * corrections[j]
            for (i, j), product in zip(pairs(len(terms)), products, strict=True)
        ]
        return Centring(total, shifts, corrections, products)

    def cubes(self, term: Term, moments: Centred) -> Floats:
        """From the deviations that `centre` has just found, moved from the shift to the mean."""
        shift, deviations, powers = self._last_centred
        powers *= deviations  # In place, since the squares are not needed again.
        return self._total(powers) - 3 * (moments.mean - shift) * moments.products[0]

    def distinct(self, weight: Term, terms: Sequence[Term]) -> Sequence[Floats]:
        groups = self._group_index()
        weights, *columns = (
            np.broadcast_to(np.asarray(term, dtype=float), groups.shape)
            for term in (times(self._weight, weight), *terms)
        )
        return tally(columns, weights, groups, self._n_groups)

    def _deviation_sums(
        self, weight: Term, terms: Sequence[Term], means: Sequence[Floats]
    ) -> _DeviationSums:
        """The weighted sums of the terms' deviations from `means`, and of each pair's product."""
        deviations = [term - self._by_row(mean) for term, mean in zip(terms, means, strict=True)]
        weighted = [times(weight, deviation) for deviation in deviations]
        products = [weighted[i] * deviations[j] for i, j in pairs(len(terms))]
        self._last_centred = means[0], deviations[0], products[0]
        return list(map(self._total, weighted)), list(map(self._total, products))

    def _total(self, term: Term) -> Floats:
        """The plain sum in each group, of a term that includes the weight."""
        raise NotImplementedError

    def _compensated_total(self, term: Term) -> Floats:
        """NumPy sums neighbouring rows pairwise, which is accurate enough as it is."""
        return self._total(term)

    def _by_row(self, values: Floats) -> Floats:
        """For each row, the value of its group."""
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

    def _deviation_sums(
        self, weight: Term, terms: Sequence[Term], means: Sequence[Floats]
    ) -> _DeviationSums:
        if len(terms) <= _FEW_TERMS or not self.size:
            return super()._deviation_sums(weight, terms, means)
        one_group = Segments(np.array([self.size]), self._weight)
        shifts = [np.array([mean]) for mean in means]
        sums, products = one_group._deviation_sums(weight, terms, shifts)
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

    def _compensated_total(self, term: Term) -> Array:
        if is_constant(term):
            return self._total(term)
        high, low = _high_and_low_bits(term)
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
        self._names, self._compensated = [], []
        for name, kind in kinds.items():
            self._names += (names := [name + suffix for suffix in kind.parts()])
            if is_weighted or (isinstance(kind, Sum) and kind.compensated):
                self._compensated += names
        self._table = _in_cache_lines(n_groups, len(self._names) + len(self._compensated))

    def add(self, kinds: Mapping[str, Statistic], codes: Array, weight: Term) -> None:
        """Add the statistics of each row to those of the group that its code numbers."""
        parts = Statistics(dict(kinds)).columns().items()
        terms = {name: np.asarray(times(weight, part), float) for name, part in parts}
        low_bits = []
        for name in self._compensated:
            terms[name], low = _high_and_low_bits(terms[name])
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
        for name, low_bits in zip(self._compensated, totals.T[len(self._names) :], strict=True):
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

    def _deviation_sums(
        self, weight: Term, terms: Sequence[Term], means: Sequence[Floats]
    ) -> _DeviationSums:
        if len(terms) <= _FEW_TERMS:
            return super()._deviation_sums(weight, terms, means)
        columns, shifts = [np.asarray(term) for term in terms], np.array(means)
        if is_constant(weight):
            products = weight * self._matrix_products(columns, shifts, None)
        else:
            products = self._matrix_products(columns, shifts, np.sqrt(np.asarray(weight)))
        return list(products[:, -1]), list(products[np.tril_indices(len(terms))])

    def _matrix_products(
        self, columns: Sequence[Array], shifts: Array, scales: Array | None
    ) -> Array:
        """The sums of products of the shifted columns with each other and with 1.

        Each row is first multiplied by its entry in `scales`. Groups are cut into pieces, and
        pieces of one length are multiplied as a stack of matrices. The result has the shape
        (columns, columns + 1, groups).
        """
        n_pieces = -(-self._sizes // _ROWS_IN_A_PIECE)
        groups, first_pieces = np.repeat(np.arange(len(n_pieces)), n_pieces), _starts(n_pieces)
        offsets = (np.arange(len(groups)) - first_pieces[groups]) * _ROWS_IN_A_PIECE
        starts = self._starts[groups] + offsets
        lengths = np.minimum(self._sizes[groups] - offsets, _ROWS_IN_A_PIECE)
        width = len(columns) + 1
        products = np.empty((len(groups), width - 1, width))
        for pieces, length in _batches_of_equal_length(lengths, width):
            rows, shape = _row_index(starts[pieces], length), (len(pieces), length)
            block, centres = np.empty((width, *shape)), shifts[:, groups[pieces], None]
            for deviations, column, centre in zip(block, columns, centres, strict=False):
                np.subtract(column[rows].reshape(shape), centre, out=deviations)
            block[-1] = 1.0
            if scales is not None:
                block *= scales[rows].reshape(shape)
            matrices = block.swapaxes(0, 1)
            left = matrices if width > _NARROW else matrices[:, :-1]
            products[pieces] = (left @ matrices.mT)[:, : width - 1]
        products = np.moveaxis(products, 0, -1)
        if len(groups) == len(n_pieces):
            return products
        return np.add.reduceat(products, first_pieces, axis=-1)


def _in_cache_lines(rows: int, columns: int) -> Array:
    """A table of zeros, each of whose rows starts a line of the cache."""
    width = -(-columns // _CACHE_LINE) * _CACHE_LINE
    zeros = np.zeros(rows * width + _CACHE_LINE)
    start = -zeros.ctypes.data // zeros.itemsize % _CACHE_LINE
    return zeros[start : start + rows * width].reshape(rows, width)[:, :columns]


def _high_and_low_bits(term: Term) -> tuple[Array, Array]:
    """High bits, which add up exactly, and a rest that is too small for its rounding to matter."""
    values = np.asarray(term, float)
    high = (values.view(np.int64) & _HIGH_BITS).view(float)
    return high, values - high


def _starts(sizes: Array) -> Array:
    return np.cumsum(sizes) - sizes


def _row_index(starts: Array, length: int) -> slice | Array:
    """The index of some pieces' rows. Neighbours make a slice, which needs no copy."""
    if starts[-1] - starts[0] == (len(starts) - 1) * length:
        return slice(starts[0], starts[-1] + length)
    return np.add.outer(starts, np.arange(length))


def _batches_of_equal_length(lengths: Array, width: int) -> Iterator[tuple[Array, int]]:
    """Batches of pieces of one length, each small enough to stay in the cache."""
    order = np.argsort(lengths, kind="stable")
    for run in np.split(order, np.flatnonzero(np.diff(lengths[order], prepend=0)))[1:]:
        length = int(lengths[run[0]])
        step = max(1, _VALUES_AT_ONCE // (length * width))
        for start in range(0, len(run), step):
            yield run[start : start + step], length
