"""`raiffa test`."""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

import raiffa
from raiffa.cli.inputs import (
    Column,
    ColumnList,
    Columns,
    FileOptions,
    Formula,
    Paths,
    column_names,
    named_keys,
)
from raiffa.cli.outputs import RESULTS, Output
from raiffa.errors import InputError
from raiffa.files.sources import LocalFile
from raiffa.sufficient import Moments

if TYPE_CHECKING:
    from raiffa.classical import Result

_FLAGS = {"mean": "--known-mean", "sd": "--known-sd", "y": "a second column"}


@Parameter(name="*", group=Group("Columns", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Samples:
    values: ColumnList = ()
    """The measurements: one column, or two for x − y. Repeat it, or use commas."""
    across: Column = None
    """The column that names the arms. Each arm is compared with the baseline."""
    baseline: str | None = None
    """The arm that is subtracted from the others. By default, the first in sorted order."""
    pair: Column = None
    """With --across: the key that matches rows into pairs, for a paired test."""
    by: ColumnList = ()
    """Run a separate test in each segment of these columns."""
    where: Formula = None
    """Keep only the rows that meet this condition, such as "site != 'pilot'"."""
    unit: ColumnList = ()
    """The ID, such as user_id, whose rows make one observation, as in --values "mean(x)"."""
    weights: Column = None
    """How many observations each row counts for."""
    n: Column = None
    """With --mean and --sd, in place of --values: each row summarises a sample of this size."""
    mean: Column = None
    """The mean of each sample."""
    sd: Column = None
    """The standard deviation of each sample, dividing by n − 1."""

    def arguments(self, file: LocalFile) -> dict[str, object]:
        """What was given, as the tests take it."""
        given = Columns(values=self.values, n=self.n, mean=self.mean, sd=self.sd).arguments(file)
        values = given["values"] if isinstance(given["values"], list) else [given["values"]]
        if len(values) > 2:
            raise InputError("a test takes one column as --values, or two")
        keys = {name: getattr(self, name) for name in ("across", "baseline", "pair", "weights")}
        return {
            **dict(zip("xy", values, strict=False)),
            **{name: key for name, key in keys.items() if key is not None},
            "by": named_keys(self.by, file),
            "where": self.where,
            "unit": column_names(self.unit, file),
        }


@Parameter(name="*", group=Group("Test", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Hypothesis:
    on: Literal["mean", "variance"] = "mean"
    """What is tested: a mean or a difference of means, or the variance of one sample."""
    null: float | None = None
    """Its value under the null hypothesis. For a mean, 0 by default."""
    alternative: Literal["two-sided", "greater", "less"] = "two-sided"
    """Where the truth lies, if not at the null."""
    equal_variance: bool = False
    """Pool the variances of two samples. The default is Welch's test."""
    paired: bool = False
    """Test the differences of two columns, row by row."""
    known_sd: Annotated[tuple[float, ...], Parameter(metavar="SD", show_default=False)] = ()
    """The known standard deviation, for a z test. Repeat it for the arm, then the baseline."""
    known_mean: float | None = None
    """The known mean, for a test of the variance."""

    def run(self, files: Sequence[LocalFile], arguments: dict[str, object]) -> "Result":
        """The test that these options call for."""
        given = {"null": self.null, "mean": self.known_mean, **arguments}
        given |= {"equal_variance": self.equal_variance or None, "paired": self.paired or None}
        given["sd"] = self.known_sd[0] if len(self.known_sd) == 1 else self.known_sd or None
        given = {name: value for name, value in given.items() if value is not None}
        test_of_mean = "z" if self.known_sd else "t"
        kind = "variance" if self.on == "variance" else test_of_mean
        run = getattr(raiffa.classical, f"{kind}_test")
        for name in sorted(given.keys() - signature(run).parameters.keys()):
            flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
            raise InputError(f"{flag} does not go with a {kind} test")
        result: Result = run(data=files, alternative=self.alternative, **given)
        return result


def test(
    paths: Paths,
    /,
    *,
    hypothesis: Hypothesis = Hypothesis(),
    samples: Samples = Samples(),
    reading: FileOptions = FileOptions(),
    results: Output = Output(),
    mass: Annotated[float, Parameter(group=RESULTS)] = 0.95,
    scale: Annotated[float, Parameter(group=RESULTS)] = 2**-0.5,
    force: bool = False,
) -> None:
    """Run a t, z or variance test, and show its Bayesian counterpart beside it.

    Example: `raiffa test sleep.csv --values extra --across group --equal-variance`

    Args:
        paths: CSV, TSV, Parquet, JSON Lines or xlsx files, globs, or - for standard input.
        mass: The level of the confidence and credible intervals.
        scale: The scale of the Cauchy prior on the effect size, in the Bayes factor.
        force: Read all the files, even if one is a copy of another.
    """
    from raiffa.display.hypothesis_tests import legend, side_by_side

    with reading.open(paths) as files:
        results.guard(files)
        arguments = samples.arguments(files[0])
        result = hypothesis.run(files, arguments | {"force": force})
    frame = result.table(mass, bayesian=True, scale=scale)
    heading = legend(result, _subject(result, arguments), mass, scale)
    if results.kind == "table" and isinstance(result.pvalue, float):
        results.write(side_by_side(frame), (), heading)
    else:
        results.write(frame, (*result.groups.names, "baseline") if result.groups else (), heading)


def _subject(result: "Result", arguments: dict[str, object]) -> str:
    """Which numbers were tested, and which were subtracted from which."""
    samples = (arguments[name] for name in "xy" if name in arguments)
    subject = " minus ".join(str(x.mean if isinstance(x, Moments) else x) for x in samples)
    if result.groups is None or not isinstance(across := arguments.get("across"), str):
        return subject
    arms = result.groups[across].unique()
    arm = f"{across} {arms[0]}" if len(arms) == 1 else f"each {across}"
    return f"{subject}, {arm} minus {across} {result.baseline}"
