"""What a fit saved in format 1 kept in place of statistics that were added later."""

import numpy as np

from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Products, Statistics


@quiet
def with_scores_from_pairs(statistics: Statistics) -> Statistics:
    """The statistics of Poisson or binomial rows, with their products of scores made from `pairs`.

    `pairs` is Σ x (x − 1) / size, where a row's size is its exposure or its trials. It gives the
    products exactly if a group's rows are all of one size, and otherwise those of such a group with
    about the same Pearson's χ². They merge with those of new rows. `pairs` stays, as the sign that
    a group's dispersion is approximate.
    """
    if "pairs" not in statistics:
        return statistics
    is_binomial = "successes" in statistics
    count = statistics["successes" if is_binomial else "count"]
    total = count + statistics["failures"] if is_binomial else statistics["exposure"]
    size = np.where(statistics["n"] > 0, np.divide(total, statistics["n"]), 0.0)[()]
    aa, ab, bb = size * statistics["pairs"] + count, size * count, size * total
    # The second term of a binomial row is its failures, which are its size less its successes.
    products = Products(aa, ab - aa, bb - 2 * ab + aa) if is_binomial else Products(aa, ab, bb)
    return Statistics(statistics.kinds | {"scores": products}, statistics.groups)
