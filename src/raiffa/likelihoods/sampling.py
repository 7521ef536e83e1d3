"""The part of a likelihood that describes one observation, given the parameters."""

from math import inf
from typing import TypeAlias

import numpy as np

from raiffa._typing import Floats, narrowable
from raiffa.distributions import Continuous, Distribution, Gamma, Mixture, Scalar
from raiffa.errors import InputError
from raiffa.kernels.base import as_scalar
from raiffa.kernels.rows import Given
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods.parameters import Parameterised
from raiffa.numerics.elementwise import anywhere
from raiffa.numerics.special import log1mexp, logsumexp

# A known value, or the distribution of an unknown one. Arithmetic is the same on both.
Quantity: TypeAlias = Floats | Scalar

# A count's tail is summed for up to this many terms, and is summed directly below this log.
_MOST_TERMS, _LOG_SMALL_TAIL = 500, -9.0


class SamplingModel(Parameterised):
    """The distribution of one observation, and the predictions that follow from it.

    A subclass gives what it can. Where it gives nothing, the method raises an `InputError`.

    Attributes:
        inverse_sampling: whether a row that is not censored runs until a set number of events, as
            a waiting time does. The number of events is then not random.
        observation_range: bounds on an observation, whatever the parameters are.
        predictors: the names of the parameters that are the coefficients of predictors. `given`
            has each predictor under that name.
        has_closed_quantile: false if `quantile` takes a search, which a formula then avoids.
    """

    inverse_sampling = False
    observation_range: tuple[float, float] = (-inf, inf)
    predictors: tuple[str, ...] = ()
    has_closed_quantile = True

    # One observation, at values of the parameters. All but the first follow from the first.

    def distribution(self, theta: Theta, given: Given) -> Scalar:
        """The distribution of one observation."""
        # A grid reaches values that have underflowed, overflowed or are NaN.
        values = [np.nan_to_num(x, nan=0.5) for x in theta.values()]
        values = [np.copysign(np.clip(np.abs(x), 1e-150, 1e150), x) for x in values]
        if len(theta) == 1 and isinstance(d := self.sampling(*values, **given), Scalar):
            return d
        raise InputError(f"{self!r} has no quantile(), survival() or expectation() in a formula")

    def log_density(self, x: Floats, theta: Theta, given: Given) -> Floats:
        """The log of the density, or of the probability, of an exact value."""
        return self.distribution(theta, given).log_density(x)

    def unconstrained_log_density(self, x: Unconstrained, theta: Theta, given: Given) -> Floats:
        """The log density of `x.z`. A subclass keeps it exact where x itself would overflow."""
        return self.log_density(x.value(), theta, given) + x.log_jacobian()

    def log_survival(self, x: Floats, theta: Theta, given: Given) -> Floats:
        """log P(X > x), which keeps its digits when it is near 0."""
        return self.distribution(theta, given).logsf(x)

    def summed_log_survival(self, x: Floats, theta: Theta, given: Given) -> Floats:
        """`log_survival` of a count with a least value, from the probabilities of single counts.

        Where it is too near 0 to be one less those up to x, those beyond x are added instead.
        """
        if np.ndim(x) or not 0 <= x - (least := self.observation_range[0]) < _MOST_TERMS:
            return self.distribution(theta, given).logsf(x)
        axes = (1,) * max(np.ndim(number.z) for number in theta.unconstrained.values())

        def log_sum(first: float, stop: float) -> Floats:
            counts = np.arange(first, stop).reshape(-1, *axes)
            return logsumexp(np.asarray(self.log_density(counts, theta, given)), axis=0)

        stop = float(np.floor(x)) + 1
        logs = log1mexp(np.minimum(log_sum(least, stop), 0.0))
        if anywhere(is_small := logs < _LOG_SMALL_TAIL):
            # Under a heavy tail those fall short, and the difference is still the better.
            beyond = log_sum(stop, 2 * stop - least + 40)
            logs = np.where(is_small & (np.exp(logs) - np.exp(beyond) < 1e-13), beyond, logs)
        return logs

    def log_cdf(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.distribution(theta, given).logcdf(x)

    def pivot_distribution(self) -> Continuous:
        """The distribution of `pivot`. By default it is that of the log of an exponential."""
        return Gamma(shape=1, rate=1).log()

    def pivot(self, x: Floats, theta: Theta, given: Given) -> Floats:
        """A rising function of x whose distribution is free of the parameters.

        A survival probability is integrated on this scale, so it is best if linear in a parameter.
        By default it is the log of the cumulative hazard.
        """
        logs = np.log(-self.log_survival(x, theta, given))
        # A cumulative hazard that underflows is equal to the cdf.
        is_tiny = logs < -700
        return np.where(is_tiny, self.log_cdf(x, theta, given), logs) if is_tiny.any() else logs

    def quantile(self, p: float, theta: Theta, given: Given) -> Floats:
        return self.distribution(theta, given).ppf(p)

    def log_quantile(self, p: float, theta: Theta, given: Given) -> Floats:
        """What formulas use in place of `quantile`, where observations are positive."""
        return np.log(self.quantile(p, theta, given))

    def expected_value(self, theta: Theta, given: Given) -> Floats:
        return self.distribution(theta, given).mean()

    def log_expected_value(self, theta: Theta, given: Given) -> Floats:
        """What formulas use in place of `expected_value`, where observations are positive."""
        return np.log(self.expected_value(theta, given))

    # One observation, over the posterior.

    @narrowable
    def sampling(self, theta: Floats, /, *history: Floats, **companions: Floats) -> Distribution:
        """The distribution of one observation at a value of a single parameter.

        `history` is the kernel's, and is empty unless the rows depend on one another.
        """
        raise InputError(f"{self!r} has a predictive only under its conjugate prior")

    @narrowable
    def predictive(self, posterior: Distribution, /, **companions: Floats) -> Distribution:
        """The distribution of one more observation, for a posterior in the conjugate family."""
        return self.averaged(posterior, **companions)

    @narrowable
    def averaged(self, posterior: Continuous, /, **companions: Floats) -> Distribution:
        """`sampling` averaged over any posterior of a single parameter, by quadrature."""
        from raiffa.distributions import compound

        return compound(posterior, self._scalar_sampling, **companions)

    def _scalar_sampling(self, theta: Floats, /, **companions: Floats) -> Scalar:
        return as_scalar(self.sampling(theta, **companions))

    def mixture_predictive(self, mixture: Mixture) -> Distribution:
        """The predictive under a mixture prior, from the mixture of its components' predictives."""
        return mixture

    @narrowable
    def expectation(self, theta: Floats | Distribution) -> Quantity:
        """The expected value of one observation.

        At a value of the parameters it is a number, and for their posterior it is a distribution.
        """
        raise InputError(
            f"the expected value of an observation from {self!r} cannot be compared: "
            f"name a parameter with on=, from {list(self.parameters)}"
        )

    def quantity(self, posterior: Distribution, on: str | None) -> Scalar:
        """The posterior of the parameter `on` or, given None, of the expected value."""
        if on is not None:
            return self.scalar_marginal(posterior, on)
        expected = self.expectation(posterior)
        assert isinstance(expected, Scalar)
        return expected

    def fisher_information(self, theta: Floats) -> Floats:
        """The information about a single parameter in one observation."""
        raise InputError(f"{self!r} states no Fisher information")
