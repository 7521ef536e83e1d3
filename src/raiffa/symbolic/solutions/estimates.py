"""The steps for the maximum likelihood estimate, the Fisher information and Jeffreys's prior."""

from itertools import combinations_with_replacement, permutations

import sympy
from sympy import Expr, S, Symbol

from raiffa.symbolic.conjugacy.conditions import conditions_for_proper
from raiffa.symbolic.conjugacy.estimation import is_estimated_by_median, maximum_likelihood
from raiffa.symbolic.conjugacy.information import (
    fisher_information,
    is_regular,
    jeffreys_prior,
    score,
)
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.piecewise import breakpoints
from raiffa.symbolic.expressions.simplification import shortest
from raiffa.symbolic.solutions.phrases import XI, all_of, bracketed, is_short, summed
from raiffa.symbolic.solutions.setting import ConjugateSetting, Setting
from raiffa.symbolic.time_limit import stopped_search
from raiffa.symbolic.typesetting.notation import Estimate
from raiffa.symbolic.typesetting.ordering import is_negative, negated
from raiffa.symbolic.typesetting.steps import Math, Ratio, Step, equations, listed, side_by_side


def estimate_step(setting: Setting) -> Step:
    """The step for the likelihood equations, and their root within the range."""
    analysis = setting.analysis
    parameters = analysis.parameters
    step = Step("Maximum likelihood")
    scores = _likelihood_equations(setting)
    if (estimate := maximum_likelihood(analysis)) is None:
        return _without_a_formula(setting, step, scores)
    if set(analysis.extremes) & set(estimate):
        step = step.saying("The likelihood rises all the way to a bound, and is 0 beyond it.")
    elif analysis.form.bounds:
        step = step.saying("The estimate must keep to both the range and the bounds.")
    if scores:
        step = step.saying("Set the derivative of the log-likelihood to 0.")
        if any(value.has(sympy.Max, sympy.Min) for value in estimate):
            step = step.saying("If there is no root in range, the estimate is at an end.")
    values = [_with_mean(setting, setting.shown(value)) for value in estimate]
    return step.showing(*scores, *side_by_side(equations(map(Estimate, parameters), values)))


def _likelihood_equations(setting: Setting) -> list[Math]:
    """∂ log L/∂θ = 0, for each parameter in which the likelihood is smooth, if that fits a line."""
    analysis, model = setting.analysis, setting.analysis.model
    if any(model.space.sets[name].is_discrete for name in model.parameters):
        return []
    moving = (*model.support.ends, *breakpoints(model.density, X, kinks=True))
    smooth = [p for p in model.parameters if not any(point.has(p) for point in moving)]
    if analysis.form.mixed:
        terms = {p: shortest(score(analysis, p)) for p in smooth if not model.is_piecewise}
        by_parameter = {p: summed(term) for p, term in terms.items() if is_short(term, term)}
    else:
        by_parameter = {p: _score(setting, p) for p in smooth if is_short(setting.likelihood)}
    slopes = (Ratio(Math("∂ log L"), Math("∂{}", p)) for p in by_parameter)
    return side_by_side(Math("{} = 0", each) for each in equations(slopes, by_parameter.values()))


def _without_a_formula(setting: Setting, step: Step, scores: list[Math]) -> Step:
    """The step for an estimate that is no formula in the statistics."""
    analysis, parameters = setting.analysis, setting.analysis.parameters
    if analysis.form.bounds and not (analysis.form.mixed or analysis.log_kernel.has(*parameters)):
        return step.saying(
            "The likelihood is constant within those bounds, so any value there is an estimate."
        )
    if location := next((p for p in parameters if is_estimated_by_median(analysis, p)), None):
        step = step.saying(
            "The likelihood is greatest where {} is least: at any {} with at most half of the "
            "observations on each side.", summed(abs(X - location)), location,
        ).showing(Math("{} = median({})", Estimate(location), XI))  # fmt: skip
        if scores:
            step = step.saying("With that put in, the other estimates set their derivatives to 0.")
        return step.showing(*scores)
    step = step.saying("No closed form was found for the estimate, so it is found numerically.")
    if maximum_likelihood.was_stopped(analysis):
        step = step.saying(stopped_search())
    return step.saying("Inside the range it solves:").showing(*scores) if scores else step


def _score(setting: Setting, parameter: Symbol) -> Math:
    """∂ log L/∂θ as it would be written down: the product rule on each power × log(base)."""
    added, subtracted, products = list[Expr](), list[Expr](), list[tuple[Expr, Expr]]()
    for factor in sympy.Mul.make_args(setting.likelihood):
        base, power = factor.as_base_exp()
        products += permutations((power, sympy.log(base)))
    for fixed, varying in products:
        slope = derivative(varying, parameter)
        sign = -1 if is_negative(slope) else 1
        term = sign * slope * fixed
        if is_negative(term):
            sign, term = -sign, negated(term)
        if term != 0:
            (added if sign > 0 else subtracted).append(term)
    if not added:
        return Math("−{}", listed(map(bracketed, subtracted), " − "))
    return listed([listed(added, " + "), *map(bracketed, subtracted)], " − ")


def _with_mean(setting: Setting, value: Expr) -> Math:
    """A formula in Σx and n, and then in x̄ if it is a function of that."""
    analysis = setting.analysis
    totals = [name for name in analysis.sums if analysis.sufficient[name] == X]
    in_mean = shortest(value.xreplace(dict.fromkeys(totals, analysis.n * setting.mean)))
    is_simpler = in_mean != value and not in_mean.has(analysis.n) and not value.has(setting.mean)
    return Math("{} = {}", value, in_mean) if is_simpler else Math("{}", value)


def _irregular(setting: Setting, step: Step) -> Step:
    """Add the reason that a model is not regular."""
    model = setting.analysis.model
    if discrete := [p for p in model.parameters if model.space.sets[p].is_discrete]:
        return step.saying(
            "There is no derivative over the separate values of {}.", all_of(discrete)
        )
    if setting.analysis.form.bounds:
        return step.saying("A model whose support moves with a parameter is not regular.")
    return step.saying("A model whose density has a jump that moves is not regular.")


def information_step(setting: Setting) -> Step:
    """The step for the Fisher information and Jeffreys's prior, or the reason for having none."""
    analysis = setting.analysis
    parameters = analysis.parameters
    step = Step("Fisher information")
    if not is_regular(analysis):
        return _irregular(setting, step).saying("So neither this nor Jeffreys's prior is derived.")
    information, prior = fisher_information(analysis), jeffreys_prior(analysis)
    if information is None or not all(map(is_short, information)):
        step = step.saying("No short closed form was found for it, or for Jeffreys's prior.")
        return step.saying(stopped_search()) if fisher_information.was_stopped(analysis) else step
    if analysis.has_several_parameters:
        pairs = combinations_with_replacement(range(len(parameters)), 2)
        formulas = [
            Math("{} = {}", Symbol(f"I_{i + 1}{j + 1}"), information[i, j]) for i, j in pairs
        ]
        step = step.saying("In one observation it is the covariance matrix")
        step = step.saying("of the derivatives of $log f$.")
    else:
        formulas = [Math("I({}) = E[(∂ log f/∂{})²] = {}", *parameters, *parameters, *information)]
        step = step.saying("This is the information in one observation.")
    step = step.showing(*side_by_side(formulas))
    if prior == 0:
        return step.saying("It is singular, so there is no Jeffreys's prior.")
    root = "its square root" if len(parameters) == 1 else "the square root of its determinant"
    step = step.saying(f"Jeffreys's prior is proportional to {root}.")
    if prior is None or not is_short(prior):
        return step.saying(stopped_search()) if jeffreys_prior.was_stopped(analysis) else step
    if isinstance(setting, ConjugateSetting):
        step = _with_name_of_prior(setting, step, prior)
    return step.showing(Math("p({}) ∝ {}", setting.theta, prior))


def _with_name_of_prior(setting: ConjugateSetting, step: Step, prior: Expr) -> Step:
    """Add that a prior in the conjugate family is improper, or which member it is."""
    analysis = setting.analysis
    if (member := analysis.member(analysis.in_theta.log(prior) - analysis.log_jacobian)) is None:
        return step
    if conditions_for_proper(analysis, member) == [S.false] or S.Infinity in member:
        return step.saying("That prior is improper.")
    name = analysis.family.written(member)
    return step if setting.changes else step.saying("That prior is {}.", name)
