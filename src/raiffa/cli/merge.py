"""`raiffa merge`."""

from functools import reduce

from raiffa.cli.inputs import Paths
from raiffa.cli.outputs import Summary, Target
from raiffa.errors import DataError
from raiffa.files.fingerprints import overlap
from raiffa.files.sources import opened
from raiffa.inference import Fit


def merge(
    paths: Paths, /, *, force: bool = False, summary: Summary = Summary(), save: Target = None
) -> None:
    """Join saved fits of different rows into the fit of them all.

    Example: `raiffa merge north.parquet south.parquet --save all.parquet`

    Args:
        paths: Saved fits with the same model, prior and keys.
        force: Merge them even if two have absorbed the same file, or the start of it.
        save: Save the merged fit here.
    """
    from raiffa.saving.saved import load

    with opened(paths) as files:
        summary.guard(files, save)
        shards = {file.name: load(file) for file in files}
    if not force and (
        both := overlap({name: fit.provenance.sources for name, fit in shards.items()})
    ):
        raise DataError(
            f"{' and '.join(both)} have absorbed the same file, or files that start alike, whose "
            "rows would count twice. If they really are different rows, add --force"
        )
    summary.show(reduce(Fit.merge, shards.values()), save)
