"""The methods of raiffa's distributions, for those of SciPy's that have no equivalent here."""

from collections.abc import Hashable
from functools import cached_property
from math import inf
from types import ModuleType
from typing import Self, cast

import numpy as np
from scipy import stats as stats

from raiffa._typing import Array, Floats
from raiffa.distributions.core.batched import Field
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.discrete import Discrete
from raiffa.distributions.core.enumeration import require_summable
from raiffa.distributions.core.scalar import Interval, Scalar, SciPyFrozen
from raiffa.distributions.core.tail_fitting import measured_tails
from raiffa.distributions.core.tails import Tail
from raiffa.distributions.core.transformed import Transformed
from raiffa.distributions.core.transforms import Chain, Inverse, Transform, from_unconstrained
from raiffa.errors import InputError

# What SciPy's newer classes call the classic methods.
_NEWER_NAMES = {"sf": "ccdf", "logsf": "logccdf", "ppf": "icdf", "isf": "iccdf"}
# Values so far out that a count's tail has its final form there, yet SciPy's formulas keep digits.
_FAR_COUNTS = 2.0 ** np.array([22, 24, 26])


class SciPyObject:
    """A SciPy distribution, frozen or of the newer kind, with one set of methods and a value.

    Attributes:
        frozen: what the user gave, called with no arguments if it was a family that needs none.
        family: the `rv_continuous` or `rv_discrete` of a classic one, and None for the newer kind.
    """

    def __init__(self, given: object) -> None:
        if isinstance(given, stats.rv_continuous | stats.rv_discrete):
            if getattr(given, "numargs", 0):
                raise InputError(
                    f"call scipy.stats.{given.name} with its parameters, to make a distribution"
                )
            given = given()
        self.frozen = given
        self.family: stats.rv_continuous | stats.rv_discrete | None = getattr(given, "dist", None)

    def __call__(self, method: str, *x: Floats) -> Floats:
        """The value of a method, by its classic name."""
        name = method if hasattr(self.frozen, method) else _NEWER_NAMES[method]
        return getattr(self.frozen, name)(*x)

    @cached_property
    def support(self) -> Array:
        return np.array(self("support"), dtype=float)

    @property
    def is_discrete(self) -> bool:
        """Whether it is a discrete distribution, of either of SciPy's kinds."""
        ancestors = {kind.__name__ for kind in type(self.frozen).__mro__}
        return isinstance(self.family, stats.rv_discrete) or "DiscreteDistribution" in ancestors

    def arguments(self) -> dict[str, Floats]:
        """The shapes, `loc` and `scale` that a classic distribution was frozen with."""
        if self.family is None:
            return {}
        frozen = vars(self.frozen)
        names = [*(self.family.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = dict(zip(names, frozen["args"], strict=False)) | frozen["kwds"]
        return {name: np.asarray(value, dtype=float) for name, value in given.items()}

    def family_name(self) -> str:
        """The name in `scipy.stats` of its family, or "" unless it is that family, unchanged."""
        if (family := self.family) is None:
            return ""
        own = getattr(stats, family.name, None)
        if own is None or type(own) is not type(family):
            return ""
        return family.name if (own.a, own.b) == (family.a, family.b) else ""

    def listed_values(self) -> tuple[Array, Array] | None:
        """The values and probabilities of an `rv_discrete(values=...)`, and otherwise None."""
        if type(self.family) is not type(stats.rv_discrete(values=([0], [1.0]))):
            return None
        return vars(self.family)["xk"], vars(self.family)["pk"]

    def has_formula(self, method: str) -> bool:
        """Whether a discrete family defines `method`, where SciPy would sum with no limit."""
        generic = getattr(stats.rv_discrete, method)
        return self.family is None or getattr(type(self.family), method) is not generic

    def logpdf(self, x: Floats) -> Floats:
        """The log density, where far out some of SciPy's formulas give inf − inf."""
        logs = self("logpdf", x)
        return np.where(np.isnan(logs) & ~np.isnan(x), -inf, logs)

    def __repr__(self) -> str:
        if self.family is None:
            return f"scipy.stats.{' '.join(str(self.frozen).split())}"
        name = self.family_name()
        arguments = ", ".join(f"{name}={value}" for name, value in self.arguments().items())
        return f"{f'scipy.stats.{name}' if name else type(self.family).__name__}({arguments})"

    @cached_property
    def _key(self) -> Hashable:
        # A histogram, or a class with attributes, has parameters that no argument shows. Its
        # density at points spread over its support tells it from others.
        points = from_unconstrained(*self.support)(np.sinh(np.linspace(-4, 4, 33)))
        with np.errstate(all="ignore"):
            if self.is_discrete:
                fingerprint = self("logpmf", np.rint(points))
            else:
                fingerprint = self("ppf", np.linspace(0.01, 0.99, 15))
        kind = type(self.frozen if self.family is None else self.family)
        return kind.__qualname__, repr(self), np.asarray(fingerprint).tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SciPyObject) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def wrapped(source: SciPyObject) -> Scalar:
    """The distribution whose formulas are those of `source`."""
    if source.support.ndim > 1 or np.isnan(source.support).any():
        raise InputError(f"{source} must be one distribution, with valid parameters")
    return (_SciPyDiscrete if source.is_discrete else _SciPyContinuous)(source, 0.0)


class _SciPyScalar(Scalar):
    """One SciPy distribution. Its zeros carry the shape of a batch of copies of it."""

    __slots__ = ()
    _source = Field[SciPyObject]()
    _zeros = Field[Floats]()

    def _support(self) -> Interval:
        lower, upper = self._source.support
        return lower, upper

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._source("sf" if upper else "cdf", x)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._source("isf" if upper else "ppf", q)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        return cast(SciPyFrozen, self._source.frozen)

    def __repr__(self) -> str:
        return repr(self._source)


class _SciPyDiscrete(_SciPyScalar, Discrete):
    """A count. SciPy's own fallbacks sum with no limit on memory, so they are never called."""

    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        return self._source("logpmf", x)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        """By SciPy's formula if it has one, and otherwise by a sum of probabilities."""
        if self._source.has_formula("_cdf") or (upper and self._source.has_formula("_sf")):
            return super()._tail(x, upper)
        least, most = self._source.support
        offsets = np.nan_to_num(x - least)
        size = np.max(offsets, initial=0) + 1
        require_summable(size)
        if upper:
            # Summed from well beyond x, a light tail keeps its digits however small it is.
            size = min(most - least + 1, size + min(3 * size + 1000, 2**22))
        pieces = np.array_split(least + np.arange(size), 1 + size // 2**18)
        pmf = np.concatenate([self._source("pmf", piece) for piece in pieces])
        if not upper:
            return np.minimum(pmf.cumsum()[np.intp(offsets)], 1.0)
        beyond = 1 - pmf.sum() if least + size <= most and pmf.sum() < 1 - 1e-13 else 0.0
        return np.minimum(np.append(pmf, beyond)[::-1].cumsum()[-2 - np.intp(offsets)], 1.0)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        source = self._source
        if source.has_formula("_ppf"):
            return super()._quantile(q, upper)
        if upper and source.has_formula("_cdf") and not source.has_formula("_sf"):
            # That tail is 1 − cdf, so only the end of the support is known to have less beyond it.
            return np.where(q < 1e-15, source.support[1], Discrete._quantile(self, q, upper))
        return Discrete._quantile(self, q, upper)

    def _approximate_quantile(self, q: Floats, upper: bool) -> Floats:
        return np.clip(0 * q, *self._support())

    def _mean(self) -> Floats:
        return self._closed_form("mean", 1.0) if self._has_moments() else super()._mean()

    def _var(self) -> Floats:
        return self._closed_form("var", 2.0) if self._has_moments() else super()._var()

    def _has_moments(self) -> bool:
        """Whether its family has formulas for its moments."""
        source = self._source
        return source.family is not None and any(map(source.has_formula, ("_stats", "_munp")))

    def _closed_form(self, moment: str, order: float) -> Floats:
        """SciPy's mean or variance, or infinity where the moment of this order diverges."""
        # Where a moment diverges, some of SciPy's formulas give NaN.
        return self._unless_divergent(order, lambda d: d._source(moment))

    def _tail_decay(self) -> tuple[Tail, Tail]:
        """A power law where the slope of log pmf against log k is steady, and otherwise light."""

        def towards(end: Floats) -> Tail:
            if np.isfinite(end):
                return Tail()
            logs = self._source("logpmf", np.copysign(_FAR_COUNTS, end))
            near, far = -np.diff(logs) / np.diff(np.log(_FAR_COUNTS))
            # The slope's error is like 1 / k, which Richardson extrapolation removes.
            order = np.round((4 * far - near) / 3 - 1, 5)
            return Tail(order) if order > 0 and abs(far - near) < 0.01 * far else Tail()

        lower, upper = self._support()
        return towards(lower), towards(upper)


class _SciPyContinuous(_SciPyScalar, Continuous):
    """A SciPy distribution with a density. The decay of its tails is measured numerically."""

    __slots__ = ()

    def _log_density(self, x: Floats) -> Floats:
        return self._source.logpdf(x)

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._source("logsf" if upper else "logcdf", x)

    def _breakpoints(self) -> Array:
        quantiles = self._quantile(np.array([0.02, 0.2, 0.4, 0.6, 0.8, 0.98]), upper=False)
        return np.add.outer(quantiles, self._zeros)

    def _to_unconstrained(self, to_support: Transform) -> Continuous:
        return _SciPyUnconstrained.of(self, to_support)

    def _tail_decay(self) -> tuple[Tail, Tail]:
        unconstrained, to_support = self.unconstrained()
        tails = measured_tails(unconstrained, is_logarithm=unconstrained is not self)
        left, right = map(to_support.transform_tail, tails, np.array([-inf, inf]))
        return left, right


class _SciPyUnconstrained(Transformed):
    """A SciPy distribution on the unconstrained scale.

    SciPy takes only x itself, which rounds to an end of its range while there is mass to come. So
    beyond a cut on each side, the log density goes on along the straight line that it has become:
    a power of the distance from the end. A slope of 0 stands for a faster decay, to nothing.
    """

    __slots__ = ()
    base = Field[_SciPyContinuous]()
    transform = Field[Inverse]()
    _lower_cut = Field[Floats]()
    _upper_cut = Field[Floats]()
    _lower_slope = Field[Floats]()
    _upper_slope = Field[Floats]()

    @classmethod
    def of(cls, d: _SciPyContinuous, to_support: Transform) -> Self:
        """With each cut as near its end as x can be told from it, and the slope measured there."""
        ends, inward = d._source.support, np.array([1, -1])
        spread = np.ptp(d._quantile(np.array([0.25, 0.75]), upper=False))
        gaps = np.maximum(1e-10 * np.minimum(abs(ends), spread), 1e-13 * abs(ends) + 1e-140)
        x = np.where(np.isinf(ends), np.sign(ends) * 1e140, ends + gaps * inward)
        cuts = np.asarray(to_support.inverse(x))
        z, logs = _at_nearest_double(d._source, to_support, np.array([cuts, cuts + inward]))
        slopes = np.diff(logs, axis=0)[0] / np.diff(z, axis=0)[0]
        return cls(d, Inverse(to_support), *cuts, *np.where(abs(slopes) < 1e3, slopes, 0.0))

    def _log_density(self, z: Floats) -> Floats:
        lower, upper = self._lower_cut, self._upper_cut
        source, to_support = self.base._source, self.transform.to_support
        nearest, log_density = _at_nearest_double(source, to_support, np.clip(z, lower, upper))
        slope = np.where(z - lower < upper - z, self._lower_slope, self._upper_slope)
        vanishes = (slope == 0) & ((z < lower) | (z > upper))
        return np.where(vanishes, -inf, log_density + slope * (z - nearest))

    def _integration_scale(self) -> tuple[Continuous, Transform]:
        return self, Chain()


def _at_nearest_double(
    source: SciPyObject, to_support: Transform, z: Floats
) -> tuple[Floats, Floats]:
    """The z of the double that is nearest to to_support(z), and the log density of Z there."""
    x = to_support(z)
    nearest = to_support.inverse(x)
    return nearest, source.logpdf(x) + to_support.log_jacobian(nearest)
