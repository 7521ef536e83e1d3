"""Models and priors, written as in Python."""

import ast
import math
from collections.abc import Mapping
from operator import mul

from raiffa.errors import InputError, RaiffaError, unknown
from raiffa.text.syntax import ARITHMETIC, check_exponent, not_allowed, quote, reading, syntax_tree

# Room for a saved prior on a large covariance matrix, or for thousands of categories.
MAX_LENGTH = 1_000_000

NUMBERS = {"inf": math.inf, "nan": math.nan, "pi": math.pi}
CHANGES_OF_VARIABLE = ("exp", "log", "logit", "sqrt")


def read_model(text: str, names: Mapping[str, object]) -> object:
    """Build what `text` describes, calling nothing but `names` and changes of variable.

    The text may hold literals, lists, tuples, dicts, arithmetic, `inf`, `nan` and `pi`. A bare
    name gives the class itself.

    >>> read_model("{'z': 1 / complex(0, imag=2)}", {"complex": complex})
    {'z': -0.5j}
    """
    with reading(text, MAX_LENGTH):
        return _build(syntax_tree(text), {**names, **NUMBERS})


def _build(node: ast.expr, names: Mapping[str, object]) -> object:
    """The value of a syntax tree, which may use only the forms below and these `names`."""

    def build(child: ast.expr | None) -> object:
        if child is None:
            raise not_allowed(node)
        return _build(child, names)

    match node:
        case ast.Constant(int() | float() | str() | None as value):
            return value
        case ast.Name(name):
            if name not in names:
                raise InputError(unknown("name", name, names))
            return names[name]
        case ast.List(items):
            return [build(item) for item in items]
        case ast.Tuple(items):
            return tuple(build(item) for item in items)
        case ast.Dict(keys, values):
            return _apply(node, dict, zip(map(build, keys), map(build, values), strict=True))
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            signed = _operand(build(operand), node)
            return _apply(node, mul, -1, signed) if isinstance(sign, ast.USub) else signed
        case ast.BinOp(left, operation, right) if type(operation) in ARITHMETIC:
            return _arithmetic(node, _operand(build(left), node), _operand(build(right), node))
        case ast.Call(ast.Name() as function, arguments, keywords):
            named = {item.arg: build(item.value) for item in keywords if item.arg}
            if len(named) < len(keywords):
                raise InputError(f"name each argument once: {quote(node)}")
            return _apply(node, build(function), *map(build, arguments), **named)
        case ast.Call(ast.Attribute(owner, method), [], []) if method in CHANGES_OF_VARIABLE:
            transformed = _operand(build(owner), node)
            return _apply(node, lambda: getattr(transformed, method)())
        case ast.Call(ast.Attribute(ast.Name("rf" | "lk" as prefix), name)):
            raise InputError(f"write {name} without '{prefix}.'")
        case ast.Call(ast.Attribute() as attribute):
            raise not_allowed(attribute)
    raise not_allowed(node)


def _operand(value: object, node: ast.expr) -> object:
    """Arithmetic is for numbers and distributions: on a list it could fill the memory."""
    if isinstance(value, str | list | tuple | dict | type) or value is None:
        raise InputError(f"only numbers and distributions can be transformed: {quote(node)}")
    return value


def _arithmetic(node: ast.BinOp, *operands: object) -> object:
    # Floats overflow at once, where integers would grow without end.
    left, right = (_apply(node, float, v) if isinstance(v, int) else v for v in operands)
    if isinstance(node.op, ast.Pow) and isinstance(right, float):
        check_exponent(right)
    of_numbers = isinstance(left, float) and isinstance(right, float)
    power = of_numbers and isinstance(node.op, ast.Pow)
    return _apply(node, math.pow if power else ARITHMETIC[type(node.op)], left, right)


def _apply(node: ast.expr, function: object, /, *arguments: object, **named: object) -> object:
    """Call `function`, turning Python's complaints about its arguments into ours."""
    if not callable(function):
        raise InputError(f"{quote(node)}: {function!r} takes no arguments")
    try:
        return function(*arguments, **named)
    except RaiffaError:
        raise
    except (TypeError, ValueError, ArithmeticError, AttributeError, LookupError) as error:
        raise InputError(f"{quote(node)}: {str(error).replace('.__init__', '')}") from None
