"""Censoring and late entry, for any likelihood of one continuous number."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from math import inf
from operator import methodcaller

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import Continuous, Distribution, Scalar
from raiffa.kernels.rows import Given, Rows
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods.base import HOW_SEEN, Density, Likelihood
from raiffa.likelihoods.grid import GridModel, Priors, RowModel
from raiffa.likelihoods.propriety import give_priors, tail_orders
from raiffa.numerics.elementwise import anywhere
from raiffa.sufficient import Row, Rule
from raiffa.sufficient.arrays import reduce_arrays
from raiffa.sufficient.rows import Column

_LARGEST_LOG = 600.0


class ContinuousRows(RowModel):
    """A `RowModel` of a continuous number, which takes `censored`, `events`, `upper` and `entry`.

    A subclass gives `exact_rules` in place of `rules`.
    """

    is_continuous = True
    companions: tuple[str, ...] = HOW_SEEN

    def exact_rules(self, row: Row) -> Iterable[Rule]:
        """What a row must satisfy if it is not censored."""
        return ()

    def rules(self, row: Row) -> Iterator[Rule]:
        """A censored x may also be 0 or the least value, which censors it on the left."""
        least, is_censored = self.observation_range[0], row.observed == 0
        is_least = is_censored & (row.x <= least) & ((row.x == least) | (row.x == 0))
        for subject, requirement, holds in self.exact_rules(row):
            yield subject, requirement, holds | is_least if subject is row.x else holds
        if least > 0 and row.has("upper"):
            yield row.upper, f"at least {least:.15g}", row.upper_bound >= least

    def row_form(self) -> "ContinuousRows":
        return self

    def link_bounds(self, data: Rows) -> tuple[Array, Array]:
        """The bounds of each value, or of its log if it is a lifetime."""
        if self.observation_range[0] == 0:
            return np.log(data.all.x), np.log(data.upper)
        return data.all.x, data.upper

    def improper(self, data: Rows, priors: Priors) -> Iterator[tuple[Flags, str]]:
        """If every row is censored to one side, the likelihood may level off where a prior does."""
        groups = np.flatnonzero(data.exact.weight + data.interval.weight == 0)
        has_failures = data.left.weight > 0
        for name, ends in self.ranges.items():
            for sign, order in zip((-1, 1), tail_orders(priors[name], ends), strict=True):
                if groups.size and anywhere(order <= 0):
                    is_level = np.zeros(len(has_failures), dtype=bool)
                    is_level[groups] = self._levels_off(data, groups, name, sign)
                    flags, advice = is_level & (order <= 0), give_priors(name)
                    yield flags & ~has_failures, f"there are no failures: {advice}"
                    yield flags, f"every row is censored on the left or the right: {advice}"

    def _levels_off(self, data: Rows, groups: Array, name: str, sign: int) -> Array:
        """Whether the likelihood tends to a positive limit at one end of a parameter's range."""
        far = [1e90, 1e100] if self.ranges[name] == (-inf, inf) else [200.0, 300.0]
        z = dict.fromkeys(self.parameters, np.zeros((len(groups), 2)))
        z[name] = z[name] + sign * np.array(far)
        theta = Theta({key: Unconstrained(z[key], *self.ranges[key]) for key in z})
        nearer, farther = (self.log_likelihood(data, theta, groups) + 0 * z[name]).T
        return np.asarray(farther > nearer - 1e-6)


class Wrapper(Likelihood):
    """A likelihood whose observations come from another `model`, at parameters that it gives."""

    model: Likelihood

    def inner(self, theta: Theta, given: Given) -> tuple[Theta, Given]:
        """The parameters and the conditions of `model`."""
        return theta, {role: given[role] for role in self.model.conditions if role in given}

    def distribution(self, theta: Theta, given: Given) -> Scalar:
        return self.model.distribution(*self.inner(theta, given))

    def log_density(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.model.log_density(x, *self.inner(theta, given))

    def unconstrained_log_density(self, x: Unconstrained, theta: Theta, given: Given) -> Floats:
        return self.model.unconstrained_log_density(x, *self.inner(theta, given))

    def log_survival(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.model.log_survival(x, *self.inner(theta, given))

    def log_cdf(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.model.log_cdf(x, *self.inner(theta, given))

    def pivot_distribution(self) -> Continuous:
        return self.model.pivot_distribution()

    def pivot(self, x: Floats, theta: Theta, given: Given) -> Floats:
        return self.model.pivot(x, *self.inner(theta, given))

    def quantile(self, p: float, theta: Theta, given: Given) -> Floats:
        return self.model.quantile(p, *self.inner(theta, given))

    def log_quantile(self, p: float, theta: Theta, given: Given) -> Floats:
        return self.model.log_quantile(p, *self.inner(theta, given))

    def expected_value(self, theta: Theta, given: Given) -> Floats:
        return self.model.expected_value(*self.inner(theta, given))

    def log_expected_value(self, theta: Theta, given: Given) -> Floats:
        return self.model.log_expected_value(*self.inner(theta, given))


class RowFormOf(Likelihood):
    """What `model.row_form()` gives, if that is of another class. It prints as `model` does."""

    def __init__(self, model: Likelihood) -> None:
        self.model, self.known, self.parameters = model, model.known, model.parameters
        self.observation_range, self.link = model.observation_range, model.link
        self.allows_dispersion, self.ranges = model.allows_dispersion, ranges_of(model)
        self.default_priors: Priors = default_priors_of(model)
        self.companions = (*model.conditions, *HOW_SEEN)

    @property
    def density(self) -> Density:
        return self.model.density

    @property
    def declared_as(self) -> type[Likelihood]:
        return self.model.declared_as

    @property
    def _identity(self) -> Hashable:
        return self.model

    def __repr__(self) -> str:
        return repr(self.model)

    def __reduce__(self) -> tuple[Callable[..., Likelihood], tuple[object, ...]]:
        return methodcaller("row_form"), (self.model,)


class Censored(RowFormOf, Wrapper, ContinuousRows):
    """The row form of any likelihood whose sufficient statistics hold only for exact values."""

    def __init__(self, model: Likelihood) -> None:
        super().__init__(model)
        if isinstance(model, GridModel):
            self.locations, self.spread = model.locations, model.spread

    def exact_rules(self, row: Row) -> Iterable[Rule]:
        return self.model.rules(row)

    def inner(self, theta: Theta, given: Given) -> tuple[Theta, Given]:
        """A distribution refuses a parameter that has overflowed, where a search may put one."""
        if not isinstance(self.model, GridModel):
            [(name, number)] = theta.unconstrained.items()
            most = 1e300 if number.spans(-inf, inf) else _LARGEST_LOG
            theta = Theta({name: number._replace(z=np.fmin(np.fmax(number.z, -most), most))})
        return super().inner(theta, given)

    def log_likelihood(self, data: Rows, theta: Theta, groups: Array) -> Floats:
        """It is NaN at a point that is no number, which `inner` has replaced."""
        nothing = sum(0 * number.z for number in theta.unconstrained.values())
        return super().log_likelihood(data, theta, groups) + nothing

    def prior_on(self, scale: str, prior: object) -> Distribution:
        return self.model.prior_on(scale, prior)


def ranges_of(model: Likelihood) -> Mapping[str, tuple[float, float]]:
    """The interval of each parameter. That of a single one is the support of its kernel."""
    if isinstance(model, GridModel):
        return model.ranges
    columns = [Column(role, role, ()) for role in ("x", *model.required_companions)]
    support = model.kernel(reduce_arrays(model, columns)).support
    assert support is not None
    return dict.fromkeys(model.parameters, support)


def default_priors_of(model: Likelihood) -> Priors:
    """The default prior of each parameter that has one."""
    if isinstance(model, GridModel):
        return model.default_priors
    prior = model.reference_prior
    return {} if prior is None else dict.fromkeys(model.parameters, prior)
