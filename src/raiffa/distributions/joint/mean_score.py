"""The distribution of a mean score, Σ score × share, whose shares are Dirichlet."""

from collections.abc import Callable
from math import inf

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape, in_chunks
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.inversion import QuantileSearch, invert_cdf
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Expit, Transform, from_unconstrained
from raiffa.distributions.families.beta import LogitBeta
from raiffa.distributions.integrated.numerical import NumericalDistribution
from raiffa.distributions.joint.dirichlet import Dirichlet, log_gamma_draws
from raiffa.errors import AccuracyError, InputError
from raiffa.numerics import contour
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import log1mexp, logsumexp

# Beyond this logit, the tails are exponential to the last digit.
_LARGEST_LOGIT = 120.0


@quiet
def mean_score(shares: Dirichlet, scores: Array) -> Continuous:
    """The distribution of Σ scores × shares.

    >>> round(mean_score(rf.Dirichlet([1, 1, 1]), np.array([1, 2, 3])).cdf(1.5), 9)
    0.125
    """
    least, span = float(scores.min()), float(np.ptp(scores))
    if not 0 < span < inf:
        raise InputError(f"the scores must be finite and not all equal, unlike {scores.tolist()}")
    if len(scores) == 2:
        return shares.marginal(int(scores.argmax())) * span + least
    (alpha,) = shares.parts
    logit = _LogitMeanScore(alpha, (scores - least) / span)
    mean, var = logit.score_moments()
    to_support = from_unconstrained(least, float(scores.max()))
    return _MeanScore(logit, to_support, least + span * mean, span**2 * var, alpha.min(axis=-1))


class _MeanScore(TransformedContinuous):
    """A mean score, from its logit. It keeps its moments, so that the logit may become a table."""

    __slots__ = ()
    _logit = Field[Continuous]()
    _to_support = Field[Transform]()
    _exact_mean = Field[Floats]()
    _exact_var = Field[Floats]()
    _least_alpha = Field[Floats]()

    def _proper(self) -> Flags:
        return self._least_alpha > 0

    def _to_unconstrained(self, to_support: Transform) -> Continuous:
        return self._logit

    def _mean(self) -> Floats:
        return self._exact_mean

    def _var(self) -> Floats:
        return self._exact_var

    def __repr__(self) -> str:
        return "MeanScore(<the scores, averaged over Dirichlet shares>)"


class _LogitMeanScore(NumericalDistribution):
    """The logit of Σ u p, for scores u from 0 to 1 and shares p ~ Dirichlet(alpha).

    With p = G / Σ G for independent gammas, it exceeds logit(t) just when Σ (u − t) G > 0. The
    density and the tail of that weighted sum at 0 are contour integrals.
    """

    __slots__ = ()
    _alpha = Field[Array](axes=1)
    _scores = Field[Array](axes=1)

    def score_moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance of Σ u p itself."""
        total = self._alpha.sum(axis=-1)
        mean = np.vecdot(self._alpha, self._scores) / total
        squares = (self._alpha * (self._scores - mean[..., None]) ** 2).sum(axis=-1)
        return mean, squares / total / (total + 1)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        left, right = (np.vecdot(self._alpha, self._scores != end) for end in (0, 1))
        return Tail(rate=left), Tail(rate=right)

    def _weighted_gammas(self, z: Array) -> tuple[Array, Array, Array]:
        """The gammas' shapes and their weights u − t, at z clipped to the largest logit.

        The third value is the drop in log density, and in log tail, from there on to z.
        """
        scores, (left, right) = self._scores.T, self._tail_decay()
        clipped = np.clip(np.nan_to_num(z), -_LARGEST_LOGIT, _LARGEST_LOGIT)
        weights = scores * special.expit(-clipped) - (1 - scores) * special.expit(clipped)
        return self._alpha.T, weights, np.where(z > 0, right.rate, left.rate) * abs(z - clipped)

    @in_chunks
    def _log_density(self, z: Array) -> Array:
        """By the contour integral for the density of the weighted sum of gammas at 0."""

        def of_mean_score(shapes: Array, weights: Array) -> Floats:
            weights = np.where(weights == 0, 1e-17, weights)  # There may be a pole at a score.
            return np.log(shapes.sum(axis=0) - 1) + contour.log_density_at_zero(shapes, weights)

        shapes, weights, drop = self._weighted_gammas(z)
        log_jacobian = Expit().log_jacobian(np.clip(z, -_LARGEST_LOGIT, _LARGEST_LOGIT))
        return _for_any_total(of_mean_score, shapes, weights) + log_jacobian - drop

    @in_chunks
    def _log_tails(self, z: Array) -> Array:
        """The logs of the lower and the upper tail, both from the one that lies beyond the mean."""
        shapes, weights, drop = self._weighted_gammas(z)
        above_mean = (shapes * weights).sum(axis=0) < 0
        outward = np.where(above_mean, weights, -weights)
        outer = np.minimum(_for_any_total(contour.log_positive, shapes, outward) - drop, 0.0)
        return np.where([above_mean, ~above_mean], log1mexp(outer), outer)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._log_tails(x)[int(upper)]

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        """That of the logit of the beta variable with the same mean and variance."""
        mean, var = self.score_moments()
        strength = mean * (1 - mean) / var - 1
        return LogitBeta(mean * strength, (1 - mean) * strength)._quantile(q, upper)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return invert_cdf(self, q, upper, _LogitMeanScore._search)

    def _search(self, tail: Floats, upper: bool) -> QuantileSearch:
        """Start from the approximate quantile, and stop at a step of 1e-7 of the spread."""
        spread = self._approximate_quantile(0.25, True) - self._approximate_quantile(0.25, False)
        start = self._approximate_quantile(tail, upper)
        return QuantileSearch(start, -inf, inf, 1e-7 * np.minimum(spread, 1.0))

    def _breakpoints(self) -> Array:
        """The median, and the score of the largest share, where the density may have a kink."""
        alpha, scores = np.broadcast_arrays(self._alpha, self._scores)
        median = self._approximate_quantile(0.5, False)
        largest = alpha.argmax(axis=-1, keepdims=True)
        kink = special.logit(np.take_along_axis(scores, largest, -1)[..., 0])
        return np.array([median, np.where(np.isfinite(kink), kink, median)])

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        logs, scores = log_gamma_draws(self._alpha, shape, rng), self._scores
        return logsumexp(logs + np.log(scores)) - logsumexp(logs + np.log1p(-scores))


def _for_any_total(
    formula: Callable[[Array, Array], Floats], shapes: Array, weights: Array
) -> Array:
    """`formula(shapes, weights)`, a log density or probability that needs Σ shapes well above 1.

    A Dirichlet with a smaller total is the mixture of its posteriors after one more observation.
    """
    logs, small = np.empty(shapes.shape[1]), shapes.sum(axis=0) < 1.5
    if not small.all():
        logs[~small] = formula(shapes[:, ~small], weights[:, ~small])
    if small.any():
        if len(shapes) > 100:
            raise AccuracyError(
                "over 100 scores need a Dirichlet whose alphas add up to 1.5 or more"
            )
        shapes, weights = shapes[:, small], weights[:, small]
        observations = np.eye(len(shapes))[:, :, None]
        given = np.array([_for_any_total(formula, shapes + one, weights) for one in observations])
        logs[small] = logsumexp(given + np.log(shapes / shapes.sum(axis=0)), axis=0)
    return logs
