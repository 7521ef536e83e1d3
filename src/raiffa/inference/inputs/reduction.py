"""From columns and `data=` to statistics, by the engine that suits where the rows live."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from raiffa.errors import InputError
from raiffa.inference.inputs.alignment import require_aligned
from raiffa.sufficient.accounting import Reduction
from raiffa.sufficient.arrays import reduce_arrays
from raiffa.sufficient.rows import Column, Declaration, within_range
from raiffa.sufficient.schema import Header, Wanted
from raiffa.sufficient.selection import Selection

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from raiffa.files.sources import Source
    from raiffa.sufficient.formulas.preparation import Preparation


@np.errstate(all="ignore")
def reduce_rows(
    declaration: Declaration,
    columns: Sequence[Column],
    data: object = None,
    by: object = None,
    where: object = None,
    unit: object = None,
    *,
    per_unit: Collection[str] = (),
) -> Reduction:
    """Check the rows and reduce each group of them. The arguments are those of `fit`.

    Args:
        per_unit: the keys that are values of a unit, as a label is, and so do not split its rows.
    """
    arrays = {column.label: column.values for column in columns}
    if data is None:
        if named := [values for values in arrays.values() if isinstance(values, str)]:
            raise InputError(f"{named[0]!r} names a column, so give the table with data=")
        if where is not None or unit is not None:
            raise InputError("where= and unit= name columns, so give the table with data=")
        reduction = _reduce_in_memory(declaration, columns, by)
    elif is_path(data):
        from raiffa.sufficient.batches import reduce_and_search

        reduce = partial(reduce_and_search, declaration)
        reduction = reduce_files(reduce, columns, data, Selection.of(by, where, unit), per_unit)
    else:
        from raiffa.sufficient.frames import reduce_frame

        require_aligned({"data": data, **arrays})
        selection = Selection.of(by, where, unit)
        reduction = reduce_frame(declaration, columns, data, selection, per_unit)
    within_range(reduction.statistics)
    return reduction


def is_path(data: object) -> TypeGuard[Source]:
    """Whether `data` names files."""
    return isinstance(data, str | os.PathLike | list | tuple)


def key_columns(by: object) -> Mapping[str, Iterable[object]]:
    """The keys that are given as values, and not by name: each one's name and its column."""
    if by is None:
        return {}
    if isinstance(by, Mapping):
        if named := [key for key in by.values() if isinstance(key, str)]:
            raise InputError(f"{named[0]!r} names a column, so give the table with data=")
        return by
    if hasattr(by, "columns"):
        import narwhals.stable.v2 as nw

        if isinstance(frame := nw.from_native(by, pass_through=True), nw.DataFrame):
            return {str(column.name): column.to_native() for column in frame.iter_columns()}
    if isinstance(by, str) or not np.iterable(by):
        raise InputError(f"by={by!r} names a column, so give the table with data=")
    if isinstance(by, list | tuple) and by and getattr(by[0], "shape", ()):
        columns = {_name(column): column for column in by}
        if len(columns) < len(by):
            raise InputError("several keys need different names: give by= a dict of them")
        return columns
    return {_name(by): by}


def _name(key: object) -> str:
    """The name of a series, or "group" for an array that has none."""
    name = getattr(key, "name", None)
    return name if name and isinstance(name, str) else "group"


def _reduce_in_memory(declaration: Declaration, columns: Sequence[Column], by: object) -> Reduction:
    """`reduce_rows` for columns and keys that are given as values."""
    keys = key_columns(by)
    labelled = {f"key {name!r}": key for name, key in keys.items()}
    require_aligned({column.label: column.values for column in columns} | labelled)
    if not keys:
        return Reduction(reduce_arrays(declaration, columns))

    from raiffa.sufficient.keyed import reduce_keyed

    return Reduction(reduce_keyed(declaration, columns, keys))


def reduce_files(
    reduce_prepared: Callable[[Preparation], Reduction],
    columns: Sequence[Column],
    files: Source,
    selection: Selection,
    per_unit: Collection[str],
) -> Reduction:
    """What `reduce_prepared` makes of the rows of files.

    A scan first asks which columns are wanted, given the header. It then hands over a relation of
    those, more than once if the files turn out to need slower reading.
    """
    from raiffa.files.scanning import scan
    from raiffa.sufficient.engines.duckdb import DuckDBTable
    from raiffa.sufficient.formulas.preparation import Preparation
    from raiffa.sufficient.formulas.sources import FileSource

    headers: list[Header] = []

    def choose(header: Header) -> Wanted:
        headers.append(header)
        # A source notes the columns that are asked of it while formulas are compiled. Compiling
        # again without the keys and the filter shows which numbers are summed, and which select.
        source, unselected = FileSource(header), FileSource(header)
        preparation = Preparation(source, columns, selection, per_unit)
        Preparation(unselected, columns, Selection(unit=selection.unit))
        wanted, summed = source.wanted(), unselected.wanted().numbers
        return wanted._replace(
            is_filtered=selection.where is not None,
            literals=preparation.filter_literals,
            compared=preparation.literals,
            selectors=[name for name in wanted.numbers if name not in summed],
        )

    def reduce(relation: DuckDBPyRelation) -> Reduction:
        source = FileSource(headers[-1], DuckDBTable(relation))
        return reduce_prepared(Preparation(source, columns, selection, per_unit))

    return scan(files, choose, reduce)
