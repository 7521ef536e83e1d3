"""Formulas over rows that are first rolled up, to one for each unit in each group."""

import ast

from raiffa.errors import DataError
from raiffa.sufficient.engines.base import Function, Total
from raiffa.sufficient.expressions import Expression, Reference
from raiffa.sufficient.formulas.checks import Fault
from raiffa.sufficient.formulas.compiler import Compiler
from raiffa.sufficient.formulas.values import Type, Value


class UnitCompiler(Compiler):
    """Compiles formulas of a unit's totals. `rows` compiles what is inside each aggregate.

    Attributes:
        totals: the totals that the roll-up must compute, besides its number of `rows`.
        row_faults: the faults of the rows that go into them.
    """

    def __init__(self, rows: Compiler) -> None:
        super().__init__(rows.source)
        self._rows = rows
        self._aggregates: dict[tuple[str, str, Type], Value] = {}
        self.totals: dict[str, Total] = {}
        self.row_faults: list[Fault] = []

    def _read(self, name: str, wanted: Type, time_format: str | None) -> Value:
        if wanted is Type.FLAG:
            return super()._read(name, wanted, time_format)
        return self._constant_within_unit(self._rows.column(name, wanted, time_format), name)

    def _text_cell(self, name: str) -> Value:
        return self._constant_within_unit(self._rows._text_cell(name), name)

    def _origin(self, which: str) -> Value:
        return self._constant_within_unit(self._rows._origin(which), f"{which}()")

    def _aggregate(self, name: str, arguments: list[ast.expr], wanted: Type) -> Value:
        if name == "count":
            return Value(Expression("to_number", Reference("rows")), is_whole=True)
        key = name, ast.dump(arguments[0]), wanted
        if key not in self._aggregates:
            self._aggregates[key] = self._over_rows(name, arguments[0], wanted)
        return self._aggregates[key]

    def _over_rows(self, name: str, argument: ast.expr, wanted: Type) -> Value:
        """An aggregate of a unit's rows. Of flags, `min` is true if all are, the rest if any is."""
        if name == "only":
            return self._only(argument, wanted)
        if wanted is Type.FLAG:
            flags = self._rows.value(argument, Type.FLAG).as_number()
            is_true = self._total("min" if name == "min" else "max", flags) == 1.0
            return Value(is_true.otherwise(False) if name == "any" else is_true)
        value = self._rows.value(argument, wanted)
        if name == "sum":
            total = self._total("sum", value).otherwise(0.0)
            return Value(total, may_be_nan=not value.is_whole, is_whole=value.is_whole)
        if name == "mean":
            return Value(self._total("mean", value), may_be_nan=True)
        return Value(self._total("min" if name == "min" else "max", value))

    def _only(self, argument: ast.expr, wanted: Type) -> Value:
        """The value of a unit that has just one, passing over blanks. With several, it has none."""
        if wanted is Type.FLAG:
            return self._only(argument, Type.NUMBER).as_flag(self._label(argument))
        value = self._rows._cell(argument, wanted)
        least, greatest = self._total("min", value), self._total("max", value)
        return Value(least.only_if(least == greatest))

    def _constant_within_unit(self, value: Value, name: str) -> Value:
        """The one value that a unit's rows have, passing over those that have none."""

        def error(units: int, example: object) -> DataError:
            return DataError(
                f"{name!r} must be constant within a unit, but varies in {units:,} of them: say "
                f"how to roll it up, as in sum({name}), max({name}) or any({name} == ...)"
            )

        value = Value(value.term, value.faults)
        least, greatest = self._total("min", value), self._total("max", value)
        return Value(least.only_if(least == greatest), (Fault(least != greatest, least, error),))

    def _total(self, function: Function, value: Value) -> Expression:
        """Add a total to the roll-up, and give its column there."""
        name = f"rolled{len(self.totals)}"
        self.totals[name] = Total(function, value.term)
        self.row_faults += value.faults
        return Reference(name)
