"""The little algebra that conjugacy needs: take logs, expand, and find linear relations.

Each operation follows the structure of its expression once, so it is quick and it ends.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
import sympy
from sympy import Add, Expr, Mul, S, Symbol

from raiffa.symbolic.expressions.simplification import (
    HIGHEST_POWER,
    Terms,
    antilog,
    as_gammas,
    collected,
    has_low_powers,
    rationally,
    total,
)
from raiffa.symbolic.expressions.space import Space
from raiffa.text.symbols import Indicator


class Algebra:
    """Functions of some `variables`, in which all other symbols are constants."""

    def __init__(self, space: Space, variables: Iterable[Symbol]) -> None:
        self.space = space
        self.variables = tuple(variables)
        self._others = [name for name in space.sets if name not in self.variables]
        # With log θ in from the start, log Γ(θ + 1) − log Γ(θ) is seen for what it is.
        intervals = (name for name in self.variables if not space.sets[name].is_discrete)
        self._independent = [S.One, *(sympy.log(v) for v in intervals if space.sign(v) > 0)]
        self._known_terms: dict[Expr, Terms] = {S.One: {S.One: S.One}}

    def log(self, expr: Expr) -> Expr:
        """log |expr|, as a sum of simple logarithms."""
        match expr:
            case sympy.Mul():
                return Add(*map(self.log, expr.args))
            case sympy.Pow() | sympy.exp():
                return expr.exp * self.log(expr.base)
            case sympy.Abs(args=(inner,)):
                return self.log(inner)
            case sympy.Rational() if expr.q > 1:
                return sympy.log(abs(expr.p)) - sympy.log(expr.q)
            case sympy.binomial(args=(n, k)) if self._varies(expr):
                return self.log(sympy.gamma(n + 1) / sympy.gamma(k + 1) / sympy.gamma(n - k + 1))
            case sympy.beta() if self._varies(expr):
                return self.log(as_gammas(expr))
            case sympy.Add() if self._varies(expr) and not (product := self._factor(expr)).is_Add:
                sums = (self._log_of_factor(*f.as_base_exp()) for f in Mul.make_args(product))
                if not self._overflows(logs := Add(*sums), expr):
                    return logs
        return sympy.log(self.space.magnitude(expr))

    def _overflows(self, logs: Expr, total: Expr) -> bool:
        """Whether the log of a sum is lost by factoring, as when exp(−x) is taken out of it."""
        if not total.has(sympy.exp):
            return False
        is_finite = np.isfinite(self.space.values(sympy.log(total)))
        return bool((is_finite & ~(self.space.values(logs) < np.inf)).any())

    def _log_of_factor(self, base: Expr, exponent: Expr) -> Expr:
        return exponent * (sympy.log(self.space.magnitude(base)) if base.is_Add else self.log(base))

    def _factor(self, total: Expr) -> Expr:
        """A sum as a product, where that gives simpler factors."""
        if (common := _common_power(total)) != 1:
            rest = Add(*(_divided(term, common) for term in total.args))
            return common * (self._factor(rest) if rest.is_Add else rest)
        if not has_low_powers(total):
            return sympy.factor_terms(total)
        if total.is_rational_function(*self.variables):
            return sympy.factor(total)
        if total.has(*self._others):
            factored = sympy.factor(total.rewrite(sympy.cosh, sympy.sinh, sympy.tanh, sympy.exp))
            bases = (factor.as_base_exp()[0] for factor in Mul.make_args(factored))
            if not any(b.is_Add and self._varies(b) and b.has(*self._others) for b in bases):
                return factored
        return rationally(lambda e: sympy.factor_terms(sympy.together(e)), total)

    def power(self, base: Expr, exponent: Expr) -> Expr:
        """|base| ** exponent, factor by factor."""
        pairs = (factor.as_base_exp() for factor in Mul.make_args(base))
        return Mul(*(self._power_of_factor(b, e * exponent) for b, e in pairs))

    def _power_of_factor(self, base: Expr, exponent: Expr) -> Expr:
        return (base if exponent.is_even else self.space.magnitude(base)) ** exponent

    def product(self, expr: Expr) -> Expr:
        """|expr| as a product in which each base appears once."""
        return antilog(self.simplified(self.log(expr)))

    def terms(self, expr: Expr) -> Terms:
        """`expr` as a sum of terms that are linearly independent of each other and of 1."""
        expanded = self._expand(expr)
        simplest_first = sorted(expanded, key=lambda t: (t.count_ops(), sympy.default_sort_key(t)))
        found = collected(_scaled(self._in_known_terms(t), expanded[t]) for t in simplest_first)
        return {term: c for term, c in found.items() if not self.space.is_zero(c)}

    def simplified(self, expr: Expr, *, constant: bool = True) -> Expr:
        """`expr` with like terms collected, and without its constant unless that is wanted."""
        return total({t: c for t, c in self.terms(expr).items() if constant or t != 1})

    def combination(self, target: Expr, basis: Sequence[Expr]) -> list[Expr] | None:
        """The coefficients of `basis` and then of 1 that give `target`, by Gaussian elimination."""
        columns = [self.terms(expr) for expr in (*basis, S.One, target)]
        keys = dict.fromkeys(term for column in columns for term in column)
        rows = [[column.get(key, S.Zero) for column in columns] for key in keys]
        solved: dict[int, list[Expr]] = {}
        for j in range(len(columns)):
            candidates = [row for row in rows if not self.space.is_zero(row[j])]
            if candidates and j == len(columns) - 1:
                return None
            if candidates:
                rows.remove(pivot := min(candidates, key=lambda row: row[-1].count_ops()))
                pivot = [entry / pivot[j] for entry in pivot]
                for row in (*rows, *solved.values()):
                    row[:] = [entry - row[j] * by for entry, by in zip(row, pivot, strict=True)]
                solved[j] = pivot
        found = [solved[j][-1] if j in solved else S.Zero for j in range(len(columns) - 1)]
        return [S.Zero if self.space.is_zero(entry) else entry for entry in found]

    def _in_known_terms(self, term: Expr) -> Terms:
        """A term as a linear combination of those met before it, if it is one.

        So x² is x on {0, 1}, and θ/(1−θ) is 1/(1−θ) − 1.
        """
        if _may_be_log_of_zero(term):
            # The test points would take it for a constant, and a prior would lose its truncation.
            return {term: S.One}
        if term not in self._known_terms:
            known = self._independent
            if (weights := self.space.relation(term, known)) is None:
                known.append(term)
                self._known_terms[term] = {term: S.One}
            else:
                self._known_terms[term] = dict(zip(known, weights, strict=True))
        return self._known_terms[term]

    def _varies(self, expr: Expr) -> bool:
        return not expr.free_symbols.isdisjoint(self.variables)

    def _expand(self, expr: Expr) -> Terms:
        """Multiply out whatever varies, and leave the coefficients as they were written."""
        if not self._varies(expr):
            return {S.One: expr}
        match expr:
            case sympy.Add():
                return collected(map(self._expand, expr.args))
            case sympy.Mul():
                return reduce(self._product, map(self._expand, expr.args))
            case sympy.Pow() | sympy.exp() if self._varies(expr.exp):
                return self._exponential(self._expand(expr.exp * self.log(expr.base)))
            case sympy.Pow(args=(base, exponent)):
                return self._raised(base, exponent)
            case sympy.Abs(args=(inner,)):
                sign = self.space.sign(inner)
                if sign:
                    return self._expand(sign * inner)
                return self._raised(inner, S.One, absolute=True)
            case sympy.log(args=(inner,)) if (logs := self.log(inner)) != expr:
                return self._expand(logs)
            case sympy.sin(args=(angle,)) | sympy.cos(args=(angle,)):
                fixed, moving = angle.expand().as_independent(*self.variables, as_Add=True)
                if fixed:
                    sin, cos = sympy.sin, sympy.cos
                    slope = -sin(fixed) if isinstance(expr, cos) else cos(fixed)
                    return self._expand(expr.func(fixed) * cos(moving) + slope * sin(moving))
        return {expr: S.One}

    def _product(self, left: Terms, right: Terms) -> Terms:
        # Two roots may multiply to a sum, which has to be expanded in its turn.
        products = ((a * b, p * q) for a, p in left.items() for b, q in right.items())
        return collected(
            _scaled(self._expand(t) if t.is_Add else {t: S.One}, c) for t, c in products
        )

    def _exponential(self, exponent: Terms) -> Terms:
        """The exponential of a sum, as one term whose coefficient takes the constant part."""
        constant = exponent.pop(S.One, S.Zero)
        return {antilog(total(exponent)): antilog(constant)}

    def _raised(self, base: Expr, exponent: Expr, *, absolute: bool = False) -> Terms:
        """A power with a constant exponent, of the base or of its `absolute` value, expanded."""
        inner = self._expand(base)
        is_whole = exponent.is_Integer and not absolute
        if is_whole and 0 < exponent <= HIGHEST_POWER:
            return reduce(self._product, [inner] * int(exponent))
        if len(inner) == 1:
            [(moving, fixed)] = inner.items()
        else:
            fixed, moving = self._factor(base).as_independent(*self.variables, as_Add=False)
        if is_whole:
            return {moving**exponent: fixed**exponent}
        term, coefficient = self.power(moving, exponent), self.power(fixed, exponent)
        return _scaled(self._expand(term) if term.is_Add else {term: S.One}, coefficient)


def _may_be_log_of_zero(term: Expr) -> bool:
    """Whether a term is the log of an indicator, or of cases among which is 0."""
    match term:
        case sympy.log(args=(sympy.Piecewise(args=cases),)):
            return any(formula == 0 for formula, _ in cases)
    return isinstance(term, sympy.log) and term.args[0].has(Indicator)


def _common_power(total: Expr) -> Expr:
    """The powers with symbolic exponents that all terms share: q^x, in q^x − q^(x + 1)."""
    first, *others = (term.as_powers_dict() for term in Add.make_args(total))
    common = S.One
    for base, exponent in first.items() if others else ():
        gaps = [sympy.expand(powers.get(base, S.Zero) - exponent) for powers in others]
        if base != S.Exp1 and not S(exponent).is_Number and all(gap.is_Number for gap in gaps):
            common *= base ** (exponent + min(0, *gaps))
    return common


def _divided(term: Expr, divisor: Expr) -> Expr:
    powers = collected([term.as_powers_dict(), _scaled(divisor.as_powers_dict(), -S.One)])
    return Mul(*(base**exponent for base, exponent in powers.items()))


def _scaled(terms: Terms, factor: Expr) -> Terms:
    return {term: coefficient * factor for term, coefficient in terms.items()}
