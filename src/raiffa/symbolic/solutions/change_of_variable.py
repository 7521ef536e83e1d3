"""The posterior of a function of the parameter, and the update in chi-squared notation."""

from sympy import Expr, S

from raiffa.errors import InputError
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.conditions import inequalities
from raiffa.symbolic.conjugacy.families import named
from raiffa.symbolic.conjugacy.recognition import named_density
from raiffa.symbolic.conjugacy.update import after
from raiffa.symbolic.conjugacy.verification import confirm_density
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import PSI, derivative, inverse
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.solutions.phrases import all_of, given_data, summed
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import ConjugateSetting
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


def transformed(setting: ConjugateSetting, formula: str) -> TransformedPosterior:
    """The posterior of φ = formula(θ): substitute the inverse, and multiply by the Jacobian."""
    analysis, family = setting.analysis, setting.family
    if analysis.has_several_parameters:
        raise InputError("a change of variable needs a model with one parameter")
    [variable], [theta] = analysis.variables, analysis.parameters
    new = read_formula(formula, setting.names)
    phi, letters = analysis.new_symbol("phi"), tuple(map(after, analysis.prior))
    space = analysis.data_space(*letters)
    if (undo := inverse(new, theta, space)) is None or family is families.VON_MISES:
        raise InputError(
            f"{formula!r} must rise or fall steadily with {theta}, and be solvable for it"
        )
    ends = [space.limit(new, theta, end) for end in analysis.range_under(theta, letters).ends]
    where = Set(*ends[:: space.direction(new, theta)])
    space, substitution = space.including({phi: where}), {theta: undo.xreplace({PSI: phi})}
    log_jacobian = analysis.log_jacobian - analysis.in_theta.log(shortest(derivative(new, theta)))
    log_kernel = (family.log_kernel(variable, *letters) + log_jacobian).xreplace(substitution)
    kernel = antilog(Algebra(space, [phi]).simplified(log_kernel))
    density = merged(kernel / family.normaliser(*letters))
    confirm_density(density, phi, space, tuple(family.positive(letters)))
    steps = [
        Step("The posterior")
        .saying("Under the conjugate prior {}:", family.written(analysis.prior))
        .showing(Math("{} ∼ {}", given_data(variable), family.written(letters)))
        .showing(*side_by_side(equations(letters, map(setting.shown, analysis.posterior)))),
        Step("Change of variable")
        .saying("Let ${} = {}$.", phi, new)
        .saying("Substitute ${} = {}$ in the density,", variable, variable.xreplace(substitution))
        .saying("and multiply by the size of its derivative.")
        .showing(Math("p({}) = {},  {} ∈ {}", given_data(phi), density, phi, where)),
    ]
    updated, name = dict(zip(letters, analysis.posterior, strict=True)), None
    if (match := named_density(log_kernel, phi, space)) and match.variables == (phi,):
        name = match.distribution.xreplace(updated)
        step = Step("Its name", "That density is of a named family.")
        steps.append(
            step.showing(Math("{} ∼ {}", given_data(new), name), *setting.definitions_of_sums)
        )
    density = density.xreplace(updated)
    return TransformedPosterior(setting, steps, variable=phi, density=density, law=name)


def chi_squared(setting: ConjugateSetting) -> ChiSquaredUpdate:
    """The update of a gamma or inverse gamma prior, in which Gamma(k/2, m/2) is χ²(k) / m."""
    analysis, family, variable = setting.analysis, setting.family, setting.analysis.variables[0]
    if family not in (families.GAMMA, families.INVERSE_GAMMA):
        raise InputError(f"chi-squared is for gamma and inverse gamma priors, not {family.name}")
    is_rate = family is families.GAMMA
    k, m = analysis.new_symbol("k"), analysis.new_symbol("m" if is_rate else "S_0")
    df, multiplier = (2 * parameter for parameter in analysis.updated((k / 2, m / 2)))
    scaled = variable if is_rate else 1 / variable

    def pivot(factor: Expr, degrees: Expr) -> Math:
        is_reordered = factor.is_Add and is_rate and scaled.is_Symbol  # SymPy puts θ first.
        product = Math("({}) {}", factor, scaled) if is_reordered else factor * scaled
        return Math("{} ∼ {}", product, named("ChiSquared", degrees))

    prior = Step("The prior").saying(
        "{} is {}, so the conjugate prior {} can be written with chi-squared.",
        named("ChiSquared", k), families.GAMMA.written((k / 2, S.Half)),
        family.written((k / 2, m / 2)),
    )  # fmt: skip
    if (df - k, multiplier - m) == (analysis.n, *analysis.sums):
        total = Math("{} = {}", summed(analysis.form.statistics[0]), m)
        prior = prior.saying("It is worth {} observations with {}.", k, total)
    limit = Step("The improper limit").saying("Setting ${} = {} = 0$ gives the", k, m)
    limit = limit.saying("improper prior $p({}) ∝ {}$.", variable, 1 / variable)
    if conditions := inequalities(analysis, [df - k, multiplier - m]):
        limit = limit.saying("The posterior is proper once {}.", all_of(conditions))
    if not (df - k).has(*analysis.sums):
        limit = limit.saying("Its intervals are the classical ones, from the same pivot.")
    steps = [
        prior.showing(pivot(m, k)),
        Step("The posterior")
        .saying("The data add {} to the degrees of freedom", df - k)
        .saying("and {} to the multiplier:", multiplier - m)
        .showing(pivot(multiplier, df)),
        limit.showing(pivot(multiplier - m, df - k)),
    ]
    return ChiSquaredUpdate(setting, steps, df=df, multiplier=multiplier)
