"""What the likelihoods of several normal columns have in common."""

from collections.abc import Sequence
from typing import Any

from raiffa.distributions import Joint, Mixture, Multivariate
from raiffa.errors import InputError
from raiffa.likelihoods.base import Likelihood
from raiffa.sufficient import Statistics

# The statistics grow as the square of this.
MOST_COLUMNS = 500


class OfMoments(Likelihood):
    """A likelihood whose one statistic, "x", holds the centred moments of its `several` columns.

    `names` is an argument like any other, so that the repr rebuilds the likelihood.
    """

    # The coordinates of a prior that come before those of the columns.
    _leading = 0

    def named(self, names: Sequence[Any]) -> Likelihood:
        return self.declared_as(**{**self.known, "names": list(names)})

    def before_data(self, prior: Any) -> Likelihood:
        law = prior.stacks[0] if isinstance(prior, Mixture) else prior
        if self.names is None and isinstance(law, Multivariate):
            return self.named(range(law.size - self._leading))
        return self

    def reordered(
        self, names: Sequence[Any], prior: Any, statistics: Statistics
    ) -> tuple[Likelihood, Any, Statistics]:
        order = [(self.names or ()).index(name) for name in names]
        if isinstance(prior, Joint):
            prior = prior.marginal([*range(self._leading), *(i + self._leading for i in order)])
        kinds = statistics.kinds | {"x": statistics["x"].reordered(order)}
        likelihood = self.declared_as(**{**self.known, **self._known_in(order), "names": names})
        return likelihood, prior, Statistics(kinds, statistics.groups)

    def _known_in(self, order: list[int]) -> dict[str, Any]:
        """The known constants that follow the columns, in another order."""
        return {}

    def _take_names(self, names: Sequence[Any] | None) -> tuple[str, ...]:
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
