"""The marginal density of a parameter or a formula, tabulated from integrals over slices."""

from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Continuous, Tabulated, Tail
from raiffa.errors import AccuracyError
from raiffa.inference.grid.density.frames import DEPTH
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.inference.grid.formulas.tree import Formula, OfModel, Parameter
from raiffa.inference.grid.integration.substitution import Substitution
from raiffa.inference.grid.integration.tail_lines import UNRESOLVED, TailLines
from raiffa.numerics import linalg, tolerances
from raiffa.numerics.density_table import DensityTable

# By the number of coordinates, the values of one group's density after which it is refused. Each
# kink or further mode adds a tenth.
_BUDGET = {1: 3e4, 2: 3e6, 3: 2e7, 4: 3e7}
# A step in the search for a formula's root counts as the first of these. If the formula has several
# tails of a count, each of which is a sum of many probabilities, it counts as the second.
_STEP_COST, _SUMMED_STEP_COST = 0.5, 5.0
# A table is checked by the last coefficients of its log density, which are over ten times the error
# in any probability. Less than 1e-15 of the mass lies beyond the drop to which it reaches.
_TOLERANCE, _DEPTH = tolerances.PROMISED_GRID, 36.0
# A density that takes more panels than this, beside four for each breakpoint, is taken to be noisy.
_MOST_PANELS = 60
# Past this coordinate, a power of a bounded parameter may overflow and so cut the density off.
# Where there is mass so far out, the density must still be a number four times further.
_LARGEST_COORDINATE = 200.0
# A log density this far above that at the mode is the sign of an improper posterior.
_LARGEST_RISE = 30.0


class MarginalTable:
    """The density of a formula on its unconstrained scale, for those of `groups` that allow it.

    A slice may have a second mode where the joint density has one. If that is found on only some
    slices the marginal density is noisy, and if on none its mass falls short of that `expected`.
    For such a group the table is made again, with a thorough search on every slice.

    Attributes:
        log_total: the log of each group's integral. It is NaN for any that failed or was left out.
    """

    def __init__(
        self, density: JointDensity, formula: Formula, groups: Array, expected: Floats
    ) -> None:
        """`expected` is the log of each group's integral, or NaN if that is not yet known."""
        self._is_analytic = isinstance(formula, Parameter | OfModel) and all(
            axis.is_smooth and not axis.has_cusps(groups).any() for axis in density.axes
        )
        if not isinstance(formula, Parameter):
            groups = _substitutable(density, formula, groups)
        is_thorough = np.full(density.size, density.has_curved_ridge)
        is_noisy = self._build(density, formula, groups, is_thorough)
        is_short = self.log_total < expected - tolerances.PROMISED_GRID
        if len(density.names) > 1 and ((is_noisy | is_short) & ~is_thorough).any():
            self._build(density, formula, groups, is_noisy | is_short)

    def distribution(self, tails: tuple[Tail, Tail]) -> Continuous:
        """The whole batch, in which a group that has no table stands on another's."""
        table = self._table or DensityTable(_standard_normal, np.zeros((1, 1)), 1.0)
        return Tabulated.of(
            table, self._places, extrapolate=True, tails=tails, analytic=self._is_analytic
        )

    def _build(
        self, density: JointDensity, formula: Formula, groups: Array, is_thorough: Array
    ) -> Array:
        """Set the table and its totals. The result flags the groups that were given up as noisy."""
        self.log_total, self._places = np.full(density.size, np.nan), np.zeros(density.size)
        is_noisy = np.zeros(density.size, dtype=bool)
        integrand_of = partial(_Integrand, density, formula, is_thorough)
        self._table = _tabulated(integrand_of, groups)
        if self._table is None and len(groups) > 1:
            groups = _tabulable(integrand_of, groups)
            self._table = _tabulated(integrand_of, groups)
        if self._table is not None:
            integrand = self._table.log_f
            assert isinstance(integrand, _Integrand)
            self.log_total[groups] = np.where(integrand.failed, np.nan, self._table.log_total)
            self._places[groups] = np.arange(len(groups))
            is_noisy[groups] = integrand.panels_left < 0
            integrand.panels_left[:] = inf  # Later calls are for single points.
        return is_noisy


class _Integrand:
    """The log of the marginal density, which keeps account of the groups that fail.

    Such a group is then given a normal density, so that the table of the others is finished.
    """

    def __init__(
        self, density: JointDensity, formula: Formula, is_thorough: Array, groups: Array
    ) -> None:
        self.substitution = Substitution(density, formula, groups)
        self.sliced = self.substitution.sliced(self._log_f)._replace(in_runs=not density.is_cheap)
        self.tolerance = _TOLERANCE / 10 if density.is_cheap else _TOLERANCE
        self.breakpoints, self.is_thorough = self.sliced.breakpoints(), is_thorough[groups]
        self.failed = np.zeros(len(groups), dtype=bool)
        self._tails = TailLines(self.sliced)
        most_panels = _MOST_PANELS + 4 * self.breakpoints[0].shape[1]
        self.panels_left = np.where(self.is_thorough | (len(density.names) == 1), inf, most_panels)
        features = density.kink_counts()[groups] + self.substitution.modes.counts - 1
        self.budget = _BUDGET[len(density.names)] * (1 + features / 10)
        sums = [q for q in formula.quantities() if isinstance(q, OfModel) and q.is_summed]
        self._step_cost = _SUMMED_STEP_COST if len(sums) > 1 else _STEP_COST
        factor, log_mass = self.substitution.modes.factor[:, 0], self.substitution.modes.log_mass
        self._log_peak = log_mass - linalg.log_determinant(factor) / 2
        is_bounded = [density.is_bounded(name) for name in density.names]
        self._may_overflow = [
            j for j, axis in enumerate(density.axes) if is_bounded[j] and not axis.is_location
        ]

    def __call__(self, y: Array, batch_index: Array) -> Array:
        """Each row of y holds the nodes of one panel of the table."""
        members = batch_index[:, 0]
        np.subtract.at(self.panels_left, members, 1)
        self.failed |= self.panels_left < 0
        logs, is_pending = np.zeros(y.shape), ~self.failed[members]
        is_pending &= np.isnan(self._tails.at(y, members)).any(axis=1)
        for is_thorough in False, True:
            if (rows := is_pending & (self.is_thorough[members] == is_thorough)).any():
                sliced = self.sliced._replace(is_thorough=is_thorough, log_unresolved=UNRESOLVED)
                logs[rows] = sliced.log_marginal(y[rows], batch_index[rows])
        self._tails.record(y[is_pending], logs[is_pending], members[is_pending])
        continued = self._tails.at(y, members)
        logs = np.where(np.isnan(continued), logs, continued)
        is_sound = (self.sliced.drop(y, logs, batch_index) > -_LARGEST_RISE).all(axis=1)
        self.failed[members[~is_sound]] = True
        modes = self.sliced.modes
        z = (y - modes.location[batch_index, 0, 0]) / modes.factor[batch_index, 0, 0, 0]
        return np.where(self.failed[batch_index], modes.log_mass[batch_index] - z * z / 2, logs)

    def _log_f(self, *arguments: Array) -> Floats:
        """The joint density of the formula and the other coordinates, within a budget."""
        index, substitution = arguments[-1], self.substitution
        shape = np.broadcast(*arguments).shape
        np.subtract.at(self.budget, index[:, 0], shape[1])
        self.failed[index] |= self.budget[index] < self._step_cost * substitution.root_steps[index]
        if self.failed[index].all():
            return np.full(shape, -inf)
        z, log_slope = substitution.coordinates(*arguments)
        logs = substitution.density(*z, substitution.groups[index])
        self._fail_if_cut_off(z, logs, index)
        logs = logs - log_slope
        return np.where(self.failed[index], -inf, logs) if self.failed.any() else logs

    def _fail_if_cut_off(self, z: list[Array], logs: Floats, index: Array) -> None:
        """Flag the groups that have mass so far out that the density overflows beyond it."""
        density, groups = self.substitution.density, self.substitution.groups
        for j in self._may_overflow:
            if not (is_far := abs(z[j]) > _LARGEST_COORDINATE).any():
                continue
            has_mass = is_far & (logs > self._log_peak[index] - DEPTH / 2) & (logs < inf)
            if has_mass.any():
                further = [4 * x if k == j else x for k, x in enumerate(z)]
                is_cut = ~np.isfinite(density(*further, groups[index]))
                self.failed[index[(has_mass & is_cut).any(axis=1)]] = True


def _substitutable(density: JointDensity, formula: Formula, groups: Array) -> Array:
    """The groups in which the formula is finite at each mode, and rises or falls there."""
    if not groups.size:
        return groups
    substitution = Substitution(density, formula, groups)
    modes = substitution.sliced(density).modes
    log_sds = np.log(linalg.diagonal(modes.factor))
    return groups[
        np.isfinite(modes.location + log_sds).all(axis=(1, 2)) & ~substitution.is_unsuitable()
    ]


def _tabulated(integrand_of: Callable[[Array], _Integrand], groups: Array) -> DensityTable | None:
    """The table for all of `groups`, or None if it cannot be finished."""
    if not groups.size:
        return None
    integrand = integrand_of(groups)
    tolerance, extent = integrand.tolerance, integrand.sliced.extent(_DEPTH + 2)
    table = DensityTable(
        integrand, *integrand.breakpoints, tolerance=tolerance, depth=_DEPTH, extent=extent
    )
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
