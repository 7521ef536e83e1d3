"""The spread of the rows' scores, beside what the model expects of it.

A row's score is the slope of its log-likelihood, here at the group's maximum. If the model holds,
the squared scores add up to the information, on average. Their ratio is the factor by which the
sandwich estimate of the variance (Huber, 1967; White, 1982) exceeds the model's own.
"""

from typing import NamedTuple

import numpy as np

from raiffa._typing import Floats
from raiffa.sufficient import Products, Statistic


class Scores(NamedTuple):
    """What a kernel finds of each group's scores.

    Attributes:
        ratio: the sum of their squares over the information.
        leverage: the share of that sum which is lost because the maximum follows the rows.
        effective_rows: Kish's effective number, where each row weighs as much as its information.
        step: for counts, what one more pair of events within a row adds to the ratio.
    """

    ratio: Floats
    leverage: Floats
    effective_rows: Floats
    step: Floats = 0.0


def count_scores(
    count: Floats, size: Floats, sums: tuple[Floats, Floats, Floats], information: Floats
) -> Scores:
    """The scores a − rate × m of rows that each have a count a and a size m.

    `count` and `size` are their totals, whose ratio is the rate. `sums` has Σ a², Σ a m and Σ m².
    """
    (aa, am, mm), rate = sums, np.divide(count, size)
    squares = np.maximum(aa - rate * (2 * am - rate * mm), 0.0)
    return Scores(
        ratio=squares / information,
        leverage=np.divide(am, count * size),
        effective_rows=np.divide(size * size, mm),
        step=np.divide(2, information),
    )


def rate_scores(a: Floats, b: Floats, products: Statistic | None) -> Scores | None:
    """The scores of θ^a exp(−b θ), in θ or in 1 / θ, from the `products` of each row's a and b."""
    if not isinstance(products, Products):
        return None
    aa, ab, bb = products.sums
    return count_scores(a, b, (aa, ab, bb), information=a)
