"""The distribution of the next observation: the sampling model, averaged over a grid."""

from collections.abc import Iterator, Mapping, Sequence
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
from raiffa.errors import AccuracyError
from raiffa.inference.grid.augmented import rough_parameters, rough_predictive
from raiffa.inference.grid.density import Standardised
from raiffa.inference.grid.formulas import Parameter
from raiffa.inference.grid.frames import DEPTH
from raiffa.inference.grid.model_density import ModelDensity
from raiffa.inference.grid.posterior import ModelIntegrals
from raiffa.inference.grid.substitution import Substitution
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.grid import MOST_PARAMETERS
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import evaluate_or_zero
from raiffa.numerics.quadrature import Grid, weighted_nodes
from raiffa.numerics.ragged import Ragged
from raiffa.numerics.special import logsumexp

# The levels of the sampling model's quantiles, at the mode, at which the average is checked.
# None is the median, whose average is exact by symmetry on any grid.
_LEVELS = np.array([1e-3, 0.05, 0.3, 0.6, 0.9, 0.999])
# The lightest nodes, up to this mass in all, must add nothing to a moment for it to be given.
_OUTERMOST_MASS = 1e-12
# In two dimensions, a long and curved funnel is left to nested rules past this many nodes in each
# group, unless all the groups together have no more than the second number.
_MOST_BEFORE_NESTING, _FEW_IN_ALL = 300**2, 700**2
# Two grids must agree on the log of a density to ten times the tolerance of a probability.
_DENSITY_SHARE = 0.1


@quiet
def predictive(integrals: ModelIntegrals, members: Array, given: Mapping[str, Floats]) -> Scalar:
    """For the groups `members`, all of which have a posterior. `given` broadcasts with them."""
    density, model = integrals.density, integrals.density.model
    if rough_parameters(density) and len(density.names) < MOST_PARAMETERS:
        middle = density.theta([0.0] * len(density.names), members)
        if not isinstance(model.distribution(middle, given), Discrete):
            return rough_predictive(integrals, given)[members]
    groups, places = np.unique(members, return_inverse=True)
    checks = _Checks(density, groups, places.reshape(members.shape), given)
    z, log_weights = _one_grid(checks) or _nested_grid(checks)
    parts = _flat(density.theta(z, groups[:, None]))
    # An end that is a float stays one, as `Unconstrained` needs.
    sampling = _Sampling(model, density.names, tuple(given), _constants(parts))
    varying = [np.broadcast_to(x, log_weights.shape) for x in parts if np.ndim(x)]
    index = np.broadcast_to(integrals.tail_index("observation"), density.size)[members]
    rows = places.reshape(members.shape).astype(float)
    mixing = _GridMixing(_nodes(varying, log_weights), rows, index)
    is_count = isinstance(sampling(*mixing.typical(), *given.values()), Discrete)
    return (_Counts if is_count else _Measurements)(mixing, sampling, tuple(given.values()))


class _Checks:
    """Some probabilities of the next observation, whose averages must converge."""

    def __init__(
        self, density: ModelDensity, groups: Array, places: Array, given: Mapping[str, Floats]
    ) -> None:
        self.density, self.groups = density, groups
        self.sampling = _Sampling(density.model, density.names, tuple(given))
        at_mode = _flat(density.theta(list(density.modes.location[groups, 0].T), groups))
        self.conditions = _extreme_conditions(places, len(groups), given)
        self.values = [
            np.asarray(self.sampling(*at_mode, *each).ppf(_LEVELS[:, None]))
            for each in self.conditions
        ]

    def __call__(self, z: Sequence[Array], index: Array) -> Iterator[Array]:
        for d, values in self._at(z, index):
            for x in values:
                terms = np.exp(d._log_density(x)) if isinstance(d, Discrete) else d._tail(x, False)
                yield np.nan_to_num(terms)

    def densities(self, z: Sequence[Array], index: Array) -> Iterator[Array]:
        """The densities at the two central values. They converge more slowly than probabilities."""
        for d, values in self._at(z, index):
            for x in () if isinstance(d, Discrete) else values[2:4]:
                yield np.nan_to_num(np.exp(d._log_density(x)), posinf=0.0)

    def _at(self, z: Sequence[Array], index: Array) -> Iterator[tuple[Scalar, Array]]:
        """Under each of the conditions, the sampling model at z and the values to check."""
        point = _flat(self.density.theta(z, self.groups[index]))
        for each, values in zip(self.conditions, self.values, strict=True):
            yield self.sampling(*point, *(column[index] for column in each)), values[:, index]


def _one_grid(checks: _Checks) -> tuple[list[Array], Array] | None:
    """The coordinates and log weights of a trapezoid rule, unless nested rules are to be tried."""
    standard = Standardised(checks.density, checks.groups)
    can_nest = len(checks.density.names) <= 2

    def averages(grid: Grid) -> Array:
        nodes = grid.log_weights.shape[1]
        if can_nest and nodes > max(_MOST_BEFORE_NESTING, _FEW_IN_ALL / len(checks.groups)):
            raise AccuracyError("nested rules need fewer nodes")
        is_used, index = (grid.log_weights > 5 - DEPTH).any(axis=0), grid.batch_index[:, None]
        z = standard.coordinates(list(grid.points[..., is_used]), index)
        weights = np.exp(grid.log_weights[:, is_used])
        probabilities = [np.vecdot(weights, terms) for terms in checks(z, index)]
        densities = [np.vecdot(weights, terms) for terms in checks.densities(z, index)]
        return np.array([*probabilities, *(_DENSITY_SHARE * np.log(x + 1e-300) for x in densities)])

    try:
        grid = weighted_nodes(standard.log_f, *standard.starts, depth=DEPTH - 4, probes=averages)
    except AccuracyError:
        if can_nest:
            return None
        raise
    return standard.coordinates(list(grid.points), grid.batch_index[:, None]), grid.log_weights


def _nested_grid(checks: _Checks) -> tuple[list[Array], Array]:
    """The same from nested rules, which resolve the density times 1 + the sum of the checks."""
    density, groups = checks.density, checks.groups
    first = density.names[density.nesting()[0]]
    order = Substitution(density, Parameter((-inf, inf), first), groups)

    def tilted(*arguments: Array) -> Floats:
        (z, _), index = order.coordinates(*arguments), arguments[-1]
        return density(*z, groups[index]) + np.log1p(sum(checks(z, index)))

    owner, points, log_weights = order.sliced(tilted).nodes()
    z = np.array(order.coordinates(*points, owner)[0])
    log_weights += evaluate_or_zero(density, z[..., None], groups[owner])[:, 0]
    by_owner = owner.argsort(kind="stable")
    layout = Ragged.of_rows(owner[by_owner], len(groups))
    slots, sizes = np.arange(layout.sizes.max()), layout.sizes[:, None]
    at = by_owner[layout.starts[:-1, None] + np.minimum(slots, sizes - 1)]
    log_weights = np.where(slots < sizes, log_weights[at], -inf)
    return list(z[:, at]), log_weights - np.expand_dims(logsumexp(log_weights), 1)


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
