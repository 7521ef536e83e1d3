"""The difference or the ratio of two survival probabilities, which is solved for along curves.

The chance of failing between two ages, `survival(a) - survival(b)`, rises and then falls with a
location. But where the survival at an age between them is held constant, it runs steadily from 1
to 0 as the spread grows. So that survival is first made a coordinate, which straightens the curves.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, sqrt

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.inference.grid.density.frames import ModeSet
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.inference.grid.formulas.tree import Formula, OfModel, Operation
from raiffa.inference.grid.integration.substitution import Substitution
from raiffa.inference.grid.marginal import GridMarginal
from raiffa.inference.grid.posterior import Integrals
from raiffa.kernels.theta import Theta


def marginal_of(integrals: Integrals, formula: Formula) -> GridMarginal:
    """The distribution of a formula in every group, along curves if they suit it.

    They are known to do so under a model with a spread. For any other, lines are tried first.
    """
    held = _survival_between(formula)
    if held is None or not (is_sound := np.asarray(integrals.checked_faults.code == 0)).any():
        return integrals.marginal(formula)
    if not getattr(held.model, "spread", None):
        straight = integrals.marginal(formula)
        if np.array_equal(straight.is_proper, is_sound):
            return straight
    curves = Integrals(_WithQuantity(integrals.density, held, is_sound), integrals.checked_faults)
    curves.log_total = integrals.log_total
    return curves.marginal(formula)


def _survival_between(formula: Formula) -> OfModel | None:
    """For the difference or the ratio of the survival at two ages, that at an age between them."""
    match formula:
        case Operation(
            symbol="-" | "/",
            left=OfModel(name="survival") as a,
            right=OfModel(name="survival") as b,
        ) if a.conditions == b.conditions and a.model.is_continuous and len(a.parameters) > 1:
            is_on_logs = a.model.observation_range[0] == 0 < a.argument * b.argument
            middle = sqrt(a.argument * b.argument) if is_on_logs else (a.argument + b.argument) / 2
            return replace(a, argument=middle)
    return None


class _WithQuantity(JointDensity):
    """A density in which a quantity has taken the place of one coordinate."""

    def __init__(self, density: JointDensity, quantity: Formula, is_sound: Array) -> None:
        self._density, self._is_sound = density, is_sound
        self._substitution = new = Substitution(density, quantity, np.flatnonzero(is_sound))
        self._places = np.maximum(is_sound.cumsum() - 1, 0)
        names = "<quantity>", *(density.names[j] for j in new.rest)
        super().__init__(dict.fromkeys(names, (-inf, inf)), density.size)
        self._sliced = new.sliced(self)
        self.axes = list(self._sliced.axes)

    def __call__(self, *arguments: Array) -> Floats:
        *w, index = arguments
        z, log_jacobian = self._substitution.coordinates(*w, self._places[index])
        return self._density(*z, index) - log_jacobian

    def theta(self, z: Sequence[Floats], index: Array) -> Theta:
        old, _ = self._substitution.coordinates(*map(np.asarray, z), self._places[index])
        return self._density.theta(old, index)

    def find_modes(self) -> ModeSet:
        return self._sliced.modes.take(self._places)._replace(found=self._is_sound)
