"""The posterior of a hyperparameter, when the conjugate prior has a prior of its own."""

from collections.abc import Mapping

from sympy import Expr, S, Symbol

from raiffa.errors import InputError
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.model import check_sign, checked_space
from raiffa.symbolic.conjugacy.recognition import integral
from raiffa.symbolic.conjugacy.verification import confirm_density, is_convergence_confirmed
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.convergence import convergence
from raiffa.symbolic.expressions.piecewise import truncated
from raiffa.symbolic.expressions.simplification import antilog, as_gammas, merged, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.solutions.conjugate import proper_if
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import Setting, all_of, given_data
from raiffa.symbolic.solutions.typed_priors import read_member, refuse_reserved
from raiffa.symbolic.typesetting.steps import Math, Step, listed
from raiffa.text.mathematics import read_formula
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
    s: Setting, prior: str, learn: Mapping[str, str], hyperprior: str
) -> HyperparameterPosterior:
    a, family, variables = s.a, s.a.named.family, s.a.named.variables
    if not (isinstance(learn, Mapping) and len(learn) == 1):
        raise InputError('learn must give one hyperparameter its range: {"lambda": "(0, inf)"}')
    [(name, text)] = learn.items()
    lam = symbol(name)
    names = meanings({each: each for each in (*a.model.constants, lam)})
    parameters, weight = (
        read_member(a, family, prior, names),
        read_formula(hyperprior, names, allow_new=True),
    )
    if lam in a.space().sets or not any(p.has(lam) for p in parameters):
        raise InputError(f"the hyperparameter needs a name of its own, used in {prior!r}")
    refuse_reserved(a, [weight], a.model.constants)
    space = a.space(*parameters, weight).with_last(
        lam, checked_space({lam: read_set(text, {}, lam)}).sets[lam]
    )
    weight, where = truncated(weight, lam, space)
    space = space.including({lam: where})
    check_sign(weight, space, "hyperprior")
    if any(space.negatives(p).any() for p in family.positive(parameters)):
        raise InputError(f"{prior} is not a proper prior for every {lam} in its range")
    algebra = Algebra(space, [lam])
    log_posterior = algebra.simplified(
        algebra.log(weight) + a.log_evidence(parameters), constant=False
    )
    density = antilog(log_posterior)
    steps = [
        Step("The prior", "It has two levels.").showing(
            Math("{} | {} ∼ {}", listed(variables), lam, family.written(parameters)),
            Math("p({}) ∝ {},  {} ∈ {}", lam, weight, lam, where),
        ),
        Step("The hyperparameter")
        .saying(
            "Given {}, the analysis is conjugate. Its evidence is the likelihood of {},", lam, lam
        )
        .saying("so the marginal posterior is that times the hyperprior.")
        .showing(
            Math(
                "{} | {}, data ∼ {}", listed(variables), lam, family.written(a.updated(parameters))
            ),
            Math("p({}) ∝ {}", given_data(lam), density),
            *s.definitions_of_sums,
        ),
    ]
    conditions, for_mean = (
        _conditions(a, log_posterior + k * algebra.log(lam), lam, space) for k in (0, 1)
    )
    steps.append(_propriety(lam, conditions, for_mean))
    variable, law, marginal = lam, None, None
    if conditions == [S.false]:
        density = None
    elif found := integral(log_posterior, lam, space):
        total, match = found
        [variable], law = match.variables, match.family.written([*map(shortest, match.normalised)])
        density = merged(as_gammas(density / total))
        confirm_density(density, lam, space, tuple(match.family.positive(match.normalised)))
        steps.append(
            Step(
                "Its name", "The kernel is that of a named family, which gives its constant."
            ).showing(
                Math("p({}) = {}", given_data(lam), density),
                Math("{} ∼ {}", given_data(variable), law),
            )
        )
    if (
        density is not None
        and (marginal := _marginal(a, parameters, weight, lam, space)) is not None
    ):
        steps.append(
            Step("The parameter")
            .saying(
                "Integrating {} out of the prior instead gives the parameter's own posterior.", lam
            )
            .showing(Math("{} ∼ {}", given_data(*variables), marginal))
        )
    return HyperparameterPosterior(
        s, steps, [lam], density=density, variable=variable, law=law, conditions=conditions,
        conditions_for_mean=for_mean, marginal=marginal,
    )  # fmt: skip


def _conditions(a: Analysis, log_integrand: Expr, lam: Symbol, space: Space) -> list[Expr] | None:
    """For an integral to be finite: from its tails or from its kernel, if quadrature agrees."""
    positive = convergence(log_integrand, lam, space, a.is_sure)
    if positive is None and (found := integral(log_integrand, lam, space)):
        positive = found[1].family.positive(found[1].normalised)
    if positive is None or not is_convergence_confirmed(positive, log_integrand, lam, space):
        return None
    return a.inequalities(positive)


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


def _marginal(a: Analysis, prior: Exprs, weight: Expr, lam: Symbol, space: Space) -> Expr | None:
    """The parameter's posterior, if its marginal prior is still in the conjugate family."""
    family, variables = a.named.family, a.named.variables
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
    return family.written([*map(shortest, family.normalised(summed))])
