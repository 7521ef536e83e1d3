"""All of a saved fit but its statistics, as JSON. docs/saved-fits.md lists the fields."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TypeVar

import numpy as np

import raiffa
from raiffa.errors import DataError, InputError
from raiffa.files.fingerprints import Fingerprint, from_entries, to_entries
from raiffa.files.sources import File, Option
from raiffa.inference import Fit
from raiffa.inference.inputs.provenance import ColumnSpec, Provenance, Reading, canonical_role
from raiffa.inference.inputs.request import no_rows
from raiffa.likelihoods import Binomial, Likelihood, Poisson
from raiffa.saving.vocabulary import exact_text, read_likelihood, read_prior
from raiffa.sufficient import Count, Maximum, Moments, RoughSum, Statistics, Sum
from raiffa.sufficient.accounting import RowCounts
from raiffa.sufficient.selection import Selection

_T = TypeVar("_T")

# What format 2 added, with the values that it has for a file of format 1.
_ADDED_IN_FORMAT_2: Mapping[str, object] = {
    "by": {},
    "where": None,
    "unit": [],
    "file_options": {},
    "decimal_marks": [],
    "rows_read": 0,
    "left_out": {},
    "lacking": [],
    "further_statistics": {},
}

# The kinds that a fit may keep beside its likelihood's own, such as a group's constant for a prior.
_FURTHER_KINDS = {kind.__name__: kind(kind.empty) for kind in (Count, Maximum, RoughSum, Sum)}


def describe(fit: Fit) -> dict[str, object]:
    """The metadata of `fit`."""
    prior, provenance = fit.stated_prior, fit.provenance
    columns, selection, options, decimal_marks = provenance.reading
    return {
        "version": raiffa.__version__,
        "likelihood": exact_text(
            fit.likelihood, partial(likelihood_in_form, companions=provenance.companions)
        ),
        "prior": None if prior is None else exact_text(prior, read_prior),
        "keys": fit.statistics.key_names,
        "pool": fit.pool,
        "columns": {role: _to_json(named) for role, named in columns.items()},
        "companions": sorted(provenance.companions),
        "by": dict(selection.by),
        "where": selection.where,
        "unit": selection.unit,
        "file_options": dict(options),
        "decimal_marks": sorted(decimal_marks),
        "rows_read": provenance.rows.read,
        "left_out": dict(provenance.rows.left_out),
        **({"warnings": provenance.rows.warnings} if provenance.rows.warnings else {}),
        **({"crossed": provenance.rows.crossed} if provenance.rows.crossed else {}),
        "discounted": provenance.discounted,
        "lacking": fit.statistics.lacking,
        "further_statistics": _further_statistics(fit),
        "sources": to_entries(provenance.sources),
    }


def _further_statistics(fit: Fit) -> dict[str, str]:
    declared, kinds = no_rows(fit.likelihood).kinds, fit.statistics.kinds
    further = {name: type(kind).__name__ for name, kind in kinds.items() if name not in declared}
    for name, kind in further.items():
        if kind not in _FURTHER_KINDS:
            raise InputError(f"{name!r} cannot be saved, since {fit.likelihood!r} does not keep it")
    return further


class Metadata:
    """The metadata of a file of either format. Each field's type is checked as it is read."""

    def __init__(self, fields: Mapping[str, object]) -> None:
        self._is_format_1 = fields.get("format") == 1
        self._fields = {**_ADDED_IN_FORMAT_2, **fields} if self._is_format_1 else fields

    @property
    def checksum(self) -> str:
        return self._value("crc32", str)

    @property
    def sources(self) -> tuple[Fingerprint, ...]:
        return from_entries(self.names("sources"))

    def likelihood(self) -> Likelihood:
        companions = () if self._is_format_1 else self.names("companions")
        return likelihood_in_form(self._value("likelihood", str), companions)

    def prior(self) -> object:
        text = self._text_or_null("prior")
        return None if text is None else read_prior(text)

    def empty_statistics(self, likelihood: Likelihood) -> Statistics:
        """The statistics of no rows, of the kinds that the file may hold."""
        further = self._mapping("further_statistics", str)
        if self._is_format_1 and isinstance(likelihood, Poisson | Binomial):
            further = {"pairs": RoughSum.__name__}
        for kind in set(further.values()) - _FURTHER_KINDS.keys():
            raise DataError(f"{kind!r:.60} is no kind of statistic")
        kinds = {name: _FURTHER_KINDS[kind] for name, kind in further.items()}
        return Statistics({**no_rows(likelihood).kinds, **kinds})

    def names(self, field: str) -> list[str]:
        """A field that is a list of text."""
        return [_checked(field, item, str) for item in self._value(field, list)]

    def provenance(self, likelihood: Likelihood, statistics: Statistics) -> Provenance:
        """What the fit remembered of the rows that gave its `statistics`."""
        columns = {r: _from_json(named) for r, named in self._mapping("columns", object).items()}
        where, unit = self._text_or_null("where"), tuple(self.names("unit"))
        options = {k: _option(k, v) for k, v in self._mapping("file_options", object).items()}
        selection = Selection(self._mapping("by", str), where, unit)
        # Rows that came from no file are known by the first saved fit that held them.
        itself = (Fingerprint(0, self.checksum),) if np.any(statistics["n"]) else ()
        warnings = tuple(self.names("warnings")) if "warnings" in self._fields else ()
        crossed = self._mapping("crossed", int) if "crossed" in self._fields else {}
        left_out = self._mapping("left_out", int)
        provenance = Provenance(
            reading=Reading(columns, selection, options, frozenset(self.names("decimal_marks"))),
            companions=frozenset(self._companions(likelihood, statistics, columns)),
            rows=RowCounts(self._value("rows_read", int), left_out, warnings, crossed),
            discounted=self._value("discounted", bool),
            fingerprints=self.sources or itself,
        )
        for role in provenance.companions - set(likelihood.companions):
            raise DataError(f"it claims the companion {role!r}, which {likelihood!r} does not take")
        return provenance

    def _companions(
        self, likelihood: Likelihood, statistics: Statistics, columns: Mapping[str, ColumnSpec]
    ) -> set[str]:
        """Format 1 did not list those given as arrays, but they show in the statistics."""
        if not self._is_format_1:
            return set(self.names("companions"))
        roles = {*likelihood.required_companions, *columns} - {"values", "weights"}
        if self._value("censored", bool) and "events" not in roles:
            roles.add("censored")
        if "exposure" in likelihood.companions and "exposure" in statistics:
            is_default = np.allclose(statistics["exposure"], statistics["n"], rtol=1e-9, atol=0)
            roles |= set() if is_default else {"exposure"}
        return roles

    def _value(self, field: str, kind: type[_T]) -> _T:
        return _checked(field, self._fields.get(field), kind)

    def _text_or_null(self, field: str) -> str | None:
        return None if self._fields.get(field, ...) is None else self._value(field, str)

    def _mapping(self, field: str, kind: type[_T]) -> dict[str, _T]:
        return {key: _checked(field, item, kind) for key, item in self._value(field, dict).items()}


def likelihood_in_form(text: str, companions: Iterable[str]) -> Likelihood:
    """The likelihood that `text` names, in the form that it takes for these companions."""
    likelihood = read_likelihood(text)
    roles = {canonical_role(role): role for role in sorted(companions)}.values()
    return likelihood.with_companions({*likelihood.required_companions, *roles})


def _checked(field: str, value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise DataError(f"its metadata lack a valid {field!r}")
    return value


def _option(name: str, value: object) -> Option:
    if name in File._fields[1:] and isinstance(value, str | int):
        return value
    if name == "missing" and isinstance(value, list):
        return [_checked("file_options", word, str) for word in value]
    raise DataError(f"{name}={value!r:.60} is no option of a file")


def _to_json(named: ColumnSpec) -> object:
    if isinstance(named, Moments):
        return named.given
    return {"formulas": named} if isinstance(named, dict) else named


def _from_json(value: object) -> ColumnSpec:
    match value:
        case str() | int() | float():
            return value
        case list():
            return [_checked("columns", name, str) for name in value]
        case {"formulas": dict(named)}:
            return {name: _checked("columns", text, str) for name, text in named.items()}
        case {"n": str() | int() | float() as n, "mean": str() | int() | float() as mean, **rest}:
            if isinstance(sd := rest.get("sd"), str | int | float | None):
                return Moments(n=n, mean=mean, sd=sd)
    raise DataError(f"{value!r:.60} names no column")
