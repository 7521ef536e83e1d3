"""What every distribution has: parameters, propriety, samples and a repr."""

import sys
from collections.abc import Hashable, Iterable, Mapping
from itertools import repeat
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.batched import Batched, Rearrangement, Shape
from raiffa.distributions.core.domains import WHOLE, Form, broadcast_shape, everywhere
from raiffa.errors import ImproperError, InputError, RaiffaError, unknown
from raiffa.numerics.elementwise import quiet

Generator: TypeAlias = "np.random.Generator"


class Distribution(Batched):
    """An immutable probability distribution, or a batch of them.

    A named family lists the `forms` in which its parameters may be given, the canonical one
    first. Any other subclass names its parts in `_names`. Formulas read them from `_values`.
    """

    __slots__ = ("_pool",)

    forms: ClassVar[tuple[Form, ...]] = ()
    _remedy: ClassVar[str] = "use a proper prior, or more data"
    _pool: Hashable

    def __init_subclass__(cls) -> None:
        if cls.forms and not cls._names:
            cls._names = tuple(cls.forms[0].domains)

    def __new__(cls, *values: Any, **named: Any) -> Self:
        if cls.forms and len(values) >= cls.__init__.__code__.co_argcount:
            raise cls._misread(f"{len(values)} without a name")
        return object.__new__(cls)

    @classmethod
    def _misread(cls, given: str) -> InputError:
        forms = " or ".join(map(str, cls.forms))
        return InputError(f"{cls.__name__} takes {forms}, but was given {given}")

    def _configure(self, **arguments: Any) -> None:
        """Take the parameters from the form that has just those arguments that are not None."""
        given = {name: value for name, value in arguments.items() if value is not None}
        for form in self.forms:
            if form.domains.keys() == given.keys():
                return self._hold(form.read(given))
        raise self._misread(", ".join(given) or "nothing")

    @classmethod
    def unchecked(cls, **params: Any) -> Self:
        """The member with these canonical parameters, which are neither validated nor copied."""
        self = object.__new__(cls)
        self._hold(tuple(map(params.__getitem__, cls._names)))
        return self

    @property
    def params(self) -> Mapping[str, Any]:
        """The canonical parameters: floats, or read-only arrays that span the batch."""
        values: Iterable[Any] = self._held
        if shape := self.batch_shape:
            values = map(_spread, values, self._own_axes(), repeat(shape))
        return MappingProxyType(dict(zip(self._names, values, strict=True)))

    @property
    def parts(self) -> tuple[Any, ...]:
        """The canonical parameters in order, as floats or read-only arrays: `params`, but quick."""
        return self._held

    def canonical(self) -> "Distribution":
        """The same law in the family that kernels know it by.

        `ChiSquared` and `Exponential` give a `Gamma`, and `Uniform(0, 1)` gives `Beta(1, 1)`.
        """
        return self

    @property
    def pool(self) -> Hashable:
        """None, or what this distribution shares with others: a `Dependence`, or any token."""
        return getattr(self, "_pool", None)

    def pooled(self, token: Hashable) -> Self:
        """A copy whose `pool` is `token`."""
        if token is self.pool:
            return self
        copy = self._of(*self._held)
        copy._pool = token
        return copy

    def _with(self, *values: Any) -> Self:
        return self._of(*values).pooled(self.pool)

    def _rearranged(self, shape: Shape, move: Rearrangement, *, nested: bool = False) -> Self:
        moved, pool = super()._rearranged(shape, move, nested=nested), self.pool
        if isinstance(pool, Batched):
            moved._pool = pool._rearranged(shape, move, nested=True)
        return moved

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, self._held, (None, {"_pool": self.pool})

    @property
    def is_proper(self) -> Flags:
        """Whether the density integrates to one: a bool, or an array of them for a batch."""
        proper, shape = self._proper(), self.batch_shape
        return np.full(shape, proper) if shape else bool(proper)

    def _proper(self) -> Flags:
        return True

    def faults(self) -> Mapping[int, RaiffaError]:
        """Why members give no numbers, by flat position, where more is known than `is_proper`."""
        return {}

    def require_proper(self) -> None:
        """Raise `ImproperError`, saying what would mend it, unless the whole batch is proper."""
        if everywhere(self._proper()):
            return
        culprit = repr(self)
        if self.batch_shape:
            improper = np.argwhere(~self.is_proper)
            if not len(improper):
                return
            first, size = improper[0].tolist(), np.prod(self.batch_shape)
            culprit = f"{self[*first]!r}, at {first} in the batch ({len(improper)} of {size} such),"
        raise ImproperError(f"{culprit} is improper, so it has no probabilities: {self._remedy}")

    @quiet
    def sample(self, size: int | Shape | None = None, *, rng: Any = None) -> Any:
        """Random draws, of shape `size` + `batch_shape`. `rng` is a seed or a NumPy generator."""
        self.require_proper()
        sizes = () if size is None else np.ravel(WHOLE("size", size))
        shape = (*map(int, sizes), *self.batch_shape)
        try:
            rng = np.random.default_rng(rng)
        except (TypeError, ValueError):
            raise InputError(f"rng must be a seed from 0 up, or a generator, not {rng!r}") from None
        draws = self._sample(shape, rng)
        return (
            float(draws) if isinstance(draws, float | np.ndarray) and not np.ndim(draws) else draws
        )

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        """Draws of the given shape, which ends in the batch's."""
        raise NotImplementedError

    def plot(
        self,
        ax: Any = None,
        *,
        mass: float = 0.95,
        interval: str = "equal-tailed",
        name: str | None = None,
    ) -> Any:
        """Draw it with its interval shaded, on a matplotlib Axes, which is returned.

        A joint law gets a panel for each marginal, and a batch a row for each member. `name`
        labels the axis.
        """
        from raiffa.display.plots import plot_distribution

        return plot_distribution(self, ax, mass, interval, name)

    def _repr_html_(self) -> str | None:
        from raiffa.display.pages import distribution_html

        return distribution_html(self)

    def _result(self, value: Floats) -> Floats:
        """What a formula gave, as a float or as the caller's own array across the whole batch."""
        shape = self.batch_shape
        if not shape and isinstance(value, float):
            return float(value)
        value = np.asarray(value, dtype=float)
        if value.shape[value.ndim - len(shape) :] != shape or not value.flags.writeable:
            value = np.full(np.broadcast_shapes(value.shape, shape), value)
        return value if value.ndim else float(value)

    def _shape_with(self, name: str, value: Floats) -> Shape:
        """The shape of an argument and the batch together."""
        if isinstance(value, float) or np.shape(value) == self.batch_shape:
            return self.batch_shape
        return broadcast_shape(f"{name} and the batch", np.shape(value), self.batch_shape)

    def __repr__(self) -> str:
        arguments = ", ".join(
            f"{name}={format_parameter(value)}" for name, value in self._arguments()
        )
        return f"{type(self).__name__}({arguments})"

    def _arguments(self) -> Iterable[tuple[str, Any]]:
        return self.params.items()


class Joint(Distribution):
    """A distribution of several quantities. Each subclass has a `logpdf` that names them."""

    __slots__ = ()

    def marginal(self, key: Any) -> Any:
        """The distribution of one quantity, by name or position; or of a list of coordinates."""
        return self._marginal(key).pooled(Coordinate.of(self, key))

    def _marginal(self, key: str | int) -> Distribution:
        raise InputError(unknown("marginal", key, ()))


class Coordinate(NamedTuple):
    """The `pool` of a marginal, which is not independent of the joint law's other marginals.

    The members of its own batch are independent of each other, as the joint law's are.
    """

    joint: Joint
    keys: tuple[Any, ...]

    @classmethod
    def of(cls, joint: Joint, key: Any) -> Hashable:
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

    def _no_number(self, *arguments: Any, **keywords: Any) -> None:
        self.require_proper()

    pdf = logpdf = cdf = logcdf = sf = logsf = ppf = isf = moment = expect = _no_number
    mean = var = std = median = mode = interval = hdi = hdr = _no_number


def format_parameter(value: Any) -> str:
    """A parameter as it would be typed. A long array is shortened, unless NumPy is set never to."""
    if isinstance(value, np.ndarray):
        most = None if np.get_printoptions()["threshold"] == sys.maxsize else 36
        digits: Any = {"float_kind": format_parameter}
        text = np.array2string(value, separator=", ", threshold=most, formatter=digits)
        return " ".join(text.split())
    if isinstance(value, list):
        return f"[{', '.join(map(format_parameter, value))}]"
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else repr(value)


def _spread(part: Any, axes: int, shape: Shape) -> Any:
    if not isinstance(part, float | np.ndarray):
        return part
    return np.broadcast_to(part, shape + np.shape(part)[np.ndim(part) - axes :])
