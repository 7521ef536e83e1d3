"""Conjugate analyses derived from the text of a density, with SymPy."""

from raiffa.symbolic.derivation import Derivation, derive
from raiffa.symbolic.solutions.de_finetti import de_finetti

__all__ = ["Derivation", "de_finetti", "derive"]
