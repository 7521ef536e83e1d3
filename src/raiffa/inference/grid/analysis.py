"""The analysis of a model on a grid."""

from collections.abc import Mapping
from functools import cached_property
from math import inf

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.distributions import (
    Distribution,
    Flat,
    Joint,
    Mixture,
    NormalInverseGamma,
    Pair,
    Scalar,
    from_scipy,
)
from raiffa.errors import ImproperError, InputError
from raiffa.inference.analysis import Analysis, require_evidence
from raiffa.inference.dispatch import Problem, require_single
from raiffa.inference.grid.density.model import ModelDensity
from raiffa.inference.grid.density.priors import independent_priors
from raiffa.inference.grid.formulas.reader import complete_conditions
from raiffa.inference.grid.maximum import maximum
from raiffa.inference.grid.posterior import GridPosterior, ModelIntegrals, OnGrid
from raiffa.inference.grid.predictive import predictive
from raiffa.kernels import Kernel
from raiffa.kernels.base import Estimate
from raiffa.kernels.rows import Rows
from raiffa.likelihoods.grid import MOST_PARAMETERS, GridModel
from raiffa.numerics.elementwise import quiet


class GridAnalysis(Analysis):
    """Independent priors, or one joint prior. Nothing is integrated until it is asked for."""

    likelihood: GridModel[Kernel]
    prior: Distribution | dict[str, Distribution]

    @quiet
    def __init__(self, prior: object, problem: Problem) -> None:
        model, statistics = problem.likelihood, problem.statistics
        assert isinstance(model, GridModel)
        if statistics is None:
            raise InputError(f"{model!r} under this prior cannot be a part of another model")
        if len(model.parameters) > MOST_PARAMETERS:
            raise InputError(
                f"{model!r} has {len(model.parameters)} parameters, {list(model.parameters)}, and "
                f"a grid integrates at most {MOST_PARAMETERS}: drop a predictor, or group by it"
            )
        priors, joint = _priors(model, from_scipy(prior))
        self.likelihood, self.kernel = model, problem.kernel
        self.prior = joint or (priors if len(priors) > 1 else priors[model.parameters[0]])
        size = 1 if statistics.groups is None else len(statistics.groups)
        self._members = np.array(0) if statistics.groups is None else np.arange(size)
        is_flat = statistics.groups is not None or isinstance(self.kernel, Rows)
        data = self.kernel if is_flat else self.kernel[None]
        factors = dict.fromkeys(priors, Flat()) if joint else priors
        columns = tuple(np.asarray(x).tobytes() for x in statistics.columns().values())
        density = ModelDensity(model, data, size, factors, joint)
        self._integrals = ModelIntegrals(density, priors, (model, *priors.values(), joint, columns))

    @cached_property
    def posterior(self) -> Distribution:  # type: ignore[override]
        joint = GridPosterior(self._integrals, self._members.astype(float))
        return joint if len(self.likelihood.parameters) > 1 else joint._marginal(0)

    def is_impossible(self) -> bool:
        """Never for the whole fit: a group whose rows are impossible has a fault that says so."""
        return False

    def log_evidence(self, log_base: Floats) -> Floats:
        """It is infinite for a group whose posterior is improper, and NaN for one that fails."""
        if isinstance(self.prior, Distribution):
            require_evidence(self.prior)
        elif improper := [name for name, prior in self.prior.items() if not prior.is_proper]:
            raise ImproperError(
                f"there is no evidence under an improper prior: give a proper one for {improper}"
            )
        faults = self._integrals.checked_faults
        kinds = [None, *(kind for kind, _ in faults.errors)]
        is_improper = np.take([kind is ImproperError for kind in kinds], np.int64(faults.code))
        if not self._members.shape and faults.errors:
            kind, message = faults.errors[0]
            raise kind(message)
        return log_base + np.where(is_improper, inf, self._integrals.log_total)[self._members]

    def predictive(self, **companions: Floats) -> Distribution:
        model = self.likelihood
        if (values := companions.pop("predictors", None)) is not None:
            companions |= zip(model.predictors, np.asarray(values), strict=True)
        if "trials" in model.conditions and "trials" not in companions:
            raise InputError(f"the predictive of {model!r} needs trials=")
        return predictive(self._integrals, self._members, complete_conditions(model, companions))

    def maximum(self) -> Estimate:
        if not isinstance(self.kernel, Rows):
            return super().maximum()
        found = maximum(self.likelihood, self.kernel, self._members.size)
        estimates: list[Array] = [np.asarray(values)[self._members] for values in found]
        return tuple(estimates) if len(estimates) > 1 else estimates[0]


def _priors(
    model: GridModel[Kernel], prior: object
) -> tuple[dict[str, Distribution], Joint | None]:
    """A prior for each parameter; and the joint prior, if they are the marginals of one."""
    names = model.parameters
    if prior is None or (isinstance(prior, Distribution) and prior == model.reference_prior):
        return independent_priors(model, {}), None
    if isinstance(prior, Mapping):
        return independent_priors(model, prior), None
    if isinstance(prior, Flat):
        return dict.fromkeys(names, prior), None
    if isinstance(prior, Scalar) and len(names) == 1:
        return independent_priors(model, {names[0]: prior}), None
    if isinstance(prior, Joint) and _is_joint_of(prior, names):
        require_single(prior)
        prior.require_proper()
        return {name: prior.marginal(j) for j, name in enumerate(names)}, prior
    entries = ", ".join(f"{name!r}: ..." for name in names)
    raise InputError(
        f"{model!r} takes a prior for each parameter, as in prior={{{entries}}}, and not {prior!r}"
    )


def _is_joint_of(prior: Distribution, names: tuple[str, ...]) -> bool:
    """Whether a joint distribution is one of these parameters."""
    match prior:
        case Mixture():
            return all(_is_joint_of(stack, names) for stack in prior.stacks)
        case Pair():
            return prior.names == names
        case OnGrid():
            return prior.integrals.density.names == names
    return type(prior) is NormalInverseGamma and [n.split("_")[0] for n in names] == [
        "mean",
        "variance",
    ]
