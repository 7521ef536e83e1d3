"""Rows that have already been summarised."""

from collections.abc import Iterator

import numpy as np

from raiffa.sufficient.kinds import Statistic
from raiffa.sufficient.rows import Declaration, Row, Rule
from raiffa.sufficient.terms import Term, is_constant


class Moments:
    """The size, mean and standard deviation (dividing by n − 1) of a sample, or of several.

    Each field is a number, an array or, with `data=`, the name of a column. `sd` may be left out
    unless a variance is learned.

    >>> rf.fit(lk.Normal(), rf.Moments(n=16, mean=21.0, sd=6.0)).marginal("mean")
    StudentT(df=15, location=21, scale=1.5)
    """

    __slots__ = ("mean", "n", "sd")

    def __init__(self, *, n: object, mean: object, sd: object = None) -> None:
        self.n, self.mean, self.sd = n, mean, sd

    @property
    def given(self) -> dict[str, object]:
        """The arguments that rebuild these moments."""
        return {"n": self.n, "mean": self.mean} | ({} if self.sd is None else {"sd": self.sd})

    def __repr__(self) -> str:
        return f"Moments({', '.join(f'{name}={value!r}' for name, value in self.given.items())})"


class FromMoments:
    """A model's declaration, for rows that each hold the `Moments` of many observations.

    The model's statistics must be linear in x, or add `row.variance` to its square.
    """

    def __init__(self, model: Declaration, mean_range: tuple[float, float]) -> None:
        self.model = model
        self.mean_range = mean_range

    def rules(self, row: Row) -> Iterator[Rule]:
        lowest, highest = self.mean_range
        within = f"{lowest:g} or more" if highest == np.inf else f"from {lowest:g} to {highest:g}"
        yield row.x, within, (row.x >= lowest) & (row.x <= highest)
        if row.has("sd"):
            known = (row.sd >= 0) & (row.sd < np.inf)
            yield row.sd, "finite and 0 or more, wherever n > 1", (row.size <= 1) | known

    def statistics(self, row: Row) -> dict[str, Statistic]:
        """Without an sd, those that only serve to check the model are unknown."""
        kinds = self.model.statistics(row)
        if row.has("sd"):
            return kinds
        return kinds | {name: k.map(lambda _: np.nan) for name, k in kinds.items() if k.is_rough}

    def log_base(self, row: Row) -> Term:
        """Known only with an sd, and if it is the same for every observation."""
        base = self.model.log_base(Row({"x": np.ones(2)}))
        return base if row.has("sd") and is_constant(base) else np.nan
