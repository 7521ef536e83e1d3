"""A posterior as draws, for ArviZ."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from raiffa._typing import Array
from raiffa.display.views import View
from raiffa.distributions import POSITIVE_WHOLE, Seed
from raiffa.errors import InputError
from raiffa.inference import Fit
from raiffa.likelihoods.base import constant

if TYPE_CHECKING:
    from arviz import InferenceData
    from xarray import DataTree


def to_arviz(fit: Fit, draws: int, chains: int, rng: Seed) -> "DataTree | InferenceData":
    """Independent draws: a `DataTree` for ArviZ 1, and an `InferenceData` for earlier versions."""
    try:
        import arviz
        import xarray
    except ImportError:
        raise InputError("to_arviz needs ArviZ: install raiffa[arviz]") from None

    sizes = {"chain": chains, "draw": draws}
    shape = tuple(int(constant(POSITIVE_WHOLE, f"{name}s", n)) for name, n in sizes.items())
    coordinates: dict[str, ArrayLike] = dict(zip(sizes, map(np.arange, shape), strict=True))
    if fit.groups is not None:
        coordinates["group"] = list(map(View(fit).name, range(len(fit.groups))))
    elif fit.posterior.batch_shape:
        raise InputError("draws need one prior, or one for each group")
    sample = fit.analysis.sample(shape, np.random.default_rng(rng))
    parts = sample.values() if isinstance(sample, Mapping) else [sample]
    dims, variables = tuple(coordinates), {}
    columns: list[Array] = []
    # A vector gives a column for each coordinate, and a covariance matrix one for each variance.
    for part in map(np.asarray, parts):
        if part.ndim == len(dims) + 2:
            variables["covariance"] = (*dims, "row", "column"), part
            part = part.diagonal(axis1=-2, axis2=-1)
        columns += [part] if part.ndim == len(dims) else list(np.moveaxis(part, -1, 0))
    # xarray reads a slash as a path, and a variable cannot be named like a dimension.
    names = [
        f"{name}_" if name in dims else name.replace("/", "∕") for name in fit.likelihood.parameters
    ]
    named = {name: (dims, column) for name, column in zip(names, columns, strict=True)}
    posterior = xarray.Dataset(named | variables, coordinates)
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(posterior=posterior)
    return xarray.DataTree.from_dict({"posterior": posterior})
