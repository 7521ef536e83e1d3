"""Sampling models. What you give one is known; what you leave out is learned."""

from raiffa.likelihoods.base import Density, Likelihood
from raiffa.likelihoods.categories import Categorical, Multinomial
from raiffa.likelihoods.circular import VonMises
from raiffa.likelihoods.hurdle import Hurdle
from raiffa.likelihoods.hypergeometric import Hypergeometric
from raiffa.likelihoods.lifetimes import Exponential, InverseGamma, Maxwell, Pareto, Rayleigh
from raiffa.likelihoods.log_normal import LogNormal
from raiffa.likelihoods.multivariate import MultivariateNormal
from raiffa.likelihoods.normal import Estimate, Normal
from raiffa.likelihoods.overdispersed import BetaBinomial, NegativeBinomial
from raiffa.likelihoods.poisson import Poisson
from raiffa.likelihoods.predictors import WithPredictors
from raiffa.likelihoods.regression import Regression
from raiffa.likelihoods.scales import Laplace, Uniform
from raiffa.likelihoods.shapes import Beta, Gamma
from raiffa.likelihoods.student import StudentT
from raiffa.likelihoods.trials import Bernoulli, Binomial, Geometric
from raiffa.likelihoods.weibull import LogLogistic, Weibull

__all__ = [
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Density",
    "Estimate",
    "Exponential",
    "Gamma",
    "Geometric",
    "Hurdle",
    "Hypergeometric",
    "InverseGamma",
    "Laplace",
    "Likelihood",
    "LogLogistic",
    "LogNormal",
    "Maxwell",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "Pareto",
    "Poisson",
    "Rayleigh",
    "Regression",
    "StudentT",
    "Uniform",
    "VonMises",
    "Weibull",
    "WithPredictors",
]
