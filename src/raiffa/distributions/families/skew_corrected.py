"""Student's t posterior of a mean, corrected for the skewness of the observations.

Hall (1992, "On the removal of skewness by transformation") shows that a monotone cubic of the
studentised mean has no skewness to first order. Here that cubic has Student's distribution.
"""

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.contrasts.effective_support import effective_support, is_analytic
from raiffa.distributions.contrasts.grid_densities import density_on_grid, write_density
from raiffa.distributions.core.batched import Field
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.domains import POSITIVE, REAL, Form, Numbers
from raiffa.distributions.core.family import Family
from raiffa.distributions.core.scalar import Scalar
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import TransformedContinuous
from raiffa.distributions.core.transforms import Affine, Transform
from raiffa.distributions.families.normal import StandardT
from raiffa.numerics import student
from raiffa.numerics.quadrature.gauss import EffectiveSupport, gauss_legendre
from raiffa.numerics.tolerances import EXPECTED_LOSS, OUTSIDE_MASS

_NODES = 56


class HallTransform(Transform):
    """The u for which t = u − a u² + a² u³ / 3 − a / 2, where a is a third of `skew`."""

    __slots__ = ()
    skew = Field[Floats]()

    def __call__(self, x: Floats) -> Floats:
        # This is (1 − root) / a, in a form that holds at a = 0.
        shifted, root = x + self.skew / 6, self._root(x)
        return np.where(np.isinf(x), x, 3 * shifted / (1 + root * (1 + root)))[()]

    def inverse(self, y: Floats) -> Floats:
        a = self.skew / 3
        return np.where(np.isinf(y), y, y * (1 + a * y * (a * y / 3 - 1)) - a / 2)[()]

    def log_jacobian(self, x: Floats) -> Floats:
        return -2 * np.log(np.abs(self._root(x)))

    def transform_tail(self, tail: Tail, end: Floats) -> Tail:
        return tail.raised(np.where(self.skew == 0, 1.0, 1 / 3))

    def _root(self, t: Floats) -> Floats:
        """1 − a u, whose square is dt/du."""
        return np.cbrt(1 - self.skew * (t + self.skew / 6))


class StandardSkewCorrectedT(Family, TransformedContinuous):
    """SkewCorrectedT(df, location=0, scale=1, skew)."""

    __slots__ = ()
    _df = Field[Floats]()
    _skew = Field[Floats]()

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        return StandardT(self._df), HallTransform(self._skew)

    def _support(self) -> tuple[float, float]:
        return self._fixed_support

    def _log_density(self, x: Floats) -> Floats:
        t, transform = self._base_and_transform()
        return t.logpdf(transform.inverse(x)) + 2 * np.log(np.abs(1 - self._skew / 3 * x))

    def _density_on_grid(self, u: Array) -> Array:
        """The density at many points that are not far out, in half the time that `pdf` takes."""
        df, a = self._df, self._skew / 3
        root = 1 - a * u
        slope = root * root
        logs: Array = (slope + root + 1) * (u / 3) - a / 2
        logs *= logs
        logs /= df
        np.log1p(logs, out=logs)
        logs *= -(df + 1) / 2
        logs += student.logpdf(0.0, df)
        # NumPy's exp is slow where it underflows.
        np.exp(np.maximum(logs, -700.0, out=logs), out=logs)
        logs *= slope
        return logs

    def _mean(self) -> Floats:
        """On one Gauss grid where that is enough, as it is unless `df` is small."""
        d, rule = self.flattened(), gauss_legendre(_NODES)
        u, jacobian = effective_support(d).grid(rule.nodes[:, None])
        density = d._density_on_grid(u) * jacobian
        error = rule.error(density, extrapolate=True) + abs(rule.weights @ density - 1)
        is_rough = ~((error + OUTSIDE_MASS) * (u[-1] - u[0]) < EXPECTED_LOSS)
        on_grid = rule.weights @ (u * density)
        return np.reshape(d._evaluate_where(is_rough, on_grid, Scalar._mean), self.batch_shape)

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        # The density is analytic, while the transform has a vertical tangent.
        return self.unconstrained()

    def _breakpoints(self) -> Array:
        """The median, and the low second peak beyond the zero of the density at u = 3 / skew."""
        t, transform = self._base_and_transform()
        far = np.sign(self._skew) * np.minimum(
            1 / np.abs(self._skew) + 0.5, effective_support(t).upper
        )
        return np.array([self.median(), self._result(transform(far))])

    def _transformed(self, transform: Transform) -> Continuous:
        if isinstance(transform, Affine):
            return SkewCorrectedT._of(self._df, 0.0, 1.0, self._skew).transformed(transform)
        return super()._transformed(transform)


class SkewCorrectedT(Family, TransformedContinuous):
    """The posterior of a mean that is estimated as `location`, with the standard error `scale`.

    `skew` is the skewness of that estimate: that of the observations over √n. At 0 this is
    Student's t. The correction is an expansion in `skew`, and is not to be trusted beyond ±1.

    >>> np.round(SkewCorrectedT(df=99, location=10, scale=1, skew=0.3).interval(), 3)
    array([ 8.352, 12.696])
    """

    __slots__ = ()
    _df = Field[Floats]()
    _location = Field[Floats]()
    _scale = Field[Floats]()
    _skew = Field[Floats]()
    forms = (Form(df=POSITIVE, location=REAL, scale=POSITIVE, skew=REAL),)

    def __init__(self, df: Numbers, *, location: Numbers, scale: Numbers, skew: Numbers) -> None:
        self._configure(df=df, location=location, scale=scale, skew=skew)

    def _base_and_transform(self) -> tuple[Continuous, Transform]:
        standard = StandardSkewCorrectedT._of(self._df, self._skew)
        return standard, Affine(self._scale, self._location)

    def _support(self) -> tuple[float, float]:
        return self._fixed_support

    def _transformed(self, transform: Transform) -> Continuous:
        if not isinstance(transform, Affine):
            return super()._transformed(transform)
        scale, skew = np.abs(transform.scale) * self._scale, np.sign(transform.scale) * self._skew
        return self._of(self._df, transform(self._location), scale, skew)


# What the fixed grids of comparisons need.


@effective_support.register
def _effective_support(d: StandardSkewCorrectedT) -> EffectiveSupport:
    t, transform = d._base_and_transform()
    lower, centre, scale, upper = effective_support(t)
    return EffectiveSupport(*map(np.asarray, (transform(lower), centre, scale, transform(upper))))


@is_analytic.register
def _is_analytic(d: StandardSkewCorrectedT) -> bool:
    return True


@write_density.register
def _write_density(
    d: StandardSkewCorrectedT, centre: Array, offsets: Array, jacobian: Array, out: Array
) -> None:
    np.multiply(d._density_on_grid(centre + offsets), jacobian, out=out)


@density_on_grid.register
def _density_on_grid(d: SkewCorrectedT, x: Array) -> Array:
    standard = StandardSkewCorrectedT._of(d._df, d._skew)
    return np.asarray(standard._density_on_grid((x - d._location) / d._scale) / d._scale)
