"""An average over a pool's nodes, which turns to finer ones for far tails and moments."""

from typing import Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Continuous,
    Field,
    NodeCompound,
)
from raiffa.inference.hierarchy.integration.selection import HyperposteriorMixing

# A smaller tail than this takes the nodes that reach further.
_FAR_TAIL = 1e-4


class OnPoolNodes(NodeCompound):
    """A compound over a pool's nodes. One with no data of its own has finer nodes for its tails.

    Those cost much more, so central probabilities and quantiles do without them. Densities always
    use them, since such a distribution may be the prior of data that lie far out in a tail.
    """

    __slots__ = ()
    mixing = Field[HyperposteriorMixing]()

    @property
    def _has_data(self) -> Flags:
        """Whether each member is a group with rows of its own."""
        raise NotImplementedError

    def _on_far_nodes(self) -> Self:
        """The same distribution, with the finer nodes for the members that have no data."""
        source = self.mixing.source
        rows = self.mixing.pools + source.hyperposterior.data.size * np.logical_not(self._has_data)
        mixing = HyperposteriorMixing(source, rows.astype(float))
        return type(self)(mixing, self.conditional, self.arguments)

    # Each `_own_` method uses the nodes that `mixing` has, near or far.

    def _own_log_density(self, x: Floats) -> Floats:
        return NodeCompound._log_density(self, x)

    def _own_log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._in_chunks(lambda some, x: some.as_mixture()._log_tail(x, upper), x)

    def _own_quantile(self, q: Floats, upper: bool) -> Floats:
        return NodeCompound._quantile(self, q, upper)

    def _may_hide_mass(self, t: Floats) -> Array:
        """Whether E[exp(tX)] may have mass beyond the nodes, with no sign at the outermost."""
        raise NotImplementedError

    def _log_density(self, x: Floats) -> Floats:
        return self._on_far_nodes()._own_log_density(x)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        logs = self._own_log_tail(x, upper)
        is_far = np.minimum(np.exp(logs), -np.expm1(logs)) < _FAR_TAIL
        is_far &= np.isfinite(x) & np.logical_not(self._has_data)
        return self._evaluate_where(
            is_far, logs, lambda d, x: d._on_far_nodes()._own_log_tail(x, upper), x
        )

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        is_far = np.any(np.minimum(q, 1 - q) < _FAR_TAIL)
        return (self._on_far_nodes() if is_far else self)._own_quantile(q, upper)

    def _cgf(self, t: Floats) -> Floats:
        """log E[exp(tX)], by a new integral wherever the nodes may miss its mass."""

        def afresh(d: Self, t: Floats) -> Floats:
            term = d._term(lambda given, t: given._cgf(t), 1)
            return d.mixing.far_log_average(term, t, *d.arguments)

        return self._branch(self._may_hide_mass(t), afresh, NodeCompound._cgf, t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        """K(2t) − 2K(t) for the cgf K, which gives the variance of exp(tX) without cancellation."""
        formulas = Continuous._cgf_second_difference, NodeCompound._cgf_second_difference
        return self._branch(self._may_hide_mass(2 * t), *formulas, t)
