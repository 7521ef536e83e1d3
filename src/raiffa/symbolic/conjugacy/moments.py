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
from raiffa.symbolic.conjugacy.recognition import named_density
from raiffa.symbolic.conjugacy.verification import is_expectation
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.antiderivatives import ClosedForm
from raiffa.symbolic.expressions.calculus import derivative, invert
from raiffa.symbolic.expressions.simplification import as_gammas, cancelled, factored, shortest
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.time_limit import Search
from raiffa.text.sets import Set

# The sets of powers of the parameter that `fitted_formula` tries, the simplest first.
_FITTED_POWERS = [(0,), (1,), (-2,), (2,), (0, 1), (0, 1, 2)]


class Moments(NamedTuple):
    """Each is None if no closed form was found."""

    mean: ClosedForm | None = None
    variance: ClosedForm | None = None


@Search
def sampling_moments(analysis: Analysis) -> Moments:
    """The mean and the variance of one observation, as functions of the parameters."""
    model = analysis.model

    def proposals() -> Iterator[Moments]:
        yield _by_log_normaliser(analysis)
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
    """The first mean that quadrature confirms, and the first variance about it."""

    def is_confirmed(claim: ClosedForm, function: Expr) -> bool:
        return is_expectation(claim, function, log_density, variable, space)

    mean = None
    for proposed_mean, variance in proposals:
        if mean is None and proposed_mean and is_confirmed(proposed_mean, variable):
            mean = proposed_mean
        if mean and diverges(mean, space):
            return Moments(mean, mean)
        if mean and variance:
            variance = ClosedForm(variance.value, variance.positive or mean.positive)
            if is_confirmed(variance, (variable - mean.value) ** 2):
                return Moments(mean, variance)
    return Moments(mean)


@lru_cache(maxsize=32)
def statistic_means(analysis: Analysis) -> Exprs | None:
    """E[u(X)] = ∂A/∂φ, in an exponential family with one statistic for each parameter."""
    form, parameters = analysis.form, analysis.parameters
    is_discrete = any(analysis.model.space.sets[name].is_discrete for name in parameters)
    if form.mixed or form.bounds or is_discrete or len(form.natural) != len(parameters):
        return None
    return _natural_gradient(analysis, form.log_normaliser)


def _natural_gradient(analysis: Analysis, function: Expr) -> Exprs | None:
    """The derivatives of a function of θ with respect to φ, by the chain rule and Cramer's."""
    functions = (*analysis.form.natural, function)
    rows = [[derivative(f, p) for f in functions] for p in analysis.parameters]

    def determinant(replaced: int | None) -> Expr:
        square = [[row[-1 if j == replaced else j] for j in range(len(rows))] for row in rows]
        return square[0][0] if len(rows) == 1 else sympy.Matrix(square).det(method="laplace")

    if analysis.model.space.is_zero(jacobian := determinant(None)):
        return None
    simplify = cancelled if analysis.has_several_parameters else shortest
    return tuple(simplify(determinant(j) / jacobian) for j in range(len(rows)))


def _by_log_normaliser(analysis: Analysis) -> Moments:
    """Where x is a combination of the statistics, its cumulants are derivatives of A."""
    means = statistic_means(analysis)
    if means is None or (weights := analysis.in_x.combination(X, analysis.form.statistics)) is None:
        return Moments()
    mean = _with_fewest_parameters(_dot(weights, (*means, S.One)), analysis)
    variance = _dot(weights[:-1], _natural_gradient(analysis, mean) or ())
    variance = analysis.model.space.with_positive_factors(factored(variance))
    return Moments(ClosedForm(mean), ClosedForm(variance))


def _dot(left: Sequence[Expr], right: Sequence[Expr]) -> Expr:
    return Add(*(p * q for p, q in zip(left, right, strict=True)))


def _with_fewest_parameters(expr: Expr, analysis: Analysis) -> Expr:
    """The form of `expr` in which the parameters appear least often."""
    forms = [factored(expr)]
    if sum(map(forms[0].count, analysis.parameters)) > 1:
        forms += [analysis.in_theta.simplified(expr)]
        forms += [analysis.in_theta.product(expr)] if analysis.model.space.sign(expr) > 0 else []
    return min(forms, key=lambda form: sum(map(form.count, analysis.parameters)))


def _by_integration(density: Expr, x: Symbol, space: Space) -> Iterator[Moments]:
    """Moments about a centre of symmetry, about 0 or about an end, or from a named kernel."""
    where = space.sets[x]
    if not where.is_discrete and (centre := _centre_of_symmetry(density, x, space)) is not None:
        half = Set(S.Zero, where.upper if where.upper.is_infinite else where.upper - centre)
        folded = 2 * density.xreplace({x: centre + x})
        first, second = (closed_integral(x**k * folded, x, half, space) for k in (1, 2))
        yield Moments(ClosedForm(centre, first.positive if first else ()), second)
        if where.upper.is_infinite:
            return
    ends = () if where.is_discrete else where.ends
    for origin in dict.fromkeys((S.Zero, *(end for end in ends if not end.is_infinite))):
        if first := closed_integral((x - origin) * density, x, where, space):
            second = closed_integral((x - origin) ** 2 * density, x, where, space)
            if second and not diverges(second, space):
                variance = tidied(factored(second.value - first.value**2), space)
                second = ClosedForm(variance, second.positive)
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
    if (match := named_density(algebra.log(density), x, space)) is None:
        return Moments()
    family, variables, _, exponents, _ = match
    if (weights := algebra.combination(x, family.basis(*variables))) is None:
        return Moments()
    t = sympy.Dummy("t")
    tilted = family.normalised([e + w * t for e, w in zip(exponents, weights, strict=False)])
    cumulants = sympy.expand_log(sympy.log(as_gammas(family.normaliser(*tilted))), force=True)
    slope = derivative(cumulants, t)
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
    for powers in _FITTED_POWERS:
        basis = [theta**power for power in powers]
        while len(expectations) < min(len(basis) + 1, len(some)):
            integrator = model.integrator(some[len(expectations)])
            expectations.append(integrator.expectation(function, model.log_density))
        if not np.isfinite(expectations).all():
            return None
        columns = np.array([model.space.values(b)[some[: len(expectations)]] for b in basis]).T
        weights = [_simple_number(w) for w in np.linalg.lstsq(columns, expectations)[0]]
        if None in weights:
            continue
        if np.allclose(columns @ np.array(weights, dtype=float), expectations, 1e-8, 1e-10):
            return ClosedForm(shortest(_dot(weights, basis)))
    return None


def _simple_number(value: float) -> Expr | None:
    """The simple fraction, or such a multiple of π², that is `value` to eight digits."""
    for unit in (S.One, sympy.pi**2):
        fraction = Fraction(value / float(unit)).limit_denominator(60)
        if abs(fraction) < 1000 and abs(float(fraction * unit) - value) < 1e-8 * (1 + abs(value)):
            return sympy.Rational(fraction) * unit
    return None
