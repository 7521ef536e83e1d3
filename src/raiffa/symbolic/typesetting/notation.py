"""Formulas in the notation of a textbook, on one line of text. `latex` shares this layout."""

import re
from collections.abc import Mapping

import sympy
from sympy import Expr, S, Symbol

from raiffa.symbolic.expressions.calculus import ZetaDerivative
from raiffa.symbolic.typesetting.ordering import (
    has_data,
    is_negative,
    negated,
    place_in_sum,
    quotient,
)
from raiffa.text.operations import RELATIONS
from raiffa.text.sets import Set
from raiffa.text.symbols import GREEK, Indicator, numeral_value

# The p of p(θ | data). It has an alias where the model has a parameter of that name.
DENSITY_LETTER = sympy.Dummy("p")

_SUBSCRIPTS = dict(zip("0123456789ijknpx", "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖₙₚₓ", strict=True))
_SIGNS = {operation: sign for sign, operation in RELATIONS.items()}
_CONSTANTS = {S.Pi: "π", S.Exp1: "e", S.Infinity: "∞", -S.Infinity: "−∞"}
_FUNCTIONS = {"gamma": "Γ", "beta": "B", "zeta": "ζ", "Max": "max", "Min": "min"}
_FUNCTIONS |= {"lowergamma": "γ", "uppergamma": "Γ", "ChiSquared": "χ²", "StudentT": "t"}
# A number with at most one letter after it; and a bracket, or a letter that starts no function.
_COEFFICIENT = re.compile(r"[\d.]+[^\W\d]?")
_LETTER_OR_BRACKET = re.compile(r"\(|[^\W\d](?![a-z(₀-₉]*\()")


class Estimate(sympy.Function):
    """A parameter with a hat on."""


class Text:
    """Unicode text. A symbol that has an alias is written as that, with nothing simplified."""

    def __init__(self, aliases: Mapping[Symbol, Expr] | None = None) -> None:
        self.aliases = aliases or {}

    def literal(self, text: str) -> str:
        """Words and signs that stand between formulas."""
        return text

    def prose(self, words: str) -> str:
        """Ordinary words within a formula."""
        return words

    def name(self, stem: str, index: str) -> str:
        if not set(index) <= set(_SUBSCRIPTS):
            return f"{stem}_{index}"
        return stem + "".join(map(_SUBSCRIPTS.__getitem__, index))

    def group(self, inner: str) -> str:
        return f"({inner})"

    def fraction(self, above: list[str], below: list[str]) -> str:
        divisor = self.juxtapose(below)
        return f"{self.juxtapose(above)}/{self.group(divisor) if len(below) > 1 else divisor}"

    def juxtapose(self, factors: list[str]) -> str:
        """Factors with spaces between, but none in 2πθ or 2(a + b), and × before a number."""
        text = factors[0]
        for factor in factors[1:]:
            if factor[0].isdigit() or text in ("0", "1"):
                text += " × "
            elif not (_COEFFICIENT.fullmatch(text) and _LETTER_OR_BRACKET.match(factor)):
                text += " "
            text += factor
        return text

    def raised(self, base: str, exponent: Expr) -> str:
        exponent = alias if (alias := self.aliases.get(exponent, exponent)).is_Integer else exponent
        if exponent.is_Integer and exponent >= 0:
            return base + "".join("⁰¹²³⁴⁵⁶⁷⁸⁹"[int(digit)] for digit in str(exponent))
        written = self.write(exponent)
        is_compound = re.search("[ /−(]|^[0-9.]+[^0-9.]", written)
        return f"{base}^{self.group(written) if is_compound else written}"

    def exponential(self, exponent: Expr) -> str:
        return self.literal("exp") + self.group(self.write(exponent))

    def root(self, inner: Expr) -> str:
        return "√" + self.operand(inner)

    def bars(self, inner: str) -> str:
        return f"|{inner}|"

    def choose(self, above: str, below: str) -> str:
        return f"C({above}, {below})"

    def hat(self, name: str) -> str:
        if name[1:2].isascii() and name[1:2].isalpha():
            return f"estimated {name}"
        return name[0] + "\N{COMBINING CIRCUMFLEX ACCENT}" + name[1:]

    def bar(self, name: str) -> str:
        return name + "\N{COMBINING MACRON}"

    def alone(self, factor: Expr) -> str:
        """The only factor on its side of a fraction's bar."""
        return self.factor(factor)

    def numeral(self, digits: str) -> str:
        return digits

    def fenced(self, opening: str, items: list[str], closing: str) -> str:
        return opening + ", ".join(items) + closing

    def cases(self, pieces: list[tuple[str, str]], otherwise: str) -> str:
        return "".join(f"{formula} if {holds} else " for formula, holds in pieces) + otherwise

    def over_range(self, sign: str, body: str, variable: str, lower: str, upper: str) -> str:
        """An integral or a sum."""
        step = f" d{variable}" if sign == "∫" else ""
        return f"({sign} {body}{step}, {variable} from {lower} to {upper})"

    def write(self, expr: Expr | Set) -> str:
        """A formula, a condition or a set."""
        match expr:
            case Set():
                return self.set(expr)
            case Symbol():
                return self.symbol(expr)
            case sympy.Integer() | sympy.Float():
                digits = str(abs(expr)) if expr.is_Integer else f"{abs(float(expr)):.15g}"
                return self.literal("−") * bool(expr < 0) + self.numeral(digits)
            case sympy.Add():
                return self.sum(expr)
            case sympy.Mul() | sympy.Pow() | sympy.Rational():
                return self.product(expr)
            case sympy.Rel() | sympy.And() | sympy.Or():
                return self.condition(expr)
        if expr == S.EulerGamma:
            return self.name("γ", "E")
        return self.call(expr) if expr.args else self.literal(_CONSTANTS.get(expr, str(expr)))

    def symbol(self, symbol: Symbol) -> str:
        if (alias := self.aliases.get(symbol)) is not None:
            return self.operand(alias) if alias.is_Number else self.factor(alias)
        if numeral_value(symbol) is not None:
            return self.numeral(symbol.name)
        stem = symbol.name.partition("_")[0].rstrip("0123456789")
        index = symbol.name[len(stem) :].removeprefix("_")
        if stem[1:] == "bar":
            return self.bar(self.name(stem[0], index))
        return self.name(GREEK.get(stem, stem), index)

    def call(self, expr: Expr) -> str:
        match expr:
            case Estimate(args=(inner,)):
                return self.hat(self.write(inner))
            case sympy.exp(args=(exponent,)):
                return self.exponential(exponent)
            case sympy.log(args=(sympy.exp(args=(exponent,)),)):
                return self.operand(exponent)
            case sympy.Abs(args=(inner,)):
                return self.bars(self.write(inner))
            case sympy.factorial(args=(inner,)):
                return self.operand(inner) + "!"
            case sympy.binomial(args=(above, below)):
                return self.choose(self.write(above), self.write(below))
            case sympy.Piecewise(args=(*pieces, last)):
                written = [(self.write(formula), self.write(holds)) for formula, holds in pieces]
                return self.cases(written, self.write(last.expr))
            case sympy.Integral(args=(body, limits)) | sympy.Sum(args=(body, limits)):
                sign = "∫" if isinstance(expr, sympy.Integral) else "∑"
                text = self.factor(body) if body.is_Add else self.write(body)
                return self.over_range(sign, text, *map(self.write, limits))
        name, arguments = self._function_name(expr)
        return name + self.group(self.literal(", ").join(map(self.write, arguments)))

    def _function_name(self, expr: Expr) -> tuple[str, tuple[Expr, ...]]:
        """The name, which may absorb an order, and the arguments that are left."""
        match expr:
            case Indicator():
                return self.literal("I"), expr.args
            case ZetaDerivative(args=(order, inner)):
                return self.literal("ζ" + "′" * int(order)), (inner,)
            case sympy.besseli(args=(order, inner)) if order.is_Integer:
                return self.name("I", str(order)), (inner,)
            case sympy.polygamma(args=(order, inner)) if order in (0, 1):
                return self.literal(("digamma", "trigamma")[order]), (inner,)
            case sympy.betainc(args=(a, b, lower, upper)):
                return self.literal("B"), (upper, a, b) if lower == 0 else (lower, upper, a, b)
        name = type(expr).__name__
        return self.literal(_FUNCTIONS.get(name, name)), expr.args

    def condition(self, condition: Expr) -> str:
        if isinstance(condition, sympy.Rel):
            sign = self.literal(f" {_SIGNS[condition.rel_op]} ")
            return self.write(condition.lhs) + sign + self.write(condition.rhs)
        parts = (
            self.write(part) if isinstance(part, sympy.Rel) else self.group(self.write(part))
            for part in sorted(condition.args, key=str)
        )
        return self.prose(f" {type(condition).__name__.lower()} ").join(parts)

    def set(self, where: Set) -> str:
        lower, upper = map(self.write, where.ends)
        if not where.is_discrete:
            opening, closing = "(["[where.closed[0]], ")]"[where.closed[1]]
            return self.fenced(opening, [lower, upper], closing)
        if members := where.points or where.members(4):
            return self.fenced("{", list(map(self.write, members)), "}")
        dots = self.literal("…")
        first = [self.write(where.origin + k * (where.step or 1)) for k in (0, 1)]
        if where.lower.is_infinite:
            listed = [dots, *first, dots] if where.upper.is_infinite else [dots, upper]
        else:
            listed = [*first, dots] if where.upper.is_infinite else [*first, dots, upper]
        return self.fenced("{", listed, "}")

    def sum(self, expr: Expr) -> str:
        content, whole = expr.primitive()
        if all(
            term.as_numer_denom()[1].is_Integer and term.as_coeff_Mul()[0].as_numer_denom()[1] > 1
            for term in expr.args
        ):
            # SymPy multiplies out (k + 1)/2.
            return self.fraction([self.alone(whole * content.p)], [str(content.q)])
        terms = sorted(expr.args, key=place_in_sum)
        if is_negative(terms[0]) and not is_negative(terms[-1]):
            terms.insert(0, terms.pop())
        text = (self.factor if terms[0].is_Piecewise else self.write)(terms[0])
        for term in terms[1:]:
            sign, size = (" − ", negated(term)) if is_negative(term) else (" + ", term)
            write = self.factor if size.is_Add or size.is_Piecewise else self.write
            text += self.literal(sign) + write(size)
        return text

    def product(self, expr: Expr) -> str:
        sign, above, below = quotient(expr)
        if not below:
            text = self.juxtapose([self.factor(factor) for factor in above])
        else:
            sides = (
                [(self.alone if len(s) == 1 else self.factor)(f) for f in s] for s in (above, below)
            )
            text = self.fraction(*sides)
        return self.literal("−") + text if sign < 0 else text

    def factor(self, expr: Expr) -> str:
        if not expr.is_Pow:
            is_compound = expr.is_Add or expr.is_Mul or expr.is_Piecewise
            return self.group(self.write(expr)) if is_compound else self.write(expr)
        base, exponent = expr.args
        if exponent in (2, 3) and base.is_Symbol and self.aliases.get(base, base).is_Pow:
            return self.factor(self.aliases[base] ** exponent)
        if exponent == 2 and base.is_Add and _subtracts_data(base):
            base = -base  # (x − μ)², not (μ − x)²
        if isinstance(base, sympy.exp):
            return self.exponential(base.exp * exponent)
        return self.root(base) if exponent == S.Half else self.raised(self.operand(base), exponent)

    def operand(self, expr: Expr) -> str:
        """The base of a power, or the like: in brackets unless it is one letter, number or call."""
        if expr in self.aliases:
            return self.operand(self.aliases[expr])
        is_signed_or_fraction = expr.is_Number and (expr < 0 or expr.as_numer_denom()[1] > 1)
        is_plain = expr.is_Atom and not is_signed_or_fraction
        is_call = isinstance(expr, sympy.core.function.Application)
        is_plain |= is_call and not isinstance(expr, sympy.factorial | sympy.Piecewise | sympy.exp)
        return self.write(expr) if is_plain else self.group(self.write(expr))


def _subtracts_data(total: Expr) -> bool:
    """Whether a sum takes observations or statistics from something else, as μ − x does."""
    return {(has_data(t), is_negative(t)) for t in total.args} == {(True, True), (False, False)}


TEXT = Text()
