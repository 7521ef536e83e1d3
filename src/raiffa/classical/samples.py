"""From what the user hands to a test, to the moments of one or two samples for each segment."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from raiffa._typing import Array, Floats
from raiffa.errors import DataError, InputError, unknown
from raiffa.inference.inputs.alignment import require_aligned
from raiffa.inference.inputs.recording import fingerprinted
from raiffa.inference.inputs.reduction import is_path, reduce_rows
from raiffa.inference.inputs.request import Request, column_of, reduce_request
from raiffa.likelihoods import Normal
from raiffa.sufficient import Centred, Groups, Maximum, Moments, Row, Rule, Statistic, Statistics
from raiffa.sufficient.accounting import Reduction, RowCounts
from raiffa.sufficient.arrays import as_numbers
from raiffa.sufficient.selection import Selection, key_names
from raiffa.sufficient.terms import Term, absolute

_NORMAL = Normal()
_MOST_CELLS = 2**25
# A sum of squares below this has lost digits to underflow.
_LEAST_SQUARES = sys.float_info.min / sys.float_info.epsilon


class Sample(NamedTuple):
    """A sample's size, its mean, and its sum of squared deviations from that."""

    n: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, statistics: Statistics) -> "Sample":
        """Variation that may be no more than rounding counts as none."""
        x = statistics["x"]
        rounding = statistics["rounding"] if "rounding" in statistics.kinds else 0.0
        n, squares = np.float64(x.weight), x.squares
        varies = (squares > n * rounding * rounding) & (squares > _LEAST_SQUARES)
        return cls(n, np.float64(x.mean), squares * varies)


class Samples(NamedTuple):
    """What a test is run on: floats without `groups`, else arrays in their order.

    Attributes:
        each: x alone, x and y, or the differences within pairs.
        n_missing: the rows skipped or, of paired samples, the pairs.
        groups: the keys of the segments, and of the arms that are set against the baseline.
        baseline: the key of the arm that stands for y, if a key makes the arms.
        rows: the account of the table's rows.
    """

    each: tuple[Sample, ...]
    n_missing: Floats
    groups: Groups | None
    baseline: object = None
    rows: RowCounts = RowCounts()


class Rows(NamedTuple):
    """The arguments that a test shares with `fit`."""

    data: object = None
    by: object = None
    where: str | None = None
    unit: object = None
    weights: object = None
    force: bool = False

    def moments(self, values: object) -> Reduction:
        """The moments of one sample in each group."""
        weights = {"weights": self.weights}
        request = Request(values, weights, self.data, self.by, self.where, self.unit)
        _, reduction = reduce_request(_NORMAL, request)
        return reduction


def gather(
    x: object,
    y: object,
    paired: bool,
    rows: Rows,
    across: str | None = None,
    baseline: object = None,
    pair: str | None = None,
) -> Samples:
    """Reduce the rows where they live. The arguments are those of `t_test`."""
    if x is None:
        raise InputError("give the sample to test: with data=, the name of its column")
    if not is_path(rows.data):
        return _gather(x, y, paired, rows, across, baseline, pair)
    keys = [*Selection.of(rows.by).by.values(), *filter(None, [across, pair])]
    with fingerprinted(rows.data, keys, rows.force) as (files, _):
        return _gather(x, y, paired, rows._replace(data=files), across, baseline, pair)


def _gather(
    x: object,
    y: object,
    paired: bool,
    rows: Rows,
    across: str | None,
    baseline: object,
    pair: str | None,
) -> Samples:
    """`gather`, once any files are open."""
    if across is not None:
        if y is not None or rows.data is None:
            raise InputError("across= splits one column of data= into samples, in place of y")
        if paired and pair is None:
            raise InputError("name the key that matches the rows of a pair, with pair=")
        return _split(x, rows, across, baseline, pair)
    if baseline is not None or pair is not None:
        raise InputError("baseline= and pair= go with across=, the key that makes the samples")
    if paired:
        parts = [_differences(x, y, rows)]
    else:
        parts = [rows.moments(values) for values in (x, y) if values is not None]
    return _samples([part.statistics for part in parts])._replace(rows=parts[0].rows)


def _samples(
    parts: list[Statistics], baseline: object = None, n_without_arm: Floats = 0.0
) -> Samples:
    missing = sum(part["n_missing"] for part in parts) + n_without_arm
    return Samples(tuple(map(Sample.of, parts)), missing, parts[0].groups, baseline)


class _Differences:
    """The declaration of x − y for rows that hold both, so that a pair is skipped whole."""

    def rules(self, row: Row) -> Iterable[Rule]:
        return ()

    def statistics(self, row: Row) -> dict[str, Statistic]:
        x, y = vars(row)["x"]
        rounding = sys.float_info.epsilon * (absolute(x) + absolute(y))
        return {"x": Centred(x - y), "rounding": Maximum(rounding)}

    def log_base(self, row: Row) -> Term:
        return 0.0


def _differences(x: object, y: object, rows: Rows) -> Reduction:
    """The moments of x − y, row by row."""
    if y is None:
        raise InputError("a paired test needs y as well as x, or across= and pair=")
    if isinstance(x, Moments) or isinstance(y, Moments):
        raise InputError("Moments do not say how samples pair up: test those of the differences")
    if not (isinstance(x, str) or isinstance(y, str)):
        require_aligned({"x": x, "y": y})
        x, y = as_numbers(x, "x"), as_numbers(y, "y")
        if x.size != y.size:
            raise DataError(
                f"paired samples must be of equal length, but x has {x.size:,} and y has {y.size:,}"
            )
    columns = [
        column_of("x", values, label)._replace(is_one_of_several=True)
        for label, values in (("x", x), ("y", y))
    ]
    if rows.weights is not None:
        columns.append(column_of("weights", rows.weights))
    return reduce_rows(_Differences(), columns, rows.data, rows.by, rows.where, rows.unit)


def _split(x: object, rows: Rows, across: str, baseline: object, pair: str | None) -> Samples:
    """Each arm against the baseline, within each segment."""
    if pair is not None and (rows.weights is not None or isinstance(x, Moments)):
        raise InputError("pair= matches single rows, so it goes with neither weights nor Moments")
    by = Selection.of(rows.by).by
    names = key_names([*by, *([] if pair is None else [pair]), across])
    cells = rows._replace(by={name: by.get(name, name) for name in names}).moments(x)
    if pair is None:
        cells = _without_crossed_units(cells, across)
    layout = _Layout(cells.statistics, across, baseline)
    if pair is None:
        samples = _samples([layout.arms, layout.baselines], layout.baseline, layout.n_without_arm)
    else:
        samples = _matched(layout, pair)
    samples = samples._replace(rows=cells.rows)
    if by or len(layout.levels) > 2:
        return samples
    each = tuple(Sample(*(np.asarray(part)[0] for part in sample)) for sample in samples.each)
    return samples._replace(each=each, n_missing=np.asarray(samples.n_missing)[0])


def _without_crossed_units(cells: Reduction, across: str) -> Reduction:
    """Independent samples share no unit, so those that were seen in two arms are left out."""
    if not (count := cells.rows.crossed.get(across)):
        return cells
    if not np.any((others := cells.uncrossed[across])["n"]):
        raise DataError(
            f"every unit was seen in more than one arm of {across!r}: for a paired test, "
            "name the unit with pair="
        )
    left_out = RowCounts(left_out={"units seen in more than one arm": count})
    return Reduction(others, cells.rows.merge(left_out))


class _Layout:
    """A row for each segment and each arm but the baseline, whether or not it has data.

    Attributes:
        arms, baselines: the statistics of the row's own arm, and of its segment's baseline.
        n_without_arm: the number of its segment's rows that have no arm.
    """

    def __init__(self, cells: Statistics, across: str, baseline: object) -> None:
        assert cells.groups is not None
        keys = cells.groups.frame
        levels, level = Groups.of(keys.select(across))
        self.levels = Groups(levels.frame.drop_nulls())
        if len(self.levels) < 2:
            found = f"only {self.levels[0]!r}" if self.levels else "none"
            raise DataError(f"a test across {across!r} needs two arms, but there is {found}")
        base = 0 if baseline is None else _position(self.levels, baseline)
        self.baseline = self.levels[base]

        segments = cells.groups.pools([across])
        if segments.size * len(levels) > _MOST_CELLS:
            raise InputError(f"{across!r} has too many arms for a test in each segment")
        rows, columns = np.indices((segments.size, len(self.levels) - 1)).reshape(2, -1)
        columns += columns >= base
        frame = self.levels.frame[columns]
        groups = Groups(frame if segments.keys is None else segments.keys.frame[rows].hstack(frame))

        # A cell with no rows points past the end, where a zero is added. Nulls sort last.
        grid = np.full((segments.size, len(self.levels) + 1), keys.height)
        grid[segments.codes, level] = np.arange(keys.height)

        def taken(column: Array | int) -> Statistics:
            at = grid[rows, column]
            return cells.map(lambda part: np.append(part, 0.0)[at], groups)

        self.arms, self.baselines, without_arm = taken(columns), taken(base), taken(-1)
        self.n_without_arm = without_arm["n"] + without_arm["n_missing"]


def _position(levels: Groups, baseline: object) -> int:
    try:
        return levels.position(baseline)
    except (KeyError, TypeError):
        raise InputError(unknown("baseline", baseline, levels[:1000])) from None


def _matched(layout: _Layout, pair: str) -> Samples:
    """The differences within pairs, from a layout in which each pair is a segment."""
    assert layout.arms.groups is not None
    keys, sides = layout.arms.groups.frame, (layout.arms, layout.baselines)
    named = keys[pair].is_not_null().to_numpy()
    if (repeated := named & (np.maximum(sides[0]["n"], sides[1]["n"]) > 1)).any():
        name = keys[pair][int(repeated.argmax())]
        raise DataError(f"a pair has one row in each arm, but {pair!r} {name!r} has more")
    x, y = (np.where(named & (side["n"] == 1), side["x"].mean, np.nan) for side in sides)
    # Rows that name no pair come as one, though each is a pair that is lost.
    in_arm, in_baseline = (side["n"] + side["n_missing"] for side in sides)
    rows = np.maximum(in_arm, in_baseline)
    lost = np.where(named, np.isnan(x - y), rows)
    by = keys.drop(pair)
    samples = _samples([_differences(x, y, Rows(by=by.to_dict())).statistics], layout.baseline)
    return samples._replace(n_missing=np.bincount(Groups.of(by)[1], lost))
