"""Exact Bayesian inference: conjugate analysis from any table.

>>> from raiffa import likelihoods as lk
>>> fit(lk.Poisson(), [3, 0, 5], prior=Gamma(shape=2, rate=1)).posterior
Gamma(shape=10, rate=4)
"""

from importlib import import_module
from typing import TYPE_CHECKING

# CPython runs SciPy's start-up a fifth slower from deep inside a chain of imports.
import scipy.special  # noqa: F401

from raiffa.distributions import *  # noqa: F403
from raiffa.errors import AccuracyError as AccuracyError
from raiffa.errors import DataError as DataError
from raiffa.errors import ImproperError as ImproperError
from raiffa.errors import InputError as InputError
from raiffa.errors import RaiffaError as RaiffaError

if TYPE_CHECKING:
    from raiffa import classical as classical
    from raiffa import likelihoods as likelihoods
    from raiffa.decisions import compare as compare
    from raiffa.decisions import difference as difference
    from raiffa.decisions import expected_loss as expected_loss
    from raiffa.decisions import log_bayes_factor as log_bayes_factor
    from raiffa.decisions import prob_best as prob_best
    from raiffa.decisions import prob_greater as prob_greater
    from raiffa.decisions import product as product
    from raiffa.decisions import ratio as ratio
    from raiffa.decisions import total as total
    from raiffa.decisions.trial import Arm as Arm
    from raiffa.decisions.trial import Predictive as Predictive
    from raiffa.decisions.trial import Rule as Rule
    from raiffa.decisions.trial import Trial as Trial
    from raiffa.experiments import Experiment as Experiment
    from raiffa.experiments import Metric as Metric
    from raiffa.experiments import experiment as experiment
    from raiffa.files.sources import File as File
    from raiffa.inference import Fit as Fit
    from raiffa.inference import fit as fit
    from raiffa.inference.hierarchy import EmpiricalBayes as EmpiricalBayes
    from raiffa.inference.hierarchy import Hierarchy as Hierarchy
    from raiffa.inference.zellner import Zellner as Zellner
    from raiffa.priors import approximate as approximate
    from raiffa.priors import effective_sample_size as effective_sample_size
    from raiffa.priors import elicit as elicit
    from raiffa.priors import robustify as robustify
    from raiffa.priors.rbest import read_rbest as read_rbest
    from raiffa.priors.rbest import write_rbest as write_rbest
    from raiffa.saving.saved import load as load
    from raiffa.sufficient import Moments as Moments
    from raiffa.symbolic import de_finetti as de_finetti
    from raiffa.symbolic import derive as derive

__version__ = "0.2.0"

# These load on first use, which keeps `import raiffa` quick.
_LAZY = {
    "Arm": "decisions.trial",
    "EmpiricalBayes": "inference.hierarchy",
    "Experiment": "experiments",
    "File": "files.sources",
    "Fit": "inference",
    "Hierarchy": "inference.hierarchy",
    "Metric": "experiments",
    "Moments": "sufficient",
    "Predictive": "decisions.trial",
    "Rule": "decisions.trial",
    "Trial": "decisions.trial",
    "Zellner": "inference.zellner",
    "approximate": "priors",
    "classical": "classical",
    "compare": "decisions",
    "de_finetti": "symbolic",
    "derive": "symbolic",
    "difference": "decisions",
    "effective_sample_size": "priors",
    "elicit": "priors",
    "expected_loss": "decisions",
    "experiment": "experiments",
    "fit": "inference",
    "likelihoods": "likelihoods",
    "load": "saving.saved",
    "log_bayes_factor": "decisions",
    "prob_best": "decisions",
    "prob_greater": "decisions",
    "product": "decisions",
    "ratio": "decisions",
    "read_rbest": "priors.rbest",
    "robustify": "priors",
    "total": "decisions",
    "write_rbest": "priors.rbest",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'raiffa' has no attribute {name!r}")
    module = import_module(f"raiffa.{_LAZY[name]}")
    value = globals()[name] = module if _LAZY[name] == name else getattr(module, name)
    return value


def __dir__() -> list[str]:
    ours = (
        n for n, value in globals().items() if getattr(value, "__module__", "").startswith("raiffa")
    )
    return sorted({*ours, *_LAZY} - {"__dir__", "__getattr__"})
