"""One pool's hyperposterior: its density, and what its far reaches decide analytically."""

from functools import cached_property
from itertools import product
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Tail
from raiffa.inference.hierarchy.axes import FAR, Axis
from raiffa.inference.hierarchy.populations import (
    REAL_LINE,
    Form,
    Horizon,
    Population,
    Tally,
    order,
)
from raiffa.numerics.elementwise import quiet

LOCATION, SPREAD = 0, 1


class Model:
    """A population, the axes of its location and spread, and the data of one pool.

    Far out, the log hyperposterior falls at a rate that is linear in the direction, between a few
    rays on which the coordinates stand in the ratios 0, ±1/2, ±1 and ±2. So it is proper if it
    falls along each of those, and a moment is finite if it still falls when multiplied by that.
    """

    @quiet
    def __init__(
        self, population: Population, form: Form, axes: tuple[Axis, Axis], tally: Tally
    ) -> None:
        self.population, self.form, self.axes, self.tally = population, form, axes, tally
        steps = [
            [step for step in range(-2, 3) if not step or axis.outer_tails[step > 0].order < inf]
            for axis in axes
        ]
        self._rays = np.array([ray for ray in product(*steps) if any(ray)]).reshape(-1, 2).T
        self._horizon = self._looking_out()
        self._decay = population.decay(self._horizon, tally)
        for axis, along in zip(axes, self._rays, strict=True):
            left, right = (tail.order for tail in axis.outer_tails)
            self._decay += np.select([along < 0, along > 0], [left, right]) * abs(along)
        self.is_proper = bool(np.all(self._decay > 1e-12))

    def _looking_out(self) -> Horizon:
        convert, (location, spread) = self.form.convert, self.axes
        origin = [[0.0 if x.limits == REAL_LINE else x.coordinate(x.middle)] for x in self.axes]
        moved = np.subtract(convert(*(origin + FAR * self._rays)), convert(*np.array(origin)))
        corners = convert(location.ends.repeat(2), np.tile(spread.ends, 2))
        variance = spread.outer_tails[self.form.power > 0].raised(abs(self.form.power))
        m, c = (moved / FAR).round(2)
        return Horizon(m, c, corners, variance)

    @property
    def edges(self) -> Floats:
        """The m at which a bounded hyperprior cuts the population's location off."""
        location, spread = self.axes
        ends = location.ends[np.not_equal(location.support, location.limits)]
        return self.form.convert(np.unique(ends), spread.coordinate(spread.middle))[0]

    def group_tails(self, a: Array, b: Array) -> tuple[Tail, Tail]:
        """The tails of z, in groups with these statistics."""
        return self.population.tails(self._horizon, self._decay, a, b)

    def axis_tails(self, which: int) -> tuple[Tail, Tail]:
        """The tails of a hyperparameter's posterior, along its axis."""
        axis = self.axes[which]

        def tail(side: int) -> Tail:
            if axis.support[side] == axis.limits[side]:
                rate = order(self._decay, (2 * side - 1) * self._rays[which])
            else:
                rate = axis.tails[side].order
            return Tail(rate) if axis.support == REAL_LINE else Tail(rate=rate)

        return tail(0), tail(1)

    def members(self, location: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The population's (m, c) at these places on the axes."""
        first, second = self.axes
        return self.form.convert(first.coordinate(location), second.coordinate(spread))

    def log_likelihood(self, location: Array, spread: Array) -> Floats:
        return self._log_likelihood(*self.members(location, spread))

    @cached_property
    def _log_likelihood(self) -> Floats:
        return self.population.log_likelihood(self.tally)

    def candidates(self, which: int, other: Array) -> Array:
        """For each place on the other axis, places on this one from which to seek the peaks."""
        axis = self.axes[which]
        marks = np.broadcast_to(axis.marks, (len(other), len(axis.marks)))
        if which == SPREAD:
            return marks
        # In every form, m is linear in the location's coordinate.
        spread = self.axes[SPREAD].coordinate(other)
        first, second = (self.form.convert(x + 0 * spread, spread)[0] for x in (0.0, 1.0))
        guess = axis.place((self._centre - first) / (second - first))
        return np.column_stack([marks, np.where(np.isfinite(guess), guess, axis.marks[0] - 1)])

    @cached_property
    def _centre(self) -> float:
        return self.population.centre(self.tally)

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuilt, (
            self.population,
            self.population.forms.index(self.form),
            self.axes,
            self.tally,
        )


def _rebuilt(population: Population, form: int, axes: tuple[Axis, Axis], tally: Tally) -> Model:
    return Model(population, population.forms[form], axes, tally)
