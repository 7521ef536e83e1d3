"""The Fisher information in one observation, and the default priors that follow from it."""

from itertools import combinations_with_replacement

import numpy as np
import sympy
from sympy import Add, Expr, ImmutableMatrix, S, Symbol

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.integrals import closed_integral
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.moments import fitted_formula, sampling_moments, statistic_means
from raiffa.symbolic.conjugacy.verification import is_expectation
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.piecewise import breakpoints
from raiffa.symbolic.expressions.simplification import antilog, cancelled, factored, shortest
from raiffa.symbolic.time_limit import Search

# A longer determinant would take seconds to factor, and would not fit a page.
_MOST_OPERATIONS = 120


def is_regular(analysis: Analysis) -> bool:
    """Whether the score exists and has mean 0, as it may not where a jump moves with θ."""
    model = analysis.model
    if analysis.form.bounds or any(model.space.sets[name].is_discrete for name in model.parameters):
        return False
    if not any(point.has(*model.parameters) for point in breakpoints(model.density, X)):
        return True
    scores, zero = (score(analysis, name) for name in model.parameters), ClosedForm(S.Zero)
    return all(is_expectation(zero, each, model.log_density, X, model.space) for each in scores)


def score(analysis: Analysis, parameter: Symbol) -> Expr:
    """∂ log f / ∂θ, for one observation."""
    return derivative(analysis.model.log_density, parameter)


@Search
def fisher_information(analysis: Analysis) -> ImmutableMatrix | None:
    """The covariance matrix of the scores, if each entry has a closed form that is confirmed."""
    if not is_regular(analysis):
        return None
    model, entries = analysis.model, {}
    for p, q in combinations_with_replacement(model.parameters, 2):
        product = score(analysis, p) * score(analysis, q)
        entry = (
            information_by_statistics(analysis, p, q)
            or _by_curvature(analysis, p, q)
            or _by_integration(analysis, product)
        )
        if entry is None or not is_expectation(entry, product, model.log_density, X, model.space):
            return None
        entries[p, q] = entries[q, p] = model.space.with_positive_factors(factored(entry.value))
    return ImmutableMatrix([[entries[p, q] for q in model.parameters] for p in model.parameters])


def information_by_statistics(analysis: Analysis, p: Symbol, q: Symbol) -> ClosedForm | None:
    """Σ ∂φ/∂p × ∂E[u]/∂q, in an exponential family with one statistic for each parameter."""
    if (means := statistic_means(analysis)) is None:
        return None
    pairs = zip(analysis.form.natural, means, strict=True)
    slopes = (
        derivative(phi, p) * derivative(analysis.in_theta.simplified(mean, constant=False), q)
        for phi, mean in pairs
    )
    simplify = cancelled if analysis.has_several_parameters else shortest
    return ClosedForm(simplify(Add(*slopes)))


def _by_curvature(analysis: Analysis, p: Symbol, q: Symbol) -> ClosedForm | None:
    """−E[∂² log f / ∂p ∂q], where that is a quadratic in x."""
    if analysis.form.mixed or analysis.form.categories:
        return None
    weights = analysis.in_x.combination(-derivative(score(analysis, p), q), [X**2, X])
    found = None if weights is None else sampling_moments(analysis)
    if not (weights and found and found.mean and found.variance):
        return None
    mean, (square, slope, constant) = found.mean.value, weights
    return ClosedForm(shortest(square * (found.variance.value + mean**2) + slope * mean + constant))


def _by_integration(analysis: Analysis, product: Expr) -> ClosedForm | None:
    """E[product of two scores] as a closed integral, or else from its numerical values."""
    model = analysis.model
    if model.support.is_discrete or not product.has(sympy.sign):
        found = closed_integral(shortest(product) * model.density, X, model.support, model.space)
        if found and all(model.space.sign(expr) > 0 for expr in found.positive):
            return ClosedForm(found.value)
    return fitted_formula(model, product)


@Search
def jeffreys_prior(analysis: Analysis) -> Expr | None:
    """√det I(θ) up to a constant factor, or 0 if the information is singular."""
    if (information := fisher_information(analysis)) is None:
        return None
    space = analysis.model.space
    entries = np.array([space.values(entry)[space.indices()] for entry in information])
    if (np.linalg.cond(entries.T.reshape(-1, *information.shape)) > 1e12).all():
        return S.Zero
    determinant = information.det(method="laplace")
    if determinant.count_ops() > _MOST_OPERATIONS:
        return None
    log_root = analysis.in_theta.log(cancelled(determinant)) / 2
    return antilog(analysis.in_theta.simplified(log_root, constant=False))


def log_reference_prior(analysis: ConjugateAnalysis) -> Expr:
    """Jeffreys's prior for the variable of a named family. Failing that, 1 / scale or flat."""
    [theta, *others] = analysis.parameters
    if not others and (information := information_by_statistics(analysis, theta, theta)):
        return analysis.in_theta.log(information.value) / 2 - analysis.log_jacobian
    is_scale = analysis.family in (families.PARETO, families.NORMAL_INVERSE_GAMMA)
    return -analysis.in_theta.log(analysis.variables[-1]) if is_scale else S.Zero
