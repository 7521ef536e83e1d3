"""The scores of a model that keeps its distinct rows, by central differences."""

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import Distribution
from raiffa.inference.grid.maximum import maximum
from raiffa.inference.grid.posterior import OnGrid
from raiffa.inference.grid.quantities import read_formula
from raiffa.kernels.rows import Rows
from raiffa.kernels.scores import Scores
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods import WithPredictors
from raiffa.likelihoods.grid import RowModel
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Statistics

# The step of a gradient, in standard deviations.
_STEP = 1e-3


@quiet
def least_favourable_direction(model: RowModel, posterior: Distribution, text: str) -> Array | None:
    """For each group, Σ ∇g on the parameters' unconstrained scales, for a formula g.

    Along it, the squared scores over the information are the sandwich variance of g over the
    model's own (Stein, 1956). It is None unless the posterior is on a grid.
    """
    if not isinstance(posterior, OnGrid):
        return None
    density, formula = posterior.integrals.density, read_formula(model, posterior, text, {})
    (location, factor, *_), groups = density.modes, np.arange(density.size)[:, None]

    def theta_at(steps: Array) -> Theta:
        """At steps from the mode of shape (groups, points, coordinates), in standard deviations."""
        points = location[:, :1] + steps @ factor[:, 0].mT
        return density.theta(list(np.moveaxis(points, 2, 0)), groups)

    axes = _STEP * np.eye(len(density.names))
    gradient = formula.unconstrained(theta_at(axes)) - formula.unconstrained(theta_at(-axes))
    step = np.asarray(gradient / np.linalg.norm(gradient, axis=1, keepdims=True))[:, None]
    ends = theta_at(_STEP * np.hstack([-step, step]))
    z = [Unconstrained.of(ends[name], *model.ranges[name]).z for name in model.parameters]
    change = np.diff(np.array(z))[..., 0].T
    return np.asarray(change / abs(change).max(axis=1, keepdims=True))


def scores_of_rows(model: RowModel, statistics: Statistics, direction: Array) -> Scores | None:
    """The scores along a `direction` on the unconstrained scales, at the maximum likelihood.

    They are None where the likelihood has corners or ends that move, as it has no information.
    """
    kept, data = statistics["rows"], model.kernel(statistics)
    if model.kinks(data) or model.limits(data):
        return None
    estimates = zip(model.parameters, _estimates(model, data), strict=True)
    z = np.stack([Unconstrained.of(x, *model.ranges[name]).z for name, x in estimates], axis=1)
    group, each = kept.group_index(), len(kept.weights)
    singly = kept._replace(weights=np.ones(each), offsets=np.arange(each + 1))
    rows = Rows(singly, model.observation_range[0])

    def differences(step: Array) -> tuple[Array, Array]:
        """Each row's score and information, in units of its group's `step`."""
        points = z[..., None] + np.multiply.outer(np.c_[step] * direction, [-1.0, 0.0, 1.0])
        columns = zip(model.parameters, points[group].swapaxes(0, 1), strict=True)
        theta = Theta({name: Unconstrained(x, *model.ranges[name]) for name, x in columns})
        below, at, above = np.transpose(model.log_likelihood(rows, theta, np.arange(each)))
        return (above - below) / 2, 2 * at - above - below

    # A first step finds the standard error, of which the second is a hundredth.
    first = 1e-4 * (1 + abs(z * direction).max(axis=1))
    score, information = differences(first / np.sqrt(1e4 * kept.total(differences(first)[1])))
    total, n = kept.total(information), kept.total(1.0)
    # The model does not say how much the squared scores vary, so the rows do.
    df = 2 * total**2 / kept.total((score**2 - information) ** 2)
    return Scores(kept.total(score**2) / total, z.shape[1] / n, np.minimum(df + 1, n))


def scores_of_regression(model: WithPredictors, statistics: Statistics) -> Scores:
    """For Poisson or binomial rows, whose score is a residual and whose information a variance."""
    data = model.kernel(statistics)
    rows, group = data.all, data.all.layout.rows
    found = _estimates(model, data)
    estimates = np.stack([np.asarray(each) for each in found])
    at_rows = dict(zip(model.parameters, np.nan_to_num(estimates)[:, group], strict=True))
    fitted = model.distribution(Theta.of(at_rows), rows.given)
    residuals, variances = rows.x - fitted.mean(), np.asarray(fitted.var())
    moments = ((rows.given[name], *rows.mean_and_sd(rows.given[name])) for name in model.predictors)
    scaled = [np.nan_to_num((x - mean[group]) / sd[group]) for x, mean, sd in moments]
    design = np.stack([np.ones(len(group)), *scaled], axis=1)
    outer = design[:, :, None] * design[:, None]
    inverse = np.linalg.pinv(rows.layout.sum((rows.weights * variances)[:, None, None] * outer))
    leverages = variances * (inverse[group] * outer).sum(axis=(1, 2))
    information = np.where(np.isnan(estimates[0]), np.nan, rows.total(variances))
    return Scores(
        rows.total(residuals**2) / information,
        rows.total(leverages * variances) / information,
        information**2 / rows.total(variances**2),
        2 / information,
    )


def _estimates(model: RowModel, data: Rows) -> list[Floats]:
    return maximum(model, data, len(data.all.weight))  # type: ignore[arg-type]
