"""The Gamma distribution of X with shape a and rate 1, and (`loggamma_*`) that of T = log X.

T is exact where X underflows. Inside this module a point is (x, t), each as exact as the caller's
argument allows. `families.standard` looks up the public functions by name.
"""

import numpy as np
from scipy import special

from raiffa._typing import Flags, Floats
from raiffa.numerics.elementwise import Formula, absolute, branch, patch, quiet, select
from raiffa.numerics.interpolation import ShapeCoordinates
from raiffa.numerics.quantiles import LOWER, UPPER, Quantiles
from raiffa.numerics.special import STIRLING, log_height_at_mode
from raiffa.numerics.tails import TINY, invert_log_concave_tail, log_continued_fraction, log_tail

# SciPy cuts its series short beyond this shape, from 4.5 sds below the mean.
_LONG_SERIES = 1e5

# SciPy's functions, typed for doubles only.
_gammainc: Formula = special.gammainc
_gammaincc: Formula = special.gammaincc
_gammaincinv: Formula = special.gammaincinv
_gammainccinv: Formula = special.gammainccinv


@quiet
def logpdf(x: Floats, a: Floats) -> Floats:
    """The log density, for x ≥ 0."""
    return select(x == np.inf, -np.inf, branch(a < STIRLING, _logpdf_small, _logpdf_large, x, a))


@quiet
def cdf(x: Floats, a: Floats) -> Floats:
    """P(X ≤ x)."""
    return _lower_tail(x, np.log(x), a)


@quiet
def sf(x: Floats, a: Floats) -> Floats:
    """P(X > x)."""
    return _upper_tail(x, np.log(x), a)


@quiet
def logcdf(x: Floats, a: Floats) -> Floats:
    """log P(X ≤ x)."""
    return _log_lower_tail(x, np.log(x), a)


@quiet
def logsf(x: Floats, a: Floats) -> Floats:
    """log P(X > x)."""
    return _log_upper_tail(x, np.log(x), a)


def ppf(q: Floats, a: Floats) -> Floats:
    """The x with P(X ≤ x) = q. Levels on an axis of their own share their work."""
    if type(a) is float and _scipy_is_accurate(q, a) is True:  # The quickest path.
        return _gammaincinv(a, q)
    return _QUANTILES.quantile(LOWER, q, a)


def isf(q: Floats, a: Floats) -> Floats:
    """The x with P(X > x) = q."""
    if type(a) is float and _scipy_is_accurate(q, a) is True:
        return _gammainccinv(a, q)
    return _QUANTILES.quantile(UPPER, q, a)


@quiet
def loggamma_logpdf(t: Floats, a: Floats) -> Floats:
    """The log density of T: the log of x^a exp(−x) / Γ(a)."""
    return _log_density(np.exp(t), t, a)


@quiet
def loggamma_cdf(t: Floats, a: Floats) -> Floats:
    """P(T ≤ t)."""
    return _lower_tail(np.exp(t), t, a)


@quiet
def loggamma_sf(t: Floats, a: Floats) -> Floats:
    """P(T > t)."""
    return _upper_tail(np.exp(t), t, a)


@quiet
def loggamma_logcdf(t: Floats, a: Floats) -> Floats:
    """log P(T ≤ t)."""
    return _log_lower_tail(np.exp(t), t, a)


@quiet
def loggamma_logsf(t: Floats, a: Floats) -> Floats:
    """log P(T > t)."""
    return _log_upper_tail(np.exp(t), t, a)


def loggamma_ppf(q: Floats, a: Floats) -> Floats:
    """The t with P(T ≤ t) = q."""
    return _QUANTILES.unconstrained_quantile(LOWER, q, a)


def loggamma_isf(q: Floats, a: Floats) -> Floats:
    """The t with P(T > t) = q."""
    return _QUANTILES.unconstrained_quantile(UPPER, q, a)


def _loggamma_score(t: Floats, a: Floats) -> Floats:
    """The slope of the log density of T."""
    return a - np.exp(t)


def _logpdf_small(x: Floats, a: Floats) -> Floats:
    """The log density of X by its definition, which is exact unless the shape is large."""
    return special.xlogy(a - 1, x) - x - special.gammaln(a)


def _logpdf_large(x: Floats, a: Floats) -> Floats:
    """The log density of X for a large shape, from that of T."""
    t = np.log(x)
    return select(x == 0, -np.inf, _log_density_large(x, t, a) - t)


def _log_density(x: Floats, t: Floats, a: Floats) -> Floats:
    """The log density of T, by the formula that suits the shape."""
    log = branch(a < STIRLING, _log_density_small, _log_density_large, x, t, a)
    return select(x == np.inf, -np.inf, log)


def _log_density_small(x: Floats, t: Floats, a: Floats) -> Floats:
    """a t − x − log Γ(a)."""
    return a * t - x - special.gammaln(a)


def _log_density_large(x: Floats, t: Floats, a: Floats) -> Floats:
    """Loader's (2000) form: the log density at the mode, less the drop from there."""
    excess = x - a
    log_ratio = patch(np.log1p(excess / a), x < a / 2, lambda t, a: t - np.log(a), t, a)
    return a * log_ratio - excess + log_height_at_mode(a)


def _is_far_below(x: Floats, a: Floats) -> Flags:
    """Whether x is so far into the lower tail that SciPy loses it."""
    return (x < TINY) | ((a > _LONG_SERIES) & (x < a - 4.4 * np.sqrt(a)))


def _lower_tail(x: Floats, t: Floats, a: Floats) -> Floats:
    """P(X ≤ x): by SciPy, and by a continued fraction far below the mean."""
    tail = _gammainc(a, x)
    far = (tail < TINY) | _is_far_below(x, a)
    return patch(tail, far, lambda *point: np.exp(_log_far_lower(*point)), x, t, a)


def _upper_tail(x: Floats, t: Floats, a: Floats) -> Floats:
    """P(X > x): by SciPy, and from the lower tail's continued fraction far below the mean."""
    tail, far = _gammaincc(a, x), _is_far_below(x, a)
    return patch(tail, far, lambda *point: -np.expm1(_log_far_lower(*point)), x, t, a)


def _log_lower_tail(*point: Floats) -> Floats:
    """log P(X ≤ x), even where the probability underflows or rounds to 1."""
    return log_tail(_lower_tail(*point), _log_far_lower, _upper_tail, *point)


def _log_upper_tail(*point: Floats) -> Floats:
    """log P(X > x), even where the probability underflows or rounds to 1."""
    return log_tail(_upper_tail(*point), _log_far_upper, _lower_tail, *point)


def _log_far_lower(x: Floats, t: Floats, a: Floats) -> Floats:
    """The log of a far lower tail, by the limit of the beta's continued fraction.

    Unlike the usual series, it is no slower at large shapes.
    """
    lead = a - x + 1

    def terms(n: int) -> tuple[Floats, Floats]:
        s = a + (2 * n - 1)
        w = n * x / s
        return (a + (n - 1)) / s * x * w, n + w + (a + n) / (s + 2) * (lead + 2 * n)

    return _log_density(x, t, a) - log_continued_fraction(a / (a + 1) * lead, terms)


def _log_far_upper(x: Floats, t: Floats, a: Floats) -> Floats:
    """The log of a far upper tail, by Legendre's continued fraction."""
    lead = np.minimum(x - a + 1, 1e300)
    return _log_density(x, t, a) - log_continued_fraction(
        lead, lambda n: (n * (a - n), lead + 2 * n)
    )


SHAPE_COORDINATES = ShapeCoordinates(
    from_shapes=lambda a: [1 / np.sqrt(a)],
    to_shapes=lambda width: [1 / (width * width)],
    centre=np.log,
    edges=((0, 0.35, 0.8, 1.42, 3.2),),
)


def _scipy_is_accurate(q: Floats, a: Floats) -> Flags:
    """Whether SciPy's inverse is accurate: away from the far tails and the smallest shapes."""
    distance = absolute(q - 0.5)
    return (a >= 0.1) & ((distance < 0.5 - 1e-5) | ((distance < 0.5 - 1e-12) & (a <= _LONG_SERIES)))


class _GammaQuantiles(Quantiles):
    """The unconstrained variable is the logarithm."""

    coordinates = SHAPE_COORDINATES
    scipy_is_accurate = staticmethod(_scipy_is_accurate)

    def scipy_quantile(self, upper: bool, q: Floats, a: Floats) -> Floats:
        return (_gammainccinv if upper else _gammaincinv)(a, q)

    def scipy_unconstrained_quantile(self, upper: bool, q: Floats, a: Floats) -> Floats:
        return np.log(self.scipy_quantile(upper, q, a))

    def solve(self, upper: bool, q: Floats, a: Floats) -> Floats:
        """By Halley's method on the log of the tail."""
        z, width = special.ndtri(q) * (-1 if upper else 1), 1 / np.sqrt(a)
        # Wilson and Hilferty's cube, above the bound that the exponential lower tail sets.
        guess = np.log(a) + 3 * np.log1p(width * z / 3 - 1 / (9 * a))
        least = ((np.log1p(-q) if upper else np.log(q)) + special.gammaln(a + 1)) / a
        start = np.fmax(guess, least)
        logtail = loggamma_logsf if upper else loggamma_logcdf
        return invert_log_concave_tail(
            logtail, loggamma_logpdf, _loggamma_score, q, a, upper=upper, start=start, width=width
        )

    def from_unconstrained(self, t: Floats, a: Floats) -> Floats:
        return np.exp(t)


_QUANTILES = _GammaQuantiles()
