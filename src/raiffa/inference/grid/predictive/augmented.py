"""The predictive as one more marginal, for when no single grid serves every observation.

That is so under kinks or a moving support, as the density of an observation is then not smooth in
the parameters at places that move with it. It is also so before any exact row has been seen, when
that density may be a narrow spike beside a wide prior. So the observation is made a coordinate, and
each of its slices gets nodes of its own.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from math import prod

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.inference.grid.density.climbing import climb
from raiffa.inference.grid.density.frames import Axis, ModeSet, kinks_at
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.inference.grid.density.model import ModelDensity
from raiffa.inference.grid.marginal import GridMarginal
from raiffa.inference.grid.posterior import Integrals, ModelIntegrals
from raiffa.kernels.rows import Rows, X
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.sufficient.distinct import RaggedRows


def is_rough(density: ModelDensity) -> bool:
    """Whether the density of an observation has a kink or a jump in some parameter."""
    return bool(density.model.kinks(density.data) or density.model.limits(density.data))


def augmented_predictive(
    integrals: ModelIntegrals, members: Array, given: Mapping[str, Floats]
) -> GridMarginal:
    """The distribution of the next observation in the groups `members`, at each of `given`."""
    groups, *columns = np.broadcast_arrays(members, *given.values())
    flat = {name: column.ravel() for name, column in zip(given, columns, strict=True)}
    density = _Augmented(integrals, groups.ravel(), flat)
    augmented = _AugmentedIntegrals(density, integrals.checked_faults[groups.ravel()])
    augmented.log_total = integrals.log_total[groups.ravel()]
    positions = np.arange(prod(groups.shape)).reshape(groups.shape)
    return augmented.marginal(augmented.parameter(X))[positions]


class _Augmented(JointDensity):
    """The joint density of the parameters and then of the next observation.

    Member i is for the group `groups[i]` of the posterior, at the i-th entry of each of `given`.
    """

    def __init__(
        self, integrals: ModelIntegrals, groups: Array, given: Mapping[str, Array]
    ) -> None:
        self.integrals, self.groups, self.given = integrals, groups, given
        self.posterior, self.model = posterior, model = integrals.density, integrals.density.model
        bounds = {name: posterior.ends(name, groups) for name in posterior.names}
        super().__init__({**bounds, X: model.observation_range}, len(groups))
        self._limited, kinked = list(model.limits(posterior.data)), model.kinks(posterior.data)
        self.axes = []
        for name, axis in zip(posterior.names, posterior.axes, strict=True):
            # A kink is most often where a parameter equals the observation. Bisection finds others.
            moving = partial(self._matching, name) if name in kinked else None
            own = axis.take(groups)._replace(moving_kink=moving)
            self.axes.append(Axis() if name in self._limited else own)
        # The density has a kink where the observation takes over a limit from the rows.
        everyone = np.arange(self.size)
        ends = [np.broadcast_to(end, self.size) for name in self._limited for end in bounds[name]]
        z = self.coordinate(X, np.reshape(ends, (-1, self.size)).T, everyone[:, None])
        self.axes.append(Axis(kinks_at(z.ravel(), everyone.repeat(len(ends)), self.size)))
        is_funnel = any(axis.spread_power for axis in self.axes)
        is_held = model.spread and len(model.locations) == 1 and not is_funnel
        self._held = model.locations[0] if is_held and not is_rough(posterior) else None
        if self._held:
            self.axes[self.names.index(self._held)] = Axis()

    def __call__(self, *arguments: Array) -> Floats:
        """A location that its prior holds is measured from its normal approximation given x.

        Otherwise it would be a spike at x for every small spread.
        """
        if self._held is None:
            return super().__call__(*arguments)
        assert self.model.spread
        (*z, index), j, (name, power) = arguments, self.names.index(self._held), self.model.spread
        location, factor, *_ = self.posterior.modes
        at = self.groups[index]
        centre, log_sd = location[at, 0, j], np.log(np.linalg.norm(factor[at, 0, j], axis=-1))
        log_spread = power * self.theta(z, index).log(name)
        log_share = special.log_expit(2 * (log_spread - log_sd))
        log_width = log_sd + log_share / 2
        z[j] = z[-1] + np.exp(log_share) * (centre - z[-1]) + np.exp(log_width) * z[j]
        return super().__call__(*z, index) + log_width

    def theta(self, z: Sequence[Floats], index: Array) -> Theta:
        """The observation limits a parameter as any row does, so no slice has a jump."""
        theta = super().theta(z, index)
        if not self._limited:
            return theta
        numbers, x = dict(theta.unconstrained), np.asarray(theta[X])
        for name, limits in self.model.limits(self._as_rows(x, index)).items():
            own, (lower, upper) = numbers[name], (np.broadcast_to(e, x.size) for e in limits)
            least = _narrowed(own.lower, np.fmax(own.lower, lower.reshape(x.shape)))
            most = _narrowed(own.upper, np.fmin(own.upper, upper.reshape(x.shape)))
            numbers[name] = Unconstrained(own.z, least, most)
        return Theta(numbers)

    def log_density(self, theta: Theta, groups: Array) -> Floats:
        numbers = dict(theta.unconstrained)
        x, parameters = numbers.pop(X), Theta(numbers)
        given = {name: column[groups, None] for name, column in self.given.items()}
        of_next = self.model.unconstrained_log_density(x, parameters, given)
        return self.posterior.log_density(parameters, self.groups[groups]) + of_next

    def find_modes(self) -> ModeSet:
        location, factor, *_ = self.posterior.modes.take(self.groups)
        index = np.arange(self.size)[:, None]
        z = list(np.moveaxis(np.nan_to_num(location), 2, 0))
        given = {name: column[:, None] for name, column in self.given.items()}
        sampling = self.model.distribution(self.posterior.theta(z, self.groups[index]), given)
        values = sampling.ppf(np.reshape([0.25, 0.5, 0.75], (3, 1, 1)))
        lower, median, upper = self.coordinate(X, values, index)
        factors = np.pad(factor, ((0, 0), (0, 0), (0, 1), (0, 1)))
        factors[..., -1, -1] = upper - lower
        if self._held:
            j = self.names.index(self._held)
            location[..., j], factors[..., j, :] = 0.0, np.eye(len(self.names))[j]
        return climb(self, np.dstack([location, median]), factors)

    def _as_rows(self, x: Array, index: Array) -> Rows:
        """Each value as the only row of a group."""
        given = {name: np.broadcast_to(c[index], x.shape).ravel() for name, c in self.given.items()}
        kept = RaggedRows({X: x.ravel(), **given}, np.ones(x.size), np.arange(x.size + 1))
        return Rows(kept, self.model.observation_range[0])

    def _matching(self, name: str, z: Array, members: Array) -> Array:
        """The coordinate at which a parameter equals the observation of coordinate z."""
        return self.coordinate(name, Unconstrained(z, *self.bounds[X]).value(), members)


class _AugmentedIntegrals(Integrals):
    density: _Augmented

    def tail_index(self, quantity: str) -> Floats:
        source = self.density.integrals
        index = np.broadcast_to(source.tail_index("observation"), source.density.size)
        return np.asarray(index[self.density.groups])


def _narrowed(end: Floats, nearer: Array) -> Floats:
    """An end that is infinite or does not move stays the float that `Unconstrained` needs."""
    return end if np.all(np.isinf(end) | (nearer == end)) else nearer
