"""The table of a fit: a row for each group and parameter."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from raiffa import tables
from raiffa._typing import Array, Floats
from raiffa.distributions import OPEN_UNIT, Scalar
from raiffa.errors import AccuracyError, InputError, unknown
from raiffa.inference import dispersion, survivors
from raiffa.inference.analysis import Pooled
from raiffa.inference.faults import WithFaults
from raiffa.numerics.elementwise import anywhere
from raiffa.tables import Remark

if TYPE_CHECKING:
    import polars as pl

    from raiffa.inference.fitted import Fit

ESTIMATES = ("mean", "sd", "median", "lower", "upper")
COLUMNS = ("parameter", "n", "n_missing", *ESTIMATES, "note")
INTERVALS = ("equal-tailed", "hdi")
IMPROPER = "improper posterior: needs more data or a proper prior"

# Beyond this mass, rounding (1 + mass) / 2 would move the upper end, which then needs `isf`.
_LARGEST_MASS_BY_PPF = 0.9999
_PARTS_AFTER_A_FAILURE = 16


def summarise(
    fit: "Fit",
    mass: float,
    interval: str,
    on: str | Sequence[str] | None = None,
    predictors: object = None,
) -> "pl.DataFrame":
    """The table of `Fit.summary`, as a Polars frame.

    A group whose posterior is improper gets nulls and a note. Without groups, that raises.
    """
    require_interval(mass, interval)
    if fit.groups is None:
        fit.posterior.require_proper()
        if fit.posterior.batch_shape:
            raise InputError("a summary needs one prior, or one for each group")
    names, size = _names(fit, on), 1 if fit.groups is None else len(fit.groups)
    marginals = [_marginal(fit, name, predictors) for name in names]
    columns, proper, failures = _estimates_by_row(fit, marginals, size, mass, interval)
    on_grid = np.tile([isinstance(marginal, WithFaults) for marginal in marginals], size)
    note = _notes(fit, marginals, list(remarks(columns, proper, on_grid)), proper.size)
    if failures:
        note.scatter(list(failures), list(failures.values()))
        proper = proper & ~np.isin(np.arange(proper.size), list(failures))
    if on_grid.any() or not proper.all():
        # On a grid, a moment is NaN where it could not be computed, and so is null here.
        columns = {
            name: np.ma.masked_array(column, ~proper | (on_grid & np.isnan(column)))
            for name, column in columns.items()
        }
    keys_and_counts = tables.table(fit.groups, counts(fit))
    rows = tables.for_each(keys_and_counts, "parameter", names, before="n")
    return rows.hstack(tables.series(columns | {"note": note}, proper.size))


def _estimates_by_row(
    fit: "Fit", marginals: list[Scalar], groups: int, mass: float, interval: str
) -> tuple[dict[str, Array], Array, dict[int, str]]:
    """The `ESTIMATES` in each row, whether its posterior is proper, and why any rows failed."""
    batches = _stacked(marginals, groups)
    size = groups * len(marginals) // len(batches)
    pools = fit.analysis.pools.codes if isinstance(fit.analysis, Pooled) else np.zeros(1)
    parts = []
    failures: dict[int, str] = {}
    for position, batch in enumerate(batches):
        part, failed = estimates_by_pool(batch, pools, mass, interval)
        parts.append(part)
        failures |= {member * len(batches) + position: why for member, why in failed.items()}
    columns = {key: tables.interleaved([part[key] for part in parts], size) for key in ESTIMATES}
    proper = tables.interleaved([np.broadcast_to(batch.is_proper, size) for batch in batches], size)
    return columns, proper, failures


def _notes(fit: "Fit", marginals: list[Scalar], on_rows: list[Remark], size: int) -> "pl.Series":
    """The `note` column: the remarks `on_rows`, then those on each group; or else its fault."""
    per_group = len(marginals)
    estimate = dispersion.estimate(fit.likelihood, fit.statistics)
    on_groups = [*dispersion.remarks(fit.likelihood, estimate), *fit.analysis.remarks()]
    if anywhere(may_lack_survivors := survivors.may_be_lost(fit)):
        on_groups.append((may_lack_survivors, survivors.ADVICE))
    repeated = [(np.repeat(flags, per_group), text) for flags, text in on_groups]
    note = tables.notes(size, on_rows + repeated)
    if estimate is not None:
        note = dispersion.with_figures(note, np.repeat(estimate.value, per_group))
    for position, marginal in enumerate(marginals):
        if faults := marginal.faults() or fit.analysis.faults():
            rows = np.multiply(list(faults), per_group) + position
            note.scatter(rows, list(map(str, faults.values())))
    return note


def require_interval(mass: float, interval: str) -> None:
    """Refuse a mass or a kind of interval that a table cannot have."""
    if interval not in INTERVALS:
        raise InputError(unknown("interval", interval, INTERVALS))
    if np.ndim(OPEN_UNIT("mass", mass)):
        raise InputError("a summary has intervals of one mass")


def counts(fit: "Fit") -> dict[str, Floats]:
    """How much data each group has."""
    statistics = fit.statistics
    return {
        "n": statistics["n"],
        "n_missing": np.asarray(statistics["n_missing"]).astype(np.int64),
        **({"n_events": statistics["n_events"]} if fit.provenance.censored else {}),
        **fit.likelihood.totals(statistics),
    }


def _names(fit: "Fit", on: str | Sequence[str] | None) -> Sequence[str]:
    """The parameters or formulas that get a row for each group."""
    if on is None:
        return fit.likelihood.parameters
    if not isinstance(on, list | tuple):
        return [str(on)]
    if not on:
        raise InputError("on= needs at least one parameter or formula")
    return on


def _marginal(fit: "Fit", name: str, predictors: object) -> Scalar:
    """The posterior of one parameter or formula, which must be of a single number."""
    marginal = fit.marginal(name, predictors=predictors)
    if not isinstance(marginal, Scalar):
        # This raises the error for a name that is not of a single number.
        return fit.likelihood.scalar_marginal(fit.posterior, name)
    if fit.groups is None:
        marginal.require_proper()
    return marginal


def _stacked(marginals: list[Scalar], size: int) -> list[Scalar]:
    """Marginals of one named family as a single batch, in the order of the table's rows.

    One batch is quicker than many. Marginals of several families are left as they are.
    """
    family = type(marginals[0])
    if len(marginals) == 1 or not family.forms or any(type(m) is not family for m in marginals):
        return marginals
    columns = zip(*(marginal.parts for marginal in marginals), strict=True)
    interleaved = (tables.interleaved(column, size) for column in columns)
    return [family.unchecked(**dict(zip(marginals[0].params, interleaved, strict=True)))]


def estimates(batch: Scalar, mass: float, interval: str) -> dict[str, Floats]:
    """The `ESTIMATES` of each member of a batch, with 0 for those of an improper one."""
    proper = batch.is_proper
    if not np.all(proper):
        found = np.zeros((len(ESTIMATES), np.size(proper)))
        if np.any(proper):
            found[:, proper] = list(estimates(batch[proper], mass, interval).values())
        return dict(zip(ESTIMATES, found, strict=True))
    if 0 in batch.batch_shape:
        return dict.fromkeys(ESTIMATES, np.empty(0))
    if interval == "hdi":
        median, (lower, upper) = batch.median(), batch.hdi(mass)
    elif batch.batch_shape and mass <= _LARGEST_MASS_BY_PPF:
        # In one call, the three quantiles share their tables.
        levels = np.array([[0.5], [(1 - mass) / 2], [(1 + mass) / 2]])
        median, lower, upper = np.asarray(batch.ppf(levels))
    else:
        median, (lower, upper) = batch.median(), batch.interval(mass)
    return dict(zip(ESTIMATES, (batch.mean(), batch.std(), median, lower, upper), strict=True))


def estimates_by_pool(
    batch: Scalar, pools: Array, mass: float, interval: str
) -> tuple[dict[str, Floats], dict[int, str]]:
    """`estimates`, and the error of each member whose pool cannot be computed while others can.

    `pools` has the pool of each member. A batch that fails is divided until the cause stands alone.
    """
    try:
        return estimates(batch, mass, interval), {}
    except AccuracyError:
        distinct = np.unique(pools)
        if len(distinct) == 1:
            raise
    found, failures = np.zeros((len(ESTIMATES), len(pools))), dict[int, str]()
    for some in np.array_split(distinct, min(len(distinct), _PARTS_AFTER_A_FAILURE)):
        at = np.flatnonzero(np.isin(pools, some))
        try:
            columns, failed = estimates_by_pool(batch[at], pools[at], mass, interval)
            found[:, at] = list(columns.values())
        except AccuracyError as error:
            failed = dict.fromkeys(range(len(at)), str(error))
        failures |= {int(at[row]): why for row, why in failed.items()}
    return dict(zip(ESTIMATES, found, strict=True)), failures


def remarks(columns: dict[str, Array], proper: Array, on_grid: Array) -> Iterator[Remark]:
    """The notes on estimates that are missing or infinite. `on_grid` flags rows from a grid."""
    yield ~proper, IMPROPER
    for name in ("mean", "sd"):
        yield np.isinf(columns[name]), f"the {name} is infinite"
        yield np.isnan(columns[name]) & ~on_grid, f"the {name} is undefined"
        yield np.isnan(columns[name]) & on_grid, f"no {name}: the far tails would decide it"
