"""The joint distribution of two independent parts."""

from collections.abc import Mapping, Sequence
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np

from raiffa._typing import Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator, Joint, MarginalKey
from raiffa.distributions.core.batched import Field, Shape
from raiffa.distributions.core.domains import Numbers, broadcast_shape
from raiffa.distributions.core.scalar import Scalar
from raiffa.errors import InputError, unknown


class Pair(Joint):
    """A scalar distribution and, independent of it, that of the `rest`, which may be joint.

    `names` are those of the first quantity and then of the rest's. A sample is a dict of them.

    >>> d = Pair(rf.Beta(2, 8), rf.Gamma(shape=3, rate=2), names=("probability", "rate"))
    >>> d.marginal("rate")
    Gamma(shape=3, rate=2)
    """

    __slots__ = ()
    first = Field[Scalar]()
    rest = Field[Scalar | Joint]()
    names = Field[tuple[str, ...]]()

    if TYPE_CHECKING:

        @property
        def parts(self) -> tuple[Scalar, Scalar | Joint, tuple[str, ...]]: ...

    def __init__(self, first: Distribution, rest: Distribution, *, names: Sequence[str]) -> None:
        if not (isinstance(first, Scalar) and isinstance(rest, Scalar | Joint)):
            raise InputError(f"a pair is of two distributions, not of {first!r} and {rest!r}")
        if len(names) < 2 or (len(names) > 2) != isinstance(rest, Joint):
            raise InputError(f"a pair needs one name for each quantity, unlike {names!r}")
        broadcast_shape("the two of a pair", first.batch_shape, rest.batch_shape)
        super().__init__(first, rest, tuple(names))
        self._batch_labels = self._labelled_like(first, rest).batch_labels

    @property
    def factors(self) -> tuple[Scalar, Scalar | Joint]:
        """The two distributions, each across the whole batch."""
        return self.first.broadcast_to(self.batch_shape), self.rest.broadcast_to(self.batch_shape)

    def logpdf(self, *values: Numbers, **named: Numbers) -> Floats:
        """The log of the joint density, at a value of each quantity, by position or by name."""
        remaining = self.names[len(values) :]
        if named.keys() != set(remaining) or len(values) > len(self.names):
            raise InputError(f"the density takes one value for each of {list(self.names)}")
        values += tuple(named[name] for name in remaining)
        first, rest = self.factors
        return methodcaller("logpdf", values[0])(first) + methodcaller("logpdf", *values[1:])(rest)

    def require_proper(self) -> None:
        for factor in self.factors:
            factor.require_proper()

    def _proper(self) -> Flags:
        return self.first.is_proper & self.rest.is_proper

    def marginal(self, key: MarginalKey) -> Distribution:
        # The two factors are independent, so a marginal gets no token of this pair.
        marginal = self._marginal(key)
        return marginal if self.pool is None else marginal.pooled(self.pool)

    def _marginal(self, key: MarginalKey) -> Distribution:
        for position, name in enumerate(self.names):
            if key in (name, position):
                first, rest = self.factors
                if position == 0:
                    return first
                return rest.marginal(position - 1) if isinstance(rest, Joint) else rest
        raise InputError(unknown("marginal", key, self.names))

    def _sample(self, shape: Shape, rng: Generator) -> dict[str, Floats]:
        first, rest = (factor._sample(shape, rng) for factor in self.factors)
        draws = [first, *(rest.values() if isinstance(rest, Mapping) else [rest])]
        return {
            name: self._result(np.asarray(values))
            for name, values in zip(self.names, draws, strict=True)
        }

    def __repr__(self) -> str:
        return f"Pair({self.first!r}, {self.rest!r}, names={self.names!r})"
