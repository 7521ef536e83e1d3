"""The marginal density of a parameter or a formula, tabulated from integrals over slices."""

from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Continuous, Tabulated, Tail
from raiffa.errors import AccuracyError
from raiffa.inference.grid.density import JointDensity
from raiffa.inference.grid.formulas import Formula, OfModel, Parameter
from raiffa.inference.grid.frames import DEPTH
from raiffa.inference.grid.substitution import Substitution
from raiffa.numerics import tolerances
from raiffa.numerics.density_table import DensityTable

# By the number of coordinates, the values of one group's density after which it is refused.
# A step in the search for a formula's root counts as half of one.
_BUDGET = {1: 3e4, 2: 3e6, 3: 2e7, 4: 3e7}
# A table is checked by the last coefficients of its log density, which are over ten times the error
# in any probability. Less than 1e-15 of the mass lies beyond the drop to which it reaches.
_TOLERANCE, _DEPTH = tolerances.PROMISED_GRID, 36.0
# Past this coordinate, a power of a bounded parameter may overflow and so cut the density off.
# Where there is mass so far out, the density must still be a number four times further.
_LARGEST_COORDINATE = 200.0


class MarginalTable:
    """The density of a formula on its unconstrained scale, for those of `groups` that allow it.

    Attributes:
        log_total: the log of each group's integral. It is NaN for any that failed or was left out.
    """

    def __init__(
        self, density: JointDensity, formula: Formula, groups: Array, thorough: bool
    ) -> None:
        self.log_total, self._places = np.full(density.size, np.nan), np.zeros(density.size)
        self._is_analytic = isinstance(formula, Parameter | OfModel) and all(
            axis.is_smooth and not axis.has_cusps(groups).any() for axis in density.axes
        )
        if not isinstance(formula, Parameter):
            groups = _substitutable(density, formula, groups)
        integrand_of = partial(_Integrand, density, formula, thorough=thorough)
        self._table = _tabulated(integrand_of, groups)
        if self._table is None and len(groups) > 1:
            groups = _tabulable(integrand_of, groups)
            self._table = _tabulated(integrand_of, groups)
        if self._table is not None:
            integrand = self._table.log_f
            assert isinstance(integrand, _Integrand)
            self.log_total[groups] = np.where(integrand.failed, np.nan, self._table.log_total)
            self._places[groups] = np.arange(len(groups))

    def distribution(self, tails: tuple[Tail, Tail]) -> Continuous:
        """The whole batch, in which a group that has no table stands on another's."""
        table = self._table or DensityTable(_standard_normal, np.zeros((1, 1)), 1.0)
        return Tabulated.of(
            table, self._places, extrapolate=True, tails=tails, analytic=self._is_analytic
        )


class _Integrand:
    """The log of the marginal density, which keeps account of the groups that fail.

    Such a group is then given a normal density, so that the table of the others is finished.
    """

    def __init__(
        self, density: JointDensity, formula: Formula, groups: Array, thorough: bool
    ) -> None:
        self.substitution = Substitution(density, formula, groups)
        self.sliced = self.substitution.sliced(self._log_f)._replace(is_thorough=thorough)
        self.failed = np.zeros(len(groups), dtype=bool)
        kinks = sum(a.kinks.layout.sizes[groups] for a in density.axes if a.kinks is not None)
        self.budget = _BUDGET[len(density.names)] * (1 + kinks / 10 + np.zeros(len(groups)))
        factor, log_mass = self.substitution.modes.factor[:, 0], self.substitution.modes.log_mass
        self.log_peak = log_mass - np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(axis=1)
        self.may_overflow = [
            j
            for j, (ends, axis) in enumerate(
                zip(density.bounds.values(), density.axes, strict=True)
            )
            if np.isfinite(np.broadcast_arrays(*ends)).any() and not axis.is_location
        ]

    def __call__(self, y: Array, batch_index: Array) -> Array:
        logs, rows = np.zeros(y.shape), ~self.failed[batch_index[:, 0]]
        if rows.any():
            logs[rows] = self.sliced.log_marginal(y[rows], batch_index[rows])
            # Far more mass than the mode has is the sign of an improper posterior.
            is_wrong = rows & ~(self.sliced.drop(y, logs, batch_index) > -30).all(axis=1)
            self.failed[batch_index[is_wrong]] = True
        modes = self.sliced.modes
        z = (y - modes.location[batch_index, 0, 0]) / modes.factor[batch_index, 0, 0, 0]
        return np.where(self.failed[batch_index], modes.log_mass[batch_index] - z * z / 2, logs)

    def _log_f(self, *arguments: Array) -> Floats:
        index, substitution = arguments[-1], self.substitution
        shape = np.broadcast_shapes(*map(np.shape, arguments))
        np.subtract.at(self.budget, index[:, 0], shape[1])
        self.failed[index] |= self.budget[index] < substitution.root_steps[index] / 2
        if self.failed[index].all():
            return np.full(shape, -inf)
        z, log_slope = substitution.coordinates(*arguments)
        logs = substitution.density(*z, substitution.groups[index])
        for j in self.may_overflow:
            if (is_far := abs(z[j]) > _LARGEST_COORDINATE).any():
                has_mass = is_far & (logs > self.log_peak[index] - DEPTH / 2) & (logs < inf)
                if has_mass.any():
                    further = [4 * x if k == j else x for k, x in enumerate(z)]
                    is_cut = ~np.isfinite(
                        substitution.density(*further, substitution.groups[index])
                    )
                    self.failed[index[(has_mass & is_cut).any(axis=1)]] = True
        logs = logs - log_slope
        return np.where(self.failed[index], -inf, logs) if self.failed.any() else logs


def _substitutable(density: JointDensity, formula: Formula, groups: Array) -> Array:
    """The groups in which the formula is finite at each mode, and rises or falls there."""
    if not groups.size:
        return groups
    substitution = Substitution(density, formula, groups)
    modes = substitution.sliced(density).modes
    log_sds = np.log(np.diagonal(modes.factor, axis1=2, axis2=3))
    return groups[np.isfinite(modes.location + log_sds).all(axis=(1, 2)) & ~substitution.turns()]


def _tabulated(integrand_of: Callable[[Array], _Integrand], groups: Array) -> DensityTable | None:
    """The table for all of `groups`, or None if it cannot be finished."""
    if not groups.size:
        return None
    integrand = integrand_of(groups)
    breakpoints, extent = integrand.sliced.breakpoints(), integrand.sliced.extent(_DEPTH + 2)
    table = DensityTable(integrand, *breakpoints, tolerance=_TOLERANCE, depth=_DEPTH, extent=extent)
    try:
        _ = table.log_total
    except AccuracyError:
        return None
    return table


def _tabulable(integrand_of: Callable[[Array], _Integrand], groups: Array) -> Array:
    """Of some groups whose table cannot be finished, those that are not the cause, by bisection."""
    if len(groups) <= 1:
        return groups[:0]
    halves = np.array_split(groups, 2)
    return np.concatenate(
        [h if _tabulated(integrand_of, h) else _tabulable(integrand_of, h) for h in halves]
    )


def _standard_normal(z: Array, batch_index: Array) -> Array:
    return -z * z / 2
