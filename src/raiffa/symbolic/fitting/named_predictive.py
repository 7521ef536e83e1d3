"""The law of one observation, given the parameters or their posterior.

A named kernel fixes the law of one of its exponents. If θ^a exp(−θ b(x)) h(x) integrates to one
for every θ, then b(X) is Gamma(a, θ), since a Laplace transform determines its law; and likewise
for the other kernels. So X is a change of variable of a named law, wherever b can be undone.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy import Add, Expr

from raiffa import distributions as laws
from raiffa._typing import Floats
from raiffa.distributions import (
    Affine,
    Exp,
    Log,
    LogExpit,
    LogExpm1Exp,
    Power,
    Symmetrised,
    Transform,
    everywhere,
)
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.expressions.calculus import PSI, inverse, invert
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.symbolic.expressions.simplification import shortest
from raiffa.symbolic.fitting.reparameterisation import maps
from raiffa.symbolic.fitting.statistics import centre


class Pivot(NamedTuple):
    """A function of x with a named law: given the family's variable, and given its posterior.

    Both take the value of `constant` first.
    """

    term: Expr
    constant: Expr
    sampling: Any
    predictive: Any


class Observation(NamedTuple):
    """X is `undo` of the pivot or, if there is a `middle`, that far to either side of it."""

    pivot: Pivot
    undo: Expr
    middle: Expr = None

    def sampling(self, variable: Floats, values: Values) -> Any:
        return self._of(
            self.pivot.sampling(evaluate(self.pivot.constant, values), variable), values
        )

    def predictive(self, posterior: Any, values: Values) -> Any:
        constant = evaluate(self.pivot.constant, values)
        return self._of(self.pivot.predictive(constant, *posterior.parts), values)

    def _of(self, pivot_law: Any, values: Values) -> Any:
        law = _undone(pivot_law, [Affine(1.0, 0.0), *maps(self.undo, PSI, values)])
        return law if self.middle is None else Symmetrised(law) + evaluate(self.middle, values)


def observation(a: Analysis) -> Observation | None:
    """How X follows from a named law, if it does."""
    if a.match is None or (pivot := _pivot(a)) is None:
        return None
    space = a.model.space
    if (undo := inverse(pivot.term, X, space)) is not None:
        return None if (undo := _once(undo)) is None else Observation(pivot, undo)
    if a.model.support.is_discrete or (undo := _once(invert(pivot.term, X, PSI))) is None:
        return None
    middle = undo.xreplace({PSI: sympy.S.Zero})
    mirrored = {X: 2 * middle - X}
    lower, upper = a.model.support[:2]
    checks = [expr - expr.xreplace(mirrored) for expr in (pivot.term, a.model.log_density)]
    checks.append(sympy.S.Zero if lower == -upper == -sympy.oo else lower + upper - 2 * middle)
    if not (
        np.isfinite(space.values(middle + checks[-1])).any() and all(map(space.is_zero, checks))
    ):
        return None
    distance = undo - middle
    return Observation(pivot, space.sign(distance.xreplace({PSI: pivot.term})) * distance, middle)


def _once(undo: Expr | None) -> Expr | None:
    """`undo` with `PSI` in one place, if that can be done: u/(1 + u) is 1/(1 + 1/u)."""
    if undo is None or undo.count(PSI) == 1:
        return undo
    part = [each for each in sympy.preorder_traversal(undo) if each.count(PSI) > 1][-1]
    above, below = sympy.together(part).as_numer_denom()
    reciprocal = Add(*(term / above for term in Add.make_args(below.expand())))
    once = undo.xreplace({part: sympy.Pow(reciprocal, -1, evaluate=False)})
    return once if once.count(PSI) == 1 else None


def _undone(law: Any, steps: Sequence[Transform]) -> Any:
    """A law after some maps. Where it starts from 0, exp(y) − 1 and log(1 + y) are each done in one
    go and on the scale of logs, since adding 1 would round small values away."""
    match steps:
        case []:
            return law
        case [Affine() as inner, Affine() as outer, *rest]:
            return _undone(law, [outer.after(inner), *rest])
        case [Affine(k, m), Exp(), Affine() as inner, Affine() as outer, *rest]:
            return _undone(law, [Affine(k, m), Exp(), outer.after(inner), *rest])
        case [Affine(k, m), Exp(), Affine(scale, shift), *rest] if _is_size(law) and everywhere(
            scale * shift < 0
        ):
            logs, scale = (law * abs(k)).log().transformed(LogExpm1Exp()), scale * np.exp(m)
            change = logs.exp() if everywhere(k > 0) else logs.expit()
            start = (scale + shift) * (abs(scale + shift) > 1e-13 * abs(shift))
            return _undone(change, [Affine(scale * np.sign(k), start), *rest])
        case [Power(exponent), Affine(scale, shift), *rest] if everywhere(
            (exponent == -1) & (scale == -shift) & (law.support()[0] == 0) & (law.support()[1] == 1)
        ):
            return _undone((-law.logit()).exp(), [Affine(scale, 0.0), *rest])
        case [Log(), *rest] if _is_size(law):
            return _undone(law.unconstrained()[0], rest)
        case [Affine(scale, shift), Log(), *rest] if _is_size(law) and everywhere(
            (scale > 0) & (shift > 0)
        ):
            fall = (-(law * (scale / shift)).log()).transformed(LogExpit())
            return _undone(fall, [Affine(-1.0, np.log(shift)), *rest])
        case [Power(exponent), *rest] if everywhere(law.support()[1] <= 0):
            return _undone((-law) ** exponent, [Affine((-1.0) ** exponent, 0.0), *rest])
    return _undone(law.transformed(steps[0]), steps[1:])


def _is_size(law: Any) -> bool:
    """Whether a law is continuous, and covers the positive numbers."""
    lower, upper = law.support()
    return isinstance(law, laws.Continuous) and everywhere((lower == 0) & (upper == np.inf))


def _pivot(a: Analysis) -> Pivot | None:
    family, (first, second, *others) = a.named.family, a.named.exponents
    is_discrete = a.model.support.is_discrete

    def is_fixed(term: Expr) -> bool:
        return not a.in_x.simplified(term).has(X)

    match family:
        case families.BETA if is_discrete and is_fixed(first + second):
            return Pivot(first, a.in_x.simplified(first + second), _binomial, _beta_binomial)
        case families.BETA if is_discrete and is_fixed(first):
            return Pivot(second, first, _failures, _beta_failures)
        case families.BETA if is_discrete and is_fixed(second):
            return Pivot(first, second, _successes, _beta_successes)
        case families.GAMMA if is_discrete and is_fixed(second):
            return Pivot(first, second, _poisson, _gamma_poisson)
        case families.INVERSE_GAMMA if is_discrete and is_fixed(second):
            return Pivot(first, second, lambda t, scale: _poisson(t, 1 / scale), _gamma_poisson)
        case families.GAMMA if is_fixed(first):
            return Pivot(shortest(second), first, _gamma, _gamma_gamma)
        case families.INVERSE_GAMMA if is_fixed(first):
            return Pivot(
                shortest(second), first, lambda k, scale: _gamma(k, 1 / scale), _gamma_gamma
            )
        case families.PARETO if is_fixed(first) and not is_discrete:
            return Pivot(second, first, _bounded, _pareto_bounded)
        case families.NORMAL if is_fixed(second):
            return Pivot(centre(a.named), second, _normal, _normal_normal)
        case families.NORMAL_INVERSE_GAMMA if is_fixed(second) and others[0] == sympy.S.Half:
            return Pivot(centre(a.named), second, None, _student)
    return None


def _binomial(trials: Floats, p: Floats) -> Any:
    return laws.Binomial.unchecked(trials=trials, probability=p)


def _beta_binomial(trials: Floats, alpha: Floats, beta: Floats) -> Any:
    return laws.BetaBinomial.unchecked(trials=trials, alpha=alpha, beta=beta)


def _failures(successes: Floats, p: Floats) -> Any:
    return laws.NegativeBinomial.unchecked(successes=successes, mean=successes * (1 - p) / p)


def _beta_failures(successes: Floats, alpha: Floats, beta: Floats) -> Any:
    return laws.BetaNegativeBinomial.unchecked(successes=successes, alpha=alpha, beta=beta)


def _successes(failures: Floats, p: Floats) -> Any:
    return _failures(failures, 1 - p)


def _beta_successes(failures: Floats, alpha: Floats, beta: Floats) -> Any:
    return _beta_failures(failures, beta, alpha)


def _poisson(exposure: Floats, rate: Floats) -> Any:
    return laws.Poisson.unchecked(mean=exposure * rate)


def _gamma_poisson(exposure: Floats, shape: Floats, rate: Floats) -> Any:
    return laws.NegativeBinomial.unchecked(successes=shape, mean=exposure * shape / rate)


def _gamma(shape: Floats, rate: Floats) -> Any:
    return laws.Gamma.unchecked(shape=shape, rate=rate)


def _gamma_gamma(order: Floats, shape: Floats, rate: Floats) -> Any:
    return laws.BetaPrime.unchecked(alpha=order, beta=shape, scale=rate)


def _bounded(power: Floats, bound: Floats) -> Any:
    return laws.Beta.unchecked(alpha=power, beta=1.0) * bound


def _pareto_bounded(power: Floats, shape: Floats, minimum: Floats) -> Any:
    return laws.UniformPareto.unchecked(shape=shape / power, minimum=1.0) ** (1 / power) * minimum


def _normal(precision: Floats, mean: Floats) -> Any:
    return laws.Normal.unchecked(mean=mean, sd=precision**-0.5)


def _normal_normal(precision: Floats, mean: Floats, sd: Floats) -> Any:
    return laws.Normal.unchecked(mean=mean, sd=np.hypot(sd, precision**-0.5))


def _student(weight: Floats, mean: Floats, strength: Floats, shape: Floats, scale: Floats) -> Any:
    spread = np.sqrt(scale / shape * (1 / weight + 1 / strength))
    return laws.StudentT.unchecked(df=2 * shape, location=mean, scale=spread)
