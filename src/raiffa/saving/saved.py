"""A fit as one Parquet file: a row of statistics for each group, and the rest as metadata.

docs/saved-fits.md describes the format. Loading runs no code from the file.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from raiffa.errors import DataError, InputError, RaiffaError
from raiffa.files.fingerprints import comparable, contained
from raiffa.files.sources import (
    EVERY_SHEET,
    LocalFile,
    PathLike,
    errors_naming,
    local_path,
    opened,
    os_errors_explained,
)
from raiffa.files.writing import drafted, locked, refuse_to_overwrite
from raiffa.inference import Fit
from raiffa.inference.inputs.forks import refuse_forked_process
from raiffa.inference.inputs.guards import FORCE
from raiffa.inference.inputs.provenance import Provenance, SavedFile
from raiffa.numerics.elementwise import quiet
from raiffa.saving import envelope
from raiffa.saving.metadata import Metadata, describe
from raiffa.saving.table import from_table, to_table
from raiffa.saving.upgrades import with_scores_from_pairs


def save(fit: Fit, target: PathLike, force: bool) -> None:
    """Write `fit` to `target`, which keeps its old content if anything goes wrong."""
    with saving(fit, target, force):
        pass


@contextmanager
def saving(fit: Fit, target: PathLike, force: bool) -> Iterator[None]:
    """Save `fit` if the block ends well. Any refusal, or a full disk, comes before the block."""
    refuse_forked_process()
    fit.require_whole()
    refuse_to_overwrite(target, fit.provenance.inputs)
    content, checksum = envelope.pack(to_table(fit.statistics), describe(fit))
    with locked(target):
        path = local_path(target).resolve()
        if not force and (loss := _loss(path, fit.provenance, checksum)):
            raise InputError(f"saving would replace {target}, {loss}. To replace it, {FORCE}")
        with drafted(target, content):
            yield
        for loaded in fit.provenance.loaded:
            if loaded.path == path:
                loaded.checksum = checksum


def load(path: PathLike | LocalFile) -> Fit:
    """The fit that `Fit.save` or `--save` wrote to `path`."""
    refuse_forked_process()
    with opened(path) as files:
        if len(files) > 1:
            raise InputError(f"{path} names {len(files)} files: load each, and merge them")
        with errors_naming(files[0]), files[0].path.open("rb") as stream:
            table, fields = envelope.unpack(stream)
            try:
                return _rebuild(table, Metadata(fields), files[0].path.resolve())
            except RaiffaError as error:
                raise DataError(f"not a valid saved fit: {error}") from None


def is_saved_fit(path: Path) -> bool:
    """Whether `path` is a file that claims to be a saved fit, of any format."""
    try:
        if path.is_file():
            with path.open("rb") as stream:
                return bool(envelope.version(stream))
    except (DataError, OSError):
        pass
    return False


def refuse_to_replace_a_fit(target: PathLike) -> None:
    """Keep a table of results, a plot or a report from taking the place of a saved fit."""
    if is_saved_fit(local_path(target)):
        raise InputError(f"writing to {target} would replace a saved fit: choose another file")


def _loss(path: Path, provenance: Provenance, checksum: str) -> str | None:
    """What would be lost if a fit of this provenance and checksum were saved at `path`."""
    with os_errors_explained(path):
        if not path.is_file() or not path.stat().st_size:
            return None
        if not is_saved_fit(path):
            return "which is not a saved fit"
        try:
            with path.open("rb") as stream:
                old = Metadata(envelope.unpack_metadata(stream))
            files = [source for source in old.sources if source.length]
        except DataError as error:
            return f"which cannot be checked ({error})"
    seen = {loaded.checksum for loaded in provenance.loaded if loaded.path == path}
    if seen and old.checksum not in {*seen, checksum}:
        return "which has changed since it was loaded: load it again, and add the new rows to that"
    both = comparable([*files, *provenance.sources])
    held = {
        part
        for part, whole in contained(files, both[len(files) :])
        if part.sheet != EVERY_SHEET or whole.sheet in (None, EVERY_SHEET)
    }
    if lacking := len(set(files) - held):
        return (
            f"which holds {lacking:,} file{'s' * (lacking > 1)} that this fit lacks: "
            "add the new rows to it with update, or choose another file"
        )
    return None


@quiet
def _rebuild(table: pl.DataFrame, metadata: Metadata, path: Path) -> Fit:
    likelihood, keys = metadata.likelihood(), metadata.names("keys")
    empty = metadata.empty_statistics(likelihood)
    statistics = from_table(table, keys, empty, metadata.names("lacking"))
    if "scores[0,0]" not in table.columns:
        statistics = with_scores_from_pairs(statistics)
    loaded = (SavedFile(path, metadata.checksum),)
    provenance = metadata.provenance(likelihood, statistics)._replace(loaded=loaded)
    return Fit(likelihood, metadata.prior(), statistics, tuple(metadata.names("pool")), provenance)
