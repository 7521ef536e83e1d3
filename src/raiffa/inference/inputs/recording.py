"""Reading rows, and recording where they came from."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from raiffa import tables
from raiffa.errors import InputError
from raiffa.inference.inputs import guards
from raiffa.inference.inputs.forks import refuse_forked_process
from raiffa.inference.inputs.provenance import (
    FROM_ARRAYS,
    ColumnSpec,
    Provenance,
    Reading,
    provenance_of_arrays,
)
from raiffa.inference.inputs.reduction import is_path
from raiffa.inference.inputs.request import Request, reduce_request
from raiffa.likelihoods import Categorical, Likelihood
from raiffa.sufficient import Moments, Statistics
from raiffa.sufficient.arrays import reduce_row, row_of_numbers
from raiffa.sufficient.selection import Selection

if TYPE_CHECKING:
    from raiffa.files.fingerprints import Fingerprint
    from raiffa.files.sources import LocalFile, Option, Source


class Recorded(NamedTuple):
    """Some rows, as a fit keeps them. The likelihood has any names that the rows gave it."""

    likelihood: Likelihood
    statistics: Statistics
    provenance: Provenance


def record(
    likelihood: Likelihood, request: Request, *, force: bool, earlier: Reading = FROM_ARRAYS.reading
) -> Recorded:
    """Reduce the rows, and note their provenance.

    A file takes the options of the `earlier` reading, unless it has its own.
    """
    data = request.data
    if request.values is None:
        raise InputError("give the values: with data=, the name of their column")
    if not is_path(data):
        return _read(likelihood, request)

    from raiffa.files.sources import with_defaults

    keys = Selection.of(request.by).by.values()
    source = with_defaults(data, earlier.defaults, earlier.decimal_marks)
    with fingerprinted(source, keys, force) as (files, fingerprints):
        likelihood, statistics, provenance = _read(likelihood, request._replace(data=files))
    inputs = tuple(file.path.absolute() for file in files)
    # A report quotes the command that repeats the fit, if these arguments can be written as one.
    fits_a_command = isinstance(data, str | PathLike) and not any(
        isinstance(named, Moments | dict) for named in provenance.reading.columns.values()
    )
    provenance = provenance._replace(
        reading=provenance.reading._replace(options=_shared_options(files)),
        fingerprints=tuple(fingerprints),
        inputs=inputs,
        repeatable=fits_a_command and not earlier.defaults and all(map(Path.exists, inputs)),
    )
    return Recorded(likelihood, statistics, provenance)


@contextmanager
def fingerprinted(
    data: "Source", keys: Collection[str], force: bool
) -> "Iterator[tuple[list[LocalFile], list[Fingerprint]]]":
    """Open the files to read in the block, with a list that afterwards holds their fingerprints.

    Unless `force` is true, files that repeat one another are then refused. `keys` are the columns
    that make the groups: equal files are allowed in folders such as `site=a` and `site=b`.
    """
    from raiffa.files import fingerprints
    from raiffa.files.sources import opened

    with opened(data) as files:
        # A log may grow during the scan, and only what it held before has certainly been counted.
        starts = [fingerprints.before_reading(file, keys) for file in files]
        sources: list[Fingerprint] = []
        yield files, sources
        sources += [start for start in starts if start and fingerprints.holds_rows(start)]
        if not force:
            guards.refuse_repeats_among(sources)


def record_one_row(
    likelihood: Likelihood, x: object, companions: dict[str, object]
) -> Recorded | None:
    """One observation of plain numbers, reduced without arrays. It is None for any other input."""
    if likelihood.vector_role or isinstance(likelihood, Categorical):
        return None
    if (row := row_of_numbers({"x": x, **companions})) is None:
        return None
    likelihood = likelihood.with_companions(companions)
    statistics = reduce_row(likelihood, row)
    return (
        None
        if statistics is None
        else Recorded(likelihood, statistics, provenance_of_arrays(*companions))
    )


def _read(likelihood: Likelihood, request: Request) -> Recorded:
    """The statistics of the requested rows, with what `update` will need to read more of them."""
    values, companions, data, by, where, unit, _ = request
    if data is not None or by is not None:
        refuse_forked_process()
    likelihood, reduction = reduce_request(likelihood, request)
    provenance = provenance_of_arrays(
        *[role for role, value in companions.items() if value is not None]
    )
    if data is not None:
        specs = (
            (role, _as_spec(given)) for role, given in {"values": values, **companions}.items()
        )
        reading = Reading(
            columns={role: spec for role, spec in specs if spec is not None},
            selection=Selection.of(by, where, unit),
            decimal_marks=reduction.decimal_marks,
        )
        provenance = provenance._replace(
            reading=reading,
            rows=reduction.rows,
            backend=tables.backend_of(data),
            uncrossed=reduction.uncrossed,
        )
    return Recorded(likelihood, reduction.statistics, provenance)


def _as_spec(value: object) -> ColumnSpec | None:
    """A name, formula or constant, which holds for the next table too. An array gives None."""
    if isinstance(value, str):
        return value
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, Moments):
        fields = {field: _as_spec(given) for field, given in value.given.items()}
        return None if None in fields.values() else Moments(**fields)
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return list(value)
    if isinstance(value, Mapping) and all(isinstance(x, str) for x in (*value, *value.values())):
        return dict(value)
    return None


def _shared_options(files: "Sequence[LocalFile]") -> "dict[str, Option]":
    """The options that were given, but for those on which the files disagree."""
    given = [pair for file in files for pair in file.options.options.items()]
    shared = dict(given)
    disputed = {name for name, value in given if value != shared[name]}
    return {name: value for name, value in shared.items() if name not in disputed}
