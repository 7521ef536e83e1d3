"""Laws of an angle, in radians.

Each is laid on the one turn that is centred on its mean direction, so that its quantiles and
intervals make sense wherever that points. Only `pdf` and `logpdf` repeat from turn to turn.
"""

from functools import cache
from math import pi, tau
from typing import Any

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Generator
from raiffa.distributions.core.batched import Shape, in_chunks
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import NONNEGATIVE, REAL, Form, as_floats
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Chain, Transform
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.roots import solve
from raiffa.numerics.special import log1mexp

# Where the log density has fallen by this much, the rest of a tail is lost in rounding.
_FALL = 36.0
_TURNS = tau * np.arange(-2, 3)


class _Angle(Continuous):
    __slots__ = ()

    @quiet
    def logpdf(self, x: Floats) -> Floats:
        x = as_floats("x", x)
        return self.log_density(np.where(np.isinf(x), x, _on_turn(x, *self._support())))

    def pdf(self, x: Floats) -> Floats:
        return self._result(np.exp(self.logpdf(x)))

    def _tail_decay(self) -> tuple[Tail, Tail]:
        return Tail(1.0), Tail(1.0)


class _Deviation(Continuous):
    """A von Mises angle less its mean direction."""

    __slots__ = ()
    _names, _fixed_support = ("concentration",), (-pi, pi)

    def _log_density(self, x: Floats) -> Floats:
        (kappa,) = self._values
        return -2 * kappa * np.sin(x / 2) ** 2 - np.log(tau * special.i0e(kappa))

    @in_chunks
    def _beyond(self, x: Array) -> Array:
        """∫ (t − x)^p f(t) dt / f(x) from x ≥ 0 to π, for p = 0 and 2."""
        (kappa,), (nodes, weights) = self._values, _rule()
        end = 2 * np.arcsin(np.minimum(np.sqrt(np.sin(x / 2) ** 2 + _FALL / 2 / kappa), 1))
        reach = np.minimum(np.maximum(end - x, _FALL / kappa), pi - x)
        step = reach * nodes
        heights = np.exp(-2 * kappa * np.sin(x + step / 2) * np.sin(step / 2)) * weights
        return np.asarray(
            reach * np.array([heights.sum(axis=0), (heights * step * step).sum(axis=0)])
        )

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        outer = self._log_density(x) + np.log(self._beyond(abs(x))[0])
        return np.where((x > 0) == upper, outer, log1mexp(outer))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.exp(self._log_tail(x, upper))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        def excess(x: Array, kappa: Array, target: Array) -> tuple[Array, Array, Array]:
            law = _Deviation(kappa)
            hazard = 1 / law._beyond(x)[0]
            value = target - law._log_density(x) + np.log(hazard)
            return value, hazard, hazard * (hazard - kappa * np.sin(x))

        (kappa,), tail = self._values, np.minimum(q, 1 - q)
        # 2 √κ sin(x / 2) is nearly normal.
        start = np.fmin(-special.ndtri(tail) / np.sqrt(kappa), pi * (1 - 2 * tail))
        width, args = 1 / np.sqrt(kappa + 1), (kappa, np.log(tail))
        x = solve(excess, start, 0.0, pi, args=args, scale=width * np.cbrt(tail), tolerance=1e-6)
        return np.where((q < 0.5) == upper, x, -x) * (q != 0.5)

    _tail_decay = _Angle._tail_decay

    def _mean(self) -> Floats:
        return 0.0

    _mode = _mean

    def _var(self) -> Floats:
        return 2 * np.exp(self._log_density(0.0)) * self._beyond(0.0)[1]

    def _unimodal(self) -> Flags:
        return True

    def _hdi(self, mass: Floats) -> Interval:
        return self._interval(mass)

    def _interval(self, mass: Floats) -> Interval:
        reach = self._quantile((1 - mass) / 2, True)
        return -reach, reach

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        return self, Chain()

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return rng.vonmises(0.0, self._values[0], shape)


class VonMises(_Angle, TransformedContinuous):
    """An angle with density ∝ exp(concentration × cos(x − direction)): uniform for a
    concentration of 0. It lies within π of `direction`.

    >>> np.round(VonMises(direction=3, concentration=20).interval(), 4)
    array([2.5552, 3.4448])
    """

    __slots__ = ()
    forms = (Form(direction=REAL, concentration=NONNEGATIVE),)

    def __init__(self, *, direction: Floats, concentration: Floats) -> None:
        self._configure(direction=direction, concentration=concentration)

    def _base_and_transform(self) -> tuple[Any, Transform]:
        direction, concentration = self._values
        return _Deviation(concentration), Affine(1.0, direction)

    def _scipy(self, stats: Any) -> Any:
        direction, concentration = self._values
        return stats.vonmises(concentration, loc=direction)


class Wrapped(_Angle):
    """The angle of a number that lies within 5π of `centre`, on the turn about that centre."""

    __slots__ = ()
    _names = ("law", "centre")

    def _support(self) -> Interval:
        return self._values[1] - pi, self._values[1] + pi

    def _turns(self, x: Floats) -> Array:
        """The same angle on each turn, along a first axis."""
        return np.asarray(np.add.outer(_TURNS, np.broadcast_to(x, self._shape_with("x", x))))

    def _log_density(self, x: Floats) -> Floats:
        # Laws that fill a turn have the same angle at both ends, where it would count twice.
        lower, upper = self._support()
        turns = self._turns(np.clip(x, lower + 1e-14, upper - 1e-14))
        return np.logaddexp.reduce(self._values[0].log_density(turns))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        law, (first, last) = self._values[0], self._support()
        tail, end = (law.sf, last) if upper else (law.cdf, first)
        masses = tail(self._turns(x)) - tail(self._turns(end + 0 * x))
        return np.clip(masses.sum(axis=0), 0.0, 1.0)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        from raiffa.distributions.core.inversion import QuantileSearch, invert_cdf

        def from_centre(d: Wrapped, tail: Floats, upper: bool) -> QuantileSearch:
            lower, top = d._support()
            return QuantileSearch(d.parts[1], lower, top, 1e-13)

        return invert_cdf(self, q, upper, from_centre)

    def _breakpoints(self) -> Array:
        law = self._values[0].broadcast_to(self.batch_shape)
        return np.asarray(_on_turn(law._breakpoints(), *self._support()))

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        return _on_turn(self._values[0]._sample(shape, rng), *self._support())


@quiet
def mean_direction(law: Scalar) -> Floats:
    """The direction of E[exp(iX)]."""
    return np.arctan2(law._expect(np.sin), law._expect(np.cos))


def _on_turn(x: Floats, lower: Floats, upper: Floats) -> Floats:
    """The angle x, from `lower` to `upper`."""
    return np.clip(x - tau * np.round((x - (lower + upper) / 2) / tau), lower, upper)


@cache
def _rule() -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(28)
    return (nodes[:, None] + 1) / 2, weights[:, None] / 2
