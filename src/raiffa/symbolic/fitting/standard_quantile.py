"""The quantiles of location + spread × Z, where the distribution of Z has one shape.

Without a closed form, each is a search over integrals, and a grid asks for millions. But only that
of Z needs one, and it is a smooth function of the shape, so it is interpolated.
"""

from functools import lru_cache, partial
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods.grid import RowModel
from raiffa.likelihoods.parameters import Rescaling
from raiffa.numerics.chebyshev import PiecewiseChebyshev

_TOLERANCE = 1e-9


class InterpolatedQuantile:
    """The quantile function of a model that has just these three parameters.

    If its observations are positive, it is their log that has a location and a spread.
    """

    def __init__(self, model: RowModel, location: str, spread: Rescaling, shape: str) -> None:
        self._model, self._location, self._spread, self._shape = model, location, spread, shape
        self._on_logs = model.observation_range == (0, inf)
        self._interpolant = lru_cache(maxsize=16)(self._fitted)

    def __call__(self, p: float, theta: Theta) -> Floats:
        ranges, location, (spread, power) = self._model.ranges, self._location, self._spread
        shape = Unconstrained.of(theta[self._shape], *ranges[self._shape])
        centre = theta.log(location) if ranges[location][0] == 0 else theta[location]
        y = centre + theta[spread] ** power * np.sinh(self._interpolant(p)(np.asarray(shape.z)))
        return np.exp(y) if self._on_logs else y

    def _fitted(self, p: float) -> PiecewiseChebyshev:
        """It is fitted beforehand, since a search for modes asks for too few values at a time."""
        interpolant = PiecewiseChebyshev(partial(self._asinh_of_quantile, p), _TOLERANCE)
        # The coordinate of a shape with an end to its range is already a log.
        logs, is_free = np.linspace(-4, 4, 50_001), self._model.ranges[self._shape] == (-inf, inf)
        interpolant(np.sinh(2 * logs) if is_free else logs)
        return interpolant

    def _asinh_of_quantile(self, p: float, shape: Array) -> Floats:
        """That of Z, by the unconstrained shape. The asinh makes a heavy tail's error relative."""
        coordinates: dict[str, Floats] = {self._location: 0.0, self._spread.parameter: 0.0}
        coordinates[self._shape] = shape
        ranges = self._model.ranges
        theta = Theta({name: Unconstrained(z, *ranges[name]) for name, z in coordinates.items()})
        x = self._model.distribution(theta, {}).ppf(p)
        return np.arcsinh(np.log(x) if self._on_logs else x)
