"""`Mixture`, and what all its kinds share. `scalar` and `continuous` add the scalar methods."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from math import inf, prod
from operator import methodcaller
from types import MappingProxyType
from typing import TYPE_CHECKING, Self, TypeVar, overload

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core.base import (
    Distribution,
    Draws,
    Generator,
    Joint,
    MarginalKey,
    format_parameter,
)
from raiffa.distributions.core.batched import Batched, Field, Rearrangement, Shape, common_shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.dependence import pool_of
from raiffa.distributions.core.domains import NONNEGATIVE, Numbers, broadcast_shape, require
from raiffa.distributions.core.scalar import Scalar
from raiffa.distributions.scipy_adapter import from_scipy
from raiffa.errors import ImproperError, InputError
from raiffa.numerics.elementwise import everywhere, quiet
from raiffa.numerics.special import logsumexp

if TYPE_CHECKING:
    from raiffa.distributions.mixtures.continuous import ContinuousMixture
    from raiffa.distributions.mixtures.scalar import ScalarMixture

Component = TypeVar("Component", bound=Distribution)

_MAX_SHOWN = 50


class Stack(Batched):
    """Components held as one distribution, along the last axis of its batch."""

    __slots__ = ()
    members = Field[Distribution]()

    @property
    def batch_shape(self) -> Shape:
        return self.members.batch_shape[:-1]

    def _rearranged(self, shape: Shape, move: Rearrangement, *, nested: bool = False) -> Self:
        size = self.members.batch_shape[-1]
        moved = self.members._rearranged((*shape, size), lambda a, own: move(a, (size, *own)))
        return self._of(moved)


class Mixture(Distribution):
    """A draw from one of several distributions, chosen with the probabilities `weights`.

    The components are all continuous, all counts or all joint, and any scalar ones may be joined
    by a `PointMass`. Weights are scaled to add up to one, and are equal if not given. In a batch,
    their last axis runs over the components. `log_weights` is exact where they underflow.

    >>> d = Mixture([rf.Beta(2, 8), rf.Beta(6, 4)], weights=[0.75, 0.25])
    >>> round(d.mean(), 6), round(d.median(), 6)
    (0.3, 0.235785)
    >>> 1 - d
    Mixture([Beta(alpha=8, beta=2), Beta(alpha=4, beta=6)], weights=[0.75, 0.25])
    """

    __slots__ = ()
    _stacks = Field[tuple[Stack, ...]]()
    weights = Field[Array](axes=1)
    log_weights = Field[Array](axes=1)

    def __new__(cls, components: Iterable[object], weights: Numbers | None = None) -> "Mixture":
        from raiffa.distributions.mixtures.spike_and_slab import SpikeAndSlab

        members = _read_components(components)
        shares = _read_weights(weights, len(members))
        shapes = (member.batch_shape for member in members)
        broadcast_shape("the components and the weights", shares.shape[:-1], *shapes)
        if any(isinstance(member, SpikeAndSlab) for member in members):
            mixture = flat_mixture(members, shares)
        else:
            mixture = _from_stacks(list(_into_stacks(members)), shares)
        return mixture.pooled(pool_of(member.pool for member in members))._labelled_like(*members)

    def __init__(self, components: Iterable[object], weights: Numbers | None = None) -> None:
        """`__new__` does the work, since the components decide the class."""

    @overload
    @staticmethod
    def stacked(stacks: Sequence[Continuous], log_weights: Array) -> "ContinuousMixture": ...
    @overload
    @staticmethod
    def stacked(stacks: Sequence[Scalar], log_weights: Array) -> "ScalarMixture": ...
    @overload
    @staticmethod
    def stacked(stacks: Sequence[Distribution], log_weights: Array) -> "Mixture": ...
    @staticmethod
    @quiet
    def stacked(stacks: Sequence[Distribution], log_weights: Array) -> "Mixture":
        """The mixture of the members along the last batch axis of each stack in turn, unchecked.

        It takes any number of components at the speed of one batch. The weights need not add up
        to one, and may be too small for a double. If all are 0, they count as equal.
        """
        if log_weights.ndim > 1:
            log_weights = components_last(np.ascontiguousarray(components_first(log_weights)))
        largest = log_weights.max(axis=-1, keepdims=True)
        log_weights = np.where(largest == -inf, 0.0, log_weights - largest)
        log_weights -= np.log(np.exp(log_weights).sum(axis=-1, keepdims=True))
        weights = np.exp(log_weights)
        # The logs are those of the rounded weights, as they will be if the repr is read back.
        log_weights = np.where(weights > 1e-300, np.log(weights), log_weights)
        return _from_stacks(stacks, weights, log_weights)

    @property
    def components(self) -> tuple[Distribution, ...]:
        """The components, in order."""
        return tuple(stack[..., k] for stack in self.stacks for k in range(stack.batch_shape[-1]))

    @property
    def stacks(self) -> Sequence[Distribution]:
        """The components as `stacked` takes them: neighbours of one family are one batch."""
        return [stack.members for stack in self._stacks]

    @property
    def batch_shape(self) -> Shape:
        return self.weights.shape[:-1]

    @property
    def params(self) -> Mapping[str, object]:
        return MappingProxyType({"components": self.components, "weights": self.weights})

    def with_stacks(self, stacks: Sequence[Distribution]) -> "Mixture":
        """The mixture of other components, with the same weights."""
        return _from_stacks(stacks, self.weights, self.log_weights).pooled(self.pool)

    def select(self, chosen: Array) -> "Mixture":
        """The mixture of the flagged components alone."""
        if chosen.all():
            return self
        stacks = [stack[..., chosen[span]] for stack, span in self._spans() if chosen[span].any()]
        return Mixture.stacked(stacks, self.log_weights[..., chosen]).pooled(self.pool)

    def pruned(self) -> "Mixture":
        """This mixture without the components that weigh 0 throughout the batch."""
        positive = self.log_weights > -inf
        if everywhere(positive):
            return self
        return self.select(np.count_nonzero(positive.reshape(-1, positive.shape[-1]), axis=0) > 0)

    def _spans(self) -> Iterator[tuple[Distribution, slice]]:
        """Each stack, with its place among the components."""
        stop = 0
        for stack in self.stacks:
            start, stop = stop, stop + stack.batch_shape[-1]
            yield stack, slice(start, stop)

    def _key(self) -> Hashable:
        components = self.broadcast_to(self.batch_shape).components
        return components, self.weights.tobytes(), self.log_weights.tobytes()

    def _sample(self, shape: Shape, rng: Generator) -> Draws:
        """Draws of a component by its weight, and then of a value from that component."""
        batch, count = self.batch_shape, self.weights.shape[-1]
        members = np.broadcast_to(np.arange(prod(batch)).reshape(batch), shape).ravel()
        # Member i's cumulative weights run from i to i + 1, so that one search serves the batch.
        offsets = np.arange(prod(batch))[:, None]
        cumulative = self.weights.reshape(-1, count).cumsum(axis=1) + offsets
        picks = np.searchsorted(cumulative.ravel(), members + rng.random(members.size), "right")
        picks = np.clip(picks - members * count, 0, count - 1)
        places, draws = [], []
        for stack, span in self._spans():
            size = span.stop - span.start
            at = np.flatnonzero((span.start <= picks) & (picks < span.stop))
            picked = stack.flattened((*batch, size))[members[at] * size + picks[at] - span.start]
            places.append(at)
            draws.append(picked.sample(rng=rng))
        order = np.argsort(np.concatenate(places))

        def in_order(by_stack: Sequence[Draws]) -> Floats:
            joined = np.concatenate([np.asarray(each) for each in by_stack])[order]
            return joined.reshape(shape + joined.shape[1:])[()]

        if named := [each for each in draws if isinstance(each, Mapping)]:
            return {name: in_order([each[name] for each in named]) for name in named[0]}
        return in_order(draws)

    def __repr__(self) -> str:
        count = self.weights.shape[-1]
        if count > _MAX_SHOWN:
            return f"Mixture(<{count:,} components>)"
        return f"Mixture({list(self.components)!r}, weights={format_parameter(self.weights)})"


class JointMixture(Mixture, Joint):
    """A mixture of joint distributions of the same quantities."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def stacks(self) -> Sequence[Joint]: ...

    def logpdf(self, *args: Numbers, **named: Numbers) -> Floats:
        """The log of the density, whose arguments are those of the components."""
        return self._log_average(methodcaller("logpdf", *args, **named))

    def logpmf(self, x: object) -> Floats:
        """The log of the probability, where the components are counts."""
        return self._log_average(methodcaller("logpmf", x))

    def pmf(self, x: object) -> Floats:
        """The probability, where the components are counts."""
        return self._result(np.exp(self.logpmf(x)))

    def _log_average(self, log_formula: Callable[[Distribution], Floats]) -> Floats:
        logs = np.stack(np.broadcast_arrays(*map(log_formula, self.components)), -1)
        return self._result(logsumexp(logs + self.log_weights))

    def _marginal(self, key: MarginalKey) -> Mixture:
        return self.with_stacks([stack.marginal(key) for stack in self.stacks])


@overload
def as_mixture(d: Continuous) -> "ContinuousMixture": ...
@overload
def as_mixture(d: Scalar) -> "ScalarMixture": ...
@overload
def as_mixture(d: Distribution) -> Mixture: ...
def as_mixture(d: Distribution) -> Mixture:
    """`d` if it is a mixture, and otherwise the mixture of it alone."""
    return d if isinstance(d, Mixture) else Mixture([d])


def componentwise(d: Distribution, function: Callable[..., Component]) -> Component | Mixture:
    """`function(d)`; or, for a mixture, the mixture of what it gives for the components."""
    if isinstance(d, Mixture):
        return d.with_stacks(list(map(function, d.stacks)))
    return function(d)


def flat_mixture(components: Sequence[Distribution], weights: Array) -> Mixture:
    """The mixture of `components`, in which each that is a mixture is replaced by its own."""
    mixtures = [as_mixture(component) for component in components]
    shape = np.broadcast_shapes(weights.shape[:-1], *(each.batch_shape for each in mixtures))
    weights = np.broadcast_to(weights, (*shape, len(components)))
    shares = [weights[..., k, None] * mixture.weights for k, mixture in enumerate(mixtures)]
    stacks = [stack for mixture in mixtures for stack in mixture.stacks]
    return _from_stacks(stacks, np.concatenate(shares, axis=-1))._labelled_like(*components)


def components_first(array: Array) -> Array:
    """A view with the last axis first."""
    return array.transpose(-1, *range(array.ndim - 1))


def components_last(array: Array) -> Array:
    """A view with the first axis last. NumPy sums over a short axis faster if it is outermost."""
    return array.transpose(*range(1, array.ndim), 0)


def _from_stacks(
    stacks: Sequence[Distribution], weights: Array, log_weights: Array | None = None
) -> Mixture:
    """The mixture, of the class that suits its components, with weights that span its batch."""
    log_weights = quiet(np.log)(weights) if log_weights is None else log_weights
    batch = common_shape([weights.shape[:-1], *[stack.batch_shape[:-1] for stack in stacks]])
    if (shape := batch + weights.shape[-1:]) != weights.shape:
        weights, log_weights = np.broadcast_to(weights, shape), np.broadcast_to(log_weights, shape)
    return _class_for(stacks)._of(tuple(map(Stack, stacks)), weights, log_weights)


@cache
def _scalar_classes() -> "tuple[type[ScalarMixture], ...]":
    """The kinds of scalar mixture, which extend `Mixture` and so are imported on first use."""
    from raiffa.distributions.mixtures.continuous import ContinuousMixture
    from raiffa.distributions.mixtures.scalar import CountMixture
    from raiffa.distributions.mixtures.spike_and_slab import SpikeAndSlab

    return ContinuousMixture, SpikeAndSlab, CountMixture


def _class_for(stacks: Sequence[Distribution]) -> type[Mixture]:
    """The kind of mixture that can hold all of these components."""
    if all(isinstance(stack, Joint) for stack in stacks):
        return JointMixture
    for kind in _scalar_classes():
        if all(map(kind.admits, stacks)):
            return kind
    names = ", ".join(dict.fromkeys(type(stack).__name__ for stack in stacks))
    raise InputError(
        "a mixture's components must be all continuous (or point masses), all on whole numbers, "
        f"or all joint, unlike {names}"
    )


def _read_components(components: Iterable[object]) -> list[Distribution]:
    """A user's components, checked to be proper distributions."""
    checked = []
    for component in map(from_scipy, components if np.iterable(components) else []):
        if not isinstance(component, Distribution):
            raise InputError(
                f"a mixture's components are distributions, and {component!r} is not one"
            )
        if not everywhere(component.is_proper):
            raise ImproperError(
                f"{component!r} is improper, which leaves the weights of a mixture undefined: "
                "put a wide proper distribution in its place"
            )
        checked.append(component)
    if not checked:
        raise InputError(f"a mixture takes a list of distributions, not {components!r}")
    return checked


def _read_weights(weights: object, count: int) -> Array:
    """A user's weights, checked and scaled to add up to one."""
    shares = np.ones(count) if weights is None else np.atleast_1d(NONNEGATIVE("a weight", weights))
    if shares.shape[-1] != count:
        raise InputError(f"there are {count} components but {shares.shape[-1]} weights")
    total = shares.sum(axis=-1, keepdims=True)
    require((total > 0) & (total < inf), "the sum of the weights", total, "positive and finite")
    # Weights that add up to one but for rounding are kept as they were typed.
    shares /= np.where(abs(total - 1) < 1e-14, 1.0, total)
    return shares


def _into_stacks(components: Sequence[Distribution]) -> Iterator[Distribution]:
    """Each run of a named scalar family as one batch, and any other component as a batch of one."""
    for kind, run in groupby(components, type):
        if issubclass(kind, Scalar) and kind.forms:
            columns = zip(*(map(np.asarray, component.parts) for component in run), strict=True)
            yield kind._of(*(np.stack(np.broadcast_arrays(*each), axis=-1) for each in columns))
        else:
            yield from (component[..., None] for component in run)
