"""Telling the notes under a table from its last rows."""

from collections.abc import Collection, Sequence
from functools import cache

from raiffa.files.cells import SPACES, is_blank, is_missing
from raiffa.files.headers import positions_of
from raiffa.files.notation import WORDS, is_number
from raiffa.files.shards import ShardRequest

MAX_NOTE_LINES = 200


def start_of_notes(
    rows: Sequence[Sequence[str]],
    names: Sequence[str],
    request: ShardRequest,
    missing: Collection[str],
) -> int:
    """Where the notes start among the last `rows` of a table, or their number if there are none.

    Notes follow the last row of data, and hold no value in a column used. If the first of them is
    as wide as the header, it needs a blank row above it, or it is a row of missing values.
    """
    used, numeric = positions_of(request.names, names), positions_of(request.numbers, names)

    def cells(row: Sequence[str], positions: Sequence[int]) -> dict[int, str]:
        found = {at: row[at].strip(SPACES) for at in positions if at < len(row)}
        return {at: cell for at, cell in found.items() if cell}

    def has_number(row: Sequence[str], positions: Sequence[int]) -> bool:
        return any(map(is_number, cells(row, positions).values()))

    @cache
    def is_numbered(at: int) -> bool:
        """Whether the data have numbers in a column of labels. If not, one marks a footnote."""
        return any(has_number(row, [at]) and has_number(row, numeric) for row in rows)

    def holds_values(row: Sequence[str]) -> bool:
        # In a row with a cell too many, the numbers may have slid out of their columns.
        searched = numeric if numeric and len(row) <= len(names) else range(len(row))
        if has_number(row, searched):
            return True
        if not numeric:
            return len(row) == len(names) and len(cells(row, searched)) >= min(2, len(names))
        words = cells(row, numeric).values()
        if any(WORDS.covers(word) or is_missing(word, missing) for word in words):
            return True
        return any(has_number(row, [at]) and is_numbered(at) for at in used)

    last = next((at for at in reversed(range(len(rows))) if holds_values(rows[at])), None)
    if last is None or all(map(is_blank, rows[last + 1 :])):
        return len(rows)
    # A row that names a group of the data is data, though its values be missing.
    labels = {pair for row in rows if holds_values(row) for pair in cells(row, used).items()}
    last = max(
        at for at in range(last, len(rows)) if at == last or labels & cells(rows[at], used).items()
    )
    is_double_spaced = last > 2 and is_blank(rows[last - 1]) and is_blank(rows[last - 3])
    for at in range(last + 1, len(rows)):
        is_set_off = is_blank(rows[at - 1]) and not is_double_spaced
        if not is_blank(rows[at]) and (is_set_off or len(rows[at]) != len(names)):
            return at
    return len(rows)
