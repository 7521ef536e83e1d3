"""Funnel plots: each group's own estimate against its precision, within limits that narrow.

Studies are drawn against their standard errors, where asymmetry suggests publication bias. Counts
are drawn against their volume, as institutions are compared (Spiegelhalter, 2005).
"""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from raiffa._typing import Array
from raiffa.display.canvas import BLUE, GREY, ORANGE, Legend, as_written, legend, name_axis, panels
from raiffa.display.intervals import IntervalRule, percent
from raiffa.display.pooled_forest import axis_name
from raiffa.display.terminal import short
from raiffa.display.views import View
from raiffa.errors import InputError
from raiffa.inference import Fit
from raiffa.inference.hierarchy.groups import BinomialGroups, NormalGroups
from raiffa.inference.hierarchy.pooling import FromPopulation
from raiffa.kernels import InverseGammaKernel

_ALARM = 0.998  # The mass within three standard errors.
_SCORES = np.linspace(-3.7, 3.7, 149)
_SIZES, _BISECTIONS, _MOST_NAMED, _MOST_DRAWN = 40, 22, 6, 5000


def has_funnel(fit: Fit) -> bool:
    """Whether the fit is one pool of means, probabilities or rates about one centre."""
    return _obstacle(fit) is None


def _obstacle(fit: Fit) -> str | None:
    """What a funnel plot needs and this fit lacks, if anything."""
    analysis = fit.analysis
    if not isinstance(analysis, FromPopulation) or fit.groups is None:
        return "groups, named with by=, under a Hierarchy or EmpiricalBayes"
    if (count := analysis.pools.size) != 1:
        return f"one pool, and this fit has {count:,}: fit one of them, picked with where="
    if analysis.predictors:
        return (
            "one centre, and predictors give each group its own: use with_prior to drop them, "
            "or draw the forest"
        )
    kernel = analysis.kernel
    if kernel.in_conjugate_variable() is not kernel or isinstance(kernel, InverseGammaKernel):
        return f"means, probabilities or rates, which {fit.likelihood!r} does not have"
    if not (analysis.group_counts[0] > 0 and np.all(analysis.new_group().is_proper)):
        return "a proper posterior: see the notes of population()"
    return None


def funnel(view: View, where: Axes | Figure | None) -> Axes:
    """The limits are those of chance alone about the median group, and those of a new group."""
    fit, mass = view.fit, IntervalRule(view.mass, view.interval).mass
    if (needed := _obstacle(fit)) is not None:
        raise InputError(f"a funnel plot needs {needed}")
    analysis = fit.analysis
    assert isinstance(analysis, FromPopulation)
    members = np.flatnonzero(analysis.tally.positions >= 0)
    groups = analysis.tally.data.groups[analysis.tally.positions[members]]
    first, second = groups.columns
    cdf: Callable[[Array, Array, Array], Array]
    if is_study := isinstance(groups, NormalGroups):
        own, size, cdf = second, first**-0.5, _normal_cdf
        sizes = np.linspace(1e-3, 1.1, _SIZES) * size.max()
    else:
        is_binomial = isinstance(groups, BinomialGroups)
        size, cdf = (first + second, _binomial_cdf) if is_binomial else (second, _poisson_cdf)
        own, sizes = (
            first / size,
            np.geomspace(size[size > 0].min() / 1.2, size.max() * 1.1, _SIZES),
        )
    thetas = np.asarray(analysis.new_group().flattened().ppf(special.ndtr(_SCORES)))
    middle, weights = thetas[len(thetas) // 2], special.softmax(-(_SCORES**2) / 2)
    seen = np.r_[own[np.isfinite(own)], np.interp([-2.5, 2.5], _SCORES, thetas)]
    margin = np.ptp(seen) / 2 + 3 * size.max() * is_study
    ends = np.clip(
        [seen.min() - margin, seen.max() + margin], *analysis.new_group().flattened()[0].support()
    )

    def limits(mass: float, thetas: Array, weights: Array) -> Array:
        return _quantiles(lambda x: cdf(x[..., None], sizes[:, None], thetas) @ weights, mass, ends)

    (ax,) = panels(where, 1, 4.4)
    flip = -1 if is_study else 1  # Studies have their estimates along the horizontal axis.
    entries: Legend = {}
    between = ax.fill_betweenx if is_study else ax.fill_between
    wide = limits(mass, thetas, weights)
    entries[f"{percent(mass)} of new groups"] = between(sizes, *wide, color=ORANGE, alpha=0.2, lw=0)
    for each, dash in (mass, "--"), (_ALARM, ":"):
        for line in limits(each, np.array([middle]), np.ones(1)):
            (entries[f"{percent(each)} by chance alone"],) = ax.plot(
                *(sizes, line)[::flip], dash, color=GREY, lw=1
            )
    ax.plot(*(sizes, 0 * sizes + middle)[::flip], color=GREY, lw=1)
    step = len(own) // _MOST_DRAWN + 1
    dots = size[::step], own[::step]
    ax.plot(*dots[::flip], "o", color=BLUE, ms=5 if len(own) < 200 else 2, alpha=0.8, mew=0)

    tails = cdf(own, size, np.array(middle))
    tails = np.minimum(tails, 1 - tails)
    for at in tails.argsort()[: min(np.sum(tails < (1 - _ALARM) / 2), _MOST_NAMED)]:
        x, y = (size[at], own[at])[::flip]
        name = short(view.name(members[at]))
        ax.annotate(name, (x, y), (4, 3), textcoords="offset points", fontsize=8, **as_written())
    if is_study:
        ax.set(ylim=(sizes[-1], 0), ylabel="standard error")
        name_axis(ax, axis_name(fit))
    else:
        ax.set_ylim(max(ends[0], seen.min() - margin / 2), min(ends[1], seen.max() + margin / 2))
        ax.set(
            ylabel=fit.likelihood.parameters[0],
            xscale="log" if sizes[-1] > 50 * sizes[0] else "linear",
        )
        name_axis(ax, "trials" if cdf is _binomial_cdf else "exposure")
    legend(ax, entries)
    return ax


def _quantiles(cdf: Callable[[Array], Array], mass: float, ends: Array) -> Array:
    """The two limits at each size, by bisection between `ends`."""
    levels = np.array([[1 - mass], [1 + mass]]) / 2
    lower, upper = (np.full((2, _SIZES), end) for end in ends)
    for _ in range(_BISECTIONS):
        is_below = cdf(middle := (lower + upper) / 2) < levels
        lower, upper = np.where(is_below, middle, lower), np.where(is_below, upper, middle)
    return np.asarray(lower)


# The chance of an estimate below x. For counts it is continuous in x, with half of each step.


def _normal_cdf(x: Array, standard_error: Array, mean: Array) -> Array:
    return np.asarray(special.ndtr((x - mean) / standard_error))


def _binomial_cdf(x: Array, trials: Array, probability: Array) -> Array:
    return np.asarray(special.betainc(trials * (1 - x) + 0.5, trials * x + 0.5, 1 - probability))


def _poisson_cdf(x: Array, exposure: Array, rate: Array) -> Array:
    return np.asarray(special.gammaincc(exposure * x + 0.5, exposure * rate))
