"""The analysis under a mixture of priors."""

from math import inf

import numpy as np

from raiffa._typing import Floats
from raiffa.distributions import Distribution, Mixture, common_shape
from raiffa.errors import ImproperError
from raiffa.inference.analysis import Analysis
from raiffa.inference.dispatch import Problem, analysis_under, register
from raiffa.inference.pseudo_observations import with_natural_conjugates
from raiffa.numerics.elementwise import anywhere, quiet, repeated
from raiffa.numerics.special import logsumexp


@register(Mixture)
class Mixed(Analysis):
    """Each component is updated on its own, and its weight is multiplied by its evidence."""

    __slots__ = ("_log_weights", "_stacks")

    prior: Mixture
    posterior: Mixture

    @quiet
    def __init__(self, prior: Mixture, problem: Problem) -> None:
        prior = with_natural_conjugates(prior, problem)
        # A stack holds its components along a last axis, against which the groups broadcast.
        per_component = problem._replace(kernel=problem.kernel[..., None])
        self._stacks = [analysis_under(stack, per_component) for stack in prior.stacks]
        evidence = [np.asarray(stack.log_evidence(0.0)) for stack in self._stacks]
        if any(anywhere(each == inf) for each in evidence):
            raise ImproperError(
                f"these data make the posterior improper under a component of {prior!r}: "
                "its density grows too fast at an end of its range. More varied data would mend it"
            )
        shape = common_shape(each.shape[:-1] for each in evidence)
        evidence = [repeated(each, shape + each.shape[-1:]) for each in evidence]
        self._log_weights = prior.log_weights + np.concatenate(evidence, axis=-1)
        posterior = Mixture.stacked([stack.posterior for stack in self._stacks], self._log_weights)
        super().__init__(problem.likelihood, problem.kernel, prior, posterior)

    def log_evidence(self, log_base: Floats) -> Floats:
        return log_base + logsumexp(self._log_weights)

    def is_impossible(self) -> bool:
        ruled_out = self._log_weights == -inf
        return anywhere(ruled_out) and anywhere(ruled_out.all(axis=-1))

    def predictive(self, **companions: Floats) -> Distribution:
        per_component = {
            role: np.expand_dims(value, -1) if np.ndim(value) else value
            for role, value in companions.items()
        }
        stacks = [stack.predictive(**per_component) for stack in self._stacks]
        return self.likelihood.mixture_predictive(self.posterior.with_stacks(stacks))
