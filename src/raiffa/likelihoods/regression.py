"""Linear regression."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from raiffa._typing import Array
from raiffa.distributions import (
    INTERCEPT,
    Distribution,
    Joint,
    StudentT,
    VectorNormalInverseGamma,
    broadcast_shape,
)
from raiffa.errors import InputError, unknown
from raiffa.kernels.regression import RegressionKernel, power_law
from raiffa.likelihoods.base import Likelihood
from raiffa.likelihoods.columns import GaussianColumns
from raiffa.likelihoods.grid import RowModel
from raiffa.likelihoods.normal import Normal
from raiffa.likelihoods.parameters import VARIANCE_SCALES
from raiffa.likelihoods.predictors import WithPredictors
from raiffa.numerics.special import LOG_ROOT_TWO_PI
from raiffa.sufficient import Centred, Row, Statistic, Statistics
from raiffa.sufficient.terms import Term


class Regression(GaussianColumns):
    """Normal values whose mean is linear in their `predictors`, and whose variance is unknown.

    The parameters are "intercept", one for each predictor, and "variance". The predictors take
    the `names` of their columns, or else x0, x1, ... A prior is a `NormalInverseGamma` with the
    intercept first, or `Zellner`. The reference prior gives least squares and its t intervals.

    >>> fit = rf.fit(lk.Regression(), [1, 3, 4, 8], predictors={"dose": [0, 1, 2, 3]})
    >>> print(f"{fit.marginal('dose').median():.1f}, {fit.predictive(predictors=4).median():.1f}")
    2.2, 9.5
    """

    companions = ("predictors",)
    vector_role = "predictors"
    is_continuous = True

    def __init__(self, intercept: bool = True, *, names: Sequence[Hashable] | None = None) -> None:
        if intercept not in (True, False):
            raise InputError(f"intercept must be True or False, not {intercept!r}")
        self.known, self._leading = {} if intercept else {"intercept": False}, int(intercept)
        self.predictors = labels = self._take_names(names)
        for label in {INTERCEPT, "variance"}.intersection(labels):
            raise InputError(f"the predictor {label!r} is named like a parameter: rename it")
        self.parameters = (*[INTERCEPT] * self._leading, *labels, "variance")
        if names is not None:
            if not (size := len(self.parameters) - 1):
                raise InputError("a regression with no intercept needs a predictor")
            self.reference_prior = power_law(size, -size / 2)

    def with_companions(self, roles: Collection[str]) -> Likelihood:
        if "standard_error" in roles:
            # Weights are frequencies, so 1 / standard_error² would invent rows.
            raise InputError(
                f"{self!r} takes no standard_error. For a meta-regression, fit lk.Estimate() "
                "with by= the study, and prior=rf.Hierarchy(rf.Normal, predictors=[...])"
            )
        return super().with_companions(roles)

    def row_form(self) -> RowModel:
        """Tobit regression, if the rows are censored."""
        return WithPredictors(Normal(), intercept=bool(self._leading), names=self.names)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return {"x": Centred(*(row.predictors if self.names else ()), row.x)}

    def log_base(self, row: Row) -> Term:
        return -LOG_ROOT_TWO_PI

    def kernel(self, statistics: Statistics) -> RegressionKernel:
        x = statistics["x"]
        return RegressionKernel(x.weight, x.vector(), x.matrix(), self.parameters[:-1])

    def marginal(self, posterior: Distribution, name: str) -> Distribution:
        """A parameter, another scale of the variance, or "coefficients" for all of them at once."""
        keys: dict[str, str | int] = {"coefficients": 0}
        keys |= {key: key for key in (*self.parameters, *VARIANCE_SCALES)}
        if name not in keys:
            raise InputError(unknown("parameter", name, keys))
        assert isinstance(posterior, Joint)
        return posterior.marginal(keys[name])

    def predictive(
        self, posterior: VectorNormalInverseGamma, /, predictors: Array | tuple[()] = ()
    ) -> StudentT:
        """`predictors` has one entry for each, along its first axis."""
        if len(predictors) != len(self.names or ()):
            raise InputError(f"the predictive of {self!r} needs predictors=")
        weights = np.moveaxis(np.insert(predictors, [0] * self._leading, 1.0, axis=0), 0, -1)
        broadcast_shape("the predictors and the groups", weights.shape[:-1], posterior.batch_shape)
        return posterior.combination(weights, noise=1.0)
