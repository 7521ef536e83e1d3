"""Formulas that hold conditions: their cases, their breakpoints and where they are not 0."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import sympy
from sympy import And, Expr, Mul, Piecewise, Rel, S, Symbol
from sympy.logic.boolalg import Boolean

from raiffa.symbolic.expressions.calculus import invert
from raiffa.symbolic.expressions.evaluation import evaluate
from raiffa.symbolic.expressions.space import MODERATE, Space
from raiffa.text.sets import Set
from raiffa.text.symbols import Indicator, variables_of


def cases(expr: Expr, unknown: Sequence[Symbol]) -> Iterator[tuple[Boolean, Expr]]:
    """Exclusive conditions that cover everything, each with what `expr` is where it holds.

    A condition on an `unknown` symbol stays within the formula.
    """
    parts = (p for p in sympy.preorder_traversal(expr) if isinstance(p, Piecewise | Indicator))
    conditions = (p.args[0] if isinstance(p, Indicator) else p.args[0].cond for p in parts)
    condition = next((c for c in conditions if not c.has(*unknown)), None)
    if condition is None:
        yield S.true, expr
        return
    holds, fails = expr.xreplace({condition: S.true}), expr.xreplace({condition: S.false})
    if isinstance(condition, sympy.Eq) and condition.lhs.is_Symbol and condition.rhs.is_number:
        holds = holds.xreplace({condition.lhs: condition.rhs})
    for outer, formula in ((condition, holds), (negation(condition), fails)):
        for inner, case in cases(formula, unknown):
            yield And(outer, inner), case


def at_point(expr: Expr, variable: Symbol, point: Expr) -> Expr:
    """`expr` at one value of a variable, with each condition decided that then can be."""
    fixed = expr.xreplace({variable: point})
    decided = (relation for relation in fixed.atoms(Rel) if not variables_of(relation))
    return fixed.xreplace({relation: S(evaluate(relation, {})) for relation in decided})


def negation(condition: Boolean) -> Boolean:
    return sympy.to_nnf(~condition, simplify=False)


def breakpoints(expr: Expr, variable: Symbol, *, kinks: bool = False) -> list[Expr]:
    """Where a condition in `expr` changes, as far as it can be solved; and |...|, if `kinks`."""
    gaps = [relation.lhs - relation.rhs for relation in expr.atoms(Rel)]
    gaps += [bars.args[0] for bars in expr.atoms(sympy.Abs) if kinks]
    found = set()
    for gap in (gap for gap in gaps if gap.has(variable)):
        for sign in (1, -1):
            signed = gap.replace(sympy.Abs, lambda inner, sign=sign: sign * inner)
            found.add(invert(signed, variable, S.Zero))
    real = (p for p in found if p is not None and not p.has(variable, sympy.I, S.ComplexInfinity))
    return sorted(real, key=sympy.default_sort_key)


def smooth_pieces(expr: Expr, variable: Symbol, space: Space) -> list[tuple[Set, Expr]] | None:
    """The intervals between the breakpoints of `expr`, each with its formula free of conditions.

    None means that the breakpoints do not keep one order.
    """
    where = space.sets[variable]
    least, most = map(space.values, where.ends)
    candidates = ((p, space.values(p)) for p in breakpoints(expr, variable, kinks=True))
    inner = [point for point, at in candidates if ((least < at) & (at < most)).any()]
    points = [where.lower, *sorted(inner, key=lambda p: space.values(p)[0]), where.upper]
    pieces = []
    for lower, upper in pairwise(points):
        if (space.values(lower) > space.values(upper))[np.isfinite(space.points[variable])].any():
            return None
        within = space.including({variable: Set(lower, upper)}) if inner else space
        is_inside = np.isfinite(within.points[variable][:MODERATE])
        truths = {r: set(within.values(r)[:MODERATE][is_inside]) for r in expr.atoms(Rel)}
        if any(len(truth) != 1 for truth in truths.values()):
            return None
        formula = expr.xreplace({r: S(bool(truth.pop())) for r, truth in truths.items()})
        pieces.append((Set(lower, upper), formula.replace(sympy.Abs, within.magnitude)))
    return pieces


def truncated(expr: Expr, variable: Symbol, space: Space) -> tuple[Expr, Set]:
    """`f if a < x < b else 0` as f, with the variable's set cut to (a, b).

    A condition that only repeats the range of some symbol is dropped.
    """
    where, factors = space.sets[variable], []
    for factor in Mul.make_args(expr):
        formula, condition = _where_nonzero(factor)
        is_given = not condition.has(variable) and any(
            (own := _cut(whole, condition, name, space)) and own.ends == whole.ends
            for name, whole in space.sets.items()
            if condition.has(name)
        )
        cut = where if is_given else _cut(where, condition, variable, space)
        where, factor = (where, factor) if cut is None else (cut, formula)
        factors.append(factor)
    return (expr if tuple(factors) == Mul.make_args(expr) else Mul(*factors)), where


def linear_cutoff(expr: Expr, variable: Symbol) -> tuple[Expr, Expr]:
    """`f if g > 0 else 0` as f and g, if g is linear in the variable; and otherwise `expr` and 1.

    `truncated` leaves such a condition, since the slope may take either sign, as in 1 + ξ x / σ.
    """
    for factor in Mul.make_args(expr):
        formula, condition = _where_nonzero(factor)
        if getattr(condition, "rel_op", "") in ("<", "<=", ">", ">="):
            margin = condition.gts - condition.lts
            if margin.has(variable) and not margin.diff(variable).has(variable):
                return expr.xreplace({factor: formula}), margin
    return expr, S.One


def _where_nonzero(factor: Expr) -> tuple[Expr, Boolean]:
    """A factor as a formula, and the condition without which it is 0."""
    match factor:
        case Indicator(args=(condition,)):
            return S.One, condition
        case Piecewise(args=(first, second)) if second.expr == 0:
            return first.expr, first.cond
        case Piecewise(args=(first, second)) if first.expr == 0:
            return second.expr, negation(first.cond)
    return factor, S.true


def _cut(where: Set, condition: Boolean, variable: Symbol, space: Space) -> Set | None:
    """The part of a set that meets some bounds on the variable, if the condition is just that."""
    for relation in And.make_args(condition):
        if where.points or getattr(relation, "rel_op", "") not in ("<", "<=", ">", ">="):
            return None
        is_upper, is_closed = relation.lts == variable, "=" in relation.rel_op
        bound = relation.gts if is_upper else relation.lts
        if variable not in relation.args or bound.has(variable):
            return None
        if where.step is not None:
            if not space.is_whole((bound - where.origin) / where.step):
                return None
            if not is_closed:
                bound, is_closed = bound - where.step if is_upper else bound + where.step, True
        where = bounded(where, bound, space, is_upper=is_upper, is_closed=is_closed)
    return where


def bounded(
    where: Set, bound: Expr, space: Space, *, is_upper: bool, is_closed: bool = True
) -> Set:
    """The part of a set that is below an upper bound, or above a lower one."""
    end = where.ends[is_upper]
    tightens = 1 if end.is_infinite else space.sign(end - bound) * (1 if is_upper else -1)
    if tightens < 0 or end == bound:
        return where
    if tightens == 0:
        bound = (sympy.Min if is_upper else sympy.Max)(end, bound, evaluate=False)
    if is_upper:
        return where._replace(upper=bound, closed=(where.closed[0], is_closed))
    return where._replace(lower=bound, closed=(is_closed, where.closed[1]))
