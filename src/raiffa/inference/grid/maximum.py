"""Maximum likelihood estimates of a model that keeps its rows."""

from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Flat
from raiffa.inference.grid.density.climbing import along, heights, highest
from raiffa.inference.grid.density.frames import Frame
from raiffa.inference.grid.density.model import ModelDensity
from raiffa.kernels import Kernel
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.grid import GridModel
from raiffa.numerics.integrand import LogDensity
from raiffa.numerics.modes import find_modes, lower_triangular

# How many of the kinks that are nearest to a mode are tried as the maximum.
_NEAREST_KINKS = 8


class _LikelihoodAlone(ModelDensity):
    def log_prior(self, theta: Theta) -> Floats:
        return 0.0


def maximum(model: GridModel[Kernel], data: Kernel, size: int) -> list[Floats]:
    """Each parameter in each group, or NaN where the likelihood has no maximum.

    It is the highest of the points at which the gradient vanishes, and of those at which it does
    so in all but one parameter, which is at a kink or at a limit that the rows set.
    """
    density = _LikelihoodAlone(model, data, size, dict.fromkeys(model.parameters, Flat()))
    location, factor, *_ = density.find_modes()
    candidates, limits = [_stationary(density, location, factor)], model.limits(data)
    for j, name in enumerate(density.names):
        corners = _corners(density, j, location[:, 0, j], has_limits=name in limits)
        if corners.size:
            factors = np.repeat(factor[:, :1], corners.shape[1], axis=1)
            candidates.append(_stationary(density, along(location[:, 0], j, corners), factors, j))
    everyone = np.arange(size)
    best, log_height = highest(density, np.hstack(candidates), everyone)
    theta = density.theta(list(best.T), everyone)
    return [np.where(log_height > -inf, values, np.nan) for values in theta.values()]


def _corners(density: ModelDensity, j: int, centre: Array, has_limits: bool) -> Array:
    """For each group, the values of a coordinate at which a maximum need not be stationary."""
    corners = np.tile([-inf, inf] if has_limits else [], (density.size, 1))
    if (kinks := density.axes[j].kinks) is not None and kinks.x.size:
        layout = kinks.layout
        nearest = kinks.x[np.lexsort((abs(kinks.x - centre[layout.rows]), layout.rows))]
        ranks = np.minimum(np.arange(_NEAREST_KINKS), layout.sizes[:, None] - 1)
        corners = np.c_[corners, nearest[layout.starts[:-1, None] + ranks]]
    return corners


def _stationary(
    log_f: LogDensity, starts: Array, factors: Array, fixed: int | None = None
) -> Array:
    """The maximum near each start, perhaps with a coordinate `fixed`; NaN if there is none."""
    size, count, dimensions = starts.shape
    points, free = (
        starts.reshape(-1, dimensions).copy(),
        [j for j in range(dimensions) if j != fixed],
    )
    if not free:
        return starts

    def of_free(*arguments: Array) -> Floats:
        *z, index = arguments
        if fixed is not None:
            z.insert(fixed, points[index, fixed])
        return log_f(*z, index // count)

    everyone, factor = np.arange(len(points)), factors.reshape(-1, dimensions, dimensions)
    if fixed is not None:
        # The widths are those given the fixed coordinate.
        factor = lower_triangular(factor[:, [fixed, *free]])[:, 1:, 1:]
    frame = Frame(points[:, free], factor)
    whitened = frame.density(of_free, everyone)
    modes = find_modes(whitened, (np.zeros((len(points), 1)),) * len(free), 1.0, precise=True)
    # On a plateau the gradient vanishes too, but the likelihood does not fall on every side.
    steps = np.hstack([np.zeros((len(points), 1, len(free))), modes.factor.mT, -modes.factor.mT])
    logs = heights(whitened, modes.location[:, None] + steps, everyone)
    is_peak = modes.converged & (logs[:, 1:] < logs[:, :1] - 1e-3).all(axis=1)
    points[:, free] = frame.centre + np.matvec(frame.factor, modes.location)
    return np.where(is_peak[:, None], points, np.nan).reshape(size, count, dimensions)
