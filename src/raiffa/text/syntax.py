"""From text to a syntax tree of bounded size."""

import ast
import operator
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from raiffa.errors import InputError

MAX_DEPTH = 40
MAX_EXPONENT = 10_000

ARITHMETIC: dict[type[ast.operator], Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


@contextmanager
def reading(text: object, max_length: int) -> Iterator[None]:
    """Refuse text that is too long, and quote it in any complaint made while it is read."""
    if not isinstance(text, str):
        raise InputError(f"expected text, got {shorten(repr(text))}")
    try:
        if len(text) > max_length:
            raise InputError(f"it is longer than {max_length:,} characters")
        yield
    except InputError as error:
        raise InputError(f"cannot read {shorten(text)!r}: {error}") from None


def syntax_tree(text: str) -> ast.expr:
    """The tree of one Python expression, at most `MAX_DEPTH` levels deep."""
    too_deep = InputError(f"it is nested more than {MAX_DEPTH} levels deep")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.strip(), mode="eval").body
    except (RecursionError, MemoryError):
        raise too_deep from None
    except (SyntaxError, ValueError) as error:
        raise InputError(getattr(error, "msg", None) or str(error)) from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    return tree


def check_exponent(exponent: float) -> None:
    if not abs(exponent) <= MAX_EXPONENT:
        raise InputError(f"an exponent may be at most {MAX_EXPONENT:,} in size, got {exponent:g}")


def not_allowed(node: ast.AST) -> InputError:
    """The complaint about a piece of syntax that has no meaning here."""
    kinds = {ast.Attribute: "attribute access", ast.Subscript: "indexing"}
    return InputError(f"{kinds.get(type(node), 'this')} is not allowed: {quote(node)}")


def quote(node: ast.AST) -> str:
    try:
        return shorten(ast.unparse(node))
    except ValueError:  # an integer too long to print, or a format string that cannot be
        return "..."


def shorten(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."
