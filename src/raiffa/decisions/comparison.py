"""`compare`: the table that ranks the groups of a fit along one key."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from raiffa import tables
from raiffa._typing import Array
from raiffa.decisions import misspecification
from raiffa.decisions.best_arm.pooled import Dependent
from raiffa.decisions.columns import compare_posteriors, require_one_mass, sign_of
from raiffa.decisions.crossed import without_crossed_units
from raiffa.decisions.misspecification import Notes
from raiffa.decisions.segments import Segments, arm_key, has_arm
from raiffa.distributions import Distribution, Scalar
from raiffa.errors import InputError
from raiffa.inference import Fit, dispersion
from raiffa.inference.analysis import Pooled
from raiffa.inference.luck import mostly_luck
from raiffa.inference.summary import IMPROPER
from raiffa.kernels import BetaKernel, GammaKernel
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Groups
from raiffa.sufficient.spellings import spelled_alike
from raiffa.tables import Remark

if TYPE_CHECKING:
    import polars as pl
    from narwhals.stable.v2.typing import IntoDataFrame

# An arm whose probability of being best is within this of 0 or 1 has clearly lost or won.
_CLEAR = 0.01
_NAMES_OF_TOTALS = ("total", "totals", "grand total", "subtotal", "all", "overall")


class Comparison(NamedTuple):
    """The table of `compare`, and what a display needs beside it.

    Attributes:
        fit: the fit of the table's groups, before any correction.
        posteriors: those that were compared, one for each row that has a median.
        doubts: for each row, why its numbers may mislead, or null.
    """

    table: "pl.DataFrame"
    across: str
    fit: Fit
    posteriors: Scalar
    doubts: "pl.Series"


def compare(
    fit: Fit,
    across: str | None = None,
    *,
    baseline: object = None,
    best: Literal["highest", "lowest"] = "highest",
    on: str | None = None,
    mass: float = 0.95,
    trust_model: bool = False,
) -> "IntoDataFrame":
    """Rank the groups along the key `across`, separately within each segment of the other keys.

    Args:
        fit: a fit with groups. If they are pooled, what they share is integrated over.
        across: the key whose values are the arms. It may be left out if there is no other.
        baseline: an arm to set each other against, which adds `prob_beats_baseline`, `difference`
            (arm − baseline) and `lift` (arm / baseline − 1): medians, with equal-tailed intervals.
        best: whether the highest or the lowest is wanted.
        on: a parameter to compare. By default, the expected value of one observation.
        mass: the probability within each interval.
        trust_model: give the model's exact answer even where the rows contradict it.

    The model is first tested against the rows. If they are overdispersed or skewed, the uncertainty
    is taken from them. Many blanks are refused, as is an expected value that rests on an assumed
    shape. Units that were seen in two arms are left out, and so are rows with no arm.

    The frame has a row for each arm. `note` says what was corrected, and why a number is null or
    infinite, except that a baseline is not set against itself.

    >>> fit = rf.fit(lk.Binomial(), [100, 123], trials=1000, by=["A", "B"], prior=rf.Beta(1, 1))
    >>> row = compare(fit, baseline="A").row(1, named=True)
    >>> [round(row[name], 4) for name in ("prob_best", "lift_lower", "lift", "lift_upper")]
    [0.9486, -0.0405, 0.2284, 0.5769]
    """
    comparison = compared(
        fit, across, baseline=baseline, best=best, on=on, mass=mass, trust_model=trust_model
    )
    return tables.convert(comparison.table, fit.provenance.backend)


def compared(
    fit: Fit,
    across: str | None,
    *,
    baseline: object,
    best: str,
    on: str | None,
    mass: float,
    trust_model: bool,
) -> Comparison:
    """What `compare` finds, with its table as a Polars frame."""
    if not isinstance(fit, Fit) or fit.groups is None:
        raise InputError(
            "compare takes a fit with groups: fit it with by=, as in rf.fit(lk.Binomial(), "
            "'conversions', trials='visitors', data=table, by='variant')"
        )
    if not isinstance(trust_model, bool | np.bool_):
        raise InputError(f"trust_model must be True or False, not {trust_model!r}")
    sign, across = sign_of(best), arm_key(fit.groups, across)
    require_one_mass(mass)
    groups = fit.groups
    fit, on_crossed = without_crossed_units(fit, across, trust_model=trust_model)
    fit, groups, on_unassigned = _of_arms(fit, groups, across)
    segments = Segments(groups, across, baseline)

    # Test the model against the rows, and correct the posteriors where it fails.
    if not trust_model:
        misspecification.refuse_assumed_shape(fit, on)
        misspecification.refuse_many_blanks(fit)
    tempered = misspecification.allow_for_dispersion(fit, segments, on, trust_model=trust_model)
    posteriors, proper = _quantity(tempered.fit, on, len(groups))
    on_model = tempered.notes
    if not trust_model:
        posteriors, on_skew = misspecification.allow_for_skewness(
            fit, segments, on, posteriors, proper
        )
        posteriors, on_tails = misspecification.without_far_tails(posteriors, proper)
        on_model = on_model.merge(on_skew).merge(on_tails)

    # Rank the arms. Those of one pool are dependent, so what they share is integrated over.
    analysis, marginals, comparator = tempered.fit.analysis, posteriors.pooled(None), None
    if isinstance(analysis, Pooled) and segments.lie_within(analysis.pools):
        means = np.zeros(len(groups))
        means[proper] = marginals.mean()
        quantity = partial(fit.likelihood.quantity, on=on)
        comparator = Dependent(analysis, quantity, posteriors, means, sign)
        on_model = on_model.merge(Notes(list(analysis.remarks_on_comparisons())))
    columns, on_columns = compare_posteriors(
        marginals, proper, segments, sign=sign, mass=mass, comparator=comparator
    )

    # Gather the notes, in the order in which they are read.
    doubts = [*on_model.doubts, *_resting_on_prior(fit, columns, on, sign), *on_crossed.doubts]
    doubts += on_unassigned.doubts
    if not trust_model:
        doubts += [(True, doubt) for doubt in misspecification.doubts_about(fit.provenance.rows)]
    remarks = [
        (~proper, IMPROPER),
        (proper & ~segments.everywhere(proper), "another arm's posterior is improper"),
        *on_columns,
        *on_model.remarks,
        (misspecification.has_many_blanks(fit), "many rows were skipped as missing"),
        *analysis.remarks(),
        *doubts,
        *(mostly_luck(fit, on) if baseline is None and len(groups.names) == 1 else ()),
        *_on_names(groups[across]),
        *on_unassigned.remarks,
        *on_crossed.remarks,
    ]
    note = dispersion.with_figures(tables.notes(len(groups), remarks), tempered.factor)
    doubt = dispersion.with_figures(tables.notes(len(groups), doubts), tempered.factor)
    if not proper.all() and (faults := analysis.faults()):
        note.scatter(list(faults), list(map(str, faults.values())))
    table = {
        "quantity": on or "expected value",
        "n": fit.statistics["n"],
        "n_missing": np.asarray(fit.statistics["n_missing"], dtype=np.int64),
        **columns,
        "dispersion": np.ma.masked_invalid(tempered.dispersion),
        "note": note,
    }
    return Comparison(tables.table(groups, table), across, fit, marginals, doubt)


def _of_arms(fit: Fit, groups: Groups, across: str) -> tuple[Fit, Groups, Notes]:
    """The fit to the groups that have an arm, those groups, and a remark that counts the rest."""
    if (kept := has_arm(groups[across])).all():
        return fit, groups, Notes()
    rows = np.asarray(fit.statistics["n"] + fit.statistics["n_missing"])[~kept].sum()
    groups, prior = Groups(groups.frame.filter(kept)), fit.stated_prior
    if isinstance(prior, Distribution) and prior.batch_shape == kept.shape:
        prior = prior[kept]
    statistics = fit.statistics.map(lambda column: column[kept], groups)
    count = "1 row" if rows == 1 else f"{rows:,.12g} rows"
    remark = True, f"left out of the whole table: {count} with no arm"
    is_like_a_pivot = bool(np.all(statistics["n"] == 1) and rows >= len(groups))
    doubt = (
        "each arm labels just one row: if a label also stands for the rows below, fill it down, "
        "and if not, leave those out with where="
    )
    notes = Notes([remark], [(is_like_a_pivot, doubt)])
    return Fit(fit.likelihood, prior, statistics, fit.pool, fit.provenance), groups, notes


def _on_names(key: "pl.Series") -> Iterator[Remark]:
    """Remarks on arms whose names suggest that they are not arms of their own."""
    arms = [arm for arm in key.unique().to_list() if isinstance(arm, str)]
    if twins := [name for names in spelled_alike(arms) for name in names]:
        remark = "another arm's name differs only in spelling: if they are one arm, recode them"
        yield key.is_in(twins).to_numpy(), remark
    if totals := [arm for arm in arms if arm.strip().casefold() in _NAMES_OF_TOTALS]:
        remark = "its name suggests a total of the other arms: if so, leave it out with where="
        yield key.is_in(totals).to_numpy(), remark


def _quantity(fit: Fit, on: str | None, size: int) -> tuple[Scalar, Array]:
    """The posteriors of what is compared, for the groups where it is proper, and which those are.

    A parameter's may be proper though the joint posterior is not, but an expected value's may not.
    """
    posterior, likelihood = fit.posterior.broadcast_to((size,)), fit.likelihood
    if on is None:
        proper = np.asarray(posterior.is_proper)
        return likelihood.quantity(posterior if proper.all() else posterior[proper], None), proper
    marginal = likelihood.quantity(posterior, on)
    proper = np.asarray(marginal.is_proper)
    return marginal if proper.all() else marginal[proper], proper


@quiet
def _resting_on_prior(
    fit: Fit, columns: dict[str, Array], on: str | None, sign: int
) -> list[Remark]:
    """The arms that have next to no data, or owe their chance of being best to the default prior.

    The prior decides where the maximum likelihood estimate is at an end of the parameter's range,
    as with no successes, or where discounting has left less than one event. An arm gets no remark
    if it has clearly lost, or has clearly won although the prior moved it towards the losing end.
    """
    if fit.stated_prior is not None:
        return []
    chance, kernel = np.ma.filled(columns["prob_best"], np.nan), fit.analysis.kernel
    n = events = np.asarray(fit.statistics["n"])
    if isinstance(counts := kernel.in_conjugate_variable(), BetaKernel | GammaKernel):
        events = np.minimum(counts.a, counts.b if isinstance(counts, BetaKernel) else np.inf)
    has_under_one_event = fit.provenance.discounted & (events < 1)
    is_at_an_end: Array = np.zeros(n.shape, dtype=bool)
    prior_matters = chance > _CLEAR
    if kernel.support is not None:
        mle = np.asarray(fit.mle)
        is_at_an_end = np.isin(mle, kernel.support)
        if is_at_an_end.any() or has_under_one_event.any():
            estimate = mle if on else np.asarray(fit.likelihood.expectation(mle))
            prior_favours = sign * (np.ma.filled(columns["median"], np.nan) - estimate) > 0
            prior_matters &= prior_favours | (chance < 1 - _CLEAR) | (n < 1)
    is_ranked_without_rows = (n == 0) & ~np.isnan(chance)
    is_discounted_away = has_under_one_event & (n > 0)
    claim = "its standing rests mostly on the default prior"
    advice = "as discounting has left it less than one event: give a proper prior="
    return [
        (is_ranked_without_rows | (is_at_an_end & prior_matters & ~is_discounted_away), claim),
        (is_discounted_away & prior_matters, f"{claim}, {advice}"),
    ]
