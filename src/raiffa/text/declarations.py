"""Names with their values or sets, as people state them: `μ=22`, `0 < θ < 1`."""

import re
from collections.abc import Iterable

from raiffa.errors import InputError
from raiffa.text.formulas import split_at_commas
from raiffa.text.mathematics import MAX_LENGTH, read_formula
from raiffa.text.sets import subject_of
from raiffa.text.symbols import NAME, value_of
from raiffa.text.syntax import shorten
from raiffa.text.tokens import respelled

# A word that shows a density to be given in cases.
_CASE = re.compile(r"\b(if|for|else|otherwise|cases)\b")

_RELATION = r"(?:[<>≤≥∈]|\\(?:in|[gl](?:t|eq?))\b)"


def declarations(texts: Iterable[str], flag: str, taken: Iterable[str] = ()) -> dict[str, str]:
    """The name that each text declares, and its value or set. `taken` are names declared before.

    >>> declarations(["a=(0, 1)", "a < b"], "--learn")
    {'a': '(0, 1)', 'b': 'a < b'}
    """
    declared: dict[str, str] = {}
    for text in texts:
        name, _, body = (part.strip() for part in text.partition("="))
        if not body or re.search("[<>≤≥∈]", name):
            name, body = subject_of(text, (*taken, *declared)) or "", text
        elif "," in body and not body.startswith(("(", "[", "{")):
            body = text  # A bare list, as in N = 1, 2, 3, is a set only after its name.
        if not name:
            raise InputError(
                f'{flag} takes a new name with its value or range, such as "θ > 0" or '
                f'"theta=(0, 1)", not {shorten(text)!r}'
            )
        if name in declared:
            raise InputError(f"{flag} takes each name once, but {name} is there twice")
        declared[name] = body
    return declared


def trailing_ranges(text: str) -> tuple[str, dict[str, str]]:
    """A formula, and the range of each name that is stated after it, with commas between.

    >>> trailing_ranges("(1-p)^x p, x = 0, 1, ..., 0 < p < 1")
    ('(1-p)^x p', {'x': 'x = 0, 1, ...', 'p': '0 < p < 1'})
    """
    if len(text) > MAX_LENGTH:
        return text, {}
    first, *clauses = _clauses(text)
    formula, ranges = [first], dict[str, list[str]]()
    current = formula
    for clause in clauses:
        if not _CASE.search(clause) and (name := subject_of(clause)):
            current = ranges.setdefault(name, [])
        current.append(clause)
    return ", ".join(formula), {name: ", ".join(parts) for name, parts in ranges.items()}


def implied_range(support: str, declared: Iterable[str]) -> dict[str, str]:
    """The range of the one name in a chain of inequalities about x, unless it is `declared`.

    >>> implied_range("0 < θ ≤ x < ∞", []), implied_range("x > a", [])
    ({'θ': '0 < θ < ∞'}, {})
    """
    chain, is_between = re.subn(r"(<=?|≤)\s*x\s*(<=?|≤)", "<", respelled(support))
    names = [word for word in NAME.findall(chain) if word not in ("inf", "oo")]
    name = subject_of(chain, declared) if is_between and len(names) == 1 else None
    return {name: chain} if name else {}


def _clauses(text: str) -> list[str]:
    """The parts of a sentence such as `2x/θ² for 0 < x < θ, where θ > 0, and 0 otherwise.`

    >>> _clauses("f for x > 0, where a, b > 0.")
    ['f', 'x > 0', 'a > 0', 'b > 0']
    """
    text = re.sub(r"\\text\{([^{}]*)\}", r" \1 ", text)
    text = re.sub(r"(?<!\\)\\([,;: ]|q?quad)|(?<!\.)\.\s*$", " ", text)
    plain = re.sub(r"[,;]?\s*(and\s+)?\b0,?\s+(otherwise|elsewhere)\s*$", "", text)
    plain = re.sub(r",?\s*\bfor\b", ",", plain, count=1)
    if not _CASE.search(plain):
        text = re.sub(r"[,;]?\s*\bwhere\b|;", ",", plain)
    first, *others = split_at_commas(text)
    clauses = [first]
    for clause in others:
        clauses += [clause] if _CASE.search(clause) else re.split(r"\s+and\s+", clause)
    # In `a, b > 0`, a name shares the range of the next one. After dots, it ends a list.
    for i in range(len(clauses) - 2, 0, -1):
        relation = re.fullmatch(rf"{NAME.pattern}\s*(?P<range>{_RELATION}.*)", clauses[i + 1])
        if relation and NAME.fullmatch(clauses[i]) and ".." not in respelled(clauses[i - 1]):
            clauses[i] += " " + relation["range"]
    return clauses


def number_or_set(text: str) -> float | str:
    """The value of a constant such as `1/2` or `2π`, or else the text of its set."""
    if re.search(r"[,<>≤≥⩽⩾∈]|\.\.|\bin\b|^\s*([RZN]|real|positive)", respelled(text)):
        return text
    return value_of(read_formula(text, {})) or 0.0
