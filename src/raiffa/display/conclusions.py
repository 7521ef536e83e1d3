"""What a fit or a comparison shows, in a plain sentence."""

import numpy as np

from raiffa._typing import Array
from raiffa.display.intervals import IntervalRule, with_interval
from raiffa.display.verdicts import NO_ANSWER, headline
from raiffa.display.views import NUISANCE, View

_MOST_NAMED = 4


def conclusion(view: View) -> str:
    """The result in plain words."""
    if view.compares:
        return headline(view.readout)
    names = [view.on] if view.on else list(view.fit.likelihood.parameters)
    if "intercept" in names:
        names.sort(key=lambda name: name in NUISANCE)  # A regression's slopes come first.
    if view.fit.groups is not None:
        return (view.population.sentence() if view.population else "") + _extremes(view, names[0])
    parts = [
        f"the {name} is about {_about(view, _estimates(view, name)[:, 0])}"
        for name in names[:_MOST_NAMED]
    ]
    more = f" The table has {len(names) - len(parts):,} more." if len(names) > len(parts) else ""
    return f"Given these data, {'; '.join(parts)}.{more}"


def _estimates(view: View, name: str) -> Array:
    """The median and the ends of the interval for each group, with NaN where there are none."""
    if name in view.fit.likelihood.parameters:
        return view.table.filter(parameter=name)["median", "lower", "upper"].to_numpy().T
    fit = view.fit
    marginal = fit.likelihood.scalar_marginal(fit.posterior, name)
    batch = marginal.broadcast_to((np.size(fit.statistics["n"]),))
    return IntervalRule(view.mass, view.interval).estimates(batch)


def _extremes(view: View, name: str) -> str:
    """A sentence on the groups with the highest and the lowest median of one parameter."""
    estimates = _estimates(view, name)
    medians, _, _ = estimates
    if not (known := np.count_nonzero(~np.isnan(medians))):
        return NO_ANSWER
    order = np.argsort(medians, kind="stable")
    least, most = (
        f"{view.name(group)}, at {_about(view, estimates[:, group])}"
        for group in (order[0], order[known - 1])
    )
    if known == 1:
        return f"The {name} is known only for {most}."
    return f"Of {known:,} groups, the {name} looks highest for {most}, and lowest for {least}."


def _about(view: View, estimates: Array) -> str:
    median, lower, upper = estimates
    return with_interval(median, lower, upper, view.mass)
