"""A derivation with the numbers in: some data, a prior, and the posterior that `fit` gives."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from raiffa._typing import Array
from raiffa.distributions import Distribution
from raiffa.errors import InputError, unknown
from raiffa.inference import Fit
from raiffa.symbolic.conjugacy.conjugate import ConjugateAnalysis, for_fitting
from raiffa.symbolic.fitting.reparameterisation import in_family
from raiffa.symbolic.solutions.result import Result
from raiffa.symbolic.solutions.setting import ConjugateSetting, Setting
from raiffa.symbolic.solutions.typed_priors import TypedPrior
from raiffa.symbolic.solutions.worked_steps import (
    INTERVALS,
    ConjugateSteps,
    IntervalKind,
    WorkedSteps,
)
from raiffa.symbolic.typesetting.numbers import parameters_of


class WorkedExample(Result):
    """The steps with numbers in, the `fit` that they describe, and its `posterior`."""

    fit: Fit
    posterior: Distribution


def checked_columns(
    setting: Setting, data: ArrayLike, companions: Mapping[str, ArrayLike]
) -> Array:
    """A table with a line for x, for the weights and for each symbolic constant."""
    names = ["weights", *(name.name for name in setting.analysis.model.constants)]
    for name in companions.keys() - set(names):
        raise InputError(unknown("argument", name, names))
    for name in names[1:]:
        if name not in companions:
            raise InputError(f"the data need a value of {name}, or one for each observation")
    try:
        columns = [np.asarray(c, float) for c in (data, *(companions.get(n, 1) for n in names))]
        if columns[0].ndim == 1 and not np.isnan(columns[0]).all():
            return np.array([np.broadcast_to(column, columns[0].shape) for column in columns])
    except (TypeError, ValueError):
        pass
    raise InputError("the data must be a list of numbers, and any other column must be as long")


def worked(
    setting: Setting,
    fit: Fit,
    table: Array,
    typed: TypedPrior | None,
    mass: float,
    interval: IntervalKind,
) -> WorkedExample:
    """The steps that describe a fit to `table`. Its prior was `typed`, if that is not None."""
    if interval not in INTERVALS:
        raise InputError(unknown("interval", interval, INTERVALS))
    writer = WorkedSteps(setting, fit, table, typed)
    if isinstance(setting, ConjugateSetting):
        before, after = (_member(setting, each) for each in (fit.analysis.prior, fit.posterior))
        if before is not None and after is not None:
            writer = ConjugateSteps(setting, fit, table, typed, before, after)
    answer = writer.answer(mass, interval)
    steps = [writer.data(), *writer.update(), writer.estimates(), answer]
    return WorkedExample(setting, steps, fit=fit, posterior=fit.posterior)


def _member(setting: ConjugateSetting, distribution: object) -> list[float] | None:
    """The parameters of a prior or a posterior in the named family, if it is in that."""
    is_fitted_by_name = isinstance(for_fitting(setting.analysis), ConjugateAnalysis)
    if setting.update.is_bound_on_parameter or not is_fitted_by_name:
        return None
    if not isinstance(distribution, Distribution):
        return None
    member = in_family(setting.analysis, distribution)
    is_named = type(member) is setting.family.distribution
    return parameters_of(member) if member is not None and is_named else None
