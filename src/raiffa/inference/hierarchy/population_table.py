"""The table of what a hierarchy has learned about each pool."""

from typing import TYPE_CHECKING

import numpy as np

from raiffa import tables
from raiffa.distributions import Scalar
from raiffa.errors import InputError
from raiffa.inference import summary
from raiffa.inference.hierarchy.pooling import NEW_GROUP, FromPopulation

if TYPE_CHECKING:
    import polars as pl

    from raiffa.inference.fitted import Fit


def population(fit: "Fit", mass: float, interval: str, most: int | None = None) -> "pl.DataFrame":
    """A row for each pool's free hyperparameters, and for its new group unless it has predictors.

    A pool with no answer gets nulls and a note. Only the first `most` pools are computed.
    """
    summary.require_interval(mass, interval)
    if not isinstance(analysis := fit.analysis, FromPopulation):
        raise InputError("there is a population only under a Hierarchy or EmpiricalBayes")
    fit.require_whole()
    marginals, pools = dict(analysis.hyperparameters), analysis.pools
    if not analysis.predictors:
        marginals[NEW_GROUP] = analysis.new_group()
    if not marginals:
        raise InputError("this prior fixes every hyperparameter: see new_group_at")
    size = min(pools.size, most or pools.size)
    totals = {
        name: np.asarray(pools.total(values)).astype(np.asarray(values).dtype)
        for name, values in summary.counts(fit).items()
    }
    keys = tables.table(pools.keys, totals)[:size]
    heads = tables.for_each(keys, "parameter", [*marginals], before="n")
    return heads.hstack(_estimates(analysis, [*marginals.values()], size, mass, interval))


def _estimates(
    analysis: FromPopulation, marginals: list[Scalar], size: int, mass: float, interval: str
) -> "list[pl.Series]":
    """The summary's columns and its note, for each marginal of each of the first `size` pools."""
    count = len(marginals)
    reasons = analysis.obstacles[:size, None].repeat(count, axis=1)
    found, proper = np.zeros((len(summary.ESTIMATES), size, count)), np.zeros((size, count), bool)
    codes = np.flatnonzero(reasons[:, 0] == "")
    for place, marginal in enumerate(marginals):
        batch = marginal.broadcast_to((analysis.pools.size,))[codes]
        estimates, failures = summary.estimates_by_pool(batch, codes, mass, interval)
        found[:, codes, place], proper[codes, place] = list(estimates.values()), batch.is_proper
        reasons[codes[list(failures)], place] = list(failures.values())
    reasons, proper = reasons.ravel(), (proper & (reasons == "")).ravel()
    columns = dict(zip(summary.ESTIMATES, found.reshape(len(found), size * count), strict=True))

    remarks = list(summary.remarks(columns, proper, np.zeros(size * count, dtype=bool)))
    remarks += [
        (np.repeat(flags, count)[: size * count] & proper, text)
        for flags, text in analysis.pool_remarks()
    ]
    note = tables.notes(size * count, remarks)
    if (unanswered := np.flatnonzero(reasons != "")).size:
        note.scatter(unanswered, list(reasons[unanswered]))
    masked = {key: np.ma.masked_array(column, ~proper) for key, column in columns.items()}
    return tables.series({**masked, "note": note}, size * count)
