"""What holds for any mixture of distributions of one number, and mixtures of counts."""

from collections.abc import Callable, Iterator, Sequence
from math import inf, prod
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator, Seed
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.discrete import Discrete, PointMass, TransformedDiscrete
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transforms import Affine, Transform
from raiffa.distributions.families.standard import has_closed_form
from raiffa.distributions.mixtures.mixture import Mixture, components_last
from raiffa.numerics.elementwise import anywhere, everywhere
from raiffa.numerics.special import logsumexp
from raiffa.numerics.threads import for_chunks

_TERMS_IN_MEMORY = 2**16


class ScalarMixture(Mixture, Scalar):
    """A mixture of scalars: each formula is a weighted sum, which skips components of weight 0."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def components(self) -> tuple[Scalar, ...]: ...
        @property
        def stacks(self) -> Sequence[Scalar]: ...
        def select(self, chosen: Array) -> "ScalarMixture": ...
        def pruned(self) -> "ScalarMixture": ...
        def _spans(self) -> Iterator[tuple[Scalar, slice]]: ...
        def _sample(self, shape: Shape, rng: Generator) -> Floats: ...
        def sample(self, size: int | Shape | None = None, *, rng: Seed = None) -> Floats: ...

    @staticmethod
    def admits(d: Distribution) -> bool:
        """Whether `d` can be a component."""
        raise NotImplementedError

    def per_component(self, formula: Callable[..., Floats | Flags], *args: Floats) -> Array:
        """`formula(component, *args)` for all components, along a last axis."""
        columns = [np.asarray(arg)[..., None] for arg in args]
        *shape, count = np.broadcast(self.weights, *columns).shape
        results = components_last(np.empty((count, *shape)))
        for stack, span in self._spans():
            results[..., span] = formula(stack, *columns)
        return results

    def _where_weighted(self, values: Array, otherwise: float) -> Array:
        """Values for each component, with `otherwise` in place of those that weigh 0."""
        weighted = self.log_weights > -inf
        return values if everywhere(weighted) else np.where(weighted, values, otherwise)

    def _average(self, values: Array) -> Array:
        """Σ weight × value. An infinite value counts in full, even if its weight underflows."""
        values = self._where_weighted(values, 0.0)
        return np.where(np.isinf(values), values, self.weights * values).sum(axis=-1)

    def _log_average(self, logs: Array) -> Floats:
        """log Σ weight × exp(logs)."""
        return logsumexp(self._where_weighted(logs, -inf) + self.log_weights)

    def _chunked(self, formula: Callable[[Self, Floats], Floats], x: Floats) -> Floats:
        """`formula(self, x)`, on so few points at a time that their terms fit in memory."""
        shape = self._shape_with("x", x)
        size, step = prod(shape), max(1, _TERMS_IN_MEMORY // self.weights.shape[-1])
        if size <= step:
            return formula(self, x)
        points, results = np.broadcast_to(x, shape), np.empty(shape)
        members = self.broadcast_to(shape) if self.batch_shape else None

        def fill(chunk: slice) -> None:
            at = (chunk,) if len(shape) == 1 else np.unravel_index(np.r_[chunk], shape)
            results[at] = formula(self if members is None else members[at], points[at])

        for_chunks(fill, size, step, parallel=all(map(has_closed_form, self.stacks)))
        return results

    def _support(self) -> Interval:
        if (common := self._common_support()) is not None:
            return common
        lower, upper = self._component_supports()
        lower, upper = self._where_weighted(lower, inf), self._where_weighted(upper, -inf)
        return lower.min(axis=-1), upper.max(axis=-1)

    def _common_support(self) -> Interval | None:
        """The support of every component, if their families fix one and the same."""
        common = None
        for stack in self.stacks:
            lower, upper = support = stack._support()
            if not (type(lower) is type(upper) is float and common in (None, support)):
                return None
            common = support
        return common

    def _component_supports(self) -> tuple[Array, Array]:
        """The lower and the upper end of each component, along a last axis."""
        lower = self.per_component(lambda d: d._support()[0])
        return lower, self.per_component(lambda d: d._support()[1])

    def _tail_decay(self) -> tuple[Tail, Tail]:
        """The heaviest of the tails of the components that reach each end."""

        def heaviest(side: int, end: Floats, ends: Array) -> Tail:
            """The least order, then power, then rate, of those at the lower (0) or upper end."""
            tied = (ends == np.expand_dims(end, -1)) & (self.log_weights > -inf)
            least = {}
            for name in ("order", "power", "rate"):
                values = self.per_component(
                    lambda d, name=name: getattr(d._tail_decay()[side], name)
                )
                least[name] = np.min(values, axis=-1, where=tied, initial=inf)
                tied &= values == np.expand_dims(least[name], -1)
            return Tail(**least)

        left, right = map(heaviest, (0, 1), self._support(), self._component_supports())
        return left, right

    def _log_density(self, x: Floats) -> Floats:
        def log_density(mixture: ScalarMixture, x: Floats) -> Floats:
            return mixture._log_average(mixture._component_log_densities(x))

        return self._chunked(log_density, x)

    def _component_log_densities(self, x: Floats) -> Array:
        """The log density of each component at x, along a last axis."""
        # A point in a common support needs none of the checks of the public methods.
        if self._common_support() is not None:
            return self.per_component(lambda d, x: d._log_density(x), x)
        return self.per_component(lambda d, x: d.log_density(x), x)

    def _component_tails(self, x: Floats, upper: bool, log: bool) -> Array:
        """The tail probability of each component at x, or its log, along a last axis."""
        if not log and self._common_support() is not None:
            return self.per_component(lambda d, x: d._tail(x, upper), x)
        return self.per_component(lambda d, x: d._probability(x, upper, log), x)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        def tail(mixture: ScalarMixture, x: Floats) -> Floats:
            terms = mixture.weights * mixture._component_tails(x, upper, log=False)
            return np.minimum(terms.sum(axis=-1), 1.0)

        return self._chunked(tail, x)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        """The log of the weighted sum, which is taken in logs only where it underflows."""

        def sum_in_logs(mixture: ScalarMixture, x: Floats) -> Floats:
            return mixture._log_average(mixture._component_tails(x, upper, log=True))

        def from_other_tail(mixture: ScalarMixture, x: Floats) -> Floats:
            return np.log1p(-mixture._tail(x, not upper))

        tail = self._tail(x, upper)
        logs: Floats = np.log(tail)
        if anywhere(underflows := tail < 1e-280):
            logs = self._evaluate_where(
                underflows, logs, lambda d, x: d._chunked(sum_in_logs, x), x
            )
        if anywhere(near_one := tail > 0.99):
            logs = self._evaluate_where(near_one, logs, from_other_tail, x)
        return logs

    def _mean(self) -> Floats:
        return self._average(self.per_component(lambda d: d.mean()))

    def _var(self) -> Floats:
        """By the law of total variance."""
        means = self.per_component(lambda d: d.mean())
        mean = self._average(means)
        squares = self.per_component(lambda d: d.var()) + (means - mean[..., None]) ** 2
        return np.where(np.isinf(mean), inf, self._average(squares))

    def _moment(self, p: Floats) -> Floats:
        return self._average(self.per_component(lambda d, p: d.moment(p), p))

    def _moment_diverges_at_zero(self, p: Floats) -> Flags:
        diverges = self.per_component(lambda d, p: d._moment_diverges_at_zero(p), p)
        return self._where_weighted(diverges, 0.0).any(axis=-1)

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        mixture = self.pruned()
        each = mixture.per_component(lambda d, *args: d._expect(function, *args), *args)
        return mixture._average(each)

    def _transformed(self, transform: Transform) -> Scalar:
        # A component that weighs 0 may lie outside the transform's domain.
        mixture = self if transform.domain == (-inf, inf) else self.pruned()
        transform = transform[..., None] if transform.batch_shape else transform
        stacks = [stack.transformed(transform) for stack in mixture.stacks]
        return cast(ScalarMixture, mixture.with_stacks(stacks))


class CountMixture(ScalarMixture, Discrete):
    """A mixture on whole numbers."""

    __slots__ = ()

    @staticmethod
    def admits(d: Distribution) -> bool:
        if isinstance(d, TransformedDiscrete):
            if not isinstance(affine := d.transform, Affine):
                return False
            return everywhere((affine.scale % 1 == 0) & (affine.shift % 1 == 0))
        if isinstance(d, PointMass):
            return everywhere(d.mean() % 1 == 0)
        return isinstance(d, Discrete)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._average(self.per_component(lambda d, q: d._quantile(q, upper), q))

    def _transformed(self, transform: Transform) -> Discrete:
        # Only a whole shift leaves a mixture on consecutive whole numbers.
        if isinstance(transform, Affine) and everywhere(
            (transform.scale == 1) & (transform.shift % 1 == 0)
        ):
            return cast(Discrete, super()._transformed(transform))
        return Discrete._transformed(self, transform)
