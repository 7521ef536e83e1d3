"""Which outcomes of the treatment succeed, for each outcome of the control.

Whatever the prior, a larger outcome moves the posterior upwards. So a rule holds on one side of a
cut in the treatment's outcomes, and the cut rises with the control's outcome.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import ndtri

from raiffa._typing import Array, Floats
from raiffa.decisions.pairs import difference, prob_greater
from raiffa.decisions.trial.parts import Rule
from raiffa.decisions.trial.sides import Side
from raiffa.distributions.contrasts.contrast import Contrast
from raiffa.numerics.chebyshev import PiecewiseChebyshev
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.roots import first_integer, solve

# Up to this many outcomes of the control, searching the counts beats interpolating.
FEW = 200
# A cut between counts is found to a tenth of this, and checked if it is this near to one.
_DOUBT = 0.01
# A probability that equals a rule's but for the error of quadrature, as ½ does by symmetry, fails.
_TIE = 1e-9
# The normal score just beyond a probability of 0.99.
_FAR = 2.4
# How many standard errors `successes` searches, on each side of where the priors would not matter.
_REACH = 1e6


@quiet
def successes(
    treatment: Side, control: Side, rules: Sequence[Rule], controls: Array
) -> tuple[Array, Array]:
    """The lowest and highest outcomes that succeed against each of `controls`: NaN if none does."""
    if not controls.size:
        return controls, controls
    margins = [rule.margin for rule in rules]
    law = treatment.typical(np.add.outer(control.estimate(controls), margins))
    reach = _REACH * (law.std() + treatment.unit)
    boundary = Boundary(
        treatment, control, rules, np.min(law.mean() - reach), np.max(law.mean() + reach)
    )
    (first, last), (least, most) = boundary.span, treatment.outcome_range
    floor, ceiling = (cut.reshape(controls.shape) for cut in boundary(controls.ravel()))
    lowest = floor + treatment.is_discrete
    empty = np.maximum(lowest, first) > np.minimum(ceiling, last)
    limits = np.where(lowest <= first, least, lowest), np.where(ceiling >= last, most, ceiling)
    lowest, highest = (np.where(empty, np.nan, limit) for limit in limits)
    return lowest, highest


class Boundary:
    """The cuts of all the rules, sought among the treatment's outcomes from `first` to `last`.

    A cut that lies beyond them is put just beyond them.
    """

    def __init__(
        self, treatment: Side, control: Side, rules: Sequence[Rule], first: float, last: float
    ) -> None:
        least, most = treatment.outcome_range
        if treatment.is_discrete:
            first, last = np.floor(first), np.ceil(last)
        self.span = span = np.maximum(least, first), np.minimum(most, last)
        self._cuts = [_Cut(treatment, control, rule, span) for rule in rules]

    def __call__(self, controls: Array) -> tuple[Array, Array]:
        """(floor, ceiling) such that the trial succeeds if floor < outcome ≤ ceiling."""
        floors = (cut(controls) for cut in self._cuts if cut.rule.sign > 0)
        ceilings = (cut(controls) for cut in self._cuts if cut.rule.sign < 0)
        floor = reduce(np.maximum, floors, np.full(controls.shape, -np.inf))
        return floor, reduce(np.minimum, ceilings, np.full(controls.shape, np.inf))


class _Cut:
    """The last outcome of the treatment before one rule starts, or ceases, to hold."""

    def __init__(
        self, treatment: Side, control: Side, rule: Rule, span: tuple[Floats, Floats]
    ) -> None:
        self.rule, self._treatment, self._control, self._span = rule, treatment, control, span
        self._is_discrete, level = treatment.is_discrete, rule.probability
        self._target = ndtri(level + self._is_discrete * _TIE * min(level, 1 - level))
        self._unit = treatment.unit
        self._curve = PiecewiseChebyshev(
            self._root, _DOUBT / 10 if self._is_discrete else 1e-9 * self._unit
        )

    def __call__(self, controls: Array) -> Floats:
        if not self._is_discrete:
            return self._curve(controls)
        if len(controls) <= FEW or np.ndim(self._treatment.n):
            # Among several sizes, the smaller cannot have all the outcomes of the larger.
            most, _ = np.broadcast_arrays(self._control.outcome_range[1], self._treatment.n)
            controls = np.minimum(controls, most)
            return self._search(controls, self._guess(controls)[0])
        roots = self._curve(controls)
        cuts, doubtful = np.floor(roots), abs(roots - np.rint(roots)) < _DOUBT
        if doubtful.any():
            cuts[doubtful] = self._search(controls[doubtful], roots[doubtful])
        return cuts

    def _scores(self, controls: Array) -> Callable[[Array, Array], Array]:
        """A function that rises through 0 at each cut, nearly straight.

        It takes outcomes of the treatment, and their positions among the flattened `controls`.
        """
        bars = self._control.posterior(controls).flattened(controls.shape)
        bars = bars + self.rule.margin if self.rule.margin else bars
        sizes = np.broadcast_to(self._treatment.n, controls.shape).ravel()

        def scores(outcomes: Array, rows: Array) -> Array:
            posteriors = self._treatment._replace(n=sizes[rows]).posterior(outcomes)
            score = self._normal_score(*(posteriors, bars[rows])[:: self.rule.sign])
            return np.asarray(self.rule.sign * np.clip(score - self._target, -20, 20))

        return scores

    def _normal_score(self, first: Any, second: Any) -> Floats:
        """That of P(first > second).

        A cut among real numbers moves by the probability's error over the normal density. So for a
        rule far in a tail, the usual absolute accuracy will not do, and that tail is integrated.
        """
        if abs(self._target) > _FAR and not self._is_discrete:
            side = int(np.sign(self._target))
            law = difference(*(first, second)[::side])
            if isinstance(law, Contrast):
                return -side * ndtri(law.cdf_and_pdf(np.zeros(law.batch_shape), 0.0)[0])
        return ndtri(prob_greater(first, second))

    def _guess(self, controls: Array) -> tuple[Array, Array]:
        """The cut if the priors counted for nothing, and the stretch that adds 1 to the score."""
        law = self._treatment.typical(self._control.estimate(controls) + self.rule.margin)
        share = 0.0 if self._control.is_empty else self._treatment.n / self._control.n
        stretch = np.maximum(law.std() * np.sqrt(1 + share), self._unit)
        start = np.clip(law.mean() + self.rule.sign * self._target * stretch, *self._span)
        start, stretch, _ = np.broadcast_arrays(start, stretch, controls)
        return start, stretch

    def _search(self, controls: Array, start: Array) -> Floats:
        """The cut among counts, by trying them."""
        (least, most), scores = self._span, self._scores(controls)

        def passed(outcomes: Array, most: Array, rows: Array) -> Array:
            return (outcomes > most) | (scores(np.minimum(outcomes, most), rows) > 0)

        args = most, np.arange(controls.size).reshape(controls.shape)
        return first_integer(passed, start, least, most + 1, args=args) - 1

    def _root(self, controls: Array) -> Floats:
        """The cut among real numbers, by secants. One beyond the span is put just outside it."""
        (least, most), (start, stretch) = self._span, self._guess(controls)
        scores, (last_step, last_gap) = self._scores(controls), np.full((2, controls.size), np.nan)

        def gap(step: Array, rows: Array) -> tuple[Array, Array]:
            outcomes = start[rows] + step * stretch[rows]
            within = np.clip(outcomes, least, most)
            score, excess = scores(within, rows), (outcomes - within) / stretch[rows]
            # Past an end at which the score points outwards, there is nothing more to find.
            gaps = np.where(score * excess < 0, 0.0, score + excess)
            slopes = (gaps - last_gap[rows]) / (step - last_step[rows])
            last_step[rows], last_gap[rows] = step, gaps
            # Where the score levels off, a secant would leap to outcomes that no prior can bear.
            return gaps, np.maximum(np.nan_to_num(slopes, nan=1.0), abs(gaps) / (8 + 4 * abs(step)))

        tolerance = _DOUBT / 100 / stretch.max() if self._is_discrete else 1e-8
        rows = np.arange(controls.size)
        roots = start + stretch * solve(gap, 0.0, args=[rows], tolerance=tolerance)
        beyond = least - self._unit / 2, most + self._unit / 2
        return np.select([roots < least, roots > most], beyond, roots)
