"""What a fit or a comparison shows, in a plain sentence."""

import numpy as np
import polars as pl

from raiffa._typing import Array
from raiffa.display.intervals import IntervalRule, percent
from raiffa.display.terminal import number
from raiffa.display.views import ENDS, NUISANCE, View

# A sentence calls an arm the best from this probability.
_CONVINCING = 0.95
_MOST_NAMED = 4
_NO_ANSWER = "There is no answer yet: the groups need more data, or a proper prior."


def conclusion(view: View) -> str:
    """The result in plain words."""
    if view.compares:
        rows = view.table.with_row_index("+").drop_nulls("prob_best")
        return _winner(view, rows) if rows.height else _NO_ANSWER
    names = [view.on] if view.on else list(view.fit.likelihood.parameters)
    if "intercept" in names:
        names.sort(key=NUISANCE.__contains__)
    if view.fit.groups is not None:
        return _extremes(view, names[0])
    parts = [
        f"the {name} is about {_about(view, *_estimates(view, name)[:, 0])}"
        for name in names[:_MOST_NAMED]
    ]
    more = f" The table has {len(names) - len(parts):,} more." * (len(names) > len(parts))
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
    estimates = _estimates(view, name)
    if not (known := np.count_nonzero(~np.isnan(estimates[0]))):
        return _NO_ANSWER
    order = np.argsort(estimates[0], kind="stable")
    least, most = (
        f"{view.name(group)}, at {_about(view, *estimates[:, group])}"
        for group in (order[0], order[known - 1])
    )
    if known == 1:
        return f"The {name} is known only for {most}."
    return f"Of {known:,} groups, the {name} looks highest for {most}, and lowest for {least}."


def _winner(view: View, rows: pl.DataFrame) -> str:
    across = view.across or view.keys[0]
    others = [key for key in view.keys if key != across]
    rows = rows.sort("prob_best", descending=True, maintain_order=True)
    leaders = rows.unique(others or "quantity", keep="first", maintain_order=True)
    criterion = f"the {view.best or 'highest'} {view.quantity}"
    if leaders.height > 1:
        clear = leaders.filter(pl.col("prob_best") >= _CONVINCING)[across].alias("arm")
        wins = clear.value_counts().sort("count", "arm", descending=[True, False])
        tally = ", ".join(f"{arm} in {count:,}" for arm, count in wins[:_MOST_NAMED].rows())
        return (
            f"In {len(clear):,} of {leaders.height:,} segments, one {across} is at least "
            f"{percent(_CONVINCING)} likely to have {criterion}{': ' * bool(tally)}{tally}."
        )
    leader, chance = leaders["+", "prob_best"].row(0)
    doubt = "There is no clear winner. " * (chance < _CONVINCING)
    claim = f"{doubt}The chance that {view.name(leader)} has {criterion} is {_chance(chance)}."
    if view.baseline is None or (rows := rows.drop_nulls(view.contrast)).is_empty():
        return claim
    # Where the baseline leads, this is the runner-up.
    arm, *estimate = rows.select("+", *(view.contrast + end for end in ENDS)).row(0)
    whose = f"Its {view.contrast}" if arm == leader else f"The {view.contrast} of {view.name(arm)}"
    about = _about(view, *estimate, is_change=view.contrast == "lift")
    return f"{claim} {whose} against {view.baseline} is about {about}."


def _about(view: View, *estimate: float, is_change: bool = False) -> str:
    """A median and its interval, with digits enough to tell them apart."""
    spread = estimate[2] - estimate[1]
    median, lower, upper = ((_change if is_change else number)(x, spread) for x in estimate)
    return f"{median} ({percent(view.mass)} interval {lower} to {upper})"


def _change(lift: float, spread: float) -> str:
    """A lift as a percentage.

    >>> _change(0.2284, 0.6), _change(0.000213, 0.0005)
    ('+22.8%', '+0.021%')
    """
    decimals = int(np.clip(np.ceil(-np.log10(max(spread, 1e-12))) - 1, 1, 12))
    return f"{round(100 * lift, decimals):+g}%"


def _chance(probability: float) -> str:
    """A probability, which is never rounded to certainty.

    >>> _chance(0.5), _chance(0.99996)
    ('50.0%', 'over 99.9%')
    """
    if probability < 0.001:
        return "under 0.1%"
    return "over 99.9%" if probability > 0.999 else f"{probability:.1%}"
