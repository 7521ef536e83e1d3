"""Distributions with a density, and what can be derived for them on the real line."""

from collections.abc import Callable
from math import inf
from typing import Any, ClassVar

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions.core import equal_density, highest_density
from raiffa.distributions.core.domains import everywhere
from raiffa.distributions.core.inversion import QuantileSearch, invert_cdf
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.transforms import Affine, Chain, Exp, Expit, Inverse, Transform
from raiffa.errors import InputError
from raiffa.numerics.elementwise import quiet


class Continuous(Scalar):
    """A distribution with a density."""

    __slots__ = ()

    # Whether `exp` leads to a named family.
    _exp_is_named: ClassVar[bool] = False

    def logpdf(self, x: Floats) -> Floats:
        """The log of the density."""
        return self.log_density(x)

    @quiet
    def pdf(self, x: Floats) -> Floats:
        """The density."""
        return self._result(np.exp(self.log_density(x)))

    @quiet
    def unconstrained(self) -> tuple["Continuous", Transform]:
        """The law on the whole real line, and the increasing map back from there.

        That is the logit for a bounded support, the log for a half line, and X itself otherwise.
        It is exact where X underflows or rounds to an end.
        """
        lower, upper = self._support()
        if everywhere((lower == -inf) & (upper == inf)):
            return self, Chain()
        if everywhere((lower > -inf) & (upper == inf)):
            back = Chain(Exp(), Affine(1.0, lower))
        elif everywhere((lower == -inf) & (upper < inf)):
            back = Chain(Affine(-1.0, 0.0), Exp(), Affine(-1.0, upper))
        elif everywhere(upper - lower < inf):
            back = Chain(Expit(), Affine(upper - lower, lower))
        else:
            raise InputError("the members of this batch are not all bounded on the same sides")
        return self._to_unconstrained(back).pooled(self.pool), back

    def _to_unconstrained(self, back: Transform) -> Any:
        lower, upper = self._support()
        if everywhere((lower == 0) & (upper == inf)):
            return self.log()
        if everywhere((lower == 0) & (upper == 1)):
            return self.logit()
        return self.transformed(Inverse(back))

    def _integration_scale(self) -> tuple["Continuous", Transform]:
        """Like `unconstrained`, but any monotone map will do: where numerical work is done."""
        return self.unconstrained()

    def _interior(self) -> Floats:
        """Some point strictly between the ends."""
        lower, upper = self._support()
        middle = lower / 2 + upper / 2
        return np.where(upper - lower < inf, middle, np.clip(0.0, lower + 1, upper - 1))

    def _point_in_support(self, x: Floats) -> Floats:
        """Not an end, where the density is a limit that may be costly to find."""
        return self._interior()

    def _breakpoints(self) -> Array:
        """Points along a first axis: each peak and kink of the density is at or between them."""
        return np.asarray(self.median())[None]

    def _profile(self) -> Any:
        """A `equal_density.Profile` if the law has one, and None if not."""
        return None

    def _profile_of_exp(self, step: Affine) -> Any:
        """The profile of exp(step(X))."""
        return None

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return invert_cdf(self, q, upper, _from_anywhere)

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        from raiffa.numerics.quadrature import integrate

        def integrand(x: Array, log_density: Array, *args: Array) -> Floats:
            density = np.exp(log_density)
            return np.where(density > 0, density * function(x, *args), 0.0)

        return self._integral(integrate, integrand, *args)

    def _integral(
        self, quadrature: Callable[..., Floats], integrand: Callable[..., Floats], *args: Floats
    ) -> Floats:
        """∫ integrand(x, log density of z, *args) dz, over the line where z lives."""
        shape = np.broadcast_shapes(self.batch_shape, *map(np.shape, args))
        line, back = self._integration_scale()
        columns = [np.broadcast_to(arg, shape).ravel() for arg in args]
        lower, upper = line.interval(0.5)
        centres = np.moveaxis(line._breakpoints(), 0, -1)
        centres = np.broadcast_to(centres, shape + centres.shape[-1:])
        law, back = line.flattened(shape), back.flattened(shape)

        def on_line(z: Array, rows: Array) -> Floats:
            return integrand(back[rows](z), law[rows].logpdf(z), *(c[rows] for c in columns))

        scales = np.expand_dims(upper - lower, -1)
        return quadrature(on_line, centres, scales, *line._support(), tolerance=1e-9)

    def _moment(self, p: Floats) -> Floats:
        if everywhere(self._support()[0] >= 0):
            return np.exp(self.log()._cgf(p))
        return super()._moment(p)

    def _cgf(self, t: Floats) -> Floats:
        """K(t) = log E[exp(tX)], given that it is finite."""
        from raiffa.numerics.quadrature import log_integrate

        def integrand(x: Array, log_density: Array, t: Array) -> Floats:
            # An infinite x is the log of an overflow, which is harmless if the density is nil.
            nil = (log_density == -inf) | (np.isinf(x) & (log_density + 750 * abs(t) < -40))
            return np.where(nil, -inf, log_density + t * x)

        return self._integral(log_integrate, integrand, t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        """K(2t) − 2K(t), without the cancellation: log(1 + var / mean²) for exp(tX)."""
        cgf = self._cgf(t)
        bend = self._cgf(2 * t) - 2 * cgf

        def centred(d: Continuous, t: Floats, cgf: Floats) -> Floats:
            def excess(x: Array, t: Array, cgf: Array, power: Array) -> Floats:
                return special.expm1(t * x - cgf) ** power

            # The first would be 0 but for the rounding of K(t), which may be large beside the sd.
            first, second = (d._expect(excess, t, cgf, power) for power in (1.0, 2.0))
            return np.log1p((second - first**2) / (1 + first) ** 2)

        return self._evaluate_where(bend < 0.01, bend, centred, t, cgf)

    def _mode(self) -> Floats:
        return highest_density.mode(self) if self._profile() is None else equal_density.mode(self)

    def _hdi(self, mass: Floats) -> Interval:
        lower, upper = (highest_density if self._profile() is None else equal_density).shortest(
            self, mass
        )
        return lower, upper

    def _hdr(self, mass: Floats) -> list[Interval]:
        if everywhere(self._unimodal()):
            return [self._hdi(mass)]
        return [(lower, upper) for lower, upper in highest_density.highest(self, mass)]

    def _transformed(self, step: Transform) -> Any:
        from raiffa.distributions.core.transformed import Transformed

        return Transformed(self, step)


def _from_anywhere(d: Continuous, tail: Floats, upper: bool) -> QuantileSearch:
    """A search of the whole support, to full relative accuracy."""
    least, most = d._support()
    return QuantileSearch(d._interior(), least, most, 1e-295)
