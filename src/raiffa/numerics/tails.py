"""What the tails of the beta and gamma distributions share: their logs, far values and inverses."""

from collections.abc import Callable

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import AccuracyError
from raiffa.numerics.elementwise import Formula, absolute, patch
from raiffa.numerics.roots import solve

TINY = 1e-250  # Below this, SciPy's intermediate results begin to underflow.
_MAX_TERMS = 500


def log_tail(tail: Floats, log_far: Formula, other: Formula, *args: Floats) -> Floats:
    """The log of a tail: `log_far(*args)` where it is tiny, and from the `other` where near 1."""
    log = patch(np.log(tail), tail < TINY, log_far, *args)
    return patch(log, tail > 0.99, lambda *rows: np.log1p(-other(*rows)), *args)


def log_continued_fraction(first: Floats, terms: Callable[[int], tuple[Floats, Floats]]) -> Floats:
    """log(first + p₁ / (q₁ + p₂ / (q₂ + …))), where `terms(n)` is (pₙ, qₙ), by Lentz's method."""
    value, c = first, first
    d: Floats = 0.0  # As in Lentz, c and d are ratios of successive numerators and denominators.
    for n in range(1, _MAX_TERMS):
        p, q = terms(n)
        c, d = q + p / c, 1 / (q + p * d)
        change = c * d
        value = value * change
        if not np.count_nonzero(absolute(change - 1) > 1e-14):
            return np.log(value)
    raise AccuracyError("a tail probability could not be computed: a shape is too extreme")


def invert_log_concave_tail(
    log_tail: Formula,
    logpdf: Formula,
    score: Formula,
    q: Floats,
    *shapes: Floats,
    upper: bool,
    start: Floats,
    width: Floats,
) -> Floats:
    """The t where a tail holds 0 < q ≤ ½, for a log-concave density on the real line.

    The three formulas take `(t, *shapes)`, and `score` is the slope of `logpdf`. The log of the
    tail is concave too, and nearly straight far out, so Halley's method needs very few steps.
    """
    sign = -1.0 if upper else 1.0

    def log_tail_error(t: Array, target: Array, *shapes: Array) -> tuple[Array, Array, Array]:
        log = log_tail(t, *shapes)
        # A difference of huge logs has no digits left: the solver then bisects.
        hazard = np.where(log > -1e10, np.exp(logpdf(t, *shapes) - log), np.nan)
        return sign * (log - target), hazard, hazard * (score(t, *shapes) - sign * hazard)

    return solve(
        log_tail_error, start, args=[np.log(q), *shapes], scale=np.minimum(width, 1), tolerance=1e-5
    )
