"""Expressions as SQL text, for the engines that take it."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from raiffa.sufficient.engines.base import Function, Table
from raiffa.sufficient.expressions import Expression, Operand, Reference, transform
from raiffa.sufficient.terms import is_constant


class SqlTable(Table):
    """A table whose engine states a template for each operation, and how to write a string."""

    templates: ClassVar[Mapping[str, str]] = {
        "add": "({} + {})",
        "subtract": "({} - {})",
        "multiply": "({} * {})",
        "divide": "({} / {})",
        "power": "pow({}, {})",
        "negate": "(- {})",
        "equal": "({} = {})",
        "unequal": "({} != {})",
        "less": "({} < {})",
        "at_most": "({} <= {})",
        "and": "({} AND {})",
        "or": "({} OR {})",
        "not": "(NOT {})",
        "is_null": "({} IS NULL)",
        "where": "CASE WHEN {} THEN {} ELSE {} END",
        "coalesce": "coalesce({}, {})",
        "log": "ln({})",
        **{name: name + "({})" for name in ("abs", "cos", "exp", "floor", "sin", "sqrt", "trim")},
        "constant": "{}",
        "to_number": "CAST({} AS DOUBLE)",
        "to_text": "CAST({} AS STRING)",
        "lower": "lower({})",
        "without_spaces": "replace({}, ' ', '')",
    }

    @staticmethod
    @abstractmethod
    def _string(text: str) -> str:
        """A constant whose value is `text`, whatever characters that holds."""

    @staticmethod
    def _double(value: float) -> str:
        return f"CAST('{value!r}' AS DOUBLE)"

    def _select_list(self, terms: Mapping[str, Operand]) -> list[str]:
        def write(node: Expression, operands: list[str]) -> str:
            return self.templates[node.operation].format(*operands)

        return [f"{sql} AS {name}" for name, sql in transform(terms, self._leaf, write).items()]

    def _leaf(self, term: Operand) -> str:
        if isinstance(term, Reference):
            return term.name
        if isinstance(term, str):
            return self._string(term)
        if isinstance(term, bool):
            return str(term)
        return self._double(float(term)) if is_constant(term) else "NULL"


def aggregate_list(totals: Mapping[str, Function]) -> list[str]:
    """The number of `rows`, and the total of each named column."""
    names = {"compensated": "fsum", "mean": "avg", "var": "var_pop"}
    wanted = [f"{names.get(how, how)}({name}) AS {name}" for name, how in totals.items()]
    return ["count(*) AS rows", *wanted]
