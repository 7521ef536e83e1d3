"""What a fit remembers of how its rows came."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, NamedTuple

from raiffa import tables
from raiffa.inference.inputs import is_path
from raiffa.likelihoods.base import CENSORING
from raiffa.sufficient import Moments


class Provenance(NamedTuple):
    """All that a fit knows of its rows besides their statistics.

    Attributes:
        columns: the `values` and companions that went with `data=`, for `update` to reuse.
        backend: the kind of frame that results are given in.
        censored: whether any rows came with censoring.
        discounted: whether any have been discounted.
        sources: what identifies the files that were read.
        repeatable: whether reading those `columns` of those files gives all the rows again.
    """

    columns: Mapping[str, Any] = {}
    backend: tables.Backend = "polars"
    censored: bool = False
    discounted: bool = False
    sources: tuple[Any, ...] = ()
    repeatable: bool = False

    def merge(self, other: "Provenance") -> "Provenance":
        return Provenance(
            self.columns or other.columns,
            self.backend,
            self.censored or other.censored,
            self.discounted or other.discounted,
            self.sources + other.sources,
            self.repeatable and other.repeatable and self.columns == other.columns,
        )

    def recall(self, values: Any, companions: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The values and companions of another table, with what is left out named as before."""
        replaced = CENSORING if companions.keys() & CENSORING else ()
        named = {role: name for role, name in self.columns.items() if role not in replaced}
        remembered = named.pop("values", None)
        return remembered if values is None else values, named | companions


PLAIN = Provenance()


def provenance_of(values: Any, companions: dict[str, Any], data: Any) -> Provenance:
    """The provenance of the rows that these arguments of `fit` give."""
    censored = companions.get("censored") is not None or companions.get("events") is not None
    if data is None:
        return Provenance(censored=True) if censored else PLAIN
    given = {role: v for role, v in {"values": values, **companions}.items() if v is not None}
    columns = {role: value for role, value in given.items() if _outlasts_the_table(value)}
    if not is_path(data):
        return Provenance(columns, tables.backend_of(data), censored)

    from raiffa.files.fingerprints import stamps

    sources = stamps(data)
    plain = isinstance(data, str | PathLike) and not isinstance(values, Moments)
    repeatable = bool(sources) and plain and len(columns) == len(given)
    return Provenance(columns, censored=censored, sources=sources, repeatable=repeatable)


def _outlasts_the_table(value: Any) -> bool:
    """Names of columns and constants hold for the next table too; arrays do not."""
    if isinstance(value, Moments):
        return all(map(_outlasts_the_table, value.given.values()))
    if isinstance(value, list | tuple):
        return all(isinstance(item, str) for item in value)
    return isinstance(value, str | int | float)
