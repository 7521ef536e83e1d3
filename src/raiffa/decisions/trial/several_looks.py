"""The chances of stopping at each look, by recursion over the outcomes of both arms.

An outcome is a sufficient statistic, so given the outcomes at one look, those at the look before
do not depend on the parameters. Nor, then, does the chance that the trial has not yet stopped:

    running[l + 1](k, j) = Σ P(k′ | k) P(j′ | j) running[l](k′, j′), over the (k′, j′) that go on

The chance of stopping at look l is the sum of running[l] × P(k) × P(j) over the outcomes that stop.
So one recursion serves a power, a whole curve of them, and an assurance. It is the recursion of
Armitage, McPherson and Rowe (1969), in two dimensions and conditional on the outcomes.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from raiffa._typing import Array
from raiffa.decisions.trial.boundary import Boundary
from raiffa.decisions.trial.one_look import OneLook, likely_outcomes
from raiffa.decisions.trial.outcome_grids import MOST_NODES, OutcomeGrid, Region
from raiffa.decisions.trial.outcomes import ArmModel, Look
from raiffa.decisions.trial.sawtooth import Linearised, Sensitivity
from raiffa.decisions.trial.stopping import final_outcome, stopping_regions
from raiffa.distributions import Discrete, Normal, Scalar
from raiffa.errors import AccuracyError
from raiffa.numerics.elementwise import quiet

# For means: the nodes in each standard deviation of an integrand, in successive attempts. The first
# is enough for a normal integrand, whose sinc interpolant is off by exp(−(2π)² / 2).
_DENSITIES = (2.0, 2.6, 4.0, 6.5, 10.0, 16.0)
_TOLERANCE_FOR_MEANS = 2e-8
# The power is nearly linear in a boundary if an arm has this many likely counts at each look.
_COUNTS_TO_LINEARISE = 100


def evaluator(looks: Sequence[Look], truths: Sequence[Scalar]) -> "OneLook | SeveralLooks":
    """What computes the chances of a trial. A single look needs no recursion, and so no grid."""
    return SeveralLooks(looks, truths) if len(looks) > 1 else OneLook(looks[0], truths)


class SeveralLooks:
    """A trial with several looks, whose arms' parameters have the distributions `truths`."""

    def __init__(self, looks: Sequence[Look], truths: Sequence[Scalar]) -> None:
        self._looks, self._truths = looks, truths

    def prob_success(self, leniency: int = 0) -> Array:
        """The chance of success, with each boundary moved in its favour by `leniency` counts."""
        return np.minimum(self.stopping(leniency)[0].sum(axis=0), 1.0)

    @quiet
    def stopping(self, leniency: int = 0) -> tuple[Array, Array]:
        """The chances of stopping for success and for futility, with the looks on a first axis."""
        previous = None
        for density in _DENSITIES:
            chances = _Recursion(self._looks, self._truths, density).chances(leniency)
            converged = (
                previous is not None and abs(chances - previous).max() < _TOLERANCE_FOR_MEANS
            )
            if converged or self._looks[0].treatment.is_discrete:
                success, futility = np.clip(chances, 0.0, 1.0)
                return success, futility
            previous = chances
        raise AccuracyError(
            "the integral over the arms' means did not converge, as their boundary is too steep or "
            "has a kink: give several looks normal or flat priors"
        )

    @cached_property
    def safe_growth(self) -> float:
        """The factor by which a trial of counts may grow, and surely not need too large a grid."""
        last = self._looks[-1]
        outcomes = list(map(ArmModel.outcome_distribution, last.arms, self._truths))
        # A forecast from an early look ranges more widely than the last look's own outcomes.
        for look in (look for look in self._looks if look.has_predictive_rule):
            for now, final, truth in zip(look.arms, last.arms, self._truths, strict=True):
                extremes = np.array(likely_outcomes(now.outcome_distribution(truth)))
                outcomes.append(final_outcome(now, final, extremes))
        widest = max(np.ptp(likely_outcomes(outcome)) + 1 for outcome in outcomes)
        # A grid reaches further into the tails than the likely outcomes do.
        return float(MOST_NODES / (1.25 * widest))

    @property
    def can_be_linearised(self) -> bool:
        """Whether each arm with subjects has so many likely counts that `linearised` is close."""
        arms = zip(self._looks[0].arms, self._looks[-1].arms, self._truths, strict=True)
        outcomes = (first.outcome_distribution(t) for first, last, t in arms if not last.is_empty)
        return all(np.ptp(likely_outcomes(each)) > _COUNTS_TO_LINEARISE for each in outcomes)

    @quiet
    def linearised(self, side: int) -> Linearised:
        """For a trial of counts, with the boundary of futility moved a count in favour of `side`.

        Just outside the boundary of success, a pair of outcomes would gain its whole probability by
        stopping, and lose its chance of success at a later look. That chance is found backwards.
        """
        recursion = _Recursion(self._looks, self._truths, 1.0)
        treatment, control = recursion.treatment, recursion.control
        stages = [
            (regions, *recursion.at_boundary(index, running))
            for index, regions, running, _ in recursion.forward((0, side))
        ]
        later, found = np.zeros(1), list[Sensitivity]()
        for index, (regions, rows, reached) in reversed(list(enumerate(stages))):
            success, futility = (region.weights(treatment.grids[index]) for region in regions)
            masses = np.outer(treatment.masses(index), control.masses(index))
            later = later * (1 - futility)
            gains = np.take_along_axis(masses - later, rows, axis=0)
            found.insert(0, reached._replace(weights=reached.weights * gains))
            later = np.where(success > 0, masses, later)
            if index:
                later = treatment.transition(index) @ later @ control.transition(index).T
        return Linearised(float(later.sum()), found)


class _Recursion:
    """The recursion on grids that have, for means, `density` nodes in each standard deviation."""

    def __init__(self, looks: Sequence[Look], truths: Sequence[Scalar], density: float) -> None:
        self._looks, self._density = looks, density
        self.treatment = _Path([look.treatment for look in looks], truths[0], density)
        self.control = _Path([look.control for look in looks], truths[1], density)

    def chances(self, leniency: int) -> Array:
        """The chances of stopping for success and for futility, with the looks on a second axis."""
        chances = []
        for index, _, _, stopped in self.forward((leniency, leniency)):
            treatments, controls = self.treatment.masses(index), self.control.masses(index)
            chances.append([np.vecdot(treatments @ part, controls) for part in stopped])
        return np.swapaxes(chances, 0, 1)

    def forward(
        self, leniency: tuple[int, int]
    ) -> Iterator[tuple[int, tuple[Region, Region], Array, list[Array]]]:
        """Each look's index, its `stopping_regions`, `running`, and the part of that in each."""
        treatment, control, last = self.treatment, self.control, self._looks[-1]
        running = np.ones((len(treatment.grids[0].nodes), len(control.grids[0].nodes)))
        for index, look in enumerate(self._looks):
            if index:
                running = treatment.transition(index).T @ running @ control.transition(index)
            treatments, controls = treatment.grids[index], control.grids[index].nodes
            regions = stopping_regions(look, last, treatments, controls, self._density, leniency)
            stopped = [running * region.weights(treatments) for region in regions]
            yield index, regions, running, stopped
            running -= sum(stopped)

    def at_boundary(self, index: int, running: Array) -> tuple[Array, Sensitivity]:
        """The rows just outside a look's boundary of success, weighted by `running` there."""
        look, controls = self._looks[index], self.control.grids[index].nodes
        first, last = self.treatment.grids[index].nodes[[0, -1]]
        boundary = Boundary.around(*look.arms, look.success, first, last)
        whole, fractional = np.array([boundary(controls), boundary.fractional(controls)])
        rows = (np.clip([whole[0], whole[1] + 1], first, last) - first).astype(np.intp)
        paths = zip((self.treatment, self.control), look.arms, strict=True)
        spread = min(path.outcomes[index].std() for path, arm in paths if not arm.is_empty)
        reached = np.take_along_axis(running, rows, axis=0)
        return rows, Sensitivity(controls, whole, fractional, reached, spread)


class _Path:
    """One arm's outcome from look to look, on a grid for each."""

    def __init__(self, arms: Sequence[ArmModel], truth: Scalar, density: float) -> None:
        self._arms = arms
        self.outcomes = [arm.outcome_distribution(truth) for arm in arms]
        self.grids = [
            OutcomeGrid.covering(outcome, None if arm.is_discrete else self._width(index) / density)
            for index, (arm, outcome) in enumerate(zip(arms, self.outcomes, strict=True))
        ]

    def masses(self, index: int) -> Array:
        """The probability of each outcome at a look, on a last axis after the batch's."""
        return np.moveaxis(self.grids[index].masses(self.outcomes[index]), 0, -1)

    def transition(self, index: int) -> Array:
        """P(the outcome at the look before | the outcome at this one), in rows and columns."""
        before, now = self._arms[index - 1 : index + 1]
        earlier, later = self.grids[index - 1 : index + 1]
        if before.is_empty:
            return np.ones((1, len(later.nodes)))
        if not now.is_discrete:
            return earlier.masses(Normal(mean=later.nodes, sd=self._bridge_sd(index)))
        # By Bayes's rule. Any parameter gives the same answer, and a central one rounds least.
        theta = (np.median(later.nodes) + 0.5) / (now.n + 1)

        def log_pmf(arm: ArmModel, counts: Array) -> Array:
            distribution = arm.sampling(theta)
            assert isinstance(distribution, Discrete)
            return np.asarray(distribution.logpmf(counts))

        increments = (later.nodes - earlier.nodes[:, None]).astype(np.intp)
        least, most = increments.min(), increments.max()
        log_increments = log_pmf(now.sized(now.n - before.n), np.arange(least, most + 1.0))
        return np.exp(
            log_pmf(before, earlier.nodes)[:, None]
            + log_increments[increments - least]
            - log_pmf(now, later.nodes)
        )

    def _bridge_sd(self, index: int) -> float:
        """The standard deviation of the mean at the look before, given the mean at this one."""
        if index == 0 or self._arms[index - 1].is_empty:
            return np.inf
        variance_after = self._arms[index].unit ** 2 if index < len(self._arms) else 0.0
        return np.sqrt(self._arms[index - 1].unit ** 2 - variance_after)

    def _width(self, index: int) -> float:
        """The least standard deviation of an integrand at a look, as a function of the mean.

        It is the product of two factors, which the transitions into and out of the look smooth.
        """
        return 1 / np.hypot(1 / self._bridge_sd(index), 1 / self._bridge_sd(index + 1))
