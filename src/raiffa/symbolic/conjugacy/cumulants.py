"""The cumulant generating function K of an exponential family's statistics, and its recognition.

For one observation, K(t) = log E exp(t · u(X)) = A(φ + t) − A(φ), where the log normaliser A is
taken as a function of the natural parameters φ. Those of independent observations add, and each
distribution has its own.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr, S, Symbol, exp, log

from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.families import named
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import eliminate
from raiffa.symbolic.expressions.simplification import shortest
from raiffa.symbolic.expressions.space import Space


class Recognised(NamedTuple):
    """A variable that is `shift` + `scale` × one with the named `distribution`.

    `cumulants` is its K, as that distribution's is usually written.
    """

    distribution: Expr
    cumulants: Expr
    shift: Expr = S.Zero
    scale: Expr = S.One


def _in_natural_parameters(
    analysis: Analysis, natural: Sequence[Symbol]
) -> dict[Symbol, Expr] | None:
    """Each parameter as a function of these symbols for φ, if the equations can be solved."""
    space, phis = analysis.model.space, dict(zip(natural, analysis.form.natural, strict=True))
    some = space.indices()
    for order in permutations(analysis.parameters):
        for equations in permutations(phi - symbol for symbol, phi in phis.items()):
            solved = eliminate(zip(equations, order, strict=True))
            if solved and all(
                np.allclose(space.values(formula.xreplace(phis))[some], space.points[theta][some])
                for theta, formula in solved.items()
            ):
                return solved
    return None


def cumulant_function(analysis: Analysis, shifts: Sequence[Expr]) -> Expr | None:
    """A(φ + shifts) − A(φ), as a function of the model's own parameters."""
    natural = [sympy.Dummy() for _ in shifts]
    if (solved := _in_natural_parameters(analysis, natural)) is None:
        return None
    moved = dict(zip(natural, map(sympy.Add, analysis.form.natural, shifts), strict=True))
    tilted = {theta: formula.xreplace(moved) for theta, formula in solved.items()}
    return analysis.form.log_normaliser.xreplace(tilted) - analysis.form.log_normaliser


def recognise_cumulants(cumulants: Expr, t: Symbol, space: Space) -> Recognised | None:
    """The normal, gamma, Poisson, binomial or negative binomial variable that has this K(t)."""
    algebra = Algebra(space, [t])
    terms = {term: shortest(c) for term, c in algebra.terms(cumulants).items() if term != 1}
    shift = terms.pop(t, S.Zero)
    if len(terms) != 1:
        return None
    [(term, weight)] = terms.items()
    found: Recognised | None
    if term == t**2:
        found = Recognised(named("N", shift, 2 * weight), shift * t + weight * term)
    elif (step := _step(term, t)) is not None:
        found = Recognised(named("Poisson", weight), shift * t + weight * (term - 1), shift, step)
    elif isinstance(term, log):
        found = _of_logarithm(algebra.terms(term.args[0]), weight, shift, t, space)
    else:
        found = None
    some = space.indices()
    if found and np.allclose(space.values(found.cumulants)[some], space.values(cumulants)[some]):
        return found
    return None


def _step(term: Expr, t: Symbol) -> Expr | None:
    """h, if `term` is exp(h t)."""
    return term.exp / t if isinstance(term, exp) and not (term.exp / t).has(t) else None


def _of_logarithm(
    inner: dict[Expr, Expr], weight: Expr, shift: Expr, t: Symbol, space: Space
) -> Recognised | None:
    """The variable with K(t) = shift × t + weight × log(p + q g).

    It is a gamma variable if g is t, and a binomial or negative binomial one if g is exp(h t).
    """
    if len(inner) != 2 or (p := inner.pop(S.One, None)) is None:
        return None
    [(g, q)] = inner.items()
    if g == t:
        sign = space.sign(-p / q)
        rate = shortest(-sign * p / q)
        cumulants = shift * t + weight * log(1 - sign * t / rate)
        return Recognised(named("Gamma", -weight, rate), cumulants, shift, S(sign))
    if (step := _step(g, t)) is None:
        return None
    if space.sign(q / p) > 0:
        if space.sign(step) < 0:
            p, q, step, shift = q, p, -step, shortest(shift + weight * step)
        chance = shortest(q / (p + q))
        cumulants = shift * t + weight * log(shortest(1 - chance) + chance * exp(step * t))
        return Recognised(named("Binomial", weight, chance), cumulants, shift, step)
    if space.sign(1 + q / p) < 0:
        p, q, step, shift = q, p, -step, shortest(shift + weight * step)
    chance = shortest(1 + q / p)
    cumulants = shift * t - weight * log(chance / (1 - shortest(1 - chance) * exp(step * t)))
    return Recognised(named("NegativeBinomial", -weight, chance), cumulants, shift, step)
