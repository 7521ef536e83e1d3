"""A fit as one Parquet file: a row of statistics for each group, and the rest as metadata.

docs/saved-fits.md describes the format. Loading runs no code from the file.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from raiffa.errors import DataError, InputError, RaiffaError
from raiffa.files.fingerprints import Stamp, fingerprints
from raiffa.files.sources import Local, PathLike, blaming, opened
from raiffa.files.writing import locked, refuse_to_overwrite, replacing
from raiffa.inference import Fit
from raiffa.inference.inputs import no_rows
from raiffa.inference.provenance import Provenance
from raiffa.numerics.elementwise import quiet
from raiffa.saving import envelope
from raiffa.saving.vocabulary import exact_text, read_likelihood, read_prior
from raiffa.sufficient import Count, Groups, Moments, Statistics
from raiffa.sufficient.rows import within_range

# The JSON type of each field of the metadata. Lists hold text.
FIELDS: Mapping[str, Any] = {
    "likelihood": str,
    "prior": str | None,
    "keys": list,
    "pool": list,
    "columns": dict,
    "censored": bool,
    "discounted": bool,
    "sources": list,
    "crc32": str,
}


def save(fit: Fit, path: PathLike) -> None:
    """Write `fit` to `path`, which keeps its old content if anything goes wrong."""
    fit.require_whole()
    refuse_to_overwrite(
        path, [item.path for item in fit.provenance.sources if isinstance(item, Stamp)]
    )
    content = envelope.pack(_table(fit.statistics), _metadata(fit))
    with locked(path), replacing(path) as stream:
        stream.write(content)


def load(path: PathLike | Local) -> Fit:
    """The fit that `Fit.save` or `--save` wrote to `path`."""
    with opened(path) as files:
        if len(files) > 1:
            raise InputError(f"{path} names {len(files)} files: load each, and merge them")
        with blaming(files[0]), files[0].path.open("rb") as stream:
            table, metadata = envelope.unpack(stream)
            try:
                return _rebuild(table, metadata)
            except RaiffaError as error:
                raise DataError(f"not a valid saved fit: {error}") from None


def is_saved_fit(file: Local) -> bool:
    """Whether a file claims to be a saved fit, of any format."""
    with blaming(file), file.path.open("rb") as stream:
        try:
            envelope.version(stream)
        except DataError:
            return False
    return True


def _table(statistics: Statistics) -> pl.DataFrame:
    columns = statistics.columns()
    parts = [pl.Series(name, np.atleast_1d(part), pl.Float64) for name, part in columns.items()]
    if (groups := statistics.groups) is None:
        return pl.DataFrame(parts)
    stored = _stored_names(groups.names, columns)
    return pl.DataFrame([*(groups[key].alias(name) for key, name in stored.items()), *parts])


def _stored_names(keys: Sequence[str], statistics: Mapping[str, Any]) -> dict[str, str]:
    return {key: f"{key} (key)" if key in statistics else key for key in keys}


def _metadata(fit: Fit) -> dict[str, Any]:
    prior, provenance = fit.stated_prior, fit.provenance
    return {
        "likelihood": exact_text(fit.likelihood, read_likelihood),
        "prior": None if prior is None else exact_text(prior, read_prior),
        "keys": fit.statistics.key_names,
        "pool": fit.pool,
        "columns": {
            role: v.given if isinstance(v, Moments) else v for role, v in provenance.columns.items()
        },
        "censored": provenance.censored,
        "discounted": bool(provenance.discounted),
        "sources": fingerprints(provenance.sources),
    }


@quiet
def _rebuild(table: pl.DataFrame, metadata: Mapping[str, Any]) -> Fit:
    for name, kind in FIELDS.items():
        value = metadata.get(name, ...)
        if not isinstance(value, kind) or (kind is list and not _are_names(value)):
            raise DataError(f"its metadata lack a valid {name!r}")
    likelihood = read_likelihood(metadata["likelihood"])
    prior = None if metadata["prior"] is None else read_prior(metadata["prior"])
    statistics = _possible(_statistics(no_rows(likelihood), table, metadata["keys"]))
    # Rows that came from no file are known by the first saved fit that held them.
    itself = [f"fit:{metadata['crc32']}"] * bool(np.any(statistics["n"]))
    provenance = Provenance(
        columns={role: _column(value) for role, value in metadata["columns"].items()},
        censored=metadata["censored"],
        discounted=metadata["discounted"],
        sources=tuple(metadata["sources"] or itself),
    )
    if provenance.censored and "n_events" not in statistics:
        raise DataError(f"it claims censoring, which {likelihood!r} does not take")
    return Fit(likelihood, prior, statistics, tuple(metadata["pool"]), provenance)


def _column(value: Any, nested: bool = False) -> Any:
    """What was given for `values` or a companion: names, a constant, or `Moments` of those."""
    if isinstance(value, dict) and value.keys() - {"sd"} == {"n", "mean"} and not nested:
        return Moments(**{field: _column(item, nested=True) for field, item in value.items()})
    if isinstance(value, str | int | float) or _are_names(value):
        return value
    raise DataError(f"{value!r:.60} names no column")


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _possible(statistics: Statistics) -> Statistics:
    """Refuse what no rows could have given."""
    for name, kind in statistics.kinds.items():
        if isinstance(kind, Count) and not np.all(kind.value >= 0):
            raise DataError(f"its {name!r} is not a count")
    if np.any(statistics["n_missing"] >= 2**63):
        raise DataError("its 'n_missing' is not a count")
    return within_range(statistics)


def _statistics(empty: Statistics, table: pl.DataFrame, keys: Sequence[str]) -> Statistics:
    """The statistics in `table`, which must be of the kinds in `empty`."""
    names = empty.columns()
    stored = _stored_names(keys, names)
    doubles = {name for name in table.columns[len(stored) :] if table[name].dtype == pl.Float64}
    if table.columns[: len(stored)] != list(stored.values()) or doubles != names.keys():
        raise DataError(f"its columns should be the keys {keys}, then the doubles {list(names)}")
    parts = {name: table[name].to_numpy() for name in names}
    if keys:
        groups = Groups(pl.DataFrame({key: table[name] for key, name in stored.items()}))
        return empty.with_columns(parts, groups)
    if table.height != 1:
        raise DataError(f"it has no keys, but {table.height} rows")
    return empty.with_columns({name: float(part[0]) for name, part in parts.items()}, None)
