"""The short table of a comparison, as cells for a page and as text that fits a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import polars as pl
from rich.cells import cell_len

from raiffa.decisions.columns import INFINITE_LOSS, INFINITE_MEAN, TAIL_LEFT_OUT, UNDEFINED_MEAN
from raiffa.display import formatting
from raiffa.display.decision import headline
from raiffa.display.intervals import percent
from raiffa.display.readout import ENDS, Readout
from raiffa.display.terminal import NOTHING, aligned, harmless, short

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
    """The first rows. A note is split into its remarks, and each remark is given once.

    Those about a column that is not shown are left out. A ranking that is too long to show whole
    starts with its leaders.
    """
    every_row = readout.rows
    if readout.overall is not None:
        overall = readout.overall.rows.with_columns(segment=-1)
        every_row = pl.concat([overall, every_row], how="vertical_relaxed")
    if readout.baseline is None and max_rows is not None and every_row.height > max_rows:
        every_row = every_row.sort("segment", -pl.col("prob_best"), nulls_last=True)
    rows = every_row[:max_rows]
    unseen = [INFINITE_MEAN, UNDEFINED_MEAN]
    if readout.baseline is not None:
        unseen += [INFINITE_LOSS, TAIL_LEFT_OUT]
    remarks: list[list[str]] = [
        [remark for remark in note.split("; ") if remark not in unseen] if note else []
        for note in rows["note"]
    ]
    distinct = list(dict.fromkeys(remark for each in remarks for remark in each))
    common = [remark for remark in distinct if all(remark in each for each in remarks)]
    marks = {r: number for number, r in enumerate([r for r in distinct if r not in common], 1)}
    notes = [f"Note: {harmless(remark)}" for remark in common]
    notes += [f"[{number}] {harmless(remark)}" for remark, number in marks.items()]

    spread = (pl.col("difference_upper") - pl.col("difference_lower")).min()
    scales = {"spread": spread, "size": pl.col("value").abs().max()}
    rows = rows.with_columns(**{k: v.over("segment", "metric") for k, v in scales.items()})
    lines = []
    for position, own in enumerate(remarks):
        line, numbers = _line(readout, rows[position]), [marks[r] for r in own if r in marks]
        line.cells["note"] = f"[{','.join(map(str, sorted(numbers)))}]" * bool(numbers)
        lines.append(line)
    heads = {
        # A formula that recodes the arms would be too long a head.
        "arm": "arm" if " if " in readout.across else harmless(readout.across),
        "n": "n" if readout.trials is None else "trials",
        "value": "value",
    }
    if readout.baseline is None:
        heads |= {"chance": "chance to be best", "loss": "expected loss"}
    else:
        kinds = set(rows.drop_nulls("change")["is_lift"])
        heads["lift"] = "difference" if kinds == {False} else "lift"
        heads |= {"interval": f"{percent(readout.mass)} interval", "chance": "chance to beat"}
    heads |= {"verdict": "verdict"} | ({"note": ""} if marks else {})
    return ShortTable(heads, lines, notes, every_row.height - rows.height)


def _line(readout: Readout, one_row: pl.DataFrame) -> Line:
    row = one_row.row(0, named=True)
    is_proportion = row["metric"] in readout.proportions
    cells = dict.fromkeys(("lift", "interval", "chance", "loss"), "")
    cells |= {"arm": harmless(readout.arm_name(row["arm"])), "n": formatting.count(row["n"])}
    cells["value"] = NOTHING
    if row["value"] is not None:
        cells["value"] = formatting.value(row["value"], is_proportion, row["size"], row["spread"])
    if row["change"] is not None:
        estimates = [row["change" + end] for end in ENDS]
        cells["lift"], lower, upper = formatting.changes(estimates, row["is_lift"], is_proportion)
        cells["interval"] = f"{lower.removesuffix(' pp')} to {upper}"
    chance = row["prob_best" if readout.baseline is None else "prob_beats_baseline"]
    if chance is not None:
        cells["chance"] = formatting.chance(chance)
    if row["expected_loss"] is not None:
        cells["loss"] = formatting.loss(row["expected_loss"], is_proportion, row["size"])

    verdict = cells["verdict"] = "baseline" if row["is_baseline"] else row["verdict"] or ""
    if row["doubt"] is not None and verdict not in ("", "baseline", "undecided", "invalid"):
        verdict, cells["verdict"] = "doubted", f"{verdict}?"
    return Line(
        _section(readout, row["segment"], row["row"], row["metric"]), row["arm"], verdict, cells
    )


def _section(readout: Readout, segment: int, row: int, metric: str) -> str:
    """The heading of a metric in a segment, which is numbered −1 if it is all of them."""
    heading = f"{metric} ({readout.goals[metric]})" if metric in readout.goals else metric
    if readout.keys:
        heading = f"{'Overall' if segment < 0 else readout.segment_name(row)}: {heading}"
    return harmless(heading)


def readout_text(readout: Readout, width: int = 80, max_rows: int | None = 60) -> str:
    """The decision, the table, its notes and the facts, in lines of at most `width` columns."""
    table = short_table(readout, max_rows)
    more = f"... and {table.hidden:,} more rows: --format csv, or the table itself, has them all"
    blocks = [
        *(_wrapped([text], width) for text in [headline(readout), *readout.warnings]),
        [*_fitted(table, width), *_wrapped([more] * bool(table.hidden), width)],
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
    return [line for text in texts for line in wrapper.wrap(harmless(text))]


def _fitted(table: ShortTable, width: int) -> list[str]:
    """The first of ever narrower layouts that fits, with a heading over each section."""
    for columns, longest_name, gap in _layouts(list(table.heads)):
        heads = [table.heads[name] for name in columns]
        # The longest heads take two lines.
        stacked = [
            h.partition(" ")[::2] if c in _STACKED else ("", h)
            for c, h in zip(columns, heads, strict=True)
        ]
        cells = [*map(list, zip(*stacked, strict=True))]
        cells += [[line.cells[name] for name in columns] for line in table.lines]
        cells = [[short(arm, longest_name), *others] for arm, *others in cells]
        to_the_right = [name in _TO_THE_RIGHT for name in columns]
        rows = [f"  {row}".rstrip() for row in aligned(cells, to_the_right, gap)]
        if max(map(cell_len, rows)) <= width:
            break
    text, body = [row for row in rows[:2] if row], iter(rows[2:])
    for section, lines in table.sections:
        text += [short(section, width - 1), *(next(body) for _ in lines)]
    return text


def _layouts(columns: list[str]) -> Iterator[tuple[list[str], int, int]]:
    """The columns to show, the longest that an arm's name may be, and the gap between columns."""
    for longest_name in range(60, _SHORTEST_NAME - 1, -2):
        yield columns, longest_name, 2
    yield columns, _SHORTEST_NAME, 1
    for dropped in _DISPENSABLE:
        columns = [name for name in columns if name != dropped]
        yield columns, _SHORTEST_NAME, 1
