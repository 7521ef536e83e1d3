"""The boundaries and the operating characteristics of a trial."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from raiffa._typing import Array
from raiffa.decisions.arms import as_scalar
from raiffa.decisions.trial import Trial
from raiffa.decisions.trial.boundary import threshold
from raiffa.decisions.trial.outcomes import ArmModel
from raiffa.display.canvas import DASHES, Legend, as_percent, legend, panels
from raiffa.display.colours import COLOURS, GREY
from raiffa.distributions import REAL
from raiffa.numerics.elementwise import quiet

_POINTS = 241
_HALF_WIDTH = 8  # in standard errors, on each side of a margin
_DECISION_COLOURS = {"success": COLOURS[2], "futility": COLOURS[5]}


@quiet
def plot_trial(trial: Trial, ax: Axes | Figure | None, control: ArrayLike | None) -> Axes:
    """The probability of success against the true effect, for each true value of the control.

    With several looks, the boundaries come before that, and the expected size after it.
    """
    model = ArmModel.of(trial.likelihood, (trial.control or trial.treatment).prior, 1)
    if control is None and trial.control is not None:
        control = _typical_controls(model)
    truths = [None] if control is None else np.ravel(REAL("control", control)).tolist()
    curves = [_power_curve(trial, truth, *model.parameter_range) for truth in truths]

    has_looks = len(trial.treatment.sizes) > 1
    axes = panels(ax, 3 if has_looks else 1, 3.8)
    against_truth = axes[1:] if has_looks else axes
    power, name = against_truth[0], trial.likelihood.parameters[0]
    subject = "treatment" if trial.control is None else "treatment − control"
    entries: Legend = {}
    for truth, (treatments, chances), colour, dash in zip(
        truths, curves, cycle(COLOURS), cycle(DASHES)
    ):
        label = "power" if truth is None else f"control {name} {truth:.4g}"
        effects = treatments - (truth or 0.0)
        (entries[label],) = power.plot(effects, chances, color=colour, ls=dash, lw=2)
        if has_looks:
            sizes = trial.expected_n(treatment=treatments, control=truth)
            axes[-1].plot(effects, sizes, color=colour, ls=dash, lw=2)
    for rule in trial.success:
        if rule.lift is None:
            entries["margin"] = power.axvline(rule.margin, color=GREY, lw=0.8)
    for panel in against_truth:
        panel.set_xlabel(f"true {name}: {subject}")
        panel.grid(axis="y", color="0.92")
        panel.margins(x=0)
    power.set(ylabel="probability of success", ylim=(0, 1.02))
    power.yaxis.set_major_formatter(as_percent)
    legend(power, entries)
    if has_looks:
        axes[-1].set(ylabel="expected number of subjects", ylim=(0, None))
        axes[0].set_ylabel(f"observed {name}: {subject}")
        _draw_boundaries(axes[0], trial, model, truths[len(truths) // 2])
    return axes[0]


def _draw_boundaries(ax: Axes, trial: Trial, model: ArmModel, control: float | None) -> None:
    """A bar at each look over the observed effects that stop the trial, coloured by decision."""
    bars = []
    for stop in trial.stopping_rules(control=control).iter_rows(named=True):
        n_control = stop.get("n_control", 0)
        baseline = model.sized(n_control).estimate(stop["control"]) if n_control else control or 0.0
        outcomes = np.array([stop["lowest"], stop["highest"]])
        effects = outcomes / (stop["n_treatment"] if model.is_discrete else 1) - baseline
        least, most = model.sized(stop["n_treatment"]).outcome_range
        is_boundary = (outcomes != least) & (outcomes != most)
        bars.append((stop["n_treatment"] + n_control, stop["decision"], effects, is_boundary))
    boundaries = np.concatenate([[], *(effects[is_boundary] for *_, effects, is_boundary in bars)])
    if boundaries.size:
        padding = np.ptp(boundaries) / 2 or abs(boundaries[0]) / 2 or 1.0
        ax.set_ylim(boundaries.min() - padding, boundaries.max() + padding)
    entries: Legend = {}
    for subjects, decision, effects, is_boundary in bars:
        colour, shown = _DECISION_COLOURS[decision], np.clip(effects, *ax.get_ylim())
        entries[f"stop for {decision}"] = ax.vlines(subjects, *shown, color=colour, lw=5, alpha=0.5)
        ax.scatter(np.full(2, subjects)[is_boundary], effects[is_boundary], color=colour, s=36)
    condition = "" if control is None else f", if the control shows {control:.4g}"
    ax.set_xlabel(f"subjects seen{condition}")
    ax.set_xlim(0, 1.08 * ax.get_xlim()[1])
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.grid(axis="y", color="0.92")
    if entries:
        legend(ax, entries)


def _typical_controls(model: ArmModel) -> ArrayLike:
    """The prior's quartiles, rounded. Without any, a mean of 0 or a rate of 1."""
    if not model.prior.is_proper:
        least, _ = model.parameter_range
        return 1.0 if least == 0 else 0.0
    quartiles = np.asarray(as_scalar(model.prior).ppf([0.25, 0.5, 0.75]))
    return np.unique([float(f"{value:.2g}") for value in quartiles])


def _power_curve(
    trial: Trial, control: float | None, least: float, most: float
) -> tuple[Array, Array]:
    """The treatment's parameters over which the power changes, and the power."""
    centres = np.clip([threshold(rule, control or 0.0) for rule in trial.success], least, most)
    sizes = [arm.sizes[-1] for arm in (trial.treatment, trial.control) if arm]
    per_subject = sum(1 / n for n in sizes if n) or 1.0
    one_count = per_subject if least == 0 else 0.0  # It keeps the error above 0 at a rate of 0.
    error = np.sqrt(per_subject / trial.likelihood.fisher_information(centres)) + one_count
    first = max(min(centres - _HALF_WIDTH * error), least)
    last = min(max(centres + _HALF_WIDTH * error), most)
    treatments, step = np.linspace(first, last, _POINTS, retstep=True)
    power = np.asarray(trial.prob_success(treatment=treatments, control=control))
    moving = treatments[1:][abs(np.diff(power)) > 1e-4]
    span = np.concatenate([moving - step, moving, centres - error, centres + error])
    shown = (treatments >= span.min()) & (treatments <= span.max())
    return treatments[shown], power[shown]
