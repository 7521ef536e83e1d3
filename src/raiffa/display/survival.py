"""The survival plot: a posterior curve and its band, over what the rows show on their own.

Curves are found and interpolated as log cumulative hazards against log age. Those are the Weibull
probability scales, on which a Weibull is a straight line whose slope is its shape.
"""

from collections.abc import Mapping
from math import inf
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, StrMethodFormatter
from scipy.interpolate import CubicSpline, PchipInterpolator

from raiffa._typing import Array
from raiffa.display.canvas import Legend, as_percent, legend, name_axis, panels
from raiffa.display.colours import COLOURS, GREY
from raiffa.display.formatting import shortened
from raiffa.display.intervals import IntervalRule
from raiffa.display.views import View
from raiffa.distributions import POSITIVE, Scalar
from raiffa.errors import InputError, unknown
from raiffa.inference import Fit, survivors
from raiffa.inference.grid.posterior import OnGrid
from raiffa.inference.grid.survival_curve import survival_at
from raiffa.inference.inputs import vectors
from raiffa.inference.nonparametric import SurvivalSteps, kaplan_meier, turnbull
from raiffa.kernels.rows import Rows
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.base import constant
from raiffa.numerics.elementwise import quiet

Scales: TypeAlias = Literal["both", "linear", "weibull"]

_KNOTS, _POINTS, _MOST_MARKERS = 7, 200, 200
_FRACTIONS_FAILED = np.array([*10.0 ** np.arange(-8, -1), 0.03, 0.1, 0.3, 0.632, 0.9, 0.999])
_MIDDLE_FRACTIONS = np.array([0.002, 0.005, 0.02, 0.05, 0.2, 0.5])


class _Curve(NamedTuple):
    """One group at one setting of any predictors, and which of the group's rows have that."""

    label: str
    fit: Fit
    predictors: Mapping[str, float] | None
    chosen: Array | slice

    @property
    def is_proper(self) -> bool:
        return bool(self.fit.posterior.is_proper)


def is_of_lifetimes(likelihood: Likelihood) -> bool:
    """Whether an observation is a positive number with a density and no upper limit."""
    least, most = likelihood.observation_range
    is_alone = set(likelihood.conditions) <= {"predictors"}
    return likelihood.is_continuous and least >= 0 and most == inf and is_alone


@quiet
def plot_survival(
    fit: Fit,
    ax: Axes | Figure | None,
    mass: float = 0.95,
    scales: Scales = "both",
    until: float | None = None,
    predictors: object = None,
) -> Axes:
    """The arguments are those of `Fit.plot_survival`."""
    if not is_of_lifetimes(fit.likelihood):
        raise InputError(f"a survival plot is of lifetimes, unlike those of {fit.likelihood!r}")
    if scales not in (known := ("both", "linear", "weibull")):
        raise InputError(unknown("scales", scales, known))
    intervals, curves = IntervalRule(mass, "equal-tailed"), _curves(fit, predictors)
    if not any(curve.is_proper for curve in curves):
        curves[0].fit.posterior.require_proper()
    estimates = [_estimate(curve) for curve in curves]
    first, last = _ages_in_view(curves)
    last = last if until is None else constant(POSITIVE, "until", until)
    least = fit.likelihood.observation_range[0]
    if last <= least:
        raise InputError(f"until must be above the least value, {least:g}")
    first = min(first, last / 10)
    first = first if first > least else least + (last - least) / 300
    ages = least + np.geomspace(first - least, last - least, _POINTS)
    bands = [_band(curve, ages, intervals) for curve in curves]

    kinds = ("linear", "weibull") if scales == "both" else (scales,)
    axes = panels(ax, len(kinds), 3.8)
    for each, kind in zip(axes, kinds, strict=True):
        draw = _on_linear_scales if kind == "linear" else _on_weibull_scales
        draw(each, ages, bands, [steps for steps, _ in estimates])
        name_axis(each, _age_label(fit))
    legend(axes[0], _key(curves, intervals, {method for _, method in estimates}))
    return axes[0]


def _age_label(fit: Fit) -> str:
    """The name of the values, unless that is a formula of dates or only the lower of two bounds."""
    name, unit = fit.provenance.reading.columns.get("values"), survivors.time_unit(fit)
    if unit:
        return f"age in {unit}"
    return (
        shortened(name)
        if isinstance(name, str) and "upper" not in fit.provenance.companions
        else "age"
    )


def _curves(fit: Fit, predictors: object) -> list[_Curve]:
    """One for each group, or else for each setting of the predictors if the rows have few."""
    likelihood, names = fit.likelihood, fit.likelihood.predictors
    if predictors is not None and not names:
        raise InputError(f"{likelihood!r} was fitted without predictors")
    members = [("", fit)]
    if fit.groups is not None:
        if len(fit.groups) > len(COLOURS) or not fit.groups:
            raise InputError(
                f"a survival plot shows from 1 to {len(COLOURS)} groups, not {len(fit.groups):,}: "
                "pick one, as in fit[key].plot_survival()"
            )
        members = [(View(fit).name(i), fit[key]) for i, key in enumerate(fit.groups)]
    found: list[_Curve] = []
    for label, member in members:
        if not names:
            found.append(_Curve(label, member, None, slice(None)))
            continue
        rows = member.analysis.kernel
        assert isinstance(rows, Rows)
        table = np.stack([rows.all.given[name] for name in names], axis=1)
        settings = np.unique(table, axis=0)
        if predictors is not None:
            asked = vectors.points(likelihood, "predictors", predictors).reshape(len(names), -1).T
            every = np.unique(np.vstack([settings, asked]), axis=0)
            settings = every if len(every) * len(members) <= len(COLOURS) else asked
        for setting in settings[: len(COLOURS) + 1]:
            at = dict(zip(names, setting.tolist(), strict=True))
            text = ", ".join([label] * bool(label) + [f"{k} = {v:.4g}" for k, v in at.items()])
            found.append(_Curve(text, member, at, (table == setting).all(axis=1)))
    if len(found) > len(COLOURS):
        raise InputError(
            f"a survival plot has at most {len(COLOURS)} curves: give predictors= the values to "
            f"draw, as in predictors={{{names[0]!r}: [...]}}"
        )
    return found


def _rows_of(curve: _Curve) -> tuple[Array, Array, Array, Array] | None:
    """The x, upper, entry and weight of a curve's rows, unless the fit kept only their sums."""
    if not isinstance(rows := curve.fit.analysis.kernel, Rows):
        return None
    chosen = curve.chosen
    return rows.all.x[chosen], rows.upper[chosen], rows.entry[chosen], rows.all.weights[chosen]


def _estimate(curve: _Curve) -> tuple[SurvivalSteps, str]:
    """The nonparametric estimate, and its name."""
    if (rows := _rows_of(curve)) is None:
        return SurvivalSteps(np.zeros(0), np.zeros(0)), ""
    x, upper, *_ = rows
    if ((x < upper) & (upper < inf)).any():
        return turnbull(*rows), "Turnbull"
    ages, survival, _ = kaplan_meier(*rows)
    # The last step runs on to the oldest survivor.
    oldest, final = x[np.argsort(x)[-1:]], np.r_[1.0, survival][-1:][: len(x)]
    return SurvivalSteps(np.r_[ages, oldest], np.r_[survival, final]), "Kaplan-Meier"


def _ages_in_view(curves: list[_Curve]) -> tuple[float, float]:
    """From before the first failure to beyond the oldest row. Without rows, most of a life."""
    firsts, lasts = [], []
    for curve in curves:
        x, upper, *_ = _rows_of(curve) or (np.zeros(0), np.zeros(0))
        if (known := np.r_[x[x > 0], upper[(upper > 0) & (upper < inf)]]).size:
            firsts.append(np.min(upper[upper > 0], initial=known.max()) / 2)
            lasts.append(known.max() * 1.5)
    for curve in [] if lasts else [curve for curve in curves if curve.is_proper]:
        firsts.append(_marginal(curve, "quantile(0.01)").median())
        lasts.append(_marginal(curve, "quantile(0.95)").median())
    return float(np.min(firsts)), float(np.max(lasts))


def _marginal(curve: _Curve, formula: str) -> Scalar:
    marginal = curve.fit.marginal(formula, predictors=curve.predictors)
    assert isinstance(marginal, Scalar)
    return marginal


def _band(curve: _Curve, ages: Array, intervals: IntervalRule) -> Array:
    """The median and the interval of the log cumulative hazard, at each age.

    They are those of `survival(t)` at a few ages. Between those, the median and the squares of its
    distances from the ends are interpolated, as they are polynomials in log age for a Weibull
    whose posterior is normal. A group whose posterior is improper gets NaN, which is not drawn.
    """
    least, tail = curve.fit.likelihood.observation_range[0], (1 - intervals.mass) / 2
    knots = np.geomspace(ages[0] - least, ages[-1] - least, _KNOTS)
    survival = _survival_quantiles(curve, least + knots, np.array([0.5, 1 - tail, tail]))
    found = _log_cumulative_hazard(np.clip(survival, 1e-300, 1 - 1e-15))
    is_known = np.isfinite(found).all(axis=0)
    if is_known.sum() < 2:
        return np.full((3, len(ages)), np.nan)
    (median, *ends), x = found[:, is_known], np.log(knots[is_known])
    middle = PchipInterpolator(x, median)(at := np.log(ages - least))
    squares = CubicSpline(x, (ends - median) ** 2, axis=1)(at)
    return np.vstack([middle, middle + [[-1], [1]] * np.sqrt(np.maximum(squares, 0.0))])


def _survival_quantiles(curve: _Curve, ages: Array, levels: Array) -> Array:
    """The posterior quantiles of `survival(t)` by level and age, or NaN where there are none."""
    found, posterior = np.full((len(levels), len(ages)), np.nan), curve.fit.posterior
    if not curve.is_proper:
        return found
    if isinstance(posterior, OnGrid):
        batch = survival_at(posterior, ages, curve.predictors or {})
        is_known = np.asarray(batch.is_proper)
        found[:, is_known] = batch[is_known].ppf(levels[:, None])
        return found
    for i, age in enumerate(ages.tolist()):
        if (survival := _marginal(curve, f"survival({age!r})")).is_proper:
            found[:, i] = survival.ppf(levels)
    return found


def _log_cumulative_hazard(survival: Array) -> Array:
    return np.asarray(np.log(-np.log(survival)))


def _on_linear_scales(
    ax: Axes, ages: Array, bands: list[Array], estimates: list[SurvivalSteps]
) -> None:
    ages, lowest = np.r_[0.0, ages], 1.0
    for colour, band, steps in zip(COLOURS, bands, estimates, strict=False):
        median, upper, lower = np.c_[np.ones(3), np.exp(-np.exp(band))]
        ax.fill_between(ages, lower, upper, color=colour, alpha=0.18, linewidth=0)
        ax.plot(ages, median, color=colour)
        if steps.ages.size:
            shade = colour if len(bands) > 1 else "black"
            ax.step(np.r_[0, steps.ages], np.r_[1, steps.survival], shade, where="post", lw=0.9)
        lowest = np.nanmin([lowest, lower[-1], *steps.survival[steps.ages <= ages[-1]][-1:]])
    margin = 0.03 * max(1 - lowest, 1e-9)
    ax.set(xlim=(0, ages[-1]), ylim=(lowest - margin, 1 + margin), ylabel="surviving")
    ax.yaxis.set_major_formatter(FuncFormatter(as_percent))


def _on_weibull_scales(
    ax: Axes, ages: Array, bands: list[Array], estimates: list[SurvivalSteps]
) -> None:
    """Each step of an estimate is a point at half its height (Meeker and Escobar, 1998)."""
    heights = []
    for colour, (median, lower, upper), steps in zip(COLOURS, bands, estimates, strict=False):
        ax.fill_between(ages, lower, upper, color=colour, alpha=0.18, linewidth=0)
        ax.plot(ages, median, color=colour)
        before = np.r_[1.0, steps.survival[:-1]]
        falls = np.flatnonzero((before - steps.survival > 1e-5 * (1 - before)) & (steps.ages > 0))
        # Of many steps, the first ones are far apart on these scales, and the rest would overlap.
        ranks = np.unique(np.geomspace(1, max(len(falls), 1), _MOST_MARKERS).round().astype(int))
        falls = falls if len(falls) <= _MOST_MARKERS else falls[ranks - 1]
        middle = steps.survival if steps.are_bounds else (before + steps.survival) / 2
        points = _log_cumulative_hazard(middle[falls])
        shade = colour if len(bands) > 1 else "black"
        ax.plot(steps.ages[falls], points, "o", color=shade, markersize=3.5)
        heights += [median[-1], upper[-1], *points[np.isfinite(points)]]
    top = min(np.nanmax(heights), _log_cumulative_hazard(np.array(1e-4))) + 0.3
    bottom = np.nanmin([*heights, np.nanmax([band[0, 0] for band in bands])]) - 0.7
    fractions = _FRACTIONS_FAILED
    if top - bottom < 5:
        fractions = np.sort(np.r_[np.setdiff1d(fractions, [0.03, 0.3, 0.632]), _MIDDLE_FRACTIONS])
    labels = [as_percent(fraction, 0) for fraction in fractions]
    ax.set_yticks(_log_cumulative_hazard(1 - fractions), labels)
    ax.set(xscale="log", xlim=ages[[0, -1]], ylim=(bottom, top), ylabel="failed (Weibull scale)")
    if ages[-1] < 200 * ages[0]:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(color=GREY, alpha=0.2, which="both")


def _key(curves: list[_Curve], intervals: IntervalRule, methods: set[str]) -> Legend:
    entries: Legend = {
        (shortened(curve.label) or f"median, {intervals.name}")
        + " (no posterior)" * (not curve.is_proper): (
            Patch(color=colour, alpha=0.18, linewidth=0),
            Line2D([], [], color=colour),
        )
        for colour, curve in zip(COLOURS, curves, strict=False)
    }
    if curves[0].label:
        entries[intervals.name] = Patch(color=GREY, alpha=0.18, linewidth=0)
    for method in sorted(methods - {""}):
        entries[method] = Line2D([], [], color="black", lw=0.9, marker="o", markersize=3.5)
    return entries
