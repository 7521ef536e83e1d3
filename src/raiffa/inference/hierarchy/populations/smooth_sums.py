"""Sums over each pool's groups of a smooth term, in a time that does not grow with the groups."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from raiffa._typing import Array
from raiffa.inference.hierarchy.pools import distinct
from raiffa.numerics import chebyshev
from raiffa.numerics.quadrature.golub_welsch import gauss_rules
from raiffa.numerics.ragged import Ragged, chunks

# From a table of x, and the pool of each of its rows, to the sums.
PoolSums: TypeAlias = Callable[[Array, Array], Array]

_NODES_PER_BIN = 8
_WORTH_CONDENSING = 16 * _NODES_PER_BIN
# A term is analytic within π of the real axis, so on a panel of this width, a Chebyshev series of
# this many terms is right to rounding.
_PANEL_WIDTH, _SERIES_TERMS = 2.5, 18
# Away from the values, panels end at these numbers of widths. On the last one a term is linear.
_OUTWARD_EDGES = 2 ** np.arange(6)


def pool_sums(
    term: Callable[[Array, Array], Array],
    pools: Ragged,
    values: Array,
    weights: Array,
    tabulate: bool,
) -> PoolSums:
    """A `SmoothSum`, which is interpolated if it is to be wanted at thousands of points."""
    sums = SmoothSum(term, pools, values, weights)
    return sums.tabulated() if tabulate else sums


class SmoothSum:
    """Σ weight × term(x, value) over each pool's groups.

    The term must vanish at a value of 0, and be analytic unless exp(x) or the value is negative,
    as log Γ(exp(x) + value) − log Γ(exp(x)) is. A short Gauss rule in the log of the value then
    stands for all the values within a factor of e, to rounding.
    """

    def __init__(
        self, term: Callable[[Array, Array], Array], pools: Ragged, values: Array, weights: Array
    ) -> None:
        size, counted = len(pools.sizes), (values > 0) & (weights > 0)
        layout, firsts, inverse = distinct(pools.rows[counted], size, values[counted])
        values, weights = values[counted][firsts], np.bincount(inverse, weights[counted])
        pool = layout.rows
        if (many := layout.sizes[pool] >= _WORTH_CONDENSING).any():
            logs = np.log(values[many])
            _, heads, bin_of = distinct(pool[many], size, np.floor(logs))
            bins = Ragged.of_rows(bin_of, len(heads))
            nodes, masses = gauss_rules(bins, logs, weights[many], _NODES_PER_BIN)
            held = masses > 0
            pool = np.append(pool[~many], pool[many][heads].repeat(held.sum(axis=1)))
            order = pool.argsort(kind="stable")
            layout = Ragged.of_rows(pool[order], size)
            values = np.append(values[~many], np.exp(nodes[held]))[order]
            weights = np.append(weights[~many], masses[held])[order]
        self._term, self._layout, self._values, self._weights = term, layout, values, weights

    def __call__(self, x: Array, pools: Array) -> Array:
        def terms(row: Array, at: Array) -> Array:
            return np.asarray(self._weights[at, None] * self._term(x[row], self._values[at, None]))

        return self._layout.sum_terms(pools, terms, x.shape[1:])

    def tabulated(self) -> PoolSums:
        """The same function as a piecewise Chebyshev series, for use at thousands of points.

        The term must become linear in x, as exp(x) falls far below or rises far above both 1 and
        the values. The panels double in width towards those two asymptotes.
        """
        values, inverse = np.unique(self._values, return_inverse=True)
        cells = np.log(np.append(values, 1.0)) / _PANEL_WIDTH
        inner = np.arange(np.floor(cells.min()), np.ceil(cells.max()) + 1)
        edges = np.r_[inner[0] - _OUTWARD_EDGES[::-1], inner, inner[-1] + _OUTWARD_EDGES]
        panel_of_cell = np.arange(len(edges) - 1).repeat(np.diff(edges).astype(int))
        halves = np.diff(edges) * (_PANEL_WIDTH / 2)
        middles = edges[:-1] * _PANEL_WIDTH + halves

        series = np.empty((_SERIES_TERMS, len(self._layout.sizes), len(middles)))
        for panel, (middle, half) in enumerate(zip(middles, halves, strict=True)):
            terms = self._term(middle + half * chebyshev.nodes(_SERIES_TERMS), values[:, None])
            sums = self._layout.sum(self._weights[:, None] * terms[inverse])
            # Rounding in the transform is then in proportion to the change across the panel.
            series[..., panel] = ((sums - sums[:, :1]) @ chebyshev.to_coefficients(_SERIES_TERMS)).T
            series[0, :, panel] += sums[:, 0]
        series[2:, :, [0, -1]] = 0.0
        powers = chebyshev.to_powers(_SERIES_TERMS).T @ series.reshape(_SERIES_TERMS, -1)

        def interpolated(x: Array, pools: Array) -> Array:
            sums = np.zeros(x.shape)
            for part in chunks(len(x), x.shape[1], 2**14):
                cell = np.fmax(x[part] / _PANEL_WIDTH - edges[0], 0)
                panel = panel_of_cell[np.minimum(cell, len(panel_of_cell) - 1).astype(int)]
                across, horner = (x[part] - middles[panel]) / halves[panel], sums[part]
                panel += pools[part, None] * len(middles)
                for coefficients in powers[::-1]:
                    horner *= across
                    horner += coefficients.take(panel)
            return sums

        return interpolated
