"""One metric's rows of an experiment's table: posteriors, comparisons, verdicts and notes."""

import ast
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from raiffa import tables
from raiffa._typing import Array
from raiffa.decisions import skewness
from raiffa.decisions.columns import (
    INFINITE_MEAN,
    LIFT_MISLEADS,
    UNDEFINED_MEAN,
    compare_posteriors,
)
from raiffa.decisions.crossed import MANY_CROSSED
from raiffa.decisions.misspecification import (
    DOUBTS_OF_WARNINGS,
    are_many_blanks,
    as_formula,
    doubts_about,
)
from raiffa.distributions import Beta, Scalar
from raiffa.errors import DataError, InputError
from raiffa.experiments import lifts
from raiffa.experiments.design import Design
from raiffa.experiments.estimates import Layout, estimate
from raiffa.experiments.scan import Scan
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient.formulas.compiler import is_aggregate
from raiffa.tables import Remark
from raiffa.text.formulas import MAX_LENGTH, formula_tree
from raiffa.text.syntax import reading

# With fewer units in an arm, its standard error is too rough for a verdict.
FEWEST_UNITS = 20
# A hierarchy needs this many segments to learn how much they differ.
_FEWEST_SEGMENTS = 3

# In an arm of this many units, one that makes this share of the variance is worth a note.
_MANY_UNITS, _OUTLIER_SHARE = 200, 0.25

_UNBALANCED = (
    "no verdict, as the covariates differ between the arms beyond chance, so the treatment may "
    "have changed them: use only covariates that were known beforehand"
)
_OUTLIER = (
    "one extreme unit makes over a quarter of this arm's variance, and so widens the interval: "
    "consider a cap, as in min(sum(x), 500)"
)
# A readout claims nothing of a row that has one of these in its note.
DOUBTS = [skewness.CAPPED, _UNBALANCED, MANY_CROSSED, *DOUBTS_OF_WARNINGS.values()]


class MetricAnalysis:
    """A metric in each group, which is an arm in a segment.

    Attributes:
        is_beta: whether the metric is a plain 0 or 1, and so has a Beta posterior.
        has_enough: whether each group has the units for a variance.
        varies: whether the metric varies in each group's segment.
        is_answered: whether each group has both, and so a posterior.
        is_treatment: whether each group is an arm other than the baseline.
        arms: the positions of the groups that are compared with a baseline.
        remarks: each note's text, after a mask of the groups that get it. `columns` adds to them.
    """

    @quiet
    def __init__(self, name: str, scan: Scan, layout: Layout, design: Design) -> None:
        self.name, self.metric = name, design.metrics[name]
        self.design, self.layout = design, layout
        self.moments, segments = scan.moments[name], layout.segments
        self.n_missing = layout.total(scan.units - self.moments.n)
        self._refuse_blanks(layout.total(scan.units))
        self.estimates = estimates = estimate(self.moments, layout)

        self.is_beta = self.moments.is_binary and not (self.metric.covariates or design.strata)
        self.has_enough = estimates.df >= 1
        self.varies = segments.total(estimates.variance, self.has_enough) > 0
        if self.is_beta:
            ones = segments.total(estimates.mean, self.has_enough)
            self.varies |= (ones > 0) & (ones < segments.total(self.has_enough))
        self.is_answered = answered = self.has_enough & self.varies
        baselines = segments.baselines
        self.is_treatment = baselines != np.arange(len(baselines))
        self.arms = np.flatnonzero(
            self.is_treatment & (baselines >= 0) & answered & answered[baselines]
        )
        self.remarks: list[Remark] = list(self._reasons_for_no_answer())
        has_outlier = (estimates.largest_share > _OUTLIER_SHARE) & (estimates.n >= _MANY_UNITS)
        self.remarks += [
            (answered & estimates.is_unbalanced, _UNBALANCED),
            (answered & has_outlier & (not self.moments.is_binary), _OUTLIER),
            (answered & are_many_blanks(scan.n_crossed, scan.assignments.sum()), MANY_CROSSED),
            *((answered, doubt) for doubt in doubts_about(scan.rows, self.metric.outcomes)),
        ]

    @quiet
    def columns(self) -> dict[str, object]:
        """The columns of the table, after the keys."""
        arms, baselines = self.arms, self.layout.segments.baselines
        effects = lifts.effects_of(self.estimates, arms, baselines[arms], self.metric)
        has_lift = self._mask_of(arms[effects.is_lift])
        columns = self._comparisons(lacks_lift=self._mask_of(arms[~effects.is_lift]))
        columns["log_lift"] = _nullable_column(effects.estimate[effects.is_lift], has_lift)
        columns["log_lift_se"] = _nullable_column(effects.standard_error[effects.is_lift], has_lift)
        is_shrunk = self._shrink(columns, has_lift)
        # A shrunken lift comes from the log lift, which a baseline near 0 only makes uncertain.
        self.remarks = [
            (flags & ~is_shrunk if text == LIFT_MISLEADS else flags, text)
            for flags, text in self.remarks
        ]
        columns["log_bayes_factor"], directions = self._bayes_factors(effects)
        if self.design.final:
            directions = self._directions_of_intervals(columns, has_lift, is_shrunk)
        verdicts, n = self._verdicts(directions), self.estimates.n.astype(np.int64)
        return {"n": n, **columns, "verdict": verdicts, "note": self._notes()}

    def _comparisons(self, lacks_lift: Array) -> dict[str, Array]:
        """`value`, and the columns that `compare` has from `prob_best` on."""
        segments, sign, mass = self.layout.segments, self.metric.sign, self.design.mass
        columns, remarks = compare_posteriors(
            self._posteriors(), self.is_answered, segments, sign=sign, mass=mass
        )
        for end in ("", "_lower", "_upper"):
            columns["lift" + end] = np.ma.masked_where(lacks_lift, columns["lift" + end])
        # The table has no posterior mean to remark on, and gives one reason for a missing lift.
        del columns["mean"]
        self.remarks += [
            (flags & ~lacks_lift if "lift" in text else flags, text)
            for flags, text in remarks
            if text not in (INFINITE_MEAN, UNDEFINED_MEAN)
        ]
        self.remarks.append(
            (lacks_lift, "no lift, as an observed mean is 0 or less: read the difference")
        )
        return {"value": columns.pop("median"), **columns}

    def _bayes_factors(self, effects: lifts.Effects) -> tuple[Array, Array]:
        """The log Bayes factors, and the direction of each effect that they make clear.

        That is 1 above the null and −1 below it, or 0 for a factor under 1 / (1 − mass).
        """
        # Where every unit of one arm has 0 and every unit of the other 1, there is no error to use.
        has_error = effects.standard_error > 0
        effects = lifts.Effects(*(field[has_error] for field in effects))
        factors = lifts.log_bayes_factors(effects, self.design.priors.get(self.name))
        is_clear = factors >= -np.log1p(-self.design.mass)
        has_factor = self._mask_of(self.arms[has_error])
        directions = _nullable_column(
            is_clear * np.sign(effects.estimate - effects.null), has_factor
        )
        return _nullable_column(factors, has_factor), np.ma.filled(directions, 0.0)

    def _posteriors(self) -> Scalar:
        """The posteriors of the means, for the groups that are answered."""
        estimates, answered = self.estimates, self.is_answered
        if self.is_beta:
            n = estimates.n[answered]
            successes = np.round(n * estimates.mean[answered])
            return Beta(successes + 0.5, n - successes + 0.5)
        is_constant = answered & (estimates.variance == 0)
        variance = np.where(is_constant, estimates.pooled_variance, estimates.variance)
        parameters = estimates.df, estimates.mean, np.sqrt(variance), estimates.skew
        posteriors, is_capped = skewness.corrected_mean(*(each[answered] for each in parameters))
        self.remarks += [
            (is_constant, "the metric is constant in this arm, so the pooled variance was used"),
            (self._mask_of(np.flatnonzero(answered)[is_capped]), skewness.CAPPED),
        ]
        return posteriors

    def _shrink(self, columns: dict[str, Array], has_lift: Array) -> Array:
        """Put shrunken lifts in `columns`, and return which groups have one.

        Where `shrink=True` has enough segments, its hierarchy is used in place of `prior=`.
        """
        log_lifts, errors = (np.ma.getdata(columns[name]) for name in ("log_lift", "log_lift_se"))
        pools = self.layout.arm
        is_pooled = has_lift & (np.bincount(pools, has_lift)[pools] >= _FEWEST_SEGMENTS)
        is_pooled &= self.design.shrink
        prior = self.design.priors.get(self.name)
        takes_prior = has_lift & ~is_pooled & (prior is not None)
        for groups, model in ((is_pooled, None), (takes_prior, prior)):
            if groups.any():
                posteriors = lifts.posterior_log_lifts(
                    log_lifts[groups], errors[groups], model, pools[groups]
                )
                shrunk = lifts.lift_columns(posteriors, self.metric.sign, self.design.mass)
                for name, values in shrunk.items():
                    columns[name][groups] = values
        too_few = f"not shrunk across segments, as under {_FEWEST_SEGMENTS} of them have a lift"
        self.remarks.append((has_lift & ~is_pooled & self.design.shrink, too_few))
        return np.asarray(is_pooled | takes_prior)

    def _directions_of_intervals(
        self, columns: dict[str, Array], has_lift: Array, is_shrunk: Array
    ) -> Array:
        """1 where the interval lies above the null, −1 where it lies below, and otherwise 0."""
        tolerated = self.metric.tolerated_lift
        by_lift = has_lift if tolerated else is_shrunk
        baseline = self.estimates.mean[self.layout.segments.baselines]
        lower, upper = (
            np.where(
                by_lift,
                np.ma.filled(columns["lift" + end], np.nan) - tolerated,
                np.ma.filled(columns["difference" + end], np.nan) - tolerated * abs(baseline),
            )
            for end in ("_lower", "_upper")
        )
        return np.select([lower > 0, upper < 0], [1, -1], 0)

    def _verdicts(self, directions: Array) -> pl.Series:
        """The verdicts on arms that are known to be higher (1) or lower (−1) than the null."""
        n = self.estimates.n_informative
        is_early = np.minimum(n, n[self.layout.segments.baselines]) < FEWEST_UNITS
        needed = f"a verdict needs {FEWEST_UNITS} units in each arm"
        if (self.estimates.n_informative < self.estimates.n).any():
            needed += ", not counting those whose numerator and denominator are both 0"
        self.remarks.append((is_early & self._mask_of(self.arms), needed))
        bad, good = ("worse", "better") if self.metric.guardrail is None else ("harmed", "safe")
        is_withheld = is_early | self.estimates.is_unbalanced
        # −1, 0 and 1 pick the first three verdicts, and a baseline gets the null after them.
        verdicts = pl.Series([bad, "undecided", good, None])
        choices = np.where(is_withheld, 0, directions * self.metric.sign).astype(int) + 1
        return verdicts.gather(np.where(self.is_treatment, choices, 3))

    def _reasons_for_no_answer(self) -> Iterator[Remark]:
        """A remark for each reason that a group may have no posterior, or lack a comparison."""
        segments, estimates = self.layout.segments, self.estimates
        no_denominator = (estimates.n >= 2) & ~np.isfinite(estimates.mean)
        yield no_denominator, "the denominator adds up to 0"
        yield ~self.has_enough & ~no_denominator, "too few units"
        adjusted = ", once adjusted" * bool(self.metric.covariates or self.design.strata)
        is_constant = self.has_enough & ~self.varies
        is_zero = segments.total(abs(estimates.mean), self.has_enough) == 0
        yield (
            is_constant & is_zero,
            "the metric is constant, at 0 for every unit, so check its formula",
        )
        yield is_constant & ~is_zero, f"the metric is constant in each arm{adjusted}"
        yield self.is_answered & ~segments.everywhere(self.is_answered), "another arm has no answer"

    def _notes(self) -> pl.Series:
        """The remarks, after the numbers of units that this metric leaves out."""
        layout, sizes = self.layout, self.moments.n
        in_small_strata = layout.total(sizes * layout.in_small_strata(sizes))
        left_out = {
            "with no value": self.n_missing,
            "from strata in which some arm has under two": in_small_strata,
        }
        notes = tables.notes(len(self.n_missing), self.remarks)
        for reason, counts in left_out.items():
            rows = np.flatnonzero(counts)
            texts = [f"left out {n:,.0f} unit{'s' * int(n != 1)} {reason}" for n in counts[rows]]
            joined = [
                "; ".join(filter(None, pair)) for pair in zip(notes[rows], texts, strict=True)
            ]
            notes = notes.scatter(rows, joined) if joined else notes
        return notes

    def _refuse_blanks(self, units: Array) -> None:
        """Refuse a metric with many blanks: they may be zeros or unknown, which differ widely."""
        arms, codes = self.layout.arms, self.layout.arm
        blanks, units = np.bincount(codes, self.n_missing), np.bincount(codes, units)
        has_many = are_many_blanks(blanks, units - blanks)
        if self.metric.per or _has_aggregate(self.metric.formula) or not has_many.any():
            return
        arm, text = int(has_many.argmax()), as_formula(self.metric.formula)
        raise DataError(
            f"the metric {self.name!r} is missing for {blanks[arm]:,.0f} of the {units[arm]:,.0f} "
            f'units of {arms[arm]!r}. If a blank means 0, write "fill({text}, 0)". For the mean of '
            f'those that have a value, write Metric("fill({text}, 0)", per="not missing({text})")'
        )

    def _mask_of(self, positions: Array) -> Array:
        flags = np.zeros(len(self.is_answered), dtype=bool)
        flags[positions] = True
        return flags


def _nullable_column(values: Array, flags: Array) -> Array:
    """A column with `values` where the flags are set, and null elsewhere."""
    return np.asanyarray(tables.scattered(values, flags))


def _has_aggregate(text: str) -> bool:
    """Whether a formula rolls rows up, as `mean(x)` does, and so says what becomes of blanks."""
    with suppress(InputError), reading(text, MAX_LENGTH):
        return any(map(is_aggregate, ast.walk(formula_tree(text))))
    return False
