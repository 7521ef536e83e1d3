"""The marginal posterior of a hyperparameter."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Continuous,
    Field,
    Tail,
)
from raiffa.inference.hierarchy.hyperposterior import Hyperposterior
from raiffa.inference.hierarchy.hyperpriors import REAL_LINE, SPREAD
from raiffa.inference.hierarchy.integration.selection import HyperposteriorMixing, PoolNodes
from raiffa.inference.hierarchy.posteriors.group import Parameter
from raiffa.inference.hierarchy.posteriors.tables import (
    FromTables,
    HyperparameterTables,
)


class HyperparameterPosterior(FromTables):
    """The marginal posterior of x on one axis of the hyperposterior. Each entry is a pool.

    A moment whose mass lies beyond the table is integrated over the whole hyperposterior.
    """

    __slots__ = ()
    tables = Field[HyperparameterTables]()
    entry = Field[Floats]()

    @classmethod
    def of(cls, hyperposterior: Hyperposterior, axis: int, pools: Array) -> Continuous:
        """The posterior of the hyperparameter itself, in each of `pools`."""
        x = cls(HyperparameterTables(hyperposterior, axis), pools.astype(float))
        return Parameter.of(hyperposterior.priors.axes[axis].constrained(x))

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return self._hyperposterior.hyperparameter_tails(self.tables.axis, self._pools)

    def upper_tail_of_exp(self) -> Tail:
        """An sd or a variance keeps its prior's tail, since the likelihood falls as a power."""
        priors = self._hyperposterior.priors
        if self.tables.axis != SPREAD or priors.form.variance_power < 0:
            return Tail()
        tail = priors.axes[SPREAD].light_upper_tail
        # At the balance, that power may yet make a moment converge.
        return tail.scaled(1 - 1e-9)

    @property
    def _mixing(self) -> HyperposteriorMixing:
        """The hyperposterior of each member, for its integrals. No node is ever chosen."""
        return HyperposteriorMixing(PoolNodes(self._hyperposterior), self.entry)

    def _computed_cgf(self, t: Floats) -> Floats:
        """log E[exp(tX)] from the table, or by a new integral if the table holds too little."""

        def far(d: Self, t: Floats) -> Floats:
            return d._mixing.far_log_average(lambda point, t: t * point[self.tables.axis], t)

        def by_table(d: Self, t: Floats) -> Floats:
            return d._fill_nan(d._cgf_on_table(t, d.median()), far, t)

        # Under a wide prior on a real location, the terms may fall and then rise far beyond it.
        is_real = self._hyperposterior.priors.axes[self.tables.axis].limits == REAL_LINE
        return self.once_each(far if is_real else by_table, t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        return self.once_each(Continuous._cgf_second_difference, t)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self.once_each(partial(FromTables._quantile, upper=upper), q)

    def _expect_smooth(self, f: Callable[..., Floats], *args: Floats) -> Floats:
        """E[f(X, *args)] from the table, or by a new integral if it holds too little."""

        def term(point: tuple[Floats, ...], *args: Floats) -> Floats:
            return f(point[self.tables.axis], *args)

        def far(d: Self, *args: Floats) -> Floats:
            # The scale is some times a typical |f|, so that the integrand is smooth in the bulk.
            scale = 8 * sum(np.abs(f(quartile, *args)) for quartile in d.interval(0.5))
            return d._mixing.far_average(term, scale, *args)

        return self._fill_nan(self._expect_on_table(f, *args), far, *args)
