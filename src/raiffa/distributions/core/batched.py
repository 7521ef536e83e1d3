"""Immutable values that hold a batch of parameters, and are indexed like an array."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import wraps
from types import EllipsisType
from typing import ClassVar, Generic, Self, TypeAlias, TypeVar, overload

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.numerics.elementwise import repeated

Shape: TypeAlias = tuple[int, ...]
AxisIndex: TypeAlias = (
    int | np.integer | np.bool_ | slice | EllipsisType | Array | Sequence[int] | None
)
# Takes an array, and the shape of its trailing axes that are not the batch's and must be kept.
Rearrangement: TypeAlias = Callable[[Array, Shape], Array]

Value_co = TypeVar("Value_co", covariant=True)

_MEMBERS_PER_CHUNK = 2**13


class Field(Generic[Value_co]):
    """A named, typed and read-only part of a `Batched` value.

    Fields are in the order of their declaration, as in a dataclass. `axes` is the number of
    trailing axes that are the field's own and not the batch's: 1 for a vector, 2 for a matrix.

    >>> class Ball(Batched):
    ...     centre = Field[Array](axes=1)
    ...     radius = Field[Floats]()
    >>> balls = Ball(np.zeros(3), np.array([1.0, 2.0]))
    >>> balls.batch_shape, float(balls[1].radius)
    ((2,), 2.0)
    """

    __slots__ = ("axes", "position")
    position: int

    def __init__(self, *, axes: int = 0) -> None:
        self.axes = axes

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: "Batched", owner: type) -> Value_co: ...
    def __get__(self, instance: "Batched | None", owner: type) -> object:
        if instance is None:
            return self
        return (instance._as_numpy or instance._values)[self.position]


class Batched:
    """A value made of parts that broadcast against each other. Each is declared as a `Field`.

    A part is a float, an array, another `Batched` or a tuple of parts. Anything else, such as a
    function, is shared by the whole batch. Shape, indexing, equality and pickling follow from that.
    """

    __slots__ = ("_as_numpy", "_batch_shape", "_parts")
    # Keeps `array * self` from being tried element by element.
    __array_ufunc__ = None

    _fields: ClassVar[dict[str, Field[object]]] = {}
    _field_axes: ClassVar[tuple[int, ...]] = ()
    # What users call the parts. By default, the names of the fields without a leading underscore.
    _names: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        """Collect the fields of the class, after those that it inherits."""
        declared = {name: value for name, value in vars(cls).items() if isinstance(value, Field)}
        if not declared:
            return
        cls._fields = cls._fields | declared
        for position, field in enumerate(cls._fields.values()):
            field.position = position
        cls._field_axes = tuple(field.axes for field in cls._fields.values())
        if "_names" not in vars(cls):
            cls._names = tuple(name.lstrip("_") for name in cls._fields)

    def __init__(self, *values: object) -> None:
        self._set_parts(values)

    def _set_parts(self, values: tuple[object, ...]) -> None:
        """Store the parts, with arrays made read-only."""
        # Plain floats, the usual case, need no more. None leaves the shape to be found on demand.
        self._batch_shape: Shape | None = ()
        for value in values:
            if type(value) is not float:
                values, self._batch_shape = tuple(map(_read_only, values)), None
                break
        self._parts = values
        self._as_numpy: tuple[object, ...] = ()

    @property
    def _values(self) -> tuple[object, ...]:
        """The parts as the fields give them.

        Floats are NumPy's, so that a formula divides by zero as it would on an array.
        """
        if not self._as_numpy:
            self._as_numpy = tuple([np.float64(v) if type(v) is float else v for v in self._parts])
        return self._as_numpy

    @classmethod
    def _of(cls, *values: object) -> Self:
        """An instance from its parts, in order and unchecked."""
        self = object.__new__(cls)
        self._set_parts(values)
        return self

    def _with(self, *values: object) -> Self:
        """This value with other parts."""
        return self._of(*values)

    def _own_axes(self) -> tuple[int, ...]:
        """For each part, how many trailing axes are its own (1 for a vector), not the batch's."""
        return self._field_axes + (0,) * (len(self._parts) - len(self._field_axes))

    @property
    def batch_shape(self) -> Shape:
        """The shape to which the parameters broadcast; `()` for a single value."""
        if self._batch_shape is None:
            self._batch_shape = common_shape(map(batch_shape_of, self._parts, self._own_axes()))
        return self._batch_shape

    def __getitem__(self, index: AxisIndex | tuple[AxisIndex, ...]) -> Self:
        indices = index if isinstance(index, tuple) else (index,)
        return self._rearranged(
            self.batch_shape, lambda array, own: array[indices + (slice(None),) * len(own)]
        )

    def __iter__(self) -> Iterator[Self]:
        if not self.batch_shape:
            raise TypeError(f"{self!r} is not a batch")
        return map(self.__getitem__, range(self.batch_shape[0]))

    def broadcast_to(self, shape: Shape) -> Self:
        """The batch repeated to fill `shape`."""
        return self._rearranged(shape, lambda array, own: array)

    def flattened(self, shape: Shape | None = None) -> Self:
        """The batch along one axis, after it is repeated to fill `shape`."""
        shape = self.batch_shape if shape is None else shape
        size = math.prod(shape)
        return self._rearranged(shape, lambda array, own: array.reshape(size, *own))

    def _rearranged(self, shape: Shape, move: Rearrangement, *, nested: bool = False) -> Self:
        """This value with each array broadcast to the batch `shape`, and then passed to `move`.

        Indexing, broadcasting and flattening all go through here. `nested` says that this value is
        a part of another, whose arrays carry the shape.
        """
        # Floats stay floats, unless there is no array to carry the new shape.
        keep_floats = nested or bool(self.batch_shape)

        def moved(part: object, axes: int) -> object:
            if isinstance(part, float) and not keep_floats:
                part = np.array(part)
            if isinstance(part, np.ndarray):
                own = part.shape[part.ndim - axes :]
                return move(part if part.shape == shape + own else repeated(part, shape + own), own)
            if isinstance(part, Batched):
                return part._rearranged(shape, move, nested=keep_floats)
            return tuple([moved(each, axes) for each in part]) if isinstance(part, tuple) else part

        return self._with(*map(moved, self._parts, self._own_axes()))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> object:
        """What equality and the hash compare."""
        return type(self), _hashable(self.broadcast_to(self.batch_shape)._parts, self.batch_shape)

    def __reduce__(self) -> tuple[object, ...]:
        return self._of, self._parts


def batch_shape_of(part: object, axes: int) -> Shape:
    """The batch shape of a part that has `axes` trailing axes of its own."""
    if isinstance(part, np.ndarray):
        return tuple(part.shape[: part.ndim - axes])
    if isinstance(part, tuple):
        return common_shape(batch_shape_of(each, axes) for each in part)
    return part.batch_shape if isinstance(part, Batched) else ()


def in_chunks(function: Callable[..., Array]) -> Callable[..., Array]:
    """Extend `function(batch, *arguments)`, written for one flat axis, to any shape and size.

    It is called on a few thousand members at a time, which bounds its memory. Its result has the
    flat axis last. Where the result's first axis is shorter in some chunks, NaN fills it up.
    """

    @wraps(function)
    def chunked(batch: Batched, *arguments: Floats) -> Array:
        shape = common_shape([batch.batch_shape, *map(np.shape, arguments)])
        members, size = batch.flattened(shape), math.prod(shape)
        columns = [repeated(argument, shape).ravel() for argument in arguments]
        if size <= _MEMBERS_PER_CHUNK:
            whole = function(members, *columns)
            return whole.reshape(whole.shape[:-1] + shape)
        chunks = [slice(i, i + _MEMBERS_PER_CHUNK) for i in range(0, size, _MEMBERS_PER_CHUNK)]
        results = [function(members[chunk], *(c[chunk] for c in columns)) for chunk in chunks]
        leading = max(result.shape[:-1] for result in results)
        whole = np.full((*leading, size), np.nan)
        for chunk, result in zip(chunks, results, strict=True):
            whole[*map(slice, result.shape[:-1]), chunk] = result
        return whole.reshape(leading + shape)

    return chunked


def _read_only(part: object) -> object:
    """A single number as a Python float, an array as a read-only view, and all else as it is."""
    if type(part) is np.float64 or type(part) is int:
        return float(part)
    if isinstance(part, np.ndarray):
        if not part.ndim:
            return float(part)
        if part.flags.writeable:
            part = part.view()
            part.setflags(write=False)
    return part


def common_shape(shapes: Iterable[Shape]) -> Shape:
    """`np.broadcast_shapes`, which is slow, and so is called only where two shapes differ."""
    common: Shape = ()
    for shape in shapes:
        if shape and shape != common:
            common = np.broadcast_shapes(common, shape) if common else shape
    return common


def _hashable(part: object, shape: Shape) -> Hashable:
    """A part as a value that can be hashed, and is equal just where the parts are."""
    if isinstance(part, tuple):
        return tuple(_hashable(each, shape) for each in part)
    if isinstance(part, float):
        part = np.broadcast_to(part, shape)
    # Adding zero turns −0 into 0.
    return (part.shape, (part + 0.0).tobytes()) if isinstance(part, np.ndarray) else part
