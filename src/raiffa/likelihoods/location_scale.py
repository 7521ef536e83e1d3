"""Models in which a value, or its log, is location + spread × Z for a standard variable Z.

The conditions for a proper posterior come from the limits of the likelihood. As the spread σ
grows, each exact or bracketed row gives a factor 1 / σ, and each flat location a factor σ. As it
shrinks, k rows that are tied at the location give σ^(−k), and every other row the tail of Z.
"""

from collections.abc import Iterator
from math import inf

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import Affine, Continuous, Distribution, Exp, Scalar, Transformed
from raiffa.kernels.rows import Block, Given, Rows
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods.censoring import ContinuousRows
from raiffa.likelihoods.grid import Priors
from raiffa.likelihoods.parameters import Rescaling
from raiffa.likelihoods.propriety import give_priors, midpoints, one_sided, tail_orders
from raiffa.sufficient import Row, Rule


class LocationScale(ContinuousRows):
    """A subclass gives Z, the one name in `locations`, and the `spread`.

    The family is that of the logs if observations are positive. A positive location, such as a
    Weibull scale, is then taken by its log too.

    Attributes:
        standard: the distribution of Z. Its three functions below may be given in quicker forms.
        standard_tail: the tail index of Z.
        late_ridge: if every row enters late, the likelihood levels off over a range of locations
            that grows as this power of the spread. None if it does not.
    """

    spread: Rescaling
    standard: Continuous
    standard_tail = inf
    late_ridge: float | None = None

    def standard_log_density(self, z: Floats) -> Floats:
        return self.standard.logpdf(z)

    def standard_log_survival(self, z: Floats) -> Floats:
        return self.standard.logsf(z)

    def standard_log_cdf(self, z: Floats) -> Floats:
        """By default Z is symmetric."""
        return self.standard_log_survival(-z)

    # One observation.

    @property
    def is_on_logs(self) -> bool:
        return self.observation_range[0] == 0

    def exact_rules(self, row: Row) -> Iterator[Rule]:
        if self.is_on_logs:
            yield row.x, "more than 0 (for a failure at age 0, give upper=)", row.x > 0

    def location(self, theta: Theta) -> Floats:
        [name] = self.locations
        return theta.log(name) if self.ranges[name][0] == 0 else theta[name]

    def log_spread(self, theta: Theta) -> Floats:
        return self.spread.power * theta.log(self.spread.parameter)

    def standardised(self, x: Floats, theta: Theta) -> Floats:
        """The value of Z that gives x."""
        centred = (np.log(x) if self.is_on_logs else x) - self.location(theta)
        return centred * np.exp(-self.log_spread(theta))

    def distribution(self, theta: Theta, given: Given) -> Scalar:
        affine = Affine(np.exp(self.log_spread(theta)), self.location(theta))
        shifted = Transformed(self.standard, affine)
        return Transformed(shifted, Exp()) if self.is_on_logs else shifted

    def log_density(self, x: Floats, theta: Theta, given: Given) -> Floats:
        logs = self.standard_log_density(self.standardised(x, theta)) - self.log_spread(theta)
        return logs - np.log(x) if self.is_on_logs else logs

    def unconstrained_log_density(self, x: Unconstrained, theta: Theta, given: Given) -> Floats:
        log_spread = self.log_spread(theta)
        z = (x.z - self.location(theta)) * np.exp(-log_spread)
        return self.standard_log_density(z) - log_spread

    def log_survival(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.standard_log_survival(self.standardised(x, theta))

    def log_cdf(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.standard_log_cdf(self.standardised(x, theta))

    def pivot_distribution(self) -> Continuous:
        return self.standard

    def pivot(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.standardised(x, theta)

    def quantile(self, p: float, theta: Theta, given: Given) -> Floats:
        return np.exp(self._shifted(p, theta)) if self.is_on_logs else self._shifted(p, theta)

    def log_quantile(self, p: float, theta: Theta, given: Given) -> Floats:
        return self._shifted(p, theta) if self.is_on_logs else np.log(self._shifted(p, theta))

    def expected_value(self, theta: Theta, given: Given) -> Floats:
        """A family of the logs gives `log_expected_value`."""
        if self.is_on_logs:
            return np.exp(self.log_expected_value(theta, given))
        return self.location(theta) + self.standard.mean()  # That is 0, or else undefined.

    def quantity(self, posterior: Distribution, on: str | None) -> Scalar:
        """By default the location, which is the expected value of a symmetric Z that has one."""
        return super().quantity(posterior, on or (None if self.is_on_logs else self.locations[0]))

    def _shifted(self, p: float, theta: Theta) -> Floats:
        return self.location(theta) + self.standard.ppf(p) * np.exp(self.log_spread(theta))

    # The posterior.

    def start(self, data: Rows) -> dict[str, Floats]:
        """The mean and the standard deviation of the rows, as if none were censored."""
        [name], (spread, power) = self.locations, self.spread
        rows = self.typical(data)
        mean, sd = rows.mean_and_sd(rows.x)
        sd = np.where(sd > 0, sd, 1.0 if self.is_on_logs else np.nan)
        location = np.exp(mean) if self.ranges[name][0] == 0 else mean
        return {name: location, spread: sd ** (1 / power)}

    def informative_bounds(self, data: Rows) -> tuple[Array, Array]:
        """`link_bounds`, infinite where a row's likelihood does not fall to 0 on that side."""
        return self.link_bounds(data)

    def typical(self, data: Rows) -> Block:
        """A value for each row that has a bound, on the scale of the location."""
        lower, upper = bounds = self.link_bounds(data)
        return data.all.at(midpoints(bounds)).where((lower > -inf) | (upper < inf))

    def improper(self, data: Rows, priors: Priors) -> Iterator[tuple[Flags, str]]:
        [name], spread = self.locations, self.spread.parameter
        orders = tail_orders(priors[name], self.ranges[name])
        yield from one_sided(data.all, self.link_bounds(data), orders, name, are_counts=False)
        yield from self.unbounded_spread(data, priors, 1.0 * (np.minimum(*orders) <= 0))
        cause = "all the rows agree on one value"
        if self.standard_tail < inf:
            cause = "too many of the values are tied, or were rounded without upper="
        yield self._collapses(data, priors), f"{cause}: {give_priors(spread)}"

    def unbounded_spread(
        self, data: Rows, priors: Priors, flat: Floats
    ) -> Iterator[tuple[Flags, str]]:
        """The groups whose spread may be arbitrarily large, given so many `flat` coefficients."""
        flags = self.spread_index(data, priors, flat) <= 0
        advice, (lower, upper) = give_priors(self.spread.parameter), self.link_bounds(data)
        if self.late_ridge is not None:
            yield flags & _all_late(data), f"every row enters late: {advice}"
        is_censored = data.all.total((lower > -inf) & (upper < inf)) == 0
        yield flags & is_censored, f"every row is censored on the left or the right: {advice}"
        yield flags, f"too few rows are exact or within an interval to show the spread: {advice}"

    def spread_orders(self, priors: Priors) -> tuple[Floats, Floats]:
        """The `tail_orders` of the prior, as one on the spread itself."""
        name, power = self.spread
        first, last = (order / abs(power) for order in tail_orders(priors[name], (0.0, inf)))
        return (first, last) if power > 0 else (last, first)

    def spread_index(self, data: Rows, priors: Priors, flat: Floats) -> Floats:
        """The tail index of the posterior of the spread, given so many `flat` coefficients."""
        lower, upper = self.link_bounds(data)
        index = data.all.total((lower > -inf) & (upper < inf)) - flat
        if self.late_ridge is not None:
            index = np.where(_all_late(data) & (flat > 0), -self.late_ridge * flat, index)
        return index + self.spread_orders(priors)[1]

    def tail_index(self, quantity: str, data: Rows, priors: Priors) -> Floats:
        [name] = self.locations
        is_flat = np.minimum(*tail_orders(priors[name], self.ranges[name])) <= 0
        return self.tail_index_given(quantity, data, priors, 1.0 * is_flat)

    def tail_index_given(self, quantity: str, data: Rows, priors: Priors, flat: Floats) -> Floats:
        """`tail_index`, given the number of `flat` coefficients.

        Where the spread has a power tail, so has the log of a lifetime, which then has no moments.
        """
        index, (spread, power) = self.spread_index(data, priors, flat), self.spread
        if quantity == spread:
            return index * power if power > 0 else inf
        if self.is_on_logs and quantity in ("expectation", "observation"):
            return np.where(index < inf, 0.0, inf)
        if self.is_on_logs and quantity == "quantile":
            return np.where((index < inf) & (flat > 0), 0.0, inf)
        return inf

    def _collapses(self, data: Rows, priors: Priors) -> Array:
        """Whether the posterior has infinite mass at a spread of 0, about the commonest value."""
        (lower, upper), rows, order = (
            self.link_bounds(data),
            data.all,
            self.spread_orders(priors)[0],
        )
        if not rows.x.size:
            return np.zeros(len(rows.weight), dtype=bool)
        is_exact = lower == upper
        commonest = lower[rows.layout.argmax(rows.weights * is_exact)][rows.layout.rows]
        ties = rows.total(is_exact & (lower == commonest))
        others = rows.total((commonest < lower) | (upper < commonest))
        exponent = order + 1 - ties + np.where(others > 0, self.standard_tail * others, 0.0)
        overlap = (rows.layout.max(lower) < rows.layout.min(upper)) & (order <= 0)
        return np.where(data.exact.weight > 0, exponent <= 0, overlap)


def _all_late(data: Rows) -> Array:
    return np.asarray(data.late.layout.sizes == data.all.layout.sizes)
