"""The distributions from which a pool's groups are drawn, and their algebra with the groups."""

from raiffa.inference.hierarchy.populations.base import Population
from raiffa.inference.hierarchy.populations.conjugate import BetaPopulation, GammaPopulation
from raiffa.inference.hierarchy.populations.normal import LatentNormalPopulation, NormalPopulation

__all__ = [
    "BetaPopulation",
    "GammaPopulation",
    "LatentNormalPopulation",
    "NormalPopulation",
    "Population",
]
