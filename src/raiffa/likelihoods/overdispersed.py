"""Counts that vary more than Poisson or binomial ones: each row has its own rate or probability."""

from collections.abc import Iterable, Iterator
from math import inf

import numpy as np
from scipy import special

from raiffa import distributions
from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import NONNEGATIVE, POSITIVE, WHOLE, Beta, Distribution, Lomax, Scalar
from raiffa.kernels.rows import Given, Rows
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.base import Density, Likelihood, Link, constant
from raiffa.likelihoods.grid import SCALE_PRIOR, Priors, RowModel
from raiffa.likelihoods.poisson import Poisson
from raiffa.likelihoods.predictors import with_totals
from raiffa.likelihoods.propriety import give_priors, one_sided, tail_orders
from raiffa.likelihoods.trials import Binomial, InverseSampling
from raiffa.numerics import counts
from raiffa.sufficient import Count, Products, Row, Rule, Statistic, Statistics, Sum
from raiffa.sufficient.rows import COUNT
from raiffa.sufficient.terms import Term, is_count, log_choose, times

# Uniform in 1 / √(1 + θ), which is 0 for counts that are not overdispersed at all.
CONCENTRATION_PRIOR = Lomax(shape=0.5, scale=1)


class _Overdispersed(RowModel):
    """The parameters are that of the `limit`, and a concentration at whose infinity that holds."""

    limit: Likelihood
    observation_range = (0.0, inf)

    def rules(self, row: Row) -> Iterable[Rule]:
        return self.limit.rules(row)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        return with_totals(super().statistics(row), self.limit, row)

    def totals(self, statistics: Statistics) -> dict[str, Floats]:
        return self.limit.totals(statistics)

    def link_bounds(self, data: Rows) -> tuple[Array, Array]:
        return self.limit.link_bounds(data)

    def quantity(self, posterior: Distribution, on: str | None) -> Scalar:
        """The first parameter is the expected value, for a unit of exposure or one trial."""
        return super().quantity(posterior, on or self.parameters[0])

    def improper(self, data: Rows, priors: Priors) -> Iterator[tuple[Flags, str]]:
        mean, concentration = self.parameters
        orders, bounds = tail_orders(priors[mean], self.ranges[mean]), self.link_bounds(data)
        yield from one_sided(data.all, bounds, orders, mean, are_counts=True)
        cause = f"the rows cannot rule out {self.limit!r}, at an infinite {concentration}"
        is_unbounded = self.tail_index(concentration, data, priors) + 0 * data.all.weight <= 0
        yield is_unbounded, f"{cause}: {give_priors(concentration)}"

    def tail_index(self, quantity: str, data: Rows, priors: Priors) -> Floats:
        """The likelihood tends to a positive limit, so the concentration keeps its prior's tail."""
        if quantity == self.parameters[1]:
            return tail_orders(priors[quantity], (0.0, inf))[1]
        return inf


class NegativeBinomial(Likelihood):
    """Counts in an `exposure`, with mean m = rate × exposure and variance m + m² / shape.

    Given the number of `successes`, it is the number of failures before them, and what is learned
    is the probability of a success, which has a conjugate prior.

    >>> rf.fit(lk.NegativeBinomial(successes=3), [1, 3, 0, 6], prior=rf.Beta(2, 3)).posterior
    Beta(alpha=14, beta=13)
    """

    def __new__(cls, **known: object) -> "NegativeBinomial":
        return super().__new__(_RateAndShape if known.get("successes") is None else _KnownSuccesses)

    def __init__(self, *, successes: float | None = None) -> None:
        if successes is not None:
            self.successes = constant(POSITIVE, "successes", successes)
            self.known = {"successes": self.successes}


class _KnownSuccesses(NegativeBinomial, InverseSampling):
    mean_range = (0.0, inf)
    allows_dispersion = "NegativeBinomial()"

    @property
    def density(self) -> Density:
        text = "gamma(x + r) / (gamma(r) * factorial(x)) * theta**r * (1 - theta)**x"
        return Density(text, "{0, 1, ...}", {"theta": "(0, 1)"}, {"r": self.successes})

    def rules(self, row: Row) -> Iterator[Rule]:
        yield row.x, COUNT, is_count(row.x)

    def statistics(self, row: Row) -> dict[str, Statistic]:
        successes = self.successes
        return {
            "successes": Sum(successes),
            "failures": Count(row.x),
            "scores": Products(successes * successes, times(successes, row.x), row.squared(row.x)),
        }

    def log_base(self, row: Row) -> Term:
        return log_choose(row.x, self.successes - 1.0)


class _RateAndShape(NegativeBinomial, _Overdispersed):
    limit, link = Poisson(), Link("rate")
    parameters, companions = ("rate", "shape"), ("exposure",)
    ranges = dict.fromkeys(parameters, (0.0, inf))
    default_priors = {"rate": SCALE_PRIOR, "shape": CONCENTRATION_PRIOR}  # noqa: RUF012
    density = Density(
        "gamma(x + k) / (gamma(k) * factorial(x)) * k**k * m**x / (k + m)**(k + x)",
        "{0, 1, ...}",
        {"m": "(0, inf)", "k": "(0, inf)"},
    )

    def distribution(self, theta: Theta, given: Given) -> Scalar:
        mean = theta["rate"] * NONNEGATIVE("exposure", given.get("exposure", 1.0))
        return distributions.NegativeBinomial.unchecked(
            successes=_clipped(theta["shape"]), mean=np.fmin(mean, 1e300)
        )

    def log_density(self, x: Floats, theta: Theta, given: Given) -> Floats:
        logit = (theta.log("shape") - theta.log("rate")) - np.log(given.get("exposure", 1.0))
        return counts.negative_binomial_logpmf(x, theta["shape"], logit)

    def log_survival(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.summed_log_survival(x, theta, given)

    def pivot(self, x: Floats, theta: Theta, given: Given) -> Floats:
        """The lower tail is a plain sum, so it needs no other form where it is tiny."""
        return np.log(-self.log_survival(x, theta, given))

    def log_expected_value(self, theta: Theta, given: Given) -> Floats:
        return theta.log("rate") + np.log(given.get("exposure", 1.0))

    def start(self, data: Rows) -> dict[str, Floats]:
        rows = data.all
        return {"rate": rows.total(rows.x) / rows.total(rows.given["exposure"]), "shape": 2.0}

    def improper(self, data: Rows, priors: Priors) -> Iterator[tuple[Flags, str]]:
        yield from super().improper(data, priors)
        is_rising = tail_orders(priors["rate"], (0.0, inf))[1] < 0
        cause = "at a small shape, the likelihood falls more slowly than this prior of the rate"
        advice = f"leave it at its default, or {give_priors('rate')}"
        yield is_rising & (self.tail_index("rate", data, priors) <= 0), f"{cause} rises: {advice}"

    def tail_index(self, quantity: str, data: Rows, priors: Priors) -> Floats:
        """For a large rate, each row gives the likelihood a factor rate^(−shape)."""
        if quantity == "shape":
            return super().tail_index(quantity, data, priors)
        shape = priors["shape"]
        least = shape.support()[0] if isinstance(shape, Scalar) else 0.0
        return least * data.all.weight + tail_orders(priors["rate"], (0.0, inf))[1]


class BetaBinomial(_Overdispersed):
    """The successes in `trials` trials, where each row draws its own chance from a beta.

    That beta has the mean `probability`, and its two parameters add up to `strength`. Two trials
    of one row have the correlation 1 / (1 + strength).
    """

    limit, link = Binomial(), Link("probability")
    parameters, companions = ("probability", "strength"), ("trials",)
    ranges = {"probability": (0.0, 1.0), "strength": (0.0, inf)}  # noqa: RUF012
    default_priors = {"probability": Beta(0.5, 0.5), "strength": CONCENTRATION_PRIOR}  # noqa: RUF012
    density = Density(
        "binomial(trials, x) * beta(x + p*s, trials - x + (1 - p)*s) / beta(p*s, (1 - p)*s)",
        "{0, 1, ..., trials}",
        {"p": "(0, 1)", "s": "(0, inf)"},
        {"trials": "{1, 2, ...}"},
    )

    def __init__(self) -> None:
        self.known = {}

    def distribution(self, theta: Theta, given: Given) -> Scalar:
        trials = WHOLE("trials", given.get("trials", 1.0))
        alpha, beta = map(_clipped, _shapes(theta))
        return distributions.BetaBinomial.unchecked(trials=trials, alpha=alpha, beta=beta)

    def log_density(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return counts.beta_binomial_logpmf(x, given["trials"], *_shapes(theta))

    def start(self, data: Rows) -> dict[str, Floats]:
        rows = data.all
        successes, trials = rows.total(rows.x), rows.total(rows.given["trials"])
        return {"probability": (successes + 0.5) / (trials + 1), "strength": 5.0}


def _clipped(shape: Floats) -> Floats:
    """A shape that is positive and finite, even where a grid has made it underflow or overflow."""
    return np.fmin(np.fmax(shape, 1e-150), 1e100)


def _shapes(theta: Theta) -> tuple[Floats, Floats]:
    logit, strength = theta.logit("probability"), theta["strength"]
    return strength * special.expit(logit), strength * special.expit(-logit)
