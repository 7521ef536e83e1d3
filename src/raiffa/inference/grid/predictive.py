"""The distribution of the next observation: the sampling model, averaged over a grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, prod
from typing import Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    ContinuousCompound,
    CountCompound,
    Discrete,
    Field,
    Interval,
    NodeMixing,
    Nodes,
    Scalar,
    Tail,
)
from raiffa.inference.grid.augmented import rough_parameters, rough_predictive
from raiffa.inference.grid.density import Standardised
from raiffa.inference.grid.frames import DEPTH
from raiffa.inference.grid.posterior import ModelIntegrals
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.grid import MOST_PARAMETERS
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Grid, weighted_nodes

# The levels of the sampling model's quantiles, at the mode, at which the average is checked.
_LEVELS = np.array([1e-3, 0.05, 0.5, 0.95, 0.999])
# The lightest nodes, up to this mass in all, must add nothing to a moment for it to be given.
_OUTERMOST_MASS = 1e-12


@quiet
def predictive(integrals: ModelIntegrals, members: Array, given: Mapping[str, Floats]) -> Scalar:
    """For the groups `members`, all of which have a posterior. `given` broadcasts with them."""
    density, model = integrals.density, integrals.density.model
    if rough_parameters(density) and len(density.names) < MOST_PARAMETERS:
        middle = density.theta([0.0] * len(density.names), members)
        if not isinstance(model.distribution(middle, given), Discrete):
            return rough_predictive(integrals, given)[members]
    groups, places = np.unique(members, return_inverse=True)
    standard, places = Standardised(density, groups), places.reshape(members.shape)
    sampling = _Sampling(model, density.names, tuple(given))

    def point(grid: Grid) -> list[Floats]:
        index = grid.batch_index[:, None]
        return _flat(density.theta(standard.coordinates(list(grid.points), index), groups[index]))

    at_mode = _flat(density.theta(list(density.modes.location[groups, 0].T), groups))
    conditions = _extreme_conditions(places, len(groups), given)
    probes = [np.asarray(sampling(*at_mode, *each).ppf(_LEVELS[:, None])) for each in conditions]

    def probabilities(grid: Grid) -> Array:
        at, weights, found = grid.batch_index, np.exp(grid.log_weights), []
        is_used = (weights > 1e-15).any(axis=0)
        nodes = point(grid._replace(points=grid.points[..., is_used]))
        for each, values in zip(conditions, probes, strict=True):
            d = sampling(*nodes, *(column[at, None] for column in each))
            for x in values[:, at, None]:
                terms = np.exp(d._log_density(x)) if isinstance(d, Discrete) else d._tail(x, False)
                found.append(np.vecdot(weights[:, is_used], np.nan_to_num(terms)))
        return np.array(found)

    grid = weighted_nodes(standard.log_f, *standard.starts, depth=DEPTH - 4, probes=probabilities)
    parts = point(grid)
    # An end that is a float stays one, as `Unconstrained` needs.
    sampling = _Sampling(model, density.names, tuple(given), _constants(parts))
    varying = [np.broadcast_to(x, grid.log_weights.shape) for x in parts if np.ndim(x)]
    index = np.broadcast_to(integrals.tail_index("observation"), density.size)[members]
    mixing = _GridMixing(_nodes(varying, grid.log_weights), places.astype(float), index)
    is_count = isinstance(sampling(*mixing.typical(), *given.values()), Discrete)
    return (_Counts if is_count else _Measurements)(mixing, sampling, tuple(given.values()))


@dataclass(frozen=True)
class _Sampling:
    """The sampling model as the conditional of a compound.

    It is called with the coordinate and both ends of each parameter, less those that are among the
    `constants`, and then with the conditions.
    """

    model: Likelihood
    names: tuple[str, ...]
    conditions: tuple[str, ...]
    constants: tuple[float | None, ...] = ()

    def __call__(self, *arguments: Floats) -> Scalar:
        rest, constants = iter(arguments), self.constants or (None,) * (3 * len(self.names))
        parts = [next(rest) if constant is None else constant for constant in constants]
        numbers = {n: Unconstrained(*parts[3 * j : 3 * j + 3]) for j, n in enumerate(self.names)}
        return self.model.distribution(
            Theta(numbers), dict(zip(self.conditions, rest, strict=True))
        )


def _flat(theta: Theta) -> list[Floats]:
    return [part for number in theta.unconstrained.values() for part in number]


def _constants(parts: list[Floats]) -> tuple[float | None, ...]:
    return tuple(None if np.ndim(part) else float(part) for part in parts)


def _extreme_conditions(places: Array, size: int, given: Mapping[str, Floats]) -> list[list[Array]]:
    """For each group, the conditions in which one of them is least, and those in which greatest."""
    shape = np.broadcast_shapes(places.shape, *map(np.shape, given.values()))
    owner, *columns = (np.broadcast_to(x, shape).ravel() for x in (places, *given.values()))
    orders = [np.lexsort((sign * x, owner)) for x in columns for sign in (1, -1)]
    firsts = np.searchsorted(np.sort(owner), np.arange(size))
    chosen = np.unique([order[firsts] for order in orders or [owner.argsort()]], axis=0)
    return [[x[at] for x in columns] for at in chosen] if prod(shape) else []


def _nodes(points: list[Array], log_weights: Array) -> Nodes:
    order = log_weights.argsort(axis=1)
    is_light = np.empty(order.shape, dtype=bool)
    mass = np.exp(np.take_along_axis(log_weights, order, 1)).cumsum(axis=1)
    np.put_along_axis(is_light, order, mass < _OUTERMOST_MASS, 1)
    log_weights = np.where(log_weights > -DEPTH - 5, log_weights, -inf)
    nodes = Nodes.of_table(points, log_weights)
    return Nodes(nodes.layout, nodes.points, nodes.log_weights, is_light[log_weights > -inf])


class _GridMixing(NodeMixing):
    """Nodes beyond which nothing is known, except perhaps the index of the average's upper tail."""

    __slots__ = ()
    tail_index = Field[Floats]()

    def far_log_average(self, log_f: object, *args: Floats) -> Floats:
        return np.full(self.batch_shape, np.nan)


class _Predictive(Scalar):
    """What a compound over a `_GridMixing` takes from the model."""

    __slots__ = ()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        assert isinstance(self, _Counts | _Measurements)
        assert isinstance(self.mixing, _GridMixing)
        (left, right), index = self.as_mixture()._tail_decay(), self.mixing.tail_index
        return left, Tail(index).where(index < right.order, right)

    def _computable(self, p: Floats) -> Self:
        return self

    def __repr__(self) -> str:
        return "Predictive(<averaged over a grid>)"


class _Counts(_Predictive, CountCompound):
    __slots__ = ()


class _Measurements(_Predictive, ContinuousCompound):
    __slots__ = ()

    def _support(self) -> Interval:
        """The model's whole range, since that of one observation may move with the parameters."""
        if not isinstance(self.conditional, _Sampling):
            return super()._support()
        return self.conditional.model.observation_range
