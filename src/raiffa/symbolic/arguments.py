"""From the arguments of `derive` to a checked analysis."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from numbers import Real

from raiffa.distributions import REAL
from raiffa.errors import InputError
from raiffa.likelihoods.base import Density
from raiffa.symbolic.conjugacy.analysis import Analysis
from raiffa.symbolic.conjugacy.conjugate import analyse
from raiffa.symbolic.conjugacy.model import read_model
from raiffa.symbolic.conjugacy.verification import verify
from raiffa.text.declarations import declarations, implied_range, number_or_set, trailing_ranges


def stated_density(text: object, support: object, learn: object, known: object) -> Density:
    """The arguments of `derive`, whose ranges may also be stated as a textbook states them.

    Without `support`, the ranges that follow the formula are those of x and of any parameters.

    >>> stated_density("θe^(-θx), x > 0, θ > 0", None, None, None)
    Density(text='θe^(-θx)', support='x > 0', learn={'θ': 'θ > 0'}, known={})
    """
    if statements := _statements(known):
        known = {k: number_or_set(v) for k, v in declarations(statements, "known").items()}
    constants = checked_constants(known)
    if statements := _statements(learn):
        learn = declarations(statements, "learn", taken=constants)
    if isinstance(text, str) and support is None:
        text, ranges = trailing_ranges(text)
        if ranges:
            support = ranges.pop("x" if "x" in ranges else next(iter(ranges)))
            if learn is None:
                ranges |= implied_range(support, (*ranges, *constants))
        # The range of a name that was given otherwise stays as a condition, which must agree.
        repeated = [name for name in ranges if learn is not None or name in constants]
        text = ", ".join([text, *map(ranges.pop, repeated)])
        learn = ranges or learn
    return checked_density(text, support, learn, constants)


def _statements(given: object) -> list[str]:
    """One statement such as "θ > 0", or several, as a list. Anything else gives none."""
    texts = [given] if isinstance(given, str) else given if isinstance(given, Sequence) else []
    return list(texts) if all(isinstance(text, str) for text in texts) else []


def checked_density(text: object, support: object, learn: object, known: object) -> Density:
    """The parts of a density as plain text and floats, which print and compare exactly."""
    if not (isinstance(text, str) and isinstance(support, str)):
        raise InputError(
            'give the density and its support as text: together, as in "θe^(-θx), x > 0", or with '
            "support= (--support)"
        )
    if not (isinstance(learn, Mapping) and _statements(list(learn.values()))):
        raise InputError(
            'learn must give each parameter its range, such as "θ > 0". Or state the support and '
            'the ranges after the density: "θe^(-θx), x > 0, θ > 0"'
        )
    return Density(text, support, dict(learn), checked_constants(known))


def checked_constants(known: object) -> dict[str, float | str]:
    """Each constant's value as a float, or its range as text."""
    known = {} if known is None else known
    if not (isinstance(known, Mapping) and all(isinstance(v, str | Real) for v in known.values())):
        raise InputError('known must give each constant its value or its range, as in {"mu": 22}')
    return {name: v if isinstance(v, str) else float(REAL(name, v)) for name, v in known.items()}


def analysed(density: Density) -> Analysis:
    """The verified analysis of a density. The last few are kept, for fits that are read back."""
    return _analysed(*density[:2], tuple(density.learn.items()), tuple(density.known.items()))


@lru_cache(maxsize=32)
def _analysed(
    text: str,
    support: str,
    learn: tuple[tuple[str, str], ...],
    known: tuple[tuple[str, float | str], ...],
) -> Analysis:
    analysis = analyse(read_model(text, support, dict(learn), dict(known)))
    verify(analysis)
    return analysis
