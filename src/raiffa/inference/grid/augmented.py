"""The predictive of a model that has kinks or a moving support, as one more marginal.

Its density is then not smooth in the parameters, at places that move with the observation, so no
one grid will do. The observation is made a coordinate, and each slice is cut where it must be.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import InputError
from raiffa.inference.grid.density import JointDensity
from raiffa.inference.grid.frames import Axis, ModeSet, climb, kinks_at
from raiffa.inference.grid.marginal import GridMarginal
from raiffa.inference.grid.model_density import ModelDensity
from raiffa.inference.grid.posterior import Integrals, ModelIntegrals
from raiffa.kernels.rows import X
from raiffa.kernels.theta import Theta


def rough_parameters(density: ModelDensity) -> list[str]:
    """The parameters in which the density of an observation has a kink or a jump."""
    facts = {*density.model.kinks(density.data), *density.model.limits(density.data)}
    return [name for name in density.names if name in facts]


def rough_predictive(integrals: ModelIntegrals, given: Mapping[str, Floats]) -> GridMarginal:
    """The distribution of the next observation in every group."""
    if any(map(np.ndim, given.values())):
        raise InputError(f"this predictive takes one value of each of {list(given)} at a time")
    augmented = Integrals(_Augmented(integrals.density, given), integrals.checked_faults)
    augmented.log_total = integrals.log_total
    return augmented.marginal(augmented.parameter(X))


class _Augmented(JointDensity):
    """The joint density of the parameters and then of the next observation."""

    def __init__(self, posterior: ModelDensity, given: Mapping[str, Floats]) -> None:
        self.posterior, self.model, self.given = posterior, posterior.model, given
        super().__init__({**posterior.bounds, X: self.model.observation_range}, posterior.size)
        # A kink is most often where a parameter equals the observation. Bisection finds others.
        rough, everyone = rough_parameters(posterior), np.arange(self.size)
        self.axes = [
            axis._replace(moving_kink=partial(self._matching, name)) if name in rough else axis
            for name, axis in zip(posterior.names, posterior.axes, strict=True)
        ]
        ends = [np.broadcast_to(end, self.size) for name in rough for end in self.bounds[name]]
        z = self.coordinate(X, np.transpose(ends), everyone[:, None])
        self.axes.append(Axis(kinks_at(z.ravel(), everyone.repeat(len(ends)), self.size)))

    def log_density(self, theta: Theta, groups: Array) -> Floats:
        numbers = dict(theta.unconstrained)
        x, parameters = numbers.pop(X), Theta(numbers)
        of_next = self.model.log_density(x.value(), parameters, self.given) + x.log_jacobian()
        return self.posterior.log_density(parameters, groups) + of_next

    def find_modes(self) -> ModeSet:
        location, factor, *_ = self.posterior.modes
        index = np.arange(self.size)[:, None]
        theta = self.posterior.theta(list(np.moveaxis(np.nan_to_num(location), 2, 0)), index)
        quartiles = np.reshape([0.25, 0.5, 0.75], (3, 1, 1))
        values = self.model.distribution(theta, self.given).ppf(quartiles)
        lower, median, upper = self.coordinate(X, values, index)
        factors = np.pad(factor, ((0, 0), (0, 0), (0, 1), (0, 1)))
        factors[..., -1, -1] = upper - lower
        return climb(self, np.dstack([location, median]), factors)

    def _matching(self, name: str, z: Array, groups: Array) -> Array:
        """The coordinate at which a parameter equals the observation of coordinate z."""
        x = self.theta([z] * len(self.names), groups)[X]
        return self.coordinate(name, x, groups)
