"""The natural conjugate of two positive parameters, which is its kernel integrated on a grid."""

from functools import lru_cache
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Flat, Scalar
from raiffa.errors import ImproperError
from raiffa.inference.faults import Faults
from raiffa.inference.grid.density.model import ModelDensity
from raiffa.inference.grid.posterior import ModelIntegrals, OnGrid
from raiffa.inference.grid.predictive import predictive
from raiffa.kernels.natural import Natural, PairKernel
from raiffa.likelihoods.grid import GridModel
from raiffa.numerics.elementwise import quiet


class NaturalPair(Natural, OnGrid):
    """The joint distribution proportional to a `PairKernel`. It is normalised on first use."""

    __slots__ = ()

    @property
    def kernel(self) -> PairKernel:
        kernel = super().kernel
        assert isinstance(kernel, PairKernel)
        return kernel

    @property
    def integrals(self) -> ModelIntegrals:
        return _integrals(self.flattened()[self._distinct()[0]])

    @property
    def members(self) -> Array:
        return self._distinct()[1].reshape(self.batch_shape)

    def _distinct(self) -> tuple[Array, Array]:
        """The flat positions of members that differ, and the place of each member among those.

        Only they are integrated. A mixture, for one, repeats a member for each draw from it.
        """
        totals = np.stack([field.ravel() for field in self.kernel.fields], axis=1)
        _, firsts, places = np.unique(totals, axis=0, return_index=True, return_inverse=True)
        return firsts, places

    @property
    def log_total(self) -> Floats:
        if np.any(self._proper()):
            first = self.of_formula(self.integrals.parameter(self._likelihood.parameters[0]))
            first[np.asarray(self.is_proper)].require_proper()
        return np.where(self._proper(), self.integrals.log_total[self.members], inf)[()]

    def predictive(self) -> Scalar:
        """The distribution of one more row."""
        return predictive(self.integrals, self.members, {})

    @quiet
    def _own_faults(self) -> Faults:
        is_improper = np.logical_not(self.kernel.is_integrable())
        message = f"this natural conjugate is improper, so it has no probabilities: {self._remedy}"
        return Faults(0.0, ()).adding(is_improper, ImproperError, message)


@lru_cache(maxsize=8)
@quiet
def _integrals(flat: NaturalPair) -> ModelIntegrals:
    """The last few are kept: a posterior and its evidence each make a copy, as a mixture's do."""
    model, priors = flat.kernel.model, dict.fromkeys(flat.kernel.model.parameters, Flat())
    assert isinstance(model, GridModel)
    density = ModelDensity(model, flat.kernel, flat.batch_shape[0], priors)
    return ModelIntegrals(density, priors, flat, flat._own_faults())
