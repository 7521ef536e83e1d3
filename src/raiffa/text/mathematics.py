"""Mathematics as people type it, read into SymPy by recursive descent. Nothing is evaluated.

The grammar, from the loosest binding to the tightest:

    text       = formula, then any conditions after commas, outside which it is 0
    formula    = condition ["if" condition ("else" | "," | ";") formula]
    condition  = comparisons of sums, joined by "or", "and" and "not"
    sum        = products, joined by "+" and "-"
    product    = factors, joined by "*" or "/", or side by side
    factor     = ["-"] primary ["!"] ["^" factor]
    primary    = number | name | function arguments | "(" formula ")" | "|" sum "|"

A condition that is used as a number is its indicator.
"""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise

import sympy
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from raiffa.errors import InputError
from raiffa.text.operations import (
    RELATIONS,
    apply,
    as_condition,
    as_number,
    call,
    compared,
    power,
    real,
)
from raiffa.text.symbols import Indicator, number
from raiffa.text.syntax import MAX_DEPTH, reading, shorten
from raiffa.text.tokens import Token, tokens
from raiffa.text.vocabulary import FUNCTIONS, KEYWORDS, Names, Vocabulary

MAX_LENGTH = 1000

_BRACKETS = {"(": ")", "[": "]", "{": "}"}


def read_formula(text: str, names: Names, *, allow_new: bool = False) -> Expr:
    """The formula in `text`, whose variables are the keys of `names` or, if allowed, new ones.

    >>> read_formula("3θx² e^(-θx³)", {"x": sympy.Symbol("x"), "theta": sympy.Symbol("theta")})
    3*theta*x**2*exp(-theta*x**3)
    """
    with reading(text, MAX_LENGTH):
        parser = Parser(text, names, allow_new)
        formula = parser.formula()
        while parser.take(","):
            if not isinstance(indicator := parser.formula(), Indicator) and indicator != 1:
                raise InputError(
                    "only a condition such as x > 0 or x ∈ {1, 2} may follow a comma here"
                )
            formula *= indicator
        parser.finish()
        return formula


def read_call(text: str, names: Names) -> tuple[str, list[Expr], dict[str, Expr]]:
    """The name and the arguments of a call such as `Gamma(alpha + 1, rate=c)`."""
    with reading(text, MAX_LENGTH):
        name, bracket, rest = text.partition("(")
        if not (bracket and name.strip().isidentifier()):
            raise InputError("expected a family and its parameters, such as Beta(alpha + 1, beta)")
        parser, positional, named = Parser(rest, names, allow_new=True), [], {}
        while not parser.take(")"):
            if keyword := parser.keyword():
                named[keyword] = parser.formula()
            else:
                positional.append(parser.formula())
            if parser.next.text != ")":
                parser.expect(",")
        parser.finish()
        return name.strip(), positional, named


class Parser:
    """A position in the tokens of a text, with a method for each rule of the grammar."""

    def __init__(self, text: str, names: Names, allow_new: bool = False) -> None:
        self._words = Vocabulary(names, allow_new)
        self._tokens = list(tokens(text, self._words.split))
        self._position = self._depth = 0
        self._is_within_bars = False
        # Only priors have new names. A sampling density that is misread fails to integrate to 1,
        # but nothing would show up a prior, so less is left to convention in one.
        self._is_prior = allow_new

    @property
    def next(self) -> Token:
        return self._tokens[self._position]

    def take(self, *texts: str) -> str | None:
        """Pass over the next token and return its text, if it is one of these."""
        return self._advance().text if self.next.text in texts else None

    def expect(self, *texts: str) -> str:
        """Like `take`, but any other token is an error."""
        if (taken := self.take(*texts)) is None:
            raise self._unexpected(" or ".join(map(repr, texts)))
        return taken

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self._unexpected("the end")

    def keyword(self) -> str | None:
        """Pass over `name=` and return the name, if that comes next."""
        rest = self._tokens[self._position :]
        length = next(i for i, token in enumerate(rest) if token.kind != "word")
        if not length or rest[length].text != "=":
            return None
        self._position += length + 1
        return "".join(token.text for token in rest[:length])

    def formula(self) -> Expr:
        return real(as_number(self._cases()))

    def sum(self) -> Expr:
        total = self._product()
        while sign := self.take("+", "-"):
            total = apply(operator.add if sign == "+" else operator.sub, total, self._product())
        return total

    def interval(self) -> tuple[Expr, Expr, tuple[bool, bool]]:
        """The ends of an interval such as (0, 1], and whether each belongs to it."""
        opening, lower = self.expect("(", "["), self.sum()
        self.expect(",")
        upper, closing = self.sum(), self.expect(")", "]")
        return lower, upper, (opening == "[", closing == "]")

    def _cases(self) -> Expr:
        """`a if p else b`, or `a if p, b if q, c otherwise`. Where no case holds, it is 0."""
        value = self._condition()
        pieces: list[tuple[Expr, Boolean]] = []
        while self.take("if"):
            pieces.append((as_number(value), as_condition(self._condition())))
            value = self._condition() if self.take("else", ",", ";") else S.Zero
        if not pieces:
            return value
        self.take("otherwise")
        return sympy.Piecewise(*pieces, (as_number(value), True))

    def _condition(self) -> Expr:
        return self._joined("or", sympy.Or, lambda: self._joined("and", sympy.And, self._negation))

    def _joined(self, word: str, join: type[Boolean], read: Callable[[], Expr]) -> Expr:
        parts = [read()]
        while self.take(word):
            parts.append(read())
        return join(*map(as_condition, parts)) if parts[1:] else parts[0]

    def _negation(self) -> Expr:
        if self.take("not"):
            return sympy.to_nnf(~as_condition(self._comparison()), simplify=False)
        return self._comparison()

    def _comparison(self) -> Expr:
        """A sum, a chain such as `0 < x ≤ 1`, `x in ...`, or `n choose x`."""
        sides, signs = [self.sum()], []
        if self.take("choose"):
            return call(FUNCTIONS["choose"], [sides[0], self.sum()])
        if self.take("in"):
            return self._membership(sides[0])
        while sign := self.take(*RELATIONS):
            signs.append(sign)
            sides.append(self.sum())
        pairs = zip(pairwise(sides), signs, strict=True)
        return sympy.And(*(compared(a, s, b) for (a, b), s in pairs)) if signs else sides[0]

    def _membership(self, member: Expr) -> Boolean:
        if self.next.text == "{":
            return sympy.Or(*(compared(member, "=", value) for value in self._bracketed()))
        if self.next.text not in _BRACKETS:
            raise InputError("after in, give values in braces or an interval: {1, 2} or (0, 1]")
        lower, upper, closed = self.interval()
        first, second = ("≤" if is_closed else "<" for is_closed in closed)
        return sympy.And(compared(lower, first, member), compared(member, second, upper))

    def _product(self) -> Expr:
        start, is_divisor = self._position, False
        product = self._factor()
        while True:
            sign = self.take("*", "/")
            if sign is None and not self._starts_factor():
                return product
            previous, start = self._tokens[start : self._position], self._position
            factor = self._factor()
            if sign is None:
                _check_side_by_side(previous, self._tokens[start : self._position], is_divisor)
            is_divisor = sign == "/"
            product = apply(operator.truediv if is_divisor else operator.mul, product, factor)

    def _starts_factor(self) -> bool:
        kind, text, _ = self.next
        if kind == "word":
            return text not in KEYWORDS and not (text == "choose" and not self._is_call(1))
        return kind == "number" or text in _BRACKETS or (text == "|" and not self._is_within_bars)

    def _factor(self) -> Expr:
        """A primary with any sign, factorial or power. `nCx` is read here too."""
        with self._nested():
            if sign := self.take("+", "-"):
                return as_number(self._factor()) * (-1 if sign == "-" else 1)
            base = self._primary()
            if self.next.text == "C" and not (self._words.declares("C") or self._is_call(1)):
                self._advance()
                base = call(FUNCTIONS["C"], [base, self._primary()])
            if self.take("!"):
                base = call(FUNCTIONS["factorial"], [base])
            if not self.take("^"):
                return base
            return power(base, self._exponent(base))

    def _exponent(self, base: Expr) -> Expr:
        """The factor after `^`, unless the writer may have meant it to take in what follows."""
        is_bare, is_negative = self.next.text not in _BRACKETS, self.next.text == "-"
        exponent, is_exponential = self._factor(), base == S.Exp1 and self._is_prior
        if is_negative or is_exponential:
            self._refuse_loose_operand("e^-ab", "e^(-ab) or e^(-a) b", is_exponential)
        if is_bare and self.next.text == "/" and not self.next.spaced:
            divisor = self._tokens[self._position + 1]
            may_be_root = exponent == 1 or (self._is_prior and is_negative and exponent.is_Number)
            may_be_scaled = is_exponential and self._words.varies(exponent)
            if (may_be_root and divisor.kind == "number") or (
                may_be_scaled and not self._words.declares(divisor.text)
            ):
                raise InputError("a^b/c is ambiguous here: use brackets, as in a^(b/c) or (a^b)/c")
        return exponent

    def _primary(self) -> Expr:
        """A number, a name, a call, or an expression in brackets or between bars."""
        kind, text, _ = self.next
        if text in _BRACKETS:
            first, *others = self._bracketed()
            if others:
                raise InputError("a comma separates the arguments of a function, as in C(n, x)")
            return first
        if self.take("|"):
            with self._bars(True):
                inner = self.sum()
            self.expect("|")
            return call(FUNCTIONS["abs"], [inner])
        if kind not in ("number", "word") or text in KEYWORDS:
            raise self._unexpected("a number, a name or a bracket")
        self._advance()
        if kind == "number":
            return number(int(text) if text.isdigit() else float(text))
        if self.next.text == ".":
            raise InputError(f"attribute access is not allowed: {text}.")
        if text == "I" and self._is_call(0) and not self._words.declares(text):
            return Indicator(as_condition(self._primary()))
        if text in FUNCTIONS and self._names_function(text):
            return self._function(text)
        return self._words.meaning(text, is_called=self.next.text == "(")

    def _names_function(self, word: str) -> bool:
        """Whether a word such as beta, which may name a variable too, is a function here."""
        if self._words.declares(word):
            return self.next.text == "(" and self._count_arguments() == FUNCTIONS[word].arity
        may_be_variable = word in ("beta", "gamma", "zeta", "ζ", "B", "C")
        return self.next.text == "(" or not may_be_variable

    def _function(self, name: str) -> Expr:
        """A call of a function, whose brackets may be left out, as in `ln x` or `sin^2 x`."""
        function, exponent = FUNCTIONS[name], S.One
        if name == "sqrt" and self.next.text == "[":
            order = self._primary()
            return power(self._primary(), apply(operator.truediv, S.One, order))
        if self.take("^"):
            exponent = self._primary()
            if not (exponent.is_Integer and exponent > 0):
                raise InputError(f"this power of {name} is ambiguous: write it after the brackets")
        if name in ("frac", "binom") and self.next.text != "(":
            with self._nested():
                arguments = [self._primary(), self._primary()]
        elif self.next.text in _BRACKETS:
            arguments = self._bracketed()
        else:
            arguments = [self._factor()]
            self._refuse_loose_operand(f"{name} ab", f"{name}(ab) or {name}(a) b", self._is_prior)
        if function.arity is not None and len(arguments) != function.arity:
            expected = f"{function.arity} argument{'s' * (function.arity > 1)}"
            raise InputError(f"{name} takes {expected}, got {len(arguments)}")
        return power(call(function, arguments), exponent)

    def _bracketed(self) -> list[Expr]:
        """The formulas between a pair of brackets, which commas separate."""
        closing = _BRACKETS[self._advance().text]
        with self._bars(False):
            items = [self._cases()]
            while self.take(","):
                items.append(self._cases())
        self.expect(closing)
        return items

    def _refuse_loose_operand(self, pattern: str, remedy: str, or_bracket: bool) -> None:
        """Without brackets, it is unclear whether a name that touches an operand is part of it.

        With `or_bracket`, the same goes for a bracket that touches it, as in √θ(1 − θ).
        """
        is_closed = self._tokens[self._position - 1].text in _BRACKETS.values()
        may_belong = self.next.kind == "word" or (or_bracket and self.next.text == "(")
        if may_belong and not (self.next.spaced or is_closed):
            raise InputError(f"{pattern} is ambiguous: use brackets, as in {remedy}")

    def _is_call(self, ahead: int) -> bool:
        return self._tokens[self._position + ahead].text in _BRACKETS

    def _count_arguments(self) -> int:
        depth, count = 0, 1
        for token in self._tokens[self._position :]:
            depth += (token.text in _BRACKETS) - (token.text in _BRACKETS.values())
            count += depth == 1 and token.text == ","
            if not depth:
                break
        return count

    def _advance(self) -> Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _unexpected(self, wanted: str) -> InputError:
        found = "the end" if self.next.kind == "end" else repr(self.next.text)
        before = _as_typed(self._tokens[max(self._position - 6, 0) : self._position])
        place = f" after {before!r}" if before else ""
        return InputError(f"expected {wanted}{place}, found {found}")

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise InputError(f"it is nested more than {MAX_DEPTH} levels deep")
        yield
        self._depth -= 1

    @contextmanager
    def _bars(self, is_within: bool) -> Iterator[None]:
        """Set whether the next bar that follows a factor closes an absolute value."""
        outer, self._is_within_bars = self._is_within_bars, is_within
        yield
        self._is_within_bars = outer


def _check_side_by_side(left: list[Token], right: list[Token], is_divisor: bool) -> None:
    """Refuse two factors with no sign between them, where readers would not all agree.

    After a divisor, the next factor multiplies the whole fraction if it is clearly set apart:
    1/θ exp(−x/θ), or 1/(2θ)exp(−|x|/θ). In 1/2θ and 1/2 θ it is not.
    """

    def is_plain(factor: list[Token]) -> bool:
        rest = "".join(token.text for token in factor[1:])
        return factor[0].kind != "sign" and bool(re.fullmatch(r"(\^\(?\d+\)?)?", rest))

    a, b = _as_typed(left), _as_typed(right)
    if len(left) == 1 and left[0].kind == right[0].kind == "number":
        raise InputError(f"write * between the numbers {a} and {right[0].text}, or join them")
    if b.startswith("[") and b[1:-1].isdigit():
        raise InputError(f"indexing is not allowed: {a}{b}")
    if right[0].spaced:
        is_apart = not (is_plain(left) and is_plain(right))
    else:
        is_apart = left[-1].text in _BRACKETS.values() and right[0].text in ("e", "exp")
    if is_divisor and not is_apart:
        raise InputError(
            f"/{a} {b} is ambiguous: use brackets, as in /({a} {b}), or write /{a} * {b}"
        )


def _as_typed(some: list[Token]) -> str:
    return shorten("".join(" " * token.spaced + token.text for token in some).strip())
