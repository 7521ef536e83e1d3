"""The two hyperparameters as axes of integration, each on its prior's unconstrained scale."""

from collections.abc import Callable
from functools import cached_property, reduce
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Beta,
    Chain,
    Continuous,
    Distribution,
    Exp,
    Expit,
    Flat,
    Gamma,
    InverseGamma,
    Normal,
    Tail,
    from_unconstrained,
    is_analytic,
)
from raiffa.errors import InputError

Range: TypeAlias = tuple[float, float]

REAL_LINE, HALF_LINE, UNIT_INTERVAL = (-inf, inf), (0.0, inf), (0.0, 1.0)
LOCATION, SPREAD = 0, 1
FAR = 2.0**20  # A coordinate that stands for infinity.

_FROM_COORDINATE = {REAL_LINE: Chain(), HALF_LINE: Chain(Exp()), UNIT_INTERVAL: Chain(Expit())}
_NORMAL_SCORES = np.array([-7, -5, -3.2, -1.9, -0.9, 0, 0.9, 1.9, 3.2, 5, 7])
_FEW_SCORES = _NORMAL_SCORES[1::2]


class PopulationForm(NamedTuple):
    """One way to name a family's two arguments.

    The coordinate of an argument is the logit of a probability, the log of a positive number, and
    a real number itself.

    Attributes:
        location: the argument that moves the groups. It lies within `limits`.
        spread: the other one, which is positive.
        variance_power: the power of `spread` that goes to 0 as the groups' variance does.
        convert: from the two coordinates to the population's location and log concentration.
    """

    location: str
    spread: str
    variance_power: float
    convert: Callable[[Array, Array], tuple[Array, Array]]
    limits: Range = HALF_LINE

    def coordinate_of(self, location: Array, spread: Array) -> Array:
        """The coordinate that gives the population a `location`, beside that of the spread.

        In every form the one is linear in the other, with a slope of ±1.
        """
        first, second = (self.convert(0 * spread + x, spread)[0] for x in (0.0, 1.0))
        return np.asarray((location - first) * np.sign(second - first))

    def arguments(self, location: Array, log_concentration: Array) -> tuple[Array, Array]:
        """The two arguments of a population, in a form whose spread fixes its concentration."""
        spread = -log_concentration / self.variance_power
        coordinate = self.coordinate_of(location, spread)
        return np.asarray(_FROM_COORDINATE[self.limits](coordinate)), np.exp(spread)


class Axis:
    """A hyperparameter whose value is `transform(x)`, where x runs over the real line.

    x is the hyperparameter's coordinate, unless the prior covers only part of its `limits`. Methods
    take a table of x, and the pool of each of its rows.
    """

    is_free = is_proper = True
    is_smooth = True  # Whether the prior is known to have no kink.
    transform: Chain
    support: Range
    tails: tuple[Tail, Tail]  # Of the prior. An improper one has an order of 0 or less.

    def __init__(self, limits: Range) -> None:
        self.limits, self._from_coordinate = limits, _FROM_COORDINATE[limits]

    def log_prior(self, x: Array, pools: Array) -> Array:
        """The log density of x, with the Jacobian of `transform`."""
        return np.zeros_like(x)

    def starts(self, pools: Array) -> Array:
        """Values of x that span the prior, from which to seek the modes of the posterior."""
        return np.tile(3 * _NORMAL_SCORES, (len(pools), 1))

    def coordinate(self, x: Array) -> Array:
        """The hyperparameter's logit, log or value, as `PopulationForm` defines it, from x."""
        if self.support == self.limits:
            return x
        return np.asarray(self._from_coordinate.inverse(self.transform(x)))

    def from_coordinate(self, coordinate: Array) -> Array:
        """The x of a coordinate: NaN outside the support."""
        if self.support == self.limits:
            return coordinate
        return np.asarray(self.transform.inverse(self._from_coordinate(coordinate)))

    def constrained(self, x: Continuous) -> Continuous:
        """The distribution of the hyperparameter, from that of x."""
        return reduce(Continuous.transformed, self.transform.steps, x)

    @property
    def typical(self) -> float:
        """A coordinate in the middle of the prior."""
        return float(self.coordinate(np.median(self.starts(np.zeros(1, dtype=int)), axis=1))[0])

    @property
    def ends(self) -> Array:
        """The least and the greatest coordinate, with ±FAR for an infinite one."""
        ends = self._from_coordinate.inverse(np.array(self.support))
        return np.asarray(np.nan_to_num(ends, posinf=FAR, neginf=-FAR))

    @property
    def outer_tails(self) -> list[Tail]:
        """The tails towards the `limits`: the lightest there is, if the prior stops short."""
        sides = zip(self.tails, self.support, self.limits, strict=True)
        return [tail if end == limit else Tail() for tail, end, limit in sides]

    @property
    def light_upper_tail(self) -> Tail:
        """How the prior's upper tail decays, given that it is lighter than any power."""
        return self.tails[1]


class Hyperpriors(NamedTuple):
    """The axes of the location and of the spread, in some form."""

    form: PopulationForm
    axes: tuple[Axis, Axis]

    def convert(self, location: Array, spread: Array) -> tuple[Array, Array]:
        """The population's location and log concentration, from a value of x on each axis."""
        return self.form.convert(self.axes[0].coordinate(location), self.axes[1].coordinate(spread))


class _Proper(Axis):
    """One prior, or a batch with one for each pool. Those differ only in location and scale."""

    def __init__(self, prior: Continuous, limits: Range) -> None:
        super().__init__(limits)
        first = self._first = prior[0] if prior.batch_shape else prior
        self._prior = prior.unconstrained()[0]
        self.support = float(first.support()[0]), float(first.support()[1])
        self.transform = from_unconstrained(*self.support)
        # Tails heavier than any power still hold a finite mass.
        left, right = (tail if tail.order > 0 else Tail(1e-9) for tail in first._tail_decay())
        self.tails, self.is_smooth = (left, right), is_analytic(self._prior)
        self._scores = _FEW_SCORES if np.all(first._unimodal()) else _NORMAL_SCORES

    def log_prior(self, x: Array, pools: Array) -> Array:
        prior = self._prior[pools[:, None]] if self._prior.batch_shape else self._prior
        return np.asarray(prior._log_density(x))  # On the whole real line, no x needs a check.

    def starts(self, pools: Array) -> Array:
        return np.asarray(self._quantiles[pools % len(self._quantiles)])

    @cached_property
    def light_upper_tail(self) -> Tail:
        return self._first._resolved_tail_decay()[1]

    @cached_property
    def _quantiles(self) -> Array:
        """Quantiles of x at fixed normal scores, with a row for each prior."""
        return np.clip(self._prior.ppf(special.ndtr(self._scores)[:, None]), -1e150, 1e150).T


class _Improper(Axis):
    """A density that goes as a power towards each end, unless an exponential cuts it off."""

    is_proper = False

    def __init__(self, prior: Distribution, limits: Range) -> None:
        super().__init__(limits)
        if isinstance(prior, Flat):
            flat = {HALF_LINE: Gamma(shape=1, rate=0), UNIT_INTERVAL: Beta(1, 1)}
            prior = flat.get(limits, Normal(mean=0, precision=0))
        self._prior = prior.canonical()
        orders: tuple[Floats, Floats]
        match self._prior:
            case Normal():
                self.support, orders = REAL_LINE, (-1.0, -1.0)
            case Beta(parts=(alpha, beta)):
                self.support, orders = UNIT_INTERVAL, (alpha, beta)
            case Gamma(parts=(shape, rate)):
                self.support, orders = HALF_LINE, (shape, inf if rate else -shape)
            case InverseGamma(parts=(shape, scale)):
                self.support, orders = HALF_LINE, (inf if scale else -shape, shape)
            case _:
                raise InputError(
                    f"whether the hyperprior {prior!r} leaves a proper posterior cannot be "
                    "decided: an improper one must be Flat, or a Beta, Gamma or InverseGamma"
                )
        self.transform = _FROM_COORDINATE[self.support]
        self.tails = Tail(orders[0]), Tail(orders[1])

    def log_prior(self, x: Array, pools: Array) -> Array:
        match self._prior:
            case Beta(parts=(alpha, beta)):
                return np.asarray(alpha * special.log_expit(x) + beta * special.log_expit(-x))
            case Gamma(parts=(shape, rate)):
                return np.asarray(shape * x - np.exp(x + np.log(rate)))
            case InverseGamma(parts=(shape, scale)):
                return np.asarray(-shape * x - np.exp(np.log(scale) - x))
        return super().log_prior(x, pools)


class _Fixed(Axis):
    """A known value, which every x gives."""

    is_free, tails = False, (Tail(), Tail())

    def __init__(self, value: float, limits: Range) -> None:
        super().__init__(limits)
        self.support = value, value

    def coordinate(self, x: Array) -> Array:
        return np.full_like(x, self._from_coordinate.inverse(self.support[0]))


def axis(name: str, given: float | Distribution, limits: Range) -> Axis:
    """The axis of the argument `name`, given as a number or a hyperprior."""
    least, most = limits
    if isinstance(given, float):
        if not least < given < most:
            raise InputError(f"{name} must lie between {least:g} and {most:g}, not at {given:g}")
        return _Fixed(given, limits)
    if isinstance(given, Continuous) and np.all(given.is_proper):
        found: Axis = _Proper(given, limits)
    else:
        found = _Improper(given, limits)
    if found.support[0] < least or found.support[1] > most:
        raise InputError(
            f"{name} lies between {least:g} and {most:g}, but its hyperprior {given!r} has mass "
            "outside that range"
        )
    return found
