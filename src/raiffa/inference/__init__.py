"""`fit`, and an analysis for each kind of prior."""

# Importing these registers their rules with `dispatch`.
from raiffa.inference import (  # noqa: F401
    discrete,
    factored,
    lazy_rules,
    mixed,
    pseudo_observations,
    rescaled,
    zellner,
)
from raiffa.inference.fitted import Fit
from raiffa.inference.fitting import fit

__all__ = ["Fit", "fit"]
