"""The warning that a formula misses rows, because they spell its text in another way."""

from collections.abc import Iterator, Sequence

from raiffa.sufficient.engines import Table
from raiffa.sufficient.expressions import Expression
from raiffa.sufficient.formulas.checks import TextMatch
from raiffa.sufficient.spellings import spelled_alike

SPELLED_TWICE = "which differs only in spelling, and was not matched"

_ROWS_SEARCHED = 20_000
# Up to this share of the rows that match, a stray spelling changes no decision.
_FEW = 0.01


def other_spellings(
    table: Table, kept: Expression | None, matches: Sequence[TextMatch]
) -> Iterator[str]:
    """A warning for each text that the first `kept` rows also spell in an unmatched way."""
    subjects = {match.label: match.subject for match in matches}
    terms = {
        f"text{i}": subject if kept is None else subject.only_if(kept)
        for i, subject in enumerate(subjects.values())
    }
    rows = table.head(_ROWS_SEARCHED).select([], terms).collect()
    for label, column in zip(subjects, rows, strict=True):
        named = {match.literal for match in matches if match.label == label}
        counts = dict.fromkeys(named, 0) | dict(column.value_counts().iter_rows())
        for texts in spelled_alike(counts):
            matched, missed = named.intersection(texts), set(texts) - named
            if matched and sum(counts[t] for t in missed) > _FEW * sum(counts[t] for t in matched):
                literal, other = min(matched), max(sorted(missed), key=counts.__getitem__)
                yield (
                    f"Some rows of {label} have {literal!r} as {other!r}, {SPELLED_TWICE}. If it "
                    f"means the same, write in ({literal!r}, {other!r}). If not, say so in the "
                    f"formula, with != {other!r}"
                )
