"""The Beta(a, b) distribution of X, and (`logit_*`) that of T = log(X / (1 − X)).

T is exact where X underflows or rounds to 1. Inside this module a point is (x, y, t), with
y = 1 − x, each as exact as the caller's argument allows. Only lower tails are written out, since
1 − X is Beta(b, a). `families.standard` looks up the public functions by name.
"""

from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.errors import AccuracyError
from raiffa.numerics.elementwise import (
    Formula,
    absolute,
    anywhere,
    branch,
    everywhere,
    patch,
    quiet,
    select,
)
from raiffa.numerics.interpolation import ShapeCoordinates
from raiffa.numerics.quantiles import LOWER, UPPER, Quantiles
from raiffa.numerics.special import STIRLING, log_beta, log_beta_height_at_mode
from raiffa.numerics.tails import TINY, invert_log_concave_tail, log_continued_fraction, log_tail

_LARGEST = 1e150  # SciPy squares a shape.
_LARGEST_EXPONENT = 700.0

# SciPy's functions, typed for doubles only.
_betainc: Formula = special.betainc
_betaincinv: Formula = special.betaincinv
_betainccinv: Formula = special.betainccinv


@quiet
def logpdf(x: Floats, a: Floats, b: Floats) -> Floats:
    """The log density, for 0 ≤ x ≤ 1."""
    return branch((a < STIRLING) | (b < STIRLING), _logpdf_small, _logpdf_large, x, a, b)


@quiet
def cdf(x: Floats, a: Floats, b: Floats) -> Floats:
    """P(X ≤ x)."""
    return _lower_tail(x, 1 - x, _logit(x), a, b)


@quiet
def sf(x: Floats, a: Floats, b: Floats) -> Floats:
    """P(X > x)."""
    return _lower_tail(1 - x, x, -_logit(x), b, a)


@quiet
def logcdf(x: Floats, a: Floats, b: Floats) -> Floats:
    """log P(X ≤ x)."""
    return _log_lower_tail(x, 1 - x, _logit(x), a, b)


@quiet
def logsf(x: Floats, a: Floats, b: Floats) -> Floats:
    """log P(X > x)."""
    return _log_lower_tail(1 - x, x, -_logit(x), b, a)


def ppf(q: Floats, a: Floats, b: Floats) -> Floats:
    """The x with P(X ≤ x) = q. Levels on an axis of their own share their work."""
    if type(a) is float and _scipy_is_accurate(q, a, b) is True:  # The quickest path.
        return _QUANTILES.scipy_quantile(LOWER, q, a, b)
    return _QUANTILES.quantile(LOWER, q, a, b)


def isf(q: Floats, a: Floats, b: Floats) -> Floats:
    """The x with P(X > x) = q."""
    if type(a) is float and _scipy_is_accurate(q, a, b) is True:
        return _QUANTILES.scipy_quantile(UPPER, q, a, b)
    return _QUANTILES.quantile(UPPER, q, a, b)


def interval(tail: float, a: float, b: float) -> tuple[float, float]:
    """The ends of the interval that leaves out `tail` on each side, for one member."""
    if not _scipy_is_accurate(tail, a, b):
        return float(ppf(tail, a, b)), float(isf(tail, a, b))
    scalar, (first, second) = _scalar_special(), _nudge_integer_shapes(a, b)
    return scalar.betaincinv(first, second, tail), scalar.betainccinv(first, second, tail)


@quiet
def logit_logpdf(t: Floats, a: Floats, b: Floats) -> Floats:
    """The log density of T: the log of x^a (1 − x)^b / B(a, b)."""
    return _log_density(t - np.log(a / b), a, b)


@quiet
def logit_cdf(t: Floats, a: Floats, b: Floats) -> Floats:
    """P(T ≤ t)."""
    return _lower_tail(*_point_at(t), a, b)


def logit_sf(t: Floats, a: Floats, b: Floats) -> Floats:
    """P(T > t)."""
    return logit_cdf(-t, b, a)


@quiet
def logit_logcdf(t: Floats, a: Floats, b: Floats) -> Floats:
    """log P(T ≤ t)."""
    return _log_lower_tail(*_point_at(t), a, b)


def logit_logsf(t: Floats, a: Floats, b: Floats) -> Floats:
    """log P(T > t)."""
    return logit_logcdf(-t, b, a)


def logit_ppf(q: Floats, a: Floats, b: Floats) -> Floats:
    """The t with P(T ≤ t) = q."""
    return _QUANTILES.unconstrained_quantile(LOWER, q, a, b)


def logit_isf(q: Floats, a: Floats, b: Floats) -> Floats:
    """The t with P(T > t) = q."""
    return _QUANTILES.unconstrained_quantile(UPPER, q, a, b)


# On arrays, these two are quicker than SciPy's logit and expit.
def _logit(x: Floats) -> Floats:
    """log(x / (1 − x))."""
    return np.log(x) - np.log1p(-x)


def _point_at(t: Floats) -> tuple[Floats, Floats, Floats]:
    """The point (x, y, t) whose logit is t."""
    return 1 / (1 + np.exp(-t)), 1 / (1 + np.exp(t)), t


def _logit_score(t: Floats, a: Floats, b: Floats) -> Floats:
    """The slope of the log density of T."""
    return a - (a + b) * special.expit(t)


def _logpdf_small(x: Floats, a: Floats, b: Floats) -> Floats:
    """The log density of X by its definition, which is exact unless both shapes are large."""

    def exactly(x: Floats, a: Floats, b: Floats) -> Floats:
        return np.asarray(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x))[()]

    # NumPy's logs are several times as fast, but make NaN of 0 log 0.
    logs = (a - 1) * np.log(x) + (b - 1) * np.log1p(-x)
    return patch(logs, np.isnan(logs), exactly, x, a, b) - log_beta(a, b)


def _logpdf_large(x: Floats, a: Floats, b: Floats) -> Floats:
    """The log density of X for large shapes, from that of T."""
    y = 1 - x
    inside = _log_density(_offset(x, y, _logit(x), a, b), a, b) - np.log(x * y)
    return select((x == 0) | (x == 1), -np.inf, inside)


def _offset(x: Floats, y: Floats, t: Floats, a: Floats, b: Floats) -> Floats:
    """The distance of t from the mode of T. Near there, x and y give it more exactly."""
    rough = t - np.log(a / b)
    return select((absolute(rough) < 1) & (x > TINY), np.log(np.divide(x * b, y * a)), rough)


def _log_density(offset: Floats, a: Floats, b: Floats) -> Floats:
    """The log density of T at a distance from its mode, in Loader's (2000) form."""
    return log_beta_height_at_mode(a, b) - _drop(offset, a, b)


def _drop(offset: Floats, a: Floats, b: Floats) -> Floats:
    """How far the log density of T falls from its mode to a distance d from there.

    It is (a + b) log(1 + p (exp(d) − 1)) − a d, where p = a / (a + b). T is first reflected, if
    need be, so that a is the smaller shape: the terms are then small, and so is their rounding.
    """
    d, small, total = offset * select(a <= b, 1.0, -1.0), np.minimum(a, b), a + b
    drop = total * np.log1p(small / total * np.expm1(d)) - small * d
    return patch(drop, d > _LARGEST_EXPONENT, _drop_beyond_overflow, d, small, total)


def _drop_beyond_overflow(d: Floats, small: Floats, total: Floats) -> Floats:
    """`_drop` where exp(d) would overflow."""
    return (total - small) * d + total * np.log(small / total + np.exp(-d))


def _lower_tail(x: Floats, y: Floats, t: Floats, a: Floats, b: Floats) -> Floats:
    """P(X ≤ x): by SciPy, except at huge shapes and where x, y or the tail is near underflow."""
    tail = branch((a > 1e8) & (b > 1e8), _saddlepoint_tail, _scipy_tail, x, y, t, a, b)
    tail = patch(tail, (tail < TINY) | (x < TINY), _far_tail, x, y, t, a, b)
    return patch(tail, y < TINY, _all_but_far_tail, x, y, t, a, b)


def _far_tail(*point: Floats) -> Floats:
    """P(X ≤ x), far into the lower tail."""
    return np.exp(_log_far_tail(*point))


def _all_but_far_tail(x: Floats, y: Floats, t: Floats, a: Floats, b: Floats) -> Floats:
    """P(X ≤ x), far into the upper tail."""
    return -np.expm1(_log_far_tail(y, x, -t, b, a))


def _log_lower_tail(*point: Floats) -> Floats:
    """log P(X ≤ x), even where the probability underflows or rounds to 1."""
    return log_tail(
        _lower_tail(*point),
        _log_far_tail,
        lambda x, y, t, a, b: _lower_tail(y, x, -t, b, a),
        *point,
    )


def _saddlepoint_tail(x: Floats, y: Floats, t: Floats, a: Floats, b: Floats) -> Floats:
    """Barndorff-Nielsen's r*, for shapes at which SciPy slows down and then fails.

    It is w + log(z / w) / w, where w is the signed root of the deviance and z the standardised
    score. The second term is expanded in the width of T.
    """
    offset = _offset(x, y, t, a, b)
    w = np.copysign(np.minimum(np.sqrt(2 * absolute(_drop(offset, a, b))), 40), offset)
    width, asymmetry = _width_and_asymmetry(a, b)
    return special.ndtr(
        w - width * (asymmetry / 3 + width * w * (9 - 5 * asymmetry * asymmetry) / 144)
    )


def _scipy_tail(x: Floats, y: Floats, t: Floats, a: Floats, b: Floats) -> Floats:
    """P(X ≤ x) by SciPy's incomplete beta function, from whichever of x and y is exact enough."""
    # SciPy takes y to be 1 − x. That is harmless unless rounding x moves the tail.
    if not everywhere(harmless := x <= 0.5):
        harmless = harmless | (absolute(1 - x - y) * (a * y + 1) <= 5e-12 * y)
    return branch(
        harmless, _scipy_tail_from_x, _scipy_tail_from_y, x, y, *_nudge_integer_shapes(a, b)
    )


def _scipy_tail_from_x(x: Floats, y: Floats, a: Floats, b: Floats) -> Floats:
    """I(x; a, b), the regularised incomplete beta function."""
    return _betainc(a, b, x)


def _scipy_tail_from_y(x: Floats, y: Floats, a: Floats, b: Floats) -> Floats:
    """1 − I(y; b, a), which is the same probability."""
    tail = 1 - _betainc(b, a, y)
    # The complement keeps a small tail's digits, but is several times slower.
    return patch(tail, tail < 0.01, special.betaincc, b, a, y)


def _nudge_integer_shapes(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The shapes, with the smaller an ulp lower if their sum is large.

    SciPy has special cases for whole shapes, which lose (a + b) ulps or fail outright.
    """
    large = a + b > 1e4
    if large is False or not anywhere(large):  # The first test spares floats a call.
        return a, b
    if anywhere((a + b > _LARGEST) & (a + b < np.inf)):
        raise AccuracyError(
            f"the shapes of a beta distribution must add up to at most {_LARGEST:g}"
        )
    step = 2**-53 * large
    return a * (1 - step * (a <= b)), b * (1 - step * (b < a))


def _log_far_tail(x: Floats, y: Floats, t: Floats, a: Floats, b: Floats) -> Floats:
    """The log of a far lower tail, by the continued fraction of DiDonato and Morris (1992)."""
    lead = a * y - b * x + 1

    def terms(n: int) -> tuple[Floats, Floats]:
        s = a + (2 * n - 1)
        w = n * (b - n) * x / s
        p = (a + (n - 1)) / s * (a + b + (n - 1)) * x * w
        return p, n + w + (a + n) / (s + 2) * (lead + n * (1 + y))

    log_density = _log_density(_offset(x, y, t, a, b), a, b)
    return log_density - log_continued_fraction(a / (a + 1) * lead, terms)


def _width_and_asymmetry(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Coordinates for the shapes in which the quantiles of T are smooth, even as they grow."""
    return np.sqrt(1 / a + 1 / b), (a - b) / (a + b)


def _shapes_at(s: Array, r: Array) -> tuple[Array, Array]:
    """The shapes a and b that have the width s and the asymmetry r."""
    return 2 / (s * s * (1 - r)), 2 / (s * s * (1 + r))


SHAPE_COORDINATES = ShapeCoordinates(
    from_shapes=_width_and_asymmetry,
    to_shapes=_shapes_at,
    centre=lambda a, b: np.log(a / b),
    edges=((0, 0.12, 0.35, 0.7, 1.05, 1.42, 2.01), (-1, -0.8, 0.8, 1)),
)


def _scipy_is_accurate(q: Floats, a: Floats, b: Floats) -> Flags:
    """Whether SciPy's inverse is accurate: away from the far tails, and at moderate shapes."""
    shapes = (a >= 0.1) & (b >= 0.1) & (a * b <= 1e6 * (a + b))
    return (absolute(q - 0.5) < 0.5 - 1e-12) & shapes


@cache
def _scalar_special() -> ModuleType:
    """SciPy's special functions of floats, which skip the cost of a ufunc."""
    return import_module("scipy.special.cython_special")


class _BetaQuantiles(Quantiles):
    """The unconstrained variable is the logit."""

    coordinates = SHAPE_COORDINATES
    scipy_is_accurate = staticmethod(_scipy_is_accurate)

    def scipy_quantile(self, upper: bool, q: Floats, a: Floats, b: Floats) -> Floats:
        return (_betainccinv if upper else _betaincinv)(*_nudge_integer_shapes(a, b), q)

    def scipy_unconstrained_quantile(self, upper: bool, q: Floats, a: Floats, b: Floats) -> Floats:
        t = _logit(self.scipy_quantile(upper, q, a, b))
        # Near x = 1 the logit needs the digits of 1 − x, which is a quantile of Beta(b, a).
        return patch(
            t, t > 3, lambda q, a, b: -_logit(self.scipy_quantile(not upper, q, b, a)), q, a, b
        )

    def solve(self, upper: bool, q: Floats, a: Floats, b: Floats) -> Floats:
        """By Halley's method on the log of the tail, from a Cornish-Fisher approximation."""
        if upper:
            return -self.solve(LOWER, q, b, a)
        z, log_norm = special.ndtri(q), log_beta(a, b)
        width, asymmetry = _width_and_asymmetry(a, b)
        # Cornish and Fisher's expansion, within the bounds that the two exponential tails set.
        guess = np.log(a / b) + width * (z + width * asymmetry * (z * z + 2) / 6)
        least = (np.log(q) + np.log(a) + log_norm) / a
        most = -(np.log1p(-q) + np.log(b) + log_norm) / b
        start = np.minimum(np.maximum(guess, least), most)
        return invert_log_concave_tail(
            logit_logcdf, logit_logpdf, _logit_score, q, a, b, upper=False, start=start, width=width
        )

    def from_unconstrained(self, t: Floats, a: Floats, b: Floats) -> Floats:
        odds = np.exp(np.minimum(t, 40.0))  # From there on, x rounds to 1.
        odds /= 1 + odds
        return odds


_QUANTILES = _BetaQuantiles()
