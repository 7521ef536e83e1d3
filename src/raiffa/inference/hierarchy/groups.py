"""The posteriors of one pool's groups."""

from collections.abc import Callable
from functools import cached_property, partial
from math import ceil
from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Exp, Tail
from raiffa.inference.hierarchy.audit import Audit
from raiffa.inference.hierarchy.averages import Averager
from raiffa.inference.hierarchy.blend import Blend
from raiffa.inference.hierarchy.laws import Source, dispatch
from raiffa.inference.hierarchy.marginal import Marginal
from raiffa.inference.hierarchy.model import LOCATION, SPREAD, Model
from raiffa.inference.hierarchy.plane import Plane
from raiffa.inference.hierarchy.rules import Rule, RuledPlane

# From this many distinct groups, the search for a small rule pays.
_MANY = 40
_POWERS = np.array([[1.0], [2.0]])
_CELLS_PER_BLEND, _MOST_PER_BLEND, _BLENDS_KEPT = 2**17, 2**11, 16


class Members(Source):
    """A member for each distinct group that has data, and a last one for a group that has none."""

    def __init__(self, model: Model) -> None:
        self.model, self._population, self.is_proper = model, model.population, model.is_proper
        self.plane = RuledPlane(model, SPREAD if model.axes[LOCATION].is_free else LOCATION)
        self.new = len(model.tally.a)
        self._a, self._b = (np.append(column, 0.0) for column in model.tally[:2])
        self._blends: dict[int, Blend] = {}
        self._moments = np.full((2, self.new + 1), np.nan)

    def marginal(self, which: int) -> Marginal:
        """The posterior of the hyperparameter on one of the model's axes."""
        plane = self.plane if which == self.plane.outer else Plane(self.model, which)
        return Marginal(plane, self.model.axis_tails(which))

    def conditioning_rule(self, level: int) -> Rule:
        """A rule for what the groups do together, with about twice the nodes at each level."""
        if self._gauss_count:
            return self.plane.gauss_rule(ceil(self._gauss_count * 2 ** (level / 2)))
        return self.plane.smooth_rule(level).heaviest(1e-8)

    def tails(self, members: Array) -> tuple[Tail, Tail]:
        return self.model.group_tails(self._a[members], self._b[members])

    def log_pdf(self, z: Array, members: Array) -> Floats:
        def log_pdf(part: int, z: Array, rows: Array) -> Floats:
            return self._blend(part).log_density(z[:, None], rows[:, None])[:, 0]

        return self._in_parts(log_pdf, members, z)

    def tabulated(self, method: Callable[..., Any], *args: Array) -> Floats:
        *values, members = args
        return self._in_parts(
            lambda part, *x: method(self._blend(part).table, *x), members, *values
        )

    def moments(self, members: Array) -> Floats:
        """The mean and the variance of θ: NaN where their mass may lie beyond the rule."""

        def moments(part: int, rows: Array) -> Floats:
            held = self._members(part)
            if np.isnan(self._moments[0, held]).all():
                self._moments[:, held] = self._part_moments(part, held)
            return self._moments[:, held[rows]]

        return self._in_parts(moments, members)

    def _part_moments(self, part: int, held: Array) -> Floats:
        (m, c, _), averager = self._moment_rule(part)
        laws = self._population.posterior(m, c, self._a[held, None], self._b[held, None])
        if laws is None:
            return self._blend(part).moments()
        is_exponential = isinstance(self._population.back, Exp)
        hidden = is_exponential and self._may_hide(self._population.sign * _POWERS, held)
        return np.where(hidden, np.nan, averager.moments(laws))

    def cgf(self, t: Array, members: Array) -> Floats:
        def cgf(part: int, t: Array, rows: Array) -> Floats:
            held, ((m, c, _), averager) = self._members(part)[rows], self._moment_rule(part)
            logs = self._population.cgf(t[:, None], m, c, self._a[held, None], self._b[held, None])
            if logs is None:
                return self._blend(part).cgf(t, rows)
            found = averager.log_mean(logs)
            for at in np.flatnonzero(np.isnan(found) | self._may_hide(t, held)):
                found[at] = self.plane.log_average(partial(self._given_cgf, t[at], held[at]))
            return found

        return self._in_parts(cgf, members, t)

    def _may_hide(self, t: Array, members: Array) -> Floats:
        """Whether E[exp(t z)] may have mass beyond the rule, with no sign of that at its rim."""
        left, right = self.tails(members)
        rate = np.where(t < 0, np.asarray(left.rate), np.asarray(right.rate))
        return abs(t) > self._population.trusted * rate

    def _given_cgf(self, t: float, member: int, location: Array, spread: Array) -> Floats:
        m, c = self.model.members(location, spread)
        return self._population.cgf(t, m, c, self._a[member], self._b[member])

    def _moment_rule(self, part: int) -> tuple[Rule, Averager]:
        """Many groups leave light tails to all but the new one."""
        is_light = self.new >= _MANY and part >= 0
        rule, last = (self._shared_rule, False) if is_light else self._deep_rule
        return rule, Averager(rule.log_weights, last)

    # The members are worked on in parts, of which the new group is the one numbered −1.

    def _in_parts(self, formula: Callable[..., Floats], members: Array, *args: Array) -> Floats:
        is_new = members == self.new
        parts, rows = np.divmod(members, 1 if is_new.all() else self._part_size)
        return dispatch(formula, np.where(is_new, -1, parts), *args, np.where(is_new, 0, rows))

    @cached_property
    def _part_size(self) -> int:
        return int(np.clip(_CELLS_PER_BLEND // len(self._shared_rule.m), 1, _MOST_PER_BLEND))

    def _members(self, part: int) -> Array:
        if part < 0:
            return np.array([self.new])
        return np.arange(part * self._part_size, min((part + 1) * self._part_size, self.new))

    def _blend(self, part: int) -> Blend:
        if part not in self._blends:
            if len(self._blends) == _BLENDS_KEPT:
                self._blends.popitem()
            rule = self._new_rule if part < 0 else self._shared_rule
            held = self._members(part)
            self._blends[part] = Blend(self._population, rule, self._a[held], self._b[held])
        return self._blends[part]

    # The rules.

    @cached_property
    def _deep_rule(self) -> tuple[Rule, Array]:
        return self.plane.deep_rule()

    @cached_property
    def _new_rule(self) -> Rule:
        """It reaches far, since the new group may be the prior for data out in its tails."""
        return Audit(self.plane, self._a[-1:], self._b[-1:]).far_rule()

    @cached_property
    def _shared_rule(self) -> Rule:
        if self._gauss_count:
            return self.plane.gauss_rule(self._gauss_count)
        return self._audit.rule.heaviest(1e-12)

    @property
    def _gauss_count(self) -> int | None:
        return self._audit.gauss_count if self.new >= _MANY else None

    @cached_property
    def _audit(self) -> Audit:
        return Audit(self.plane, self._a[:-1], self._b[:-1])
