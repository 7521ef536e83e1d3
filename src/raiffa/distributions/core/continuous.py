"""Distributions with a density.

What a family has no closed form for is derived by one module each: quantiles by `inversion`,
moments by `expectations`, and modes and regions by `equal_density` or `highest_density`.
"""

from collections.abc import Callable
from math import inf
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core import equal_density, expectations, highest_density
from raiffa.distributions.core.domains import Numbers
from raiffa.distributions.core.inversion import QuantileSearch, invert_cdf
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.tail_fitting import measured_tails
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transforms import Affine, Inverse, Transform, from_unconstrained
from raiffa.numerics.elementwise import anywhere, everywhere, quiet


class Continuous(Scalar):
    """A distribution with a density."""

    __slots__ = ()

    # Whether the distribution of exp X is in a named family.
    _exp_is_named: ClassVar[bool] = False

    if TYPE_CHECKING:

        def transformed(self, transform: Transform) -> "Continuous": ...

    def logpdf(self, x: Numbers) -> Floats:
        """The log of the density."""
        return self.log_density(x)

    @quiet
    def pdf(self, x: Numbers) -> Floats:
        """The density."""
        return self._result(np.exp(self.log_density(x)))

    def _transformed(self, transform: Transform) -> "Continuous":
        from raiffa.distributions.core.transformed import Transformed

        return Transformed(self, transform)

    # The unconstrained scale.

    @quiet
    def unconstrained(self) -> tuple["Continuous", Transform]:
        """The distribution of Z on the whole real line, and the increasing transform from Z to X.

        Z is the logit for a bounded support, the log for a half line, and X itself otherwise. It
        is exact where X underflows or rounds to an end.
        """
        to_support = from_unconstrained(*self._support())
        if not to_support.steps:
            return self, to_support
        return self._to_unconstrained(to_support).pooled(self.pool), to_support

    def _to_unconstrained(self, to_support: Transform) -> "Continuous":
        """The distribution of the Z for which X = to_support(Z)."""
        lower, upper = self._support()
        if everywhere((lower == 0) & (upper == inf)):
            return self.log()
        if everywhere((lower == 0) & (upper == 1)):
            return self.logit()
        return self.transformed(Inverse(to_support))

    def _integration_scale(self) -> tuple["Continuous", Transform]:
        """A variable on which the density is smooth enough for quadrature, and its transform to X.

        It is `unconstrained` by default, but may be bounded, and the transform may be decreasing.
        """
        return self.unconstrained()

    @property
    def _extrapolates(self) -> bool:
        """Whether the density is read from a table, and continued as a line beyond its ends."""
        return False

    def _resolved_tail_decay(self) -> tuple[Tail, Tail]:
        """`_tail_decay`, where a tail that is only known to be lighter than any power is measured.

        It may be exponential or log-normal, and that decides which moments exp X has. A tail that
        is extrapolated cannot be measured, so none of those moments is then known to diverge.
        """
        tails = self._tail_decay()
        is_vague = [
            np.isinf(end) & (tail.order == inf) & (tail.power == 0)
            for end, tail in zip(self._support(), tails, strict=True)
        ]
        if not any(map(anywhere, is_vague)):
            return tails
        if self._integration_scale()[0]._extrapolates:
            measured = Tail(), Tail()
        else:
            measured = measured_tails(self, is_logarithm=False)
        left, right = map(Tail.where, measured, is_vague, tails)
        return left, right

    def _interior(self) -> Floats:
        """Some point strictly between the ends of the support."""
        lower, upper = self._support()
        middle = lower / 2 + upper / 2
        return np.where(upper - lower < inf, middle, np.clip(0.0, lower + 1, upper - 1))

    def _point_in_support(self, x: Floats) -> Floats:
        # At an end, the density is a limit that may be slow to find.
        return self._interior()

    def _breakpoints(self) -> Array:
        """Points along a first axis: each peak and kink of the density is at or between them."""
        return np.asarray(self.median())[None]

    # Quantiles and moments.

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        """By Newton's method on the probit of the cdf, with bisection over the whole support."""
        return invert_cdf(self, q, upper, _search_whole_support)

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        return expectations.expectation(self, function, *args)

    def _integral(
        self, quadrature: Callable[..., Floats], integrand: Callable[..., Floats], *args: Floats
    ) -> Floats:
        """∫ integrand(x, log density, *args) on the integration scale: see `expectations`."""
        return expectations.integral(self, quadrature, integrand, *args)

    def _moment(self, p: Floats) -> Floats:
        """For a positive X, the moment generating function of log X at p."""
        if not anywhere(self._support()[0] < 0):
            return np.exp(self.log()._cgf(p))
        return super()._moment(p)

    def _cgf(self, t: Floats) -> Floats:
        """The cumulant generating function, K(t) = log E[exp(tX)], given that it is finite."""
        return expectations.cgf(self, t)

    def _cgf_second_difference(self, t: Floats) -> Floats:
        """K(2t) − 2K(t), free of cancellation. It is log(1 + var / mean²) for exp(tX)."""
        return expectations.cgf_second_difference(self, t)

    # Modes and regions of highest density.

    def _equal_density_form(self) -> equal_density.EqualDensityForm | None:
        """X as a transform of a logit-beta or log-gamma variable, if it is one."""
        return None

    def _equal_density_form_of_exp(self, affine: Affine) -> equal_density.EqualDensityForm | None:
        """The `_equal_density_form` of exp(affine(X))."""
        return None

    def _mode(self) -> Floats:
        """In closed form for the beta and gamma families, and otherwise by a search."""
        form = self._equal_density_form()
        return highest_density.mode(self) if form is None else equal_density.mode(self, form)

    def _hdi(self, mass: Floats) -> Interval:
        if (form := self._equal_density_form()) is not None:
            return equal_density.shortest_interval(self, form, mass)
        lower, upper = highest_density.shortest_interval(self, mass)
        return lower, upper

    def _hdr(self, mass: Floats) -> list[Interval]:
        if everywhere(self._unimodal()):
            return [self._hdi(mass)]
        return [(lower, upper) for lower, upper in highest_density.region(self, mass)]


def _search_whole_support(d: Continuous, tail: Floats, upper: bool) -> QuantileSearch:
    """A search for a quantile about which nothing is known, to full relative accuracy."""
    least, most = d._support()
    return QuantileSearch(d._interior(), least, most, last_step=1e-295)
