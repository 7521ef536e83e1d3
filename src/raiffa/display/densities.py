"""Scalar distributions as curves, bars and spikes on one axis."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from raiffa._typing import Array, Floats
from raiffa.display.canvas import entries_of, legend, name_axis
from raiffa.display.colours import BLUE
from raiffa.display.formatting import shortened
from raiffa.display.intervals import IntervalRule
from raiffa.distributions import (
    Continuous,
    Discrete,
    Scalar,
    SpikeAndSlab,
    TransformedDiscrete,
    tabulated,
)

_POINTS = 300
_MOST_BARS = 150
# The probability that may be left out of view on each side.
_TAIL = 5e-4
# A positive distribution whose interval reaches this many times its median gets a log axis.
_SKEWED = 50
# How far above the main distributions the axis may reach, to show the top of another.
_HEADROOM = 2.0


class Densities:
    """A panel whose range is chosen from the `main` distributions. Others may be drawn on it too.

    Attributes:
        entries: the legend so far, by label.
        grid: the values at which curves are drawn.
    """

    def __init__(self, ax: Axes, name: str, main: list[Scalar], intervals: IntervalRule) -> None:
        self.ax, self.name, self.intervals = ax, name, intervals
        self.entries = entries_of(ax)
        self._main_peak = self._highest_peak = 0.0
        # What is drawn already stays in view, and sets the scale.
        self._earlier_range = ax.get_xlim() if ax.has_data() else ()
        self._earlier_top = ax.get_ylim()[1] if ax.has_data() else 0.0
        self._is_discrete = all(_continuous_part(each)[0] is None for each in main)
        self._probability_axes: Axes | None = ax if self._is_discrete else None
        self._is_log = all(map(_is_positive, main)) and any(map(_is_skewed, main))
        if ax.has_data():
            self._is_log = ax.get_xscale() == "log"
        ends = np.concatenate([self._earlier_range, *map(self._range_in_view, main)])
        self.lower, self.upper = np.min(ends), np.max(ends)
        if self.lower == self.upper:
            self.lower, self.upper = self.lower + np.array([-1, 1]) * (abs(self.lower) / 10 or 1)
        self.grid = (np.geomspace if self._is_log else np.linspace)(self.lower, self.upper, _POINTS)

    def draw(
        self,
        distribution: Scalar,
        label: str,
        colour: str = BLUE,
        dash: str = "-",
        *,
        main: bool = False,
    ) -> None:
        """Add a distribution. A `main` one has its interval shaded, and is sure to fit."""
        continuous, weight = _continuous_part(distribution)
        shaded = self.intervals.of(distribution) if main else None
        if isinstance(distribution, Discrete | SpikeAndSlab):
            self.entries[label] = self._draw_point_masses(distribution, colour, dash, shaded)
        if continuous is None or self._is_discrete:
            return
        continuous = tabulated(continuous)
        assert isinstance(continuous, Continuous)
        # Quantiles find a peak that is narrower than the grid.
        quantiles = continuous.ppf(np.linspace(0.002, 0.998, 60))
        x = np.concatenate([self.grid, quantiles, shaded or ()])
        x = np.unique(x[(x >= self.lower) & (x <= self.upper)])
        y = np.asarray(weight * continuous.pdf(x) * (x if self._is_log else 1))
        # Where the density is infinite at an end, the points near it must not set the scale.
        sets_scale = np.isfinite(y)
        for end in () if self._is_log else continuous.support():
            if np.isinf(continuous.pdf(end)):
                sets_scale &= abs(x - end) > (self.upper - self.lower) / 100
        peak = y[sets_scale].max(initial=0.0)
        if main:
            self._main_peak = max(self._main_peak, peak)
        self._highest_peak = max(self._highest_peak, peak)
        y = np.minimum(y, 10 * peak)
        (self.entries[label],) = self.ax.plot(x, y, c=colour, ls=dash, lw=2 if main else 1.5)
        if shaded:
            within = (x >= shaded[0]) & (x <= shaded[1])
            self.ax.fill_between(x, y, where=within, color=colour, alpha=0.18, lw=0)

    def draw_unnormalised(self, logs: Floats, label: str, colour: str, dash: str) -> None:
        """Add a curve that has no scale of its own, from its logs on the `grid`."""
        logs = np.asarray(logs + (np.log(self.grid) if self._is_log else 0))
        if (known := np.isfinite(logs)).any() and not self._is_discrete:
            y = self._main_peak / 4 * np.exp(logs[known] - np.quantile(logs[known], 0.9))
            (self.entries[label],) = self.ax.plot(self.grid[known], y, color=colour, ls=dash)

    def finish(self) -> None:
        """Set the axes and the legend, once all is drawn."""
        ax = self.ax
        if self._is_log:
            ax.set_xscale("log")
        else:
            ax.locator_params(axis="x", nbins=5)
            ax.ticklabel_format(axis="x", scilimits=(-3, 5))
        if self._probability_axes is not None:
            self._probability_axes.autoscale(axis="y")
            self._probability_axes.set(ylabel="probability", ylim=(0, None))
        if not self._is_discrete:
            ax.set(ylabel="density of the logarithm" if self._is_log else "density", yticks=[])
            top = 1.06 * min(self._highest_peak, _HEADROOM * self._main_peak)
            ax.set_ylim(0, max(top, self._earlier_top) or None)
            ax.spines["left"].set_visible(False)
        if self._probability_axes is None:
            ax.set_xlim(self.lower, self.upper)
        name_axis(ax, shortened(self.name))
        legend(ax, self.entries)

    def _draw_point_masses(
        self,
        distribution: Discrete | SpikeAndSlab,
        colour: str,
        dash: str,
        shaded: tuple[float, float] | None,
    ) -> Artist:
        """Bars for a main discrete distribution, stems for spikes, and markers for the rest."""
        if self._probability_axes is None:
            self._probability_axes = self.ax.twinx()
            self._probability_axes.spines[["top", "left"]].set_visible(False)
        ax, x = self._probability_axes, np.unique(_atoms(distribution, self.lower, self.upper))
        x = x[(x >= self.lower) & (x <= self.upper)]
        y, few = distribution.pmf(x), x.size < _MOST_BARS / 2
        if not shaded:
            dash = "" if isinstance(distribution, SpikeAndSlab) else dash
            return ax.plot(x, y, c=colour, ls=dash, marker="o" if few else "", ms=4, mfc="w")[0]
        if isinstance(distribution, SpikeAndSlab) or x.size < 2:
            ax.vlines(x, 0, y, color=colour, lw=2)
            return ax.plot(x, y, "o" if few else ",", c=colour)[0]
        if (x % 1 == 0).all():
            ax.locator_params(axis="x", integer=True)
        within = (x >= shaded[0]) & (x <= shaded[1])
        shades = [(colour, 0.7 if inside else 0.25) for inside in within]
        bars = ax.bar(x, y, np.diff(x).min() * (0.85 if few else 1), color=shades)
        return bars[within.argmax()]

    def _range_in_view(self, distribution: Scalar) -> tuple[float, float]:
        """All but the far tails, and of a heavy tail no more than half the interval's length."""
        lower, upper = self.intervals.of(distribution)
        first = min(float(distribution.ppf(_TAIL)), lower)
        last = max(float(distribution.isf(_TAIL)), upper)
        if self._is_log:
            margin = np.sqrt(upper / max(lower, 1e-100))
            return max(first, lower / margin, 1e-100), min(last, upper * margin, 1e100)
        margin = (upper - lower) / 2 or np.inf
        ends = np.clip([first, last], lower - margin, upper + margin)
        # An end of the support that is all but in view is shown.
        support = np.array(distribution.support())
        first, last = np.where(abs(ends - support) < np.ptp(ends) / 20, support, ends)
        return max(first, -1e300), min(last, 1e300)


def _is_positive(distribution: Scalar) -> bool:
    return isinstance(distribution, Continuous) and bool(distribution.support()[0] >= 0)


def _is_skewed(distribution: Scalar) -> bool:
    """Whether the upper tail is so long that only a log axis would show the bulk."""
    upper_quantile = distribution.isf(0.025)
    return bool(_SKEWED * distribution.median() < upper_quantile < distribution.support()[1] / 2)


def _continuous_part(distribution: Scalar) -> tuple[Scalar | None, Floats]:
    """The continuous part of a distribution, or None, and its probability."""
    if isinstance(distribution, SpikeAndSlab):
        return distribution.slab()
    return (distribution, 1.0) if isinstance(distribution, Continuous) else (None, 0.0)


def _atoms(distribution: Scalar, lower: float, upper: float) -> Array:
    """The values that have a probability of their own. If they are many, evenly spaced ones."""
    if isinstance(distribution, SpikeAndSlab):
        return distribution.spikes()[0]
    if isinstance(distribution, TransformedDiscrete):
        base, transform = distribution.parts
        ends = np.sort(transform.inverse(np.clip([lower, upper], *distribution.support())))
        return np.asarray(transform(_atoms(base, *ends)))
    median, (least, most) = distribution.median(), distribution.support()
    first, last = np.rint(np.clip([lower, upper], least, most) - median)
    return np.asarray(median + np.arange(first, last + 1, (last - first) // _MOST_BARS + 1))
