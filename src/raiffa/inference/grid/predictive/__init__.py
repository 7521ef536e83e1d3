"""The distribution of the next observation: the sampling model, averaged over a grid."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Compound,
    ContinuousCompound,
    CountCompound,
    Discrete,
    Field,
    Interval,
    NodeMixing,
    Nodes,
    Scalar,
    Tail,
    Transform,
)
from raiffa.errors import AccuracyError
from raiffa.inference.grid.density.frames import DEPTH
from raiffa.inference.grid.density.joint import Standardised
from raiffa.inference.grid.density.model import ModelDensity
from raiffa.inference.grid.formulas.tree import Parameter
from raiffa.inference.grid.integration.substitution import Substitution
from raiffa.inference.grid.posterior import ModelIntegrals
from raiffa.inference.grid.predictive.augmented import augmented_predictive, is_rough
from raiffa.inference.grid.predictive.far_moments import log_expectation
from raiffa.kernels.rows import RowTerm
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
# The most nodes in one grid for each group, and in all of them together if they are few.
_MOST_NODES, _FEW_IN_ALL = 300**2, 700**2
# Two grids must agree on the log of a density to ten times the tolerance of a probability.
_DENSITY_SHARE = 0.1


@quiet
def predictive(integrals: ModelIntegrals, members: Array, given: Mapping[str, Floats]) -> Scalar:
    """For the groups `members`, all of which have a posterior. `given` broadcasts with them."""
    density, model = integrals.density, integrals.density.model
    is_count = _is_count(density, given)
    can_augment = not is_count and len(density.names) < MOST_PARAMETERS
    if can_augment and is_rough(density):
        return augmented_predictive(integrals, members, given)
    groups, places = np.unique(members, return_inverse=True)
    checks = _Checks(density, groups, places.reshape(members.shape), given)
    # Nested rules resolve the posterior, and so an observation that is like one that it has seen.
    has_seen = np.all((model.exact_counts(density.data) + np.zeros(density.size))[groups] >= 1)
    if can_augment and not has_seen:
        if (grid := _one_grid(checks, _MOST_NODES * 10 ** (len(density.names) - 2))) is None:
            return augmented_predictive(integrals, members, given)
    else:
        most = max(_MOST_NODES, _FEW_IN_ALL / len(groups)) if len(density.names) <= 2 else inf
        grid = _one_grid(checks, most)
    z, log_weights = grid or _nested_grid(checks)
    parts = _flat(density.theta(z, groups[:, None]))
    # An end that is a float stays one, as `Unconstrained` needs.
    sampling = _Sampling(model, density.names, tuple(given), _constants(parts))
    varying = [np.broadcast_to(x, log_weights.shape) for x in parts if np.ndim(x)]
    index = np.broadcast_to(integrals.tail_index("observation"), density.size)[members]
    rows = places.reshape(members.shape).astype(float)
    mixing = _GridMixing(_nodes(varying, log_weights), rows, index, _Posteriors(integrals, groups))
    return (_Counts if is_count else _Measurements)(mixing, sampling, tuple(given.values()))


def _is_count(density: ModelDensity, given: Mapping[str, Floats]) -> bool:
    middle = density.theta([0.0] * len(density.names), np.zeros((), dtype=int))
    return isinstance(density.model.distribution(middle, given), Discrete)


class _Checks:
    """Some probabilities and densities of the next observation, whose averages must converge."""

    def __init__(
        self, density: ModelDensity, groups: Array, places: Array, given: Mapping[str, Floats]
    ) -> None:
        self.density, self.groups, self._are_counts = density, groups, _is_count(density, given)
        at_mode = density.theta(list(density.modes.location[groups, 0].T), groups)
        # Each set of conditions, with the values to check under it.
        self._points: list[tuple[dict[str, Array], Array]] = []
        for columns in _extreme_conditions(places, len(groups), given):
            conditions = dict(zip(given, columns, strict=True))
            sampling = density.model.distribution(at_mode, conditions)
            self._points.append((conditions, np.asarray(sampling.ppf(_LEVELS[:, None]))))

    def probabilities(self, z: Sequence[Array], index: Array) -> list[Array]:
        """That of each count, or of a measurement below each value."""
        model = self.density.model
        return self._at(model.log_density if self._are_counts else model.log_cdf, z, index)

    def densities(self, z: Sequence[Array], index: Array) -> list[Array]:
        """Those at the two central values. They converge more slowly than probabilities do."""
        log_density = self.density.model.log_density
        return [] if self._are_counts else self._at(log_density, z, index, slice(2, 4))

    def _at(
        self, log_term: RowTerm, z: Sequence[Array], index: Array, levels: slice = slice(None)
    ) -> list[Array]:
        theta = self.density.theta(z, self.groups[index])
        logs = (
            log_term(x[index], theta, {name: column[index] for name, column in given.items()})
            for given, values in self._points
            for x in values[levels]
        )
        return [np.nan_to_num(np.exp(each), posinf=0.0) for each in logs]


def _one_grid(checks: _Checks, most_nodes: float) -> tuple[list[Array], Array] | None:
    """The coordinates and log weights of a trapezoid rule, unless it needs too many nodes."""
    standard = Standardised(checks.density, checks.groups)

    def averages(grid: Grid) -> Array:
        if grid.log_weights.shape[1] > most_nodes:
            raise AccuracyError("another method needs fewer nodes")
        is_used, index = (grid.log_weights > 5 - DEPTH).any(axis=0), grid.batch_index[:, None]
        z = standard.coordinates(list(grid.points[..., is_used]), index)
        weights = np.exp(grid.log_weights[:, is_used])
        probabilities = [np.vecdot(weights, terms) for terms in checks.probabilities(z, index)]
        densities = [np.vecdot(weights, terms) for terms in checks.densities(z, index)]
        return np.array([*probabilities, *(_DENSITY_SHARE * np.log(x + 1e-300) for x in densities)])

    try:
        grid = weighted_nodes(standard.log_f, *standard.starts, depth=DEPTH - 4, probes=averages)
    except AccuracyError:
        if most_nodes < inf:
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
        logs = np.array(density(*z, groups[index]))
        matters = (logs > density.modes.log_mass[groups[index]] - 2 * DEPTH).any(axis=1)
        if matters.any():
            some = [x[matters] for x in z]
            logs[matters] += np.log1p(sum(checks.probabilities(some, index[matters])))
        return logs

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
    constants: tuple[float | None, ...]

    def __call__(self, *arguments: Floats) -> Scalar:
        rest = iter(arguments)
        parts = [next(rest) if constant is None else constant for constant in self.constants]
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


@dataclass(frozen=True, eq=False)
class _Posteriors:
    """The posteriors that the rows of some nodes stand for."""

    integrals: ModelIntegrals
    groups: Array


class _GridMixing(NodeMixing):
    """The nodes of posteriors, with the index of the average's upper tail if the model knows it."""

    __slots__ = ()
    tail_index = Field[Floats]()
    posteriors = Field[_Posteriors]()

    def far_log_average(self, log_f: Callable[..., Floats], *args: Floats) -> Floats:
        def log_term(theta: Theta, index: Array) -> Floats:
            point = tuple(x for x in _flat(theta) if np.ndim(x))
            return log_f(point, *(np.asarray(arg)[index] for arg in args))

        integrals = self.posteriors.integrals
        groups = self.posteriors.groups[np.broadcast_to(self.row, self.batch_shape).astype(int)]
        return log_expectation(integrals.density, groups, log_term) - integrals.log_total[groups]


class _Predictive(Compound):
    """What a compound over a `_GridMixing` takes from the model."""

    __slots__ = ()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        assert isinstance(self.mixing, _GridMixing)
        (left, right), index = self.as_mixture()._tail_decay(), self.mixing.tail_index
        return left, Tail(index).where(index < right.order, right)

    def _computable(self, p: Floats) -> Self:
        return self

    def variance_of(self, mean: Floats, transform: Transform | None = None) -> Floats:
        """It is infinite where the mean has turned out to be."""

        def about_finite_mean(d: Self, mean: Floats) -> Floats:
            return Compound.variance_of(d, mean, transform)

        return self._evaluate_where(np.isfinite(mean), np.abs(mean), about_finite_mean, mean)

    def average(self, f: Callable[..., Floats], *args: Floats) -> Floats:
        found = super().average(f, *args)
        if np.isnan(found).any():
            raise AccuracyError(
                "this moment of the predictive is infinite, or so nearly that its far tails would "
                "decide it: use the median and an interval, or priors with lighter tails"
            )
        return found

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
