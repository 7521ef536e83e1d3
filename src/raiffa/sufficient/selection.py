"""Which rows of a table count, what makes a unit of them, and how they are grouped."""

from collections.abc import Mapping
from typing import NamedTuple

from raiffa.errors import InputError


class Selection(NamedTuple):
    """The arguments `by`, `where` and `unit` that go with `data=`. All are plain text.

    Attributes:
        by: the name of each key, and the column or formula that gives it.
        where: the condition that a row must meet.
        unit: the columns or formulas that tell one independent unit from another.
    """

    by: Mapping[str, str] = {}
    where: str | None = None
    unit: tuple[str, ...] = ()

    @classmethod
    def of(cls, by: object = None, where: object = None, unit: object = None) -> "Selection":
        """The selection that these arguments of `fit` describe."""
        if not isinstance(where, str | None):
            raise InputError(f'where= takes a formula as text, such as "x > 0", not {where!r:.60}')
        if isinstance(by, Mapping):
            keys = dict(zip(key_names(list(by)), _texts(list(by.values())), strict=True))
        else:
            keys = {name: name for name in key_names(by)}
        return cls(keys, where, tuple(key_names(unit)))


def key_names(given: object) -> list[str]:
    """One name, or several that differ, as a list."""
    names = _texts(given)
    if len(set(names)) < len(names):
        raise InputError(f"a key is named twice in {names}")
    return names


def _texts(given: object) -> list[str]:
    items = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    texts = [item for item in items if isinstance(item, str)]
    if len(texts) < len(items):
        raise InputError("with data=, a key is the name of a column, or a formula")
    return texts
