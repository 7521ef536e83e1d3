"""The posterior of a group's parameter, averaged over the hyperposterior."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Continuous,
    Exp,
    Expit,
    Field,
    NodeCompound,
    Scalar,
    Tail,
    Transformed,
)
from raiffa.inference.hierarchy.groups import GroupLikelihood
from raiffa.inference.hierarchy.hyperposterior import Hyperposterior
from raiffa.inference.hierarchy.integration.selection import HyperposteriorMixing
from raiffa.inference.hierarchy.posteriors.on_nodes import OnPoolNodes
from raiffa.inference.hierarchy.posteriors.tables import FromTables, GroupTables
from raiffa.numerics.elementwise import Formula
from raiffa.numerics.probit import to_probit

# Up to this many nodes, a sum of closed forms is quicker than a table of the density.
_FEW_NODES = 40
# A Newton step of this many sds leaves an error of less than its square.
_LAST_STEP = 4e-4


@dataclass(frozen=True)
class _GivenHyperparameters:
    """The distribution of z at a node, for groups with these fields."""

    hyperposterior: Hyperposterior

    def __call__(self, location: Array, spread: Array, *fields: Array) -> Continuous:
        population = self.hyperposterior.population(location, spread)
        groups = self.hyperposterior.family.groups(*fields)
        return population.posterior(groups) if groups.has_data.any() else population.distribution()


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
    def _groups(self) -> GroupLikelihood:
        return self._hyperposterior.family.groups(*self.arguments)

    @property
    def _has_data(self) -> Array:
        return self._groups.has_data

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

    @property
    def _has_few_nodes(self) -> Flags:
        """Whether a sum over the nodes is the quicker way to a probability."""
        nodes, rows = self.mixing.nodes()
        return self._has_closed_form & (nodes.layout.sizes[rows] <= _FEW_NODES)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return self._hyperposterior.tail_rates.of_groups(self._groups, self._pools)

    def upper_tail_of_exp(self) -> Tail:
        return self._hyperposterior.tail_rates.of_positive_parameter(self._groups)

    def _probability_by(self, by_nodes: Formula, by_table: Formula, x: Floats) -> Floats:
        """A density, tail or quantile: by the nodes if they are few, and else by the table."""
        return self.once_each(lambda d, x: d._branch(d._has_few_nodes, by_nodes, by_table, x), x)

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
            return d._fill_nan(x, partial(NodeCompound._quantile, upper=upper), q)

        return self._probability_by(by_nodes, partial(FromTables._quantile, upper=upper), q)

    def _moment_matched_quantile(self, q: Floats, upper: bool) -> Floats:
        """An approximate quantile, by matching the mean and the variance of the mixture.

        The conditional posterior at the mean of the nodes is shifted and scaled to those moments,
        which come from the Laplace approximation at each node.
        """
        point, log_weights = self.mixing.table()
        weights, hyperposterior, groups = np.exp(log_weights), self._hyperposterior, self._groups
        modes, sds = hyperposterior.population(*point).laplace(groups[..., None])
        mean = np.vecdot(weights, modes)
        variance = np.vecdot(weights, sds**2 + (modes - np.expand_dims(mean, -1)) ** 2)
        central = hyperposterior.population(*(np.vecdot(weights, x) for x in point))
        mode, sd = central.laplace(groups)
        quantile = central.posterior(groups)._quantile(q, upper)
        return np.asarray(mean + (quantile - mode) * np.sqrt(variance) / sd)

    def _newton_quantile(self, q: Floats, upper: bool) -> Floats:
        """Newton's method on the probit of the tail, or NaN unless three steps are enough.

        Where the nodes are few, the approximate quantile is usually within one step. The safeguards
        of `invert_cdf` would then double the time of a summary, so it is only the fallback.
        """

        def step(d: Scalar, x: Floats, q: Floats, steps_left: int) -> Floats:
            probit, slope = to_probit(d._tail(x, upper), np.exp(d._log_density(x)))
            miss = probit - special.ndtri(q)
            x, is_near = x + miss / slope * (1 if upper else -1), abs(miss) < _LAST_STEP
            if not steps_left:
                return np.where(is_near, x, np.nan)
            again = partial(step, steps_left=steps_left - 1)
            return d._evaluate_where(~is_near & np.isfinite(x), x, again, x, q)

        x = step(self.as_mixture(), self._moment_matched_quantile(q, upper), q, 2)
        return np.where(np.isfinite(x) & (q < 1 - 1e-6), x, np.nan)

    def _moment_by(self, by_nodes: Formula, by_table: Formula, *args: Floats) -> Floats:
        """A moment: by the nodes if they have closed forms, and else by the table."""
        return self.once_each(
            lambda d, *t: d._branch(d._has_closed_form, by_nodes, by_table, *t), *args
        )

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
            return d._fill_nan(d._cgf_on_table(t, d.median()), Continuous._cgf, t)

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

    def _tail_decay(self) -> tuple[Tail, Tail]:
        (left, right), (base, step) = super()._tail_decay(), self._base_and_transform()
        if isinstance(step, Exp) and isinstance(base, FromTables):
            right = base.upper_tail_of_exp().where(right.order == np.inf, right)
        return left, right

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
