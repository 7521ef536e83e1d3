"""The few things that a query does to a lazy table."""

import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, Self, TypeAlias, TypeVar

import polars as pl

from raiffa.sufficient import terms as functions
from raiffa.sufficient.expressions import Expression, Operand, Reference, in_stages, transform
from raiffa.sufficient.schema import DataType

Function: TypeAlias = Literal["count", "sum", "compensated", "mean", "min", "max", "var"]
Definitions: TypeAlias = Mapping[str, Callable[..., Operand]]

_Native = TypeVar("_Native")

# Multiplying by this splits a double into 24 high bits and the rest (Veltkamp).
_SPLITTER = 2.0**29 + 1


class Total(NamedTuple):
    """An aggregate of a term over a group's rows, passing over nulls. `var` divides by n."""

    function: Function
    term: Operand


def operators(kind: type[_Native]) -> dict[str, Callable[..., _Native]]:
    """The operations for which an engine's own `kind` of expression takes Python's operators."""
    return {
        "add": operator.add,
        "subtract": operator.sub,
        "multiply": operator.mul,
        "divide": operator.truediv,
        "negate": operator.neg,
        "equal": operator.eq,
        "unequal": operator.ne,
        "less": operator.lt,
        "at_most": operator.le,
        "and": operator.and_,
        "or": operator.or_,
        "not": operator.invert,
    }


def min_max_count(names: Iterable[str]) -> Iterator[tuple[str, Function, str]]:
    """The minimum, maximum and count of each column, as (result's name, function, column)."""
    functions: tuple[Function, ...] = "min", "max", "count"
    return ((f"{name}_{function}", function, name) for name in names for function in functions)


class Table(ABC):
    """A lazy table. After `renamed`, its columns have plain names of our own choosing.

    Attributes:
        definitions: the operations that the engine lacks, written in terms of others.
        is_local: whether the rows are on this machine, so that it has `filter` and
            `write_parquet`.
    """

    definitions: ClassVar[Definitions] = {
        "is_finite": lambda x: functions.absolute(x) <= sys.float_info.max,
        "log1p": functions.log1p_by_log,
        "log_gamma": functions.log_gamma_by_series,
        "log_choose": functions.log_choose_of_any_size,
    }
    is_local: ClassVar[bool] = False

    @abstractmethod
    def schema(self) -> list[tuple[str, DataType]]:
        """The name and the type of each column. Two may share a name."""

    @abstractmethod
    def renamed(self, positions: Mapping[str, int]) -> Self:
        """The columns at these positions, under these names, so that no user's name is in a query.

        With no positions, it may keep any columns.
        """

    @abstractmethod
    def head(self, rows: int) -> Self:
        """At most this many of the rows."""

    @abstractmethod
    def collect(self) -> pl.DataFrame:
        """Run the query, and bring its result here."""

    @abstractmethod
    def with_totals(self, keys: Sequence[str], totals: Mapping[str, Total]) -> Self:
        """Each row with the totals of its group, the null group included.

        An engine that reads the rows twice gives nulls to a row whose group was not there at first.
        """

    @abstractmethod
    def with_repeats(self, keys: Sequence[str], terms: Mapping[str, Operand]) -> Self:
        """Each row with the `min_max_count` of each term in its group, from one scan.

        The keys are expected to repeat seldom. A row that is alone in its group, or has a null key,
        may get nulls.
        """

    @abstractmethod
    def _project(self, terms: Mapping[str, Operand], *, keep: bool) -> Self:
        """A column for each term, after the present ones if `keep`."""

    @abstractmethod
    def _group(self, keys: Sequence[str], totals: Mapping[str, Function]) -> Self:
        """For each group, its number of `rows` and a total of each named column."""

    def select(self, kept: Sequence[str], terms: Mapping[str, Operand]) -> Self:
        """The columns `kept`, and one for each term."""
        return self._project(_named(kept) | self._expanded(terms), keep=False)

    def select_shared(self, kept: Sequence[str], terms: Mapping[str, Operand]) -> Self:
        """`select`, with whatever is used twice computed once.

        That part is then computed on every row, so it must not need a `where` around it.
        """
        stages, last = in_stages(self._expanded(terms))
        for stage in stages:
            self = self._project(stage, keep=True)
        return self._project(_named(kept) | last, keep=False)

    def aggregate(self, keys: Sequence[str], totals: Mapping[str, Total]) -> Self:
        """For each group, its keys, its number of `rows` and the totals."""
        terms = {name: total.term for name, total in totals.items()}
        is_ready = all(isinstance(t, Reference) and t.name == name for name, t in terms.items())
        columns = self if is_ready else self.select(keys, terms)
        how = {name: total.function for name, total in totals.items()}
        group = columns._group_compensated if "compensated" in how.values() else columns._group
        return group(keys, how)

    def stray_text(self, number: Reference) -> Expression | None:
        """On an engine that lets a column of numbers hold text: that text, and null elsewhere."""
        return None

    def filter(self, condition: Expression) -> Self:
        """The rows of a local table in which `condition` is true."""
        raise NotImplementedError

    def write_parquet(self, folder: Path, rows_at_once: int) -> None:
        """Copy the rows of a local table into uncompressed files, in any order."""
        raise NotImplementedError

    def _group_compensated(self, keys: Sequence[str], totals: Mapping[str, Function]) -> Self:
        """`_group`, with each compensated sum taken as two plain ones.

        The high bits of the values add up exactly, and the rest are too small for their rounding
        to matter.
        """
        split = [name for name, function in totals.items() if function == "compensated"]
        parts: dict[str, Operand] = {}
        for name in split:
            scaled = Reference(name) * _SPLITTER
            parts[name] = high = scaled - (scaled - Reference(name))
            parts[f"{name}_low"] = Reference(name) - high
        kept = [*keys, *(name for name in totals if name not in split)]
        sums: dict[str, Function] = dict.fromkeys(parts, "sum")
        groups = self.select(kept, parts)._group(keys, {**totals, **sums})
        whole = {name: Reference(name) + Reference(f"{name}_low") for name in split}
        return groups.select([*kept, "rows"], whole)

    def _expanded(self, terms: Mapping[str, Operand]) -> dict[str, Operand]:
        """The terms, with each operation that the engine lacks replaced by its definition."""

        def expand(node: Expression, operands: list[Operand]) -> Operand:
            if node.operation in self.definitions:
                return self._expanded({"": self.definitions[node.operation](*operands)})[""]
            same = all(new is old for new, old in zip(operands, node.operands, strict=True))
            return node if same else Expression(node.operation, *operands)

        return transform(terms, lambda term: term, expand)


def _named(names: Sequence[str]) -> dict[str, Operand]:
    return {name: Reference(name) for name in names}
