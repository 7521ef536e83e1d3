"""The law of a mean score, Σ c p, whose shares p are Dirichlet."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape, in_chunks
from raiffa.distributions.core.inversion import QuantileSearch, invert_cdf
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Chain, Expit, Transform
from raiffa.distributions.families.beta import Beta
from raiffa.distributions.integrated.numerical import NumericalDistribution
from raiffa.distributions.joint.dirichlet import Dirichlet, log_gammas
from raiffa.errors import AccuracyError, InputError
from raiffa.numerics import contour
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import log1mexp, logsumexp

# Beyond this logit, the tails are exponential to the last digit.
_FARTHEST = 120.0


@quiet
def mean_score(shares: Dirichlet, scores: Array) -> Any:
    """The law of Σ scores × shares.

    >>> round(mean_score(rf.Dirichlet([1, 1, 1]), np.array([1, 2, 3])).cdf(1.5), 9)
    0.125
    """
    (alpha,), least, span = shares.parts, float(scores.min()), float(np.ptp(scores))
    if not 0 < span < inf:
        raise InputError(f"the scores must be finite and not all equal, unlike {scores.tolist()}")
    if len(scores) == 2:
        return shares.marginal(int(scores.argmax())) * span + least
    line = _LogitScore(alpha, (scores - least) / span)
    mean, var = line.moments()
    back = Chain(Expit(), Affine(span, least))
    return _MeanScore(line, back, least + span * mean, span * span * var, alpha.all(axis=-1) * 1.0)


class _MeanScore(TransformedContinuous):
    __slots__ = ()
    _names = ("line", "back", "mean", "var", "proper")

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return self._values[0], self._values[1]

    def _proper(self) -> Flags:
        return self._values[4] > 0

    def _to_unconstrained(self, back: Transform) -> Any:
        return self._values[0]

    def _mean(self) -> Floats:
        return self._values[2]

    def _var(self) -> Floats:
        return self._values[3]

    def __repr__(self) -> str:
        return "MeanScore(<the scores, averaged over Dirichlet shares>)"


class _LogitScore(NumericalDistribution):
    """The logit of Σ u p, for scores u from 0 to 1.

    With p = G / Σ G for independent gammas, it exceeds logit(t) just when Σ (u − t) G > 0.
    """

    __slots__ = ()
    _names = ("alpha", "scores")

    def _own_axes(self) -> tuple[int, ...]:
        return 1, 1

    @property
    def _alpha(self) -> Array:
        alpha: Array = self._values[0]
        return alpha

    @property
    def _scores(self) -> Array:
        scores: Array = self._values[1]
        return scores

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance of Σ u p."""
        alpha, u, total = self._alpha, self._scores, self._alpha.sum(axis=-1)
        mean = np.vecdot(alpha, u) / total
        return mean, (alpha * (u - mean[..., None]) ** 2).sum(axis=-1) / total / (total + 1)

    def _rates(self) -> tuple[Floats, Floats]:
        return np.vecdot(self._alpha, self._scores > 0), np.vecdot(self._alpha, self._scores < 1)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        left, right = self._rates()
        return Tail(rate=left), Tail(rate=right)

    def _terms(self, z: Array) -> tuple[Array, Array, Array]:
        """The shapes, u − t at z or at the farthest logit, and the fall in log from there to z."""
        u, (left, right) = self._scores.T, self._rates()
        near = np.clip(np.nan_to_num(z), -_FARTHEST, _FARTHEST)
        gaps = u * expit(-near) - (1 - u) * expit(near)
        fall = np.where(z > 0, right, left) * abs(z - near)
        return self._alpha.T, gaps, fall

    @in_chunks
    def _log_density(self, z: Array) -> Array:
        def log_density(a: Array, gaps: Array) -> Floats:
            gaps = np.where(gaps == 0, 1e-17, gaps)  # The density may have a pole at a score.
            return np.log(a.sum(axis=0) - 1) + contour.log_density_at_zero(a, gaps)

        a, gaps, fall = self._terms(z)
        near = np.clip(z, -_FARTHEST, _FARTHEST)
        return np.asarray(_strong(log_density, a, gaps) + log_expit(near) + log_expit(-near) - fall)

    @in_chunks
    def _log_tails(self, z: Array) -> Array:
        a, gaps, fall = self._terms(z)
        high = (a * gaps).sum(axis=0) < 0
        outer = _strong(contour.log_positive, a, np.where(high, gaps, -gaps)) - fall
        outer = np.minimum(outer, 0.0)
        return np.asarray(np.where([high, ~high], log1mexp(outer), outer))

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._log_tails(x)[int(upper)]

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        mean, var = self.moments()
        strength = mean * (1 - mean) / var - 1
        return (
            Beta.unchecked(alpha=mean * strength, beta=(1 - mean) * strength)
            .logit()
            ._quantile(q, upper)
        )

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return invert_cdf(self, q, upper, _search)

    def _breakpoints(self) -> Array:
        """The middle, and the score of the largest share, where the density may have a kink."""
        alpha, u = np.broadcast_arrays(*self._values)
        middle = self._approximate_quantile(0.5, False)
        kink = logit(np.take_along_axis(u, alpha.argmax(axis=-1, keepdims=True), -1)[..., 0])
        return np.array([middle, np.where(np.isfinite(kink), kink, middle)])

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        logs, u = log_gammas(self._alpha, shape, rng), self._scores
        return logsumexp(logs + np.log(u)) - logsumexp(logs + np.log1p(-u))


def _search(d: _LogitScore, tail: Floats, upper: bool) -> QuantileSearch:
    spread = d._approximate_quantile(0.25, True) - d._approximate_quantile(0.25, False)
    return QuantileSearch(
        d._approximate_quantile(tail, upper), -inf, inf, 1e-7 * np.minimum(spread, 1.0)
    )


def _strong(formula: Callable[[Array, Array], Floats], a: Array, gaps: Array) -> Floats:
    """`formula(a, gaps)`, a log density or probability, which needs Σ a to be well above 1.

    A weaker Dirichlet is the mixture of its posteriors after one more observation.
    """
    logs, weak = np.empty(a.shape[1]), a.sum(axis=0) < 1.5
    if not weak.all():
        logs[~weak] = formula(a[:, ~weak], gaps[:, ~weak])
    if weak.any():
        if len(a) > 100:
            raise AccuracyError(
                "over 100 scores need a Dirichlet whose alphas add up to 1.5 or more"
            )
        a, after = a[:, weak], partial(_strong, formula, gaps=gaps[:, weak])
        each = np.array([after(a + seen[:, None]) for seen in np.eye(len(a))])
        logs[weak] = logsumexp(each + np.log(a / a.sum(axis=0)), axis=0)
    return logs
