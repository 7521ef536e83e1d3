"""The warning that a formula misses rows, because they spell its text in another way."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from raiffa.sufficient.engines import Table
from raiffa.sufficient.expressions import Expression
from raiffa.sufficient.formulas.checks import TextMatch
from raiffa.sufficient.spellings import spelled_alike

SPELLED_TWICE = "misses rows that differ only in spelling"

_ROWS_SEARCHED = 20_000
# Up to this share of the rows that match, a stray spelling changes no decision.
_FEW = 0.01


def misses_rows(formula: str) -> str:
    """The start of a warning about this formula."""
    return f"The formula {formula} {SPELLED_TWICE}"


def other_spellings(
    table: Table, kept: Expression | None, matches: Mapping[str, Sequence[TextMatch]]
) -> Iterator[str]:
    """Warnings from the first of the `kept` rows, given each formula's comparisons with text."""
    subjects = {match.label: match.subject for own in matches.values() for match in own}
    terms = {
        f"text{i}": subject if kept is None else subject.only_if(kept)
        for i, subject in enumerate(subjects.values())
    }
    rows = table.head(_ROWS_SEARCHED).select([], terms).collect()
    for label, column in zip(subjects, rows, strict=True):
        counts = Counter(dict(column.value_counts().iter_rows()))
        for formula, own in matches.items():
            named = {match.literal for match in own if match.label == label}
            for literal, other in _missed(named, counts):
                yield (
                    f"{misses_rows(formula)}: {label} has {other!r} as well as {literal!r}. If "
                    f"they mean the same, write in ({literal!r}, {other!r}). If not, say so in the "
                    f"formula, with != {other!r}"
                )


def _missed(named: set[str], counts: Counter[str]) -> Iterator[tuple[str, str]]:
    """Each named text whose other spellings are more than a few, and the commonest of those."""
    for texts in spelled_alike(named.union(counts)) if named else ():
        matched, missed = sorted(named.intersection(texts)), sorted(set(texts) - named)
        if matched and sum(counts[t] for t in missed) > _FEW * sum(counts[t] for t in matched):
            yield matched[0], max(missed, key=counts.__getitem__)
