"""The steps for the maximum likelihood estimate, the Fisher information and Jeffreys's prior."""

from itertools import combinations_with_replacement

import sympy
from sympy import Expr, S, Symbol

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
from raiffa.symbolic.solutions.setting import XI, Setting, all_of, is_short, summed
from raiffa.symbolic.typesetting.notation import Estimate
from raiffa.symbolic.typesetting.ordering import is_negative
from raiffa.symbolic.typesetting.steps import Math, Ratio, Step, equations, listed, side_by_side


def estimate_step(s: Setting) -> Step:
    a, parameters, step = s.a, s.a.model.parameters, Step("Maximum likelihood")
    level = _likelihood_equations(s)
    if (estimate := maximum_likelihood(a)) is None:
        return _without_a_formula(s, step, level)
    if set(a.extremes) & set(estimate):
        step = step.saying("The likelihood rises all the way to a bound, and is 0 beyond it.")
    elif a.form.bounds:
        step = step.saying("The estimate must keep to both the range and the bounds.")
    if level:
        step = step.saying("Set the derivative of the log-likelihood to 0.")
        if any(value.has(sympy.Max, sympy.Min) for value in estimate):
            step = step.saying("If the root is out of range, the nearer end is the estimate.")
    values = [_with_mean(s, s.shown(value)) for value in estimate]
    return step.showing(*level, *side_by_side(equations(map(Estimate, parameters), values)))


def _likelihood_equations(s: Setting) -> list[Math]:
    """∂ log L/∂θ = 0, for each parameter in which the likelihood is smooth, if that fits a line."""
    a, model = s.a, s.a.model
    if any(model.space.sets[name].is_discrete for name in model.parameters):
        return []
    moving = (*model.support.ends, *breakpoints(model.density, X, kinks=True))
    smooth = [p for p in model.parameters if not any(point.has(p) for point in moving)]
    if a.form.mixed:
        terms = {p: shortest(score(a, p)) for p in smooth if not model.is_piecewise}
        scores = {p: summed(term) for p, term in terms.items() if is_short(term, term)}
    else:
        scores = {p: _score(s, p) for p in smooth if is_short(s.likelihood)}
    slopes = (Ratio(Math("∂ log L"), Math("∂{}", p)) for p in scores)
    return side_by_side(Math("{} = 0", equation) for equation in equations(slopes, scores.values()))


def _without_a_formula(s: Setting, step: Step, level: list[Math]) -> Step:
    """The step for an estimate that is no formula in the statistics."""
    a, parameters = s.a, s.a.model.parameters
    if a.form.bounds and not (a.form.mixed or a.log_kernel.has(*parameters)):
        return step.saying(
            "The likelihood is constant within those bounds, so any value there is an estimate."
        )
    if location := next((p for p in parameters if is_estimated_by_median(a, p)), None):
        step = step.saying(
            "The likelihood is greatest where {} is least: at any {} with at most half of the "
            "observations on each side.", summed(abs(X - location)), location,
        ).showing(Math("{} = median({})", Estimate(location), XI))  # fmt: skip
        return (
            step.saying(
                "With that put in, the other estimates set their derivatives to 0."
            ).showing(*level)
            if level
            else step
        )
    step = step.saying("No closed form was found for the estimate, so it is found numerically.")
    return step.saying("Inside the range it solves:").showing(*level) if level else step


def _score(s: Setting, parameter: Symbol) -> Math:
    """∂ log L/∂θ with a term for each factor of L, as it would be written down."""
    terms = []
    for factor in sympy.Mul.make_args(s.likelihood):
        base, power = factor.as_base_exp()
        slope = derivative(power if base == S.Exp1 else sympy.log(base), parameter)
        sign = -1 if is_negative(slope) else 1
        term = sign * slope * (1 if base == S.Exp1 else power)
        if term != 0:
            terms.append(
                (-sign, -term)
                if term.could_extract_minus_sign() and is_negative(term)
                else (sign, term)
            )
    terms.sort(key=lambda pair: -pair[0])
    signs = [
        (" + " if i else "") if sign > 0 else " − " if i else "−"
        for i, (sign, _) in enumerate(terms)
    ]
    parts = (
        Math(sign + ("({})" if term.is_Add and "−" in sign else "{}"), term)
        for sign, (_, term) in zip(signs, terms, strict=True)
    )
    return listed(parts, "")


def _with_mean(s: Setting, value: Expr) -> Math:
    """A formula in Σx and n, and then in x̄ if it is a function of that."""
    a = s.a
    in_mean = shortest(value.xreplace({t: a.n * s.mean for t in a.sums if a.sufficient[t] == X}))
    is_simpler = in_mean != value and not in_mean.has(a.n) and not value.has(s.mean)
    return Math("{} = {}", value, in_mean) if is_simpler else Math("{}", value)


def _irregular(s: Setting, step: Step) -> Step:
    """Add the reason that a model is not regular."""
    model = s.a.model
    if discrete := [p for p in model.parameters if model.space.sets[p].is_discrete]:
        return step.saying(
            "There is no derivative over the separate values of {}.", all_of(discrete)
        )
    if s.a.form.bounds:
        return step.saying("A model whose support moves with a parameter is not regular.")
    return step.saying("A model whose density has a jump that moves is not regular.")


def information_step(s: Setting) -> Step:
    a, parameters, step = s.a, s.a.model.parameters, Step("Fisher information")
    if not is_regular(a):
        return _irregular(s, step).saying("So neither this nor Jeffreys's prior is defined.")
    information, prior = fisher_information(a), jeffreys_prior(a)
    if information is None or not all(map(is_short, information)):
        return step.saying("No short closed form was found for it, or for Jeffreys's prior.")
    if parameters[1:]:
        pairs = combinations_with_replacement(range(len(parameters)), 2)
        formulas = [
            Math("{} = {}", Symbol(f"I_{i + 1}{j + 1}"), information[i, j]) for i, j in pairs
        ]
        step = step.saying(
            "In one observation it is the covariance matrix of the derivatives of {}.",
            Math("log f"),
        )
    else:
        formulas = [Math("I({}) = E[(∂ log f/∂{})²] = {}", s.theta, s.theta, information[0])]
        step = step.saying("This is the information in one observation.")
    step = step.showing(*side_by_side(formulas))
    if prior == 0:
        return step.saying("It is singular, so there is no Jeffreys's prior.")
    root = "the square root of its determinant" if parameters[1:] else "its square root"
    step = step.saying(f"Jeffreys's prior is proportional to {root}.")
    if prior is None or not is_short(prior):
        return step
    jeffreys = Math("p({}) ∝ {}", s.theta, prior)
    member = a.member(a.in_theta.log(prior) - a.log_jacobian) if a.match else None
    if member is not None:
        if a.conditions(a.named.family, member) == [S.false] or S.Infinity in member:
            step = step.saying("That prior is improper.")
        elif not s.changes:
            step = step.saying("That prior is {}.", a.named.family.written(member))
    return step.showing(jeffreys)
