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


@pytest.mark.accuracy
def test_the_scale_of_a_weibull_with_a_threshold_lies_on_a_curved_ridge():
    """Given the threshold m and the shape k, the reference integrates over log Σ((x − m) / s)^k."""
    density = "k/s * ((x-m)/s)^(k-1) * exp(-((x-m)/s)^k)"
    learn = {"m": REALS, "s": "(0, inf)", "k": "(1, inf)"}
    wide, x = rf.LogNormal(mean_log=0, sd_log=1.5), 1 + np.random.default_rng(0).weibull(2, 30)
    prior = {"m": rf.Normal(mean=0, sd=5), "s": wide, "k": wide + 1}
    fit = rf.fit(rf.derive(density, support="(m, inf)", learn=learn).likelihood, x, prior=prior)

    log_gap, log_excess = np.linspace(-16, 4, 300)[:, None], np.linspace(-9, 6, 240)
    m, k = x.min() - np.exp(log_gap), 1 + np.exp(log_excess)
    logs = np.log(x - m).T[..., None]
    log_total = special.logsumexp(k * logs, axis=0)
    outer = prior["m"].logpdf(m) + log_gap + stats.norm.logpdf(log_excess, 0, 1.5)
    outer += 29 * np.log(k) + (k - 1) * logs.sum(axis=0) - 30 * log_total

    def mass_above(least):
        nodes, weights = special.roots_legendre(60)
        u = least + (5 - least) * (nodes[:, None, None] + 1) / 2
        inner = 30 * u - np.exp(u) + stats.norm.logpdf((log_total - u) / k, 0, 1.5)
        return np.sum(weights[:, None, None] * (5 - least) * np.exp(outer + inner))

    below = mass_above(np.clip(log_total - k * np.log(1.3), 1.5, 5)) / mass_above(1.5)
    assert fit.marginal("s").cdf(1.3) == pytest.approx(below, abs=1e-6)


LINES = {
    "normal": (
        "0.99 * exp(-(x - 5)^2 / 50) / (5 * sqrt(2*pi))"
        " + 0.01 * exp(-(x - m)^2 / (2 * 0.002^2)) / (0.002 * sqrt(2*pi)), x ∈ R, m > 0",
        lambda x, m: 0.99 * stats.norm.pdf(x, 5, 5) + 0.01 * stats.norm.pdf(x, m, 0.002),
    ),
    "log-normal": (
        "0.99 * exp(-x) + 0.01 * exp(-(log(x) - log(m))^2 / (2 * 0.0003^2))"
        " / (0.0003 * x * sqrt(2*pi)), x > 0, m > 0",
        lambda x, m: 0.99 * stats.expon.pdf(x) + 0.01 * stats.lognorm.pdf(x, 0.0003, scale=m),
    ),
}


@pytest.mark.parametrize(("name", "size"), [("normal", 40), ("normal", 100), ("log-normal", 100)])
def test_a_narrow_line_on_a_background_has_a_mode_at_every_row(name, size):
    (density, pdf), rng = LINES[name], np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 10, size), rng.normal(6.123, 0.002, 3)]
    prior, log_m = rf.LogNormal(mean_log=1.6, sd_log=0.3), np.linspace(-0.8, 4, 50_000)
    logs = sum(np.log(pdf(row, np.exp(log_m))) for row in x) + prior.log().logpdf(log_m)
    fit = rf.fit(rf.derive(density).likelihood, x, prior=prior)
    assert fit.log_evidence == pytest.approx(log_sum(logs, log_m), abs=1e-6)
