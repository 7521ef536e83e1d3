"""Immutable probability distributions whose parameters broadcast.

Start with `core.scalar`, which has every method that users call, and then read one of the
`families`. `mixtures`, `joint`, `integrated` and `contrasts` build on those two packages.

`__all__` lists what users see as `rf.Beta` and so on. The other names here are what raiffa's other
packages build on: they import from this module, and not from the modules behind it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from raiffa.distributions.core.base import Coordinate as Coordinate
from raiffa.distributions.core.base import Distribution, Flat, Joint
from raiffa.distributions.core.base import Draws as Draws
from raiffa.distributions.core.base import Generator as Generator
from raiffa.distributions.core.base import MarginalKey as MarginalKey
from raiffa.distributions.core.base import Seed as Seed
from raiffa.distributions.core.base import format_parameter as format_parameter
from raiffa.distributions.core.batched import Batched as Batched
from raiffa.distributions.core.batched import Field as Field
from raiffa.distributions.core.batched import Shape as Shape
from raiffa.distributions.core.batched import common_shape as common_shape
from raiffa.distributions.core.continuous import Continuous
from raiffa.distributions.core.dependence import Dependence as Dependence
from raiffa.distributions.core.dependence import pool_of as pool_of
from raiffa.distributions.core.discrete import Discrete, PointMass
from raiffa.distributions.core.discrete import TransformedDiscrete as TransformedDiscrete
from raiffa.distributions.core.domains import NONNEGATIVE as NONNEGATIVE
from raiffa.distributions.core.domains import NONZERO as NONZERO
from raiffa.distributions.core.domains import OPEN_UNIT as OPEN_UNIT
from raiffa.distributions.core.domains import POSITIVE as POSITIVE
from raiffa.distributions.core.domains import POSITIVE_WHOLE as POSITIVE_WHOLE
from raiffa.distributions.core.domains import PROBABILITY as PROBABILITY
from raiffa.distributions.core.domains import REAL as REAL
from raiffa.distributions.core.domains import WHOLE as WHOLE
from raiffa.distributions.core.domains import Domain as Domain
from raiffa.distributions.core.domains import Numbers as Numbers
from raiffa.distributions.core.domains import as_floats as as_floats
from raiffa.distributions.core.domains import broadcast_shape as broadcast_shape
from raiffa.distributions.core.domains import require as require
from raiffa.distributions.core.family import Family as Family
from raiffa.distributions.core.inversion import QuantileSearch as QuantileSearch
from raiffa.distributions.core.inversion import invert_cdf as invert_cdf
from raiffa.distributions.core.scalar import Interval as Interval
from raiffa.distributions.core.scalar import Scalar
from raiffa.distributions.core.tails import Tail as Tail
from raiffa.distributions.core.transformed import Transformed as Transformed
from raiffa.distributions.core.transformed import TransformedContinuous as TransformedContinuous
from raiffa.distributions.core.transforms import Affine as Affine
from raiffa.distributions.core.transforms import Chain as Chain
from raiffa.distributions.core.transforms import Exp as Exp
from raiffa.distributions.core.transforms import Expit as Expit
from raiffa.distributions.core.transforms import Log as Log
from raiffa.distributions.core.transforms import LogExpit as LogExpit
from raiffa.distributions.core.transforms import LogExpm1Exp as LogExpm1Exp
from raiffa.distributions.core.transforms import Power as Power
from raiffa.distributions.core.transforms import Transform as Transform
from raiffa.distributions.core.transforms import from_unconstrained as from_unconstrained
from raiffa.distributions.families.beta import Beta, BetaPrime
from raiffa.distributions.families.beta_counts import BetaBinomial, BetaNegativeBinomial
from raiffa.distributions.families.beta_inequality import log_prob_less as log_prob_less
from raiffa.distributions.families.circular import VonMises
from raiffa.distributions.families.circular import mean_direction as mean_direction
from raiffa.distributions.families.counts import Binomial, NegativeBinomial, Poisson
from raiffa.distributions.families.folded import HalfCauchy, HalfNormal, HalfStudentT
from raiffa.distributions.families.gamma import Gamma, InverseGamma
from raiffa.distributions.families.hypergeometric import Hypergeometric
from raiffa.distributions.families.laplace import Laplace
from raiffa.distributions.families.named_gammas import ChiSquared, Exponential
from raiffa.distributions.families.normal import LogitNormal, LogNormal, Normal, StudentT
from raiffa.distributions.families.power_laws import DoubleLomax, Lomax, Pareto, UniformPareto
from raiffa.distributions.families.standard import has_closed_form as has_closed_form
from raiffa.distributions.families.symmetric import Symmetrised as Symmetrised
from raiffa.distributions.families.uniform import Uniform
from raiffa.distributions.joint.categories import Categorical
from raiffa.distributions.joint.categories import Labels as Labels
from raiffa.distributions.joint.coefficients import INTERCEPT as INTERCEPT
from raiffa.distributions.joint.coefficients import (
    VectorNormalInverseGamma as VectorNormalInverseGamma,
)
from raiffa.distributions.joint.dirichlet import Dirichlet, DirichletMultinomial
from raiffa.distributions.joint.dirichlet import sum_after as sum_after
from raiffa.distributions.joint.elliptical import MultivariateNormal, MultivariateT
from raiffa.distributions.joint.gram import Gram as Gram
from raiffa.distributions.joint.multivariate import Multivariate as Multivariate
from raiffa.distributions.joint.multivariate import read_vector as read_vector
from raiffa.distributions.joint.normal_inverse_gamma import NormalInverseGamma
from raiffa.distributions.joint.pair import Pair
from raiffa.distributions.joint.wishart import InverseWishart, NormalInverseWishart
from raiffa.distributions.mixtures.mixture import JointMixture as JointMixture
from raiffa.distributions.mixtures.mixture import Mixture
from raiffa.distributions.mixtures.mixture import as_mixture as as_mixture
from raiffa.distributions.mixtures.mixture import componentwise as componentwise
from raiffa.distributions.mixtures.mixture import flat_mixture as flat_mixture
from raiffa.distributions.pseudo_observations import PseudoObservations
from raiffa.distributions.scipy_adapter import from_scipy as from_scipy

if TYPE_CHECKING:
    from raiffa.distributions.contrasts.arithmetic import add as add
    from raiffa.distributions.contrasts.arithmetic import (
        as_atoms_and_densities as as_atoms_and_densities,
    )
    from raiffa.distributions.contrasts.arithmetic import atom_at_zero as atom_at_zero
    from raiffa.distributions.contrasts.arithmetic import divide as divide
    from raiffa.distributions.contrasts.arithmetic import multiply as multiply
    from raiffa.distributions.contrasts.arithmetic import recentred as recentred
    from raiffa.distributions.contrasts.arithmetic import subtract as subtract
    from raiffa.distributions.contrasts.breakpoints import MAX_BREAKPOINTS as MAX_BREAKPOINTS
    from raiffa.distributions.contrasts.breakpoints import valid_breakpoints as valid_breakpoints
    from raiffa.distributions.contrasts.common_support import CommonSupport as CommonSupport
    from raiffa.distributions.contrasts.common_support import Restriction as Restriction
    from raiffa.distributions.contrasts.common_support import SupportPoint as SupportPoint
    from raiffa.distributions.contrasts.contrast import Contrast as Contrast
    from raiffa.distributions.contrasts.effective_support import (
        effective_support as effective_support,
    )
    from raiffa.distributions.contrasts.effective_support import is_analytic as is_analytic
    from raiffa.distributions.contrasts.effective_support import (
        is_small_mixture as is_small_mixture,
    )
    from raiffa.distributions.contrasts.grid_densities import write_density as write_density
    from raiffa.distributions.contrasts.normal_ratio import normal_ratio as normal_ratio
    from raiffa.distributions.contrasts.operand import Operand as Operand
    from raiffa.distributions.families.skew_corrected import SkewCorrectedT as SkewCorrectedT
    from raiffa.distributions.integrated.compound import Compound as Compound
    from raiffa.distributions.integrated.compound import ContinuousCompound as ContinuousCompound
    from raiffa.distributions.integrated.compound import CountCompound as CountCompound
    from raiffa.distributions.integrated.compound import NodeCompound as NodeCompound
    from raiffa.distributions.integrated.compound import compound as compound
    from raiffa.distributions.integrated.compound import log_average_between as log_average_between
    from raiffa.distributions.integrated.mixing import NodeMixing as NodeMixing
    from raiffa.distributions.integrated.mixing import Nodes as Nodes
    from raiffa.distributions.integrated.nesting import table_error as table_error
    from raiffa.distributions.integrated.nesting import tabulated as tabulated
    from raiffa.distributions.integrated.numerical import (
        NumericalDistribution as NumericalDistribution,
    )
    from raiffa.distributions.integrated.numerical import ReadFromTable as ReadFromTable
    from raiffa.distributions.integrated.numerical import Tabulated as Tabulated
    from raiffa.distributions.integrated.numerical import normalise as normalise
    from raiffa.distributions.integrated.unconstrained import (
        UnconstrainedDensity as UnconstrainedDensity,
    )
    from raiffa.distributions.integrated.wrapped import Wrapped as Wrapped
    from raiffa.distributions.joint.mean_score import mean_score as mean_score
    from raiffa.distributions.joint.skew_student import (
        mean_plus_half_variance as mean_plus_half_variance,
    )
    from raiffa.distributions.mixtures.continuous import ContinuousMixture as ContinuousMixture
    from raiffa.distributions.mixtures.spike_and_slab import SpikeAndSlab as SpikeAndSlab

__all__ = [
    "Beta",
    "BetaBinomial",
    "BetaNegativeBinomial",
    "BetaPrime",
    "Binomial",
    "Categorical",
    "ChiSquared",
    "Continuous",
    "Dirichlet",
    "DirichletMultinomial",
    "Discrete",
    "Distribution",
    "DoubleLomax",
    "Exponential",
    "Flat",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "Hypergeometric",
    "InverseGamma",
    "InverseWishart",
    "Joint",
    "Laplace",
    "LogNormal",
    "LogitNormal",
    "Lomax",
    "Mixture",
    "MultivariateNormal",
    "MultivariateT",
    "NegativeBinomial",
    "Normal",
    "NormalInverseGamma",
    "NormalInverseWishart",
    "Pair",
    "Pareto",
    "PointMass",
    "Poisson",
    "PseudoObservations",
    "Scalar",
    "StudentT",
    "Uniform",
    "UniformPareto",
    "VonMises",
]

# These load on first use, which keeps `import raiffa` quick.
_LAZY = {
    "add": "contrasts.arithmetic",
    "as_atoms_and_densities": "contrasts.arithmetic",
    "atom_at_zero": "contrasts.arithmetic",
    "divide": "contrasts.arithmetic",
    "is_small_mixture": "contrasts.effective_support",
    "multiply": "contrasts.arithmetic",
    "recentred": "contrasts.arithmetic",
    "subtract": "contrasts.arithmetic",
    "CommonSupport": "contrasts.common_support",
    "SupportPoint": "contrasts.common_support",
    "Restriction": "contrasts.common_support",
    "valid_breakpoints": "contrasts.breakpoints",
    "Contrast": "contrasts.contrast",
    "effective_support": "contrasts.effective_support",
    "is_analytic": "contrasts.effective_support",
    "write_density": "contrasts.grid_densities",
    "MAX_BREAKPOINTS": "contrasts.breakpoints",
    "normal_ratio": "contrasts.normal_ratio",
    "Operand": "contrasts.operand",
    "SkewCorrectedT": "families.skew_corrected",
    "Compound": "integrated.compound",
    "ContinuousCompound": "integrated.compound",
    "CountCompound": "integrated.compound",
    "NodeCompound": "integrated.compound",
    "compound": "integrated.compound",
    "log_average_between": "integrated.compound",
    "NodeMixing": "integrated.mixing",
    "Nodes": "integrated.mixing",
    "NumericalDistribution": "integrated.numerical",
    "ReadFromTable": "integrated.numerical",
    "Tabulated": "integrated.numerical",
    "normalise": "integrated.numerical",
    "table_error": "integrated.nesting",
    "tabulated": "integrated.nesting",
    "UnconstrainedDensity": "integrated.unconstrained",
    "Wrapped": "integrated.wrapped",
    "mean_score": "joint.mean_score",
    "mean_plus_half_variance": "joint.skew_student",
    "ContinuousMixture": "mixtures.continuous",
    "SpikeAndSlab": "mixtures.spike_and_slab",
}

if not TYPE_CHECKING:  # Hidden from type checkers, which would otherwise accept any name.

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
        return value
