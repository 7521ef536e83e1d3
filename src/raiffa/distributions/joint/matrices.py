"""What the distributions of vectors and matrices are made of."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Joint
from raiffa.distributions.core.batched import Batched
from raiffa.distributions.core.domains import REAL, as_floats, broadcast_shape
from raiffa.errors import InputError, unknown
from raiffa.numerics import linalg
from raiffa.numerics.elementwise import quiet


class Gram(Batched):
    """A positive semidefinite matrix, with its Cholesky root.

    The root can hold what the matrix has rounded away, such as the spread of values that lie far
    from zero, so formulas read the root. Such a matrix is written `{"root": [[...], ...]}`.
    """

    __slots__ = ()

    @classmethod
    def of(cls, matrix: Array) -> Self:
        return cls(matrix, linalg.cholesky(matrix))

    @classmethod
    def of_rows(cls, rows: Array) -> Self:
        """R'R, for a matrix of rows R."""
        return cls(linalg.gram(rows.mT), linalg.triangular(rows))

    @classmethod
    @quiet
    def read(cls, name: str, value: Any, size: int | None = None) -> Self:
        """A user's matrix, checked."""
        if isinstance(value, Mapping) and value.keys() == {"root"}:
            root = _square(name, value["root"], size)
            if np.triu(root, 1).any() or (linalg.diagonal(root) < 0).any():
                raise InputError(f"the root of {name} must be a Cholesky factor, lower triangular")
            return cls(linalg.gram(root), root)
        matrix = _square(name, value, size)
        scale = linalg.outer(np.sqrt(abs(linalg.diagonal(matrix))))
        if (abs(matrix - matrix.mT) > 1e-8 * scale).any():
            raise InputError(f"{name} must be a symmetric matrix")
        self = cls.of(matrix / 2 + matrix.mT / 2)
        if not (abs(linalg.gram(self.root) - matrix) <= 1e-6 * scale).all():
            raise InputError(f"{name} must be positive definite, but has a negative eigenvalue")
        return self

    @property
    def matrix(self) -> Array:
        return self._values[0]  # type: ignore[no-any-return]

    @property
    def root(self) -> Array:
        return self._values[1]  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        return int(self.root.shape[-1])

    @property
    def is_definite(self) -> Flags:
        pivots = linalg.diagonal(self.root)
        return ((pivots > 0) & (pivots < np.inf)).all(axis=-1)

    def definite(self, name: str) -> Self:
        """This matrix, unless it is singular."""
        if not self.is_definite.all():
            raise InputError(f"{name} must be positive definite, but is singular")
        return self

    @quiet
    def times(self, factor: Floats) -> Self:
        factor = np.asarray(factor)[..., None, None]
        return self._of(self.matrix * factor, self.root * np.sqrt(factor))

    def plus(self, rows: Array) -> Self:
        """This matrix plus R'R, for a matrix of rows R."""
        root = linalg.triangular(linalg.stacked(self.root.mT, rows))
        return self._of(self.matrix + linalg.gram(rows.mT), root)

    def where(self, kept: Flags, other: "Gram") -> Self:
        """This matrix in the members of the batch that are `kept`, and `other` in the rest."""
        kept = np.asarray(kept)[..., None, None]
        return self._of(
            *(np.where(kept, *pair) for pair in zip(self._held, other._held, strict=True))
        )

    def take(self, positions: Sequence[int]) -> Self:
        """The rows and columns at `positions`."""
        matrix = self.matrix[..., positions, :][..., positions]
        if self._is_faithful():
            return self.of(matrix)
        return self._of(matrix, linalg.triangular(self.root[..., positions, :].mT))

    def written(self) -> Any:
        """What `read` takes to rebuild this matrix."""
        return as_lists(self.matrix, 2) if self._is_faithful() else {"root": as_lists(self.root, 2)}

    def _is_faithful(self) -> bool:
        """Whether the matrix alone gives back the root."""
        if not np.isfinite(self.matrix).all():
            return True
        pivots = linalg.diagonal(linalg.cholesky(self.matrix))
        return np.allclose(pivots, linalg.diagonal(self.root), rtol=1e-13, atol=0)

    def _own_axes(self) -> tuple[int, ...]:
        return 2, 2

    def _key(self) -> Hashable:
        return Batched(self.matrix if self._is_faithful() else self.root)._key()


class Multivariate(Joint):
    """A joint distribution whose parameters include a `Gram`, and perhaps a vector.

    `_axes` gives the number of axes that each part has of its own.
    """

    __slots__ = ()

    _axes: ClassVar[tuple[int, ...]]

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self._gram.size

    @property
    def params(self) -> Mapping[str, Any]:
        parts = self.broadcast_to(self.batch_shape).parts
        values = (part.matrix if isinstance(part, Gram) else part for part in parts)
        return MappingProxyType(
            {
                name: value if np.ndim(value) or not self.batch_shape else self._result(value)
                for name, value in zip(self._names, values, strict=False)
            }
        )

    @property
    def _gram(self) -> Gram:
        return next(part for part in self.parts if isinstance(part, Gram))

    def _set(self, *parts: Any) -> None:
        """Hold parts that have been checked one by one."""
        shapes = [
            part.batch_shape if isinstance(part, Gram) else np.shape(part)[: np.ndim(part) - axes]
            for part, axes, _ in zip(parts, self._axes, self._names, strict=False)
        ]
        broadcast_shape(f"the batches of {' and '.join(self._names)}", *shapes)
        self._hold(parts)

    def _own_axes(self) -> tuple[int, ...]:
        return self._axes

    def _arguments(self) -> Iterable[tuple[str, Any]]:
        for name, part, axes in zip(self._names, self.parts, self._axes, strict=False):
            yield name, part.written() if isinstance(part, Gram) else as_lists(part, axes)

    def _point(self, name: str, value: Any, axes: int = 1) -> Array:
        """The argument of a density: vectors or matrices that broadcast against the batch."""
        point: Array = as_floats(name, value)
        if point.shape[max(point.ndim - axes, 0) :] != (own := (self.size,) * axes):
            raise InputError(f"the shape of {name} must end in {own}, but is {point.shape}")
        broadcast_shape(f"{name} and the batch", point.shape[:-axes], self.batch_shape)
        return point

    def _positions(self, key: Any) -> Any:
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

    def _subset(self, key: Any, names: Sequence[str]) -> list[int]:
        """A list of positions, given a marginal's key that is not among `names`."""
        if isinstance(key, str) or not np.iterable(key):
            raise InputError(unknown("marginal", key, names))
        return self._positions(key)  # type: ignore[no-any-return]


def read_vector(name: str, value: Any) -> Array:
    """A user's vector, checked."""
    vector: Array = REAL(name, value)
    if not np.ndim(vector) or not vector.shape[-1]:
        raise InputError(f"{name} must be a vector, with a number for each coordinate")
    return vector


def as_lists(part: Any, axes: int) -> Any:
    """One vector or matrix as lists, which a repr shows in full. A batch stays an array."""
    return part.tolist() if axes and part.ndim == axes else part


def _square(name: str, value: Any, size: int | None) -> Array:
    matrix: Array = REAL(name, value)
    shape = np.shape(matrix)
    if len(shape) < 2 or not 0 < shape[-2] == shape[-1] == (size or shape[-1]):
        kind = f"{size} × {size}" if size else "square"
        raise InputError(f"{name} must be a {kind} matrix, but has shape {shape}")
    return matrix
