"""Likelihoods that have parameters for each of several columns or categories."""

from collections.abc import Hashable, Sequence
from typing import Self

from raiffa.distributions import Joint, Mixture, Multivariate
from raiffa.errors import InputError
from raiffa.likelihoods.base import Likelihood
from raiffa.sufficient import Statistics

# The statistics grow as the square of this.
MOST_COLUMNS = 500


class NamedColumns(Likelihood):
    """A likelihood whose parameters depend on the names of some columns, or of categories.

    The first rows to be fitted usually supply the names.

    Attributes:
        names: None until they are fixed. Columns that have no names are numbered.
    """

    names: tuple[Hashable, ...] | None = None

    def named(self, names: Sequence[Hashable]) -> Self:
        """This likelihood, with these names."""
        raise NotImplementedError

    def before_data(self, prior: object) -> Self:
        """This likelihood for a fit with no rows, its columns numbered if `prior` says how many."""
        return self

    def widened(self, other: Likelihood) -> Self | None:
        """The likelihood with the names of both, if a fit may lack those that it has not met."""
        return None

    def reordered(
        self, names: Sequence[Hashable], prior: object, statistics: Statistics
    ) -> tuple[Self, object, Statistics]:
        """This likelihood, a prior and statistics, with the columns in the order of `names`."""
        raise NotImplementedError

    def _take_names(self, names: Sequence[Hashable] | None) -> tuple[str, ...]:
        """Fix the columns' names, and give their labels: x0, x1, ... for those that are numbers."""
        if names is None:
            return ()
        if not isinstance(names, list | tuple) or not all(type(n) in (str, int) for n in names):
            raise InputError(f"the names of the columns must be a list of text, not {names!r}")
        if len(names) > MOST_COLUMNS:
            raise InputError(f"at most {MOST_COLUMNS} columns can be fitted, not {len(names):,}")
        labels = tuple(name if isinstance(name, str) else f"x{name}" for name in names)
        if len(set(labels)) < len(labels):
            raise InputError(f"a column is named twice in {list(labels)}")
        self.names, self.known = tuple(names), {**self.known, "names": list(names)}
        return labels


class GaussianColumns(NamedColumns):
    """A likelihood whose one statistic, "x", holds the centred moments of its columns.

    `names` is an argument like any other, so that the repr rebuilds the likelihood.
    """

    # The coordinates of a prior that come before those of the columns: 1 for an intercept.
    _leading = 0

    def named(self, names: Sequence[Hashable]) -> Self:
        return self._rebuilt(names=list(names))

    def before_data(self, prior: object) -> Self:
        component = prior.stacks[0] if isinstance(prior, Mixture) else prior
        if self.names is None and isinstance(component, Multivariate):
            return self.named(range(component.size - self._leading))
        return self

    def reordered(
        self, names: Sequence[Hashable], prior: object, statistics: Statistics
    ) -> tuple[Self, object, Statistics]:
        order = [(self.names or ()).index(name) for name in names]
        if isinstance(prior, Joint):
            prior = prior.marginal([*range(self._leading), *(i + self._leading for i in order)])
        kinds = statistics.kinds | {"x": statistics["x"].reordered(order)}
        likelihood = self._rebuilt(**self._known_in(order), names=names)
        return likelihood, prior, Statistics(kinds, statistics.groups)

    def _rebuilt(self, **changes: object) -> Self:
        return type(self)(**{**self.known, **changes})

    def _known_in(self, order: list[int]) -> dict[str, object]:
        """The known constants that have an entry for each column, in another order."""
        return {}
