"""`raiffa models`."""

from raiffa.cli.outputs import Output
from raiffa.likelihoods.catalogue import Entry, entries


def models(*, output: Output = Output()) -> None:
    """List the models, with what each learns, its priors and the columns that it takes."""
    import polars as pl

    output.guard([])
    table = pl.DataFrame(list(entries()), schema=Entry._fields, orient="row")
    advice = "what you give a model is known, and what you leave out is learned"
    output.write(table, heading=[("models", f"{advice}; put a value after each bare =")])
