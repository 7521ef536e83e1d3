"""Pseudo-observations, which a likelihood turns into its natural conjugate prior."""

import numpy as np
from numpy.typing import ArrayLike

from raiffa.distributions import NONNEGATIVE, Distribution, Mixture, PseudoObservations, as_floats
from raiffa.errors import DataError, InputError
from raiffa.inference.analysis import Analysis
from raiffa.inference.dispatch import Problem, analysis_under, register
from raiffa.inference.inputs.request import Request, no_rows, reduce_request
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.censoring import Censored
from raiffa.numerics.elementwise import quiet


@register(PseudoObservations)
@quiet
def _pseudo_observations(prior: PseudoObservations, problem: Problem) -> Analysis:
    return analysis_under(_as_distribution(prior, problem), problem)


@register(PseudoObservations, Censored)
@quiet
def _for_censored_rows(prior: PseudoObservations, problem: Problem) -> Analysis:
    """They are exact values, so they give the prior that they would without censoring."""
    assert isinstance(problem.likelihood, Censored)
    model = problem.likelihood.model
    exact = problem._replace(likelihood=model, kernel=model.kernel(no_rows(model)))
    return analysis_under(_as_distribution(prior, exact), problem)


def with_natural_conjugates(prior: Mixture, problem: Problem) -> Mixture:
    """The mixture, with a distribution in place of each component that is pseudo-observations."""
    if not any(isinstance(stack, PseudoObservations) for stack in prior.stacks):
        return prior
    components = [
        _as_distribution(each, problem) if isinstance(each, PseudoObservations) else each
        for each in prior.components
    ]
    return Mixture(components, prior.weights)


def _as_distribution(prior: PseudoObservations, problem: Problem) -> Distribution:
    """The likelihood of the pseudo-observations, normalised as a density of the parameters."""
    from raiffa.kernels.natural import NaturalKernel

    likelihood = problem.likelihood
    if not isinstance(problem.kernel, NaturalKernel):
        raise InputError(
            f"{likelihood!r} has a named conjugate prior, which takes the place of "
            f"PseudoObservations: its default is {likelihood.reference_prior!r}"
        )
    if prior.batch_shape:
        raise InputError("all groups share the same PseudoObservations")
    values, weight = prior.parts
    try:
        _, reduction = reduce_request(likelihood, Request(values, {"weights": weight}))
    except DataError as error:
        raise InputError(f"in PseudoObservations, {error}") from None
    kernel = likelihood.kernel(reduction.statistics)
    assert isinstance(kernel, NaturalKernel)
    return kernel.as_prior()


def natural_conjugate(likelihood: Likelihood, *, count: ArrayLike, sums: ArrayLike) -> Distribution:
    """The distribution that prints as `NaturalConjugate` with these arguments."""
    from raiffa.kernels.natural import NaturalKernel

    empty = likelihood.kernel(no_rows(likelihood))
    each_sum = np.moveaxis(np.atleast_1d(as_floats("sums", sums)), -1, 0)
    totals = NONNEGATIVE("count", count), *each_sum
    if (
        not isinstance(empty, NaturalKernel)
        or len(totals) != len(empty.totals)
        or np.isnan(each_sum).any()
    ):
        raise InputError(f"these are not the sums of a natural conjugate prior for {likelihood!r}")
    return type(empty)(likelihood, *totals).normalised()
