"""The beta, gamma and Student distributions at 50 digits, and the accuracy asked of a result.

mpmath's incomplete beta and gamma functions stall at large shapes. These tails come instead from
integrating the density of logit X or log X, which is log-concave: about 10 ms at any shape.

    d = Beta(3, 1e9)
    d.logpdf(x), d.cdf(x), d.logsf(x), d.ppf(q)     # of X
    d.line.logpdf(t), d.line.sf(t), d.line.isf(q)     # of logit X
    assert_accurate(ours, lambda x, a, b: Beta(a, b).cdf(x), x, 3, 1e9)

Compute arguments such as 1 / (1 + x) with this module's `mp`, which leaves mpmath's own alone.
"""

import math
from functools import lru_cache

import mpmath
from mpmath.calculus.quadrature import GaussLegendre

mp = mpmath.mp.clone()
mp.dps = 50

_NODES = GaussLegendre(mp).calc_nodes(4, mp.prec)  # 24 of them


def error(result, exact, *inputs):
    """The error of `result` against `exact(*inputs)`, as a share of what is allowed.

    Allowed is 1e-10 relative, or ten times what one ulp of an input changes if that is larger.
    Magnitudes below 1e-300 count as 1e-300, and those beyond a double as infinite.
    """
    truth = exact(*inputs)
    if float(result) == float(truth):
        return 0.0
    if not math.isfinite(result):
        return math.inf
    miss = abs(mp.mpf(float(result)) - truth)
    allowed = 1e-10 * max(abs(truth), mp.mpf(1e-300))
    for i, value in enumerate(inputs):
        if miss > allowed / 10:
            nudged = *inputs[:i], math.nextafter(value, 0), *inputs[i + 1 :]
            allowed = max(allowed, 10 * abs(exact(*nudged) - truth))
    return float(miss / allowed)


def assert_accurate(result, exact, *inputs):
    assert error(result, exact, *inputs) <= 1, f"{result!r} is not {exact(*inputs)} at {inputs}"


class _Tails:
    """Both tails and their logs, from `log_tails`."""

    def logcdf(self, x):
        return self.log_tails(x)[0]

    def logsf(self, x):
        return self.log_tails(x)[1]

    def cdf(self, x):
        return mp.exp(self.logcdf(x))

    def sf(self, x):
        return mp.exp(self.logsf(x))


class _LogConcave(_Tails):
    """A distribution on the real line with a concave log density, and its mode and width there."""

    def __init__(self, logpdf, mode, width):
        self.logpdf, self.mode, self.width = lambda t: logpdf(mp.mpf(t)), mode, width
        self.log_tails = lru_cache(self._log_tails)

    def _log_tails(self, t):
        t = mp.mpf(t)
        side = 1 if t > self.mode else -1
        outer = self._log_integral(t, side) if mp.isfinite(t) else mp.ninf
        inner = mp.log1p(-mp.exp(outer)) if outer > -1e4 else mp.zero
        return (outer, inner) if side < 0 else (inner, outer)

    def _log_integral(self, start, side):
        """March away from the mode, in panels over which the density falls by e**16 at most."""
        top = self.logpdf(start)
        if top < -1e25:  # The density alone gives the log of the tail to 22 digits.
            return top
        total, distance, level, step = 0, 0, top, min(self.width, 1)
        while level > top - 60:
            while (end := self.logpdf(start + side * (distance + step))) < level - 16:
                step /= 2
            middle, half = start + side * (distance + step / 2), step / 2
            total += half * sum(w * mp.exp(self.logpdf(middle + half * u) - top) for u, w in _NODES)
            distance, level = distance + step, end
            step = min(2 * step, 1 + distance / 2)
        return top + mp.log(total)

    def ppf(self, q, near=None):
        return self._quantile(q, 0, near)

    def isf(self, q, near=None):
        return self._quantile(q, 1, near)

    def _quantile(self, q, upper, near):
        """Newton's method on the concave log of the tail. A start `near` the answer saves steps."""
        q = mp.mpf(q)
        if q > 0.5:
            q, upper = 1 - q, 1 - upper
        side = 1 if upper else -1
        if q == 0:
            return side * mp.inf
        t = mp.mpf(near) if near is not None and mp.isfinite(near) else self.mode
        for _ in range(500):
            log_tail = self.log_tails(t)[upper]
            gap = log_tail - mp.log(q)
            step = side * gap * mp.exp(log_tail - self.logpdf(t))
            # Gamma's upper tail is doubly exponential, and slow to come back from.
            t += min(step, 3 + abs(t - self.mode))
            if abs(gap) < 1e-10 * min(1, 1 / self.width):
                return t
        raise ArithmeticError("the reference quantile did not converge")


class _Mapped(_Tails):
    """The distribution of X, given that of its unconstrained form."""

    def log_tails(self, x):
        return self.line.log_tails(self.unconstrain(mp.mpf(x)))

    def ppf(self, q, near=None):
        return self.constrain(self.line.ppf(q, self._start(near)))

    def isf(self, q, near=None):
        return self.constrain(self.line.isf(q, self._start(near)))

    def _start(self, near):
        return None if near is None else self.unconstrain(mp.mpf(near))


class Beta(_Mapped):
    def __init__(self, a, b):
        self.a, self.b = a, b = mp.mpf(a), mp.mpf(b)
        self.log_beta = constant = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)

        def logpdf(t):
            linear = a * t if t < 0 else -b * t
            return linear - (a + b) * mp.log(1 + mp.exp(-abs(t))) - constant

        self.line = _LogConcave(logpdf, mp.log(a / b), mp.sqrt(1 / a + 1 / b))

    def logpdf(self, x):
        return (self.a - 1) * mp.log(x) + (self.b - 1) * mp.log1p(-x) - self.log_beta

    def unconstrain(self, x):
        return mp.log(x) - mp.log(1 - x)

    def constrain(self, t):
        return 1 / (1 + mp.exp(-t))


class Gamma(_Mapped):
    """With rate 1."""

    def __init__(self, a):
        self.a = a = mp.mpf(a)
        self.log_gamma = constant = mp.loggamma(a)
        self.line = _LogConcave(lambda t: a * t - mp.exp(t) - constant, mp.log(a), 1 / mp.sqrt(a))

    def logpdf(self, x):
        return (self.a - 1) * mp.log(x) - x - self.log_gamma

    def unconstrain(self, x):
        return mp.log(x)

    def constrain(self, t):
        return mp.exp(t)


class Student(_Mapped):
    """With location 0 and scale 1. The line is that of asinh(X / √df), with density ∝ sech**df."""

    def __init__(self, df):
        self.df = df = mp.mpf(df)
        self.log_beta = constant = Beta(df / 2, 0.5).log_beta
        self.line = _LogConcave(
            lambda t: -df * mp.log(mp.cosh(t)) - constant, mp.zero, 1 / mp.sqrt(df)
        )

    def logpdf(self, x):
        kernel = -(self.df + 1) / 2 * mp.log1p(mp.mpf(x) ** 2 / self.df)
        return kernel - mp.log(self.df) / 2 - self.log_beta

    def unconstrain(self, x):
        return mp.asinh(x / mp.sqrt(self.df))

    def constrain(self, t):
        return mp.sqrt(self.df) * mp.sinh(t)
