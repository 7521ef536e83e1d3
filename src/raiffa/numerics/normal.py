"""The standard normal distribution, on which SciPy is right throughout."""

from scipy import special

from raiffa._typing import Floats
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import LOG_ROOT_TWO_PI


@quiet
def logpdf(x: Floats) -> Floats:
    """The log density."""
    return -0.5 * x * x - LOG_ROOT_TWO_PI


def cdf(x: Floats) -> Floats:
    """P(X ≤ x)."""
    return special.ndtr(x)


def sf(x: Floats) -> Floats:
    """P(X > x)."""
    return special.ndtr(-x)


def logcdf(x: Floats) -> Floats:
    """log P(X ≤ x)."""
    return special.log_ndtr(x)


def logsf(x: Floats) -> Floats:
    """log P(X > x)."""
    return special.log_ndtr(-x)


def ppf(q: Floats) -> Floats:
    """The x with P(X ≤ x) = q."""
    return special.ndtri(q)


def isf(q: Floats) -> Floats:
    """The x with P(X > x) = q."""
    return -special.ndtri(q)
