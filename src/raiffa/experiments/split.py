"""The check that the arms have the shares of units that they were meant to have."""

from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import chdtrc

from raiffa._typing import Array
from raiffa.errors import InputError, unknown
from raiffa.experiments.design import Design
from raiffa.experiments.scan import ARM, Scan
from raiffa.sufficient import Groups

# The significance level of both tests of the arms' sizes.
LEVEL = 0.001


class Split(NamedTuple):
    """Each arm's units over all segments, and the share that was intended for it."""

    arms: Groups
    counts: Array
    intended: Array

    @property
    def pvalue(self) -> float:
        """The p-value of Pearson's chi-squared test."""
        expected = self.intended * self.counts.sum()
        return float(chdtrc(len(self.arms) - 1, np.sum((self.counts - expected) ** 2 / expected)))

    @property
    def is_mismatched(self) -> bool:
        return self.pvalue < LEVEL


def check_split(scan: Scan, design: Design) -> Split | None:
    """The arms' sizes. None if there are strata and no split, as each may have had its own."""
    if design.split is None and design.strata:
        return None
    arms, codes = Groups.of(scan.keys.select(ARM))
    shares = np.ones(len(arms)) if design.split is None else _shares(design.split, arms)
    return Split(arms, np.bincount(codes, scan.assignments), shares / shares.sum())


def differs_between_segments(scan: Scan) -> bool:
    """Whether the arms' shares depend on the segment, by a chi-squared test within strata.

    If so, adding the segments up may reverse what each of them shows (Simpson's paradox).
    """
    if not scan.segments:
        return False
    cells = scan.keys.with_columns(n=scan.assignments, everyone=True)
    n, stratum = pl.col("n"), ["everyone", *scan.strata]
    margins = n.sum().over(*stratum, *scan.segments) * n.sum().over(*stratum, ARM)
    cells = cells.with_columns(expected=margins / n.sum().over(stratum))
    strata = cells.group_by(stratum).agg(
        # Σ (n − e)² / e, in a form that needs no term for an empty cell.
        statistic=(n**2 / pl.col("expected")).sum() - n.sum(),
        df=(pl.struct(scan.segments).n_unique() - 1) * (pl.col(ARM).n_unique() - 1),
    )
    df, statistic = strata["df", "statistic"].sum().row(0)
    return bool(df > 0 and chdtrc(df, statistic) < LEVEL)


def _shares(split: object, arms: Groups) -> Array:
    """The user's `split=` in the order of `arms`, checked to give each a positive share."""
    if not isinstance(split, Mapping):
        raise InputError(
            f"split= is a dict such as {{'control': 0.9, 'B': 0.1}}, not {split!r:.60}"
        )
    shares = np.zeros(len(arms))
    for arm, share in split.items():
        if not (isinstance(share, Real) and 0 < float(share) < np.inf):
            raise InputError(f"in split=, the share of {arm!r} must be more than 0, not {share!r}")
        try:
            shares[arms.position(arm)] = float(share)
        except InputError:
            raise InputError(f"in split=, {unknown('arm', arm, arms[:1000])}") from None
    for position in np.flatnonzero(shares == 0).tolist():
        raise InputError(
            f"split= has no share for the arm {arms[position]!r}: give it one, or leave its rows "
            "out with where="
        )
    return shares
