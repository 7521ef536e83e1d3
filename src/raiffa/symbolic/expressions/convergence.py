"""When an integral converges, read from the integrand's two tails."""

from collections.abc import Callable, Iterator
from itertools import combinations

import sympy
from sympy import Expr, S, Symbol, log

from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.space import Space
from raiffa.text.sets import POSITIVE, Set


def convergence(
    log_integrand: Expr, t: Symbol, space: Space, is_positive: Callable[[Expr], bool]
) -> list[Expr] | None:
    """Expressions such that ∫ exp(log_integrand) dt is finite if they are all positive.

    None means that it cannot be decided, as on the whole real line. `is_positive` says whether an
    expression is positive whatever the data.
    """
    where = space.sets[t]
    if where.is_discrete or all(end.is_infinite for end in where.ends):
        return None
    if where.ends != POSITIVE.ends:
        log_integrand = _on_positives(log_integrand, t, where)
        space = space.including({t: POSITIVE})
    # Over log t the integrand gains a factor t, and must decay in both directions.
    algebra = Algebra(space, [t])
    at_zero, at_infinity = (
        _decay((log_integrand + log(t)).xreplace({t: end}), t, algebra) for end in (1 / t, t)
    )
    if at_zero is None or at_infinity is None:
        return None
    # A shift c that the data may make 0 adds a pole at t = 0, which the decay there must outweigh.
    poles = {c: k for c, k in _shifted_powers(log_integrand, t, algebra) if not is_positive(c)}
    together = (some for size in range(len(poles)) for some in combinations(poles, size + 1))
    possible = (some for some in together if not is_positive(sum(some)))
    is_safe = all(is_positive(at_zero + sum(poles[c] for c in some)) for some in possible)
    return [at_zero, at_infinity, *([] if is_safe else poles)]


def _on_positives(log_integrand: Expr, t: Symbol, where: Set) -> Expr:
    """The same integral, up to a constant, after a rational change of variable from (0, ∞)."""
    lower, upper = where.ends
    if lower.is_infinite or upper.is_infinite:
        return log_integrand.xreplace({t: upper - t if lower.is_infinite else lower + t})
    return log_integrand.xreplace({t: (lower + upper * t) / (1 + t)}) - 2 * log(1 + t)


def _shifted_powers(expr: Expr, t: Symbol, algebra: Algebra) -> Iterator[tuple[Expr, Expr]]:
    """c and k, for each (t + c)^k or Γ(t + c) that would have a pole t^k if c were zero."""
    for term, power in algebra.terms(expr).items():
        if isinstance(term, log):
            [inner] = term.args
            if isinstance(inner, sympy.gamma):
                inner, power = inner.args[0], -power
            if (shift := inner.xreplace({t: S.Zero})) != 0 and algebra.space.sign(power) <= 0:
                yield shift, power


def _decay(expr: Expr, t: Symbol, algebra: Algebra) -> Expr | None:
    """Minus the coefficient of the term in `expr` that grows fastest as t → ∞."""
    try:
        terms = algebra.terms(expr.replace(log, lambda inner: _asymptotic_log(inner, t, algebra)))
    except ArithmeticError:
        return None
    growing = [t**2, t * log(t), t, log(t) ** 2, log(t)]
    bounded = (term for term in terms if term not in growing)
    if not all(term.is_rational_function(t) and _leading(term, t)[1] <= 0 for term in bounded):
        return None
    return next((-terms[term] for term in growing if term in terms), S.Zero)


def _asymptotic_log(inner: Expr, t: Symbol, algebra: Algebra) -> Expr:
    """log(inner) as t → ∞, up to a bounded term. Stirling's formula does for log Γ."""
    if not inner.has(t):
        return log(inner)
    is_gamma = isinstance(inner, sympy.gamma)
    z = inner.args[0] if is_gamma else inner
    if not z.is_rational_function(t):
        raise ArithmeticError
    coefficient, power = _leading(z, t)
    log_z = algebra.log(coefficient) + power * log(t)
    if not is_gamma:
        return log_z
    return (z - S.Half) * log_z - z if power > 0 else -log_z


def _leading(expr: Expr, t: Symbol) -> tuple[Expr, int]:
    """c and p such that a rational function is c t^p as t → ∞."""
    above, below = (sympy.Poly(side, t) for side in sympy.together(expr).as_numer_denom())
    return above.LC() / below.LC(), above.degree() - below.degree()
