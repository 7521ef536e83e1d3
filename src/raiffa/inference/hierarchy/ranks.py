"""The table of each group's rank."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from raiffa import tables
from raiffa._typing import Array
from raiffa.distributions import OPEN_UNIT, POSITIVE_WHOLE, Continuous
from raiffa.errors import InputError, unknown
from raiffa.inference.analysis import Pooled
from raiffa.inference.hierarchy.many_ranks import ManyRanks, strata
from raiffa.inference.hierarchy.pooling import FromPopulation
from raiffa.inference.hierarchy.rank_probabilities import (
    independent_rank_probabilities,
    pooled_rank_probabilities,
)
from raiffa.likelihoods.base import constant
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.ragged import runs
from raiffa.numerics.tolerances import PROMISED_GRID

if TYPE_CHECKING:
    import polars as pl

    from raiffa.inference.fitted import Fit

MOST_EXACT = 1000
# Ranks change sharply with a meta-regression's slopes, and may need endless nodes to converge.
_MAX_NODES_WITH_SLOPES = 4000
_COLUMNS = ("mean_rank", "median_rank", "lower", "upper", "prob_top")


@quiet
def ranks(fit: "Fit", mass: float, best: str, on: str | None, top: int | None) -> "pl.DataFrame":
    """A row for each group, ranked within its pool. An improper posterior nulls that pool."""
    if best not in ("highest", "lowest"):
        raise InputError(unknown("best", best, ("highest", "lowest")))
    if np.ndim(OPEN_UNIT("mass", mass)):
        raise InputError("ranks have intervals of one mass")
    if fit.groups is None:
        raise InputError("ranks are of groups: fit with by=")
    top = None if top is None else int(constant(POSITIVE_WHOLE, "top", top))
    size, analysis = len(fit.groups), fit.analysis
    posterior = fit.marginal(_parameter(fit, on))
    if not isinstance(posterior, Continuous):
        raise InputError("ranks need continuous posteriors, under which no two groups can tie")
    codes = analysis.pools.codes if isinstance(analysis, Pooled) else np.zeros(size, dtype=np.intp)
    levels = np.array([0.5, (1 - mass) / 2, (1 + mass) / 2])

    found, proper = np.zeros((len(_COLUMNS), size)), np.broadcast_to(posterior.is_proper, size)
    ranked = np.bincount(codes, ~proper)[codes] == 0
    is_many = np.bincount(codes)[codes] > MOST_EXACT
    errors = np.zeros(size)
    for pool, members in runs(codes):
        if not ranked[members[0]]:
            continue
        ranking = _Ranking(analysis, posterior, pool, members, best == "lowest")
        describe = ranking.approximate if is_many[members[0]] else ranking.exact
        found[:, members] = describe(levels, top)
        errors[members] = ranking.error
    values = found[0], *found[1:4].astype(np.int64), *found[4 : 4 + (top is not None)]
    columns = {k: np.ma.array(v, mask=~ranked) for k, v in zip(_COLUMNS, values, strict=False)}
    remarks = [
        (~ranked, "ranked with a group whose posterior is improper"),
        (ranked & is_many, f"approximate, among over {MOST_EXACT:,} groups"),
        (errors > 0, f"approximate: probabilities are within about {errors.max(initial=0):.1g}"),
    ]
    note = tables.notes(size, remarks)
    return tables.table(fit.groups, {"n": fit.statistics["n"], **columns, "note": note})


def _parameter(fit: "Fit", on: str | None) -> str:
    """The name of the parameter that is ranked."""
    names = fit.likelihood.parameters
    if isinstance(fit.analysis, Pooled):
        if on not in (None, names[0]):
            raise InputError(f"these pooled groups are ranked on {names[0]!r}, not {on!r}")
    elif on is None and len(names) > 1:
        raise InputError(f"name the parameter to rank with on=, from {list(names)}")
    return names[0] if on is None else on


class _Ranking:
    """The `members` of one pool. Both methods give the `_COLUMNS`, along a first axis.

    Attributes:
        error: that of the probabilities, if `exact` had to stop before they converged.
    """

    def __init__(
        self, analysis: object, posterior: Continuous, pool: int, members: Array, is_reversed: bool
    ) -> None:
        self._pooled = analysis if isinstance(analysis, Pooled) else None
        self._posterior, self._pool = posterior, np.array([pool])
        self._members, self._is_reversed = members, is_reversed
        self.error = 0.0

    def exact(self, levels: Array, top: int | None) -> Array:
        """From the distribution of each rank. A quantile is the least rank to reach its level."""
        if self._pooled is None:
            table = independent_rank_probabilities(self._posterior)
        else:
            conditionals = partial(self._conditionals, self._pooled)
            has_slopes = isinstance(self._pooled, FromPopulation) and self._pooled.predictors
            max_nodes = _MAX_NODES_WITH_SLOPES if has_slopes else np.inf
            table, self.error = pooled_rank_probabilities(conditionals, max_nodes)
        table = table[:, ::-1] if self._is_reversed else table
        below = table.cumsum(axis=1)[:, :-1] + PROMISED_GRID
        quantiles = [1 + (below < level).sum(axis=1) for level in levels]
        mean = table @ np.arange(1, len(table) + 1)
        return np.array([mean, *quantiles, np.clip(table[:, :top].sum(axis=1), 0.0, 1.0)])

    def approximate(self, levels: Array, top: int | None) -> Array:
        """The results for independent groups, averaged over a few strata of what they share."""
        size = len(self._members)
        weights, each = np.ones(1), iter([self._posterior])
        if (pooled := self._pooled) is not None:
            weights, points = strata(pooled.nodes(self._pool, 0), 2 + 20_000 // size)
            points_in_turn = (tuple(x[[k]] for x in points) for k in range(len(weights)))
            each = (self._given(pooled, point, self._members) for point in points_in_turn)
        found = np.zeros((len(_COLUMNS), size))
        for weight, groups in zip(weights, each, strict=True):
            many = ManyRanks(-groups if self._is_reversed else groups)
            chance = np.zeros(size) if top is None else many.prob_top(top)
            found += weight * np.array([many.mean(), *many.quantiles(levels), chance])
        found[1:4] = found[1:4].round()
        return found

    def _conditionals(self, analysis: Pooled, level: int) -> tuple[Array, Continuous]:
        """The weights of the pool's nodes, and the members' posteriors at [node, group]."""
        nodes = analysis.nodes(self._pool, level)
        groups = np.tile(self._members, (len(nodes.log_weights), 1))
        given = self._given(analysis, tuple(x[:, None] for x in nodes.points), groups)
        return np.exp(nodes.log_weights), given

    @staticmethod
    def _given(analysis: Pooled, point: tuple[Array, ...], groups: Array) -> Continuous:
        likelihood = analysis.likelihood
        given = likelihood.marginal(analysis.given(point, groups), likelihood.parameters[0])
        assert isinstance(given, Continuous)
        return given.pooled(None)
