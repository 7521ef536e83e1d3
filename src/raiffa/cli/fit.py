"""`raiffa fit`."""

import numpy as np

from raiffa.cli.inputs import Columns, FileOptions, Model, Paths
from raiffa.cli.outputs import SummaryOutput, Target
from raiffa.errors import ImproperError


def fit(
    paths: Paths,
    /,
    *,
    model: Model = Model(),
    columns: Columns = Columns(),
    reading: FileOptions = FileOptions(),
    summary: SummaryOutput = SummaryOutput(),
    save: Target = None,
    force: bool = False,
) -> None:
    """Fit a model to a table, and summarise the posterior of each group.

    Example: `raiffa fit ships.csv --model Poisson --values incidents --exposure months --by type`

    Args:
        paths: CSV, TSV, Parquet, JSON Lines or xlsx files, globs, or - for standard input.
        save: Also save the fit here, for `update`, `merge` and `show`.
        force: Read files even if one is a copy of another, and let --save replace any file that
            is not an input.
    """
    with reading.open(paths) as files:
        summary.guard(files, save)
        fitted = model.fit(files, columns, force=force)
        try:
            summary.show(fitted, save, force=force)
        except ImproperError as error:
            if np.any(fitted.statistics["n"]):
                raise
            from raiffa.display.description import facts

            account = "; ".join(text for label, text in facts(fitted) if label in ("data", "rows"))
            raise ImproperError(f"no row was counted ({account}), and {error}") from None
