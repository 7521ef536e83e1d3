"""The methods of a distribution of one number, written once for all families."""

from collections.abc import Callable
from functools import partial
from math import inf
from types import ModuleType
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Generator, Seed
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import (
    OPEN_UNIT,
    PROBABILITY,
    REAL,
    Numbers,
    as_floats,
    broadcast_shape,
)
from raiffa.distributions.core.operators import RandomVariable
from raiffa.distributions.core.tails import Tail
from raiffa.errors import InputError
from raiffa.numerics.elementwise import Formula, anywhere, everywhere, quiet, select

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

Interval: TypeAlias = tuple[Floats, Floats]
SciPyFrozen: TypeAlias = "rv_frozen"


class Scalar(RandomVariable):
    """The distribution of one number, X.

    The public methods check their arguments, deal with whatever lies outside the support and
    silence floating-point warnings. A family states `_fixed_support` (or `_support`),
    `_log_density` and `_tail`, and any other protected formula for which it has a closed form. The
    rest is derived numerically.
    """

    __slots__ = ()

    if TYPE_CHECKING:

        def sample(self, size: int | Shape | None = None, *, rng: Seed = None) -> Floats: ...

    @quiet
    def support(self) -> Interval:
        """The least and the greatest possible value."""
        return self._pair(self._support())

    @quiet
    def log_density(self, x: Numbers) -> Floats:
        """The log of the density if X is continuous, or of the probability if it is discrete."""
        x = self._argument(x)
        lower, upper = self._support()
        outside = (x < lower) | (x > upper) | np.isinf(x)
        if not anywhere(outside):
            return self._result(self._log_density(x))
        logs = self._log_density(np.asarray(np.where(outside, self._point_in_support(x), x))[()])
        return self._result(np.where(outside, -inf, logs))

    def cdf(self, x: Numbers) -> Floats:
        """P(X ≤ x)."""
        return self._probability(x, upper=False, log=False)

    def sf(self, x: Numbers) -> Floats:
        """P(X > x), exact however small."""
        return self._probability(x, upper=True, log=False)

    def logcdf(self, x: Numbers) -> Floats:
        """log P(X ≤ x), exact even where the probability underflows."""
        return self._probability(x, upper=False, log=True)

    def logsf(self, x: Numbers) -> Floats:
        """log P(X > x), exact even where the probability underflows."""
        return self._probability(x, upper=True, log=True)

    def ppf(self, q: Numbers) -> Floats:
        """The least x with P(X ≤ x) ≥ q. Levels stacked on a leading axis share their work."""
        return self._quantile_or_end(q, upper=False)

    def isf(self, q: Numbers) -> Floats:
        """The least x with P(X > x) ≤ q."""
        return self._quantile_or_end(q, upper=True)

    def median(self) -> Floats:
        """The 50% point."""
        return self.ppf(0.5)

    @quiet
    def mean(self) -> Floats:
        """E[X]: infinite where it diverges, and NaN where it is undefined."""
        self.require_proper()
        return self._result(self._mean())

    @quiet
    def var(self) -> Floats:
        """The variance: infinite where it diverges, and NaN where the mean is undefined."""
        self.require_proper()
        return self._result(self._var())

    @quiet
    def std(self) -> Floats:
        """The standard deviation."""
        self.require_proper()
        return self._result(self._std())

    @quiet
    def moment(self, p: Numbers) -> Floats:
        """E[X^p] for any real p: infinite where it diverges, and NaN where it is undefined."""
        self.require_proper()
        p = self._operand(REAL, "p", p)
        return self._result(self._unless_divergent(p, type(self)._moment, p))

    @quiet
    def expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        """E[function(X, *args)], numerically. The arguments broadcast with the batch.

        The function takes arrays. Quadrature can miss a narrow step in it: for those, use `cdf`.

        >>> round(rf.Normal(mean=0, sd=1).expect(np.cos), 9)
        0.60653066
        """
        self.require_proper()
        broadcast_shape("the arguments and the batch", self.batch_shape, *map(np.shape, args))
        return self._result(self._expect(function, *args))

    @quiet
    def mode(self) -> Floats:
        """Where the density is highest. That may be an end of the support, or one of several."""
        self.require_proper()
        return self._result(self._mode())

    @quiet
    def interval(self, mass: Numbers = 0.95) -> Interval:
        """The interval that leaves out (1 − mass) / 2 on each side."""
        return self._pair(self._interval(self._mass(mass)))

    @quiet
    def hdi(self, mass: Numbers = 0.95) -> Interval:
        """The shortest interval that holds `mass`."""
        return self._pair(self._hdi(self._mass(mass)))

    @quiet
    def hdr(self, mass: Numbers = 0.95) -> list[Interval]:
        """The region of highest density that holds `mass`, as intervals from left to right.

        In a batch, members that need fewer intervals than the others have NaN in the last ones.
        """
        return [self._pair(interval) for interval in self._hdr(self._mass(mass))]

    def to_scipy(self) -> SciPyFrozen:
        """The same distribution as a frozen one of `scipy.stats`."""
        from scipy import stats

        self.require_proper()
        return self._scipy(stats)

    # What a family states. Arguments are NumPy floats or arrays, within the support.

    def _tail_decay(self) -> tuple[Tail, Tail]:
        """How the probability decays towards the lower end of the support, and the upper."""
        return Tail(), Tail()

    def _log_density(self, x: Floats) -> Floats:
        """The log of the density, or of the probability if X is discrete."""
        raise NotImplementedError

    def _point_in_support(self, x: Floats) -> Floats:
        """A point at which `_log_density` can run, in place of an x outside the support."""
        return np.clip(x, *self._support())

    def _tail(self, x: Floats, upper: bool) -> Floats:
        """The tail probability: P(X > x) if `upper`, and P(X ≤ x) if not."""
        raise NotImplementedError

    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        """The log of `_tail`. Near 1, it is taken from the other tail, which has more digits."""
        tail = self._tail(x, upper)
        return replace_where(np.log(tail), tail > 0.5, lambda: np.log1p(-self._tail(x, not upper)))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        """The inverse of `_tail`, for 0 < q < 1."""
        raise NotImplementedError

    def _interval(self, mass: Floats) -> Interval:
        """The equal-tailed interval."""
        tail = (1 - mass) / 2
        return self._quantile(tail, upper=False), self._quantile(tail, upper=True)

    def _expect(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        """E[function(X, *args)]."""
        raise NotImplementedError

    def _expect_smooth(self, function: Callable[..., Floats], *args: Floats) -> Floats:
        """`_expect` for a function with no step or kink, for which a subclass may do better."""
        return self._expect(function, *args)

    def _mean(self) -> Floats:
        """E[X]: by default, the median plus the expected deviation from it."""

        def mean(d: Self) -> Floats:
            # Centring on the median makes the error relative to the spread, not to the location.
            median = d.median()
            return median + d._expect_smooth(np.subtract, median)

        return self._unless_divergent(1.0, mean)

    def _var(self) -> Floats:
        """The variance: by default, the expected squared deviation from the mean."""

        def var(d: Self, mean: Floats) -> Floats:
            return d._expect_smooth(lambda x, mean: (x - mean) ** 2, mean)

        mean = self._mean()
        return np.where(np.isnan(mean), mean, self._unless_divergent(2.0, var, mean))

    def _std(self) -> Floats:
        """The standard deviation."""
        return np.sqrt(self._var())

    def _moment(self, p: Floats) -> Floats:
        """E[X^p], given that it is finite."""
        if everywhere((p == 1) | (p == 2)):
            return self._mean() ** p + np.where(p == 2, self._var(), 0.0)
        return self._expect(np.power, p)

    def _moment_diverges_at_zero(self, p: Floats) -> Flags:
        """For a negative p, whether there is so much mass near 0 that E[|X|^p] is infinite."""
        lower, upper = self._support()
        left, right = self._tail_decay()
        order = np.select([lower == 0, upper == 0], [left.order, right.order], 1.0)
        return (lower <= 0) & (upper >= 0) & (p <= -order)

    def _unimodal(self) -> Flags:
        """Whether the density is known to rise and then fall. Either part may be missing."""
        return False

    def _mode(self) -> Floats:
        """The point of highest density."""
        raise NotImplementedError

    def _hdi(self, mass: Floats) -> Interval:
        """The shortest interval that holds `mass`."""
        raise NotImplementedError

    def _hdr(self, mass: Floats) -> list[Interval]:
        """The region of highest density that holds `mass`, as intervals."""
        raise NotImplementedError

    def _sample(self, shape: Shape, rng: Generator) -> Floats:
        """Draws by inverse transform sampling."""
        return self._quantile(rng.random(shape), upper=False)

    def _scipy(self, stats: ModuleType) -> SciPyFrozen:
        """The frozen distribution from `stats`, which is `scipy.stats`, loaded on first use."""
        raise InputError(f"SciPy has no family for {self!r}")

    # The steps that the public methods share.

    def _argument(self, x: object) -> Floats:
        """A user's x, checked."""
        self.require_proper()
        points = as_floats("x", x)
        self._shape_with("x", points)
        return points

    def _mass(self, mass: object) -> Floats:
        """A user's `mass`, checked."""
        self.require_proper()
        return self._operand(OPEN_UNIT, "mass", mass)

    def _pair(self, interval: Interval) -> Interval:
        """`_result` for both ends of an interval."""
        return self._result(interval[0]), self._result(interval[1])

    @quiet
    def _probability(self, x: object, upper: bool, log: bool) -> Floats:
        """`_tail` or `_log_tail` at any x, in the support or not."""
        x = self._argument(x)
        least, most = self._support()
        formula = type(self)._log_tail if log else type(self)._tail
        inside = (x > least) & (x < most)
        if everywhere(inside):
            return self._result(formula(self, x, upper))
        # The lower end may hold an atom, so the formula is asked there too.
        inside |= (x == least) & (least > -inf) & (x < most)
        zero_or_one = np.where(np.isnan(x), x, (x >= most) != upper)
        outside = np.log(zero_or_one) if log else zero_or_one
        return self._result(self._evaluate_where(inside, outside, partial(formula, upper=upper), x))

    @quiet
    def _quantile_or_end(self, q: object, upper: bool) -> Floats:
        """`_quantile` at any q from 0 to 1."""
        self.require_proper()
        q = self._operand(PROBABILITY, "q", q)
        inside = (q > 0) & (q < 1)
        if everywhere(inside):
            return self._result(self._quantile(q, upper))
        least, most = self._support()
        ends = np.where((q == 1) != upper, most, least)
        return self._result(np.where(inside, self._quantile(np.where(inside, q, 0.5), upper), ends))

    def _evaluate_where(
        self, mask: Flags, otherwise: Floats, formula: Formula, *args: Floats
    ) -> Floats:
        """`formula(self, *args)`, run only on the members in `mask`. The rest get `otherwise`."""
        if everywhere(mask):
            return formula(self, *args)
        shape = np.broadcast_shapes(
            self.batch_shape, np.shape(mask), *map(np.shape, (otherwise, *args))
        )
        result, mask = np.full(shape, otherwise, dtype=float), np.broadcast_to(mask, shape)
        if mask.any():
            members = self.broadcast_to(shape)[mask] if self.batch_shape else self
            args = tuple(np.broadcast_to(arg, shape)[mask] if np.ndim(arg) else arg for arg in args)
            result[mask] = formula(members, *args)
        return result

    def _branch(self, mask: Flags, if_true: Formula, if_false: Formula, *args: Floats) -> Floats:
        """`if_true(self, *args)` for the members in `mask`, and `if_false` for the rest."""
        if everywhere(mask):
            return if_true(self, *args)
        rest = self._evaluate_where(np.logical_not(mask), np.nan, if_false, *args)
        return self._evaluate_where(mask, rest, if_true, *args)

    def _fill_nan(self, values: Floats, formula: Formula, *args: Floats) -> Floats:
        """`values`, with `formula(self, *args)` wherever a quicker method has left NaN."""
        return self._evaluate_where(np.isnan(values), values, formula, *args)

    def _unless_divergent(self, p: Floats, formula: Formula, *args: Floats) -> Floats:
        """`formula(self, *args)` where E[X^p] is finite, and its ±inf or NaN where it is not.

        The parts of the expectation below and above 0 each diverge if p reaches the index of an
        infinite tail, or is too negative for the mass near 0. For p = 0 the value is 1.
        """
        lower, upper = self._support()
        left, right = (tail.order for tail in self._tail_decay())
        at_zero = (p < 0) & (anywhere(p < 0) and self._moment_diverges_at_zero(p))
        in_left_tail = (lower == -inf) & (p > 0) & (p >= left)
        in_right_tail = (upper == inf) & (p > 0) & (p >= right)
        below = (lower < 0) & (at_zero | in_left_tail)
        above = (at_zero & ((upper > 0) | (lower == 0))) | in_right_tail
        # This is 0 where neither part diverges, and NaN where they do with opposite signs.
        divergent = np.where(below, (-1.0) ** p * inf, 0.0) + np.where(above, inf, 0.0)
        divergent = np.where((lower < 0) & (p % 1 != 0), np.nan, divergent)
        # Adding 1 gives the value for p = 0, and changes no infinity or NaN.
        return self._evaluate_where((divergent == 0) & (p != 0), divergent + 1, formula, *args)


def replace_where(values: Floats, mask: Flags, replacement: Callable[[], Floats]) -> Floats:
    """`values`, with `replacement()` where `mask` is set. If it is nowhere, that is not called."""
    return select(mask, replacement(), values) if anywhere(mask) else values


def intervals_by_row(rows: Array, lower: Array, upper: Array, *, shape: Shape) -> list[Interval]:
    """Arrange intervals as `hdr` returns them: every member's first, its second, and so on.

    `rows` has the flat position, in a batch of this `shape`, of the member that each belongs to.
    """
    order = np.lexsort((lower, rows))
    rows = rows[order]
    rank = np.arange(rows.size) - np.searchsorted(rows, rows)
    ends = np.full((2, rank.max(initial=0) + 1, np.prod(shape, dtype=int)), np.nan)
    ends[:, rank, rows] = lower[order], upper[order]
    return list(zip(*ends.reshape(*ends.shape[:2], *shape), strict=True))
