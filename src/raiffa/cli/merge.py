"""`raiffa merge`."""

from raiffa.cli.inputs import Paths
from raiffa.cli.outputs import SummaryOutput, Target
from raiffa.errors import RaiffaError
from raiffa.files.sources import opened


def merge(
    paths: Paths,
    /,
    *,
    force: bool = False,
    summary: SummaryOutput = SummaryOutput(),
    save: Target = None,
) -> None:
    """Join saved fits of different rows into one fit of all the rows.

    Example: `raiffa merge north.parquet south.parquet --save all.parquet`

    Args:
        paths: Saved fits with the same model, prior and keys.
        force: Merge even if rows may count twice or were read differently, and let --save replace
            a fit of other rows.
        save: Save the merged fit here.
    """
    from raiffa.saving.saved import load

    with opened(paths) as files:
        summary.guard(files, save)
        merged = load(files[0])
        for file in files[1:]:
            other = load(file)
            try:
                merged = merged.merge(other, force=force)
            except RaiffaError as error:
                raise type(error)(f"merging {file.name}: {error}") from None
    summary.show(merged, save, force=force)
