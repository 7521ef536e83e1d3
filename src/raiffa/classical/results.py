"""The result of a test, read both ways."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from raiffa import tables
from raiffa._typing import Flags, Floats
from raiffa.classical.samples import Samples
from raiffa.distributions import OPEN_UNIT, POSITIVE, anywhere, everywhere
from raiffa.errors import DataError, InputError, unknown
from raiffa.likelihoods.base import constant
from raiffa.numerics.elementwise import quiet

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]

SIDES = {"two-sided": 0, "greater": 1, "less": -1}
DEFAULT_SCALE = 2**-0.5


class Pivot(NamedTuple):
    """What a kind of test makes of its samples.

    Attributes:
        confidence: the pivot's law, solved for the quantity under test. Its tails at the null are
            the p-values, and its quantiles are the confidence limits.
        faults: where the test cannot be run, and why.
        means: the posteriors of two means, if that of their difference is not `confidence`.
        effective_n: the n that scales an effect size to a t statistic, if there is one.
    """

    name: str
    quantity: str
    estimate: Floats
    statistic: Floats
    df: Floats
    confidence: Any
    faults: Sequence[tuple[Flags, str]]
    means: tuple[Any, ...] = ()
    effective_n: Floats = None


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
        self, pivot: Pivot, samples: Samples, null: float, alternative: Alternative, data: Any
    ) -> None:
        if not isinstance(alternative, str) or alternative not in SIDES:
            raise InputError(unknown("alternative", alternative, SIDES))
        self.name, self.quantity = pivot.name, pivot.quantity
        self.null, self.alternative = null, alternative
        self.groups, self.baseline = samples.groups, samples.baseline
        self._pivot, self._samples, self._backend = pivot, samples, tables.backend_of(data)
        self._faults, self._sound = [], np.True_
        for flags, text in (*pivot.faults, (~np.isfinite(pivot.statistic), _OVERFLOW)):
            if anywhere(flags := flags & self._sound):
                if not np.ndim(flags):
                    raise DataError(f"the {self.name} cannot be run: {text}")
                self._faults.append((flags, text))
                self._sound = self._sound & ~flags
        numbers = pivot.estimate, pivot.statistic, pivot.df
        self.estimate, self.statistic, self.df = (
            self._where(self._sound, _same, x) for x in numbers
        )
        self.n_missing = np.int64(samples.n_missing) if self._is_batch else int(samples.n_missing)

    @cached_property
    def pvalue(self) -> Floats:
        """How often, were the null true, the statistic would be this extreme.

        A two-sided p-value is twice the smaller tail.
        """

        def pvalue(law: Any) -> Floats:
            if self.alternative == "two-sided":
                return np.minimum(2 * np.minimum(law.cdf(self.null), law.sf(self.null)), 1.0)
            return law.cdf(self.null) if self.alternative == "greater" else law.sf(self.null)

        return self._where(self._sound, pvalue, self._pivot.confidence)

    def interval(self, mass: float = 0.95) -> tuple[Floats, Floats]:
        """The confidence interval. That of a one-sided test is open towards the alternative."""
        mass = constant(OPEN_UNIT, "mass", mass)
        law = self._pivot.confidence
        lower, upper = self._where(self._sound, lambda law: self._limits(law, mass), law)
        return lower, upper

    @property
    def posterior(self) -> Any:
        """The Bayesian twin: the law of the quantity under test, given the reference prior.

        Its intervals are the test's, but for Welch's, whose twin is the Behrens-Fisher law.
        """
        return _contrast(*self._twins)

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
        return self._where(self._sound, factor, self.statistic, self.df, self._pivot.effective_n)

    def summary(
        self, mass: float = 0.95, *, bayesian: bool = False, scale: float = DEFAULT_SCALE
    ) -> Any:
        """A frame with a row for each test: pandas or Arrow if that came in.

        `bayesian` adds the twin's `prob_above_null` and credible interval, and the
        `log_bayes_factor` at this `scale` if there is one.
        """
        lower, upper = self.interval(mass)
        numbers = {"estimate": self.estimate, "statistic": self.statistic, "df": self.df}
        numbers |= {"pvalue": self.pvalue, "confidence_lower": lower, "confidence_upper": upper}
        remarks = list(self._faults)
        if bayesian:
            numbers |= self._twin_columns(mass, scale)
            remarks.append((self._sound & np.isnan(numbers["prob_above_null"]), _IMPROPER))
        columns = {
            **({} if self.baseline is None else {"baseline": self._baselines()}),
            **{name: s.n for name, s in zip(("n", "n_baseline"), self._samples.each, strict=False)},
            "n_missing": self.n_missing,
            **{name: _nulled(column) for name, column in numbers.items()},
            "note": tables.notes(np.size(self.statistic), remarks),
        }
        return tables.convert(tables.table(self.groups, columns), self._backend)

    def __repr__(self) -> str:
        title = f"{self.name}, null {self.null:.12g}, {self.alternative}"
        skipped = f"{np.sum(self.n_missing):,} skipped for missing values"
        for reason, count in self._samples.rows.left_out.items():
            skipped += f"; {count:,} left out ({reason})"
        if self._is_batch:
            return f"{title}: {self.statistic.size:,} tests, see summary(); {skipped}"
        names = "estimate", "statistic", "df", "pvalue"
        return f"{title}: {', '.join(f'{n}={getattr(self, n):.4g}' for n in names)}; {skipped}"

    @property
    def _is_batch(self) -> bool:
        return isinstance(self._pivot.statistic, np.ndarray)

    @property
    def _twins(self) -> tuple[Any, ...]:
        return self._pivot.means or (self._pivot.confidence,)

    def _twin_columns(self, mass: float, scale: float) -> dict[str, Floats]:
        def reading(*laws: Any) -> tuple[Floats, ...]:
            posterior = _contrast(*laws)
            return posterior.sf(self.null), *self._limits(posterior, mass)

        proper = reduce(np.logical_and, (law.is_proper for law in self._twins), self._sound)
        nothing = np.full((3, *np.shape(proper)), np.nan)
        values = self._where(proper, reading, *self._twins) if anywhere(proper) else nothing
        columns = dict(
            zip(("prob_above_null", "credible_lower", "credible_upper"), values, strict=True)
        )
        if self.has_bayes_factor:
            columns["log_bayes_factor"] = self.log_bayes_factor(scale)
        return columns

    def _baselines(self) -> Any:
        import polars as pl

        assert self.groups is not None
        return pl.repeat(
            self.baseline, len(self.groups), dtype=self.groups.frame.dtypes[-1], eager=True
        )

    def _limits(self, law: Any, mass: float) -> Any:
        if self.alternative == "two-sided":
            return law.interval(mass)
        least, most = law.support()
        return (law.isf(mass), most) if self.alternative == "greater" else (least, law.ppf(mass))

    @quiet
    def _where(self, rows: Flags, formula: Callable[..., Any], *batches: Any) -> Any:
        """`formula` of the flagged rows of each batch, with NaN in the other rows."""
        if everywhere(rows):
            values = formula(*batches)
            return float(values) if isinstance(values, float) else values
        values = np.asarray(formula(*(batch[rows] for batch in batches)))
        spread = np.full(values.shape[:-1] + rows.shape, np.nan)
        spread[..., rows] = values
        return spread


_OVERFLOW = "its statistic overflows: give the data in other units"
_IMPROPER = "improper posterior: a sample has no variance"


def _same(value: Floats) -> Floats:
    return value


def _nulled(column: Floats) -> Any:
    return np.ma.masked_array(np.atleast_1d(column), np.isnan(column))


def _contrast(first: Any, second: Any = None) -> Any:
    if second is None:
        return first
    from raiffa.distributions.contrasts.arithmetic import subtract

    first.require_proper()
    second.require_proper()
    return subtract(first, second)
