"""Typed densities with modes that no declared peak leads to, against sums over fine grids."""

import numpy as np
import pytest
from scipy import special, stats

import raiffa as rf

REALS = "(-inf, inf)"


def logistic_about(location):
    density = f"exp(-(x - {location})) / (1 + exp(-(x - {location})))^2"
    return rf.derive(density, support=REALS, learn={"m": REALS}).likelihood


def log_sum(log_joint, grid):
    return special.logsumexp(log_joint) + np.log(grid[1] - grid[0])


@pytest.mark.parametrize(
    ("text", "location"), [("m^2", np.square), ("5*sin(m)", lambda m: 5 * np.sin(m))]
)
def test_mirror_images(text, location):
    rng, m = np.random.default_rng(0), np.linspace(-30, 30, 20_000)
    rows = rng.logistic([[3.0], [2.0]], size=(2, 40))
    groups, prior = np.arange(2).repeat(40), rf.Normal(mean=1, sd=4)
    fit = rf.fit(logistic_about(text), rows.ravel(), by=groups, prior=prior)
    logs = stats.logistic.logpdf(rows[..., None], location(m)).sum(axis=1) + prior.logpdf(m)
    assert fit.log_evidence == pytest.approx([log_sum(each, m) for each in logs], abs=1e-6)
    assert fit.posterior.mean() == pytest.approx(special.softmax(logs, axis=1) @ m, abs=1e-6)


def wave(span):
    density, learn = "exp(-(x - 2*sin(w*t))^2 / 2) / sqrt(2*pi)", {"w": "(0, inf)"}
    model = rf.derive(density, support=REALS, learn=learn, known={"t": REALS}).likelihood
    rng = np.random.default_rng(1)
    t = rng.uniform(0, span, 200)
    x = rng.normal(2 * np.sin(3.3 * t))
    return x, t, rf.fit(model, x, t=t, prior=rf.LogNormal(mean_log=0.7, sd_log=0.6))


def test_a_frequency_among_hundreds_of_side_lobes():
    (x, t, fit), w = wave(100), np.linspace(3.28, 3.32, 400)
    logs = stats.norm.logpdf(x, 2 * np.sin(np.outer(w, t))).sum(axis=1) + fit.prior.logpdf(w)
    assert fit.log_evidence == pytest.approx(log_sum(logs, w), abs=1e-6)


def test_side_lobes_too_many_to_scan_are_refused():
    with pytest.raises(rf.AccuracyError, match="too many to find"):
        wave(1e5)[2].posterior.median()
