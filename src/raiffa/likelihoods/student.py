"""Measurements with heavy tails."""

from functools import cached_property
from math import inf

import numpy as np

from raiffa import distributions
from raiffa._typing import Array, Floats
from raiffa.distributions import POSITIVE, Flat
from raiffa.kernels.rows import Block, Rows
from raiffa.likelihoods.base import Density, constant
from raiffa.likelihoods.grid import SCALE_PRIOR
from raiffa.likelihoods.location_scale import LocationScale
from raiffa.likelihoods.parameters import Rescaling
from raiffa.numerics import chebyshev

# The table of the survival function, which is right to about 1e-12.
_CELLS, _CELLS_PER_UNIT, _TERMS = 480, 12, 8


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
        self._log_peak, self._core = self.standard.logpdf(0.0), min(1.0, self.df**0.5)

    @property
    def density(self) -> Density:
        peak = "gamma((n + 1) / 2) / (gamma(n / 2) * sqrt(n * pi) * s)"
        text = f"{peak} * (1 + ((x - m) / s)**2 / n)**(-(n + 1) / 2)"
        return Density(text, "(-inf, inf)", {"m": "(-inf, inf)", "s": "(0, inf)"}, {"n": self.df})

    def standard_log_density(self, z: Floats) -> Floats:
        return self._log_peak - (self.df + 1) / 2 * np.log1p(z * z / self.df)

    def standard_log_survival(self, z: Floats) -> Floats:
        """The density times Mills' ratio, from a table. SciPy's function is six times slower."""
        place = np.log1p(np.abs(z) / self._core) * _CELLS_PER_UNIT
        inside = np.fmin(place, _CELLS - 1e-9)
        cell = np.asarray(inside).astype(np.intp)
        v, log_ratio = 2 * (inside - cell) - 1, np.zeros(cell.shape)
        for coefficients in self._log_mills_ratio[::-1]:
            log_ratio *= v
            log_ratio += coefficients.take(cell)
        # Beyond the table, the ratio is proportional to z.
        log_tail = log_ratio + np.fmin(place - inside, 1e4) / _CELLS_PER_UNIT
        log_tail += self.standard_log_density(z)
        return np.where(z > 0, log_tail, np.log1p(-np.exp(log_tail)))

    @cached_property
    def _log_mills_ratio(self) -> Array:
        """log(survival / density), as the coefficients of a polynomial on each cell.

        The cells are equal in log(1 + z / core), and on each the variable runs from −1 to 1.
        """
        places = np.arange(_CELLS)[:, None] + (chebyshev.nodes(_TERMS) + 1) / 2
        z = self._core * np.expm1(places / _CELLS_PER_UNIT)
        logs = self.standard.logsf(z) - self.standard_log_density(z)
        return (logs @ chebyshev.to_coefficients(_TERMS) @ chebyshev.to_powers(_TERMS)).T.copy()

    def peaks(self, data: Rows) -> dict[str, Block]:
        return {"location": self.typical(data)}
