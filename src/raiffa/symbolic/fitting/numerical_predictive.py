"""The distribution of an observation that has no name: its density, averaged over a posterior.

The densities are averaged first, and that average is integrated once. A `compound` would average
tail probabilities, each of which is an integral here, and that takes twenty times as long or more.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from math import inf

import numpy as np
from sympy import Symbol

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Continuous,
    Field,
    Scalar,
    UnconstrainedDensity,
    log_average_between,
)
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import Grid, weighted_nodes
from raiffa.numerics.special import logsumexp
from raiffa.symbolic.conjugacy.exponential_form import Bound
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.fitting.from_density import LEAST_MARGIN, ObservationDensity

# How far the log of the posterior's density may fall before a node is left out.
_DEPTH = 50.0
_ROUGH, _TOLERANCE = 1e-5, 1e-7
_NODES_AT_ONCE = 32


class _WeightedSum(ObservationDensity):
    """Σ weight × f(x | θ), over nodes on a last axis."""

    __slots__ = ()
    nodes = Field[tuple[Array, ...]](axes=1)
    log_weights = Field[Array](axes=1)

    def _extreme_parameters(self) -> Sequence[Array]:
        return [node[..., :1] for node in self.nodes]

    def log_density(self, x: Floats) -> Floats:
        column = np.expand_dims(x, -1)
        return _log_total(self._log_terms(column, some) for some in self._chunks())[()]

    def unconstrained(self) -> UnconstrainedDensity:
        lower, upper = (np.broadcast_to(end, self.batch_shape) for end in self.support())

        def part(some: slice) -> UnconstrainedDensity:
            return UnconstrainedDensity(
                lambda x, i: self[i[..., 0]]._log_terms(x, some), lower, upper
            )

        return _SumOfDensities(list(map(part, self._chunks())))

    def _chunks(self) -> list[slice]:
        starts = range(0, self.log_weights.shape[-1], _NODES_AT_ONCE)
        return [slice(first, first + _NODES_AT_ONCE) for first in starts]

    def _log_terms(self, x: Array, some: slice) -> Array:
        values = self._symbols(*(node[..., some] for node in self.nodes)) | {X: x}
        logs = evaluate(self.model.log_density, values) + self.log_weights[..., some] + 0 * x
        return np.where(logs < inf, logs, -inf)


class _SumOfDensities(UnconstrainedDensity):
    """Near an end each term is a power law, but their sum is not: so each is extrapolated."""

    def __init__(self, parts: Sequence[UnconstrainedDensity]) -> None:
        super().__init__(parts[0].log_f, parts[0].lower, parts[0].upper)
        self.parts = parts

    def __call__(self, z: Array, batch_index: Array) -> Array:
        return _log_total(part(z[..., None], batch_index[..., None]) for part in self.parts)


def _log_total(chunks: Iterable[Array]) -> Array:
    """The log of the sum of terms whose logs lie along the last axes of some arrays."""
    return np.asarray(reduce(np.logaddexp, map(logsumexp, chunks)))


class _BoundedIntegral(ObservationDensity):
    """∫ f(x | θ) p(θ) over the θ that allow x. No one grid will do, since the limits move."""

    __slots__ = ()
    bounds = Field[frozenset[Bound]]()
    posterior = Field[Continuous]()

    def _extreme_parameters(self) -> Sequence[Array]:
        return [np.stack(np.broadcast_arrays(*self.posterior.support()), axis=-1)]

    def log_density(self, x: Floats) -> Floats:
        model, names = self.model, (X, *self.model.constants)
        lower: Floats = -inf
        upper: Floats = inf
        for _, above, term in self.bounds:
            limit = evaluate(term, dict(zip(names, (x, *self.constants), strict=True)))
            if above:
                lower = np.fmax(lower, limit)
            else:
                upper = np.fmin(upper, limit)

        def log_f(*values: Array) -> Floats:
            symbols = (*model.parameters, *names)
            return evaluate(model.log_density, dict(zip(symbols, values, strict=True)))

        return log_average_between(self.posterior, lower, upper, log_f, x, *self.constants)


@quiet
def numerical_sampling(
    model: Model, theta: Sequence[Floats], constants: Mapping[Symbol, Floats]
) -> Scalar:
    """The distribution of X at a value of each parameter."""
    density = density_at(model, theta, constants)
    return density.distribution(density.tail_indices(1e40))


def density_at(
    model: Model, theta: Sequence[Floats], constants: Mapping[Symbol, Floats]
) -> ObservationDensity:
    """The density of X at a value of each parameter."""
    nodes = tuple(np.expand_dims(each, -1) for each in theta)
    return _WeightedSum(model, tuple(constants.values()), nodes, np.zeros(1))


@quiet
def numerical_predictive(
    model: Model,
    bounds: Sequence[Bound],
    posterior: Continuous,
    constants: Mapping[Symbol, Floats],
) -> Scalar:
    """The distribution of X, where the one parameter has the distribution `posterior`."""
    if bounds:
        integral = _BoundedIntegral(model, tuple(constants.values()), frozenset(bounds), posterior)
        return integral.distribution(integral.tail_indices(1e40)).pooled(posterior.pool)
    rough = _averaged(model, constants, posterior, _DEPTH).distribution()
    probes = [rough.ppf(q) for q in (1e-3, 0.5, 1 - 1e-3)]
    if isinstance(rough, Continuous):
        probes += [rough.ppf(1e-10), rough.isf(1e-10)]
    density = _averaged(model, constants, posterior, _DEPTH, probes)
    # X takes a heavy tail from the parameter's, or from its own at an end of the parameter's range.
    unit = np.abs(probes[1]) + np.abs(probes[2] - probes[0]) / 100 + 1e-300
    indices = [density.tail_indices(unit)]
    transform = posterior.unconstrained()[1]
    indices += [density_at(model, [transform(z)], constants).tail_indices(1e40) for z in (-30, 30)]
    left, right = (reduce(np.minimum, side) for side in zip(*indices, strict=True))
    # A moment that only just exists draws on parameters of far less weight than the rest do.
    margins = (np.min(1 - k / i, where=i > k, initial=1.0) for i in (left, right) for k in (1, 2))
    depth = _DEPTH / 2 / max(min(margins), LEAST_MARGIN)
    if depth > _DEPTH:
        density = _averaged(model, constants, posterior, depth, probes)
    return density.distribution((left, right)).pooled(posterior.pool)


def _averaged(
    model: Model,
    constants: Mapping[Symbol, Floats],
    posterior: Continuous,
    depth: float,
    probes: Sequence[Floats] = (),
) -> _WeightedSum:
    """The average over a sinh-trapezoid grid: rough, or converged at the `probes`."""
    shape = np.broadcast_shapes(posterior.batch_shape, *map(np.shape, constants.values()))
    columns = [np.broadcast_to(each, shape).ravel() for each in (*constants.values(), *probes)]
    flat = posterior.flattened(shape)

    def on_grid(grid: Grid) -> _WeightedSum:
        # The formula may be 0/0 at the centre of the unconstrained scale.
        z = np.where(abs(grid.points[0]) < 1e-8, 1e-8, grid.points[0])
        theta = flat[grid.batch_index[:, None]].unconstrained()[1](z)
        own = tuple(column[grid.batch_index] for column in columns[: len(constants)])
        return _WeightedSum(model, own, (theta,), grid.log_weights)

    def at_probes(grid: Grid) -> Array:
        density = on_grid(grid)
        logs = [density.log_density(x[grid.batch_index]) for x in columns[len(constants) :]]
        # A far quantile may round to an end of the support, where there is nothing to compare.
        return np.nan_to_num(logs, posinf=0.0, neginf=0.0)

    tolerance, checks = (_TOLERANCE, at_probes) if probes else (_ROUGH, None)
    base = flat.unconstrained()[0]
    lower, upper = (np.asarray(end)[:, None] for end in base.interval(0.5))
    grid = weighted_nodes(
        lambda z, i: base[i].logpdf(z), (lower + upper) / 2, upper - lower,
        tolerance=tolerance, depth=depth, probes=checks,
    )  # fmt: skip
    found = on_grid(grid)
    *nodes, log_weights = (each.reshape(*shape, -1) for each in (*found.nodes, found.log_weights))
    return _WeightedSum(model, tuple(constants.values()), tuple(nodes), log_weights)
