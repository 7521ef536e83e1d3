"""What a model declares so that its posterior can be integrated on a grid."""

from collections.abc import Iterable, Mapping
from functools import partial
from math import inf
from types import MappingProxyType
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import Distribution, Gamma, Interval, LogNormal, Scalar
from raiffa.kernels import Kernel
from raiffa.kernels.rows import ENTRY, UPPER, Block, Given, Products, Rows, RowTerm, X
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.base import Likelihood
from raiffa.likelihoods.parameters import Rescaling
from raiffa.sufficient import Count, Row, Statistic, Statistics
from raiffa.sufficient.distinct import DistinctRows
from raiffa.sufficient.terms import Term, indicator

MOST_PARAMETERS = 4

# The default priors of a shape, and of a scale or a rate: the second has the density 1 / θ.
SHAPE_PRIOR = LogNormal(mean_log=0, sd_log=1)
SCALE_PRIOR = Gamma(shape=0, rate=0)

Priors: TypeAlias = Mapping[str, Distribution]
Data = TypeVar("Data", bound=Kernel)


class GammaForm(NamedTuple):
    """A likelihood exp(log_factor) × λ^events × exp(−λ × exp(log_total)), with log λ = power × u.

    u is the conjugate parameter if that ranges over the real line, and its log if it is positive.
    The fields may depend on the other parameters. Where the events may be so many that the terms
    cancel, a model also gives `log_peak`: the log of the likelihood at the best λ.
    """

    log_factor: Floats
    events: Floats
    log_total: Floats
    power: Floats = 1.0
    log_peak: Floats | None = None


class GridModel(Likelihood, Generic[Data]):
    """A likelihood of up to four parameters that takes an independent prior on each.

    A subclass gives the attributes below, `distribution` and `start`. The other methods are facts
    that it may state. Their `data` is its kernel, for a flat batch of groups.

    Attributes:
        ranges: the interval in which each parameter lies.
        default_priors: for those parameters that have one.
        has_discrete_parameter: whether the only parameter takes separate values.
        may_hide_modes: whether there may be modes that neither `start` nor `peaks` leads to.
        locations: parameters that are known to within a multiple of `spread`, which is a power of
            another parameter. A positive location is taken by its log.
    """

    ranges: Mapping[str, tuple[float, float]]
    default_priors: Priors = MappingProxyType({})
    has_discrete_parameter = False
    may_hide_modes = False
    locations: tuple[str, ...] = ()
    spread: Rescaling | None = None

    def log_likelihood(self, data: Data, theta: Theta, groups: Array) -> Floats:
        """The log of the kernel of each of `groups`, at points of shape (groups, nodes)."""
        return data[groups[:, None]].joint_log_likelihood(list(theta.values()))

    def quantity(self, posterior: Distribution, on: str | None) -> Scalar:
        return super().quantity(posterior, on or "expectation()")

    def start(self, data: Data) -> Mapping[str, Floats]:
        """A rough estimate of each parameter in each group, from which the mode is sought.

        For a parameter that is left out, NaN or out of range, a start is found by a wide search.
        """
        return dict(zip(self.parameters, np.asarray(data.maximum()), strict=False))

    def improper(self, data: Data, priors: Priors) -> Iterable[tuple[Flags, str]]:
        """The groups whose posterior is known to be improper, with the cause and the way on."""
        return ()

    def tail_index(self, quantity: str, data: Data, priors: Priors) -> Floats:
        """An order from which the posterior moments of a quantity are known to be infinite.

        The quantity is a parameter, "quantile", "expectation" or the next "observation".
        """
        return inf

    def exact_counts(self, data: Data) -> Floats:
        """How many rows of each group are known to be exact values."""
        return 0.0

    def limits(self, data: Data) -> Mapping[str, Interval]:
        """The narrower ranges that the rows allow, where the support moves with a parameter."""
        return {}

    def peaks(self, data: Data) -> Mapping[str, Block]:
        """Values of a parameter near any of which there may be a mode, as a Cauchy location has."""
        return {}

    def kinks(self, data: Data) -> Mapping[str, Block]:
        """The values of a parameter at which the likelihood has a corner or a jump."""
        return {}

    def conjugate_parameter(self, data: Data) -> str | None:
        """The parameter, if any, in which the likelihood of every group has a `GammaForm`."""
        return None

    def gamma_form(self, data: Data, theta: Theta, groups: Array) -> GammaForm:
        """That form, as in `log_likelihood`. `theta` holds only the other parameters."""
        raise NotImplementedError


class RowModel(GridModel[Rows]):
    """A `GridModel` with no sufficient statistic, whose fit keeps each group's distinct rows.

    The likelihood of exact, censored and late rows is built here from `log_density`,
    `log_survival` and `log_cdf`, which a subclass overrides where `distribution` is too slow.
    """

    def kept(self, row: Row) -> dict[str, Term]:
        """The terms of a row that its density depends on, by the names that `given` has them."""
        return {role: getattr(row, role) for role in self.conditions}

    def statistics(self, row: Row) -> dict[str, Statistic]:
        if "censored" not in self.companions:
            return {"rows": DistinctRows({X: row.x, **self.kept(row)})}
        upper = row.upper_bound
        return {
            "n_events": Count(indicator(upper < inf)),
            "rows": DistinctRows({X: row.x, UPPER: upper, ENTRY: row.entry, **self.kept(row)}),
        }

    def start(self, data: Rows) -> Mapping[str, Floats]:
        return {}

    def exact_counts(self, data: Rows) -> Floats:
        return data.exact.weight

    def kernel(self, statistics: Statistics) -> Rows:
        return Rows(statistics["rows"], self.observation_range[0])

    def log_likelihood(self, data: Rows, theta: Theta, groups: Array) -> Floats:
        kinds: list[tuple[Block, RowTerm]] = [(data.right, self.log_survival)]
        kinds.append((data.interval, self._log_between))
        exact: Floats = 0.0
        if data.late.x.size:
            kinds.append((data.exact, self.log_density))
            late = [(rows.by_entry[1], partial(self._given_entry, term)) for rows, term in kinds]
            kinds = [*((rows.by_entry[0], term) for rows, term in kinds), *late]
        elif data.exact.x.size:
            exact = data.exact.sum_of_products(self.log_density_products, theta, groups)
        kinds.append((data.left, self.log_cdf))
        return exact + sum(rows.sum(term, theta, groups) for rows, term in kinds if rows.x.size)

    def log_density_products(self, x: Floats, theta: Theta, given: Given) -> Products:
        """`log_density` in parts, where those are quicker to sum over the rows one by one."""
        return [(1.0, self.log_density(x, theta, given))]

    def _given_entry(self, term: RowTerm, x: Floats, theta: Theta, given: Given) -> Floats:
        """Row by row, since the two logs may be equal and so large as to swamp the other rows."""
        return term(x, theta, given) - self.log_survival(given[ENTRY], theta, given)

    def _log_between(self, x: Floats, theta: Theta, given: Given) -> Floats:
        """log P(x < X ≤ upper). Near 1, the log of a survival has the digits of the cdf."""
        first, last = (self.log_survival(end, theta, given) for end in (x, given[UPPER]))
        return first + np.log(-np.expm1(last - first))
