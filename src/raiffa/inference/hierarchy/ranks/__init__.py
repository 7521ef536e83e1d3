"""The table of each group's rank, with or without a hierarchy.

The probability of each rank is `exact` for up to `MOST_EXACT` groups, and `approximate` beyond.
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from raiffa import tables
from raiffa._typing import Array
from raiffa.distributions import OPEN_UNIT, POSITIVE_WHOLE, Continuous
from raiffa.errors import InputError, unknown
from raiffa.inference import dispersion
from raiffa.inference.analysis import Pooled
from raiffa.inference.hierarchy.gaussian.analysis import ERROR_WITH_SLOPES, Gaussian
from raiffa.inference.hierarchy.ranks.approximate import ManyRanks, mixed_quantiles, strata
from raiffa.inference.hierarchy.ranks.exact import (
    independent_rank_probabilities,
    pooled_rank_probabilities,
)
from raiffa.inference.luck import mostly_luck
from raiffa.likelihoods.base import constant
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.ragged import runs
from raiffa.numerics.tolerances import PROMISED_GRID

if TYPE_CHECKING:
    import polars as pl

    from raiffa.inference.fitted import Fit

MOST_EXACT = 1000
_ERROR_AMONG_MANY = 0.01  # In a probability, among more groups than that.
_SCORES = np.linspace(-4.2, 4.2, 13)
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
    notes = np.full(size, "", dtype=object)
    notes[~ranked] = "ranked with a group whose posterior is improper"
    for pool, members in runs(codes):
        if ranked[members[0]]:
            ranking = _Ranking(analysis, posterior, pool, members, best == "lowest")
            describe = ranking.among_many if len(members) > MOST_EXACT else ranking.from_table
            found[:, members], notes[members] = describe(levels, top)
    values = found[0], *found[1:4].astype(np.int64), *found[4 : 4 + (top is not None)]
    columns = {k: np.ma.array(v, mask=~ranked) for k, v in zip(_COLUMNS, values, strict=False)}
    remarks: list[tables.Remark] = [(notes == text, text) for text in set(notes) - {""}]
    note = _with_dispersion(fit, codes, [*remarks, *mostly_luck(fit, on)])
    return tables.table(fit.groups, {"n": fit.statistics["n"], **columns, "note": note})


def _with_dispersion(fit: "Fit", codes: Array, remarks: list[tables.Remark]) -> "pl.Series":
    """The notes, with a summary's on overdispersion. One such group affects its pool's ranks."""
    if (found := dispersion.estimate(fit.likelihood, fit.statistics)) is None:
        return tables.notes(len(codes), remarks)
    [(is_dispersed, text)] = dispersion.remarks(fit.likelihood, found)
    too_sure = "overdispersed groups make these ranks too sure: use compare, which allows for that"
    own = [(is_dispersed, text), (np.bincount(codes, is_dispersed)[codes] > 0, too_sure)]
    return dispersion.with_figures(tables.notes(len(codes), [*remarks, *own]), found.value)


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
    """The `members` of one pool. Each method gives the `_COLUMNS` as rows, and a note."""

    def __init__(
        self, analysis: object, posterior: Continuous, pool: int, members: Array, is_reversed: bool
    ) -> None:
        self._pooled = analysis if isinstance(analysis, Pooled) else None
        self._posterior, self._pool = posterior, np.array([pool])
        self._members, self._is_reversed = members, is_reversed
        self._regression: Gaussian | None = None
        if isinstance(analysis, Gaussian) and analysis.has_unknown_slopes:
            self._regression = analysis

    def from_table(self, levels: Array, top: int | None) -> tuple[Array, str]:
        """From the distribution of each rank. A quantile is the least rank to reach its level."""
        note = ""
        if self._pooled is None:
            table = independent_rank_probabilities(self._posterior)
        elif self._regression is None:
            table = pooled_rank_probabilities(partial(self._at_nodes, self._pooled))
        else:
            at_nodes = partial(self._at_nodes, self._regression)
            table = pooled_rank_probabilities(at_nodes, ERROR_WITH_SLOPES)
            note = f"probabilities are within {ERROR_WITH_SLOPES}"
        table = table[:, ::-1] if self._is_reversed else table
        below = table.cumsum(axis=1)[:, :-1] + PROMISED_GRID
        quantiles = [1 + (below < level).sum(axis=1) for level in levels]
        mean = table @ np.arange(1, len(table) + 1)
        return np.array([mean, *quantiles, np.clip(table[:, :top].sum(axis=1), 0.0, 1.0)]), note

    def among_many(self, levels: Array, top: int | None) -> tuple[Array, str]:
        """The results for independent groups, mixed over a few strata of what they share."""
        size = len(self._members)
        weights, each, count = np.ones(1), iter([self._posterior]), 2 + 20_000 // size
        if (pooled := self._pooled) is not None:
            if self._regression is None:
                weights, points = strata(pooled.nodes(self._pool, 0), count)
            else:
                nodes = self._regression.scattered(self._pool, 6 * count)
                weights, points = np.exp(nodes.log_weights), nodes.points
            points_in_turn = (tuple(x[[k]] for x in points) for k in range(len(weights)))
            each = (_given(pooled, point, self._members) for point in points_in_turn)
        scores = np.union1d(special.ndtri(levels), _SCORES if len(weights) > 1 else [])
        mean, chance, ranks = np.zeros(size), np.zeros(size), []
        for weight, groups in zip(weights, each, strict=True):
            many = ManyRanks(-groups if self._is_reversed else groups, len(weights))
            mean += weight * many.mean()
            chance += 0.0 if top is None else weight * many.prob_top(top)
            ranks.append(many.quantiles(special.ndtr(scores)))
        quantiles = mixed_quantiles(weights, np.array(ranks), scores, levels).round()
        note = (
            f"probabilities are within about {_ERROR_AMONG_MANY}, among over {MOST_EXACT:,} groups"
        )
        return np.array([mean, *quantiles, chance]), note

    def _at_nodes(self, analysis: Pooled, level: int) -> tuple[Array, Continuous]:
        """The weights of the pool's nodes, and the members' posteriors at [node, group]."""
        nodes = analysis.nodes(self._pool, level)
        groups = np.tile(self._members, (len(nodes.log_weights), 1))
        given = _given(analysis, tuple(x[:, None] for x in nodes.points), groups)
        return np.exp(nodes.log_weights), given


def _given(analysis: Pooled, point: tuple[Array, ...], groups: Array) -> Continuous:
    """The posteriors of what is ranked, which are independent given the point."""
    likelihood = analysis.likelihood
    given = likelihood.marginal(analysis.given(point, groups), likelihood.parameters[0])
    assert isinstance(given, Continuous)
    return given.pooled(None)
