"""The order in which a reader expects terms and factors.

SymPy's own printers sort them by name, which gives −T + β + n in place of β + n − T.
"""

from functools import lru_cache

import sympy
from sympy import Add, Expr, Mul, S

from raiffa.text.symbols import GREEK, Indicator, numeral_value


def is_negative(term: Expr) -> bool:
    """Whether a term is written with a minus sign in front."""
    return bool(quotient(term)[0] < 0)


def negated(term: Expr) -> Expr:
    """A term without that sign."""
    _, above, below = quotient(term)
    factors = [*above, *(sympy.Pow(factor, -1, evaluate=False) for factor in below)]
    return Mul(*factors, evaluate=False)


@lru_cache(maxsize=1024)
def quotient(expr: Expr) -> tuple[int, list[Expr], list[Expr]]:
    """The sign of a product, and its factors above and below the bar, in the order of writing."""
    coefficient, factors = _without_common_multiples(*_under_one_root(expr))
    above, below = [sympy.Integer(abs(coefficient.p))], [sympy.Integer(coefficient.q)]
    pairs = [factor.args if factor.is_Pow else (factor, S.One) for factor in factors]
    has_bar = any(exponent.is_Rational and exponent < 0 for _, exponent in pairs)
    for factor, (base, exponent) in zip(factors, pairs, strict=True):
        is_inverse = all(term.could_extract_minus_sign() for term in Add.make_args(exponent))
        if is_inverse and (has_bar or not base.is_Symbol):
            below.append(base if exponent == -1 else sympy.Pow(base, -exponent, evaluate=False))
        else:
            above.append(factor)
    sign = -1 if coefficient < 0 else 1
    # A minus sign comes out of a sum that has nothing else, and goes into one that has both signs.
    for test in (all, any):
        for side in (above, below):
            for i, factor in enumerate(side):
                may_turn = factor.is_Add and (test is all or sign < 0)
                if may_turn and test(map(is_negative, factor.args)) and not _is_usual(factor):
                    sign, side[i] = -sign, -factor
    above, below = (sorted((f for f in s if f != 1), key=_place_in_product) for s in (above, below))
    return sign, above or [S.One], below


def _is_usual(total: Expr) -> bool:
    """Whether a sum is 1 − θ or n − 1, which would look odd the other way round."""
    constant, rest = total.as_coeff_Add()
    if constant < 0:
        return str(rest) == "n"
    return bool(constant > 0 and not rest.is_Add and is_negative(rest))


def _under_one_root(expr: Expr) -> tuple[Expr, list[Expr]]:
    """A product's coefficient and factors, with SymPy's √2/(2 √π √θ) put back to 1/√(2πθ)."""
    coefficient, factors = expr.as_coeff_mul()
    roots = [f for f in factors if f.is_Pow and f.exp in (S.Half, -S.Half)]
    square = Mul(*(root.base ** (2 * root.exp) for root in roots))
    if not roots or (len(roots) == 1 and not square.is_Integer):
        return coefficient, list(factors)
    if any(root.base.is_Integer and coefficient.q % root.base == 0 for root in roots):
        coefficient, square = sympy.Integer(coefficient.p), square / coefficient.q**2
    is_below = all(f.as_numer_denom()[0] == 1 for f in Mul.make_args(square))
    root = sympy.Pow(*((1 / square, -S.Half) if is_below else (square, S.Half)), evaluate=False)
    return coefficient, [root, *(factor for factor in factors if factor not in roots)]


def _without_common_multiples(coefficient: Expr, factors: list[Expr]) -> tuple[Expr, list[Expr]]:
    """SymPy multiplies out 2(k + n). In a product, the 2 is taken out again."""
    for i, factor in enumerate(factors):
        base, exponent = factor.as_base_exp()
        if base.is_Add and abs(exponent) == 1 and (content := base.primitive()[0]).q == 1 < content:
            factors[i] = sympy.Pow(base / content, exponent, evaluate=exponent == 1)
            coefficient *= content**exponent
    return coefficient, factors


def has_data(term: Expr) -> bool:
    """Whether a term holds an observation or a statistic, as far as its letters tell."""
    return any(name.name[0] in "STMxXy" and name.name != "S_0" for name in term.free_symbols)


def place_in_sum(term: Expr) -> tuple[object, ...]:
    """Numbers last; before them what is subtracted; and first whatever comes from a prior."""
    names = sorted(str(name) for name in term.free_symbols if numeral_value(name) is None)
    of_prior = any(name in GREEK or name.endswith("_0") or not name.isascii() for name in names)
    degree = sum(
        power for power in term.as_powers_dict().values() if S(power).is_Integer and power > 1
    )
    kind = not names, is_negative(term), has_data(term), not of_prior
    return *kind, len(names), names, -degree, str(term)


def _place_in_product(factor: Expr) -> tuple[object, ...]:
    """Numbers, roots, letters, brackets, functions, and last of all an exponential."""
    base, exponent = factor.args if factor.is_Pow else (factor, S.One)
    if base.is_Atom and (base.is_number or numeral_value(base) is not None):
        return -2, exponent != 1, not base.is_Integer, str(base)
    kinds = (sympy.binomial, sympy.Symbol, Add, Mul, sympy.Abs, sympy.exp, Indicator)
    kind = next((i for i, kind in enumerate(kinds) if isinstance(base, kind)), 4.5)
    stem = str(base).partition("_")[0]
    is_greek = stem in GREEK or not stem.isascii()
    letter = 0 if stem in ("alpha", "beta") else 3 if stem[0] == "x" else 2 if is_greek else 1
    return -1 if exponent == S.Half else kind, letter, letter == 1 and exponent != 1, str(base)
