"""The law of an observation that has no name: its density, averaged over a grid of parameters."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Batched, Interval, Joint
from raiffa.distributions.integrated.compound import log_average_between
from raiffa.distributions.integrated.unconstrained import UnconstrainedDensity
from raiffa.errors import AccuracyError
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import logsumexp
from raiffa.symbolic.conjugacy.exponential_form import Edge
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.symbolic.fitting.from_density import LEAST_MARGIN, completed

_Rule = tuple[tuple[Array, ...], Array]

# Halving the step of a trapezoid rule squares its error, so this much agreement is exactness.
_SETTLED = 1e-5
# How far the log of a node's weight may fall before the node is left out.
_DEPTH = 50.0
_STEPS = np.geomspace(0.05, 64, 60)
_NODES_AT_ONCE = 32


class _Density(Batched):
    """The density of X, or a smooth curve through its probabilities, for a batch."""

    __slots__ = ()

    def log_density(self, x: Floats) -> Floats:
        raise NotImplementedError

    def _extremes(self) -> Sequence[Array]:
        """Values of each parameter, along a last axis, among which the support is at its widest."""
        raise NotImplementedError

    def ends(self) -> Interval:
        support, values = self._values[0].support, self._given(*self._extremes())
        lower, upper = (np.atleast_1d(evaluate(end, values)) for end in support[:2])
        return lower.min(axis=-1), upper.max(axis=-1)

    def _given(self, *theta: Floats) -> dict[Any, Floats]:
        """The values of the symbols, where the parameters have one more axis than the batch."""
        model, constants = self._values[:2]
        values = (*theta, *(np.expand_dims(constant, -1) for constant in constants))
        return dict(zip((*model.parameters, *model.constants), values, strict=True))

    def orders(self, unit: Floats) -> Interval:
        """The order of each tail: a power law falls as much in one far decade as in the next."""

        def order(sign: float) -> Floats:
            near, middle, far = (self.log_density(sign * k * unit) for k in (1e5, 1e6, 1e7))
            is_power = (middle - far < 1.05 * (near - middle)) & (middle - far > 2.3)
            return np.where(is_power, ((middle - far) / np.log(10) - 1).round(2), inf)

        return order(-1.0), order(1.0)

    def line(self) -> UnconstrainedDensity:
        """The density of a flat batch, as one on the whole line."""
        return UnconstrainedDensity(lambda x, rows: self[rows].log_density(x), *self._flat_ends())

    def _flat_ends(self) -> Interval:
        lower, upper = (np.broadcast_to(end, self.batch_shape) for end in self.ends())
        return lower, upper

    def completed(self) -> Callable[[Interval], Any]:
        """The law, once it is given the orders of its tails."""
        return completed(self, self._values[0])


class _Average(_Density):
    """Σ weight × f(x | θ), over nodes on a last axis."""

    __slots__ = ()
    _names = ("model", "constants", "nodes", "log_weights")

    def _own_axes(self) -> tuple[int, ...]:
        return 0, 0, 1, 1

    def _extremes(self) -> Sequence[Array]:
        return [node[..., :1] for node in self._values[2]]

    def log_density(self, x: Floats) -> Floats:
        column = np.expand_dims(x, -1)
        return _log_total(self._log_terms(column, some) for some in self._chunks())[()]

    def line(self) -> UnconstrainedDensity:
        def part(some: slice) -> UnconstrainedDensity:
            return UnconstrainedDensity(
                lambda x, rows: self[rows[..., 0]]._log_terms(x, some), *ends
            )

        ends = self._flat_ends()
        return _SumOfLines(list(map(part, self._chunks())))

    def _chunks(self) -> list[slice]:
        starts = range(0, self._values[3].shape[-1], _NODES_AT_ONCE)
        return [slice(first, first + _NODES_AT_ONCE) for first in starts]

    def _log_terms(self, x: Array, some: slice) -> Array:
        model, _, nodes, log_weights = self._values
        values = self._given(*(node[..., some] for node in nodes)) | {X: x}
        logs = evaluate(model.log_density, values) + log_weights[..., some] + 0 * x
        return np.where(logs < inf, logs, -inf)


class _SumOfLines(UnconstrainedDensity):
    """Each term is a power law near an end, but their sum is not: so each goes on by itself."""

    def __init__(self, parts: Sequence[UnconstrainedDensity]) -> None:
        super().__init__(parts[0].log_f, parts[0].lower, parts[0].upper)
        self.parts = parts

    def __call__(self, z: Array, rows: Array) -> Array:
        return _log_total(part(z[..., None], rows[..., None]) for part in self.parts)


def _log_total(chunks: Iterable[Array]) -> Array:
    """The log of the sum of terms whose logs lie along the last axes of some arrays."""
    return np.asarray(reduce(np.logaddexp, map(logsumexp, chunks)))


class _Integral(_Density):
    """∫ f(x | θ) p(θ) over the θ that allow x. No one grid will do, since the limits move."""

    __slots__ = ()
    _names = ("model", "constants", "edges", "posterior")

    def _extremes(self) -> Sequence[Array]:
        return [np.stack(np.broadcast_arrays(*self._values[3].support()), axis=-1)]

    def log_density(self, x: Floats) -> Floats:
        model, constants, edges, posterior = self._values
        names, lower, upper = (X, *model.constants), -inf, inf
        for _, above, term in edges:
            bound = evaluate(term, dict(zip(names, (x, *constants), strict=True)))
            lower, upper = (
                (np.fmax(lower, bound), upper) if above else (lower, np.fmin(upper, bound))
            )

        def log_f(*values: Array) -> Floats:
            symbols = (*model.parameters, *names)
            return evaluate(model.log_density, dict(zip(symbols, values, strict=True)))

        return log_average_between(posterior, lower, upper, log_f, x, *constants)


@quiet
def numeric_sampling(model: Model, theta: Floats, constants: Values) -> Any:
    """The law of X at a value of the one parameter."""
    density = _at(model, theta, constants)
    return density.completed()(density.orders(1e40))


def _at(model: Model, theta: Floats, constants: Values) -> _Average:
    return _Average(model, tuple(constants.values()), (np.expand_dims(theta, -1),), np.zeros(1))


@quiet
def numeric_predictive(
    model: Model, edges: Sequence[Edge], posterior: Any, constants: Values
) -> Any:
    """The law of X, where the parameters have the law `posterior`."""
    if edges:
        density = _Integral(model, tuple(constants.values()), frozenset(edges), posterior)
        return density.completed()(density.orders(1e40)).pooled(posterior.pool)
    fine, law, probes = _settled(model, constants, posterior, _DEPTH)
    # X takes a heavy tail from the parameter's, or from its own law at an end of their range.
    orders = [fine.orders(abs(probes[1]) + abs(probes[2] - probes[0]) / 100 + 1e-300)]
    if not isinstance(posterior, Joint):
        back = posterior.unconstrained()[1]
        orders += [_at(model, back(z), constants).orders(1e40) for z in (-30.0, 30.0)]
    left, right = (
        np.minimum.reduce(np.broadcast_arrays(*side)) for side in zip(*orders, strict=True)
    )
    # A moment that only just exists draws on parameters of far less weight than the rest do.
    margins = (np.min(1 - k / o, where=o > k, initial=1.0) for o in (left, right) for k in (1, 2))
    depth = _DEPTH / 2 / max(min(margins), LEAST_MARGIN)
    if depth > _DEPTH and not isinstance(posterior, Joint):
        law = _settled(model, constants, posterior, depth)[1]
    return law((left, right)).pooled(posterior.pool)


def _settled(model: Model, constants: Values, posterior: Any, depth: float) -> tuple[Any, ...]:
    """The average over a grid that is fine enough, the same `completed`, and three quantiles."""
    for grids in _pairs_of_grids(posterior, depth):
        fine, coarse = (_Average(model, tuple(constants.values()), *grid) for grid in grids)
        law = fine.completed()
        probes = [law((inf, inf)).ppf(q) for q in (1e-3, 0.5, 1 - 1e-3)]
        if all(np.all(abs(fine.log_density(x) - coarse.log_density(x)) < _SETTLED) for x in probes):
            return fine, law, probes
    raise AccuracyError("the predictive did not settle: the posterior is too vague")


def _pairs_of_grids(posterior: Any, depth: float) -> Iterator[list[_Rule]]:
    """Ever finer nodes with their log weights, each with the rule of every other node."""
    if isinstance(posterior, Joint):
        for size in (65, 129, 257):
            grid = posterior.kernel.grid(size)  # type: ignore[attr-defined]
            yield [
                _rule([g[..., ::k, ::k].reshape(*g.shape[:-2], -1) for g in grid], depth)
                for k in (1, 2)
            ]
        return
    line, back = posterior.unconstrained()
    (first, last), centre = line.interval(0.5), line.median()
    scale = 8 * (last - first)

    def nodes(t: Array) -> tuple[Array, Array]:
        z = centre + scale * np.sinh(t)
        return z, line.logpdf(z) + np.log(scale * np.cosh(t))

    def end(side: float) -> Floats:
        """The first of some steps outwards past which the posterior is negligible."""
        matters = nodes(np.multiply.outer(side * _STEPS[:-1], 1 + 0 * scale))[1] > -depth
        return side * _STEPS[len(matters) - matters[::-1].argmax(axis=0)]

    # No node is at the very centre, where a formula may be 0/0.
    ends = end(-1.0), end(1.0123)
    for size in (129, 513, 2049):
        z, logs = nodes(np.linspace(*ends, size))
        grid = [np.moveaxis(g, 0, -1) for g in (back(z), logs)]
        yield [_rule([g[..., ::k] for g in grid], depth) for k in (1, 2)]


def _rule(grid: list[Array], depth: float) -> _Rule:
    *nodes, logs = grid
    logs = logs - np.expand_dims(logsumexp(logs), -1)
    kept = (logs > -1.2 * depth).reshape(-1, logs.shape[-1]).any(axis=0)
    return tuple(node[..., kept] for node in nodes), logs[..., kept]
