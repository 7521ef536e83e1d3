"""What a row holds, the rules that it must keep, and how a model declares its statistics."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from raiffa.errors import DataError, InputError
from raiffa.sufficient.kinds import Count, RoughSum, Statistic
from raiffa.sufficient.statistics import Statistics
from raiffa.sufficient.terms import (
    Condition,
    Factors,
    Term,
    indicator,
    is_count,
    is_finite,
    is_flag,
    where,
)

# The column that the rule is about, what its values must be, and the condition that they meet.
Rule: TypeAlias = tuple[Term, str, Condition]


class Row:
    """The terms of one row, or of all rows at once. What the user left out has its default."""

    x: Term
    trials: Term
    standard_error: Term
    predictors: tuple[Term, ...]
    exposure: Term = 1.0
    censored: Term = 0.0
    events: Term = 1.0
    upper: Term = math.inf
    entry: Term = -math.inf
    weights: Term = 1.0
    # A row given as `Moments` stands for `size` observations, whose mean is `x`.
    size: Term = 1.0
    sd: Term = 0.0

    def __init__(self, terms: Mapping[str, Term | tuple[Term, ...]]) -> None:
        self.__dict__ = {**terms}

    def has(self, role: str) -> bool:
        """Whether the user gave this term."""
        return role in self.__dict__

    @property
    def vector(self) -> tuple[Term, ...]:
        """`x`, for a model whose values have several columns."""
        columns: tuple[Term, ...] = vars(self)["x"]
        return columns

    @property
    def observed(self) -> Term:
        """1 for an exact value and 0 for a censored row, whichever way the user coded it."""
        if self.has("upper"):
            return indicator(self.upper == self.x)
        return 1.0 - self.censored if self.has("censored") else self.events

    @property
    def upper_bound(self) -> Term:
        """The most that the value can be: x if it is exact, and infinite if there is no limit."""
        if self.has("upper"):
            return where(is_finite(self.upper), self.upper, math.inf)
        return where(self.observed > 0, self.x, math.inf)

    @property
    def weight(self) -> Term:
        """How many observations the row counts for."""
        return self.weights * self.size if self.has("size") else self.weights

    @property
    def variance(self) -> Term:
        """The mean squared deviation from `x` of the observations that the row stands for."""
        if not self.has("sd"):
            return 0.0
        return where(self.size > 1, self.sd * self.sd * (1.0 - 1.0 / self.size), 0.0)

    def squared(self, term: Term) -> Term:
        """The mean square of a term that is `x` plus a constant, over the row's observations."""
        return term * term + self.variance if self.has("sd") else term * term

    def square(self, term: Term) -> Term | Factors:
        """`squared` for `Products`: as two factors if it can be, which arrays sum faster."""
        return self.squared(term) if self.has("sd") else (term, term)


class Declaration(Protocol):
    """What a model tells the engines."""

    def rules(self, row: Row) -> Iterable[Rule]: ...

    def statistics(self, row: Row) -> dict[str, Statistic]: ...

    def log_base(self, row: Row) -> Term: ...


class Column(NamedTuple):
    """One input: its role in a `Row`, its name in messages, and its values or their column."""

    role: str
    label: str
    values: object
    is_one_of_several: bool = False

    @property
    def may_be_missing(self) -> bool:
        """Warehouses give no sd for a single observation, and a survivor has no upper bound."""
        return self.role in ("sd", "upper")


# Text that counts as a number. Python and some engines would also take 2020_01, or 1d.
NUMBER_PATTERN = (
    "[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?|[iI]nf(inity)?|INF|[nN][aA][nN])"
)
# A number as a spreadsheet shows it, such as $1,200 or 5%.
_AMOUNT = "[-+$€£¥ ]*[0-9][0-9., ]*[%$€£¥]?"
_YES_FOR_NO = {"no": "yes", "n": "y", "false": "true", "f": "t"}
COUNT = "a whole number, 0 or more"
FLAG = "true or false (1 or 0)"

_ONE_ROW: dict[str, Statistic] = {"n": Count(1.0), "n_missing": Count(0.0)}

ROLE_RULES: dict[str, tuple[str, Callable[[Term], Condition]]] = {
    "trials": (COUNT, is_count),
    "exposure": ("0 or more", lambda term: term >= 0),
    "standard_error": ("more than 0", lambda term: term > 0),
    "censored": (FLAG, is_flag),
    "events": (FLAG, is_flag),
    "weights": ("0 or more", lambda term: term >= 0),
    "size": ("0 or more", lambda term: term >= 0),
}


def assemble(columns: Sequence[Column], terms: Sequence[Term]) -> Row:
    """The row in which each column's role is played by its term."""
    single: dict[str, Term] = {}
    several: dict[str, tuple[Term, ...]] = {}
    for column, term in zip(columns, terms, strict=True):
        if column.is_one_of_several:
            several[column.role] = (*several.get(column.role, ()), term)
        else:
            single[column.role] = term
    return Row({**single, **several})


def rules_of(declaration: Declaration, row: Row) -> Iterator[Rule]:
    """The rules of each role that the user filled, then those of the model."""
    given = vars(row)
    for role, term in given.items():
        if role in ROLE_RULES:
            requirement, holds = ROLE_RULES[role]
            yield term, requirement, holds(term)
    if "upper" in given:
        requirement = "at least the row's value (as upper=), or missing"
        yield row.upper, requirement, _not_below(row.upper, row.x)
    if "entry" in given:
        yield row.entry, "at most the row's value (as entry=)", row.entry <= row.x
    yield from declaration.rules(row)


def _not_below(term: Term, least: Term) -> Condition:
    """True also where the term is missing."""
    return where(term < least, 0.0, 1.0) > 0


def finiteness_rule(row: Row, term: Term) -> Rule:
    """The rule that an input is finite. Beside `upper`, a value of −inf is censored on the left."""
    if row.has("upper") and term is row.x:
        return term, "finite, or -inf", is_finite(term) | (term == -math.inf)
    return term, "finite", is_finite(term)


def declared(declaration: Declaration, row: Row) -> dict[str, Statistic]:
    """The model's statistics, with those that every fit has. A model may state its own `n`."""
    own = declaration.statistics(row)
    for name, kind in own.items():
        if not isinstance(kind, Statistic):
            raise InputError(f"the statistic {name!r} needs a kind, such as Sum(...) or Count(...)")
    return {**_ONE_ROW, **own, "log_base": RoughSum(declaration.log_base(row))}


def rule_error(
    label: str, requirement: str, rows: int, example: object, advice: str = ""
) -> DataError:
    """The error for `rows` rows that break a rule."""
    is_missing = example is None or example != example
    shown = "missing" if is_missing else f"{example!r:.80}".removesuffix(".0")
    if rows == 1:
        count = f"1 row is not: it is {shown}"
    else:
        count = f"{rows:,} rows are not: one is {shown}"
    return DataError(f"{label} must be {requirement}, but {count}{advice}")


def not_numbers(label: str, example: object) -> DataError:
    """The error for a column of another type."""
    advice = ""
    if isinstance(example, str) and re.fullmatch(_AMOUNT, example):
        advice = ": convert the column, or give the path of its file, where such numbers are read"
    elif "predictor" in label:
        advice = ": a category needs an indicator, such as \"region == 'US'\""
    elif isinstance(example, str) and (name := re.fullmatch(r"column '(\w+)'", label)):
        # To suggest the example itself would invert a column of yes and no.
        wanted = _YES_FOR_NO.get(example.lower().strip())
        test = f"lower({name[1]}) == {wanted!r}" if wanted else f"{name[1]} == {example!r:.80}"
        advice = f'. If it is a label, compare it, as in "{test}"'
    return DataError(f"{label} must hold numbers, but holds {example!r:.80}{advice}")


def nested_key(name: str) -> InputError:
    """The error for a key of lists or structures."""
    return InputError(f"the key {name!r} has several values in a row: give each as a key")


def within_range(statistics: Statistics, *merged: Statistics) -> Statistics:
    """The statistics, unless one has overflowed.

    If they come from others that were `merged`, a statistic that one of those lacks may be NaN.
    """
    for name, kind in statistics.kinds.items():
        if kind.overflows() and not any(name in each.lacking for each in merged):
            raise DataError(f"the statistic {name!r} overflows: give the data in other units")
    return statistics
