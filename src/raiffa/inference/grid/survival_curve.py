"""The posterior of the survival probability at several ages, which a grid integrates as one batch.

For one group, most of the cost of a marginal is that of the calls, which the ages then share.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.inference.grid.density.frames import ModeSet
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.inference.grid.formulas.reader import complete_conditions
from raiffa.inference.grid.formulas.tree import OfModel
from raiffa.inference.grid.marginal import GridMarginal
from raiffa.inference.grid.posterior import Integrals, OnGrid
from raiffa.kernels.theta import Theta, Unconstrained

_AGE = "<age>"


def survival_at(posterior: OnGrid, ages: Array, stated: Mapping[str, float]) -> GridMarginal:
    """The distribution of `survival(t)` for each t of `ages`, under the posterior of one group."""
    whole, groups = posterior.integrals, np.full(len(ages), posterior.members)
    integrals = Integrals(_AtAges(whole.density, groups, ages), whole.checked_faults[groups])
    integrals.log_total = whole.log_total[groups]
    model = whole.density.model
    given = tuple((role, float(x)) for role, x in complete_conditions(model, stated).items())
    return integrals.marginal(_SurvivalAtAge((0.0, 1.0), "survival", np.nan, model, given))


class _AtAges(JointDensity):
    """Copies of some `groups` of a density, each of which has an age among its parameters."""

    def __init__(self, density: JointDensity, groups: Array, ages: Array) -> None:
        super().__init__({name: density.ends(name, groups) for name in density.names}, len(groups))
        self._density, self._groups, self._ages = density, groups, ages
        self.axes = [axis.take(groups) for axis in density.axes]

    def __call__(self, *arguments: Array) -> Floats:
        return self._density(*arguments[:-1], self._groups[arguments[-1]])

    def theta(self, z: Sequence[Floats], index: Array) -> Theta:
        age = Unconstrained(self._ages[index])
        return Theta({**super().theta(z, index).unconstrained, _AGE: age})

    def find_modes(self) -> ModeSet:
        return self._density.modes.take(self._groups)


class _SurvivalAtAge(OfModel):
    """`survival(t)`, where t is the age that `_AtAges` gives."""

    def unconstrained(self, theta: Theta) -> Floats:
        parameters = Theta({name: theta.unconstrained[name] for name in self.model.parameters})
        return self.model.pivot(theta[_AGE], parameters, dict(self.conditions))
