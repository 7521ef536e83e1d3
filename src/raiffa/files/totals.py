"""Rows of totals, which would count the data twice.

A total shows two signs: its label, and that it adds up in every column used. Rows with both are
left out, and rows with one are refused. The signs are looked for at the start and the end of a
table, so an honest file is not read again. What is found there is then held against all its rows.
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import duckdb

from raiffa.files import sql
from raiffa.files.cells import SPACES, trimmed
from raiffa.files.numbers import Number
from raiffa.files.shards import Cell, Column, Shard, table_of

_TOTAL = "tota(?:ls?|le|al)"
# Each kind of label, as both Python and DuckDB read it. A label is of the first kind that fits.
LABELS = {
    "total": f"(?:{_TOTAL}|(?:ins)?gesamt(?:ergebnis|summe)?|итого|всего|[合小总總][计計])"
    f"(?: ?[:(].*)?|(?:.* )?(?:(?:sub|grand|sous)[ _-]?{_TOTAL}|zwischensumme)(?:[ :].*)?",
    "phrase": f"(?:.*[ _(-])?{_TOTAL}(?:[ _].*)?|sums?|summ[ae]|somme|suma|Σ",
    "all": "all(?: .*)?",
    "overall": "overall",
    "combined": "combined",
}
_MARKS = r"[\s!-/:-@\[-`{-~–—：" + SPACES + "]*"
_PATTERNS = {kind: f"(?i){_MARKS}(?:{label}){_MARKS}" for kind, label in LABELS.items()}
_ANY_LABEL = f"(?i){_MARKS}(?:{'|'.join(LABELS.values())}){_MARKS}"
_LONGEST_LABEL = 80

TOP_CELLS = 100_000
# With fewer terms than this, a row with no label may be their sum by chance, as 3 is of 1 and 2.
LEAST_TERMS = 4
# Cells with decimals are often saved as displayed, and their total before rounding.
ROUNDING = 1e-3
# "Total knee" may be an arm, so a phrase is suspect only with this share of the other rows' sum.
NEARLY = 0.9
_MOST_KINDS_COMBINED = 8

_WAYS_OUT = (
    "Leave it out with --where or where=, or keep every row with --no-totals or "
    "File(path, totals=False)"
)


class Totals(NamedTuple):
    """The totals of a shard, as conditions in SQL.

    Attributes:
        left_out: picks the rows that are totals, of which there are `count`.
        doubtful: picks those that may be, and `doubt` says why.
    """

    left_out: str = ""
    count: int = 0
    doubtful: str = ""
    doubt: str = ""


class _Sums(NamedTuple):
    """Of one column in some rows: the sum, the cells filled and non-zero, and the largest."""

    total: float = 0.0
    filled: int = 0
    terms: int = 0
    largest: float = 0.0
    is_fractional: bool = False

    def merge(self, other: "_Sums") -> "_Sums":
        return _Sums(
            self.total + other.total,
            self.filled + other.filled,
            self.terms + other.terms,
            max(self.largest, other.largest, key=abs),
            self.is_fractional or other.is_fractional,
        )


class _Rows(NamedTuple):
    """Rows that have the same kinds of label, given with their columns, and one such label."""

    kinds: frozenset[tuple[str, str]]
    label: str
    size: int
    sums: Sequence[_Sums]


def labelled_at_top(shards: Sequence[Shard], database: duckdb.DuckDBPyConnection) -> set[Column]:
    """The columns with a label of a total in the first cells of shards that are laid out alike."""
    first = shards[0]
    # Where the sample shows a column to be stored as numbers, it is searched no further.
    columns = [c for c in first.columns if c.type == "VARCHAR" and not _is_numeric(first.cells(c))]
    if not columns:
        return set()
    top = f"SELECT * FROM {table_of(shards)} LIMIT {TOP_CELLS // len(columns)}"
    cells = f"unnest([{', '.join(column.text for column in columns)}]) AS cell"
    query = f"""SELECT DISTINCT place FROM (
        SELECT unnest(range({len(columns)})) AS place, {cells} FROM ({top}))
        WHERE {_matches(_ANY_LABEL, "cell")}"""
    return {columns[place] for (place,) in database.sql(query).fetchall()}


def find_totals(
    shard: Shard,
    numbers: Sequence[Number],
    labelled: Collection[Column],
    named: Collection[str],
    database: duckdb.DuckDBPyConnection,
) -> Totals:
    """The totals of a shard, given the columns known to be `labelled`.

    A label that is `named` in the user's filter is left to that filter.
    """
    is_label = re.compile(_ANY_LABEL).fullmatch
    kinds = {
        column.stored: _kind(column.text, named)
        for column, cells in zip(shard.columns, _sampled_columns(shard), strict=True)
        if column in labelled
        or any(isinstance(c, str) and len(c) <= _LONGEST_LABEL and is_label(c) for c in set(cells))
    }
    totals = Totals()
    if kinds:
        totals = _by_label(_summed(shard, numbers, kinds, database), kinds)
    if totals.doubt or totals.count:
        return totals
    return _by_sum(shard, numbers, named, database)


def _by_label(groups: list[_Rows], kinds: dict[str, str]) -> Totals:
    def condition(pairs: Iterable[tuple[str, str]]) -> str:
        tests = (f"{kinds[column]} IS NOT DISTINCT FROM '{kind}'" for column, kind in sorted(pairs))
        return " OR ".join(tests)

    # In a table of two ways, the totals of one way are taken out, and then those of the other.
    size, totals = sum(group.size for group in groups), set[tuple[str, str]]()
    while pairs := next((p for p in _choices(groups) if _add_up(*_parted(groups, p))), None):
        totals |= pairs
        groups = [group for group in groups if not group.kinds & pairs]
    found = Totals(condition(totals), size - sum(group.size for group in groups))

    suspects = {
        pair for pair in _kinds_in(groups) if _is_suspect(pair[1], *_parted(groups, {pair}))
    }
    if not suspects:
        return found
    rows, others = _parted(groups, suspects)
    sums = [(a.total, b.total) for a, b in zip(rows.sums, others.sums, strict=False) if a.filled]
    figures = [f" ({a:.12g} against {b:.12g})" for a, b in sums if a != b]
    doubt = (
        f"{rows.label!r} looks like the label of a total, but its numbers are not the sum of the "
        f"other rows{''.join(figures[:1])}. {_WAYS_OUT}"
    )
    return found._replace(doubtful=condition(suspects), doubt=doubt)


def _kinds_in(groups: Iterable[_Rows]) -> list[tuple[str, str]]:
    pairs = {pair for group in groups for pair in group.kinds}
    return sorted(pairs, key=lambda pair: (list(LABELS).index(pair[1]), pair[0]))


def _choices(groups: Sequence[_Rows]) -> Iterator[set[tuple[str, str]]]:
    """The sets of kinds that may be the totals, largest first. The others are honest labels."""
    pairs = _kinds_in(groups)[:_MOST_KINDS_COMBINED]
    for count in range(len(pairs), 0, -1):
        yield from map(set, combinations(pairs, count))


def _parted(groups: Sequence[_Rows], pairs: set[tuple[str, str]]) -> tuple[_Rows, _Rows]:
    """The rows that have any of these kinds of label, and the others."""

    def merged(chosen: Sequence[_Rows]) -> _Rows:
        columns = zip(*(group.sums for group in chosen), strict=True)
        return _Rows(
            frozenset(pair for group in chosen for pair in group.kinds & pairs),
            min((group.label for group in chosen), default=""),
            sum(group.size for group in chosen),
            [reduce(_Sums.merge, column) for column in columns],
        )

    return (
        merged([group for group in groups if group.kinds & pairs]),
        merged([group for group in groups if not group.kinds & pairs]),
    )


def _add_up(rows: _Rows, others: _Rows) -> bool:
    """Whether `rows` sum the others in each column that they fill, once for each level."""
    filled = [(a, b) for a, b in zip(rows.sums, others.sums, strict=False) if a.filled]
    if not filled:
        return False
    ratios = [a.total / b.total for a, b in filled if b.total]
    if not all(map(math.isfinite, ratios)):
        return False
    levels = max(1, round(ratios[0])) if ratios else 1
    for own, rest in filled:
        tolerance = ROUNDING * (own.is_fractional or rest.is_fractional)
        has_grand_total = rows.size > 1 and math.isclose(own.largest, rest.total, rel_tol=tolerance)
        if not math.isclose(own.total, levels * rest.total, rel_tol=tolerance):
            return False
        if levels > 1 and not has_grand_total:
            return False
    if rows.size == 1 and {kind for _, kind in rows.kinds} == {"total"}:
        return True
    # An arm called "All" may tie with the rest, but is not made of far fewer terms.
    terms = sum(own.terms for own, _ in filled), sum(rest.terms for _, rest in filled)
    return 0 < 3 * terms[0] <= 2 * levels * terms[1]


def _is_suspect(kind: str, rows: _Rows, others: _Rows) -> bool:
    """Whether rows that do not add up may be totals all the same."""
    if not others.size:
        return False
    if kind == "total":
        return any(own.filled for own in rows.sums) if rows.sums else rows.size == 1
    sums = zip(rows.sums, others.sums, strict=True)
    return (
        kind == "phrase"
        and 3 * rows.size <= 2 * others.size
        and any(own.total >= NEARLY * rest.total > 0 for own, rest in sums)
    )


def _by_sum(
    shard: Shard,
    numbers: Sequence[Number],
    named: Collection[str],
    database: duckdb.DuckDBPyConnection,
) -> Totals:
    """A first or last row that is the sum of the others, though no label says so."""
    if len(shard.sample) <= LEAST_TERMS:
        return Totals()
    columns = [list(map(number.read, shard.cells(number.column))) for number in numbers]
    for place, end in ((-1, "last"), (0, "first")):
        row, inner = shard.sample[place], shard.sample[2]
        # SQL's ROLLUP leaves one label blank for each level of subtotals.
        levels = max(
            1, sum(isinstance(b, str) and b > "" and not a for a, b in zip(row, inner, strict=True))
        )
        values = {at: value for at, c in enumerate(columns) if (value := c[place]) is not None}
        rests = {at: [v for v in (c[:-1] if place else c[1:]) if v] for at, c in enumerate(columns)}
        if (
            not any(values.values())
            or any(isinstance(cell, str) and cell.strip(SPACES) in named for cell in row)
            or not all(_may_be_sum(value, rests[at], levels) for at, value in values.items())
        ):
            continue
        (everything,) = _summed(shard, numbers, {}, database)
        sums = [(value, everything.sums[at]) for at, value in values.items()]
        if max(whole.terms for _, whole in sums) > LEAST_TERMS and any(
            all(math.isclose((1 + level) * value, whole.total) for value, whole in sums)
            for level in range(1, levels + 1)
        ):
            at, value = max(values.items(), key=lambda item: abs(item[1]))
            return Totals(
                doubtful=f"{numbers[at].sql(refusing=False)} = '{value!r}'::DOUBLE",
                doubt=f"the {end} row may be a total: in column {numbers[at].name!r}, "
                f"{value:.15g} is the sum of the other rows. {_WAYS_OUT}",
            )
    return Totals()


def _may_be_sum(value: float, sampled: Sequence[float], levels: int) -> bool:
    """Whether a sample of the other non-zero values leaves it worth adding them all."""
    total = sum(sampled)
    if math.isclose(value, total):
        return True
    if min(sampled, default=0) >= 0:
        return levels * value >= total
    # Terms of both signs may cancel, so only a value that stands out from them is followed up.
    return abs(value) > 2 * max(map(abs, sampled))


def _summed(
    shard: Shard,
    numbers: Sequence[Number],
    kinds: dict[str, str],
    database: duckdb.DuckDBPyConnection,
) -> list[_Rows]:
    """One pass over a shard, which sums the rows of each combination of `kinds` of label."""
    labels = [f"CASE WHEN {kind} IS NOT NULL THEN {column} END" for column, kind in kinds.items()]
    terms = [f"[{', '.join(kinds.values())}] AS kinds"]
    terms += [f"coalesce({', '.join([*labels, sql.literal('')])}) AS label"]
    terms += [f"nullif({n.sql(refusing=False)}, 'NaN') AS x{i}" for i, n in enumerate(numbers)]
    sums = "".join(
        f""", (coalesce(fsum({x}), 0), count({x}), count() FILTER ({x} <> 0),
            coalesce(arg_max({x}, abs({x})), 0), coalesce(bool_or({x} <> floor({x})), false))"""
        for x in (f"x{i}" for i in range(len(numbers)))
    )
    rows = f"SELECT {', '.join(terms)} FROM {table_of([shard])}"
    query = f"SELECT kinds, min(label), count(){sums} FROM ({rows}) GROUP BY kinds"
    return [
        _Rows(
            frozenset(pair for pair in zip(kinds, found, strict=True) if pair[1]),
            label.strip(SPACES),
            size,
            [_Sums(*column) for column in columns],
        )
        for found, label, size, *columns in database.sql(query).fetchall()
    ]


def _kind(text: str, named: Collection[str]) -> str:
    """The SQL of the kind of a label, null for any other cell."""
    cases = [f"WHEN {text} IS NULL OR NOT {_matches(_ANY_LABEL, text)} THEN NULL"]
    cases += [f"WHEN {trimmed(text)} IN {sql.listed(named)} THEN NULL"] * bool(named)
    cases += [
        f"WHEN {_matches(pattern, text)} THEN '{kind}'" for kind, pattern in _PATTERNS.items()
    ]
    return f"(CASE {' '.join(cases)} END)"


def _matches(pattern: str, text: str) -> str:
    is_short = f"length({text}) <= {_LONGEST_LABEL}"
    return f"({is_short} AND regexp_full_match({text}, {sql.literal(pattern)}))"


def _sampled_columns(shard: Shard) -> Iterable[Sequence[Cell]]:
    return zip(*shard.sample, strict=True) if shard.sample else [()] * len(shard.columns)


def _is_numeric(cells: Sequence[Cell]) -> bool:
    return set(map(type, cells)) - {type(None)} == {float}
