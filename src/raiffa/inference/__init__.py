"""`fit`, and an analysis for each kind of prior.

| Modules | Job |
|---|---|
| `fitting`, `fitted` | the function `fit`, and the class `Fit` |
| `inputs` | from the arguments of `fit` to statistics |
| `dispatch`, `lazy_rules`, `analysis` | which analysis a prior calls for, and what each provides |
| `summary`, `faults` | the table of a fit, and why a group may have no answer |
| `dispersion`, `survivors`, `luck` | signs that a result misleads, for the notes of a table |
| `nonparametric` | survival curves from the rows alone |

Each of the others serves one kind of prior: docs/architecture.md lists them.
"""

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
