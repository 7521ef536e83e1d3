"""How a file writes its numbers: worked out from examples, then enforced on every cell.

The first guess comes from a sample of the rows. A scan stops at the first number that the guess
does not cover, and the notation is then worked out again from examples of every kind in the files.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from raiffa.errors import DataError
from raiffa.files.cells import MISSING, SPACES, trimmed
from raiffa.files.sql import listed, literal

OTHER_MARK = {".": ",", ",": "."}
GIVE_DECIMAL = "give the decimal mark, with --decimal or File(path, decimal=...)"
CURRENCIES, PERCENT = "$€£¥₹₩₽₺₪", "%"

# The patterns are read by both Python and DuckDB, and meet trimmed cells in lower case.
WORD = "true|false|yes|no|t|f|y|n"
BINARY = "[01](?:[.,]0)?"
_AMBIGUOUS = "[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}"
GROUPING = " '’_\u00a0\u202f"
_SIGN, _GAP = "[-+−]?", "[ \u00a0\u202f]*"
_UNIT = f"[{CURRENCIES}{PERCENT}]"
# Nobody who writes these symbols first writes a price with a comma and three decimals.
_PRICE_IN_THOUSANDS = f"[-+−(]?[$£¥₹₩]{_GAP}[-+−(]?[1-9][0-9]{{0,2}},[0-9]{{3}}[)]?"


class Notation(NamedTuple):
    """How the numbers of a column are written.

    Attributes:
        decimal, thousands: the two marks, or "" for one that the column has not shown.
        words: whether the column holds yes and no, in place of numbers.
        unit: a currency's symbol, which any cell may have, or "%", which all but 0 must have.

    >>> Notation(decimal=",", thousands=".").read("1.234,5")
    1234.5
    >>> Notation(".", ",", unit="$").read("($1,200)"), Notation(".", unit="%").read("5.9%")
    (-1200.0, 0.059)
    """

    decimal: str = ""
    thousands: str = ""
    words: bool = False
    unit: str = ""

    @property
    def pattern(self) -> str:
        """A regular expression for the cells that are covered."""
        if self.words:
            return f"{WORD}|{BINARY}"
        digits = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{GROUPING}{self.thousands}][0-9]{{3}})+"
        if self.decimal:
            digits = f"(?:{digits})(?:[{self.decimal}][0-9]*)?|[{self.decimal}][0-9]+"
        plain = f"{_SIGN}(?:(?:{digits})(?:e[-+]?[0-9]+)?|inf|infinity)"
        if not self.unit:
            return plain
        if self.unit == PERCENT:
            return f"{_SIGN}(?:{digits}){_GAP}%|0"
        symbol = f"{_GAP}[{self.unit}]{_GAP}"
        amount = f"(?:{symbol})?(?:{digits})(?:{symbol})?"
        # Accountants write a negative amount in brackets, and 0 as a dash.
        accounting = f"(?:{symbol})?[(]{amount}[)]|{symbol}-|-{symbol}"
        return f"{plain}|{_SIGN}{amount}|{symbol}{_SIGN}(?:{digits})|{accounting}"

    def covers(self, cell: str) -> bool:
        """Whether `cell` is written in this notation."""
        return _compiled(self).fullmatch(cell.strip(SPACES).lower()) is not None

    def read(self, cell: str) -> float | None:
        """The value of a cell, or None unless it is a number in this notation."""
        is_plain = cell.removeprefix("-").replace(".", "", 1).isdecimal()
        if is_plain and self.decimal == "." and not self.unit:
            return float(cell)
        if self.words or not self.covers(cell):
            return None
        text = cell.strip(SPACES).translate(_to_python(self))
        return 0.0 if text == "-" else float(text.replace(PERCENT, "e-2"))

    def sql(self, text: str, missing: Collection[str], otherwise: str) -> str:
        """Cells of text as doubles, with `otherwise` for those neither covered nor missing."""
        cell = _sql_normalised(text)
        if self.words:
            value = f"({cell}[1] IN ('t', 'y', '1'))::DOUBLE"
        else:
            replaced, replacements, dropped = self._translation
            value = f"translate({cell}, {literal(replaced + dropped)}, '{replacements}')"
            if self.unit:
                value = f"replace(regexp_replace({value}, '^-$', '0'), '%', 'e-2')"
            value += "::DOUBLE"
        return f"""coalesce({self._cast(text)}, CASE WHEN {_sql_is_missing(text, missing)} THEN NULL
            WHEN {_sql_matches(self.pattern, text)} THEN {value} ELSE {otherwise} END)"""

    def is_unreadable(self, text: str, missing: Collection[str]) -> str:
        """The SQL condition under which `sql` gives its `otherwise`."""
        return f"""CASE WHEN {self._cast(text)} IS NOT NULL OR {_sql_is_missing(text, missing)}
            THEN false ELSE NOT {_sql_matches(self.pattern, text)} END"""

    @property
    def _translation(self) -> tuple[str, str, str]:
        """To make a covered cell plain: what to replace, by what, and what to drop."""
        dropped = GROUPING + self.thousands + ")" + self.unit.strip(PERCENT)
        return "−(" + (self.decimal or "."), "--.", dropped

    def _cast(self, text: str) -> str:
        """The value of an ordinary cell, for the cost of one cast, and null for any other."""
        if self.words:
            return f"try_cast({text} AS BOOLEAN)::DOUBLE"
        if self.unit == PERCENT:
            return "NULL::DOUBLE"
        # DuckDB's cast would read "1_2" as 12, and any "." as a decimal point.
        foreign = "_" if self.decimal == "." else "_."
        plain = " AND ".join(f"NOT contains({text}, '{mark}')" for mark in foreign)
        pointed = f"replace({text}, ',', '.')" if self.decimal == "," else text
        return f"(CASE WHEN {plain} THEN try_cast({pointed} AS DOUBLE) END)"


WITH_MARK = {mark: Notation(mark, other) for mark, other in OTHER_MARK.items()}
WORDS = Notation(words=True)
_NUMBER = "|".join(notation.pattern for notation in WITH_MARK.values())
_WITH_ANY_UNIT = [
    notation._replace(unit=unit)
    for notation in WITH_MARK.values()
    for unit in (CURRENCIES, PERCENT)
]


def is_number(cell: str) -> bool:
    """Whether `cell` is a number, an amount of money or a percentage, under either decimal mark."""
    if re.search(_UNIT, cell):
        return any(notation.covers(cell) for notation in _WITH_ANY_UNIT)
    return _matches(_NUMBER, cell)


def may_be_readable(text: str) -> str:
    """The SQL condition that some other notation may cover a cell."""
    return _sql_matches(f"{_NUMBER}|{WORD}|.*{_UNIT}.*", text)


def unit_of(name: str, cells: Iterable[str]) -> str:
    """The currency or percent sign in the examples of a column, or "". A mixture is refused.

    >>> unit_of("price", ["$5", "0", "n.d."])
    '$'
    """
    cells = list(cells)
    if not re.search(_UNIT, "".join(cells)):
        return ""
    numbers = [cell for cell in cells if is_number(cell) and cell.strip(SPACES) != "0"]
    examples = {"".join(re.findall(_UNIT, cell)[:1]): cell for cell in numbers}
    if PERCENT in examples and "" in examples:
        raise DataError(
            f"column {name!r} holds both plain numbers and percentages, such as "
            f"{examples[PERCENT]!r}: write them all in one way, as in 12% or as in 0.12"
        )
    examples.pop("", None)
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise DataError(
            f"column {name!r} holds both {first!r} and {second!r}: convert them to one unit"
        )
    return "".join(examples)


def notation_of(examples: Mapping[str, Iterable[str]]) -> Notation | None:
    """The marks that the examples of some columns prove, if they prove any.

    >>> notation_of({"x": ["1,234", "0,5"]})
    Notation(decimal=',', thousands='', words=False, unit='')
    """
    proofs: dict[str, str] = {}
    seen: set[str] = set()
    for name, cells in examples.items():
        for cell in cells:
            marks = {mark for mark in OTHER_MARK if mark in cell}
            # A cell is parsed only if it could add to what is known, which saves time.
            may_add = marks and not marks == seen == proofs.keys()
            if may_add and (mark := decimal_mark_of(cell)):
                proofs.setdefault(mark, f"{cell!r} in column {name!r}")
                seen |= marks
    if len(proofs) > 1:
        raise DataError(f"decimal commas and points are mixed: {proofs[',']}, but {proofs['.']}")
    for mark in proofs:
        return Notation(mark, OTHER_MARK[mark] if OTHER_MARK[mark] in seen else "")
    return None


def decimal_mark_of(cell: str) -> str | None:
    """The decimal mark under which `cell` is a number, if there is just one."""
    has_unit = re.search(_UNIT, cell)
    if has_unit and _matches(_PRICE_IN_THOUSANDS, cell):
        return "."
    notations = _WITH_ANY_UNIT if has_unit else WITH_MARK.values()
    marks = {notation.decimal for notation in notations if notation.covers(cell)}
    return marks.pop() if len(marks) == 1 else None


def are_outcomes(cells: Collection[str]) -> bool:
    """Whether a column holds yes and no. Among measurements, a "no" is a stray word, not a zero."""
    if {cell.strip(SPACES).lower() for cell in cells}.isdisjoint(WORD.split("|")):
        return False
    return all(WORDS.covers(cell) for cell in cells if is_number(cell))


def refuse_ambiguous(name: str, cells: Iterable[str], notation: Notation) -> None:
    """Raise at a number such as `1,234`, unless the notation settles it."""
    for cell in cells:
        digits = cell.strip(SPACES + notation.unit)
        if _matches(_AMBIGUOUS, digits) and not notation.covers(cell):
            by_point, by_comma = (f"{either.read(digits):g}" for either in WITH_MARK.values())
            raise DataError(
                f"column {name!r} holds {cell!r}, which could be {by_point} or {by_comma}. "
                f'For {by_point}, give --decimal . or File(path, decimal="."). '
                f'For {by_comma}, give --decimal , or File(path, decimal=",")'
            )


def missing_codes(words: Iterable[str], notation: Notation) -> list[float]:
    """The numbers among the words for a missing value, such as -999."""
    values = (
        WITH_MARK[decimal_mark_of(word) or notation.decimal or "."].read(word) for word in words
    )
    return [value for value in values if value is not None]


def survey_query(text: str, table: str, missing: Collection[str]) -> str:
    """The query for one example of each kind of cell that the functions above tell apart."""
    patterns = [WORD, BINARY, _PRICE_IN_THOUSANDS, *(each.pattern for each in _WITH_ANY_UNIT)]
    kinds = [f"regexp_full_match(cell, {literal(pattern)})" for pattern in patterns]
    kinds += [f"regexp_extract(cell, '{_UNIT}|[(]')", f"regexp_extract(cell, '{_UNIT}')"]
    return f"""SELECT min(written) FROM (
            SELECT {trimmed(text)} AS written, lower(written) AS cell FROM {table})
        WHERE cell NOT IN {listed([*MISSING, *missing])}
        GROUP BY contains(cell, '.'), contains(cell, ','), {", ".join(kinds)} ORDER BY 1"""


@cache
def _compiled(notation: Notation) -> re.Pattern[str]:
    return re.compile(notation.pattern)


@cache
def _to_python(notation: Notation) -> dict[int, int | None]:
    """The table that translates a number into Python's notation."""
    return str.maketrans(*notation._translation)


def _sql_is_missing(text: str, words: Collection[str]) -> str:
    is_usual = f"coalesce({text}, '') IN ('', 'NA')"
    return f"{is_usual} OR {_sql_normalised(text)} IN {listed([*MISSING, *words])}"


def _sql_matches(pattern: str, text: str) -> str:
    return f"regexp_full_match({_sql_normalised(text)}, {literal(pattern)})"


def _sql_normalised(text: str) -> str:
    return f"lower({trimmed(text)})"


def _matches(pattern: str, cell: str) -> bool:
    return re.fullmatch(pattern, cell.strip(SPACES).lower()) is not None
