"""What a hierarchy needs of the family from which its groups are drawn."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Distribution, Tail, Transform
from raiffa.errors import InputError
from raiffa.inference.hierarchy.sums import summed
from raiffa.kernels import Kernel

LogLikelihood: TypeAlias = Callable[[Array, Array], Array]

LARGEST_LOG = 690.0
REAL_LINE, HALF_LINE, UNIT = (-inf, inf), (0.0, inf), (0.0, 1.0)


class Form(NamedTuple):
    """One way to name a family's two arguments.

    Attributes:
        location: the argument that moves the groups.
        spread: the one that is held while it does. It is positive.
        power: the power of `spread` that goes to 0 as the groups' variance does.
        convert: (m, c), from the arguments' coordinates: the logit of a probability, the log of a
            positive number, and a real number itself.
        limits: the range of `location`.
    """

    location: str
    spread: str
    power: float
    convert: Callable[[Floats, Floats], tuple[Floats, Floats]]
    limits: tuple[float, float] = HALF_LINE


class Tally(NamedTuple):
    """The distinct statistics (a, b) of a pool's groups, and how many groups have each."""

    a: Array
    b: Array
    counts: Array


class Horizon(NamedTuple):
    """The ways in which hyperparameters can run off, and what stays fixed as they do.

    Attributes:
        m, c: along each ray, the rates at which these grow. A real argument counts by its log.
        corners: (m, c) at the corners of the hyperpriors' support.
        variance: the tail of the hyperprior on the groups' variance.
    """

    m: Array
    c: Array
    corners: tuple[Array, Array]
    variance: Tail


class Population:
    """A family of priors for a group's parameter θ, which is handled as z on the whole line.

    Each member has a location m, in the terms of z, and a log concentration c. A group has two
    statistics, a and b, and both are 0 if it has no data. All four broadcast.
    """

    family: ClassVar[type[Distribution]]
    kernel: ClassVar[type[Kernel]]
    back: ClassVar[Transform]
    sign: ClassVar[float] = 1.0  # θ is back(sign × z).
    reach: ClassVar[float] = inf  # The longest step for which `features` do not overflow.
    # Up to this share of a tail's rate, the terms of E[exp(t z)] never fall and then rise again.
    trusted: ClassVar[float] = 1.0
    forms: ClassVar[tuple[Form, ...]]
    has_defaults: ClassVar[tuple[str, str]]

    def statistics(self, kernel: Any) -> tuple[Floats, Floats]:
        """(a, b) for each group."""
        if np.any(kernel.a < 0) or np.any(kernel.b < 0):
            raise InputError("a hierarchy needs a likelihood whose exponents are at least 0")
        return kernel.a, kernel.b

    def defaults(self, tally: Tally) -> Mapping[str, Distribution]:
        """The default hyperpriors. One that has units is `Flat` if no data can supply them."""
        raise NotImplementedError

    def member(self, m: Floats, c: Floats) -> Any:
        """The law of θ."""
        raise NotImplementedError

    def estimate(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """A rough z from one group's data alone, and its precision."""
        raise NotImplementedError

    def centre(self, tally: Tally) -> float:
        """A rough z from all the data, as if the groups were alike."""
        return float(self.estimate(tally.counts @ tally.a, tally.counts @ tally.b)[0])

    # The groups integrated out.

    def log_evidence(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        """A group's log evidence, less a `log_constant` that would swamp it at large counts."""
        raise NotImplementedError

    def log_constant(self, kernel: Any) -> Floats:
        raise NotImplementedError

    def log_likelihood(self, tally: Tally) -> LogLikelihood:
        """The sum of `log_evidence` over a pool, as a function of flat arrays m and c."""
        return lambda m, c: summed(self.log_evidence, (m, c), tally[:2], tally.counts)

    # A group's posterior given m and c, whose log density in z is a sum of three parts:
    # `log_density`, `log_tilt` and −`log_normaliser`. A conjugate family needs only the first.

    def peak(self, m: Floats, c: Floats, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """The mode, and the width that the curvature there gives."""
        raise NotImplementedError

    def log_density(self, z: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        raise NotImplementedError

    def log_tilt(self, z: Floats, a: Floats, b: Floats) -> Floats:
        return 0.0

    def log_normaliser(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        return 0.0

    def natural(self, z: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> list[Floats]:
        """With `features`: `log_density` at z + step is its value at z plus Σ natural × feature."""
        raise NotImplementedError

    def features(self, z: Floats, step: Floats) -> list[Floats]:
        raise NotImplementedError

    def cgf(self, t: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        """log E[exp(t z)], or None if it has no closed form."""
        raise NotImplementedError

    def posterior(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Any:
        """The law of θ, or None if it has no closed form."""
        return self.kernel(a, b).update(self.member(m, c))  # type: ignore[call-arg]

    def given(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Any:
        """The law of θ, by quadrature if need be."""
        return self.posterior(m, c, a, b)

    # Far from the data.

    def walls(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """The exponential rates at which a group's kernel falls, to the left and to the right."""
        raise NotImplementedError

    def decay(self, horizon: Horizon, tally: Tally) -> Array:
        """Along each ray, the rate at which the log likelihood falls: `inf` if faster than any."""
        raise NotImplementedError

    def tails(self, horizon: Horizon, decay: Array, a: Array, b: Array) -> tuple[Tail, Tail]:
        """The tails of z in each group, if the log hyperposterior falls at the rates `decay`."""
        raise NotImplementedError


def order(decay: Array, growth: Floats) -> float:
    """The least p at which exp(p × growth − decay) fails to fall along some ray."""
    return float(np.min(decay / growth, where=growth > 0, initial=inf))


def rise(x: Floats) -> Floats:
    """The positive part."""
    return np.maximum(x, 0.0)


def bounded_exp(x: Floats) -> Floats:
    """exp x, kept within the doubles. A hierarchy has long reached its limit there."""
    return np.exp(np.clip(x, -LARGEST_LOG, LARGEST_LOG))
