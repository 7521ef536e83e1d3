"""Likelihood × prior for a model's declaration, and the search for all of its modes."""

from collections.abc import Mapping
from math import inf
from operator import methodcaller

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Continuous, Distribution, Interval, Joint
from raiffa.inference.grid.density.climbing import along, climb, heights, sweep
from raiffa.inference.grid.density.frames import Axis, ModeSet, kinks_at
from raiffa.inference.grid.density.hidden_modes import with_hidden_modes
from raiffa.inference.grid.density.joint import JointDensity
from raiffa.inference.grid.density.peak_modes import with_modes_at_peaks
from raiffa.inference.grid.density.priors import PriorFactor
from raiffa.kernels import Kernel
from raiffa.kernels.rows import Block, Rows
from raiffa.kernels.theta import Theta
from raiffa.likelihoods.grid import GridModel

# The coordinates that a search for a start tries, whatever the rows are.
_PLAIN_CHOICES = np.array([-7.0, -4, -2, -1, 0, 1, 2, 4, 7])
# With more rows than this, a spread so small that each has a peak of its own holds no mass.
_FEW_PEAKS = 12
# A scan for modes covers this much of a prior, or else so many standard deviations on each side.
_SPAN_MASS, _SPAN_IN_SDS = 1 - 1e-5, 4000.0


class ModelDensity(JointDensity):
    """The posterior of a flat batch of groups, under independent `priors` times any `joint` one.

    Attributes:
        skipped: flags the groups that are known to have no posterior.
    """

    def __init__(
        self,
        model: GridModel[Kernel],
        data: Kernel,
        size: int,
        priors: Mapping[str, Distribution],
        joint: Joint | None = None,
    ) -> None:
        self.model, self.data, self.joint = model, data, joint
        self.factors = {n: PriorFactor(n, prior, model.ranges[n]) for n, prior in priors.items()}
        limits = model.limits(data)
        super().__init__(
            {name: _allowed(factor, limits.get(name)) for name, factor in self.factors.items()},
            size,
        )
        self.skipped = np.zeros(size, dtype=bool)
        for lower, upper in self.bounds.values():
            self.skipped |= np.logical_not(lower < upper)
        # As a threshold moves away from the rows, a scale and a shape grow to make up for it.
        self.has_curved_ridge = bool(limits) and len(self.names) > 2
        self.is_cheap = not isinstance(data, Rows)
        if isinstance(data, Rows):
            self.row_counts = data.all.layout.sizes
        kinks, peaks = model.kinks(data), model.peaks(data)
        self.axes = [self._axis(name, kinks.get(name), peaks.get(name)) for name in self.names]

    def log_density(self, theta: Theta, groups: Array) -> Floats:
        return self.model.log_likelihood(self.data, theta, groups) + self.log_prior(theta)

    def log_prior(self, theta: Theta) -> Floats:
        """The log prior density of the coordinates that `theta` has."""
        numbers = theta.unconstrained.items()
        logs = sum(self.factors[name].log_density(number) for name, number in numbers)
        if self.joint is None:
            return logs
        values = np.broadcast_arrays(*theta.values())
        return logs + methodcaller("logpdf", *values)(self.joint)

    def log_likelihood(self, *arguments: Array) -> Floats:
        *z, index = arguments
        return self.model.log_likelihood(self.data, self.theta(z, index), index[:, 0])

    def find_modes(self) -> ModeSet:
        """Climb from where the rows point, from where each prior does, and from any other peak."""
        modes = climb_from(self, self.starts())
        for name, peaks in self.model.peaks(self.data).items():
            modes = with_modes_at_peaks(self, modes, name, peaks)
        if self.model.may_hide_modes:
            modes = with_hidden_modes(self, modes, self._spans(modes))
        if self._is_held_by_priors(modes):
            self.axes = [axis._replace(spread_power=0.0) for axis in self.axes]
        return modes

    def _spans(self, modes: ModeSet) -> Array:
        """The range of each coordinate that holds nearly all of its prior, by group.

        Under an improper prior, it is a wide range about the heaviest mode.
        """
        sds = np.linalg.norm(modes.factor[:, 0], axis=2)
        spans = modes.location[:, 0, :, None] + sds[..., None] * [-_SPAN_IN_SDS, _SPAN_IN_SDS]
        for j, (name, factor) in enumerate(self.factors.items()):
            if factor.is_proper and isinstance(factor.prior, Continuous):
                values = np.array(factor.prior.interval(_SPAN_MASS))
                ends = self.coordinate(name, values, np.c_[: self.size])
                spans[:, j] = np.where(np.isnan(ends), spans[:, j], ends)
        return spans

    def _is_held_by_priors(self, modes: ModeSet) -> bool:
        """Whether a location's prior, and not the spread, sets its width. That makes no funnel."""
        sds = np.linalg.norm(modes.factor[modes.found, 0], axis=2)
        for j, (axis, factor) in enumerate(zip(self.axes, self.factors.values(), strict=True)):
            if axis.is_location and factor.is_proper and isinstance(factor.prior, Continuous):
                lower, upper = factor.prior.unconstrained()[0].interval(0.68)
                if (sds[:, j] > (upper - lower) / 10).any():
                    return True
        return False

    def starts(self, *, check: bool = True) -> Array:
        """Points of shape (groups, starts, coordinates), which are NaN for a skipped group.

        Where a prior and the rows conflict, each may have a mode of its own. So beside the start
        for the rows there is one at each stated prior's peaks, with the rest moved to suit it.
        With `check`, the model's own start is replaced where the density there is zero.
        """
        everyone, declared = np.arange(self.size), self.model.start(self.data)
        columns = [self.coordinate(n, declared.get(n, np.nan), everyone) for n in self.names]
        start = np.stack(columns, axis=1)
        is_lost = np.isnan(start).any(axis=1)
        start = np.nan_to_num(start)
        if check:
            is_lost |= heights(self, start[:, None], everyone)[:, 0] == -inf
        if (lost := np.flatnonzero(is_lost & ~self.skipped)).size:
            choices = self._choices(lost)
            for _ in range(2):
                start[lost] = sweep(self.log_likelihood, start[lost], lost, choices)
        starts = [start]
        for j, name in enumerate(self.names):
            is_default = self.factors[name].prior is self.model.default_priors.get(name)
            for centre in () if is_default and not lost.size else self._centres(name):
                moved = along(start, j, self.coordinate(name, centre, everyone)[:, None])[:, 0]
                choices = {k: z for k, z in self._choices(everyone).items() if k != j}
                starts.append(sweep(self, moved, everyone, choices))
        return np.where(self.skipped[:, None, None], np.nan, np.stack(starts, axis=1))

    def _centres(self, name: str) -> Array:
        """Values of a parameter at or between which its prior has its peaks."""
        if self.joint is None:
            return self.factors[name].centres()
        marginal = self.joint.marginal(self.names.index(name))
        return marginal._breakpoints() if isinstance(marginal, Continuous) else np.empty(0)

    def _choices(self, groups: Array) -> dict[int, Array]:
        """For each coordinate, some plain values, its prior's, and some in the rows' units."""
        sizes = np.empty((len(groups), 0))
        if isinstance(self.data, Rows):
            rows = self.data.all
            (mean, sd), least, most = rows.mean_and_sd(rows.x), *_extremes(rows)
            near = least - sd, least / 2, least, mean, most, most + sd
            sizes = np.stack([*near, sd, sd * sd, np.log(mean), 1 / mean, 1 / sd, sd**-2], 1)[
                groups
            ]
        plain = np.tile(_PLAIN_CHOICES, (len(groups), 1))
        return {
            j: np.hstack(
                [
                    plain,
                    *(
                        self.coordinate(name, x, groups[:, None])
                        for x in (sizes, self._centres(name))
                    ),
                ]
            )
            for j, name in enumerate(self.names)
        }

    def _axis(self, name: str, kinks: Block | None, peaks: Block | None) -> Axis:
        """What the model and the prior state of a parameter, on the unconstrained scale."""
        spread, factor = self.model.spread, self.factors[name]
        is_plain = factor.bounds == self.model.ranges[name]
        power = spread.power if spread and spread.parameter == name and is_plain else 0.0
        axis = Axis(None, name in self.model.locations and is_plain, power)
        if peaks is not None:
            few = peaks.where((peaks.layout.sizes <= _FEW_PEAKS)[peaks.layout.rows])
            owner = few.layout.rows
            axis = axis._replace(
                peaks=kinks_at(self.coordinate(name, few.x, owner), owner, self.size)
            )
        if kinks is None and not factor.kinks.size:
            return axis
        x, owner = np.tile(factor.kinks, self.size), np.arange(self.size).repeat(factor.kinks.size)
        if kinks is not None:
            x, owner = np.append(x, kinks.x), np.append(owner, kinks.layout.rows)
        return axis._replace(kinks=kinks_at(self.coordinate(name, x, owner), owner, self.size))


def climb_from(density: JointDensity, starts: Array) -> ModeSet:
    """`climb`, where nothing is known of the widths.

    On a thin and curved ridge, a wide stencil may lose its shape. A search that fails is begun
    again from where it ended, with a narrower one.
    """
    is_free = [np.all(np.isinf(np.broadcast_arrays(*ends))) for ends in density.bounds.values()]
    for shrinkage in 1.0, 1e-2, 1e-4:
        widths = np.where(is_free & (abs(starts) > 0), abs(starts) / 100, 0.3)
        modes = climb(density, starts, shrinkage * widths[..., None] * np.eye(len(is_free)))
        if np.all(modes.found | (modes.log_mass == -inf)):
            break
        # Where there are several starts they all stay, since one may lead higher without end.
        starts = (
            np.hstack([modes.location[:, :1], starts]) if starts.shape[1] > 1 else modes.location
        )
    return modes


def _extremes(rows: Block) -> tuple[Array, Array]:
    return rows.layout.min(rows.x), rows.layout.max(rows.x)


def _allowed(factor: PriorFactor, limits: Interval | None) -> Interval:
    """The range that both a prior and the rows allow.

    All groups share one kind of transform. So if the rows of some set an end, one that has no rows
    is given an end beyond which its prior has no mass to speak of.
    """
    if limits is None:
        return factor.bounds
    ends: list[Floats] = []
    for own, limit, is_upper in zip(factor.bounds, limits, (False, True), strict=True):
        end = np.fmin(own, limit) if is_upper else np.fmax(own, limit)
        if np.all(end == own):
            ends.append(own)
            continue
        far: Floats = np.nan
        if factor.is_proper and isinstance(factor.prior, Continuous):
            far = factor.prior.isf(1e-18) if is_upper else factor.prior.ppf(1e-18)
        ends.append(np.where(np.isinf(end), far, end) if np.ndim(end) else float(end))
    return ends[0], ends[1]
