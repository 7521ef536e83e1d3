"""Named categories, and what the distributions over them share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core.base import Generator, Joint
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.domains import NONNEGATIVE, Domain, Numbers, require
from raiffa.distributions.joint.gram import as_lists
from raiffa.errors import InputError, unknown
from raiffa.numerics.elementwise import quiet

Label = str | float


class Labels:
    """Distinct categories, in order. A label finds its category by its text: 5, 5.0 or "5"."""

    __slots__ = ("items", "positions")

    def __init__(self, labels: Iterable[object]) -> None:
        self.items = tuple(map(self.plain, labels))
        self.positions = {str(item): position for position, item in enumerate(self.items)}
        if len(self.positions) < len(self.items):
            twice = next(x for i, x in enumerate(self.items) if self.positions[str(x)] != i)
            raise InputError(f"the category {twice!r} is named twice")

    @staticmethod
    def plain(label: object) -> Label:
        """A label as a number, if it is one, and otherwise as text."""
        label = label.item() if isinstance(label, np.number | np.bool_) else label
        if isinstance(label, float) and label.is_integer():
            return int(label)
        return label if isinstance(label, int | float) else str(label)

    def find(self, label: object) -> int | None:
        """The position of a label's category, if it has one."""
        text = str(self.plain(label))
        if text not in self.positions and text.lower() in ("true", "false"):
            # A text file spells a truth value in its own way.
            text = next((t for t in self.positions if t.lower() == text.lower()), text)
        elif text not in self.positions and text.endswith(".0"):
            text = text[:-2]
        return self.positions.get(text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Labels) and self.items == other.items

    def __hash__(self) -> int:
        return hash(self.items)

    def __repr__(self) -> str:
        return repr(list(self.items))


class OverCategories(Joint):
    """A distribution whose last field has a number for each category, along its last axis."""

    __slots__ = ()

    @property
    def size(self) -> int:
        """The number of categories."""
        return np.asarray(self._parts[-1]).shape[-1]

    def _arguments(self) -> Iterable[tuple[str, object]]:
        parts = zip(self.params.items(), self._field_axes, strict=True)
        return ((name, as_lists(part, axes)) for (name, part), axes in parts)


class Categorical(OverCategories):
    """One of the `categories`, each with its probability.

    >>> Categorical(["bus", "car"], probabilities=[0.25, 0.75]).pmf("car")
    0.75
    """

    __slots__ = ()
    _categories = Field[Labels]()
    _probabilities = Field[Array](axes=1)

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Labels, Array]: ...

    def __init__(self, categories: Iterable[object], *, probabilities: Numbers) -> None:
        labels = Labels(categories)
        probabilities = read_per_category(NONNEGATIVE, "probabilities", probabilities)
        if len(labels.items) != probabilities.shape[-1]:
            raise InputError(f"each of the {len(labels.items)} categories needs one probability")
        total = probabilities.sum(axis=-1)
        require(abs(total - 1) < 1e-9, "the sum of the probabilities", total, "1")
        super().__init__(labels, probabilities)

    def pmf(self, x: object) -> Floats:
        """The probability of a label, or of each in an array that broadcasts with the batch."""
        given = np.asarray(x, dtype=object)
        positions = [self._categories.find(label) for label in given.flat]
        if None in positions:
            unmatched = given.flat[positions.index(None)]
            raise InputError(unknown("category", unmatched, self._categories.items))
        shape = self._shape_with("x", given)
        at = np.broadcast_to(np.array(positions, dtype=int).reshape(given.shape), shape)[..., None]
        probabilities = np.broadcast_to(self._probabilities, (*shape, self.size))
        return self._result(np.take_along_axis(probabilities, at, -1)[..., 0])

    @quiet
    def logpmf(self, x: object) -> Floats:
        """The log of `pmf`."""
        return self._result(np.log(self.pmf(x)))

    def mode(self) -> Label | Array:
        """The most probable label."""
        return self._labels_at(self._probabilities.argmax(axis=-1))

    def _labels_at(self, positions: Array) -> Label | Array:
        """The labels of the categories at these positions."""
        return np.array(self._categories.items, dtype=object)[positions]

    def _sample(self, shape: Shape, rng: Generator) -> Label | Array:
        cumulative = self._probabilities.cumsum(axis=-1)[..., :-1]
        return self._labels_at((rng.random((*shape, 1)) >= cumulative).sum(axis=-1))


def read_per_category(domain: Domain, name: str, value: object) -> Array:
    """A user's number for each category, checked."""
    vector = np.asarray(domain(name, value))
    if not vector.ndim or vector.shape[-1] < 2:
        raise InputError(f"{name} must list a number for each of two or more categories")
    return vector
