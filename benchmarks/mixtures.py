"""Mixture priors and non-conjugate priors, beside the loops over SciPy that they replace."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import special
from scipy.integrate import quad
from scipy.optimize import brentq, minimize_scalar

import raiffa as rf
from benchmarks.harness import Row, race
from raiffa import likelihoods as lk

ALPHA, BETA, WEIGHTS = np.array([[18, 4.5, 1], [54, 11, 1], [0.55, 0.3, 0.15]])


def rows() -> Iterator[Row]:
    mixture = rf.Mixture([rf.Beta(a, b) for a, b in zip(ALPHA, BETA, strict=True)], WEIGHTS)
    logit_normal = rf.LogitNormal(mean_logit=-1, sd_logit=0.8)
    for name, prior, groups, peer, loop, looped, faster in (
        ("3-component mixture", mixture, 100_000, "brentq loop", _mixture, 2000, 40),
        ("3-component mixture", mixture, 1, "brentq", _mixture, 1, None),
        ("logit-normal prior", logit_normal, 10_000, "quad and brentq loop", _numeric, 30, None),
        ("logit-normal prior", logit_normal, 1, "quad and brentq", _numeric, 1, None),
    ):
        table = _trials(groups)
        pairs = table.head(looped).select("successes", "trials").rows()
        yield race(
            f"{name}: fit and interval, {groups:,} group{'s' * (groups > 1)}",
            lambda prior=prior, table=table: _ours(prior, table),
            peer,
            lambda loop=loop, pairs=pairs: [loop(*pair) for pair in pairs],
            faster=faster,
            scale_theirs=groups / looped,
        )
    few = _trials(500)
    yield race(
        "logit-normal prior: `fit` and `summary`, 500 groups",
        lambda: _fit(logit_normal, few).summary(),
        "quad and brentq loop, intervals only",
        lambda: [_numeric(*pair) for pair in few.head(10).select("successes", "trials").rows()],
        scale_theirs=50,
    )
    yield from _shortest_intervals()


def _shortest_intervals() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for groups, components in (1, 30), (1, 300), (1000, 30):
        a, b = rng.uniform(2, 200, (2, groups, components))
        weights = rng.dirichlet(np.ones(components))
        mixture = rf.Mixture.stacked([rf.Beta(a, b)], np.log(weights))
        looped = min(groups, 10)
        yield race(
            f"hdi of {groups:,} mixture{'s' * (groups > 1)} of {components} betas",
            mixture.hdi,
            "a scipy.optimize loop",
            lambda a=a[:looped], b=b, weights=weights: [
                _shortest(*shapes, weights) for shapes in zip(a, b, strict=False)
            ],
            scale_theirs=groups / looped,
        )


def _shortest(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> object:
    """The usual recipe, which finds one local minimum of the length."""

    def quantile(q: float) -> float:
        return brentq(lambda x: weights @ special.betainc(a, b, x) - q, 0, 1)

    def length(below: float) -> float:
        return quantile(below + 0.95) - quantile(below)

    return minimize_scalar(length, bounds=(0, 0.05), options={"xatol": 1e-9})


def _trials(groups: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    trials = rng.integers(20, 2000, groups)
    successes = rng.binomial(trials, rng.beta(3, 8, groups))
    return pl.DataFrame({"group": np.arange(groups), "successes": successes, "trials": trials})


def _ours(prior: object, table: pl.DataFrame) -> object:
    if len(table) == 1:
        _, successes, trials = table.row(0)
        return rf.fit(lk.Binomial(), successes, trials=trials, prior=prior).posterior.interval()
    return _fit(prior, table).posterior.interval()


def _fit(prior: object, table: pl.DataFrame) -> rf.Fit:
    return rf.fit(lk.Binomial(), "successes", trials="trials", data=table, by="group", prior=prior)


def _mixture(successes: int, trials: int) -> list[float]:
    a, b = ALPHA + successes, BETA + trials - successes
    logs = np.log(WEIGHTS) + special.betaln(a, b) - special.betaln(ALPHA, BETA)
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    return [
        brentq(lambda x, q=q: weights @ special.betainc(a, b, x) - q, 0, 1) for q in (0.025, 0.975)
    ]


def _numeric(successes: int, trials: int) -> list[float]:
    peak = special.logit((successes + 0.5) / (trials + 1))

    def log_density(z: float) -> float:
        return successes * z - trials * np.logaddexp(0, z) - ((z + 1) / 0.8) ** 2 / 2

    def below(z: float) -> float:
        return quad(lambda y: np.exp(log_density(y) - top), peak - 5, z, epsabs=0, epsrel=1e-9)[0]

    top = log_density(peak)
    total = below(peak + 5)
    ends = [brentq(lambda z, q=q: below(z) / total - q, peak - 5, peak + 5) for q in (0.025, 0.975)]
    return list(special.expit(ends))
