"""A prior density that the user has typed, as a distribution that `fit` can update."""

import numpy as np
import sympy
from scipy.special import softmax
from sympy import Expr, Symbol

from raiffa.distributions import (
    Distribution,
    Flat,
    Mixture,
    PointMass,
    UnconstrainedDensity,
    from_unconstrained,
    normalise,
)
from raiffa.errors import ImproperError, InputError
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.modes import best_start, find_modes
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis, for_fitting
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.evaluation import evaluate, value
from raiffa.symbolic.expressions.piecewise import breakpoints
from raiffa.symbolic.fitting.reparameterisation import in_parameter, named_distribution
from raiffa.symbolic.solutions.typed_priors import TypedPrior
from raiffa.text.sets import Set
from raiffa.text.symbols import Indicator, variables_of

_MOST_POINTS = 2000
_SEARCH_GRID = np.sinh(np.linspace(-25, 25, 201))


def prior_for_fitting(analysis: Analysis, prior: TypedPrior) -> Distribution:
    """The prior in the conjugate family, if it is in that, and otherwise normalised numerically."""
    [theta, *others], where = analysis.parameters, prior.where
    letters = set().union(*map(variables_of, (prior.density, *where.ends))) - {theta, *others}
    if letters:
        raise InputError(
            f"with data, the prior needs a number in place of {min(map(str, letters))}"
        )
    log_density = Algebra(prior.space, analysis.parameters).log(prior.density)
    if (conjugate := _conjugate(for_fitting(analysis), log_density, where)) is not None:
        return conjugate
    if others:
        raise InputError(
            "a prior density of several parameters must be conjugate: otherwise give a "
            "distribution for each"
        )
    if where.is_discrete:
        return _on_points(log_density, theta, where)
    is_flat = not prior.density.has(theta) and where.ends == analysis.model.space.sets[theta].ends
    return Flat() if is_flat else _on_interval(log_density, theta, where)


def _conjugate(analysis: Analysis, log_density: Expr, where: Set) -> Distribution | None:
    """The prior as a member of the named family, unless it is none or is truncated."""
    if not isinstance(analysis, ConjugateAnalysis) or log_density.has(sympy.Piecewise, Indicator):
        return None
    if (parameters := analysis.member(log_density - analysis.log_jacobian)) is None:
        return None
    whole = analysis.model.space.sets[analysis.parameters[0]]
    if analysis.family is families.PARETO and analysis.variables == analysis.parameters:
        whole, parameters = whole._replace(lower=where.lower), (parameters[0], where.lower)
    if where.ends != whole.ends:
        return None
    return in_parameter(analysis, named_distribution(analysis, parameters))


def _on_points(log_density: Expr, theta: Symbol, where: Set) -> Distribution:
    """A prior on separate values, as a mixture of point masses."""
    points = np.array([value(point) for point in where.members(_MOST_POINTS)])
    if not points.size:
        raise InputError(
            f"with data, a typed prior may have {_MOST_POINTS:,} values: cut it off, as in "
            f'"1/{theta}, {theta} ≤ 1000", or give a distribution such as Poisson(mean=20)'
        )
    weights = softmax(evaluate(log_density, {theta: points}) + 0 * points)
    return Mixture([PointMass(point) for point in points[weights > 0]], weights[weights > 0])


@quiet
def _on_interval(log_density: Expr, theta: Symbol, where: Set) -> Distribution:
    """A prior on an interval, normalised by quadrature that breaks at its mode and its kinks."""
    lower, upper = map(value, where.ends)
    density = UnconstrainedDensity(
        lambda x, _: np.asarray(evaluate(log_density, {theta: x}) + 0 * x), lower, upper
    )
    if not density.is_integrable()[0]:
        raise ImproperError("with data, an improper prior must be flat or conjugate: cut it off")
    transform = from_unconstrained(lower, upper)
    kinks = [value(point) for point in breakpoints(log_density, theta, kinks=True)]
    mode = find_modes(density, *best_start(density, _SEARCH_GRID, 1))
    inner = transform.inverse(np.array([kink for kink in kinks if lower < kink < upper]))
    points, scale = np.append(mode.location, inner), abs(mode.factor.item())
    return normalise(density, points, np.full(points.shape, scale), transform=transform)[0]
