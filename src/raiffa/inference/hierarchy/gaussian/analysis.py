"""The analysis of normal means whose coefficients are integrated out in closed form."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import (
    INTERCEPT,
    Continuous,
    Distribution,
    Draws,
    Generator,
    Nodes,
    Normal,
    Pair,
    PointMass,
    Scalar,
    Shape,
)
from raiffa.errors import ImproperError
from raiffa.inference.dispatch import Problem
from raiffa.inference.hierarchy.design import COLLINEAR
from raiffa.inference.hierarchy.gaussian.collapsed import NO_VARIANCE, Collapsed
from raiffa.inference.hierarchy.gaussian.mixtures import MeanAndVariance, NormalMixture
from raiffa.inference.hierarchy.gaussian.nodes import NormalPairs, Quantity, VarianceNodes
from raiffa.inference.hierarchy.hyperpriors import SPREAD
from raiffa.inference.hierarchy.pooling import FamilyPrior, FromPopulation, Tally
from raiffa.inference.hierarchy.populations.tilted_normal import normal_update
from raiffa.inference.hierarchy.posteriors.hyperparameter import HyperparameterPosterior
from raiffa.kernels.base import Estimate
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Pools

# The order of a meta-regression's groups changes abruptly with its slopes. So this is the error in
# the probabilities of its ranks, and of a comparison too where several slopes defeat a grid.
ERROR_WITH_SLOPES = 0.002
_FIRST_SCATTERED = 256


class Gaussian(FromPopulation):
    """Each pool's `Collapsed` hyperposterior, and the distributions that follow from it."""

    def __init__(
        self, stated: FamilyPrior, problem: Problem, pools: Pools, tally: Tally, model: Collapsed
    ) -> None:
        super().__init__(stated, pools, tally)
        self.likelihood, self.kernel, self.prior = problem.likelihood, problem.kernel, stated
        self._model, self._nodes = model, VarianceNodes(model)
        if self.predictors:
            self.obstacles[~model.is_identified] = COLLINEAR
        if model.within is not None:
            self.obstacles[model.within.misfit == 0] = NO_VARIANCE
        estimate, precision = (
            np.append(x, 0.0)[tally.positions] for x in tally.data.groups.estimate()
        )
        self._groups = Quantity(
            1.0, estimate, precision, 0.0, self._row(tally.predictors, pools.codes)
        )
        self._means = means = NormalMixture.of(self._nodes, pools.codes, self._groups)
        posterior: Distribution = self.kernel.to_parameter(means) if model.within is None else means
        if model.within is not None:
            variances = HyperparameterPosterior.of(model, 0, np.arange(pools.size))
            posterior = MeanAndVariance(means, (variances * model.within.estimate)[pools.codes])
        self.posterior = posterior.pooled(self.shared(pools.codes))

    def _row(self, predictors: Array, pools: Array) -> tuple[Array, ...]:
        """The row of the design matrix for these predictors, as one array for each column."""
        return tuple(np.moveaxis(self._model.design.rows(predictors, pools), -1, 0))

    def _mixture(self, is_group: float, row: tuple[Array, ...], pools: Array) -> Continuous:
        """The posterior of `row` times the coefficients, plus a new deviation if `is_group`."""
        quantity = Quantity(is_group, 0.0, 0.0, 0.0, row)
        return NormalMixture.of(self._nodes, pools, quantity).pooled(self.shared(pools))

    def new_groups(self, predictors: Array, pools: Array) -> Scalar:
        mean = self._mixture(1.0, self._row(predictors, pools), pools)
        return self.kernel.to_parameter(mean) if self._model.within is None else mean

    @cached_property
    def hyperparameters(self) -> Mapping[str, Scalar]:
        model, pools = self._model, self.each_pool
        names = [INTERCEPT, *self.predictors] if self.predictors else ["mean"]
        rows = {
            names[which]: model.design.coefficient(which, pools) for which in model.free.tolist()
        }
        found = {name: self._mixture(0.0, tuple(row.T), pools) for name, row in rows.items()}
        if model.priors.axes[SPREAD].is_free:
            spread = HyperparameterPosterior.of(model, SPREAD, pools)
            found[model.priors.form.spread] = spread.pooled(self.shared(pools))
        return found

    def log_evidence(self, log_base: Floats) -> Floats:
        model = self._model
        if model.flat.size or model.within is not None or not model.priors.axes[SPREAD].is_proper:
            raise ImproperError(
                f"there is no evidence under the improper prior {self.prior!r}: it needs known "
                "standard errors, and a proper hyperprior for each coefficient and for the spread"
            )
        self._mixture(1.0, (np.ones(()),), self.each_pool).require_proper()
        totals = model.log_integral(np.arange(self.pools.size)).reshape(self.each_pool.shape)
        log_constant = model.family.groups.log_constant(self.kernel.in_conjugate_variable())
        return totals + self.pools.total(log_base + log_constant)

    def predictive(self, **companions: Floats) -> Distribution:
        """A new observation of each group. Under `Normal()`, it too is a mixture of normals."""
        posterior, within = self.posterior, self._model.within
        if not isinstance(posterior, MeanAndVariance) or within is None:
            assert isinstance(posterior, Continuous)
            return self.likelihood.averaged(posterior, **companions)
        pools = self.pools.codes
        quantity = posterior.means.quantity._replace(noise=within.estimate[pools])
        return NormalMixture.of(self._nodes, pools, quantity).pooled(posterior.pool)

    def maximum(self) -> Estimate:
        if (within := self._model.within) is None:
            return self.kernel.maximum()
        means = np.where(self._groups.precision > 0, self._groups.estimate, np.nan)
        return means, (within.estimate * within.misfit / within.n)[self.pools.codes]

    def nodes(self, pools: Array, level: int, *, near_zero: bool = False) -> Nodes:
        if self._nodes.is_too_sharp:
            return self.scattered(pools, _FIRST_SCATTERED << level)
        return self._nodes.with_coefficients(pools, level)

    @property
    def tolerance(self) -> float:
        return ERROR_WITH_SLOPES if self._nodes.is_too_sharp else super().tolerance

    def remarks_on_comparisons(self) -> Iterator[tuple[Flags, str]]:
        yield from super().remarks_on_comparisons()
        yield self._nodes.is_too_sharp, f"probabilities are within {ERROR_WITH_SLOPES}"

    @property
    def has_unknown_slopes(self) -> bool:
        """Whether any coefficient but the intercept, whose column is 0, is learned."""
        return bool(self._model.free.any())

    def scattered(self, pools: Array, count: int) -> Nodes:
        """`count` quasi-random points of equal weight, which stand in for each pool's `nodes`."""
        return self._nodes.scattered(pools, count)

    @quiet
    def pairs(self, arms: Array, baselines: Array, level: int) -> tuple[Nodes, NormalPairs]:
        """Nodes in the variances for each pair of groups in one pool, and the pair at each node."""
        pools, rows = np.unique(self.pools.codes[arms], return_inverse=True)
        nodes = self._nodes.for_pairs(pools, level).take(rows)
        arm, baseline = (
            self._means[each[nodes.layout.rows]].quantity for each in (arms, baselines)
        )
        return nodes, NormalPairs.given(nodes.points, arm, baseline)

    @quiet
    def given(self, point: tuple[Array, ...], groups: Array) -> Distribution:
        means = self._given(point, groups)
        if (within := self._model.within) is None:
            return self.kernel.to_parameter(means)
        variance = np.exp(point[0]) * within.estimate[self.pools.codes[groups]]
        return Pair(means, PointMass(variance), names=self.likelihood.parameters)

    def _given(self, point: tuple[Array, ...], groups: Array) -> Normal:
        """The groups' normal posteriors, given the two log variances and the coefficients."""
        (within, between, *coefficients), own = point, self._groups
        fitted = np.asarray(
            sum(np.take(x, groups) * c for x, c in zip(own.row, coefficients, strict=True))
        )
        estimate, precision = (np.asarray(x)[groups] for x in (own.estimate, own.precision))
        mean, sd = normal_update(fitted, np.exp(between / 2), estimate, precision / np.exp(within))
        return Normal.unchecked(mean=mean, sd=sd)

    @quiet
    def sample(self, size: Shape, rng: Generator) -> Draws:
        """Each draw takes variances for each pool, then its coefficients, and then its groups."""
        posterior, codes, model = self.posterior, self.pools.codes, self._model
        if not posterior.batch_shape:
            return posterior.sample(size, rng=rng)
        posterior.require_proper()
        firsts, shape = np.unique(codes, return_index=True)[1], (*size, self.pools.size)
        point: tuple[Floats, ...]
        if isinstance(posterior, MeanAndVariance):
            variance, point = posterior[firsts].draw_variances(rng.random(shape))
        else:
            variance, point = None, self._means[firsts].mixing.draw(shape, rng)
        drawn = model.with_coefficients(point, rng.standard_normal((*shape, len(model.free))))
        means = self._given(tuple(x[..., codes] for x in drawn), np.arange(codes.size))
        if variance is None:
            return self.kernel.to_parameter(means).sample(rng=rng)
        return {"mean": means.sample(rng=rng), "variance": np.asarray(variance)[..., codes]}
