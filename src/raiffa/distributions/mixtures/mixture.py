"""Mixtures: how their components are held, and what holds for those of any kind."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from math import inf, prod
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator, Joint, format_parameter
from raiffa.distributions.core.batched import Batched, Rearrangement, Shape
from raiffa.distributions.core.dependence import pool_of
from raiffa.distributions.core.domains import NONNEGATIVE, broadcast_shape, everywhere, require
from raiffa.distributions.core.scalar import Scalar
from raiffa.distributions.scipy_adapter import from_scipy
from raiffa.errors import ImproperError, InputError
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import logsumexp

_MOST_SHOWN = 50


class Stack(Batched):
    """Components held as one distribution, along the last axis of its batch."""

    __slots__ = ()

    @property
    def batch_shape(self) -> Shape:
        shape: Shape = self._values[0].batch_shape
        return shape[:-1]

    def _rearranged(self, shape: Shape, move: Rearrangement, *, nested: bool = False) -> Self:
        (law,) = self._values
        size = law.batch_shape[-1]
        return self._of(law._rearranged((*shape, size), lambda a, own: move(a, (size, *own))))


class Mixture(Distribution):
    """A draw from one of several distributions, chosen with the probabilities `weights`.

    The components are all continuous, all counts or all joint, and any scalar ones may be joined
    by a `PointMass`. Weights are scaled to add up to one, and are equal if not given. In a batch,
    their last axis runs over the components.

    >>> d = Mixture([rf.Beta(2, 8), rf.Beta(6, 4)], weights=[0.75, 0.25])
    >>> round(d.mean(), 6), round(d.median(), 6)
    (0.3, 0.235785)
    >>> 1 - d
    Mixture([Beta(alpha=8, beta=2), Beta(alpha=4, beta=6)], weights=[0.75, 0.25])
    """

    __slots__ = ()

    def __new__(cls, components: Iterable[Any], weights: Floats = None) -> Any:
        from raiffa.distributions.mixtures.spike_and_slab import SpikeAndSlab

        laws = _checked(components)
        weights = _normalised(weights, len(laws))
        shapes = (law.batch_shape for law in laws)
        broadcast_shape("the components and the weights", weights.shape[:-1], *shapes)
        pool = pool_of(law.pool for law in laws)
        if any(isinstance(law, SpikeAndSlab) for law in laws):
            return flat_mixture(laws, weights).pooled(pool)
        return _assembled(list(_stacks(laws)), weights).pooled(pool)

    def __init__(self, components: Iterable[Any], weights: Floats = None) -> None:
        """`__new__` does the work, since the components decide the class."""

    @staticmethod
    @quiet
    def stacked(stacks: Sequence[Distribution], log_weights: Array) -> Any:
        """The mixture of the members along the last batch axis of each stack in turn, unchecked.

        It takes any number of components at the speed of one batch. The weights need not add up
        to one, and may be too small for a double. If all are 0, they count as equal.
        """
        log_weights = _by_component(np.ascontiguousarray(np.moveaxis(log_weights, -1, 0)))
        top = log_weights.max(axis=-1, keepdims=True)
        log_weights = np.where(top == -inf, 0.0, log_weights - top)
        log_weights -= logsumexp(log_weights)[..., None]
        weights = np.exp(log_weights)
        return _assembled(stacks, weights, np.where(weights > 1e-300, np.log(weights), log_weights))

    @property
    def components(self) -> tuple[Any, ...]:
        """The components, in order."""
        return tuple(law[..., k] for law in self.stacks for k in range(law.batch_shape[-1]))

    @property
    def weights(self) -> Array:
        """The probability of each component, along the last axis."""
        weights: Array = self._values[1]
        return weights

    @property
    def batch_shape(self) -> Shape:
        return tuple(self.weights.shape[:-1])

    @property
    def log_weights(self) -> Array:
        """The logs of `weights`, exact where those underflow."""
        log_weights: Array = self._values[2]
        return log_weights

    @property
    def stacks(self) -> list[Any]:
        """The components as `stacked` takes them: neighbours of one family are one batch."""
        return [stack._values[0] for stack in self._values[0]]

    @property
    def params(self) -> Mapping[str, Any]:
        return MappingProxyType({"components": self.components, "weights": self.weights})

    def with_stacks(self, stacks: Sequence[Distribution]) -> Any:
        """The mixture of other components, with the same weights."""
        return _assembled(stacks, self.weights, self.log_weights).pooled(self.pool)

    def select(self, chosen: Flags) -> Any:
        """The mixture of the flagged components alone."""
        if chosen.all():
            return self
        stacks = [law[..., chosen[part]] for law, part in self._spans() if chosen[part].any()]
        return Mixture.stacked(stacks, self.log_weights[..., chosen]).pooled(self.pool)

    def pruned(self) -> Any:
        """This mixture without the components that weigh 0 throughout the batch."""
        live = self.log_weights > -inf
        return self.select(live.any(axis=tuple(range(live.ndim - 1))) | (not live.size))

    def per_component(self, formula: Callable[..., Floats], *args: Floats) -> Array:
        """`formula(component, *args)` for all components, along a last axis."""
        args = tuple(np.asarray(arg)[..., None] for arg in args)
        shape = np.broadcast_shapes((*self.batch_shape, 1), *map(np.shape, args))
        results = _by_component(np.empty(self.weights.shape[-1:] + shape[:-1]))
        for law, part in self._spans():
            results[..., part] = formula(law, *args)
        return results

    def _spans(self) -> Iterator[tuple[Any, slice]]:
        """Each stack, with its place among the components."""
        stop = 0
        for law in self.stacks:
            start, stop = stop, stop + law.batch_shape[-1]
            yield law, slice(start, stop)

    def _own_axes(self) -> tuple[int, ...]:
        return 0, 1, 1

    def _key(self) -> Hashable:
        components = self.broadcast_to(self.batch_shape).components
        return components, self.weights.tobytes(), self.log_weights.tobytes()

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        batch, count = self.batch_shape, self.weights.shape[-1]
        rows = np.broadcast_to(np.arange(prod(batch)).reshape(batch), shape).ravel()
        ladder = self.weights.reshape(-1, count).cumsum(axis=1) + np.arange(prod(batch))[:, None]
        picks = np.searchsorted(ladder.ravel(), rows + rng.random(rows.size), "right")
        picks = np.clip(picks - rows * count, 0, count - 1)
        places, draws = [], []
        for law, part in self._spans():
            size = part.stop - part.start
            at = np.flatnonzero((part.start <= picks) & (picks < part.stop))
            members = law.flattened((*batch, size))[rows[at] * size + picks[at] - part.start]
            places.append(at)
            draws.append(members.sample(rng=rng))
        return _interleaved(draws, np.argsort(np.concatenate(places)), shape)

    def __repr__(self) -> str:
        count = self.weights.shape[-1]
        if count > _MOST_SHOWN:
            return f"Mixture(<{count:,} components>)"
        return f"Mixture({list(self.components)!r}, weights={format_parameter(self.weights)})"


class JointMixture(Mixture, Joint):
    """A mixture of joint distributions of the same quantities."""

    __slots__ = ()

    def logpdf(self, *args: Floats, **named: Floats) -> Floats:
        """The log of the density, whose arguments are those of the components."""
        return self._log_average(law.logpdf(*args, **named) for law in self.components)

    def logpmf(self, x: Any) -> Floats:
        """The log of the probability, where the components are counts."""
        return self._log_average(law.logpmf(x) for law in self.components)

    def pmf(self, x: Any) -> Floats:
        """The probability, where the components are counts."""
        return self._result(np.exp(self.logpmf(x)))

    def _log_average(self, logs: Iterable[Floats]) -> Floats:
        return self._result(logsumexp(np.stack(np.broadcast_arrays(*logs), -1) + self.log_weights))

    def _marginal(self, key: str | int) -> Any:
        return self.with_stacks([law.marginal(key) for law in self.stacks])


def as_mixture(law: Any) -> Any:
    """`law` if it is a mixture, and otherwise the mixture of it alone."""
    return law if isinstance(law, Mixture) else Mixture([law])


def componentwise(law: Any, function: Callable[[Any], Any]) -> Any:
    """`function(law)`; or, for a mixture, the mixture of what it gives for the components."""
    if isinstance(law, Mixture):
        return law.with_stacks(list(map(function, law.stacks)))
    return function(law)


def flat_mixture(laws: Sequence[Distribution], weights: Array) -> Any:
    """The mixture of `laws`, in which each mixture gives way to its own components."""
    mixtures = list(map(as_mixture, laws))
    shape = np.broadcast_shapes(weights.shape[:-1], *(each.batch_shape for each in mixtures))
    weights = np.broadcast_to(weights, (*shape, len(laws)))
    shares = [weights[..., k, None] * mixture.weights for k, mixture in enumerate(mixtures)]
    stacks = [stack for mixture in mixtures for stack in mixture.stacks]
    return _assembled(stacks, np.concatenate(shares, axis=-1))


@quiet
def _assembled(stacks: Sequence[Any], weights: Array, log_weights: Array | None = None) -> Any:
    log_weights = np.log(weights) if log_weights is None else log_weights
    shape = np.broadcast_shapes(weights.shape, *((*law.batch_shape[:-1], 1) for law in stacks))
    if shape != weights.shape:
        weights, log_weights = np.broadcast_to(weights, shape), np.broadcast_to(log_weights, shape)
    return _kind(stacks)._of(tuple(map(Stack, stacks)), weights, log_weights)


def _kind(stacks: Sequence[Any]) -> type[Mixture]:
    from raiffa.distributions.mixtures.scalar_mixtures import ContinuousMixture, CountMixture
    from raiffa.distributions.mixtures.spike_and_slab import SpikeAndSlab

    if all(isinstance(law, Joint) for law in stacks):
        return JointMixture
    for kind in (ContinuousMixture, SpikeAndSlab, CountMixture):
        if all(map(kind.admits, stacks)):
            return kind
    raise InputError(
        "a mixture's components must be all continuous (or point masses), all on whole numbers, "
        f"or all joint, unlike {', '.join(dict.fromkeys(type(law).__name__ for law in stacks))}"
    )


def _checked(components: Iterable[Any]) -> list[Any]:
    laws = [from_scipy(law) for law in components] if np.iterable(components) else []
    if not laws:
        raise InputError(f"a mixture takes a list of distributions, not {components!r}")
    for law in laws:
        if not isinstance(law, Distribution):
            raise InputError(f"a mixture's components are distributions, and {law!r} is not one")
        if not everywhere(law.is_proper):
            raise ImproperError(
                f"{law!r} is improper, which leaves the weights of a mixture undefined: "
                "put a wide proper distribution in its place"
            )
    return laws


def _normalised(weights: Floats, count: int) -> Array:
    shares = np.ones(count) if weights is None else np.atleast_1d(NONNEGATIVE("a weight", weights))
    if shares.shape[-1] != count:
        raise InputError(f"there are {count} components but {shares.shape[-1]} weights")
    total = shares.sum(axis=-1, keepdims=True)
    require((total > 0) & (total < inf), "the sum of the weights", total, "positive and finite")
    # Weights that add up to one but for rounding are kept as they were typed.
    shares /= np.where(abs(total - 1) < 1e-14, 1.0, total)
    return shares


def _stacks(laws: Sequence[Any]) -> Iterator[Distribution]:
    """Each run of a named scalar family as one batch, and any other component as a batch of one."""
    for _, neighbours in groupby(laws, type):
        run = list(neighbours)
        if isinstance(run[0], Scalar) and run[0].forms:
            columns = zip(*(law.parts for law in run), strict=True)
            parts = (np.stack(np.broadcast_arrays(*column), axis=-1) for column in columns)
            yield run[0]._of(*parts)
        else:
            yield from (law[..., None] for law in run)


def _by_component(array: Array) -> Array:
    """A view with the first axis last. NumPy sums over a short axis faster if it is outermost."""
    return array.transpose(*range(1, array.ndim), 0)


def _interleaved(draws: list[Any], order: Array, shape: Shape) -> Any:
    """The draws from each stack, put back in their order. Joint draws may be dicts."""
    if isinstance(draws[0], Mapping):
        return {name: _interleaved([d[name] for d in draws], order, shape) for name in draws[0]}
    joined = np.concatenate(draws)[order]
    return joined.reshape(shape + joined.shape[1:])[()]
