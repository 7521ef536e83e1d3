"""What the words of typed mathematics mean: functions, constants and the user's own names."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeAlias

import sympy
from sympy import Expr

from raiffa.errors import InputError
from raiffa.text.symbols import GREEK, canonical, symbol, variables_of
from raiffa.text.tokens import fewest_names

Names: TypeAlias = Mapping[str, Expr]


class Function(NamedTuple):
    """A function of `arity` arguments (None for any number), none of them above `largest`.

    If it `grows` exponentially, its first argument is limited as an exponent is.
    """

    apply: Callable[..., Expr]
    arity: int | None = 1
    largest: float = 1e15
    grows: bool = False


_SPELLINGS = {
    "exp Exp": Function(sympy.exp, grows=True),
    "log ln": Function(sympy.log, largest=1e308),
    "log2 log_2": Function(lambda z: sympy.log(z) / sympy.log(2), largest=1e308),
    "log10 log_10": Function(lambda z: sympy.log(z) / sympy.log(10), largest=1e308),
    "sqrt": Function(sympy.sqrt, largest=1e308),
    "abs Abs": Function(sympy.Abs, largest=1e308),
    "min Min": Function(sympy.Min, None, 1e308),
    "max Max": Function(sympy.Max, None, 1e308),
    "frac": Function(operator.truediv, 2, 1e308),
    "factorial": Function(sympy.factorial),
    "binomial binom choose comb C": Function(sympy.binomial, 2),
    "gamma Gamma Γ": Function(sympy.gamma),
    "loggamma lgamma": Function(lambda z: sympy.log(sympy.gamma(z))),
    "beta Beta B": Function(sympy.beta, 2),
    "zeta ζ": Function(sympy.zeta, grows=True),
    "erf": Function(sympy.erf),
    "erfc": Function(sympy.erfc),
    "Phi Φ": Function(lambda z: sympy.erfc(-z / sympy.sqrt(2), evaluate=False) / 2),
    "expit": Function(lambda z: 1 / (1 + sympy.exp(-z)), grows=True),
    "besseli": Function(sympy.besseli, 2, grows=True),
    "I0 I_0": Function(lambda z: sympy.besseli(0, z), grows=True),
    "I1 I_1": Function(lambda z: sympy.besseli(1, z), grows=True),
    "sin": Function(sympy.sin),
    "cos": Function(sympy.cos),
    "tan": Function(sympy.tan),
    "atan arctan": Function(sympy.atan),
    "sinh": Function(sympy.sinh, grows=True),
    "cosh": Function(sympy.cosh, grows=True),
    "tanh": Function(sympy.tanh),
    "sech": Function(lambda z: 1 / sympy.cosh(z), grows=True),
}
FUNCTIONS = {name: function for names, function in _SPELLINGS.items() for name in names.split()}
KEYWORDS = ("if", "else", "otherwise", "and", "or", "not", "in")
_CONSTANTS = {"π": sympy.pi, "e": sympy.E, "E": sympy.E, "inf": sympy.oo, "oo": sympy.oo}


class Vocabulary:
    """The `names` that a formula may use. With `allow_new`, any other word is a new symbol."""

    def __init__(self, names: Names, allow_new: bool) -> None:
        self.names, self.allow_new = dict(names), allow_new
        self._by_spelling = {canonical(name): value for name, value in names.items()}

    def declares(self, word: str) -> bool:
        return canonical(word) in self._by_spelling

    def varies(self, expr: Expr) -> bool:
        """Whether a formula has any of the variables that the names stand for."""
        return any(variables_of(expr) & variables_of(named) for named in self.names.values())

    def split(self, word: str) -> list[str]:
        """The names that `word` is a product of, or just `word` if it is not one."""
        if self._is_known(word) or word in (*KEYWORDS, *GREEK) or _respelling(word, ["exp"]):
            return [word]
        if found := fewest_names(word, self._is_known):
            return found
        if not self.allow_new and (
            found := fewest_names(word, lambda w: self._is_known(w) or _is_whole_number(w))
        ):
            return found
        # In bθ and in bt, the letter beside the parameter is a name of its own. In `rate`, none is.
        has_letter = len(word) == 2 and word.isalpha() and any(map(self.declares, word))
        if has_letter or set(word) & set(GREEK.values()):
            return fewest_names(word, lambda w: self._is_known(w) or _is_letter(w)) or [word]
        return [word]

    def meaning(self, word: str, is_called: bool) -> Expr:
        """What a word stands for, where it is not the name of a function."""
        if word in self.names:
            return self.names[word]
        if (spelling := canonical(word)) in (known := _CONSTANTS | self._by_spelling):
            return known[spelling]
        is_function = is_called and not _is_letter(spelling)
        if self.allow_new and not is_function:
            return self._by_spelling.setdefault(spelling, symbol(word))
        kind = "function" if is_function else "name"
        if meant := _respelling(word, [*self.names, *(FUNCTIONS if word[1:] else ())]):
            raise InputError(f"unknown {kind} {word!r}; did you mean {meant!r}?")
        choices = [names.split()[0] for names in _SPELLINGS] if is_function else list(self.names)
        listing = f"the {kind}s are {', '.join(choices)}" if choices else "only numbers may be used"
        raise InputError(f"unknown {kind} {word!r}; here {listing}")

    def _is_known(self, word: str) -> bool:
        is_constant = canonical(word) in _CONSTANTS
        return not word.startswith("_") and (
            self.declares(word) or is_constant or word in FUNCTIONS
        )


def _is_whole_number(word: str) -> bool:
    return word.isascii() and word.isdigit()


def _is_letter(word: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d_](_?\d+|_\w)?", word))


def _respelling(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is plainly a slip for: by case, by order or by one lost letter.

    Mere likeness is not enough, since acos is not cos, and digamma is not gamma.
    """

    def is_slip(choice: str) -> bool:
        typed, meant = word.casefold(), choice.casefold()
        is_reordered = len(meant) > 2 and sorted(typed) == sorted(meant)
        shortened = (meant[:i] + meant[i + 1 :] for i in range(1, len(meant)))
        return typed == meant or is_reordered or (len(meant) > 3 and typed in shortened)

    return next(filter(is_slip, choices), None)
