"""One example of each form of each likelihood. A line here enrols it in all the shared tests."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.likelihoods.grid import RowModel


class Example(NamedTuple):
    """A likelihood, a proper prior that is conjugate if there is one, and valid rows."""

    likelihood: lk.Likelihood
    prior: object
    values: list
    companions: dict = {}  # noqa: RUF012
    repeats: bool = True  # whether a group may have more than one row that counts

    @property
    def size(self):
        return len(self.values)

    @property
    def is_on_grid(self):
        return isinstance(self.likelihood, RowModel)

    def rows(self, chosen=slice(None)):
        """The arguments of `fit` for some of the rows."""
        given = {"values": self.values, **self.companions}
        return {role: np.asarray(column)[chosen] for role, column in given.items()}

    def fit(self, chosen=slice(None), **options):
        return rf.fit(self.likelihood, **self.rows(chosen), **{"prior": self.prior, **options})

    def table(self, chosen=slice(None)):
        """The rows as named columns, and the arguments of `fit` that name them."""
        columns, names = {}, {}
        for role, column in self.rows(chosen).items():
            if column.ndim == 1:
                columns[role], names[role] = column, role
            else:
                parts = dict(zip(self.likelihood.names or "abcdef", column.T, strict=False))
                columns, names[role] = columns | parts, list(parts)
        return columns, names

    def untidy_table(self):
        """A frame with a null key, weights of 0, and null and NaN values; and its arguments."""
        columns, names = self.table(np.arange(12) % 6)
        keys = ["b", None, "a", "b", "a", None, "a", "a", None, "b", "b", "c"]
        frame = pl.DataFrame(columns | {"key": keys, "weights": np.arange(12) % 5 / 2})
        first = frame.to_series()
        gaps = pl.Series(first.name, [np.nan if first.dtype.is_numeric() else None, None])
        return pl.concat([frame, frame[:2].with_columns(gaps)], how="vertical_relaxed"), names


BETA = rf.Beta(2, 3.5)
GAMMA = rf.Gamma(shape=3, rate=2)
INVERSE_GAMMA = rf.InverseGamma(shape=3, scale=2)
NORMAL = rf.Normal(mean=1, sd=1.5)
JOINT = rf.NormalInverseGamma(mean=1, strength=2, shape=3, scale=2)
DIRICHLET = rf.Dirichlet([2, 0.5, 3])
IMAGINED = rf.PseudoObservations([0.2, 0.9], weight=1.5)

LABELS = ["a", "b", "c"]
TALLIES = [[3, 1, 2], [0, 4, 4], [5, 0, 1], [0, 0, 1], [2, 2, 9], [1, 7, 0]]
COUNTS = [1, 3, 2, 6, 1, 4]
SIZES = [1.4, 2.3, 6.9, 1.85, 3.1, 4.2]
ERRORS = [0.8, -1.9, 0.35, 2.6, -0.45, 1.15]
VECTORS = list(zip(SIZES, ERRORS, strict=True))

MATRIX = [[2, 1], [1, 3]]
NORMAL_VECTOR = rf.MultivariateNormal(mean=[1, -1], covariance=[[4, -1], [-1, 1]])
INVERSE_WISHART = rf.InverseWishart(df=5, scale=MATRIX)
JOINT_VECTOR = rf.NormalInverseWishart(mean=[1, -1], strength=2, df=5, scale=MATRIX)


def coefficients(size):
    strength = np.eye(size) + 0.25
    return rf.NormalInverseGamma(mean=np.arange(size) - 0.5, strength=strength, shape=3, scale=2)


def hurdle(positive, prior):
    likelihood = lk.Hurdle(positive)
    pair = rf.Pair(BETA, prior, names=likelihood.parameters)
    return Example(likelihood, pair, [0, 2.3, 6.9, 0, 3.1, 4.2, 0])


EXAMPLES = [
    Example(lk.Bernoulli(), BETA, [1, 0, 0, 1, 1, 1]),
    Example(lk.Binomial(), BETA, COUNTS, {"trials": [4, 3, 9, 20, 1, 7]}),
    Example(lk.Geometric(start=1), BETA, COUNTS),
    Example(lk.Geometric(start=0), BETA, [0, *COUNTS]),
    Example(lk.NegativeBinomial(successes=3), BETA, [0, *COUNTS]),
    Example(
        lk.Hypergeometric(population=100),
        rf.BetaBinomial(trials=100, alpha=2, beta=3.5),
        [0, 7, 0, 0, 0, 0],
        {"trials": [0, 10, 0, 0, 0, 0]},
        repeats=False,
    ),
    Example(lk.Categorical(LABELS), DIRICHLET, ["b", "a", "b", "c", "b", "a"]),
    Example(lk.Multinomial(LABELS), DIRICHLET, TALLIES),
    Example(lk.Poisson(), GAMMA, [0, *COUNTS]),
    Example(lk.Exponential(), GAMMA, SIZES),
    Example(lk.Weibull(shape=1.5), GAMMA, SIZES),
    Example(lk.Rayleigh(), GAMMA, SIZES),
    Example(lk.Maxwell(), GAMMA, SIZES),
    Example(lk.Gamma(shape=2.5), GAMMA, SIZES),
    Example(lk.Gamma(rate=2), IMAGINED, SIZES),
    Example(lk.Gamma(), IMAGINED, SIZES),
    Example(lk.InverseGamma(shape=2.5), GAMMA, SIZES),
    Example(lk.Pareto(minimum=1.25), GAMMA, SIZES),
    Example(lk.Normal(), JOINT, ERRORS),
    Example(lk.Normal(sd=2), NORMAL, ERRORS),
    Example(lk.Normal(mean=1), INVERSE_GAMMA, ERRORS),
    Example(lk.Normal(shared_variance=True), JOINT, ERRORS),
    Example(lk.Estimate(), NORMAL, ERRORS, {"standard_error": SIZES}),
    Example(lk.LogNormal(), JOINT, SIZES),
    Example(lk.LogNormal(sd_log=0.75), NORMAL, SIZES),
    Example(lk.LogNormal(mean_log=1), INVERSE_GAMMA, SIZES),
    Example(lk.Laplace(location=0.5), INVERSE_GAMMA, ERRORS),
    Example(lk.Uniform(), rf.Pareto(shape=3, minimum=2), SIZES),
    hurdle(lk.Exponential(), GAMMA),
    hurdle(lk.Normal(), JOINT),
    hurdle(lk.LogNormal(), JOINT),
    hurdle(lk.Uniform(), rf.Pareto(shape=3, minimum=2)),
    Example(lk.Beta(), IMAGINED, [0.14, 0.23, 0.69, 0.185, 0.31, 0.42]),
    Example(lk.VonMises(concentration=2), rf.VonMises(direction=0.5, concentration=1), ERRORS),
    Example(lk.VonMises(direction=0.5), IMAGINED, ERRORS),
    Example(lk.MultivariateNormal(names=["a", "b"]), JOINT_VECTOR, VECTORS),
    Example(lk.MultivariateNormal(mean=[1, 2], names=["a", "b"]), INVERSE_WISHART, VECTORS),
    Example(lk.MultivariateNormal(covariance=MATRIX, names=["a", "b"]), NORMAL_VECTOR, VECTORS),
    Example(lk.Regression(names=["a", "b"]), coefficients(3), COUNTS, {"predictors": VECTORS}),
    Example(
        lk.Regression(False, names=["a", "b"]), coefficients(2), COUNTS, {"predictors": VECTORS}
    ),
]

LIFE = {"shape": GAMMA, "scale": rf.LogNormal(mean_log=1, sd_log=0.75)}
SLOPES = {"intercept": NORMAL, "a": rf.Normal(mean=0, sd=0.5)}
DOSES = {"predictors": [[error] for error in ERRORS]}
TRIALS = {"trials": [4, 3, 9, 20, 1, 7]}
EXAMPLES += [
    Example(lk.Weibull(), LIFE, SIZES),
    Example(lk.LogLogistic(), LIFE, SIZES),
    Example(lk.StudentT(df=4), {"location": NORMAL, "scale": GAMMA}, ERRORS),
    Example(lk.NegativeBinomial(), {"rate": GAMMA, "shape": GAMMA}, [0, *COUNTS]),
    Example(lk.BetaBinomial(), {"probability": BETA, "strength": GAMMA}, COUNTS, TRIALS),
    Example(lk.WithPredictors(lk.Binomial(), names=["a"]), SLOPES, COUNTS, TRIALS | DOSES),
    Example(lk.WithPredictors(lk.Poisson(), names=["a"]), SLOPES, COUNTS, DOSES),
    Example(lk.WithPredictors(lk.LogNormal(sd_log=0.75), names=["a"]), SLOPES, SIZES, DOSES),
]


def each(condition=lambda example: True, *, repeats=True):
    """Run a test on each example for which `condition` holds. By default it may repeat rows."""
    chosen = [example for example in EXAMPLES if example.repeats >= repeats and condition(example)]
    return pytest.mark.parametrize("example", chosen, ids=lambda example: repr(example.likelihood))


def has_density(example):
    """Whether one observation has a density that can be written as text."""
    try:
        return bool(example.likelihood.density)
    except rf.InputError:
        return False


def assert_same_statistics(first, second):
    assert first.groups == second.groups
    mine, theirs = first.statistics.columns(), second.statistics.columns()
    assert mine.keys() == theirs.keys()
    for name in mine:
        np.testing.assert_allclose(mine[name], theirs[name], rtol=1e-12, atol=1e-12, err_msg=name)
