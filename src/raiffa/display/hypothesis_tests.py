"""A classical test and its Bayesian counterpart, with each number's meaning in words."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from raiffa.classical import Result
from raiffa.display.description import account_of, warnings_of
from raiffa.display.formatting import number, percent
from raiffa.display.terminal import NULL_CELL

_CLAIMS = {"two-sided": "differs from", "greater": "is above", "less": "is below"}


def legend(result: Result, subject: str, mass: float, scale: float) -> Iterator[tuple[str, str]]:
    """What was tested, and how to read each number, as labels and text."""
    null, share, quantity = f"{result.null:.12g}", percent(mass), result.quantity
    yield "test", f"{result.name}: whether the {quantity} {_CLAIMS[result.alternative]} {null}"
    yield "data", f"{subject}; {np.sum(result.n_missing):,} skipped for missing values"
    if result.rows.left_out:
        yield "rows", account_of(result.rows)
    yield from warnings_of(result.rows)
    yield "classical", f"pvalue: how often data would be this extreme, were the {quantity} {null}"
    yield "", f"confidence interval: such intervals hold the true {quantity} in {share} of samples"
    yield "Bayesian", "given these data, and the reference prior:"
    yield "", f"prob_above_null: the probability that the {quantity} is above {null}"
    yield "", f"credible interval: the {quantity} lies in it with probability {share}"
    if result.has_bayes_factor:
        prior = f"{'' if result.alternative == 'two-sided' else 'half-'}Cauchy({scale:.3g})"
        yield "", f"log_bayes_factor: above 0, data favour a {prior} effect over none"


def side_by_side(summary: pl.DataFrame) -> pl.DataFrame:
    """A summary of one row, as a classical column beside a Bayesian one."""
    row = summary.row(0, named=True)
    spread = row["confidence_upper"] - row["confidence_lower"]

    def cell(name: str, spread: float | None = None) -> str:
        return NULL_CELL if row.get(name) is None else number(row[name], spread)

    def interval(kind: str) -> str:
        return f"{cell(f'{kind}_lower', spread)} to {cell(f'{kind}_upper', spread)}"

    sizes = " and ".join(cell(name) for name in ("n", "n_baseline") if name in row)
    lines = [
        ("n", sizes, sizes),
        ("estimate", cell("estimate", spread), ""),
        *((name, cell(name), "") for name in ("statistic", "df", "pvalue")),
        ("interval", interval("confidence"), interval("credible")),
        *(
            (name, "", cell(name))
            for name in ("prob_above_null", "log_bayes_factor")
            if name in row
        ),
    ]
    frame = pl.DataFrame(lines, schema=[" ", "classical", "Bayesian"], orient="row")
    return frame.with_columns(note=pl.when(pl.nth(0) == "interval").then(pl.lit(row["note"])))
