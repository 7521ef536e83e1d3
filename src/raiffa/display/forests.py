"""Forest plots: a row for each estimate, with its interval."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from raiffa._typing import Array, Floats
from raiffa.display.canvas import BLUE, GREY, ORANGE, Legend, as_written, inches, legend, short

_ROW_HEIGHT = 0.2  # inches
_MOST_NAMED = 75
_MOST_DRAWN = 500
# Positive medians that differ by this factor get a log axis.
_SPREAD_OUT = 1000
_ISO_TIME = r"^\d{4}-\d\d(-\d\d([T ][\d:.]+)?)?$"


def height(rows: int) -> float:
    """The inches that a forest needs."""
    return max(2.4, 1.3 + _ROW_HEIGHT * rows) if rows <= _MOST_NAMED else 5.0


def forest(
    ax: Axes,
    estimates: Array,
    name: Callable[[int], str],
    label: str,
    *,
    raw: Floats | None = None,
    ranked: bool = True,
    keep_order: bool = False,
    origin: bool = False,
    colour: Callable[[int], str] = lambda _: BLUE,
) -> None:
    """Draw `estimates`, which are medians, lower ends and upper ends, with NaN where unknown.

    The rows are sorted if they are `ranked`, or too many to name, unless they must `keep_order`, as
    times must. If too many to name, a few are named. If too many to draw, evenly spaced ones are
    drawn, from the first to the last. `origin` draws a line at 0. An interval that runs past the
    axis ends in an arrow.
    """
    total = estimates.shape[1]
    order = np.flatnonzero(~np.isnan(estimates[0]))
    if is_sorted := not keep_order and (ranked or order.size > _MOST_NAMED):
        order = order[np.argsort(-estimates[0, order], kind="stable")]
    _, room = inches(ax)
    names_fit = order.size <= max(room / (0.72 * _ROW_HEIGHT), 2)
    y = _spaced(order.size, _MOST_DRAWN)
    median, lower, upper = estimates[:, order[y]]
    marks = [median] if raw is None else [median, np.broadcast_to(raw, total)[order[y]]]
    points = np.concatenate([*marks, [0.0] * origin])
    if not origin and y.size and lower.min() > 0 and median.max() > _SPREAD_OUT * median.min():
        ax.set_xscale("log")
        logs = limits(np.log(points[points > 0]), np.log(lower), np.log(upper))
        left, right = np.exp(np.clip(logs, -230, 230))
    else:
        left, right = limits(points, lower, upper)
        ax.locator_params(axis="x", nbins=5)
        ax.ticklabel_format(axis="x", scilimits=(-3, 5))
    if origin:
        ax.axvline(0, color=GREY, lw=0.8)

    ends = np.clip([lower, upper], 2 * left - right, 2 * right - left)
    colours, size = np.array([colour(int(row)) for row in order[y]]), 5 if names_fit else 1.5
    ax.hlines(y, ends[0], ends[1], colors=list(colours), lw=2 if names_fit else 0.7, alpha=0.45)
    for is_cut, edge, arrow in ((lower < left, left, "<"), (upper > right, right, ">")):
        if names_fit and is_cut.any():
            at = np.full(is_cut.sum(), edge)
            ax.scatter(at, y[is_cut], 30, list(colours[is_cut]), marker=arrow, lw=0, clip_on=False)
    for each in (distinct := list(dict.fromkeys(colours))):
        ax.plot(median[colours == each], y[colours == each], "o", c=each, ms=size, zorder=3)
    key = Line2D([], [], marker="o", ms=5, c=distinct[0] if len(distinct) == 1 else GREY)
    entries: Legend = {label: key}
    if raw is not None:
        style = {"ms": 9, "mew": 1.8} if names_fit else {"ms": 3}
        (entries["raw estimate"],) = ax.plot(
            marks[1], y, "|" if names_fit else ".", c=ORANGE, **style
        )

    named = y if names_fit else y[_spaced(y.size, max(2, int(room * 2.5)))]
    has_rank = is_sorted and not names_fit
    names = [short(name(int(order[row]))) + f"  #{row + 1:,}" * has_rank for row in named]
    ax.set_yticks(named, names, fontsize=9, **as_written())
    legend(ax, entries, indent=max(map(len, names), default=0))
    margin = max(0.6, order.size / 50)
    ax.set(xlim=(left, right), ylim=(max(order.size - 1, 0) + margin, -margin))
    if order.size < total or y.size < order.size:
        remarks = [f"{y.size} evenly spaced {'ranks' if is_sorted else 'rows'}"] * (
            y.size < order.size
        )
        remarks += [f"{total - order.size:,} with no answer"] * (order.size < total)
        ax.set_ylabel("; ".join(remarks), fontsize=9)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color="0.92")
    ax.set_axisbelow(True)


def bars(chances: Array) -> Array:
    """Probabilities in the form that `forest` takes, with lines that start from 0."""
    return np.array([chances, 0 * chances, chances])


def as_times(key: pl.Series) -> Array | None:
    """A key as NumPy times, if it holds dates, times, or text that spells them as ISO 8601 does."""
    if key.dtype in (pl.Date, pl.Datetime):
        return key.to_numpy()
    if key.dtype == pl.String and key.str.contains(_ISO_TIME).all() and key.count():
        with suppress(ValueError):
            return key.fill_null("NaT").to_numpy().astype("datetime64[us]")
    return None


def _spaced(size: int, most: int) -> Array:
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


def limits(marks: Array, lower: Array, upper: Array) -> tuple[float, float]:
    """A range for all the marks, and for their intervals but those that would dwarf the rest."""
    marks, widths = (values[np.isfinite(values)] for values in (marks, upper - lower))
    if not marks.size:
        return 0.0, 1.0
    span = max(np.ptp(marks), 3 * np.median(widths) if widths.size else 0)
    left = max(lower.min(initial=marks.min()), marks.min() - span)
    right = min(upper.max(initial=marks.max()), marks.max() + span)
    margin = (right - left) / 25 or abs(left) / 10 or 1
    return left - margin, right + margin
