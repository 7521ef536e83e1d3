"""The labels of a batch that was built from pandas Series, by which `fit` matches it to groups."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from raiffa.errors import InputError

if TYPE_CHECKING:
    from pandas import Index


def common_labels(sources: Iterable[object]) -> "Index | None":
    """The index of the Series, and of the labelled distributions, among `sources`; or None.

    Their values are combined by position, so they are refused unless their labels are the same.
    """
    found = [labels for labels in map(_labels_of, sources) if labels is not None]
    if not found:
        return None
    if not all(labels.equals(found[0]) for labels in found[1:]):
        raise InputError(
            "the Series that make up this distribution have different indexes: give them the "
            "same labels in the same order, as with second.reindex(first.index)"
        )
    return found[0]


def _labels_of(source: object) -> "Index | None":
    """The index of a pandas Series, or the labels of a distribution; or None."""
    if hasattr(source, "iloc") and getattr(source, "ndim", None) == 1:
        return getattr(source, "index", None)
    return getattr(source, "batch_labels", None)
