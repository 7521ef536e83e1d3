"""A fit in a few lines of words."""

from collections.abc import Iterator

import numpy as np

from raiffa.distributions import from_scipy
from raiffa.inference import Fit
from raiffa.inference.mixed import Mixed

GROUPS_SHOWN = 10
WEIGHTS_SHOWN = 10


def describe(fit: Fit) -> str:
    """The model, the prior, the rows, and the posterior by name."""
    lines = [*facts(fit), *_posteriors(fit)]
    width = max(len(label) for label, _ in lines) + 2
    return "\n".join(f"{label:<{width}}{text}" for label, text in lines)


def facts(fit: Fit) -> Iterator[tuple[str, str]]:
    """What must be known to read any result of the fit, as labels and text."""
    yield "model", repr(fit.likelihood)
    yield (
        "prior",
        repr(from_scipy(fit.prior)) + " (the reference prior)" * (fit.stated_prior is None),
    )
    n, skipped = (float(np.sum(fit.statistics[name])) for name in ("n", "n_missing"))
    rows = f"n = {n:,.12g}" + " after discounting" * fit.provenance.discounted
    if fit.groups is not None:
        plural = "s" * (len(fit.groups) != 1)
        rows += f" in {len(fit.groups):,} group{plural} by {', '.join(fit.groups.names)}"
    yield "data", f"{rows}; {skipped:,.0f} row{'s' * (skipped != 1)} skipped for missing values"


def _posteriors(fit: Fit) -> Iterator[tuple[str, str]]:
    names = ", ".join(fit.likelihood.parameters)
    if fit.groups is None:
        yield "posterior", f"{names} ~ {_law(fit.posterior)}"
        yield from _weights(fit, ())
        return
    for position, key in enumerate(fit.groups[:GROUPS_SHOWN]):
        yield "" if position else "posterior", f"{key!r}: {names} ~ {_law(fit.posterior[position])}"
        yield from _weights(fit, position)
    if len(fit.groups) > GROUPS_SHOWN:
        yield "", f"... and {len(fit.groups) - GROUPS_SHOWN:,} more groups: see summary()"


def _weights(fit: Fit, group: int | tuple[()]) -> Iterator[tuple[str, str]]:
    """How the data moved each weight of a mixture prior: a large move is a conflict."""
    if isinstance(fit.analysis, Mixed):
        before, after = np.broadcast_arrays(fit.analysis.prior.weights, fit.posterior.weights)
        pairs = list(zip(before[group].ravel(), after[group].ravel(), strict=True))
        moves = ", ".join(f"{old:.3g} → {new:.3g}" for old, new in pairs[:WEIGHTS_SHOWN])
        yield "  weights", moves + ", ..." * (len(pairs) > WEIGHTS_SHOWN)


def _law(posterior: object) -> str:
    return repr(posterior) + " (improper)" * (not np.all(getattr(posterior, "is_proper", True)))
