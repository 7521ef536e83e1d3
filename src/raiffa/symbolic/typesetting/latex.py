"""Formulas in LaTeX that needs only amsmath, and holds nothing but ASCII."""

import re
import unicodedata

import sympy
from sympy import Expr

from raiffa.symbolic.typesetting.notation import Text
from raiffa.symbolic.typesetting.ordering import is_negative, quotient
from raiffa.text.symbols import GREEK

_COMMANDS = {letter: f"\\{name} " for name, letter in GREEK.items()}
_SIGNS = {
    "−": "-",
    "∝": r"\propto ",
    "∼": r"\sim ",
    "~": r"\sim ",
    "∑ₖ": r"\sum\nolimits_k ",
    "∏ₖ": r"\prod\nolimits_k ",
    "|": r"\mid ",
    "∈": r"\in ",
    "×": r"\times ",
    "≥": r"\ge ",
    "≤": r"\le ",
    "≠": r"\ne ",
    "∞": r"\infty ",
    "∂": r"\partial ",
    "…": r"\dots ",
    "²": "^2",
    "′": "'",
    "ᵢ": "_i",
    "₁": "_1",
    "₂": "_2",
    "ₚ": "_p",
    "∑": r"\sum\nolimits_i ",
    "∏": r"\prod\nolimits_i ",
    "∫": r"\int ",
    "(": r"\left(",
    ")": r"\right)",
    "[": r"\left[",
    "]": r"\right]",
    "  ": r"\quad ",
    " ": " ",
    **_COMMANDS,
}
_LONGEST_RAISED_EXPONENT = 14
# A pair of growing brackets around nothing tall, and with no such pair inside.
_SHORT_GROUP = re.compile(
    r"\\left\(((?:(?!\\(?:left|right|frac|binom|sum|int|begin)).)*?)\\right\)"
)


class Latex(Text):
    """The layout of `Text`, with LaTeX's fractions, powers and brackets."""

    def literal(self, text: str) -> str:
        def translate(found: re.Match[str]) -> str:
            word = found[0]
            return _SIGNS.get(word) or (rf"\operatorname{{{word}}}" if word[1:] else word)

        return re.sub(r"[A-Za-z][A-Za-z0-9]*|  |.ₖ?", translate, text)

    def prose(self, words: str) -> str:
        plain = re.sub(r"[^A-Za-z0-9 .,()=+*/-]", lambda m: f"${_escaped(m[0])}$", words)
        return rf"\text{{{plain}}}"

    def name(self, stem: str, index: str) -> str:
        return _letters(stem) + (f"_{{{_letters(GREEK.get(index, index))}}}" if index else "")

    def group(self, inner: str) -> str:
        return rf"\left({inner}\right)"

    def fraction(self, above: list[str], below: list[str]) -> str:
        return rf"\frac{{{self.juxtapose(above)}}}{{{self.juxtapose(below)}}}"

    def juxtapose(self, factors: list[str]) -> str:
        gaps = (r" \cdot " if factor[0].isdigit() else r"\, " for factor in factors[1:])
        return factors[0] + "".join(gap + f for gap, f in zip(gaps, factors[1:], strict=True))

    def product(self, expr: Expr) -> str:
        """An exponential follows a fraction, and a binomial coefficient comes before it."""
        factors = sympy.Mul.make_args(expr)
        before, after = (
            [f for f in factors if isinstance(f, kind)] for kind in (sympy.binomial, sympy.exp)
        )
        rest = sympy.Mul(*(f for f in factors if f not in before + after), evaluate=False)
        if not (before or after) or not quotient(rest)[2] or is_negative(rest):
            return super().product(expr)
        return r"\, ".join(
            [*map(self.write, before), Text.product(self, rest), *map(self.write, after)]
        )

    def call(self, expr: Expr) -> str:
        if isinstance(expr, sympy.log) and isinstance(expr.args[0], sympy.binomial):
            return self.literal("log") + self.write(expr.args[0])
        return super().call(expr)

    def raised(self, base: str, exponent: Expr) -> str:
        return f"{base}^{{{_Exponent(self.aliases).write(exponent)}}}"

    def exponential(self, exponent: Expr) -> str:
        is_short = len(Text(self.aliases).write(exponent)) <= _LONGEST_RAISED_EXPONENT
        return self.raised("e", exponent) if is_short else super().exponential(exponent)

    def root(self, inner: Expr) -> str:
        return rf"\sqrt{{{self.write(inner)}}}"

    def bars(self, inner: str) -> str:
        return rf"\left|{inner}\right|"

    def choose(self, above: str, below: str) -> str:
        return rf"\binom{{{above}}}{{{below}}}"

    def hat(self, name: str) -> str:
        letter, caret, power = name.partition("^")
        return rf"\hat{{{letter}}}{caret}{power}"

    def bar(self, name: str) -> str:
        return rf"\bar{{{name}}}"

    def alone(self, factor: Expr) -> str:
        return self.write(factor)

    def numeral(self, digits: str) -> str:
        mantissa, _, power = digits.partition("e")
        return rf"\left({mantissa} \times 10^{{{int(power)}}}\right)" if power else digits

    def fenced(self, opening: str, items: list[str], closing: str) -> str:
        inner = ", ".join(items)
        if opening == "{":
            return rf"\lbrace {inner}\rbrace "
        return rf"\left{opening}{inner}\right{closing}"

    def cases(self, pieces: list[tuple[str, str]], otherwise: str) -> str:
        rows = "".join(
            rf"\displaystyle {formula} & \text{{if }} {condition} \\[1ex] "
            for formula, condition in pieces
        )
        return rf"\begin{{cases}}{rows}\displaystyle {otherwise} & \text{{otherwise}}\end{{cases}}"

    def over_range(self, sign: str, body: str, variable: str, lower: str, upper: str) -> str:
        if sign == "∫":
            return rf"\int_{{{lower}}}^{{{upper}}} {body}\, d{variable}"
        return rf"\sum_{{{variable} = {lower}}}^{{{upper}}} {body}"


class _Exponent(Latex):
    """For exponents, where a built-up fraction would be too small to read."""

    fraction = Text.fraction
    alone = Text.alone
    product = Text.product


def with_plain_brackets(latex: str) -> str:
    """Brackets that need not grow take less space as plain ones, and are easier to edit."""
    count = 1
    while count:
        latex, count = _SHORT_GROUP.subn(r"(\1)", latex)
    return latex


def _escaped(sign: str) -> str:
    """A character that LaTeX cannot take as it is, for mathematics mode."""
    special = {"^": r"{}^\wedge", "\\": r"\backslash", "{": r"\lbrace", "}": r"\rbrace"}
    return special.get(sign) or (f"\\{sign}" if sign in "#$%&" else _letters(sign) or " ")


def _letters(name: str) -> str:
    """A name in ASCII. A letter that LaTeX has no command for is given by its code."""
    plain = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    letters = [_COMMANDS.get(c) or (c if c.isascii() else f"u{ord(c):X}") for c in plain]
    text = "".join(letters).replace("_", r"\_")
    return text if len(letters) == 1 or name.isdigit() else rf"\mathit{{{text}}}"
