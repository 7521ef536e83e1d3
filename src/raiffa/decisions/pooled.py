"""The numbers of a comparison for pooled groups, averaged over what they share.

Given a node of the pool's quadrature, the groups are independent. The nodes are made finer until
two levels agree.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags
from raiffa.decisions.best_arm import TOLERANCE, BestArm, best_arm, has_finite_loss
from raiffa.decisions.best_arm.independent import Contrasts
from raiffa.distributions import Continuous, everywhere
from raiffa.distributions.contrasts.arithmetic import divide, subtract
from raiffa.distributions.contrasts.common_support import Operand
from raiffa.distributions.contrasts.contrast import Contrast
from raiffa.distributions.integrated.numerical import tabulated
from raiffa.errors import AccuracyError, InputError
from raiffa.inference.analysis import Pooled
from raiffa.numerics.probit import invert_probit, to_probit

# Neighbouring levels are so alike that they could agree by chance.
_LEVELS = range(0, 17, 2)
_MOST_NODES = 50_000
_ARMS_PER_CHUNK = 1024


class _Nodes(NamedTuple):
    """Weights of shape (nodes, segments), the error allowed at each, and the laws there."""

    weights: Array
    tolerance: Array
    laws: Any

    def of(self, segments: Array) -> "_Nodes":
        return _Nodes(*(field[:, segments] for field in self))


class _Integral(NamedTuple):
    """`refine(nodes, segments, last)` gives results, and whether they agree with the last ones.

    Results have `shape` and then an axis of segments.
    """

    shape: tuple[int, ...]
    refine: Callable[[_Nodes, Array, Array], tuple[Array, Flags]]


class Dependent(NamedTuple):
    """`quantity` takes a posterior to the law of what is compared, whose `means` are known."""

    analysis: Pooled
    quantity: Callable[[Any], Any]
    means: Array
    sign: int

    def best_arm(self, groups: Array) -> BestArm:
        finite = has_finite_loss(self.sign * self.means[groups])

        def refine(nodes: _Nodes, rows: Array, last: Array) -> tuple[Array, Flags]:
            results = self._best_arm(nodes, losses=True)
            results[1, ~finite[:, rows]] = 0.0
            best, loss = abs(results - last).max(axis=1) / self.analysis.tolerance
            return results, (best <= 1) & (loss <= results[1].max(axis=0))

        best, loss = _required(*self._settled(groups.T, _Integral((2, len(groups)), refine)))
        return BestArm(np.minimum(best, 1.0), np.where(finite, loss, inf))

    def contrasts(self, arms: Array, baselines: Array, levels: Array) -> Contrasts:
        pairs, tolerance = np.column_stack([arms, baselines]), self.analysis.tolerance

        def chance(nodes: _Nodes, _: Array, last: Array) -> tuple[Array, Flags]:
            beats = np.minimum(self._best_arm(nodes, losses=False)[0, 0], 1.0)
            return beats, abs(beats - last) <= tolerance / 4

        def quantiles(of: Callable[[Any, Any], Any], nodes: _Nodes, _: Array, last: Array) -> Any:
            laws = of(nodes.laws[..., 0], nodes.laws[..., 1])
            return _quantiles(nodes._replace(laws=laws), levels, last, tolerance)

        # A ratio of positive arms may spread over many decades, so it is sought by its log.
        positive = everywhere(self._nodes(pairs[:1], 0).laws.support()[0] >= 0)
        beats, difference, ratio = self._settled(
            pairs,
            _Integral((), chance),
            _Integral((len(levels),), partial(quantiles, subtract)),
            _Integral((len(levels),), partial(quantiles, _log_ratio if positive else divide)),
        )
        return Contrasts(
            _required(beats), _required(difference), np.exp(ratio) if positive else ratio
        )

    def _best_arm(self, nodes: _Nodes, losses: bool) -> Array:
        """The mean chances, and `losses` too, on a first axis. Then come arms and segments."""
        node, segment = nodes.weights.nonzero()
        arms = np.arange(nodes.laws.batch_shape[-1])[:, None]
        laws, tolerance = nodes.laws[node, segment, arms], nodes.tolerance[node, segment]
        found = best_arm([self.sign * laws], losses=losses, tolerance=tolerance)
        terms = np.zeros((1 + losses, len(arms), *nodes.weights.shape))
        terms[..., node, segment] = found[: len(terms)]
        return np.asarray(np.einsum("rans,ns->ras", terms, nodes.weights))

    def _settled(self, groups: Array, *integrals: _Integral) -> list[Array]:
        """Each integral for each row of `groups`, from nodes that they share: NaN if unsettled."""
        results = [np.full((*integral.shape, len(groups)), np.nan) for integral in integrals]
        pending = np.ones((len(integrals), len(groups)), dtype=bool)
        counts = np.zeros(len(groups))
        for level in _LEVELS:
            wanted = pending & (counts <= _MOST_NODES)
            left = np.flatnonzero(wanted.any(axis=0))
            step = max(1, (_ARMS_PER_CHUNK >> level) // groups.shape[1])
            for chunk in (left[start : start + step] for start in range(0, len(left), step)):
                nodes = self._nodes(groups[chunk], level)
                counts[chunk] = np.count_nonzero(nodes.weights, axis=0)
                for k, (integral, found) in enumerate(zip(integrals, results, strict=True)):
                    if (rows := chunk[wanted[k, chunk]]).size:
                        some = nodes.of(np.flatnonzero(wanted[k, chunk]))
                        found[..., rows], agreed = integral.refine(some, rows, found[..., rows])
                        pending[k, rows] = ~agreed
        return [np.where(pending[k], np.nan, found) for k, found in enumerate(results)]

    def _nodes(self, groups: Array, level: int) -> _Nodes:
        """Their laws have the shape (nodes, segments, arms)."""
        # A baseline comes in many rows, and its law may be costly to make.
        distinct, places = np.unique(groups, return_inverse=True)
        log_weights, posteriors = self.analysis.conditionals(distinct[:, None], level)
        laws = self.quantity(posteriors)
        if not isinstance(laws, Continuous):
            raise InputError("the arms share this parameter, so they cannot be compared on it")
        laws, weights = tabulated(laws), np.exp(log_weights[:, places[:, 0]])
        heaviest, segments = weights.argmax(axis=0), np.arange(len(groups))
        # A light node may be allowed a large error, unless it is wide enough to sway a loss.
        widths = Operand.of(laws, laws.batch_shape).middle()[1][:, places, 0]
        widths = np.fmin(widths.max(axis=-1), 1e300)
        sway = weights * np.clip(np.nan_to_num(widths / widths[heaviest, segments]), 1, 1e30)
        tolerance = np.maximum(self.analysis.tolerance / 10 / len(weights) / sway, TOLERANCE)
        needed = tolerance < 1
        # The needed nodes come first, and the heaviest stands in for the rest of a shorter list.
        order = np.argsort(~needed, axis=0, kind="stable")[: needed.sum(axis=0).max()]
        needed = needed[order, segments]
        order = np.where(needed, order, heaviest)
        return _Nodes(
            np.where(needed, weights[order, segments], 0.0),
            np.where(needed, np.minimum(tolerance[order, segments], 0.01), 0.01),
            laws[order[..., None], places, 0],
        )


def _log_ratio(a: Any, b: Any) -> Any:
    return divide(a, b).log()


def _average(nodes: _Nodes, x: Array) -> tuple[Array, Array]:
    """The cdf and the density of the mixture over the nodes, at x of shape (points, segments)."""
    x, laws = x[:, None], nodes.laws
    if isinstance(laws, Contrast):
        terms = laws.cdf_and_pdf(x, nodes.tolerance)
    else:
        terms = laws.cdf(x), laws.pdf(x)
    cdf, pdf = np.where(nodes.weights > 0, np.multiply(terms, nodes.weights), 0.0).sum(axis=2)
    return cdf, pdf


def _quantiles(nodes: _Nodes, levels: Array, last: Array, tolerance: float) -> tuple[Array, Flags]:
    """The mixture's quantiles, and whether the `last` ones already had the right probabilities."""
    x, misses = last, []
    if np.isnan(last).any():
        x = nodes.laws[nodes.weights.argmax(axis=0), np.arange(x.shape[1])].ppf(levels)

    def scores(points: Array, at: Array) -> tuple[Array, Array]:
        level, segment = np.unravel_index(at, x.shape)
        some, column = np.unique(segment, return_inverse=True)
        asked = np.full((len(levels), len(some)), np.nan)
        asked[level, column] = points
        cdf, pdf = (each[level, column] for each in _average(nodes.of(some), asked))
        misses.append(cdf - levels[level, 0])
        return to_probit(cdf, pdf)

    target, scale = np.broadcast_arrays(special.ndtri(levels), np.ptp(x, axis=0))
    found = invert_probit(
        scores, target.ravel(), x.flatten(), -inf, inf, scale.ravel(), last_step=1e-5
    )
    found = found.reshape(x.shape)
    # Far from 0 or at a pole, a move too small to see may change a probability by any amount.
    unseen = 1e-14 * np.maximum(abs(last), np.diff(np.sort(last, axis=0), axis=0).min(axis=0))
    near = (abs(misses[0]).reshape(x.shape) <= tolerance) | (abs(found - last) <= unseen)
    return found, (near & ~np.isnan(last)).all(axis=0)


def _required(results: Array) -> Array:
    if np.isnan(results).any():
        raise AccuracyError("the integral over what the pooled groups share did not settle")
    return results
