"""The plots of a comparison. An arm has one colour in all of them, and time runs in order."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raiffa._typing import Array
from raiffa.display.canvas import DASHES, Legend, as_percent, as_written, legend, name_axis, panels
from raiffa.display.colours import COLOURS, GREY
from raiffa.display.densities import Densities
from raiffa.display.forests import as_times, bars, forest, height, limits
from raiffa.display.formatting import shortened
from raiffa.display.intervals import IntervalRule
from raiffa.display.readout import ENDS, Readout
from raiffa.distributions import Scalar, tabulated
from raiffa.numerics.elementwise import quiet

_MOST_PANELS = 6
_HEIGHT = 3.2  # inches


class Panel(NamedTuple):
    """A plot that is yet to be drawn, with the inches of height that it needs."""

    draw: Callable[[Axes], None]
    height: float


def plot_readout(
    readout: Readout, ax: Axes | Figure | None = None, interval: str = "equal-tailed"
) -> Axes:
    """Draw all the panels, and return the first."""
    parts = list(panels_of(readout, interval))
    axes = panels(ax, len(parts), max(part.height for part in parts))
    for part, each in zip(parts, axes, strict=True):
        part.draw(each)
    if readout.is_invalid:
        axes[0].set_title("Invalid: do not act on these results", color="#B42318", pad=24)
    return axes[0]


def panels_of(readout: Readout, interval: str = "equal-tailed") -> Iterator[Panel]:
    """The arms' posteriors if there are any, then their changes or their chances of being best."""
    rows = readout.rows
    if readout.posteriors is not None:
        yield _values(readout, readout.posteriors, IntervalRule(readout.mass, interval))
    if readout.baseline is None:
        rows = rows.drop_nulls("prob_best")
        chances = bars(rows["prob_best"].to_numpy())
        yield _estimates(
            readout, rows, chances, "chance to be best", "probability", is_percent=True
        )
        return
    rows, label = rows.drop_nulls("change"), IntervalRule(readout.mass, "equal-tailed").name
    # Lifts share a scale, so without segments those of all the metrics share a panel.
    is_apart = ~pl.col("is_lift").all().over("metric") | bool(readout.keys)
    parts = rows.with_columns(panel=pl.when(is_apart).then("metric")).partition_by("panel")
    for part in parts[:_MOST_PANELS] or [rows]:
        is_lift = 2 * part["is_lift"].sum() >= part.height
        name = "lift" if is_lift else "difference"
        part = part.filter("is_lift") if is_lift else part
        estimates = part[[name + end for end in ENDS]].to_numpy().T
        if readout.is_experiment and part["metric"].n_unique() == 1:
            name += f" in {shortened(part['metric'][0])}"
        title = f"{name} against {shortened(readout.baseline)}"
        yield _estimates(readout, part, estimates, title, f"median, {label}", is_percent=is_lift)


@quiet
def _values(readout: Readout, posteriors: Scalar, intervals: IntervalRule) -> Panel:
    """A density for each of a few arms, or else an interval for each arm of each segment."""
    rows, (metric,) = readout.rows.drop_nulls("value"), readout.metrics
    posteriors = tabulated(posteriors)[rows["row"].rank().cast(pl.Int64).to_numpy() - 1]
    is_percent = metric in readout.proportions
    if readout.keys or not 0 < rows.height <= len(COLOURS):
        label, estimates = f"median, {intervals.name}", intervals.estimates(posteriors)
        return _estimates(
            readout, rows, estimates, shortened(metric), label, is_percent=is_percent, origin=False
        )

    @quiet
    def draw(ax: Axes) -> None:
        panel = Densities(ax, metric, list(posteriors), intervals)
        for posterior, arm, dash in zip(posteriors, rows["arm"], cycle(DASHES), strict=False):
            name = shortened(readout.arm_name(arm))
            if name in panel.entries:  # Long names may be shortened alike.
                name += f" ({arm + 1})"
            panel.draw(posterior, name, readout.colour(arm), dash, main=True)
        panel.finish()
        if is_percent:
            ax.xaxis.set_major_formatter(as_percent)

    return Panel(draw, _HEIGHT)


def _estimates(
    readout: Readout,
    rows: pl.DataFrame,
    estimates: Array,
    title: str,
    label: str,
    *,
    is_percent: bool,
    origin: bool = True,
) -> Panel:
    """Medians and intervals: over time if the segments are times, and otherwise as a forest."""
    times = [as_times(readout.table[key]) for key in readout.keys]
    if len(times) == 1 and times[0] is not None and 0 < rows["arm"].n_unique() <= len(COLOURS):
        arms, when = rows["arm"].to_numpy(), times[0][rows["row"].to_numpy()]
        draw = partial(_timeline, readout, arms, when, estimates, title)
        return Panel(partial(draw, is_percent=is_percent, origin=origin), _HEIGHT)

    has_arms = rows["arm"].n_unique() > 1 or not (readout.keys or len(readout.metrics) > 1)
    has_metrics = len(readout.metrics) > 1 and rows["metric"].n_unique() > 1
    is_in_time = any(each is not None for each in [*times, as_times(readout.table[readout.across])])

    def name(position: int) -> str:
        row, metric, arm = rows["row", "metric", "arm"].row(position)
        parts = [readout.segment_name(row)] if readout.keys else []
        if has_metrics:
            parts.append(metric)
        if has_arms:
            parts.append(readout.arm_name(arm))
        return ", ".join(parts or [metric])

    def draw_forest(ax: Axes) -> None:
        forest(
            ax,
            estimates,
            name,
            label,
            ranked=not (readout.keys or has_metrics),
            keep_order=is_in_time,
            origin=origin,
            colour=lambda position: readout.colour(rows["arm"][position]),
        )
        name_axis(ax, title)
        if is_percent:
            ax.xaxis.set_major_formatter(as_percent)

    return Panel(draw_forest, height(rows.height))


def _timeline(
    readout: Readout,
    arms: Array,
    times: Array,
    estimates: Array,
    title: str,
    ax: Axes,
    *,
    is_percent: bool,
    origin: bool,
) -> None:
    """A line for each arm, within the band of its intervals."""
    entries: Legend = {}
    for arm in np.unique(arms):
        chosen = np.flatnonzero((arms == arm) & ~np.isnat(times))
        chosen = chosen[times[chosen].argsort()]
        x, (median, lower, upper) = times[chosen], estimates[:, chosen]
        name, colour = shortened(readout.arm_name(int(arm))), readout.colour(int(arm))
        marker = "o" if chosen.size <= 40 else ""
        (entries[name],) = ax.plot(x, median, c=colour, marker=marker, ms=3)
        if readout.baseline is not None or not origin:
            ax.fill_between(x, lower, upper, color=colour, alpha=0.15, lw=0)
    if origin:
        ax.axhline(0, color=GREY, lw=0.8)
    median, lower, upper = estimates
    ax.set_ylim(limits(np.append(median, 0.0) if origin else median, lower, upper))
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
    ax.xaxis.set(major_locator=locator, major_formatter=formatter)
    if is_percent:
        ax.yaxis.set_major_formatter(as_percent)
    ax.set_ylabel(title, **as_written())
    name_axis(ax, shortened(readout.keys[0]))
    ax.grid(axis="y", color="0.92")
    legend(ax, entries)
