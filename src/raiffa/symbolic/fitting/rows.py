"""A typed density on the grid: where its formula bounds, bends or may peak in each parameter."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations, product
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Interval
from raiffa.kernels.rows import Block, Given, Products, Rows
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.grid import RowModel
from raiffa.likelihoods.parameters import Rescaling
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.ragged import Ragged
from raiffa.symbolic.fitting.standard_quantile import InterpolatedQuantile
from raiffa.symbolic.fitting.typed import TypedLikelihood


class TypedRows(TypedLikelihood, RowModel):
    """Any typed density, with or without sufficient statistics."""

    may_hide_modes = True

    @quiet
    def find_funnel(self) -> None:
        """Set `locations` and `spread` if x, or its log, is a location plus a spread times Z.

        The density of Z is then the same at any two values of those parameters, which is tested.
        If it is log-concave and there is no other parameter, the likelihood has only one mode.
        """
        density, space = self.vectorised, self.analysis.model.space
        point = {name.name: number for name, number in space.point(space.indices()[0]).items()}
        on_logs, z = self.observation_range == (0, inf), np.array([-0.9, 0.2, 0.7])
        constants = {name: point[name] for name in density.constants}

        def of_z(location: str, spread: Rescaling, centre: float, value: float, z: Array) -> Floats:
            y = centre + value**spread.power * z
            own = np.exp(centre) if self.ranges[location][0] == 0 else centre
            values = point | {location: own, spread.parameter: value}
            theta = (values[name] for name in self.parameters)
            logs = density.log_density(np.exp(y) if on_logs else y, *theta, **constants)
            return logs + on_logs * y + spread.power * np.log(value)

        plain = [name for name, ends in self.ranges.items() if ends in ((0, inf), (-inf, inf))]
        for (location, name), power in product(permutations(plain, 2), (1.0, 0.5, -1.0, -0.5)):
            if self.ranges[name][0] == 0 and not density.bounded_parameters:
                spread = Rescaling(name, power)
                first, second = (of_z(location, spread, *at, z) for at in ((0.3, 0.7), (1.1, 1.9)))
                if np.isfinite(first).all() and np.allclose(first, second, 0, 1e-9):
                    self.locations, self.spread = (location,), spread
                    logs = of_z(location, spread, 0.0, 1.0, np.linspace(-12, 12, 241))
                    is_concave = np.all(np.diff(logs, 2) < 1e-9 * (1 + np.abs(logs)[1:-1]))
                    self.may_hide_modes = len(self.parameters) > 2 or not is_concave

    @cached_property
    def _interpolated_quantile(self) -> InterpolatedQuantile | None:
        """For a location, a spread and one shape, if the tails have no closed form."""
        model = self.analysis.model
        if self.spread is None or model.constants or model.is_piecewise:
            return None
        shapes = set(self.parameters) - {*self.locations, self.spread.parameter}
        if len(shapes) != 1 or self.vectorised.closed_tails:
            return None
        return InterpolatedQuantile(self, self.locations[0], self.spread, shapes.pop())

    @property
    def has_closed_quantile(self) -> bool:  # type: ignore[override]
        return self._interpolated_quantile is not None or super().has_closed_quantile

    def quantile(self, p: float, theta: Theta, given: Given) -> Floats:
        if self._interpolated_quantile is None:
            return super().quantile(p, theta, given)
        return self._interpolated_quantile(p, theta)

    def log_density_products(self, x: Floats, theta: Theta, given: Given) -> Products:
        values, known = self._ordered(theta), self._known(theta, given)
        return self.vectorised.log_density_products(x, *values, **known)

    def limits(self, data: Rows) -> dict[str, Interval]:
        """A censored row allows whatever some value between its bounds does."""
        rows, found = data.all, {}
        for name in self.vectorised.bounded_parameters:
            first, last = (
                self.vectorised.allowed_range(name, x, **rows.given) for x in (rows.x, data.upper)
            )
            lower = rows.layout.max(np.minimum(first[0], last[0]) + np.zeros_like(rows.x))
            upper = rows.layout.min(np.maximum(first[1], last[1]) + np.zeros_like(rows.x))
            least, most = self.ranges[name]
            found[name] = np.maximum(lower, least), np.minimum(upper, most)
        return found

    def kinks(self, data: Rows) -> dict[str, Block]:
        """Those of the density, and where an end of the support passes a bound of censoring."""
        rows, density, found = data.all, self.vectorised, {}
        is_exact, limits = data.upper == rows.x, self.limits(data)
        bounds = np.where(is_exact, np.nan, rows.x), np.where(is_exact, np.nan, data.upper)
        for name in self.parameters:
            points = density.kinks(name, rows.x, **rows.given)
            for x in (*bounds, data.entry):
                x = np.where(np.isfinite(x), x, np.nan)
                points += [
                    np.where(np.isnan(x), np.nan, point)
                    for point in (
                        *density.kinks(name, x, **rows.given),
                        *density.allowed_range(name, x, **rows.given),
                    )
                ]
            block = self._within(name, rows, points)
            if name in limits:
                lower, upper = (np.take(end, block.layout.rows) for end in limits[name])
                block = block.where((lower < block.x) & (block.x < upper))
            if block.x.size:
                found[name] = block
        return found

    def peaks(self, data: Rows) -> dict[str, Block]:
        """A parameter that enters as x − θ may have a mode near any row."""
        rows = data.all
        points = {name: self.vectorised.centres(name, rows.x, **rows.given) for name in self.ranges}
        return {name: self._within(name, rows, each) for name, each in points.items() if each}

    def _within(self, name: str, rows: Block, points: Sequence[Floats]) -> Block:
        """Several values of a parameter for each row, less those that are outside its range."""
        values: Array = np.stack(np.broadcast_arrays(rows.x, *points, inf)[1:], axis=1)
        count, (lower, upper) = values.shape[1], self.ranges[name]
        block = Block(
            values.ravel(), rows.weights.repeat(count), {}, Ragged(rows.layout.starts * count)
        )
        return block.where((lower < block.x) & (block.x < upper))
