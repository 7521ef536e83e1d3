"""The marginal posterior of a normal mean or variance, by integrating the other out."""

import sympy
from sympy import Expr, S

from raiffa.errors import InputError, unknown
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.families import Exprs, named
from raiffa.symbolic.conjugacy.recognition import integral, recognise_student
from raiffa.symbolic.conjugacy.verification import confirm_density, unconfirmed
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.simplification import antilog, merged, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import Setting, given_data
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


def marginal(s: Setting, name: str) -> MarginalPosterior:
    a, letters = s.a, s.update.after
    if a.named.family is not _FAMILY:
        raise InputError(
            "this model has one parameter, whose posterior is in the derivation itself"
        )
    owners = {canonical(key): value.free_symbols for key, value in s.names.items()}
    at = next(
        (i for i, p in enumerate(a.named.owners) if owners.get(canonical(str(name))) == {p}), None
    )
    if at is None:
        raise InputError(unknown("parameter", name, s.keywords or map(str, a.model.parameters)))
    kept, other = s.variables[at], s.variables[1 - at]
    ranges = dict(
        zip((*letters, *s.variables), (*_FAMILY.keywords.values(), REAL, POSITIVE), strict=True)
    )
    space = Space(ranges).with_last(other, ranges[other])
    log_joint = _FAMILY.log_kernel(*s.variables, *letters)
    if (found := integral(log_joint, other, space)) is None:
        raise unconfirmed("the marginal posterior")
    total, conditional = found
    space = space.with_last(kept, ranges[kept])
    algebra = Algebra(space, [kept])
    log_kernel = algebra.simplified(algebra.log(total), constant=False)
    density = merged(total / _FAMILY.normaliser(*letters))
    confirm_density(density, kept, space, letters[1:])
    steps = [
        Step(
            "The joint posterior", "Under the conjugate prior {}:", (_FAMILY.written(a.prior),)
        ).showing(
            Math("p({}) ∝ {}", given_data(*s.variables), s.kernel(letters)),
            *s.definitions_of_letters,
            *side_by_side(equations(letters, s.posterior)),
        ),
        Step("Integrate one parameter out")
        .saying(
            "As a function of {}, that is the kernel of {}.",
            other,
            conditional.family.written([*map(shortest, conditional.normalised)]),
        )
        .saying("So its integral is that distribution's normalising constant.")
        .showing(
            Chain(
                Math("p({})", given_data(kept)),
                Math("∝ ∫ p({}) d{}", given_data(*s.variables), other),
                Math(
                    "∝ {}",
                    antilog(log_kernel)
                    if at
                    else merged(total).as_independent(kept, as_Add=False)[1],
                ),
            )
        ),
    ]
    reference = a.member(-sympy.log(a.named.variables[1]), given_data=True)
    assert reference is not None
    in_reference = dict(zip(letters, map(s.shown, reference), strict=True))
    law, more = (_variance if at else _mean)(s, log_kernel, space, in_reference)
    final = dict(zip(letters, a.posterior, strict=True)) | s.changes
    variable = s.changes.get(kept, kept)
    return MarginalPosterior(
        s, steps + more, variable=variable, density=density.xreplace(final), law=law.xreplace(final)
    )


def _reference_step(s: Setting) -> Step:
    prior = Math("p({}) ∝ {}", listed(s.variables), 1 / s.variables[1])
    limit = equations(s.a.prior[1:], (S.Zero, -S.Half, S.Zero))
    return Step("The reference prior").saying("The prior {} is the limit {}.", prior, listed(limit))


def _mean(
    s: Setting, log_kernel: Expr, space: Space, in_reference: dict[Expr, Expr]
) -> tuple[Expr, list[Step]]:
    mean, n = s.variables[0], s.a.n
    if (student := recognise_student(log_kernel, mean, space)) is None:
        raise unconfirmed("the marginal posterior")
    df, location, squared_scale = student

    def standardised(df: Expr, location: Expr, scale: Expr) -> Math:
        return Math("{} ∼ {}", given_data(Ratio(mean - location, scale)), named("StudentT", df))

    scale = sympy.sqrt(squared_scale, evaluate=False)
    classical: Exprs = tuple(shortest(part.xreplace(in_reference)) for part in student)
    sd = s.a.fresh("s", "s_x")
    in_sd = sympy.powdenest(
        sympy.sqrt(shortest(classical[2].xreplace({s.squares: (n - 1) * sd**2}))), force=True
    )
    definitions = [Math("{} = {}", sd**2, s.squares / (n - 1))] * in_sd.has(sd)
    steps = [
        Step("Student's t")
        .saying(
            "This is the kernel of Student's t, with {} degrees of freedom.",
            Math("{} = {}", df, df.xreplace(dict(zip(s.update.after, s.posterior, strict=True)))),
        )
        .showing(standardised(df, location, scale)),
        _reference_step(s)
        .saying("The posterior intervals are then the classical ones, from the same pivot.")
        .showing(*side_by_side([standardised(classical[0], classical[1], in_sd), *definitions])),
    ]
    return named("StudentT", df, location, scale), steps


def _variance(
    s: Setting, log_kernel: Expr, space: Space, in_reference: dict[Expr, Expr]
) -> tuple[Expr, list[Step]]:
    variance = s.variables[1]
    if (found := integral(log_kernel, variance, space)) is None:
        raise unconfirmed("the marginal posterior")
    member = [shortest(p) for p in found[1].normalised]
    law = found[1].family.written(member)
    df, squares = (shortest(2 * p.xreplace(in_reference)) for p in member)
    steps = [
        Step("Its name", "That is the kernel of a named family.").showing(
            Math("{} ∼ {}", given_data(variance), law)
        ),
        _reference_step(s)
        .saying("The posterior intervals are then the classical ones, from the same pivot.")
        .showing(Math("{} ∼ {}", given_data(squares / variance), named("ChiSquared", df))),
    ]
    return law, steps
