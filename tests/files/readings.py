"""Ways to see what a scan makes of a file."""

import polars as pl

from raiffa.files.scanning import scan
from raiffa.sufficient import Count, Groups, Statistics
from raiffa.sufficient.accounting import Reduction
from raiffa.sufficient.schema import Wanted

CLEAN = "site,depth,count\nA,1.5,3\nB,2.25,1200\nA,-0.5,0\n"
EXPECTED = {"A": (2, 0, 1.0, 3.0), "B": (1, 0, 2.25, 1200.0)}
# More rows than any sample, in Python or in DuckDB.
MANY = 30_000


def totals(source, numbers=("depth", "count"), label="site"):
    """For each key: its rows, those that lack the first number, and each number's sum."""

    def reduce(relation):
        *inputs, key = relation.columns
        sums = [
            f"count(*) - count({relation.columns[0]})",
            *(f"coalesce(sum({x}), 0)" for x in inputs),
        ]
        table = pl.DataFrame(relation.aggregate(", ".join([key, "count(*)", *sums])))
        keys, *columns = table.sort(key, nulls_last=True)
        kinds = {column.name: Count(column.to_numpy()) for column in columns}
        return Reduction(Statistics(kinds, Groups(keys.to_frame(label))))

    found = scan(source, lambda header: Wanted(numbers, {label: label}), reduce).statistics
    return dict(zip(found.groups, zip(*found.values(), strict=True), strict=True))


def column(source, name="x"):
    """The values of one numeric column."""
    values = []

    def reduce(relation):
        values[:] = pl.DataFrame(relation).to_series()
        return Reduction(Statistics({}))

    scan(source, lambda header: Wanted([name]), reduce)
    return values


def counted(source, numbers=("x",), **wanted):
    """The sum of each number, and how many rows were left out for each reason."""
    sums = []

    def reduce(relation):
        sums[:] = (
            pl.DataFrame(relation).select(pl.col("^number.*$")).sum().row(0) if numbers else ()
        )
        return Reduction(Statistics({}))

    rows = scan(source, lambda header: Wanted(numbers, **wanted), reduce).rows
    return *sums, dict(rows.left_out)
