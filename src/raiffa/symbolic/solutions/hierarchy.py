"""The posterior of a hyperparameter, when the conjugate prior has a prior of its own."""

from collections.abc import Mapping
from functools import partial

from sympy import Expr, S, Symbol

from raiffa.errors import InputError
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.conditions import inequalities, is_always_positive
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.model import check_sign, checked_space
from raiffa.symbolic.conjugacy.recognition import named_density
from raiffa.symbolic.conjugacy.verification import confirm_density, is_convergence_confirmed
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.convergence import convergence
from raiffa.symbolic.expressions.piecewise import truncated
from raiffa.symbolic.expressions.simplification import antilog, as_gammas, merged, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.solutions.conjugate import proper_if
from raiffa.symbolic.solutions.phrases import all_of, given_data
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import ConjugateSetting
from raiffa.symbolic.solutions.typed_priors import (
    read_density,
    read_member,
    refuse_constant,
    refuse_reserved,
)
from raiffa.symbolic.typesetting.steps import Math, Step, listed
from raiffa.text.sets import read_set
from raiffa.text.symbols import meanings, symbol


class HyperparameterPosterior(Result):
    """The marginal posterior of a hyperparameter. If it is improper, it has no distribution.

    Attributes:
        density: normalised if there is a `law`, and otherwise up to a constant.
        law: the distribution of `variable`, the hyperparameter or a function of it, if it is named.
        conditions, conditions_for_mean: for it to be proper and to have a mean; None if undecided.
        marginal: the distribution of the parameter itself, if it is still in the conjugate family.
    """

    density: Expr | None
    variable: Expr
    law: Expr | None
    conditions: Exprs | None
    conditions_for_mean: Exprs | None
    marginal: Expr | None


def hierarchy(
    setting: ConjugateSetting, prior: str, learn: Mapping[str, str], hyperprior: str
) -> HyperparameterPosterior:
    """Given the hyperparameter λ the analysis is conjugate, so p(λ | data) ∝ p(λ) × evidence."""
    analysis, family, variables = setting.analysis, setting.family, setting.analysis.variables
    lam, member, weight, space = _read(analysis, prior, learn, hyperprior)
    algebra = Algebra(space, [lam])
    log_posterior = algebra.log(weight) + analysis.log_evidence(member)
    log_posterior = algebra.simplified(log_posterior, constant=False)
    density = antilog(log_posterior)
    conditional = family.written(analysis.updated(member))
    steps = [
        Step("The prior", "It has two levels.")
        .showing(Math("{} | {} ∼ {}", listed(variables), lam, family.written(member)))
        .showing(Math("p({}) ∝ {},  {} ∈ {}", lam, weight, lam, space.sets[lam])),
        Step("The hyperparameter")
        .saying("Given {}, the analysis is conjugate. Its evidence is the likelihood of", lam)
        .saying("{}, so the marginal posterior is that times the hyperprior.", lam)
        .showing(Math("{} | {}, data ∼ {}", listed(variables), lam, conditional))
        .showing(Math("p({}) ∝ {}", given_data(lam), density), *setting.definitions_of_sums),
    ]
    conditions = _conditions(analysis, log_posterior, lam, space)
    for_mean = _conditions(analysis, log_posterior + algebra.log(lam), lam, space)
    steps.append(_propriety(lam, conditions, for_mean))
    variable, distribution, marginal = lam, None, None
    if conditions == [S.false]:
        density = None
    elif match := named_density(log_posterior, lam, space):
        [variable], distribution = match.variables, match.distribution
        density = merged(as_gammas(density / match.integral))
        confirm_density(density, lam, space, match.positive)
        steps.append(
            Step("Its name", "The kernel is that of a named family, which gives its constant.")
            .showing(Math("p({}) = {}", given_data(lam), density))
            .showing(Math("{} ∼ {}", given_data(variable), distribution))
        )
    if density is not None and (marginal := _marginal(analysis, member, weight, lam, space)):
        steps.append(
            Step("The parameter")
            .saying("Integrating {} out of the prior instead", lam)
            .saying("gives the parameter's own posterior.")
            .showing(Math("{} ∼ {}", given_data(*variables), marginal))
        )
    return HyperparameterPosterior(
        setting, steps, [lam], density=density, variable=variable, law=distribution,
        conditions=conditions, conditions_for_mean=for_mean, marginal=marginal,
    )  # fmt: skip


def _read(
    analysis: ConjugateAnalysis, prior: str, learn: Mapping[str, str], hyperprior: str
) -> tuple[Symbol, Exprs, Expr, Space]:
    """The hyperparameter, the prior's parameters, the hyperprior, and a space that has them all."""
    if not (isinstance(learn, Mapping) and len(learn) == 1):
        raise InputError('learn must give one hyperparameter its range: {"lambda": "(0, inf)"}')
    [(name, text)] = learn.items()
    lam = symbol(name)
    names = meanings({each: each for each in (*analysis.model.constants, lam)})
    member = read_member(analysis, analysis.family, prior, names)
    weight = read_density(hyperprior, names, [lam])
    if lam in analysis.data_space().sets or not any(p.has(lam) for p in member):
        raise InputError(f"the hyperparameter needs a name of its own, used in {prior!r}")
    refuse_reserved(analysis, [weight], analysis.model.constants)
    where = checked_space({lam: read_set(text, {}, lam)}).sets[lam]
    space = analysis.data_space(*member, weight).with_last(lam, where)
    weight, where = truncated(weight, lam, space)
    space = space.including({lam: where})
    refuse_constant(hyperprior, weight, [lam], where)
    check_sign(weight, space, "hyperprior")
    if any(space.negatives(p).any() for p in analysis.family.positive(member)):
        raise InputError(f"{prior} is not a proper prior for every {lam} in its range")
    return lam, member, weight, space


def _conditions(
    analysis: ConjugateAnalysis, log_integrand: Expr, lam: Symbol, space: Space
) -> list[Expr] | None:
    """For an integral to be finite: from its tails or from its kernel, if quadrature agrees."""
    positive = convergence(log_integrand, lam, space, partial(is_always_positive, analysis))
    if positive is None and (match := named_density(log_integrand, lam, space)):
        positive = list(match.positive)
    if positive is None or not is_convergence_confirmed(positive, log_integrand, lam, space):
        return None
    return inequalities(analysis, positive)


def _propriety(lam: Symbol, conditions: list[Expr] | None, for_mean: list[Expr] | None) -> Step:
    step = Step("Propriety")
    if conditions is None:
        return step.saying("Whether this posterior is proper has not been decided.")
    step = proper_if(step, "The posterior", conditions)
    if S.false in conditions or not for_mean or for_mean == conditions:
        return step
    if S.false in for_mean:
        return step.saying("The mean of {} is not finite.", lam)
    return step.saying("The mean of {} is finite if {}.", lam, all_of(for_mean))


def _marginal(
    analysis: ConjugateAnalysis, prior: Exprs, weight: Expr, lam: Symbol, space: Space
) -> Expr | None:
    """The parameter's posterior, if its marginal prior is still in the conjugate family."""
    family, variables = analysis.family, analysis.variables
    algebra = Algebra(space, [lam])
    log_prior = family.log_kernel(*variables, *prior) - algebra.log(family.normaliser(*prior))
    match = named_density(log_prior + algebra.log(weight), lam, space)
    if match is None or family is families.PARETO or min(map(space.sign, match.positive)) <= 0:
        return None
    in_theta = Algebra(space, analysis.parameters)
    exponents = in_theta.combination(in_theta.log(match.integral), family.basis(*variables))
    if exponents is None:
        return None
    summed = [own + more for own, more in zip(analysis.exponents, exponents[:-1], strict=True)]
    return family.written([*map(shortest, family.normalised(summed))])
