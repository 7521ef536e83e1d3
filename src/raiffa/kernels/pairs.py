"""Natural conjugates of two positive parameters, by nested quadrature."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    Continuous,
    Field,
    Generator,
    Interval,
    Joint,
    MarginalKey,
    Mixture,
    Scalar,
    Shape,
    Tail,
    Transform,
    Transformed,
    UnconstrainedDensity,
    as_floats,
)
from raiffa.errors import AccuracyError, InputError, unknown
from raiffa.kernels.base import as_scalar
from raiffa.kernels.natural import Natural, NaturalConjugate, NaturalKernel
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import logsumexp

# Sinh-trapezoid rules, each of which halves the step of the one before. That squares the error, so
# a rule has converged once it is within `_AGREEMENT` of its own alternate nodes.
_SIZES, _AGREEMENT = (65, 129, 257, 513), 1e-7
_POINTS_PER_CHUNK = 512


class NaturalPair(Natural, Joint):
    """The joint distribution proportional to a `PairKernel`. It is normalised on first use."""

    __slots__ = ("_first",)
    _first: NaturalConjugate

    @classmethod
    def of(cls, kernel: "PairKernel") -> Self:
        return cls(*kernel.parts)

    @property
    def kernel(self) -> "PairKernel":
        kernel = super().kernel
        assert isinstance(kernel, PairKernel)
        return kernel

    @property
    def first(self) -> NaturalConjugate:
        """The marginal distribution of the first parameter."""
        if not hasattr(self, "_first"):
            self._first = _FirstMarginal.of(self.kernel)
        return self._first

    @property
    def log_total(self) -> Floats:
        return self.first.log_total

    @quiet
    def logpdf(self, first: Floats, second: Floats) -> Floats:
        """The log of the joint density."""
        self.require_proper()
        first, second = map(as_floats, self._likelihood.parameters, (first, second))
        logs = self.kernel.log_joint(first, second) - self.log_total
        outside = (np.minimum(first, second) <= 0) | np.isinf(first + second)
        return self._result(np.where(outside, -inf, logs))

    @quiet
    def averaged(self, sampling: Callable[[Array, Array], Continuous]) -> Scalar:
        """The distribution of X ~ `sampling(first, second)`, as a mixture over a grid of both."""
        for size in _SIZES:
            first, second, _ = grid = self.kernel.grid(size)
            fine, coarse = (_mixture(sampling, *(g[..., ::k, ::k] for g in grid)) for k in (1, 2))
            middle = sampling(first[..., size // 2, 0], second[..., size // 2, size // 2])
            probes = np.array([middle.ppf(q) for q in (0.01, 0.2, 0.5, 0.8, 0.99)])
            if np.all(np.abs(fine.cdf(probes) - coarse.cdf(probes)) < _AGREEMENT):
                return _GridMixture(fine)
        raise AccuracyError(
            f"the predictive of {self!r} did not converge: the posterior is too diffuse"
        )

    @quiet
    def _proper(self) -> Flags:
        return self.kernel.is_integrable()

    @quiet
    def _marginal(self, key: MarginalKey) -> Scalar:
        names = self._likelihood.parameters
        if key not in (0, 1, *names):
            raise InputError(unknown("marginal", key, names))
        if key in (1, names[1]):
            return self.kernel.second_marginal(self)
        return self.first

    def _sample(self, shape: Shape, rng: Generator) -> dict[str, Floats]:
        first = np.asarray(self.first._sample(shape, rng))
        draws = first, np.asarray(self.kernel.given(first).sample(rng=rng))
        return dict(zip(self._likelihood.parameters, map(self._result, draws), strict=True))


class _FirstMarginal(NaturalConjugate):
    """The first parameter's marginal.

    Each value of its density is an integral. So it keeps the decay of its tails once measured, and
    tries a fixed sinh-trapezoid rule for expectations before the adaptive one.
    """

    __slots__ = ("_measured",)
    _measured: tuple[Tail, Tail]

    def _tail_decay(self) -> tuple[Tail, Tail]:
        if not hasattr(self, "_measured"):
            self._measured = super()._tail_decay()
        return self._measured

    @quiet
    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        base, transform = self._base_and_transform()
        shape = np.broadcast_shapes(self.batch_shape, *map(np.shape, args))
        lower, upper = (np.broadcast_to(end, shape) for end in base.interval(0.68))
        rule = _sinh_trapezoid((lower + upper) / 2, (upper - lower) / 2, _SIZES[1])
        z, log_weights = (np.moveaxis(each, -1, 0) for each in rule)
        terms = np.exp(base.logpdf(z) + log_weights) * function(transform(z), *args)
        total, size = terms.sum(axis=0), abs(terms).sum(axis=0)
        error = abs(2 * terms[::2].sum(axis=0) - total) + 1e4 * abs(terms[[0, -1]]).sum(axis=0)
        return total if np.all(error < _AGREEMENT * size) else super()._expect(function, *args)

    def __repr__(self) -> str:
        return f"Marginal(<a parameter of {self._likelihood!r}, by quadrature>)"


class _GridMixture(Continuous):
    """A mixture over a fine grid, seen as one smooth distribution.

    A search for a mode or an interval then need not start from each of thousands of components.
    """

    __slots__ = ()
    _mixture = Field[Scalar]()

    def _support(self) -> Interval:
        return self._mixture._support()

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return self._mixture._tail_decay()

    def _log_density(self, x: Floats) -> Floats:
        return self._mixture.log_density(x)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._mixture._tail(x, upper)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._mixture._quantile(q, upper)

    def _mean(self) -> Floats:
        return self._mixture.mean()

    def _var(self) -> Floats:
        return self._mixture.var()

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return self._mixture._sample(shape, rng)

    def _transformed(self, step: Transform) -> Continuous:
        return _GridMixture(self._mixture.transformed(step))

    def __repr__(self) -> str:
        return "Predictive(<averaged over a grid of two parameters>)"


class PairKernel(NaturalKernel):
    """A kernel of two positive parameters, which has one peak in the second for any first.

    `log_marginal` and `given` are numerical, unless a subclass has them in closed form.
    """

    family = NaturalPair
    support = None

    def log_joint(self, first: Floats, second: Floats) -> Floats:
        """The log of the kernel at both parameters."""
        raise NotImplementedError

    def joint_log_likelihood(self, theta: Sequence[Floats]) -> Floats:
        return self.log_joint(*theta)

    def second_marginal(self, joint: NaturalPair) -> Scalar:
        """The marginal distribution of the second parameter."""
        raise NotImplementedError

    def normalised(self) -> NaturalPair:
        return NaturalPair.of(self)

    def predictive(self, joint: NaturalPair) -> Scalar:
        """The distribution of one more row."""
        raise NotImplementedError

    def expectation(self, joint: NaturalPair) -> Scalar:
        """The distribution of the expected value of one row."""
        raise NotImplementedError

    def conjugate(self, prior: object) -> Natural | None:
        if isinstance(prior, Scalar):
            raise InputError(f"{self.model!r} takes PseudoObservations as its prior, not {prior!r}")
        return super().conjugate(prior)

    def log_marginal(self, theta: Floats) -> Floats:
        theta = np.asarray(theta)
        columns = np.array(
            [np.broadcast_to(each, theta.shape).ravel() for each in (theta, *self.fields)]
        )
        chunks = np.array_split(columns, theta.size // _POINTS_PER_CHUNK + 1, axis=1)
        totals = [type(self)(self.model, *fields)._log_totals(at) for at, *fields in chunks]
        return np.concatenate(totals).reshape(theta.shape)

    def _log_totals(self, first: Array) -> Array:
        """The log of the integral over the second parameter, at each value of the first."""
        density = self._conditional_density(first)
        (centres, sds), rows = density.modes(), np.flatnonzero(self.is_integrable())
        totals = np.zeros(len(first))
        for size in _SIZES:
            z, log_weights = _sinh_trapezoid(centres[rows], sds[rows], size)
            logs = density(z, rows[:, None]) + log_weights
            totals[rows] = fine = np.asarray(logsumexp(logs))
            error = abs(logsumexp(logs[:, ::2]) + np.log(2) - fine)
            rows = rows[error > _AGREEMENT + 1e-12 * abs(fine)]
            if not rows.size:
                return totals
        raise AccuracyError(
            f"{self.model!r} has a posterior too diffuse or too narrow to integrate"
        )

    def given(self, first: Floats) -> Scalar:
        """The distribution of the second parameter, at a value of the first."""
        density = self._conditional_density(first)
        return Transformed(
            density.normalised(np.shape(first))[0], density.transform(np.shape(first))
        )

    def grid(self, size: int) -> Sequence[Array]:
        """Both parameters and the log of the kernel's mass, at the nodes on two more axes."""

        def nodes(density: UnconstrainedDensity, shape: Shape) -> tuple[Array, Array]:
            centres, sds = (each.reshape(shape) for each in density.modes())
            z, log_weights = _sinh_trapezoid(centres, sds, size)
            return np.exp(z), z + log_weights

        first, outer = nodes(self.unconstrained(), self.shape)
        second, inner = nodes(self[..., None]._conditional_density(first), first.shape)
        logs = self[..., None, None].log_joint(first[..., None], second)
        logs = np.where(logs < inf, logs + outer[..., None] + inner, -inf)
        return np.broadcast_to(first[..., None], logs.shape), second, logs

    def _conditional_density(self, first: Floats) -> UnconstrainedDensity:
        """The kernel as a function of the second parameter, at each value of the first."""
        first, *fields = map(np.ravel, np.broadcast_arrays(first, *self.fields))
        flat = type(self)(self.model, *fields)
        return UnconstrainedDensity(
            lambda x, rows: flat[rows].log_joint(first[rows], x), 0 * first, inf
        )


def _sinh_trapezoid(centres: Array, sds: Array, size: int) -> tuple[Array, Array]:
    """Nodes out to 40 sds from each centre, and their log weights, along one more axis."""
    t, step = np.linspace(-3.7, 3.7, size), 7.4 / (size - 1)
    width = 2 * sds[..., None]
    return centres[..., None] + width * np.sinh(t), np.log(width) + np.log(step * np.cosh(t))


def _mixture(sampling: Callable[[Array, Array], Continuous], *grids: Array) -> Scalar:
    """The mixture of `sampling` over the nodes that have weight in some group."""
    first, second, logs = (grid.reshape(*grid.shape[:-2], -1) for grid in grids)
    heavy = logs > logs.max(axis=-1, keepdims=True) - 40
    kept = heavy.reshape(-1, heavy.shape[-1]).any(axis=0)
    components = sampling(first[..., kept], second[..., kept])
    return as_scalar(Mixture.stacked([components], logs[..., kept]))
