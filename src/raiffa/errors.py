"""The errors that raiffa raises. Every one is a `RaiffaError`."""

from collections.abc import Iterable


class RaiffaError(Exception):
    """The base of all raiffa's errors."""


class InputError(RaiffaError, ValueError):
    """An argument that makes no sense: a bad parameter, an unknown name, a misplaced prior."""


class DataError(RaiffaError, ValueError):
    """Data that cannot be read, or that the likelihood could not have produced."""


class NoMaximumError(DataError):
    """Valid rows that a pooling prior cannot answer, as when their evidence has no maximum."""


class NoGroupsError(NoMaximumError):
    """Valid rows that are all one group, from which no hierarchy can learn how groups differ."""


class ImproperError(RaiffaError, ValueError):
    """A number was asked of a distribution that does not integrate to one."""


class AccuracyError(RaiffaError, ArithmeticError):
    """The stated accuracy cannot be met, so no answer is given."""


def unknown(kind: str, name: object, choices: Iterable[object]) -> str:
    """The message for a name that is not among `choices`, with the nearest one if any is near.

    >>> unknown("column", "clics", ["views", "clicks"])
    "unknown column 'clics'; did you mean 'clicks'?"
    >>> unknown("format", "xml", ["table", "csv"])
    "unknown format 'xml'; choose from 'table', 'csv'"
    """
    from difflib import get_close_matches

    folded = {str(choice).casefold(): choice for choice in choices}
    if nearest := get_close_matches(str(name).casefold(), folded, n=1):
        return f"unknown {kind} {name!r}; did you mean {folded[nearest[0]]!r}?"
    shown = ", ".join(map(repr, list(folded.values())[:20])) + (", ..." * (len(folded) > 20))
    return f"unknown {kind} {name!r}" + (f"; choose from {shown}" if shown else "")
