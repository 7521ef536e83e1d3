"""The steps from a conjugate prior in a named family to its posterior."""

from collections.abc import Iterator, Mapping, Sequence

from sympy import Expr, S, Symbol

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.families import Exprs, Family, Summary
from raiffa.symbolic.conjugacy.integrals import diverges
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.recognition import integral
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.solutions.predictive import evidence, predictive
from raiffa.symbolic.solutions.setting import (
    XI,
    Setting,
    all_of,
    given_data,
    is_short,
    over_rows,
)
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
_WORK = {
    "Normal": "complete the square",
    "NormalInverseGamma": "complete the square",
    "VonMises": "add the two cosines",
}


def conjugate_analysis(s: Setting) -> Iterator[Step]:
    """The steps for a named family."""
    if s.changes and not s.update.is_bound_on_parameter:
        yield _change_of_variable(s)
    if s.a.kernel is not None:
        yield _flat_prior(s, s.a.kernel)
    yield _prior(s)
    yield _posterior(s)
    yield _summaries(s)
    if s.a.prior_weight is not None:
        yield _weighted_average(s)
    yield evidence(s, s.update.normaliser_ratio, s.update.base)
    yield predictive(s)
    yield from varying_constants(s)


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


def _change_of_variable(s: Setting) -> Step:
    return (
        Step("Change of variable")
        .saying(
            "The likelihood has a familiar shape in {}, so the conjugate prior is put on that.",
            listed(s.variables),
        )
        .showing(*s.definitions_of_letters, Math("L ∝ {}", s.likelihood_in_variables))
    )


def _flat_prior(s: Setting, kernel: Exprs) -> Step:
    a, family, update = s.a, s.a.named.family, s.update
    conditions = [s.shown_condition(c) for c in a.conditions(family, kernel)]
    step = Step("A flat prior").saying("Under a prior that is flat in {},", s.theta)
    step = proper_if(step.saying("the posterior is the likelihood, normalised."), "It", conditions)
    if S.false in conditions:
        return step
    if update.is_bound_on_parameter:
        letters = dict(zip(update.after, (kernel[0], *a.extremes), strict=True))
        density = update.density(update.after).xreplace(letters)
        return step.showing(Math("p({}) = {}{}", given_data(s.theta), density, s.bounds()))
    member = family.written([s.shown(p) for p in kernel])
    return step.showing(Math("{} ∼ {}", given_data(*s.variables), member))


def imagined_letters(s: Setting) -> tuple[Exprs, dict[Expr, Expr]]:
    """Letters for the sums and the number of some imagined observations, and what each replaces."""
    letters = (*s.a.numbered("a", len(s.a.sums)), s.a.fresh("d"))
    return letters, dict(zip((*s.a.sums, s.a.n), letters, strict=True))


def _prior(s: Setting) -> Step:
    a, family, update = s.a, s.a.named.family, s.update
    step = Step("The conjugate prior").saying("Take a prior with the same shape as the likelihood.")
    if update.is_bound_on_parameter:
        [variable], member = a.named.variables, family.written(update.member(update.before))
        density = Math(
            "p({}) = {}{}", s.theta, update.density(update.before), s.bounds(update.before[1:])
        )
        return step.saying("(That is, {}.)", Math("{} ∼ {}", variable, member)).showing(density)
    if family is families.NORMAL_INVERSE_GAMMA:
        (mean, variance), (m, k, *of_variance) = s.variables, a.prior
        step = step.saying(
            "That is, {} and {}.",
            Math("{} | {} ∼ {}", mean, variance, families.NORMAL.written((m, variance / k))),
            Math("{} ∼ {}", variance, families.INVERSE_GAMMA.written(of_variance)),
        )
    else:
        step = with_parameter_names(step, family)
    log_kernel = family.log_kernel(*s.variables, *a.prior)
    density = merged(antilog(log_kernel) / family.normaliser(*a.prior))
    formulas = [
        Math("{} ∼ {}", listed(s.variables), family.written(a.prior)),
        Math("p({}) = {}{}", listed(s.variables), density, s.bounds(a.prior[1:])),
    ]
    step = step.showing(*side_by_side(formulas))
    if (
        s.changes
        or a.form.bounds
        or len(a.sums) > 1
        or not all(natural := a.natural_hyperparameters or [0])
    ):
        return step
    letters, _ = imagined_letters(s)
    return step.saying(
        "It is proportional to the likelihood of {} imagined observations with {}.",
        letters[-1], Math("{} = {}", over_rows("∑", a.form.statistics[0]), letters[0]),
    ).showing(*side_by_side(equations(letters, natural)))  # fmt: skip


def _posterior(s: Setting) -> Step:
    a, family, update = s.a, s.a.named.family, s.update
    variables = a.model.parameters if update.is_bound_on_parameter else s.variables
    work = _WORK.get(family.name)
    collected = s.kernel(update.after if work else s.posterior)
    step = (
        Step("The posterior")
        .saying(f"Multiply the prior by the likelihood, and {work or 'collect the powers'}.")
        .saying("The result has the prior's form.")
        .showing(
            prior_times_likelihood(
                variables,
                s.kernel(update.before),
                s.likelihood_in_variables,
                Math("{}{}", collected, s.bounds(s.posterior[1:])),
            )
        )
    )
    values = side_by_side(equations(update.after, s.posterior))
    name = Math("{} ∼ {}", given_data(*variables), family.written(update.after))
    if not s.changes or variables[1:]:
        return step.showing(name, *values)
    density = update.density(update.after)
    own = Math("p({}) = {}{}", given_data(s.theta), density, s.bounds(update.after[1:]))
    if not update.is_bound_on_parameter:
        step = step.saying("Times the Jacobian, it gives the density of {} itself.", s.theta)
        return step.showing(name, *values, own)
    [theta] = variables
    space = update.space.with_last(theta, a.range_under(theta, update.member(update.after)))
    if (found := integral(Algebra(space, [theta]).log(density), theta, space)) is None:
        return step.showing(own, *values)
    member = found[1].family.written([shortest(p) for p in found[1].normalised])
    return step.showing(own, *values, Math("{} ∼ {}", given_data(*found[1].variables), member))


def prior_times_likelihood(
    variables: Exprs,
    prior: Expr,
    likelihood: Expr,
    result: Math,
    numbers: Mapping[Symbol, Expr] | None = None,
) -> Chain:
    """The product of the two, and then the `result` of collecting its terms."""
    first, second = (
        Math("({})" if f.is_Add or f.is_Piecewise else "{}", f) for f in (prior, likelihood)
    )
    lines = [Math("∝ {}", first), Math("  × {}", second), Math("∝ {}", result)]
    if is_short(prior, likelihood, prior):
        lines[:2] = [Math("∝ {} × {}", first, second)]
    return Chain(
        Math("p({})", given_data(*variables)), *(Substituted(line, numbers or {}) for line in lines)
    )


def summary_formulas(s: Setting, variable: Expr, summary: Summary) -> list[Math]:
    """The mean, mode and variance that have short closed forms, each with its conditions."""
    return side_by_side(
        Math(
            f"{operator}({{}}) = {{}}{{}}",
            given_data(variable),
            found.value,
            s.provided(found.positive),
        )
        for operator, found in zip(("E", "mode", "Var"), summary, strict=True)
        if found and is_short(found.value) and not diverges(found, s.a.space(*found.positive))
    )


def _summaries(s: Setting) -> Step:
    a, update = s.a, s.update
    described = (
        {}
        if update.is_bound_on_parameter
        else dict(zip(s.variables, update.variable_summaries, strict=True))
    )
    if len(a.model.parameters) == 1:
        described[a.model.parameters[0]] = update.summaries[0]
    formulas = [line for pair in described.items() for line in summary_formulas(s, *pair)]
    noun = "each marginal posterior" if a.model.parameters[1:] else "the posterior's parameters"
    return (
        Step("Posterior mean, mode and variance")
        .saying(f"These follow from {noun}.")
        .showing(*formulas)
    )


def _weighted_average(s: Setting) -> Step:
    a, family, variable = s.a, s.a.named.family, s.variables[0]
    w, estimate = a.fresh("w"), s.shown(shortest(family.maximum(*a.exponents)[0]))
    term = Math("({})" if estimate.is_Add or is_negative(estimate) else "{}", estimate)
    step = Step("A weighted average").saying(
        "The posterior mean is a weighted average of the prior mean and the maximum likelihood "
        "estimate"
    )
    step = step.saying(", if {}", a.prior[0] > 1) if family is families.INVERSE_GAMMA else step
    return step.saying(". The prior's weight {} falls as data arrive.", w).showing(
        *side_by_side(
            [
                Math(
                    "E({}) = {} E({}) + (1 − {}) × {}", given_data(variable), w, variable, w, term
                ),
                Math("{} = {}", w, s.shown(a.prior_weight)),
            ]
        )
    )


def varying_constants(s: Setting) -> Iterator[Step]:
    """The update if the symbolic constants differ between rows, as `fit` lets them."""
    a, family = s.a, s.a.named.family
    constants = [c for c in a.model.constants if any(e.has(c) for e in a.named.exponents)]
    if not constants or any(v.has(*a.model.constants) for v in a.named.variables):
        return
    if family in (families.BETA, families.GAMMA, families.INVERSE_GAMMA, families.NORMAL):
        indexed = {X: XI} | {c: _indexed(s.aliases.get(c, c)) for c in constants}
        first, second = (shortest(exponent).xreplace(indexed) for exponent in a.named.exponents)
        (p, q), (p_n, q_n) = a.prior, s.update.after
        gains = (
            [(1 / q_n, 1 / q, second), (p_n / q_n, p / q, first)]
            if family is families.NORMAL
            else [(p_n, p, first), (q_n, q, second)]
        )
        yield (
            Step("If the constants vary")
            .saying(
                "Where each observation has its own {}, the update sums over them.",
                all_of(constants),
            )
            .showing(
                *side_by_side(
                    Math("{} = {} + {}", new, old, over_rows("∑", gain)) for new, old, gain in gains
                )
            )
        )


def _indexed(constant: Expr) -> Expr:
    return constant.xreplace({name: Symbol(f"{name}_i") for name in constant.free_symbols})
