"""What the derivatives of the log normaliser give: a mean, the information, Jeffreys's prior."""

import sympy
from sympy import Expr, S

from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.recognition import integral
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.simplification import antilog, shortest


def expected_value(a: Analysis) -> Expr | None:
    """E[X] as a function of the parameters, if it has a closed form and is always finite."""
    model, form = a.model, a.form
    if (mean := _mean_statistic(a)) is not None and (
        line := a.in_x.combination(X, form.statistics)
    ):
        return _plain(line[0] * mean + line[1], a)
    if model.support.is_discrete:
        return None
    space = model.space
    if space.sign(X) > 0 and (found := integral(model.log_density + sympy.log(X), X, space)):
        value, match = found
        is_finite = all(space.sign(p) > 0 for p in match.family.positive(match.normalised))
        return _plain(value, a) if is_finite else None
    found = integral(model.log_density, X, space)
    is_normal = found and found[1].family is families.NORMAL and found[1].variables == (X,)
    return shortest(found[1].normalised[0]) if found and is_normal else None


def information(a: Analysis) -> Expr | None:
    """Fisher's information about a single parameter: φ′ times the slope of E[u(X)]."""
    if (mean := _mean_statistic(a)) is None:
        return None
    [theta], [natural] = a.model.parameters, a.form.natural
    if a.match is None:
        return derivative(natural, theta) * derivative(mean, theta)
    # Jeffreys's prior is read from its form, so here it is worth tidying.
    mean = a.in_theta.simplified(mean, constant=False)
    return shortest(derivative(natural, theta) * derivative(mean, theta))


def log_reference(a: Analysis, information: Expr | None) -> Expr:
    """Jeffreys's prior, for the named family's variables. Failing that, 1 / scale or flat."""
    family, variables = a.named[:2]
    if information is not None:
        return a.in_theta.log(information) / 2 - a.log_stretch
    is_scale = family in (families.PARETO, families.NORMAL_INVERSE_GAMMA)
    return -a.in_theta.log(variables[-1]) if is_scale else S.Zero


def _mean_statistic(a: Analysis) -> Expr | None:
    """E[u(X)] = A′ / φ′, in a regular family with one statistic and one parameter."""
    if a.form.edges or (len(a.form.natural), len(a.model.parameters)) != (1, 1):
        return None
    slopes = (derivative(f, *a.model.parameters) for f in (a.form.log_normaliser, *a.form.natural))
    return shortest(next(slopes) / next(slopes))


def _plain(expr: Expr, a: Analysis) -> Expr:
    """The form of `expr` in which each parameter appears least often."""
    algebra = Algebra(a.model.space, a.model.parameters)
    forms = [shortest(expr), algebra.simplified(expr)]
    if a.model.space.sign(expr) > 0:
        forms.append(antilog(algebra.simplified(algebra.log(expr))))
    return min(forms, key=lambda form: sum(map(form.count, a.model.parameters)))
