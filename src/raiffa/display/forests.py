"""Forest plots: a row for each estimate, with its interval."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from raiffa._typing import Array, Floats
from raiffa.display.canvas import Legend, as_written, inches, legend
from raiffa.display.colours import BLUE, GREY, ORANGE
from raiffa.display.formatting import shortened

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

    If the rows are too many to name, a few are named. If too many to draw, evenly spaced ones are
    drawn, from the first to the last. An interval that runs past the axis ends in an arrow.

    Args:
        name, colour: those of the estimate at a position.
        label: what the legend calls the estimates.
        raw: further estimates, to mark beside them.
        ranked: sort the rows. They are also sorted if too many to name.
        keep_order: never sort them, as for times.
        origin: draw a line at 0.
    """
    total = estimates.shape[1]
    order = np.flatnonzero(~np.isnan(estimates[0]))
    is_sorted = not keep_order and (ranked or order.size > _MOST_NAMED)
    if is_sorted:
        order = order[np.argsort(-estimates[0, order], kind="stable")]
    _, room = inches(ax)
    names_fit = order.size <= max(room / (0.72 * _ROW_HEIGHT), 2)
    y = _spaced(order.size, _MOST_DRAWN)
    drawn = estimates[:, order[y]]
    raw_drawn = None if raw is None else np.broadcast_to(raw, total)[order[y]]

    x_range = _scale_x_axis(ax, drawn, raw_drawn, origin=origin)
    colours = np.array([colour(int(row)) for row in order[y]])
    entries: Legend = {label: _draw_intervals(ax, y, drawn, colours, x_range, is_roomy=names_fit)}
    if raw_drawn is not None:
        marker, style = ("|", {"ms": 9, "mew": 1.8}) if names_fit else (".", {"ms": 3})
        (entries["raw estimate"],) = ax.plot(raw_drawn, y, marker, c=ORANGE, **style)

    named = y if names_fit else y[_spaced(y.size, max(2, int(room * 2.5)))]
    names = [shortened(name(int(order[row]))) for row in named]
    if is_sorted and not names_fit:
        names = [f"{text}  #{row + 1:,}" for text, row in zip(names, named, strict=True)]
    ax.set_yticks(named, names, fontsize=9, **as_written())
    legend(ax, entries, indent=max(map(len, names), default=0))
    margin = max(0.6, order.size / 50)
    ax.set(xlim=x_range, ylim=(max(order.size - 1, 0) + margin, -margin))
    omissions = []
    if y.size < order.size:
        omissions.append(f"{y.size} evenly spaced {'ranks' if is_sorted else 'rows'}")
    if order.size < total:
        omissions.append(f"{total - order.size:,} with no answer")
    if omissions:
        ax.set_ylabel("; ".join(omissions), fontsize=9)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color="0.92")
    ax.set_axisbelow(True)


def _scale_x_axis(
    ax: Axes, estimates: Array, raw: Array | None, *, origin: bool
) -> tuple[float, float]:
    """Choose a linear or a log axis, mark any `origin`, and return the range to show."""
    median, lower, upper = estimates
    points = np.concatenate([median, [] if raw is None else raw, [0.0] if origin else []])
    if origin:
        ax.axvline(0, color=GREY, lw=0.8)
    elif median.size and lower.min() > 0 and median.max() > _SPREAD_OUT * median.min():
        ax.set_xscale("log")
        logs = limits(np.log(points[points > 0]), np.log(lower), np.log(upper))
        left, right = np.exp(np.clip(logs, -230, 230))
        return left, right
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(axis="x", scilimits=(-3, 5))
    return limits(points, lower, upper)


def _draw_intervals(
    ax: Axes,
    y: Array,
    estimates: Array,
    colours: Array,
    x_range: tuple[float, float],
    *,
    is_roomy: bool,
) -> Line2D:
    """Draw a line and a dot in each row, and return what stands for them in the legend."""
    (median, lower, upper), (left, right) = estimates, x_range
    starts, stops = np.clip([lower, upper], 2 * left - right, 2 * right - left)
    ax.hlines(y, starts, stops, colors=list(colours), lw=2 if is_roomy else 0.7, alpha=0.45)
    for is_cut, edge, arrow in ((lower < left, left, "<"), (upper > right, right, ">")):
        if is_roomy and is_cut.any():
            at = np.full(is_cut.sum(), edge)
            ax.scatter(at, y[is_cut], 30, list(colours[is_cut]), marker=arrow, lw=0, clip_on=False)
    distinct = list(dict.fromkeys(colours))
    for colour in distinct:
        own = colours == colour
        ax.plot(median[own], y[own], "o", c=colour, ms=5 if is_roomy else 1.5, zorder=3)
    return Line2D([], [], marker="o", ms=5, c=distinct[0] if len(distinct) == 1 else GREY)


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
    """At `most` so many evenly spaced positions, from the first to the last of `size`."""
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
