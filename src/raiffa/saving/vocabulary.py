"""The names that models and priors may use in text: on the command line, and in saved fits."""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

import raiffa
from raiffa.distributions import Distribution
from raiffa.errors import InputError, RaiffaError
from raiffa.inference.pseudo_observations import natural_conjugate
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.catalogue import BY_NAME
from raiffa.text import read_model

# What builds a prior besides the distributions. None of these may touch a file.
PRIOR_BUILDERS = ("EmpiricalBayes", "Hierarchy", "Zellner", "elicit", "robustify")
ABSTRACT = ("Continuous", "Discrete", "Distribution", "Joint", "Scalar")


def read_likelihood(text: str) -> Likelihood:
    """A likelihood, written as in Python without `lk.`. Empty brackets may be left out.

    >>> read_likelihood("Poisson"), read_likelihood("Normal(sd=2)")
    (Poisson(), Normal(sd=2))
    """
    likelihood = _read(text, _LIKELIHOODS)
    if not isinstance(likelihood, Likelihood):
        raise InputError(f"{text[:60]!r} is not a model, such as Poisson or 'Normal(sd=2)'")
    return likelihood


def read_prior(text: str, also: Mapping[str, object] | None = None) -> object:
    """A prior, written as in Python without `rf.`. The text may `also` call these names.

    >>> read_prior("4 / ChiSquared(6)")
    InverseGamma(shape=3, scale=2)
    """
    names: dict[str, object] = {
        name: value
        for name, value in vars(raiffa.distributions).items()
        if name in raiffa.distributions.__all__
        if isinstance(value, type) and issubclass(value, Distribution) and name not in ABSTRACT
    }
    # Those that the text does not mention are only suggestions, and need not be imported.
    names |= {name: name in text and getattr(raiffa, name) for name in PRIOR_BUILDERS}
    if "NaturalConjugate" in text:
        # Its first argument is a likelihood, and the names of those are taken by distributions.
        text = re.sub(r"(NaturalConjugate\(\s*)", r"\1of_", text)
        names |= {f"of_{name}": kind for name, kind in _LIKELIHOODS.items()}
        names["NaturalConjugate"] = natural_conjugate
    return _read(text, {**names, **(also or {})})


def exact_text(value: object, read: Callable[[str], object]) -> str:
    """The text from which `read` rebuilds `value`."""
    with np.printoptions(threshold=sys.maxsize):
        text = repr(value)
    with suppress(RaiffaError):
        if read(text) == value:
            return text
    raise InputError(
        f"{text[:80]} cannot be saved, since it cannot be written as text and read back exactly: "
        "use one of raiffa's named families, or a Mixture from approximate()"
    )


def _read(text: str, names: Mapping[str, object]) -> object:
    return read_model(f"{text}()" if text.strip().isidentifier() else text, names)


def _derived(*arguments: object, **named: object) -> Likelihood:
    from raiffa.symbolic.likelihood import Derived

    build: Callable[..., Likelihood] = Derived
    return build(*arguments, **named)


_LIKELIHOODS = {**BY_NAME, "Derived": _derived}
