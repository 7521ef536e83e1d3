"""The table of each group's rank."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from raiffa import tables
from raiffa._typing import Array, Floats
from raiffa.distributions import OPEN_UNIT, Continuous
from raiffa.errors import InputError, unknown
from raiffa.inference.analysis import Pooled
from raiffa.inference.hierarchy.rank_probabilities import (
    independent_rank_probabilities,
    pooled_rank_probabilities,
)
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.ragged import runs
from raiffa.numerics.tolerances import PROMISED_GRID

if TYPE_CHECKING:
    import polars as pl

    from raiffa.inference.fitted import Fit

MOST_GROUPS = 1000
_COLUMNS = ("mean_rank", "median_rank", "lower", "upper")


@quiet
def ranks(fit: "Fit", mass: float, best: str, on: str | None) -> "pl.DataFrame":
    """A row for each group, ranked within its pool. An improper posterior nulls that pool."""
    if best not in ("highest", "lowest"):
        raise InputError(unknown("best", best, ("highest", "lowest")))
    if np.ndim(OPEN_UNIT("mass", mass)):
        raise InputError("ranks have intervals of one mass")
    if fit.groups is None:
        raise InputError("ranks are of groups: fit with by=")
    size, analysis = len(fit.groups), fit.analysis
    posterior = fit.marginal(_parameter(fit, on))
    if not isinstance(posterior, Continuous):
        raise InputError("ranks need continuous posteriors, under which no two groups can tie")
    codes = analysis.pools.codes if isinstance(analysis, Pooled) else np.zeros(size, dtype=np.intp)
    sizes = np.bincount(codes, minlength=1)
    if sizes.max() > MOST_GROUPS:
        raise InputError(
            f"ranks() takes at most {MOST_GROUPS:,} groups together, not {sizes.max():,}: "
            "sort summary() by its mean or by an end of its interval"
        )

    found, proper = np.zeros((len(_COLUMNS), size)), np.broadcast_to(posterior.is_proper, size)
    ranked = np.bincount(codes, ~proper)[codes] == 0
    for pool, members in runs(codes):
        if ranked[members].any():
            if isinstance(analysis, Pooled):
                conditionals = partial(_conditionals, analysis, pool, members)
                probabilities = pooled_rank_probabilities(conditionals, len(members))
            else:
                probabilities = independent_rank_probabilities(posterior)
            found[:, members] = _described(probabilities[:, :: -1 if best == "lowest" else 1], mass)
    values = found[0], *found[1:].astype(np.int64)
    columns = {k: np.ma.array(v, mask=~ranked) for k, v in zip(_COLUMNS, values, strict=True)}
    note = tables.notes(size, [(~ranked, "ranked with a group whose posterior is improper")])
    return tables.table(fit.groups, {"n": fit.statistics["n"], **columns, "note": note})


def _parameter(fit: "Fit", on: str | None) -> str:
    names = fit.likelihood.parameters
    if isinstance(fit.analysis, Pooled):
        if on not in (None, names[0]):
            raise InputError(f"these pooled groups are ranked on {names[0]!r}, not {on!r}")
    elif on is None and len(names) > 1:
        raise InputError(f"name the parameter to rank with on=, from {list(names)}")
    return names[0] if on is None else on


def _conditionals(
    analysis: Pooled, pool: int, members: Array, level: int
) -> tuple[Array, Continuous]:
    nodes, likelihood = analysis.nodes(np.array([pool]), level), analysis.likelihood
    point, groups = (
        (x[:, None] for x in nodes.points),
        np.tile(members, (len(nodes.log_weights), 1)),
    )
    given = likelihood.marginal(analysis.given(tuple(point), groups), likelihood.parameters[0])
    assert isinstance(given, Continuous)
    return np.exp(nodes.log_weights), given


def _described(probabilities: Array, mass: float) -> list[Floats]:
    """The mean, the median and the ends of the interval: the least ranks that reach each level."""
    below = probabilities.cumsum(axis=1) + PROMISED_GRID
    levels = 0.5, (1 - mass) / 2, (1 + mass) / 2
    mean = probabilities @ np.arange(1, len(probabilities) + 1)
    return [mean, *(1 + (below[:, :-1] < level).sum(axis=1) for level in levels)]
