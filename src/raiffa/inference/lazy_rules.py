"""The rules whose analyses are imported on first use, which keeps `import raiffa` quick."""

from collections.abc import Mapping

from raiffa.distributions import Continuous
from raiffa.errors import InputError
from raiffa.inference.analysis import Analysis, require_within
from raiffa.inference.dispatch import Problem, register
from raiffa.inference.rescaled import named_scale
from raiffa.likelihoods.grid import GridModel, RowModel
from raiffa.likelihoods.normal import SharedVarianceNormal


@register(Continuous)
def _nonconjugate(prior: Continuous, problem: Problem) -> Analysis:
    """Any continuous prior on a single parameter, by quadrature."""
    from raiffa.inference.nonconjugate import Nonconjugate

    likelihood, stated = problem.likelihood, problem.stated_prior
    has_one_parameter = problem.kernel.support is not None
    if has_one_parameter and likelihood.rescalings() and not isinstance(stated, Mapping):
        # A HalfCauchy is usually meant for the sd, though the parameter is the variance.
        scales = [*likelihood.rescalings(), *likelihood.parameters]
        raise InputError(
            f"say which of {scales} this prior is on, as in prior={{{scales[0]!r}: {stated!r}}}"
        )
    require_within(likelihood, problem.kernel, prior)
    return Nonconjugate(likelihood, problem.kernel, prior)


@register(object, SharedVarianceNormal, pooled=True)
def _shared_variance(prior: object, problem: Problem) -> Analysis:
    from raiffa.inference.shared_variance import SharedVariance

    return SharedVariance(problem.likelihood, problem.kernel, prior, problem.pools())


@register(dict, GridModel)
@register(object, RowModel)
def _on_grid(prior: object, problem: Problem) -> Analysis:
    """Independent priors, or any prior for a model that keeps its rows."""
    likelihood = problem.likelihood
    if len(likelihood.parameters) == 1 and not isinstance(likelihood, RowModel):
        assert isinstance(prior, dict)
        return named_scale(prior, problem)
    assert isinstance(likelihood, GridModel)
    from raiffa.inference.grid.analysis import GridAnalysis
    from raiffa.inference.grid.points import is_on_points, on_points

    own_prior = prior.get(likelihood.parameters[0]) if isinstance(prior, dict) else prior
    is_discrete = len(likelihood.parameters) == 1 and is_on_points(own_prior)
    if is_discrete or likelihood.has_discrete_parameter:
        return on_points(own_prior, problem)
    return GridAnalysis(prior, problem)
