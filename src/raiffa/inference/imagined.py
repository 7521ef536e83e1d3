"""Pseudo-observations, which a likelihood turns into its natural conjugate prior."""

from typing import Any

import numpy as np

from raiffa.distributions import NONNEGATIVE, Mixture, PseudoObservations, as_floats
from raiffa.errors import DataError, InputError
from raiffa.inference.inputs import no_rows, observe
from raiffa.kernels import Kernel
from raiffa.likelihoods import Likelihood


def realised(likelihood: Likelihood, kernel: Kernel, prior: Any) -> Any:
    """`prior`, with a law in the place of any `PseudoObservations` that it is or mixes."""
    if isinstance(prior, Mixture) and any(type(s) is PseudoObservations for s in prior.stacks):
        laws = [realised(likelihood, kernel, component) for component in prior.components]
        return Mixture(laws, prior.weights)
    if not isinstance(prior, PseudoObservations):
        return prior
    if not hasattr(kernel, "imagined"):
        raise InputError(
            f"{likelihood!r} has a named conjugate prior, which takes the place of "
            f"PseudoObservations: its default is {likelihood.reference_prior!r}"
        )
    if prior.batch_shape:
        raise InputError("all groups share the same PseudoObservations")
    values, weight = prior.parts
    try:
        statistics = observe(likelihood, values, {"weights": weight})[1]
    except DataError as error:
        raise InputError(f"in PseudoObservations, {error}") from None
    return likelihood.kernel(statistics).imagined()  # type: ignore[attr-defined]


def natural_conjugate(likelihood: Likelihood, *, count: Any, sums: Any) -> Any:
    """The law that prints as `NaturalConjugate` with these arguments."""
    empty: Any = likelihood.kernel(no_rows(likelihood))
    totals = NONNEGATIVE("count", count), *np.moveaxis(as_floats("sums", sums), -1, 0)
    if len(totals) != len(getattr(empty, "totals", ())) or np.isnan(totals[1:]).any():
        raise InputError(f"these are not the sums of a natural conjugate prior for {likelihood!r}")
    return type(empty)(likelihood, *totals).normalised()


def missing_prior(likelihood: Likelihood) -> InputError:
    """The error for a likelihood that has no default."""
    others = ", or any scalar distribution" * (len(likelihood.parameters) == 1)
    return InputError(
        f"{likelihood!r} has no reference prior, so give prior=: a few plausible values, each "
        f"worth some rows, as in PseudoObservations([0.2, 0.7], weight=1){others}"
    )
