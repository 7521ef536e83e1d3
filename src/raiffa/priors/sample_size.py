"""How many observations a prior is worth."""

from collections.abc import Callable
from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Beta,
    Continuous,
    Gamma,
    InverseGamma,
    Mixture,
    Normal,
    Scalar,
    anywhere,
    as_mixture,
    everywhere,
    flat_mixture,
    from_scipy,
)
from raiffa.errors import AccuracyError, InputError, unknown
from raiffa.inference.analysis import require_within
from raiffa.inference.inputs import no_rows
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.quadrature import integrate


class _Geometry(NamedTuple):
    """A conjugate family over y, the logit or log of θ, or θ itself on the whole line.

    Attributes:
        slopes: from y and a member's parameters, the slope of its log density, and its strength.
        log_unit: from y, the log of the curvature of the log density for each unit of strength.
        bend: from θ, the slope in y of log(dθ/dy).
        matching: the member with a given mean and sd.
    """

    slopes: Callable[..., tuple[Floats, Floats]]
    log_unit: Callable[[Floats], Floats]
    bend: Callable[[Floats], Floats]
    matching: Callable[[Floats, Floats], Any]


_GEOMETRIES: dict[Any, _Geometry] = {
    Beta: _Geometry(
        lambda y, a, b: (a * expit(-y) - b * expit(y), a + b),
        lambda y: log_expit(y) + log_expit(-y),
        lambda theta: 1 - 2 * theta,
        lambda mean, sd: Beta(mean=mean, sd=sd),
    ),
    Gamma: _Geometry(
        lambda y, shape, rate: (shape - rate * np.exp(y), rate),
        lambda y: y,
        lambda theta: 1.0,
        lambda mean, sd: Gamma(mean=mean, sd=sd),
    ),
    InverseGamma: _Geometry(
        lambda y, shape, scale: (scale * np.exp(-y) - shape, scale),
        lambda y: -y,
        lambda theta: 1.0,
        lambda mean, sd: InverseGamma(shape=2 + (mean / sd) ** 2, scale=mean + mean**3 / sd**2),
    ),
    Normal: _Geometry(
        lambda y, mean, sd: ((mean - y) / sd**2, sd**-2.0),
        lambda y: 0.0,
        lambda theta: 0.0,
        lambda mean, sd: Normal(mean=mean, sd=sd),
    ),
}


@quiet
def effective_sample_size(
    prior: Any, likelihood: Likelihood, method: Literal["elir", "moment", "morita"] = "elir"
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
    methods = {"elir": _Worth.elir, "moment": _Worth.moment, "morita": _Worth.morita}
    if method not in methods:
        raise InputError(unknown("method", method, methods))
    if not isinstance(likelihood, Likelihood):
        raise InputError(f"give a likelihood, such as lk.Bernoulli(), not {likelihood!r}")
    worth, prior = _Worth(likelihood), from_scipy(prior)
    if not isinstance(prior, Scalar):
        raise InputError(f"an effective sample size needs a prior on one number, not {prior!r}")
    prior.require_proper()
    require_within(likelihood, worth.kernel, prior)
    size = methods[method](worth, prior)
    if not everywhere(size >= 0):
        raise _undefined(
            prior, "its log density has a kink, or curves upwards, where this method looks"
        )
    return size if np.ndim(size) else float(size)


class _Worth:
    """The three methods, for one likelihood."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.kernel = likelihood, likelihood.kernel(no_rows(likelihood))
        if self.kernel.family not in _GEOMETRIES:
            raise InputError(
                "an effective sample size needs a likelihood whose conjugate prior is a Beta, "
                f"Gamma, InverseGamma or Normal, unlike {likelihood!r}"
            )
        self.geometry = _GEOMETRIES[self.kernel.family]
        self.back = self.geometry.matching(0.5, 0.1).unconstrained()[1]

    def elir(self, prior: Any) -> Floats:
        """The expected ratio in y, less the worth of one event if y is not the natural parameter.

        That is where each observation brings a fixed number of events, so that `_per_strength` is
        linear in θ or 1 / θ, and its slope is that worth.
        """
        theta = np.array([0.25, 0.5])
        rise = np.ptp(self._per_strength(self.back.inverse(theta)))
        event = rise / np.ptp(1 / theta if self.kernel.family is InverseGamma else theta)
        size = self._expected_ratio(prior)
        return np.where(abs(size - event) < 1e-8 * event, 0.0, size - event)

    def _expected_ratio(self, prior: Any) -> Floats:
        mixture = self._smooth(prior)
        members, line = mixture.flattened(), mixture.unconstrained()[0]

        def weighted(y: Array, rows: Array) -> Floats:
            return self._ratio(members[rows], y, _log_densities(members[rows], y))

        # Where the information dies away exponentially in y, a tail like a power of y diverges.
        for tail, end in zip(line._tail_decay(), (-inf, inf), strict=True):
            if self.geometry.log_unit(end) == -inf and anywhere(tail.order < inf):
                raise _undefined(prior, "its tails are so heavy that the expected ratio diverges")
        centres = line.per_component(lambda d: d.median())
        scales = line.per_component(lambda d: d.isf(0.25) - d.ppf(0.25))
        try:
            return integrate(weighted, centres, scales, tolerance=1e-8)
        except AccuracyError:
            raise _undefined(
                prior,
                "its density has a kink, or the expected ratio diverges, as it does where two "
                "components have different shapes of 1 or less at the same end",
            ) from None

    def moment(self, prior: Any) -> Floats:
        sd = prior.std()
        if not everywhere((sd > 0) & (sd < inf)):
            raise InputError(
                f"the moment method needs a positive, finite variance, unlike {prior!r}'s"
            )
        return self._expected_ratio(self.geometry.matching(prior.mean(), sd))

    def morita(self, prior: Any) -> Floats:
        mixture, mean = self._smooth(prior), np.asarray(prior.mean())
        if not np.isfinite(mean).all():
            raise InputError(f"Morita's method needs a finite mean, unlike {prior!r}'s")
        y = self.back.inverse(mean)
        log_shares = log_softmax(_log_densities(mixture, y), axis=-1)
        return self._ratio(mixture, y, log_shares, self.geometry.bend(mean))

    def _ratio(self, mixture: Any, y: Array, logs: Array, bend: Floats = 0.0) -> Floats:
        """Σ exp(logs) × curvature / information at y, where `logs` are ∝ the components' densities.

        A mixture's curvature is the mean of its components', less the variance of their slopes.
        `bend` turns a curvature in y into one in θ.
        """
        slopes, strengths = (
            mixture.per_component(lambda d, y, k=k: self._slopes(d, y)[k], y) for k in (0, 1)
        )
        counts = logs > -inf
        # Slopes are taken from the densest component's, so that equal ones differ by exactly 0.
        densest = np.take_along_axis(slopes, logs.argmax(axis=-1, keepdims=True), -1)
        slopes -= densest
        slope = np.sum(softmax(logs, axis=-1) * slopes, axis=-1, where=counts, keepdims=True)
        per_unit = logs - np.expand_dims(self.geometry.log_unit(y), -1)
        terms = np.exp(logs) * strengths - np.exp(per_unit + 2 * np.log(abs(slopes - slope)))
        if np.any(bend):
            terms += np.exp(per_unit) * (densest + slope) * np.expand_dims(bend, -1)
        return terms.sum(axis=-1, where=counts) * self._per_strength(y)

    def _per_strength(self, y: Array) -> Floats:
        """The observations that one unit of strength is worth at y, which is steady at the ends."""
        lower, upper = self.back(-inf), self.back(inf)
        theta = np.clip(self.back(y), max(lower + 1e-100, -1e100), min(upper * (1 - 1e-15), 1e100))
        y = self.back.inverse(theta)
        unit = np.exp(self.geometry.log_unit(y) - 2 * self.back.log_jacobian(y))
        return unit / self.likelihood.fisher_information(theta)

    def _slopes(self, law: Any, y: Array) -> tuple[Floats, Floats]:
        """The slope of a component's log density in y, and its strength there."""
        if (member := self.kernel.conjugate(law)) is not None:
            return self.geometry.slopes(y, *member.parts)
        line = law.unconstrained()[0]
        step = 0.01 * np.minimum(line.isf(0.25) - line.ppf(0.25), inf if line is law else 1.0)
        logs = np.stack([line.logpdf(y + k * step) for k in (-2, -1, 0, 1, 2)], axis=-1)
        logs = np.where(np.isfinite(logs).all(axis=-1, keepdims=True), logs - logs[..., 2:3], 0.0)
        slope, curvature = logs @ [1, -8, 0, 8, -1] / 12, logs @ [1, -16, 30, -16, 1] / 12
        kinked = abs(logs @ [1, -4, 6, -4, 1]) > 1e-5 + 1e-3 * abs(slope)
        curvature = np.where(kinked, np.nan, curvature)
        return slope / step, curvature / step**2 * np.exp(
            -np.maximum(self.geometry.log_unit(y), -600)
        )

    def _smooth(self, prior: Any) -> Any:
        """`prior` as a mixture of densities that each span the parameter's range."""
        mixture = as_mixture(prior).pruned()
        while any(isinstance(law, Mixture) for law in mixture.stacks):
            mixture = flat_mixture(mixture.components, mixture.weights).pruned()
        for law in mixture.stacks:
            ends = np.stack(law.support(), axis=-1)
            if not (isinstance(law, Continuous) and (ends == self.kernel.support).all()):
                raise _undefined(
                    prior, "it needs a smooth density over the parameter's whole range"
                )
        return mixture


def _log_densities(mixture: Any, y: Array) -> Floats:
    """Each component's log density at y, with its weight, along a last axis."""
    return (
        mixture.per_component(lambda d, y: d.unconstrained()[0].logpdf(y), y) + mixture.log_weights
    )


def _undefined(prior: Any, reason: str) -> InputError:
    return InputError(
        f'the effective sample size of {prior!r} is undefined: {reason}. Try method="moment"'
    )
