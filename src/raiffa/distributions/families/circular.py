"""Distributions of an angle, in radians.

Each has as its support the one turn that is centred on its mean direction, so that its quantiles
and intervals make sense wherever that points. Only `pdf` and `logpdf` repeat from turn to turn.
"""

from math import pi, tau
from types import ModuleType

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Field, Shape, in_chunks
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import NONNEGATIVE, REAL, Form, Numbers, as_floats
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Scalar, SciPyFrozen
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Chain, Transform
from raiffa.distributions.families.symmetric import Symmetric
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.roots import solve
from raiffa.numerics.special import log1mexp

# Once the log density has dropped by this much, the rest of a tail is lost in rounding.
_NEGLIGIBLE_DROP = 36.0


class Angle(Continuous):
    """A distribution on one turn of the circle, whose density is periodic."""

    __slots__ = ()

    @quiet
    def logpdf(self, x: Numbers) -> Floats:
        x = as_floats("x", x)
        return self.log_density(np.where(np.isinf(x), x, wrap(x, *self._support())))

    def pdf(self, x: Numbers) -> Floats:
        return self._result(np.exp(self.logpdf(x)))

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(1.0), Tail(1.0)


class _StandardVonMises(Symmetric):
    """A von Mises angle less its mean direction."""

    __slots__ = ()
    _concentration = Field[Floats]()
    _fixed_support = (-pi, pi)

    def _log_density(self, x: Floats) -> Floats:
        kappa = self._concentration
        return -2 * kappa * np.sin(x / 2) ** 2 - np.log(tau * special.i0e(kappa))

    @in_chunks
    def _tail_moments(self, x: Array) -> Array:
        """∫ (t − x)^p f(t) dt / f(x) from x ≥ 0 to π, for p = 0 (the Mills ratio) and for p = 2.

        One Gauss-Legendre rule spans the range over which the density is not negligible.
        """
        from raiffa.numerics.quadrature.gauss import gauss_legendre

        kappa, rule = self._concentration, gauss_legendre(28)
        nodes, weights = (rule.nodes[:, None] + 1) / 2, rule.weights[:, None] / 2
        sine_at_end = np.sqrt(np.sin(x / 2) ** 2 + _NEGLIGIBLE_DROP / 2 / kappa)
        end = 2 * np.arcsin(np.minimum(sine_at_end, 1))
        length = np.minimum(np.maximum(end - x, _NEGLIGIBLE_DROP / kappa), pi - x)
        offset = length * nodes
        terms = np.exp(-2 * kappa * np.sin(x + offset / 2) * np.sin(offset / 2)) * weights
        return length * np.array([terms.sum(axis=0), (terms * offset * offset).sum(axis=0)])

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        smaller = self._log_density(x) + np.log(self._tail_moments(abs(x))[0])
        return np.where((x > 0) == upper, smaller, log1mexp(smaller))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        """By Halley's method on the log of the smaller tail, whose slope is the hazard."""

        def log_tail_error(x: Array, kappa: Array, log_tail: Array) -> tuple[Array, Array, Array]:
            d = _StandardVonMises(kappa)
            hazard = 1 / d._tail_moments(x)[0]
            error = log_tail - d._log_density(x) + np.log(hazard)
            return error, hazard, hazard * (hazard - kappa * np.sin(x))

        kappa, tail = self._concentration, np.minimum(q, 1 - q)
        # It is nearly normal for a large concentration, and nearly uniform for a small one.
        start = np.fmin(-special.ndtri(tail) / np.sqrt(kappa), pi * (1 - 2 * tail))
        scale, args = np.cbrt(tail) / np.sqrt(kappa + 1), (kappa, np.log(tail))
        x = solve(log_tail_error, start, 0.0, pi, args=args, scale=scale, tolerance=1e-6)
        return np.where((q < 0.5) == upper, x, -x) * (q != 0.5)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(1.0), Tail(1.0)

    def _mean(self) -> Floats:
        return 0.0

    def _var(self) -> Floats:
        return 2 * np.exp(self._log_density(0.0)) * self._tail_moments(0.0)[1]

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        return self, Chain()

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return rng.vonmises(0.0, self._concentration, shape)


class VonMises(Family, Angle, TransformedContinuous):
    """An angle with density ∝ exp(concentration × cos(x − direction)), within π of `direction`.

    It is uniform for a concentration of 0.

    >>> np.round(VonMises(direction=3, concentration=20).interval(), 4)
    array([2.5552, 3.4448])
    """

    __slots__ = ()
    _direction = Field[Floats]()
    _concentration = Field[Floats]()
    forms = (Form(direction=REAL, concentration=NONNEGATIVE),)

    def __init__(self, *, direction: Numbers, concentration: Numbers) -> None:
        self._configure(direction=direction, concentration=concentration)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return _StandardVonMises(self._concentration), Affine(1.0, self._direction)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return stats.vonmises(self._concentration, loc=self._direction)


@quiet
def mean_direction(d: Scalar) -> Floats:
    """The direction of E[exp(iX)]."""
    return np.arctan2(d._expect(np.sin), d._expect(np.cos))


def wrap(x: Floats, lower: Floats, upper: Floats) -> Floats:
    """The angle x, on the turn from `lower` to `upper`."""
    return np.clip(x - tau * np.round((x - (lower + upper) / 2) / tau), lower, upper)
