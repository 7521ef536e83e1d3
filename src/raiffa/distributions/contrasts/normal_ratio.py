"""The distribution of the ratio of two independent normal variables, in closed form."""

import numpy as np
from scipy import special

from raiffa._typing import Array, Floats
from raiffa.distributions.families.normal import Normal
from raiffa.numerics import normal


def normal_ratio(x: Normal, y: Normal, pivot: Floats, step: Array) -> tuple[Array, Array]:
    """The cdf and the density of X / Y at r = `pivot` + `step`, a sum that is never rounded.

    X / Y ≤ r just when X − rY and Y differ in sign. That is a sum of two bivariate normal orthants,
    which Owen's T function gives (Owen, 1956). The density is Hinkley's (1969).
    """
    (x_mean, x_sd), (y_mean, y_sd) = (map(np.asarray, d.parts) for d in (x, y))
    y_mean, r = np.where(y_mean == 0, 1e-150 * y_sd, y_mean), pivot + step
    sd = np.hypot(x_sd, r * y_sd)
    h, k = ((x_mean - pivot * y_mean) - step * y_mean) / sd, y_mean / y_sd
    # The mean of Y over its sd, given that X = rY.
    score = k * (x_sd / sd) + x_mean / x_sd * (r * y_sd / sd)
    cdf = 2 * (special.owens_t(h, score / h) + special.owens_t(k, x_mean / x_sd / k))
    cdf += np.signbit(h) != np.signbit(k)
    mean_size = score * special.erf(score / np.sqrt(2)) + 2 * np.exp(normal.logpdf(score))
    return cdf, np.exp(normal.logpdf(h)) * mean_size * (x_sd / sd) * (y_sd / sd)
