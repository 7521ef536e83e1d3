"""The posteriors of a `Collapsed` model: normal given the variances, and mixed over their nodes."""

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
    NumericalDistribution,
    Scalar,
    Shape,
    Tail,
)
from raiffa.errors import InputError, unknown
from raiffa.inference.hierarchy.gaussian.collapsed import Collapsed
from raiffa.inference.hierarchy.gaussian.nodes import Quantity, VarianceNodes, given_variances
from raiffa.inference.hierarchy.integration.selection import HyperposteriorMixing
from raiffa.inference.hierarchy.posteriors.on_nodes import OnPoolNodes
from raiffa.inference.hierarchy.posteriors.tables import FromTables


class NormalMixture(OnPoolNodes, NumericalDistribution):
    """The posterior of a `Quantity`. Inside another integral, a table stands in for its sum."""

    __slots__ = ()
    _remedy = FromTables._remedy

    @classmethod
    def of(cls, nodes: VarianceNodes, pools: Array, quantity: Quantity) -> Self:
        return cls(
            HyperposteriorMixing(nodes, pools.astype(float)), given_variances, quantity.arguments
        )

    @property
    def quantity(self) -> Quantity:
        return Quantity.of(self.arguments)

    @property
    def model(self) -> Collapsed:
        model = self.mixing.source.hyperposterior
        assert isinstance(model, Collapsed)
        return model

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

    def _may_hide_mass(self, t: Floats) -> Array:
        # A normal prior keeps a coefficient's tails light, but only beyond its own width.
        within_prior = np.where(
            self._has_data, inf, np.sqrt(2 * self.model.rates.prior.exp().order)
        )
        return np.asarray(np.abs(t) > 0.7 * np.minimum(self._tail_decay()[0].rate, within_prior))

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
        return self.variances.ppf(levels), nodes.at_levels(rows, levels, by=0)

    def _sample(self, shape: Shape, rng: Generator) -> dict[str, Floats]:
        variance, point = self.draw_variances(rng.random(shape))
        return {
            "mean": self._result(self.means.given(point)._sample(shape, rng)),
            "variance": variance,
        }

    def __repr__(self) -> str:
        return repr(self.means)
