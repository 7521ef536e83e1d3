"""What the distributions of vectors and matrices share: reading arguments, and showing them."""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions.core.base import Joint
from raiffa.distributions.core.batched import batch_shape_of
from raiffa.distributions.core.domains import REAL, as_floats, broadcast_shape
from raiffa.distributions.joint.gram import Gram, as_lists
from raiffa.errors import InputError, unknown


class Multivariate(Joint):
    """A joint distribution whose parameters include one `Gram`, and perhaps a vector."""

    __slots__ = ()

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return next(part.size for part in self._parts if isinstance(part, Gram))

    @property
    def params(self) -> Mapping[str, Floats]:
        parts = self.broadcast_to(self.batch_shape)._parts
        values = (np.asarray(part.matrix if isinstance(part, Gram) else part) for part in parts)
        return MappingProxyType(
            {
                name: value if value.ndim else self._result(value)
                for name, value in zip(self._names, values, strict=False)
            }
        )

    def _set(self, *parts: object) -> None:
        """Hold parts that have been checked one by one, if their batches broadcast."""
        shapes = list(map(batch_shape_of, parts, self._field_axes))[: len(self._names)]
        broadcast_shape(f"the batches of {' and '.join(self._names)}", *shapes)
        self._set_parts(parts)

    def _arguments(self) -> Iterable[tuple[str, object]]:
        for name, part, axes in zip(self._names, self._parts, self._field_axes, strict=False):
            yield name, part.as_argument() if isinstance(part, Gram) else as_lists(part, axes)

    def _point(self, name: str, value: object, axes: int = 1) -> Array:
        """The argument of a density: vectors or matrices that broadcast against the batch."""
        point = as_floats(name, value)
        if point.shape[max(point.ndim - axes, 0) :] != (own := (self.size,) * axes):
            raise InputError(f"the shape of {name} must end in {own}, but is {point.shape}")
        broadcast_shape(f"{name} and the batch", point.shape[:-axes], self.batch_shape)
        return point

    def _positions(self, key: object) -> int | list[int]:
        """A marginal's key as the position of a coordinate, or as a list of distinct ones."""
        given = np.array(key, dtype=object)
        if given.ndim < 2 and all(
            isinstance(i, int | np.integer) and -self.size <= i < self.size for i in given.flat
        ):
            positions = given.astype(int) % self.size
            if 0 < np.unique(positions).size == positions.size:
                return positions.tolist()
        raise InputError(
            f"unknown marginal {key!r}; give a position from 0 to {self.size - 1}, "
            "or a list of distinct ones"
        )

    def _subset(self, key: object, names: Sequence[str]) -> list[int]:
        """A list of positions, given a marginal's key that is not among `names`."""
        if isinstance(key, str) or not np.iterable(key):
            raise InputError(unknown("marginal", key, names))
        return np.ravel(self._positions(key)).tolist()


def read_vector(name: str, value: object) -> Array:
    """A user's vector, checked."""
    vector = np.asarray(REAL(name, value))
    if not vector.ndim or not vector.shape[-1]:
        raise InputError(f"{name} must be a vector, with a number for each coordinate")
    return vector
