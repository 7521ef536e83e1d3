"""The distribution of one observation, given the parameters or their posterior, by name.

A named kernel fixes the distribution of some function of x (see `conjugacy.observation`). So X is a
change of variable of a named distribution, wherever that function can be undone.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Add, Expr

from raiffa import distributions
from raiffa._typing import Floats
from raiffa.distributions import (
    Affine,
    Distribution,
    Exp,
    Log,
    LogExpit,
    LogExpm1Exp,
    Power,
    Scalar,
    Symmetrised,
    Transform,
    everywhere,
)
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.observation import Kind, NamedStatistic, named_statistic
from raiffa.symbolic.expressions.calculus import PSI, inverse, invert
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.symbolic.fitting.reparameterisation import transforms


class Observation(NamedTuple):
    """X is `undo` of a named statistic or, if there is a `middle`, that far to either side of it.

    The statistic's distribution is by the reciprocal of the family's variable if that `is_scale`.
    """

    statistic: NamedStatistic
    is_scale: bool
    undo: Expr
    middle: Expr | None = None

    def sampling(self, variable: Floats, values: Values) -> Scalar:
        """The distribution of X, given the named family's variable."""
        given, constant = _SAMPLING[self.statistic.kind], evaluate(self.statistic.constant, values)
        return self._of(given(constant, 1 / variable if self.is_scale else variable), values)

    def predictive(self, posterior: Distribution, values: Values) -> Scalar:
        """The distribution of X, given a posterior in the named family."""
        averaged, constant = (
            _PREDICTIVE[self.statistic.kind],
            evaluate(self.statistic.constant, values),
        )
        return self._of(averaged(constant, *posterior.params.values()), values)

    def _of(self, of_statistic: Scalar, values: Values) -> Scalar:
        undone = _undone(of_statistic, [Affine(1.0, 0.0), *transforms(self.undo, PSI, values)])
        return (
            undone if self.middle is None else Symmetrised(undone) + evaluate(self.middle, values)
        )


def observation(a: Analysis) -> Observation | None:
    """How X follows from a named distribution, if it does."""
    if a.match is None or (statistic := named_statistic(a)) is None:
        return None
    space, is_scale = a.model.space, a.match.family is families.INVERSE_GAMMA
    if (undo := inverse(statistic.term, X, space)) is not None:
        return None if (undo := _once(undo)) is None else Observation(statistic, is_scale, undo)
    if a.model.support.is_discrete or (undo := _once(invert(statistic.term, X, PSI))) is None:
        return None
    middle = undo.xreplace({PSI: sympy.S.Zero})
    mirrored = {X: 2 * middle - X}
    lower, upper = a.model.support[:2]
    checks = [expr - expr.xreplace(mirrored) for expr in (statistic.term, a.model.log_density)]
    checks.append(sympy.S.Zero if lower == -upper == -sympy.oo else lower + upper - 2 * middle)
    if not (
        np.isfinite(space.values(middle + checks[-1])).any() and all(map(space.is_zero, checks))
    ):
        return None
    distance = undo - middle
    return Observation(
        statistic, is_scale, space.sign(distance.xreplace({PSI: statistic.term})) * distance, middle
    )


def _once(undo: Expr | None) -> Expr | None:
    """`undo` with `PSI` in one place, if that can be done: u/(1 + u) is 1/(1 + 1/u)."""
    if undo is None or undo.count(PSI) == 1:
        return undo
    part = [each for each in sympy.preorder_traversal(undo) if each.count(PSI) > 1][-1]
    above, below = sympy.together(part).as_numer_denom()
    reciprocal = Add(*(term / above for term in Add.make_args(below.expand())))
    once = undo.xreplace({part: sympy.Pow(reciprocal, -1, evaluate=False)})
    return once if once.count(PSI) == 1 else None


def _undone(d: Scalar, steps: Sequence[Transform]) -> Scalar:
    """A distribution after some transforms.

    Where it starts from 0, exp(y) − 1 and log(1 + y) are each done in one step and on the scale of
    logs, since adding 1 would round small values away.
    """
    match steps:
        case []:
            return d
        case [Affine() as inner, Affine() as outer, *rest]:
            return _undone(d, [outer.after(inner), *rest])
        case [Affine(k, m), Exp(), Affine() as inner, Affine() as outer, *rest]:
            return _undone(d, [Affine(k, m), Exp(), outer.after(inner), *rest])
        case [Affine(k, m), Exp(), Affine(scale, shift), *rest] if _covers_positives(
            d
        ) and everywhere(scale * shift < 0):
            logs, scale = (d * np.abs(k)).log().transformed(LogExpm1Exp()), scale * np.exp(m)
            change = logs.exp() if everywhere(k > 0) else logs.expit()
            start = (scale + shift) * (np.abs(scale + shift) > 1e-13 * np.abs(shift))
            return _undone(change, [Affine(scale * np.sign(k), start), *rest])
        case [Power(exponent), Affine(scale, shift), *rest] if everywhere(
            (exponent == -1) & (scale == -shift) & (d.support()[0] == 0) & (d.support()[1] == 1)
        ):
            return _undone((-d.logit()).exp(), [Affine(scale, 0.0), *rest])
        case [Log(), *rest] if isinstance(d, distributions.Continuous) and _covers_positives(d):
            return _undone(d.unconstrained()[0], rest)
        case [Affine(scale, shift), Log(), *rest] if _covers_positives(d) and everywhere(
            (scale > 0) & (shift > 0)
        ):
            fall = (-(d * (scale / shift)).log()).transformed(LogExpit())
            return _undone(fall, [Affine(-1.0, np.log(shift)), *rest])
        case [Power(exponent), *rest] if everywhere(d.support()[1] <= 0):
            return _undone((-d) ** exponent, [Affine((-1.0) ** exponent, 0.0), *rest])
    return _undone(d.transformed(steps[0]), steps[1:])


def _covers_positives(d: Scalar) -> bool:
    """Whether a distribution is continuous, and covers the positive numbers."""
    lower, upper = d.support()
    return isinstance(d, distributions.Continuous) and everywhere((lower == 0) & (upper == np.inf))


def _binomial(trials: Floats, p: Floats) -> Scalar:
    return distributions.Binomial.unchecked(trials=trials, probability=p)


def _beta_binomial(trials: Floats, alpha: Floats, beta: Floats) -> Scalar:
    return distributions.BetaBinomial.unchecked(trials=trials, alpha=alpha, beta=beta)


def _failures(successes: Floats, p: Floats) -> Scalar:
    return distributions.NegativeBinomial.unchecked(
        successes=successes, mean=successes * (1 - p) / p
    )


def _beta_failures(successes: Floats, alpha: Floats, beta: Floats) -> Scalar:
    return distributions.BetaNegativeBinomial.unchecked(successes=successes, alpha=alpha, beta=beta)


def _successes(failures: Floats, p: Floats) -> Scalar:
    return _failures(failures, 1 - p)


def _beta_successes(failures: Floats, alpha: Floats, beta: Floats) -> Scalar:
    return _beta_failures(failures, beta, alpha)


def _poisson(exposure: Floats, rate: Floats) -> Scalar:
    return distributions.Poisson.unchecked(mean=exposure * rate)


def _gamma_poisson(exposure: Floats, shape: Floats, rate: Floats) -> Scalar:
    return distributions.NegativeBinomial.unchecked(successes=shape, mean=exposure * shape / rate)


def _gamma(shape: Floats, rate: Floats) -> Scalar:
    return distributions.Gamma.unchecked(shape=shape, rate=rate)


def _gamma_gamma(order: Floats, shape: Floats, rate: Floats) -> Scalar:
    return distributions.BetaPrime.unchecked(alpha=order, beta=shape, scale=rate)


def _bounded(power: Floats, bound: Floats) -> Scalar:
    return distributions.Beta.unchecked(alpha=power, beta=1.0) * bound


def _pareto_bounded(power: Floats, shape: Floats, minimum: Floats) -> Scalar:
    return (
        distributions.UniformPareto.unchecked(shape=shape / power, minimum=1.0) ** (1 / power)
        * minimum
    )


def _normal(precision: Floats, mean: Floats) -> Scalar:
    return distributions.Normal.unchecked(mean=mean, sd=precision**-0.5)


def _normal_normal(precision: Floats, mean: Floats, sd: Floats) -> Scalar:
    return distributions.Normal.unchecked(mean=mean, sd=np.hypot(sd, precision**-0.5))


def _student(
    weight: Floats, mean: Floats, strength: Floats, shape: Floats, scale: Floats
) -> Scalar:
    spread = np.sqrt(scale / shape * (1 / weight + 1 / strength))
    return distributions.StudentT.unchecked(df=2 * shape, location=mean, scale=spread)


# Each takes the statistic's constant, and then the variable or the parameters of its posterior.
_SAMPLING: dict[Kind, Callable[..., Scalar]] = {
    "binomial": _binomial,
    "failures": _failures,
    "successes": _successes,
    "poisson": _poisson,
    "gamma": _gamma,
    "power": _bounded,
    "normal": _normal,
}
_PREDICTIVE: dict[Kind, Callable[..., Scalar]] = {
    "binomial": _beta_binomial,
    "failures": _beta_failures,
    "successes": _beta_successes,
    "poisson": _gamma_poisson,
    "gamma": _gamma_gamma,
    "power": _pareto_bounded,
    "normal": _normal_normal,
    "normal with variance": _student,
}
