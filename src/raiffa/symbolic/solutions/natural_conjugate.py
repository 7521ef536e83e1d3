"""The steps to a posterior that has no named family."""

from collections.abc import Iterator, Sequence

import sympy
from sympy import Add, Expr, S

from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.update import after, split_base
from raiffa.symbolic.expressions.simplification import antilog
from raiffa.symbolic.solutions.conjugate import imagined_letters, prior_times_likelihood
from raiffa.symbolic.solutions.predictive import evidence
from raiffa.symbolic.solutions.setting import (
    Setting,
    given_data,
    is_short,
)
from raiffa.symbolic.typesetting.steps import (
    Math,
    Step,
    equations,
    listed,
    side_by_side,
)

_MOST_IMAGINED_SUMS = 3


def without_a_named_family(s: Setting) -> Iterator[Step]:
    a, form = s.a, s.a.form
    any_prior = Math("p({}) ∝ p({}) L({})", given_data(s.theta), s.theta, s.theta)
    step = Step("The posterior").saying(
        "No named family of priors was found with the shape of this likelihood, on this range."
    )
    is_whole = any(a.model.space.sets[name].is_discrete for name in a.model.parameters)
    if a.has_no_proper_conjugate:
        step = step.saying(
            "The likelihood of any data tends to a positive constant far out in {}, so a prior of "
            "its shape is always improper. So is the posterior under a flat prior.", s.theta,
        )  # fmt: skip
    elif (
        not (form.mixed or form.bounds or form.categories[2:] or is_whole)
        and is_short(s.likelihood, s.likelihood)
        and len(a.model.parameters) <= len(a.sums) <= _MOST_IMAGINED_SUMS
    ):
        yield from _natural_conjugate(s)
        return
    if not form.mixed and is_short(s.likelihood):
        any_prior = Math(
            "p({}) ∝ p({}) × {}{}", given_data(s.theta), s.theta, s.likelihood, s.bounds()
        )
    total = "sum" if is_whole else "integral"
    yield step.saying(
        f"Multiply a proper prior by the likelihood, and divide by the {total}, found numerically."
    ).showing(any_prior)


def _natural_conjugate(s: Setting) -> Iterator[Step]:
    a, (letters, imagined), z = s.a, imagined_letters(s), sympy.Function("Z")
    updated, jacobian = tuple(map(after, letters)), antilog(a.log_natural_jacobian)
    grown = [letter + total for total, letter in imagined.items()]

    def kernel(totals: Sequence[Expr]) -> Expr:
        return antilog(
            a.log_kernel.xreplace(dict(zip(imagined, totals, strict=True))) + a.log_natural_jacobian
        )

    step = Step("The conjugate prior").saying(
        "No named family was found with this shape on this range. The natural conjugate prior is "
        "the likelihood of {} imagined observations, with {} in place of {}",
        letters[-1], listed(letters[:-1]), listed(a.sums),
    )  # fmt: skip
    if jacobian != 1:
        step = step.saying(", times {}, the Jacobian of the natural parameters", jacobian)
    yield step.saying(
        ". It is proper only where its normaliser {}, found numerically, is finite.", Math("Z")
    ).showing(Math("p({}) = {}", s.theta, kernel(letters) / z(*letters)), *s.definitions_of_sums)
    yield (
        Step("The posterior")
        .saying("Multiply the prior by the likelihood. The real data are added to the imagined.")
        .showing(
            prior_times_likelihood(
                a.model.parameters,
                kernel(letters),
                antilog(a.log_kernel),
                Math("{}", kernel(grown)),
            ),
            *side_by_side(equations(updated, grown)),
        )
    )
    base = split_base(a.form.log_base)
    yield evidence(s, z(*updated) / z(*letters), base)
    next_one = map(Add, updated, (*a.form.statistics, S.One))
    yield (
        Step("The predictive")
        .saying("Average the density of the next observation over the posterior.")
        .showing(Math("p({}) = {}", given_data(X), base[0] * base[1] * z(*next_one) / z(*updated)))
    )
