"""Beta populations of probabilities, and gamma populations of rates.

Their log evidence is a sum of terms that each hold one statistic of the group. Each such term is
summed over a pool by `pool_sums`, so the likelihood of a million groups costs no more than that
of a hundred.
"""

from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln

from raiffa._typing import Array
from raiffa.distributions import Beta, Continuous, Gamma
from raiffa.inference.hierarchy.groups import BinomialGroups, PoissonGroups
from raiffa.inference.hierarchy.pools import Groups, PoolData
from raiffa.inference.hierarchy.populations.base import PAIRS_PER_CHUNK, LogLikelihood, Population
from raiffa.inference.hierarchy.populations.smooth_sums import pool_sums
from raiffa.numerics import counts
from raiffa.numerics.elementwise import branch, patch
from raiffa.numerics.ragged import chunks
from raiffa.numerics.special import log_beta

# The separate terms cancel, and lose digits, only if a group's count and the population's
# concentration are both above these.
_LARGE_COUNT, _LARGE_CONCENTRATION = 1e5, 1e4
_STIRLING_FROM = 100  # From this shape, two terms of Stirling's series are right to 1e-13.


class _Conjugate(Population[Groups]):
    """A population whose evidence is a closed form in gamma functions."""

    location_scale = 1.0

    def distribution(self) -> Continuous:
        return self.posterior(None)

    def posterior(self, groups: Groups | None) -> Continuous:
        raise NotImplementedError

    @staticmethod
    def _count(groups: Groups) -> Array:
        """The count whose size decides whether `_by_terms` may lose digits."""
        raise NotImplementedError

    def _log_normaliser(self, members: Array, groups: Groups | None = None) -> Array:
        """The log of the integral of the kernel of some members, or of their posteriors."""
        raise NotImplementedError

    def paired_log_evidence(self, members: Array, groups: Groups, partners: Array) -> Array:
        """As a ratio of normalising constants, wherever those are too small to cancel."""
        of_prior = self._log_normaliser(np.arange(len(self.location)))
        coefficients, logs = groups.log_coefficient(), np.empty(len(members))
        for part in chunks(len(logs), 1, PAIRS_PER_CHUNK):
            own, others = members[part], partners[part]
            logs[part] = self._log_normaliser(own, groups[others]) + coefficients[others]
            logs[part] -= of_prior[own]
        is_large = (self.log_concentration > np.log(_LARGE_COUNT))[members]
        at = np.flatnonzero(is_large | (self._count(groups) > _LARGE_COUNT)[partners])
        logs[at] = super().paired_log_evidence(members[at], groups, partners[at])
        return logs

    @classmethod
    def _by_terms(cls, data: PoolData[Groups], tabulate: bool) -> LogLikelihood:
        """The log likelihood as a sum of `pool_sums`, one for each statistic, which is quick."""
        raise NotImplementedError

    @classmethod
    def log_likelihood(cls, data: PoolData[Groups], *, tabulate: bool = False) -> LogLikelihood:
        """By terms, but where those would cancel, as a sum of each group's log probability."""
        is_large = cls._count(data.groups) > _LARGE_COUNT
        if not is_large.any():
            return cls._by_terms(data, tabulate)
        small, large = cls._by_terms(data.where(~is_large), tabulate), data.where(is_large)
        by_terms, by_groups = cls._by_terms(large, tabulate), super().log_likelihood(large)

        def total(location: Array, log_concentration: Array, pools: Array) -> Array:
            logs = by_terms(location, log_concentration, pools)
            rows = np.flatnonzero(log_concentration.max(axis=1) > np.log(_LARGE_CONCENTRATION))
            logs[rows] = by_groups(location[rows], log_concentration[rows], pools[rows])
            return np.asarray(logs + small(location, log_concentration, pools))

        return total


class BetaPopulation(_Conjugate[BinomialGroups]):
    """The location is the logit of the mean, and the concentration is alpha + beta."""

    @cached_property
    def _log_shapes(self) -> tuple[Array, Array]:
        """log alpha and log beta, kept above underflow."""
        log_sum = self.clipped_log_concentration - np.log1p(np.exp(-abs(self.location)))
        log_alpha = log_sum + np.minimum(self.location, 0.0)
        log_beta = log_sum - np.maximum(self.location, 0.0)
        return np.maximum(log_alpha, -690.0), np.maximum(log_beta, -690.0)

    @cached_property
    def _shapes(self) -> tuple[Array, Array]:
        return np.exp(self._log_shapes[0]), np.exp(self._log_shapes[1])

    def _shapes_given(self, groups: BinomialGroups | None) -> tuple[Array, Array]:
        """alpha and beta of the groups' posteriors, or of the population if there are none."""
        if groups is None:
            return self._shapes
        alpha, beta = self._shapes
        return alpha + groups.successes, beta + groups.failures

    def posterior(self, groups: BinomialGroups | None) -> Continuous:
        alpha, beta = self._shapes_given(groups)
        return Beta.unchecked(alpha=alpha, beta=beta).logit()

    def laplace(self, groups: BinomialGroups | None = None) -> tuple[Array, Array]:
        alpha, beta = self._shapes_given(groups)
        return np.log(alpha) - np.log(beta), np.sqrt(1 / alpha + 1 / beta)

    def log_evidence(self, groups: BinomialGroups) -> Array:
        """The beta-binomial log probability of each group's counts."""
        arguments = np.broadcast_arrays(groups.successes, groups.trials, *self._shapes)
        return np.asarray(counts.beta_binomial_logpmf(*arguments))

    def _log_normaliser(self, members: Array, groups: BinomialGroups | None = None) -> Array:
        alpha, beta = (shape[members] for shape in self._shapes)
        if groups is not None:
            alpha, beta = alpha + groups.successes, beta + groups.failures
        return np.asarray(gammaln(alpha) + gammaln(beta) - gammaln(alpha + beta))

    @staticmethod
    def _count(groups: BinomialGroups) -> Array:
        return groups.trials

    @classmethod
    def _by_terms(cls, data: PoolData[BinomialGroups], tabulate: bool) -> LogLikelihood:
        successes, failures, trials = (
            pool_sums(_log_multiset_by_log, data.layout, values, data.copies, tabulate)
            for values in (data.groups.successes, data.groups.failures, data.groups.trials)
        )

        def total(location: Array, log_concentration: Array, pools: Array) -> Array:
            population = cls(location, log_concentration)
            log_alpha, log_beta = population._log_shapes
            both = successes(log_alpha, pools) + failures(log_beta, pools)
            return np.asarray(both - trials(population.clipped_log_concentration, pools))

        return total

    def natural_parameters(self, origin: Array) -> tuple[Array, Array]:
        return self._shapes

    @staticmethod
    def change_in_statistics(origin: Array, step: Array) -> tuple[Array, Array]:
        return _change_in_log_expit(origin, step), _change_in_log_expit(-origin, -step)


class GammaPopulation(_Conjugate[PoissonGroups]):
    """The location is the log of the mean, and the concentration is the shape."""

    def _shape_and_log_rate(self, groups: PoissonGroups | None = None) -> tuple[Array, Array]:
        """Those of the groups' posteriors, or of the population if there are none."""
        log_shape = self.clipped_log_concentration
        shape, log_rate = np.exp(log_shape), log_shape - self.location
        if groups is None:
            return shape, log_rate
        return shape + groups.events, np.logaddexp(log_rate, np.log(groups.exposure))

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

    def _log_normaliser(self, members: Array, groups: PoissonGroups | None = None) -> Array:
        shape, log_rate = self[members]._shape_and_log_rate(groups)
        return np.asarray(gammaln(shape) - shape * log_rate)

    @staticmethod
    def _count(groups: PoissonGroups) -> Array:
        return groups.events

    @classmethod
    def _by_terms(cls, data: PoolData[PoissonGroups], tabulate: bool) -> LogLikelihood:
        (events, exposure), copies = data.groups.columns, data.copies
        log_most = np.log(exposure.max(initial=1e-300))

        def log_share_of_rate(log_rate: Array, exposure: Array) -> Array:
            """log(rate / (rate + exposure)), scaled so that it keeps its digits as it vanishes."""
            log_rate = np.minimum(log_rate, log_most + 100)
            scale = 1 + np.exp(log_rate - log_most)
            return np.asarray(_log_expit(log_rate - np.log(exposure)) * scale)

        def log_share_of_exposure(log_rate: Array, exposure: Array) -> Array:
            return _log_expit(np.log(exposure) - log_rate)

        by_events = pool_sums(_log_multiset_by_log, data.layout, events, copies, tabulate)
        by_rate = pool_sums(log_share_of_rate, data.layout, exposure, copies, tabulate)
        by_exposure = pool_sums(
            log_share_of_exposure, data.layout, exposure, copies * events, tabulate
        )
        unexposed_events = data.total(events * (exposure == 0))

        def total(location: Array, log_concentration: Array, pools: Array) -> Array:
            log_shape = cls(location, log_concentration).clipped_log_concentration
            log_rate = log_shape - location
            logs = np.exp(log_shape + _log_expit(log_most - log_rate)) * by_rate(log_rate, pools)
            logs += by_exposure(log_rate, pools) + by_events(log_shape, pools)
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

    logs = np.asarray(branch(shape >= _STIRLING_FROM, by_stirling, by_gamma_function, shape, count))
    if count.max(initial=0) <= 1000:
        return logs
    return np.asarray(patch(logs, count > np.maximum(shape, 1000), by_beta_function, shape, count))


def _log_multiset_by_log(log_shape: Array, count: Array) -> Array:
    return _log_multiset(np.exp(log_shape), count)


def _log_moment(shape: Array, log_rate: Array, events: Array) -> Array:
    """log E[θ^events / events!], the evidence of a group without exposure."""
    return np.asarray(_log_multiset(shape, events) - events * log_rate)
