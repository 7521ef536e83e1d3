"""The outcomes of the treatment at which rules hold, for each outcome of the control.

The likelihood ratio is monotone, so under any prior a larger outcome moves the posterior upwards.
A rule therefore holds on one side of a *cut* in the treatment's outcomes (its critical value), and
the cut rises with the control's outcome.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Self, TypeVar

import numpy as np
from scipy.special import ndtri

from raiffa._typing import Array, Floats
from raiffa.decisions.pairs import difference, prob_greater
from raiffa.decisions.trial.outcomes import ArmModel
from raiffa.decisions.trial.specification import Rule
from raiffa.distributions import Contrast, Scalar
from raiffa.numerics.chebyshev import PiecewiseChebyshev
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.roots import first_integer, solve

Parameter = TypeVar("Parameter", Floats, Scalar)

# Up to this many outcomes of the control, searching the counts is quicker than interpolating.
FEW_CONTROLS = 200
# A probability that equals a rule's to within this share, as ½ can by symmetry, does not pass it.
TIE = 1e-9
# An interpolated cut is right to a tenth of this. Nearer than this to a count, it is checked.
_NEAR_A_COUNT = 0.01
# The normal score just beyond a probability of 0.99.
_FAR_TAIL = 2.4
# How many standard errors `successes` searches, on each side of where the priors would not matter.
_SEARCH_RADIUS = 1e6


@quiet
def successes(
    treatment: ArmModel, control: ArmModel, rules: Sequence[Rule], controls: Array
) -> tuple[Array, Array]:
    """The lowest and highest outcomes at which all the rules hold: NaN where there are none."""
    if not controls.size:
        return controls, controls
    thresholds = [threshold(rule, control.estimate(controls)) for rule in rules]
    outcome = treatment.sampling(np.array(thresholds))
    radius = _SEARCH_RADIUS * (outcome.std() + treatment.unit)
    first, last = np.min(outcome.mean() - radius), np.max(outcome.mean() + radius)
    boundary = Boundary(treatment, control, rules, first, last)
    floor, ceiling = (cut.reshape(controls.shape) for cut in boundary(controls.ravel()))
    return limits(treatment, floor, ceiling, *boundary.span)


def limits(
    treatment: ArmModel, floor: Array, ceiling: Array, first: Floats, last: Floats
) -> tuple[Array, Array]:
    """The lowest and highest outcomes with floor < outcome ≤ ceiling: NaN where there are none.

    The cuts were sought from `first` to `last`. One beyond those stands for the end of the range.
    """
    least, most = treatment.outcome_range
    lowest = floor + treatment.is_discrete
    empty = (np.maximum(lowest, first) > np.minimum(ceiling, last)) | (floor >= ceiling)
    return (
        np.where(empty, np.nan, np.where(lowest <= first, least, lowest)),
        np.where(empty, np.nan, np.where(ceiling >= last, most, ceiling)),
    )


def threshold(rule: Rule, control: Parameter) -> Parameter:
    """What a rule sets the treatment's parameter against, given the control's."""
    if rule.lift:
        return control * (1 + rule.lift)
    return control + rule.margin if rule.margin else control


class Boundary:
    """The cuts of all the rules, sought among the treatment's outcomes from `first` to `last`.

    A cut that lies beyond that span is put just beyond it.
    """

    def __init__(
        self,
        treatment: ArmModel,
        control: ArmModel,
        rules: Sequence[Rule],
        first: float,
        last: float,
    ) -> None:
        least, most = treatment.outcome_range
        if treatment.is_discrete:
            first, last = np.floor(first), np.ceil(last)
        self.span = np.maximum(least, first), np.minimum(most, last)
        self._can_hold = all(rule.levels[0] < 1 for rule in rules)
        self._cuts = [_Cut(treatment, control, rule, self.span) for rule in rules if self._can_hold]

    @classmethod
    def around(
        cls,
        treatment: ArmModel,
        control: ArmModel,
        rules: Sequence[Rule],
        first: float,
        last: float,
    ) -> Self:
        """A boundary whose kinks, where it leaves its span, are far from these likely outcomes."""
        radius = 10 * (last - first + treatment.unit)
        return cls(treatment, control, rules, first - radius, last + radius)

    def __call__(self, controls: Array) -> tuple[Array, Array]:
        """(floor, ceiling) such that all the rules hold if floor < outcome ≤ ceiling."""
        return self._intersection(_Cut.outcome, controls)

    def fractional(self, controls: Array) -> tuple[Array, Array]:
        """The floor and the ceiling as smooth functions, before they are rounded down to counts."""
        return self._intersection(_Cut.fractional, controls)

    def _intersection(
        self, locate: Callable[["_Cut", Array], Array], controls: Array
    ) -> tuple[Array, Array]:
        floors = (locate(cut, controls) for cut in self._cuts if cut.rule.sign > 0)
        ceilings = (locate(cut, controls) for cut in self._cuts if cut.rule.sign < 0)
        lowest_floor = np.full(controls.shape, -np.inf if self._can_hold else np.inf)
        return (
            reduce(np.maximum, floors, lowest_floor),
            reduce(np.minimum, ceilings, np.full(controls.shape, np.inf)),
        )


class _Cut:
    """The last outcome of the treatment before one rule starts, or ceases, to hold."""

    def __init__(
        self, treatment: ArmModel, control: ArmModel, rule: Rule, span: tuple[Floats, Floats]
    ) -> None:
        self.rule, self._treatment, self._control, self._span = rule, treatment, control, span
        (level,) = rule.levels
        self._target = ndtri(level + treatment.is_discrete * TIE * min(level, 1 - level))
        tolerance = _NEAR_A_COUNT / 10 if treatment.is_discrete else 1e-9 * treatment.unit
        self._interpolant = PiecewiseChebyshev(self._root, tolerance)

    def fractional(self, controls: Array) -> Array:
        """The cut among real numbers, interpolated where there are many controls."""
        return self._interpolant(controls)

    def outcome(self, controls: Array) -> Array:
        """The cut among the possible outcomes."""
        if not self._treatment.is_discrete:
            return self.fractional(controls)
        if len(controls) <= FEW_CONTROLS or np.ndim(self._treatment.n):
            # Among several sizes, the smaller cannot have all the outcomes of the larger.
            most, _ = np.broadcast_arrays(self._control.outcome_range[1], self._treatment.n)
            controls = np.minimum(controls, most)
            return self._search(controls, self._normal_approximation(controls)[0])
        roots = self.fractional(controls)
        cuts, doubtful = np.floor(roots), abs(roots - np.rint(roots)) < _NEAR_A_COUNT
        if doubtful.any():
            cuts[doubtful] = self._search(controls[doubtful], roots[doubtful])
        return cuts

    def _excess_score(self, controls: Array) -> Callable[[Array, Array], Array]:
        """The normal score of the rule's probability, less its target, signed so as to rise.

        It is nearly linear in the outcome. The function takes outcomes of the treatment, and
        their positions among the flattened `controls`.
        """
        control = self._control.posterior(controls).flattened(controls.shape)
        thresholds = threshold(self.rule, control)
        sizes = np.broadcast_to(self._treatment.n, controls.shape).ravel()

        def excess(outcomes: Array, positions: Array) -> Array:
            pair = (
                self._treatment.sized(sizes[positions]).posterior(outcomes),
                thresholds[positions],
            )
            score = self._normal_score(*(pair if self.rule.sign > 0 else reversed(pair)))
            return self.rule.sign * np.clip(score - self._target, -20, 20)

        return excess

    def _normal_score(self, first: Scalar, second: Scalar) -> Floats:
        """Φ⁻¹ of P(first > second).

        A cut among real numbers moves by the probability's error over the normal density. So for a
        rule far in a tail, an absolute accuracy will not do, and the small tail is integrated.
        """
        if abs(self._target) > _FAR_TAIL and not self._treatment.is_discrete:
            side = int(np.sign(self._target))
            gap = difference(*(first, second)[::side])
            if isinstance(gap, Contrast):
                return -side * ndtri(gap.cdf_and_pdf(np.zeros(gap.batch_shape), 0.0)[0])
        return ndtri(prob_greater(first, second))

    def _normal_approximation(self, controls: Array) -> tuple[Array, Array]:
        """The cut of a z test, which ignores the priors, and its standard error, as outcomes."""
        treatment, control = self._treatment, self._control
        outcome = treatment.sampling(threshold(self.rule, control.estimate(controls)))
        allocation = 0.0 if control.is_empty else treatment.n / control.n
        error = np.maximum(outcome.std() * np.sqrt(1 + allocation), treatment.unit)
        cut = np.clip(outcome.mean() + self.rule.sign * self._target * error, *self._span)
        cut, error, _ = np.broadcast_arrays(cut, error, controls)
        return cut, error

    def _search(self, controls: Array, start: Array) -> Array:
        """The cut among counts, by a galloping search from `start`."""
        (least, most), excess = self._span, self._excess_score(controls)

        def is_past(outcomes: Array, most: Array, positions: Array) -> Array:
            return (outcomes > most) | (excess(np.minimum(outcomes, most), positions) > 0)

        args = most, np.arange(controls.size).reshape(controls.shape)
        return np.asarray(first_integer(is_past, start, least, most + 1, args=args)) - 1

    def _root(self, controls: Array) -> Array:
        """The cut among real numbers, by the secant method, in standard errors from a z test's."""
        (least, most), (start, error) = self._span, self._normal_approximation(controls)
        excess = self._excess_score(controls)
        last_step, last_value = np.full((2, controls.size), np.nan)

        def value_and_slope(step: Array, positions: Array) -> tuple[Array, Array]:
            outcomes = start[positions] + step * error[positions]
            within = np.clip(outcomes, least, most)
            score, overshoot = excess(within, positions), (outcomes - within) / error[positions]
            # Past an end of the span at which the score points outwards, the search is over.
            value = np.where(score * overshoot < 0, 0.0, score + overshoot)
            slope = (value - last_value[positions]) / (step - last_step[positions])
            last_step[positions], last_value[positions] = step, value
            # Where the score levels off, an unbounded secant step would leap to absurd outcomes.
            least_slope = abs(value) / (8 + 4 * abs(step))
            return value, np.maximum(np.nan_to_num(slope, nan=1.0), least_slope)

        tolerance = _NEAR_A_COUNT / 100 / error.max() if self._treatment.is_discrete else 1e-8
        steps = solve(value_and_slope, 0.0, args=[np.arange(controls.size)], tolerance=tolerance)
        roots, half = start + error * steps, self._treatment.unit / 2
        return np.select([roots < least, roots > most], [least - half, most + half], roots)
