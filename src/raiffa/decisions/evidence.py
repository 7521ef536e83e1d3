"""The Bayes factor of one fit against another."""

from collections.abc import Hashable, Iterator

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import ImproperError, InputError
from raiffa.inference import Fit
from raiffa.likelihoods import Likelihood
from raiffa.likelihoods.columns import NamedColumns
from raiffa.numerics.elementwise import quiet
from raiffa.sufficient import Maximum, Row, Statistic, Sum

# Two statistics that agree on each of these values are taken to be one function of the rows.
_PROBE = np.array([-3.5, 0.0, 0.25, 1.0, 7.0, 1e6])


def log_bayes_factor(a: Fit, b: Fit) -> float:
    """log [p(rows | a) / p(rows | b)], summed over groups: positive where the rows favour `a`.

    The fits must be to the same rows, under proper priors. They may group the rows differently.
    A fit keeps no rows, so other rows are caught only by their count and the statistics in common.

    >>> x = [0, 3, 1, 0, 7, 2, 0, 5]
    >>> poisson = rf.fit(lk.Poisson(), x, prior=rf.Gamma(shape=2, rate=1))
    >>> geometric = rf.fit(lk.Geometric(start=0), x, prior=rf.Beta(2, 3))
    >>> round(log_bayes_factor(poisson, geometric), 6)
    -3.366281
    """
    for fit in (a, b):
        if not isinstance(fit, Fit):
            raise InputError(f"a Bayes factor compares two fits, not {type(fit).__name__}")
        if fit.groups is None and fit.posterior.batch_shape:
            raise InputError("a Bayes factor needs one prior in each fit, or one for each group")
    if len(improper := {fit.analysis.improper_factor for fit in (a, b)}) > 1:
        raise ImproperError(
            "a Bayes factor needs proper priors, or the same improper part in both fits, "
            f"but they have {' and '.join(sorted(each or 'none' for each in improper))}"
        )
    factor = float(np.sum(a.log_evidence) - np.sum(b.log_evidence))
    _require_same_rows(a, b)
    return factor


def _require_same_rows(a: Fit, b: Fit) -> None:
    """Refuse fits that differ in a statistic that both keep. Across groupings, totals are used."""
    for name, other in _in_common(a, b):
        first, second = a.statistics.kinds[name], b.statistics.kinds[other]
        if a.groups != b.groups:
            if not isinstance(first, Sum):
                continue
            first, second = first.map(np.sum), second.map(np.sum)
        if not all(map(_agree, _exact_parts(first), _exact_parts(second))):
            raise InputError(
                f"a Bayes factor needs the same rows in both fits, but their {name!r} differs"
            )


def _agree(x: Floats, y: Floats) -> bool:
    """What is unknown, and so NaN, agrees with anything."""
    if np.isnan(x).any() or np.isnan(y).any():
        return True
    return np.shape(x) == np.shape(y) and np.allclose(x, y, rtol=1e-9, atol=1e-9)


def _exact_parts(kind: Statistic) -> list[Floats]:
    """The parts that every engine computes alike, which a sum of cubes is not."""
    return [part for suffix, part in kind.parts().items() if suffix != ".cubes"]


def _in_common(a: Fit, b: Fit) -> Iterator[tuple[str, str]]:
    """The statistics that both fits keep, by their name in each."""
    # Two regressions of the same rows may have different predictors.
    if a.likelihood == b.likelihood and a.likelihood.vector_role != "predictors":
        names = (a.statistics.keys() & b.statistics.keys()) - {"n_missing"}
        # A saved fit of format 1 has "pairs", from which its scores are only approximate.
        if any("pairs" in fit.statistics for fit in (a, b)):
            names -= {"pairs", "scores"}
        yield from ((name, name) for name in a.statistics if name in names)
    else:
        mine, theirs = _by_probe_values(a.likelihood), _by_probe_values(b.likelihood)
        yield "n", "n"
        yield from ((name, theirs[terms]) for terms, name in mine.items() if terms in theirs)


@quiet
def _by_probe_values(likelihood: Likelihood) -> dict[Hashable, str]:
    """The names of the statistics that use the values alone, keyed by their terms at `_PROBE`."""
    if likelihood.required_companions or isinstance(likelihood, NamedColumns):
        return {}
    names: dict[Hashable, str] = {}
    for name, kind in likelihood.statistics(Row({"x": _PROBE})).items():
        terms: Array = np.array(np.broadcast_arrays(*_exact_parts(kind)))
        if terms.ndim > 1:
            names[isinstance(kind, Maximum), terms.tobytes()] = name
    return names
