"""The refusals that keep rows from being counted twice, or read unlike the rows before them.

`force=True` passes over every one. The commands reach them through `fit`, `update` and `merge`.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from raiffa.errors import DataError, InputError
from raiffa.inference.inputs.provenance import Provenance, canonical_role
from raiffa.sufficient import Groups, Moments, Statistics

if TYPE_CHECKING:
    from raiffa.files.fingerprints import Fingerprint

FORCE = "give force=True (or --force)"
# What RevMan, metafor, meta and Stata call the summary row of a forest plot.
_POOLED_ESTIMATE = re.compile(
    r"(?i)\s*(overall|pooled|combined|summary|(sub-?)?total|[rfe]e model"
    r"|(random|fixed|common|equal)[ -]effects?)( (model|effect|estimate|result)s?)*\s*([(,:].*)?"
)


def has_rows(statistics: Statistics) -> bool:
    """Whether any rows were counted or skipped. A prior alone has none."""
    return bool(np.any(statistics["n"]) or np.any(statistics["n_missing"]))


def refuse_repeats_among(sources: "Sequence[Fingerprint]") -> None:
    """Refuse files that are read together if one has the content of another, or starts with it."""
    from raiffa.files.fingerprints import comparable, contained

    sources = comparable(sources)
    # In reverse, so that of two copies the later is named as the repeat.
    for part, whole in contained(sources, reversed(sources)):
        if part is not whole:
            raise _counted_twice(part, whole)


def refuse_shared_content(first: Provenance, second: Provenance) -> None:
    """Refuse to join two sets of rows that come from the same content."""
    if not (first.fingerprints and second.fingerprints):
        return
    from raiffa.files.fingerprints import comparable, contained

    both, size = comparable(first.sources + second.sources), len(first.fingerprints)
    of_first, of_second = both[:size], both[size:]
    old, new = "a file that the fit has already counted", "a file of the other fit"
    for part, whole in contained(of_first, of_second):
        raise _counted_twice(part, whole, call_part=old, call_whole=new)
    for part, whole in contained(of_second, of_first):
        raise _counted_twice(part, whole, call_part=new, call_whole=old)


def _counted_twice(
    part: "Fingerprint", whole: "Fingerprint", *, call_part: str = "", call_whole: str = ""
) -> DataError:
    """The error for a `part` that is all or the start of a `whole`.

    A loaded fit does not know its files' names, so the keywords say what to call them then.
    """
    shorter = part.stamp.name if part.stamp else call_part
    longer = whole.stamp.name if whole.stamp else call_whole
    if part.stamp and shorter == longer:
        shorter += " as it was counted before"
    if not part.length:
        cause = "both fits descend from the same saved fit"
    elif part.length == whole.length:
        cause = f"{longer} has the same content as {shorter}"
    else:
        cause = f"{longer} starts with the content of {shorter}, as a log does once it has grown"
        return DataError(
            f"{cause}, so those rows would count twice. Fit the longer file afresh, which may be "
            f"saved over the old fit. Or pick its new rows with where= (--where), and {FORCE}"
        )
    return DataError(
        f"{cause}, so those rows would count twice. If they really are different rows, {FORCE}"
    )


def refuse_pooled_estimate(groups: Groups | None, pool: Sequence[str]) -> None:
    """Refuse to pool studies with their own summary, which a table from a review often lists."""
    if groups is None:
        return
    for key in set(pool or groups.names).intersection(groups.names):
        for label in groups[key].unique().to_list():
            if isinstance(label, str) and _POOLED_ESTIMATE.fullmatch(label):
                raise DataError(
                    f"the {key} {label!r} looks like a summary of the others, which would then "
                    f"count twice. Leave it out with where= (--where) or, if it is not, {FORCE}"
                )


def refuse_missing_companions(having: Provenance, lacking: Provenance, rows: Statistics) -> None:
    """Refuse `rows` that came without a companion which others had: its default is a guess."""
    for role in sorted(having.companions - lacking.companions):
        if canonical_role(role) not in map(canonical_role, lacking.companions) and has_rows(rows):
            raise InputError(
                f"some of the rows came with {role}, and others would be added without it. Give "
                f"{role} for all of them or, if its default is right for those rows, {FORCE}"
            )


def refuse_different_columns(first: Provenance, second: Provenance) -> None:
    """Refuse fits that took the values, a companion or a key from columns of different names."""
    for key, text in first.reading.selection.by.items():
        if (other_text := second.reading.selection.by.get(key, text)) != text:
            raise _different(f"the key {key!r} from {text!r}", f"from {other_text!r}")
    theirs = {canonical_role(role): (role, spec) for role, spec in second.reading.columns.items()}
    for role, spec in first.reading.columns.items():
        other_role, other_spec = theirs.get(canonical_role(role), (role, spec))
        texts, other_texts = _texts(spec), _texts(other_spec)
        if texts and other_texts and (role, texts) != (other_role, other_texts):
            raise _different(f"{role}={spec!r}", f"{other_role}={other_spec!r}")


def _different(first: str, second: str) -> InputError:
    return InputError(
        f"one fit has {first} and the other {second}. If those measure the same thing, {FORCE}"
    )


def _texts(spec: object) -> set[str]:
    """The columns and formulas that a `ColumnSpec` names. A constant has none."""
    match spec:
        case str():
            return {spec}
        case list():
            return set(spec)
        case dict():
            return set(spec.values())
        case Moments():
            return _texts(spec.mean)
    return set()


def refuse_units(first: Provenance, second: Provenance, rows: Sequence[Statistics]) -> None:
    """Refuse to add to rows that were rolled up, since a fit does not keep its units' names."""
    unit = first.reading.selection.unit or second.reading.selection.unit
    if unit and all(map(has_rows, rows)):
        raise InputError(
            f"rows were rolled up to one for each unit ({', '.join(unit)}), and a unit that recurs "
            f"would count twice. Fit all the rows together or, if no unit recurs, {FORCE}"
        )
