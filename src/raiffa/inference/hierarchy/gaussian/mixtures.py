"""The posteriors of a `Collapsed` model: normal given the variances, and mixed over their nodes."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Distribution,
    Field,
    Generator,
    Interval,
    Joint,
    NodeMixing,
    Scalar,
    Shape,
    Tail,
)
from raiffa.errors import InputError, unknown
from raiffa.inference.hierarchy.gaussian.collapsed import Collapsed
from raiffa.inference.hierarchy.gaussian.nodes import Quantity, VarianceNodes, given_variances
from raiffa.inference.hierarchy.populations.base import LARGEST_LOG
from raiffa.inference.hierarchy.posteriors import OnPoolNodes
from raiffa.inference.hierarchy.tables import FromTables


class VarianceMixing(NodeMixing):
    """The nodes of some pools, beyond which the variances can be integrated afresh."""

    __slots__ = ()
    source = Field[VarianceNodes]()

    @property
    def pools(self) -> Array:
        return np.asarray(self.row, dtype=int) % self.source.model.data.size

    def far_log_average(self, log_f: Callable[..., Floats], *args: Floats) -> Floats:
        model, (pools, *spread) = self.source.model, np.broadcast_arrays(self.pools, *args)
        flat, columns = pools.flatten(), [arg.flatten() for arg in spread]
        width = model.origin.shape[1]
        stand_in = np.r_[np.zeros(2 + width), np.eye(width).ravel()]

        def factor(within: Array, spread: Array, batch_index: Array) -> Array:
            point = model.point(within, spread, flat[batch_index[:, 0]])
            # Where a variance is beyond squaring, the density is dropped. An integral that has
            # mass there then fails to converge.
            is_usable = np.isfinite(sum(point)) & (np.abs(point[:2]) < LARGEST_LOG / 2).all(axis=0)
            usable = tuple(map(partial(np.where, is_usable), point, stand_in))
            return np.where(is_usable, log_f(usable, *(c[batch_index] for c in columns)), -inf)

        return model.log_average(factor, flat).reshape(pools.shape)


class NormalMixture(OnPoolNodes):
    """The posterior of a `Quantity`."""

    __slots__ = ()
    _remedy = FromTables._remedy
    mixing = Field[VarianceMixing]()

    @classmethod
    def of(cls, nodes: VarianceNodes, pools: Array, quantity: Quantity) -> Self:
        return cls(VarianceMixing(nodes, pools.astype(float)), given_variances, quantity.arguments)

    @property
    def quantity(self) -> Quantity:
        return Quantity.of(self.arguments)

    @property
    def model(self) -> Collapsed:
        return self.mixing.source.model

    def _proper(self) -> Flags:
        return np.asarray(self.model.is_proper[self.mixing.pools] & ~np.isnan(sum(self.arguments)))

    def _support(self) -> Interval:
        return -inf, inf

    def _tail_decay(self) -> tuple[Tail, Tail]:
        """It has the tail of each sd with which its own sd grows in proportion."""
        model, rates = self.model, self.model.rates
        pools, quantity = self.mixing.pools, self.quantity
        row = np.stack(np.broadcast_arrays(*quantity.row), axis=-1)[..., model.flat]
        leverage = np.vecdot(row, np.matvec(model.inverse_gram[pools], row))
        growth = np.where(quantity.precision > 0, 0.0, quantity.is_group + leverage)
        rays = (
            (growth > 0, rates.between),
            (leverage + quantity.noise > 0, rates.within),
            (leverage + quantity.is_group > 0, rates.both),
        )
        orders = (np.where(grows, order[pools], inf) for grows, order in rays)
        order = np.min(np.broadcast_arrays(*orders), axis=0)
        # E[exp(t X)] holds exp(t² growth × variance / 2). At the balance, it may yet converge.
        rate = np.where(growth > 0, np.sqrt(2 * rates.prior.exp().order / growth), inf)
        tail = Tail(order, rate=np.where(order < inf, 0.0, rate * (1 + 1e-9)))
        return tail, tail

    @property
    def _has_data(self) -> Flags:
        return self.quantity.precision > 0

    def _on_far_nodes(self) -> Self:
        rows = self.mixing.pools + self.model.data.size * np.logical_not(self._has_data)
        mixing = VarianceMixing(self.mixing.source, rows.astype(float))
        return type(self)(mixing, self.conditional, self.arguments)

    def _may_hide_mass(self, t: Floats) -> Array:
        return np.asarray(np.abs(t) > 0.7 * self._tail_decay()[0].rate)

    def __repr__(self) -> str:
        return "Numeric(<averaged over the hyperposterior>)"


class MeanAndVariance(Joint):
    """The joint posterior of a group's mean and of the variance that its pool shares."""

    __slots__ = ()
    _remedy = "some group needs two rows that differ, and improper hyperpriors need more groups"
    means = Field[NormalMixture]()
    variances = Field[Scalar]()

    def _proper(self) -> Flags:
        return self.means._proper()

    def marginal(self, key: object) -> Distribution:
        if key not in ("mean", "variance", 0, 1):
            raise InputError(unknown("marginal", key, ("mean", "variance")))
        part = self.means if key in ("mean", 0) else self.variances
        return part.broadcast_to(self.batch_shape).pooled(self.pool)

    def draw_variances(self, levels: Array) -> tuple[Floats, tuple[Array, ...]]:
        """The variance at these uniform levels, and the node at each when they are in its order."""
        nodes, rows = self.means.mixing.nodes()
        order = np.lexsort((nodes.points[0], nodes.layout.rows))
        found = np.exp(nodes.log_weights[order]).cumsum().searchsorted(rows + levels)
        found = np.clip(found, nodes.layout.starts[rows], nodes.layout.starts[rows + 1] - 1)
        return self.variances.ppf(levels), nodes.point(order[found])

    def _sample(self, shape: Shape, rng: Generator) -> dict[str, Floats]:
        variance, point = self.draw_variances(rng.random(shape))
        return {
            "mean": self._result(self.means.given(point)._sample(shape, rng)),
            "variance": variance,
        }

    def __repr__(self) -> str:
        return repr(self.means)
