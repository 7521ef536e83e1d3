"""Shares of a whole, and the counts of categories that are drawn with them."""

from math import inf
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Generator, MarginalKey
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.domains import (
    NONNEGATIVE,
    POSITIVE,
    WHOLE,
    Numbers,
    as_floats,
    broadcast_shape,
)
from raiffa.distributions.families.beta import Beta
from raiffa.distributions.families.beta_counts import BetaBinomial
from raiffa.distributions.families.gamma import LogGamma
from raiffa.distributions.joint.categories import OverCategories, read_per_category
from raiffa.errors import InputError
from raiffa.numerics import counts
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import log_beta


class _WithAlpha(OverCategories):
    """A distribution whose last field is the alpha of a Dirichlet."""

    __slots__ = ("_alpha_of_others",)
    _alpha: Field[Array]
    _alpha_of_others: Array

    def _one_against_rest(self, key: MarginalKey) -> tuple[Array, Array]:
        """One category's alpha, and the sum of all the others, found without a subtraction."""
        if not isinstance(key, int | np.integer) or not -self.size <= key < self.size:
            raise InputError(f"a marginal is a position from 0 to {self.size - 1}, not {key!r}")
        alpha = self._alpha
        if not hasattr(self, "_alpha_of_others"):
            self._alpha_of_others = sum_after(alpha) + sum_after(alpha[..., ::-1])[..., ::-1]
        return alpha[..., key], self._alpha_of_others[..., key]

    def _point(self, x: object) -> Array:
        """The argument of a density, with a number for each category along its last axis."""
        self.require_proper()
        point = as_floats("x", x)
        if point.shape[-1:] != (self.size,):
            raise InputError(f"x must have {self.size} numbers along its last axis")
        broadcast_shape("x and the batch", point.shape[:-1], self.batch_shape)
        return point


class Dirichlet(_WithAlpha):
    """Shares that add up to one, with density ∝ Π share^(alpha − 1).

    >>> Dirichlet([2, 3, 5]).marginal(0)
    Beta(alpha=2, beta=8)
    """

    __slots__ = ()
    _alpha = Field[Array](axes=1)
    _remedy = "every category must be observed, or have a positive alpha in the prior"

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Array]: ...
        def marginal(self, key: MarginalKey) -> Beta: ...

    def __init__(self, alpha: Numbers) -> None:
        super().__init__(read_per_category(NONNEGATIVE, "alpha", alpha))

    @quiet
    def logpdf(self, x: Numbers) -> Floats:
        """The log of the density at shares that lie along the last axis."""
        x, alpha = self._point(x), self._alpha
        # The multivariate beta function, as a product of ordinary ones that do not cancel.
        log_normaliser = np.sum(log_beta(alpha[..., :-1], sum_after(alpha)[..., :-1]), axis=-1)
        log_density = special.xlogy(alpha - 1, x).sum(axis=-1) - log_normaliser
        outside = (x < 0).any(axis=-1) | (abs(x.sum(axis=-1) - 1) > 1e-9)
        return self._result(np.where(outside, -inf, log_density))

    def mean(self) -> Array:
        """The mean of each share."""
        self.require_proper()
        return self._alpha / self._alpha.sum(axis=-1, keepdims=True)

    def _proper(self) -> Flags:
        return self._alpha.all(axis=-1)

    def _marginal(self, key: MarginalKey) -> Beta:
        return Beta._of(*self._one_against_rest(key))

    def _sample(self, shape: Shape, rng: Generator) -> Array:
        return special.softmax(log_gamma_draws(self._alpha, shape, rng), axis=-1)


class DirichletMultinomial(_WithAlpha):
    """The count of each category in `trials` draws, whose shared chances are Dirichlet(alpha).

    >>> round(DirichletMultinomial(trials=2, alpha=[1, 1, 1]).pmf([1, 0, 1]), 6)
    0.166667
    """

    __slots__ = ()
    _trials = Field[Floats]()
    _alpha = Field[Array](axes=1)

    if TYPE_CHECKING:

        def marginal(self, key: MarginalKey) -> BetaBinomial: ...

    def __init__(self, *, trials: Numbers, alpha: Numbers) -> None:
        trials, alpha = WHOLE("trials", trials), read_per_category(POSITIVE, "alpha", alpha)
        broadcast_shape("trials and the batch", np.shape(trials), alpha.shape[:-1])
        super().__init__(trials, alpha)

    @quiet
    def logpmf(self, x: Numbers) -> Floats:
        """The log probability of counts that lie along the last axis."""
        x = self._point(x)
        possible = np.all(WHOLE.holds(x), axis=-1) & (x.sum(axis=-1) == self._trials)
        # Each count but the last is beta-binomial, given those before it.
        conditionals = np.broadcast_arrays(x, x + sum_after(x), self._alpha, sum_after(self._alpha))
        logs = counts.beta_binomial_logpmf(*(each[..., :-1] for each in conditionals))
        return self._result(np.where(possible, np.sum(logs, axis=-1), -inf))

    def pmf(self, x: Numbers) -> Floats:
        """The probability of counts that lie along the last axis."""
        return self._result(np.exp(self.logpmf(x)))

    def mean(self) -> Array:
        """The mean of each count."""
        return np.expand_dims(self._trials, -1) * Dirichlet._of(self._alpha).mean()

    def _marginal(self, key: MarginalKey) -> BetaBinomial:
        return BetaBinomial._of(self._trials, *self._one_against_rest(key))

    def _sample(self, shape: Shape, rng: Generator) -> Array:
        shares = Dirichlet._of(self._alpha)._sample(shape, rng)
        return rng.multinomial(np.int64(self._trials), shares).astype(float)


def log_gamma_draws(alpha: Array, shape: Shape, rng: Generator) -> Array:
    """The log of a standard gamma draw for each category, exact where the draw would underflow."""
    return np.asarray(LogGamma(alpha)._sample((*shape, alpha.shape[-1]), rng))


def sum_after(values: Array) -> Array:
    """For each place along the last axis, the sum of those after it."""
    sums = np.zeros_like(values)
    sums[..., :-1] = values[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return sums
