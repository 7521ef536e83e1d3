"""Reading rows, and recording where they came from."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

from raiffa import tables
from raiffa.errors import InputError
from raiffa.inference import guards
from raiffa.inference.forks import require_threads
from raiffa.inference.inputs import observe
from raiffa.inference.provenance import PLAIN, Named, Provenance, Reading, of_arrays
from raiffa.inference.reading import is_path
from raiffa.likelihoods import Categorical, Likelihood
from raiffa.sufficient import Moments, Statistics
from raiffa.sufficient.arrays import reduce_row, row_of_numbers
from raiffa.sufficient.selection import Selection

if TYPE_CHECKING:
    from raiffa.files.fingerprints import Fingerprint
    from raiffa.files.sources import Local, Option, Source


class Request(NamedTuple):
    """The arguments of `fit` or `update` that say which rows to read."""

    values: object
    companions: dict[str, object]
    data: object = None
    by: object = None
    where: str | None = None
    unit: object = None
    group_predictors: tuple[str, ...] = ()

    def following(self, reading: Reading, keys: Sequence[str]) -> "Request":
        """This request, with what it leaves out taken from an earlier `reading` by `keys`."""
        if self.data is None:
            unnamed = self.by is not None and not isinstance(self.by, Mapping) and len(keys) == 1
            return self._replace(by={keys[0]: self.by}) if unnamed else self
        given = self.companions | ({} if self.values is None else {"values": self.values})
        companions, before = reading.recall(given), reading.selection
        return Request(
            companions.pop("values", None),
            companions,
            self.data,
            {key: before.by.get(key, key) for key in keys} if self.by is None else self.by,
            before.where if self.where is None else self.where or None,
            (before.unit or None) if self.unit is None else self.unit,
        )


class Recorded(NamedTuple):
    """Some rows, as a fit keeps them. The likelihood has any names that the rows gave it."""

    likelihood: Likelihood
    statistics: Statistics
    provenance: Provenance


def record(
    likelihood: Likelihood, request: Request, force: bool, before: Reading = PLAIN.reading
) -> Recorded:
    """Read the rows. A file takes the options of the reading `before`, unless it has its own."""
    data = request.data
    if request.values is None:
        raise InputError("give the values: with data=, the name of their column")
    if not is_path(data):
        return _observed(likelihood, request)

    from raiffa.files.sources import with_defaults

    keys = Selection.of(request.by).by.values()
    data_as_before = with_defaults(data, before.defaults, before.decimal_marks)
    with counting(data_as_before, keys, force) as (files, sources):
        likelihood, statistics, provenance = _observed(likelihood, request._replace(data=files))
    inputs = tuple(file.path.absolute() for file in files)
    plain = isinstance(data, str | PathLike) and not any(
        isinstance(named, Moments | dict) for named in provenance.reading.columns.values()
    )
    provenance = provenance._replace(
        reading=provenance.reading._replace(options=_shared_options(files)),
        fingerprints=tuple(sources),
        inputs=inputs,
        repeatable=plain and not before.defaults and all(path.exists() for path in inputs),
    )
    return Recorded(likelihood, statistics, provenance)


@contextmanager
def counting(
    data: "Source", keys: Collection[str], force: bool
) -> "Iterator[tuple[list[Local], list[Fingerprint]]]":
    """The files to read in the block, and a list that afterwards holds their fingerprints.

    Unless `force` is true, files that repeat one another are then refused. `keys` are the columns
    that make the groups: twins in folders that are named for one of them are no repeats.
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
    """A single observation of plain numbers, spared the cost of arrays; or None."""
    if likelihood.vector_role or isinstance(likelihood, Categorical):
        return None
    if (row := row_of_numbers({"x": x, **companions})) is None:
        return None
    likelihood = likelihood.with_companions(companions)
    statistics = reduce_row(likelihood, row)
    return None if statistics is None else Recorded(likelihood, statistics, of_arrays(*companions))


def _observed(likelihood: Likelihood, request: Request) -> Recorded:
    """The statistics of the requested rows, with what `update` will need to read more of them."""
    values, companions, data, by, where, unit, group_predictors = request
    if data is not None or by is not None:
        require_threads()
    observed = observe(likelihood, values, companions, data, by, where, unit, group_predictors)
    likelihood, statistics, rows, decimal_marks, uncrossed = observed
    provenance = of_arrays(*[role for role, value in companions.items() if value is not None])
    if data is not None:
        found = ((role, _named(value)) for role, value in {"values": values, **companions}.items())
        columns = {role: named for role, named in found if named is not None}
        reading = Reading(columns, Selection.of(by, where, unit), decimal_marks=decimal_marks)
        backend = tables.backend_of(data)
        provenance = Provenance(reading, provenance.companions, rows, backend, uncrossed=uncrossed)
    return Recorded(likelihood, statistics, provenance)


def _named(value: object) -> Named | None:
    """Names, formulas and constants hold for the next table too. Arrays do not, and give None."""
    if isinstance(value, str):
        return value
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, Moments):
        fields = {field: _named(given) for field, given in value.given.items()}
        return None if None in fields.values() else Moments(**fields)
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return list(value)
    if isinstance(value, Mapping) and all(isinstance(x, str) for x in (*value, *value.values())):
        return dict(value)
    return None


def _shared_options(files: "Sequence[Local]") -> "dict[str, Option]":
    """The options that were given, but for those on which the files disagree."""
    given = [pair for file in files for pair in file.options.options.items()]
    shared = dict(given)
    disputed = {name for name, value in given if value != shared[name]}
    return {name: value for name, value in shared.items() if name not in disputed}
