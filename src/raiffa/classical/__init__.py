"""Classical tests of normal samples, each with the posterior that matches it."""

from raiffa.classical.procedures import t_test, variance_test, z_test
from raiffa.classical.results import Result

__all__ = ["Result", "t_test", "variance_test", "z_test"]
