"""The one query that turns the rows of all the shards into the columns that were asked for."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import duckdb

from raiffa.errors import DataError
from raiffa.files import cells, sql
from raiffa.files.database import INTEGER_TYPE
from raiffa.files.headers import CHOOSE_TABLE, locate
from raiffa.files.numbers import Number, numbers_of
from raiffa.files.parquet import with_key_ranges
from raiffa.files.shards import Column, Precaution, Reader, Shard, table_of
from raiffa.files.sources import errors_naming
from raiffa.files.total_labels import labelled_columns
from raiffa.files.totals import Totals, find_totals
from raiffa.sufficient.schema import Wanted

# Polars cannot group by these types, so as keys they are text.
_OPAQUE_TYPE = r"BLOB|UUID|INTERVAL|(STRUCT|MAP)\(.*|.*\]"


class Plan(NamedTuple):
    """How to read a shard. Shards with equal plans are read by one call of their reader."""

    reader: Reader
    columns: tuple[Column, ...]
    header_width: int
    missing: tuple[str, ...]
    numbers: tuple[Number, ...]
    totals: Totals = Totals()


def names_in(wanted: Wanted) -> list[str]:
    """All the columns that are used."""
    names = [*wanted.numbers, *wanted.keys.values(), *wanted.units, *wanted.texts, *wanted.cells]
    return list(dict.fromkeys([*names, *wanted.durations]))


def columns_of(shard: Shard, wanted: Wanted) -> dict[str, Column]:
    """The shard's column for each name that is used."""
    with errors_naming(shard.file):
        positions = locate(names_in(wanted), shard.names)
    return {name: shard.columns[position] for name, position in positions.items()}


class Query(NamedTuple):
    """The rows, how many were left out as totals, their decimal marks, and any warnings."""

    relation: duckdb.DuckDBPyRelation
    totals: int
    decimal_marks: frozenset[str]
    warnings: tuple[str, ...]


def query_of(
    shards: Sequence[Shard],
    wanted: Wanted,
    precautions: Precaution,
    database: duckdb.DuckDBPyConnection,
) -> Query:
    """The rows as `wanted` describes them."""
    planned: dict[Plan, list[Shard]] = defaultdict(list)
    used = (columns_of(shard, wanted) for shard in shards)
    numeric = [{name: columns[name] for name in wanted.numbers} for columns in used]
    numbers, marks = numbers_of(shards, numeric, precautions, database)
    for plan, shard in _plans(zip(shards, numbers, strict=True), wanted, database):
        if plan.totals.doubt:
            if not (wanted.is_filtered and wanted.numbers):
                raise DataError(f"{shard.file.name}: {plan.totals.doubt}")
            precautions |= Precaution.DEFER_ERRORS
        planned[plan].append(shard)
    queries = [_query(plan, group, wanted, precautions) for plan, group in planned.items()]
    totals = sum(plan.totals.size * len(group) for plan, group in planned.items())
    warnings = tuple(
        f"{group[0].file.name}: {plan.totals.warning}"
        for plan, group in planned.items()
        if plan.totals.warning
    )
    return Query(database.sql(" UNION ALL ".join(queries)), totals, marks, warnings)


def _plans(
    shards: Iterable[tuple[Shard, tuple[Number, ...]]],
    wanted: Wanted,
    database: duckdb.DuckDBPyConnection,
) -> Iterator[tuple[Plan, Shard]]:
    alike: dict[Plan, list[Shard]] = defaultdict(list)
    for shard, numbers in shards:
        missing = shard.file.options.missing_words
        plan = Plan(shard.reader, shard.columns, shard.header_width, missing, numbers)
        if shard.file.options.totals is False:
            yield plan, shard
        else:
            alike[plan].append(shard)
    for plan, group in alike.items():
        labelled = labelled_columns(group, database)
        summed = [number for number in plan.numbers if number.name not in wanted.selectors]
        for shard in group:
            totals = find_totals(shard, summed, labelled, wanted.literals, database)
            yield plan._replace(totals=totals), shard


def _query(plan: Plan, shards: Sequence[Shard], wanted: Wanted, precautions: Precaution) -> str:
    columns = columns_of(shards[0], wanted)
    terms, cleared = dict(_numbers(plan, wanted, precautions)), []
    for alias, term, words in _labels(plan, columns, wanted, precautions):
        terms[alias] = term
        cleared += [f"{cells.null_if_any(words, alias)} AS {alias}"] if words else []
    for i, name in enumerate(wanted.durations):
        terms[f"duration{i}"] = _duration(name, columns[name], plan.missing)
    terms |= {origin: origin for origin in wanted.origins}

    conditions = [_is_row(plan, columns, wanted, precautions)] if plan.header_width else []
    conditions += [f"NOT ({plan.totals.left_out})"] if plan.totals.size else []
    selected = ", ".join(f"{term} AS {name}" for name, term in terms.items()) or "1 AS one"
    table = table_of(with_key_ranges(shards))
    rows = f"SELECT {selected} FROM {table} WHERE {' AND '.join(conditions) or 'true'}"
    return f"SELECT * REPLACE ({', '.join(cleared)}) FROM ({rows})" if cleared else rows


def _labels(
    plan: Plan, columns: Mapping[str, Column], wanted: Wanted, precautions: Precaution
) -> Iterator[tuple[str, str, Collection[str]]]:
    """For each column of labels: its alias, its SQL, and the words that mean it is missing.

    `NA` may be Namibia, so it stays as written in a key, and where a formula asks for it.
    """

    def words(column: Column) -> set[str]:
        return {*plan.missing, *(() if column.is_typed else cells.MISSING)}

    for i, name in enumerate(wanted.keys.values()):
        # Keys are checked once they are grouped, when they are far fewer than the rows.
        is_tidied = Precaution.TIDY_KEYS in precautions or bool(plan.missing)
        yield f"key{i}", _key(columns[name], is_tidied), plan.missing
    for i, name in enumerate(wanted.units):
        yield f"unit{i}", _key(columns[name], is_tidied=True), sorted(words(columns[name]))
    asked = {literal.strip().lower() for literal in wanted.compared}
    for i, name in enumerate(wanted.texts):
        usual = [] if name in wanted.keys.values() else sorted(words(columns[name]) - asked)
        yield f"text{i}", _text(columns[name]), (*plan.missing, *usual)
    for i, name in enumerate(wanted.cells):
        usual = list(cells.MISSING) if columns[name].type == "VARCHAR" else []
        yield f"cell{i}", _text(columns[name]), (*plan.missing, *usual)


def _duration(name: str, column: Column, missing: Collection[str]) -> str:
    if column.type != "VARCHAR":
        return column.stored
    text = cells.as_text(column.stored)
    advice = ", which is no duration such as 1:30:00: between two times, write days(start, end)"
    refusal = sql.refusal(sql.message(f"column {name!r} holds ", text, advice))
    return cells.as_duration(text, missing, refusal)


def _numbers(plan: Plan, wanted: Wanted, precautions: Precaution) -> Iterator[tuple[str, str]]:
    by_name = {number.name: number for number in plan.numbers}
    defers_errors = Precaution.DEFER_ERRORS in precautions
    for i, number in enumerate(by_name[name] for name in wanted.numbers):
        value, fault = number.sql(refusing=not defers_errors), number.fault()
        if re.fullmatch(INTEGER_TYPE, number.column.type) and not number.missing:
            # This tells formulas that they need not look for NaN.
            value = number.column.stored
        if doubtful := plan.totals.doubtful:
            doubt = f"file || {sql.literal(': ' + plan.totals.doubt)}"
            value = f"CASE WHEN {doubtful} THEN NULL ELSE {value} END"
            fault = f"CASE WHEN {doubtful} THEN {doubt} ELSE {fault} END"
        yield f"number{i}", value
        if defers_errors:
            yield f"unreadable{i}", fault


def _key(column: Column, is_tidied: bool) -> str:
    if re.fullmatch(_OPAQUE_TYPE, column.type):
        return f"{column.stored}::VARCHAR"
    if column.is_typed:
        return column.stored
    return cells.as_key(column.stored) if is_tidied else f"nullif({column.stored}, '')"


def _text(column: Column) -> str:
    if column.type == "UUID":
        return f"{column.stored}::VARCHAR"
    return column.stored if column.is_typed else cells.as_text(column.stored)


def _is_row(plan: Plan, used: Mapping[str, Column], wanted: Wanted, precautions: Precaution) -> str:
    """The condition that drops empty rows, and stops at a repeated header or a cell too many.

    It reads only the columns that are used anyway, and two at least. If those are all blank, the
    query stops, to be run again with `Precaution.WHOLE_ROWS`.
    """
    own = [column for column in plan.columns if column.stored in plan.reader.fields]
    headed, spare = own[: plan.header_width], own[plan.header_width :]
    checked = [column for column in used.values() if column in headed]
    if len(checked) < 2:
        checked = list(dict.fromkeys([*checked, *headed[:2]]))
    first = checked[0]

    cases = []
    if spare:
        row = f"concat_ws(',', {', '.join(column.stored for column in own)})"
        too_long = sql.message("the row ", row, " has more cells than the header")
        cases += [f"WHEN NOT {_are_blank(spare)} THEN {sql.refusal(too_long)}"]
    # This comparison is quick, and settles nearly every row.
    is_filled = f"{first.stored} BETWEEN '!' AND '~'"
    cases += [f"WHEN {is_filled} AND {first.stored} <> {sql.literal(first.name)} THEN true"]
    names = {column.stored: column.name.strip(cells.SPACES) for column in checked}
    if any(names.values()) and not set(names.values()) & set(wanted.literals):
        same = (
            f"contains({field}, {name}) AND {cells.trimmed(field)} = {name}"
            for field, name in zip(names, map(sql.literal, names.values()), strict=True)
        )
        advice = f" is in the header again, below some rows: {CHOOSE_TABLE}"
        repeated = sql.message("the name ", first.stored, advice)
        cases += [f"WHEN {' AND '.join(same)} THEN {sql.refusal(repeated)}"]
    if len(own) == 1:
        # With one column, only quotes tell a missing value from an empty row.
        cases += [f"WHEN {first.stored} <> '' AND {_are_blank(own)} THEN false"]
    elif Precaution.WHOLE_ROWS in precautions or len(checked) == len(own):
        cases += [f"WHEN {_are_blank(own)} THEN false"]
    else:
        cases += [f"WHEN {_are_blank(checked)} THEN {sql.retry(sql.EMPTY_ROW)}"]
    return f"CASE {' '.join(cases)} ELSE true END"


def _are_blank(columns: Sequence[Column]) -> str:
    joined = f"concat({', '.join(column.stored for column in columns)})"
    return f"({joined} = '' OR {cells.trimmed(joined)} = '')"
