"""The distributions that a hierarchy gives. Nothing is integrated until one is asked a question."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Continuous,
    Expit,
    Field,
    NodeCompound,
    NodeMixing,
    Scalar,
    Tail,
    Transformed,
)
from raiffa.inference.hierarchy.hyperposterior import Hyperposterior
from raiffa.inference.hierarchy.selection import HyperposteriorMixing, PoolNodes
from raiffa.inference.hierarchy.tables import FromTables, GroupTables, HyperparameterTables
from raiffa.numerics import normal
from raiffa.numerics.elementwise import Formula

# Up to this many nodes, a sum of closed forms is quicker than a table of the density.
_FEW_NODES = 40
# A smaller tail than this takes the nodes that reach further.
_FAR_TAIL = 1e-4
# A Newton step of this many sds leaves an error of less than its square.
_LAST_STEP = 4e-4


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

    @property
    def _mixing(self) -> HyperposteriorMixing:
        return HyperposteriorMixing(PoolNodes(self._hyperposterior), self.entry)

    def _computed_cgf(self, t: Floats) -> Floats:
        """log E[exp(tX)] from the table, or by a new integral if the table holds too little."""

        def far(d: Self, t: Floats) -> Floats:
            return d._mixing.far_log_average(lambda point, t: t * point[self.tables.axis], t)

        def either(d: Self, t: Floats) -> Floats:
            found = d._cgf_on_table(t)
            return d._evaluate_where(np.isnan(found), found, far, t)

        return self.once_each(either, t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        """K(2t) − 2K(t), or where that cancels, log(1 + var / mean²) for exp(tX) directly."""

        def squared_deviation(x: Floats, t: Floats, log_mean: Floats) -> Floats:
            return np.expm1(t * x - log_mean) ** 2

        def directly(d: Self, t: Floats) -> Floats:
            return np.log1p(d._expect_smooth(squared_deviation, t, d._cgf(t)))

        def either(d: Self, t: Floats) -> Floats:
            difference = d._cgf(2 * t) - 2 * d._cgf(t)
            return d._evaluate_where(difference < 0.01, difference, directly, t)

        return self.once_each(either, t)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self.once_each(partial(FromTables._quantile, upper=upper), q)

    def _mean(self) -> Floats:
        def about(d: Self, median: Floats) -> Floats:
            return median + d._expect_smooth(np.subtract, median)

        return self._unless_divergent(1.0, about, self.median())

    def _var(self) -> Floats:
        def about(d: Self, mean: Floats) -> Floats:
            return d._expect_smooth(lambda x, mean: (x - mean) ** 2, mean)

        mean = self._mean()
        return np.where(np.isnan(mean), mean, self._unless_divergent(2.0, about, mean))

    def _expect_smooth(self, f: Callable[..., Floats], *args: Floats) -> Floats:
        """E[f(X, *args)] from the table, or by a new integral if it holds too little."""

        def term(point: tuple[Floats, ...], *args: Floats) -> Floats:
            return f(point[self.tables.axis], *args)

        def far(d: Self, *args: Floats) -> Floats:
            # The scale is some times a typical |f|, so that the integrand is smooth in the bulk.
            scale = 8 * sum(np.abs(f(quartile, *args)) for quartile in d.interval(0.5))
            return d._mixing.far_average(term, scale, *args)

        found = self._expect_on_table(f, *args)
        return self._evaluate_where(np.isnan(found), found, far, *args)


@dataclass(frozen=True)
class _GivenHyperparameters:
    """The distribution of z at a node, for groups with these fields."""

    hyperposterior: Hyperposterior

    def __call__(self, location: Array, spread: Array, *fields: Array) -> Continuous:
        population = self.hyperposterior.population(location, spread)
        groups = self.hyperposterior.family.groups(*fields)
        return population.posterior(groups) if groups.has_data.any() else population.distribution()


class OnPoolNodes(NodeCompound):
    """A compound over a pool's nodes. One with no data of its own has finer nodes for its tails.

    Those cost much more, so central probabilities and quantiles do without them. Densities always
    use them, since such a distribution may be the prior of data that lie far out in a tail.
    """

    __slots__ = ()

    @property
    def _has_data(self) -> Flags:
        raise NotImplementedError

    def _on_far_nodes(self) -> Self:
        """The same distribution, with the finer nodes for the members that have no data."""
        raise NotImplementedError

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
            assert isinstance(d.mixing, NodeMixing)
            term = d._term(lambda given, t: given._cgf(t), 1)
            return d.mixing.far_log_average(term, t, *d.arguments)

        hidden = self._may_hide_mass(t)
        found = self._evaluate_where(~hidden, np.nan, NodeCompound._cgf, t)
        return self._evaluate_where(hidden, found, afresh, t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        """K(2t) − 2K(t) for the cgf K, which gives the variance of exp(tX) without cancellation."""
        hidden = self._may_hide_mass(2 * t)
        found = self._evaluate_where(~hidden, np.nan, NodeCompound._cgf_second_difference, t)
        return self._evaluate_where(hidden, found, Continuous._cgf_second_difference, t)


class GroupPosterior(FromTables, OnPoolNodes):
    """The posterior of z in some groups. Each entry is a distinct group, or a pool's new group.

    Moments are sums over the nodes wherever the conditionals have closed forms. So are
    probabilities if the nodes are few, and otherwise they are read from a table of the density.
    """

    __slots__ = ()
    tables = Field[GroupTables]()
    entry = Field[Floats]()

    @classmethod
    def of(cls, tables: GroupTables, entry: Array) -> Self:
        mixing = HyperposteriorMixing(tables.nodes, tables.node_rows[entry].astype(float))
        fields = tuple(column[entry] for column in tables.groups.columns)
        conditional = _GivenHyperparameters(tables.hyperposterior)
        return cls(mixing, conditional, fields, tables, entry.astype(float))

    @property
    def is_conjugate(self) -> bool:
        return self._hyperposterior.family.population.is_conjugate

    @property
    def _has_data(self) -> Array:
        return self._hyperposterior.family.groups(*self.arguments).has_data

    def _on_far_nodes(self) -> Self:
        size = self._hyperposterior.data.size
        first_new, entry = len(self.tables.pools) - 2 * size, np.asarray(self.entry, dtype=int)
        return self.of(
            self.tables, np.where(entry < first_new, entry, first_new + size + self._pools)
        )

    @property
    def _has_closed_form(self) -> Flags:
        """Whether the posterior at a node is a named family. A new group's always is."""
        return self.is_conjugate or ~self._has_data

    def _has_few_nodes(self, _: Floats) -> Flags:
        """Whether a sum over the nodes is the quicker way to a probability."""
        assert isinstance(self.mixing, NodeMixing)
        nodes, rows = self.mixing.nodes()
        return self._has_closed_form & (nodes.layout.sizes[rows] <= _FEW_NODES)

    def _either(
        self,
        flags: Callable[..., Flags],
        by_nodes: Formula,
        by_table: Formula,
        *args: Floats,
    ) -> Floats:
        """One formula where `flags(self, *args)` holds, and the other elsewhere."""

        def chosen(d: Self, *args: Floats) -> Floats:
            picked = np.asarray(flags(d, *args))
            found = d._evaluate_where(picked, np.nan, by_nodes, *args)
            return found if picked.all() else d._evaluate_where(~picked, found, by_table, *args)

        return self.once_each(chosen, *args)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        groups = self._hyperposterior.family.groups(*self.arguments)
        return self._hyperposterior.tail_rates.of_groups(groups, self._pools)

    def _probability_by(self, by_nodes: Formula, by_table: Formula, x: Floats) -> Floats:
        """A density, tail or quantile: by the nodes if they are few, and else by the table."""
        return self._either(GroupPosterior._has_few_nodes, by_nodes, by_table, x)

    # `FromTables` comes first among the bases, but these choose the nodes before a table is read.
    _log_density, _log_tail = OnPoolNodes._log_density, OnPoolNodes._log_tail
    _quantile = OnPoolNodes._quantile

    def _own_log_density(self, x: Floats) -> Floats:
        return self._probability_by(OnPoolNodes._own_log_density, FromTables._log_density, x)

    def _own_log_tail(self, x: Floats, upper: bool) -> Floats:
        by_nodes = partial(OnPoolNodes._own_log_tail, upper=upper)
        return self._probability_by(by_nodes, partial(FromTables._log_tail, upper=upper), x)

    def _own_quantile(self, q: Floats, upper: bool) -> Floats:
        def by_nodes(d: Self, q: Floats) -> Floats:
            x = d._in_chunks(lambda some, q: some._newton_quantile(q, upper), q)
            return d._evaluate_where(
                np.isnan(x), x, partial(NodeCompound._quantile, upper=upper), q
            )

        return self._probability_by(by_nodes, partial(FromTables._quantile, upper=upper), q)

    def _moment_matched_quantile(self, q: Floats, upper: bool) -> Floats:
        """An approximate quantile, by matching the mean and the variance of the mixture.

        The conditional posterior at the mean of the nodes is shifted and scaled to those moments,
        which come from the Laplace approximation at each node.
        """
        assert isinstance(self.mixing, NodeMixing)
        point, log_weights = self.mixing.table()
        weights, hyperposterior = np.exp(log_weights), self._hyperposterior
        groups = hyperposterior.family.groups(*self.arguments)
        modes, sds = hyperposterior.population(*point).laplace(groups[..., None])
        mean = np.vecdot(weights, modes)
        variance = np.vecdot(weights, sds**2 + (modes - np.expand_dims(mean, -1)) ** 2)
        central = hyperposterior.population(*(np.vecdot(weights, x) for x in point))
        mode, sd = central.laplace(groups)
        quantile = central.posterior(groups)._quantile(q, upper)
        return np.asarray(mean + (quantile - mode) * np.sqrt(variance) / sd)

    def _newton_quantile(self, q: Floats, upper: bool) -> Floats:
        """Newton's method on the probit of the tail, or NaN unless a few steps are enough.

        Where the nodes are few, the approximate quantile is usually within one step.
        """

        def step(d: Scalar, x: Floats, q: Floats, steps_left: int) -> Floats:
            probit = special.ndtri(d._tail(x, upper))
            miss: Array = np.asarray(probit - special.ndtri(q))
            x = x + miss * np.exp(normal.logpdf(probit) - d._log_density(x)) * (1 if upper else -1)
            if not steps_left:
                return np.where(np.abs(miss) < _LAST_STEP, x, np.nan)
            again = partial(step, steps_left=steps_left - 1)
            return d._evaluate_where((np.abs(miss) >= _LAST_STEP) & np.isfinite(x), x, again, x, q)

        x = step(self.as_mixture(), self._moment_matched_quantile(q, upper), q, 2)
        return np.where(np.isfinite(x) & (q < 1 - 1e-6), x, np.nan)

    def _moment_by(self, by_nodes: Formula, by_table: Formula, *args: Floats) -> Floats:
        """A moment: by the nodes if they have closed forms, and else by the table."""
        return self._either(lambda d, *_: d._has_closed_form, by_nodes, by_table, *args)

    def _mean(self) -> Floats:
        return self._moment_by(NodeCompound._mean, Continuous._mean)

    def mean_of_expit(self) -> Floats:
        """The mean of a probability whose conditional posteriors are Betas."""
        return self.kept_mean("expit(X)", lambda d: d.mean_of(Expit()))

    def _var(self) -> Floats:
        return self._moment_by(NodeCompound._var, Continuous._var)

    def _moment(self, p: Floats) -> Floats:
        return Continuous._moment(self, p)

    def _computed_cgf(self, t: Floats) -> Floats:
        """log E[exp(tz)], by a new integral wherever the nodes or the table may miss its mass."""

        def by_table(d: Self, t: Floats) -> Floats:
            found = d._cgf_on_table(t)
            return d._evaluate_where(np.isnan(found), found, Continuous._cgf, t)

        return self._moment_by(OnPoolNodes._cgf, by_table, t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        formulas = OnPoolNodes._cgf_second_difference, Continuous._cgf_second_difference
        return self._moment_by(*formulas, t)

    def _may_hide_mass(self, t: Floats) -> Array:
        left, right = self._tail_decay()
        rate = np.where(np.less(t, 0), left.rate, right.rate)
        # A Gauss rule has no outermost nodes, and only a new group's variance is checked on it.
        is_unchecked = ~self._has_data & (np.abs(t) > 2)
        return is_unchecked | (np.abs(t) > self._hyperposterior.tail_rates.monotone_share * rate)


class Parameter(Transformed):
    """A group's parameter or a hyperparameter, as a transform of its posterior on the real line."""

    __slots__ = ()
    _remedy = FromTables._remedy

    @classmethod
    def of(cls, d: Continuous) -> Continuous:
        return cls(*d.parts) if isinstance(d, Transformed) else d

    def _logit_beta_mixture(self) -> GroupPosterior | None:
        """The base, if its conditionals are the logits of Betas, whose moments are closed forms."""
        base, step = self._base_and_transform()
        if isinstance(step, Expit) and isinstance(base, GroupPosterior) and base.is_conjugate:
            return base
        return None

    def _mean(self) -> Floats:
        if (base := self._logit_beta_mixture()) is None:
            return super()._mean()
        return base.mean_of_expit()

    def _var(self) -> Floats:
        if (base := self._logit_beta_mixture()) is None:
            return super()._var()
        return base.once_each(lambda d: d.variance_of(d.mean_of_expit(), Expit()))

    def __repr__(self) -> str:
        base = self._base_and_transform()[0]
        while isinstance(base, Transformed):
            base = base._base_and_transform()[0]
        return repr(base)
