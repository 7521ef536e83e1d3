"""Formulas written as a lecturer would write them, on one line of text or in LaTeX."""

import re
import unicodedata
from typing import ClassVar

import sympy
from sympy import Expr, S

from raiffa.symbolic.expressions.calculus import ZetaSlope
from raiffa.symbolic.typesetting.ordering import GREEK, is_negative, negated, place_in_sum, quotient
from raiffa.text.mathematics import numeral_value
from raiffa.text.sets import Set

_COMMANDS = {letter: f"\\{name} " for name, letter in GREEK.items()}
_SUBSCRIPTS = dict(zip("0123456789ijn", "₀₁₂₃₄₅₆₇₈₉ᵢⱼₙ", strict=True))
_FUNCTIONS = {"gamma": "Γ", "beta": "B", "zeta": "ζ", "Max": "max", "Min": "min"}
_RELATIONS = {">": ">", ">=": "≥", "<": "<", "<=": "≤"}


class Estimate(sympy.Function):  # type: ignore[misc]
    """A parameter with a hat on."""


class Text:
    """Unicode text. Its layout, from `write` down, is shared with `Latex`."""

    def literal(self, text: str) -> str:
        """Words and signs that stand between formulas."""
        return text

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
        text = factors[0]
        for factor in factors[1:]:
            is_tight = re.fullmatch(r"[\d.]+[^\W\d]?", text) and re.match(
                r"\(|[^\W\d](?![a-z(₀-₉]*\()", factor
            )
            text += (" × " if factor[0].isdigit() else "" if is_tight else " ") + factor
        return text

    def raised(self, base: str, exponent: Expr) -> str:
        if exponent in range(2, 10):
            return base + "²³⁴⁵⁶⁷⁸⁹"[exponent - 2]
        written = self.write(exponent)
        is_compound = re.search("[ /−(]|^[0-9]+[^0-9]", written)
        return f"{base}^{self.group(written) if is_compound else written}"

    def root(self, inner: Expr) -> str:
        return "√" + self.operand(inner)

    def bars(self, inner: str) -> str:
        return f"|{inner}|"

    def choose(self, above: str, below: str) -> str:
        return f"C({above}, {below})"

    def hat(self, name: str) -> str:
        return name + "\N{COMBINING CIRCUMFLEX ACCENT}" if len(name) == 1 else f"estimated {name}"

    def alone(self, factor: Expr) -> str:
        """The only factor on its side of a fraction's bar."""
        return self.factor(factor)

    def write(self, expr: Expr) -> str:
        match expr:
            case Set():
                return self.set(expr)
            case sympy.Symbol() if numeral_value(expr) is not None:
                return self.numeral(expr.name)
            case sympy.Symbol():
                stem = expr.name.partition("_")[0].rstrip("0123456789")
                return self.name(GREEK.get(stem, stem), expr.name[len(stem) :].removeprefix("_"))
            case sympy.Integer() if expr >= 0:
                return str(expr)
            case sympy.Add():
                return self.sum(expr)
            case sympy.Mul() | sympy.Pow() | sympy.Rational():
                return self.product(expr)
            case sympy.Rel():
                sign = self.literal(f" {_RELATIONS[expr.rel_op]} ")
                return self.write(expr.lhs) + sign + self.write(expr.rhs)
            case Estimate(args=(inner,)):
                return self.hat(self.write(inner))
            case sympy.Abs(args=(inner,)):
                return self.bars(self.write(inner))
            case sympy.factorial(args=(inner,)):
                return self.operand(inner) + "!"
            case sympy.binomial(args=(above, below)):
                return self.choose(self.write(above), self.write(below))
            case ZetaSlope(args=(order, inner)):
                return self.literal("ζ" + "′" * int(order)) + self.group(self.write(inner))
            case sympy.besseli(args=(order, inner)) if order.is_Integer:
                return self.name("I", str(order)) + self.group(self.write(inner))
        if not expr.args:
            return self.literal({S.Pi: "π", S.Exp1: "e", S.Infinity: "∞"}.get(expr, "−∞"))
        name = type(expr).__name__
        arguments = self.literal(", ").join(map(self.write, expr.args))
        return self.literal(_FUNCTIONS.get(name, name)) + self.group(arguments)

    def numeral(self, digits: str) -> str:
        return digits

    def set(self, where: Set) -> str:
        lower, upper = self.write(where.lower), self.write(where.upper)
        if not where.is_discrete:
            opening, closing = "(["[where.closed[0]], ")]"[where.closed[1]]
            return self.fenced(opening, [lower, upper], closing)
        dots = self.literal("…")
        listed = [self.write(p) for p in where.points or (where.origin, where.origin + where.step)]
        if where.lower.is_infinite:
            listed = [dots, *listed, dots] if where.upper.is_infinite else [dots, upper]
        elif where.step and where.upper != where.lower + where.step:
            listed += [dots] if where.upper.is_infinite else [dots, upper]
        return self.fenced("{", listed, "}")

    def fenced(self, opening: str, items: list[str], closing: str) -> str:
        return opening + ", ".join(items) + closing

    def sum(self, expr: Expr) -> str:
        terms = sorted(expr.args, key=place_in_sum)
        if is_negative(terms[0]) and not is_negative(terms[-1]):
            terms.insert(0, terms.pop())
        text = self.write(terms[0])
        for term in terms[1:]:
            sign, size = (" − ", negated(term)) if is_negative(term) else (" + ", term)
            text += self.literal(sign) + (self.factor if size.is_Add else self.write)(size)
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
        if expr.is_Pow:
            base, exponent = expr.args
            return (
                self.root(base) if exponent == S.Half else self.raised(self.operand(base), exponent)
            )
        return self.group(self.write(expr)) if expr.is_Add or expr.is_Mul else self.write(expr)

    def operand(self, expr: Expr) -> str:
        """The base of a power, or the like: in brackets unless it is one letter or number."""
        is_plain = expr.is_Atom and not (expr.is_Rational and (expr.q > 1 or expr < 0))
        is_plain |= isinstance(expr, sympy.core.function.Application) and not isinstance(
            expr, sympy.factorial
        )
        return self.write(expr) if is_plain else self.group(self.write(expr))


class Latex(Text):
    """LaTeX that needs only amsmath, and holds nothing but ASCII."""

    _SIGNS: ClassVar[dict[str, str]] = {
        "−": "-",
        "∝": r"\propto ",
        "∼": r"\sim ",
        "|": r"\mid ",
        "∈": r"\in ",
        "×": r"\times ",
        "≥": r"\ge ",
        "≤": r"\le ",
        "∞": r"\infty ",
        "…": r"\dots ",
        "²": "^2",
        "′": "'",
        "ᵢ": "_i",
        "∑": r"\sum_i ",
        "∏": r"\prod_i ",
        "∫": r"\int ",
        "(": r"\left(",
        ")": r"\right)",
        "  ": r"\quad ",
        " ": " ",
        **_COMMANDS,
    }

    def literal(self, text: str) -> str:
        def translate(found: re.Match[str]) -> str:
            word = found[0]
            return self._SIGNS.get(word) or (rf"\operatorname{{{word}}}" if word[1:] else word)

        return re.sub(r"[A-Za-z][A-Za-z0-9]*|  |.", translate, text)

    def name(self, stem: str, index: str) -> str:
        return _letters(stem) + (f"_{{{_letters(GREEK.get(index, index))}}}" if index else "")

    def group(self, inner: str) -> str:
        return rf"\left({inner}\right)"

    def fraction(self, above: list[str], below: list[str]) -> str:
        return rf"\frac{{{self.juxtapose(above)}}}{{{self.juxtapose(below)}}}"

    def juxtapose(self, factors: list[str]) -> str:
        gaps = (r" \cdot " if factor[0].isdigit() else r"\, " for factor in factors[1:])
        return factors[0] + "".join(gap + f for gap, f in zip(gaps, factors[1:], strict=True))

    def raised(self, base: str, exponent: Expr) -> str:
        return f"{base}^{{{_SLASHED.write(exponent)}}}"

    def root(self, inner: Expr) -> str:
        return rf"\sqrt{{{self.write(inner)}}}"

    def bars(self, inner: str) -> str:
        return rf"\left|{inner}\right|"

    def choose(self, above: str, below: str) -> str:
        return rf"\binom{{{above}}}{{{below}}}"

    def hat(self, name: str) -> str:
        return rf"\widehat{{{name}}}"

    def alone(self, factor: Expr) -> str:
        return self.write(factor)

    def numeral(self, digits: str) -> str:
        mantissa, _, power = digits.partition("e")
        return rf"\left({mantissa} \times 10^{{{int(power)}}}\right)" if power else digits

    def fenced(self, opening: str, items: list[str], closing: str) -> str:
        inner = super().fenced("", items, "")
        return (
            rf"\lbrace {inner}\rbrace "
            if opening == "{"
            else rf"\left{opening}{inner}\right{closing}"
        )


class _Slashed(Latex):
    """For exponents, where a built-up fraction would be too small to read."""

    fraction = Text.fraction
    alone = Text.alone


TEXT, LATEX, _SLASHED = Text(), Latex(), _Slashed()


def _letters(name: str) -> str:
    """A name in ASCII. A letter that LaTeX has no command for is given by its code."""
    plain = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    letters = [_COMMANDS.get(c) or (c if c.isascii() else f"u{ord(c):X}") for c in plain]
    text = "".join(letters).replace("_", r"\_")
    return text if len(letters) == 1 or name.isdigit() else rf"\mathit{{{text}}}"
