"""Populations that are normal on the line, and the one that is so in θ itself."""

from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Affine, Distribution, Flat, HalfCauchy, Normal, Tail
from raiffa.errors import InputError
from raiffa.inference.hierarchy.populations import (
    REAL_LINE,
    Form,
    Horizon,
    LogLikelihood,
    Population,
    Tally,
    order,
    rise,
)
from raiffa.inference.hierarchy.sums import blocks
from raiffa.kernels import NormalKernel
from raiffa.numerics import normal


class Gaussian(Population):
    """z is normal, with mean m and log precision c."""

    trusted = 0.5**0.5  # One group leaves m as uncertain as z is given m.

    def features(self, z: Floats, step: Floats) -> list[Floats]:
        return [step, step * step]

    def decay(self, horizon: Horizon, tally: Tally) -> Floats:
        left, right = (rate > 0 for rate in self.walls(tally.a, tally.b))
        sd = rise(-horizon.c / 2)
        blocked = ((-horizon.m > sd) & left.any()) | ((horizon.m > sd) & right.any())
        return np.where(blocked, inf, (tally.counts @ (left & right)) * sd)

    def tails(self, horizon: Horizon, decay: Array, a: Array, b: Array) -> tuple[Tail, Tail]:
        # E[exp(p z)] holds exp(p² variance / 2). At the balance, a power of it may yet converge.
        rate = np.sqrt(2 * horizon.variance.exp().order) * (1 + 1e-9)

        def tail(side: float, wall: Array) -> Tail:
            power = order(decay, np.maximum(side * horizon.m, -horizon.c / 2))
            return Tail(np.where(wall > 0, inf, power), rate=wall + (rate if power == inf else 0))

        left, right = map(tail, (-1, 1), self.walls(a, b))
        return left, right


def sd_of(c: Floats) -> Floats:
    return np.exp(np.clip(-c / 2, -300.0, 300.0))


def by_sd(mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    return mean, -2 * sd


class NormalPopulation(Gaussian):
    """z is θ itself. A group has a precision a and a mean b."""

    family, kernel, back = Normal, NormalKernel, Affine(1.0, 0.0)
    forms = (
        Form("mean", "sd", 2, by_sd, REAL_LINE),
        Form("mean", "variance", 1, lambda mean, variance: (mean, -variance), REAL_LINE),
        Form("mean", "precision", -1, lambda mean, precision: (mean, precision), REAL_LINE),
    )
    has_defaults = "mean", "sd"

    def statistics(self, kernel: Any) -> tuple[Floats, Floats]:
        if (most := np.max(kernel.precision, initial=0.0)) and not 1e-200 < most < 1e200:
            raise InputError("rescale the values: their standard errors are too far from 1 to pool")
        return kernel.precision, np.where(kernel.precision > 0, kernel.mean, 0.0)

    def defaults(self, tally: Tally) -> Mapping[str, Distribution]:
        a, b, weights = tally
        if not a.size:
            return {"mean": Flat(), "sd": Flat()}
        centre = self.centre(tally)
        scale = np.sqrt(
            np.average((b - centre) ** 2, weights=weights) + sum(weights) / (weights @ a)
        )
        return {"mean": Normal(mean=centre, sd=10 * scale), "sd": HalfCauchy(scale=scale)}

    def member(self, m: Floats, c: Floats) -> Normal:
        return Normal.unchecked(mean=m, sd=sd_of(c))

    def estimate(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        return b, a

    def centre(self, tally: Tally) -> float:
        return float(np.average(tally.b, weights=tally.counts * tally.a)) if tally.a.size else 0.0

    def walls(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        return (np.where(a > 0, inf, 0.0),) * 2

    def log_constant(self, kernel: Any) -> Floats:
        return -kernel.misfit / 2

    def log_likelihood(self, tally: Tally) -> LogLikelihood:
        """It is quadratic in m, so each distinct c takes one pass over the groups."""
        a, b, counts = tally
        origin = self.centre(tally)

        def total(m: Array, c: Array) -> Floats:
            variances, inverse = np.unique(sd_of(c) ** 2, return_inverse=True)
            parabolas = np.zeros((3, len(variances)))
            for part in blocks(len(variances) if a.size else 0, len(a)):
                variance = variances[part, None]
                weights = counts / (1 / a + variance)
                bend = weights.sum(axis=1)
                mean = weights @ (b - origin) / bend
                squares = np.vecdot(weights, (b - origin - mean[:, None]) ** 2)
                parabolas[:, part] = bend, mean, squares + np.log1p(a * variance) @ counts
            bend, mean, least = parabolas[:, inverse]
            return -(least + bend * (m - origin - mean) ** 2) / 2

        return total

    def peak(self, m: Floats, c: Floats, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        return combined(m, c, b, a)

    def log_density(self, z: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        mean, sd = self.peak(m, c, a, b)
        return normal.logpdf((z - mean) / sd) - np.log(sd)

    def natural(self, z: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> list[Floats]:
        mean, sd = self.peak(m, c, a, b)
        return [(mean - z) / sd**2, -0.5 / sd**2]

    def cgf(self, t: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        mean, sd = self.peak(m, c, a, b)
        return t * mean + (t * sd) ** 2 / 2

    def posterior(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Normal:
        mean, sd = self.peak(m, c, a, b)
        return Normal.unchecked(mean=mean, sd=sd)


def combined(m: Floats, c: Floats, estimate: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The mean and sd of a normal population's member, given a normal estimate of it."""
    sd = sd_of(c)
    gain = precision * sd * sd
    pull = (estimate - m) / (1 + gain)
    return np.where(gain < 1, m + gain * pull, estimate - pull), sd / np.sqrt(1 + gain)
