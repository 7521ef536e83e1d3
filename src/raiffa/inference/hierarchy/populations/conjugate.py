"""Beta populations of probabilities, and gamma populations of rates.

Their log evidence is a sum of terms that each hold one statistic of the group. Each such term is
summed over a pool by a `SmoothSum`, so the likelihood of a million groups costs no more than that
of a hundred.
"""

from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln

from raiffa._typing import Array, Floats
from raiffa.distributions import Beta, Continuous, Gamma
from raiffa.inference.hierarchy.groups import BinomialGroups, PoissonGroups
from raiffa.inference.hierarchy.pools import Groups, PoolData, SmoothSum
from raiffa.inference.hierarchy.populations.base import LogLikelihood, Population
from raiffa.numerics import counts
from raiffa.numerics.elementwise import branch, patch
from raiffa.numerics.special import log_beta

# The separate terms cancel, and lose digits, only if a group's count and the population's
# concentration are both above these.
_LARGE_COUNT, _LARGE_CONCENTRATION = 1e5, 1e4
_STIRLING_FROM = 100  # From this shape, two terms of Stirling's series are right to 1e-13.


class _Conjugate(Population[Groups]):
    """A population whose evidence is a closed form in gamma functions."""

    location_scale = 1.0

    @staticmethod
    def _count(groups: Groups) -> Array:
        """The count whose size decides whether `_by_terms` may lose digits."""
        raise NotImplementedError

    @classmethod
    def _by_terms(cls, data: PoolData[Groups]) -> LogLikelihood:
        """The log likelihood as a sum of one `SmoothSum` for each statistic, which is quick."""
        raise NotImplementedError

    @classmethod
    def _by_groups(cls, data: PoolData[Groups]) -> LogLikelihood:
        """The log likelihood as a sum of each group's log probability, which never cancels."""
        return super().log_likelihood(data)

    @classmethod
    def log_likelihood(cls, data: PoolData[Groups]) -> LogLikelihood:
        is_large = cls._count(data.groups) > _LARGE_COUNT
        if not is_large.any():
            return cls._by_terms(data)
        small, large = cls._by_terms(data.where(~is_large)), data.where(is_large)
        by_terms, by_groups = cls._by_terms(large), cls._by_groups(large)

        def total(location: Array, log_concentration: Array, pools: Array) -> Array:
            logs = by_terms(location, log_concentration, pools)
            rows = np.flatnonzero(log_concentration.max(axis=1) > np.log(_LARGE_CONCENTRATION))
            logs[rows] = by_groups(location[rows], log_concentration[rows], pools[rows])
            return np.asarray(logs + small(location, log_concentration, pools))

        return total


class BetaPopulation(_Conjugate[BinomialGroups]):
    """The location is the logit of the mean, and the concentration is alpha + beta."""

    @cached_property
    def _shapes(self) -> tuple[Array, Array]:
        log_strength = self.clipped_log_concentration
        alpha, beta = (
            np.exp(np.maximum(log_strength + _log_expit(sign * self.location), -690.0))
            for sign in (1, -1)
        )
        return alpha, beta

    def _shapes_given(self, groups: BinomialGroups | None) -> tuple[Array, Array]:
        alpha, beta = self._shapes
        return (
            self._shapes if groups is None else (alpha + groups.successes, beta + groups.failures)
        )

    def distribution(self) -> Continuous:
        return self.posterior(None)

    def posterior(self, groups: BinomialGroups | None) -> Continuous:
        alpha, beta = self._shapes_given(groups)
        return Beta.unchecked(alpha=alpha, beta=beta).logit()

    def laplace(self, groups: BinomialGroups | None = None) -> tuple[Array, Array]:
        alpha, beta = self._shapes_given(groups)
        return np.log(alpha) - np.log(beta), np.sqrt(1 / alpha + 1 / beta)

    def log_evidence(self, groups: BinomialGroups) -> Array:
        """The beta-binomial log probability of each group's counts."""
        if (
            groups.batch_shape[1:] == (1,)
            and self.location.ndim == 1
            and groups.trials.max() <= _LARGE_COUNT
        ):
            # Many groups meet one row of populations, and their counts repeat.
            alpha, beta = self._shapes
            terms = (
                (alpha, groups.successes),
                (beta, groups.failures),
                (alpha + beta, groups.trials),
            )
            first, second, both = (_table_of_log_multisets(*term) for term in terms)
            return np.asarray(first + second - both)
        arguments = np.broadcast_arrays(groups.successes, groups.trials, *self._shapes)
        return np.asarray(counts.beta_binomial_logpmf(*arguments))

    @staticmethod
    def _count(groups: BinomialGroups) -> Array:
        return groups.trials

    @classmethod
    def _by_terms(cls, data: PoolData[BinomialGroups]) -> LogLikelihood:
        successes, failures, trials = (
            SmoothSum(data.layout, values, data.copies)
            for values in (data.groups.successes, data.groups.failures, data.groups.trials)
        )

        def total(location: Array, log_concentration: Array, pools: Array) -> Array:
            population = cls(location, log_concentration)
            (alpha, beta), strength = (
                population._shapes,
                np.exp(population.clipped_log_concentration),
            )
            both = successes(_log_multiset, alpha, pools) + failures(_log_multiset, beta, pools)
            return np.asarray(both - trials(_log_multiset, strength, pools))

        return total

    def natural_parameters(self, origin: Array) -> tuple[Array, Array]:
        return self._shapes

    @staticmethod
    def change_in_statistics(origin: Array, step: Array) -> tuple[Array, Array]:
        return _change_in_log_expit(origin, step), _change_in_log_expit(-origin, -step)


class GammaPopulation(_Conjugate[PoissonGroups]):
    """The location is the log of the mean, and the concentration is the shape."""

    def _shape_and_log_rate(self, groups: PoissonGroups | None = None) -> tuple[Array, Array]:
        log_shape = self.clipped_log_concentration
        shape, log_rate = np.exp(log_shape), log_shape - self.location
        if groups is None:
            return shape, log_rate
        return shape + groups.events, np.logaddexp(log_rate, np.log(groups.exposure))

    def distribution(self) -> Continuous:
        return self.posterior(None)

    def posterior(self, groups: PoissonGroups | None) -> Continuous:
        shape, log_rate = self._shape_and_log_rate(groups)
        return Gamma.unchecked(shape=shape, rate=1.0).log() - log_rate

    def laplace(self, groups: PoissonGroups | None = None) -> tuple[Array, Array]:
        shape, log_rate = self._shape_and_log_rate(groups)
        mode, sd = np.broadcast_arrays(np.log(shape) - log_rate, shape**-0.5)
        return mode, sd

    def log_evidence(self, groups: PoissonGroups) -> Array:
        """The negative binomial log probability of each group's events."""
        events, exposure, shape, log_rate = np.broadcast_arrays(
            *groups.columns, *self._shape_and_log_rate()
        )
        logs = counts.negative_binomial_logpmf(events, shape, log_rate - np.log(exposure))
        return np.asarray(patch(logs, exposure == 0, _log_moment, shape, log_rate, events))

    @staticmethod
    def _count(groups: PoissonGroups) -> Array:
        return groups.events

    @classmethod
    def _by_terms(cls, data: PoolData[PoissonGroups]) -> LogLikelihood:
        (events, exposure), copies = data.groups.columns, data.copies
        by_events = SmoothSum(data.layout, events, copies)
        by_exposure = SmoothSum(data.layout, exposure, copies)
        by_exposure_of_events = SmoothSum(data.layout, exposure, copies * events)
        unexposed_events = data.total(events * (exposure == 0))

        def total(location: Array, log_concentration: Array, pools: Array) -> Array:
            shape, log_rate = cls(location, log_concentration)._shape_and_log_rate()
            logs = shape * by_exposure(lambda x, e: _log_expit(x - np.log(e)), log_rate, pools)
            logs += by_exposure_of_events(lambda x, e: _log_expit(np.log(e) - x), log_rate, pools)
            logs += by_events(_log_multiset, shape, pools)
            return np.asarray(logs - unexposed_events[pools, None] * log_rate)

        return total

    def natural_parameters(self, origin: Array) -> tuple[Array, Array]:
        shape, log_rate = self._shape_and_log_rate()
        return shape, np.exp(origin + log_rate)

    @staticmethod
    def change_in_statistics(origin: Array, step: Array) -> tuple[Array, Array]:
        return step, -np.expm1(step)


def _log_expit(x: Array) -> Array:
    """−log(1 + exp(−x)), several times as fast as SciPy's function."""
    return np.asarray(np.minimum(x, 0.0) - np.log1p(np.exp(-abs(x))))


def _change_in_log_expit(z: Array, step: Array) -> Array:
    """log expit(z + step) − log expit(z), without cancellation."""
    near = -np.log1p(expit(-z) * np.expm1(-step))
    return np.where((step > 5) | (step < -600), _log_expit(z + step) - _log_expit(z), near)


def _log_multiset(shape: Array, count: Array) -> Array:
    """log(Γ(shape + count) / (Γ(shape) count!)), the log of the multiset coefficient.

    Its rounding error is in proportion to the lesser argument. For that, a large shape takes
    Stirling's series, and a count that is larger still takes the beta function.
    """

    def by_beta_function(shape: Array, count: Array) -> Array:
        return np.asarray(-log_beta(shape, count + 1) - np.log(shape + count))

    def by_stirling(shape: Array, count: Array) -> Array:
        inverse, first = 1 / (shape + count), 1 / shape
        logs = (shape - 0.5) * np.log1p(count * first) - count * np.log(inverse)
        logs += inverse * (1 / 12 - inverse * inverse / 360)
        logs -= first * (1 / 12 - first * first / 360)
        return np.asarray(logs - (count + gammaln(count + 1)))

    def by_gamma_function(shape: Array, count: Array) -> Array:
        return np.asarray(gammaln(shape + count) - gammaln(shape) - gammaln(count + 1))

    def by_either(shape: Array, count: Array) -> Array:
        is_large = shape >= _STIRLING_FROM
        return np.where(is_large, by_stirling(shape, count), by_gamma_function(shape, count))

    def unless_all_large(shape: Array, count: Array) -> Floats:
        has_large = (shape >= _STIRLING_FROM).any(tuple(range(1, shape.ndim)), keepdims=True)
        return branch(has_large, by_either, by_gamma_function, shape, count)

    # Few rows have shapes on both sides of the threshold, so most need only one formula.
    all_large = (shape >= _STIRLING_FROM).all(tuple(range(1, shape.ndim)), keepdims=True)
    logs = np.asarray(branch(all_large, by_stirling, unless_all_large, shape, count))
    if count.max(initial=0) <= 1000:
        return logs
    return np.asarray(patch(logs, count > np.maximum(shape, 1000), by_beta_function, shape, count))


def _table_of_log_multisets(shapes: Array, column: Array) -> Array:
    """`_log_multiset` at [count, shape], computed once for each distinct count."""
    distinct, inverse = np.unique(column[:, 0], return_inverse=True)
    return np.asarray(_log_multiset(shapes, distinct[:, None])[inverse])


def _log_moment(shape: Array, log_rate: Array, events: Array) -> Array:
    """log E[θ^events / events!], the evidence of a group without exposure."""
    return np.asarray(_log_multiset(shape, events) - events * log_rate)
