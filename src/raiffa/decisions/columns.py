"""The columns that rank arms and set them against a baseline, from the arms' posteriors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from raiffa import tables
from raiffa._typing import Array
from raiffa.decisions.best_arm.independent import Comparator, Independent
from raiffa.decisions.segments import Segments
from raiffa.distributions import OPEN_UNIT, Scalar, tabulated
from raiffa.errors import InputError
from raiffa.numerics.elementwise import quiet
from raiffa.tables import Remark

LIFT_MISLEADS = "the baseline may be 0 or negative, so lift misleads: read the difference"
# Remarks on columns that not every table shows.
INFINITE_MEAN, UNDEFINED_MEAN = "the mean is infinite", "the mean is undefined"
INFINITE_LOSS = "the expected loss is infinite"
TAIL_LEFT_OUT = "mean and expected_loss ignore a tail of probability 1e-15 that makes them infinite"

_SIGNS = {"highest": 1, "lowest": -1}
_CONTRASTS = (
    "prob_beats_baseline",
    *("difference", "difference_lower", "difference_upper"),
    *("lift", "lift_lower", "lift_upper"),
)


class Compared(NamedTuple):
    """Columns with a row for each group, masked where there is no answer, and remarks on them.

    The columns are `mean`, `median`, `prob_best` and `expected_loss`, and with a baseline
    `prob_beats_baseline`, `difference` and `lift`, the last two with `_lower` and `_upper`.
    """

    columns: dict[str, Array]
    remarks: list[Remark]


def sign_of(best: object) -> int:
    """1 if the highest is best, and −1 if the lowest is."""
    if not isinstance(best, str) or best not in _SIGNS:
        raise InputError(f"best must be 'highest' or 'lowest', not {best!r}")
    return _SIGNS[best]


def require_one_mass(mass: object) -> None:
    """Refuse anything but one probability strictly between 0 and 1."""
    if np.ndim(OPEN_UNIT("mass", mass)):
        raise InputError("a comparison has intervals of one mass")


@quiet
def compare_posteriors(
    posteriors: Scalar,
    present: Array,
    segments: Segments,
    *,
    sign: int,
    mass: float,
    comparator: Comparator | None = None,
) -> Compared:
    """Compare the arms of each segment.

    `posteriors` is a flat batch of proper distributions, one for each group that is `present`.
    They are independent, unless a `comparator` knows what they share. A segment is ranked only if
    all of its arms are present, while a contrast needs just the arm and its baseline. It is for
    the caller to say why an arm is absent.
    """
    positions = present.cumsum() - 1
    means = tables.scattered(posteriors.mean(), present)
    if comparator is None:
        posteriors = tabulated(posteriors)
        comparator = Independent(posteriors, positions, sign)
    is_ranked = segments.everywhere(present) & (segments.sizes > 1)
    prob_best, expected_loss = np.empty((2, len(present)))
    for groups in segments.by_size(is_ranked):
        prob_best[groups], expected_loss[groups] = comparator.best_arm(groups)
    columns = {
        "mean": np.asanyarray(means),
        "median": np.asanyarray(tables.scattered(posteriors.median(), present)),
        "prob_best": np.ma.masked_array(prob_best, ~is_ranked),
        "expected_loss": np.ma.masked_array(expected_loss, ~is_ranked),
    }
    if not segments.has_baseline:
        return Compared(columns, list(_remarks(columns, segments)))

    baselines, tail = segments.baselines, (1 - mass) / 2
    is_rival = (baselines >= 0) & (baselines != np.arange(len(present)))
    arms = np.flatnonzero(is_rival & present & present[baselines])
    contrasts = np.full((len(_CONTRASTS), len(present)), np.nan)
    may_be_negative = np.zeros(len(present), dtype=bool)
    if arms.size:
        levels = np.array([[0.5], [tail], [(1 + mass) / 2]])
        beats, difference, ratio = comparator.contrasts(arms, baselines[arms], levels)
        contrasts[:, arms] = np.vstack([beats, difference, ratio - 1])
        may_be_negative[arms] = posteriors[positions[baselines[arms]]].cdf(0.0) > tail
    for name, values in zip(_CONTRASTS, contrasts, strict=True):
        columns[name] = np.ma.masked_array(values, np.isnan(values))
    no_lift = np.ma.getmaskarray(columns["lift"]) & ~np.ma.getmaskarray(columns["difference"])
    remarks = [
        *_remarks(columns, segments),
        ((baselines < 0) & (segments.sizes > 1), "no baseline in this segment"),
        (no_lift, "no lift: the baseline may be 0, or too near it"),
        (may_be_negative & ~no_lift, LIFT_MISLEADS),
    ]
    return Compared(columns, remarks)


def _remarks(columns: dict[str, Array], segments: Segments) -> Iterator[Remark]:
    """Why an arm has no rank, or a number that is not finite."""
    yield segments.sizes == 1, "no other arm in this segment"
    values = {name: np.ma.filled(column, 0.0) for name, column in columns.items()}
    yield np.isinf(values["mean"]), INFINITE_MEAN
    yield np.isnan(values["mean"]), UNDEFINED_MEAN
    yield np.isinf(values["expected_loss"]), INFINITE_LOSS
    quantiles = [v for name, v in values.items() if name not in ("mean", "expected_loss")]
    yield np.isinf(quantiles).any(axis=0), "a quantile is too large for a double"
