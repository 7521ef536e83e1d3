"""Student's t distribution, with location 0 and scale 1.

Where SciPy fails, the beta distribution takes over: df / X² is the odds of a Beta(df / 2, ½).
"""

import numpy as np
from scipy import special

from raiffa._typing import Flags, Floats
from raiffa.numerics import beta
from raiffa.numerics.elementwise import Formula, absolute, patch, quiet
from raiffa.numerics.interpolation import ShapeCoordinates
from raiffa.numerics.quantiles import LOWER, Quantiles
from raiffa.numerics.special import log_rising
from raiffa.numerics.tails import TINY, log_tail

_HUGE = 1e100  # Beyond this, x² / df may overflow.

# SciPy's functions, typed for doubles only.
_stdtr: Formula = special.stdtr
_stdtrit: Formula = special.stdtrit


@quiet
def logpdf(x: Floats, df: Floats) -> Floats:
    """The log density."""
    spread = patch(np.log1p(x * x / df), absolute(x) > _HUGE, lambda x, df: -_logit(x, df), x, df)
    return log_rising(df / 2, 0.5) - np.log(np.pi * df) / 2 - (df + 1) / 2 * spread


@quiet
def cdf(x: Floats, df: Floats) -> Floats:
    """P(X ≤ x)."""
    tail = patch(_stdtr(df, x), x > _HUGE, lambda x, df: -np.expm1(_log_far_tail(x, df)), x, df)
    # SciPy's special case for one degree of freedom loses half of its digits near 0.
    tail = patch(tail, (df == 1) & (absolute(x) < 1), lambda x: 0.5 + np.arctan(x) / np.pi, x)
    return patch(
        tail, (tail < TINY) | (x < -_HUGE), lambda x, df: np.exp(_log_far_tail(x, df)), x, df
    )


def sf(x: Floats, df: Floats) -> Floats:
    """P(X > x)."""
    return cdf(-x, df)


@quiet
def logcdf(x: Floats, df: Floats) -> Floats:
    """log P(X ≤ x)."""
    return log_tail(cdf(x, df), _log_far_tail, sf, x, df)


def logsf(x: Floats, df: Floats) -> Floats:
    """log P(X > x)."""
    return logcdf(-x, df)


def ppf(q: Floats, df: Floats) -> Floats:
    """The x with P(X ≤ x) = q. Levels on an axis of their own share their work."""
    if type(df) is float and _scipy_is_accurate(q, df) is True:  # The quickest path.
        return _stdtrit(df, q)
    return _QUANTILES.quantile(LOWER, q, df)


def isf(q: Floats, df: Floats) -> Floats:
    """The x with P(X > x) = q."""
    return -ppf(q, df)


def _logit(x: Floats, df: Floats) -> Floats:
    """log(df / x²), which is the logit of a Beta(df / 2, ½) variable."""
    return np.log(df) - 2 * np.log(absolute(x))


def _log_far_tail(x: Floats, df: Floats) -> Floats:
    """log P(X > |x|), from the tail of a beta distribution."""
    return beta.logit_logcdf(_logit(x, df), df / 2, 0.5) - np.log(2)


def _scipy_is_accurate(q: Floats, df: Floats) -> Flags:
    """Whether SciPy's inverse is accurate: away from the far tails and the smallest df.

    At a huge df, it also loses digits just beside the median.
    """
    distance = absolute(q - 0.5)
    keeps_digits = (df < 1e8) | (distance > 1e-4) | (distance == 0)
    return (distance < 0.5 - 1e-12) & (df >= 0.2) & keeps_digits


class _StudentQuantiles(Quantiles):
    """The unconstrained variable is asinh(X / √df), whose tails are exponential."""

    coordinates = ShapeCoordinates(
        from_shapes=lambda df: [1 / np.sqrt(df)],
        to_shapes=lambda width: [1 / (width * width)],
        centre=lambda df: 0,
        edges=((0, 0.25, 0.55, 1, 2.2),),
    )
    scipy_is_accurate = staticmethod(_scipy_is_accurate)

    def scipy_quantile(self, upper: bool, q: Floats, df: Floats) -> Floats:
        return -_stdtrit(df, q) if upper else _stdtrit(df, q)

    def scipy_unconstrained_quantile(self, upper: bool, q: Floats, df: Floats) -> Floats:
        return np.arcsinh(self.scipy_quantile(upper, q, df) / np.sqrt(df))

    def solve(self, upper: bool, q: Floats, df: Floats) -> Floats:
        """From the quantile of the beta distribution that gives both tails together."""
        v = -beta.logit_ppf(2 * q, df / 2, 0.5) / 2
        size = np.logaddexp(v, np.logaddexp(0, 2 * v) / 2)  # asinh(exp(v)), without overflow.
        return size if upper else 0.0 - size

    def from_unconstrained(self, t: Floats, df: Floats) -> Floats:
        return 2 * np.sqrt(df) * np.sinh(t / 2) * np.cosh(t / 2)  # sinh(t) would overflow first.


_QUANTILES = _StudentQuantiles()
