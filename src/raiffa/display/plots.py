"""The plots of distributions, fits and comparisons. Each returns its first Axes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from raiffa._typing import Floats
from raiffa.display.canvas import DASHES, name_axis, panels
from raiffa.display.colours import COLOURS, GREY, ORANGE
from raiffa.display.densities import Densities
from raiffa.display.forests import as_times, bars, forest, height
from raiffa.display.formatting import shortened
from raiffa.display.intervals import IntervalRule
from raiffa.display.readout import Readout
from raiffa.display.readout_plots import plot_readout
from raiffa.display.views import NUISANCE, View
from raiffa.distributions import Categorical, Distribution, Flat, Joint, Scalar, tabulated
from raiffa.errors import InputError, RaiffaError
from raiffa.inference import Fit
from raiffa.inference.dispatch import is_pooled
from raiffa.numerics.elementwise import quiet

_MOST_PANELS = 6


@quiet
def plot_distribution(
    distribution: Distribution,
    ax: Axes | Figure | None,
    mass: float,
    interval: str,
    name: str | None,
) -> Axes:
    """What `Distribution.plot` draws: bars for labels, a forest for a batch, or else densities."""
    intervals = IntervalRule(mass, interval)
    distribution.require_proper()
    if isinstance(distribution, Categorical) and not distribution.batch_shape:
        labels, chances = distribution.parts
        (only,) = panels(ax, 1, height(distribution.size))
        forest(only, bars(chances), lambda i: str(labels.items[i]), "probability", origin=True)
        only.set_xlabel("probability")
        return only
    marginals = dict(_coordinates(distribution, name))
    if shape := distribution.batch_shape:
        return _forests(ax, marginals, {}, partial(_index, shape), intervals)
    if len(marginals) > _MOST_PANELS:
        return _one_forest(ax, marginals, intervals)
    axes = panels(ax, len(marginals))
    for each, (title, marginal) in zip(axes, marginals.items(), strict=True):
        marginal = tabulated(marginal)
        panel = Densities(each, title, [marginal], intervals)
        turn = len(panel.entries)  # Curves that are already on the Axes keep their own styles.
        style = COLOURS[turn % len(COLOURS)], DASHES[turn % len(DASHES)]
        panel.draw(marginal, intervals.written(marginal), *style, main=True)
        panel.finish()
    return axes[0]


def _index(shape: tuple[int, ...], position: int) -> str:
    """The index, as text, of a flat position in a batch."""
    return str([int(place) for place in np.unravel_index(position, shape)])


def _coordinates(distribution: Distribution, name: str | None) -> Iterator[tuple[str, Scalar]]:
    """The scalar marginals, by the names that the draws have, or else by position."""
    if isinstance(distribution, Scalar):
        yield name or "value", distribution
        return
    draw, axis = distribution.sample(rng=0), len(distribution.batch_shape)
    if isinstance(distribution, Joint) and isinstance(draw, dict):
        for key in draw:
            yield from _coordinates(distribution.marginal(key), key)
    elif isinstance(distribution, Joint) and isinstance(draw, np.ndarray) and draw.ndim > axis:
        for position in range(draw.shape[axis]):
            index = ", ".join([str(position)] * (draw.ndim - axis))
            yield from _coordinates(distribution.marginal(position), f"{name or 'value'}[{index}]")
    else:
        raise InputError(
            f"plot one {type(distribution).__name__} of labels at a time, not a batch or a mixture"
        )


@quiet
def plot_view(view: View | Readout, ax: Axes | Figure | None) -> Axes:
    """What `Fit.plot` draws: a comparison, a hierarchy, a forest of groups, or densities."""
    if isinstance(view, Readout):
        return plot_readout(view, ax)
    fit, intervals = view.fit, IntervalRule(view.mass, view.interval)
    if view.compares:
        return plot_readout(view.readout, ax, view.interval)
    if view.funnel or (view.on is None and not view.only and view.population):
        from raiffa.display.population_plots import plot_population

        return plot_population(view, ax)
    names = [view.on] if view.on is not None else view.only or fit.likelihood.parameters
    marginals = {name: fit.likelihood.scalar_marginal(fit.posterior, name) for name in names}
    if fit.groups is not None:
        marginals = {
            name: each.broadcast_to((len(fit.groups),)) for name, each in marginals.items()
        }
        in_time = any(as_times(key) is not None for key in fit.groups.frame)
        return _forests(ax, marginals, _raw_estimates(fit), view.name, intervals, in_time=in_time)
    fit.posterior.require_proper()
    if fit.posterior.batch_shape:
        raise InputError("a plot needs one prior, or one for each group")
    if len(marginals) > _MOST_PANELS:
        return _one_forest(ax, marginals, intervals)
    axes = panels(ax, len(marginals), 3.6)
    for each, (name, posterior) in zip(axes, marginals.items(), strict=True):
        panel = Densities(each, name, [posterior], intervals)
        panel.draw(posterior, f"posterior, {intervals.written(posterior)}", main=True)
        _add_likelihood(panel, fit, name)
        _add_prior(panel, fit, name)
        panel.finish()
    return axes[0]


def _add_likelihood(panel: Densities, fit: Fit, name: str) -> None:
    """Draw the likelihood. Normalised, it is the posterior under a flat prior."""
    likelihood = fit.likelihood
    has_rows = bool(fit.statistics["n"])
    if not has_rows or is_pooled(likelihood, Flat()) or name not in likelihood.parameters:
        return
    with suppress(RaiffaError):
        under_flat = Fit(likelihood, Flat(), fit.statistics).posterior
        marginal = likelihood.scalar_marginal(under_flat, name)
        if marginal.is_proper:
            panel.draw(marginal, "likelihood", ORANGE, "--")
            return
    if (kernel := likelihood.kernel(fit.statistics)).support:
        panel.draw_unnormalised(
            kernel.log_likelihood(panel.grid), "likelihood (any scale)", ORANGE, "--"
        )


def _add_prior(panel: Densities, fit: Fit, name: str) -> None:
    """Draw the prior of one parameter, or a hierarchy's new group. An improper one has no scale."""
    prior, kernel = fit.analysis.prior, fit.analysis.kernel
    if isinstance(prior, Mapping):
        if isinstance(own := prior.get(name), Scalar) and own.is_proper:
            panel.draw(own, "prior", GREY, ":")
        elif name in prior:
            panel.entries["prior: improper, not drawn"] = Line2D([], [], ls="")
        return
    is_of_means = isinstance(prior, Scalar) and isinstance(fit.posterior, Joint)
    if is_of_means or not isinstance(prior, Distribution):
        with suppress(InputError):  # Under a regression, a new group needs predictors.
            if name == fit.likelihood.parameters[0]:
                panel.draw(fit.new_group, "a new group", GREY, ":")
        return
    with suppress(RaiffaError):
        marginal = fit.likelihood.scalar_marginal(prior, name)
        if not marginal.batch_shape and marginal.is_proper:
            panel.draw(marginal, "prior", GREY, ":")
            return
    if isinstance(fit.posterior, Scalar) and kernel.support and name in fit.likelihood.parameters:
        logs = fit.posterior.log_density(panel.grid) - kernel.log_likelihood(panel.grid)
        panel.draw_unnormalised(logs, "prior (improper, any scale)", GREY, ":")
    else:
        panel.entries["prior: improper, not drawn"] = Line2D([], [], ls="")


def _raw_estimates(fit: Fit) -> Mapping[str, Floats]:
    """Each parameter's estimate from the group's own rows alone."""
    estimates, names = fit.mle, fit.likelihood.parameters
    if isinstance(estimates, Mapping):
        return estimates
    return {names[0]: estimates} if np.ndim(estimates) == 1 else {}


def _forests(
    ax: Axes | Figure | None,
    marginals: dict[str, Scalar],
    raw: Mapping[str, Floats],
    name: Callable[[int], str],
    intervals: IntervalRule,
    *,
    in_time: bool = False,
) -> Axes:
    """A panel for each of the first few parameters, with a row for each member of its batch."""
    shown = {title: each.flattened() for title, each in [*marginals.items()][:_MOST_PANELS]}
    (size,) = next(iter(shown.values())).batch_shape
    axes = panels(ax, len(shown), height(size))
    for each, (title, batch) in zip(axes, shown.items(), strict=True):
        estimates, label = intervals.estimates(batch), f"median, {intervals.name}"
        forest(each, estimates, name, label, raw=raw.get(title), keep_order=in_time)
        name_axis(each, shortened(title))
    if hidden := len(marginals) - len(shown):
        name_axis(axes[-1], f"{axes[-1].get_xlabel()}\n(and {hidden:,} more, not drawn)")
    return axes[0]


def _one_forest(
    ax: Axes | Figure | None, marginals: dict[str, Scalar], intervals: IntervalRule
) -> Axes:
    """A row for each parameter. Of a regression, only the slopes: the rest would dwarf them."""
    names = [name for name in marginals if name not in NUISANCE]
    estimates = np.hstack([intervals.estimates(marginals[name][None]) for name in names])
    (panel,) = panels(ax, 1, height(len(names)))
    forest(panel, estimates, names.__getitem__, f"median, {intervals.name}")
    panel.set_xlabel("value")
    return panel
