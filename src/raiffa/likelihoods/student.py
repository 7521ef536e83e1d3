"""Measurements with heavy tails."""

from math import inf

import numpy as np

from raiffa import distributions
from raiffa._typing import Floats
from raiffa.distributions import POSITIVE, Flat
from raiffa.kernels.rows import Block, Rows
from raiffa.likelihoods.base import Density, constant
from raiffa.likelihoods.grid import SCALE_PRIOR
from raiffa.likelihoods.location_scale import LocationScale
from raiffa.likelihoods.parameters import Rescaling


class StudentT(LocationScale):
    """Measurements of a location, whose errors are `scale` times Student's t on `df` degrees.

    An outlier moves the location less the farther out it is. With df=1 the errors are Cauchy.
    """

    parameters = ("location", "scale")
    ranges = {"location": (-inf, inf), "scale": (0.0, inf)}  # noqa: RUF012
    default_priors = {"location": Flat(), "scale": SCALE_PRIOR}  # noqa: RUF012
    locations, spread = ("location",), Rescaling("scale", 1.0)

    def __init__(self, *, df: float | None = None) -> None:
        self.df = self.standard_tail = constant(POSITIVE, "df", df)
        self.known, self.standard = {"df": self.df}, distributions.StudentT(self.df)
        self._log_peak = self.standard.logpdf(0.0)

    @property
    def density(self) -> Density:
        peak = "gamma((n + 1) / 2) / (gamma(n / 2) * sqrt(n * pi) * s)"
        text = f"{peak} * (1 + ((x - m) / s)**2 / n)**(-(n + 1) / 2)"
        return Density(text, "(-inf, inf)", {"m": "(-inf, inf)", "s": "(0, inf)"}, {"n": self.df})

    def standard_log_density(self, z: Floats) -> Floats:
        return self._log_peak - (self.df + 1) / 2 * np.log1p(z * z / self.df)

    def peaks(self, data: Rows) -> dict[str, Block]:
        return {"location": self.typical(data)}
