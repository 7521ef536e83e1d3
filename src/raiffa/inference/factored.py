"""The analysis of a hurdle model, whose likelihood is a product of two factors."""

from raiffa._typing import Floats
from raiffa.distributions import Distribution, Flat, Pair, Scalar
from raiffa.errors import InputError
from raiffa.inference.analysis import Analysis
from raiffa.inference.dispatch import Problem, independently, is_pooled, register
from raiffa.kernels import ProductKernel
from raiffa.likelihoods import Hurdle


@register(object, Hurdle)
class Factored(Analysis):
    """Each factor has its own prior and analysis, so their posteriors are independent."""

    __slots__ = ("_factors",)

    likelihood: Hurdle

    def __init__(self, prior: object, problem: Problem) -> None:
        hurdle, kernel = problem.likelihood, problem.kernel
        assert isinstance(hurdle, Hurdle)
        assert isinstance(kernel, ProductKernel)
        nonzero_prior, positive_prior = _pair_of_priors(hurdle, prior)
        self._factors = nonzero, positive = (
            independently(hurdle.nonzero, kernel.first, nonzero_prior),
            independently(hurdle.positive, kernel.rest, positive_prior),
        )
        priors = _pair(hurdle, nonzero.prior, positive.prior)
        posteriors = _pair(hurdle, nonzero.posterior, positive.posterior)
        super().__init__(hurdle, kernel, priors, posteriors)

    def factors(self) -> tuple[Analysis, ...]:
        return self._factors

    def log_evidence(self, log_base: Floats) -> Floats:
        nonzero, positive = self._factors
        return nonzero.log_evidence(log_base) + positive.log_evidence(0.0)

    def is_impossible(self) -> bool:
        """Never: `independently` has checked each factor."""
        return False

    def predictive(self, **companions: Floats) -> Distribution:
        return self.likelihood.joined(*(factor.predictive() for factor in self._factors))


def _pair(hurdle: Hurdle, first: object, rest: object) -> Pair:
    assert isinstance(first, Scalar)
    assert isinstance(rest, Distribution)
    return Pair(first, rest, names=hurdle.parameters)


def _pair_of_priors(hurdle: Hurdle, prior: object) -> tuple[object, object]:
    """The prior of the probability of a nonzero value, and that of the other parameters."""
    if isinstance(prior, Pair):
        return prior.parts[0], prior.parts[1]
    if prior is None or isinstance(prior, Flat):
        return prior, prior
    priors = prior if isinstance(prior, tuple | list) else [prior]
    for factor, each in zip((hurdle.nonzero, hurdle.positive), priors, strict=False):
        if is_pooled(factor, each):
            raise InputError(
                f"{hurdle!r} cannot pool its groups under {each!r}. Its two parts are "
                "independent, so fit each with its own pooling prior: Bernoulli() to whether "
                f"the value is nonzero, and {hurdle.positive!r} to the nonzero values"
            )
    if len(priors) != 2:
        first, *rest = hurdle.parameters
        raise InputError(
            f"the prior for {hurdle!r} is a pair, one for {first} and one for "
            f"{' and '.join(rest)}, not {prior!r}"
        )
    if any(isinstance(each, Distribution) and each.batch_shape for each in priors):
        raise InputError("give priors that differ by group as one Pair")
    return priors[0], priors[1]
