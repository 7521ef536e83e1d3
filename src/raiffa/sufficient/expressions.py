"""The value of a term in each row of a table, as a tree that every engine can translate."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import NoReturn, TypeAlias, TypeVar

from raiffa._typing import Array

Result = TypeVar("Result")

_PASS_ON_NULL = (
    *("add", "subtract", "multiply", "divide", "negate", "abs", "floor", "sqrt"),
    *("exp", "log", "log1p", "cos", "sin", "log_gamma", "log_choose"),
)


def _binary(operation: str, *, swap: bool = False) -> Callable[[Expression, Operand], Expression]:
    def apply(self: Expression, other: Operand) -> Expression:
        return Expression(operation, other, self) if swap else Expression(operation, self, other)

    return apply


class Expression:
    """An operation, and the constants or other expressions that it applies to.

    docs/engines.md lists the operations. `size` counts the nodes of the tree, written out in full.
    """

    __slots__ = ("operands", "operation", "size")
    __array_ufunc__ = None

    def __init__(self, operation: str, *operands: Operand) -> None:
        self.operation, self.operands = operation, operands
        self.size: int = 1 + sum(each.size for each in operands if isinstance(each, Expression))

    __add__, __radd__ = _binary("add"), _binary("add", swap=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", swap=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", swap=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", swap=True)
    __pow__, __rpow__ = _binary("power"), _binary("power", swap=True)
    __and__ = __rand__ = _binary("and")
    __or__ = __ror__ = _binary("or")
    __eq__, __ne__ = _binary("equal"), _binary("unequal")  # type: ignore[assignment]
    __lt__, __gt__ = _binary("less"), _binary("less", swap=True)
    __le__, __ge__ = _binary("at_most"), _binary("at_most", swap=True)

    def __neg__(self) -> Expression:
        return Expression("negate", self)

    def __invert__(self) -> Expression:
        return Expression("not", self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a condition on rows has no single truth value: use &, | or where")

    def is_null(self) -> Expression:
        return Expression("is_null", self)

    def only_if(self, condition: Expression) -> Expression:
        """This value where `condition` holds, and null elsewhere."""
        return Expression("where", condition, self, None)

    def otherwise(self, default: Operand) -> Expression:
        """This value, with `default` in place of null."""
        return Expression("coalesce", self, default)


class Reference(Expression):
    """A column of the table, by a plain name of our own choosing.

    It `is_whole` if its doubles are known to be whole numbers, as they were stored as integers.
    """

    __slots__ = ("is_whole", "name")

    def __init__(self, name: str, is_whole: bool = False) -> None:
        super().__init__("column")
        self.name, self.is_whole = name, is_whole


Term: TypeAlias = float | Array | Expression
Condition: TypeAlias = bool | Array | Expression
# None is SQL's null.
Operand: TypeAlias = Term | str | None


def transform(
    terms: Mapping[str, Operand],
    leaf: Callable[[Operand], Result],
    branch: Callable[[Expression, list[Result]], Result],
) -> dict[str, Result]:
    """Rebuild each term from its columns and constants upward, visiting a shared node once."""
    done: dict[int, Result] = {}

    def visit(term: Operand) -> Result:
        if not isinstance(term, Expression) or isinstance(term, Reference):
            return leaf(term)
        if id(term) not in done:
            done[id(term)] = branch(term, [visit(operand) for operand in term.operands])
        return done[id(term)]

    return {name: visit(term) for name, term in terms.items()}


def condition_of(term: Term) -> Operand:
    """The condition of a term that is 1 where that holds, and 0 elsewhere. Otherwise None."""
    match term:
        case Expression(operation="where", operands=(condition, float(1.0), float(0.0))):
            return condition
    return None


def is_whole(term: Operand) -> bool:
    """Whether the term is a whole number in every row that has it, whatever the rows hold."""

    def leaf(term: Operand) -> bool:
        if isinstance(term, Reference):
            return term.is_whole
        return isinstance(term, int | float) and term % 1 == 0

    def branch(node: Expression, operands: list[bool]) -> bool:
        return node.operation in ("add", "subtract") and all(operands)

    return transform({"": term}, leaf, branch)[""]


def is_null_without(columns: Collection[str], term: Operand) -> bool:
    """Whether the term is sure to be null in a row where all these columns are."""

    def leaf(term: Operand) -> bool:
        return term is None or (isinstance(term, Reference) and term.name in columns)

    def branch(node: Expression, operands: list[bool]) -> bool:
        if node.operation == "where":
            return all(operands[1:])
        return node.operation in _PASS_ON_NULL and any(operands)

    return transform({"": term}, leaf, branch)[""]


def in_stages(terms: Mapping[str, Operand]) -> tuple[list[dict[str, Operand]], dict[str, Operand]]:
    """Eliminate common subexpressions: the columns to add in turn, and the terms that use them."""
    uses = Counter(map(id, terms.values()))
    transform(terms, lambda _: None, lambda node, _: uses.update(map(id, node.operands)))
    stages: dict[int, dict[str, Operand]] = {}

    def share(node: Expression, operands: list[tuple[Operand, int]]) -> tuple[Operand, int]:
        """The node, and how many stages must come before it."""
        rebuilt = Expression(node.operation, *(operand for operand, _ in operands))
        depth = max(depth for _, depth in operands)
        if uses[id(node)] < 2:
            return rebuilt, depth
        stage = stages.setdefault(depth, {})
        name = f"shared{depth}_{len(stage)}"
        stage[name] = rebuilt
        return Reference(name), depth + 1

    last = transform(terms, lambda term: (term, 0), share)
    return [stages[depth] for depth in sorted(stages)], {n: term for n, (term, _) in last.items()}
