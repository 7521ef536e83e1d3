"""Shares of a whole, and the categories and counts that are drawn with them."""

from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

import numpy as np
from scipy.special import xlogy

from raiffa._typing import Array, Flags, Floats
from raiffa.distributions.core.base import Distribution, Generator, Joint
from raiffa.distributions.core.batched import Shape
from raiffa.distributions.core.domains import (
    NONNEGATIVE,
    POSITIVE,
    WHOLE,
    Domain,
    as_floats,
    broadcast_shape,
    require,
)
from raiffa.distributions.families.beta import Beta
from raiffa.distributions.families.beta_counts import BetaBinomial
from raiffa.distributions.joint.matrices import as_lists
from raiffa.errors import InputError, unknown
from raiffa.numerics import counts
from raiffa.numerics.elementwise import quiet
from raiffa.numerics.special import log_beta, logsumexp


class _OverCategories(Joint):
    """A law whose last part has a number for each category, along its last axis."""

    __slots__ = ("_others",)
    _others: Array

    @property
    def size(self) -> int:
        """The number of categories."""
        return int(self._values[-1].shape[-1])

    def _own_axes(self) -> tuple[int, ...]:
        return (0,) * (len(self._names) - 1) + (1,)

    def _arguments(self) -> Iterable[tuple[str, Any]]:
        parts = zip(self.params.items(), self._own_axes(), strict=True)
        return ((name, as_lists(part, axes)) for (name, part), axes in parts)

    def _split(self, key: Any) -> tuple[Floats, Floats]:
        """One category's number, and the sum of all the others."""
        if not isinstance(key, int | np.integer) or not -self.size <= key < self.size:
            raise InputError(f"a marginal is a position from 0 to {self.size - 1}, not {key!r}")
        own = self._values[-1]
        if not hasattr(self, "_others"):
            self._others = sum_after(own) + sum_after(own[..., ::-1])[..., ::-1]
        return own[..., key], self._others[..., key]

    def _point(self, x: Any) -> Array:
        self.require_proper()
        point: Array = as_floats("x", x)
        if point.shape[-1:] != (self.size,):
            raise InputError(f"x must have {self.size} numbers along its last axis")
        broadcast_shape("x and the batch", point.shape[:-1], self.batch_shape)
        return point


class Dirichlet(_OverCategories):
    """Shares that add up to one, with density ∝ Π share^(alpha − 1).

    >>> Dirichlet([2, 3, 5]).marginal(0)
    Beta(alpha=2, beta=8)
    """

    __slots__ = ()
    _names = ("alpha",)
    _remedy = "every category must be observed, or have a positive alpha in the prior"

    def __init__(self, alpha: Any) -> None:
        super().__init__(_vector(NONNEGATIVE, "alpha", alpha))

    @quiet
    def logpdf(self, x: Any) -> Floats:
        """The log of the density at shares that lie along the last axis."""
        x, (alpha,) = self._point(x), self._values
        constant = log_beta(alpha[..., :-1], sum_after(alpha)[..., :-1]).sum(axis=-1)
        outside = (x < 0).any(axis=-1) | (abs(x.sum(axis=-1) - 1) > 1e-9)
        return self._result(np.where(outside, -inf, xlogy(alpha - 1, x).sum(axis=-1) - constant))

    def mean(self) -> Array:
        """The mean of each share."""
        self.require_proper()
        return np.asarray(self._values[0] / self._values[0].sum(axis=-1, keepdims=True))

    def _proper(self) -> Flags:
        return self._values[0].all(axis=-1)

    def _marginal(self, key: Any) -> Distribution:
        return Beta._of(*self._split(key))

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        logs = log_gammas(self._values[0], shape, rng)
        return np.exp(logs - logsumexp(logs)[..., None])


class DirichletMultinomial(_OverCategories):
    """The count of each category in `trials` draws, whose shared chances are Dirichlet(alpha).

    >>> round(DirichletMultinomial(trials=2, alpha=[1, 1, 1]).pmf([1, 0, 1]), 6)
    0.166667
    """

    __slots__ = ()
    _names = ("trials", "alpha")

    def __init__(self, *, trials: Floats, alpha: Any) -> None:
        trials, alpha = WHOLE("trials", trials), _vector(POSITIVE, "alpha", alpha)
        broadcast_shape("trials and the batch", np.shape(trials), alpha.shape[:-1])
        super().__init__(trials, alpha)

    @quiet
    def logpmf(self, x: Any) -> Floats:
        """The log probability of counts that lie along the last axis."""
        x, (trials, alpha) = self._point(x), self._values
        possible = WHOLE.holds(x).all(axis=-1) & (x.sum(axis=-1) == trials)
        # Each count is beta-binomial, given those before it.
        k, later, a, b = np.broadcast_arrays(x, sum_after(x), alpha, sum_after(alpha))
        logs = counts.beta_binomial_logpmf(*(v[..., :-1] for v in (k, k + later, a, b)))
        return self._result(np.where(possible, logs.sum(axis=-1), -inf))

    def pmf(self, x: Any) -> Floats:
        """The probability of counts that lie along the last axis."""
        return self._result(np.exp(self.logpmf(x)))

    def mean(self) -> Array:
        """The mean of each count."""
        trials, alpha = self._values
        return np.asarray(trials[..., None] * Dirichlet._of(alpha).mean())

    def _marginal(self, key: Any) -> Distribution:
        return BetaBinomial._of(self._values[0], *self._split(key))

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        trials, alpha = self._values
        shares = Dirichlet._of(alpha)._sample(shape, rng)
        return rng.multinomial(trials.astype(np.int64), shares).astype(float)


class Labels:
    """Distinct categories, in order. A label finds its category by its text: 5, 5.0 or "5"."""

    __slots__ = ("items", "positions")

    def __init__(self, labels: Iterable[Any]) -> None:
        self.items = tuple(map(self.plain, labels))
        self.positions = {str(item): position for position, item in enumerate(self.items)}
        if len(self.positions) < len(self.items):
            twice = next(x for i, x in enumerate(self.items) if self.positions[str(x)] != i)
            raise InputError(f"the category {twice!r} is named twice")

    @staticmethod
    def plain(label: Any) -> str | float:
        """A label as a number, if it is one, and otherwise as text."""
        label = label.item() if isinstance(label, np.number | np.bool_) else label
        if isinstance(label, float) and label.is_integer():
            return int(label)
        return label if isinstance(label, int | float) else str(label)

    def find(self, label: Any) -> int | None:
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


class Categorical(_OverCategories):
    """One of the `categories`, each with its probability.

    >>> Categorical(["bus", "car"], probabilities=[0.25, 0.75]).pmf("car")
    0.75
    """

    __slots__ = ()
    _names = ("categories", "probabilities")

    def __init__(self, categories: Sequence[Any], *, probabilities: Any) -> None:
        labels, chances = Labels(categories), _vector(NONNEGATIVE, "probabilities", probabilities)
        if len(labels.items) != chances.shape[-1]:
            raise InputError(f"each of the {len(labels.items)} categories needs one probability")
        total = chances.sum(axis=-1)
        require(abs(total - 1) < 1e-9, "the sum of the probabilities", total, "1")
        super().__init__(labels, chances)

    def pmf(self, x: Any) -> Floats:
        """The probability of a label, or of each in an array that broadcasts with the batch."""
        labels, chances = self._values
        given = np.asarray(x, dtype=object)
        positions = [labels.find(label) for label in given.flat]
        if None in positions:
            raise InputError(unknown("category", given.flat[positions.index(None)], labels.items))
        shape = self._shape_with("x", given)
        at = np.broadcast_to(np.array(positions, dtype=int).reshape(given.shape), shape)[..., None]
        chances = np.broadcast_to(chances, (*shape, self.size))
        return self._result(np.take_along_axis(chances, at, -1)[..., 0])

    @quiet
    def logpmf(self, x: Any) -> Floats:
        """The log of `pmf`."""
        return self._result(np.log(self.pmf(x)))

    def mode(self) -> Any:
        """The most probable label."""
        return self._labels()[self._values[1].argmax(axis=-1)]

    def _labels(self) -> Array:
        return np.array(self._values[0].items, dtype=object)

    def _sample(self, shape: Shape, rng: Generator) -> Any:
        ladder = self._values[1].cumsum(axis=-1)[..., :-1]
        return self._labels()[(rng.random((*shape, 1)) >= ladder).sum(axis=-1)]


def log_gammas(shapes: Array, size: Shape, rng: Generator) -> Array:
    """The logs of standard gamma draws, exact where the draws would underflow."""
    size = (*size, shapes.shape[-1])
    return np.log(rng.standard_gamma(shapes + 1, size)) - rng.standard_exponential(size) / shapes


def sum_after(values: Array) -> Array:
    """For each place along the last axis, the sum of those after it."""
    sums = np.zeros_like(values)
    sums[..., :-1] = values[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return sums


def _vector(domain: Domain, name: str, value: Any) -> Array:
    vector: Array = domain(name, value)
    if not np.ndim(vector) or vector.shape[-1] < 2:
        raise InputError(f"{name} must list a number for each of two or more categories")
    return vector
