"""The plot of a hierarchical fit, which shows the population before the groups."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raiffa.display.canvas import entries_of, legend, name_axis, panels
from raiffa.display.colours import BLUE, ORANGE
from raiffa.display.forests import as_times, forest, height
from raiffa.display.formatting import key_text
from raiffa.display.funnels import funnel
from raiffa.display.intervals import IntervalRule
from raiffa.display.pooled_forest import MOST_ROWS, axis_name, centre, pooled_forest
from raiffa.display.populations import Learned
from raiffa.display.views import View
from raiffa.inference.hierarchy.pooling import NEW_GROUP, FromPopulation


def plot_population(view: View, where: Axes | Figure | None) -> Axes:
    """A funnel if that was asked for, or a forest: as journals print it, if the groups are few."""
    if view.funnel or (learned := view.population) is None:
        return funnel(view, where)
    assert view.fit.groups is not None
    if not learned.hidden and len(view.fit.groups) + learned.table.height <= MOST_ROWS:
        return pooled_forest(view, learned, where)
    return _caterpillar(view, learned, where)


def _caterpillar(view: View, learned: Learned, where: Axes | Figure | None) -> Axes:
    """The groups in order, over the range of one population or beside those of several."""
    fit, analysis, intervals = view.fit, view.fit.analysis, IntervalRule(view.mass, view.interval)
    assert isinstance(analysis, FromPopulation)
    name, keys, label = (
        fit.likelihood.parameters[0],
        analysis.pools.keys,
        f"median, {intervals.name}",
    )
    estimates = view.table.filter(parameter=name)["median", "lower", "upper"].to_numpy().T
    has_new_group = not analysis.predictors
    axes = panels(where, 1 + (has_new_group and keys is not None), height(estimates.shape[1]))
    assert fit.groups is not None
    in_time = any(as_times(key) is not None for key in fit.groups.frame)
    raw = mle[name] if isinstance(mle := fit.mle, dict) else mle
    forest(axes[-1], estimates, view.name, label, raw=raw, keep_order=in_time)
    name_axis(axes[-1], axis_name(fit))
    if has_new_group and keys is not None:
        new_groups = intervals.estimates(analysis.new_group())
        forest(axes[0], new_groups, lambda i: ", ".join(map(key_text, keys.frame.row(i))), label)
        name_axis(axes[0], "a new group in each pool")
    elif has_new_group:
        ax, entries = axes[0], entries_of(axes[0])
        ends = learned.table.filter(parameter=NEW_GROUP)["lower", "upper"].to_numpy()[0]
        if not np.isnan(ends).any():
            entries["a new group"] = ax.axvspan(*ends, color=ORANGE, alpha=0.12, lw=0, zorder=0)
        if (typical := centre(analysis, learned.table)) is not None:
            entries["pooled"] = ax.axvline(typical[0], color=BLUE, lw=1)
        legend(ax, entries)
    return axes[0]
