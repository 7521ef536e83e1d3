"""Predictors: one parameter of a model varies by row, linearly on its unconstrained scale.

That is logistic regression for a probability, Poisson regression for a rate, and the accelerated
failure time model for the scale of a lifetime.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from math import inf
from typing import Self

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions import INTERCEPT, Distribution, Flat, Joint, Scalar
from raiffa.errors import InputError
from raiffa.kernels.rows import Given, Rows
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods import propriety
from raiffa.likelihoods.base import Likelihood
from raiffa.likelihoods.censoring import Wrapper, default_priors_of, ranges_of
from raiffa.likelihoods.columns import NamedColumns
from raiffa.likelihoods.grid import MOST_PARAMETERS, GridModel, Priors, RowModel
from raiffa.likelihoods.location_scale import LocationScale
from raiffa.likelihoods.propriety import give_priors
from raiffa.numerics.elementwise import everywhere
from raiffa.sufficient import RoughSum, Row, Rule, Statistic, Statistics, Sum
from raiffa.sufficient.distinct import DistinctRows
from raiffa.sufficient.terms import Term


class WithPredictors(NamedColumns, Wrapper, RowModel):
    """What a likelihood becomes when `fit` is given `predictors`.

    The parameters are "intercept" (unless that is false), one for each predictor, and the others
    of `model`. The predictors take the `names` of their columns, or else x0, x1, ... They are not
    centred.

    Attributes:
        linked, linked_range: the parameter of `model` that varies by row, and its ends.

    >>> lk.WithPredictors(lk.Weibull(), names=["volts"]).parameters
    ('intercept', 'volts', 'shape')
    """

    vector_role = "predictors"

    def __init__(
        self,
        model: Likelihood | None = None,
        *,
        intercept: bool = True,
        names: Sequence[Hashable] | None = None,
    ) -> None:
        if not isinstance(model, Likelihood):
            raise InputError(f"WithPredictors takes a likelihood such as Poisson(), not {model!r}")
        self.model = model = model.row_form() if model.is_continuous else model
        if model.link is None:
            raise InputError(f"{model!r} takes no predictors")
        self.linked, self._has_intercept = model.link, bool(intercept)
        self.known = {"model": model} if intercept else {"model": model, "intercept": False}
        self.predictors = self._take_names(names)
        self.coefficients = (*[INTERCEPT] * self._has_intercept, *self.predictors)
        self._others = tuple(name for name in model.parameters if name != self.linked.parameter)
        self.parameters = (*self.coefficients, *self._others)
        self.companions = (*model.companions, "predictors")
        self.is_continuous, self.observation_range = model.is_continuous, model.observation_range
        self.allows_dispersion = model.allows_dispersion
        self._require_valid()

        ranges, priors = ranges_of(model), default_priors_of(model)
        self.linked_range = ranges[self.linked.parameter]
        self.ranges = dict.fromkeys(self.coefficients, (-inf, inf))
        self.ranges |= {name: ranges[name] for name in self._others}
        self.default_priors = dict.fromkeys(self.coefficients, Flat())
        self.default_priors |= {name: priors[name] for name in self._others}
        if isinstance(model, LocationScale):
            self.locations, self.spread = self.coefficients, model.spread

    def _require_valid(self) -> None:
        taken = {INTERCEPT, *self._others, *self.model.conditions}
        for label in taken.intersection(self.predictors):
            raise InputError(
                f"the name {label!r} means something else to {self.model!r}: give the predictor "
                f'another, as in predictors={{"new_name": {label!r}}}'
            )
        if len(self.parameters) > MOST_PARAMETERS:
            most = MOST_PARAMETERS - self._has_intercept - len(self._others)
            raise InputError(
                f"at most {MOST_PARAMETERS} parameters can be integrated, so {self.model!r} takes "
                f"up to {most} predictors, not {len(self.predictors)}: drop some, or fit the "
                "levels of one apart with by="
            )

    # The names of the predictors.

    def named(self, names: Sequence[Hashable]) -> Self:
        """Numbered predictors keep their numbers, since the rows are kept under them."""
        return self._with_names(names) if self.names is None else self

    def reordered(
        self, names: Sequence[Hashable], prior: object, statistics: Statistics
    ) -> tuple[Self, object, Statistics]:
        likelihood = self._with_names(names)
        if isinstance(prior, Joint):
            prior = prior.marginal([self.parameters.index(name) for name in likelihood.parameters])
        return likelihood, prior, statistics

    def _with_names(self, names: Sequence[Hashable]) -> Self:
        return type(self)(self.model, intercept=self._has_intercept, names=list(names))

    def __repr__(self) -> str:
        intercept = "" if self._has_intercept else ", intercept=False"
        names = "" if self.names is None else f", names={list(self.names)}"
        return f"WithPredictors({self.model!r}{intercept}{names})"

    # The rows.

    def rules(self, row: Row) -> Iterable[Rule]:
        return self.model.rules(row)

    def kept(self, row: Row) -> dict[str, Term]:
        conditions = {role: getattr(row, role) for role in self.model.conditions}
        return conditions | dict(zip(self.predictors, getattr(row, "predictors", ()), strict=True))

    def statistics(self, row: Row) -> dict[str, Statistic]:
        kinds = super().statistics(row)
        return kinds if self.is_continuous else with_totals(kinds, self.model, row)

    def totals(self, statistics: Statistics) -> dict[str, Floats]:
        return self.model.totals(statistics)

    def inner(self, theta: Theta, given: Given) -> tuple[Theta, Given]:
        if missing := [name for name in self.predictors if name not in given]:
            raise InputError(f"{self!r} needs predictors= here, with a value of {missing[0]!r}")
        linear = sum(
            (theta[name] * given[name] for name in self.predictors), theta.get(INTERCEPT, 0.0)
        )
        name, slope = self.linked
        linked = Unconstrained(linear if slope == 1 else slope * linear, *self.linked_range)
        values = {**theta.unconstrained, name: linked}
        return super().inner(Theta({name: values[name] for name in self.model.parameters}), given)

    # The posterior.

    def start(self, data: Rows) -> dict[str, Floats]:
        """Least squares, on a rough value of the linear predictor for each row."""
        rows, values = data.all, propriety.midpoints(self.model.link_bounds(data))
        columns = np.stack([*(rows.given[name] for name in self.predictors), values], axis=1)
        means, sds = np.stack([rows.mean_and_sd(column) for column in columns.T], axis=-1)
        if not self._has_intercept:
            means, sds = 0 * means, np.hypot(means, sds)
        sds = np.where(sds > 0, sds, 1.0)
        scaled = ((columns - means[rows.layout.rows]) / sds[rows.layout.rows])[:, None]
        gram = rows.layout.sum(rows.weights[:, None, None] * scaled * scaled.mT)
        slopes = np.matvec(np.linalg.pinv(gram[:, :-1, :-1]), gram[:, :-1, -1])
        slopes *= sds[:, -1:] / sds[:, :-1]
        intercept = means[:, -1] - np.vecdot(slopes, means[:, :-1])
        estimates = [*[intercept] * self._has_intercept, *slopes.T]
        others = self.model.start(data) if isinstance(self.model, GridModel) else {}
        found = {name: others[name] for name in self._others if name in others}
        return dict(zip(self.coefficients, estimates, strict=True)) | found

    def improper(self, data: Rows, priors: Priors) -> Iterator[tuple[Flags, str]]:
        model, rows, flat = self.model, data.all, self._flat(priors)
        bounds = model.link_bounds(data)
        if flat:
            has_intercept, advice = INTERCEPT in flat, give_priors(*flat)
            columns = [rows.given[name] for name in flat if name != INTERCEPT]
            if has_intercept:
                are_counts = not self.is_continuous
                yield from propriety.one_sided(
                    rows, bounds, (0.0, 0.0), INTERCEPT, are_counts=are_counts
                )
            cause = "a predictor is constant, or collinear with the others"
            yield (
                propriety.collinear(rows, columns, has_intercept),
                f"{cause}: drop it, or {advice}",
            )
            limits = model.informative_bounds(data) if isinstance(model, LocationScale) else bounds
            sides = "the censored rows from the failures" if self.is_continuous else "the outcomes"
            cause = f"there is separation, since the predictors can split {sides} perfectly"
            yield propriety.separated(rows, columns, has_intercept, limits), f"{cause}: {advice}"
        for name in self._others if not self.is_continuous else ():
            is_improper = self.tail_index(name, data, priors) + 0 * rows.weight <= 0
            yield is_improper, f"the rows cannot rule out an infinite {name}: {give_priors(name)}"
        if isinstance(model, LocationScale):
            yield from model.unbounded_spread(data, priors, len(flat))
            exact = data.exact
            surplus = exact.weight - np.minimum(exact.layout.sizes, len(self.coefficients))
            suspects = model.spread_orders(priors)[0] <= surplus
            columns = [rows.given[name] for name in self.predictors]
            cause = f"the predictors fit every row exactly: {give_priors(*self._others)}"
            yield (
                propriety.perfectly_fitted(rows, columns, self._has_intercept, bounds, suspects),
                cause,
            )

    def tail_index(self, quantity: str, data: Rows, priors: Priors) -> Floats:
        if isinstance(self.model, LocationScale) and quantity not in self.coefficients:
            return self.model.tail_index_given(quantity, data, priors, len(self._flat(priors)))
        if isinstance(self.model, GridModel) and quantity in self._others:
            return self.model.tail_index(quantity, data, priors)
        return inf

    def quantity(self, posterior: Distribution, on: str | None) -> Scalar:
        if on is None:
            raise InputError(
                f"with predictors there is no one expected value, so give on= a parameter, from "
                f"{list(self.parameters)}, or a formula of them"
            )
        return super().quantity(posterior, on)

    def _flat(self, priors: Priors) -> list[str]:
        """The coefficients whose prior is improper."""
        return [name for name in self.coefficients if not everywhere(priors[name].is_proper)]


def with_totals(kinds: dict[str, Statistic], counts: Likelihood, row: Row) -> dict[str, Statistic]:
    """The distinct rows in `kinds`, and the totals that a likelihood of `counts` shows.

    A row with no trials or no exposure, which that likelihood does not count, is not kept.
    """
    own = counts.statistics(row).items()
    totals = {name: k for name, k in own if isinstance(k, Sum) and not isinstance(k, RoughSum)}
    rows = kinds["rows"]
    assert isinstance(rows, DistinctRows)
    weights = totals["n"].value if "n" in totals else 1.0
    return {**totals, "rows": DistinctRows(rows.columns, weights)}
