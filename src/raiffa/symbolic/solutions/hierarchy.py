"""The posterior of a hyperparameter, when the conjugate prior has a prior of its own."""

from collections.abc import Mapping

from sympy import Expr, S

from raiffa.errors import InputError
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.model import checked_space
from raiffa.symbolic.conjugacy.recognition import Match, integral
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.convergence import convergence
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.solutions.conjugate import given_data, law, proper_if
from raiffa.symbolic.solutions.extensions import Result, as_gammas, read_prior
from raiffa.symbolic.typesetting.steps import Math, Step, listed, say
from raiffa.text.mathematics import read_formula, symbol
from raiffa.text.sets import read_set


def hierarchy(a: Analysis, prior: str, learn: Mapping[str, str], hyperprior: str) -> Result:
    family, variables = a.named[:2]
    if not (isinstance(learn, Mapping) and len(learn) == 1):
        raise InputError('learn must give one hyperparameter its range: {"lambda": "(0, inf)"}')
    [(name, text)] = learn.items()
    lam, parameters = symbol(name), read_prior(a, prior)
    if lam in a.space().sets or not any(p.has(lam) for p in parameters):
        raise InputError(f"the hyperparameter needs a name of its own, used in {prior!r}")
    weight = read_formula(hyperprior, None)
    space = a.space(*parameters, weight).including(checked_space({lam: read_set(text, {})}).sets)
    algebra = Algebra(space, [lam])
    log_posterior = algebra.simplified(
        algebra.log(weight) + a.log_evidence(parameters), constant=False
    )
    steps = [
        say("The prior has two levels.").showing(
            Math("{} | {} ∼ {}", listed(variables), lam, law(family, parameters)),
            Math("p({}) ∝ {},  {} ∈ {}", lam, weight, lam, space.sets[lam]),
        ),
        say(
            "Given {}, the analysis is conjugate. Its evidence is the likelihood of {}, so the "
            "marginal posterior is that times the hyperprior.", lam, lam,
        ).showing(
            Math("{} | {}, data ∼ {}", listed(variables), lam, law(family, a.updated(parameters))),
            Math("p({}) ∝ {}", given_data((lam,)), antilog(log_posterior)),
        ),
    ]  # fmt: skip
    density, named, positives = (
        antilog(log_posterior),
        None,
        convergence(log_posterior, lam, space, a.is_sure),
    )
    if found := integral(log_posterior, lam, space):
        total, match = found
        density, named = merged(as_gammas(density / total)), _law_of(match)
        positives = match.family.positive(match.normalised) if positives is None else positives
        steps.append(
            say("This is the kernel of a named law, which gives its constant.").showing(
                Math("p({}) = {}", given_data((lam,)), density),
                Math("{} ∼ {}", given_data(match.variables), named),
            )
        )
    conditions, finite_mean = (
        None if exprs is None else a.inequalities(exprs)
        for exprs in (
            positives,
            convergence(log_posterior + algebra.log(lam), lam, space, a.is_sure),
        )
    )
    marginal = _marginal(a, parameters, weight, lam, space)
    steps.append(_propriety(lam, conditions, finite_mean))
    if marginal is not None:
        steps.append(
            say("Integrating {} out of the prior instead gives the parameter's own posterior.", lam)
            .showing(Math("{} ∼ {}", given_data(variables), marginal))
        )  # fmt: skip
    variable = found[1].variables[0] if found else lam
    return Result(
        steps, density=density, variable=variable, law=named, conditions=conditions,
        conditions_for_mean=finite_mean, marginal=marginal,
    )  # fmt: skip


def _law_of(match: Match) -> Expr:
    return law(match.family, tuple(map(shortest, match.normalised)))


def _propriety(lam: Expr, conditions: list[Expr] | None, for_mean: list[Expr] | None) -> Step:
    if conditions is None:
        return say("Whether this posterior is proper has not been decided.")
    if S.false in conditions:
        return say("This posterior is improper, whatever the data.")
    ending, parts = proper_if(conditions)
    sentence = f"The posterior is {ending}."
    if for_mean is not None and S.false in for_mean:
        sentence, parts = sentence + " The mean of {} is infinite.", (*parts, lam)
    elif for_mean and for_mean != conditions:
        sentence += " The mean of {} is finite if " + " and ".join(["{}"] * len(for_mean)) + "."
        parts = (*parts, lam, *for_mean)
    return say(sentence, *parts)


def _marginal(a: Analysis, prior: Exprs, weight: Expr, lam: Expr, space: Space) -> Expr | None:
    """The parameter's posterior, if its marginal prior is still in the conjugate family."""
    family, variables = a.named[:2]
    algebra = Algebra(space, [lam])
    log_prior = family.log_kernel(*variables, *prior) - algebra.log(family.normaliser(*prior))
    found = integral(log_prior + algebra.log(weight), lam, space)
    if found is None or family is families.PARETO:
        return None
    total, match = found
    if min(map(space.sign, match.family.positive(match.normalised))) <= 0:
        return None
    in_theta = Algebra(space, a.model.parameters)
    exponents = in_theta.combination(in_theta.log(total), family.basis(*variables))
    if exponents is None:
        return None
    summed = [own + more for own, more in zip(a.exponents, exponents[:-1], strict=True)]
    return law(family, tuple(map(shortest, family.normalised(summed))))
