"""The chance of success of a trial with one look: a sum or integral over the control's outcome."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.decisions.trial.boundary import FEW_CONTROLS, Boundary
from raiffa.decisions.trial.outcomes import ArmModel, Look
from raiffa.decisions.trial.sawtooth import Linearised, Sensitivity
from raiffa.distributions import Discrete, Scalar
from raiffa.errors import AccuracyError
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.roots import first_integer

# The probability of the outcomes that are left out, in each tail.
_NEGLIGIBLE = 1e-11
_LONG_SUM = 10_000
# The longest sum of terms in closed form, and of terms that each take a quadrature.
_MOST_TERMS, _MOST_INTEGRATED_TERMS = 5_000_000, 200_000
_TERMS_AT_ONCE = 2**18
# Added to an integrand, this makes quadrature's relative tolerance an absolute one.
_OFFSET = 0.25


class OneLook:
    """A trial with a single look, whose arms' parameters have the distributions `truths`.

    Attributes:
        treatment, control: the distributions of the outcomes.
    """

    def __init__(self, look: Look, truths: Sequence[Scalar]) -> None:
        self.look, self.truths = look, truths
        self.treatment = look.treatment.outcome_distribution(truths[0])
        self.control = look.control.outcome_distribution(truths[1])
        self._shape = np.broadcast_shapes(self.treatment.batch_shape, self.control.batch_shape)
        self._has_ceiling = any(rule.sign < 0 for rule in look.success)
        self._likely_treatments, self._likely_controls = map(
            likely_outcomes, (self.treatment, self.control)
        )
        self.boundary = Boundary.around(*look.arms, look.success, *self._likely_treatments)

    @quiet
    def prob_success(self, leniency: int = 0) -> Array:
        """The chance of success, with the boundary moved outwards by `leniency` counts."""
        if isinstance(self.control, Discrete):
            chance = self._sum(self.control, leniency)
        else:
            # Each of these integrands is a monotone step, which quadrature cannot overlook.
            chance = self._integral_above(lambda floor, ceiling: floor)
            if self._has_ceiling:
                chance = chance - self._integral_above(np.maximum)
        return np.clip(chance, 0.0, 1.0)

    def stopping(self) -> tuple[Array, Array]:
        """The chances of stopping for success and for futility, on a first axis of one look."""
        success = np.asarray(self.prob_success())[None]
        return success, np.zeros_like(success)

    @property
    def terms(self) -> float:
        """How many counts of the control are likely enough to be summed over."""
        first, last = self._likely_controls
        return last - first + 1

    @property
    def can_be_linearised(self) -> bool:
        """Whether the control has so many likely counts that `linearised` is accurate and pays."""
        return self.terms > FEW_CONTROLS

    def linearised(self, side: int) -> Linearised:
        """For a trial of counts. With no futility to be lenient with, it serves either `side`."""
        assert isinstance(self.treatment, Discrete)
        assert isinstance(self.control, Discrete)
        controls, *cuts = self._cuts
        whole, fractional = np.array([cuts, self.boundary.fractional(controls)])
        weights = self.control.pmf(controls) * self.treatment.pmf(whole + 1)
        spread = min(self.treatment.std(), self.control.std())
        sensitivity = Sensitivity(controls, whole, fractional, np.asarray(weights), spread)
        return Linearised(float(self.prob_success()), [sensitivity])

    @cached_property
    def _cuts(self) -> tuple[Array, Array, Array]:
        """The control's likely counts along a first axis, and the floor and ceiling for each."""
        first, last = self._likely_controls
        if self.terms > _LONG_SUM:
            last = float(first_integer(self._has_passed_the_treatment, first, first, last))
        if last - first > self._most_terms:
            raise AccuracyError(
                f"the control's count may be anything from {first:.3g} to {last:.3g}, which is too "
                "many to sum over: assume a narrower distribution, or `approximate` it by a "
                "conjugate one"
            )
        controls = np.arange(first, last + 1).reshape(-1, *(1,) * len(self._shape))
        return controls, *self.boundary(controls)

    @property
    def safe_growth(self) -> float:
        """The factor by which a trial of counts may grow, and surely not have too many terms."""
        return self._most_terms / (2 * len(self._cuts[0])) if self.terms > _LONG_SUM else np.inf

    @property
    def _most_terms(self) -> int:
        in_closed_form = all(map(ArmModel.has_closed_form, self.look.arms, self.truths))
        return _MOST_TERMS if in_closed_form else _MOST_INTEGRATED_TERMS

    def _has_passed_the_treatment(self, controls: Array) -> Array:
        """Whether the boundary lies above all the treatment's likely outcomes, as it then stays."""
        floor, ceiling = self.boundary(controls)
        return np.where(floor > -np.inf, floor, ceiling) > self._likely_treatments[1]

    def _sum(self, control: Discrete, leniency: int) -> Floats:
        """Σ P(the control's count) × P(floor < the treatment's outcome ≤ ceiling)."""
        total, step = np.zeros(self._shape), max(1, _TERMS_AT_ONCE // prod(self._shape))
        for start in range(0, len(self._cuts[0]), step):
            controls, floor, ceiling = (part[start : start + step] for part in self._cuts)
            within = np.asarray(self.treatment.sf(floor - leniency))
            if self._has_ceiling:
                within = np.maximum(within - self.treatment.sf(ceiling + leniency), 0.0)
            total += (control.pmf(controls) * within).sum(axis=0)
        # The last count stands for all that are larger.
        return total + control.sf(controls[-1]) * within[-1]

    def _integral_above(self, cut: Callable[[Array, Array], Array]) -> Floats:
        """P(the treatment's outcome > cut(floor, ceiling)), averaged over the control's outcome."""
        treatment = self.treatment.flattened(self._shape)

        def chance(controls: Array, batch_index: Array) -> Floats:
            cuts = cut(*self.boundary(np.clip(controls, *self._likely_controls)))
            return _OFFSET + treatment[batch_index].sf(cuts)

        batch_index = np.arange(prod(self._shape)).reshape(self._shape)
        return self.control.expect(chance, batch_index) - _OFFSET


def likely_outcomes(outcome: Scalar) -> tuple[float, float]:
    """The outcomes between which every member of a batch all but surely falls."""
    return float(np.min(outcome.ppf(_NEGLIGIBLE))), float(np.max(outcome.isf(_NEGLIGIBLE)))
