"""The marginal posterior of a normal mean or variance, by integrating the other out."""

import sympy
from sympy import Expr, S

from raiffa.errors import InputError, unknown
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.families import named
from raiffa.symbolic.conjugacy.recognition import Match, named_density, recognise_student
from raiffa.symbolic.conjugacy.verification import confirm_density, unconfirmed
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.solutions.phrases import given_data
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import ConjugateSetting
from raiffa.symbolic.typesetting.steps import (
    Chain,
    Math,
    Ratio,
    Step,
    equations,
    listed,
    side_by_side,
)
from raiffa.text.sets import POSITIVE, REAL
from raiffa.text.symbols import canonical

_FAMILY = families.NORMAL_INVERSE_GAMMA


class MarginalPosterior(Result):
    """The `density` and the distribution, `law`, of one `variable` under the conjugate prior.

    Student's t is written StudentT(df, location, scale).
    """

    variable: Expr
    density: Expr
    law: Expr


def marginal(setting: ConjugateSetting, name: str) -> MarginalPosterior:
    """Integrate the other variable out of the joint posterior, as the kernel of a named family."""
    analysis, letters = setting.analysis, setting.update.after
    is_variance = _position(setting, name) == 1
    kept, other = setting.variables[::-1] if is_variance else setting.variables
    ranges = dict(zip(letters, _FAMILY.keywords.values(), strict=True))
    ranges.update(zip(setting.variables, (REAL, POSITIVE), strict=True))
    space = Space(ranges).with_last(other, ranges[other])
    conditional = _named(_FAMILY.log_kernel(*setting.variables, *letters), other, space)
    total = conditional.integral
    space = space.with_last(kept, ranges[kept])
    algebra = Algebra(space, [kept])
    log_kernel = algebra.simplified(algebra.log(total), constant=False)
    density = merged(total / _FAMILY.normaliser(*letters))
    confirm_density(density, kept, space, letters[1:])
    kernel = merged(total).as_independent(kept, as_Add=False)[1]
    working = Chain(
        Math("p({})", given_data(kept)),
        Math("∝ ∫ p({}) d{}", given_data(*setting.variables), other),
        Math("∝ {}", antilog(log_kernel) if is_variance else kernel),
    )
    steps = [
        Step("The joint posterior")
        .saying("Under the conjugate prior {}:", _FAMILY.written(analysis.prior))
        .showing(Math("p({}) ∝ {}", given_data(*setting.variables), setting.kernel(letters)))
        .showing(
            *setting.definitions_of_letters, *side_by_side(equations(letters, setting.posterior))
        ),
        Step("Integrate one parameter out")
        .saying("As a function of {}, that is the kernel of {}.", other, conditional.distribution)
        .saying("So its integral is that distribution's normalising constant.")
        .showing(working),
    ]
    reference = analysis.member(-sympy.log(analysis.variables[1]), given_data=True)
    assert reference is not None
    in_reference = dict(zip(letters, map(setting.shown, reference), strict=True))
    name_it = _variance if is_variance else _mean
    distribution, more = name_it(setting, log_kernel, space, in_reference)
    final = dict(zip(letters, analysis.posterior, strict=True)) | setting.changes
    variable, density = setting.changes.get(kept, kept), density.xreplace(final)
    return MarginalPosterior(
        setting, steps + more, variable=variable, density=density, law=distribution.xreplace(final)
    )


def _position(setting: ConjugateSetting, name: str) -> int:
    """0 if `name` is the parameter that sets the mean, and 1 if it sets the variance."""
    if setting.family is not _FAMILY:
        raise InputError(
            "this model has one parameter, whose posterior is in the derivation itself"
        )
    for word, meaning in setting.names.items():
        if canonical(word) == canonical(str(name)) and meaning.has(*setting.analysis.owners):
            return int(meaning.has(setting.analysis.owners[1]))
    raise InputError(
        unknown("parameter", name, setting.keywords or map(str, setting.analysis.parameters))
    )


def _named(log_kernel: Expr, variable: Expr, space: Space) -> Match:
    if (match := named_density(log_kernel, variable, space)) is None:
        raise unconfirmed("the marginal posterior")
    return match


def _reference_step(setting: ConjugateSetting) -> Step:
    prior = Math("p({}) ∝ {}", listed(setting.variables), 1 / setting.variables[1])
    limit = equations(setting.analysis.prior[1:], (S.Zero, -S.Half, S.Zero))
    return (
        Step("The reference prior")
        .saying("The prior {} is the limit {}.", prior, listed(limit))
        .saying("The posterior intervals are then the classical ones, from the same pivot.")
    )


def _mean(
    setting: ConjugateSetting, log_kernel: Expr, space: Space, in_reference: dict[Expr, Expr]
) -> tuple[Expr, list[Step]]:
    """The mean's Student t, and its steps. `in_reference` has the letters under 1 / variance."""
    mean, n = setting.variables[0], setting.analysis.n
    if (student := recognise_student(log_kernel, mean, space)) is None:
        raise unconfirmed("the marginal posterior")
    df, location, squared_scale = student

    def standardised(df: Expr, location: Expr, scale: Expr) -> Math:
        return Math("{} ∼ {}", given_data(Ratio(mean - location, scale)), named("StudentT", df))

    scale = sympy.sqrt(squared_scale, evaluate=False)
    classical_df, centre, squared_error = (shortest(p.xreplace(in_reference)) for p in student)
    sd = setting.analysis.new_symbol("s", "s_x")
    in_sd = shortest(squared_error.xreplace({setting.squares: (n - 1) * sd**2}))
    error = sympy.powdenest(sympy.sqrt(in_sd), force=True)
    classical = [standardised(classical_df, centre, error)]
    if error.has(sd):
        classical.append(Math("{} = {}", sd**2, setting.squares / (n - 1)))
    df_given_data = df.xreplace(dict(zip(setting.update.after, setting.posterior, strict=True)))
    steps = [
        Step("Student's t")
        .saying("This is the kernel of Student's t,")
        .saying("with ${} = {}$ degrees of freedom.", df, df_given_data)
        .showing(standardised(df, location, scale)),
        _reference_step(setting).showing(*side_by_side(classical)),
    ]
    return named("StudentT", df, location, scale), steps


def _variance(
    setting: ConjugateSetting, log_kernel: Expr, space: Space, in_reference: dict[Expr, Expr]
) -> tuple[Expr, list[Step]]:
    """The same for the variance's inverse gamma distribution."""
    variance = setting.variables[1]
    match = _named(log_kernel, variance, space)
    df, squares = (shortest(2 * p.xreplace(in_reference)) for p in match.member)
    name = Math("{} ∼ {}", given_data(variance), match.distribution)
    pivot = Math("{} ∼ {}", given_data(squares / variance), named("ChiSquared", df))
    return match.distribution, [
        Step("Its name", "That is the kernel of a named family.").showing(name),
        _reference_step(setting).showing(pivot),
    ]
