"""Typed mathematics as tokens. Unicode and LaTeX are respelled, and `θx` becomes two names."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from raiffa.errors import InputError
from raiffa.text.symbols import GREEK

_LONGEST_NAME = 40

_SIGNS = {"**": "^", "==": "=", "!=": "≠", "<=": "≤", ">=": "≥", "⩽": "≤", "⩾": "≥", "⋯": "..."}
_SIGNS |= dict.fromkeys("−–", "-") | dict.fromkeys("×·⋅∗", "*") | dict.fromkeys("÷⁄∕", "/")
_SIGNS |= {"√": "sqrt", "∞": "inf", "∈": "in", "∣": "|", "&": "and", "&&": "and", "for": "if"}
_COMMANDS = GREEK | {f"var{name}": GREEK[name] for name in ("theta", "phi", "epsilon", "rho")}
_COMMANDS |= {"cdot": "*", "times": "*", "div": "/", "infty": "∞", "lt": "<", "gt": ">"}
_COMMANDS |= {"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠", "propto": "∝"}
_COMMANDS |= {"lbrace": "{", "rbrace": "}", "{": "{", "}": "}", "\\": ";", "ell": "l"}
_COMMANDS |= dict.fromkeys(["dots", "ldots", "cdots"], "...")
_COMMANDS |= dict.fromkeys(["mid", "vert", "lvert", "rvert"], "|")
_COMMANDS |= dict.fromkeys(["left", "right", "displaystyle", "!"], "")
_COMMANDS |= {size + side: "" for size in ("big", "Big", "bigg", "Bigg") for side in ("", *"lr")}
_COMMANDS |= dict.fromkeys(["quad", "qquad", ",", ";", ":", " "], " ")

# Each pattern is replaced in turn, before the commands are.
_LATEX = {
    r"\$|^\s*\\[\[(]|\\[\])]\s*$": "",
    r"\\(?:text|operatorname|math(?:rm|it|bf|bbm?|ds))\s*\{([^{}]*)\}": r" \1 ",
    r"\s*_\{\s*(\w+)\s*\}": r"_\1",
    r"\\[dt]?(frac|binom)\s*(\d)\s*(\d)": r"\\\1{\2}{\3}",
    r"\\[dt](frac|binom)": r"\\\1",
}
_CASES = re.compile(r"\\begin\{cases\}((?:(?!\\begin).)*?)(?:\\\\\s*)?\\end\{cases\}", re.DOTALL)
# 1 or I with a subscript in brackets, and any argument.
_INDICATOR = re.compile(
    r"(?:(?<![\d.])1|I)\s*_\s*(?P<subscript>\{(?:[^{}]|\{[^{}]*\})*\}|[(\[][^()\[\]]*[)\]])"
    r"(?:\s*\((?P<argument>\w+)\))?"
)
# What Python makes of \alpha, \beta, \frac, \theta and the like, in a string that is not raw.
_ESCAPED = re.compile("[\a\b\f\v]|\t(heta|imes|ext)|\r(ight|ho)")
_MIXED_NUMBER = re.compile("[0-9][¼-¾⅐-⅞]")
_LEFT_SIDE = re.compile(r"^\s*\w+\s*\((?P<arguments>(?:[^()]|\([^()]*\))*)\)\s*(=(?!=)|∝)")
_TOKEN = re.compile(
    r"(?P<space>\s*)(?:"
    r"(?P<number>(?:[0-9]+(?:_[0-9]+)*(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r"|(?P<word>[^\W\d]\w*)"
    r"|(?P<sign>\.\.\.?|\*\*|&&|[=<>!]=|\S))"
)


class Token(NamedTuple):
    """A number, a word or a sign. It is `spaced` if white space comes before it."""

    kind: Literal["number", "word", "sign", "end"]
    text: str
    spaced: bool


def tokens(text: str, split: Callable[[str], list[str]]) -> Iterator[Token]:
    """The tokens of `text`, and one for its end. `split` gives the names that make up a word.

    A leading `f(x | θ) =` is passed over.
    """
    plain_text = _LEFT_SIDE.sub("", respelled(text)).rstrip()
    for found in _TOKEN.finditer(plain_text):
        spaced, typed = bool(found["space"]), found[0].lstrip()
        if found["number"]:
            yield Token("number", typed, spaced)
        elif (plain := _SIGNS.get(typed, typed)) != typed or found["sign"]:
            kind: Literal["word", "sign"] = "word" if plain.isalpha() else "sign"
            yield Token(kind, "..." if plain == ".." else plain, spaced)
        else:
            names = split(typed)
            # θ2^θ is a product, but x2 is more likely a slip for x².
            if names[-1].isdigit() and not plain_text.startswith(("^", "**"), found.end()):
                names = [typed]
            for position, name in enumerate(names):
                yield Token("number" if name.isdigit() else "word", name, spaced and not position)
    yield Token("end", "", True)


def left_side(text: str) -> list[str]:
    """What a formula that starts as `p(μ, σ | a) ∝` says that it is the density of.

    >>> left_side("p(μ, log σ | a) ∝ 1"), left_side("1/σ")
    (['μ', 'log σ'], [])
    """
    found = _LEFT_SIDE.match(respelled(text))
    subjects = re.split("[|∣;]", found["arguments"])[0] if found else ""
    return [subject.strip() for subject in subjects.split(",") if subject.strip()]


def respelled(text: str) -> str:
    r"""`text` without LaTeX's commands for letters and signs, and with nothing raised or lowered.

    >>> respelled(r"\theta_{0} \cdot x⁻²")
    'θ_0 * x^(−2)'
    """
    if _ESCAPED.search(text):
        raise InputError('Python has taken a backslash as an escape: write LaTeX as r"..."')
    if mixed := _MIXED_NUMBER.search(text):
        raise InputError(f"{mixed[0]} may be a sum or a product: write + or * before the fraction")
    for pattern, replacement in _LATEX.items():
        text = re.sub(pattern, replacement, text)
    while _CASES.search(text):
        text = _CASES.sub(_cases, text)
    text = re.sub(r"\\([A-Za-z]+|.)", lambda m: _COMMANDS.get(m[1], f" {m[1]} "), text)
    wrappers = {"<super>": "^({})", "<sub>": "_{}", "<fraction>": "({})"}
    runs = groupby(text, key=lambda c: unicodedata.decomposition(c).partition(" ")[0])
    text = "".join(wrappers.get(kind, "{}").format("".join(run)) for kind, run in runs)
    return _INDICATOR.sub(_indicator, unicodedata.normalize("NFKC", text))


def _indicator(found: re.Match[str]) -> str:
    """`1_{x > 0}` as `I(x > 0)`, and `1_{(0, θ)}(x)` as `I(x in (0, θ))`."""
    subscript, argument = found["subscript"], found["argument"]
    if re.search(r"[<>≤≥⩽⩾=≠∈]|\bin\b", subscript):
        return f" I({subscript})"
    if argument is None:
        raise InputError("an indicator needs a condition, as in I(0 < x < 1)")
    inner = subscript[1:-1].strip()
    is_wrapped = subscript[0] == "{" and inner.startswith(("(", "[", "{"))
    return f" I({argument} in {inner if is_wrapped else subscript})"


def _cases(environment: re.Match[str]) -> str:
    """LaTeX's rows of `value & condition`, as `value if condition; ...`."""
    rows = re.sub(r"(?<=\\\\)\[[\w.]+\]", " ", environment[1])
    rows = re.sub(r",?\s*&\s*(?=otherwise|else)\w+", " otherwise ", rows)
    return "(" + re.sub(r",?\s*&\s*(if\b|for\b)?", " if ", rows) + ")"


def fewest_names(word: str, is_name: Callable[[str], bool]) -> list[str] | None:
    """The fewest names that spell `word`, or None if none do. A tie is refused.

    >>> fewest_names("θexp", {"θ", "e", "x", "p", "exp"}.__contains__)
    ['θ', 'exp']
    """
    # For each length of prefix, up to two of its shortest spellings.
    best: list[list[list[str]]] = [[[]]]
    for end in range(1, len(word) + 1):
        starts = range(max(end - _LONGEST_NAME, 0), end)
        ways = [[*way, word[i:end]] for i in starts for way in best[i] if is_name(word[i:end])]
        fewest = min(map(len, ways), default=0)
        best.append([way for way in ways if len(way) == fewest][:2])
    if len(best[-1]) > 1:
        first, second = ("*".join(way) for way in best[-1])
        raise InputError(f"{word} is ambiguous: write {first} or {second}")
    return best[-1][0] if best[-1] else None
