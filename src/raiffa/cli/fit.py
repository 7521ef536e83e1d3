"""`raiffa fit`."""

from raiffa.cli.inputs import Columns, Model, Paths, Reading
from raiffa.cli.outputs import Summary, Target


def fit(
    paths: Paths,
    /,
    *,
    model: Model = Model(),
    columns: Columns = Columns(),
    reading: Reading = Reading(),
    summary: Summary = Summary(),
    save: Target = None,
    force: bool = False,
) -> None:
    """Fit a model to a table, and summarise the posterior of each group.

    Example: `raiffa fit ships.csv --model Poisson --values incidents --exposure months --by type`

    Args:
        paths: CSV, TSV, Parquet, JSON Lines or xlsx files, globs, or - for standard input.
        save: Also save the fit here, for `update`, `merge` and `show`.
        force: Count files that repeat one another, and let --save replace any file but an input.
    """
    with reading.open(paths) as files:
        summary.guard(files, save)
        summary.show(model.fit(files, columns, force=force), save, force)
