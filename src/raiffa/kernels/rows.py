"""The kernel of a model that has no sufficient statistic: the rows themselves, by their kind."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import product
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.kernels.base import Kernel
from raiffa.kernels.theta import Theta
from raiffa.numerics.memory import reuse_freed_memory
from raiffa.numerics.ragged import Ragged, chunks, runs
from raiffa.sufficient.distinct import RaggedRows

# What is known of an observation beside its value: `trials`, `exposure`, or a predictor by name.
Given: TypeAlias = Mapping[str, Floats]
# `term(x, theta, given)`, whose arguments broadcast against each other.
RowTerm: TypeAlias = Callable[[Floats, Theta, Given], Floats]
# A term as a sum of products. The first factor of each depends on the parameters alone.
Products: TypeAlias = Iterable[tuple[Floats, Floats]]
RowProducts: TypeAlias = Callable[[Floats, Theta, Given], Products]

# The kept columns that say where a value lies. They are not spelt like a predictor's name.
X, UPPER, ENTRY = "<x>", "<upper>", "<entry>"

_TERMS_IN_CACHE = 2**17


class Block:
    """Some weighted rows of each group, one group after another.

    Attributes:
        x, weights, given: flat arrays, with an entry for each row.
        layout: which of the rows each group has.
    """

    def __init__(
        self, x: Array, weights: Array, given: Mapping[str, Array], layout: Ragged
    ) -> None:
        self.x, self.weights, self.given, self.layout = x, weights, given, layout

    def where(self, chosen: Array) -> "Block":
        """The flagged rows."""
        layout = Ragged(np.append(0, chosen.cumsum())[self.layout.starts])
        given = {name: column[chosen] for name, column in self.given.items()}
        return Block(self.x[chosen], self.weights[chosen], given, layout)

    def at(self, x: Array) -> "Block":
        """The same rows, with other values."""
        return Block(x, self.weights, self.given, self.layout)

    @cached_property
    def by_entry(self) -> tuple["Block", "Block"]:
        """The rows that were followed from the start, and those that entered late."""
        is_late = self.given[ENTRY] > -inf
        return self.where(~is_late), self.where(is_late)

    @cached_property
    def weight(self) -> Array:
        """The total weight in each group."""
        return self.layout.sum(self.weights)

    def total(self, values: Floats) -> Array:
        """In each group, the weighted sum of a value for each row."""
        return self.layout.sum(self.weights * values)

    def mean_and_sd(self, values: Array) -> tuple[Array, Array]:
        """In each group, the weighted mean and standard deviation of a value for each row."""
        mean = self.total(values) / self.weight
        return mean, np.sqrt(self.total((values - mean[self.layout.rows]) ** 2) / self.weight)

    def sum(self, term: RowTerm, theta: Theta, groups: Array) -> Array:
        """Σ weight × term over the rows of each of `groups`, at points of shape (groups, nodes)."""
        return self.sum_of_products(lambda *arguments: [(1.0, term(*arguments))], theta, groups)

    def sum_of_products(self, products: RowProducts, theta: Theta, groups: Array) -> Array:
        """`sum`, for a term whose parts are each summed over the rows before they are combined.

        That saves a pass over the table of points × rows for each sum and each product.
        """
        totals = np.zeros(_shape(theta))
        for piece in self._pieces(theta, groups):
            total: Floats = 0.0
            for factor, values in products(piece.x, piece.theta, piece.given):
                total = total + factor * piece.sum(values)
            totals[piece.place] += np.squeeze(total, piece.row_axis)
        return totals

    def log_sum(self, log_term: RowTerm, theta: Theta, groups: Array) -> Array:
        """log Σ weight × exp(log_term), as in `sum`."""
        totals = np.full(_shape(theta), -inf)
        for piece in self._pieces(theta, groups):
            logs = np.asarray(log_term(piece.x, piece.theta, piece.given))
            top = np.maximum(logs.max(axis=piece.row_axis, keepdims=True), -1e300)
            scaled = logs - top
            part = (top + np.log(piece.sum(np.exp(scaled, out=scaled)))).squeeze(piece.row_axis)
            totals[piece.place] = np.logaddexp(totals[piece.place], part)
        return totals

    def _pieces(self, theta: Theta, groups: Array) -> Iterator["_Piece"]:
        """The table of points × rows, in pieces that fit in the processor's cache.

        Groups of about one size go together, and the shorter ones are padded at a weight of zero.
        """
        reuse_freed_memory()
        nodes, starts = _shape(theta)[1], self.layout.starts
        sizes = starts[groups + 1] - starts[groups]
        is_uniform = len(groups) < 2 or sizes.max() <= 1.25 * sizes.min()
        classes = (
            [(0, np.arange(len(groups)))] if is_uniform else runs(np.ceil(3 * np.log2(sizes + 1)))
        )
        for _, alike in classes:
            width = int(sizes[alike].max(initial=0))
            # NumPy is quick along the last axis, so the longer of the two goes there.
            row_axis = 2 if width >= nodes else 1
            for some, span in product(
                chunks(len(alike), width * nodes, _TERMS_IN_CACHE),
                chunks(width, 1, _TERMS_IN_CACHE),
            ):
                members, slots = alike[some], np.arange(span.start, span.stop)
                x, weights, given = self._padded(groups[members], slots, row_axis)
                for part in chunks(nodes, x.size, _TERMS_IN_CACHE):
                    points = _some_points(theta, members, part, row_axis)
                    yield _Piece((members, part), x, points, given, weights, row_axis)

    def _padded(self, groups: Array, slots: Array, row_axis: int) -> tuple[Array, Array, Given]:
        """x, the weights and what is given, at `slots` among the rows of each of `groups`.

        A group comes once for each of its slices, so its rows are looked up once and then copied.
        """
        is_new = np.ones(len(groups), dtype=bool)
        is_new[1:] = groups[1:] != groups[:-1]
        places, distinct = is_new.cumsum() - 1, groups[is_new, None]
        first, stop = self.layout.starts[distinct], self.layout.starts[distinct + 1]
        rows = np.minimum(first + slots, stop - 1)
        weights = self.weights[rows] * (first + slots < stop)
        rows = rows[:, None] if row_axis == 2 else rows[..., None]
        given = {name: column[rows].take(places, 0) for name, column in self.given.items()}
        return self.x[rows].take(places, 0), weights.take(places, 0), given


class _Piece(NamedTuple):
    """Some rows and some points, as arrays that broadcast to a table of three axes.

    The first axis is for the groups, `row_axis` for their rows, and the other for the nodes. So a
    function of the parameters alone is computed once for each point. `place` is where the points
    stand among all of them, and `weights` has the shape (groups, rows).
    """

    place: tuple[Array, slice]
    x: Array
    theta: Theta
    given: Given
    weights: Array
    row_axis: int

    def sum(self, values: Floats) -> Array:
        """The weighted sum over the rows, which keeps its three axes."""
        if np.ndim(values) < 3 or np.shape(values)[self.row_axis] == 1:
            totals = self.weights @ np.ones(self.weights.shape[1])
            return np.asarray(values * totals[:, None, None])
        if self.row_axis == 2:
            return np.asarray(np.matvec(values, self.weights)[..., None])
        return np.asarray(np.vecmat(self.weights, values)[:, None])


class Rows(Kernel):
    """The distinct rows of each group. A fit with no groups has one here.

    Attributes:
        all: every row. For each, `upper` is x for an exact value and infinite if it is censored on
            the right, and `entry` is at most `least` unless the row entered late.
        exact: the rows whose value is x.
        right, left: those whose value is above their x, and at most their x.
        interval: those whose value is above x and at most `given[UPPER]`.
        late: those seen only because they outlived an age, which is their x here. If there are
            any, the rows of the other kinds have that age, or −∞, as `given[ENTRY]`.
    """

    def __init__(self, kept: RaggedRows, least: float) -> None:
        """`least` is the lower end of the range of an observation."""
        given = dict(kept.columns)
        x = given.pop(X)
        self.upper = upper = given.pop(UPPER, x)
        self.entry = entry = given.pop(ENTRY, np.full(len(x), -inf))
        self.all = rows = Block(x, kept.weights, given, Ragged(kept.offsets))
        is_bracketed = (x < upper) & (upper < inf)
        self.late = rows.at(entry).where(entry > least)
        self.left = rows.at(upper).where(is_bracketed & (x <= least))
        if self.late.x.size:
            given = given | {ENTRY: np.where(entry > least, entry, -inf)}
            rows = Block(x, kept.weights, given, rows.layout)
        self.exact = rows.where(upper == x)
        self.right = rows.where((upper == inf) & (x > least))
        with_upper = Block(x, kept.weights, given | {UPPER: upper}, rows.layout)
        self.interval = with_upper.where(is_bracketed & (x > least))

    @cached_property
    def log_product(self) -> Array:
        """In each group, the weighted sum of the logs of the exact values."""
        return self.exact.total(np.log(self.exact.x))

    def __repr__(self) -> str:
        return f"Rows(<{len(self.all.x):,} distinct>)"


def _shape(theta: Theta) -> tuple[int, ...]:
    return np.broadcast(*(number.z for number in theta.unconstrained.values())).shape


def _some_points(theta: Theta, members: Array, nodes: slice, row_axis: int) -> Theta:
    """Some of the points, with a new axis for the rows."""

    def move(x: Array) -> Array:
        x = x[members, nodes] if x.shape[1] > 1 else x[members]
        return x[:, :, None] if row_axis == 2 else x[:, None]

    return theta.map(move)
