"""The kernel of a linear regression's coefficients and variance."""

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    INTERCEPT,
    Distribution,
    Gram,
    Multivariate,
    NormalInverseGamma,
    VectorNormalInverseGamma,
)
from raiffa.errors import InputError
from raiffa.kernels.base import Pivot, share
from raiffa.kernels.gamma import InverseGammaKernel, log_gamma_integral
from raiffa.kernels.gaussian import studentised
from raiffa.kernels.multivariate import MomentKernel
from raiffa.numerics import linalg
from raiffa.numerics.elementwise import quiet

# A rounding error of 1e-14 may be amplified by this much, and still leave six digits.
MOST_AMPLIFICATION = 1e8
# Once a predictor's mean is this many standard deviations from 0, the columns need pivoting.
_FAR = 30.0


class RegressionKernel(MomentKernel[VectorNormalInverseGamma]):
    """variance^(−n/2) exp(−|y − X θ|² / (2 variance)), from the moments of the predictors and y.

    X'X is never factored. The rows √n (1, mean) and (0, a Cholesky factor of the scatter) have the
    same cross-products as (X, y), and keep the predictors' spread apart from their distance from
    zero. A prior adds more rows, and the update solves least squares on them all by QR.
    """

    __slots__ = ("names",)
    family = VectorNormalInverseGamma

    def __init__(self, n: Floats, mean: Array, scatter: Array, names: tuple[str, ...]) -> None:
        super().__init__(n, mean, scatter)
        self.names = names

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def intercepts(self) -> int:
        """1 with an intercept, and 0 without."""
        return int(self.names[0] == INTERCEPT)

    def conjugate(self, prior: object) -> VectorNormalInverseGamma | None:
        if type(prior) is NormalInverseGamma:
            raise InputError(
                "the prior needs a vector mean and a matrix strength: "
                + self._expected_coordinates()
            )
        return super().conjugate(prior)

    def maximum(self) -> tuple[Floats, ...]:
        """Least squares, or NaN for a group where it is not unique. Without groups, that raises."""
        found = self.update(power_law(self.size, -self.size / 2))
        mean, strength, _, scale, _ = found.parts
        is_unique = strength.is_definite & ~np.isnan(scale)
        if not (self.n.ndim or is_unique) and found.faults():
            found.require_proper()
        estimates = (*np.moveaxis(mean, -1, 0), 2 * scale / self.n)
        return tuple(np.where(is_unique, estimates, np.nan))

    def flat(self) -> VectorNormalInverseGamma:
        return power_law(self.size, -self.size / 2 - 1)

    @quiet
    def update(self, prior: VectorNormalInverseGamma) -> VectorNormalInverseGamma:
        """By least squares on the rows of prior and data. An ill-conditioned group gets NaN."""
        centre, strength, shape, prior_scale, _ = prior.parts
        joint = self._least_squares(prior)
        root, scale = joint[..., :-1, :-1], prior_scale + joint[..., -1, -1] ** 2 / 2
        mean = linalg.solve_transposed(root, joint[..., -1, :-1])
        strength = Gram(strength.matrix + self._products(), root)
        if not self._is_triangular(prior):
            pivoted = self._with_column_pivoting(prior, mean)
            mean = np.where(np.expand_dims(strength.is_definite, -1), pivoted, mean)
        inaccurate = strength.is_definite & self._is_ill_conditioned(root, scale)
        mean = np.where(self.n[..., None] > 0, mean, centre)
        return VectorNormalInverseGamma.unchecked(
            mean=np.where(np.expand_dims(inaccurate, -1), np.nan, mean),
            strength=strength,
            shape=shape + self.n / 2,
            scale=np.where(inaccurate, np.nan, np.where(self.n > 0, scale, prior_scale)),
            names=self.names,
        )

    def log_evidence(self, prior: VectorNormalInverseGamma) -> Floats:
        _, strength, shape, scale, _ = prior.parts
        self.update(prior).require_proper()
        joint = self._least_squares(prior)
        root, residual_squares = joint[..., :-1, :-1], joint[..., -1, -1] ** 2
        of_variance = log_gamma_integral(self.n / 2, residual_squares / 2, shape, scale)
        log_ratio = linalg.log_determinant(root) - linalg.log_determinant(strength.root)
        return of_variance - log_ratio / 2

    def pivots(self, prior: Distribution, inverse_sampling: Flags) -> list[Pivot]:
        """The t and χ² pivots of least squares. If it is not unique, they show no conflict."""
        assert isinstance(prior, VectorNormalInverseGamma)
        found = self.update(power_law(self.size, -self.size / 2))
        estimates, strength, shape, scale, _ = found.parts
        mean, variance = prior.marginal("mean"), prior.marginal("variance")
        assert isinstance(mean, Multivariate)
        leverages = (
            np.where(strength.is_definite, linalg.squared_length(strength.root, unit), np.inf)
            for unit in np.eye(self.size)
        )
        of_coefficients = [
            studentised(estimates[..., j], leverage, mean.marginal(j), variance)
            for j, leverage in enumerate(leverages)
        ]
        residuals = InverseGammaKernel(shape, scale * strength.is_definite)
        return of_coefficients + residuals.pivots(variance, inverse_sampling)

    def g_prior(self, g: Floats) -> VectorNormalInverseGamma:
        """Slopes ~ Normal(0, g × variance × (X'X)⁻¹), and 1/variance for the rest.

        With an intercept, the X here is centred.
        """
        flat = power_law(self.size, -self.intercepts / 2)
        root = self._least_squares(flat)[..., :-1, :-1].copy()
        root[..., : self.intercepts] = 0.0
        strength = Gram(linalg.gram(root), root).times(share(np.sign(g), g))
        return VectorNormalInverseGamma.unchecked(**{**flat.params, "strength": strength})

    def _expected_coordinates(self) -> str:
        return f"the coefficients are {list(self.names)}, in that order"

    def _products(self) -> Array:
        """X'X"""
        means = self._with_ones(self.mean[..., :-1])
        products: Array = self.n[..., None, None] * linalg.outer(means)
        products[..., self.intercepts :, self.intercepts :] += self.scatter[..., :-1, :-1]
        return products

    def _least_squares(self, prior: VectorNormalInverseGamma) -> Array:
        """The Cholesky factor of the cross-products of (X, y), the prior's rows included."""
        if self._is_triangular(prior):
            return self._data_rows(prior).mT
        root = linalg.triangular(self._all_rows(prior))
        return self._zero_rounding_error(root, self._has_prior(prior))

    def _is_triangular(self, prior: VectorNormalInverseGamma) -> bool:
        """Whether the data's rows are already that factor, as under a flat prior."""
        _, strength, *_ = prior.parts
        return bool(self.intercepts and not prior.batch_shape and not strength.root.any())

    def _data_rows(self, prior: VectorNormalInverseGamma) -> Array:
        """The few rows that have the cross-products of (X, y): one of means, then the spread."""
        within = self._scatter_root(self._has_prior(prior))
        first = np.sqrt(self.n)[..., None] * self._with_ones(self.mean)
        return linalg.stacked(first[..., None, :], self._with_ones(within, 0.0))

    def _all_rows(self, prior: VectorNormalInverseGamma) -> Array:
        """The prior as rows whose cross-products are its strength, and then the data's rows."""
        centre, strength, *_ = prior.parts
        targets = np.vecmat(centre, strength.root)[..., None]
        prior_rows = linalg.stacked(strength.root.mT, targets, axis=-1)
        return linalg.stacked(prior_rows, self._data_rows(prior))

    def _has_prior(self, prior: VectorNormalInverseGamma) -> Array:
        """For each predictor and then y, whether the prior has a row that bears on it."""
        _, strength, _, scale, _ = prior.parts
        constrained = linalg.diagonal(strength.root)[..., self.intercepts :, None] > 0
        return linalg.stacked(constrained, np.asarray(scale > 0)[..., None, None])[..., 0]

    def _with_ones(self, columns: Array, one: float = 1.0) -> Array:
        """The columns, after one for the intercept if the model has it."""
        return np.insert(columns, [0] * self.intercepts, one, axis=-1)

    def _with_column_pivoting(self, prior: VectorNormalInverseGamma, mean: Array) -> Array:
        """The coefficients again, if predictors lie so far from zero that their order matters.

        The row of means is then far larger than the others. Its largest entries must be eliminated
        first, or their rounding errors swamp the other rows.
        """
        _, strength, *_ = prior.parts
        spread = linalg.diagonal(self.scatter)[..., :-1]
        spread = spread + linalg.diagonal(strength.matrix)[..., self.intercepts :]
        distance = np.asarray(share(self.n[..., None] * self.mean[..., :-1] ** 2, spread))
        if not (distance > _FAR**2).any():
            return mean
        rows, order = self._all_rows(prior), np.argsort(-self._with_ones(distance, np.inf))
        mean = _solve_in_order(rows, order)
        if self.intercepts:
            # A prior can keep the intercept far smaller than the terms of ȳ − slopes · x̄, so it is
            # also found directly. It moves only within their rounding, to stay consistent.
            direct = _solve_in_order(rows, np.roll(order, -1, axis=-1))[..., 0]
            slack = linalg.NOISE / 4 * np.vecdot(abs(mean[..., 1:]), abs(self.mean[..., :-1]))
            mean[..., 0] = np.clip(direct, mean[..., 0] - slack, mean[..., 0] + slack)
        return mean

    def _is_ill_conditioned(self, root: Array, scale: Floats) -> Array:
        """Whether κ / (1 − R²) is too large, κ being the condition number of the correlations.

        Both factors compare the scatter, which carries the rounding errors, with the posterior. So
        a prior that constrains a nearly collinear direction lowers them.
        """
        spread = np.sqrt(linalg.diagonal(self.scatter))
        # This is 1 / (1 − R²): the scatter of y over the residual sum of squares.
        fit_factor = np.maximum(share(spread[..., -1] ** 2 * (scale > 0), 2 * scale), 1.0)
        spread = spread[..., :-1]
        if not spread.shape[-1]:
            return np.zeros(root.shape[:-2], dtype=bool)
        inverse_root = linalg.solve_rows(
            root, spread[..., None] * np.eye(self.size)[self.intercepts :]
        )
        # Traces bound both eigenvalues, and accept most groups at little cost.
        traces = spread.shape[-1] * np.maximum(
            (inverse_root * inverse_root).sum(axis=(-2, -1)), 1.0
        )
        exceeds = np.asarray(traces * fit_factor > MOST_AMPLIFICATION)
        if exceeds.any():
            correlations = share(self.scatter[..., :-1, :-1], linalg.outer(spread))
            pair = np.broadcast_arrays(correlations, linalg.gram(inverse_root))
            largest = np.linalg.eigvalsh(np.nan_to_num([each[exceeds] for each in pair]))[..., -1]
            condition = np.maximum(largest, 1.0).prod(axis=0)
            exceeds[exceeds] = (
                condition * np.broadcast_to(fit_factor, exceeds.shape)[exceeds] > MOST_AMPLIFICATION
            )
        return exceeds


def power_law(size: int, shape: float) -> VectorNormalInverseGamma:
    """The improper prior that is flat in the coefficients, and a power of the variance."""
    zeros = np.zeros((size, size))
    strength = Gram(zeros, zeros)
    return VectorNormalInverseGamma.unchecked(
        mean=zeros[0], strength=strength, shape=shape, scale=0.0
    )


def _solve_in_order(rows: Array, order: Array) -> Array:
    """Least squares on the rows (X, y), with the columns of X eliminated in the given order."""
    order = np.broadcast_to(order, rows.shape[:-2] + order.shape[-1:])
    moved = np.take_along_axis(rows[..., :-1], order[..., None, :], axis=-1)
    joint = linalg.triangular(linalg.stacked(moved, rows[..., -1:], axis=-1))
    solution = linalg.solve_transposed(joint[..., :-1, :-1], joint[..., -1, :-1])
    return np.take_along_axis(solution, np.argsort(order), axis=-1)
