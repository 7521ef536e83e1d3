"""The kernel of a derived density that matches no named family."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import inf
from typing import NoReturn, Self

import numpy as np
import sympy
from sympy import Expr

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions import Continuous, Flat, UnconstrainedDensity
from raiffa.errors import ImproperError, InputError
from raiffa.kernels.base import share
from raiffa.kernels.natural import Natural, NaturalKernel, PairKernel
from raiffa.likelihoods import Likelihood
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.roots import solve
from raiffa.sufficient import Centred
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.evaluation import evaluate, value
from raiffa.symbolic.fitting.stable_forms import log_symbol, stable_form
from raiffa.symbolic.fitting.typed import TypedLikelihood
from raiffa.symbolic.typesetting.notation import TEXT
from raiffa.text.sets import Set

_CENTRED = sympy.symbols("weight mean squares power", cls=sympy.Dummy)
# For two parameters, the last field: 1 where the prior is flat in the natural ones, and else 0.
_NATURAL = sympy.Dummy("natural")


def unnamed_kernel(model: TypedLikelihood, *fields: Floats) -> NaturalKernel:
    """The kernel of a `Derived` likelihood, from n and the fields of its `reduction`."""
    if model.analysis.has_several_parameters:
        return _Pair(model, *fields, 0.0)
    return (_OnPoints if _range(model.analysis).is_discrete else _Single)(model, *fields)


def _range(analysis: Analysis) -> Set:
    return analysis.model.space.sets[analysis.parameters[0]]


def usable_priors(analysis: Analysis) -> str:
    """In words for a message, the priors that can be given where there is no named family."""
    imagined = "a few plausible values, each worth some rows, as in "
    imagined += "PseudoObservations([0.2, 0.7], weight=1)"
    if analysis.has_several_parameters:
        return imagined
    where = f"{analysis.parameters[0]} in {TEXT.write(_range(analysis))}"
    if _range(analysis).is_discrete:
        return f"a discrete distribution of {where}"
    proper = f"a proper distribution of {where}"
    return proper if analysis.has_no_proper_conjugate else f"{proper}, or {imagined}"


def imagined_fields(analysis: Analysis, count: float, *sums: float) -> list[Floats]:
    """The fields for rows of which only the sums are known."""
    if analysis.gaussian is None:
        return [*sums, *[-inf] * len(analysis.extremes)]
    values = dict(zip((analysis.n, *analysis.sums), (count, *sums), strict=True))
    exponents = map(analysis.summed, analysis.gaussian.exponents)
    total, weight, *of_variance = (evaluate(exponent, values) for exponent in exponents)
    mean = share(total, weight)
    squares = 2 * of_variance[1] - total * mean if of_variance else 0.0
    return [weight, mean, squares, *of_variance[:1]]


@lru_cache(maxsize=32)
def _log_kernel_formula(analysis: Analysis) -> Expr:
    """The log of the kernel. A Gaussian one is written about its mean, where nothing cancels."""
    if analysis.gaussian is None:
        return analysis.log_kernel + _NATURAL * analysis.log_natural_jacobian
    (weight, mean, squares, power), (location, *scale) = _CENTRED, analysis.gaussian.variables
    variance = sympy.Mul(*scale)
    exponent = -(weight * (location - mean) ** 2 + squares) / (2 * variance)
    return exponent - power * sympy.log(variance) + _NATURAL * analysis.log_natural_jacobian


@lru_cache(maxsize=32)
def _stable_log_kernel(analysis: Analysis) -> Expr:
    """The same. With counts, each log probability is put in a form that does not cancel."""
    form, model = analysis.form, analysis.model
    if not form.categories:
        return _log_kernel_formula(analysis)
    counts = (-analysis.n, *map(analysis.summed, form.statistics))
    logs = (stable_form(log, model) for log in (form.log_normaliser, *form.natural))
    total = sympy.Add(*(count * log for count, log in zip(counts, logs, strict=True)))
    plain_logs = {log_symbol(name): sympy.log(name) for name in model.parameters}
    return total.xreplace(plain_logs) + _NATURAL * analysis.log_natural_jacobian


class _Unnamed(NaturalKernel):
    """The kernel as a formula in the parameters, whose other symbols, `names`, take its `sums`."""

    def __init__(self, model: Likelihood, *fields: Floats) -> None:
        super().__init__(model, *fields)
        assert isinstance(model, TypedLikelihood)
        self.likelihood = model
        self.analysis = analysis = model.analysis
        self.names = (analysis.n, *(_CENTRED if analysis.gaussian else analysis.sums), _NATURAL)
        count = len(fields) - len(analysis.extremes)
        self.sums, self.extremes = self.totals[:count], self.totals[count:]

    def flat(self) -> Natural:
        fields = imagined_fields(self.analysis, *np.zeros(1 + len(self.analysis.sums)))
        return unnamed_kernel(self.likelihood, 0.0, *fields).normalised()

    def times(self, other: NaturalKernel) -> Self:
        assert isinstance(other, _Unnamed)
        sums = list(map(np.add, self.sums, other.sums))
        if self.analysis.gaussian:
            both = self.sums[1:4], other.sums[1:4]
            mine, theirs = (Centred(m, weight=w, products=[squares]) for w, m, squares in both)
            sums[1:4] = map(np.asarray, mine.merge(theirs).parts().values())
        return type(self)(self.model, *sums, *map(np.maximum, self.extremes, other.extremes))

    def _at(self, expr: Expr, theta: Sequence[Floats], sums: Sequence[Floats]) -> Floats:
        names = (*self.analysis.parameters, *self.names)
        return evaluate(expr, dict(zip(names, (*theta, *sums), strict=False))) + 0 * sums[0]

    @quiet
    def _log_kernel(self, *theta: Floats) -> Floats:
        """0 without data, and −inf where the formula overflows."""
        logs = self._at(_stable_log_kernel(self.analysis), theta, self.sums)
        return np.where(np.any(self.sums, axis=0), np.where(logs < inf, logs, -inf), 0.0)[()]


class _Single(_Unnamed):
    """The kernel of one parameter, between the bounds that its range and any extremes set."""

    support: tuple[float, float]

    def __init__(self, model: Likelihood, *fields: Floats) -> None:
        super().__init__(model, *fields)
        self.support = self.analysis.range_of(*self.analysis.parameters)
        self.lower, self.upper = (np.full(self.shape, end) for end in self.support)
        for bound, extreme in zip(self.analysis.form.bounds, self.extremes, strict=True):
            if bound.above:
                self.lower = np.maximum(self.lower, extreme)
            else:
                self.upper = np.minimum(self.upper, -extreme)
        self.upper = np.maximum(self.lower, self.upper)

    def log_marginal(self, theta: Floats) -> Floats:
        """Points from the unconstrained scale may round to just outside the bounds."""
        return self.log_likelihood(np.clip(theta, self.lower, self.upper))

    @quiet
    def log_likelihood(self, theta: Floats) -> Floats:
        logs = self._log_kernel(theta)
        if np.any(gaps := (logs == -inf) & (self.support[0] < theta) & (theta < self.support[1])):
            # The formula may be 0/0 at one point, as θ / sinh θ is.
            step = 1e-7 * np.where(theta == 0, 1e-7, theta)
            beside = (self._log_kernel(theta - step) + self._log_kernel(theta + step)) / 2
            logs = np.where(gaps, beside, logs)
        allowed = (self.lower <= theta) & (theta <= self.upper)
        if self.support == (-inf, inf):
            # Far from 0, terms may cancel to noise that would pass for a peak.
            terms = sympy.Add.make_args(_log_kernel_formula(self.analysis))
            size = sum(np.abs(self._at(term, [theta], self.sums)) for term in terms)
            allowed &= 1e-15 * size < 1 + np.abs(logs)
        return np.where(allowed, logs, -inf)[()]

    def unconstrained(self) -> UnconstrainedDensity:
        """The kernel is smooth at an end that the data set, so it is not extrapolated there."""
        density = super().unconstrained()
        density.exact_range[0][density.lower != self.support[0]] = -self.farthest
        density.exact_range[1][density.upper != self.support[1]] = self.farthest
        return density

    @quiet
    def maximum(self) -> Floats:
        """The root of the score that is nearest the mode, or an end if that is higher."""
        density = self.unconstrained()
        score = derivative(_log_kernel_formula(self.analysis), *self.analysis.parameters)

        def negative_score(theta: Array, *sums: Array) -> tuple[Array, Array]:
            nudge = 1e-6 * theta + 1e-100
            here, there = (self._at(score, [at], sums) for at in (theta, theta + nudge))
            return np.asarray(-here), (here - there) / nudge

        start = density.transform(self.shape)(density.modes()[0].reshape(self.shape))
        root = solve(negative_score, start, self.lower, self.upper, args=self.sums, scale=1e-100)
        for end in (self.lower, self.upper):
            root = np.where(self.log_likelihood(end) >= self.log_likelihood(root), end, root)
        return np.where(self.sums[0] > 0, root, np.nan)[()]

    def is_integrable(self) -> Flags:
        return self.unconstrained().is_integrable().reshape(self.shape) & (self.lower < self.upper)

    @property
    def _advice(self) -> str:
        return usable_priors(self.analysis)

    def conjugate(self, prior: object) -> Natural | None:
        if isinstance(prior, Flat):
            self._require_proper_conjugate()
        return super().conjugate(prior)

    def as_prior(self) -> Natural:
        self._require_proper_conjugate()
        return super().as_prior()

    def _require_proper_conjugate(self) -> None:
        if self.analysis.has_no_proper_conjugate:
            raise ImproperError(
                "the likelihood tends to a positive constant, so under a flat prior or imagined "
                f"data the posterior is improper, whatever the rows: give {self._advice}"
            )


class _OnPoints(_Single):
    """The kernel of a parameter that takes separate values, such as the whole numbers.

    It has no conjugate family: a discrete prior is updated one value at a time.
    """

    def conjugate(self, prior: object) -> None:
        if isinstance(prior, Continuous | Flat):
            raise InputError(
                f"the parameter takes separate values, unlike {prior!r}: give {self._advice}"
            )

    def as_prior(self) -> NoReturn:
        raise InputError(f"imagined data give no prior on separate values: give {self._advice}")

    def log_likelihood(self, theta: Floats) -> Floats:
        below, above = self._neighbours(theta)
        is_possible = np.isclose(theta, below, 0, 1e-9) | np.isclose(theta, above, 0, 1e-9)
        return np.where(is_possible, super().log_likelihood(theta), -inf)[()]

    def maximum(self) -> Floats:
        """The better of the two values about the maximum over the whole interval."""
        below, above = self._neighbours(_Single(self.model, *self.fields).maximum())
        return np.where(self.log_likelihood(above) > self.log_likelihood(below), above, below)[()]

    def _neighbours(self, theta: Floats) -> tuple[Floats, Floats]:
        """The possible values next below θ and next above it."""
        where = _range(self.analysis)
        if where.step is None:
            points = np.array([value(point) for point in where.points])
            above = np.clip(np.searchsorted(points, theta), 1, len(points) - 1)
            return points[above - 1] + 0 * theta, points[above] + 0 * theta
        origin, step = value(where.origin), float(where.step)
        below = origin + step * np.floor((theta - origin) / step)
        return below, below + step


class _Pair(_Unnamed, PairKernel):
    """The kernel of two positive parameters."""

    def log_joint(self, first: Floats, second: Floats) -> Floats:
        return self._log_kernel(first, second)

    def as_prior(self) -> Natural:
        """Flat in a scale or a mean, the prior would be improper whatever rows were imagined."""
        return type(self)(self.model, *self.fields[:-1], 1.0).normalised()

    def _conditional_density(self, first: Floats) -> UnconstrainedDensity:
        """The kernel as a function of the second parameter, at each value of the first."""
        first, *fields = map(np.ravel, np.broadcast_arrays(first, *self.fields))
        flat = type(self)(self.model, *fields)
        return UnconstrainedDensity(lambda x, i: flat[i].log_joint(first[i], x), 0 * first, inf)

    @quiet
    def is_integrable(self) -> Flags:
        """Whether the kernel decays along its ridge, and to each side of that."""
        flat = type(self)(self.model, *map(np.ravel, self.fields))

        def ridge(first: Array, batch_index: Array) -> Floats:
            across = flat[batch_index]._conditional_density(first)
            centres, sds = across.modes()
            heights = across(centres[:, None], across.batch_index)[:, 0] + np.log(sds)
            return heights.reshape(first.shape)

        # Further out, the kernel's terms would cancel to noise.
        far = np.array([-24.0, -18, 18, 24]) * (2 if self.analysis.gaussian else 1)
        z = np.tile(far, (*flat.shape, 1))
        logs = ridge(np.exp(z), np.arange(len(z))[:, None]) + z
        falls = ((logs[:, [0, 3]] < logs[:, [1, 2]] - 0.1) | (logs[:, [0, 3]] == -inf)).all(axis=1)
        sides = (flat._conditional_density(first).is_integrable() for first in (1e-6, 1.0))
        return (falls & np.all(list(sides), axis=0)).reshape(self.shape)[()]

    @quiet
    def maximum(self) -> tuple[Floats, Floats]:
        """Where the slope of the profile is zero, the second being at its best for each first."""
        formula = _log_kernel_formula(self.analysis)
        scores = [derivative(formula, name) for name in self.analysis.parameters]

        def best_second(first: Floats, *totals: Floats) -> Floats:
            return _falling_root(lambda x, at, *t: self._at(scores[1], [at, x], t), first, *totals)

        def profile(first: Floats, *totals: Floats) -> Floats:
            return self._at(scores[0], [first, best_second(first, *totals)], totals)

        first = np.where(self.totals[0] > 0, _falling_root(profile, *self.totals), np.nan)[()]
        return first, best_second(first, *self.totals)


def _falling_root(slope: Callable[..., Floats], *args: Floats) -> Floats:
    """The positive number at which `slope(x, *args)` falls through zero."""

    def on_logs(z: Array, *args: Array) -> tuple[Array, Array]:
        here, there = (slope(np.exp(at), *args) for at in (z, z + 1e-5))
        return np.asarray(-here), np.asarray(here - there) / 1e-5

    return np.exp(solve(on_logs, 0.0, -200, 200, args=args, tolerance=1e-11))
