"""The design matrix of a regression across the groups of each pool."""

import numpy as np

from raiffa._typing import Array
from raiffa.inference.hierarchy.pools import Groups, PoolData
from raiffa.numerics.linalg import outer

COLLINEAR = "the predictors are constant or collinear, or outnumber the groups that have data"

# The least eigenvalue of a Gram matrix with a unit diagonal, below which it counts as singular.
_SINGULAR = 1e-11


class Design:
    """An intercept, and predictors that are scaled and perhaps centred within each pool.

    The coefficients of these columns are well conditioned, wherever the predictors lie. Those that
    users see are linear functions of them, which `coefficient` gives.
    """

    def __init__(self, data: PoolData[Groups], *, centred: bool = True) -> None:
        x, layout = data.predictors, data.layout
        count = np.maximum(layout.sizes, 1)[:, None]
        least, most = layout.min(x), layout.max(x)
        self._centre = np.where(least == most, least, layout.sum(x) / count) * centred
        scale = np.sqrt(layout.sum((x - self._centre[layout.rows]) ** 2) / count)
        self.scale: Array = np.c_[np.ones(data.size), np.where(scale > 0, scale, 1.0)]
        self.matrix = self.rows(x, layout.rows)
        self._gram = layout.sum(data.copies[:, None, None] * outer(self.matrix))

    def rows(self, predictors: Array, pools: Array) -> Array:
        """The row of the design for each vector of predictors, which broadcast with `pools`."""
        scaled = (predictors - self._centre[pools]) / self.scale[pools, 1:]
        return np.concatenate([np.ones((*scaled.shape[:-1], 1)), scaled], axis=-1)

    def coefficient(self, which: int, pools: Array) -> Array:
        """The row whose fitted value is a user's coefficient. The intercept is number 0."""
        if which == 0:
            return self.rows(np.zeros(self._centre.shape[1]), pools)
        return np.asarray(np.eye(self.scale.shape[1])[which] / self.scale[pools])

    def inverse_gram(self, columns: Array) -> Array:
        """(XᵀX)⁻¹ for the numbered columns, in each pool: NaN where they are collinear."""
        gram = self._gram[:, columns[:, None], columns]
        units = outer(np.sqrt(np.maximum(gram.diagonal(axis1=1, axis2=2), 1e-300)))
        is_regular = np.linalg.eigvalsh(gram / units).min(axis=1, initial=1.0) > _SINGULAR
        inverse = np.full(gram.shape, np.nan)
        inverse[is_regular] = np.linalg.inv(gram[is_regular])
        return inverse
