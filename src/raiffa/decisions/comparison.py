"""`compare`: the table that ranks the groups of a fit along one key."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from raiffa import tables
from raiffa._typing import Array, Flags
from raiffa.decisions.best_arm.independent import Comparator, Independent
from raiffa.decisions.best_arm.pooled import Dependent
from raiffa.decisions.segments import Segments
from raiffa.distributions import OPEN_UNIT, tabulated
from raiffa.errors import InputError
from raiffa.inference import Fit, dispersion
from raiffa.inference.analysis import Pooled
from raiffa.numerics.elementwise import quiet

if TYPE_CHECKING:
    import polars as pl

SIGNS = {"highest": 1, "lowest": -1}
ENDS = ("", "_lower", "_upper")

# An arm whose probability of being best is within this of 0 or 1 has clearly no_lift or won.
_CLEAR = 0.01


def compare(
    fit: Fit,
    across: str | None = None,
    *,
    baseline: object = None,
    best: Literal["highest", "lowest"] = "highest",
    on: str | None = None,
    mass: float = 0.95,
) -> "pl.DataFrame":
    """Rank the groups along the key `across`, separately within each segment of the other keys.

    Args:
        fit: a fit with groups. If they are pooled, what they share is integrated over.
        across: the key whose values are the arms. It may be left out if there is no other.
        baseline: an arm to set each other against, which adds `prob_beats_baseline`, `difference`
            (arm − baseline) and `lift` (arm / baseline − 1): medians, with equal-tailed intervals.
        best: whether the highest or the lowest is wanted.
        on: a parameter to compare. By default, the expected value of one observation.
        mass: the probability within each interval.

    The frame has a row for each group. Where a number is null or infinite, `note` says why, except
    that a baseline is not set against itself.

    >>> fit = rf.fit(lk.Binomial(), [100, 123], trials=1000, by=["A", "B"], prior=rf.Beta(1, 1))
    >>> row = compare(fit, baseline="A").row(1, named=True)
    >>> [round(row[name], 4) for name in ("prob_best", "lift_lower", "lift", "lift_upper")]
    [0.9486, -0.0405, 0.2284, 0.5769]
    """
    return tables.convert(tabulate(fit, across, baseline, best, on, mass), fit.provenance.backend)


def tabulate(
    fit: Fit, across: str | None, baseline: object, best: str, on: str | None, mass: float
) -> "pl.DataFrame":
    """What `compare` gives, as a Polars frame."""
    if not isinstance(fit, Fit) or fit.groups is None:
        raise InputError("compare takes a fit with groups: fit it with by=")
    if best not in tuple(SIGNS):
        raise InputError(f"best must be 'highest' or 'lowest', not {best!r}")
    if np.ndim(OPEN_UNIT("mass", mass)):
        raise InputError("a comparison has intervals of one mass")
    segments = Segments(fit.groups, across, baseline)
    comparison = _Comparison(fit, segments, on, SIGNS[best])
    columns = comparison.rank()
    if baseline is not None:
        columns |= comparison.against_baseline(mass)
    note = tables.notes(len(fit.groups), comparison.remarks(columns))
    counts = {"n": fit.statistics["n"], "n_missing": fit.statistics["n_missing"].astype(np.int64)}
    return tables.table(
        fit.groups, {"quantity": on or "expected value", **counts, **columns, "note": note}
    )


class _Comparison:
    """The columns of the table, null where a group cannot be compared with its segment."""

    def __init__(self, fit: Fit, segments: Segments, on: str | None, sign: int) -> None:
        self.fit, self.segments, self.on, self.sign = fit, segments, on, sign
        quantity = partial(fit.likelihood.quantity, on=on)
        posterior = fit.posterior.broadcast_to(segments.codes.shape)
        # A parameter may be proper though the joint posterior is not, but an expected value not.
        marginal = None if on is None else quantity(posterior)
        self.proper = proper = np.asarray((posterior if marginal is None else marginal).is_proper)
        self.compared = segments.everywhere(proper) & (segments.sizes > 1)
        if marginal is None:
            arms = quantity(posterior if proper.all() else posterior[proper])
        else:
            arms = marginal if proper.all() else marginal[proper]
        # `arms` holds the proper groups alone, and `places` gives each group's position in it.
        self.arms, self.places = arms.pooled(None), proper.cumsum() - 1
        self.means = tables.scattered(self.arms.mean(), proper)
        self.comparator: Comparator
        if isinstance(fit.analysis, Pooled) and segments.lie_within(fit.analysis.pools):
            self.comparator = Dependent(
                fit.analysis, quantity, arms, np.ma.getdata(self.means), sign
            )
        else:
            self.arms = tabulated(self.arms)
            self.comparator = Independent(self.arms, self.places, sign)
        self.baseline_may_be_negative: Flags = False

    @quiet
    def rank(self) -> dict[str, Array]:
        results = np.empty((2, len(self.proper)))
        for groups in self.segments.by_size(self.compared):
            results[:, groups] = self.comparator.best_arm(groups)
        best, loss = (np.ma.masked_array(column, ~self.compared) for column in results)
        median = tables.scattered(self.arms.median(), self.proper)
        return {"mean": self.means, "median": median, "prob_best": best, "expected_loss": loss}

    @quiet
    def against_baseline(self, mass: float) -> dict[str, Array]:
        baselines, size = self.segments.baselines, len(self.proper)
        paired = self.compared & (baselines >= 0) & (baselines != np.arange(size))
        results, arms = np.full((7, size), np.nan), np.flatnonzero(paired)
        if arms.size:
            levels = np.array([[0.5], [(1 - mass) / 2], [(1 + mass) / 2]])
            beats, difference, ratio = self.comparator.contrasts(arms, baselines[arms], levels)
            results[:, arms] = np.vstack([beats, difference, ratio - 1])
            self.baseline_may_be_negative = np.zeros(size, dtype=bool)
            negative = self.arms[self.places[baselines[arms]]].cdf(0.0)
            self.baseline_may_be_negative[arms] = negative > levels[1, 0]
        names = ["prob_beats_baseline", *(n + end for n in ("difference", "lift") for end in ENDS)]
        return {n: np.ma.masked_array(v, np.isnan(v)) for n, v in zip(names, results, strict=True)}

    def remarks(self, columns: dict[str, Array]) -> Iterator[tuple[Flags, str]]:
        proper, segments = self.proper, self.segments
        yield ~proper, "improper posterior: needs more data or a proper prior"
        yield proper & ~segments.everywhere(proper), "another arm's posterior is improper"
        yield ~segments.has_arm, "left out: these rows have no arm"
        yield segments.has_arm & (segments.sizes == 1), "no other arm in this segment"
        values = {name: np.ma.filled(column, 0.0) for name, column in columns.items()}
        yield np.isinf(values["mean"]), "the mean is infinite"
        yield np.isnan(values["mean"]), "the mean is undefined"
        yield np.isinf(values["expected_loss"]), "the expected loss is infinite"
        points = [v for name, v in values.items() if name not in ("mean", "expected_loss")]
        yield np.isinf(points).any(axis=0), "a quantile is too large for a double"
        yield self._rests_on_prior(values), "its standing rests mostly on the default prior"
        yield from dispersion.remarks(self.fit.likelihood, self.fit.statistics)
        if "lift" in columns:
            no_lift = np.ma.getmaskarray(columns["lift"]) & ~np.ma.getmaskarray(
                columns["difference"]
            )
            yield (segments.baselines < 0) & (segments.sizes > 1), "no baseline in this segment"
            yield no_lift, "no lift: the baseline may be 0, or too near it"
            yield (
                self.baseline_may_be_negative & ~no_lift,
                "the baseline may be negative, so lift misleads",
            )

    @quiet
    def _rests_on_prior(self, values: dict[str, Array]) -> Flags:
        """Whether an arm has no data, or owes its chance of being best to the default prior.

        The second is so where its maximum likelihood estimate is at an end of the parameter's
        range, as with no successes, unless it has clearly lost, or has clearly won although the
        prior moved it towards the losing end.
        """
        fit, chance, ends = self.fit, values["prob_best"], self.fit.analysis.kernel.support
        if fit.stated_prior is not None:
            return False
        rests_on_prior = np.asarray(fit.statistics["n"] == 0)
        if ends is None:
            return rests_on_prior & self.compared
        mle = np.asarray(fit.mle)
        if (at_an_end := np.isin(mle, ends)).any():
            estimate = mle if self.on else np.asarray(fit.likelihood.expectation(mle))
            prior_favours = self.sign * (values["median"] - estimate) > 0
            is_open = (chance > _CLEAR) & (prior_favours | (chance < 1 - _CLEAR))
            rests_on_prior |= at_an_end & is_open
        return rests_on_prior & self.compared
