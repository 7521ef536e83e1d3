"""The threshold of a rule that gives a trial a stated type I error."""

from collections.abc import Callable
from functools import cache

from scipy.special import ndtr, ndtri

from raiffa.decisions.trial.boundary import TIE
from raiffa.errors import InputError

# The threshold is sought between the normal scores ± this, which are 1e-9 from 0 and from 1.
_EXTREME_SCORE = 6.0
_TOLERANCE = 1e-11


def least_probability(chance: Callable[[float], float], level: float) -> float:
    """The least p at which `chance(p)`, which falls as p rises, is within `level`.

    Brent's method runs on normal scores, where the chance is nearly linear. With counts the chance
    is a step function, and the answer is the posterior probability of the outcome that makes the
    step. That outcome then ties with the rule, and so does not pass it.
    """
    from scipy.optimize import brentq

    @cache
    def excess(score: float) -> float:
        return float(ndtri(min(max(chance(ndtr(score)), 1e-16), 1 - 1e-16)) - ndtri(level))

    near = min(max(-float(ndtri(level)), -_EXTREME_SCORE), _EXTREME_SCORE)
    step = 0.5 if excess(near) > 0 else -0.5
    while True:
        far = min(max(near + step, -_EXTREME_SCORE), _EXTREME_SCORE)
        if (excess(far) > 0) != (excess(near) > 0):
            break
        if abs(far) == _EXTREME_SCORE:
            raise InputError(
                f"the first rule cannot set the chance of success to {level:g}: it is "
                f"{chance(ndtr(far)):.4g} even with a probability of {ndtr(far):.10g}"
            )
        near, step = far, 2 * step
    probability = float(ndtr(brentq(excess, near, far, xtol=_TOLERANCE, maxiter=500)))
    return probability + TIE * min(probability, 1 - probability)
