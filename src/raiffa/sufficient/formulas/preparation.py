"""One query from a user's table to the keys and the numbers that a model reads.

Where counting rows costs nothing, as in Parquet and in memory, they are counted and then filtered.
Elsewhere a row that is left out stays in the query, so that the one scan counts it. It loses its
keys and its first input, and so joins the group of null keys as a missing row, from which it is
subtracted.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from operator import and_
from typing import NamedTuple

import polars as pl

from raiffa.errors import InputError, unknown
from raiffa.sufficient.accounting import FILTERED, NO_UNIT, RowCounts
from raiffa.sufficient.crossing import crossing_bits, with_crossings
from raiffa.sufficient.engines import Table, Total
from raiffa.sufficient.expressions import Expression, Operand, Reference
from raiffa.sufficient.formulas.checks import Checks, Fault, TextMatch, count_of
from raiffa.sufficient.formulas.compiler import Compiler, is_aggregate
from raiffa.sufficient.formulas.sources import TEXTUAL, Source, Stored, TableSource, Use
from raiffa.sufficient.formulas.units import UnitCompiler
from raiffa.sufficient.formulas.unmatched import other_spellings
from raiffa.sufficient.formulas.values import Type, Value, constant
from raiffa.sufficient.rows import Column, nested_key
from raiffa.sufficient.schema import DataType
from raiffa.sufficient.selection import Selection
from raiffa.sufficient.terms import folded, is_constant
from raiffa.text.formulas import MAX_LENGTH, formula_tree
from raiffa.text.syntax import reading

# The tally of the prepared rows that stand for no observation.
EXCLUDED = "excluded"


class Key(NamedTuple):
    """A key's name in results, and its type if a formula computed it."""

    name: str
    type: Type | None = None


class Prepared(NamedTuple):
    """The rows that a model reads.

    Attributes:
        table: a column for each of the `keys`, the `inputs` and the `tallies`.
        tallies: the columns whose sums over all rows the `account` needs.
        arms: the keys in which crossed units were looked for. If there are any, the last key
            holds their `crossing_bits`, and the column `{key}_share` their `Crossing.share`.
        size: how many rows there were, if they have been counted before a filter.
        whole: the inputs that are known to be whole numbers.
        find_warnings: a search of the first rows, for once the checks have passed.
    """

    table: Table
    keys: Mapping[str, Key]
    inputs: Mapping[str, Column]
    tallies: Sequence[str] = ()
    checks: Sequence[Checks] = ()
    arms: Sequence[str] = ()
    size: int | None = None
    whole: Collection[str] = ()
    find_warnings: Callable[[], Iterable[str]] = tuple

    def account(self, sums: Mapping[str, float]) -> RowCounts:
        """Refuse the rows, or account for them, given their number of `rows` and the tallies."""
        for checks in self.checks:
            checks.enforce(sums)
        has_units = "read" in sums
        scanned = sums["read" if has_units else "rows"]
        read = scanned if self.size is None else self.size
        filtered = read - scanned + sums.get("filtered" if has_units else EXCLUDED, 0)
        reasons = {FILTERED: filtered, NO_UNIT: sums.get("no_unit")}
        left_out = {reason: int(n) for reason, n in reasons.items() if n}
        crossed = {self.keys[a].name: round(n) for a in self.arms if (n := sums[f"{a}_crossed"])}
        return RowCounts(int(read), left_out, tuple(self.find_warnings()), crossed)

    def named_keys(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The keys of some rows of a result, with their own names and types."""
        return pl.DataFrame(
            [_restored(rows[alias], key.type).alias(key.name) for alias, key in self.keys.items()]
        )


class _Rows(NamedTuple):
    """A table, the rows of it to keep (None for all), and what remains to be checked there."""

    table: Table
    kept: Expression | None
    faults: list[Fault]
    matches: Sequence[TextMatch]


class _CompiledKey(NamedTuple):
    """A key's value, its type if a formula computed it, and whether it may be text."""

    value: Value
    type: Type | None
    may_be_text: bool


class Preparation:
    """The compiled formulas of one request. It reads columns from `source`, but no rows.

    Args:
        per_unit: the keys that are computed once for each unit, and so do not split its rows.
    """

    def __init__(
        self,
        source: Source,
        columns: Sequence[Column],
        selection: Selection,
        per_unit: Collection[str] = (),
    ) -> None:
        self.has_units = bool(selection.unit)
        self._source, self._per_unit = source, per_unit
        self._rows = Compiler(source)
        self._units = UnitCompiler(self._rows) if selection.unit else None
        final = self._units or self._rows
        self._filter = None
        if selection.where is not None:
            self._filter = self._compiled(selection.where, self._rows, Type.FLAG)
        self.filter_literals = [match.literal for match in self._rows.matches]

        self._inputs: dict[str, Column] = {}
        self._row_keys: dict[str, Value] = {}
        self._results: dict[str, Value] = {}
        self._input_matches: dict[str, Sequence[TextMatch]] = {}
        for i, column in enumerate(columns):
            earlier = len(self._rows.matches)
            self._inputs[f"input{i}"], self._results[f"input{i}"] = self._input(column, final)
            if matches := self._rows.matches[earlier:]:
                self._input_matches[str(column.values)] = matches

        self._keys: dict[str, Key] = {}
        self._text_keys: set[str] = set()
        for i, (name, text) in enumerate(selection.by.items()):
            is_of_unit = self._units is not None and (
                name in per_unit or any(map(is_aggregate, ast.walk(self._tree(text))))
            )
            key = self._key(text, final if is_of_unit else self._rows, name)
            (self._results if is_of_unit else self._row_keys)[f"group{i}"] = key.value
            self._keys[f"group{i}"] = Key(name, key.type)
            if key.may_be_text:
                self._text_keys.add(f"group{i}")
        self._unit = {
            f"unit{i}": self._key(text, self._rows, title=None).value
            for i, text in enumerate(selection.unit)
        }
        self.literals = [match.literal for match in (*self._rows.matches, *final.matches)]

    def prepared(self, arms: Collection[str] | None = None) -> Prepared:
        """The query: filter the rows, roll them up to units, flag crossed units, and select.

        Args:
            arms: the keys that may be compared, in which crossed units are looked for. By default,
                all but those `per_unit`.
        """
        rows, size = self._filtered()
        checks: list[Checks] = []
        tallies: dict[str, Operand] = {}
        results = self._row_keys | self._results
        if self._units is not None:
            rows, row_checks, tallies = self._rolled_up(rows, self._units)
            checks.append(row_checks)
            results |= {alias: Value(Reference(alias)) for alias in self._row_keys}

        table, kept, faults, matches = rows
        faults += _faults_within(kept, results.values())
        checks.append(Checks(table, faults, matches, "result"))
        tallies |= checks[-1].tallies()
        keys, shares = dict(self._keys), {}
        terms = {alias: v.term if alias in keys else v.raw for alias, v in results.items()}
        if labels := {alias: self._label(alias, terms[alias]) for alias in self._arms(arms)}:
            assert kept is not None
            table, crossings = with_crossings(table, list(self._unit), labels)
            # All the other keys' names, joined, make one that none of them has.
            keys["crossed"] = Key("+".join([*(k.name for k in keys.values()), ""]), Type.NUMBER)
            terms["crossed"] = crossing_bits(list(crossings.values()))
            for alias, (is_crossed, share) in crossings.items():
                shares[f"{alias}_share"] = share
                tallies[f"{alias}_crossed"] = Expression("where", is_crossed & kept, share, None)
        if kept is not None:
            tallies[EXCLUDED] = count_of(~kept)
            terms |= {alias: terms[alias].only_if(kept) for alias in (*keys, "input0")}
        table = table.select_shared([], terms | tallies | shares)
        whole = [alias for alias in self._inputs if results[alias].is_whole]
        return Prepared(
            table,
            keys,
            self._inputs,
            tallies=list(tallies),
            checks=checks,
            arms=list(labels),
            size=size,
            whole=whole,
            find_warnings=self._other_spellings,
        )

    def _other_spellings(self) -> Iterable[str]:
        """Warnings about the inputs' comparisons with text. A lazy table is spared the query."""
        if not self._input_matches or isinstance(self._source, TableSource):
            return ()
        kept = None if self._filter is None else self._filter.raw
        return other_spellings(self._source.table(), kept, self._input_matches)

    def _arms(self, names: Collection[str] | None) -> list[str]:
        """The aliases of the keys in which a unit can be crossed, for which it needs two rows."""
        if not (self._unit and self._row_keys):
            return []
        return [
            alias
            for alias, key in self._keys.items()
            if (key.name not in self._per_unit if names is None else key.name in names)
        ]

    def _label(self, alias: str, key: Expression) -> Expression:
        """The key, with null for blank text, which names no arm."""
        if alias not in self._text_keys:
            return key
        return key.only_if((Expression("trim", Expression("to_text", key)) != "").otherwise(True))

    def _filtered(self) -> tuple[_Rows, int | None]:
        """The source's rows with the filter, and their number if that has been counted."""
        table, condition, matches = self._source.table(), self._filter, self._rows.matches
        faults = [] if condition is None else list(condition.faults)
        if not self._source.is_columnar or (condition is None and not matches):
            kept = None if condition is None else condition.raw.otherwise(False)
            return _Rows(table, kept, faults, matches), None
        size = Checks(table, faults, matches, "row").enforce_now()
        if condition is not None:
            table = table.filter(condition.raw)
        return _Rows(table, kept=None, faults=[], matches=()), size

    def _rolled_up(
        self, rows: _Rows, units: UnitCompiler
    ) -> tuple[_Rows, Checks, dict[str, Operand]]:
        """A row for each unit in each group, the checks on the rows, and the tallies of those.

        The rows that a filter leaves out make one more row, whose unit is null.
        """
        table, passes, faults, matches = rows
        has_unit = _none_is_null(value.term for value in self._unit.values())
        kept = has_unit if passes is None else passes & has_unit
        faults += _faults_within(passes, self._unit.values())
        faults += _faults_within(kept, self._row_keys.values())
        faults += [fault.within(kept) for fault in units.row_faults]
        checks = Checks(table, faults, matches, "row")

        keys = {alias: value.term for alias, value in (self._row_keys | self._unit).items()}
        counts = checks.tallies()
        if passes is not None:
            counts["filtered"] = count_of(~passes)
            keys = {alias: term.only_if(passes) for alias, term in keys.items()}
        totals = units.totals | {name: Total("sum", term) for name, term in counts.items()}
        table = table.select_shared([], keys | {name: total.term for name, total in totals.items()})
        totals = {name: total._replace(term=Reference(name)) for name, total in totals.items()}

        read = Expression("to_number", Reference("rows"))
        is_unit = _none_is_null(map(Reference, self._unit))
        unfiltered = read if passes is None else read - Reference("filtered")
        tallies: dict[str, Operand] = {name: Reference(name) for name in counts}
        tallies |= {"read": read, "no_unit": unfiltered.only_if(~is_unit)}
        rolled = _Rows(table.aggregate(list(keys), totals), is_unit, [], units.matches)
        return rolled, checks, tallies

    def _input(self, column: Column, compiler: Compiler) -> tuple[Column, Value]:
        """An input, labelled by its formula if it has one, and its value in each row."""
        if is_constant(column.values):
            return column, constant(float(column.values))
        if not isinstance(column.values, str):
            if self._units is not None:
                raise InputError(f"with unit=, {column.label} must be a column or a formula")
            return column, Value(self._source.given(column.values, column.label))
        value = self._compiled(column.values, compiler, Type.NUMBER)
        is_column = isinstance(self._tree(column.values), ast.Name)
        return column if is_column else column._replace(label=repr(column.values)), value

    def _key(self, text: str, compiler: Compiler, title: str | None) -> _CompiledKey:
        """A key of the groups or, with no `title`, of the units. A column stays as stored."""
        tree = self._tree(text)
        if isinstance(tree, ast.Name) and compiler is self._rows:
            source, name = self._source, tree.id
            stored = source.read(name, Use.UNIT) if title is None else source.key(name, title)
            return _CompiledKey(_plain_key(stored, name), None, stored.type in TEXTUAL)
        with reading(text, MAX_LENGTH):
            kind = compiler.type_of(tree)
        value = self._compiled(text, compiler, Type.NUMBER if kind is Type.FLAG else kind)
        return _CompiledKey(value, kind, kind is Type.TEXT)

    def _compiled(self, text: str, compiler: Compiler, wanted: Type) -> Value:
        tree = self._tree(text)
        if isinstance(tree, ast.Name):
            return compiler.value(tree, wanted)
        with reading(text, MAX_LENGTH):
            return compiler.value(tree, wanted)

    def _tree(self, text: str) -> ast.expr:
        """Text that is a column's name is that column, however like a formula it looks."""
        if self._source.type_of(text) is not None:
            return ast.Name(text)
        try:
            with reading(text, MAX_LENGTH):
                tree = formula_tree(text)
        except InputError as error:
            if _is_like_a_name(text):
                return ast.Name(text)
            if "did you mean" in (nearest := unknown("column", text, self._source.names)):
                raise InputError(f"{nearest} As a formula, {error}") from None
            raise
        is_misspelt = isinstance(tree, ast.Attribute | ast.Constant) and _is_like_a_name(text)
        return ast.Name(text) if is_misspelt and not text[0].isdigit() else tree


def _is_like_a_name(text: str) -> bool:
    return bool(re.fullmatch(r"[\w .]*", text)) and not re.search(r" (and|or|if|not|IS) ", text)


def _none_is_null(terms: Iterable[Expression]) -> Expression:
    return folded(and_, [~term.is_null() for term in terms])


def _faults_within(rows: Expression | None, values: Iterable[Value]) -> list[Fault]:
    """The distinct faults of these values, excused outside `rows` if those are given."""
    faults = {id(fault): fault for value in values for fault in value.faults}.values()
    return [fault if rows is None else fault.within(rows) for fault in faults]


def _plain_key(stored: Stored, name: str) -> Value:
    """A column as a key, with null for NaN."""
    if stored.type is DataType.NESTED:
        raise nested_key(name)
    if stored.type is not DataType.FLOAT:
        return Value(stored.term)
    return Value(stored.term.only_if(Expression("is_number", Expression("to_number", stored.term))))


def _restored(key: pl.Series, kind: Type | None) -> pl.Series:
    """A computed key, from the doubles in which the query held it."""
    match kind:
        case Type.FLAG:
            return key.cast(pl.Boolean)
        case Type.NUMBER if ((key == key.floor()) & (key.abs() <= 2**53)).all():
            return key.cast(pl.Int64)
        case Type.DATE:
            return key.cast(pl.Int64).cast(pl.Datetime("us")).dt.date()
        case Type.TIME:
            return key.cast(pl.Int64).cast(pl.Datetime("us"))
        case Type.DURATION:
            return key.cast(pl.Int64).cast(pl.Duration("us"))
    return key
