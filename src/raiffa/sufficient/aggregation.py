"""Reduction of a table by its own engine: one query, which returns a row for each group."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from raiffa._typing import Floats
from raiffa.errors import DataError
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient.centred import Centred
from raiffa.sufficient.engines.base import Function, Table, Total
from raiffa.sufficient.expressions import Expression, Reference, Term, condition_of, is_null_without
from raiffa.sufficient.kinds import Centring, Reducer, Statistic, pairs
from raiffa.sufficient.terms import is_constant, where

# At a mean of this many standard deviations, a sum of raw cubes gives a skewness to about 1e-3.
_FARTHEST_MEAN = 1e4


class Aggregation(Reducer):
    """A `Reducer` that gathers what is asked of it into one grouped query.

    Each statistic's `reduce` is called twice. The first call, in `run`, only records which totals
    it asks for. The second, in `statistics`, is handed those totals in the same order.

    `table` has the `keys` and the `inputs`, which terms refer to. Its column `skip` is null in the
    rows that count. In the others the inputs are null, and `skip` is 1, or 0 if they weigh nothing.

    Cubes are summed about 0, in the same pass as the rest, unless `centred` asks for a first pass
    for the means. Where a large mean has cancelled their digits, `statistics` sets
    `needs_centring`, and the caller starts again.
    """

    def __init__(
        self,
        table: Table,
        keys: Sequence[str],
        inputs: Collection[str],
        weight: Term,
        kinds: Mapping[str, Statistic],
        centred: bool = False,
    ) -> None:
        self._table, self._keys, self._weight, self._kinds = table, keys, weight, kinds
        self._inputs, self._is_counted = inputs, Reference("skip").is_null()
        self._totals: dict[str, Total] = {}
        self._first_pass: dict[str, Total] = {}
        self._result_columns: Iterator[pl.Series] | None = None
        self._n: Floats = 0.0
        self._sums: dict[int, tuple[Term, Floats]] = {}
        self._is_centred, self.needs_centring = centred, False

    def run(self, tallies: Sequence[str], most: int | None = None) -> pl.DataFrame:
        """For each group: its keys and `rows`, the sums of `skip` and `tallies`, and the totals.

        Of more than `most` groups, only that many are brought from the engine.
        """
        self._reduce(n_rows=0.0)
        table = self._table
        totals = self._totals | {name: Total("sum", Reference(name)) for name in ("skip", *tallies)}
        if self._first_pass:
            # A row whose group the first pass did not meet gets a null for "seen".
            table = table.with_totals(self._keys, self._first_pass | {"seen": Total("max", 1.0)})
            totals["unseen"] = Total("max", where(Reference("seen").is_null(), 1.0, 0.0))
        groups = table.aggregate(self._keys, totals)
        result = (groups if most is None else groups.head(most)).collect()
        if self._first_pass and result["unseen"].max():
            raise DataError(
                "this model reads the rows twice, and they changed in between: if they are a "
                "random sample, store it first"
            )
        return result.with_columns(pl.exclude(self._keys).cast(pl.Float64)).with_columns(
            pl.col("skip", *tallies).fill_null(0.0)
        )

    def statistics(self, result: pl.DataFrame) -> dict[str, Statistic]:
        """The statistics of the groups in `result`, which has rows of what `run` gave."""
        self._result_columns = (result[name] for name in self._totals)
        return self._reduce(n_rows=(result["rows"] - result["skip"]).to_numpy())

    def sum(self, term: Term, *, compensated: bool = True) -> Floats:
        if is_constant(term):
            return term * self._n
        if is_constant(self._weight) and (condition := condition_of(term)) is not None:
            # An indicator is nearly always 1, so it is quicker to count the rows where it is 0.
            return self._n - self._total("count", Expression("where", condition, None, 1.0))
        # Any earlier sum of the same term serves for one that need not be compensated.
        if compensated or id(term) not in self._sums:
            is_compensated = compensated or not is_constant(self._weight)
            total = self._total("compensated" if is_compensated else "sum", self._weighted(term))
            self._sums[id(term)] = term, total
        return self._sums[id(term)][1]

    def maximum(self, term: Term) -> Floats:
        return self._total("max", term, empty=-np.inf)

    def centre(self, weight: Term, terms: Sequence[Term]) -> Centring:
        total, mass = self.sum(weight), self._weighted(weight)
        divisor = total + (total == 0)
        if len(terms) == 1 and is_constant(mass):
            # The engines' own variance is stable, and needs only one pass.
            squares = self._total("var", terms[0]) * total
            mean = self.sum(terms[0] if mass == 1 else mass * terms[0]) / divisor
            return Centring(total, [mean], [self.sum(0.0)], [squares])

        shifts = self._first_pass_means(mass, terms)
        deviations = [term - shift for term, shift in zip(terms, shifts, strict=True)]
        corrections = [self._total("sum", mass * deviation) / divisor for deviation in deviations]
        function: Function = "sum" if len(terms) == 1 else "compensated"
        products = [
            self._total(function, mass * deviations[i] * deviations[j])
            - total * corrections[i] * corrections[j]
            for i, j in pairs(len(terms))
        ]
        # A shift is constant within its group, so its maximum is its value.
        shift_values = [self._total("max", shift) for shift in shifts]
        return Centring(total, shift_values, corrections, products)

    @quiet
    def cubes(self, term: Term, moments: Centred) -> Floats:
        """By Σ (x − m)³ = Σ x³ − m (3 Σ (x − m)² + n m²), where x may first be shifted."""
        n, mean, squares = moments.weight, moments.mean, moments.squares
        if self._is_centred or not is_constant(self._weight):
            (shift,) = self._first_pass_means(self._weight, [term])
            term, mean = term - shift, mean - self._total("max", shift)
        else:
            is_far = n * mean * mean > _FARTHEST_MEAN**2 * squares
            self.needs_centring |= bool(np.any(is_far & (n > 2) & (squares > 0)))
        raw = self._total("sum", self._weighted(term * term * term))
        # Fewer than three rows, or equal ones, are symmetric whatever the rounding says.
        is_symmetric = (squares == 0) | ((n <= 2) & is_constant(self._weight))
        return np.where(is_symmetric, 0.0, raw - mean * (3 * squares + n * mean * mean))

    def distinct(self, weight: Term, terms: Sequence[Term]) -> Sequence[Floats]:
        """The terms must be among the keys, so that each group has one distinct row."""
        return [*map(self.maximum, terms), self.sum(weight), 1]

    def _reduce(self, n_rows: Floats) -> dict[str, Statistic]:
        """Call each statistic's `reduce`. `n_rows` is the total weight if rows have no weights."""
        self._sums.clear()
        weighted = not is_constant(self._weight)
        self._n = self._total("compensated", self._weight) if weighted else n_rows
        return {name: kind.reduce(self) for name, kind in self._kinds.items()}

    def _weighted(self, term: Term) -> Term:
        return term if is_constant(self._weight) else self._weight * term

    def _counted(self, term: Term) -> Term:
        """The term in the rows that count, and null in the others."""
        if is_null_without(self._inputs, term):
            return term
        return Expression("where", self._is_counted, term, None)

    def _total(self, function: Function, term: Term, empty: float = 0.0) -> Floats:
        """Before the query, add this total to it. Afterwards, its value, with `empty` for null."""
        if self._result_columns is None:
            self._totals[f"total{len(self._totals)}"] = Total(function, self._counted(term))
            return 0.0
        column = next(self._result_columns)
        return (column.fill_null(empty) if column.has_nulls() else column).to_numpy()

    def _first_pass_means(self, mass: Term, terms: Sequence[Term]) -> list[Term]:
        """Each group's means beside its rows, from a first pass."""
        sums = []
        for term in (mass, *(mass * term for term in terms)):
            name = f"first{len(self._first_pass)}"
            self._first_pass[name] = Total("sum", self._counted(term))
            sums.append(Reference(name))
        return [where(sums[0] > 0, total / sums[0], 0.0) for total in sums[1:]]
