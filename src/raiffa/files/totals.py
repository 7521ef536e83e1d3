"""Rows of totals, which would count the data twice.

A total shows two signs: its label, and that it adds up in every column used. Rows with both are
left out, and rows with one are refused. The signs are looked for at the start and the end of a
table, so a file with no total is read only once. A sign that is found is tested on all the rows.

A label such as "All" may name a real group, so its row is kept unless it adds up. If it is nearly
the sum of the others, or says "All users" and is larger than each, the result carries a warning.
"""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import duckdb

from raiffa.files.numbers import Number
from raiffa.files.shards import LIKE_A_TOTAL, Cell, Column, Shard
from raiffa.files.total_labels import (
    LABELS,
    MAY_NAME_A_GROUP,
    LabelledRows,
    Sums,
    kinds_of_label,
    sums_by_label,
)

# With fewer terms than this, a row with no label may be their sum by chance, as 3 is of 1 and 2.
_LEAST_TERMS = 4
# Cells with decimals are often saved rounded, while their total was summed before rounding.
_ROUNDING = 1e-3
# "Total knee" may be an arm, so a phrase is suspect only with this share of the other rows' sum.
_NEARLY = 0.9
# Such a row is no sum of segments that overlap, but is larger than each. So may "All Saints" be.
_EVERYONE = re.compile(
    r"(?i)all( (users|visitors|visits|sessions|traffic|customers|patients|respondents|segments))?"
)
_MOST_KINDS_COMBINED = 8

_ADVICE = (
    "Leave it out with --where or where=, or keep every row with --no-totals or "
    "File(path, totals=False)"
)
_COUNTED = (
    "It was counted as data. If it is a total, the data were counted twice: with a filter "
    "(--where or where=), keep either the total alone or parts that do not overlap. If it is not, "
    "give --no-totals or File(path, totals=False)"
)


class Totals(NamedTuple):
    """The totals of a shard, as conditions in SQL.

    Attributes:
        left_out: picks the rows that are totals, of which there are `size`.
        doubtful: picks those that may be and are refused, and `doubt` says why.
        warning: what to say of rows that may be totals, but are counted.
    """

    left_out: str = ""
    size: int = 0
    doubtful: str = ""
    doubt: str = ""
    warning: str = ""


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
    kinds = kinds_of_label(shard, labelled, named)
    totals = Totals()
    if kinds:
        totals = _by_label(sums_by_label(shard, numbers, kinds, database), kinds)
    if totals.doubt or totals.size:
        return totals
    return _by_sum(shard, numbers, named, database)._replace(warning=totals.warning)


def _by_label(groups: list[LabelledRows], kinds: dict[str, str]) -> Totals:
    """The labelled rows that add up, and what to say of those that do not."""

    def condition(pairs: Iterable[tuple[str, str]]) -> str:
        tests = (f"{kinds[column]} IS NOT DISTINCT FROM '{kind}'" for column, kind in sorted(pairs))
        return " OR ".join(tests)

    # In a table of two ways, the totals of one way are taken out, and then those of the other.
    size, totals = sum(group.size for group in groups), set[tuple[str, str]]()
    while pairs := _kinds_that_add_up(groups):
        totals |= pairs
        groups = [group for group in groups if not group.kinds & pairs]
    found = Totals(condition(totals), size - sum(group.size for group in groups))

    suspects = {
        (column, kind)
        for column, kind in _kinds_in(groups)
        if _is_suspect(kind, *_split_by(groups, {(column, kind)}))
    }
    if refused := {(column, kind) for column, kind in suspects if kind not in MAY_NAME_A_GROUP}:
        doubt = f"{_mismatch(*_split_by(groups, refused))}. {_ADVICE}"
        return found._replace(doubtful=condition(refused), doubt=doubt)
    if suspects:
        return found._replace(warning=f"{_mismatch(*_split_by(groups, suspects))}. {_COUNTED}")
    return found


def _mismatch(rows: LabelledRows, others: LabelledRows) -> str:
    """Why labelled rows were not taken for totals."""
    sums = [(a.total, b.total) for a, b in zip(rows.sums, others.sums, strict=False) if a.filled]
    figures = (
        f"it has {a:.12g} where the other rows add up to {b:.12g}" for a, b in sums if a != b
    )
    cause = next(figures, "the columns used cannot confirm that")
    return f"{rows.label!r} {LIKE_A_TOTAL}, but {cause}"


def _kinds_in(groups: Iterable[LabelledRows]) -> list[tuple[str, str]]:
    """Each column and kind of label that occurs, with the surest signs of a total first."""
    pairs = {pair for group in groups for pair in group.kinds}
    return sorted(pairs, key=lambda pair: (list(LABELS).index(pair[1]), pair[0]))


def _kinds_that_add_up(groups: Sequence[LabelledRows]) -> set[tuple[str, str]]:
    """The largest set of kinds whose rows are the totals of the rest. It may be empty."""
    pairs = _kinds_in(groups)[:_MOST_KINDS_COMBINED]
    for count in range(len(pairs), 0, -1):
        for chosen in map(set, combinations(pairs, count)):
            if _add_up(*_split_by(groups, chosen)):
                return chosen
    return set()


def _split_by(
    groups: Sequence[LabelledRows], pairs: set[tuple[str, str]]
) -> tuple[LabelledRows, LabelledRows]:
    """The rows that have any of these kinds of label, and the others."""

    def merged(chosen: Sequence[LabelledRows]) -> LabelledRows:
        columns = zip(*(group.sums for group in chosen), strict=True)
        return LabelledRows(
            frozenset(pair for group in chosen for pair in group.kinds & pairs),
            min((group.label for group in chosen), default=""),
            sum(group.size for group in chosen),
            [reduce(Sums.merge, column) for column in columns],
        )

    return (
        merged([group for group in groups if group.kinds & pairs]),
        merged([group for group in groups if not group.kinds & pairs]),
    )


def _add_up(rows: LabelledRows, others: LabelledRows) -> bool:
    """Whether `rows` are the totals of the `others`, in each column that they fill.

    With subtotals and a grand total, they add up to a whole multiple of the others: one for each
    level.
    """
    filled = [(a, b) for a, b in zip(rows.sums, others.sums, strict=False) if a.filled]
    is_plain_total = rows.size == 1 and {kind for _, kind in rows.kinds} == {"total"}
    if not filled:
        # A total may be left blank in a column that is not meant to be summed.
        return is_plain_total and bool(rows.sums and others.sums)
    ratios = [a.total / b.total for a, b in filled if b.total]
    if not all(map(math.isfinite, ratios)):
        return False
    levels = max(1, round(ratios[0])) if ratios else 1
    for own, rest in filled:
        tolerance = _ROUNDING if own.is_fractional or rest.is_fractional else 0.0
        has_grand_total = rows.size > 1 and math.isclose(own.largest, rest.total, rel_tol=tolerance)
        if not math.isclose(own.total, levels * rest.total, rel_tol=tolerance):
            return False
        if levels > 1 and not has_grand_total:
            return False
    if is_plain_total:
        return True
    # An arm called "All" may tie with the rest, but is not made of far fewer terms.
    own_terms = sum(own.terms for own, _ in filled)
    other_terms = sum(rest.terms for _, rest in filled)
    return 0 < 3 * own_terms <= 2 * levels * other_terms


def _is_suspect(kind: str, rows: LabelledRows, others: LabelledRows) -> bool:
    """Whether rows that do not add up may be totals all the same."""
    if not others.size:
        return False
    if kind == "total":
        return any(own.filled for own in rows.sums) if rows.sums else rows.size == 1
    sums = list(zip(rows.sums, others.sums, strict=True))
    are_few = 3 * rows.size <= 2 * others.size
    are_nearly_sums = any(own.total >= _NEARLY * rest.total > 0 for own, rest in sums)
    are_largest = len(sums) > 1 and all(own.largest > rest.largest > 0 for own, rest in sums)
    return are_few and (are_nearly_sums or (are_largest and bool(_EVERYONE.fullmatch(rows.label))))


def _by_sum(
    shard: Shard,
    numbers: Sequence[Number],
    named: Collection[str],
    database: duckdb.DuckDBPyConnection,
) -> Totals:
    """A first or last row that is the sum of the others, though no label says so."""
    if len(shard.sample) <= _LEAST_TERMS:
        return Totals()
    sample = [number.read(shard.cells(number.column)) for number in numbers]
    for end, place, others in (("last", -1, slice(-1)), ("first", 0, slice(1, None))):
        row, rest = shard.sample[place], shard.sample[others]
        levels = _levels_of_subtotals(row, rest)
        values = {at: value for at, c in enumerate(sample) if (value := c[place]) is not None}
        is_left_to_filter = set(row).difference(*rest).intersection(named)
        if is_left_to_filter or not any(values.values()):
            continue
        if not all(_may_be_sum(value, sample[at][others], levels) for at, value in values.items()):
            continue
        (everything,) = sums_by_label(shard, numbers, {}, database)
        sums = [(value, everything.sums[at]) for at, value in values.items()]
        if max(whole.terms for _, whole in sums) > _LEAST_TERMS and any(
            all(math.isclose((1 + level) * value, whole.total) for value, whole in sums)
            for level in range(1, levels + 1)
        ):
            at, value = max(values.items(), key=lambda item: abs(item[1]))
            return Totals(
                doubtful=f"{numbers[at].sql(refusing=False)} = '{value!r}'::DOUBLE",
                doubt=f"the {end} row may be a total: in column {numbers[at].name!r}, "
                f"{value:.15g} is the sum of the other rows. {_ADVICE}",
            )
    return Totals()


def _levels_of_subtotals(row: Sequence[Cell], others: Sequence[Sequence[Cell]]) -> int:
    """How many levels a grand total may stand for: SQL's ROLLUP leaves a label blank for each.

    Only blanks in columns that most of the other rows fill are counted.
    """
    blanks = (at for at, cell in enumerate(row) if cell in ("", None))
    filled = (sum(bool(other[at]) for other in others) for at in blanks)
    return max(1, sum(2 * count >= len(others) for count in filled))


def _may_be_sum(value: float, sample: Sequence[float | None], levels: int) -> bool:
    """Whether a sample of the other values leaves it worth adding them all."""
    sampled = [other for other in sample if other]
    if not math.isfinite(value + (total := sum(sampled))):
        return False
    if math.isclose(value, total):
        return True
    if min(sampled, default=0) >= 0:
        return levels * value >= total
    # Terms of both signs may cancel, so only a value that stands out from them is followed up.
    return abs(value) > 2 * max(map(abs, sampled))
