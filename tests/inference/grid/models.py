"""Declarations that each pose one of the difficulties which a grid must cope with."""

from math import inf

import numpy as np

import raiffa as rf
from raiffa.likelihoods.base import CENSORING
from raiffa.likelihoods.grid import SCALE_PRIOR, RowModel
from raiffa.likelihoods.parameters import Rescaling

REAL, POSITIVE = (-inf, inf), (0.0, inf)


class Shifted(RowModel):
    """A location and a scale, with no start: it must be found in whatever unit the rows have."""

    parameters = ("location", "scale")

    def __init__(self):
        self.ranges = {"location": REAL, "scale": POSITIVE}
        self.default_priors = {"location": rf.Flat(), "scale": SCALE_PRIOR}

    def standardised(self, x, theta):
        return (x - theta["location"]) / theta["scale"]


class Gaussian(Shifted):
    """A funnel, whose posterior is known exactly."""

    companions = CENSORING
    locations, spread = ("location",), Rescaling("scale", 1.0)

    def distribution(self, theta, given):
        return rf.Normal.unchecked(mean=theta["location"], sd=theta["scale"])

    def log_density(self, x, theta, given):
        return -(self.standardised(x, theta) ** 2) / 2 - theta.log("scale") - np.log(2 * np.pi) / 2

    def quantile(self, p, theta, given):
        return theta["location"] + theta["scale"] * rf.Normal(mean=0, sd=1).ppf(p)


class Cauchy(Shifted):
    """Several modes."""

    def log_density(self, x, theta, given):
        return -np.log1p(self.standardised(x, theta) ** 2) - theta.log("scale") - np.log(np.pi)

    def peaks(self, data):
        return {"location": data.all}


class Gumbel(Shifted):
    """Skewed slices, with a wall on one side."""

    locations, spread = ("location",), Rescaling("scale", 1.0)

    def log_density(self, x, theta, given):
        z = self.standardised(x, theta)
        return -z - np.exp(-z) - theta.log("scale")


class Laplace(Shifted):
    """A kink at every row."""

    def distribution(self, theta, given):
        return rf.Laplace.unchecked(location=theta["location"], scale=theta["scale"])

    def log_density(self, x, theta, given):
        return -abs(self.standardised(x, theta)) - theta.log("scale") - np.log(2)

    def kinks(self, data):
        return {"location": data.all}


class Pareto(RowModel):
    """A support that moves with a parameter."""

    parameters = ("shape", "minimum")
    observation_range = POSITIVE

    def __init__(self):
        self.ranges = dict.fromkeys(self.parameters, POSITIVE)
        self.default_priors = {"shape": rf.Gamma(shape=2, rate=1), "minimum": SCALE_PRIOR}

    def distribution(self, theta, given):
        return rf.Pareto.unchecked(shape=theta["shape"], minimum=theta["minimum"])

    def log_density(self, x, theta, given):
        logs = theta.log("shape") - theta["shape"] * (np.log(x) - theta.log("minimum")) - np.log(x)
        return np.where(x >= theta["minimum"], logs, -inf)

    def limits(self, data):
        return {"minimum": (0.0, data.all.layout.min(data.all.x))}


class Plane(RowModel):
    """A normal regression on two conditions, which has four parameters and a funnel."""

    parameters = ("intercept", "a", "b", "sd")
    companions = ("trials", "exposure")
    locations, spread = parameters[:3], Rescaling("sd", 1.0)

    def __init__(self):
        self.ranges = dict.fromkeys(self.locations, REAL) | {"sd": POSITIVE}
        self.default_priors = dict.fromkeys(self.locations, rf.Flat()) | {"sd": SCALE_PRIOR}

    def log_density(self, x, theta, given):
        mean = theta["intercept"] + theta["a"] * given["trials"] + theta["b"] * given["exposure"]
        return -(((x - mean) / theta["sd"]) ** 2) / 2 - theta.log("sd")
