"""How a numerical distribution is used inside another integral: through its table."""

from typing import overload

from raiffa.distributions.core.batched import Batched
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.scalar import Scalar
from raiffa.distributions.integrated.numerical import NumericalDistribution
from raiffa.numerics.density_table import DensityTable
from raiffa.numerics.elementwise import quiet


@overload
def tabulated(distribution: Continuous) -> Continuous: ...
@overload
def tabulated(distribution: Scalar) -> Scalar: ...
@quiet
def tabulated(distribution: Scalar) -> Scalar:
    """The distribution, with a table in the place of each numerical one that it is made of.

    This is the form to use inside another integral. Its tails are accurate down to 1e-36, and fall
    exponentially on the unconstrained scale beyond the table. No table is ever made of a table.
    """
    result = _with_tables(distribution)
    assert isinstance(result, Scalar)
    return result


def table_error(part: object) -> float:
    """An error in probability that is small beside that of the roughest table in a distribution.

    A table that is built to a loose tolerance has small jumps, which no integral need resolve.
    """
    if isinstance(part, DensityTable):
        return part.tolerance / 30
    parts = part._parts if isinstance(part, Batched) else part if isinstance(part, tuple) else ()
    return max(map(table_error, parts), default=0.0)


def _with_tables(part: object) -> object:
    """`tabulated`, for any part of a distribution."""
    if isinstance(part, NumericalDistribution):
        table = part._tabulate()
        return table if table is part else table.pooled(part.pool)
    if not isinstance(part, Batched | tuple):
        return part
    parts = part if isinstance(part, tuple) else part._parts
    tables = tuple(map(_with_tables, parts))
    if all(table is each for table, each in zip(tables, parts, strict=True)):
        return part
    return tables if isinstance(part, tuple) else part._with(*tables)
