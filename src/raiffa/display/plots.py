"""The plots of distributions, fits and comparisons. Each returns its first Axes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from raiffa._typing import Array
from raiffa.display.canvas import (
    COLOURS,
    DASHES,
    GREY,
    ORANGE,
    as_percent,
    name_axis,
    panels,
    short,
)
from raiffa.display.densities import Densities
from raiffa.display.forests import forest, height
from raiffa.display.regions import Region
from raiffa.display.views import BACKGROUND, ENDS, View
from raiffa.distributions import Categorical, Distribution, Flat, Scalar
from raiffa.distributions.integrated.numerical import tabulated
from raiffa.errors import InputError, RaiffaError
from raiffa.inference import Fit
from raiffa.inference.dispatch import is_pooled
from raiffa.numerics.elementwise import quiet

_MOST_PANELS = 6


@quiet
def plot_distribution(law: Any, ax: Any, mass: float, interval: str, name: str | None) -> Axes:
    region = Region(mass, interval)
    law.require_proper()
    if isinstance(law, Categorical) and not law.batch_shape:
        labels, chances = law.parts
        (only,) = panels(ax, 1, height(law.size))
        forest(only, _bars(chances), labels.items.__getitem__, "probability", origin=True)
        only.set_xlabel("probability")
        return only
    marginals = dict(_coordinates(law, name))
    if shape := law.batch_shape:
        return _forests(ax, marginals, {}, partial(_index, shape), region)
    if len(marginals) > _MOST_PANELS:
        return _one_forest(ax, marginals, region)
    axes = panels(ax, len(marginals))
    for each, (title, marginal) in zip(axes, marginals.items(), strict=True):
        panel = Densities(each, title, [marginal := tabulated(marginal)], region)
        turn = len(panel.entries)
        style = COLOURS[turn % len(COLOURS)], DASHES[turn % len(DASHES)]
        panel.draw(marginal, region.written(marginal), *style, main=True)
        panel.finish()
    return axes[0]


def _index(shape: tuple[int, ...], position: int) -> str:
    return str([int(place) for place in np.unravel_index(position, shape)])


def _coordinates(law: Any, name: str | None) -> Iterator[tuple[str, Any]]:
    """The scalar marginals of any law, by the names that its draws have, or by position."""
    if isinstance(law, Scalar):
        yield name or "value", law
        return
    draw, axis = law.sample(rng=0), len(law.batch_shape)
    if isinstance(draw, dict):
        for key in draw:
            yield from _coordinates(law.marginal(key), key)
    elif np.ndim(draw) > axis:
        for position in range(draw.shape[axis]):
            index = ", ".join([str(position)] * (draw.ndim - axis))
            yield f"{name or 'value'}[{index}]", law.marginal(position)
    else:
        raise InputError(
            f"plot one {type(law).__name__} of labels at a time, not a batch or a mixture"
        )


@quiet
def plot_view(view: View, ax: Any) -> Axes:
    fit, region = view.fit, Region(view.mass, view.interval)
    if view.compares:
        return _comparison(view, ax, region)
    names = fit.likelihood.parameters if view.on is None else [view.on]
    marginals = {name: fit.marginal(name) for name in names}
    if not all(isinstance(law, Scalar) for law in marginals.values()):
        raise InputError(f"on= names one number, from {list(fit.likelihood.parameters)}")
    if fit.groups is not None:
        marginals = {name: law.broadcast_to((len(fit.groups),)) for name, law in marginals.items()}
        return _forests(ax, marginals, _raw(fit), view.name, region)
    fit.posterior.require_proper()
    if fit.posterior.batch_shape:
        raise InputError("a plot needs one prior, or one for each group")
    if len(marginals) > _MOST_PANELS:
        return _one_forest(ax, marginals, region)
    axes = panels(ax, len(marginals), 3.6)
    for each, (name, posterior) in zip(axes, marginals.items(), strict=True):
        panel = Densities(each, name, [posterior], region)
        panel.draw(posterior, f"posterior, {region.written(posterior)}", main=True)
        _add_likelihood(panel, fit, name)
        _add_prior(panel, fit, name)
        panel.finish()
    return axes[0]


def _add_likelihood(panel: Densities, fit: Fit, name: str) -> None:
    """Normalised, it is the posterior under a flat prior."""
    likelihood = fit.likelihood
    if (
        not fit.statistics["n"]
        or is_pooled(likelihood, Flat())
        or name not in likelihood.parameters
    ):
        return
    with suppress(RaiffaError):
        law = Fit(likelihood, Flat(), fit.statistics).marginal(name)
        if law.is_proper:
            panel.draw(law, "likelihood", ORANGE, "--")
            return
    if (kernel := likelihood.kernel(fit.statistics)).support:
        panel.sketch(kernel.log_likelihood(panel.grid), "likelihood (any scale)", ORANGE, "--")


def _add_prior(panel: Densities, fit: Fit, name: str) -> None:
    prior, kernel = fit.analysis.prior, fit.analysis.kernel
    if not isinstance(prior, Distribution):
        panel.draw(fit.new_group, "a new group", GREY, ":")
        return
    with suppress(RaiffaError):
        law = fit.likelihood.marginal(prior, name)
        if not law.batch_shape and law.is_proper:
            panel.draw(law, "prior", GREY, ":")
            return
    if kernel.support and name in fit.likelihood.parameters:
        logs = fit.posterior.log_density(panel.grid) - kernel.log_likelihood(panel.grid)
        panel.sketch(logs, "prior (improper, any scale)", GREY, ":")
    else:
        panel.entries["prior: improper, not drawn"] = Line2D([], [], ls="")


def _raw(fit: Fit) -> dict[str, Array]:
    """Each parameter's estimate from the group's own rows alone."""
    estimates, names = fit.mle, fit.likelihood.parameters
    if isinstance(estimates, dict):
        return estimates
    return {names[0]: estimates} if np.ndim(estimates) == 1 else {}


def _forests(
    ax: Any, marginals: dict[str, Any], raw: dict[str, Array], name: Any, region: Region
) -> Axes:
    """A panel for each of the first few parameters, with a row for each member of its batch."""
    shown = {title: law.flattened() for title, law in [*marginals.items()][:_MOST_PANELS]}
    (size,) = next(iter(shown.values())).batch_shape
    axes = panels(ax, len(shown), height(size))
    for each, (title, laws) in zip(axes, shown.items(), strict=True):
        forest(each, region.estimates(laws), name, f"median, {region.name}", raw=raw.get(title))
        name_axis(each, short(title))
    if hidden := len(marginals) - len(shown):
        name_axis(axes[-1], f"{axes[-1].get_xlabel()}\n(and {hidden:,} more, not drawn)")
    return axes[0]


def _one_forest(ax: Any, marginals: dict[str, Any], region: Region) -> Axes:
    """A row for each parameter. Of a regression, only the slopes: the rest would dwarf them."""
    names = [name for name in marginals if name not in BACKGROUND]
    estimates = np.hstack([region.estimates(marginals[name][None]) for name in names])
    (panel,) = panels(ax, 1, height(len(names)))
    forest(panel, estimates, names.__getitem__, f"median, {region.name}")
    panel.set_xlabel("value")
    return panel


def _comparison(view: View, ax: Any, region: Region) -> Axes:
    """The arms' posteriors, beside their lift or else their chance of being best."""
    fit, table, label = view.fit, view.table, f"median, {region.name}"
    likelihood, posterior = fit.likelihood, fit.posterior.broadcast_to((table.height,))
    quantity = partial(likelihood.marginal, name=view.on) if view.on else likelihood.expectation
    rows = np.flatnonzero(table["median"].is_not_null().to_numpy())
    laws = tabulated(quantity(posterior[rows]))
    overlaid = len(view.keys) == 1 and 0 < rows.size <= len(COLOURS)
    left, right = panels(ax, 2, 3.6 if overlaid else height(table.height))
    if overlaid:
        panel = Densities(left, view.quantity, list(laws), region)
        for law, row, colour, dash in zip(laws, rows, COLOURS, cycle(DASHES), strict=False):
            name = short(view.name(row))
            name += f" ({row + 1})" * (name in panel.entries)  # Long names may be shortened alike.
            panel.draw(law, name, colour, dash, main=True)
        panel.finish()
    else:
        estimates = np.full((3, table.height), np.nan)
        estimates[:, rows] = region.estimates(laws)
        forest(left, estimates, view.name, label, ranked=len(view.keys) == 1)
        name_axis(left, short(view.quantity))
    _standings(view, right)
    return left


def _standings(view: View, ax: Axes) -> None:
    if view.baseline is None:
        estimates = _bars(view.table["prob_best"].to_numpy())
        title, label = "probability of being best", "probability"
    else:
        estimates = np.array([view.table[view.contrast + end].to_numpy() for end in ENDS])
        title = f"{view.contrast} against {short(view.baseline)}"
        label = f"median, {Region(view.mass, 'equal-tailed').name}"
    rows, ranked = np.flatnonzero(~np.isnan(estimates[0])), len(view.keys) == 1
    forest(ax, estimates[:, rows], lambda i: view.name(rows[i]), label, ranked=ranked, origin=True)
    name_axis(ax, title)
    if view.baseline is None or view.contrast == "lift":
        ax.xaxis.set_major_formatter(as_percent)


def _bars(chances: Array) -> Array:
    """As estimates whose lines start from 0."""
    return np.array([chances, 0 * chances, chances])
