"""The posterior of the variances, with the coefficients integrated out.

A group's estimate is normal about its row of the design times the coefficients, with its own
variance plus the population's. So given those variances, the coefficients have the posterior of
generalised least squares, and its normalising constant is the restricted likelihood.
"""

from math import inf
from typing import NamedTuple, Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import InverseGamma, Tail
from raiffa.inference.hierarchy.design import Design
from raiffa.inference.hierarchy.families import PopulationFamily
from raiffa.inference.hierarchy.hyperposterior import Hyperposterior
from raiffa.inference.hierarchy.hyperpriors import (
    HALF_LINE,
    SPREAD,
    Axis,
    Hyperpriors,
    PopulationForm,
    axis,
)
from raiffa.inference.hierarchy.maximum import Maximum
from raiffa.inference.hierarchy.pooling import Tally
from raiffa.inference.hierarchy.pools import distinct
from raiffa.inference.hierarchy.populations.base import LARGEST_LOG
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.linalg import outer
from raiffa.numerics.quadrature import weighted_nodes
from raiffa.numerics.ragged import Ragged

NO_VARIANCE = "no group has two rows that differ, so nothing tells the variance within them"
_EM_STEPS = 200
_STRIP = 16


class CoefficientPriors(NamedTuple):
    """Independent normal priors at [pool, column]. A flat one's sd is inf, and a fixed one's 0."""

    mean: Array
    sd: Array


class Collapsed(Hyperposterior):
    """The first axis is not the location, but the log of the variance within the groups.

    That is relative to its estimate, and is fixed at 0 if the standard errors are known. The
    population's variance is `unit` times what the second axis gives.

    Attributes:
        free, flat: the columns of the design whose coefficients are not fixed, and are flat.
        inverse_gram: (XᵀX)⁻¹ for the flat columns.
    """

    @quiet
    def __init__(
        self,
        family: PopulationFamily,
        tally: Tally,
        design: Design,
        coefficients: CoefficientPriors,
        spread: tuple[PopulationForm, Axis],
        has_prior: Array,
        unit: Array | None = None,
    ) -> None:
        self._arguments = family, tally, design, coefficients, spread, has_prior, unit
        self.family, self.data, self.within = family, tally.data, tally.within
        self.design, self.coefficients = design, coefficients
        self._log_unit = np.zeros(self.data.size) if unit is None else np.log(unit)
        variance = 1.0 if self.within is None else InverseGamma(shape=0, scale=0)
        axes = axis("variance", variance, HALF_LINE), spread[1]
        self.priors = Hyperpriors(spread[0]._replace(location="variance"), axes)
        self.flat = np.flatnonzero((coefficients.sd == inf).all(axis=0))
        self.free = np.flatnonzero((coefficients.sd > 0).all(axis=0))
        self.inverse_gram = design.inverse_gram(self.flat)
        self.is_identified: Array = ~np.isnan(self.inverse_gram).any(axis=(1, 2))
        self.rates = VarianceTails(self)
        self.is_proper = has_prior & self.is_identified & self.rates.is_proper

        # Residuals from a first fit keep their digits, however large the estimates are.
        origin = np.where(coefficients.sd > 0, 0.0, coefficients.mean)
        origin[:, 0] += self.data.centre * (coefficients.sd[:, 0] > 0)
        self._set_origin(origin)
        if len(self.free) > 1:
            pools = np.arange(self.data.size)
            first = self._least_squares(np.zeros((len(pools), 1)), np.full((1, 1), -inf), pools)[1]
            origin[:, self.free] += np.nan_to_num(first[:, 0])
            self._set_origin(origin)

    @classmethod
    def at_maximum(
        cls, family: PopulationFamily, tally: Tally, design: Design, found: Maximum
    ) -> Self:
        """The model of empirical Bayes, in which only the variance within the groups is unknown."""
        known = CoefficientPriors(found.coefficients, np.zeros(found.coefficients.shape))
        spread, unit = _fixed_spread(family), np.exp(-found.log_concentration)
        return cls(family, tally, design, known, spread, found.reasons == "", unit)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self._arguments

    def hyperparameter_tails(self, which: int, pools: Array) -> tuple[Tail, Tail]:
        return self.rates.of_hyperparameter(which, pools)

    def starts(self, along: int, other: Array | None, pools: Array) -> tuple[Array, Array]:
        if along == SPREAD or self.within is None:
            return super().starts(SPREAD, other, pools)
        sd = np.sqrt(2 / np.maximum(self.within.misfit[pools, None], 1))
        return np.zeros((len(pools), 1)), sd

    def log_density(self, location: Array, spread: Array, pools: Array) -> Array:
        within, between = self._log_variances(location, spread, pools)
        logs = self._least_squares(within, between, pools)[0]
        return np.asarray(logs + self.priors.axes[SPREAD].log_prior(spread, pools))

    @quiet
    def point(self, within: Array, spread: Array, pools: Array) -> tuple[Array, ...]:
        """All that the conditional posteriors need, at tables of x whose rows belong to `pools`.

        It is the logs of the two variances, the coefficients' means, and their covariances.
        """
        within, between = np.broadcast_arrays(*self._log_variances(within, spread, pools))
        _, shift, inverse = self._least_squares(within, between, pools)
        shape, width = within.shape, self.origin.shape[1]
        mean, covariance = np.zeros((*shape, width)), np.zeros((*shape, width, width))
        mean[..., self.free], covariance[..., self.free[:, None], self.free] = shift, inverse
        columns = mean + self.origin[pools, None], covariance.reshape(*shape, width * width)
        return within, between, *np.moveaxis(np.concatenate(columns, axis=-1), -1, 0)

    def with_coefficients(self, point: tuple[Floats, ...], scores: Array) -> tuple[Array, ...]:
        """The two log variances of a `point`, and the coefficients at some normal scores given it.

        `scores` has those of the free coefficients along a last axis.
        """
        width, table = self.origin.shape[1], np.stack(point, axis=-1)
        covariance = table[..., 2 + width :].reshape(*table.shape[:-1], width, width)
        factor = np.linalg.cholesky(covariance[..., self.free[:, None], self.free])
        table[..., 2 + self.free] += np.matvec(factor, scores)
        return tuple(np.moveaxis(table[..., : 2 + width], -1, 0))

    def weighted_sums(self, within: Array, between: Array, pools: Array) -> tuple[Array, Array]:
        """At tables of the two log variances: the log likelihood but for its exponent; and the
        weighted products of the free columns and the residuals from `origin`, on two last axes."""
        within, ratio = np.broadcast_arrays(within, np.exp(between - within))

        def terms(row: Array, at: Array) -> Array:
            gain = self._precisions[at, :, None] * ratio[row, None]
            logs = self._counts[at, None] @ np.log1p(gain)
            return np.concatenate([logs, self._products[at] @ (1 / (1 + gain))], axis=1)

        size = len(self.free) + 1
        sums = self._layout.sum_terms(pools, terms, (1 + self._products.shape[1], ratio.shape[1]))
        logs, products = -sums[:, 0] / 2, np.empty((*ratio.shape, size, size))
        first, second = np.triu_indices(size)
        scaled = (sums[:, 1:] * np.exp(-within)[:, None]).mT
        products[..., first, second] = products[..., second, first] = scaled
        if self.within is not None:
            count, misfit = self.within.n[pools, None], self.within.misfit[pools, None]
            logs -= (count * within + misfit * np.expm1(-within)) / 2
        return logs, products

    def _log_variances(self, within: Array, spread: Array, pools: Array) -> tuple[Array, Array]:
        """The logs of the variances within the groups and between them, from x on each axis."""
        within, log_concentration = self.priors.convert(within, spread)
        between = self._log_unit[pools, None] - log_concentration
        return within, np.clip(between, -LARGEST_LOG, LARGEST_LOG)

    def _set_origin(self, origin: Array) -> None:
        """Groups of one precision have one weight, so their products are summed once for all.

        Each pool's precisions are laid out in strips of equal length, padded with zeros, so that
        the sum over a strip is a matrix product.
        """
        data, matrix = self.data, self.design.matrix
        estimates, precisions = data.groups.estimate()
        residuals = estimates - np.vecdot(matrix, origin[data.layout.rows])
        products = outer(np.c_[matrix[:, self.free], residuals])
        products = products[:, *np.triu_indices(len(self.free) + 1)].T * data.copies * precisions
        layout, firsts, inverse = distinct(data.layout.rows, data.size, precisions)
        width = int(np.clip(layout.sizes.max(initial=0), 1, _STRIP))
        self._layout = strips = Ragged.of_sizes(-(-layout.sizes // width))
        slots = np.arange(len(firsts)) + (width * strips.starts - layout.starts)[layout.rows]

        def in_strips(at: Array, values: Array) -> Array:
            return np.bincount(at, values, width * strips.starts[-1]).reshape(-1, width)

        self._precisions = in_strips(slots, precisions[firsts])
        self._counts = in_strips(slots[inverse], data.copies)
        self._products = np.stack([in_strips(slots[inverse], each) for each in products], axis=1)
        self.origin = origin

    def _least_squares(
        self, within: Array, between: Array, pools: Array
    ) -> tuple[Array, Array, Array]:
        """The log likelihood; and the free coefficients' mean, less `origin`, and covariance."""
        logs, products = self.weighted_sums(within, between, pools)
        sd = self.coefficients.sd[pools, None][..., self.free]
        gap = (self.coefficients.mean - self.origin)[pools, None][..., self.free]
        gram, cross = products[..., :-1, :-1], products[..., :-1, -1]
        squares = products[..., -1, -1]
        inverse, log_determinant = _inverse(gram + np.eye(len(self.free)) / sd[..., None] ** 2)
        shift = np.einsum("...ij,...j", inverse, cross + gap / sd**2)
        misfit = squares + (shift * (np.einsum("...ij,...j", gram, shift) - 2 * cross)).sum(axis=-1)
        priors = (((shift - gap) / sd) ** 2 + 2 * np.log(np.where(sd < inf, sd, 1))).sum(axis=-1)
        return logs - (misfit + priors + log_determinant) / 2, shift, inverse


def _fixed_spread(family: PopulationFamily) -> tuple[PopulationForm, Axis]:
    """A population sd that is fixed at 1, in the `unit` of the model."""
    return family.forms[0], axis("sd", 1.0, HALF_LINE)


def _inverse(matrices: Array) -> tuple[Array, Array]:
    """The inverses of small positive definite matrices, and their log determinants.

    This is the sweep operator. Unlike LAPACK, it gives NaN for one bad matrix, and goes on.
    """
    swept, log_determinant = matrices, np.zeros(matrices.shape[:-2])
    for k in range(matrices.shape[-1]):
        pivot, column = swept[..., k, k], swept[..., k]
        scaled = column / pivot[..., None]
        swept = swept - scaled[..., :, None] * column[..., None, :]
        swept[..., k, :] = swept[..., :, k] = scaled
        swept[..., k, k] = -1 / pivot
        log_determinant += np.log(pivot)
    return -swept, log_determinant


class VarianceTails:
    """The tail indices of the two sds, which decide propriety and the moments that exist.

    With f flat coefficients, the likelihood falls as sd^−(groups − f) as the sd between groups
    grows. It falls as sd^−(rows − f) when that within them grows, alone or with the other.

    Attributes:
        between, within, both: for each pool, the posterior's index along each of those three rays.
        prior: the tail of the prior of the variance between the groups.
    """

    def __init__(self, model: Collapsed) -> None:
        self._spread, self._power = model.priors.axes[SPREAD], model.priors.form.variance_power
        small, self.prior = (
            self._spread.outer_tails[side].raised(abs(self._power))
            for side in (self._power < 0, self._power > 0)
        )
        rows = np.full(model.data.size, inf) if model.within is None else model.within.n
        self.within = rows - len(model.flat)
        self.both = 2 * self.prior.order + self.within
        self.between = 2 * self.prior.order + model.data.total(1.0) - len(model.flat)
        least = np.minimum(np.minimum(self.between, self.within), self.both)
        self.is_proper: Array = (least > 1e-12) & (small.order > 0)
        if model.within is not None:
            self.is_proper &= model.within.misfit > 0

    def of_hyperparameter(self, which: int, pools: Array) -> tuple[Tail, Tail]:
        """The tails of x on one axis."""
        if which != SPREAD:
            return Tail(), Tail(rate=np.minimum(self.within, self.both)[pools] / 2)
        tails, side = [Tail(rate=tail.order) for tail in self._spread.tails], int(self._power > 0)
        if self._spread.support[side] == self._spread.limits[side]:
            index = np.minimum(self.between, self.both)[pools]
            tails[side] = Tail(rate=index * abs(self._power) / 2)
        return tails[0], tails[1]


class VarianceProfile:
    """The `Profile` of the evidence under `Normal()`, with the within variance integrated out.

    On nodes in that variance, the EM algorithm alternates their weights with least squares.
    """

    def __init__(self, family: PopulationFamily, tally: Tally, design: Design) -> None:
        flat = CoefficientPriors(np.zeros(design.scale.shape), np.full(design.scale.shape, inf))
        has_prior = np.ones(tally.data.size, dtype=bool)
        self._model = Collapsed(family, tally, design, flat, _fixed_spread(family), has_prior)

    def __call__(
        self, log_concentration: Array, pools: Array, start: Array, gain: float
    ) -> tuple[Array, Array]:
        model, between = self._model, -log_concentration[:, None]
        shift = start - model.origin[pools]

        def misfit(products: Array, shift: Array) -> Array:
            vector = np.c_[-shift, np.ones(len(shift))]
            return np.asarray(np.einsum("ni,nkij,nj->nk", vector, products, vector))

        def log_f(within: Array, batch_index: Array) -> Array:
            at = batch_index[:, 0]
            logs, products = model.weighted_sums(within, between[at], pools[at])
            return np.asarray(logs - misfit(products, shift[at]) / 2)

        while True:
            grid = weighted_nodes(log_f, *model.starts(0, None, pools), tolerance=1e-8, depth=30.0)
            products = model.weighted_sums(grid.points[0], between, pools)[1]
            base, weights = grid.log_weights + misfit(products, shift) / 2, np.exp(grid.log_weights)
            log_total = np.zeros(len(pools))
            for _ in range(_EM_STEPS):
                mean = np.einsum("nk,nkij->nij", weights, products)
                shift = np.matvec(_inverse(mean[:, :-1, :-1])[0], mean[:, :-1, -1])
                logs = base - misfit(products, shift) / 2
                last, log_total = log_total, np.logaddexp.reduce(logs, axis=1)
                weights = np.exp(logs - log_total[:, None])
                if not (log_total - last > 1e-6 * gain).any():
                    break
            # The nodes still serve, unless the coefficients have moved far.
            if not (log_total > 0.5).any():
                return grid.log_total + log_total, shift + model.origin[pools]
