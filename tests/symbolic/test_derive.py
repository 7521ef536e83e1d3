import pickle
import threading

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from sympy import Function
from sympy.abc import T, alpha, beta, mu, n, theta, x

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.symbolic import time_limit
from tests.symbolic.densities import (
    CASES,
    COUNTS,
    POSITIVE,
    REAL,
    UNIT,
    WORKED,
    derivation,
    python_function,
)
from tests.text.test_mathematics import FORMULAS

Beta, Gamma, InverseGamma = map(Function, ("Beta", "Gamma", "InverseGamma"))
RATE = {"theta": POSITIVE}


@pytest.mark.parametrize(
    ("name", "statistic", "kernel", "conditions", "posterior"),
    [
        ("Bernoulli", x, Beta(T + 1, n - T + 1), (), (alpha + T, beta + n - T)),
        (
            "normal",
            (x - mu) ** 2,
            InverseGamma(n / 2 - 1, T / 2),
            (n >= 3, T > 0),
            (alpha + n / 2, beta + T / 2),
        ),
        ("Maxwell", x**2, Gamma(3 * n / 2 + 1, T / 2), (T > 0,), (alpha + 3 * n / 2, beta + T / 2)),
        ("geometric", x, Beta(n + 1, T - n + 1), (), (alpha + n, beta + T - n)),
        ("Laplace", abs(x), InverseGamma(n - 1, T), (n >= 2, T > 0), (alpha + n, beta + T)),
        ("exponential", x, Gamma(n + 1, T), (T > 0,), (alpha + n, beta + T)),
        ("Poisson", x, Gamma(T + 1, n), (), (alpha + T, beta + n)),
    ],
)
def test_textbook_table(name, statistic, kernel, conditions, posterior):
    d = derivation(WORKED[name])
    assert d.is_exponential_family
    assert d.sufficient == {T: statistic}
    assert (d.kernel, d.kernel_conditions) == (kernel, conditions)
    assert d.prior_family is getattr(rf, kernel.name)
    assert tuple(d.posterior_parameters.values()) == posterior


def test_natural_form_of_bernoulli():
    d = derivation(WORKED["Bernoulli"])
    assert d.natural_parameters == (sympy.log(theta) - sympy.log(1 - theta),)
    assert (d.log_normaliser, d.log_base) == (-sympy.log(1 - theta), 0)
    assert "a = α − 1,  d = α + β − 2" in str(d)


@pytest.mark.parametrize(
    ("name", "weight", "estimate"),
    [
        ("geometric", (alpha + beta) / (alpha + beta + T), n / T),
        ("Poisson", beta / (beta + n), T / n),
        ("Laplace", (alpha - 1) / (alpha - 1 + n), T / n),
    ],
)
def test_posterior_mean_is_a_weighted_average(name, weight, estimate):
    d = derivation(WORKED[name])
    assert (d.prior_weight, d.mle) == (weight, estimate)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_finds_the_form_and_the_family(case):
    d = derivation(case)
    assert (len(d.statistics) if d.is_exponential_family else None) == case.rank
    assert d.prior_family is (case.family and getattr(rf, case.family))
    assert (d.variable and str(d.variable)) == case.variable

    products = (phi * u for phi, u in zip(d.natural_parameters, d.statistics, strict=True))
    log_density = sum(products) - d.log_normaliser + d.log_base + d.mixed_term
    model = d._analysis.model
    points = model.space.points
    for row in np.flatnonzero(model.space.values(model.density) > 0)[:2]:
        values = {name: mpmath.mpf(column[row]) for name, column in points.items()}
        typed = python_function(case)(**{str(name): value for name, value in values.items()})
        derived = log_density.subs({name: sympy.Float(v, 30) for name, v in values.items()})
        assert float(derived) == pytest.approx(float(mpmath.log(typed)), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "estimate"),
    [
        ("log odds", "log(T/(-T + n))"),
        ("normal sd", "sqrt(T/n)"),
        ("pareto minimum", "M"),
        ("log-normal by sd", "(sqrt(-T_1**2/n**2 + T_2/n), T_1/n)"),
        ("inverse gaussian", "(T_1/n, n/(T_2 - n**2/T_1))"),
        ("pareto with its minimum", "(n/(T - n*log(M)), M)"),
        ("uniform with both ends", "(M_1, M_2)"),
        ("sliding uniform", "None"),
        ("poisson without zero", "None"),
        ("exponential of a small rate", "Min(1, n/T)"),
    ],
)
def test_estimates(name, estimate):
    assert str(derivation(CASES[name]).mle) == estimate


def test_a_root_keeps_the_sign_of_its_range():
    d = rf.derive("theta**2 * exp(-theta**2*x)", support=POSITIVE, learn={"theta": "(-inf, 0)"})
    fit = rf.fit(d.likelihood, [1, 7], prior=-rf.Gamma(shape=2, rate=1))
    assert fit.mle == pytest.approx(-0.5)


def test_says_which_term_mixes():
    d = derivation(CASES["cauchy location"])
    assert "not an exponential family" in str(d)
    assert "−log((x − t)² + 1)" in str(d)
    assert (d.kernel, d.sufficient, d.mle) == (None, None, None)


@pytest.mark.parametrize(
    ("density", "support", "learn", "cause"),
    [
        ("exp(-theta*x)", POSITIVE, RATE, "integrates to 1/θ, not 1"),
        ("theta*exp(-theta*abs(x))", REAL, RATE, "integrates to 2, not 1"),
        ("theta*(1-theta)**x", "{1, 2, ...}", {"theta": UNIT}, r"sums to 0\.\d+ at theta = "),
        ("0.3989*exp(-(x-theta)**2/2)", REAL, {"theta": REAL}, "not 1"),
        ("theta*exp(-theta*x)", "(0, 100)", RATE, r"integrates to 0\.\d+ at theta = 0\.00"),
        ("2*theta*(1 - 1/(1+x))**(theta-1)/(1+x)**2", POSITIVE, RATE, "integrates to 2, not 1"),
        ("theta/x", POSITIVE, RATE, "no finite number"),
        ("theta/(x+1)", COUNTS, RATE, "no finite number|inf"),
        ("theta*exp(-theta*x)", POSITIVE, {"theta": REAL}, "negative at theta = -"),
        ("theta**x*(1-theta)**(1-x)", "{0, 1}", RATE, "negative"),
        ("sqrt(theta/pi)*exp(-theta*x**2)", REAL, {"theta": REAL}, "not real"),
        ("exp(-x)", POSITIVE, RATE, "does not depend on it"),
        ("theta*exp(-theta*x)", "(1, 0)", RATE, "is empty"),
        ("theta*exp(-theta*y)", POSITIVE, RATE, "unknown name 'y'"),
        ("x", UNIT, {"x": UNIT}, "none may be x"),
        ("x", UNIT, {"a b": UNIT}, "cannot name a variable"),
        ("x", UNIT, ["theta"], "learn takes a new name with its value or range"),
        ("x", UNIT, None, "learn must give"),
        ("x", (0, 1), RATE, "as text"),
    ],
)
def test_refuses_what_is_no_density(density, support, learn, cause):
    with pytest.raises(rf.InputError, match=cause):
        rf.derive(density, support=support, learn=learn)


def test_a_likelihood_comes_alone_and_called():
    with pytest.raises(rf.InputError, match="pass it alone"):
        rf.derive(lk.Poisson(), support=COUNTS)
    with pytest.raises(rf.InputError, match=r"lk\.Poisson\(\)"):
        rf.derive(lk.Poisson)


def test_pickles():
    d = derivation(WORKED["Maxwell"])
    assert str(pickle.loads(pickle.dumps(d))) == str(d)


def test_endless_work_is_stopped_on_any_thread(monkeypatch):
    monkeypatch.setattr(time_limit, "SECONDS", 0.05)
    errors = []

    def work():
        with pytest.raises(rf.InputError, match="too intricate") as raised, time_limit.time_limit():
            sympy.expand(sum(sympy.symbols("a:z")) ** 40)
        errors.append(raised.value)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(60)
    assert len(errors) == 1


@settings(max_examples=60)
@given(FORMULAS)
def test_any_formula_gives_a_derivation_or_our_error(text):
    try:
        rf.derive(f"m*exp(-m*x)*{text}", support=POSITIVE, learn={"m": POSITIVE})
    except Exception as error:
        assert isinstance(error, rf.RaiffaError)  # noqa: PT017
