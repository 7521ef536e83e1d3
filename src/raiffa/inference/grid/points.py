"""A model of one parameter that keeps its rows, under a prior on separate points."""

from copy import copy
from typing import Self

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Discrete, Mixture, Scalar
from raiffa.errors import InputError
from raiffa.inference.analysis import Analysis
from raiffa.inference.dispatch import Problem, analysis_under
from raiffa.inference.grid.maximum import maximum
from raiffa.kernels import Kernel
from raiffa.kernels.base import Index
from raiffa.kernels.rows import Rows
from raiffa.kernels.theta import Theta
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.grid import GridModel


def is_on_points(prior: object) -> bool:
    """Whether a prior is a discrete distribution, or a mixture of point masses."""
    parts = prior.stacks if isinstance(prior, Mixture) else [prior]
    return all(isinstance(part, Discrete) for part in parts)


def on_points(prior: object, problem: Problem) -> Analysis:
    """Each point is updated on its own, as it is for a model with sufficient statistics."""
    model, rows, statistics = problem.likelihood, problem.kernel, problem.statistics
    assert isinstance(model, GridModel)
    assert isinstance(rows, Rows)
    if not is_on_points(prior):
        raise InputError(
            f"{model.parameters[0]} takes separate values, so give prior= a discrete distribution "
            f"of it, and not {prior!r}"
        )
    is_grouped = statistics is not None and statistics.groups is not None
    kernel = _RowsKernel(
        model, rows, np.arange(len(rows.all.weight)) if is_grouped else np.array(0)
    )
    return analysis_under(prior, problem._replace(likelihood=_Sampling(model), kernel=kernel))


class _Sampling(Likelihood):
    """The model's `sampling` alone, which no rule sends to the grid."""

    def __init__(self, model: GridModel[Kernel]) -> None:
        self.model, self.parameters = model, model.parameters

    def sampling(self, theta: Floats, /, **companions: Floats) -> Scalar:
        return self.model.distribution(Theta.of({self.parameters[0]: theta}), companions)

    def __repr__(self) -> str:
        return repr(self.model)


class _RowsKernel(Kernel):
    """The likelihood of the rows of some `groups`, as a function of the one parameter."""

    def __init__(self, model: GridModel[Kernel], rows: Rows, groups: Array) -> None:
        self.model, self.rows, self.groups = model, rows, groups
        [self.support] = model.ranges.values()

    def log_likelihood(self, theta: Floats) -> Floats:
        groups, values = np.broadcast_arrays(self.groups, theta)
        column = values.reshape(-1, 1).astype(float)
        at = Theta.of({self.model.parameters[0]: column})
        logs = self.model.log_likelihood(self.rows, at, groups.ravel()) + np.zeros_like(column)
        return np.fmax(logs, -np.inf).reshape(groups.shape)[()]

    def maximum(self) -> Floats:
        """A parameter on whole numbers takes the better of those about the maximum between them."""
        [found] = maximum(self.model, self.rows, len(self.rows.all.weight))
        best = np.asarray(found)[self.groups]
        if not self.model.has_discrete_parameter:
            return best
        below, above = np.floor(best), np.ceil(best)
        return np.where(self.log_likelihood(above) > self.log_likelihood(below), above, below)[()]

    def __getitem__(self, index: Index) -> Self:
        chosen = copy(self)
        chosen.groups = np.asarray(self.groups[index])
        return chosen
