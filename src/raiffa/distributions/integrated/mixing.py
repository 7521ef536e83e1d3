"""The mixing distribution of a compound: what is averaged over, and how the average is taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Protocol, TypeAlias

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Batched, Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.errors import AccuracyError
from raiffa.numerics import tolerances
from raiffa.numerics.quadrature import log_integrate
from raiffa.numerics.ragged import Ragged, alike_chunks
from raiffa.numerics.special import logsumexp

# A value of each variable that is averaged over.
Point: TypeAlias = tuple[Floats, ...]
# A function of a `Point`, and then of other arguments.
Term: TypeAlias = Callable[..., Floats]

_TERMS_PER_CHUNK = 2**16
# The nodes reach far enough for a moment if the outermost ones add no more than this share of it.
_OUTERMOST_SHARE = tolerances.PROMISED_GRID / 30


@dataclass(frozen=True, eq=False)
class Nodes:
    """Weighted points that stand for a batch of distributions, each in a row of `layout`.

    Attributes:
        points: a flat array for each variable.
        log_weights: they add up to one in each row.
        is_outermost: flags the nodes that border on the mass which was left out.
    """

    layout: Ragged
    points: tuple[Array, ...]
    log_weights: Array
    is_outermost: Array

    @classmethod
    def of_table(cls, points: Sequence[Array], log_weights: Array) -> "Nodes":
        """The nodes of tables with a row for each member, without those of no weight."""
        held = log_weights > -inf
        layout, logs = Ragged.of_sizes(held.sum(axis=1)), log_weights[held]
        logs -= layout.log_sum(logs)[layout.rows]
        return cls(layout, tuple(x[held] for x in points), logs, np.zeros(logs.size, dtype=bool))

    @classmethod
    def joined(cls, parts: Sequence["Nodes"]) -> "Nodes":
        """The rows of each part in turn."""
        return cls(
            Ragged.of_sizes(np.concatenate([part.layout.sizes for part in parts])),
            tuple(map(np.concatenate, zip(*(part.points for part in parts), strict=True))),
            np.concatenate([part.log_weights for part in parts]),
            np.concatenate([part.is_outermost for part in parts]),
        )

    def take(self, rows: Array) -> "Nodes":
        """The given rows, which may repeat."""
        layout, at = self.layout.take(rows)
        return Nodes(layout, self.point(at), self.log_weights[at], self.is_outermost[at])

    def point(self, positions: Array | slice) -> tuple[Array, ...]:
        """The value of each variable at these nodes."""
        return tuple(x[positions] for x in self.points)

    def table(self, rows: Array) -> tuple[Array, Array]:
        """The positions and log weights of each row's nodes, along a last axis.

        Short rows are padded with nodes of no weight. If the rows are all one, it comes just once.
        """
        rows = rows.min() if rows.size and rows.min() == rows.max() else rows
        starts = self.layout.starts[rows, None]
        sizes = self.layout.starts[rows + 1, None] - starts
        slots = np.arange(sizes.max(initial=1))
        at = starts + np.minimum(slots, sizes - 1)
        return at, np.where(slots < sizes, self.log_weights[at], -inf)

    def draw(self, rows: Array, rng: Generator) -> tuple[Array, ...]:
        """A random node from each of `rows`."""
        return self.at_levels(rows, rng.random(np.shape(rows)))

    def thinned(self, count: int) -> "Nodes":
        """`count` equally weighted nodes in each row, by systematic resampling."""
        rows, slots = np.indices((len(self.layout.sizes), count))
        return Nodes.of_table(self.at_levels(rows, (slots + 0.5) / count), np.zeros(rows.shape))

    def at_levels(self, rows: Array, levels: Floats, by: int | None = None) -> tuple[Array, ...]:
        """The node of each of `rows` at which its cumulative weight reaches a level.

        The nodes are taken in the order of the variable numbered `by`, or else as they are stored.
        """
        order = np.arange(len(self.log_weights))
        if by is not None:
            order = np.lexsort((self.points[by], self.layout.rows))
        # Row i's cumulative weights run from i to i + 1, so one search serves them all.
        found = np.exp(self.log_weights[order]).cumsum().searchsorted(rows + levels)
        first, last = self.layout.starts[rows], self.layout.starts[rows + 1] - 1
        return self.point(order[np.clip(found, first, last)])


class NodeSource(Protocol):
    """`Nodes`, or something that computes their rows when they are first needed."""

    def take(self, rows: Array) -> Nodes:
        """The given rows, which are distinct and in ascending order."""


class Mixing(Batched):
    """A batch of distributions of a `Point`. The arguments of a term broadcast with the batch."""

    __slots__ = ()

    def is_proper(self) -> Flags:
        """Whether each member integrates to one."""
        return True

    def average(self, f: Term, *args: Floats) -> Floats:
        """E[f(point, *args)], for an f that may be unbounded."""
        raise NotImplementedError

    def log_average(self, log_f: Term, *args: Floats, bounded: bool = False) -> Floats:
        """log E[exp(log_f(point, *args))]. A probability, or a density, counts as `bounded`."""
        raise NotImplementedError

    def typical(self) -> Point:
        """A point in the middle of the mass."""
        raise NotImplementedError

    def draw(self, shape: Shape, rng: Generator) -> Point:
        """Random points, of a shape that ends in the batch's."""
        raise NotImplementedError


class AdaptiveMixing(Mixing):
    """One continuous `parameter`, with nodes chosen afresh for each term by adaptive quadrature.

    So the average is right to 1e-9 of itself, however narrow the term or far out its mass.
    """

    __slots__ = ()
    parameter = Field[Continuous]()

    def is_proper(self) -> Flags:
        return self.parameter._proper()

    def average(self, f: Term, *args: Floats) -> Floats:
        return self.parameter._expect(lambda theta, *args: f((theta,), *args), *args)

    def log_average(self, log_f: Term, *args: Floats, bounded: bool = False) -> Floats:
        def integrand(theta: Array, log_density: Array, *args: Array) -> Floats:
            return np.where(log_density > -inf, log_density + log_f((theta,), *args), -inf)

        return self.parameter._integral(log_integrate, integrand, *args)

    def typical(self) -> Point:
        return (self.parameter._quantile(0.5, False),)

    def draw(self, shape: Shape, rng: Generator) -> Point:
        return (self.parameter._sample(shape, rng),)


class NodeMixing(Mixing):
    """Fixed nodes. Each member of the batch has a `row` of the `source`, which others may share.

    Whoever makes the nodes checks that they are fine enough for the terms. That they reach far
    enough for a moment is checked here.
    """

    __slots__ = ()
    source = Field[NodeSource]()
    row = Field[Floats]()

    def nodes(self) -> tuple[Nodes, Array]:
        """The rows that the batch uses, and the number among them of each member's."""
        rows, inverse = np.unique(np.broadcast_to(self.row, self.batch_shape), return_inverse=True)
        return self.source.take(rows.astype(int)), inverse.reshape(self.batch_shape)

    def table(self) -> tuple[tuple[Array, ...], Array]:
        """Each member's points and log weights, as `Nodes.table` lays them out."""
        nodes, rows = self.nodes()
        at, log_weights = nodes.table(rows)
        return nodes.point(at), log_weights

    def average(self, f: Term, *args: Floats) -> Floats:
        """The weighted sum over the nodes, or `far_average` where the outermost add too much."""

        def sums(values: Array, log_weights: Array, is_outermost: Array) -> list[Array]:
            weights, sizes = np.exp(log_weights), abs(values)
            pairs = (values, weights), (sizes, weights), (sizes, weights * is_outermost)
            return [np.vecdot(*pair) for pair in pairs]

        total, size, outermost = self._sum(sums, 3, f, args)
        is_covered = (outermost <= _OUTERMOST_SHARE * size) & (size < inf)
        return self._recompute_where(
            total, ~is_covered, lambda some, *args: some.far_average(f, *args), size, *args
        )

    def log_average(self, log_f: Term, *args: Floats, bounded: bool = False) -> Floats:
        def sums(logs: Array, log_weights: Array, is_outermost: Array) -> list[Floats]:
            logs = logs + log_weights
            return [logsumexp(logs), logsumexp(np.where(is_outermost, logs, -inf))]

        total, outermost = self._sum(sums, 2, log_f, args)
        is_covered = (outermost <= total + np.log(_OUTERMOST_SHARE)) & (total < inf) | bounded
        return self._recompute_where(
            total, ~is_covered, lambda some, *args: some.far_log_average(log_f, *args), *args
        )

    def far_average(self, f: Term, scale: Floats, *args: Floats) -> Floats:
        """`average` for a batch whose nodes miss part of it. E[|f|] is at least `scale`."""

        def log_part(sign: float) -> Term:
            return lambda point, scale, *args: sign * np.arcsinh(f(point, *args) / scale)

        # exp(arcsinh y) − exp(−arcsinh y) = 2 y splits f into two smooth, positive functions.
        above, below = (self.far_log_average(log_part(sign), scale, *args) for sign in (1.0, -1.0))
        return np.asarray(scale * (np.exp(above) - np.exp(below)) / 2)

    def far_log_average(self, log_f: Term, *args: Floats) -> Floats:
        """`log_average` for a batch whose nodes miss part of it."""
        raise AccuracyError("this moment is too nearly infinite to compute: use the median")

    def typical(self) -> Point:
        nodes, rows = self.nodes()
        return nodes.point(nodes.layout.argmax(nodes.log_weights)[rows])

    def draw(self, shape: Shape, rng: Generator) -> Point:
        nodes, rows = self.nodes()
        return nodes.draw(np.broadcast_to(rows, shape), rng)

    def _sum(
        self, sums: Callable[..., Sequence[Floats]], count: int, f: Term, args: Sequence[Floats]
    ) -> Array:
        """`count` sums of f over the nodes, along a first axis, in bounded memory."""
        nodes, rows = self.nodes()
        rows, *spread = np.broadcast_arrays(rows, *args)
        flat, columns = rows.ravel(), [arg.flatten()[:, None] for arg in spread]
        results = np.empty((count, flat.size))
        for part in alike_chunks(nodes.layout.sizes[flat], _TERMS_PER_CHUNK):
            at, log_weights = nodes.table(flat[part])
            values = f(nodes.point(at), *(column[part] for column in columns))
            found = sums(np.atleast_2d(values), log_weights, nodes.is_outermost[at])
            results[:, part] = found
        return results.reshape(count, *rows.shape)

    def _recompute_where(
        self, values: Array, flagged: Array, recompute: Term, *args: Floats
    ) -> Floats:
        """`values`, with `recompute(members, *args)` for the flagged ones."""
        values, flagged = np.array(values), np.ravel(flagged)
        if flagged.any():
            columns = (np.broadcast_to(arg, values.shape).ravel()[flagged] for arg in args)
            values.flat[flagged] = recompute(self.flattened(values.shape)[flagged], *columns)
        return values[()]
