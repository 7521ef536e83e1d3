"""The table of what a hierarchy has learned about each pool."""

from typing import TYPE_CHECKING

import numpy as np

from raiffa import tables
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
    size, count = min(pools.size, most or pools.size), len(marginals)
    if not count:
        raise InputError("this prior fixes every hyperparameter: see new_group_at")
    reasons = analysis.obstacles[:size, None].repeat(count, axis=1)
    found, proper = np.zeros((len(summary.ESTIMATES), size, count)), np.zeros((size, count), bool)
    codes = np.flatnonzero(reasons[:, 0] == "")
    for place, marginal in enumerate(marginals.values()):
        batch = marginal.broadcast_to((pools.size,))[codes]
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

    totals = {
        name: np.asarray(pools.total(values)).astype(np.asarray(values).dtype)
        for name, values in summary.counts(fit).items()
    }
    heads = tables.for_each(
        tables.table(pools.keys, totals)[:size], "parameter", [*marginals], before="n"
    )
    masked = {key: np.ma.masked_array(column, ~proper) for key, column in columns.items()}
    return heads.hstack(tables.series({**masked, "note": note}, size * count))
