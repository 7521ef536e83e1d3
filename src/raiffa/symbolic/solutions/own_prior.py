"""The posterior under a prior density that the user has typed."""

from functools import reduce

import sympy
from sympy import Expr, S, Symbol

from raiffa.errors import InputError
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conditions import conditions_for_proper, inequalities
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.families import Exprs, Summary
from raiffa.symbolic.conjugacy.integrals import closed_integral, unevaluated
from raiffa.symbolic.conjugacy.recognition import named_density
from raiffa.symbolic.conjugacy.verification import is_expectation, is_normalised
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.integration import Integrator
from raiffa.symbolic.expressions.piecewise import bounded
from raiffa.symbolic.expressions.simplification import antilog, factored, merged
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.solutions.conjugate import prior_times_likelihood, proper_if, summary_formulas
from raiffa.symbolic.solutions.phrases import given_data
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import Setting
from raiffa.symbolic.solutions.typed_priors import read_prior
from raiffa.symbolic.typesetting.steps import Math, Step
from raiffa.text.sets import Set
from raiffa.text.symbols import Indicator, variables_of

_AS_READ = Step("The prior", "This is the prior, as it was read.")
_MULTIPLY = Step("The posterior", "Multiply the prior by the likelihood, and collect the powers.")
_NO_CLOSED_FORM = "No closed form was found for that. The posterior is proper where it is finite."
_INCOMPLETE = {
    sympy.betainc: "The constant has an incomplete beta function, written with its limits first.",
    sympy.lowergamma: "The constant has a lower incomplete gamma function.",
    sympy.uppergamma: "The constant has an upper incomplete gamma function.",
}


class OwnPosterior(Result):
    """The posterior under a prior of one's own. If it is improper, it has no distribution.

    Attributes:
        density: normalised, by an integral or a sum that is left undone if it has no closed form.
        law: the distribution of `variable`, the parameter or a function of it, if it is named.
        conditions: for it to be proper; None if undecided.
    """

    density: Expr | None
    variable: Expr
    law: Expr | None
    conditions: Exprs | None


def with_prior(setting: Setting, text: str) -> OwnPosterior:
    """Multiply the prior in `text` by the likelihood, and normalise the product."""
    analysis = setting.analysis
    if analysis.form.mixed:
        raise InputError(
            "no sufficient statistics were found for this density, so its posterior has no formula "
            "without the data: work through some, with this prior"
        )
    prior, where, space = read_prior(analysis, text, setting.names)
    if analysis.has_several_parameters:
        return _of_several(setting, prior, space)
    [theta] = analysis.parameters
    steps = [_prior_step(prior, theta, space)]
    allowed = where
    for bound, extreme in zip(analysis.form.bounds, analysis.extremes, strict=True):
        if bound.end != theta:
            raise InputError(f"the ends of the support could not be solved for {theta}")
        allowed = bounded(allowed, extreme, space, is_upper=not bound.above)
    # A bound can end a run of separate values only if it is one of them.
    steps_to_bounds = ((e - where.origin) / where.step for e in analysis.extremes if where.step)
    can_cut = not where.points and all(map(space.is_whole, steps_to_bounds))
    where = allowed if can_cut else where
    space = space.including({theta: where})
    algebra = Algebra(space, [theta])
    kernel = prior * antilog(analysis.log_kernel)
    if not prior.has(sympy.Piecewise, Indicator):
        log_kernel = algebra.log(prior) + analysis.log_kernel
        kernel = antilog(algebra.simplified(log_kernel, constant=False))
    kernel *= 1 if can_cut else _within_bounds(analysis)
    collected = Math("{},  {} ∈ {}", kernel, theta, where)
    product = prior_times_likelihood((theta,), prior, antilog(analysis.log_kernel), collected)
    steps.append(_MULTIPLY.showing(product, *setting.definitions_of_sums))
    return _normalised(setting, steps, kernel, space, allowed)


def _within_bounds(analysis: Analysis) -> Expr:
    """The indicator that the parameters keep to the bounds that the data set."""
    pairs = zip(analysis.form.bounds, analysis.extremes, strict=True)
    return sympy.Mul(*(Indicator(b.end >= e if b.above else b.end <= e) for b, e in pairs))


def _prior_step(prior: Expr, theta: Symbol, space: Space) -> Step:
    """The step that shows the prior, and says whether it is normalised or improper."""
    where, log_prior = space.sets[theta], Algebra(space, [theta]).log(prior)
    integrators = [Integrator(theta, where, space.point(index)) for index in space.indices()[:3]]
    relation, remark = "∝", "Its constant does not matter."
    if not any(integrator.converges(log_prior) for integrator in integrators):
        has_letters = len(variables_of(prior)) > 1
        remark = "It is improper for the values tried." if has_letters else "It is improper."
    elif all(abs(integrator.log_integral(log_prior)) < 1e-6 for integrator in integrators):
        relation, remark = "=", f"It {'sums' if where.is_discrete else 'integrates'} to 1."
    density = Math(f"p({{}}) {relation} {{}},  {{}} ∈ {{}}", theta, prior, theta, where)
    return _AS_READ.saying(remark).showing(density)


def _normalised(
    setting: Setting, steps: list[Step], kernel: Expr, space: Space, allowed: Set
) -> OwnPosterior:
    """Divide by the total: from a named family, in another closed form, or left undone.

    `allowed` has the ends that the prior and the data together set.
    """
    [theta], step = setting.analysis.parameters, Step("The constant")
    where, log_kernel = space.sets[theta], Algebra(space, [theta]).log(kernel)
    whole = setting.analysis.model.space.sets[theta]
    variable, distribution, summary = theta, None, list[Math]()
    total: ClosedForm | None
    match = named_density(log_kernel, theta, space)
    if match and is_normalised(kernel / match.integral, theta, space, match.positive):
        total = ClosedForm(match.integral, tuple(match.family.positive(match.member)))
        [variable], distribution = match.variables, match.distribution
        summary = [Math("{} ∼ {}", given_data(variable), distribution)]
        if match.family.summaries:
            [found] = match.family.summaries(*match.member)
            simplified = Summary(*(f and f._replace(value=factored(f.value)) for f in found))
            summary += summary_formulas(setting, variable, simplified)
        step = step.saying("The kernel is that of a named family, which gives its constant.")
    else:
        total = closed_integral(kernel, theta, where, space, parent=whole)
        total = total and total._replace(value=factored(total.value))
        step = step.saying("Divide by the total.")
        step = _name_truncation(step, log_kernel, theta, space, whole)
        total = total if total and is_expectation(total, S.One, log_kernel, theta, space) else None
    step, conditions = _propriety(setting, step, total, log_kernel, space, allowed)
    density = None
    if conditions != [S.false]:
        density = (
            merged(kernel / total.value) if total else kernel / unevaluated(kernel, theta, where)
        )
        for function, sentence in _INCOMPLETE.items():
            step = step.saying(sentence) if density.has(function) else step
        step = step.showing(Math("p({}) = {}", given_data(theta), density), *summary)
        density = sympy.Piecewise((density, _within(theta, where, whole)), (0, True))
    distribution = None if density is None else distribution
    steps.append(step)
    return OwnPosterior(
        setting, steps, density=density, variable=variable, law=distribution, conditions=conditions
    )


def _propriety(
    setting: Setting,
    step: Step,
    total: ClosedForm | None,
    log_kernel: Expr,
    space: Space,
    allowed: Set,
) -> tuple[Step, list[Expr] | None]:
    """Add a sentence on when the posterior is proper, and give the conditions if they are known."""
    [theta] = setting.analysis.parameters
    where = space.sets[theta]
    if total is not None:
        # The prior's range may leave no room beyond a bound that the data set.
        room = [] if any(end.is_infinite for end in allowed.ends) else [_room(allowed, space)]
        conditions = inequalities(setting.analysis, (*total.positive, *room))
        return proper_if(step, "The posterior", conditions), conditions
    if any(Integrator(theta, where, space.point(i)).converges(log_kernel) for i in space.indices()):
        return step.saying(_NO_CLOSED_FORM), None
    return step.saying("The posterior is improper for all the data tried."), [S.false]


def _room(allowed: Set, space: Space) -> Expr:
    """What is positive if a set is not empty. Whole numbers have a member where the ends meet."""
    has_whole_ends = allowed.is_discrete and all(map(space.is_whole, allowed.ends))
    return allowed.upper - allowed.lower + int(has_whole_ends)


def _name_truncation(step: Step, log_kernel: Expr, theta: Symbol, space: Space, whole: Set) -> Step:
    """Say what the kernel would be on the parameter's whole range, if it has a name there."""
    where, wider = space.sets[theta], space.including({theta: whole})
    match = None if where.ends == whole.ends else named_density(log_kernel, theta, wider)
    if match is None or match.variables != (theta,) or min(map(wider.sign, match.positive)) <= 0:
        return step
    return step.saying("The posterior is {}, truncated to {}.", match.distribution, where)


def _within(theta: Symbol, where: Set, whole: Set) -> sympy.And:
    """The conditions on θ beyond those of its whole range."""
    above = sympy.Rel(theta, where.lower, ">=" if where.closed[0] else ">")
    below = sympy.Rel(theta, where.upper, "<=" if where.closed[1] else "<")
    return sympy.And(where.lower == whole.lower or above, where.upper == whole.upper or below)


def _of_several(setting: Setting, prior: Expr, space: Space) -> OwnPosterior:
    """With several parameters, the posterior is named only if the prior is conjugate."""
    analysis, parameters = setting.analysis, setting.analysis.parameters
    product = sympy.powsimp(prior * setting.likelihood, combine="exp")
    collected = Math("{}{}", product, setting.bounds())
    steps = [
        _AS_READ.showing(Math("p({}) ∝ {}", setting.theta, prior)),
        _MULTIPLY.showing(prior_times_likelihood(parameters, prior, setting.likelihood, collected)),
    ]
    log_prior = Algebra(space, parameters).log(prior)
    if not (
        isinstance(analysis, ConjugateAnalysis)
        and (member := analysis.member(log_prior - analysis.log_jacobian, given_data=True))
    ):
        kernel = prior * antilog(analysis.log_kernel) * _within_bounds(analysis)
        total = reduce(lambda f, p: unevaluated(f, p, space.sets[p]), parameters[::-1], kernel)
        steps.append(Step("The constant", f"Divide by the total. {_NO_CLOSED_FORM}"))
        return OwnPosterior(
            setting, steps, density=kernel / total, variable=parameters, law=None, conditions=None
        )
    family, variables = analysis.family, analysis.variables
    conditions, density, distribution = conditions_for_proper(analysis, member), None, None
    step = Step("The constant", "The kernel is that of the conjugate family.")
    step = proper_if(step, "The posterior", [setting.shown_condition(c) for c in conditions])
    if conditions != [S.false]:
        kernel = antilog(family.log_kernel(*variables, *member) + analysis.log_jacobian)
        density, distribution = kernel / family.normaliser(*member), family.written(member)
        shown = family.written([setting.shown(p) for p in member])
        step = step.showing(Math("{} ∼ {}", given_data(*variables), shown))
    steps.append(step)
    return OwnPosterior(
        setting, steps, density=density, variable=variables, law=distribution, conditions=conditions
    )
