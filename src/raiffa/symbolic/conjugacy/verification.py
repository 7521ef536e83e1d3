"""Numerical checks of what the algebra has found, against the density as it was typed."""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy
from sympy import Add, Expr, S, Symbol

from raiffa._typing import Array, Floats
from raiffa.errors import AccuracyError
from raiffa.numerics.elementwise import quiet
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.integrals import diverges
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.evaluation import evaluate, value
from raiffa.symbolic.expressions.integration import Integrator
from raiffa.symbolic.expressions.space import MODERATE, Space, scatter

_ATTEMPTS = 4


def is_expectation(
    claim: ClosedForm, function: Expr, log_density: Expr, variable: Symbol, space: Space
) -> bool:
    """Whether quadrature gives the claimed E[function], at two points where its conditions hold.

    If they never hold, the claim is that the integral diverges.
    """
    is_infinite, agreements = diverges(claim, space), 0
    for index in space.indices(() if is_infinite else claim.positive)[:_ATTEMPTS]:
        integrator = Integrator(variable, space.sets[variable], values := space.point(index))
        if is_infinite:
            return not integrator.converges(log_density + Algebra(space, [variable]).log(function))
        if np.isnan(found := integrator.expectation(function, log_density)):
            continue
        if np.isclose(found, value(claim.value, values), rtol=2e-6, atol=1e-7):
            agreements += 1
        elif not integrator.has_unreachable_mass(log_density + sympy.log(abs(function))):
            return False
        if agreements == 2:
            break
    return agreements > 0


def is_normalised(
    density: Expr, variable: Symbol, space: Space, positive: tuple[Expr, ...] = ()
) -> bool:
    """Whether the density integrates to 1, at any test points where its conditions hold."""
    log_density = Algebra(space, [variable]).log(density)
    one = ClosedForm(S.One, positive)
    return not space.indices(positive) or is_expectation(one, S.One, log_density, variable, space)


def confirm_density(
    density: Expr, variable: Symbol, space: Space, positive: tuple[Expr, ...] = ()
) -> None:
    """Raise `AccuracyError` unless the density `is_normalised`."""
    if not is_normalised(density, variable, space, positive):
        raise unconfirmed("the total of the density")


def is_convergence_confirmed(
    positive: Sequence[Expr], log_integrand: Expr, variable: Symbol, space: Space
) -> bool:
    """Whether the integrand's tails are seen to fall where these are positive, and not elsewhere.

    A condition may be more than is needed, so divergence is tried only if they never all hold.
    """
    holds = np.all([space.values(expr) > 0 for expr in (S.One, *positive)], axis=0)

    def converges(index: int) -> bool:
        integrator = Integrator(variable, space.sets[variable], space.point(index))
        return integrator.converges(log_integrand)

    if not holds[space.indices()].any():
        return not any(map(converges, space.indices()[:1]))
    return all(map(converges, space.indices(positive)[:1]))


def confirm_cumulants(cumulants: Expr, tilt: Expr, model: Model, at: Mapping[Symbol, Expr]) -> None:
    """Raise `AccuracyError` unless `cumulants` is log E[exp(tilt)], with its arguments `at`."""
    for index in model.space.indices()[:_ATTEMPTS]:
        claimed = value(cumulants.xreplace(at), model.space.point(index))
        found = model.integrator(index).log_integral(model.log_density + tilt.xreplace(at))
        if abs(found - claimed) < 1e-6 + 2 * model.mass_error:
            return
    raise unconfirmed("a cumulant generating function")


def unconfirmed(what: str) -> AccuracyError:
    """The error for a result of the algebra that its numerical check contradicts."""
    return AccuracyError(
        f"the derivation could not be confirmed: {what} differs from its numerical value. "
        "Writing the formula in another way may help"
    )


@quiet
def verify(analysis: Analysis) -> None:
    """Raise `AccuracyError` unless the form and the evidence agree with direct computation."""
    model, form, space = analysis.model, analysis.form, analysis.model.space
    typed = np.log(space.values(model.density)[:MODERATE])
    products = (p * u for p, u in zip(form.natural, form.statistics, strict=True))
    parts = (*products, -form.log_normaliser, form.log_base, form.mixed)
    values = np.array([space.values(part)[:MODERATE] for part in parts])
    usable = _keeps_its_digits(model) & (np.abs(typed) < 500) & np.isfinite(values).all(axis=0)
    values = values[:, usable]
    _require_close("the log density", values.sum(axis=0), typed[usable], np.abs(values).sum(axis=0))
    if isinstance(analysis, ConjugateAnalysis):
        _verify_evidence(analysis)


def _keeps_its_digits(model: Model) -> Array:
    """Where the formula as typed does not cancel: its sixth differences are then next to 0."""
    points = model.space.points
    fixed = {X: points[X]} if model.is_piecewise and model.support.is_discrete else {}
    moved = ({name: v * (1 + k * 1e-3) for name, v in points.items()} | fixed for k in range(8))
    logs = [np.log(evaluate(model.density, at) + 0 * points[X])[:MODERATE] for at in moved]
    return np.asarray((np.abs(np.diff(logs, 6, axis=0)) < 1e-9).all(axis=0))


def _verify_evidence(analysis: ConjugateAnalysis) -> None:
    """Integrate likelihood × prior for three observations, over each parameter in turn.

    Any other parameter stays fixed, so the integral is compared with that of the posterior.
    """
    model, space = analysis.model, analysis.model.space
    fixed = space.point(space.indices()[0])
    sample = space.sample(X, fixed)
    sample = sample[np.isfinite(evaluate(model.log_density, {**fixed, X: sample}) + sample)]
    rows = {**fixed, X: sample}
    prior = dict(zip(analysis.prior, (1.3, 2.1, 2.7, 1.6), strict=False))
    values = {**fixed, **prior, **analysis.statistics_of(rows)}
    base = np.sum(evaluate(analysis.match.rest, rows) + 0 * sample)
    terms = [value(term, values) for term in Add.make_args(analysis.log_evidence(analysis.prior))]
    log_prior = analysis.log_density_of_parameters(analysis.prior)
    log_posterior = analysis.log_density_of_parameters(analysis.posterior)
    for theta in model.parameters:

        def log_joint(points: Array, theta: Symbol = theta) -> Floats:
            at = {**values, theta: points}
            each = (evaluate(model.log_density, {**at, X: x}) for x in sample)
            return sum(each) + evaluate(log_prior, at)

        integrator = Integrator(theta, analysis.range_under(theta, analysis.posterior), values)
        found = integrator.log_total(log_joint)
        if len(model.parameters) > 1:
            found -= integrator.log_integral(log_posterior)
        size = 1e3 + sum(map(abs, terms)) + abs(base)
        _require_close("the evidence", sum(terms) + base, found, size)


def _require_close(what: str, derived: Floats, direct: Floats, size: Floats) -> None:
    """`size` is that of the terms, which may cancel."""
    if not np.all(np.abs(derived - direct) <= 1e-9 * (1 + size)):
        raise unconfirmed(what)


@quiet
def fewest_statistics(model: Model) -> int:
    """A lower bound on the number of statistics, if the density is an exponential family at all.

    With k statistics, the table of log f(xᵢ | θⱼ) less its first row and column has rank k.
    """
    space = model.space
    fixed = space.point(space.indices()[0])
    thetas = {name: space.points[name][:MODERATE] for name in model.parameters}
    xs = np.unique(scatter(model.support, np.linspace(-3, 3, 41), fixed))
    logs = evaluate(model.log_density, {**fixed, **thetas, X: xs[:, None]})
    logs = np.broadcast_to(logs, (len(xs), MODERATE))
    if not (table := logs[np.isfinite(logs).all(axis=1)]).size:
        return 0
    contrasts = table - table[:1] - table[:, :1] + table[0, 0]
    return int(np.linalg.matrix_rank(contrasts, tol=1e-11 * np.abs(table).max()))
