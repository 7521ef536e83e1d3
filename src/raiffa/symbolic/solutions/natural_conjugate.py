"""The steps to a posterior that has no named family."""

from collections.abc import Iterator, Sequence

import sympy
from sympy import Add, Expr, S

from raiffa.symbolic.conjugacy.update import after, split_base
from raiffa.symbolic.expressions.simplification import antilog
from raiffa.symbolic.solutions.conjugate import imagined_letters, prior_times_likelihood
from raiffa.symbolic.solutions.phrases import given_data, is_short
from raiffa.symbolic.solutions.predictive import evidence, predictive_density
from raiffa.symbolic.solutions.setting import Setting
from raiffa.symbolic.typesetting.steps import Math, Step, equations, listed, side_by_side

_MOST_IMAGINED_SUMS = 3


def without_a_named_family(setting: Setting) -> Iterator[Step]:
    """The steps for the natural conjugate prior, where that is of use, and else for any prior."""
    analysis, form = setting.analysis, setting.analysis.form
    theta, likelihood = setting.theta, Math("L({})", setting.theta)
    step = Step("The posterior").saying(
        "No named family of priors was found with the shape of this likelihood, on this range."
    )
    is_discrete = any(analysis.model.space.sets[name].is_discrete for name in analysis.parameters)
    if analysis.has_no_proper_conjugate:
        step = step.saying(
            "The likelihood of any data tends to a positive constant far out in {}, so a prior of "
            "its shape is always improper. So is the posterior under a flat prior.", setting.theta,
        )  # fmt: skip
    elif (
        not (form.mixed or form.bounds or len(form.categories) > 2 or is_discrete)
        and is_short(setting.likelihood, setting.likelihood)
        and len(analysis.parameters) <= len(analysis.sums) <= _MOST_IMAGINED_SUMS
    ):
        yield from _natural_conjugate(setting)
        return
    if not form.mixed and is_short(setting.likelihood):
        likelihood = Math("× {}{}", setting.likelihood, setting.bounds())
    total = "sum" if is_discrete else "integral"
    yield step.saying(
        f"Multiply a proper prior by the likelihood, and divide by the {total}, found numerically."
    ).showing(Math("p({}) ∝ p({}) {}", given_data(theta), theta, likelihood))


def _natural_conjugate(setting: Setting) -> Iterator[Step]:
    """The steps under the prior that is the likelihood of imagined data, with a normaliser Z."""
    analysis = setting.analysis
    letters, imagined = imagined_letters(analysis)
    z = sympy.Function("Z")
    updated, jacobian = tuple(map(after, letters)), antilog(analysis.log_natural_jacobian)
    grown = [letter + total for total, letter in imagined.items()]

    def kernel(totals: Sequence[Expr]) -> Expr:
        log_kernel = analysis.log_kernel.xreplace(dict(zip(imagined, totals, strict=True)))
        return antilog(log_kernel + analysis.log_natural_jacobian)

    step = Step("The conjugate prior").saying(
        "No named family was found with this shape on this range. The natural conjugate prior is "
        "the likelihood of {} imagined observations, with {} in place of {}",
        letters[-1], listed(letters[:-1]), listed(analysis.sums),
    )  # fmt: skip
    if jacobian != 1:
        step = step.saying(", times {}, the Jacobian of the natural parameters", jacobian)
    yield (
        step.saying(". It is proper only where its normaliser $Z$, found numerically, is finite.")
        .showing(Math("p({}) = {}", setting.theta, kernel(letters) / z(*letters)))
        .showing(*setting.definitions_of_sums)
    )
    factors = kernel(letters), antilog(analysis.log_kernel)
    yield (
        Step("The posterior")
        .saying("Multiply the prior by the likelihood. The real data are added to the imagined.")
        .showing(prior_times_likelihood(analysis.parameters, *factors, Math("{}", kernel(grown))))
        .showing(*side_by_side(equations(updated, grown)))
    )
    base = split_base(analysis.form.log_base)
    yield evidence(setting, z(*updated) / z(*letters), base)
    next_one = map(Add, updated, (*analysis.form.statistics, S.One))
    yield predictive_density(base[0] * base[1] * z(*next_one) / z(*updated))
