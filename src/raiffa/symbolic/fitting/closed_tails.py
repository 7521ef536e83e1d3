"""Candidates for the tail probabilities of a typed density. Each must then be checked."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Add, Expr, Mul, S

from raiffa.symbolic.conjugacy.integrals import closed_integral
from raiffa.symbolic.conjugacy.model import Model, X
from raiffa.symbolic.expressions.algebra import Algebra
from raiffa.symbolic.expressions.piecewise import linear_cutoff, smooth_pieces
from raiffa.symbolic.expressions.space import Space
from raiffa.symbolic.time_limit import Search
from raiffa.text.sets import Set

# The value of x at which a tail begins.
T = sympy.Dummy("t")
_LOGADDEXP = sympy.Function("logaddexp")


class ClosedTail(NamedTuple):
    """The log of the upper or the lower tail at `T`, or NaN on a piece where it does not hold.

    Attributes:
        gives_both: whether it keeps its digits near 0, and so gives the other tail however small.
    """

    log: Expr
    is_upper: bool
    gives_both: bool = False


@Search
def candidate_tails(model: Model) -> list[ClosedTail]:
    """By integration, or else by guessing from the form of the density."""
    found = (_integrated(model, is_upper) for is_upper in (False, True))
    return [tail for tail in found if tail] or list(_guessed(model))


def _integrated(model: Model, is_upper: bool) -> ClosedTail | None:
    """About kinks, a tail has one formula only on the outermost piece.

    A mixture is taken one component at a time, since terms of both signs would cancel.
    """
    if not (pieces := smooth_pieces(model.density, X, model.space)):
        return None
    support, piece = model.support, pieces[-1 if is_upper else 0][0]
    space, logs = model.space.including({T: piece}), []
    tail = Set(T, support.upper) if is_upper else Set(support.lower, T)
    for component in model.components:
        found = closed_integral(component, X, tail, space, parent=support)
        if not found or found.value.has(sympy.oo, -sympy.oo, sympy.nan, sympy.Piecewise):
            return None
        logs.append(Algebra(space, [T]).log(found.value))
    log = reduce(_LOGADDEXP, logs)
    if piece.ends != support.ends:
        holds = piece.lower <= T if is_upper else piece.upper >= T
        log = sympy.Piecewise((log, holds), (sympy.nan, True))
    elif len(logs) == 1:
        log = _from_end(log, support.ends[not is_upper], space)
    return ClosedTail(log, is_upper)


def _guessed(model: Model) -> Iterator[ClosedTail]:
    """From the factors of the density, within any `linear_cutoff`.

    A factor exp(−g) suggests that g(X) is exponential, as for the extreme value distributions, or
    half the square of a normal, as for Birnbaum and Saunders's. A factor g^p suggests the tail
    g^(p + 1), which is that of the generalised Pareto.
    """
    formula, _ = linear_cutoff(model.density, X)
    factors = [factor for factor in Mul.make_args(formula.xreplace({X: T})) if factor.has(T)]
    powers = (factor for factor in factors if factor.is_Pow and not factor.exp.has(T))
    logs = [(power.exp + 1) * sympy.log(power.base) for power in powers]
    if (g := -Add(*(factor.exp for factor in factors if isinstance(factor, sympy.exp)))).has(T):
        half_z = Mul(*(b ** (e / S(2)) for b, e in sympy.factor(g).as_powers_dict().items()))
        normal = (sympy.erfc(sign * half_z, evaluate=False) for sign in (1, -1))
        logs += [-g, *(sympy.log(twice, evaluate=False) - sympy.log(2) for twice in normal)]
    yield from (ClosedTail(log, is_upper) for log, is_upper in product(logs, (True, False)))


def _from_end(log_tail: Expr, end: Expr, space: Space) -> Expr:
    """The log of a tail as a sum of terms that are each 0 at the end where the tail is 1.

    So a log s − a log(t + s) becomes −a log(1 + t / s), which keeps its digits for a small t.
    """
    parts = []
    for term, coefficient in Algebra(space, [T]).terms(log_tail).items():
        inner = term.args[0] if isinstance(term, sympy.log) else term
        there = space.limit(inner, T, end)
        if not np.isfinite(space.values(there)[space.indices()]).all():
            return log_tail
        if inner is term:
            parts.append(coefficient * (term - there))
        elif there != 0 and not inner.has(sympy.uppergamma, sympy.lowergamma, sympy.betainc):
            parts.append(coefficient * sympy.log(1 + sympy.expand_mul(inner - there) / there))
        else:
            return log_tail
    return Add(*parts)
