"""The analysis under a point mass, and under a discrete prior, which is a mixture of them."""

from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Chain,
    Discrete,
    Distribution,
    Mixture,
    PointMass,
    Transform,
    TransformedDiscrete,
)
from raiffa.errors import InputError
from raiffa.inference.analysis import Analysis, require_within
from raiffa.inference.dispatch import Problem, analysis_under, register
from raiffa.kernels import Kernel
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.roots import first_integer

_MAX_POINTS = 100_000
# The log of the share of the posterior that may be cut from the tail of an unbounded prior.
_LOG_NEGLIGIBLE = -100.0


@register(PointMass)
class UnderPointMass(Analysis):
    """A point mass is its own posterior, and its evidence is the likelihood at that point."""

    __slots__ = ("_log_likelihood",)

    posterior: PointMass

    @quiet
    def __init__(self, prior: PointMass, problem: Problem) -> None:
        likelihood, kernel = problem.likelihood, problem.kernel
        require_within(likelihood, kernel, prior)
        logs = kernel.log_likelihood(np.asarray(prior.mean()))
        # At an end of its range, a kernel may give inf − inf for data that are impossible there.
        self._log_likelihood = np.where(np.isnan(logs), -inf, logs)
        super().__init__(likelihood, kernel, prior, prior.broadcast_to(np.shape(logs)))

    def log_evidence(self, log_base: Floats) -> Floats:
        return log_base + self._log_likelihood

    @quiet
    def predictive(self, **companions: Floats) -> Distribution:
        theta = np.asarray(self.posterior.mean())[()]
        return self.likelihood.sampling(theta, *self.kernel.history, **companions)


@register(Discrete)
@quiet
def _as_point_masses(prior: Discrete, problem: Problem) -> Analysis:
    """A prior on whole numbers, or on a transform of them, is the mixture of its values."""
    require_within(problem.likelihood, problem.kernel, prior)
    counts, transform = prior.parts if isinstance(prior, TransformedDiscrete) else (prior, Chain())
    least, most = np.min(counts.support()[0]), np.max(counts.support()[1])
    if least > -inf and most - least >= _MAX_POINTS and not prior.batch_shape:
        most = _truncation_point(counts, transform, problem.kernel, least + _MAX_POINTS)
    if most - least >= _MAX_POINTS:
        raise InputError(
            f"a discrete prior must have its mass on at most {_MAX_POINTS:,} values, unlike "
            f"{prior!r}: give a continuous prior"
        )
    points = np.arange(least, most + 1)
    values = (transform[..., None] if transform.batch_shape else transform)(points)
    # 3 × (1 / 10) is not the double 0.3, at which a user will ask for the probability.
    rounded = np.round(values, 12)
    values = np.where(np.abs(rounded - values) < 5e-16 * np.abs(values), rounded, values)
    log_weights = np.asarray(counts[..., None].logpmf(points))
    return analysis_under(Mixture.stacked([PointMass(values)], log_weights), problem)


def _truncation_point(
    counts: Discrete, transform: Transform, kernel: Kernel, most: float
) -> Floats:
    """The count beyond which every group's posterior is negligible, or else `most`.

    The kernel decreases past its maximum, so the posterior mass beyond a count k is at most the
    prior's mass there times the kernel at k.
    """
    estimates = np.nan_to_num(transform.inverse(np.asarray(kernel.maximum())), posinf=0.0)
    start = np.clip(np.ceil(np.max(estimates)), counts.median() + 1, most)
    threshold = counts.logpmf(start) + kernel.log_likelihood(transform(start)) + _LOG_NEGLIGIBLE

    def is_negligible(k: Array) -> Array:
        log_bound = counts.logsf(k) + kernel.log_likelihood(transform(k))
        return np.full(np.shape(k), np.all(log_bound < threshold))

    return first_integer(is_negligible, start, start, most)
