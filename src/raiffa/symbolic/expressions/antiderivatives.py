"""Antiderivatives by the reverse chain rule: ∫ w g′ g^(p − 1) = w g^p / p, for some g in sight."""

from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr, S, Symbol

from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.symbolic.expressions.simplification import antilog, shortest
from raiffa.symbolic.expressions.space import Space


class ClosedForm(NamedTuple):
    """The `value` of an integral or a sum, which holds where all of `positive` are positive."""

    value: Expr
    positive: tuple[Expr, ...] = ()


class Antiderivative(NamedTuple):
    """weight × base^power / power, or weight × log(base) for a power of 0."""

    variable: Symbol
    weight: Expr
    base: Expr
    power: Expr

    def between(self, lower: Expr, upper: Expr, space: Space) -> ClosedForm:
        """The definite integral. An end at which the base is 0 or ∞ sets the sign of the power."""
        bases = [space.limit(self.base, self.variable, end) for end in (lower, upper)]
        limits = {S.Zero: self.power, S.Infinity: -self.power}
        positive = tuple(limits[base] for base in bases if base in limits)
        first, last = (S.Zero if base in limits else base**self.power for base in bases)
        if self.power == 0 and positive:
            return ClosedForm(S.Infinity, positive)
        if positive or (space.sign(self.power) and space.values(self.power).all()):
            return ClosedForm(self.weight * (last - first) / self.power, positive)
        logarithm = self.weight * (sympy.log(bases[1]) - sympy.log(bases[0]))
        if self.power == 0:
            return ClosedForm(logarithm)
        general = self.weight * (last - first) / self.power
        return ClosedForm(sympy.Piecewise((logarithm, sympy.Eq(self.power, 0)), (general, True)))


def antiderivative(integrand: Expr, variable: Symbol, space: Space) -> Antiderivative | None:
    """Try as g the base of each power, and each exponential, that the integrand is a product of."""
    algebra = Algebra(space, [variable])
    log_integrand = algebra.log(integrand)
    guesses = [
        (term.args[0], power + 1) if isinstance(term, sympy.log) else (sympy.exp(term), power)
        for term, power in algebra.terms(log_integrand).items()
        if term != 1
    ]
    # A hazard of several terms, such as a + b x, is the slope of all the exponents together.
    exponents = [power * base.exp for base, power in guesses if isinstance(base, sympy.exp)]
    if len(exponents) > 1:
        guesses.append((sympy.exp(sympy.Add(*exponents), evaluate=False), S.One))
    for base, power in guesses or [(variable, S.One)]:
        slope = derivative(base, variable)
        # The algebra on a long wrong guess can take seconds, so numbers rule it out first.
        if _varies(integrand / (slope * base ** (power - 1)), variable, space):
            continue
        slope = shortest(slope)
        rest = algebra.terms(log_integrand - (power - 1) * algebra.log(base) - algebra.log(slope))
        if rest.keys() <= {S.One} and (sign := space.sign(integrand * slope)):
            weight = sign * antilog(sympy.expand_mul(rest.get(S.One, S.Zero)))
            return Antiderivative(variable, weight, base, shortest(power))
    return None


@np.errstate(all="ignore")
def _varies(weight: Expr, variable: Symbol, space: Space) -> bool:
    """Whether a few values show that a formula depends on the variable."""
    for index in space.indices()[:1]:
        others = space.point(index)
        sample: Values = {**others, variable: space.sample(variable, others)}
        logs = np.log(np.abs(evaluate(weight, sample)))
        return bool(np.size(logs) and 1e-3 < np.ptp(logs) < np.inf)
    return False
