"""`derive`: the command against SymPy's import, and a derived likelihood against the built-in."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import raiffa as rf
from benchmarks.harness import Row, python, race
from raiffa import likelihoods as lk

ROWS, GROUPS = 2_000_000, 1000


def command(density: str, support: str, learn: str) -> Row:
    arguments = ["derive", density, "--support", support, "--learn", learn]
    return race(
        f"`raiffa derive` on `{density}`",
        lambda: python("-c", "from raiffa.cli import main; main()", *arguments),
        "`import sympy`",
        lambda: python("-c", "import sympy"),
        within=4,
    )


def fitting(built_in: lk.Likelihood, values: np.ndarray) -> Iterator[Row]:
    derived = rf.derive(built_in).likelihood
    frame = pl.DataFrame({"x": values, "key": np.arange(ROWS) % GROUPS})
    workloads = {
        "20 values": lambda likelihood: rf.fit(likelihood, values[:20]),
        "2M values": lambda likelihood: rf.fit(likelihood, values),
        "2M rows in 1,000 groups": lambda likelihood: rf.fit(likelihood, "x", data=frame, by="key"),
    }
    for name, work in workloads.items():
        yield race(
            f"derived `{built_in!r}`, {name}",
            lambda work=work: work(derived),
            "the built-in",
            lambda work=work: work(built_in),
            within=1.5,
        )


def rows() -> Iterator[Row]:
    yield command("theta*(1-theta)**(x-1)", "{1, 2, ...}", "theta=(0, 1)")
    yield command("x/s^2 * exp(-(x/s)^2/2)", "(0, inf)", "s=(0, inf)")
    yield command("θ²/(1+θ) (1+x)e^(-θx)", "x > 0", "θ > 0")
    rng = np.random.default_rng(0)
    yield from fitting(lk.Bernoulli(), rng.integers(2, size=ROWS).astype(float))
    yield from fitting(lk.Poisson(), rng.poisson(4, ROWS).astype(float))
    yield from fitting(lk.Maxwell(), rng.gamma(3, size=ROWS))
    yield from fitting(lk.Normal(), rng.normal(size=ROWS))
