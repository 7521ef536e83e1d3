"""The options that say what to read and how to model it, shared by the commands.

Cyclopts makes a flag of each field of these dataclasses, and takes its help from the string below
it. So the classes have no docstrings of their own.
"""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

import raiffa
from raiffa.errors import InputError
from raiffa.files.sources import File, LocalFile, opened
from raiffa.inference import Fit
from raiffa.likelihoods import Likelihood
from raiffa.priors.rbest import read_rbest
from raiffa.saving.vocabulary import read_likelihood, read_prior
from raiffa.sufficient import Moments
from raiffa.text.formulas import split_at_commas

if TYPE_CHECKING:
    from raiffa.symbolic.derivation import Derivation

# NAME=FORMULA, but not a formula with a comparison, such as a==b or a<=b.
_NAMED_KEY = re.compile(r"""([^=<>!'"`(]+)=([^=].*)""", re.DOTALL)

MODEL = Group("Model", sort_key=1)

Paths = Annotated[list[str], Parameter(metavar="FILE")]
Assignments = Annotated[
    tuple[str, ...], Parameter(metavar="NAME=TEXT", show_default=False, allow_leading_hyphen=True)
]
Formula = Annotated[str | None, Parameter(metavar="FORMULA", allow_leading_hyphen=True)]
Column = Annotated[str | None, Parameter(metavar="COLUMN")]
ColumnList = Annotated[tuple[str, ...], Parameter(metavar="COLUMN", show_default=False)]


@Parameter(name="*", group=Group("Reading", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    sheet: str | None = None
    """Which sheet of a workbook to read, or "*" for all of them."""
    encoding: str | None = None
    """The encoding of a text file that is not UTF-8, such as cp1252 or utf-16."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. With "." 1,234 is over a thousand, and with "," it is just over 1."""
    missing: Annotated[
        tuple[str, ...], Parameter(metavar="WORD", show_default=False, allow_leading_hyphen=True)
    ] = ()
    """Another word or code that means a missing value, such as "n.d." or -999. Repeatable."""
    totals: Annotated[bool | None, Parameter(negative="--no-totals")] = None
    """Rows of totals are left out by default. --no-totals keeps every row."""
    table: int | None = None
    """If a file or sheet has several tables, one under another: which to read, counting from 1."""

    def open(self, paths: Sequence[str]) -> AbstractContextManager[list[LocalFile]]:
        """The files at `paths`."""
        options = File(
            "",
            sheet=self.sheet,
            encoding=self.encoding,
            decimal=self.decimal,
            missing=self.missing or None,
            totals=self.totals,
            table=self.table,
        )
        return opened([options._replace(path=path) for path in paths])


@Parameter(name="*", group=Group("Columns", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Columns:
    values: ColumnList = ()
    """The column of observations. Any COLUMN may also be a formula, such as "days(a, b)".
    For a model of several columns, repeat it or use commas."""
    where: Formula = None
    """Keep only the rows that meet this condition, such as "site != 'pilot'"."""
    unit: ColumnList = ()
    """The ID, such as user_id, whose rows make one observation. Say how in --values, as in
    "sum(revenue)" or "any(revenue > 0)"."""
    trials: Column = None
    """The trials in each row. This and the next two may also be one number for all rows."""
    exposure: Column = None
    """The time or size over which each row's events were counted."""
    standard_error: Column = None
    """The standard error of each estimate."""
    censored: Column = None
    """True where the row ended before its event."""
    events: Column = None
    """True where the event was seen: the opposite of --censored."""
    upper: Column = None
    """The value is known only to lie between --values and this. Blank means no limit."""
    entry: Column = None
    """The age at which each subject entered the study, if it had to survive until then."""
    predictors: ColumnList = ()
    """The predictors of a regression: columns, formulas or NAME=FORMULA."""
    weights: Column = None
    """How many observations each row counts for."""
    n: Column = None
    """With --mean and --sd, in place of --values: each row summarises a sample of this size."""
    mean: Column = None
    """The mean of each sample."""
    sd: Column = None
    """The standard deviation of each sample, dividing by n − 1."""

    def arguments(self, file: LocalFile, values: object = None) -> dict[str, object]:
        """What was given, as `fit` takes it. `values` stand in if none were."""
        given = {role: text for role, text in asdict(self).items() if text not in (None, ())}
        moments = given.keys() & {"n", "mean", "sd"}
        if moments and (self.values or not moments >= {"n", "mean"}):
            raise InputError("--n and --mean go together, with any --sd, in place of --values")
        for role in given.keys() & {"values", "unit"}:
            given[role] = column_names(given[role], file)
        if self.predictors:
            named = named_keys(self.predictors, file)
            is_plain = list(named) == list(named.values())
            given["predictors"] = column_names(self.predictors, file) if is_plain else named
        if names := given.pop("values", None):
            values = names[0] if len(names) == 1 else names
        elif moments:
            values = self.mean
        if values is None:
            raise InputError("name the column of observations, with --values")
        for role in given.keys() & {"trials", "exposure", "standard_error", "entry", "n", "sd"}:
            given[role] = _column_or_number(given[role], file)
        if moments:
            values = Moments(**{name: given.pop(name) for name in moments})
        return {"values": values, **given}


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class DensitySpace:
    support: Formula = None
    """Where x lies, such as "(0, inf)" or "{0, 1, ...}"."""
    learn: Assignments = ()
    """A parameter and where it lies, such as "theta=(0, 1)" or "θ > 0". Repeat it for each."""
    known: Assignments = ()
    """A constant and its value or range, such as "mu=22". Repeat it for each."""

    def derive(self, density: str) -> "Derivation":
        """The derivation of `density` on this space."""
        from raiffa.text.declarations import declarations

        known = self.constants()
        learn = declarations(self.learn, "--learn", taken=known) or None
        return raiffa.derive(density, support=self.support, learn=learn, known=known)

    def constants(self) -> dict[str, float | str]:
        """Each known constant's value, or the text of its range."""
        from raiffa.text.declarations import declarations, number_or_set

        known = declarations(self.known, "--known")
        return {name: number_or_set(text) for name, text in known.items()}


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class Model:
    model: str | None = None
    """The likelihood, such as Poisson or "Normal(sd=2)". `raiffa models` lists them."""
    prior: str | None = None
    """The prior, such as "Beta(2, 8)" or "Hierarchy(Gamma)". By default, the reference prior."""
    by: ColumnList = ()
    """Split the rows into groups by a column, a formula or NAME=FORMULA. For several, repeat it
    or use commas."""
    pool: ColumnList = ()
    """With several --by columns: the ones that a hierarchy or a shared variance pools across."""
    density: Formula = None
    """In place of --model: the density of one observation x, with the next three options."""
    space: DensitySpace = DensitySpace()

    def fit(
        self,
        files: Sequence[LocalFile],
        columns: Columns,
        keys: Sequence[str] = (),
        *,
        force: bool = False,
    ) -> Fit:
        """The fit to `files`, grouped by `--by` and by any further `keys`."""
        likelihood = self.likelihood()
        prior = None if self.prior is None else given_prior(self.prior)
        by = named_keys(self.by, files[0])
        by |= {key: key for key in keys if key not in by}
        pool = column_names(self.pool, files[0]) or None
        # A density's constant that varies by row is read from the column of its name.
        constants = {name: name for name in likelihood.companions if not hasattr(columns, name)}
        arguments = constants | columns.arguments(files[0])
        fit: Callable[..., Fit] = raiffa.fit
        return fit(likelihood, data=files, by=by, prior=prior, pool=pool, force=force, **arguments)

    def likelihood(self) -> Likelihood:
        """The likelihood that was named, or derived from its density."""
        if (self.model is None) == (self.density is None):
            raise InputError(
                "give either --model or --density. The usual models are Bernoulli for yes or no, "
                "Binomial for successes out of --trials, Poisson for counts and Normal for "
                "measurements. `raiffa models` lists them all"
            )
        if self.density is not None:
            derived: Likelihood = self.space.derive(self.density).likelihood
            return derived
        if self.space != DensitySpace():
            raise InputError("--support, --learn and --known go with --density")
        return read_likelihood(self.model or "")


def column_names(given: Sequence[str], file: LocalFile) -> list[str]:
    """Split `a,b` in two, unless that is a column's name."""
    names = []
    for text in given:
        parts = split_at_commas(text)
        names += [text] if len(parts) == 1 or _has_columns(file, [text]) else parts
    return names


def named_keys(given: Sequence[str], file: LocalFile) -> dict[str, str]:
    """The name of each key, and its column or formula. `NAME=FORMULA` gives both."""
    keys: dict[str, str] = {}
    for text in column_names(given, file):
        name = formula = text
        if (named := _NAMED_KEY.fullmatch(text)) and not _has_columns(file, [text]):
            name, formula = named[1].strip(), named[2].strip()
        if keys.setdefault(name, formula) != formula:
            raise InputError(f"two keys are named {name!r}")
    return keys


def _column_or_number(text: str, file: LocalFile) -> str | float:
    """A finite number, unless a column has that name; and otherwise the text."""
    try:
        number = float(text)
    except ValueError:
        return text
    return text if not math.isfinite(number) or _has_columns(file, [text]) else number


def _has_columns(file: LocalFile, names: Sequence[str]) -> bool:
    from raiffa.files.scanning import has_columns

    return has_columns(file, names)


def given_prior(text: str) -> object:
    """The value of --prior: a prior written out, or the path of an RBesT mixture."""
    return read_rbest(text) if text.endswith(".json") else read_prior(text)
