"""Mixtures of distributions of one number."""

from collections.abc import Callable
from math import inf, prod
from typing import Any

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import Discrete, PointMass, TransformedDiscrete
from raiffa.distributions.core.domains import everywhere
from raiffa.distributions.core.inversion import QuantileSearch, invert_cdf
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transforms import Affine, Chain, Transform
from raiffa.distributions.families.standard import has_closed_form
from raiffa.distributions.mixtures.mixture import Mixture
from raiffa.numerics.special import logsumexp
from raiffa.numerics.threads import for_chunks

_TERMS_IN_MEMORY = 2**16


class ScalarMixture(Mixture, Scalar):
    """Whatever is a weighted sum over the components. One that weighs 0 counts for nothing."""

    __slots__ = ()

    def _live(self, values: Array, otherwise: float) -> Array:
        live = self.log_weights > -inf
        return values if live.all() else np.where(live, values, otherwise)

    def _average(self, values: Array) -> Floats:
        # An infinite term counts in full, even if its weight underflows.
        values = self._live(values, 0.0)
        return np.where(np.isinf(values), values, self.weights * values).sum(axis=-1)

    def _log_average(self, logs: Array) -> Floats:
        return logsumexp(self._live(logs, -inf) + self.log_weights)

    def _chunked(self, formula: Callable[[Any, Floats], Floats], x: Floats) -> Floats:
        """`formula(self, x)`, on so few points at a time that their terms fit in memory."""
        shape = self._shape_with("x", x)
        size, step = prod(shape), max(1, _TERMS_IN_MEMORY // self.weights.shape[-1])
        if size <= step:
            return formula(self, x)
        x, results = np.broadcast_to(x, shape), np.empty(shape)
        members = self.broadcast_to(shape) if self.batch_shape else None

        def fill(chunk: slice) -> None:
            at = np.unravel_index(np.arange(chunk.start, chunk.stop), shape)
            results[at] = formula(self if members is None else members[at], x[at])

        for_chunks(fill, size, step, parallel=all(map(has_closed_form, self.stacks)))
        return results

    def _support(self) -> Interval:
        ends = [law._support() for law in self.stacks]
        if all(type(end) is float for pair in ends for end in pair) and len(set(ends)) == 1:
            return ends[0][0], ends[0][1]
        lower, upper = self._all_ends()
        return self._live(lower, inf).min(axis=-1), self._live(upper, -inf).max(axis=-1)

    def _all_ends(self) -> Interval:
        return self.per_component(lambda d: d._support()[0]), self.per_component(
            lambda d: d._support()[1]
        )

    def _tail_decay(self) -> tuple[Tail, Tail]:
        def heaviest(side: int, end: Floats, ends: Array) -> Tail:
            """The least order, then the least power, then the least rate, of those at this end."""
            rivals = (ends == np.expand_dims(end, -1)) & (self.log_weights > -inf)
            least = {}
            for name in ("order", "power", "rate"):
                values = self.per_component(
                    lambda d, name=name: getattr(d._tail_decay()[side], name)
                )
                least[name] = np.min(values, axis=-1, where=rivals, initial=inf)
                rivals &= values == np.expand_dims(least[name], -1)
            return Tail(**least)

        left, right = map(heaviest, (0, 1), self._support(), self._all_ends())
        return left, right

    def _log_density(self, x: Floats) -> Floats:
        return self._chunked(
            lambda m, x: m._log_average(m.per_component(lambda d, x: d.log_density(x), x)), x
        )

    def _tail(self, x: Floats, upper: bool) -> Floats:
        def tail(m: ScalarMixture, x: Floats) -> Floats:
            terms = m.per_component(lambda d, x: d._probability(x, upper, log=False), x)
            return np.minimum((terms * m.weights).sum(axis=-1), 1.0)

        return self._chunked(tail, x)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        def exact(m: ScalarMixture, x: Floats) -> Floats:
            return m._log_average(
                m.per_component(lambda d, x: d._probability(x, upper, log=True), x)
            )

        tail = self._tail(x, upper)
        logs = self._evaluate_where(
            tail < 1e-280, np.log(tail), lambda m, x: m._chunked(exact, x), x
        )
        return self._evaluate_where(
            tail > 0.99, logs, lambda m, x: np.log1p(-m._tail(x, not upper)), x
        )

    def _mean(self) -> Floats:
        return self._average(self.per_component(lambda d: d.mean()))

    def _var(self) -> Floats:
        means = self.per_component(lambda d: d.mean())
        mean = self._average(means)
        spreads = self.per_component(lambda d: d.var()) + (means - mean[..., None]) ** 2
        return np.where(np.isinf(mean), inf, self._average(spreads))

    def _moment(self, p: Floats) -> Floats:
        return self._average(self.per_component(lambda d, p: d.moment(p), p))

    def _moment_diverges_at_zero(self, p: Floats) -> Flags:
        return self._live(
            self.per_component(lambda d, p: d._moment_diverges_at_zero(p), p), 0.0
        ).any(axis=-1)

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        m = self.pruned()
        return m._average(m.per_component(lambda d, *args: d._expect(function, *args), *args))

    def _transformed(self, step: Transform) -> Any:
        # A component that weighs 0 may lie outside the map's domain.
        mixture = self if step.domain == (-inf, inf) else self.pruned()
        step = step[..., None] if step.batch_shape else step
        return mixture.with_stacks([law.transformed(step) for law in mixture.stacks])


class ContinuousMixture(ScalarMixture, Continuous):
    """A mixture with a density."""

    __slots__ = ()

    @staticmethod
    def admits(law: Any) -> bool:
        """Whether `law` can be a component."""
        return isinstance(law, Continuous)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        law, back = self._smoothest()
        return back(law._inverted(q, upper))

    def _interval(self, mass: Floats) -> Interval:
        (law, back), tail = self._smoothest(), (1 - mass) / 2
        return back(law._inverted(tail, False)), back(law._inverted(tail, True))

    def _inverted(self, q: Floats, upper: bool) -> Floats:
        def solved(m: ContinuousMixture, level: Floats) -> Floats:
            # One level for the whole batch lets the components interpolate their quantiles.
            return invert_cdf(m, level if np.ndim(q) else q, upper, ContinuousMixture._search)

        return self._chunked(solved, q)

    def _smoothest(self) -> tuple[Any, Transform]:
        """`unconstrained`, unless a component would still end there, perhaps in a pole."""
        line: Any
        line, back = self.unconstrained()
        return (line, back) if line._is_endless() else (self, Chain())

    def _is_endless(self) -> bool:
        return all(everywhere(np.isinf(end)) for law in self.stacks for end in law._support())

    def _search(self, tail: Floats, upper: bool) -> QuantileSearch:
        """Where to seek a quantile, which lies among those of the components."""
        sign, score = -1.0 if upper else 1.0, np.asarray(special.ndtri(tail))
        offsets = np.reshape([-0.5, 0.0, 0.5], (3,) + (1,) * len(self._shape_with("q", tail)))
        levels = np.where(offsets, special.ndtr(score + offsets), tail)
        before, points, after = sign * self.per_component(
            lambda d, q: d._quantile(q, upper), levels
        )
        least, most = self._live(points, inf).min(axis=-1), self._live(points, -inf).max(axis=-1)
        x = _nearly(score, self.weights, before, points, after, self._average(points))
        x = np.clip(np.where(np.isfinite(x), x, 0.0), least, most)

        width = self._live(after - before, inf).min(axis=-1)
        scale = np.fmin(np.fmax(width, 1e-15 * abs(x) + 1e-290), 1e300)
        ends = sign * (least - scale), sign * (most + scale)
        if self._is_endless():
            # Where the density is smooth, Newton's method squares an error of 1e-5 scales.
            last_step = 1e-5 * np.minimum(scale, np.sqrt(scale))
        else:
            last_step = 1e-305 * np.nan_to_num(1 + abs(least) + abs(most), posinf=1e100)
        return QuantileSearch(sign * x, np.minimum(*ends), np.maximum(*ends), last_step)

    def _to_unconstrained(self, back: Transform) -> Any:
        return Continuous._to_unconstrained(self.pruned(), back)

    def _breakpoints(self) -> Array:
        """Those of each component, and on each side its end, if that is within, or its flank."""
        marks, mixture = [], self.pruned()
        lower, upper = (np.expand_dims(end, -1) for end in self._support())
        for law in mixture.stacks:
            law = law.broadcast_to(self.batch_shape + law.batch_shape[-1:])
            (first, last), (left, right) = law.support(), law.interval(0.98)
            flanks = np.where(first > lower, first, left), np.where(last < upper, last, right)
            for mark in (*flanks, *law._breakpoints()):
                marks.extend(np.moveaxis(mark, -1, 0))
        return np.array(marks)

    def _cgf(self, t: Floats) -> Floats:
        m = self.pruned()
        return m._log_average(m.per_component(lambda d, t: d._cgf(t), t))


class CountMixture(ScalarMixture, Discrete):
    """A mixture on whole numbers."""

    __slots__ = ()

    @staticmethod
    def admits(law: Any) -> bool:
        """Whether `law` can be a component."""
        if isinstance(law, TransformedDiscrete):
            step = law._base_and_transform()[1]
            return isinstance(step, Affine) and everywhere((step.scale % 1 + step.shift % 1) == 0)
        if isinstance(law, PointMass):
            return everywhere(law.mean() % 1 == 0)
        return isinstance(law, Discrete)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._average(self.per_component(lambda d, q: d._quantile(q, upper), q))

    def _transformed(self, step: Transform) -> Any:
        shifts = isinstance(step, Affine) and everywhere((step.scale == 1) & (step.shift % 1 == 0))
        return (ScalarMixture if shifts else Discrete)._transformed(self, step)


def _nearly(
    score: Array, weights: Array, before: Array, points: Array, after: Array, x: Floats
) -> Floats:
    """Two Newton steps from x towards a mixture's quantile, on stand-ins that cost almost nothing.

    A component's normal score is all but a parabola in x: it is `score` at `points`, and ½ less and
    more `before` and `after`. This usually leaves the real mixture a single step.
    """
    left, right = 0.5 / (points - before), 0.5 / (after - points)
    bend = (right - left) / (after - before)
    slope = left + bend * (points - before)
    for _ in range(2):
        gaps = x[..., None] - points
        turn = np.clip(bend * gaps, -slope / 4, slope / 4)
        scores = score[..., None] + (slope + turn) * gaps
        mixed = special.ndtri((weights * special.ndtr(scores)).sum(axis=-1))
        density = (weights * (slope + 2 * turn) * np.exp(-scores * scores / 2)).sum(axis=-1)
        x = x - (mixed - score) * np.exp(-mixed * mixed / 2) / density
    return x
