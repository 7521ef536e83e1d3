"""The check of an analysis against the density as it was typed."""

from functools import partial

import numpy as np
from sympy import Add, Expr

from raiffa._typing import Floats
from raiffa.errors import AccuracyError
from raiffa.numerics.elementwise import quiet
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.symbolic.expressions.integration import integrand, log_mass
from raiffa.symbolic.expressions.space import MODERATE
from raiffa.text.sets import Set


@quiet
def verify(analysis: Analysis) -> None:
    """Raise `AccuracyError` unless the algebra agrees with direct computation."""
    model, form, space = analysis.model, analysis.form, analysis.model.space
    typed = np.log(space.values(model.density)[:MODERATE])
    # Where the formula as typed loses its digits to cancellation, it is no reference.
    nudged = ({name: v * (1 + k * 1e-3) for name, v in space.points.items()} for k in range(8))
    shaken = [
        np.log(evaluate(model.density, points) + 0 * space.points[X])[:MODERATE]
        for points in nudged
    ]
    is_stable = (np.abs(np.diff(shaken, 6, axis=0)) < 1e-9).all(axis=0)
    products = (p * u for p, u in zip(form.natural, form.statistics, strict=True))
    parts = (*products, -form.log_normaliser, form.log_base, form.mixed)
    values = np.array([space.values(part)[:MODERATE] for part in parts])
    usable = is_stable & (np.abs(typed) < 500) & np.isfinite(values).all(axis=0)
    values = values[:, usable]
    _agree("the log density", values.sum(axis=0), typed[usable], np.abs(values).sum(axis=0))
    if analysis.match is not None:
        _verify_evidence(analysis)


def _verify_evidence(analysis: Analysis) -> None:
    """Integrate likelihood × prior for three observations, over each parameter in turn.

    Any other parameter stays fixed, so the integral is compared with that of the posterior.
    """
    model, form, match = analysis.model, analysis.form, analysis.named
    space = model.space
    row = int(np.isfinite(space.points[X]).argmax())
    fixed = {name: points[row] for name, points in space.points.items()}
    sample = space.sample(X, fixed)
    sample = sample[np.isfinite(evaluate(model.log_density, {**fixed, X: sample}) + sample)]
    rows = {**fixed, X: sample}
    values = fixed | dict(zip(analysis.prior, (1.3, 2.1, 2.7, 1.6), strict=False))
    values[analysis.n] = float(len(sample))
    for name, term in zip(analysis.sums, form.statistics, strict=True):
        values[name] = evaluate(term, rows).sum()
    for name, edge in zip(analysis.extremes, form.edges, strict=True):
        values[name] = (np.max if edge.above else np.min)(evaluate(edge.term, rows))
    base = np.sum(evaluate(match.rest, rows) + 0 * sample)
    log_evidence = evaluate(analysis.log_evidence(analysis.prior), values) + base

    def log_joint(theta: Expr, points: Floats) -> Floats:
        at = {**values, theta: points}
        each = (evaluate(model.log_density, {**at, X: x}) for x in sample)
        return sum(each) + evaluate(log_prior, at)

    log_prior, log_posterior = (_log_law(analysis, p) for p in (analysis.prior, analysis.posterior))
    for theta in model.parameters:
        where = _posterior_range(analysis, theta)
        found = log_mass(partial(log_joint, theta), where, values)
        if len(model.parameters) > 1:
            found -= log_mass(integrand(log_posterior, theta, values), where, values)
        _agree("the evidence", log_evidence, found, 1e3 + _magnitude(analysis, values) + abs(base))


def _log_law(analysis: Analysis, parameters: tuple[Expr, ...]) -> Expr:
    """The log density of the model's own parameters under a member of the named family."""
    family, variables = analysis.named[:2]
    normaliser = Algebra(analysis.space(*parameters), []).log(family.normaliser(*parameters))
    return family.log_kernel(*variables, *parameters) - normaliser + analysis.log_stretch


def _posterior_range(analysis: Analysis, theta: Expr) -> Set:
    where = analysis.model.space.sets[theta]
    for edge in analysis.form.edges:
        bound = analysis.original(analysis.posterior[1:])[0]
        where = where._replace(lower=bound) if edge.above else where._replace(upper=bound)
    return where


def _magnitude(analysis: Analysis, values: Values) -> float:
    """The size of the terms that cancel in the evidence."""
    terms = Add.make_args(analysis.log_evidence(analysis.prior))
    return float(sum(abs(evaluate(term, values)) for term in terms))


def _agree(what: str, derived: Floats, direct: Floats, size: Floats) -> None:
    if not np.all(np.abs(derived - direct) <= 1e-9 * (1 + size)):
        raise AccuracyError(
            f"the derivation could not be confirmed: {what} differs from its numerical value. "
            "Writing the density in another way may help"
        )
