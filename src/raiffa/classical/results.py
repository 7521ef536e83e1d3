"""The result of a test: its p-value and interval, and the matching posterior."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

from raiffa import tables
from raiffa._typing import Array, Flags, Floats
from raiffa.classical.samples import Samples
from raiffa.distributions import OPEN_UNIT, POSITIVE, Scalar
from raiffa.errors import DataError, InputError, unknown
from raiffa.likelihoods.base import constant
from raiffa.numerics.elementwise import anywhere, everywhere, quiet
from raiffa.sufficient.accounting import RowCounts

if TYPE_CHECKING:
    import polars as pl
    from narwhals.stable.v2.typing import IntoDataFrame

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]

SIDES = {"two-sided": 0, "greater": 1, "less": -1}
DEFAULT_SCALE = 2**-0.5

_OVERFLOW = "its statistic overflows: give the data in other units"
_IMPROPER = "improper posterior: a sample has no variance"


class Pivot(NamedTuple):
    """What a kind of test makes of its samples.

    Attributes:
        confidence: the pivot's distribution, solved for the quantity under test. Its tails at
            the null are the p-values, and its quantiles are the confidence limits.
        faults: where the test cannot be run, and why.
        means: the posteriors of two means, if that of their difference is not `confidence`.
        effective_n: the n that scales an effect size to a t statistic, if there is one.
    """

    name: str
    quantity: str
    estimate: Floats
    statistic: Floats
    df: Floats
    confidence: Scalar
    faults: Sequence[tuple[Flags, str]]
    means: tuple[Scalar, ...] = ()
    effective_n: Floats | None = None


class Result:
    """A test, or one for each of `groups`: then every number is an array in their order.

    A segment that cannot be tested has NaN, and `summary` says why. A lone test raises instead.

    Attributes:
        quantity: what is tested: the "mean", the "difference" (x − y) or the "variance".
        estimate: its value in the sample.
        statistic: t, z or χ².
        df: its degrees of freedom, infinite for z.
        n_missing: the rows skipped for a missing value or, in a paired test, the pairs.
    """

    def __init__(
        self, pivot: Pivot, samples: Samples, null: float, alternative: Alternative, data: object
    ) -> None:
        if not isinstance(alternative, str) or alternative not in SIDES:
            raise InputError(unknown("alternative", alternative, SIDES))
        self.name, self.quantity = pivot.name, pivot.quantity
        self.null, self.alternative = null, alternative
        self.groups, self.baseline = samples.groups, samples.baseline
        self._pivot, self._samples, self._backend = pivot, samples, tables.backend_of(data)
        self._faults: list[tuple[Flags, str]] = []
        self._is_testable: np.bool_ | Array = np.True_
        for flags, text in (*pivot.faults, (~np.isfinite(pivot.statistic), _OVERFLOW)):
            if anywhere(flags := self._is_testable & flags):
                if not np.ndim(flags):
                    raise DataError(f"the {self.name} cannot be run: {text}")
                self._faults.append((flags, text))
                self._is_testable = self._is_testable & np.logical_not(flags)
        numbers = pivot.estimate, pivot.statistic, pivot.df
        self.estimate, self.statistic, self.df = map(self._if_testable, numbers)
        self.n_missing = np.int64(samples.n_missing) if self._is_batch else int(samples.n_missing)

    @cached_property
    def pvalue(self) -> Floats:
        """How often, were the null true, the statistic would be this extreme.

        A two-sided p-value is twice the smaller tail.
        """

        def pvalue(distribution: Scalar) -> Floats:
            if self.alternative == "greater":
                return distribution.cdf(self.null)
            if self.alternative == "less":
                return distribution.sf(self.null)
            smaller = np.minimum(distribution.cdf(self.null), distribution.sf(self.null))
            return np.minimum(2 * smaller, 1.0)

        return self._where(self._is_testable, pvalue, self._pivot.confidence)

    def interval(self, mass: float = 0.95) -> tuple[Floats, Floats]:
        """The confidence interval. That of a one-sided test is open towards the alternative."""
        mass = constant(OPEN_UNIT, "mass", mass)
        limits = partial(self._limits, mass=mass)
        lower, upper = np.asarray(self._where(self._is_testable, limits, self._pivot.confidence))
        if not self._is_batch:
            return float(lower), float(upper)
        return lower, upper

    @property
    def posterior(self) -> Scalar:
        """The posterior of the quantity under test, under the reference prior.

        Its intervals are the test's, except for Welch's test: there it is Behrens and Fisher's.
        """
        return _difference(*self._posteriors)

    @property
    def has_bayes_factor(self) -> bool:
        """Whether this is a t test of one variance: one-sample, paired or pooled."""
        return self._pivot.effective_n is not None

    def log_bayes_factor(self, scale: float = DEFAULT_SCALE) -> Floats:
        """log [P(data | alternative) / P(data | null)].

        Under the alternative, (mean − null) / sd has a Cauchy prior of this `scale`, or the half of
        it on the side of a one-sided test.
        """
        from raiffa.classical.bayes_factors import log_bayes_factor

        if not self.has_bayes_factor:
            raise InputError(
                f"the {self.name} has no default Bayes factor: only one-sample, paired and "
                "equal_variance=True t tests do"
            )
        scale, side = constant(POSITIVE, "scale", scale), SIDES[self.alternative]
        factor = partial(log_bayes_factor, scale=scale, side=side)
        return self._where(
            self._is_testable, factor, self.statistic, self.df, self._pivot.effective_n
        )

    def summary(
        self, mass: float = 0.95, *, bayesian: bool = False, scale: float = DEFAULT_SCALE
    ) -> "IntoDataFrame":
        """A frame with a row for each test: pandas or Arrow if that came in.

        `bayesian` adds the posterior's `prob_above_null` and credible interval, and the
        `log_bayes_factor` at this `scale` if there is one.
        """
        return tables.convert(self.table(mass, bayesian=bayesian, scale=scale), self._backend)

    def table(self, mass: float, *, bayesian: bool, scale: float) -> "pl.DataFrame":
        """`summary`, always in Polars."""
        lower, upper = self.interval(mass)
        numbers = {"estimate": self.estimate, "statistic": self.statistic, "df": self.df}
        numbers |= {"pvalue": self.pvalue, "confidence_lower": lower, "confidence_upper": upper}
        remarks = list(self._faults)
        if bayesian:
            numbers |= self._bayesian_columns(mass, scale)
            remarks.append((self._is_testable & np.isnan(numbers["prob_above_null"]), _IMPROPER))
        columns = {
            **({} if self.baseline is None else {"baseline": self._baselines()}),
            **{name: s.n for name, s in zip(("n", "n_baseline"), self._samples.each, strict=False)},
            "n_missing": self.n_missing,
            **{name: _masked(column) for name, column in numbers.items()},
            "note": tables.notes(np.size(self.statistic), remarks),
        }
        return tables.table(self.groups, columns)

    def __repr__(self) -> str:
        title = f"{self.name}, null {self.null:.12g}, {self.alternative}"
        skipped = f"{np.sum(self.n_missing):,} skipped for missing values"
        for reason, count in self.rows.left_out.items():
            skipped += f"; {count:,} left out ({reason})"
        skipped += "".join(f"; warning: {text}" for text in self.rows.warnings)
        if self._is_batch:
            return f"{title}: {np.size(self.statistic):,} tests, see summary(); {skipped}"
        names = "estimate", "statistic", "df", "pvalue"
        return f"{title}: {', '.join(f'{n}={getattr(self, n):.4g}' for n in names)}; {skipped}"

    @property
    def rows(self) -> RowCounts:
        """How many rows were `read` from `data=`, and how many were `left_out` for each reason."""
        return self._samples.rows

    @property
    def _is_batch(self) -> bool:
        return isinstance(self._pivot.statistic, np.ndarray)

    @property
    def _posteriors(self) -> tuple[Scalar, ...]:
        return self._pivot.means or (self._pivot.confidence,)

    def _bayesian_columns(self, mass: float, scale: float) -> dict[str, Floats]:
        """The posterior's tail and interval, NaN where it is improper, and any Bayes factor."""

        def summaries(*distributions: Scalar) -> tuple[Floats, ...]:
            posterior = _difference(*distributions)
            return posterior.sf(self.null), *self._limits(posterior, mass)

        proper = self._is_testable
        for posterior in self._posteriors:
            proper = proper & posterior.is_proper
        nothing = np.full((3, *np.shape(proper)), np.nan)
        values = self._where(proper, summaries, *self._posteriors) if anywhere(proper) else nothing
        names = "prob_above_null", "credible_lower", "credible_upper"
        columns = dict(zip(names, np.asarray(values), strict=True))
        if self.has_bayes_factor:
            columns["log_bayes_factor"] = self.log_bayes_factor(scale)
        return columns

    def _baselines(self) -> "pl.Series":
        import polars as pl

        assert self.groups is not None
        return pl.Series([self.baseline] * len(self.groups), dtype=self.groups.frame.dtypes[-1])

    def _limits(self, distribution: Scalar, mass: float) -> tuple[Floats, Floats]:
        if self.alternative == "two-sided":
            return distribution.interval(mass)
        least, most = distribution.support()
        if self.alternative == "greater":
            return distribution.isf(mass), most
        return least, distribution.ppf(mass)

    def _if_testable(self, values: Floats) -> Floats:
        return self._where(self._is_testable, lambda same: same, values)

    @quiet
    def _where(
        self, rows: Flags, formula: Callable[..., Floats | Sequence[Floats]], *batches: object
    ) -> Floats:
        """`formula` of the flagged rows of each batch, with NaN in the other rows."""
        if everywhere(rows):
            values = formula(*batches)
            return float(values) if isinstance(values, float) else np.asarray(values)
        values = np.asarray(formula(*(_taken(batch, rows) for batch in batches)))
        spread = np.full(values.shape[:-1] + np.shape(rows), np.nan)
        spread[..., rows] = values
        return spread


def _taken(batch: object, rows: Flags) -> object:
    return batch[np.asarray(rows)] if isinstance(batch, Scalar) else np.asarray(batch)[rows]


def _masked(column: Floats) -> Array:
    return np.ma.masked_array(np.atleast_1d(column), np.isnan(column))


def _difference(first: Scalar, second: Scalar | None = None) -> Scalar:
    if second is None:
        return first
    from raiffa.distributions import subtract

    first.require_proper()
    second.require_proper()
    return subtract(first, second)
