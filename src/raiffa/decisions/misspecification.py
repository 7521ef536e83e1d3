"""What `compare` does where the rows contradict the model.

It refuses what no correction can fix: an expected value that rests on an assumed shape, and values
that are often blank. Otherwise it takes the uncertainty from the rows, through their dispersion or
their skewness. Rows that agree with the model keep their exact posterior.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.decisions import skewness
from raiffa.decisions.columns import TAIL_LEFT_OUT
from raiffa.decisions.segments import Segments
from raiffa.distributions import NormalInverseGamma, Scalar, StudentT
from raiffa.errors import DataError, InputError, NoMaximumError
from raiffa.files.shards import LIKE_A_TOTAL
from raiffa.inference import Fit, dispersion, survivors
from raiffa.inference.analysis import Pooled
from raiffa.inference.dispersion import Dispersion, NullDistribution
from raiffa.inference.grid.marginal import CutMarginal, GridMarginal
from raiffa.likelihoods import Hurdle, LogNormal, Normal
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Skewed
from raiffa.sufficient.accounting import NOT_INDEPENDENT, RowCounts
from raiffa.sufficient.formulas.unmatched import SPELLED_TWICE, misses_rows
from raiffa.sufficient.patterns import CONFOUNDED, CUMULATIVE
from raiffa.tables import Remark

_LEVEL = 0.05
_FEW_ROWS = 10
# Below this, the skewness of a mean moves a tail of 2.5% by less than half a point.
_NEGLIGIBLE_SKEW = 0.05
_MOST_BLANK_SHARE, _FEWEST_BLANKS = 0.2, 20
_TRUST = "trust_model=True"
_NOT_KEPT = ", since Moments and fits saved in format 1 do not keep enough: fit the rows themselves"
# Words in a warning about the rows, and the doubt that such a warning casts on any comparison.
DOUBTS_OF_WARNINGS = {
    NOT_INDEPENDENT: "one person seems to have several rows, so give unit=",
    LIKE_A_TOTAL: "a row that may be a total was counted",
    SPELLED_TWICE: "a formula misses the rows that spell its text in another way",
    CUMULATIVE: "the rows seem to be running totals, so keep only the latest",
    CONFOUNDED: "the arms' shares change along with the rate, so compare within periods or strata",
}


class Notes(NamedTuple):
    """What a step of `compare` adds to the table's notes.

    Attributes:
        remarks: what was done, or could not be checked.
        doubts: why the numbers may still mislead. A readout gives no firm verdict on those rows.
    """

    remarks: Sequence[Remark] = ()
    doubts: Sequence[Remark] = ()

    def merge(self, other: "Notes") -> "Notes":
        return Notes([*self.remarks, *other.remarks], [*self.doubts, *other.doubts])


class Tempered(NamedTuple):
    """A fit whose likelihood is raised to a power, in the groups that are overdispersed.

    Attributes:
        dispersion: each group's own, or NaN.
        factor: the dispersion that each group's notes quote.
    """

    fit: Fit
    dispersion: Array
    factor: Array
    notes: Notes = Notes()


def doubts_about(rows: RowCounts, formulas: Sequence[str] | None = None) -> list[str]:
    """Why no verdict on these rows is firm, from the warnings that reading them gave.

    If the verdict rests on only some `formulas`, a spelling that others miss casts no doubt on it.
    """
    own = tuple(map(misses_rows, formulas or ()))
    warnings = " ".join(
        text
        for text in rows.warnings
        if formulas is None or SPELLED_TWICE not in text or text.startswith(own)
    )
    return [doubt for words, doubt in DOUBTS_OF_WARNINGS.items() if words in warnings]


def refuse_assumed_shape(fit: Fit, on: str | None) -> None:
    """Refuse an expected value that rests on an assumed shape, which no amount of data mends."""
    likelihood = fit.likelihood
    if on is None and likelihood.declared_as in (Hurdle, LogNormal):
        raise InputError(
            f"under {likelihood!r} the expected value is right only if the assumed shape is, "
            "however many the rows. To compare means, use experiment, which assumes no shape. Or "
            f"name a parameter with on=, from {list(likelihood.parameters)}, or give {_TRUST}"
        )


def has_many_blanks(fit: Fit) -> Array:
    """Whether so many of an arm's rows were missing that the rest may not be typical."""
    return are_many_blanks(fit.statistics["n_missing"], fit.statistics["n"])


def are_many_blanks(blank: Floats, counted: Floats) -> Array:
    """`has_many_blanks`, from the numbers of rows that were skipped and that were counted."""
    return np.asarray((blank >= _FEWEST_BLANKS) & (blank > _MOST_BLANK_SHARE * (blank + counted)))


def refuse_many_blanks(fit: Fit) -> None:
    """Refuse to guess whether many blanks mean 0.

    Discounting shrinks the rows that count but not the number skipped, so it hides their share.
    """
    if fit.provenance.discounted or not (flagged := has_many_blanks(fit)).any():
        return
    assert fit.groups is not None
    worst = int(np.argmax(np.where(flagged, fit.statistics["n_missing"], 0)))
    blank, counted = (np.asarray(fit.statistics[name])[worst] for name in ("n_missing", "n"))
    values = as_formula(fit.provenance.reading.columns.get("values"))
    # A filter acts on rows, before they are rolled up into units.
    column = re.sub(r"^(?:mean|min|max)\((.*)\)$", r"\1", values)
    column = column if fit.provenance.reading.selection.unit else values
    skipped = (
        f"{blank:,.0f} of the {blank + counted:,.0f} rows of {fit.groups[worst]!r} were skipped"
    )
    if np.asarray(survivors.may_be_lost(fit))[worst]:
        raise DataError(f"{skipped} as missing, and {survivors.ADVICE}. Or give {_TRUST}")
    raise DataError(
        f'{skipped} as missing, so say what a blank means. If it is 0, fit "fill({values}, 0)". '
        f'To compare only the rows that have a value, fit with where="not missing({column})", '
        f"or give {_TRUST}"
    )


def as_formula(values: object) -> str:
    """The column or formula that was fitted, as it is written within another formula."""
    if not isinstance(values, str):
        return "x"
    is_formula = re.search(r"\w\(|`| [-+*/<>=!]+ ", values)
    return values if values.isidentifier() or is_formula else f"`{values}`"


@quiet
def allow_for_dispersion(
    fit: Fit, segments: Segments, on: str | None, *, trust_model: bool
) -> Tempered:
    """Raise the likelihood to the power 1 / dispersion, in segments where it is beyond chance.

    Each arm takes the largest of 1, its own dispersion and the pooled one. Its own alone is too low
    in a small arm that has missed the rare large values, and the pooled one alone in a small arm
    that truly varies more.
    """
    likelihood, statistics = fit.likelihood, fit.statistics
    if isinstance(likelihood, Hurdle) and on != likelihood.parameters[0]:
        statistics, likelihood = likelihood.of_nonzero(statistics), likelihood.positive
    n = np.asarray(statistics["n"])
    direction = dispersion.direction_of(fit, on)
    if (own := dispersion.estimate(likelihood, statistics, direction)) is None:
        return Tempered(fit, np.full(n.shape, np.nan), np.ones(n.shape))
    remarks: list[Remark] = [(dispersion.is_approximate(statistics), dispersion.APPROXIMATE)]
    if trust_model:
        doubts = dispersion.remarks(likelihood, own)
        return Tempered(fit, own.value, own.value, Notes(remarks, doubts))

    unchecked = dispersion.was_not_kept(statistics) & (n >= 2)
    remarks.append((unchecked, f"the dispersion was not checked{_NOT_KEPT}"))
    pooled, null = _pooled(own, segments)
    is_dispersed = null.pvalue(pooled) < _LEVEL
    factor = np.where(is_dispersed, np.fmax(np.fmax(own.value, pooled), 1.0), 1.0)
    if not is_dispersed.any():
        return Tempered(fit, own.value, factor, Notes(remarks))
    widened = (
        f"overdispersed, so its variance was taken as {dispersion.PLACEHOLDER} times the model's"
    )
    remarks += [
        (is_dispersed, widened),
        (
            is_dispersed & fit.provenance.censored,
            "allowing for overdispersion may not be enough if the arms' follow-up differs",
        ),
    ]
    too_few = f"allowing for overdispersion may not be enough with under {_FEW_ROWS} rows"
    doubts = [(is_dispersed & (n < _FEW_ROWS), too_few)]
    tempered = fit.statistics.scaled(1 / factor)
    fit = Fit(fit.likelihood, fit.stated_prior, tempered, fit.pool, fit.provenance)
    try:
        fit.require_answer()
    except NoMaximumError as error:
        raise NoMaximumError(f"once the rows' overdispersion is allowed for, {error}") from None
    return Tempered(fit, own.value, factor, Notes(remarks, doubts))


def without_far_tails(posteriors: Scalar, present: Array) -> tuple[Scalar, Notes]:
    """Posteriors from a grid, with a finite mean where only a negligible tail makes it infinite.

    Under `NegativeBinomial()`, say, the mean is infinite however many the rows, because no data can
    rule out a shape near 0. No decision should rest on that.
    """
    if not isinstance(posteriors, GridMarginal):
        return posteriors, Notes()
    cut, is_changed = CutMarginal.of_marginal(posteriors), np.zeros_like(present)
    is_changed[present] = np.isinf(posteriors.mean()) & np.isfinite(cut.mean())
    if not is_changed.any():
        return posteriors, Notes()
    return cut, Notes([(is_changed, TAIL_LEFT_OUT)])


def _pooled(own: Dispersion, segments: Segments) -> tuple[Array, NullDistribution]:
    """The mean of each segment's dispersions, weighted by their degrees of freedom."""
    total = partial(segments.total, where=np.isfinite(own.value))
    weight, each = (own.n - 1) / total(own.n - 1), own.null()
    null = NullDistribution(
        variance=total(weight**2 * each.variance),
        third_cumulant=total(weight**3 * each.third_cumulant),
        step=total(weight**2 * each.step),
    )
    return total(weight * own.value), null


@quiet
def allow_for_skewness(
    fit: Fit, segments: Segments, on: str | None, means: Scalar, present: Array
) -> tuple[Scalar, Notes]:
    """Correct the `means` of the groups `present`, in segments whose skewness is beyond chance."""
    moments = fit.statistics.kinds.get("x")
    is_normal_mean = isinstance(fit.likelihood, Normal) and on in (None, "mean")
    if not (is_normal_mean and isinstance(moments, Skewed)):
        return means, Notes()
    n, cubes = np.asarray(moments.weight), np.asarray(moments.cubes)
    pooled, is_skewed = skewness.pooled_skewness(n, np.asarray(moments.squares), cubes, segments)
    remarks: list[Remark] = [(np.isnan(cubes), f"the skewness was not checked{_NOT_KEPT}")]
    if not (is_skewed & present).any():
        return means, Notes(remarks)
    if not isinstance(means, StudentT) or isinstance(fit.analysis, Pooled):
        is_material: Flags = is_skewed & (abs(pooled) > _NEGLIGIBLE_SKEW * np.sqrt(n))
        doubt = "skewed, and this prior or pooling allows no correction for that: use experiment"
        return means, Notes(remarks, [(is_material, doubt)])
    # A prior that counts as some rows adds to the mean's weight, but nothing to its third moment.
    posterior = fit.posterior
    strength = posterior.params["strength"] if isinstance(posterior, NormalInverseGamma) else n
    skew = np.where(is_skewed, pooled * n / strength**1.5, 0.0)
    df, location, scale = (np.asarray(part) for part in means.parts)
    capped = np.zeros(present.shape, dtype=bool)
    corrected, capped[present] = skewness.corrected_mean(df, location, scale, skew[present])
    remarks.append((is_skewed & present, "skewed, so its mean was corrected for that"))
    return corrected, Notes(remarks, [(capped, skewness.CAPPED)])
