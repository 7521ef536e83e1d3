"""The outcomes that stop a trial at each look, as a table for a protocol."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.decisions.trial.boundary import limits, successes, threshold
from raiffa.decisions.trial.outcome_grids import OutcomeGrid, Region
from raiffa.decisions.trial.outcomes import Look
from raiffa.decisions.trial.specification import Rule
from raiffa.decisions.trial.stopping import stopping_regions

# How many standard errors of the difference are searched on each side of a boundary.
_RADIUS = 8
# For means, the nodes in each standard deviation.
_DENSITY = 4.0


class Stop(NamedTuple):
    """An interval of the treatment's outcomes that ends the trial, given one of the control."""

    look: int
    n_treatment: int
    n_control: int
    control: float
    decision: str
    lowest: float
    highest: float


def stops(looks: Sequence[Look], control: float) -> Iterator[Stop]:
    """Each look's stopping intervals, if the control has its expected outcome under `control`."""
    for number, look in enumerate(looks, 1):
        expected = np.atleast_1d(look.control.sampling(control).mean())
        controls = np.rint(expected) if look.control.is_discrete else expected
        treatments = _grid_over_the_boundaries(look, looks[-1], controls, control)
        regions = stopping_regions(look, looks[-1], treatments, controls, _DENSITY)
        sizes = int(look.treatment.n), int(look.control.n)
        for decision, region in zip(("success", "futility"), regions, strict=True):
            for ends in _intervals(look, region, treatments):
                yield Stop(number, *sizes, controls.item(), decision, *ends)


def _grid_over_the_boundaries(
    look: Look, last: Look, controls: Array, control: float
) -> OutcomeGrid:
    """Outcomes of the treatment that reach well past every cut of this look.

    Only a predictive rule is evaluated at the nodes, so without one the two ends are enough.
    """
    rules = [rule for rule in (*look.success, *look.futility) if isinstance(rule, Rule)]
    treatment = look.treatment
    outcome = treatment.sampling(np.array([threshold(rule, control) for rule in rules]))
    # Priors move the cuts away from the thresholds. A predictive rule's is near the last look's.
    cuts = [successes(*look.arms, [rule], controls) for rule in (*rules, *last.success)]
    centres = np.append(outcome.mean(), cuts)
    centres = centres[np.isfinite(centres)]
    allocation = 0.0 if look.control.is_empty else treatment.n / look.control.n
    radius = _RADIUS * (np.max(outcome.std()) + treatment.unit) * np.sqrt(1 + allocation)
    ends = np.clip([centres.min() - radius, centres.max() + radius], *treatment.outcome_range)
    step = None if treatment.is_discrete else treatment.unit / _DENSITY
    if look.has_predictive_rule:
        return OutcomeGrid.spanning(ends[:1], ends[1:], step)
    return OutcomeGrid(ends, step)


def _intervals(
    look: Look, region: Region, treatments: OutcomeGrid
) -> Iterator[tuple[float, float]]:
    floors, ceilings = region.cuts.reshape(-1, 2).T
    ends = limits(look.treatment, floors, ceilings, treatments.nodes[0], treatments.nodes[-1])
    return ((low, high) for low, high in np.transpose(ends).tolist() if not np.isnan(low))
