"""P(X < Y) for independent X ~ Beta(a, b) and Y ~ Beta(c, d).

A count's tail is an event about an order statistic, which is a beta variable. So this gives the
tails of the counts whose chance is itself beta, at a cost that does not grow with the count.
"""

from itertools import pairwise

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.numerics import beta
from raiffa.numerics.special import log1mexp
from raiffa.numerics.threads import for_chunks

_MAX_TERMS = 20_000
_TERMS_IN_MEMORY = 2**16
_MAX_CANCELLATION = 10
_SWAPPED = [2, 3, 0, 1]  # Reorders (a, b, c, d) so that X and Y change places.


def _log_overlap(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """log [B(a + c, b + d) / (B(a, b) B(c, d))], from densities so that nothing cancels."""
    t = np.log(a + c) - np.log(b + d)
    density = beta.logit_logpdf
    return density(t, a, b) + density(t, c, d) - density(t, a + c, b + d)


def log_prob_less(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """log P(X < Y), exact in both tails.

    The smaller of P(X < Y) and P(Y < X) is summed as a series. Where that fails, it comes from the
    other's series if little cancels, and otherwise by quadrature.
    """
    table = np.array(np.broadcast_arrays(a, b, c, d))
    shape, table = table.shape[1:], table.reshape(4, -1)
    # The difference of the logits is log-concave, so either side of its mean holds 1/e or more.
    likely = np.array([1, -1, -1, 1]) @ special.digamma(table) < 0
    table = np.where(likely, table[_SWAPPED], table)
    rare = _series(*table)
    if (failed := np.isnan(rare)).any():
        other = log1mexp(_series(*table[_SWAPPED][:, failed]))
        rare[failed] = np.where(other > -np.log(100), other, np.nan)
    if (failed := np.isnan(rare)).any():
        rare[failed] = _integral(*table[:, failed])
    return np.where(likely, log1mexp(rare), rare).reshape(shape)[()]


def _series(a: Array, b: Array, c: Array, d: Array) -> Array:
    """log P(X < Y) as a hypergeometric tail, or NaN where it converges too slowly or cancels.

    With whole parameters this is Fisher's exact test (Altham, 1969). Each term moves one unit
    from b to a and one from c to d, and about 8 √min(a, b, c, d) of them matter.
    """
    totals = np.full(a.size, np.nan)
    rows = np.flatnonzero(1 / (1 / a + 1 / b + 1 / c + 1 / d) < (_MAX_TERMS / 10) ** 2)

    def fill(chunk: slice) -> None:
        some = rows[chunk]
        totals[some] = _sum(a[some], b[some], c[some], d[some])

    for_chunks(fill, rows.size, _TERMS_IN_MEMORY // 32, parallel=True)
    return _log_overlap(a, b, c, d) + np.log((a + b + c + d - 1) / d * totals) - np.log(a)


def _sum(a: Array, b: Array, c: Array, d: Array) -> Array:
    """1 + Σ_k Π_{j ≤ k} (b − j)(c − j) / ((a + j)(d + j)), or NaN where it fails."""
    sums, rows = np.full(a.size, np.nan), np.arange(a.size)
    last, total, done = np.ones(a.size), np.ones(a.size), 0
    while rows.size and done < _MAX_TERMS:
        j = done + 1 + np.arange(min(_TERMS_IN_MEMORY // rows.size, 64 + done))[:, None]
        terms = (b - j) / (a + j) * ((c - j) / (d + j))
        terms[0] *= last
        _multiply_down_columns(terms)
        negligible = abs(terms[-1:]) * j[-1] < 1e-16 * abs(total)
        if j[-1] > np.minimum(b, c).min():
            # Once negligible, terms may grow again as their signs alternate, but they then cancel.
            negligible = np.logical_or.accumulate(abs(terms) * j < 1e-16 * abs(total), axis=0)
            terms[negligible] = 0
        total = total + terms.sum(axis=0)
        accurate = (terms.min(axis=0) > -_MAX_CANCELLATION) & (total > 0.1) & (total < 1e100)
        finished = negligible[-1] & accurate
        sums[rows[finished]] = total[finished]
        active, done = accurate & ~finished, done + len(j)
        state = rows, a, b, c, d, total, terms[-1]
        rows, a, b, c, d, total, last = (each[active] for each in state)
    return sums


def _multiply_down_columns(table: Array) -> None:
    """Replace a table by its running products. Across many columns, a loop beats `np.cumprod`."""
    if table.shape[1] < 256:
        np.cumprod(table, axis=0, out=table)
    else:
        for above, row in pairwise(table):
            row *= above


def _integral(a: Array, b: Array, c: Array, d: Array) -> Floats:
    """log P(X < Y) by quadrature, of P(logit X < t) × the density of logit Y."""
    from raiffa.numerics.quadrature import log_integrate

    def integrand(t: Array, i: Array) -> Floats:
        return beta.logit_logcdf(t, a[i], b[i]) + beta.logit_logpdf(t, c[i], d[i])

    width = np.minimum(np.sqrt(1 / (a + c) + 1 / (b + d)), 1)
    centre = np.log(a + c) - np.log(b + d)
    return log_integrate(integrand, centre[:, None], 2 * width[:, None], tolerance=1e-11)
