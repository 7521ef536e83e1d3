"""The short table of a comparison, as cells for a page and as text that fits a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import polars as pl
from rich.cells import cell_len

from raiffa.decisions.columns import INFINITE_LOSS, INFINITE_MEAN, TAIL_LEFT_OUT, UNDEFINED_MEAN
from raiffa.display import formatting
from raiffa.display.formatting import percent, printable, shortened
from raiffa.display.readout import ENDS, Readout
from raiffa.display.terminal import NULL_CELL, aligned
from raiffa.display.verdicts import headline

_TO_THE_RIGHT = ("n", "value", "lift", "interval", "chance", "loss")
_STACKED = ("chance", "loss")
# What a terminal that is too narrow loses, in turn, once names and gaps are at their shortest.
_DISPENSABLE = ("n", "loss", "value", "chance", "interval")
_SHORTEST_NAME = 14


class Line(NamedTuple):
    """One arm's cells by column, with its segment and metric as `section`.

    Attributes:
        arm: its number, which sets its colour.
        verdict: the verdict alone, or "doubted".
    """

    section: str
    arm: int
    verdict: str
    cells: dict[str, str]


class ShortTable(NamedTuple):
    """The heads of the columns, the lines, the footnotes, and the number of rows left out."""

    heads: dict[str, str]
    lines: list[Line]
    notes: list[str]
    hidden: int

    @property
    def sections(self) -> list[tuple[str, list[Line]]]:
        """The lines of each segment and metric."""
        return [(name, list(lines)) for name, lines in groupby(self.lines, lambda x: x.section)]


def short_table(readout: Readout, max_rows: int | None) -> ShortTable:
    """The first rows as text, with the overall result before those of the segments.

    A ranking that is too long to show whole starts with its leaders.
    """
    every_row = readout.rows
    if readout.overall is not None:
        overall = readout.overall.rows.with_columns(segment=-1)
        every_row = pl.concat([overall, every_row], how="vertical_relaxed")
    if readout.baseline is None and max_rows is not None and every_row.height > max_rows:
        every_row = every_row.sort("segment", -pl.col("prob_best"), nulls_last=True)
    rows = every_row[:max_rows]
    # These set the digits of the values, alike for all the arms that are compared.
    spread = (pl.col("difference_upper") - pl.col("difference_lower")).min()
    size = pl.col("value").abs().max()
    rows = rows.with_columns(
        spread=spread.over("segment", "metric"), size=size.over("segment", "metric")
    )
    marks, notes = _footnotes(readout, rows["note"])
    lines = [_line(readout, rows[position], mark) for position, mark in enumerate(marks)]
    heads = _heads(readout, rows) | ({"note": ""} if any(marks) else {})
    return ShortTable(heads, lines, notes, every_row.height - rows.height)


def _footnotes(readout: Readout, notes: pl.Series) -> tuple[list[str], list[str]]:
    """Each row's mark, such as "[1,3]", and the footnotes.

    A note is split into its remarks, and each is given once: with no number if all rows have it.
    Those about a column that is not shown are left out.
    """
    unseen = [INFINITE_MEAN, UNDEFINED_MEAN]
    if readout.baseline is not None:
        unseen += [INFINITE_LOSS, TAIL_LEFT_OUT]
    by_row: list[list[str]] = [
        [remark for remark in note.split("; ") if remark not in unseen] if note else []
        for note in notes
    ]
    distinct = list(dict.fromkeys(remark for remarks in by_row for remark in remarks))
    common = [remark for remark in distinct if all(remark in remarks for remarks in by_row)]
    others = [remark for remark in distinct if remark not in common]
    numbers = {remark: number for number, remark in enumerate(others, start=1)}
    marks = []
    for remarks in by_row:
        own = sorted(numbers[remark] for remark in remarks if remark in numbers)
        marks.append(f"[{','.join(map(str, own))}]" if own else "")
    footnotes = [f"Note: {printable(remark)}" for remark in common]
    footnotes += [f"[{number}] {printable(remark)}" for remark, number in numbers.items()]
    return marks, footnotes


def _heads(readout: Readout, rows: pl.DataFrame) -> dict[str, str]:
    """The heading of each column that these rows need, but for the notes."""
    heads = {
        # A formula that recodes the arms would be too long a heading.
        "arm": "arm" if " if " in readout.across else printable(readout.across),
        "n": "n" if readout.trials is None else "trials",
        "value": "value",
    }
    if readout.baseline is None:
        heads |= {"chance": "chance to be best", "loss": "expected loss"}
    else:
        has_only_differences = set(rows.drop_nulls("change")["is_lift"]) == {False}
        heads["lift"] = "difference" if has_only_differences else "lift"
        heads |= {"interval": f"{percent(readout.mass)} interval", "chance": "chance to beat"}
    return heads | {"verdict": "verdict"}


def _line(readout: Readout, one_row: pl.DataFrame, mark: str) -> Line:
    """The cells of one row, with the `mark` of its footnotes."""
    row = one_row.row(0, named=True)
    is_proportion = row["metric"] in readout.proportions
    cells = dict.fromkeys(("lift", "interval", "chance", "loss"), "")
    cells |= {"arm": printable(readout.arm_name(row["arm"])), "n": formatting.count(row["n"])}
    cells |= {"value": NULL_CELL, "note": mark}
    if row["value"] is not None:
        cells["value"] = formatting.value(
            row["value"], row["size"], row["spread"], is_proportion=is_proportion
        )
    if row["change"] is not None:
        estimates = [row["change" + end] for end in ENDS]
        cells["lift"], lower, upper = formatting.changes(
            estimates, is_lift=row["is_lift"], is_proportion=is_proportion
        )
        cells["interval"] = f"{lower.removesuffix(' pp')} to {upper}"
    chance = row["prob_best" if readout.baseline is None else "prob_beats_baseline"]
    if chance is not None:
        cells["chance"] = formatting.chance(chance)
    if row["expected_loss"] is not None:
        cells["loss"] = formatting.loss(
            row["expected_loss"], row["size"], is_proportion=is_proportion
        )

    verdict = cells["verdict"] = "baseline" if row["is_baseline"] else row["verdict"] or ""
    if row["doubt"] is not None and verdict not in ("", "baseline", "undecided", "invalid"):
        verdict, cells["verdict"] = "doubted", f"{verdict}?"
    section = _section(readout, row["segment"], row["row"], row["metric"])
    return Line(section, row["arm"], verdict, cells)


def _section(readout: Readout, segment: int, row: int, metric: str) -> str:
    """The heading of a metric in a segment, which is numbered −1 if it is all of them."""
    heading = f"{metric} ({readout.goals[metric]})" if metric in readout.goals else metric
    if readout.keys:
        heading = f"{'Overall' if segment < 0 else readout.segment_name(row)}: {heading}"
    return printable(heading)


def readout_text(readout: Readout, width: int = 80, max_rows: int | None = 60) -> str:
    """The decision, the table, its notes and the facts, in lines of at most `width` columns."""
    table = short_table(readout, max_rows)
    more = f"... and {table.hidden:,} more rows: --format csv, or the table itself, has them all"
    blocks = [
        *(_wrapped([text], width) for text in [headline(readout), *readout.warnings]),
        [*_fitted(table, width), *_wrapped([more] if table.hidden else [], width)],
        _wrapped(table.notes, width, indent=4),
        _wrapped([readout.rule], width),
        labelled(readout.facts, width),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def labelled(facts: Sequence[tuple[str, str]], width: int) -> list[str]:
    """Labels in a column, with their text wrapped beside them."""
    indent = max((len(label) for label, _ in facts), default=0) + 2
    return _wrapped([f"{label:<{indent}}{text}" for label, text in facts], width, indent)


def _wrapped(texts: Iterable[str], width: int, indent: int = 0) -> list[str]:
    wrapper = textwrap.TextWrapper(
        max(width, indent + 10), subsequent_indent=" " * indent, break_on_hyphens=False
    )
    return [line for text in texts for line in wrapper.wrap(printable(text))]


def _fitted(table: ShortTable, width: int) -> list[str]:
    """The first of ever narrower layouts that fits, with a heading over each section."""
    for columns, longest_name, gap in _layouts(list(table.heads)):
        upper, lower = zip(
            *(_on_two_lines(name, table.heads[name]) for name in columns), strict=True
        )
        cells = [list(upper), list(lower)]
        cells += [[line.cells[name] for name in columns] for line in table.lines]
        cells = [[shortened(arm, longest_name), *others] for arm, *others in cells]
        to_the_right = [name in _TO_THE_RIGHT for name in columns]
        rows = [f"  {row}".rstrip() for row in aligned(cells, to_the_right, gap)]
        if max(map(cell_len, rows)) <= width:
            break
    text, body = [row for row in rows[:2] if row], iter(rows[2:])
    for section, lines in table.sections:
        text += [shortened(section, width - 1), *(next(body) for _ in lines)]
    return text


def _on_two_lines(column: str, head: str) -> tuple[str, str]:
    """A heading, of which only the longest have a first word on the upper line."""
    first, _, rest = head.partition(" ")
    return (first, rest) if column in _STACKED else ("", head)


def _layouts(columns: list[str]) -> Iterator[tuple[list[str], int, int]]:
    """The columns to show, the longest that an arm's name may be, and the gap between columns."""
    for longest_name in range(60, _SHORTEST_NAME - 1, -2):
        yield columns, longest_name, 2
    yield columns, _SHORTEST_NAME, 1
    for dropped in _DISPENSABLE:
        columns = [name for name in columns if name != dropped]
        yield columns, _SHORTEST_NAME, 1
