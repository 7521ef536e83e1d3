"""What `fit` returns."""

from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import Any, Literal

import numpy as np

from raiffa import tables
from raiffa._typing import Floats
from raiffa.distributions import as_floats, broadcast_shape
from raiffa.errors import InputError, unknown
from raiffa.inference import summary, vectors
from raiffa.inference.analysis import Analysis, Pooled
from raiffa.inference.dispatch import analyse, is_pooled
from raiffa.inference.inputs import key_names, observe
from raiffa.inference.provenance import PLAIN, Provenance, provenance_of
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.columns import NamedColumns
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Groups, Statistics
from raiffa.sufficient.rows import within_range


class Fit:
    """A likelihood, a prior and the statistics of some rows: all else follows from these.

    With groups, every result is batched in the order of `groups`, and `fit[key]` is one group's.

    Attributes:
        stated_prior: the prior as it was given, or None for the reference prior.
    """

    __slots__ = ("analysis", "likelihood", "pool", "provenance", "stated_prior", "statistics")

    def __init__(
        self,
        likelihood: Likelihood,
        prior: Any,
        statistics: Statistics,
        pool: tuple[str, ...] = (),
        provenance: Provenance = PLAIN,
    ) -> None:
        self.likelihood, self.stated_prior, self.statistics = likelihood, prior, statistics
        self.pool, self.provenance = pool, provenance
        if statistics.groups is not None:
            tables.refuse_clashes(
                statistics.groups.names, [*summary.COLUMNS, *summary.counts(self)]
            )
        self.analysis: Analysis = analyse(likelihood, prior, statistics, pool)

    @property
    def groups(self) -> Groups | None:
        """The keys of the groups, sorted with nulls last; None without `by`."""
        return self.statistics.groups

    @property
    def prior(self) -> Any:
        """The prior in use: as given, or the reference prior, or what empirical Bayes found."""
        if self.stated_prior is None or isinstance(self.analysis, Pooled):
            return self.analysis.prior
        return self.stated_prior

    @property
    def posterior(self) -> Any:
        """A scalar distribution for one parameter, and a joint one for several."""
        return self.analysis.posterior

    @property
    def hyperposterior(self) -> Mapping[str, Any]:
        """Under a `Hierarchy`, each free hyperparameter's posterior: a batch for several pools."""
        return self.analysis.hyperposterior()

    @property
    def new_group(self) -> Any:
        """Under a `Hierarchy` or `EmpiricalBayes`, the law of a new group's parameter in each pool.

        It can be the prior of another fit.
        """
        return self.analysis.new_group()

    def ranks(
        self,
        mass: float = 0.95,
        *,
        best: Literal["highest", "lowest"] = "highest",
        on: str | None = None,
    ) -> Any:
        """A frame of each group's mean and median rank, with an interval of at least `mass`.

        The `best` value of the parameter (`on`, if there are several) has rank 1. Pooled groups
        are ranked within their pool, and others all together: at most 1,000 at a time.
        """
        from raiffa.inference.hierarchy.ranks import ranks

        self.require_whole()
        return tables.convert(ranks(self, mass, best, on), self.provenance.backend)

    def marginal(self, name: str) -> Any:
        """The posterior of one parameter. A variance is also known as "sd" or "precision"."""
        if not isinstance(name, str):
            raise InputError(unknown("parameter", name, self.likelihood.parameters))
        return self.likelihood.marginal(self.posterior, name)

    def summary(
        self, mass: float = 0.95, interval: Literal["equal-tailed", "hdi"] = "equal-tailed"
    ) -> Any:
        """A frame with a row for each group and parameter: pandas or Arrow if that came in."""
        return tables.convert(summary.summarise(self, mass, interval), self.provenance.backend)

    def check(self) -> Any:
        """A frame that says, for each group and parameter, whether the data belie the model.

        `prior_pvalue` is the two-sided prior predictive tail probability of the sufficient
        statistic. For Poisson and binomial rows, `dispersion` is their variance over what the model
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
        return _plain(evidence)

    def predictive(self, **companions: Any) -> Any:
        """The law of the next observation, at the given `trials`, `exposure` and so on."""
        accepted = self.likelihood.conditions
        for role in companions.keys() - accepted:
            raise InputError(f"{self.likelihood!r}: {unknown('companion', role, accepted)}")
        for role, value in companions.items():
            if role == self.likelihood.vector_role:
                companions[role] = vectors.points(self.likelihood, role, value)
            elif shape := self.posterior.batch_shape:
                broadcast_shape(f"{role} and the groups", as_floats(role, value).shape, shape)
        self.posterior.require_proper()
        return self.analysis.predictive(**companions)

    @property
    @quiet
    def mle(self) -> Any:
        """The maximum likelihood estimate (NaN without data); for several parameters, a dict."""
        estimate = self.analysis.maximum()
        if isinstance(estimate, tuple):
            return dict(zip(self.likelihood.parameters, map(_plain, estimate), strict=True))
        return _plain(estimate)

    @property
    @quiet
    def prior_weight(self) -> Floats:
        """w such that posterior mean = w × prior mean + (1 − w) × `mle`, where there is one."""
        return _plain(self.analysis.prior_weight())

    def update(
        self, values: Any = None, *, data: Any = None, by: Any = None, **companions: Any
    ) -> "Fit":
        """The fit to these rows as well. With `data`, what is not named is named as before."""
        if data is not None:
            values, companions = self.provenance.recall(values, companions)
            by = list(self.statistics.key_names) if by is None else by
        elif by is not None and not isinstance(by, Mapping) and len(self.statistics.key_names) == 1:
            by = {self.statistics.key_names[0]: by}
        if values is None:
            raise InputError("give the values to add: with data=, the name of their column")
        likelihood, statistics = observe(self.likelihood, values, companions, data, by)
        return self._joined(likelihood, statistics, provenance_of(values, companions, data))

    def merge(self, other: "Fit") -> "Fit":
        """The fit to the rows of both, with the groups of both. The prior counts once.

        Under the reference prior it also has the categories of both.
        """
        if not isinstance(other, Fit):
            raise InputError(f"a fit merges with another fit, not with {type(other).__name__}")
        other.require_whole()
        if isinstance(self.likelihood, NamedColumns) and isinstance(other.likelihood, NamedColumns):
            names, others = self.likelihood.names or (), other.likelihood.names or ()
            by_default = self.stated_prior is None and other.stated_prior is None
            if names != others and set(names) == set(others):
                aligned = other.likelihood.reordered(names, other.stated_prior, other.statistics)
                other = Fit(*aligned, other.pool, other.provenance)
            elif by_default and (wider := self.likelihood.widened(other.likelihood)):
                return self._joined(wider, other.statistics, other.provenance)
        for what, mine, theirs in (
            ("likelihoods", self.likelihood, other.likelihood),
            ("priors", self._given_prior, other._given_prior),
            ("pools", set(self.pool), set(other.pool)),
        ):
            if mine != theirs:
                raise InputError(f"cannot merge fits of different {what}: {mine!r} and {theirs!r}")
        return self._joined(self.likelihood, other.statistics, other.provenance)

    def discount(self, factor: float) -> "Fit":
        """The fit in which the rows' weights are multiplied by 0 < factor ≤ 1."""
        if not (isinstance(factor, Real) and 0 < float(factor) <= 1):
            raise InputError(f"the discount factor must be above 0 and at most 1, not {factor!r}")
        provenance = self.provenance._replace(discounted=self.provenance.discounted or factor < 1)
        self.require_whole()
        statistics = self.statistics.scaled(float(factor))
        return Fit(self.likelihood, self.stated_prior, statistics, self.pool, provenance)

    def with_prior(self, prior: Any, *, pool: str | Sequence[str] | None = None) -> "Fit":
        """The fit to the same rows under another prior, without reading them again."""
        self.require_whole()
        still_pooled = is_pooled(self.likelihood, prior)
        keys = tuple(key_names(pool)) or (self.pool if still_pooled else ())
        return Fit(self.likelihood, prior, self.statistics, keys, self.provenance)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit as one Parquet file, which `raiffa.load` reads."""
        from raiffa.saving.saved import save

        save(self, path)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the prior, likelihood and posterior, or a forest of the groups. It returns the Axes.

        The options are `mass` and `interval`, and `on` for one parameter alone. Given `across`,
        `baseline` or `best`, it draws what `compare` finds with the same options.
        """
        from raiffa.display.plots import plot_view
        from raiffa.display.views import View

        return plot_view(View(self, **options), ax)

    def report(self, path: str | PathLike[str], **options: Any) -> None:
        """Write one self-contained HTML page. The options are those of `plot`."""
        from raiffa.display.pages import write_report
        from raiffa.display.views import View

        write_report(View(self, **options), path)

    def to_arviz(self, draws: int = 1000, chains: int = 4, *, rng: Any = None) -> Any:
        """Independent draws from the joint posterior, as the installed ArviZ takes them."""
        from raiffa.display.draws import to_arviz

        return to_arviz(self, draws, chains, rng)

    def require_whole(self) -> None:
        """Refuse one group of a pooled fit, whose own statistics do not make its posterior."""

    def __getitem__(self, key: Any) -> "Fit":
        if self.groups is None:
            raise InputError("this fit has no groups: fit it with by=")
        position = self.groups.position(key)
        statistics = self.statistics.map(lambda column: float(column[position]))
        if isinstance(self.analysis, Pooled):
            return _Member(self, position, statistics)
        prior = self.stated_prior
        prior = prior[position] if getattr(prior, "batch_shape", ()) else prior
        return Fit(
            self.likelihood, prior, statistics, (), self.provenance._replace(repeatable=False)
        )

    __iter__ = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (
            self.likelihood,
            self.stated_prior,
            self.statistics,
            self.pool,
            self.provenance,
        )

    def __repr__(self) -> str:
        from raiffa.display.description import describe

        return describe(self)

    def _repr_html_(self) -> str | None:
        from raiffa.display.pages import fit_html

        return fit_html(self)

    @property
    def _given_prior(self) -> Any:
        return self.likelihood.reference_prior if self.stated_prior is None else self.stated_prior

    @quiet
    def _joined(
        self, likelihood: Likelihood, statistics: Statistics, provenance: Provenance
    ) -> "Fit":
        joined = within_range(self.statistics.merge(statistics))
        if getattr(self.stated_prior, "batch_shape", ()) and joined.groups != self.groups:
            raise InputError("the prior is a batch with one for each group, so none can be added")
        self.require_whole()
        return Fit(
            likelihood, self.stated_prior, joined, self.pool, self.provenance.merge(provenance)
        )


class _Member(Fit):
    """One group of a pooled fit."""

    __slots__ = ("_position", "_whole")

    def __init__(self, whole: Fit, position: int, statistics: Statistics) -> None:
        assert isinstance(whole.analysis, Pooled)
        self.likelihood, self.stated_prior = whole.likelihood, whole.stated_prior
        self.statistics, self.pool = statistics, whole.pool
        self.provenance = whole.provenance._replace(repeatable=False)
        self.analysis = whole.analysis.member(position)
        self._whole, self._position = whole, position

    @property
    def log_evidence(self) -> Floats:
        return self.require_whole()

    @property
    def mle(self) -> Any:
        estimate = self._whole.mle
        if isinstance(estimate, dict):
            return {name: self._own(value) for name, value in estimate.items()}
        return self._own(estimate)

    @property
    def prior_weight(self) -> Floats:
        return self._own(self._whole.prior_weight)

    def require_whole(self) -> None:
        raise InputError("this group is pooled with others: ask the whole fit, then pick the group")

    def __reduce__(self) -> tuple[Any, ...]:
        return _Member, (self._whole, self._position, self.statistics)

    def _own(self, values: Floats) -> float:
        return float(values[self._position] if np.ndim(values) else values)


def _plain(value: Floats) -> Floats:
    return value if isinstance(value, dict) or np.ndim(value) else float(value)
