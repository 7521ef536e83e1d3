"""A continuous distribution that is prepared to be integrated against others."""

from typing import Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.breakpoints import breakpoints_of
from raiffa.distributions.contrasts.effective_support import effective_support, is_analytic
from raiffa.distributions.core.batched import Batched, Field, Shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.transforms import Affine, Chain, Transform
from raiffa.distributions.integrated.nesting import tabulated
from raiffa.numerics.elementwise import anywhere
from raiffa.numerics.quadrature.gauss import SCALE_IN_SDS, EffectiveSupport


class Operand(Batched):
    """X in a form that is cheap to evaluate, with its unconstrained form Z and where Z's mass is.

    `transform` takes Z to X, and need not span the batch.
    """

    __slots__ = ()

    _distribution = Field[Continuous]()
    _unconstrained = Field[Continuous]()
    transform = Field[Transform]()
    _effective_support = Field[Array](axes=1)
    _breakpoints = Field[Array](axes=2)

    @classmethod
    def of(cls, distribution: Continuous, shape: Shape) -> Self:
        """The operand of a distribution, repeated to fill a batch of the given shape."""
        x = tabulated(distribution)
        z, transform = x.unconstrained()
        support = EffectiveSupport(*(np.full(z.batch_shape, f) for f in effective_support(z)))
        breakpoints = breakpoints_of(z, support.centre, support.scale)
        located = np.stack(support, axis=-1), np.moveaxis(breakpoints, (0, 1), (-2, -1))
        return cls(x, z, transform, *located).broadcast_to(shape)

    def __neg__(self) -> Self:
        """The operand of −X, whose unconstrained form is −Z."""
        reflect = Affine(-1.0, 0.0)
        return self._with(
            -self._distribution,
            -self._unconstrained,
            Chain(reflect, self.transform, reflect),
            self._effective_support[..., [3, 1, 2, 0]] * [-1, -1, 1, -1],
            self._breakpoints * [[-1], [1]],
        )

    @property
    def distribution(self) -> Continuous:
        """The distribution of X."""
        return self._across_batch(self._distribution)

    @property
    def unconstrained(self) -> Continuous:
        """The distribution of Z."""
        return self._across_batch(self._unconstrained)

    @property
    def effective_support(self) -> EffectiveSupport:
        """Where Z has its mass."""
        return EffectiveSupport(*np.moveaxis(self._effective_support, -1, 0))

    @property
    def breakpoints(self) -> Array:
        """Values of Z near each peak and kink of its density, stacked on their scales."""
        return np.moveaxis(self._breakpoints, (-2, -1), (0, 1))

    @property
    def is_analytic(self) -> bool:
        """Whether the density of Z is known to have no kink."""
        return is_analytic(self._unconstrained)

    @property
    def is_nearly_normal(self) -> Array:
        """Whether Z's effective support is hardly wider than a normal's, which is 13.3 sds."""
        lower, _, scale, upper = self.effective_support
        return upper - lower < 16 * (scale / SCALE_IN_SDS)

    def has_light_tails(self) -> bool:
        """Whether Z is analytic, and some member's effective support is within 100 sds."""
        lower, _, scale, upper = self.effective_support
        return self.is_analytic and anywhere(upper - lower < 100 * (scale / SCALE_IN_SDS))

    def flanks(self) -> tuple[Array, Array]:
        """The values of X a standard deviation below each breakpoint, and above it."""
        z, scale = self.breakpoints
        sd = scale / SCALE_IN_SDS
        return np.asarray(self.transform(z - sd)), np.asarray(self.transform(z + sd))

    def centre_and_sd(self) -> tuple[Floats, Floats]:
        """A central value of X, and a rough standard deviation that is always finite."""
        _, centre, scale, _ = self.effective_support
        sd = scale / SCALE_IN_SDS
        left, middle, right = map(self.transform, (centre - sd, centre, centre + sd))
        return middle, (right - left) / 2

    def _across_batch(self, d: Continuous) -> Continuous:
        """The distribution with the batch's shape, which one without parameters lacks."""
        return d if d.batch_shape else d.broadcast_to(self._effective_support.shape[:-1])
