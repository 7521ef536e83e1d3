"""The families that `Hierarchy` and `EmpiricalBayes` take: their arguments and their defaults."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from raiffa._typing import Array
from raiffa.distributions import (
    Affine,
    Beta,
    BetaPrime,
    Continuous,
    Distribution,
    Exp,
    Expit,
    Gamma,
    HalfCauchy,
    InverseGamma,
    LogitNormal,
    LogNormal,
    Lomax,
    Normal,
    Transform,
)
from raiffa.inference.hierarchy.groups import (
    BinomialGroups,
    GroupLikelihood,
    NormalGroups,
    PoissonGroups,
)
from raiffa.inference.hierarchy.hyperpriors import REAL_LINE, UNIT_INTERVAL, PopulationForm
from raiffa.inference.hierarchy.pools import PoolData
from raiffa.inference.hierarchy.populations import (
    BetaPopulation,
    GammaPopulation,
    LatentNormalPopulation,
    NormalPopulation,
    Population,
)
from raiffa.inference.hierarchy.tail_rates import (
    BetaTailRates,
    GammaTailRates,
    NormalTailRates,
    TailRates,
)
from raiffa.kernels import BetaKernel, GammaKernel, InverseGammaKernel, Kernel, NormalKernel

# It makes 1 / √(1 + concentration) uniform: for a Beta, the sd as a share of its greatest value.
_WEAK_CONCENTRATION = Lomax(shape=0.5, scale=1)


class PopulationFamily(NamedTuple):
    """How the groups of a `kernel` are pooled under a `distribution` of their parameter θ.

    Attributes:
        to_parameter: the steps from z, on the unconstrained scale, to θ.
        forms: the ways to name the arguments. The first has defaults.
        defaults: the hyperpriors of its location and its spread, from a pool's typical z and the
            spread of its groups' estimates. Each is a batch over the pools if it depends on those.
    """

    distribution: type[Distribution]
    kernel: type[Kernel]
    groups: type[GroupLikelihood]
    population: type[Population]  # type: ignore[type-arg]
    tail_rates: type[TailRates]  # type: ignore[type-arg]
    to_parameter: tuple[Transform, ...]
    forms: tuple[PopulationForm, ...]
    defaults: Callable[[Array, Array], tuple[Continuous, Continuous]]

    def parameter(self, z: Continuous) -> Continuous:
        """The distribution of θ, from that of z."""
        for step in self.to_parameter:
            z = z.transformed(step)
        return z

    def default_hyperpriors(self, data: PoolData[GroupLikelihood]) -> dict[str, Continuous]:
        """The default hyperprior of each argument, by name.

        Their units come from the pooled estimate, and from the root of the groups' mean squared
        distance from it plus a typical sampling variance. A pool with no data gets a scale of 1.
        """
        (estimate, precision), count = data.groups.estimate(), data.total(1.0)
        squares = data.total((estimate - data.centre[data.layout.rows]) ** 2)
        scale = np.sqrt(squares / count + count / data.total(precision))
        defaults = self.defaults(data.centre, np.where(scale > 0, scale, 1.0))
        return dict(zip(self.forms[0][:2], defaults, strict=True))

    def __reduce__(self) -> tuple[object, ...]:
        return _family_of, (self.distribution,)


def _family_of(distribution: type[Distribution]) -> PopulationFamily:
    return FAMILIES[distribution]


# Each form's `convert`: from two arguments' coordinates to the location and the log concentration.


def _as_given(location: Array, spread: Array) -> tuple[Array, Array]:
    return location, spread


def _by_sd(mean: Array, log_sd: Array) -> tuple[Array, Array]:
    return mean, -2 * log_sd


def _by_variance(mean: Array, log_variance: Array) -> tuple[Array, Array]:
    return mean, -log_variance


def _beta_by_shapes(log_alpha: Array, log_beta: Array) -> tuple[Array, Array]:
    return log_alpha - log_beta, np.logaddexp(log_alpha, log_beta)


def _beta_by_sd(logit_mean: Array, log_sd: Array) -> tuple[Array, Array]:
    """The strength is mean × (1 − mean) / sd² − 1."""
    log_ratio = log_expit(logit_mean) + log_expit(-logit_mean) - 2 * log_sd
    # Rounding can take a hyperprior that ends at the greatest possible sd just past it.
    log_ratio = np.where(log_ratio > -1e-12, np.maximum(log_ratio, 0.0), log_ratio)
    return logit_mean, log_ratio + np.log(-np.expm1(-log_ratio))


def _gamma_by_rate(log_rate: Array, log_shape: Array) -> tuple[Array, Array]:
    return log_shape - log_rate, log_shape


def _gamma_by_scale(log_scale: Array, log_shape: Array) -> tuple[Array, Array]:
    return log_shape + log_scale, log_shape


def _gamma_by_sd(log_mean: Array, log_sd: Array) -> tuple[Array, Array]:
    """The shape is (mean / sd)²."""
    return log_mean, 2 * (log_mean - log_sd)


_ALL = (
    PopulationFamily(
        Beta,
        BetaKernel,
        BinomialGroups,
        BetaPopulation,
        BetaTailRates,
        to_parameter=(Expit(),),
        forms=(
            PopulationForm("mean", "strength", -1, _as_given, UNIT_INTERVAL),
            PopulationForm("alpha", "beta", -1, _beta_by_shapes),
            PopulationForm("mean", "sd", 2, _beta_by_sd, UNIT_INTERVAL),
        ),
        defaults=lambda z, _: (Beta(1, 1), _WEAK_CONCENTRATION),
    ),
    PopulationFamily(
        Gamma,
        GammaKernel,
        PoissonGroups,
        GammaPopulation,
        GammaTailRates,
        to_parameter=(Exp(),),
        forms=(
            PopulationForm("mean", "shape", -1, _as_given),
            PopulationForm("rate", "shape", -1, _gamma_by_rate),
            PopulationForm("scale", "shape", -1, _gamma_by_scale),
            PopulationForm("mean", "sd", 2, _gamma_by_sd),
        ),
        defaults=lambda z, _: (LogNormal(mean_log=z, sd_log=3), _WEAK_CONCENTRATION),
    ),
    # 1 / θ has a gamma population, whose rate is this family's scale.
    PopulationFamily(
        InverseGamma,
        InverseGammaKernel,
        PoissonGroups,
        GammaPopulation,
        GammaTailRates,
        to_parameter=(Affine(-1.0, 0.0), Exp()),
        forms=(PopulationForm("scale", "shape", -1, _gamma_by_rate),),
        defaults=lambda z, _: (BetaPrime(0.5, 0.5, scale=np.exp(-z)), _WEAK_CONCENTRATION),
    ),
    PopulationFamily(
        Normal,
        NormalKernel,
        NormalGroups,
        NormalPopulation,
        NormalTailRates,
        to_parameter=(),
        forms=(
            PopulationForm("mean", "sd", 2, _by_sd, REAL_LINE),
            PopulationForm("mean", "variance", 1, _by_variance, REAL_LINE),
            PopulationForm("mean", "precision", -1, _as_given, REAL_LINE),
        ),
        defaults=lambda z, spread: (Normal(mean=z, sd=10 * spread), HalfCauchy(scale=spread)),
    ),
    PopulationFamily(
        LogitNormal,
        BetaKernel,
        BinomialGroups,
        LatentNormalPopulation,
        NormalTailRates,
        to_parameter=(Expit(),),
        forms=(PopulationForm("mean_logit", "sd_logit", 2, _by_sd, REAL_LINE),),
        defaults=lambda z, _: (Normal(mean=0, sd=3), HalfCauchy(scale=1)),
    ),
    PopulationFamily(
        LogNormal,
        GammaKernel,
        PoissonGroups,
        LatentNormalPopulation,
        NormalTailRates,
        to_parameter=(Exp(),),
        forms=(PopulationForm("mean_log", "sd_log", 2, _by_sd, REAL_LINE),),
        defaults=lambda z, _: (Normal(mean=z, sd=3), HalfCauchy(scale=1)),
    ),
)
FAMILIES = {family.distribution: family for family in _ALL}
