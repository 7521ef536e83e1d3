"""A prior times a kernel, as one log density that keeps its digits however many rows there are."""

from collections.abc import Callable
from math import inf, prod

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Continuous, Shape
from raiffa.kernels import Kernel
from raiffa.numerics.elementwise import anywhere, everywhere
from raiffa.numerics.smoothing import LARGE_LOG, ULP, LocalPolynomial

_TINY, _HUGE = 1e-300, 1e300


class PriorTimesKernel:
    """log(prior × kernel) − `log_constant`, as a function of the prior's unconstrained variable z.

    The batch is flat, and it is called as `numerics.integrand` describes.

    The kernel's own terms grow with the data, and a billion rows would leave their sum only seven
    digits. So where the kernel is proportional to a density (the posterior under a flat prior),
    that density takes its place, and their ratio goes into `log_constant`. A member whose posterior
    `diverges`, or whose data are impossible, has the prior alone.
    """

    def __init__(self, prior: Continuous, kernel: Kernel) -> None:
        groups = np.shape(kernel.log_likelihood(np.float64(0.5)))
        self.shape: Shape = np.broadcast_shapes(groups, prior.batch_shape)
        size = prod(self.shape)
        prior_of_z, transform = prior.unconstrained()
        self._prior = prior.flattened(self.shape)
        self._prior_of_z = prior_of_z.flattened(self.shape)
        self.transform = transform.flattened(self.shape)
        group = np.broadcast_to(np.arange(prod(groups)).reshape(groups), self.shape).ravel()
        self._kernel = kernel[np.unravel_index(group, groups)] if groups else kernel[None][group]

        self.log_constant, self._has_density = np.zeros(size), np.zeros(size, dtype=bool)
        self._estimate = np.full(size, self._kernel.maximum(), dtype=float)
        self._near_end: LocalPolynomial | None = None
        if kernel.family is not None:
            self._normalise_kernel(self._kernel.update(kernel.flat()).broadcast_to((size,)))
        self.diverges = ~self._has_density
        if self.diverges.any():
            self.diverges &= self._outgrows_prior()

    def __call__(self, z: Array, batch_index: Array) -> Array:
        """The log density at z, from the normalised kernel for each member that has one."""
        logs, members = np.zeros(z.shape), batch_index[:, 0]
        by_density = self._has_density[members]
        by_kernel = ~by_density & ((self.log_constant > -inf) & ~self.diverges)[members]
        for chosen, factor in ((by_density, self._log_density), (by_kernel, self._log_kernel)):
            if chosen.all() and chosen.size:
                logs += factor(z, batch_index)
            elif chosen.any():
                logs[chosen] = factor(z[chosen], batch_index[chosen])
        if self._near_end is not None:
            logs -= self._near_end.log_constant[batch_index]
            offsets = self._offset_from_end(z, batch_index)
            logs = self._near_end.replace_near_centre(logs, offsets, batch_index)
        return np.asarray(logs + self._prior_of_z[batch_index].logpdf(z))

    def breakpoints_and_limits(self) -> tuple[Array, Array, Array, Array]:
        """Where prior and kernel have their mass, with scales; and the z that the data allow.

        If the data allow no z, the evidence becomes 0 and the posterior is left as the prior.
        """
        # `first` and `third` are quartiles. The kernel of an angle repeats on each turn.
        points, (first, third) = self._prior_of_z._breakpoints(), self._prior_of_z.interval(0.5)
        width, repeats = np.asarray(third - first), np.array(self._kernel.repeats)[:, None]
        everyone, some = np.arange(width.size), np.flatnonzero(self._has_density)
        centre, scale = np.nan * repeats * width, 0 * repeats + width
        if self._kernel.family is None:
            centre = self._z_of(self._estimate, everyone)
            lower, upper = map(np.asarray, self._prior_of_z.support())
        else:
            first, third = (
                self._z_of(x + repeats, some) for x in self._density[some].interval(0.5)
            )
            centre[:, some], scale[:, some] = (first + third) / 2, third - first
            ends = map(np.add, self._density.support(), repeats[[0, -1]])
            lower, upper = (self._z_of(end, everyone) for end in ends)
        impossible = lower >= upper
        self.log_constant[impossible], self._has_density[impossible] = -inf, False
        lower[impossible], upper[impossible] = -inf, inf

        is_found = np.isfinite(centre) & (scale > 0)
        self._is_located = is_found[-1]
        breakpoints = np.vstack([points, np.where(is_found, centre, points[0])])
        scales = np.vstack([np.broadcast_to(width, points.shape), np.where(is_found, scale, width)])
        return breakpoints.T, scales.T, lower, upper

    def may_conflict(self, breakpoints: Array) -> bool:
        """Whether the prior's density may be tiny at the kernel's centre, the last breakpoint."""
        if not (self._has_density & self._is_located).all():
            return True
        return not everywhere(self._prior_of_z.logpdf(breakpoints[:, -1]) > -LARGE_LOG / 2)

    def prior_underflows(self, posterior: Continuous) -> bool:
        """Whether a posterior stops short of the data just where the prior's density underflows.

        That can happen because some of SciPy's log densities are the log of the density.
        """
        is_zero = (self._prior.logpdf(self._estimate) == -inf) & ~self.diverges
        if not is_zero.any():
            return False
        logs = self._prior[is_zero].logpdf(posterior.flattened()[is_zero].median())
        # The log of the least double is about −745.
        return anywhere((logs > -900) & (logs < -600))

    def _normalise_kernel(self, density: object) -> None:
        """Take the posterior under a flat prior for the kernel, wherever it is proper."""
        assert isinstance(density, Continuous)
        self._density, self._has_density = density, np.asarray(density.is_proper)
        proper = self._has_density
        median = self._estimate[proper] = density[proper].median()
        height = self._kernel[proper].log_likelihood(median)
        self.log_constant[proper] = height - density[proper].logpdf(median)
        ends = zip(density[proper].support(), self._prior[proper].support(), strict=True)
        self._has_prior_support = all(everywhere(mine == theirs) for mine, theirs in ends)
        if not self._has_prior_support and len(self._kernel.repeats) == 1:
            self._smooth_near_end()

    def _smooth_near_end(self) -> None:
        """Where the data lie far beyond an end of the prior, expand the kernel about that end."""
        end = np.clip(self._estimate, *self._prior.support())
        gap = np.where(self._has_density, self._estimate - end, 0.0)
        gap[gap != 0] *= self._density[gap != 0].logpdf(end[gap != 0]) < -LARGE_LOG
        if gap.any():
            self._side_of_data = np.sign(gap)
            radii = abs(gap) / 16, abs(gap) / 1e6
            self._near_end = LocalPolynomial(
                lambda theta, members: self._density[members].logpdf(theta),
                end,
                *radii,
                ULP * abs(end),
            )
            self.log_constant += self._near_end.log_constant

    def _offset_from_end(self, z: Array, batch_index: Array) -> Array:
        """θ less the end of the prior beyond which the data lie, exact however small.

        That distance is dθ/dz on a half line, and dθ/dz × (1 + exp(∓z)) on an interval.
        """
        side, (lower, upper) = self._side_of_data[batch_index], self._prior[batch_index].support()
        log_factor = np.where(upper - lower < inf, np.logaddexp(0, -side * z), 0.0)
        return np.asarray(-side * np.exp(self.transform[batch_index].log_jacobian(z) + log_factor))

    def _outgrows_prior(self) -> Array:
        """Whether the kernel grows towards 0 or ∞ at least as fast as the prior's mass decays."""
        theta = np.array([[1e-70, 1e70], [1e-140, 1e140]])[..., None]
        growth = np.diff(self._kernel.log_likelihood(theta), axis=0)
        decay = -np.diff(self._prior.logpdf(theta) + np.log(theta), axis=0)
        return np.asarray(((growth > 0) & (growth > decay - 1e-6)).any(axis=(0, 1)))

    def _log_density(self, z: Array, batch_index: Array) -> Floats:
        """The normalised kernel at θ(z), computed from z itself if it has the prior's support."""
        density = self._density[batch_index]
        if self._has_prior_support:
            log_jacobian = self.transform[batch_index].log_jacobian(z)
            return density.unconstrained()[0].logpdf(z) - log_jacobian
        return self._through_theta(density.logpdf, z, batch_index)

    def _log_kernel(self, z: Array, batch_index: Array) -> Floats:
        """The log likelihood at θ(z), for members whose kernel is not proportional to a density."""
        return self._through_theta(self._kernel[batch_index].log_likelihood, z, batch_index)

    def _through_theta(
        self, log_f: Callable[[Floats], Floats], z: Array, batch_index: Array
    ) -> Floats:
        """log_f(θ(z)), continued in a straight line where θ would round to an end of its range."""
        support, transform = self._kernel.support, self.transform[batch_index]
        assert support is not None
        least, most = np.nextafter(support, support[::-1])
        exact = transform(z)
        theta = np.clip(exact, max(least + _TINY, -_HUGE), min(most, _HUGE))
        logs = log_f(theta)
        if everywhere(theta == exact):
            return logs
        beyond = np.where(
            theta == exact, 0.0, np.nan_to_num(z - transform.inverse(theta), neginf=0.0)
        )
        slope = np.minimum(logs - log_f(transform(z - beyond - np.sign(beyond))), 0.0)
        return np.where((beyond != 0) & (logs > -inf), logs + slope * abs(beyond), logs)

    def _z_of(self, theta: Array, members: Array) -> Array:
        """The z of each θ, which is infinite outside the prior's support."""
        transform = self.transform[members]
        return np.asarray(transform.inverse(np.clip(theta, transform(-inf), transform(inf))))
