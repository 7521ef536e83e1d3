"""Whether a hyperposterior is proper, and which moments exist, decided analytically.

Far from the data, the log of prior × likelihood falls linearly along each ray in the plane of the
two hyperparameters, where a real one counts by its log. The rate of that fall is itself linear in
the direction, between the rays on which the coordinates stand in the ratios 0, ±1/2, ±1 and ±2. So
the hyperposterior is proper if it falls along each of those rays, and a moment is finite if the
hyperposterior still falls when it is multiplied by that moment's conditional value.
"""

from itertools import product
from math import inf
from typing import Generic

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Tail
from raiffa.inference.hierarchy.groups import BinomialGroups, GroupLikelihood, PoissonGroups
from raiffa.inference.hierarchy.hyperpriors import FAR, REAL_LINE, Hyperpriors
from raiffa.inference.hierarchy.pools import Groups, PoolData
from raiffa.numerics.elementwise import quiet


class TailRates(Generic[Groups]):
    """The rates along the rays, for one kind of population.

    Attributes:
        location, concentration: how fast the population's location and its log concentration grow.
        decay: how fast the log hyperposterior falls, at [pool, ray]: `inf` if faster than linearly.
    """

    # Up to this share of a tail's exponential rate, the terms of E[exp(t z)] never fall and then
    # rise again, so nodes that reach past their fall have seen all of it.
    monotone_share = 1.0

    @quiet
    def __init__(self, priors: Hyperpriors, data: PoolData[Groups]) -> None:
        self._priors, axes, convert = priors, priors.axes, priors.form.convert
        steps = [
            [step for step in range(-2, 3) if not step or axis.outer_tails[step > 0].order < inf]
            for axis in axes
        ]
        self._rays = np.array([ray for ray in product(*steps) if any(ray)]).reshape(-1, 2).T
        origin = np.array([[0.0 if axis.limits == REAL_LINE else axis.typical] for axis in axes])
        moved = np.subtract(convert(*(origin + FAR * self._rays)), convert(*origin))
        self.location, self.concentration = (moved / FAR).round(2)
        # The populations at the corners of the hyperpriors' support.
        self._corners = convert(axes[0].ends.repeat(2), np.tile(axes[1].ends, 2))

        self.decay = self._likelihood_decay(data)
        for axis, along in zip(axes, self._rays, strict=True):
            left, right = (tail.order for tail in axis.outer_tails)
            self.decay += np.select([along < 0, along > 0], [left, right]) * abs(along)
        self.is_proper: Array = np.all(self.decay > 1e-12, axis=1)

    def of_hyperparameter(self, which: int, pools: Array) -> tuple[Tail, Tail]:
        """The tails of a hyperparameter's posterior, on its unconstrained scale."""
        axis = self._priors.axes[which]

        def tail(side: int) -> Tail:
            rate = axis.tails[side].order
            if axis.support[side] == axis.limits[side]:
                rate = self._moment_order((2 * side - 1) * self._rays[which])[pools]
            return Tail(rate) if axis.support == REAL_LINE else Tail(rate=rate)

        return tail(0), tail(1)

    def of_groups(self, groups: Groups, pools: Array) -> tuple[Tail, Tail]:
        """The tails of each group's z."""
        raise NotImplementedError

    def of_positive_parameter(self, groups: Groups) -> Tail:
        """The upper tail of each group's rate, exp z, where that is lighter than any power.

        The likelihood falls as exp(−exposure × rate). At the balance, a moment may yet converge.
        """
        assert isinstance(groups, PoissonGroups)
        return Tail(rate=(groups.exposure + self._least_exponential_rate()) * (1 + 1e-9))

    def _least_exponential_rate(self) -> float:
        """The least r for which a population's density of exp z goes as exp(−r exp z)."""
        return 0.0

    def _likelihood_decay(self, data: PoolData[Groups]) -> Array:
        """How fast the log likelihood falls, at [pool, ray]."""
        raise NotImplementedError

    def _moment_order(self, growth: Array, faster: Floats = 0.0) -> Array:
        """The order of moment at which a quantity's posterior expectation diverges, by pool.

        The log of the quantity rises at the rate `growth` along each ray. The result is the least p
        at which p × growth − decay − `faster` fails to be negative on some ray.
        """
        orders = (self.decay + faster) / growth
        return np.asarray(np.min(orders, axis=1, where=growth > 0, initial=inf))

    def _tail_at_zero(self, shape: Array, least_shape: Array, rate: Array, pools: Array) -> Tail:
        """The tail of log θ, where θ has a density like θ^(shape − 1) near 0.

        The log of the shape grows at the rates `shape`. If it can vanish, log θ goes as −1 / shape.
        """
        order = np.where(least_shape > 0, inf, self._moment_order(-shape)[pools])
        return Tail(order, rate=np.minimum(least_shape, rate))


class BetaTailRates(TailRates[BinomialGroups]):
    """The rates for a beta population, whose evidence is a ratio of rising factorials.

    Each is Γ(x + k) / Γ(x), which goes as x^k for a large x, and as x for a small one if k > 0.
    """

    def _likelihood_decay(self, data: PoolData[BinomialGroups]) -> Array:
        def growth(shape: Array, count: Array) -> Array:
            many, some = data.total(count)[:, None], data.total(count > 0)[:, None]
            return np.asarray(many * (_plus(shape) - _plus(strength)) - some * _plus(-shape))

        strength, groups = self.concentration, data.groups
        alpha, beta = (strength - _plus(sign * self.location) for sign in (-1, 1))
        both = growth(alpha, groups.successes) + growth(beta, groups.failures)
        return np.asarray(-both - data.total(1.0)[:, None] * _plus(-strength))

    def of_groups(self, groups: BinomialGroups, pools: Array) -> tuple[Tail, Tail]:
        def tail(sign: int, count: Array) -> Tail:
            shape = self.concentration - _plus(sign * self.location)
            location, log_strength = self._corners
            least = _least(np.exp(log_strength - np.logaddexp(0, sign * location)))
            rate = self._moment_order(_plus(self.concentration) - _plus(shape))[pools]
            return self._tail_at_zero(shape, least + count, rate, pools)

        return tail(-1, groups.successes), tail(1, groups.failures)


class GammaTailRates(TailRates[PoissonGroups]):
    """The rates for a gamma population, whose evidence is negative binomial.

    For one group, that is Γ(shape + events) rate^shape / (Γ(shape) (rate + exposure)^(shape +
    events)).
    """

    def _likelihood_decay(self, data: PoolData[PoissonGroups]) -> Array:
        (events, exposure), shape = data.groups.columns, self.concentration
        rate, is_exposed = shape - self.location, exposure > 0
        exposed, with_events, exposed_events, other_events = (
            data.total(values)[:, None]
            for values in (is_exposed, events > 0, events * is_exposed, events * ~is_exposed)
        )
        decay = exposed_events * (_plus(rate) - _plus(shape)) + with_events * _plus(-shape)
        decay += other_events * (rate - _plus(shape))
        # As the rate falls, the likelihood goes as rate^shape. A free shape is a little above its
        # least value: enough for a balanced integral to converge, if too slowly to be computed.
        log_shapes = self._corners[1]
        least = _least(np.exp(log_shapes)) + 1e-9 * (np.ptp(log_shapes) > 0)
        decay += exposed * least * _plus(-rate) * (shape == 0)
        return np.where((shape > _plus(rate)) & (exposed > 0), inf, decay)

    def _least_exponential_rate(self) -> float:
        log_mean, log_shape = self._corners
        return float(np.exp(np.min(log_shape - log_mean)))

    def of_groups(self, groups: PoissonGroups, pools: Array) -> tuple[Tail, Tail]:
        shape, rate = self.concentration, self.concentration - self.location
        # How fast the log of a group's mean grows: without exposure, and with it.
        growths = _plus(shape) - rate, _plus(shape) - _plus(rate)
        left = np.array([self._moment_order(-growth) for growth in growths])
        # Without events, a group's moments are in proportion to the shape.
        right = np.array(
            [[self._moment_order(g, more) for g in growths] for more in (_plus(-shape), 0.0)]
        )
        has_events, is_exposed = 1 * (groups.events > 0), 1 * (groups.exposure > 0)
        least = _least(np.exp(self._corners[1])) + groups.events
        at_zero = self._tail_at_zero(shape, least, left[is_exposed, pools], pools)
        return at_zero, Tail(rate=right[has_events, is_exposed, pools])


class NormalTailRates(TailRates[GroupLikelihood]):
    """The rates for a population that is normal on the unconstrained scale.

    As the sd grows, a group whose likelihood falls on both sides has an evidence in proportion to 1
    / sd. One whose likelihood has a plateau, as with no successes, has a constant evidence.
    """

    monotone_share = 0.5**0.5  # One group leaves the location as uncertain as z is, given it.

    def _likelihood_decay(self, data: PoolData[GroupLikelihood]) -> Array:
        left, right = (rate > 0 for rate in data.groups.decay_rates())
        below, above, both = (data.total(falls)[:, None] for falls in (left, right, left & right))
        sd = _plus(-self.concentration / 2)
        is_excluded = ((-self.location > sd) & (below > 0)) | ((self.location > sd) & (above > 0))
        return np.where(is_excluded, inf, both * sd)

    def of_groups(self, groups: GroupLikelihood, pools: Array) -> tuple[Tail, Tail]:
        # E[exp(p z)] holds exp(p² variance / 2). At the balance, a power of it may yet converge.
        power = self._priors.form.variance_power
        variance = self._priors.axes[1].outer_tails[power > 0].raised(abs(power))
        rate = np.sqrt(2 * variance.exp().order) * (1 + 1e-9)

        def tail(side: float, own: Array) -> Tail:
            growth = np.maximum(side * self.location, -self.concentration / 2)
            order = self._moment_order(growth)[pools]
            return Tail(np.where(own > 0, inf, order), rate=own + np.where(order == inf, rate, 0))

        left, right = map(tail, (-1, 1), groups.decay_rates())
        return left, right


def _plus(x: Array) -> Array:
    """max(x, 0): the rate at which log(1 + exp(y)) grows, if y grows at the rate x."""
    return np.asarray(np.maximum(x, 0.0))


def _least(shapes: Array) -> float:
    """The least of some shapes, free of the rounding that their logarithms left."""
    return float(shapes.min().round(12))
