"""Beta, gamma and normal mixtures in the JSON form of the R package RBesT."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from raiffa.distributions import POSITIVE, Beta, Distribution, Gamma, Mixture, Normal, as_mixture
from raiffa.errors import DataError, InputError, unknown
from raiffa.files.writing import write

# For each of RBesT's classes: our family, its names for the canonical parameters, and the
# likelihoods that it may be marked for, the usual one first.
_CLASSES: dict[str, tuple[type[Beta | Gamma | Normal], list[str], list[str]]] = {
    "betaMix": (Beta, ["a", "b"], ["binomial"]),
    "gammaMix": (Gamma, ["a", "b"], ["poisson", "exp"]),
    "normMix": (Normal, ["m", "s"], ["normal"]),
}


def read_rbest(path: str | PathLike[str]) -> Mixture:
    """The `Mixture` in a file that RBesT's `write_mix_json` wrote.

    Weights are scaled to add up to one, since the file rounds them. Its `sigma` and `likelihood`
    are no part of the distribution: here they belong to the likelihood given to `fit`.
    """
    try:
        return _mixture(json.loads(Path(path).read_bytes()))
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    except KeyError as error:
        raise DataError(f"{path} is not an RBesT mixture: it has no {error}") from None
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise DataError(f"{path} is not an RBesT mixture that can be read: {error}") from None


def write_rbest(
    mixture: Distribution,
    path: str | PathLike[str],
    *,
    sigma: float | None = None,
    likelihood: Literal["poisson", "exp"] | None = None,
) -> None:
    """Write a beta, gamma or normal mixture, or one such distribution, for `read_mix_json`.

    `sigma` is a normal mixture's reference scale: the sd of one observation. A gamma mixture is
    marked for the `likelihood` "poisson", unless "exp" is given.
    """
    mixture = as_mixture(mixture)
    components = [component.canonical() for component in mixture.components]
    families = set(map(type, components))
    kinds = [kind for kind, (family, *_) in _CLASSES.items() if families == {family}]
    if not kinds or mixture.batch_shape:
        raise InputError(
            f"RBesT takes one mixture that is all Beta, all Gamma or all Normal, not {mixture!r}: "
            "rf.approximate makes one"
        )
    family, names, likelihoods = _CLASSES[kinds[0]]
    if likelihood not in (None, *likelihoods):
        raise InputError(unknown("likelihood", likelihood, likelihoods))
    if sigma is not None and family is not Normal:
        raise InputError("sigma goes with a normal mixture")
    # RBesT would read three names of rows and three of components as one matrix, and reject it.
    labels = None if len(components) == 3 else [f"comp{k + 1}" for k in range(len(components))]
    meta = {
        "dim": [3, len(components)],
        "dimnames": [["w", *names], labels],
        "link": ["identity"],
        **({} if sigma is None else {"sigma": [POSITIVE("sigma", sigma)]}),
        "class": [kinds[0], "mix"],
        "likelihood": [likelihood or likelihoods[0]],
    }
    rows = [
        mixture.weights.tolist(),
        *zip(*(each.params.values() for each in components), strict=True),
    ]
    write(path, json.dumps({"meta": meta, "comp": rows}, separators=(",", ":")).encode() + b"\n")


def _mixture(document: Mapping[str, Mapping[str, object]]) -> Mixture:
    """The mixture that RBesT's JSON describes. `comp` has a column for each component."""
    meta = document["meta"]
    kinds = [kind for kind in _CLASSES if kind in _vector(meta["class"])]
    if not kinds:
        raise InputError(f"its class is {meta['class']}, and not one of {list(_CLASSES)}")
    if _vector(meta.get("link", "identity")) != ["identity"]:
        raise InputError(f"its link is {meta['link']}, and only the identity is supported")
    family, names, _ = _CLASSES[kinds[0]]
    row_names = _vector(_vector(meta["dimnames"])[0])
    rows = dict(zip(row_names, map(_vector, _vector(document["comp"])), strict=True))
    columns = zip(*(rows[name] for name in names), strict=True)
    components = [
        family(**dict(zip(family.forms[0].domains, column, strict=True))) for column in columns
    ]
    return Mixture(components, np.array(rows["w"], dtype=float))


def _vector(value: object) -> list[object]:
    """An R vector. With `auto_unbox`, one of length 1 is written without its brackets."""
    return value if isinstance(value, list) else [value]
