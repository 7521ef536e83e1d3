"""The scores of a model of one parameter that keeps its distinct rows, by central differences."""

import numpy as np

from raiffa._typing import Array
from raiffa.inference.grid.maximum import maximum
from raiffa.kernels.rows import Rows
from raiffa.kernels.scores import Scores
from raiffa.kernels.theta import Theta, Unconstrained
from raiffa.likelihoods import WithPredictors
from raiffa.likelihoods.grid import RowModel
from raiffa.sufficient import Statistics


def scores_of_rows(model: RowModel, statistics: Statistics) -> Scores | None:
    """None where the likelihood has corners or ends that move, as it then has no information."""
    kept, data, (name,) = statistics["rows"], model.kernel(statistics), model.parameters
    if model.kinks(data) or model.limits(data):
        return None
    (estimate,) = maximum(model, data, len(kept.offsets) - 1)  # type: ignore[arg-type]
    ends = model.ranges[name]
    z, group, each = Unconstrained.of(estimate, *ends).z, kept.group_index(), len(kept.weights)
    singly = kept._replace(weights=np.ones(each), offsets=np.arange(each + 1))
    rows = Rows(singly, model.observation_range[0])

    def differences(step: Array) -> tuple[Array, Array]:
        """Each row's score and information, in units of its group's `step`."""
        points = (np.c_[z] + np.c_[step] * np.array([-1.0, 0.0, 1.0]))[group]
        theta = Theta({name: Unconstrained(points, *ends)})
        below, at, above = np.transpose(model.log_likelihood(rows, theta, np.arange(each)))
        return (above - below) / 2, 2 * at - above - below

    # A first step finds the standard error, of which the second is a hundredth.
    first = 1e-4 * (1 + np.abs(z))
    score, information = differences(first / np.sqrt(1e4 * kept.total(differences(first)[1])))
    total, n = kept.total(information), kept.total(1.0)
    # The model does not say how much the squared scores vary, so the rows do.
    df = 2 * total**2 / kept.total((score**2 - information) ** 2)
    return Scores(kept.total(score**2) / total, 1 / n, np.minimum(df + 1, n))


def scores_of_regression(model: WithPredictors, statistics: Statistics) -> Scores:
    """For Poisson or binomial rows, whose score is a residual and whose information a variance."""
    data = model.kernel(statistics)
    rows, group = data.all, data.all.layout.rows
    found = maximum(model, data, len(rows.weight))  # type: ignore[arg-type]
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
