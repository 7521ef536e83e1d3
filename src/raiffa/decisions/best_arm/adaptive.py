"""Standings of any arms at all, by adaptive quadrature.

The real line is cut at every atom, and at each end of every density. Within a window between two
cuts the atoms add a constant to each cdf, and the densities are smooth on the window's own line.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import Continuous
from raiffa.distributions.contrasts.arithmetic import itemised
from raiffa.distributions.contrasts.common_support import Operand, Point, View, Window, usable
from raiffa.errors import AccuracyError
from raiffa.numerics import quadrature
from raiffa.numerics.special import log1mexp, logsumexp

_ARMS_PER_CHUNK = 1024
_MOST_HINTS = 24
_TOLERANCE = 1e-9


def prob_best(stacks: Sequence[Any]) -> Array:
    """The chance that each arm is the highest. Arms that tie share the win equally."""

    def chances(line: _Line, _: Array) -> Array:
        wins = line.wins_at_cuts()
        for windows in line.windows():
            wins[:, windows.cuts] += windows.wins()
        return line.totals(wins)

    best = _in_chunks(stacks, chances)
    if not (abs(best.sum(axis=0) - 1) < _TOLERANCE).all():
        raise AccuracyError("the chances of being best do not add up to one: an arm is too rough")
    return best


def expected_loss(stacks: Sequence[Any], arms: Array) -> Array:
    """The expected loss of one arm in each segment, given that it is finite."""

    def losses(line: _Line, segments: Array) -> Array:
        loss = np.zeros((1, len(line.values)))
        for windows in line.windows(everywhere=True):
            loss[0, windows.cuts] = windows.loss(arms[segments][line.segments[windows.cuts]])
        return line.totals(loss)

    return _in_chunks(stacks, losses).ravel()


def _in_chunks(stacks: Sequence[Any], work: Callable[["_Line", Array], Array]) -> Array:
    """The results of `work` for some segments at a time, joined along the last axis."""
    arms, (size, *_) = zip(*(law.batch_shape for law in stacks), strict=True)
    step = max(1, _ARMS_PER_CHUNK // sum(arms))
    parts = np.split(np.arange(size), range(step, size, step))
    results = [work(_Line([law[:, part] for law in stacks]), part) for part in parts]
    return np.concatenate(results, axis=-1)


class _Arms(NamedTuple):
    """A stack of arms as atoms, along a last axis, and a density that has the rest of the mass."""

    values: Array
    masses: Array
    slab: Any
    weight: Array

    @classmethod
    def of(cls, law: Any) -> "_Arms":
        shape = law.batch_shape
        if isinstance(law, Continuous):
            values, masses, slab, weight = np.empty((*shape, 0)), np.empty((*shape, 0)), law, 1.0
        else:
            mixture = itemised(law)
            (values, masses), (slab, weight) = mixture.spikes(), mixture.slab()
        operand = None if slab is None else Operand.of(slab, shape)
        return cls(values, masses, operand, np.broadcast_to(weight, shape))

    def cuts(self) -> tuple[Array, Array]:
        """Its atoms, the ends of its density and −inf, with the mass at each."""
        ends = [] if self.slab is None else self.slab.law.support()
        extra = np.stack([*ends, np.full(self.weight.shape, -inf)], axis=-1)
        return np.dstack([self.values, extra]), np.dstack([self.masses, np.zeros(extra.shape)])

    def slab_cdf(self, x: Array, segments: Array) -> Array:
        """The mass that its density has below each x."""
        cdf = 0.0 if self.slab is None else self.slab.law[:, segments].cdf(x)
        return np.asarray(self.weight[:, segments] * cdf)


class _Line:
    """The distinct cuts of each segment, in order, and each arm's atoms at and above them."""

    def __init__(self, stacks: Sequence[Any]) -> None:
        self.stacks = [_Arms.of(law) for law in stacks]
        self.floor = np.concatenate([law.support()[0] for law in stacks]).max(axis=0)
        entries, count = [], 0
        for values, masses in (stack.cuts() for stack in self.stacks):
            arms, segments, _ = np.indices(values.shape).reshape(3, -1)
            entries.append((arms + count, segments, values.ravel(), masses.ravel()))
            count += len(values)
        arms, segments, values, masses = map(np.concatenate, zip(*entries, strict=True))
        # Complex numbers sort by their real part, and then by their imaginary part.
        keys = segments.astype(complex)
        keys.imag = values
        cuts, places = np.unique(keys, return_inverse=True)
        self.segments, self.values = cuts.real.astype(int), cuts.imag
        self.atoms = np.zeros((count, len(self.values)))
        np.add.at(self.atoms, (arms, places), masses)
        last = np.searchsorted(self.segments, self.segments, side="right") - 1
        running = self.atoms.cumsum(axis=1)
        self.above = running[:, last] - running
        self.below = running - running[:, np.searchsorted(self.segments, self.segments)]
        self.tops = np.where(last == np.arange(len(last)), inf, np.roll(self.values, -1))

    def totals(self, values: Array) -> Array:
        """The sum over each segment's cuts."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.segments, prepend=-1)), axis=1)

    def wins_at_cuts(self) -> Array:
        """An arm that ties with m others wins 1 / (m + 1) = ∫ uᵐ du of the time."""
        wins = np.zeros(self.atoms.shape)
        if self.atoms.any():
            slabs = [stack.slab_cdf(self.values, self.segments) for stack in self.stacks]
            below = np.maximum(self.below - self.atoms, 0) + np.concatenate(slabs)
            nodes, weights = np.polynomial.legendre.leggauss(len(wins) // 2 + 1)
            for u, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
                wins += weight * self.atoms * np.exp(_of_others(np.log(below + u * self.atoms)))
        return wins

    def windows(self, everywhere: bool = False) -> list["_Windows"]:
        """The windows by kind: those in which the highest arm may lie, or else all."""
        used = (self.values < self.tops) & (everywhere | (self.tops > self.floor[self.segments]))
        kinds = 2 * np.isinf(self.values) + np.isinf(self.tops)
        return [_Windows(self, np.flatnonzero(used & (kinds == k))) for k in np.unique(kinds[used])]


class _Windows:
    """The windows that start at some of the cuts, all bounded on the same sides."""

    def __init__(self, line: _Line, cuts: Array) -> None:
        self.cuts, segments = cuts, line.segments[cuts]
        lower, upper = line.values[cuts], line.tops[cuts]
        self._window, self._widths = Window(lower, upper), upper - lower
        self._views, above, below = [], line.above[:, cuts], line.below[:, cuts]
        self._weights = np.concatenate([stack.weight[:, segments] for stack in line.stacks])
        hints, stop = [np.full((2, 1, len(cuts)), np.nan)], 0
        for stack in line.stacks:
            arms = slice(stop, stop := stop + len(stack.weight))
            if stack.slab is not None:
                slab = stack.slab[:, segments]
                least, most = slab.law.support()
                view = View.of(slab, lower - least, most - upper)
                above[arms] += self._weights[arms] * (least >= upper)
                below[arms] += self._weights[arms] * (most <= lower)
                self._weights[arms] *= (least < upper) & (most > lower)
                self._views.append((arms, view))
                hints.append(np.reshape(view.hints(self._window), (2, -1, len(cuts))))
        self._log_above, self._log_below = np.log(above), np.log(below)
        centres, scales = np.hstack(hints)
        # Where the highest arms are resolved, a lower one shows as a jump in their integrand.
        highest = np.argsort(-centres, axis=0)[: min(_MOST_HINTS, max(1, len(centres) - 1))]
        self._hints = usable(*(np.take_along_axis(h, highest, 0) for h in (centres, scales)))

    def wins(self) -> Array:
        """The chance that each arm is the highest and lies in each window."""

        def log_wins(s: Array, rows: Array) -> Array:
            point = self._window[rows].point(s)
            log_cdfs = self._log_tails(point, rows, upper=False)
            return self._each(View.log_density, point, rows) + _of_others(log_cdfs)

        def log_density(s: Array, rows: Array) -> Array:
            return logsumexp(log_wins(s, rows), axis=0)

        wins = np.zeros((len(self.cuts), len(self._weights)))
        if self._weights.any():
            rows, s, steps = quadrature.adaptive_nodes(
                log_density, *self._hints, tolerance=_TOLERANCE, negligible=-40.0
            )
            np.add.at(wins, rows, np.vecdot(np.exp(log_wins(s, rows[:, None])), steps).T)
        return wins.T

    def loss(self, arms: Array) -> Array:
        """∫ P(the window's arm ≤ x < another) dx over each window."""

        def log_chance(point: Point, rows: Array) -> Array:
            own = arms[rows] == np.arange(len(self._weights))[:, None, None]
            below, above = (self._log_tails(point, rows, upper) for upper in (False, True))
            any_above = logsumexp(np.where(own, -inf, above), axis=0)
            none_above = np.where(own, 0.0, below).sum(axis=0)
            rivals = np.where(any_above < -30, any_above, log1mexp(np.minimum(none_above, 0.0)))
            return np.asarray(np.where(own, below, 0.0).sum(axis=0) + rivals)

        def integrand(s: Array, rows: Array) -> Array:
            point = self._window[rows].point(s)
            logs = log_chance(point, rows)
            return np.where(logs > -inf, logs + point.log_slope, -inf)

        if not self._views:
            rows = np.arange(len(self.cuts))[:, None]
            chance = np.exp(log_chance(self._window[rows].point(0.0 * rows), rows))[:, 0]
            return np.where(chance > 0, chance * self._widths, 0.0)
        return np.asarray(
            np.exp(
                quadrature.log_integrate(integrand, *self._hints, tolerance=1e-8, negligible=-660.0)
            )
        )

    def _each(self, formula: Callable[[View, Point], Array], point: Point, rows: Array) -> Array:
        """For each arm, the log of its density's weight in the window, plus `formula`."""
        weights = self._weights[:, rows]
        logs = np.zeros((len(weights), *np.shape(point.x)))
        for arms, view in self._views:
            logs[arms] = formula(view[:, rows], point)
        return np.where(weights > 0, np.log(weights) + logs, -inf)

    def _log_tails(self, point: Point, rows: Array, upper: bool) -> Array:
        logs = self._each(lambda view, point: view.log_tail(point, upper), point, rows)
        fixed = (self._log_above if upper else self._log_below)[:, rows]
        return np.logaddexp(logs, fixed) if (fixed > -inf).any() else logs


def _of_others(logs: Array) -> Array:
    """For each arm, the sum of the other arms' logs."""
    logs = np.maximum(logs, -800.0)
    return np.asarray(logs.sum(axis=0) - logs)
