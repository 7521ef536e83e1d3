import mpmath
import numpy as np
import pytest
import sympy
from sympy import Function
from sympy.abc import T, alpha, beta, k, m, n

import raiffa as rf
from raiffa import likelihoods as lk
from tests.symbolic.densities import COUNTS, POSITIVE, REAL, WORKED, derivation

LAMBDA = sympy.Symbol("lambda")
Beta, BetaPrime, Gamma = map(Function, ("Beta", "BetaPrime", "Gamma"))
HYPER = {"lambda": POSITIVE}


def test_mixture_of_two_betas():
    r = derivation(WORKED["geometric"]).mixture(["Beta(alpha + 1, beta)", "Beta(alpha, beta + 1)"])
    a, b = alpha + n, beta + T - n
    assert r.components == (Beta(a + 1, b), Beta(a, b + 1))
    assert r.weights[0] == a * beta / (a * beta + b * alpha)
    assert r.weights[0].subs({alpha: 2, beta: 3, n: 4, T: 12}) == sympy.Rational(45, 100)


@pytest.mark.parametrize(
    ("likelihood", "texts", "priors"),
    [
        (
            lk.Poisson(),
            ["Gamma(2.5, 1)", "Exponential(rate=0.125)", "Gamma(rate=300, shape=700)"],
            [rf.Gamma(shape=a, rate=b) for a, b in [(2.5, 1), (1, 0.125), (700, 300)]],
        ),
        (
            lk.Normal(sd=2),
            ["Normal(0, 1)", "Normal(-3, 25)", "Normal(4, 0.5)"],
            [rf.Normal(mean=a, variance=v) for a, v in [(0, 1), (-3, 25), (4, 0.5)]],
        ),
    ],
)
def test_mixture_weights_are_those_of_a_fit(likelihood, texts, priors):
    weights = [0.2, 0.3, 0.5]
    found = [
        float(w.subs({n: 3, T: 8})) for w in rf.derive(likelihood).mixture(texts, weights).weights
    ]
    fit = rf.fit(likelihood, [3, 0, 5], prior=rf.Mixture(priors, weights=weights))
    np.testing.assert_allclose(found, fit.posterior.weights, rtol=1e-9)


def test_the_reciprocal_of_an_inverse_gamma_is_gamma():
    assert derivation(WORKED["Laplace"]).transformed("1/theta").law == Gamma(alpha + n, beta + T)


@pytest.mark.parametrize(
    ("formula", "change"),
    [
        ("log(theta/(1 - theta))", lambda d: d.logit()),
        ("theta/(1 - theta)", lambda d: d.logit().exp()),
        ("-2*sqrt(theta)", lambda d: -2 * d.sqrt()),
    ],
)
def test_density_of_a_transformed_parameter(formula, change):
    r = derivation(WORKED["Bernoulli"]).transformed(formula)
    expected = change(rf.Beta(2 + 3, 1.5 + 4))
    at = expected.ppf(0.3)
    values = {alpha: 2, beta: 1.5, n: 7, T: 3, r.variable: at}
    assert float(r.density.subs(values)) == pytest.approx(expected.pdf(at), rel=1e-10)


def test_poisson_under_a_two_level_prior():
    r = derivation(WORKED["Poisson"]).hierarchy("Exponential(rate=lambda)", learn=HYPER)
    assert r.density == T * (T - 1) * n ** (T - 1) * LAMBDA * (n + LAMBDA) ** (-T - 1)
    assert (r.variable, r.law, r.marginal) == (LAMBDA / n, BetaPrime(2, T - 1), Gamma(T - 1, n))
    assert (r.conditions, r.conditions_for_mean) == ((T >= 2,), (T >= 3,))


@pytest.mark.parametrize(
    ("name", "prior", "hyperprior", "conditions"),
    [
        ("Poisson", "Gamma(lambda, 1)", "1", ()),
        ("Poisson", "Gamma(lambda, 1)", "1/lambda", (T >= 1,)),
        ("Bernoulli", "Beta(lambda, 1)", "1/lambda", (n - T >= 1, T >= 1)),
        ("Bernoulli", "Beta(lambda, lambda)", "1", (sympy.false,)),
        ("Bernoulli", "Beta(lambda, lambda)", "1/(1 + lambda)**2", ()),
        ("Poisson", "Gamma(1, lambda)", "2 + sin(lambda)", None),
    ],
)
def test_propriety_without_a_named_distribution(name, prior, hyperprior, conditions):
    r = derivation(WORKED[name]).hierarchy(prior, learn=HYPER, hyperprior=hyperprior)
    assert (r.law, r.conditions) == (None, conditions)


def test_chi_squared_notation():
    poisson, normal = (derivation(WORKED[name]).chi_squared() for name in ("Poisson", "normal"))
    assert (poisson.df, poisson.multiplier) == (k + 2 * T, m + 2 * n)
    assert (normal.df, normal.multiplier) == (k + n, sympy.Symbol("S_0") + T)
    assert "T/θ ∼ χ²(n)" in str(normal)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda d: d.chi_squared(), "gamma and inverse gamma"),
        (lambda d: d.transformed("theta*(1 - theta)"), "rise or fall"),
        (lambda d: d.mixture(["Gamma(1, 1)", "Beta(1, 1)"]), "family here is Beta"),
        (lambda d: d.mixture(["Beta(1)", "Beta(1, 1)"]), "takes alpha, beta"),
        (lambda d: d.mixture(["Beta(n, 1)", "Beta(1, 1)"]), "already stands for"),
        (lambda d: d.mixture(["Beta(0, 1)", "Beta(1, 1)"]), "not a proper prior"),
        (lambda d: d.mixture(["Beta(2, 1)", "Beta(1, 1)"], [0.5, 0.6]), "sum to 1"),
        (lambda d: d.hierarchy("Beta(1, 1)", learn=HYPER), "used in"),
    ],
)
def test_refusals(ask, cause):
    with pytest.raises(rf.InputError, match=cause):
        ask(derivation(WORKED["Bernoulli"]))


@pytest.mark.parametrize(
    ("joint", "options", "values", "prior"),
    [
        ("factorial(n)/(1+s)**(n+1)", {"support": POSITIVE}, [0.5, 4], rf.Gamma(shape=1, rate=1)),
        ("beta(s+2.5, n-s+3)/beta(2.5, 3)", {"support": "{0, 1}"}, [1, 0, 1], rf.Beta(2.5, 3)),
        ("beta(n+2, s-n+3)/beta(2, 3)", {"support": "{1, 2, ...}"}, [1, 7], rf.Beta(2, 3)),
        (
            "9*gamma(s+2)/(n+3)**(s+2)",
            {"support": COUNTS, "base": "1/factorial(x)"},
            [0, 3],
            rf.Gamma(shape=2, rate=3),
        ),
        (
            "4*gamma(n+3)/2**n/(2+s)**(n+3)",
            {"support": REAL, "statistic": "abs(x)"},
            [-1.5, 2],
            rf.Gamma(shape=3, rate=2),
        ),
        (
            "exp(-s)*factorial(n)*250/(250+s)**(n+1)",
            {"support": "(1, inf)", "statistic": "log(x)"},
            [1.5, 20],
            rf.Gamma(shape=1, rate=250),
        ),
        (
            "exp(s**2/(2*(n+1)))/sqrt((n+1)*(2*pi)**n)",
            {"support": REAL, "base": "exp(-x**2/2)"},
            [-1.5, 0.25],
            rf.Normal(mean=0, sd=1),
        ),
    ],
)
def test_de_finetti(joint, options, values, prior):
    r = rf.de_finetti(joint, **options)
    assert r.prior == prior

    def python(text, **names):
        return eval(text, {**vars(mpmath), **names})

    s = sum(python(options.get("statistic", "x"), x=v) for v in values)
    base = mpmath.fprod(python(options.get("base", "1"), x=v) for v in values)
    expected = float(mpmath.log(python(joint, n=len(values), s=s) * base))
    assert rf.fit(r.likelihood, values, prior=r.prior).log_evidence == pytest.approx(
        expected, rel=1e-11
    )


@pytest.mark.parametrize(
    ("joint", "support"),
    [
        ("factorial(n)/(1+s)**(n+2)", POSITIVE),
        ("-factorial(n)/(1+s)**(n+1)", POSITIVE),
        ("(0.2**s*0.8**(n-s) + 0.7**s*0.3**(n-s))/2", "{0, 1}"),
        ("2**-n", "{0, 1}"),
    ],
)
def test_de_finetti_refuses_what_it_cannot_verify(joint, support):
    with pytest.raises(rf.InputError, match="no conjugate pair"):
        rf.de_finetti(joint, support=support)


def test_de_finetti_finds_a_prior_on_any_scale():
    found = rf.de_finetti("a*factorial(n)/(a + s)^(n + 1)", support="(0, inf)", known={"a": 1234.5})
    assert found.prior == rf.Gamma(shape=1, rate=1234.5)


def test_a_quotient_is_written_on_its_own_range():
    density = rf.derive(lk.Poisson()).transformed("theta/(1 + theta)").density
    values = {"alpha": 2, "beta": 1, "n": 3, "T": 4, "phi": 0.25}
    assert not density.has(sympy.Abs)
    at = density.subs({name: values[name.name] for name in density.free_symbols})
    assert float(at) == pytest.approx(rf.Gamma(shape=6, rate=4).pdf(1 / 3) / 0.75**2)


def test_a_normal_prior_may_give_its_sd():
    d = rf.derive(lk.Normal(sd=2))
    by_sd, by_variance = (
        d.mixture(["Normal(0, 1)", f"Normal(mean=1, {spread})"])
        for spread in ("sd=3", "variance=9")
    )
    assert by_sd.components == by_variance.components
