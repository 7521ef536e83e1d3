"""SciPy's distributions, as ours."""

from collections.abc import Hashable
from math import inf
from typing import Any

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import Discrete, PointMass
from raiffa.distributions.core.scalar import Interval, Scalar
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed
from raiffa.distributions.core.transforms import Chain, Inverse, Transform
from raiffa.distributions.families.beta import Beta
from raiffa.distributions.families.gamma import Gamma, InverseGamma
from raiffa.distributions.families.laplace import Laplace
from raiffa.distributions.families.normal import Normal
from raiffa.distributions.families.uniform import Uniform
from raiffa.errors import InputError

# The standard form of each classic family that is conjugate, or whose far tail SciPy loses.
_STANDARD: dict[str, Any] = {
    "beta": lambda a, b: Beta(a, b),
    "chi2": lambda df: Gamma(shape=df / 2, rate=0.5),
    "expon": lambda: Gamma(shape=1, rate=1),
    "gamma": lambda a: Gamma(shape=a, rate=1),
    "invgamma": lambda a: InverseGamma(shape=a, scale=1),
    "laplace": lambda: Laplace(location=0, scale=1),
    "norm": lambda: Normal(mean=0, sd=1),
    "uniform": lambda: Uniform(0, 1),
}
# What SciPy's newer classes call the classic methods.
_NEWER = {"sf": "ccdf", "logsf": "logccdf", "ppf": "icdf", "isf": "iccdf"}


def from_scipy(law: Any) -> Any:
    """One of SciPy's scalar distributions, frozen or of the newer kind, as one of ours.

    Anything else is returned as it is.

    >>> from scipy import stats
    >>> from_scipy(stats.gamma(3, scale=0.5))
    Gamma(shape=3, rate=2)
    >>> round(from_scipy(stats.weibull_min(2)).log().mean(), 6)
    -0.288608
    """
    kinds = {
        kind.__name__ for kind in type(law).__mro__ if kind.__module__.startswith("scipy.stats")
    }
    if not (kinds and hasattr(law, "support")):
        return law
    from raiffa.distributions.mixtures.mixture import Mixture  # It adopts its components in turn.

    if "Mixture" in kinds:
        return Mixture(law.components, law.weights)
    if "Normal" in kinds:
        return Normal(mean=law.mu, sd=law.sigma)
    if callable(law):
        if law.numargs:
            raise InputError(
                f"call scipy.stats.{law.name} with its parameters, to make a distribution"
            )
        law = law()
    if hasattr(getattr(law, "dist", None), "xk"):
        return Mixture(map(PointMass, law.dist.xk + _arguments(law).get("loc", 0)), law.dist.pk)
    if hasattr(law, "dist") and law.dist.name in _STANDARD:
        given = _arguments(law)
        loc, scale = given.pop("loc", 0.0), given.pop("scale", 1.0)
        if np.all(scale > 0):
            return _STANDARD[law.dist.name](**given) * scale + loc
    handle = _Handle(law)
    if np.ndim(handle.ends[0]) or np.isnan(handle.ends).any():
        raise InputError(f"{handle} must be one distribution, with valid parameters")
    is_discrete = "DiscreteDistribution" in kinds or hasattr(getattr(law, "dist", None), "pmf")
    return (_ForeignDiscrete if is_discrete else _ForeignContinuous)(handle, 0.0)


def _arguments(frozen: Any) -> dict[str, Array]:
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    return {name: np.asarray(value, dtype=float) for name, value in given.items()}


class _Handle:
    """A SciPy distribution with the classic names for its methods, compared by value."""

    def __init__(self, law: Any) -> None:
        self.law, self.ends = law, np.array(law.support(), dtype=float)

    def __call__(self, name: str, x: Floats) -> Floats:
        return getattr(self.law, name if hasattr(self.law, name) else _NEWER[name])(x)

    def logpdf(self, x: Floats) -> Floats:
        """The log density, where far out some of SciPy's formulas give inf − inf."""
        logs = self.law.logpdf(x)
        return np.where(np.isnan(logs) & ~np.isnan(x), -inf, logs)

    def __repr__(self) -> str:
        if not hasattr(self.law, "dist"):
            return f"scipy.stats.{' '.join(str(self.law).split())}"
        arguments = ", ".join(f"{name}={value}" for name, value in _arguments(self.law).items())
        return f"scipy.stats.{self.law.dist.name}({arguments})"

    def _key(self) -> Hashable:
        # A histogram keeps its bins in no parameter, so quantiles tell such laws apart.
        return repr(self), self("ppf", np.linspace(0.01, 0.99, 15)).tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Handle) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


class _Foreign(Scalar):
    """One SciPy distribution. Its second part is a zero, which carries the shape of a batch."""

    __slots__ = ()

    def _support(self) -> Interval:
        lower, upper = self._values[0].ends
        return lower, upper

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._values[0]("sf" if upper else "cdf", x)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._values[0]("isf" if upper else "ppf", q)

    def _scipy(self, stats: Any) -> Any:
        return self._values[0].law

    def __repr__(self) -> str:
        return repr(self._values[0])


class _ForeignDiscrete(_Foreign, Discrete):
    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        return self._values[0]("logpmf", x)


class _ForeignContinuous(_Foreign, Continuous):
    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        return self._values[0].logpdf(x)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._values[0]("logsf" if upper else "logcdf", x)

    def _breakpoints(self) -> Floats:
        marks = self._quantile(np.array([0.02, 0.2, 0.4, 0.6, 0.8, 0.98]), False)
        return np.add.outer(marks, self._values[1])

    def _to_unconstrained(self, back: Transform) -> Any:
        return _ForeignLine.of(self, back)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        from raiffa.distributions.integrated.numerical import measured_tails

        line, back = self.unconstrained()
        tails = measured_tails(line, is_logarithm=line is not self)
        left, right = map(back.transform_tail, tails, np.array([-inf, inf]))
        return left, right


class _ForeignLine(Transformed):
    """A SciPy distribution on the whole line.

    SciPy takes only x itself, which rounds to an end of its range while there is mass to come.
    Beyond a cut on each side, the density goes on as the power of the distance that it has become.
    """

    __slots__ = ()

    @classmethod
    def of(cls, law: "_ForeignContinuous", back: Transform) -> "_ForeignLine":
        ends, width = np.array(law._support()), np.ptp(law._quantile(np.array([0.25, 0.75]), False))
        gaps = np.maximum(1e-10 * np.minimum(abs(ends), width), 1e-13 * abs(ends) + 1e-140)
        cuts = back.inverse(np.where(np.isinf(ends), np.sign(ends) * 1e140, ends + gaps * [1, -1]))
        z, heights = _on_line(law._values[0], back, np.array([cuts, cuts + np.array([1, -1])]))
        slopes = np.diff(heights, axis=0)[0] / np.diff(z, axis=0)[0]
        return cls(law, Inverse(back), *cuts, *np.where(abs(slopes) < 1e3, slopes, 0.0))

    def _base_and_transform(self) -> tuple[Any, Transform]:
        return self._values[0], self._values[1]

    def _log_density(self, z: Floats) -> Floats:
        law, step, first, last, rise, fall = self._values
        exact, height = _on_line(law._values[0], step._values[0], np.clip(z, first, last))
        slope = np.where(z - first < last - z, rise, fall)
        steep = (slope == 0) & ((z < first) | (z > last))
        return np.where(steep, -inf, height + slope * (z - exact))

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        return self, Chain()


def _on_line(handle: _Handle, back: Transform, z: Floats) -> tuple[Floats, Floats]:
    """The z of the double nearest to back(z), and the log density of Z there."""
    x = back(z)
    exact = back.inverse(x)
    return exact, handle.logpdf(x) + back.log_jacobian(exact)
