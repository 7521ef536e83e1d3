"""The engines that reduce a lazy table where it lives. docs/engines.md says how to add one."""

from importlib import import_module

from raiffa.sufficient.engines.base import Table, Total

__all__ = ["Table", "Total", "table_of"]

# The package and the name of each class of lazy table, and the module whose `wrap` takes it.
_ENGINES = {
    ("polars", "LazyFrame"): "polars",
    ("duckdb", "DuckDBPyRelation"): "duckdb",
    ("pyspark", "DataFrame"): "spark",
    ("ibis", "Table"): "ibis",
}


def table_of(data: object) -> Table | None:
    """`data` as its engine's `Table`, or None if it is not a lazy table."""
    for kind in type(data).__mro__:
        if engine := _ENGINES.get((kind.__module__.partition(".")[0].lstrip("_"), kind.__name__)):
            return import_module(f"{__name__}.{engine}").wrap(data)
    return None
