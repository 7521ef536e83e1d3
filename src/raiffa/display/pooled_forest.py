"""The forest plot of a meta-analysis: the population, and each group alone and shrunken."""

from collections.abc import Callable

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import expit

from raiffa._typing import Array
from raiffa.display.canvas import Legend, as_written, legend, name_axis, panels
from raiffa.display.colours import BLUE, GREY, ORANGE
from raiffa.display.forests import limits
from raiffa.display.formatting import key_text, shortened
from raiffa.display.intervals import IntervalRule
from raiffa.display.populations import Learned, notes_on_intervals
from raiffa.display.views import View
from raiffa.inference import Fit
from raiffa.inference.hierarchy.pooling import NEW_GROUP, FromPopulation
from raiffa.likelihoods import Estimate

MOST_ROWS = 60
_ROW_HEIGHT = 0.27  # inches
_LETTER_WIDTH = 5.2  # points
_ESTIMATES = ["median", "lower", "upper"]
# The hyperparameters that locate a typical group, and the map from each to the group's parameter.
_CENTRES: dict[str, Callable[[Array], Array]] = {
    "mean": np.positive,
    "mean_logit": expit,
    "mean_log": np.exp,
}


def pooled_forest(view: View, learned: Learned, where: Axes | Figure | None) -> Axes:
    """Each pool has its diamond and its prediction interval, and then its groups in order."""
    fit, intervals, analysis = view.fit, IntervalRule(view.mass, view.interval), view.fit.analysis
    assert isinstance(analysis, FromPopulation)
    name, pools = fit.likelihood.parameters[0], analysis.pools
    shrunken = view.table.filter(parameter=name)[_ESTIMATES].to_numpy().T
    own, areas = _own_estimates(fit, analysis, intervals)
    each = learned.table.height // pools.size
    tables = list(learned.table.iter_slices(each))
    count = shrunken.shape[1] + pools.size * (each + 0.5 + bool(learned.keys))
    count += sum(len(notes_on_intervals(table)) for table in tables)
    (ax,) = panels(where, 1, 1.5 + _ROW_HEIGHT * count, 9.0)
    rows = _Rows(ax, np.nanmedian(shrunken[2] - shrunken[1]))
    rows.figures("own estimate", "posterior", weight="bold")
    for pool, table in enumerate(tables):
        if learned.keys:
            rows.add(", ".join(map(key_text, table[list(learned.keys)].row(0))), is_heading=True)
        _add_population(rows, analysis, table)
        ax.axhline(rows.y + 0.75, color="0.85", lw=0.8)
        rows.y += 0.5
        for group in np.flatnonzero(pools.codes == pool):
            assert fit.groups is not None
            keys = fit.groups.frame.drop(learned.keys).row(int(group))
            rows.add(", ".join(map(key_text, keys)))
            rows.group(own[:, group], shrunken[:, group], areas[group])
        rows.y += 0.3
    rows.finish(has_null=isinstance(fit.likelihood, Estimate))
    name_axis(ax, f"{axis_name(fit)}, with {intervals.name}s")
    return ax


def axis_name(fit: Fit) -> str:
    """The user's name for the estimates, unless that is a long formula; or else the parameter's."""
    values, name = fit.provenance.reading.columns.get("values"), fit.likelihood.parameters[0]
    if not isinstance(values, str) or name != "mean":
        return name
    return "estimate" if "(" in values and shortened(values) != values else shortened(values)


def centre(analysis: FromPopulation, table: pl.DataFrame) -> Array | None:
    """The median and the interval of a typical group's parameter, from one pool's population."""
    if analysis.kernel.in_conjugate_variable() is analysis.kernel and not analysis.predictors:
        for name in _CENTRES.keys() & set(table["parameter"]):
            return _CENTRES[name](table.filter(parameter=name)[_ESTIMATES].to_numpy()[0])
    return None


def _own_estimates(
    fit: Fit, analysis: FromPopulation, intervals: IntervalRule
) -> tuple[Array, Array]:
    """What each group's rows say alone, and its precision as a share of the greatest."""
    likelihood, (data, positions, *_) = fit.likelihood, analysis.tally
    name, found = likelihood.parameters[0], np.full((3, len(positions)), np.nan)
    if likelihood.reference_prior is not None:
        alone = Fit(
            likelihood, None, fit.statistics, fit.pool * ("shared_variance" in likelihood.known)
        )
        found = intervals.estimates(likelihood.scalar_marginal(alone.posterior, name))
    found[0] = mle[name] if isinstance(mle := fit.mle, dict) else mle
    found[1:] = np.fmin(found[1], found[0]), np.fmax(found[2], found[0])
    precision = np.append(data.groups.estimate()[1], 0.0)[positions]
    return found, precision / (precision.max() or 1.0)


def _add_population(rows: "_Rows", analysis: FromPopulation, table: pl.DataFrame) -> None:
    """The diamond and the prediction interval. Other hyperparameters get only their figures."""
    typical = centre(analysis, table)
    for name, *numbers in table["parameter", *_ESTIMATES].rows():
        estimate = np.array(numbers, dtype=float)
        if name == NEW_GROUP:
            rows.add("a new group", is_heading=True)
            rows.prediction(estimate)
        elif name in _CENTRES and typical is not None:
            rows.add("pooled " + ("mean" if name == "mean" else "median"), is_heading=True)
            rows.diamond(typical)
        else:
            rows.add(f"{name} between groups" if name == "sd" else name, is_heading=True)
            rows.figures("", _written(estimate, (estimate[2] - estimate[1]) or abs(estimate[0])))
    for note in notes_on_intervals(table):
        rows.note(note)


class _Rows:
    """A forest that is drawn from the top down, with columns of figures to its right."""

    def __init__(self, ax: Axes, width: float) -> None:
        self.ax, self.y, self._width = ax, 0.0, width
        self._labels: list[tuple[float, str, bool]] = []
        self._figures: list[tuple[float, str, str, str]] = []
        self._drawn: list[Array] = []
        self._entries: Legend = {}

    def add(self, label: str, *, is_heading: bool = False) -> None:
        """Start the next row, with this label."""
        self.y += 1
        self._labels.append((self.y, shortened(label), is_heading))

    def note(self, text: str) -> None:
        """Give a row to a caution, which may run on under the columns of figures."""
        self.y += 1
        written = self.ax.text(0, self.y, text, transform=self.ax.get_yaxis_transform())
        written.set(va="center", fontsize=8, fontstyle="italic", color="0.3", in_layout=False)
        written.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 1})

    def figures(self, own: str, posterior: str, weight: str = "normal") -> None:
        """Put these texts in the current row's two columns."""
        self._figures.append((self.y, own, posterior, weight))

    def group(self, own: Array, shrunken: Array, area: float) -> None:
        """Draw a group's own interval, with a square of this area, above its shrunken one."""
        for label, estimate, offset, colour, marker, size in (
            ("own estimate", own, -0.16, "0.25", "s", 2.5 + 4.5 * np.sqrt(area)),
            ("shrunken", shrunken, 0.16, BLUE, "o", 4),
        ):
            y = self.y + offset
            self.ax.plot(estimate[1:], [y, y], color=colour, lw=1.2)
            self.ax.plot(estimate[0], y, marker, color=colour, ms=size)
            self._entries[label] = Line2D([], [], color=colour, marker=marker, ms=4, lw=1.2)
            self._drawn.append(estimate)
        self.figures(_written(own, self._width), _written(shrunken, self._width))

    def diamond(self, estimate: Array) -> None:
        y = self.y + np.array([0, -0.36, 0, 0.36])
        self.ax.fill(estimate[[1, 0, 2, 0]], y, color=BLUE, lw=1.5)
        self._drawn.append(estimate)
        self.figures("", _written(estimate, self._width), "bold")

    def prediction(self, estimate: Array) -> None:
        (self._entries["prediction interval"],) = self.ax.plot(
            estimate[1:], [self.y] * 2, color=ORANGE, lw=5, solid_capstyle="butt"
        )
        self._drawn.append(estimate)
        self.figures("", _written(estimate, self._width), "bold")

    def finish(self, has_null: bool) -> None:
        """Set the labels and the limits, and draw a null line at 0 if the effects have one."""
        ax, (places, labels, are_headings) = self.ax, zip(*self._labels, strict=True)
        ax.set_yticks(places, labels, fontsize=9, **as_written())
        for text, is_heading in zip(ax.get_yticklabels(), are_headings, strict=True):
            text.set_fontweight("bold" if is_heading else "normal")
        if has_null:
            ax.axvline(0, color=GREY, lw=0.9, zorder=0)
        drawn = np.transpose(self._drawn)
        lower, upper = drawn[1:, ~np.isnan(drawn).any(axis=0)]
        marks = np.append(drawn[0], [0.0] * has_null)
        ax.set(xlim=limits(marks, lower, upper), ylim=(self.y + 0.4, -0.5))
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)
        ax.locator_params(axis="x", nbins=6)
        legend(ax, self._entries)
        self._write_figures()

    def _write_figures(self) -> None:
        offset, edge = 0.0, self.ax.get_yaxis_transform()
        places, *columns, weights = zip(*self._figures, strict=True)
        for column in columns:
            offset += 12 + _LETTER_WIDTH * max(map(len, column))
            for y, text, weight in zip(places, column, weights, strict=True):
                style = {"ha": "right", "va": "center", "fontsize": 8.5, "weight": weight}
                self.ax.annotate(text, (1, y), (offset, 0), edge, "offset points", **style)


def _written(estimate: Array, width: float) -> str:
    """An estimate and its interval, to about a hundredth of a typical `width`.

    >>> _written(np.array([-1.5735, -2.2379, -0.9335]), 1.3)
    '−1.57 [−2.24, −0.93]'
    """
    if np.isnan(estimate[0]):
        return ""
    decimals = 2 - int(np.floor(np.log10(width) + 0.5)) if 0 < width < np.inf else 2
    style = f".{max(decimals, 0)}f" if -6 < decimals < 7 else ".3g"
    middle, lower, upper = (format(x, style).replace("-", "−") for x in estimate)
    return f"{middle} [{lower}, {upper}]" if estimate[1] < estimate[2] else middle
