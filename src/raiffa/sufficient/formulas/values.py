"""The typed values of formulas, and the reading of a stored column as one."""

import re
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from typing import NamedTuple

from raiffa.errors import DataError, InputError
from raiffa.sufficient.expressions import Expression
from raiffa.sufficient.formulas.checks import Fault
from raiffa.sufficient.formulas.sources import NUMERIC, TEXTUAL, Stored
from raiffa.sufficient.rows import NUMBER_PATTERN, not_numbers, rule_error
from raiffa.sufficient.schema import DataType
from raiffa.sufficient.times import pattern_of


class Type(Enum):
    """What a formula gives. Dates, times and durations are held as microseconds."""

    NUMBER = "a number"
    FLAG = "true or false"
    TEXT = "text"
    DATE = "a date"
    TIME = "a time"
    DURATION = "a duration"


TIMES = (Type.DATE, Type.TIME)

NATURAL_TYPES = {
    DataType.INTEGER: Type.NUMBER,
    DataType.FLOAT: Type.NUMBER,
    DataType.BOOLEAN: Type.FLAG,
    DataType.DATE: Type.DATE,
    DataType.TIMESTAMP: Type.TIME,
    DataType.ZONED: Type.TIME,
    DataType.DURATION: Type.DURATION,
}
_CONVERSIONS = {
    DataType.DATE: "from_date",
    DataType.TIMESTAMP: "from_timestamp",
    DataType.ZONED: "from_zoned",
}
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DATE_WITH_YEAR_LAST = re.compile(
    rf"(?i)\d\d?[/-]\d\d?[/-]\d\d|\d\d?\.\d\d?\.\d{{4}}|\d\d?[ -]{_MONTH}[ -]\d|{_MONTH}[ -]\d"
)


class Value(NamedTuple):
    """A formula's value in each row, and the faults that leave it without one.

    Attributes:
        raw: the value, which is null wherever there is a fault, so that no engine raises.
        may_be_nan: whether `raw` may be NaN. Arithmetic passes NaN on by itself, so it is turned
            into null only where the value is compared or stored, by `term`.
        is_whole: whether it is known to be a whole number, as a column of integers is.
    """

    raw: Expression
    faults: tuple[Fault, ...] = ()
    may_be_nan: bool = False
    is_whole: bool = False

    @property
    def term(self) -> Expression:
        """The value, with null for whatever is missing."""
        return self.raw.only_if(Expression("is_number", self.raw)) if self.may_be_nan else self.raw

    def restricted(
        self, holds: Callable[[Expression], Expression], label: str, requirement: str
    ) -> "Value":
        """This value, refused wherever it is present and `holds` fails."""
        term = self.term
        allowed = holds(term)
        fault = Fault(~allowed, term, partial(rule_error, label, requirement))
        return Value(term.only_if(allowed), (*self.faults, fault))

    def as_number(self) -> "Value":
        """A flag as 1 or 0."""
        return Value(Expression("to_number", self.raw), self.faults, is_whole=True)

    def as_flag(self, label: str) -> "Value":
        """A number as a flag. Codes such as 1 and 2 would all be true, so they are refused."""
        binary = self.restricted(
            lambda x: (x == 0.0) | (x == 1.0), label, "true or false (1 or 0), or be compared"
        )
        return Value(binary.raw == 1.0, binary.faults)


def constant(value: float | str) -> Value:
    """The same value in every row."""
    return Value(Expression("constant", value))


def read_number(stored: Stored, label: str) -> Value:
    """A column as doubles. A cell that holds text which is no number is a fault."""
    number, text = Expression("to_number", stored.term), stored.stray
    if stored.type in TEXTUAL:
        is_number = Expression("matches", stored.term, NUMBER_PATTERN)
        number, text = (
            Expression("to_number", stored.term.only_if(is_number)),
            stored.term.only_if(~is_number),
        )
    elif stored.type not in NUMERIC:
        advice = ": use days(...) or hours(...)" * (stored.type is not DataType.NESTED)
        raise DataError(f"{label} must hold numbers, but holds {stored.type.value}{advice}")
    may_be_nan = stored.type not in (DataType.INTEGER, DataType.BOOLEAN)
    if (complaint := stored.complaint) is not None:
        fault = Fault(~complaint.is_null(), complaint, lambda _, message: DataError(message))
        return Value(number, (fault,), may_be_nan)
    if text is None:
        return Value(number, (), may_be_nan, is_whole=not may_be_nan)
    # Among numbers, a blank is missing.
    is_stray = Expression("trim", text) != ""
    fault = Fault(is_stray, text, lambda _, example: not_numbers(label, example))
    return Value(number.only_if(text.is_null()), (fault,), may_be_nan)


def read_text(stored: Stored, label: str) -> Value:
    """A column as text. Engines write whole numbers alike, but not other values."""
    if stored.type is DataType.TEXT:
        return Value(stored.term)
    if stored.type not in (DataType.INTEGER, DataType.OTHER):
        raise DataError(f"{label} holds {stored.type.value}, which cannot be compared with text")
    return Value(Expression("to_text", stored.term))


def read_time(stored: Stored, label: str, time_format: str | None = None) -> Value:
    """A column as times. A format applies only to text, or to whole numbers such as 20240131."""
    if stored.type in _CONVERSIONS:
        return Value(Expression(_CONVERSIONS[stored.type], stored.term))
    if stored.type not in (*TEXTUAL, DataType.INTEGER):
        raise DataError(f"{label} must hold times, but holds {stored.type.value}")
    return parse_time(read_text(stored, label), label, time_format)


def parse_time(text: Value, label: str, time_format: str | None = None) -> Value:
    """Text as times, in ISO 8601 unless there is a format."""
    if time_format is None:
        time = Expression("from_iso", text.raw)
        requirement = "a time such as 2024-01-31 or 2024-01-31 18:30"
        advice = "; give any other spelling a format, as in date(t, '%d/%m/%Y')"
    else:
        fitting = text.raw.only_if(Expression("matches", text.raw, pattern_of(time_format)))
        time = Expression("from_format", fitting, time_format)
        requirement, advice = f"a time of the form {time_format}", ""
    error = partial(rule_error, label, requirement, advice=advice)
    return Value(time, (*text.faults, Fault(time.is_null() & ~text.raw.is_null(), text.raw, error)))


def sorting_like(text: Value, label: str, literal: str) -> Value:
    """Text that is ordered against a literal, refused where the alphabet gives the wrong order.

    It puts '3/10/2026' before '3/5/2026', and '5.10' before '5.9'. The first part in which a row
    differs from the literal decides, so that part must have as many digits in both.
    """
    if _DATE_WITH_YEAR_LAST.match(literal):
        raise InputError(
            f"{literal!r} would be ordered as text, not as a date: write it as '2024-01-31', and "
            "give a column that is spelled otherwise its format, as in date(t, '%d/%m/%Y')"
        )
    if not re.fullmatch(r"[0-9]+([-./:][0-9]+)*", literal):
        return text
    is_unlike = Expression("matches", text.raw, "|".join(_unlike_parts(literal)))
    advice = ". Write a number without quotes, or list the values to keep with in (...)"
    requirement = f"as long in each part as {literal!r}, to be ordered against it as text"
    fault = Fault(is_unlike, text.raw, partial(rule_error, label, requirement, advice=advice))
    return Value(text.raw.only_if(~is_unlike), (*text.faults, fault))


def _unlike_parts(literal: str) -> Iterator[str]:
    """Patterns of text that is the literal up to some part, and has that part in another form."""
    for part in re.finditer("([^0-9]?)([0-9]+)", literal):
        start = "".join(f"[{each}]" for each in literal[: part.start()])
        mark, width = part[1] and f"[{part[1]}]", len(part[2])
        yield f"{start}{mark}[0-9]{{{width + 1}}}.*"
        if width > 1:
            yield f"{start}{mark}[0-9]{{1,{width - 1}}}([^0-9].*)?"
        if mark:
            yield f"{start}([^0-9{part[1]}]|{mark}[^0-9]).*"


def read_duration(stored: Stored, label: str) -> Value:
    """A column as durations."""
    if stored.type is not DataType.DURATION:
        raise DataError(
            f"{label} must hold durations, but holds {stored.type.value}: for the time between "
            "two, write days(start, end)"
        )
    return Value(Expression("from_duration", stored.term))
