"""Scalar distributions as curves, bars and spikes on one axis."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from raiffa._typing import Array
from raiffa.display.canvas import BLUE, entries_of, legend, name_axis, short
from raiffa.distributions import Continuous, SpikeAndSlab, TransformedDiscrete
from raiffa.distributions.integrated.numerical import tabulated

_POINTS = 300
_MOST_BARS = 150
_TAIL = 5e-4
# A positive law whose interval reaches this many times its median is drawn over its logarithm.
_SKEWED = 50
# How far above the main laws the axis may reach, to show the top of another.
_HEADROOM = 2.0


class Densities:
    """A panel whose range is chosen from the `main` laws, and on which others may be drawn too."""

    def __init__(self, ax: Axes, name: str, main: list[Any], region: Callable[[Any], Any]) -> None:
        self.ax, self.name, self.region = ax, name, region
        self.entries = entries_of(ax)
        self.top = self.highest = 0.0
        # What is drawn already stays in view, and sets the scale.
        self._earlier = (ax.get_xlim(), ax.get_ylim()[1]) if ax.has_data() else ((), 0.0)
        self.of_masses = all(_parts(law)[0] is None for law in main)
        self._masses: Axes | None = ax if self.of_masses else None
        self.log = all(map(_is_positive, main)) and any(map(_is_skewed, main))
        if ax.has_data():
            self.log = ax.get_xscale() == "log"
        ends = np.concatenate([self._earlier[0], *map(self._window, main)])
        self.lower, self.upper = np.min(ends), np.max(ends)
        if self.lower == self.upper:
            self.lower, self.upper = self.lower + np.array([-1, 1]) * (abs(self.lower) / 10 or 1)
        self.grid = (np.geomspace if self.log else np.linspace)(self.lower, self.upper, _POINTS)

    def draw(
        self, law: Any, label: str, colour: str = BLUE, dash: str = "-", *, main: bool = False
    ) -> None:
        """Add a law. A `main` one has its interval shaded, and is sure to fit."""
        slab, weight = _parts(law)
        region = self.region(law) if main else None
        if slab is not law:
            self.entries[label] = self._atoms(law, colour, dash, region)
        if slab is None or self.of_masses:
            return
        slab = tabulated(slab)
        # Quantiles find a peak that is narrower than the grid.
        x = np.concatenate([self.grid, slab.ppf(np.linspace(0.002, 0.998, 60)), region or ()])
        x = np.unique(x[(x >= self.lower) & (x <= self.upper)])
        y = weight * slab.pdf(x) * (x if self.log else 1)
        clear = np.isfinite(y)
        for end in () if self.log else slab.support():
            if np.isinf(slab.pdf(end)):
                clear &= abs(x - end) > (self.upper - self.lower) / 100
        peak = y[clear].max(initial=0.0)
        self.top, self.highest = max(self.top, peak * main), max(self.highest, peak)
        y = np.minimum(y, 10 * peak)
        (self.entries[label],) = self.ax.plot(x, y, c=colour, ls=dash, lw=2 if main else 1.5)
        if region:
            within = (x >= region[0]) & (x <= region[1])
            self.ax.fill_between(x, y, where=within, color=colour, alpha=0.18, lw=0)

    def sketch(self, logs: Array, label: str, colour: str, dash: str) -> None:
        """Add a curve that has no scale of its own, from its logs on the `grid`."""
        logs = logs + (np.log(self.grid) if self.log else 0)
        if (known := np.isfinite(logs)).any() and not self.of_masses:
            y = self.top / 4 * np.exp(logs[known] - np.quantile(logs[known], 0.9))
            (self.entries[label],) = self.ax.plot(self.grid[known], y, color=colour, ls=dash)

    def finish(self) -> None:
        ax = self.ax
        if self.log:
            ax.set_xscale("log")
        else:
            ax.locator_params(axis="x", nbins=5)
            ax.ticklabel_format(axis="x", scilimits=(-3, 5))
        if self._masses is not None:
            self._masses.autoscale(axis="y")
            self._masses.set(ylabel="probability", ylim=(0, None))
        if not self.of_masses:
            ax.set(ylabel="density" + " of the logarithm" * self.log, yticks=[])
            top = 1.06 * min(self.highest, _HEADROOM * self.top)
            ax.set_ylim(0, max(top, self._earlier[1]) or None)
            ax.spines["left"].set_visible(False)
        if self._masses is None:
            ax.set_xlim(self.lower, self.upper)
        name_axis(ax, short(self.name))
        legend(ax, self.entries)

    def _atoms(self, law: Any, colour: str, dash: str, region: Any) -> Any:
        if self._masses is None:
            self._masses = self.ax.twinx()
            self._masses.spines[["top", "left"]].set_visible(False)
        ax, x = self._masses, np.unique(_points(law, self.lower, self.upper))
        x = x[(x >= self.lower) & (x <= self.upper)]
        y, few = law.pmf(x), x.size < _MOST_BARS / 2
        if not region:
            dash = "" if isinstance(law, SpikeAndSlab) else dash
            return ax.plot(x, y, c=colour, ls=dash, marker="o" * few, ms=4, mfc="w")[0]
        if isinstance(law, SpikeAndSlab) or x.size < 2:
            ax.vlines(x, 0, y, color=colour, lw=2)
            return ax.plot(x, y, "o" if few else ",", c=colour)[0]
        if (x % 1 == 0).all():
            ax.locator_params(axis="x", integer=True)
        within = (x >= region[0]) & (x <= region[1])
        shades = [(colour, 0.7 if inside else 0.25) for inside in within]
        bars = ax.bar(x, y, np.diff(x).min() * (0.85 if few else 1), color=shades)
        return bars[within.argmax()]

    def _window(self, law: Any) -> tuple[float, float]:
        """All but the far tails, and of a heavy tail no more than half the interval's length."""
        lower, upper = self.region(law)
        first, last = min(law.ppf(_TAIL), lower), max(law.isf(_TAIL), upper)
        if self.log:
            reach = np.sqrt(upper / max(lower, 1e-100))
            return max(first, lower / reach, 1e-100), min(last, upper * reach, 1e100)
        reach = (upper - lower) / 2 or np.inf
        ends, support = np.clip([first, last], lower - reach, upper + reach), law.support()
        # An end of the support that is all but in view is shown.
        first, last = np.where(abs(ends - support) < np.ptp(ends) / 20, support, ends)
        return max(first, -1e300), min(last, 1e300)


def _is_positive(law: Any) -> bool:
    return isinstance(law, Continuous) and bool(law.support()[0] >= 0)


def _is_skewed(law: Any) -> bool:
    return bool(_SKEWED * law.median() < law.isf(0.025) < law.support()[1] / 2)


def _parts(law: Any) -> tuple[Any, float]:
    """The continuous part of a law, or None, and its probability."""
    if isinstance(law, SpikeAndSlab):
        return law.slab()
    return (law, 1.0) if isinstance(law, Continuous) else (None, 0.0)


def _points(law: Any, lower: float, upper: float) -> Array:
    """The values that have a probability of their own. If they are many, every so many of them."""
    if isinstance(law, SpikeAndSlab):
        return law.spikes()[0]
    if isinstance(law, TransformedDiscrete):
        base, step = law.parts
        ends = np.sort(step.inverse(np.clip([lower, upper], *law.support())))
        return np.asarray(step(_points(base, *ends)))
    median, (least, most) = law.median(), law.support()
    first, last = np.rint(np.clip([lower, upper], least, most) - median)
    return np.asarray(median + np.arange(first, last + 1, (last - first) // _MOST_BARS + 1))
