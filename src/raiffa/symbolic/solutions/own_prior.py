"""The posterior under a prior density that the user has typed."""

import re
from functools import reduce

import sympy
from sympy import Expr, S, Symbol

from raiffa.errors import InputError
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.integrals import closed_integral, unevaluated
from raiffa.symbolic.conjugacy.model import check_sign
from raiffa.symbolic.conjugacy.recognition import integral
from raiffa.symbolic.conjugacy.verification import confirm_density, is_expectation
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.integration import Integrator
from raiffa.symbolic.expressions.piecewise import bounded, truncated
from raiffa.symbolic.expressions.simplification import antilog, factored, merged, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.solutions.conjugate import prior_times_likelihood, proper_if, summary_formulas
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import Setting, given_data
from raiffa.symbolic.solutions.typed_priors import SYNONYMS, read_member, refuse_reserved
from raiffa.symbolic.typesetting.steps import Math, Step
from raiffa.text.mathematics import read_call, read_formula
from raiffa.text.sets import Set
from raiffa.text.symbols import Indicator

_FAMILIES = {family.name: family for family in (*families.SCALAR, families.PARETO)}
_INCOMPLETE = {
    sympy.betainc: "The constant is an incomplete beta function, written with its limits first.",
    sympy.lowergamma: "The constant is a lower incomplete gamma function.",
    sympy.uppergamma: "The constant is an upper incomplete gamma function.",
}


class OwnPosterior(Result):
    """The posterior under a prior of one's own. If it is improper, it has no distribution.

    Attributes:
        density: normalised, by an integral or a sum that is left undone if it has no closed form.
        law: the distribution of `variable`, the parameter or a function of it, if it is named.
        conditions: for it to be proper; None if undecided.
    """

    density: Expr | None
    variable: Expr
    law: Expr | None
    conditions: Exprs | None


def with_prior(s: Setting, text: str) -> OwnPosterior:
    a = s.a
    if a.form.mixed:
        raise InputError(
            "no sufficient statistics were found for this density, so its posterior has no formula "
            "without the data: fit it, or use worked"
        )
    prior = _read_prior(s, text)
    refuse_reserved(a, [prior], (*a.model.parameters, *a.model.constants))
    if a.model.parameters[1:]:
        return _of_several(s, prior)
    [theta] = a.model.parameters
    whole = a.model.space.sets[theta]
    space = a.space(prior).with_last(theta, whole)
    prior, where = truncated(prior, theta, space)
    space = space.including({theta: where})
    check_sign(prior, space, "prior")
    if not (space.values(prior)[space.indices()] > 0).any():
        raise InputError(f"the prior is 0 throughout the range of {theta}")
    steps = [_prior_step(prior, theta, space)]
    for bound, extreme in zip(a.form.bounds, a.extremes, strict=True):
        if bound.end != theta:
            raise InputError(f"the ends of the support could not be solved for {theta}")
        where = bounded(where, extreme, space, is_upper=not bound.above)
    space = space.including({theta: where})
    algebra = Algebra(space, [theta])
    kernel = prior * antilog(a.log_kernel)
    if not prior.has(sympy.Piecewise, Indicator):
        kernel = antilog(algebra.simplified(algebra.log(prior) + a.log_kernel, constant=False))
    steps.append(_product_step(s, prior, kernel, Math(",  {} ∈ {}", theta, where)))
    return _normalised(s, steps, kernel, space, whole)


def _read_prior(s: Setting, text: str) -> Expr:
    """A formula; or the density of a named family, which as a formula would be Γ or B."""
    call = (
        re.fullmatch(r"\s*(\w+)\s*\([^()]*(\([^()]*\)[^()]*)*\)\s*", text)
        if isinstance(text, str) and len(text) < 200
        else None
    )
    name, theta = call[1] if call else "", s.a.model.parameters[0]
    if name in ("Uniform", "U"):
        _, ends, named = read_call(text, s.names)
        if len(ends) != 2 or named:
            raise InputError("Uniform takes its two ends, as in Uniform(0, 10)")
        return Indicator((theta > ends[0]) & (theta < ends[1])) / (ends[1] - ends[0])
    if (family := _FAMILIES.get(SYNONYMS.get(name, name))) is None:
        return read_formula(text, s.names, allow_new=True)
    member, [where] = read_member(s.a, family, text, s.names), family.ranges
    assert where is not None
    lower = member[1] if family is families.PARETO else where.lower
    inside = [theta > lower] * (not lower.is_infinite) + [theta < where.upper] * (
        not where.upper.is_infinite
    )
    density = merged(antilog(family.log_kernel(theta, *member)) / family.normaliser(*member))
    return density * Indicator(sympy.And(*inside))


def _prior_step(prior: Expr, theta: Symbol, space: Space) -> Step:
    where, log_prior = space.sets[theta], Algebra(space, [theta]).log(prior)
    integrators = [Integrator(theta, where, space.point(index)) for index in space.indices()[:3]]
    step, relation = Step("The prior", "This is the prior, as it was read."), "∝"
    if not any(integrator.converges(log_prior) for integrator in integrators):
        step = step.saying(
            "It is improper" + (" for the values tried." if prior.free_symbols - {theta} else ".")
        )
    elif all(abs(integrator.log_integral(log_prior)) < 1e-6 for integrator in integrators):
        step, relation = (
            step.saying(f"It {'sums' if where.is_discrete else 'integrates'} to 1."),
            "=",
        )
    else:
        step = step.saying("Its constant does not matter.")
    return step.showing(Math(f"p({{}}) {relation} {{}},  {{}} ∈ {{}}", theta, prior, theta, where))


def _product_step(s: Setting, prior: Expr, kernel: Expr, where: Math) -> Step:
    likelihood = s.likelihood if s.a.model.parameters[1:] else antilog(s.a.log_kernel)
    product = prior_times_likelihood(
        s.a.model.parameters, prior, likelihood, Math("{}{}", kernel, where)
    )
    step = Step("The posterior", "Multiply the prior by the likelihood, and collect the powers.")
    return step.showing(product, *([] if s.a.model.parameters[1:] else s.definitions_of_sums))


def _normalised(
    s: Setting, steps: list[Step], kernel: Expr, space: Space, whole: Set
) -> OwnPosterior:
    [theta], step = s.a.model.parameters, Step("The constant")
    where, log_kernel = space.sets[theta], Algebra(space, [theta]).log(kernel)
    variable, law, summary = theta, None, []
    if named := integral(log_kernel, theta, space):
        family, member = named[1].family, tuple(map(shortest, named[1].normalised))
        total: ClosedForm | None = ClosedForm(named[0], tuple(family.positive(member)))
        [variable], law = named[1].variables, family.written(member)
        summary = (
            summary_formulas(s, variable, *family.summaries(*member)) if family.summaries else []
        )
        step = step.saying("The kernel is that of a named family, which gives its constant.")
    else:
        total = closed_integral(kernel, theta, where, space, parent=whole)
        total = total if total and is_expectation(total, S.One, log_kernel, theta, space) else None
        step = step.saying(
            f"Divide the kernel by its {'sum' if where.is_discrete else 'integral'}."
        )
        step = _name_truncation(step, log_kernel, theta, space, whole)
    # The prior's range may leave no room beyond a bound that the data set.
    room = [] if any(end.is_infinite for end in where.ends) else [where.upper - where.lower]
    conditions = None if total is None else s.a.inequalities((*total.positive, *room))
    if conditions is not None:
        step = proper_if(step, "The posterior", conditions)
    elif not any(
        Integrator(theta, where, space.point(i)).converges(log_kernel) for i in space.indices()
    ):
        conditions, step = (
            [S.false],
            step.saying("The posterior is improper for all the data tried."),
        )
    else:
        step = step.saying(
            "No closed form was found for that. The posterior is proper where it is finite."
        )
    if conditions == [S.false]:
        return OwnPosterior(
            s, [*steps, step], density=None, variable=theta, law=None, conditions=conditions
        )
    density = (
        kernel / unevaluated(kernel, theta, where)
        if total is None
        else merged(kernel / (total.value if law else factored(total.value)))
    )
    for function, sentence in _INCOMPLETE.items():
        step = step.saying(sentence) if density.has(function) else step
    if law is not None and total is not None:
        confirm_density(density, theta, space, total.positive)
        summary.insert(0, Math("{} ∼ {}", given_data(variable), law))
    step = step.showing(Math("p({}) = {}", given_data(theta), density), *summary)
    density = sympy.Piecewise((density, _within(theta, where, whole)), (0, True))
    return OwnPosterior(
        s, [*steps, step], density=density, variable=variable, law=law, conditions=conditions
    )


def _name_truncation(step: Step, log_kernel: Expr, theta: Symbol, space: Space, whole: Set) -> Step:
    """Say what the kernel would be on the parameter's whole range, if it has a name there."""
    where, wider = space.sets[theta], space.including({theta: whole})
    if where.ends == whole.ends or (named := integral(log_kernel, theta, wider)) is None:
        return step
    family, member = named[1].family, tuple(map(shortest, named[1].normalised))
    if named[1].variables != (theta,) or min(map(wider.sign, family.positive(member))) <= 0:
        return step
    return step.saying("The posterior is {}, truncated to {}.", family.written(member), where)


def _within(theta: Symbol, where: Set, whole: Set) -> sympy.And:
    """The conditions on θ beyond those of its whole range."""
    above = sympy.Rel(theta, where.lower, ">=" if where.closed[0] else ">")
    below = sympy.Rel(theta, where.upper, "<=" if where.closed[1] else "<")
    return sympy.And(
        *[above] * (where.lower != whole.lower), *[below] * (where.upper != whole.upper)
    )


def _of_several(s: Setting, prior: Expr) -> OwnPosterior:
    """With several parameters, the posterior is named only if the prior is conjugate."""
    a, parameters = s.a, s.a.model.parameters
    space = a.space(prior)
    check_sign(prior, space, "prior")
    algebra = Algebra(space, parameters)
    kernel = prior * s.likelihood
    steps = [
        Step("The prior", "This is the prior, as it was read.").showing(
            Math("p({}) ∝ {}", s.theta, prior)
        ),
        _product_step(s, prior, sympy.powsimp(kernel, combine="exp"), s.bounds()),
    ]
    member = a.member(algebra.log(prior) - a.log_jacobian, given_data=True) if a.match else None
    if member is None:
        inside = (
            e.end >= m if e.above else e.end <= m
            for e, m in zip(a.form.bounds, a.extremes, strict=True)
        )
        kernel = prior * antilog(a.log_kernel) * Indicator(sympy.And(*inside))
        total = reduce(
            lambda inner, p: unevaluated(inner, p, space.sets[p]), parameters[::-1], kernel
        )
        steps.append(
            Step(
                "The constant",
                "No closed form was found for it. The posterior is proper where it is finite.",
            )
        )
        return OwnPosterior(
            s, steps, density=kernel / total, variable=parameters, law=None, conditions=None
        )
    family, variables = a.named.family, a.named.variables
    conditions = a.conditions(family, member)
    step = proper_if(
        Step("The constant", "The kernel is that of the conjugate family."),
        "The posterior",
        [s.shown_condition(c) for c in conditions],
    )
    if conditions == [S.false]:
        return OwnPosterior(
            s, [*steps, step], density=None, variable=variables, law=None, conditions=conditions
        )
    step = step.showing(
        Math("{} ∼ {}", given_data(*variables), family.written([*map(s.shown, member)]))
    )
    density = antilog(family.log_kernel(*variables, *member) + a.log_jacobian) / family.normaliser(
        *member
    )
    return OwnPosterior(
        s,
        [*steps, step],
        density=density,
        variable=variables,
        law=family.written(member),
        conditions=conditions,
    )
