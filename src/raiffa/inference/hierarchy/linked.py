"""Normal populations of logits and of logarithms, to which no kernel is conjugate."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, log_ndtr

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Chain,
    Distribution,
    Exp,
    Expit,
    Flat,
    HalfCauchy,
    LogitNormal,
    LogNormal,
    Normal,
)
from raiffa.distributions.integrated.numerical import normalise
from raiffa.errors import InputError
from raiffa.inference.hierarchy.counting import BetaPopulation, GammaPopulation
from raiffa.inference.hierarchy.gaussian import Gaussian, NormalPopulation, by_sd, combined, sd_of
from raiffa.inference.hierarchy.populations import REAL_LINE, Form, Population, Tally
from raiffa.inference.hierarchy.sums import blocks
from raiffa.kernels import BetaKernel, GammaKernel
from raiffa.numerics import normal, roots
from raiffa.numerics.elementwise import branch
from raiffa.numerics.quadrature import log_integrate

_LONGEST_STEP = 600.0  # Its exponential is a double.
# From this sd, a population is smoother than the wall of a kernel that has only one.
_WIDE = 1.5


class _Linked(Gaussian):
    """A normal population under a kernel that is not conjugate to it, but is to `conjugate`."""

    conjugate: ClassVar[Population]
    _normal = NormalPopulation()

    def slopes(self, z: Floats, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """The first derivative of the log kernel, and minus the second."""
        raise NotImplementedError

    def member(self, m: Floats, c: Floats) -> Any:
        return self._normal.member(m, c).transformed(self.back)

    def estimate(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        return self.conjugate.estimate(a, b)

    def walls(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        return self.conjugate.walls(a, b)

    def log_constant(self, kernel: Any) -> Floats:
        return kernel.log_likelihood(self.back(self.estimate(kernel.a, kernel.b)[0]))

    def log_evidence(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        parts = np.broadcast_arrays(m, c, a, b)
        m, c, a, b = (part.ravel() for part in parts)
        is_step = ((a == 0) != (b == 0)) & (sd_of(c) > _WIDE)
        return branch(is_step, self._by_parts, self._directly, m, c, a, b).reshape(parts[0].shape)

    def _directly(self, m: Array, c: Array, a: Array, b: Array) -> Floats:
        (mode, width), sd = self.peak(m, c, a, b), sd_of(c)

        def log_integrand(step: Array, rows: Array) -> Floats:
            score = (mode[rows] - m[rows] + step) / sd[rows]
            return normal.logpdf(score) + self.log_tilt(mode[rows] + step, a[rows], b[rows])

        return self._log_integral(log_integrand, mode, width, a, b) - np.log(sd)

    def _by_parts(self, m: Array, c: Array, a: Array, b: Array) -> Floats:
        """Where a or b is 0, the kernel is a step, which would cut a wide population off.

        Its slope is a peak: the kernel with 1 in place of that 0. So this integrates the peak times
        the population's mass on the high side of the step.
        """
        pace = np.where(a == 0, 1.0, -1.0) / sd_of(c)
        sloped = np.where(a == 0, 1.0, a), np.where(b == 0, 1.0, b)
        origin = self.estimate(*sloped)[0]
        log_factor = self.log_tilt(origin, a, b) + np.log(abs(self.slopes(origin, a, b)[0]))

        def excess(z: Array, m: Array, pace: Array, a: Array, b: Array) -> list[Array]:
            (slope, bend), score = self.slopes(z, a, b), pace * (z - m)
            # The slope of the log of a normal cdf, to within a few per cent of its size or of 1.
            root = np.hypot(score, 1.6)
            hazard = (root - score) / 2
            return [-slope - pace * hazard, bend + pace**2 * hazard / root]

        args = m, pace, *sloped
        mode = roots.solve(excess, origin, args=args, tolerance=0.03)

        def log_integrand(step: Array, rows: Array) -> Floats:
            z = mode[rows] + step
            tilt = self.log_tilt(z, *(each[rows] for each in sloped))
            return log_ndtr(pace[rows] * (z - m[rows])) + tilt

        width = excess(mode, *args)[1] ** -0.5
        return log_factor + self._log_integral(log_integrand, mode, width, *sloped)

    def _log_integral(
        self, log_f: Callable[[Array, Array], Array], mode: Array, width: Array, a: Array, b: Array
    ) -> Array:
        """log ∫ exp(log_f(step, rows)), over steps from the mode: by the first rule that holds."""
        logs, rows = np.empty(mode.size), np.arange(mode.size)
        for size in (49, 97, 193):
            t, spacing = np.linspace(-3.75, 3.75, size, retstep=True)
            nodes, weights = 2 * np.sinh(t), 2 * np.cosh(t) * spacing
            # A trapezoid rule's error is bounded by its terms' spectrum near half its frequency.
            waves = np.cos(np.arange(size)[:, None] * 0.9 * np.pi + [0, np.pi / 2])
            rough = np.empty(rows.size, dtype=bool)
            for part in blocks(rows.size, size, cells=2**13):
                at = rows[part, None]
                heights = log_f(width[at] * nodes, at)
                top = heights.max(axis=1)
                terms = np.exp(np.maximum(heights - top[:, None], -700.0)) * weights
                total = terms.sum(axis=1)
                logs[rows[part]] = top + np.log(total * width[rows[part]])
                error = abs(terms @ waves).sum(axis=1) + 1e3 * (terms[:, 0] + terms[:, -1])
                # Far from the data, the evidence is of no account and rounding hides its shape.
                rough[part] = (error > 3e-6 * total) & (top > -1e9)
            if not (rows := rows[rough]).size:
                return logs
        hints = self._hints(mode[rows], width[rows], a[rows], b[rows])
        logs[rows] = log_integrate(lambda x, at: log_f(x, rows[at]), *hints, tolerance=1e-8)
        return logs

    def _hints(self, mode: Array, width: Array, a: Array, b: Array) -> tuple[Array, Array]:
        """The peak and the kernel's wall, which may be far apart: as steps from the mode."""
        wall, precision = self.estimate(a, b)
        return np.c_[0 * mode, wall - mode], np.c_[width, (precision + 0.1) ** -0.5]

    def given(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Any:
        parts = np.broadcast_arrays(m, c, a, b)
        m, c, a, b = (part.ravel() for part in parts)
        (mode, width), sd = self.peak(m, c, a, b), sd_of(c)

        def log_density(z: Array, rows: Array) -> Floats:
            return normal.logpdf((z - m[rows]) / sd[rows]) + self.log_tilt(z, a[rows], b[rows])

        steps, scales = self._hints(mode, 2 * width, a, b)
        # A narrow population has no mass at the wall.
        centres = mode[:, None] + steps * (width > scales[:, 1])[:, None]
        hints = (each.reshape(*parts[0].shape, 2) for each in (centres, scales))
        return normalise(log_density, *hints, back=Chain(self.back))[0]

    def peak(self, m: Floats, c: Floats, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        def excess(z: Array, m: Array, precision: Array, a: Array, b: Array) -> list[Array]:
            slope, bend = self.slopes(z, a, b)
            return [(z - m) * precision - slope, precision + bend]

        start, width = combined(m, c, *self.estimate(a, b))
        args = m, sd_of(c) ** -2.0, a, b
        mode = roots.solve(excess, start, args=args, scale=np.minimum(width, 1), tolerance=0.03)
        return mode, excess(mode, *args)[1] ** -0.5

    def log_density(self, z: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        return self._normal.log_density(z, m, c, 0.0, 0.0)

    def log_normaliser(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        return self.log_evidence(m, c, a, b) if np.any(a + b) else 0.0

    def natural(self, z: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> list[Floats]:
        return self._normal.natural(z, m, c, 0.0, 0.0)

    def cgf(self, t: Floats, m: Floats, c: Floats, a: Floats, b: Floats) -> Floats:
        return None if np.any(a + b) else self._normal.cgf(t, m, c, a, b)

    def posterior(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Any:
        return None


class LogitNormalPopulation(_Linked):
    """z is the logit of θ."""

    family, kernel, back, conjugate = LogitNormal, BetaKernel, Expit(), BetaPopulation()
    forms = (Form("mean_logit", "sd_logit", 2, by_sd, REAL_LINE),)
    has_defaults = "mean_logit", "sd_logit"

    def defaults(self, tally: Tally) -> Mapping[str, Distribution]:
        return {"mean_logit": Normal(mean=0, sd=3), "sd_logit": HalfCauchy(scale=1)}

    def log_tilt(self, z: Floats, a: Floats, b: Floats) -> Floats:
        # Towards the rarer outcome, the two terms cancel no more than they must.
        rarer, total = np.minimum(a, b), a + b
        step = (z - self.estimate(a, b)[0]) * np.where(a <= b, 1.0, -1.0)
        held = np.minimum(step, _LONGEST_STEP)
        loss = np.log1p((rarer + 0.5) / (total + 1) * np.expm1(held)) + (step - held)
        return rarer * step - total * loss

    def slopes(self, z: Floats, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        success, failure = expit(z), expit(-z)
        return a * failure - b * success, (a + b) * success * failure


class LogNormalPopulation(_Linked):
    """z is the log of θ."""

    family, kernel, back, conjugate = LogNormal, GammaKernel, Exp(), GammaPopulation()
    forms = (Form("mean_log", "sd_log", 2, by_sd, REAL_LINE),)
    has_defaults = "mean_log", "sd_log"

    def statistics(self, kernel: Any) -> tuple[Floats, Floats]:
        if np.any((kernel.a > 0) & (kernel.b == 0)):
            raise InputError(
                "a group whose values total 0 puts no limit on its rate, which a LogNormal "
                "population cannot supply: use Gamma"
            )
        return super().statistics(kernel)

    def defaults(self, tally: Tally) -> Mapping[str, Distribution]:
        mean = Normal(mean=self.centre(tally), sd=3) if tally.b.any() else Flat()
        return {"mean_log": mean, "sd_log": HalfCauchy(scale=1)}

    def log_tilt(self, z: Floats, a: Floats, b: Floats) -> Floats:
        origin, expected = self.estimate(a, b)
        return a * (z - origin) - expected * np.expm1(np.minimum(z - origin, _LONGEST_STEP))

    def posterior(self, m: Floats, c: Floats, a: Floats, b: Floats) -> Any:
        return None if np.any(b) else self.member(m + b, c)

    def slopes(self, z: Floats, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        expected = np.exp(z + np.log(b))
        return a - expected, expected
