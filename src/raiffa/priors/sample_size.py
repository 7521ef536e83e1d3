"""A prior's effective sample size: how many observations it is worth.

The methods compare the curvature of the prior's log density with one observation's Fisher
information. They work on the unconstrained scale, where the parameter θ is called y.
"""

from collections.abc import Callable
from math import inf
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Beta,
    Continuous,
    ContinuousMixture,
    Family,
    Gamma,
    InverseGamma,
    Mixture,
    NodeCompound,
    Normal,
    Scalar,
    as_mixture,
    flat_mixture,
    from_scipy,
)
from raiffa.errors import AccuracyError, InputError, unknown
from raiffa.inference.analysis import require_within
from raiffa.inference.inputs.request import no_rows
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import anywhere, everywhere, quiet
from raiffa.numerics.quadrature import integrate

_REFINEMENTS = 10


class _ConjugateFamily(NamedTuple):
    """The derivatives in y of a conjugate family's log density.

    Its curvature is a member's strength, times a function of y that the whole family shares.

    Attributes:
        score_and_strength: from y and a member's parameters, its first derivative and strength.
        log_unit_curvature: from y, the log of that shared function.
        jacobian_slope: from θ, the derivative in y of log(dθ/dy).
        with_moments: the member with a given mean and sd.
    """

    score_and_strength: Callable[..., tuple[Floats, Floats]]
    log_unit_curvature: Callable[[Floats], Floats]
    jacobian_slope: Callable[[Floats], Floats]
    with_moments: Callable[[Floats, Floats], Continuous]


_CONJUGATE_FAMILIES: dict[type | None, _ConjugateFamily] = {
    Beta: _ConjugateFamily(
        lambda y, alpha, beta: (alpha * expit(-y) - beta * expit(y), alpha + beta),
        lambda y: log_expit(y) + log_expit(-y),
        lambda theta: 1 - 2 * theta,
        lambda mean, sd: Beta(mean=mean, sd=sd),
    ),
    Gamma: _ConjugateFamily(
        lambda y, shape, rate: (shape - rate * np.exp(y), rate),
        lambda y: y,
        lambda theta: 1.0,
        lambda mean, sd: Gamma(mean=mean, sd=sd),
    ),
    InverseGamma: _ConjugateFamily(
        lambda y, shape, scale: (scale * np.exp(-y) - shape, scale),
        lambda y: -y,
        lambda theta: 1.0,
        lambda mean, sd: InverseGamma(shape=2 + (mean / sd) ** 2, scale=mean + mean**3 / sd**2),
    ),
    Normal: _ConjugateFamily(
        lambda y, mean, sd: ((mean - y) / sd**2, sd**-2.0),
        lambda y: 0.0,
        lambda theta: 0.0,
        lambda mean, sd: Normal(mean=mean, sd=sd),
    ),
}


@quiet
def effective_sample_size(
    prior: object, likelihood: Likelihood, method: Literal["elir", "moment", "morita"] = "elir"
) -> Floats:
    """The number of observations (trials, or units of exposure) that `prior` is worth.

    "elir" is the expected ratio of the prior's curvature to one observation's information, in the
    likelihood's natural parameter (Neuenschwander et al., 2020). "moment" is the worth of the
    conjugate prior with the same mean and variance. "morita" is that ratio at the prior mean,
    beyond a vague prior's (Morita et al., 2008). By each, Beta(a, b) is worth a + b trials.

    >>> prior = rf.Mixture([rf.Beta(19.2, 57.8), rf.Beta(3.5, 9.4)], weights=[0.62, 0.38])
    >>> round(effective_sample_size(prior, lk.Bernoulli()), 3)
    37.027
    """
    methods = {"elir": _Methods.elir, "moment": _Methods.moment, "morita": _Methods.morita}
    if method not in methods:
        raise InputError(unknown("method", method, methods))
    if not isinstance(likelihood, Likelihood):
        raise InputError(f"give a likelihood, such as lk.Bernoulli(), not {likelihood!r}")
    for_likelihood, prior = _Methods(likelihood), from_scipy(prior)
    if not isinstance(prior, Scalar):
        raise InputError(f"an effective sample size needs a prior on one number, not {prior!r}")
    prior.require_proper()
    require_within(likelihood, for_likelihood.kernel, prior)
    size = methods[method](for_likelihood, prior)
    if not everywhere(size >= 0):
        raise _undefined(
            prior, "its log density has a kink, or curves upwards, where this method looks"
        )
    return size if np.ndim(size) else float(size)


class _Methods:
    """The three methods, for one likelihood."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.kernel = likelihood, likelihood.kernel(no_rows(likelihood))
        if self.kernel.family not in _CONJUGATE_FAMILIES:
            raise InputError(
                "an effective sample size needs a likelihood whose conjugate prior is a Beta, "
                f"Gamma, InverseGamma or Normal, unlike {likelihood!r}"
            )
        self.family = _CONJUGATE_FAMILIES[self.kernel.family]
        self.to_support = self.family.with_moments(0.5, 0.1).unconstrained()[1]

    def elir(self, prior: Scalar) -> Floats:
        """The expected ratio in y, less the worth of one event if y is not the natural parameter.

        That is where each observation brings a fixed number of events. The observations per unit
        of strength are then linear in θ or 1 / θ, and their slope is that worth.
        """
        theta = np.array([0.25, 0.5])
        rise = np.ptp(self._observations_per_strength(self.to_support.inverse(theta)))
        event = rise / np.ptp(1 / theta if self.kernel.family is InverseGamma else theta)
        size = self._expected_ratio(prior) - event
        return np.where(np.abs(size) < 1e-8 * event, 0.0, size)

    def moment(self, prior: Scalar) -> Floats:
        """The expected ratio of the conjugate prior with the same mean and variance."""
        sd = prior.std()
        if not everywhere((sd > 0) & (sd < inf)):
            raise InputError(
                f"the moment method needs a positive, finite variance, unlike {prior!r}'s"
            )
        return self._expected_ratio(self.family.with_moments(prior.mean(), sd))

    def morita(self, prior: Scalar) -> Floats:
        """The ratio at the prior mean, with the curvature taken in θ."""
        mixture, mean = self._smooth_mixture(prior), np.asarray(prior.mean())
        if not np.isfinite(mean).all():
            raise InputError(f"Morita's method needs a finite mean, unlike {prior!r}'s")
        y = self.to_support.inverse(mean)
        log_shares = log_softmax(_weighted_log_densities(mixture, y), axis=-1)
        return self._weighted_ratio(mixture, y, log_shares, self.family.jacobian_slope(mean))

    def _expected_ratio(self, prior: Scalar) -> Floats:
        """E[curvature / information] in y, by adaptive quadrature."""
        mixture = self._smooth_mixture(prior)
        members, unconstrained = mixture.flattened(), mixture.unconstrained()[0]

        def integrand(y: Array, batch_index: Array) -> Floats:
            some = members[batch_index]
            return self._weighted_ratio(some, y, _weighted_log_densities(some, y))

        # Where the information dies away exponentially in y, a tail like a power of y diverges.
        for tail, end in zip(unconstrained._tail_decay(), (-inf, inf), strict=True):
            if self.family.log_unit_curvature(end) == -inf and anywhere(tail.order < inf):
                raise _undefined(prior, "its tails are so heavy that the expected ratio diverges")
        medians = unconstrained.per_component(lambda d: d.median())
        try:
            scales = unconstrained.per_component(_interquartile_range)
            return integrate(integrand, medians, scales, tolerance=1e-8)
        except AccuracyError:
            raise _undefined(
                prior,
                "its density has a kink, or the expected ratio diverges, as it does where two "
                "components have different shapes of 1 or less at the same end",
            ) from None

    def _weighted_ratio(
        self, mixture: ContinuousMixture, y: Floats, logs: Array, jacobian_slope: Floats = 0.0
    ) -> Floats:
        """Σ exp(logs) × curvature / information at y, where `logs` are ∝ the components' densities.

        A mixture's curvature is the mean of its components', less the variance of their scores.
        `jacobian_slope` turns a curvature in y into one in θ.
        """
        scores, strengths = np.empty((2, *logs.shape))
        for stack, span in mixture._spans():
            found = self._score_and_strength(stack, np.expand_dims(y, -1))
            scores[..., span], strengths[..., span] = found
        present = logs > -inf
        # Scores are taken from the densest component's, so that equal ones differ by exactly 0.
        densest = np.take_along_axis(scores, logs.argmax(axis=-1, keepdims=True), -1)
        scores -= densest
        mean_score = np.sum(softmax(logs, axis=-1) * scores, axis=-1, where=present, keepdims=True)
        per_unit = logs - np.expand_dims(self.family.log_unit_curvature(y), -1)
        terms = np.exp(logs) * strengths - np.exp(per_unit + 2 * np.log(abs(scores - mean_score)))
        if np.any(jacobian_slope):
            terms += np.exp(per_unit) * (densest + mean_score) * np.expand_dims(jacobian_slope, -1)
        return terms.sum(axis=-1, where=present) * self._observations_per_strength(y)

    def _observations_per_strength(self, y: Floats) -> Floats:
        """What one unit of strength is worth at y. It has a limit at each end, so θ is clipped."""
        to_support = self.to_support
        lower, upper = float(to_support(-inf)), float(to_support(inf))
        theta = np.clip(to_support(y), max(lower + 1e-100, -1e100), min(upper * (1 - 1e-15), 1e100))
        y = to_support.inverse(theta)
        curvature = np.exp(self.family.log_unit_curvature(y) - 2 * to_support.log_jacobian(y))
        return curvature / self.likelihood.fisher_information(theta)

    def _score_and_strength(self, component: Continuous, y: Array) -> tuple[Floats, Floats]:
        """The derivative of a component's log density in y, and its strength there.

        Outside the conjugate family they are five-point differences, with NaN at a kink.
        """
        if isinstance(member := self.kernel.conjugate(component), Family):
            return self.family.score_and_strength(y, *member.parts)
        d = component.unconstrained()[0]
        step = 0.01 * np.minimum(_interquartile_range(d), inf if d is component else 1.0)
        score, curvature = _five_point_differences(d, y, step)
        # A hierarchy's new group has no kink, but it has a narrow peak if its mean is well known.
        for _ in range(_REFINEMENTS if isinstance(d, NodeCompound) else 0):
            if not anywhere(is_coarse := np.isnan(curvature)):
                break
            step = np.where(is_coarse, step / 4, step)
            some = (np.broadcast_to(x, score.shape)[is_coarse] for x in (y, step))
            finer = _five_point_differences(d.broadcast_to(score.shape)[is_coarse], *some)
            score[is_coarse], curvature[is_coarse] = finer
        log_unit = np.maximum(self.family.log_unit_curvature(y), -600)
        return score, curvature * np.exp(-log_unit)

    def _smooth_mixture(self, prior: Scalar) -> ContinuousMixture:
        """`prior` as a mixture of densities that each span the parameter's range."""
        mixture: Mixture = as_mixture(prior).pruned()
        while any(isinstance(stack, Mixture) for stack in mixture.stacks):
            mixture = flat_mixture(mixture.components, mixture.weights).pruned()
        if isinstance(mixture, ContinuousMixture) and all(
            np.all(np.stack(stack.support(), axis=-1) == self.kernel.support)
            for stack in mixture.stacks
        ):
            return mixture
        raise _undefined(prior, "it needs a smooth density over the parameter's whole range")


def _five_point_differences(d: Continuous, y: Array, step: Floats) -> tuple[Array, Array]:
    """The score and the curvature at y. The curvature is NaN if the step does not resolve it."""
    logs = np.stack([d.logpdf(y + k * step) for k in (-2, -1, 0, 1, 2)], axis=-1)
    logs = np.where(np.isfinite(logs).all(axis=-1, keepdims=True), logs - logs[..., 2:3], 0.0)
    first, second = logs @ [1, -8, 0, 8, -1] / 12, logs @ [1, -16, 30, -16, 1] / 12
    has_kink = abs(logs @ [1, -4, 6, -4, 1]) > 1e-5 + 1e-3 * abs(first)
    return first / step, np.where(has_kink, np.nan, second) / step**2


def _interquartile_range(d: Continuous) -> Floats:
    """The distance between the quartiles."""
    return d.isf(0.25) - d.ppf(0.25)


def _weighted_log_densities(mixture: ContinuousMixture, y: Floats) -> Array:
    """Each component's log density at y, with its weight, along a last axis."""
    logs = mixture.per_component(lambda d, y: d.unconstrained()[0].logpdf(y), y)
    return logs + mixture.log_weights


def _undefined(prior: Scalar, reason: str) -> InputError:
    """The error for a prior that has no effective sample size by the chosen method."""
    return InputError(
        f'the effective sample size of {prior!r} is undefined: {reason}. Try method="moment"'
    )
