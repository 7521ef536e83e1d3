"""Formulas of a table's columns, as syntax trees.

A formula is a Python expression in which any name may stand in backticks, and `^` is a power.
"""

import ast
import re

from raiffa.errors import InputError
from raiffa.text.syntax import syntax_tree

MAX_LENGTH = 20_000

_TOKENS = re.compile(
    r"""(?P<text> "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' )
      | `(?P<quoted> (?:[^`]|``)+ )`
      | (?P<word> (?<![\w.]) [^\W\d]\w* )
      | (?P<symbol> [\^\n\r] )""",
    re.VERBOSE,
)
_HINTS = {
    r"(?<![=!<>])=(?!=)": "== to compare",
    r"(?i)\bis (\(\) |not )?null\b": "missing(x) to test for a missing value",
    r"<>": "!= for <>",
    r"&&|\|\||!(?!=)|\b(AND|OR|NOT|IN)\b": "and, or, not and in, in lower case",
    r"\w +\w": "a name that has spaces in backticks",
}


def formula_tree(text: str) -> ast.expr:
    """The syntax tree of a formula. Each name in it is exactly as the user wrote it.

    >>> [node.id for node in ast.walk(formula_tree("`link clicks` / µs")) if hasattr(node, "id")]
    ['link clicks', 'µs']
    """
    names: dict[str, str] = {}

    def replace(token: re.Match[str]) -> str:
        name = token["quoted"].replace("``", "`") if token["quoted"] else token["word"]
        # Python would normalise a name that is not ASCII, and then it would match no column.
        if name is None or (token["word"] and name.isascii() and not name.startswith("_")):
            return {"^": "**", "\n": " ", "\r": " "}.get(token[0], token[0])
        placeholder = f"_{len(names)}"
        names[placeholder] = name
        return f" {placeholder} "

    bare = _TOKENS.sub(lambda token: token["word"] or "()", text)
    # Without its quotes, a date would pass for a subtraction.
    if date := re.search(r"(?<![\w.])[12]\d{3}-[01]\d-[0-3]\d(?![\w.])", bare):
        raise InputError(f"write a date in quotes, as in '{date[0]}'")
    try:
        tree = syntax_tree(_TOKENS.sub(replace, text))
    except InputError as error:
        bare = re.sub(r"\b(and|or|not|in|if|else)\b", "()", bare)
        for pattern, hint in _HINTS.items():
            if re.search(pattern, bare):
                raise InputError(f"{error}; write {hint}") from None
        raise
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return tree


def split_at_commas(text: str) -> list[str]:
    """The formulas in a list of them. A comma within brackets or quotes does not part two.

    >>> split_at_commas("site, fill(x, 0), tag == 'a,b'")
    ['site', 'fill(x, 0)', "tag == 'a,b'"]
    """
    bare = _TOKENS.sub(lambda token: "_" * len(token[0]), text)
    parts, start, depth = [], 0, 0
    for position, character in enumerate(bare):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth <= 0:
            parts.append(text[start:position].strip())
            start = position + 1
    return [*parts, text[start:].strip()]
