"""`Fit`, which `fit` returns: the results, and the ways to make a new fit from it."""

from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Literal, NoReturn, TypedDict, Unpack

import numpy as np

from raiffa import tables
from raiffa._typing import Floats
from raiffa.distributions import Distribution, Scalar, as_floats, broadcast_shape
from raiffa.errors import InputError, NoMaximumError, unknown
from raiffa.inference import summary
from raiffa.inference.analysis import Analysis, Pooled
from raiffa.inference.dispatch import analyse, is_pooled
from raiffa.inference.inputs import vectors
from raiffa.inference.inputs.alignment import aligned_prior
from raiffa.inference.inputs.group_predictors import formulas_of
from raiffa.inference.inputs.joining import joined, rows_to_merge
from raiffa.inference.inputs.provenance import FROM_ARRAYS, Provenance
from raiffa.inference.inputs.recording import Recorded, record, record_one_row
from raiffa.inference.inputs.request import Request
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Groups, Statistics
from raiffa.sufficient.selection import key_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from narwhals.stable.v2.typing import IntoDataFrame


class ViewOptions(TypedDict, total=False):
    """What a plot or a report shows. `across`, `baseline` or `best` make it a comparison."""

    mass: float
    interval: Literal["equal-tailed", "hdi"]
    on: str | None
    across: str | None
    baseline: object
    best: Literal["highest", "lowest"] | None
    trust_model: bool
    metric: str | None
    funnel: bool


class Fit:
    """A likelihood, a prior and the statistics of some rows: all else follows from these.

    With groups, every result is batched in the order of `groups`, and `fit[key]` is one group's.

    Attributes:
        stated_prior: the prior as it was given, or None for the reference prior.
    """

    __slots__ = ("_analysis", "likelihood", "pool", "provenance", "stated_prior", "statistics")

    def __init__(
        self,
        likelihood: Likelihood,
        prior: object,
        statistics: Statistics,
        pool: tuple[str, ...] = (),
        provenance: Provenance = FROM_ARRAYS,
    ) -> None:
        self.likelihood, self.stated_prior, self.statistics = likelihood, prior, statistics
        self.pool, self.provenance = pool, provenance
        if statistics.groups is not None:
            tables.refuse_clashes(
                statistics.groups.names, [*summary.COLUMNS, *summary.counts(self)]
            )
        self._analysis: Analysis | NoMaximumError
        try:
            self._analysis = analyse(likelihood, prior, statistics, pool)
        except NoMaximumError as error:
            # The rows are valid, and more of them or another prior may give an answer.
            self._analysis = error

    @property
    def analysis(self) -> Analysis:
        """What computes the posterior under this kind of prior: see `dispatch`."""
        if isinstance(self._analysis, NoMaximumError):
            raise self._analysis.with_traceback(None)
        return self._analysis

    @property
    def groups(self) -> Groups | None:
        """The keys of the groups, sorted with nulls last; None without `by`."""
        return self.statistics.groups

    @property
    def prior(self) -> object:
        """The prior in use: as given, or the reference prior, or what empirical Bayes found."""
        if self.stated_prior is None or isinstance(self.analysis, Pooled):
            return self.analysis.prior
        return self.stated_prior

    @property
    def posterior(self) -> Distribution:
        """A scalar distribution for one parameter, and a joint one for several."""
        return self.analysis.posterior

    @property
    def hyperposterior(self) -> Mapping[str, Scalar]:
        """Under a `Hierarchy`, each free hyperparameter's posterior: a batch for several pools."""
        return self.analysis.hyperposterior()

    @property
    def new_group(self) -> Scalar:
        """The distribution of a new group's parameter in each pool, which can be another prior.

        There is one under a `Hierarchy` or `EmpiricalBayes`.
        """
        return self.analysis.new_group()

    def new_group_at(self, predictors: Mapping[str, object]) -> Scalar:
        """`new_group` under a prior that has predictors, given a value or an array for each."""
        return self.analysis.new_group_at(predictors)

    def population(
        self, mass: float = 0.95, interval: Literal["equal-tailed", "hdi"] = "equal-tailed"
    ) -> "IntoDataFrame":
        """A frame like `summary`, of each pool's free hyperparameters and its `new_group`.

        In a meta-analysis those are the pooled effect, the heterogeneity and a new study's effect.
        """
        from raiffa.inference.hierarchy.population_table import population

        return tables.convert(population(self, mass, interval), self.provenance.backend)

    def ranks(
        self,
        mass: float = 0.95,
        *,
        best: Literal["highest", "lowest"] = "highest",
        on: str | None = None,
        top: int | None = None,
    ) -> "IntoDataFrame":
        """A frame of each group's mean and median rank, with an interval of at least `mass`.

        The `best` value of the parameter (`on`, if there are several) has rank 1. Pooled groups
        are ranked within their pool, and others all together. `top=k` adds `prob_top`, the chance
        of a rank of k or better. A note gives the accuracy where it is not 1e-6.
        """
        from raiffa.inference.hierarchy.ranks import ranks

        self.require_whole()
        return tables.convert(ranks(self, mass, best, on, top), self.provenance.backend)

    def marginal(
        self, name: str, *, predictors: object = None, **companions: object
    ) -> Distribution:
        """The posterior of one parameter, or of a formula of them such as `-intercept / dose`.

        A variance is also known as "sd" or "precision". A formula may use `quantile(p)`,
        `survival(t)` and `expectation()` of one observation, at these `predictors` and companions.

        >>> fit = rf.fit(lk.Exponential(), [2, 3, 10])
        >>> round(fit.marginal("quantile(0.5)").median(), 4)
        3.8882
        """
        if not isinstance(name, str):
            raise InputError(unknown("parameter", name, self.likelihood.parameters))
        if predictors is not None:
            values = vectors.points(self.likelihood, "predictors", predictors)
            companions |= zip(self.likelihood.predictors, values, strict=False)
        return self.likelihood.marginal_or_formula(self.posterior, name, companions)

    def summary(
        self,
        mass: float = 0.95,
        interval: Literal["equal-tailed", "hdi"] = "equal-tailed",
        *,
        on: str | Sequence[str] | None = None,
        predictors: object = None,
    ) -> "IntoDataFrame":
        """A frame with a row for each group and parameter: pandas or Arrow if that came in.

        `on` gives one or more formulas in place of the parameters, as `marginal` takes them.
        """
        table = summary.summarise(self, mass, interval, on, predictors)
        return tables.convert(table, self.provenance.backend)

    def check(self) -> "IntoDataFrame":
        """A frame that says, for each group and parameter, whether the data contradict the model.

        `prior_pvalue` is the two-sided prior predictive tail probability of the sufficient
        statistic. Under a model of one parameter, `dispersion` is the rows' variance over what it
        allows, and `dispersion_z` its excess in standard errors. `note` says what is wrong.

        >>> nine_of_nine = rf.fit(lk.Binomial(), 9, trials=9, prior=rf.Beta(1, 1))
        >>> round(nine_of_nine.check()["prior_pvalue"].item(), 6)
        0.2
        """
        from raiffa.decisions.checking import check

        return tables.convert(check(self), self.provenance.backend)

    @property
    @quiet
    def log_evidence(self) -> Floats:
        """The log density of the rows, constants included: for each group, or each pool."""
        if self.provenance.discounted:
            raise InputError("discounted rows are not data, so they have no evidence")
        evidence = self.analysis.log_evidence(self.statistics["log_base"])
        if np.isnan(self.statistics["log_base"]).any():
            raise InputError(f"the evidence under {self.likelihood!r} needs rows, not Moments")
        return _float_or_array(evidence)

    def predictive(self, **companions: object) -> Distribution:
        """The distribution of the next observation, at the given `trials`, `exposure` and so on."""
        accepted = self.likelihood.conditions
        for role in companions.keys() - accepted:
            raise InputError(f"{self.likelihood!r}: {unknown('companion', role, accepted)}")
        numbers: dict[str, Floats] = {}
        for role, value in companions.items():
            if role == self.likelihood.vector_role:
                numbers[role] = vectors.points(self.likelihood, role, value)
                continue
            numbers[role] = as_floats(role, value)
            shapes = np.shape(numbers[role]), self.posterior.batch_shape
            broadcast_shape(f"{role} and the groups", *shapes)
        self.posterior.require_proper()
        return self.analysis.predictive(**numbers)

    @property
    @quiet
    def mle(self) -> Floats | dict[str, Floats]:
        """The maximum likelihood estimate (NaN without data); for several parameters, a dict."""
        estimate = self.analysis.maximum()
        if isinstance(estimate, tuple):
            return dict(
                zip(self.likelihood.parameters, map(_float_or_array, estimate), strict=True)
            )
        return dict(estimate) if isinstance(estimate, dict) else _float_or_array(estimate)

    @property
    @quiet
    def prior_weight(self) -> Floats:
        """w such that posterior mean = w × prior mean + (1 − w) × `mle`, where there is one."""
        return _float_or_array(self.analysis.prior_weight())

    def update(
        self,
        values: object = None,
        *,
        data: object = None,
        by: object = None,
        where: str | None = None,
        unit: str | Sequence[str] | None = None,
        force: bool = False,
        **companions: object,
    ) -> "Fit":
        """The fit to these rows as well. With `data`, what is not given is read as before.

        Unless `force` is true, it refuses a file that was already counted, rows that lack a
        companion which the earlier ones had, and a fit of units, since a unit may recur.
        """
        has_no_table = data is None and by is None and where is None and unit is None
        if has_no_table and (row := record_one_row(self.likelihood, values, companions)):
            return self._with_rows(row, force)
        earlier = self.provenance.reading
        request = Request(values, companions, data, by, where, unit, formulas_of(self.stated_prior))
        request = request.with_defaults(earlier, self.statistics.key_names)
        recorded = record(self.likelihood, request, force=force, earlier=earlier)
        return self._with_rows(recorded, force)

    def merge(self, other: "Fit", *, force: bool = False) -> "Fit":
        """The fit to the rows of both, with the groups of both. The prior counts once.

        Under the reference prior it also has the categories of both. Unless `force` is true, it
        refuses what `update` does, and fits of differently named columns.
        """
        if not isinstance(other, Fit):
            raise InputError(f"a fit merges with another fit, not with {type(other).__name__}")
        other.require_whole()
        return self._with_rows(rows_to_merge(self, other, force), force)

    def discount(self, factor: float) -> "Fit":
        """The fit in which the rows' weights are multiplied by 0 < factor ≤ 1."""
        if not (isinstance(factor, Real) and 0 < float(factor) <= 1):
            raise InputError(f"the discount factor must be above 0 and at most 1, not {factor!r}")
        self.require_whole()
        statistics, before = self.statistics.scaled(float(factor)), self.provenance
        uncrossed = {key: each.scaled(float(factor)) for key, each in before.uncrossed.items()}
        discounted = before.discounted or factor < 1
        provenance = before._replace(discounted=discounted, uncrossed=uncrossed)
        return Fit(self.likelihood, self.stated_prior, statistics, self.pool, provenance)

    def with_prior(self, prior: object, *, pool: str | Sequence[str] | None = None) -> "Fit":
        """The fit to the same rows under another prior, without reading them again."""
        self.require_whole()
        prior = aligned_prior(prior, self.groups)
        keys = tuple(key_names(pool)) or (self.pool if is_pooled(self.likelihood, prior) else ())
        return Fit(self.likelihood, prior, self.statistics, keys, self.provenance).require_answer()

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the fit as one Parquet file, which `raiffa.load` reads.

        Unless `force` is true, it does not replace a file that is no saved fit, a fit that holds
        files which this one lacks, or one that has changed since this one was loaded from it.
        """
        from raiffa.saving.saved import save

        save(self, path, force)

    def plot(self, ax: "Axes | None" = None, **options: Unpack[ViewOptions]) -> "Axes":
        """Draw the prior, likelihood and posterior, or a forest of the groups. It returns the Axes.

        The options are `mass` and `interval`, and `on` for one parameter alone. Given `across`,
        `baseline` or `best`, it draws what `compare` finds with the same options.
        Under a hierarchy, `funnel=True` draws a funnel plot.
        """
        from raiffa.display.plots import plot_view
        from raiffa.display.views import View

        return plot_view(View(self, **options), ax)

    def plot_survival(
        self,
        ax: "Axes | None" = None,
        *,
        mass: float = 0.95,
        scales: Literal["both", "linear", "weibull"] = "both",
        until: float | None = None,
        predictors: object = None,
    ) -> "Axes":
        """Draw the posterior survival curve and its band, over the Kaplan-Meier estimate.

        It is drawn on linear `scales`, on Weibull probability scales, or on both side by side, up
        to the age `until`. Each group has a curve, as has each setting of the predictors that is
        in the rows or among `predictors`. It returns the first Axes.
        """
        from raiffa.display.survival import plot_survival

        return plot_survival(self, ax, mass, scales, until, predictors)

    def report(self, path: str | PathLike[str], **options: Unpack[ViewOptions]) -> None:
        """Write one self-contained HTML page. The options are those of `plot`."""
        from raiffa.display.pages import write_report
        from raiffa.display.views import View

        write_report(View(self, **options), path)

    def to_arviz(
        self, draws: int = 1000, chains: int = 4, *, rng: np.random.Generator | int | None = None
    ) -> object:
        """Independent draws from the joint posterior, as the installed ArviZ takes them."""
        from raiffa.display.draws import to_arviz

        return to_arviz(self, draws, chains, rng)

    def require_whole(self) -> None:
        """Refuse one group of a pooled fit, which lacks the others' statistics. All else passes."""

    def require_answer(self) -> "Fit":
        """This fit, unless empirical Bayes found no prior for it."""
        _ = self.analysis
        return self

    def __getitem__(self, key: object) -> "Fit":
        if self.groups is None:
            raise InputError("this fit has no groups: fit it with by=")
        position = self.groups.position(key)
        statistics = self.statistics.map(lambda column: float(column[position]))
        provenance = self.provenance.of_group(self.groups.frame.row(position, named=True))
        if isinstance(self.analysis, Pooled):
            return _PooledGroup(self, position, statistics, provenance)
        prior = self.stated_prior
        if isinstance(prior, Distribution) and prior.batch_shape:
            prior = prior[position]
        return Fit(self.likelihood, prior, statistics, (), provenance)

    __iter__ = None  # Or Python would iterate by calling `__getitem__` with 0, 1, 2 and so on.

    def __reduce__(self) -> tuple[object, ...]:
        model = self.likelihood, self.stated_prior
        return Fit, (*model, self.statistics, self.pool, self.provenance)

    def __repr__(self) -> str:
        from raiffa.display.description import describe

        if isinstance(self._analysis, NoMaximumError):
            return f"A fit of {self.likelihood!r} with no posterior yet: {self._analysis}"
        return describe(self)

    def _repr_html_(self) -> str | None:
        from raiffa.display.pages import fit_html

        return fit_html(self)

    def _with_rows(self, new: Recorded, force: bool) -> "Fit":
        """The fit to the rows of this one and the `new` ones."""
        self.require_whole()
        likelihood, statistics, provenance = joined(self, new, force)
        return Fit(likelihood, self.stated_prior, statistics, self.pool, provenance)


class _PooledGroup(Fit):
    """One group of a pooled fit."""

    __slots__ = ("_position", "_whole")

    def __init__(
        self, whole: Fit, position: int, statistics: Statistics, provenance: Provenance
    ) -> None:
        assert isinstance(whole.analysis, Pooled)
        self.likelihood, self.stated_prior = whole.likelihood, whole.stated_prior
        self.statistics, self.pool, self.provenance = statistics, whole.pool, provenance
        self._analysis = whole.analysis.member(position)
        self._whole, self._position = whole, position

    @property
    def log_evidence(self) -> Floats:
        self.require_whole()

    @property
    def mle(self) -> Floats | dict[str, Floats]:
        estimate = self._whole.mle
        if isinstance(estimate, dict):
            return {name: self._own(value) for name, value in estimate.items()}
        return self._own(estimate)

    @property
    def prior_weight(self) -> Floats:
        return self._own(self._whole.prior_weight)

    def require_whole(self) -> NoReturn:
        raise InputError("this group is pooled with others: ask the whole fit, then pick the group")

    def __reduce__(self) -> tuple[object, ...]:
        return _PooledGroup, (self._whole, self._position, self.statistics, self.provenance)

    def _own(self, values: Floats) -> float:
        """This group's value, from those of all the groups."""
        by_group = np.asarray(values)
        return float(by_group[self._position] if by_group.ndim else by_group)


def _float_or_array(value: Floats) -> Floats:
    return value if np.ndim(value) else float(value)
