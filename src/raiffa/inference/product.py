"""A prior times a kernel, as one log density that keeps its digits however many the rows."""

from collections.abc import Callable
from math import inf, prod

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Continuous, Shape, Transform, anywhere, everywhere
from raiffa.kernels import Kernel
from raiffa.numerics.smoothing import LARGE_LOG, ULP, LocalPolynomial

_TINY, _HUGE = 1e-300, 1e300


class Product:
    """log(prior × kernel) − `log_constant` over z, the line of the prior, for a flat batch.

    Where the kernel is proportional to a density, its `peak`, that density stands in for it: the
    kernel's own terms grow with the data, and a billion rows would leave them seven digits.
    A row whose posterior `diverges`, or whose data are impossible, has the prior alone.
    """

    def __init__(self, prior: Continuous, kernel: Kernel) -> None:
        groups = np.shape(kernel.log_likelihood(np.float64(0.5)))
        self.shape: Shape = np.broadcast_shapes(groups, prior.batch_shape)
        size, (line, back) = prod(self.shape), prior.unconstrained()
        self.line, self.back = line.flattened(self.shape), back.flattened(self.shape)
        self.prior = prior.flattened(self.shape)
        group = np.broadcast_to(np.arange(prod(groups)).reshape(groups), self.shape).ravel()
        self.kernel = kernel[np.unravel_index(group, groups)] if groups else kernel[None][group]

        self.log_constant, self.has_peak = np.zeros(size), np.zeros(size, dtype=bool)
        self.estimate = np.full(size, self.kernel.maximum(), dtype=float)
        self.at_end: LocalPolynomial | None = None
        if kernel.family is not None:
            self.peak = self.kernel.update(kernel.flat()).broadcast_to((size,))
            self.has_peak = self.peak.is_proper
            peak = self.peak[self.has_peak]
            top = self.estimate[self.has_peak] = peak.median()
            height = self.kernel[self.has_peak].log_likelihood(top)
            self.log_constant[self.has_peak] = height - peak.logpdf(top)
            ends = zip(peak.support(), self.prior[self.has_peak].support(), strict=True)
            self.shares_line = all(everywhere(mine == theirs) for mine, theirs in ends)
            if not self.shares_line and len(kernel.repeats) == 1:
                self._steady_at_end()
        self.diverges = ~self.has_peak
        if self.diverges.any():
            self.diverges &= self._piles_up()

    def __call__(self, z: Array, rows: Array) -> Array:
        logs = np.zeros(z.shape)
        peaked = self.has_peak[rows[:, 0]]
        plain = ~peaked & ((self.log_constant > -inf) & ~self.diverges)[rows[:, 0]]
        for chosen, factor in ((peaked, self._log_peak), (plain, self._log_kernel)):
            if chosen.any():
                logs[chosen] = factor(z[chosen], rows[chosen])
        if self.at_end is not None:
            logs = self.at_end.mend(logs - self.at_end.tops[rows], self._from_end(z, rows), rows)
        return np.asarray(logs + self.line[rows].logpdf(z))

    def hints_and_limits(self) -> tuple[Array, Array, Array, Array]:
        """Where the prior and the kernel have their mass, and the z that the data allow.

        If they allow none, the evidence becomes 0 and the posterior is left as the prior.
        """
        marks, width = self.line._breakpoints(), np.diff(self.line.interval(0.5), axis=0)[0]
        everyone, rows = np.arange(width.size), np.flatnonzero(self.has_peak)
        repeats = np.array(self.kernel.repeats)[:, None]
        centre, scale = np.nan * repeats * width, 0 * repeats + width
        if self.kernel.family is None:
            centre, (lower, upper) = self._z(self.estimate, everyone), self.line.support()
        else:
            first, last = (self._z(end + repeats, rows) for end in self.peak[rows].interval(0.5))
            centre[:, rows], scale[:, rows] = (first + last) / 2, last - first
            ends = map(np.add, self.peak.support(), repeats[[0, -1]])
            lower, upper = (self._z(end, everyone) for end in ends)
        barred = lower >= upper
        self.log_constant[barred], self.has_peak[barred] = -inf, False
        lower[barred], upper[barred] = -inf, inf

        found = np.isfinite(centre) & (scale > 0)
        centres = np.vstack([marks, np.where(found, centre, marks[0])])
        scales = np.vstack([np.broadcast_to(width, marks.shape), np.where(found, scale, width)])
        return centres.T, scales.T, lower, upper

    def underflows(self, posterior: Continuous) -> bool:
        """Whether a posterior stops short of the data just where the prior's density underflows.

        Some of SciPy's log densities are the log of the density.
        """
        lost = (self.prior.logpdf(self.estimate) == -inf) & ~self.diverges
        if not lost.any():
            return False
        logs = self.prior[lost].logpdf(posterior.flattened()[lost].median())
        return anywhere((logs > -900) & (logs < -600))

    def _steady_at_end(self) -> None:
        """Where the data lie far beyond an end of the prior, expand the kernel about that end."""
        end = np.clip(self.estimate, *self.prior.support())
        gap = np.where(self.has_peak, self.estimate - end, 0.0)
        gap[gap != 0] *= self.peak[gap != 0].logpdf(end[gap != 0]) < -LARGE_LOG
        if gap.any():
            self.sides, stretches = np.sign(gap), (abs(gap) / 16, abs(gap) / 1e6)
            self.at_end = LocalPolynomial(
                lambda theta, rows: self.peak[rows].logpdf(theta), end, *stretches, ULP * abs(end)
            )
            self.log_constant += self.at_end.tops

    def _from_end(self, z: Array, rows: Array) -> Floats:
        """θ less the end of the prior beyond which the data lie, exact however small."""
        side, (lower, upper) = self.sides[rows], self.prior[rows].support()
        stretch = np.where(upper - lower < inf, np.logaddexp(0, -side * z), 0.0)
        return -side * np.exp(self.back[rows].log_jacobian(z) + stretch)

    def _piles_up(self) -> Array:
        """Whether the kernel grows towards 0 or ∞ faster than the prior can make up for."""
        theta = np.array([[1e-70, 1e70], [1e-140, 1e140]])[..., None]
        growth = np.diff(self.kernel.log_likelihood(theta), axis=0)
        fall = -np.diff(self.prior.logpdf(theta) + np.log(theta), axis=0)
        return np.asarray(((growth > 0) & (growth > fall - 1e-6)).any(axis=(0, 1)))

    def _log_peak(self, z: Array, rows: Array) -> Floats:
        peak, back = self.peak[rows], self.back[rows]
        if self.shares_line:
            return peak.unconstrained()[0].logpdf(z) - back.log_jacobian(z)
        return self._through_theta(peak.logpdf, z, back)

    def _log_kernel(self, z: Array, rows: Array) -> Floats:
        return self._through_theta(self.kernel[rows].log_likelihood, z, self.back[rows])

    def _through_theta(self, log_f: Callable[[Array], Floats], z: Array, back: Transform) -> Floats:
        """log_f(θ), continued in a straight line where θ would round to an end of its range."""
        assert self.kernel.support is not None
        least, most = np.nextafter(self.kernel.support, self.kernel.support[::-1])
        exact = back(z)
        theta = np.clip(exact, max(least + _TINY, -_HUGE), min(most, _HUGE))
        logs = log_f(theta)
        if (theta == exact).all():
            return logs
        beyond = np.where(theta == exact, 0.0, np.nan_to_num(z - back.inverse(theta), neginf=0.0))
        slope = np.minimum(logs - log_f(back(z - beyond - np.sign(beyond))), 0.0)
        return np.where((beyond != 0) & (logs > -inf), logs + slope * abs(beyond), logs)

    def _z(self, theta: Array, rows: Array) -> Floats:
        back = self.back[rows]
        return back.inverse(np.clip(theta, back(-inf), back(inf)))
