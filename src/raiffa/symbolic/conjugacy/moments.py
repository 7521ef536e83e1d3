"""The mean and the variance of a density, in closed form and confirmed by quadrature."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Add, Expr, S, Symbol

from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.integrals import closed_integral, diverges, tidied
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.conjugacy.recognition import integral
from raiffa.symbolic.conjugacy.verification import is_expectation
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.calculus import derivative, invert
from raiffa.symbolic.expressions.simplification import as_gammas, cancelled, factored, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.time_limit import optional
from raiffa.text.sets import Set


class Moments(NamedTuple):
    """Each is None if no closed form was found."""

    mean: ClosedForm | None = None
    variance: ClosedForm | None = None


@optional
def sampling_moments(a: Analysis) -> Moments:
    """The mean and the variance of one observation, as functions of the parameters."""
    model = a.model

    def proposals() -> Iterator[Moments]:
        yield _by_log_normaliser(a)
        yield from _by_integration(model.density, X, model.space)
        if mean := fitted_formula(model, X):
            yield Moments(mean, fitted_formula(model, (X - mean.value) ** 2))

    return _first_confirmed(proposals(), model.log_density, X, model.space)


def moments(density: Expr, variable: Symbol, space: Space) -> Moments:
    """The mean and the variance of the last variable of a space."""
    log_density = Algebra(space, [variable]).log(density)
    return _first_confirmed(_by_integration(density, variable, space), log_density, variable, space)


def _first_confirmed(
    proposals: Iterator[Moments], log_density: Expr, variable: Symbol, space: Space
) -> Moments:
    mean = None
    for proposal in proposals:
        if (
            mean is None
            and proposal.mean
            and is_expectation(proposal.mean, variable, log_density, variable, space)
        ):
            mean = proposal.mean
        if mean and diverges(mean, space):
            return Moments(mean, mean)
        if mean and proposal.variance:
            variance = proposal.variance._replace(
                positive=proposal.variance.positive or mean.positive
            )
            if is_expectation(variance, (variable - mean.value) ** 2, log_density, variable, space):
                return Moments(mean, variance)
    return Moments(mean)


@lru_cache(maxsize=32)
def statistic_means(a: Analysis) -> Exprs | None:
    """E[u(X)] = ∂A/∂φ, in an exponential family with one statistic for each parameter."""
    form, parameters = a.form, a.model.parameters
    is_discrete = any(a.model.space.sets[name].is_discrete for name in parameters)
    if form.mixed or form.bounds or is_discrete or len(form.natural) != len(parameters):
        return None
    return _natural_gradient(a, form.log_normaliser)


def _natural_gradient(a: Analysis, function: Expr) -> Exprs | None:
    """The derivatives of a function of θ with respect to φ, by the chain rule and Cramer's."""
    rows = [[derivative(f, p) for f in (*a.form.natural, function)] for p in a.model.parameters]

    def determinant(replaced: int | None) -> Expr:
        square = [[row[-1 if j == replaced else j] for j in range(len(rows))] for row in rows]
        return square[0][0] if len(rows) == 1 else sympy.Matrix(square).det(method="laplace")

    if a.model.space.is_zero(jacobian := determinant(None)):
        return None
    tidy = cancelled if rows[1:] else shortest
    return tuple(tidy(determinant(j) / jacobian) for j in range(len(rows)))


def _by_log_normaliser(a: Analysis) -> Moments:
    """Where x is a combination of the statistics, its cumulants are derivatives of A."""
    means = statistic_means(a)
    if means is None or (weights := a.in_x.combination(X, a.form.statistics)) is None:
        return Moments()
    mean = _with_fewest_parameters(_dot(weights, (*means, S.One)), a)
    variance = _dot(weights[:-1], _natural_gradient(a, mean) or ())
    return Moments(
        ClosedForm(mean), ClosedForm(a.model.space.with_positive_factors(factored(variance)))
    )


def _dot(left: Sequence[Expr], right: Sequence[Expr]) -> Expr:
    return Add(*(p * q for p, q in zip(left, right, strict=True)))


def _with_fewest_parameters(expr: Expr, a: Analysis) -> Expr:
    """The form of `expr` in which the parameters appear least often."""
    forms = [factored(expr)]
    if sum(map(forms[0].count, a.model.parameters)) > 1:
        forms += [a.in_theta.simplified(expr)]
        forms += [a.in_theta.product(expr)] if a.model.space.sign(expr) > 0 else []
    return min(forms, key=lambda form: sum(map(form.count, a.model.parameters)))


def _by_integration(density: Expr, x: Symbol, space: Space) -> Iterator[Moments]:
    """Moments about a centre of symmetry, about 0 or about an end, or from a named kernel."""
    where = space.sets[x]
    if not where.is_discrete and (centre := _centre_of_symmetry(density, x, space)) is not None:
        half = Set(S.Zero, where.upper if where.upper.is_infinite else where.upper - centre)
        folded = 2 * density.xreplace({x: centre + x})
        first, second = (closed_integral(x**k * folded, x, half, space) for k in (1, 2))
        yield Moments(ClosedForm(centre, first.positive if first else ()), second)
        return
    ends = () if where.is_discrete else where.ends
    for origin in dict.fromkeys((S.Zero, *(end for end in ends if not end.is_infinite))):
        if first := closed_integral((x - origin) * density, x, where, space):
            second = closed_integral((x - origin) ** 2 * density, x, where, space)
            if second and not diverges(second, space):
                second = second._replace(
                    value=tidied(factored(second.value - first.value**2), space)
                )
            yield Moments(first._replace(value=shortest(origin + first.value)), second)
    if not where.is_discrete:
        yield _by_kernel(density, x, space)


def _centre_of_symmetry(density: Expr, x: Symbol, space: Space) -> Expr | None:
    """A point about which the density is even. It is sought where some sum in it is 0."""
    lower, upper = space.sets[x].ends
    if lower.is_infinite != upper.is_infinite:
        return None
    sums = sorted((part for part in density.atoms(Add) if part.has(x)), key=sympy.count_ops)
    zeros = (invert(part, x, S.Zero) for part in sums if part.is_polynomial(x))
    for centre in (*zeros, S.Zero) if lower.is_infinite else [(lower + upper) / 2]:
        if centre is not None and not centre.has(x, sympy.I):
            mirrored = space.values(density.xreplace({x: 2 * centre - x}))
            some = space.indices()
            if np.allclose(mirrored[some], space.values(density)[some], rtol=1e-6, atol=0):
                return shortest(centre)
    return None


def _by_kernel(density: Expr, x: Symbol, space: Space) -> Moments:
    """Where x is a combination of a named kernel's own statistics, as the log of a gamma is."""
    algebra = Algebra(space, [x])
    if (found := integral(algebra.log(density), x, space)) is None:
        return Moments()
    family, variables, _, exponents, _ = found[1]
    if (weights := algebra.combination(x, family.basis(*variables))) is None:
        return Moments()
    t = sympy.Dummy("t")
    tilted = family.normalised([e + w * t for e, w in zip(exponents, weights, strict=False)])
    slope = derivative(
        sympy.expand_log(sympy.log(as_gammas(family.normaliser(*tilted))), force=True), t
    )
    mean, variance = (shortest(e.xreplace({t: S.Zero})) for e in (slope, derivative(slope, t)))
    return Moments(ClosedForm(mean + weights[-1]), ClosedForm(variance))


def fitted_formula(model: Model, function: Expr) -> ClosedForm | None:
    """E[function(X)] as a low power or polynomial of the one parameter, if its values are one.

    The coefficients must be simple fractions, or such multiples of π², and fit to eight digits.
    """
    if model.constants or len(model.parameters) > 1:
        return None
    [theta], some = model.parameters, model.space.indices()
    expectations: list[float] = []
    for basis in (
        [S.One],
        [theta],
        [theta**-2],
        [theta**2],
        [S.One, theta],
        [S.One, theta, theta**2],
    ):
        while len(expectations) < min(len(basis) + 1, len(some)):
            integrator = model.integrator(some[len(expectations)])
            expectations.append(integrator.expectation(function, model.log_density))
        if not np.isfinite(expectations).all():
            return None
        columns = np.array([model.space.values(b)[some[: len(expectations)]] for b in basis]).T
        weights = [_simple_number(w) for w in np.linalg.lstsq(columns, expectations)[0]]
        if None not in weights and np.allclose(
            columns @ np.array(weights, dtype=float), expectations, 1e-8, 1e-10
        ):
            return ClosedForm(shortest(_dot(weights, basis)))
    return None


def _simple_number(value: float) -> Expr | None:
    for unit in (S.One, sympy.pi**2):
        fraction = Fraction(value / float(unit)).limit_denominator(60)
        if abs(fraction) < 1000 and abs(float(fraction * unit) - value) < 1e-8 * (1 + abs(value)):
            return sympy.Rational(fraction) * unit
    return None
