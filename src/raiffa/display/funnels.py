"""Funnel plots: each group's own estimate against its precision, within limits that narrow.

Studies are drawn against their standard errors, where asymmetry suggests publication bias. Counts
are drawn against their volume, as institutions are compared (Spiegelhalter, 2005). With
predictors, each estimate is first adjusted to what it would be at their average.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from raiffa._typing import Array
from raiffa.display.canvas import Legend, as_written, legend, name_axis, panels
from raiffa.display.colours import BLUE, GREY, ORANGE
from raiffa.display.formatting import percent, shortened
from raiffa.display.intervals import IntervalRule
from raiffa.display.pooled_forest import axis_name
from raiffa.display.views import View
from raiffa.distributions import Scalar
from raiffa.errors import InputError
from raiffa.inference import Fit
from raiffa.inference.hierarchy.groups import BinomialGroups, NormalGroups
from raiffa.inference.hierarchy.pooling import FromPopulation
from raiffa.kernels import InverseGammaKernel

_ALARM = 0.998  # The mass within three standard errors.
_SCORES = np.linspace(-3.7, 3.7, 149)
_SIZES, _BISECTIONS, _MOST_NAMED, _MOST_DRAWN = 40, 22, 6, 5000


def has_funnel(fit: Fit) -> bool:
    """Whether the fit is one pool of means, probabilities or rates."""
    return _obstacle(fit) is None


def _obstacle(fit: Fit) -> str | None:
    """What a funnel plot needs and this fit lacks, if anything."""
    analysis = fit.analysis
    if not isinstance(analysis, FromPopulation) or fit.groups is None:
        return "groups, named with by=, under a Hierarchy or EmpiricalBayes"
    if (count := analysis.pools.size) != 1:
        return f"one pool, and this fit has {count:,}: fit one of them, picked with where="
    kernel = analysis.kernel
    if kernel.in_conjugate_variable() is not kernel or isinstance(kernel, InverseGammaKernel):
        return f"means, probabilities or rates, which {fit.likelihood!r} does not have"
    if not (analysis.group_counts[0] > 0 and np.all(_average_group(analysis).is_proper)):
        return "a proper posterior: see the notes of population()"
    return None


def _average_group(analysis: FromPopulation) -> Scalar:
    """A new group of the one pool, whose predictors are the average of the others'."""
    data = analysis.tally.data
    average = np.average(data.predictors, axis=0, weights=data.copies)
    return analysis.new_groups(average, np.zeros(1, dtype=int))[0]


class _Dots(NamedTuple):
    """Each group's estimate, and its `size`: a standard error, trials or an exposure."""

    estimate: Array
    size: Array
    size_name: str
    cdf: Callable[[Array, Array, Array], Array]


def _dots(analysis: FromPopulation, members: Array, middle: float) -> _Dots:
    """The groups at these positions, moved from their own fitted medians to the `middle`.

    That move scales a count's distance and its volume by the ratio of the two variances, so that it
    stays as many standard errors away. For rates, it is indirect standardisation.
    """
    groups = analysis.tally.data.groups[analysis.tally.positions[members]]
    centres = np.asarray(middle)
    if analysis.predictors:
        fitted = analysis.new_groups(analysis.tally.predictors[members], 0 * members)
        centres = np.asarray(fitted.median())
    first, second = groups.columns
    if isinstance(groups, NormalGroups):
        return _Dots(middle + (second - centres), first**-0.5, "standard error", _normal_cdf)
    ratio, effective = centres / middle, "equivalent " * bool(analysis.predictors)
    if not isinstance(groups, BinomialGroups):
        return _Dots(first / second / ratio, second * ratio, effective + "exposure", _poisson_cdf)
    ratio, trials = ratio * (1 - centres) / (1 - middle), first + second
    shares = np.clip(middle + (first / trials - centres) / ratio, 0.0, 1.0)
    return _Dots(shares, trials * ratio, effective + "trials", _binomial_cdf)


def funnel(view: View, where: Axes | Figure | None) -> Axes:
    """The limits are those of chance alone about the median group, and those of a new group."""
    fit, mass = view.fit, IntervalRule(view.mass, view.interval).mass
    if (needed := _obstacle(fit)) is not None:
        raise InputError(f"a funnel plot needs {needed}")
    analysis = fit.analysis
    assert isinstance(analysis, FromPopulation)
    members, new_group = np.flatnonzero(analysis.tally.positions >= 0), _average_group(analysis)
    thetas = np.asarray(new_group.ppf(special.ndtr(_SCORES)))
    middle, weights = thetas[len(thetas) // 2], special.softmax(-(_SCORES**2) / 2)
    own, size, size_name, cdf = _dots(analysis, members, middle)
    if is_study := cdf is _normal_cdf:
        sizes = np.linspace(1e-3, 1.1, _SIZES) * size.max()
    else:
        sizes = np.geomspace(size[size > 0].min() / 1.2, size.max() * 1.1, _SIZES)
    seen = np.r_[own[np.isfinite(own)], np.interp([-2.5, 2.5], _SCORES, thetas)]
    margin = np.ptp(seen) / 2 + 3 * size.max() * is_study
    ends = np.clip([seen.min() - margin, seen.max() + margin], *new_group.support())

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
        name = shortened(view.name(members[at]))
        ax.annotate(name, (x, y), (4, 3), textcoords="offset points", fontsize=8, **as_written())
    adjusted = ", at average predictors" * bool(analysis.predictors)
    if is_study:
        ax.set(ylim=(sizes[-1], 0), ylabel=size_name)
        name_axis(ax, axis_name(fit) + adjusted)
    else:
        ax.set_ylim(max(ends[0], seen.min() - margin / 2), min(ends[1], seen.max() + margin / 2))
        ax.set(
            ylabel=fit.likelihood.parameters[0] + adjusted,
            xscale="log" if sizes[-1] > 50 * sizes[0] else "linear",
        )
        name_axis(ax, size_name)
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
