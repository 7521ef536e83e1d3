"""How any prior but the conjugate one meets the statistics: one component at a time."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions import (
    Chain,
    Continuous,
    Discrete,
    Flat,
    Gamma,
    InverseGamma,
    Mixture,
    PointMass,
    Scalar,
    Transform,
    TransformedDiscrete,
    anywhere,
    everywhere,
    from_scipy,
)
from raiffa.errors import DataError, ImproperError, InputError
from raiffa.inference.analysis import Analysis, Conjugate
from raiffa.inference.nonconjugate import Nonconjugate, require_within
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.roots import first_integer
from raiffa.numerics.special import logsumexp

_MOST_POINTS = 100_000
_NEGLIGIBLE_LOG = -100.0


@quiet
def analyse_any(likelihood: Likelihood, kernel: Kernel, prior: Any) -> Analysis:
    """The analysis under a mixture, any scalar distribution (SciPy's too), or `{scale: prior}`."""
    names_scale = isinstance(prior, Mapping)
    law = _on_own_scale(likelihood, prior) if names_scale else from_scipy(prior)
    if law is not prior and isinstance(law, Scalar) and law.batch_shape:
        raise InputError("a batch of priors must be one of raiffa's own, on the parameter itself")

    def analyse(kernel: Kernel, law: Any) -> Analysis:
        if (member := kernel.conjugate(law)) is not None:
            return Conjugate(likelihood, kernel, member, kernel.update(member))
        if isinstance(law, PointMass):
            return Certain(likelihood, kernel, law)
        if isinstance(law, Mixture):
            return Mixed(likelihood, kernel, law, analyse)
        if isinstance(law, Discrete):
            require_within(likelihood, kernel, law)
            return Mixed(likelihood, kernel, _as_point_masses(law, kernel), analyse)
        if not isinstance(law, Continuous):
            raise InputError(f"{prior!r} is not a prior for {likelihood!r}")
        if likelihood.rescalings() and kernel.support and not names_scale:
            scales = [*likelihood.rescalings(), *likelihood.parameters]
            raise InputError(
                f"say which of {scales} this prior is on, as in prior={{{scales[0]!r}: {prior!r}}}"
            )
        return Nonconjugate(likelihood, kernel, law)

    analysis = analyse(kernel, law)
    if not isinstance(analysis, Conjugate) and anywhere(analysis.log_evidence(0.0) == -inf):
        raise DataError(f"these data are impossible under the prior {prior!r}")
    return analysis


class Mixed(Analysis):
    """Each component is updated on its own, and its weight is multiplied by its evidence."""

    __slots__ = ("_log_evidence", "_stacks")

    def __init__(
        self,
        likelihood: Likelihood,
        kernel: Kernel,
        prior: Mixture,
        analyse: Callable[[Kernel, Any], Analysis],
    ) -> None:
        self._stacks = [analyse(kernel[..., None], law) for law in prior.stacks]
        evidence = [part.log_evidence(0.0) for part in self._stacks]
        if any(anywhere(each == inf) for each in evidence):
            raise ImproperError(
                f"these data make the posterior improper under a component of {prior!r}: "
                "it piles up at an end of its range, which more varied data would prevent"
            )
        shape = np.broadcast_shapes(*(each.shape[:-1] for each in evidence))
        evidence = [np.broadcast_to(each, shape + each.shape[-1:]) for each in evidence]
        logs = prior.log_weights + np.concatenate(evidence, axis=-1)
        self._log_evidence = logsumexp(logs)
        posterior = Mixture.stacked([part.posterior for part in self._stacks], logs)
        super().__init__(likelihood, kernel, prior, posterior)

    def log_evidence(self, log_base: Floats) -> Floats:
        return log_base + self._log_evidence

    def predictive(self, **companions: Any) -> Any:
        beside = {
            role: np.expand_dims(v, -1) if np.ndim(v) else v for role, v in companions.items()
        }
        stacks = [part.predictive(**beside) for part in self._stacks]
        return self.likelihood.blended(self.posterior.with_stacks(stacks))


class Certain(Analysis):
    """A point mass, which no data can move."""

    __slots__ = ("_log_likelihood",)

    def __init__(self, likelihood: Likelihood, kernel: Kernel, prior: PointMass) -> None:
        require_within(likelihood, kernel, prior)
        logs = kernel.log_likelihood(np.asarray(prior.mean()))
        # At an end of its range, a kernel may give inf − inf for data that are impossible there.
        self._log_likelihood = np.where(np.isnan(logs), -inf, logs)
        super().__init__(likelihood, kernel, prior, prior.broadcast_to(np.shape(logs)))

    def log_evidence(self, log_base: Floats) -> Floats:
        return log_base + self._log_likelihood

    @quiet
    def predictive(self, **companions: Any) -> Any:
        theta = np.asarray(self.posterior.mean())[()]
        return self.likelihood.sampling(theta, *self.kernel.history, **companions)


def _as_point_masses(prior: Discrete, kernel: Kernel) -> Any:
    """A prior on whole numbers, or on a function of them, as the mixture of its values."""
    count, step = prior.parts if isinstance(prior, TransformedDiscrete) else (prior, Chain())
    least, most = np.min(count.support()[0]), np.max(count.support()[1])
    if least > -inf and most - least >= _MOST_POINTS and not prior.batch_shape:
        most = _last_that_matters(count, step, kernel, least + _MOST_POINTS)
    if most - least >= _MOST_POINTS:
        raise InputError(
            f"a discrete prior must have its mass on at most {_MOST_POINTS:,} values, unlike "
            f"{prior!r}: give a continuous prior"
        )
    points = np.arange(least, most + 1)
    values = (step[..., None] if step.batch_shape else step)(points)
    # 3 × (1 / 10) is not 0.3, which is where a user will look.
    short = values.round(12)
    values = np.where(abs(short - values) < 5e-16 * abs(values), short, values)
    logs = count[..., None].logpmf(points)
    return Mixture.stacked([PointMass(values)], logs)


def _last_that_matters(count: Discrete, step: Transform, kernel: Kernel, most: float) -> Floats:
    """The count beyond which every posterior is negligible, or else `most`.

    Past its estimate a kernel falls, so its value and the prior's tail bound the posterior's.
    """
    estimates = np.nan_to_num(step.inverse(kernel.maximum()), posinf=0.0)
    start = np.clip(np.ceil(np.max(estimates)), count.median() + 1, most)
    bound = count.logpmf(start) + kernel.log_likelihood(step(start)) + _NEGLIGIBLE_LOG

    def is_past(k: Floats) -> Floats:
        return np.all(count.logsf(k) + kernel.log_likelihood(step(k)) < bound) & (k == k)

    return first_integer(is_past, start, start, most)


def _on_own_scale(likelihood: Likelihood, named: Mapping[str, Any]) -> Any:
    """`{scale: prior}` as a prior on the parameter, of which that scale is a power."""
    if len(likelihood.parameters) > 1 or len(named) != 1:
        raise InputError(
            "a prior that names its scale has one entry, and goes with a likelihood of one "
            f"parameter: {likelihood!r} learns {list(likelihood.parameters)}"
        )
    ((scale, prior),) = named.items()
    prior, rescalings = from_scipy(prior), likelihood.rescalings()
    if scale in likelihood.parameters:
        return prior
    if scale not in rescalings:
        return likelihood.prior_on(scale, prior)
    power = rescalings[scale][1]
    # The improper densities x^(a − 1) stay power laws, and so are conjugate on any scale.
    match prior:
        case Flat():
            return InverseGamma(shape=-power, scale=0)
        case Gamma(parts=(a, 0)):
            return InverseGamma(shape=-power * a, scale=0)
        case InverseGamma(parts=(a, 0)):
            return InverseGamma(shape=power * a, scale=0)
        case Scalar() if everywhere(prior.support()[0] >= 0):
            return prior ** (1 / power)
    raise InputError(
        f"a prior on the {scale} is a distribution of positive numbers, unlike {prior!r}"
    )
