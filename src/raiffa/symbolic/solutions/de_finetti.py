"""De Finetti's representation of an exchangeable density, found among the conjugate pairs."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import product

import numpy as np
import sympy
from sympy import Expr, S

from raiffa._typing import Array
from raiffa.distributions import Distribution
from raiffa.errors import InputError, RaiffaError
from raiffa.numerics.elementwise import quiet
from raiffa.symbolic.arguments import checked_constants
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.model import X, checked_space
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.calculus import derivative
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.simplification import antilog
from raiffa.symbolic.expressions.space import MODERATE, Space
from raiffa.symbolic.likelihood import Derived
from raiffa.symbolic.solutions.phrases import bracketed, over_rows, summed
from raiffa.symbolic.time_limit import time_limit
from raiffa.symbolic.typesetting.steps import Explanation, Math, Step
from raiffa.text.mathematics import read_formula
from raiffa.text.sets import POSITIVE, Set, read_set
from raiffa.text.symbols import number, symbol

N, SUM, THETA = sympy.symbols("n s theta")

_SIZES = (1, 2, 3, 4, 5, 7, 10, 15, 24, 60, 200)
_STARTS = np.arange(-12.0, 16.0, 3.0)


class Representation(Explanation):
    """Independent draws from `likelihood`, given a parameter that is drawn from `prior`."""

    def __init__(self, likelihood: Derived, prior: Distribution, steps: list[Step]) -> None:
        super().__init__(steps)
        self.likelihood, self.prior = likelihood, prior


def de_finetti(
    joint: str,
    *,
    support: str,
    statistic: str = "x",
    base: str = "1",
    known: Mapping[str, float | str] | None = None,
) -> Representation:
    """A sampling model and a prior whose evidence is an exchangeable density, for every n.

    The density of x₁, …, xₙ is `joint`, a formula in `n` and `s` = Σ statistic(xᵢ), times the
    product of `base`(xᵢ). The search is among the conjugate pairs with that statistic and base.
    What it finds is verified on samples of 1 to 200 observations; otherwise it refuses.

    >>> rf.de_finetti("factorial(n) * (1 + s)**(-(n + 1))", support="(0, inf)").prior
    Gamma(shape=1, rate=1)
    """
    with time_limit():
        known = checked_constants(known)
        if any(isinstance(value, str) for value in known.values()):
            raise InputError("known must give each constant a number, as in {'a': 2}")
        names = {symbol(name).name: number(value) for name, value in known.items()}
        space = checked_space({X: read_set(support, names, X)})
        u, h = (read_formula(text, {**names, "x": X}) for text in (statistic, base))
        density = read_formula(joint, {**names, "n": N, "s": SUM})
        samples = _samples(space)
        truth = _log_joint(density, u, h, samples)
        for formula, where in _sampling_models(u, h, space):
            try:
                learn = {"theta": where}
                likelihood = Derived(str(formula), support=support, learn=learn, known=known)
            except RaiffaError:
                continue
            analysis = likelihood.analysis
            if not isinstance(analysis, ConjugateAnalysis):
                continue
            if prior := _solve(analysis, samples, truth):
                steps, family = _steps(density, u, h, analysis, prior), analysis.family
                member = family.distribution(**dict(zip(family.keywords, prior, strict=True)))
                return Representation(likelihood, member, steps)
    raise InputError(
        "no conjugate pair represents this joint density. Check that it sums or integrates to 1 "
        "for each n, and give any factor that each observation has to itself as base="
    )


def _samples(space: Space) -> list[Array]:
    """Three samples of each size, on which the joint density and the evidence must agree."""
    values, rng = space.points[X][:MODERATE], np.random.default_rng(0)
    return [rng.choice(values, size) for size in _SIZES for _ in range(3)]


def _sums(term: Expr, samples: list[Array]) -> Array:
    """The sum of a function of x over each sample."""
    return np.array([np.sum(evaluate(term, {X: x}) + 0 * x) for x in samples])


def _log_joint(density: Expr, u: Expr, h: Expr, samples: list[Array]) -> Array:
    """The log of the joint density of each sample, which is NaN if the formula is negative."""
    algebra = Algebra(Space({N: POSITIVE, SUM: POSITIVE}), [])
    values = {N: _sums(S.One, samples), SUM: _sums(u, samples)}
    logs = algebra.log(density).replace(sympy.log, lambda z: sympy.log(abs(z) if z.is_Add else z))
    is_negative = evaluate(density, values) < 0
    return np.where(is_negative, np.nan, evaluate(logs, values) + _sums(sympy.log(h), samples))


def _sampling_models(u: Expr, h: Expr, space: Space) -> Iterator[tuple[Expr, str]]:
    """Densities h(x) exp(φ u(x)) / Z whose normaliser Z may be that of a conjugate pair."""
    support = space.sets[X]
    if support.is_discrete:
        yield from _counting_models(u, h, support)
        return
    algebra = Algebra(space, [X])
    # Measured from one of its ends, the statistic may be a gamma variable with rate θ.
    ends = [space.limit(u, X, end) for end in support.ends]
    for start in dict.fromkeys(end for end in (*ends, S.Zero) if end.is_finite is not False):
        w = space.sign(u - start) * (u - start)
        slope = algebra.log(derivative(w, X)) if w.has(X) else S.Zero
        if w.has(X) and (found := algebra.combination(algebra.log(h) - slope, [algebra.log(w), w])):
            power, tilt, rest = found
            constant = antilog(-rest) / sympy.gamma(power + 1) / (2 if ends[0] == ends[1] else 1)
            yield constant * h * THETA ** (power + 1) * antilog(-(THETA + tilt) * w), "(0, inf)"
    # Or it may be a normal variable with mean θ.
    slope = algebra.log(derivative(u, X)) if u.has(X) else S.Zero
    if found := algebra.combination(algebra.log(h) - slope, [u**2, u]):
        precision = -2 * found[0]
        kernel = sympy.exp(-precision * (u - THETA) ** 2 / 2)
        yield sympy.sqrt(precision / (2 * sympy.pi)) * kernel * antilog(slope), "(-inf, inf)"


def _counting_models(u: Expr, h: Expr, support: Set) -> Iterator[tuple[Expr, str]]:
    """Binomial, negative binomial and Poisson models of the steps that u takes from its start."""
    if support.lower.is_infinite:
        return
    first, second = support.points[:2] or (support.lower, support.lower + support.step)
    (u0, u1), (h0, h1) = ([expr.subs(X, x) for x in (first, second)] for expr in (u, h))
    steps = (u - u0) / (u1 - u0)
    for tilt in dict.fromkeys([S.One, h1 / h0]):
        shape = h / h0 * (THETA / tilt) ** steps
        if support.upper.is_infinite:
            yield shape * sympy.exp(-THETA), "(0, inf)"
            yield h / h0 * tilt**-steps * THETA ** (h1 / h0 / tilt) * (1 - THETA) ** steps, "(0, 1)"
        else:
            yield shape * (1 - THETA) ** (steps.subs(X, support.upper) - steps), "(0, 1)"


@quiet
def _solve(analysis: ConjugateAnalysis, samples: list[Array], truth: Array) -> list[float] | None:
    """The hyperparameters under which the evidence of each sample is `truth`, if there are any."""
    from scipy.optimize import least_squares

    if not np.isfinite(truth).all():
        return None
    terms = {analysis.n: S.One, **analysis.sufficient}
    totals = {name: _sums(term, samples) for name, term in terms.items()}
    wanted = truth - _sums(analysis.match.rest, samples)
    log_evidence = analysis.log_evidence(analysis.prior)
    is_positive = np.array([where == POSITIVE for where in analysis.family.keywords.values()])

    def misfit(prior: Iterable[float]) -> Array:
        values = totals | dict(zip(analysis.prior, map(float, prior), strict=True))
        errors = (evaluate(log_evidence, values) - wanted) / (1 + np.abs(truth))
        return np.nan_to_num(errors, nan=1e3)

    def constrained(free: Array) -> Array:
        return np.where(is_positive, np.exp(np.clip(free, -30, 30)), free)

    def residuals(free: Array) -> Array:
        return misfit(constrained(free))

    starts = np.array(list(product(_STARTS, repeat=2)))
    for start in sorted(starts, key=lambda free: np.sum(residuals(free) ** 2))[:4]:
        fit = least_squares(residuals, start, xtol=1e-15, ftol=1e-15, gtol=None)
        found = constrained(fit.x)
        simple = [float(Fraction(value).limit_denominator(1000)) for value in found]
        for prior in (simple, [float(f"{value:.11g}") for value in found], list(found)):
            # Independent draws have no such prior, though one near a point mass would fit them.
            if np.abs(misfit(prior)).max() < 1e-11 and np.abs(fit.x[is_positive]).max() < 18:
                return prior
    return None


def _steps(
    density: Expr, u: Expr, h: Expr, analysis: ConjugateAnalysis, prior: list[float]
) -> list[Step]:
    """The steps from a joint density, with statistic u and base h, to its model and prior."""
    family, own = analysis.family, summed(analysis.form.statistics[0])
    joint = Math("{}", density)
    if h != 1:
        joint = Math("{} {}", bracketed(density), over_rows("∏", h))
    constant = antilog(analysis.match.rest).as_independent(X)[0]
    evidence = antilog(analysis.log_evidence(analysis.prior)) * constant**analysis.n
    member = family.written([number(float(f"{value:.12g}")) for value in prior])
    return [
        Step("The joint density", "It is the same in any order of the observations.")
        .showing(Math("p(data) = {},  {} = {}", joint, SUM, summed(u))),
        Step("The sampling model", "Try the exponential family with this statistic.")
        .showing(Math("f({} | {}) = {}", X, THETA, analysis.model.density)),
        Step("The evidence")
        .saying("Under the prior {}, the evidence depends on", family.written(analysis.prior))
        .saying("{} and ${} = {}$ through this factor.", analysis.n, *analysis.sums, own)
        .showing(Math("{}", evidence)),
        Step("The prior")
        .saying("Solve for the hyperparameters that make the evidence equal the joint density.")
        .saying(f"The two then agree on samples of {_SIZES[0]} to {_SIZES[-1]} observations.")
        .showing(Math("{} ∼ {}", THETA, member)),
    ]  # fmt: skip
