"""Warnings of rows that are counted as independent, though their table suggests that they are not.

No statistic can show that a unit was forgotten, or that events were logged twice. Both are looked
for in the first rows of a frame in memory, or of a file.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import narwhals.stable.v2 as nw
import polars as pl
from narwhals.stable.v2.typing import IntoDataFrameT

from raiffa.sufficient.accounting import NOT_INDEPENDENT
from raiffa.sufficient.selection import Selection
from raiffa.sufficient.series import as_series, with_index_as_columns

ROWS_SEARCHED = 50_000
TIME_OF_DAY = re.compile(r"\d:\d\d:\d\d")

# These first rows show which columns hold times.
_ROWS_TYPED = 10
# A few identical events, or a few people who come back, change no decision.
_FEW_DUPLICATES, _FEW_RETURNING = 0.001, 0.05
# Bursts put up to this many times as many events in one second as in the seconds around it.
_MOST_IN_A_BURST = 3
_PEOPLE = (
    "user|visitor|customer|client|member|patient|subject|participant|anonymous|distinct"
    "|user[ _]?pseudo"
)
_PERSON = re.compile(f"(?i) *(?:(?:{_PEOPLE})[ _]?id|user) *")


def in_frame(data: object, selection: Selection, formulas: Iterable[object]) -> tuple[str, ...]:
    """The warnings about `data`, which has none unless it is a frame in memory."""
    frame = nw.from_native(with_index_as_columns(data), pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return ()
    if selection.unit:
        return duplicated_events(frame.head(ROWS_SEARCHED))
    if (person := person_among(frame.columns)) is None:
        return ()
    labels = _mentioned(frame.columns, [*selection.by.values(), selection.where])
    if person in labels or _mentioned([person], formulas):
        return ()
    return forgotten_unit(frame[:ROWS_SEARCHED, [person, *labels]], person)


def person_among(names: Iterable[object]) -> str | None:
    """The first name, such as `user_id`, that seems to identify a person."""
    return next((name for name in names if isinstance(name, str) and _PERSON.fullmatch(name)), None)


def forgotten_unit(rows: nw.DataFrame[IntoDataFrameT], person: str) -> tuple[str, ...]:
    """A warning if people repeat. The first column names them, and the others name their group."""
    rows = rows.drop_nulls(rows.columns[:1])
    if (repeats := _count_repeats(rows)) <= _FEW_RETURNING * len(rows):
        return ()
    return (
        f"{NOT_INDEPENDENT}, but {repeats / len(rows):.0%} of them repeat a {person}, so the "
        f"intervals may be far too narrow. Give {person} as the unit (--unit or unit=), and roll "
        "its rows up, as in sum(x) or any(x > 0). If the rows are independent, give their own ID",
    )


def duplicated_events(rows: nw.DataFrame[IntoDataFrameT]) -> tuple[str, ...]:
    """A warning if rows are equal in every column. Without a time of day, that may be chance."""
    if not _has_times_of_day(rows.head(_ROWS_TYPED)):
        return ()
    if (repeats := _count_repeats(rows)) <= _FEW_DUPLICATES * len(rows):
        return ()
    # In a log of bursts, events that are alike also come a second or two apart. Copies do not.
    coarse = {f"c{i}": _to_ten_seconds(as_series(c)) for i, c in enumerate(rows.iter_columns())}
    near_repeats = len(rows) - pl.DataFrame(coarse).n_unique() - repeats
    if repeats <= _MOST_IN_A_BURST * near_repeats:
        return ()
    return (
        f"{repeats:,} of the {len(rows):,} rows searched repeat another in every column, time "
        "included, and all were counted. If events were logged twice, remove the copies",
    )


def _to_ten_seconds(column: pl.Series) -> pl.Series:
    """The column, with any times of day rounded down to ten seconds."""
    if column.dtype == pl.Datetime:
        return column.dt.epoch("s") // 10
    first = column.head(_ROWS_TYPED)
    if column.dtype == pl.String and first.str.contains(TIME_OF_DAY.pattern).any():
        return column.str.replace(r"(:\d\d:\d)\d", "${1}")
    return column


def _count_repeats(rows: nw.DataFrame[IntoDataFrameT]) -> int:
    """The rows that equal an earlier one: 0 if a column holds objects that cannot be compared."""
    if not any(kind.is_nested() or kind == nw.Object for kind in rows.schema.dtypes()):
        # A pandas column of text may hold anything further down, and Arrow cannot hash every type.
        with suppress(TypeError, ValueError, NotImplementedError):
            return len(rows) - len(rows.unique())
    return 0


def _has_times_of_day(rows: nw.DataFrame[IntoDataFrameT]) -> bool:
    """Whether some cell has a time to the second. Distinct events often share a coarser one."""
    columns = (column for column in rows.iter_columns() if column.dtype in (nw.Datetime, nw.String))
    times = (TIME_OF_DAY.search(str(cell)) for column in columns for cell in column.to_list())
    return any(time and not time[0].endswith(":00") for time in times)


def _mentioned(names: Collection[object], formulas: Iterable[object]) -> Sequence[str]:
    text = " ".join(formula for formula in formulas if isinstance(formula, str))
    return [
        name
        for name in names
        if isinstance(name, str) and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)
    ]
