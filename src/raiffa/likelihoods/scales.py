"""Measurements from which a scale is learned: Laplace errors, and uniform draws from 0."""

import math
from collections.abc import Iterator

import numpy as np

from raiffa import distributions
from raiffa._typing import Floats
from raiffa.distributions import (
    REAL,
    DoubleLomax,
    Interval,
    InverseGamma,
    Pareto,
    UniformPareto,
)
from raiffa.kernels import InverseGammaKernel, ParetoKernel
from raiffa.kernels.rows import Block, Rows
from raiffa.likelihoods.base import Density, Likelihood, constant
from raiffa.likelihoods.censoring import Censored
from raiffa.likelihoods.grid import RowModel
from raiffa.likelihoods.sampling import Quantity
from raiffa.sufficient import Maximum, Products, Row, Rule, Statistic, Statistics, Sum
from raiffa.sufficient.terms import Term, absolute

_THETA = {"theta": "(0, inf)"}


class Laplace(Likelihood):
    """Errors about a known location, with density exp(−|x − location| / scale) / (2 scale).

    >>> rf.fit(lk.Laplace(location=0), [1, -2, 4]).posterior
    InverseGamma(shape=3, scale=7)
    """

    parameters = ("scale",)
    is_continuous = True
    reference_prior = InverseGamma(shape=0, scale=0)

    def __init__(self, *, location: float | None = None) -> None:
        self.location = constant(REAL, "location", location)
        self.known = {"location": self.location}

    @property
    def density(self) -> Density:
        text = "exp(-abs(x - mu) / theta) / (2*theta)"
        return Density(text, "(-inf, inf)", _THETA, {"mu": self.location})

    def statistics(self, row: Row) -> dict[str, Statistic]:
        distance = absolute(row.x - self.location)
        return {"distance": Sum(distance), "scores": Products.of(1.0, distance)}

    def log_base(self, row: Row) -> Term:
        return -math.log(2)

    def kernel(self, statistics: Statistics) -> InverseGammaKernel:
        return InverseGammaKernel(statistics["n"], statistics["distance"])

    def predictive(self, posterior: InverseGamma, /) -> DoubleLomax:
        shape, scale = posterior.parts
        return DoubleLomax.unchecked(shape=shape, location=self.location, scale=scale)

    def sampling(self, theta: Floats, /) -> distributions.Laplace:
        return distributions.Laplace.unchecked(location=self.location, scale=theta)

    def fisher_information(self, theta: Floats) -> Floats:
        return 1 / (theta * theta)


class Uniform(Likelihood):
    """Draws that are uniform from 0 to an unknown upper bound.

    >>> rf.fit(lk.Uniform(), [1, 7, 4]).posterior
    Pareto(shape=3, minimum=7)
    """

    parameters = ("upper",)
    is_continuous, observation_range = True, (0.0, math.inf)
    reference_prior = Pareto(shape=0, minimum=0)
    density = Density("1 / theta", "[0, theta]", _THETA)

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, "0 or more", row.x >= 0

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"largest": Maximum(row.x)}

    def kernel(self, statistics: Statistics) -> ParetoKernel:
        return ParetoKernel(statistics["n"], statistics["largest"])

    def predictive(self, posterior: Pareto, /) -> UniformPareto:
        shape, minimum = posterior.parts
        return UniformPareto.unchecked(shape=shape, minimum=minimum)

    def sampling(self, theta: Floats, /) -> distributions.Uniform:
        return distributions.Uniform.unchecked(lower=0.0, upper=theta)

    def expectation(self, theta: Quantity) -> Quantity:
        return theta / 2

    def row_form(self) -> RowModel:
        return _CensoredUniform(self)


class _CensoredUniform(Censored):
    def limits(self, data: Rows) -> dict[str, Interval]:
        return {"upper": (np.maximum(data.all.layout.max(data.all.x), 0.0), math.inf)}

    def kinks(self, data: Rows) -> dict[str, Block]:
        return {"upper": data.all.at(data.upper).where(data.upper < math.inf)}
