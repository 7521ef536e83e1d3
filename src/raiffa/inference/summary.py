"""The table of a fit: a row for each group and parameter."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from raiffa import tables
from raiffa._typing import Array, Flags
from raiffa.distributions import OPEN_UNIT
from raiffa.errors import InputError, unknown
from raiffa.inference import dispersion

if TYPE_CHECKING:
    import polars as pl

    from raiffa.inference.fitted import Fit

ESTIMATES = ("mean", "sd", "median", "lower", "upper")
COLUMNS = ("parameter", "n", "n_missing", *ESTIMATES, "note")
INTERVALS = ("equal-tailed", "hdi")

# Beyond this mass, rounding (1 + mass) / 2 would move the upper end.
_ONE_TAIL_IS_ENOUGH = 0.9999


def summarise(fit: "Fit", mass: float, interval: str) -> "pl.DataFrame":
    """A group whose posterior is improper gets nulls and a note. Without groups, that raises."""
    if interval not in INTERVALS:
        raise InputError(unknown("interval", interval, INTERVALS))
    if np.ndim(OPEN_UNIT("mass", mass)):
        raise InputError("a summary has intervals of one mass")
    if fit.groups is None:
        fit.posterior.require_proper()
        if fit.posterior.batch_shape:
            raise InputError("a summary needs one prior, or one for each group")
    names, size = fit.likelihood.parameters, 1 if fit.groups is None else len(fit.groups)
    laws = _merged([fit.marginal(name) for name in names], size)
    rows = size * len(names) // len(laws)
    proper = tables.woven([np.broadcast_to(law.is_proper, rows) for law in laws], rows)
    parts = [_estimates(law, mass, interval) for law in laws]
    columns = {key: tables.woven([part[key] for part in parts], rows) for key in ESTIMATES}
    overdispersed = [
        (np.repeat(flags, len(names)), text)
        for flags, text in dispersion.remarks(fit.likelihood, fit.statistics)
    ]
    note = tables.notes(proper.size, [*_remarks(columns, proper), *overdispersed])
    if faults := fit.posterior.faults():
        places = np.add.outer(np.multiply(list(faults), len(names)), range(len(names)))
        note.scatter(places.ravel(), [str(fault) for fault in faults.values() for _ in names])
    if not proper.all():
        columns = {key: np.ma.masked_array(column, ~proper) for key, column in columns.items()}
    heads = tables.for_each(tables.table(fit.groups, counts(fit)), "parameter", names, before="n")
    return heads.hstack(tables.series(columns | {"note": note}, proper.size))


def counts(fit: "Fit") -> dict[str, Any]:
    """How much data each group has."""
    statistics = fit.statistics
    return {
        "n": statistics["n"],
        "n_missing": np.asarray(statistics["n_missing"]).astype(np.int64),
        **({"n_events": statistics["n_events"]} if fit.provenance.censored else {}),
        **fit.likelihood.totals(statistics),
    }


def _merged(laws: list[Any], size: int) -> list[Any]:
    """Marginals of one named family as one batch, in the order of the rows; others as they are."""
    family = type(laws[0])
    if len(laws) == 1 or not family.forms or any(type(law) is not family for law in laws):
        return laws
    parts = zip(*(law.parts for law in laws), strict=True)
    woven = (tables.woven(part, size) for part in parts)
    return [family.unchecked(**dict(zip(laws[0].params, woven, strict=True)))]


def _estimates(law: Any, mass: float, interval: str) -> dict[str, Any]:
    """The numbers of each member, with 0 for those of an improper one."""
    proper = law.is_proper
    if not np.all(proper):
        found = np.zeros((len(ESTIMATES), np.size(proper)))
        if np.any(proper):
            found[:, proper] = list(_estimates(law[proper], mass, interval).values())
        return dict(zip(ESTIMATES, found, strict=True))
    if 0 in law.batch_shape:
        return dict.fromkeys(ESTIMATES, np.empty(0))
    if interval == "hdi":
        points = law.median(), *law.hdi(mass)
    elif law.batch_shape and mass <= _ONE_TAIL_IS_ENOUGH:
        points = law.ppf(np.array([[0.5], [(1 - mass) / 2], [(1 + mass) / 2]]))  # shares the work
    else:
        points = law.median(), *law.interval(mass)
    return dict(zip(ESTIMATES, (law.mean(), law.std(), *points), strict=True))


def _remarks(columns: dict[str, Any], proper: Array) -> Iterator[tuple[Flags, str]]:
    yield ~proper, "improper posterior: needs more data or a proper prior"
    for name in ("mean", "sd"):
        yield np.isinf(columns[name]), f"the {name} is infinite"
        yield np.isnan(columns[name]), f"the {name} is undefined"
