"""What the data must satisfy for a posterior to be proper, or for a moment to be finite."""

from collections.abc import Iterable

import numpy as np
import sympy
from sympy import Add, Expr, S

from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis
from raiffa.symbolic.conjugacy.families import Exprs
from raiffa.symbolic.expressions.space import MODERATE, Space
from raiffa.text.symbols import variables_of


def conditions_for_proper(analysis: ConjugateAnalysis, member: Exprs) -> list[Expr]:
    """The `inequalities` under which a member of the named family is proper."""
    return inequalities(analysis, analysis.family.positive(member))


def inequalities(analysis: Analysis, positives: Iterable[Expr]) -> list[Expr]:
    """The statements that these formulas are positive, without those that hold for any data.

    If one of them cannot hold, the list is just `false`.
    """
    formulas = list(positives)
    if not all(_can_be_positive(analysis, formula) for formula in formulas):
        return [S.false]
    space = analysis.data_space(*formulas)
    reduced = (_without_positive_factors(analysis, formula, space) for formula in formulas)
    doubtful = (formula for formula in reduced if not is_always_positive(analysis, formula))
    return list(dict.fromkeys(_inequality(formula, space) for formula in doubtful))


def is_always_positive(analysis: Analysis, formula: Expr) -> bool:
    """Whether a formula is positive whatever the data, even if they all lie at an end.

    It is if it is positive without any data, and data never lower it: T + 1 is, and T − n is not.
    """
    space, without_data = analysis.data_space(formula), formula
    if formula.has(*analysis.sufficient):
        # A symbol stands for 0, since SymPy fails on max(β, log 0).
        space.points[zero := sympy.Dummy()] = np.zeros(1)
        without_data = formula.xreplace(dict.fromkeys((analysis.n, *analysis.sufficient), zero))
    least, gain = space.values(without_data)[:MODERATE], space.values(formula - without_data)
    return bool((least > 0).all() and space.sign(without_data) > 0 and not (gain < -1e-9).any())


def _can_be_positive(analysis: Analysis, formula: Expr) -> bool:
    """Whether a formula is positive for any data tried: one observation, a few, or very many."""
    space = analysis.data_space(formula)
    of_one = formula.xreplace({analysis.n: S.One, **analysis.sufficient})
    return bool((space.values(formula) > 0).any() or (space.values(of_one) > 0).any())


def _without_positive_factors(analysis: Analysis, formula: Expr, space: Space) -> Expr:
    """A formula of the same sign, with only those factors that may vanish."""
    if formula.is_number:
        return formula
    pairs = [factor.as_base_exp() for factor in sympy.Mul.make_args(sympy.factor_terms(formula))]
    may_vanish = (b**e for b, e in pairs if b.has(*analysis.sufficient, Add) and not e.is_negative)
    kept = sympy.Mul(*may_vanish)
    sign = space.sign(formula / kept)
    return sign * kept if sign else formula


def _inequality(positive: Expr, space: Space) -> Expr:
    """positive > 0, with its numbers moved to the right: n/2 − 1 > 0 is n ≥ 3."""
    constant, rest = positive.as_coeff_Add()
    slope, rest = rest.as_content_primitive()
    is_of_counts = all(space.sets[name].step == 1 for name in variables_of(rest))
    is_negated = rest.could_extract_minus_sign() and not rest.is_Add
    if is_of_counts and space.is_whole(rest):
        least = sympy.floor(-constant / slope) + 1
        if is_negated:
            return sympy.Le(-rest, -least, evaluate=False)
        return sympy.Ge(rest, least, evaluate=False)
    if is_negated:
        return sympy.Lt(-rest, constant / slope, evaluate=False)
    return sympy.Gt(rest, -constant / slope, evaluate=False)
