"""A prior that names its scale, such as `{"sd": HalfCauchy(scale=1)}` for a variance."""

from raiffa.distributions import Flat, Gamma, InverseGamma, Scalar, from_scipy
from raiffa.errors import InputError
from raiffa.inference.analysis import Analysis
from raiffa.inference.dispatch import Problem, analysis_under, register, require_single
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import everywhere, quiet


@register(dict)
@quiet
def named_scale(named: dict[str, object], problem: Problem) -> Analysis:
    """The analysis under a prior on one scale of a single parameter."""
    likelihood = problem.likelihood
    if len(likelihood.parameters) > 1 or len(named) != 1:
        raise InputError(
            "a prior that names its scale has one entry, and goes with a likelihood of one "
            f"parameter: {likelihood!r} learns {list(likelihood.parameters)}"
        )
    ((scale, stated),) = named.items()
    prior = on_parameter(likelihood, scale, from_scipy(stated))
    require_single(prior)
    return analysis_under(prior, problem)


def on_parameter(likelihood: Likelihood, scale: str, prior: object) -> object:
    """A prior on `scale`, as a prior on the parameter of which that scale is a function."""
    if scale in likelihood.parameters:
        return prior
    rescalings = likelihood.rescalings()
    if scale not in rescalings:
        return likelihood.prior_on(scale, prior)
    power = rescalings[scale].power
    # An improper prior that is a power of x stays one under x^power, so it stays conjugate.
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
