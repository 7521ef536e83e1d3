"""The power curves of a trial."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from raiffa._typing import Array
from raiffa.decisions.trial import Trial
from raiffa.decisions.trial.sides import Side
from raiffa.display.canvas import COLOURS, DASHES, GREY, Legend, as_percent, legend, panels
from raiffa.distributions import REAL
from raiffa.numerics.elementwise import quiet

_POINTS = 241
_HALF_WIDTH = 8  # in standard errors, on each side of a margin


@quiet
def plot_trial(trial: Trial, ax: Axes | Figure | None, control: ArrayLike | None) -> Axes:
    """The probability of success against the true effect, for each true value of the control."""
    side = Side.of(trial.likelihood, trial.control or trial.treatment)
    if control is None and trial.control is not None:
        control = _typical_controls(side)
    truths = [None] if control is None else np.ravel(REAL("control", control)).tolist()
    curves = [_curve(trial, truth, *side.parameter_range) for truth in truths]

    (panel,) = panels(ax, 1, 3.8)
    name = trial.likelihood.parameters[0]
    entries: Legend = {}
    for truth, curve, colour, dash in zip(truths, curves, cycle(COLOURS), cycle(DASHES)):
        label = "power" if truth is None else f"control {name} {truth:.4g}"
        (entries[label],) = panel.plot(*curve, color=colour, ls=dash, lw=2)
    for rule in trial.success:
        entries["margin"] = panel.axvline(rule.margin, color=GREY, lw=0.8)
    subject = "treatment" if trial.control is None else "treatment − control"
    panel.set(xlabel=f"true {name}: {subject}", ylabel="probability of success", ylim=(0, 1.02))
    panel.yaxis.set_major_formatter(as_percent)
    panel.grid(axis="y", color="0.92")
    panel.margins(x=0)
    legend(panel, entries)
    return panel


def _typical_controls(side: Side) -> ArrayLike:
    """The prior's quartiles, rounded. Without any, a mean of 0 or a rate of 1."""
    if not side.prior.is_proper:
        return float(side.parameter_range[0] == 0)
    return np.unique([float(f"{value:.2g}") for value in side.prior.ppf([0.25, 0.5, 0.75])])


def _curve(trial: Trial, control: float | None, least: float, most: float) -> tuple[Array, Array]:
    """The effects over which the power changes, and the power."""
    origin = control or 0.0
    centres = np.clip([origin + rule.margin for rule in trial.success], least, most)
    per_subject = sum(1 / arm.n for arm in (trial.treatment, trial.control) if arm and arm.n) or 1.0
    one_count = per_subject * (least == 0)
    error = np.sqrt(per_subject / trial.likelihood.fisher_information(centres)) + one_count
    first, last = (
        max(min(centres - _HALF_WIDTH * error), least),
        min(max(centres + _HALF_WIDTH * error), most),
    )
    treatments, step = np.linspace(first, last, _POINTS, retstep=True)
    power = trial.prob_success(treatment=treatments, control=control)
    moving = treatments[1:][abs(np.diff(power)) > 1e-4]
    span = np.concatenate([moving - step, moving, centres - error, centres + error])
    shown = (treatments >= span.min()) & (treatments <= span.max())
    return treatments[shown] - origin, power[shown]
