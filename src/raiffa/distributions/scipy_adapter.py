"""SciPy's distributions, as raiffa's."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from raiffa.distributions.core.base import Distribution
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import PointMass
from raiffa.distributions.families.beta import Beta
from raiffa.distributions.families.gamma import Gamma, InverseGamma
from raiffa.distributions.families.laplace import Laplace
from raiffa.distributions.families.normal import Normal
from raiffa.distributions.families.uniform import Uniform

Given = TypeVar("Given")

# The standard form of each classic family that is conjugate, or whose far tail SciPy loses.
_EQUIVALENTS: dict[str, Callable[..., Continuous]] = {
    "beta": lambda a, b: Beta(a, b),
    "chi2": lambda df: Gamma(shape=df / 2, rate=0.5),
    "expon": lambda: Gamma(shape=1, rate=1),
    "gamma": lambda a: Gamma(shape=a, rate=1),
    "invgamma": lambda a: InverseGamma(shape=a, scale=1),
    "laplace": lambda: Laplace(location=0, scale=1),
    "norm": lambda: Normal(mean=0, sd=1),
    "uniform": lambda: Uniform(0, 1),
}


def from_scipy(given: Given) -> Given | Distribution:
    """One of SciPy's scalar distributions, frozen or of the newer kind, as one of raiffa's.

    Anything else is returned as it is. SciPy's own families are known by their classes, so that a
    user's subclass is taken as it is defined, whatever it is called.

    >>> from scipy import stats
    >>> from_scipy(stats.gamma(3, scale=0.5))
    Gamma(shape=3, rate=2)
    >>> round(from_scipy(stats.weibull_min(2)).log().mean(), 6)
    -0.288608
    """
    if isinstance(given, Distribution) or not hasattr(given, "support"):
        return given
    if not any(kind.__module__.startswith("scipy.stats") for kind in type(given).__mro__):
        return given
    # These load `scipy.stats`, and a mixture converts its own components by this function.
    from raiffa.distributions.mixtures.mixture import Mixture
    from raiffa.distributions.scipy_wrappers import SciPyObject, stats, wrapped

    if isinstance(given, stats.Mixture) and type(given).__module__ == stats.Mixture.__module__:
        return Mixture(given.components, given.weights)
    if isinstance(given, stats.Normal) and type(given).__module__ == stats.Normal.__module__:
        return Normal(mean=np.asarray(given.mu), sd=np.asarray(given.sigma))
    source = SciPyObject(given)
    arguments = source.arguments()
    location, scale = arguments.pop("loc", 0.0), arguments.pop("scale", 1.0)
    if (listed := source.listed_values()) is not None:
        values, probabilities = listed
        return Mixture(map(PointMass, values + location), probabilities)
    if (name := source.family_name()) in _EQUIVALENTS and np.all(scale > 0):
        return _EQUIVALENTS[name](**arguments) * scale + location
    return wrapped(source)
