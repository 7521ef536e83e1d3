"""Nested quadrature for a batch of densities in two dimensions.

For each value x of the outer variable, the inner one has a sinh-trapezoid rule about its own
conditional mode. That follows ridges and funnels, which defeat a single grid. A search for that
mode costs as much as the integral itself. So it is made at a few knots in x, and the rule is
interpolated between them wherever it changes smoothly.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np

from raiffa._typing import Array
from raiffa.errors import AccuracyError
from raiffa.numerics import tolerances
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.integrand import Integrand, evaluate_or_zero
from raiffa.numerics.modes import find_modes, local_modes
from raiffa.numerics.quadrature import Attempt, SinhTrapezoid, refine
from raiffa.numerics.ragged import Ragged
from raiffa.numerics.special import logsumexp

# Points from which to seek modes, and rough sds there, with a row for each density.
Starts: TypeAlias = tuple[Array, Array]

_FIRST_INTERVALS, _HALVINGS = 14, 11
_KNOTS, _WIDENINGS = 24, 12
# The knots reach this much further than the outer rule, as a table of x does.
_BEYOND_LIMITS = 1.25
# A knot's neighbours must predict its centre to this many sds, and its log sd to this much. Between
# two knots, the errors are then a quarter of those.
_CENTRE_ERROR, _LOG_SD_ERROR = 2.0, 0.8


class _Knots(NamedTuple):
    """The inner rules at [density, knot], and whether they change smoothly through each."""

    x: Array
    centre: Array
    log_sd: Array
    limits: Array
    is_smooth: Array


class NestedRule:
    """The rules for exp(`log_f`(x, y, batch_index)), out to a drop of `depth` in the log density.

    `outer_starts` are for x, and `inner_starts(x, members)` gives those for y. Either is None if
    that variable is fixed, and it is then given as 0. `is_smooth` says that the density has no
    kink, and `failure` is the message of any error.

    Attributes:
        outer: the rule in x, about the modes of a rough marginal density.
        modes: every one of those that has some weight, and its sd. A short row repeats its last.
    """

    @quiet
    def __init__(
        self,
        log_f: Callable[[Array, Array, Array], Array],
        size: int,
        outer_starts: Starts | None,
        inner_starts: Callable[[Array, Array], Starts] | None,
        depth: float,
        is_smooth: bool,
        failure: str,
    ) -> None:
        self._log_f, self._inner_starts = log_f, inner_starts
        self._depth, self._failure, self._log_peak = depth, failure, np.full(size, -inf)
        # Halving the step squares the error if the density is analytic, and else only quarters it.
        self._tolerance = tolerances.TRAPEZOID * (10 if is_smooth else 1)
        self.outer: SinhTrapezoid | None = None
        self._knots: _Knots | None = None
        if outer_starts is not None:
            self.modes = self._find_modes(outer_starts)
            self.outer = _covering_rule(self._rough_log_marginal, self.modes, depth)
            if inner_starts is not None:
                self._knots = self._place_knots(self.outer)

    def log_conditional(self, members: Array, x: Array) -> Integrand:
        """The unnormalised log density of y, for each member of the batch at its own x."""
        return lambda y, at: self._log_f(x[at], y, members[at])

    @quiet
    def inner(self, members: Array, x: Array) -> SinhTrapezoid:
        """The rule for each `log_conditional`."""
        if (knots := self._knots) is None:
            return self._search(members, x)
        before = np.clip((knots.x[members] < x[:, None]).sum(axis=1) - 1, 0, _KNOTS - 2)
        left, right = (members, before), (members, before + 1)
        share = (x - knots.x[left]) / (knots.x[right] - knots.x[left])
        centre, log_sd = (f[left] + share * (f[right] - f[left]) for f in knots[1:3])
        is_between = knots.is_smooth[left] & knots.is_smooth[right] & (abs(share - 0.5) < 0.6)
        rule = SinhTrapezoid(
            centre[:, None], np.exp(log_sd)[:, None, None], self._depth, is_between
        )
        rule.limits[:, 0] = np.maximum(abs(knots.limits[left]), abs(knots.limits[right])) * [-1, 1]
        if (others := np.flatnonzero(~is_between)).size:
            found = self._search(members[others], x[others])
            for name in ("centre", "factor", "limits", "max_step", "is_located"):
                getattr(rule, name)[others] = getattr(found, name)
        return rule

    @quiet
    def log_marginal(self, x: Array, batch_index: Array) -> Array:
        """The log density of x. Each point's inner rule is refined until it converges."""
        if self._inner_starts is None:
            return self._log_f(x, np.zeros(batch_index.shape), batch_index)
        members = batch_index[:, 0].repeat(x.shape[1])
        log_f, rule = self.log_conditional(members, x.ravel()), self.inner(members, x.ravel())
        _widen(rule, log_f, self._depth)  # A tail may be longer between two knots than at either.
        rough = laplace_log_mass(log_f, rule)
        # An integral far below the highest needs few digits, and may be too noisy for more.
        drop = np.fmax(self._log_peak[members] - rough, 0.0)
        logs = _by_halving(log_f, rule, self._tolerance * np.exp(np.minimum(drop / 4, 10)))
        if (np.isnan(logs) & (drop < tolerances.TRAPEZOID_DEPTH)).any():
            raise AccuracyError(self._failure)
        return np.where(np.isnan(logs), np.fmax(rough, -inf), logs).reshape(x.shape)

    @quiet
    def log_integral(self) -> Array:
        """The log of each integral over both variables."""
        members = np.arange(len(self._log_peak))[:, None]
        if self.outer is None:
            return np.ravel(self.log_marginal(np.zeros(members.shape), members))
        logs = _by_halving(self.log_marginal, self.outer, np.full(len(members), self._tolerance))
        if not np.isfinite(logs).all():
            raise AccuracyError(self._failure)
        return logs

    def _rough_log_marginal(self, x: Array, batch_index: Array) -> Array:
        """The log density of x, from a few nodes about the mode in y.

        Laplace's method would do, but that it jumps where the density of y has a shoulder.
        """
        if self._inner_starts is None:
            return self.log_marginal(x, batch_index)
        members, flat = batch_index[:, 0].repeat(x.shape[1]), x.ravel()
        log_f = self.log_conditional(members, flat)
        modes = find_modes(log_f, *self._inner_starts(flat, members))
        rule = SinhTrapezoid(modes.location, modes.factor, self._depth, modes.converged)
        rule.limits[:] = -4.0, 4.0
        return np.reshape(rule.grid(log_f, 9).log_total, x.shape)

    def _find_modes(self, starts: Starts) -> Starts:
        """The modes in x that are within the depth of the heaviest, as two tables."""
        modes = local_modes(self._rough_log_marginal, *starts)
        heaviest, owner = modes.heaviest(), modes.batch_index
        if not heaviest.converged.all():
            raise AccuracyError(self._failure)
        self._log_peak = heaviest.log_height
        held = np.flatnonzero(modes.log_mass >= heaviest.log_mass[owner] - self._depth)
        layout = Ragged.of_rows(owner[held], len(self._log_peak))
        slots = np.minimum(np.arange(layout.sizes.max()), layout.sizes[:, None] - 1)
        at = held[layout.starts[:-1, None] + slots]
        return modes.location[at, 0], modes.factor[at, 0, 0]

    def _search(self, members: Array, x: Array) -> SinhTrapezoid:
        """The inner rules, by a search for each one's modes and limits."""
        assert self._inner_starts is not None
        starts = self._inner_starts(x, members)
        return _covering_rule(self.log_conditional(members, x), starts, self._depth)

    def _place_knots(self, outer: SinhTrapezoid) -> _Knots:
        """Search for the inner rules at equal steps across the outer rule."""
        members = np.arange(len(outer.centre))
        first, last = _BEYOND_LIMITS * outer.limits[:, 0].T
        t = np.linspace(first, last, _KNOTS, axis=1)
        x = outer.points(t, members[:, None])[0]
        rule = self._search(members.repeat(_KNOTS), x.ravel())
        centre, log_sd = both = np.reshape([rule.centre, np.log(rule.factor[:, 0])], (2, *x.shape))
        share = (x[:, 1:-1] - x[:, :-2]) / (x[:, 2:] - x[:, :-2])
        errors = abs((1 - share) * both[..., :-2] + share * both[..., 2:] - both[..., 1:-1])
        is_predicted = errors[0] < _CENTRE_ERROR * np.exp(log_sd[:, 1:-1])
        is_predicted &= errors[1] < _LOG_SD_ERROR
        has_one_mode = (rule.is_located & (rule.max_step == 1)).reshape(x.shape)
        is_smooth = has_one_mode & np.c_[is_predicted[:, 0], is_predicted, is_predicted[:, -1]]
        return _Knots(x, centre, log_sd, rule.limits.reshape(*x.shape, 2), is_smooth)


def _covering_rule(log_f: Integrand, starts: Starts, depth: float) -> SinhTrapezoid:
    """The rule about the mode, with limits that are checked to reach a drop of `depth`.

    Its own search interpolates, and so stops short where a plateau ends in a cliff.
    """
    rule = SinhTrapezoid.around(log_f, *starts, depth=depth)
    _widen(rule, log_f, depth)
    return rule


def _widen(rule: SinhTrapezoid, log_f: Integrand, depth: float) -> None:
    """Move each limit outwards, until the log density has dropped there by most of `depth`."""
    members = np.flatnonzero(rule.is_located)
    for _ in range(_WIDENINGS):
        t = np.c_[np.zeros(len(members)), rule.limits[members, 0]]
        x, dx_dt = rule.points(t, members[:, None])
        logs = evaluate_or_zero(log_f, x[None], members) + np.log(dx_dt)
        is_short = logs[:, 1:] > logs[:, :1] - 0.85 * depth
        rule.limits[members, 0] += is_short * [-0.6, 0.6]
        if not (members := members[is_short.any(axis=1)]).size:
            break


def _by_halving(log_f: Integrand, rule: SinhTrapezoid, tolerance: Array) -> Array:
    """The log of each integral by the trapezoid rule, whose step is halved to reuse every node.

    It is NaN unless the log and the mean of t converge, and the ends of the rule hold no mass.
    """
    first, last = rule.limits[:, 0].T
    # For each integral so far: the log of the sum over its nodes, and the mean of t.
    log_sums, means = np.full(len(first), -inf), np.zeros(len(first))
    log_ends = log_sums.copy()

    def add_nodes(intervals: int, members: Array) -> Array:
        is_first, step = intervals == _FIRST_INTERVALS, (last - first)[members] / intervals
        places = np.arange(intervals + 1) if is_first else np.arange(1, intervals, 2)
        t = first[members, None] + step[:, None] * places
        x, dx_dt = rule.points(t, members[:, None])
        logs = evaluate_or_zero(log_f, x[None], members) + np.log(dx_dt)
        if is_first:
            log_ends[members] = logs[:, [0, -1]].max(axis=1)
        log_sum = np.logaddexp(log_sums[members], logsumexp(logs))
        kept = np.exp(log_sums[members] - log_sum)
        mean = kept * means[members] + np.vecdot(np.exp(logs - log_sum[:, None]), t)
        change = np.maximum(abs(2 * kept - 1), abs(mean - means[members]) / 2)
        log_sums[members], means[members], total = log_sum, mean, log_sum + np.log(step)
        noise = np.minimum(tolerances.ROUNDING * abs(total), tolerances.PROMISED_GRID)
        passed = (change <= tolerance[members] + noise) & (step <= rule.max_step[members])
        passed &= log_ends[members] - total < np.log(tolerance[members] / 100)
        return np.where(passed, total, np.nan)

    counts = (_FIRST_INTERVALS << halvings for halvings in range(_HALVINGS))
    return refine((Attempt(partial(add_nodes, n), n, rule.is_located) for n in counts), len(first))


def laplace_log_mass(log_f: Integrand, rule: SinhTrapezoid) -> Array:
    """The Laplace approximation to the log of each integral, from the centre of its rule."""
    heights = evaluate_or_zero(log_f, rule.centre[None], np.arange(len(rule.centre)))[:, 0]
    return np.asarray(heights + np.log(np.sqrt(2 * np.pi) * rule.factor[:, 0, 0]))
