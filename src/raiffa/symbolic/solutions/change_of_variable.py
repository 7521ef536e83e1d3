"""The posterior of a function of the parameter, and the update in chi-squared notation."""

from sympy import Expr, S

from raiffa.errors import InputError
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.families import named
from raiffa.symbolic.conjugacy.recognition import integral
from raiffa.symbolic.conjugacy.update import after
from raiffa.symbolic.conjugacy.verification import confirm_density
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import PSI, derivative, inverse
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import Setting, all_of, given_data, summed
from raiffa.symbolic.typesetting.steps import Math, Step, equations, side_by_side
from raiffa.text.mathematics import read_formula
from raiffa.text.sets import Set


class TransformedPosterior(Result):
    """The `density` of the new `variable`, and its distribution, `law`, if that has a name."""

    variable: Expr
    density: Expr
    law: Expr | None


class ChiSquaredUpdate(Result):
    """Given the data, `multiplier` × the rate (or ÷ the scale) is chi-squared with `df`."""

    df: Expr
    multiplier: Expr


def transformed(s: Setting, formula: str) -> TransformedPosterior:
    a, family = s.a, s.a.named.family
    if a.model.parameters[1:]:
        raise InputError("a change of variable needs a model with one parameter")
    [variable], [theta], new = a.named.variables, a.model.parameters, read_formula(formula, s.names)
    phi, letters = a.fresh("phi"), tuple(map(after, a.prior))
    space = a.space(*letters)
    if (undo := inverse(new, theta, space)) is None or family is families.VON_MISES:
        raise InputError(
            f"{formula!r} must rise or fall steadily with {theta}, and be solvable for it"
        )
    ends = [space.limit(new, theta, end) for end in a.range_under(theta, letters).ends]
    where = Set(*ends[:: space.direction(new, theta)])
    space, substitution = space.including({phi: where}), {theta: undo.xreplace({PSI: phi})}
    log_jacobian = a.log_jacobian - a.in_theta.log(shortest(derivative(new, theta)))
    log_kernel = (family.log_kernel(variable, *letters) + log_jacobian).xreplace(substitution)
    density = merged(
        antilog(Algebra(space, [phi]).simplified(log_kernel)) / family.normaliser(*letters)
    )
    confirm_density(density, phi, space, tuple(family.positive(letters)))
    steps = [
        Step("The posterior", "Under the conjugate prior {}:", (family.written(a.prior),)).showing(
            Math("{} ∼ {}", given_data(variable), family.written(letters)),
            *side_by_side(equations(letters, map(s.shown, a.posterior))),
        ),
        Step("Change of variable")
        .saying("Let {}.", Math("{} = {}", phi, new))
        .saying(
            "Substitute {} in the density, and multiply by the size of its derivative.",
            Math("{} = {}", variable, variable.xreplace(substitution)),
        )
        .showing(Math("p({}) = {},  {} ∈ {}", given_data(phi), density, phi, where)),
    ]
    updated, law = dict(zip(letters, a.posterior, strict=True)), None
    if (found := integral(log_kernel, phi, space)) and found[1].variables == (phi,):
        law = found[1].family.written([shortest(p).xreplace(updated) for p in found[1].normalised])
        steps.append(
            Step("Its name", "That density is of a named family.").showing(
                Math("{} ∼ {}", given_data(new), law), *s.definitions_of_sums
            )
        )
    return TransformedPosterior(s, steps, variable=phi, density=density.xreplace(updated), law=law)


def chi_squared(s: Setting) -> ChiSquaredUpdate:
    a, family, variable = s.a, s.a.named.family, s.a.named.variables[0]
    if family not in (families.GAMMA, families.INVERSE_GAMMA):
        raise InputError(f"chi-squared is for gamma and inverse gamma priors, not {family.name}")
    is_rate = family is families.GAMMA
    k, m = a.fresh("k"), a.fresh("m" if is_rate else "S_0")
    df, multiplier = (2 * parameter for parameter in a.updated((k / 2, m / 2)))
    scaled = variable if is_rate else 1 / variable

    def pivot(factor: Expr, degrees: Expr) -> Math:
        product = Math("({}) {}", factor, scaled) if factor.is_Add and is_rate else factor * scaled
        return Math("{} ∼ {}", product, named("ChiSquared", degrees))

    prior = Step("The prior").saying(
        "{} is {}, so the conjugate prior {} can be written with chi-squared.",
        named("ChiSquared", k), families.GAMMA.written((k / 2, S.Half)),
        family.written((k / 2, m / 2)),
    )  # fmt: skip
    if (df - k, multiplier - m) == (a.n, *a.sums):
        prior = prior.saying(
            "It is worth {} observations with {}.",
            k,
            Math("{} = {}", summed(a.form.statistics[0]), m),
        )
    limit = Step("The improper limit").saying(
        "Setting {} gives the improper prior {}.",
        Math("{} = {} = 0", k, m),
        Math("p({}) ∝ {}", variable, 1 / variable),
    )
    if conditions := a.inequalities([df - k, multiplier - m]):
        limit = limit.saying("The posterior is proper once {}.", all_of(conditions))
    if not (df - k).has(*a.sums):
        limit = limit.saying("Its intervals are the classical ones, from the same pivot.")
    steps = [
        prior.showing(pivot(m, k)),
        Step("The posterior")
        .saying(
            "The data add {} to the degrees of freedom and {} to the multiplier:",
            df - k,
            multiplier - m,
        )
        .showing(pivot(multiplier, df)),
        limit.showing(pivot(multiplier - m, df - k)),
    ]
    return ChiSquaredUpdate(s, steps, df=df, multiplier=multiplier)
