"""What every distribution has: parameters, propriety, samples and a repr."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import repeat
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.batched import Batched, Rearrangement, Shape
from raiffa.distributions.core.domains import WHOLE, Form, broadcast_shape
from raiffa.distributions.core.labels import common_labels
from raiffa.errors import ImproperError, InputError, RaiffaError, unknown
from raiffa.numerics.elementwise import everywhere, quiet

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import Index

# These two are text, so that NumPy's random module is not loaded until it is used.
Generator: TypeAlias = "np.random.Generator"
Seed: TypeAlias = "int | np.random.SeedSequence | np.random.Generator | None"
# Numbers, a category's label, or the numbers of each named quantity of a joint distribution.
Draws: TypeAlias = Floats | str | Mapping[str, Floats]
# A quantity of a joint distribution, by name or by position; or a list of coordinates.
MarginalKey: TypeAlias = str | int | Sequence[int]


class Distribution(Batched):
    """An immutable probability distribution, or a batch of them.

    A subclass declares its parameters as fields. A named `Family` also lists the `forms` in which
    users may give them.
    """

    __slots__ = ("_batch_labels", "_pool")

    forms: ClassVar[tuple[Form, ...]] = ()
    # The advice that ends an `ImproperError`.
    _remedy: ClassVar[str] = "use a proper prior, or more data"
    _pool: Hashable
    _batch_labels: "Index | None"

    @classmethod
    def unchecked(cls, **params: object) -> Self:
        """The member with these canonical parameters, which are neither validated nor copied."""
        self = object.__new__(cls)
        self._set_parts(tuple(map(params.__getitem__, cls._names)))
        return self

    @property
    def params(self) -> Mapping[str, object]:
        """The canonical parameters: floats, or read-only arrays that span the batch."""
        values: Iterable[object] = self._parts
        if shape := self.batch_shape:
            values = map(_across_batch, values, self._own_axes(), repeat(shape))
        return MappingProxyType(dict(zip(self._names, values, strict=True)))

    @property
    def parts(self) -> tuple[object, ...]:
        """The canonical parameters in order. Unlike `params`, they are not broadcast."""
        return self._parts

    @property
    def batch_labels(self) -> "Index | None":
        """The index of the pandas Series from which this batch was built, if it was."""
        return getattr(self, "_batch_labels", None)

    def _labelled_like(self, *sources: object) -> Self:
        """This batch, with the labels of any Series or distributions that it was built from."""
        labels = common_labels(sources)
        if labels is None or self.batch_shape != (len(labels),):
            return self
        copy = self._with(*self._parts)
        copy._batch_labels = labels
        return copy

    def canonical(self) -> "Distribution":
        """The same distribution, in the family that is a likelihood's conjugate prior.

        `ChiSquared` and `Exponential` give a `Gamma`, and `Uniform(0, 1)` gives `Beta(1, 1)`.
        """
        return self

    @property
    def pool(self) -> Hashable:
        """What this distribution shares with others, or None if it is independent of them all.

        It is a `Dependence` for the groups of a pooled fit, a `Coordinate` for a marginal of a
        joint distribution, or any other token. Functions that assume independence compare these.
        """
        return getattr(self, "_pool", None)

    def pooled(self, token: Hashable) -> Self:
        """A copy whose `pool` is `token`. With None, it counts as independent of all others."""
        if token is self.pool:
            return self
        copy = self._of(*self._parts)
        copy._pool = token
        return copy

    def _with(self, *values: object) -> Self:
        """This distribution with other parts, and the same dependence."""
        other = self._of(*values)
        other._pool = self.pool
        return other

    def _rearranged(self, shape: Shape, move: Rearrangement, *, nested: bool = False) -> Self:
        moved = super()._rearranged(shape, move, nested=nested)
        if isinstance(pool := moved.pool, Batched):
            moved._pool = pool._rearranged(shape, move, nested=True)
        return moved

    def __reduce__(self) -> tuple[object, ...]:
        slots = {"_pool": self.pool, "_batch_labels": self.batch_labels}
        return self._of, self._parts, (None, slots)

    @property
    def is_proper(self) -> Flags:
        """Whether the density integrates to one: a bool, or an array of them for a batch."""
        proper, shape = self._proper(), self.batch_shape
        return np.full(shape, proper) if shape else bool(proper)

    def _proper(self) -> Flags:
        """`is_proper`, in any shape that broadcasts to the batch's."""
        return True

    def faults(self) -> Mapping[int, RaiffaError]:
        """An error for each improper member whose cause is known, by its flat position."""
        return {}

    def require_proper(self) -> None:
        """Raise `ImproperError`, saying what would mend it, unless the whole batch is proper."""
        if everywhere(self._proper()):
            return
        culprit = repr(self)
        if self.batch_shape:
            improper = np.argwhere(np.logical_not(self.is_proper))
            if not len(improper):
                return
            first, size = improper[0].tolist(), np.prod(self.batch_shape)
            culprit = f"{self[*first]!r}, at {first} in the batch ({len(improper)} of {size} such),"
        raise ImproperError(f"{culprit} is improper, so it has no probabilities: {self._remedy}")

    @quiet
    def sample(self, size: int | Shape | None = None, *, rng: Seed = None) -> Draws:
        """Random draws, of shape `size` + `batch_shape`. `rng` is a seed or a NumPy generator."""
        self.require_proper()
        sizes = () if size is None else np.ravel(WHOLE("size", size))
        shape = (*map(int, sizes), *self.batch_shape)
        try:
            rng = np.random.default_rng(rng)
        except (TypeError, ValueError):
            raise InputError(f"rng must be a seed from 0 up, or a generator, not {rng!r}") from None
        draws = self._sample(shape, rng)
        if isinstance(draws, float | np.ndarray) and not np.ndim(draws):
            return float(draws)
        return draws

    def _sample(self, shape: Shape, rng: Generator) -> Draws:
        """Draws of the given shape, which ends in the batch's."""
        raise NotImplementedError

    def plot(
        self,
        ax: "Axes | Figure | None" = None,
        *,
        mass: float = 0.95,
        interval: str = "equal-tailed",
        name: str | None = None,
    ) -> "Axes":
        """Draw it with its interval shaded, on a matplotlib Axes, which is returned.

        A joint distribution gets a panel for each marginal, and a batch a row for each member.
        `name` labels the axis.
        """
        from raiffa.display.plots import plot_distribution

        return plot_distribution(self, ax, mass, interval, name)

    def _repr_html_(self) -> str | None:
        """The table that a notebook shows."""
        from raiffa.display.pages import distribution_html

        return distribution_html(self)

    def _result(self, value: Floats) -> Floats:
        """A formula's value as users get it: a float, or a writable array that spans the batch."""
        shape = self.batch_shape
        if not shape and isinstance(value, float):
            return float(value)
        value = np.asarray(value, dtype=float)
        if value.shape[value.ndim - len(shape) :] != shape or not value.flags.writeable:
            value = np.full(np.broadcast_shapes(value.shape, shape), value)
        return value if value.ndim else float(value)

    def _shape_with(self, name: str, value: Floats | Array) -> Shape:
        """The shape to which the batch and the argument called `name` broadcast."""
        if isinstance(value, float):
            return self.batch_shape
        shape, batch = np.shape(value), self.batch_shape
        if shape[max(len(shape) - len(batch), 0) :] == batch:
            return shape
        return broadcast_shape(f"{name} and the batch", shape, batch)

    def __repr__(self) -> str:
        shown = (f"{name}={format_parameter(value)}" for name, value in self._arguments())
        return f"{type(self).__name__}({', '.join(shown)})"

    def _arguments(self) -> Iterable[tuple[str, object]]:
        """The keyword arguments that the repr shows."""
        return self.params.items()


class Joint(Distribution):
    """A distribution of several quantities. Each subclass has a `logpdf` that names them."""

    __slots__ = ()

    def marginal(self, key: MarginalKey) -> Distribution:
        """The distribution of one quantity, by name or position; or of a list of coordinates."""
        return self._marginal(key).pooled(Coordinate.of(self, key))

    def _marginal(self, key: MarginalKey) -> Distribution:
        """`marginal`, without the record of its dependence on the others."""
        raise InputError(unknown("marginal", key, ()))


class Coordinate(NamedTuple):
    """The `pool` of a marginal, which is not independent of the joint distribution's others.

    The members of its own batch are independent of each other, as the joint distribution's are.
    A quantity that is computed from the joint distribution's has a `formula` in place of `keys`.
    """

    joint: Distribution
    keys: tuple[MarginalKey, ...]
    formula: Hashable = None

    @classmethod
    def of(cls, joint: Joint, key: MarginalKey) -> Hashable:
        """The token for a marginal of `joint`, which may be pooled, or be a marginal itself."""
        pool = cls(joint, ()) if joint.pool is None else joint.pool
        return cls(pool.joint, (*pool.keys, key)) if isinstance(pool, cls) else pool


class Flat(Distribution):
    """The constant prior on the learned parameter: the posterior is the normalised likelihood.

    >>> Flat().is_proper
    False
    """

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__()

    def _proper(self) -> Flags:
        return False

    def _refuse(self, *arguments: object, **keywords: object) -> None:
        """Raise `ImproperError`, in place of any method that would give a number."""
        self.require_proper()

    pdf = logpdf = cdf = logcdf = sf = logsf = ppf = isf = moment = expect = _refuse
    mean = var = std = median = mode = interval = hdi = hdr = _refuse


def format_parameter(value: object) -> str:
    """A parameter as it would be typed. A long array is shortened, unless NumPy is set never to."""
    if isinstance(value, np.ndarray):
        threshold = None if np.get_printoptions()["threshold"] == sys.maxsize else 36
        text = np.array2string(
            value, separator=", ", threshold=threshold, formatter={"float_kind": format_parameter}
        )
        return " ".join(text.split())
    if isinstance(value, list):
        return f"[{', '.join(map(format_parameter, value))}]"
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else repr(value)


def _across_batch(part: object, axes: int, shape: Shape) -> object:
    """A numeric part broadcast to the batch `shape`. Its last `axes` axes are its own."""
    if not isinstance(part, float | np.ndarray):
        return part
    return np.broadcast_to(part, shape + np.shape(part)[np.ndim(part) - axes :])
