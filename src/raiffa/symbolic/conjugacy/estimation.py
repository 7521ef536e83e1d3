"""The maximum likelihood estimate in closed form, within the parameter's range.

Formulas are proposed from the simplest on: a root of the score or a bound that the data set, then
the same cut off at the ends of the range. The first is taken that, on each of some hundred trial
samples, lies in the range and beats a grid of other values.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product

import numpy as np
import sympy
from sympy import Add, Expr, Symbol

from raiffa._typing import Array
from raiffa.numerics.elementwise import quiet
from raiffa.symbolic.conjugacy import families
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.conjugacy.model import X
from raiffa.symbolic.conjugacy.moments import statistic_means
from raiffa.symbolic.expressions.calculus import derivative, eliminate, roots
from raiffa.symbolic.expressions.evaluation import Values, evaluate
from raiffa.symbolic.expressions.simplification import shortest, total
from raiffa.symbolic.expressions.space import MODERATE, Space, scatter
from raiffa.symbolic.time_limit import Search
from raiffa.text.sets import REAL

_GRID = np.linspace(-14, 14, 113)[:, None]
_ROWS = sympy.symbols("row:7", cls=sympy.Dummy)


@Search
def maximum_likelihood(analysis: Analysis) -> Exprs | None:
    """The estimate of each parameter, in n and the statistics, if a closed form is found."""
    if analysis.form.mixed or not analysis.sufficient:
        return None
    trials = list(_trial_samples(analysis))
    for estimate in _proposals(analysis):
        if all(_is_maximum(analysis, estimate, *trial) for trial in trials):
            return estimate
    return None


def is_estimated_by_median(analysis: Analysis, parameter: Symbol) -> bool:
    """Whether θ, on the real line, enters the log density only as −c |x − θ|, with c > 0."""
    model, distance = analysis.model, sympy.Dummy()
    if analysis.form.bounds or model.space.sets[parameter] != REAL:
        return False
    bars = (
        b for b in model.log_density.atoms(sympy.Abs) if b.args[0] in (X - parameter, parameter - X)
    )
    log_density = model.log_density.xreplace(dict.fromkeys(bars, distance))
    slope = derivative(log_density, distance)
    return (
        not (log_density.has(parameter) or slope.has(X, distance)) and model.space.sign(slope) < 0
    )


def _proposals(analysis: Analysis) -> Iterator[Exprs]:
    """The named kernel's own maximum, and then the stationary points within the bounds."""
    parameters, space = analysis.parameters, analysis.model.space
    if isinstance(analysis, ConjugateAnalysis) and not analysis.match.is_logistic:
        peak = analysis.family.maximum(*analysis.exponents)
        estimate = analysis.parameters_at(tuple(map(shortest, peak)))
        yield estimate
        if analysis.family is families.VON_MISES:
            start = space.sets[parameters[0]].lower
            yield (start + sympy.Mod(estimate[0] - start, 2 * sympy.pi, evaluate=False),)
    reached = dict(_bounds_reached(analysis))
    free = [name for name in parameters if name not in reached]
    if any(space.sets[name].is_discrete for name in free) or len(analysis.form.natural) < len(free):
        return
    at_bounds = (_cut_off(analysis, name, extreme) for name, extreme in reached.items())
    for values in product(*at_bounds):
        fixed = dict(zip(reached, values, strict=True))
        for order in permutations(free):
            for found in _stationary_points(analysis, analysis.log_kernel.xreplace(fixed), order):
                yield tuple((fixed | found)[name] for name in parameters)


def _bounds_reached(analysis: Analysis) -> Iterator[tuple[Symbol, Expr]]:
    """Each parameter whose likelihood rises all the way to an extreme, with that extreme."""
    for (end, above, _), extreme in zip(analysis.form.bounds, analysis.extremes, strict=True):
        if end in analysis.parameters:
            slope = derivative(total(analysis.form.terms), end)
            if analysis.model.space.sign(slope) == (-1 if above else 1):
                yield end, extreme


def _stationary_points(
    analysis: Analysis, log_kernel: Expr, order: Sequence[Symbol]
) -> Iterator[dict[Symbol, Expr]]:
    """Profile out all the parameters but the last, and then solve for that and cut it off."""
    if not order:
        yield {}
        return
    *inner, last = order
    if (profile := eliminate((derivative(log_kernel, name), name) for name in inner)) is None:
        return
    score, space = derivative(log_kernel, last).xreplace(profile), analysis.data_space()
    found = list(map(shortest, roots(score, last)))
    found = [root.replace(lambda part: part.is_Mul, space.with_positive_factors) for root in found]
    if analysis.model.space.sign(last) < 0:
        found += [-root for root in found]  # Even roots were taken to be positive.
    values: list[Expr] = []
    for root in found:
        values += [*_cut_off(analysis, last, root), *_with_mean_cut_off(analysis, root)]
    for value in sorted(dict.fromkeys(values), key=_count_clamps):
        others = {name: shortest(root.xreplace({last: value})) for name, root in profile.items()}
        yield {**others, last: value}


def _count_clamps(value: Expr) -> int:
    return int(value.count(sympy.Max) + value.count(sympy.Min))


def _cut_off(analysis: Analysis, name: Symbol, value: Expr) -> Iterator[Expr]:
    """`value` kept within none, then each one, then several of the limits on a parameter."""
    lower, upper = analysis.model.space.sets[name].ends
    limits = [(lower, True), (upper, False)]
    for bound, extreme in zip(analysis.form.bounds, analysis.extremes, strict=True):
        if bound.end == name and extreme != value:
            limits.append((extreme, bound.above))
    return _clamped(value, [(e, above) for e, above in limits if not e.has(*analysis.parameters)])


def _with_mean_cut_off(analysis: Analysis, root: Expr) -> Iterator[Expr]:
    """Where a root is not real, or has a pole, the statistic is cut off at its expected values."""
    means, space = statistic_means(analysis), analysis.model.space
    if means is None or len(means) > 1:
        return
    [theta], [mean], [statistic] = analysis.parameters, means, analysis.sums
    rises = space.direction(mean, theta) > 0
    lower, upper = (space.limit(mean, theta, end) for end in space.sets[theta].ends)
    for average in _clamped(statistic / analysis.n, [(lower, rises), (upper, not rises)]):
        yield shortest(root.xreplace({statistic: analysis.n * average}))


def _clamped(value: Expr, limits: Sequence[tuple[Expr, bool]]) -> Iterator[Expr]:
    """`value` under each subset of the limits. It must lie above a limit that is marked True."""
    finite = [limit for limit in limits if not limit[0].is_infinite]
    for subset in (s for size in range(len(finite) + 1) for s in combinations(finite, size)):
        clamped = value
        for limit, above in subset:
            clamped = (sympy.Max if above else sympy.Min)(clamped, limit, evaluate=False)
        yield clamped


def _trial_samples(analysis: Analysis) -> Iterator[tuple[Values, Array]]:
    """The statistics of samples, small and larger, everyday and extreme, and which are usable."""
    model, fewest = analysis.model, len(analysis.parameters)
    sets = model.space.sets | dict.fromkeys(_ROWS, model.support)
    breaks = dict.fromkeys(_ROWS[:1], model.space.breakpoints.get(X, ()))
    for largest_log in (2.0, 11.0):
        space = Space(sets, breakpoints=breaks, largest_log=largest_log)
        for size in (fewest, fewest + 1, len(_ROWS)):
            x = np.array([space.points[row] for row in _ROWS[:size]])
            is_possible = evaluate(analysis.form.log_base, {**space.points, X: x}) != -np.inf
            found = analysis.statistics_of({**space.points, X: np.where(is_possible, x, np.nan)})
            totals = np.abs(np.array([found[name] for name in analysis.sufficient]))
            # A sum of a continuous statistic is 0 only if it has underflowed.
            is_usable = ((totals < 1e15) & ((totals > 0) | model.support.is_discrete)).all(axis=0)
            if fewest > 1:
                # Tied values leave the estimate of a spread at 0, or without a value.
                is_usable &= (np.arange(x.shape[1]) < MODERATE) & (np.ptp(x, axis=0) > 1e-3)
            yield space.points | found, np.asarray(is_usable)


@quiet
def _is_maximum(analysis: Analysis, estimate: Exprs, data: Values, is_usable: Array) -> bool:
    """Whether the estimate is in range on every sample, and best on those of moderate size."""
    sets, log_kernel, at = analysis.model.space.sets, analysis.log_kernel, dict(data)
    for name, formula in zip(analysis.parameters, estimate, strict=True):
        at[name] = evaluate(formula, data) + np.zeros(is_usable.shape)
    if not _is_allowed(analysis, at, 1e-9)[is_usable].all():
        return False
    for name in analysis.parameters:
        is_usable = is_usable & np.isfinite(at[name])
        if not sets[name].is_discrete:
            # At an end of the range the likelihood has only a limit, so it is taken just inside.
            lower, upper = (evaluate(end, at) for end in sets[name].ends)
            inside = lower + 1e-13 * (1 + np.abs(lower)), upper - 1e-13 * (1 + np.abs(upper))
            at[name] = np.select([at[name] <= lower, at[name] >= upper], inside, at[name])
    terms = np.broadcast_arrays(*(evaluate(term, at) for term in Add.make_args(log_kernel)))
    reached = np.fmax(np.sum(terms, axis=0) + 1e-7 * (1 + np.abs(terms).sum(axis=0)), -np.inf)
    for name in analysis.parameters:
        for grid in (at[name] * np.array([[0.99], [1.01]]), scatter(sets[name], _GRID, at)):
            rival = {**at, name: grid}
            is_better = (evaluate(log_kernel, rival) > reached) & _is_allowed(analysis, rival, 0.0)
            if (is_better & is_usable)[..., :MODERATE].any():
                return False
    return True


def _is_allowed(analysis: Analysis, values: Values, tolerance: float) -> Array:
    """Whether the parameters are within their ranges, and within the bounds that the data set."""
    sets = analysis.model.space.sets
    ordered = [(sets[name].lower, name) for name in analysis.parameters]
    ordered += [(name, sets[name].upper) for name in analysis.parameters]
    for bound, extreme in zip(analysis.form.bounds, analysis.extremes, strict=True):
        ordered.append((extreme, bound.end) if bound.above else (bound.end, extreme))
    allowed = np.ones(np.shape(values[X]), dtype=bool)
    for small, large in ordered:
        low, high = evaluate(small, values), evaluate(large, values)
        slack = tolerance * (1 + np.fmin(np.abs(low), np.abs(high)))
        allowed = allowed & ((low <= high) | (low - high < slack))
    for name in analysis.parameters:
        if step := sets[name].step:
            steps = evaluate((name - sets[name].origin) / step, values)
            allowed = allowed & (abs(steps - np.round(steps)) < 1e-6)
    return allowed
