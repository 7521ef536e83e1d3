"""From the syntax tree of a formula to its value in each row. Nothing in it is ever evaluated.

Types flow downward: each operation asks for its operands as numbers, flags, text or times, and a
column is read as whichever is asked for. That lets one formula serve typed tables and text files.
"""

import ast
import operator
import sys
from collections.abc import Callable, Sequence
from functools import partial
from math import log

from raiffa.errors import InputError, unknown
from raiffa.sufficient import times
from raiffa.sufficient.expressions import Expression
from raiffa.sufficient.formulas import values
from raiffa.sufficient.formulas.checks import Fault, TextMatch
from raiffa.sufficient.formulas.sources import Source, Use
from raiffa.sufficient.formulas.values import NATURAL_TYPES, TIMES, Type, Value, constant
from raiffa.sufficient.schema import DataType
from raiffa.sufficient.terms import folded
from raiffa.text.syntax import not_allowed, quote

# The fewest and the most arguments of each function, and what it gives if that is fixed.
FUNCTIONS: dict[str, tuple[int, int, Type | None]] = {
    **dict.fromkeys(("log", "exp", "sqrt", "abs", "floor", "round", "year"), (1, 1, Type.NUMBER)),
    **dict.fromkeys(("min", "max"), (1, 2, None)),
    **dict.fromkeys(("lower", "trim"), (1, 1, Type.TEXT)),
    "fill": (2, 2, None),
    "missing": (1, 1, Type.FLAG),
    "date": (1, 2, Type.DATE),
    **dict.fromkeys(("week", "month"), (1, 1, Type.DATE)),
    **dict.fromkeys(("days", "hours"), (1, 2, Type.NUMBER)),
    **dict.fromkeys(("file", "sheet"), (0, 0, Type.TEXT)),
    **dict.fromkeys(("sum", "mean"), (1, 1, Type.NUMBER)),
    "any": (1, 1, Type.FLAG),
    "only": (1, 1, None),
    "count": (0, 0, Type.NUMBER),
}
# What to say of the functions that are expected from SQL and spreadsheets.
_INSTEAD_OF = {
    **dict.fromkeys(("avg", "average"), "write mean"),
    "ln": "write log, which is the natural logarithm",
    **dict.fromkeys(("median", "quantile", "percentile"), "no quantile of a unit's rows is kept"),
}

_Binary = Callable[[Expression, Expression], Expression]
_ARITHMETIC: dict[type[ast.operator], _Binary] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_ORDERINGS: dict[type[ast.cmpop], _Binary] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_LARGEST_EXPONENT = log(sys.float_info.max)
# For each function that takes only some numbers: the condition, and its words in an error.
_DOMAINS: dict[str, tuple[Callable[[Expression], Expression], str]] = {
    "log": (lambda x: x > 0.0, "more than 0"),
    "sqrt": (lambda x: x >= 0.0, "0 or more"),
    "exp": (lambda x: x <= _LARGEST_EXPONENT, f"at most {_LARGEST_EXPONENT:.0f}"),
}
_UNITS = {"days": times.DAY, "hours": times.HOUR}
# The most nodes in one value. PostgreSQL and SQLite write out each use of a shared part.
_LARGEST_TREE = 200_000


def is_aggregate(node: ast.AST) -> bool:
    """Whether this is a call that runs over the rows of a unit."""
    match node:
        case ast.Call(ast.Name("sum" | "mean" | "any" | "only" | "count")):
            return True
        case ast.Call(ast.Name("min" | "max"), [_]):
            return True
    return False


class Compiler:
    """Compiles formulas of the columns of one source.

    Attributes:
        matches: each comparison with a text literal that has been compiled.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.matches: list[TextMatch] = []
        self._columns: dict[tuple[str, Type, str | None], Value] = {}

    def value(self, node: ast.expr, wanted: Type) -> Value:
        """The formula's value, as the type that is wanted."""
        found = self.type_of(node)
        if wanted is Type.FLAG and found is not Type.FLAG:
            return self.value(node, Type.NUMBER).as_flag(self._label(node))
        match node:
            case ast.Name(name) if self._is_column(name):
                return self.column(name, wanted)
            case ast.Constant(str(text)) if wanted is Type.TEXT:
                return constant(text)
        if wanted is Type.NUMBER and found is Type.FLAG:
            return self.value(node, Type.FLAG).as_number()
        if self._takes_any_type(node) or wanted is found or (wanted in TIMES and found in TIMES):
            value = self._compute(node, wanted)
        elif wanted in TIMES and found is Type.TEXT and not isinstance(node, ast.Constant):
            value = values.parse_time(self._compute(node, Type.TEXT), quote(node))
        else:
            raise _type_error(node, found, wanted)
        if value.raw.size + sum(fault.condition.size for fault in value.faults) > _LARGEST_TREE:
            raise InputError("it nests too many functions and conditions")
        return value

    def type_of(self, node: ast.expr) -> Type:
        """What the formula gives, if nothing else is asked of it."""
        match node:
            case ast.Constant(bool()) | ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return Type.FLAG
            case ast.Constant(str(text)):
                if times.read_time(text) is None:
                    return Type.TEXT
                return Type.TIME if ":" in text else Type.DATE
            case ast.Name(name) if self._is_column(name):
                held = self.source.type_of(name)
                return Type.TEXT if held is None else NATURAL_TYPES.get(held, Type.TEXT)
            case ast.Name():
                return Type.FLAG
            case ast.IfExp(_, chosen, other):
                return self._common_type([chosen, other], is_ordered=False)
            case ast.Call(ast.Name(name), arguments):
                result = _signature(name, node)
                return result or self._common_type(arguments, is_ordered=name in ("min", "max"))
        return Type.NUMBER

    def column(self, name: str, wanted: Type, time_format: str | None = None) -> Value:
        """A column as the type that is wanted. All formulas share one reading of it."""
        key = name, Type.TIME if wanted in TIMES else wanted, time_format
        if key not in self._columns:
            self._columns[key] = self._read(*key)
        return self._columns[key]

    def _read(self, name: str, wanted: Type, time_format: str | None) -> Value:
        label, read = f"column {name!r}", partial(self.source.read, name)
        match wanted:
            case Type.NUMBER:
                return values.read_number(read(Use.NUMBER), label)
            case Type.FLAG:
                return self.column(name, Type.NUMBER).as_flag(label)
            case Type.TEXT:
                return values.read_text(read(Use.TEXT), label)
            case Type.DURATION:
                return values.read_duration(read(Use.DURATION), label)
        return values.read_time(read(Use.CELL), label, time_format)

    def _compute(self, node: ast.expr, wanted: Type) -> Value:
        """The value of any node but a column or a text literal, whose type `value` has checked."""
        match node:
            case ast.Constant(bool(flag)):
                return constant(flag)
            case ast.Constant(int(number) | float(number)) if number <= sys.float_info.max:
                return constant(float(number))
            case ast.Constant(str(text)) if (time := times.read_time(text)) is not None:
                return constant(time)
            case ast.Name(name):
                return constant(name == "true")
            case ast.UnaryOp(ast.Not(), operand):
                return _apply(operator.invert, self.value(operand, Type.FLAG))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.value(operand, Type.NUMBER)
            case ast.UnaryOp(ast.USub(), operand):
                return _apply(operator.neg, self.value(operand, Type.NUMBER))
            case ast.BinOp(_, operation) if type(operation) in _ARITHMETIC:
                return self._arithmetic(node)
            case ast.BinOp(_, ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(ast.Invert()):
                raise InputError("write and, or and not, in place of &, | and ~")
            case ast.BoolOp(operation, operands):
                combine = operator.and_ if isinstance(operation, ast.And) else operator.or_
                return _logical(combine, [self.value(each, Type.FLAG) for each in operands])
            case ast.Compare(first, operations, rest):
                links = map(self._compare, [first, *rest], operations, rest)
                return _logical(operator.and_, list(links))
            case ast.IfExp(test, chosen, other):
                branches = self.value(chosen, wanted), self.value(other, wanted)
                return _choose(self.value(test, Type.FLAG), *branches)
            case ast.Call(ast.Name(name), arguments) if is_aggregate(node):
                return self._aggregate(name, arguments, wanted)
            case ast.Call(ast.Name(name), arguments):
                return self._call(node, name, arguments, wanted)
            case ast.Call(ast.Attribute() as attribute):
                raise not_allowed(attribute)
            case ast.Attribute() if self.source.type_of(quote(node)):
                raise InputError(f"write the column's name in backticks: `{quote(node)}`")
        raise not_allowed(node)

    def _arithmetic(self, node: ast.BinOp) -> Value:
        """A binary operation. Division by 0, and a power that does not exist, are faults."""
        left, right = (self.value(side, Type.NUMBER) for side in (node.left, node.right))
        literal = node.right.value if isinstance(node.right, ast.Constant) else None
        if isinstance(node.op, ast.Div) and not literal:
            label = f"the divisor in {quote(node)}"
            right = right.restricted(lambda x: x != 0.0, label, "other than 0")
        if isinstance(node.op, ast.Pow) and not isinstance(literal, int):
            # NaN to the power 0 would be 1.
            right = Value(power := right.term, right.faults)
            is_whole = Expression("floor", power) == power
            left = left.restricted(
                lambda x: (x > 0.0) | ((x == 0.0) & (power >= 0.0)) | ((x < 0.0) & is_whole),
                f"the base in {quote(node)}",
                "a number that has that power",
            )
        elif isinstance(node.op, ast.Pow) and not literal:
            left = Value(left.term, left.faults)
        return _apply(_ARITHMETIC[type(node.op)], left, right)._replace(may_be_nan=True)

    def _compare(self, left: ast.expr, operation: ast.cmpop, right: ast.expr) -> Value:
        """One link of a comparison. `==` and `!=` are `in` and `not in` with a single choice."""
        if type(operation) in _ORDERINGS:
            shared = self._comparable([left, right], is_ordered=True)
            a, b = self._ordered(left, right, shared), self._ordered(right, left, shared)
            return Value(_ORDERINGS[type(operation)](a.term, b.term), a.faults + b.faults)
        if isinstance(operation, ast.Is | ast.IsNot):
            raise InputError("write missing(x) to test for a missing value, and == to compare")
        if isinstance(operation, ast.Eq | ast.NotEq):
            subject, *choices = (right, left) if isinstance(left, ast.Constant) else (left, right)
        elif isinstance(right, ast.Tuple | ast.List | ast.Set) and right.elts:
            subject, choices = left, right.elts
        elif isinstance(right, ast.Constant):  # ('a') is no tuple, but is meant as one.
            subject, choices = left, [right]
        else:
            raise InputError("in needs values in brackets, as in site in ('a', 'b')")
        self._refuse_bare_words(subject, choices)
        shared = self._comparable([subject, *choices], is_ordered=False)
        value = self.value(subject, shared)
        term, others = value.term, [self.value(choice, shared) for choice in choices]
        if shared is Type.TEXT:
            literals = [each.value for each in choices if isinstance(each, ast.Constant)]
            self.matches += [TextMatch(term, self._label(subject), str(x)) for x in literals]
        is_among = _logical(operator.or_, [Value(term == x.term, x.faults) for x in others])
        is_negated = isinstance(operation, ast.NotEq | ast.NotIn)
        return Value(~is_among.raw if is_negated else is_among.raw, value.faults + is_among.faults)

    def _ordered(self, node: ast.expr, bound: ast.expr, shared: Type) -> Value:
        """One side of an inequality, whose other side is `bound`."""
        value = self.value(node, shared)
        if shared is Type.TEXT and isinstance(bound, ast.Constant):
            return values.sorting_like(value, self._label(node), str(bound.value))
        return value

    def _refuse_bare_words(self, subject: ast.expr, choices: Sequence[ast.expr]) -> None:
        """In `status == Dead`, the quotes are more likely to be missing than a column."""
        if isinstance(subject, ast.Name) and self.source.type_of(subject.id) is DataType.TEXT:
            for name in (choice.id for choice in choices if isinstance(choice, ast.Name)):
                if self._is_column(name) and self.source.type_of(name) is None:
                    advice = unknown("column", name, self.source.names)
                    raise InputError(f"text needs quotes, as in {name!r}; or else, {advice}")

    def _call(self, node: ast.Call, name: str, arguments: list[ast.expr], wanted: Type) -> Value:
        """A call of one of the `FUNCTIONS` that works on a single row."""
        match name, arguments:
            case "log" | "exp" | "sqrt" | "abs" | "floor", [x]:
                value = self.value(x, Type.NUMBER)
                if name in _DOMAINS:
                    holds, requirement = _DOMAINS[name]
                    value = value.restricted(holds, f"{quote(x)} in {quote(node)}", requirement)
                return _apply(partial(Expression, name), value)
            case "round", [x]:
                return _apply(lambda x: Expression("floor", x + 0.5), self.value(x, Type.NUMBER))
            case "lower" | "trim", [text]:
                return _apply(partial(Expression, name), self.value(text, Type.TEXT))
            case "min" | "max", [first, second]:
                if wanted is Type.FLAG:
                    return self._call(node, name, arguments, Type.NUMBER).as_flag(quote(node))
                one, two = self.value(first, wanted), self.value(second, wanted)
                a, b = one.term, two.term
                chosen = _choose(Value(a < b if name == "min" else a > b), Value(a), Value(b))
                return Value(chosen.raw, one.faults + two.faults)
            case "fill", [x, default]:
                value, other = self._cell(x, wanted), self.value(default, wanted)
                term = value.term
                excused = tuple(fault.within(term.is_null()) for fault in other.faults)
                return Value(term.otherwise(other.raw), value.faults + excused, other.may_be_nan)
            case "missing", [x]:
                value = self._cell(x, self.type_of(x))
                return Value(value.term.is_null(), value.faults)
            case "file" | "sheet", []:
                return self._origin(name)
            case "days" | "hours", [start, end]:
                elapsed = _apply(
                    operator.sub, self.value(end, Type.TIME), self.value(start, Type.TIME)
                )
                return _apply(lambda x: x / _UNITS[name], elapsed)
            case "days" | "hours", [duration]:
                return _apply(lambda x: x / _UNITS[name], self.value(duration, Type.DURATION))
            case "date", [text, ast.Constant(str(time_format))]:
                times.split_format(time_format)  # This refuses a format that is not valid.
                if isinstance(text, ast.Name):
                    value = self.column(text.id, Type.TIME, time_format)
                else:
                    value = values.parse_time(self.value(text, Type.TEXT), quote(text), time_format)
                # The time of day serves `days` and `hours`, but is no part of a key.
                return _apply(partial(_calendar, name), value) if wanted is Type.DATE else value
            case _, [time]:
                return _apply(partial(_calendar, name), self.value(time, Type.TIME))
        raise InputError("the format of a date is text in quotes, such as '%d/%m/%Y'")

    def _cell(self, node: ast.expr, wanted: Type) -> Value:
        """A value that is tested for being missing, as a blank or a word such as NA is."""
        if isinstance(node, ast.Name) and wanted is Type.TEXT:
            return self._text_cell(node.id)
        return self.value(node, wanted)

    def _text_cell(self, name: str) -> Value:
        return values.read_text(self.source.read(name, Use.CELL), f"column {name!r}")

    def _origin(self, which: str) -> Value:
        return Value(self.source.origin(which))

    def _aggregate(self, name: str, arguments: list[ast.expr], wanted: Type) -> Value:
        raise InputError(
            f"{name}(...) runs over the rows of a unit, so it needs unit=, and cannot stand in "
            "where=, in unit= or inside another such function"
        )

    def _comparable(self, nodes: Sequence[ast.expr], *, is_ordered: bool) -> Type:
        shared = self._common_type(nodes, is_ordered=is_ordered)
        return Type.NUMBER if shared is Type.FLAG else shared

    def _common_type(self, nodes: Sequence[ast.expr], *, is_ordered: bool) -> Type:
        """The one type in which these values are compared, or chosen among.

        A column can be read as several types, so a literal or a computed value decides. Columns of
        text that are ordered against each other are read as times.
        """
        types = [self.type_of(node) for node in nodes]
        of_non_columns = {
            kind for kind, node in zip(types, nodes, strict=True) if not isinstance(node, ast.Name)
        }
        if dated := [each for each in types if each in TIMES]:
            if all(isinstance(node, ast.Constant) for node in nodes[1:]) and Type.TEXT in types[1:]:
                # Among other words, as in batch in ('pilot', '2024-01-31'), a date is a word too.
                return types[0] if types[0] in TIMES else Type.TEXT
            return Type.DATE if set(dated) == {Type.DATE} else Type.TIME
        if Type.DURATION in types:
            return Type.DURATION
        if set(types) == {Type.TEXT}:
            has_literal = any(isinstance(node, ast.Constant) for node in nodes)
            return Type.TIME if is_ordered and not has_literal else Type.TEXT
        if Type.TEXT in of_non_columns:
            return Type.TEXT
        if Type.TEXT in types and not of_non_columns and not is_ordered:
            return Type.TEXT
        return Type.FLAG if set(types) == {Type.FLAG} else Type.NUMBER

    def _takes_any_type(self, node: ast.expr) -> bool:
        """Whether the node gives one of its operands, which can then be asked for the type."""
        match node:
            case ast.IfExp() | ast.Call(ast.Name("fill" | "min" | "max" | "only")):
                return True
        return False

    def _is_column(self, name: str) -> bool:
        return name not in ("true", "false") or self.source.type_of(name) is not None

    def _label(self, node: ast.expr) -> str:
        return f"column {node.id!r}" if isinstance(node, ast.Name) else quote(node)


def _type_error(node: ast.expr, found: Type, wanted: Type) -> InputError:
    advice = ""
    if found in TIMES:
        advice = ": for the time between two, write days(start, end)"
    elif wanted in TIMES:
        advice = ": write a time as '2024-01-31' or '2024-01-31 18:30'"
    return InputError(f"{quote(node)} is {found.value}, where {wanted.value} is needed{advice}")


def _signature(name: str, call: ast.Call) -> Type | None:
    """Check a call's arguments, and give the type of its result if that is fixed."""
    if name in _INSTEAD_OF:
        raise InputError(f"unknown function {name!r}: {_INSTEAD_OF[name]}")
    if name not in FUNCTIONS:
        raise InputError(unknown("function", name, FUNCTIONS))
    if call.keywords:
        raise InputError(f"{name} takes no named arguments: write == to compare")
    if name == "count" and call.args:
        raise InputError("count() counts a unit's rows, and sum(not missing(x)) its values of x")
    fewest, most, result = FUNCTIONS[name]
    if not fewest <= len(call.args) <= most:
        count = f"{fewest} or {most}" if fewest < most else str(most)
        raise InputError(f"{name} takes {count} argument{'s' * (count != '1')}")
    return result


def _apply(function: Callable[..., Expression], *operands: Value) -> Value:
    """A function that is missing wherever an operand is."""
    faults = tuple(fault for operand in operands for fault in operand.faults)
    result = function(*(operand.raw for operand in operands))
    return Value(result, faults, any(operand.may_be_nan for operand in operands))


def _logical(combine: _Binary, operands: Sequence[Value]) -> Value:
    """`and` or `or`, as in SQL. An operand's fault is excused where the others settle it."""
    if len(operands) == 1:
        return operands[0]
    result = folded(combine, [operand.raw for operand in operands])
    unsettled = result.is_null()
    return Value(result, tuple(f.within(unsettled) for each in operands for f in each.faults))


def _choose(test: Value, chosen: Value, other: Value) -> Value:
    """A missing test chooses nothing, and a fault in the branch not chosen is excused."""
    fails = ~test.raw
    faults: list[Fault] = [fault.within(test.raw) for fault in chosen.faults]
    faults += [fault.within(fails) for fault in other.faults]
    result = Expression("where", test.raw, chosen.raw, other.raw.only_if(fails))
    return Value(result, (*test.faults, *faults), chosen.may_be_nan or other.may_be_nan)


def _calendar(name: str, time: Expression) -> Expression:
    """The year of a time, or the start of its date, week or month."""
    days = Expression("floor", time / times.DAY)
    if name == "year":
        return Expression("year", days)
    if name == "month":
        days = days - Expression("day_of_month", days) + 1.0
    if name == "week":
        # Day 0 was a Thursday, three days after a Monday.
        days = 7.0 * Expression("floor", (days + 3.0) / 7.0) - 3.0
    return days * times.DAY
