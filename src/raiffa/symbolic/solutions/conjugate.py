"""The steps from a conjugate prior in a named family to its posterior."""

from collections.abc import Iterator, Mapping, Sequence

from sympy import Expr, S, Symbol, Tuple

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conditions import conditions_for_proper
from raiffa.symbolic.conjugacy.families import Exprs, Family, Summary
from raiffa.symbolic.conjugacy.integrals import diverges
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.recognition import named_density
from raiffa.symbolic.conjugacy.update import integrated_summaries
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.solutions.phrases import XI, all_of, bracketed, given_data, is_short, summed
from raiffa.symbolic.solutions.predictive import evidence, predictive
from raiffa.symbolic.solutions.setting import ConjugateSetting, Setting
from raiffa.symbolic.time_limit import stopped_search
from raiffa.symbolic.typesetting.ordering import is_negative
from raiffa.symbolic.typesetting.steps import (
    Chain,
    Math,
    Step,
    Substituted,
    equations,
    listed,
    side_by_side,
)

# For the families whose update is more than adding powers.
_METHODS = {
    "Normal": "complete the square",
    "NormalInverseGamma": "complete the square",
    "VonMises": "add the two cosines",
}


def conjugate_analysis(setting: ConjugateSetting) -> Iterator[Step]:
    """The steps for a named family."""
    if setting.changes and not setting.update.is_bound_on_parameter:
        yield _change_of_variable(setting)
    if (kernel := setting.analysis.normalised_likelihood) is not None:
        yield _flat_prior(setting, kernel)
    yield _prior(setting)
    yield _posterior(setting)
    yield _summaries(setting)
    if setting.analysis.prior_weight is not None:
        yield _weighted_average(setting)
    yield evidence(setting, setting.update.normaliser_ratio, setting.update.base)
    yield predictive(setting)
    yield from varying_constants(setting)


def proper_if(step: Step, subject: str, conditions: Sequence[Expr]) -> Step:
    """Add a sentence that says when a distribution is proper."""
    if S.false in conditions:
        return step.saying(f"{subject} is improper, whatever the data.")
    if not conditions:
        return step.saying(f"{subject} is proper for any data.")
    return step.saying(f"{subject} is proper provided that {{}}.", all_of(conditions))


def with_parameter_names(step: Step, family: Family) -> Step:
    """Add a sentence that says which parameterisation is meant, where books differ."""
    *leading, last = family.keywords
    sentence = f"Its parameters are the {', the '.join(leading)} and the {last}."
    return step if family is families.BETA else step.saying(sentence)


def _change_of_variable(setting: ConjugateSetting) -> Step:
    return (
        Step("Change of variable")
        .saying("The likelihood has a familiar shape in {},", listed(setting.variables))
        .saying("so the conjugate prior is put on that.")
        .showing(*setting.definitions_of_letters, Math("L ∝ {}", setting.likelihood_in_variables))
    )


def _flat_prior(setting: ConjugateSetting, kernel: Exprs) -> Step:
    """The step for the likelihood normalised, which is the member `kernel` of the family."""
    analysis, family, update = setting.analysis, setting.family, setting.update
    conditions = [setting.shown_condition(c) for c in conditions_for_proper(analysis, kernel)]
    step = Step("A flat prior").saying("Under a prior that is flat in {},", setting.theta)
    step = proper_if(step.saying("the posterior is the likelihood, normalised."), "It", conditions)
    if S.false in conditions:
        return step
    if update.is_bound_on_parameter:
        letters = dict(zip(update.after, (kernel[0], *analysis.extremes), strict=True))
        density = update.density(update.after).xreplace(letters)
        formula = Math("p({}) = {}{}", given_data(setting.theta), density, setting.bounds())
        return step.showing(formula)
    member = family.written([setting.shown(p) for p in kernel])
    return step.showing(Math("{} ∼ {}", given_data(*setting.variables), member))


def imagined_letters(analysis: Analysis) -> tuple[Exprs, dict[Expr, Expr]]:
    """Letters for the sums and the number of some imagined observations, and what each replaces."""
    letters = (*analysis.new_symbols("a", len(analysis.sums)), analysis.new_symbol("d"))
    return letters, dict(zip((*analysis.sums, analysis.n), letters, strict=True))


def _prior(setting: ConjugateSetting) -> Step:
    """The step for the conjugate prior: its density, and the imagined data that it stands for."""
    analysis, family, update = setting.analysis, setting.family, setting.update
    step = Step("The conjugate prior").saying("Take a prior with the same shape as the likelihood.")
    if update.is_bound_on_parameter:
        [variable], member = analysis.variables, family.written(update.member(update.before))
        step = step.saying("(That is, ${} ∼ {}$.)", variable, member)
        density, bounds = update.density(update.before), setting.bounds(update.before[1:])
        return step.showing(Math("p({}) = {}{}", setting.theta, density, bounds))
    if family is families.NORMAL_INVERSE_GAMMA:
        (mean, variance), (m, k, *of_variance) = setting.variables, analysis.prior
        step = step.saying(
            "That is, {} and {}.",
            Math("{} | {} ∼ {}", mean, variance, families.NORMAL.written((m, variance / k))),
            Math("{} ∼ {}", variance, families.INVERSE_GAMMA.written(of_variance)),
        )
    else:
        step = with_parameter_names(step, family)
    log_kernel = family.log_kernel(*setting.variables, *analysis.prior)
    density = merged(antilog(log_kernel) / family.normaliser(*analysis.prior))
    variables, bounds = listed(setting.variables), setting.bounds(analysis.prior[1:])
    name = Math("{} ∼ {}", variables, family.written(analysis.prior))
    step = step.showing(*side_by_side([name, Math("p({}) = {}{}", variables, density, bounds)]))
    if setting.changes or analysis.form.bounds or len(analysis.sums) > 1:
        return step
    if (natural := analysis.natural_hyperparameters) is None or S.Zero in natural:
        return step
    letters, _ = imagined_letters(analysis)
    return (
        step.saying("It is proportional to the likelihood of {} imagined observations", letters[-1])
        .saying("with ${} = {}$.", summed(analysis.form.statistics[0]), letters[0])
        .showing(*side_by_side(equations(letters, natural)))
    )


def _posterior(setting: ConjugateSetting) -> Step:
    """The step for prior × likelihood, and the density of a parameter that was transformed."""
    analysis, family, update = setting.analysis, setting.family, setting.update
    variables = analysis.parameters if update.is_bound_on_parameter else setting.variables
    method = _METHODS.get(family.name)
    collected = setting.kernel(update.after if method else setting.posterior)
    result = Math("{}{}", collected, setting.bounds(setting.posterior[1:]))
    factors = setting.kernel(update.before), setting.likelihood_in_variables
    step = (
        Step("The posterior")
        .saying(f"Multiply the prior by the likelihood, and {method or 'collect the powers'}.")
        .saying("The result has the prior's form.")
        .showing(prior_times_likelihood(variables, *factors, result))
    )
    values = side_by_side(equations(update.after, setting.posterior))
    name = Math("{} ∼ {}", given_data(*variables), family.written(update.after))
    if not setting.changes or analysis.has_several_parameters:
        return step.showing(name, *values)
    density = update.density(update.after)
    own = Math("p({}) = {}{}", given_data(setting.theta), density, setting.bounds(update.after[1:]))
    if not update.is_bound_on_parameter:
        step = step.saying("Times the Jacobian, it gives the density of {} itself.", setting.theta)
        return step.showing(name, *values, own)
    [theta] = variables
    space = update.space.with_last(theta, analysis.range_under(theta, update.member(update.after)))
    if match := named_density(Algebra(space, [theta]).log(density), theta, space):
        values.append(Math("{} ∼ {}", given_data(*match.variables), match.distribution))
    return step.showing(own, *values)


def prior_times_likelihood(
    variables: Exprs,
    prior: Expr,
    likelihood: Expr,
    result: Math,
    numbers: Mapping[Symbol, Expr] | None = None,
) -> Chain:
    """The product of the two, and then the `result` of collecting its terms."""
    first, second = bracketed(prior), bracketed(likelihood)
    lines = [Math("∝ {}", first), Math("  × {}", second), Math("∝ {}", result)]
    if is_short(prior, likelihood, prior):
        lines[:2] = [Math("∝ {} × {}", first, second)]
    return Chain(
        Math("p({})", given_data(*variables)), *(Substituted(line, numbers or {}) for line in lines)
    )


def summary_formulas(setting: Setting, variable: Expr, summary: Summary) -> list[Math]:
    """The mean, mode and variance that have short closed forms, each with its conditions."""
    formulas = []
    for operator, found in zip(("E", "mode", "Var"), summary, strict=True):
        if found is None or not is_short(found.value):
            continue
        if not diverges(found, setting.analysis.data_space(*found.positive)):
            name = Math(operator + "({})", given_data(variable))
            formulas.append(Math("{} = {}{}", name, found.value, setting.provided(found.positive)))
    return side_by_side(formulas)


def _summaries(setting: ConjugateSetting) -> Step:
    """The step for the summaries of the family's variables, and of a single parameter itself."""
    analysis, update = setting.analysis, setting.update
    step, described = Step("Posterior mean, mode and variance"), dict[Expr, Summary]()
    if not update.is_bound_on_parameter:
        described.update(zip(setting.variables, update.variable_summaries, strict=True))
    if analysis.has_several_parameters:
        step = step.saying("These follow from each marginal posterior.")
    else:
        described[analysis.parameters[0]] = update.summaries[0]
        step = step.saying("These follow from the posterior's parameters.")
        if integrated_summaries.was_stopped(update):
            step = step.saying("Those of {} itself are missing. " + stopped_search(), setting.theta)
    for variable, summary in described.items():
        step = step.showing(*summary_formulas(setting, variable, summary))
    return step


def _weighted_average(setting: ConjugateSetting) -> Step:
    """The step that writes the posterior mean as a blend of the prior mean and the estimate."""
    analysis, family, variable = setting.analysis, setting.family, setting.variables[0]
    w = analysis.new_symbol("w")
    estimate = setting.shown(shortest(family.maximum(*analysis.exponents)[0]))
    term = Math("({})" if estimate.is_Add or is_negative(estimate) else "{}", estimate)
    step = Step("A weighted average").saying(
        "The posterior mean is a weighted average of the prior mean and the maximum likelihood "
        "estimate"
    )
    if family is families.INVERSE_GAMMA:
        step = step.saying(", if {}", analysis.prior[0] > 1)
    mean = Math("E({}) = {} E({}) + (1 − {}) × {}", given_data(variable), w, variable, w, term)
    step = step.saying(". The prior's weight {} falls as data arrive.", w)
    weight = Math("{} = {}", w, setting.shown(analysis.prior_weight))
    return step.showing(*side_by_side([mean, weight]))


def varying_constants(setting: ConjugateSetting) -> Iterator[Step]:
    """The update if the symbolic constants differ between rows, as `fit` lets them."""
    analysis, family = setting.analysis, setting.family
    constants = [c for c in analysis.model.constants if Tuple(*analysis.match.exponents).has(c)]
    if not constants or any(v.has(*analysis.model.constants) for v in analysis.variables):
        return
    if family not in families.SCALAR:
        return
    of_row = {X: XI} | {c: _indexed(setting.aliases.get(c, c)) for c in constants}
    first, second = (
        Math("{}", analysis.n * e) if e.is_number else summed(shortest(e).xreplace(of_row))
        for e in analysis.match.exponents
    )
    (p, q), (p_n, q_n) = analysis.prior, setting.update.after
    if family is families.NORMAL:
        updates = [(1 / q_n, 1 / q, second), (p_n / q_n, p / q, first)]
    else:
        updates = [(p_n, p, first), (q_n, q, second)]
    yield (
        Step("If the constants vary")
        .saying("Where each observation has its own {},", all_of(constants))
        .saying("the update sums over them.")
        .showing(*side_by_side(Math("{} = {} + {}", *parts) for parts in updates))
    )


def _indexed(constant: Expr) -> Expr:
    return constant.xreplace({name: Symbol(f"{name}_i") for name in constant.free_symbols})
