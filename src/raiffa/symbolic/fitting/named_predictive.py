"""The distribution of one observation, given the parameters or their posterior, by name.

A named kernel fixes the distribution of some function of x (see `conjugacy.observation`). So X is a
change of variable of a named distribution, wherever that function can be undone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Add, Expr, S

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
    as_floats,
)
from raiffa.numerics.elementwise import everywhere
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.observation import Kind, NamedStatistic, named_statistic
from raiffa.symbolic.expressions.calculus import PSI, inverse, invert
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.symbolic.fitting.reparameterisation import transforms


class NamedObservation(NamedTuple):
    """X as a function of a `statistic` that has a named distribution.

    Attributes:
        is_scale: whether the named family's variable is the reciprocal of that distribution's rate.
        undo: X as a function of `PSI`, the statistic; or its distance from `middle`.
        middle: the point about which X is symmetric, if the statistic gives only a distance.
    """

    statistic: NamedStatistic
    is_scale: bool
    undo: Expr
    middle: Expr | None = None

    def sampling(self, variable: Floats, values: Values) -> Scalar:
        """The distribution of X, given the named family's variable."""
        parameter = 1 / variable if self.is_scale else variable
        constant = evaluate(self.statistic.constant, values)
        return self._of(_sampling(self.statistic.kind, constant, parameter), values)

    def predictive(self, posterior: Distribution, values: Values) -> Scalar:
        """The distribution of X, given a posterior in the named family."""
        member = (as_floats(name, value) for name, value in posterior.params.items())
        constant = evaluate(self.statistic.constant, values)
        return self._of(_predictive(self.statistic.kind, constant, *member), values)

    def _of(self, of_statistic: Scalar, values: Values) -> Scalar:
        x = _transformed(of_statistic, [Affine(1.0, 0.0), *transforms(self.undo, PSI, values)])
        return x if self.middle is None else Symmetrised(x) + evaluate(self.middle, values)


def named_observation(analysis: ConjugateAnalysis) -> NamedObservation | None:
    """How X follows from a named distribution, if it does."""
    if (statistic := named_statistic(analysis)) is None:
        return None
    space, is_scale = analysis.model.space, analysis.family is families.INVERSE_GAMMA
    if (undo := inverse(statistic.term, X, space)) is not None:
        undo = _with_one_occurrence(undo)
        return None if undo is None else NamedObservation(statistic, is_scale, undo)
    # The statistic is not monotone. It may be a function of the distance from a centre of symmetry.
    undo = _with_one_occurrence(invert(statistic.term, X, PSI))
    if undo is None or analysis.model.support.is_discrete:
        return None
    middle, (lower, upper) = undo.xreplace({PSI: S.Zero}), analysis.model.support.ends
    mirrored = {X: 2 * middle - X}
    gaps = [each - each.xreplace(mirrored) for each in (statistic.term, analysis.model.log_density)]
    gaps.append(S.Zero if lower == -upper == -sympy.oo else lower + upper - 2 * middle)
    if not np.isfinite(space.values(middle + gaps[-1])).any() or not all(map(space.is_zero, gaps)):
        return None
    sign = space.sign((undo - middle).xreplace({PSI: statistic.term}))
    return NamedObservation(statistic, is_scale, sign * (undo - middle), middle)


def _with_one_occurrence(undo: Expr | None) -> Expr | None:
    """`undo` with `PSI` in one place, if that can be done: u/(1 + u) is 1/(1 + 1/u)."""
    if undo is None or undo.count(PSI) == 1:
        return undo
    part = [each for each in sympy.preorder_traversal(undo) if each.count(PSI) > 1][-1]
    above, below = sympy.together(part).as_numer_denom()
    reciprocal = Add(*(term / above for term in Add.make_args(below.expand())))
    once = undo.xreplace({part: sympy.Pow(reciprocal, -1, evaluate=False)})
    return once if once.count(PSI) == 1 else None


def _transformed(d: Scalar, steps: Sequence[Transform]) -> Scalar:
    """A distribution after some transforms.

    Where it starts from 0, exp(y) − 1 and log(1 + y) are each done in one step and on the scale of
    logs, since adding 1 would round small values away.
    """
    match steps:
        case []:
            return d
        case [Affine() as inner, Affine() as outer, *rest]:
            return _transformed(d, [outer.after(inner), *rest])
        case [Affine(k, m), Exp(), Affine() as inner, Affine() as outer, *rest]:
            return _transformed(d, [Affine(k, m), Exp(), outer.after(inner), *rest])
        case [Affine(k, m), Exp(), Affine(scale, shift), *rest] if everywhere(
            scale * shift < 0
        ) and _covers_positives(d):
            logs, scale = (d * np.abs(k)).log().transformed(LogExpm1Exp()), scale * np.exp(m)
            change = logs.exp() if everywhere(k > 0) else logs.expit()
            start = (scale + shift) * (np.abs(scale + shift) > 1e-13 * np.abs(shift))
            return _transformed(change, [Affine(scale * np.sign(k), start), *rest])
        case [Power(exponent), Affine(scale, shift), *rest] if everywhere(
            (exponent == -1) & (scale == -shift) & (d.support()[0] == 0) & (d.support()[1] == 1)
        ):
            return _transformed((-d.logit()).exp(), [Affine(scale, 0.0), *rest])
        case [Log(), *rest] if isinstance(d, distributions.Continuous) and _covers_positives(d):
            return _transformed(d.unconstrained()[0], rest)
        case [Affine(scale, shift), Log(), *rest] if _covers_positives(d) and everywhere(
            (scale > 0) & (shift > 0)
        ):
            negative_log1p = (-(d * (scale / shift)).log()).transformed(LogExpit())
            return _transformed(negative_log1p, [Affine(-1.0, np.log(shift)), *rest])
        case [Power(exponent), *rest] if everywhere(d.support()[1] <= 0):
            return _transformed((-d) ** exponent, [Affine((-1.0) ** exponent, 0.0), *rest])
    return _transformed(d.transformed(steps[0]), steps[1:])


def _covers_positives(d: Scalar) -> bool:
    """Whether a distribution is continuous, and covers the positive numbers."""
    lower, upper = d.support()
    return isinstance(d, distributions.Continuous) and everywhere((lower == 0) & (upper == np.inf))


def _sampling(kind: Kind, k: Floats, theta: Floats) -> Scalar:
    """The distribution of a statistic whose constant is k, at a value of its parameter."""
    match kind:
        case "binomial":
            return distributions.Binomial.unchecked(trials=k, probability=theta)
        case "failures" | "successes":
            p = theta if kind == "failures" else 1 - theta
            return distributions.NegativeBinomial.unchecked(successes=k, mean=k * (1 - p) / p)
        case "poisson":
            return distributions.Poisson.unchecked(mean=k * theta)
        case "gamma":
            return distributions.Gamma.unchecked(shape=k, rate=theta)
        case "power":
            return distributions.Beta.unchecked(alpha=k, beta=1.0) * theta
    return distributions.Normal.unchecked(mean=theta, sd=k**-0.5)


def _predictive(kind: Kind, k: Floats, p: Floats, q: Floats, *of_variance: Floats) -> Scalar:
    """The same, averaged over a conjugate posterior with the parameters p and q, and any more."""
    match kind:
        case "binomial":
            return distributions.BetaBinomial.unchecked(trials=k, alpha=p, beta=q)
        case "failures":
            return distributions.BetaNegativeBinomial.unchecked(successes=k, alpha=p, beta=q)
        case "successes":
            return distributions.BetaNegativeBinomial.unchecked(successes=k, alpha=q, beta=p)
        case "poisson":
            return distributions.NegativeBinomial.unchecked(successes=p, mean=k * p / q)
        case "gamma":
            return distributions.BetaPrime.unchecked(alpha=k, beta=p, scale=q)
        case "power":
            return distributions.UniformPareto.unchecked(shape=p / k, minimum=1.0) ** (1 / k) * q
        case "normal":
            return distributions.Normal.unchecked(mean=p, sd=np.hypot(q, k**-0.5))
    shape, scale = of_variance
    spread = np.sqrt(scale / shape * (1 / k + 1 / q))
    return distributions.StudentT.unchecked(df=2 * shape, location=p, scale=spread)
