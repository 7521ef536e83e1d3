"""Densities spelled in many ways, with what a derivation must find in each."""

from typing import NamedTuple

import mpmath

import raiffa as rf

REAL, POSITIVE, UNIT, COUNTS = "(-inf, inf)", "(0, inf)", "(0, 1)", "{0, 1, ...}"


class Case(NamedTuple):
    """`rank` counts the statistics, and is None outside the exponential families."""

    density: str
    support: str
    learn: dict
    rank: int | None
    family: str | None = None
    variable: str | None = None
    known: dict = {}  # noqa: RUF012


T, P, R = {"t": POSITIVE}, {"p": UNIT}, {"t": REAL}

# fmt: off
WORKED = {
    "Bernoulli": Case("theta**x * (1 - theta)**(1 - x)", "{0, 1}", {"theta": UNIT}, 1),
    "normal": Case(
        "exp(-(x - mu)**2/(2*theta)) / sqrt(2*pi*theta)", REAL, {"theta": POSITIVE}, 1,
        known={"mu": REAL}),
    "Maxwell": Case(
        "sqrt(2/pi) * theta**(3/2) * x**2 * exp(-theta*x**2/2)", POSITIVE, {"theta": POSITIVE}, 1),
    "geometric": Case("theta*(1 - theta)**(x - 1)", "{1, 2, ...}", {"theta": UNIT}, 1),
    "Laplace": Case("exp(-abs(x)/theta)/(2*theta)", REAL, {"theta": POSITIVE}, 1),
    "exponential": Case("theta*exp(-theta*x)", POSITIVE, {"theta": POSITIVE}, 1),
    "Poisson": Case("theta**x * exp(-theta) / factorial(x)", COUNTS, {"theta": POSITIVE}, 1),
}

CASES = {
    "bernoulli by odds": Case("(1-p)*(p/(1-p))^x", "{0, 1}", P, 1, "Beta", "p"),
    "bernoulli as a sum": Case("p*x + (1-p)*(1-x)", "{0, 1}", P, 1, "Beta", "p"),
    "bernoulli with a square": Case("p**(x**2) * (1-p)**(1-x)", "{0, 1}", P, 1, "Beta", "p"),
    "signs": Case("(1 + t*x)/2", "{-1, 1}", {"t": "(-1, 1)"}, 1, "Beta", "t/2 + 1/2"),
    "log odds": Case("exp(t*x) / (1 + exp(t))", "{0, 1}", R, 1, "Beta", "1/(1 + exp(-t))"),
    "log odds as a logistic": Case(
        "(1/(1+exp(-t)))**x * (1 - 1/(1+exp(-t)))**(1-x)", "{0, 1}", R, 1, "Beta",
        "1/(1 + exp(-t))"),
    "binomial": Case("binomial(12, x) * p**x * (1-p)**(12-x)", "{0, ..., 12}", P, 1, "Beta", "p"),
    "large binomial": Case(
        "factorial(500)/(factorial(x)*factorial(500-x)) * p**x * (1-p)**(500-x)",
        "{0, 1, ..., 500}", P, 1, "Beta", "p"),
    "binomial of n": Case(
        "binomial(n, x) * p**x * (1-p)**(n-x)", "{0, ..., n}", P, 1, "Beta", "p",
        {"n": "{1, 2, ...}"}),
    "hardy-weinberg": Case(
        "(1-p)^2*(x-1)*(x-2)/2 + 2*p*(1-p)*x*(2-x) + p^2*x*(x-1)/2", "{0, 1, 2}", P, 1,
        "Beta", "p"),
    "linkage": Case(
        "((2+p)/4)**((x-1)*(x-2)/2) * ((1-p)/2)**(x*(2-x)) * (p/4)**(x*(x-1)/2)",
        "{0, 1, 2}", P, 2),
    "negative binomial": Case(
        "gamma(x+r)/(gamma(r)*factorial(x)) * exp(r*log(p) + x*log(1-p))", COUNTS, P, 1, "Beta",
        "p", {"r": 2.5}),
    "geometric by its mean": Case(
        "(t-1)**(x-1) / t**x", "{1, 2, ...}", {"t": "(1, inf)"}, 1, "Beta", "1/t"),
    "geometric by a rate": Case("exp(-t*x) - exp(-t*(x+1))", COUNTS, T, 1, "Beta", "exp(-t)"),
    "geometric as a difference": Case("p**x - p**(x+1)", COUNTS, P, 1, "Beta", "p"),
    "topp-leone multiplied out": Case(
        "2*t*(x**(t-1)*(2-x)**(t-1) - x**t*(2-x)**(t-1))", UNIT, T, 1, "Gamma", "t"),
    "quotient rule": Case(
        "t*x**(t-1)/(1+x)**t - t*x**t*(1+x)**(-t-1)", POSITIVE, T, 1, "Gamma", "t"),
    "topp-leone by a square": Case(
        "2/t*(1-x)*(1 - (1-x)**2)**(1/t - 1)", UNIT, T, 1, "InverseGamma", "t"),
    "power of an arctangent": Case(
        "t*(atan(x)/pi + 1/2)**(t-1)/(pi*(1 + x**2))", REAL, T, 1, "Gamma", "t"),
    "power of a tanh": Case("t*(1 - tanh(x)**2)*tanh(x)**(t-1)", POSITIVE, T, 1, "Gamma", "t"),
    "log-pareto": Case("t/(x*log(x)**(t+1))", "(e, inf)", T, 1, "Gamma", "t"),
    "logit-normal": Case(
        "exp(-(log(x) - log(1-x) - m)**2/(2*s**2))/(s*sqrt(2*pi)*x*(1-x))", UNIT,
        {"m": REAL, "s": POSITIVE}, 2, "NormalInverseGamma", "(m, s**2)"),
    "gamma by its scale": Case(
        "x**(k-1)*exp(-x/s)/(gamma(k)*s**k)", POSITIVE, {"k": POSITIVE, "s": POSITIVE}, 2),
    "pareto with its minimum": Case(
        "a*m**a/x**(a+1)", "[m, inf)", {"a": POSITIVE, "m": POSITIVE}, None),
    "geometric on odd numbers": Case(
        "(1-p**2) * p**(x-1)", "{1, 3, 5, ...}", P, 1, "Beta", "p**2"),
    "two-sided geometric": Case("(1-p)/(1+p) * p**abs(x)", "{..., -1, 0, 1, ...}", P, 1),
    "poisson in logs": Case(
        "exp(x*log(λ) - λ - log(gamma(x+1)))", COUNTS, {"λ": POSITIVE}, 1, "Gamma", "λ"),
    "poisson by its log rate": Case(
        "exp(t*x - exp(t))/factorial(x)", COUNTS, R, 1, "Gamma", "exp(t)"),
    "poisson with exposure": Case(
        "(t*w)**x * e**(-t*w) / factorial(x)", COUNTS, T, 1, "Gamma", "t", {"w": 12500.5}),
    "poisson without zero": Case("t**x / (factorial(x) * (exp(t) - 1))", "{1, 2, ...}", T, 1),
    "logarithmic series": Case("-p**x / (x*log(1-p))", "{1, 2, ...}", P, 1),
    "zipf": Case("x**-s / zeta(s)", "{1, 2, ...}", {"s": "(1, inf)"}, 1),
    "borel": Case("exp(-p*x) * (p*x)**(x-1) / factorial(x)", "{1, 2, ...}", P, 1),
    "exponential by its mean": Case("1/(t*exp(x/t))", POSITIVE, T, 1, "InverseGamma", "t"),
    "exponential by a half life": Case("log(2)/t * 2**(-x/t)", POSITIVE, T, 1, "InverseGamma", "t"),
    "exponential by a square": Case("t*t*exp(-x*t**2)", POSITIVE, T, 1, "Gamma", "t**2"),
    "exponential by a negative": Case(
        "-t*exp(t*x)", POSITIVE, {"t": "(-inf, 0)"}, 1, "Gamma", "-t"),
    "exponential split in two": Case(
        "sqrt(t)*exp(-t*x/3)*sqrt(t)*exp(-2*t*(x+1)/3)*exp(2*t/3)", POSITIVE, T, 1, "Gamma", "t"),
    "exponential on a unit range": Case("t*exp(-t*x)/(1-exp(-t))", UNIT, T, 1),
    "exponential of a small rate": Case("p*exp(-p*x)", POSITIVE, P, 1),
    "lindley": Case("t**2/(1+t) * (1+x) * exp(-t*x)", POSITIVE, T, 1),
    "gompertz": Case("t*exp(x + t - t*exp(x))", POSITIVE, T, 1, "Gamma", "t"),
    "gumbel location": Case("exp(-(x-t) - exp(-(x-t)))", REAL, R, 1, "Gamma", "exp(t)"),
    "rayleigh": Case("x/t^2 * exp(-(x/t)^2/2)", POSITIVE, T, 1, "InverseGamma", "t**2"),
    "weibull scale": Case(
        "k/t * (x/t)**(k-1) * exp(-(x/t)**k)", POSITIVE, T, 1, "InverseGamma", "t**k",
        {"k": POSITIVE}),
    "gamma by its mean": Case(
        "(k/t)**k * x**(k-1) * exp(-k*x/t) / gamma(k)", POSITIVE, T, 1, "InverseGamma", "t",
        {"k": 200}),
    "gamma shape": Case("x**(t-1) * exp(-x) / gamma(t)", POSITIVE, T, 1),
    "power": Case("x**(t-1) / beta(t, 1)", UNIT, T, 1, "Gamma", "t"),
    "kumaraswamy": Case("2*t*x*(1-x²)**(t-1)", UNIT, T, 1, "Gamma", "t"),
    "pareto": Case("t * m**t / x**(t+1)", "[m, inf)", T, 1, "Gamma", "t", {"m": 2.537}),
    "power law": Case("(a-1) * x**-a", "(1, inf)", {"a": "(1, inf)"}, 1, "Gamma", "a - 1"),
    "levy": Case(
        "sqrt(gamma/(2*pi*x**3)) * exp(-gamma/(2*x))", POSITIVE, {"gamma": POSITIVE}, 1, "Gamma",
        "gamma"),
    "laplace about a constant": Case(
        "exp(-abs((x-3)/t))/(2*t)", REAL, T, 1, "InverseGamma", "t"),
    "laplace by a root": Case("t/2*exp(-sqrt(t**2*x**2))", REAL, T, 1, "Gamma", "t"),
    "normal sd": Case(
        "exp(-(x/t - 5/t)**2/2)/(t*sqrt(2*pi))", REAL, T, 1, "InverseGamma", "t**2"),
    "normal precision, multiplied out": Case(
        "sqrt(t/(2*pi)) * exp(-t*x**2/2 + t*m*x - t*m**2/2)", REAL, T, 1, "Gamma",
        "t", {"m": REAL}),
    "normal log sd": Case(
        "exp(-t - x**2*exp(-2*t)/2)/sqrt(2*pi)", REAL, R, 1, "InverseGamma", "exp(2*t)"),
    "normal far from zero": Case(
        "exp(-(x-m)**2/(2*t))/sqrt(2*pi*t)", REAL, T, 1, "InverseGamma", "t", {"m": 1e9}),
    "normal mean, multiplied out": Case(
        "exp(t*x - t**2/2) * exp(-x**2/2) / sqrt(2*pi)", REAL, R, 1, "Normal", "t"),
    "normal mean, narrow": Case(
        "exp(-((x-3*t)/s)**2/2)/(s*sqrt(2*pi))", REAL, R, 1, "Normal", "t", {"s": 0.001}),
    "log-normal median": Case(
        "exp(-log(x/t)**2/2)/(x*sqrt(2*pi))", POSITIVE, T, 1, "Normal", "log(t)"),
    "normal with mean as variance": Case("exp(-(x-t)**2/(2*t))/sqrt(2*pi*t)", REAL, T, 1),
    "normal with mean as sd": Case("exp(-(x-t)**2/(2*t**2))/sqrt(2*pi*t**2)", REAL, T, 2),
    "von mises": Case(
        "exp(2*cos(x-t))/(2*pi*besseli(0, 2))", "(-pi, pi]", {"t": "(-pi, pi]"}, 2,
        "VonMises", "t"),
    "shifted far from zero": Case("t*exp(-t*(x-1e9))", "(1e9, inf)", T, 1, "Gamma", "t"),
    "exponential by hyperbolas": Case("t*(cosh(t*x) - sinh(t*x))", POSITIVE, T, 1, "Gamma", "t"),
    "poisson with a zero": Case("x*t**(x-1)*exp(-t)/factorial(x)", COUNTS, T, 1, "Gamma", "t"),
    "truncated normal": Case("exp(-(x-t)**2/2)*sqrt(2/pi)/erfc(-t/sqrt(2))", POSITIVE, R, 1),
    "normal": Case(
        "exp(-(x-m)**2/(2*v))/sqrt(2*pi*v)", REAL, {"m": REAL, "v": POSITIVE}, 2,
        "NormalInverseGamma", "(m, v)"),
    "log-normal by sd": Case(
        "exp(-((log(x)-mu)/sigma)^2/2)/(x*sigma*sqrt(2*pi))", POSITIVE,
        {"sigma": POSITIVE, "mu": REAL}, 2, "NormalInverseGamma", "(mu, sigma**2)"),
    "normal by precision": Case(
        "sqrt(tau/2/pi)*exp(-tau*(x-mu)**2/2)", REAL, {"mu": REAL, "tau": POSITIVE}, 2,
        "NormalInverseGamma", "(mu, 1/tau)"),
    "gamma": Case(
        "b**a * x**(a-1) * exp(-b*x) / gamma(a)", POSITIVE, {"a": POSITIVE, "b": POSITIVE}, 2),
    "beta": Case(
        "x**(a-1) * (1-x)**(b-1) / beta(a, b)", UNIT, {"a": POSITIVE, "b": POSITIVE}, 2),
    "inverse gaussian": Case(
        "sqrt(l/(2*pi*x**3)) * exp(-l*(x-m)**2/(2*m**2*x))", POSITIVE,
        {"m": POSITIVE, "l": POSITIVE}, 2),
    "unidentified": Case("a*b*exp(-a*b*x)", POSITIVE, {"a": POSITIVE, "b": POSITIVE}, 1),
    "uniform": Case("1/t", "[0, t]", T, None, "Pareto", "t"),
    "uniform about zero": Case("1/(2*t)", "(-t, t)", T, None, "Pareto", "t"),
    "triangle": Case("2*x/t**2", "(0, t)", T, None, "Pareto", "t"),
    "pareto minimum": Case("3*t**3/x**4", "[t, inf)", T, None, "Pareto", "1/t"),
    "shifted exponential": Case("exp(t - x)", "(t, inf)", R, None, "Pareto", "exp(-t)"),
    "sliding uniform": Case("1", "(t, t + 1)", R, None),
    "uniform with both ends": Case("1/(b-a)", "[a, b]", {"a": REAL, "b": "(a, inf)"}, None),
    "serial numbers": Case("1/N", "{1, ..., N}", {"N": "{1, 2, ...}"}, None),
    "cauchy location": Case("1/(pi*(1+(x-t)**2))", REAL, R, None),
    "laplace location": Case("exp(-abs(x-t))/2", REAL, R, None),
    "logistic location": Case("1/(4*cosh((x-t)/2)**2)", REAL, R, None),
    "weibull shape": Case("t*x**(t-1)*exp(-x**t)", POSITIVE, T, None),
    "yule": Case("t*beta(x, t+1)", "{1, 2, ...}", T, None),
    "two exponentials": Case("p*exp(-x) + (1-p)*2*exp(-2*x)", POSITIVE, P, None),
}
# fmt: on


class Typed(NamedTuple):
    density: str
    support: str
    learn: dict
    known: dict = {}  # noqa: RUF012


# As students type them.
TEXTBOOK = {
    "power plus one": Typed("(θ+1)x^θ", "0 < x < 1", {"θ": "θ > -1"}),
    "power by its reciprocal": Typed("1/θ x^((1-θ)/θ)", "0 < x < 1", {"θ": "θ > 0"}),
    "gamma of shape two": Typed("θ²xe^(-θx)", "x > 0", {"θ": "θ > 0"}),
    "rayleigh": Typed("x/θ² exp(-x²/(2θ²))", "x > 0", {"θ": "θ > 0"}),
    "lomax": Typed("θ/(1+x)^(θ+1)", "x > 0", {"θ": "θ > 0"}),
    "pareto": Typed("θ2^θ/x^(θ+1)", "x ≥ 2", {"θ": "θ > 0"}),
    "pareto minimum": Typed("3θ³/x⁴", "x ≥ θ", {"θ": "θ > 0"}),
    "uniform by cases": Typed("1/θ if 0 < x < θ else 0", "ℝ", {"θ": "θ > 0"}),
    "uniform by an indicator": Typed("1/θ I(0<x<θ)", "x > 0", {"θ": "θ > 0"}),
    "linear tilt": Typed("(1+θx)/2", "-1 < x < 1", {"θ": "|θ| < 1"}),
    "falling triangle": Typed("2(θ-x)/θ²", "0 < x < θ", {"θ": "θ > 0"}),
    "cauchy": Typed("1/(π(1+(x-θ)²))", "ℝ", {"θ": "ℝ"}),
    "logistic": Typed("e^(-(x-θ))/(1+e^(-(x-θ)))²", "ℝ", {"θ": "ℝ"}),
    "laplace": Typed("½ exp(-|x-θ|)", "ℝ", {"θ": "ℝ"}),
    "gumbel": Typed("exp(-(x-θ)-exp(-(x-θ)))", "ℝ", {"θ": "ℝ"}),
    "normal sd": Typed("1/(σ√(2π)) e^(-x²/(2σ²))", "ℝ", {"σ": "σ>0"}),
    "normal with mean as variance": Typed("1/√(2πθ) exp(-(x-θ)²/(2θ))", "ℝ", {"θ": "θ > 0"}),
    "log-normal": Typed("1/(xσ√(2π)) exp(-(ln x-μ)²/(2σ²))", "x > 0", {"μ": "R", "σ": "σ>0"}),
    "gamma": Typed("β^α/Γ(α) x^(α-1) e^(-βx)", "x > 0", {"α": "α>0", "β": "β>0"}),
    "weibull": Typed("k/λ (x/λ)^(k-1) exp(-(x/λ)^k)", "x > 0", {"k": "k>0", "λ": "λ>0"}),
    "lindley": Typed("θ²/(θ+1) (1+x)e^(-θx)", "x > 0", {"θ": "θ > 0"}),
    "failures": Typed("C(x+r-1,x) p^r (1-p)^x", "x = 0, 1, 2, ...", {"p": "0<p<1"}, {"r": 3}),
    "trials": Typed(
        "C(x-1,r-1) p^r (1-p)^(x-r)", "{r, r+1, ...}", {"p": "0<p<1"}, {"r": "{1,2,...}"}
    ),
    "geometric by its mean": Typed("θ^x/(1+θ)^(x+1)", "x = 0, 1, 2, ...", {"θ": "θ > 0"}),
    "log odds": Typed("e^(θx)/(1+e^θ)", "{0,1}", {"θ": "ℝ"}),
    "logarithmic series": Typed("-θ^x/(x ln(1-θ))", "{1,2,...}", {"θ": "0 < θ < 1"}),
    "poisson without zero": Typed("λ^x/((e^λ-1)x!)", "{1,2,...}", {"λ": "λ>0"}),
    "zero-inflated": Typed(
        "π + (1-π)e^(-λ) if x = 0 else (1-π)λ^x e^(-λ)/x!",
        "x = 0, 1, 2, ...",
        {"π": "0<π<1", "λ": "λ>0"},
    ),
    "zero-inflated, one parameter": Typed(
        "θ*0^x + (1-θ)e^(-2) 2^x/x!", "x = 0, 1, 2, ...", {"θ": "0 < θ < 1"}
    ),
    "hardy-weinberg": Typed(
        "θ² if x=1, 2θ(1-θ) if x=2, (1-θ)² if x=3", "{1,2,3}", {"θ": "0 < θ < 1"}
    ),
    "four outcomes": Typed(
        "2θ/3 if x=0, θ/3 if x=1, 2(1-θ)/3 if x=2, (1-θ)/3 otherwise",
        "{0,1,2,3}",
        {"θ": "0 < θ < 1"},
    ),
    "serial numbers": Typed("1/N", "{1,...,N}", {"N": "{1,2,...}"}),
    "binomial size": Typed("C(N,x)/2^N", "{0,...,N}", {"N": "{1,2,...}"}),
    "chi-squared": Typed("x^(k/2-1)e^(-x/2)/(2^(k/2)Γ(k/2))", "x > 0", {"k": "{1,2,...}"}),
    "sliding uniform": Typed("1", "θ < x < θ+1", {"θ": "ℝ"}),
    "symmetric uniform": Typed("1/(2θ)", "|x| < θ", {"θ": "θ > 0"}),
    "uniform with both ends": Typed("1/(b-a)", "a<x<b", {"a": "R", "b": "b>a"}),
    "shifted exponential": Typed("1/λ e^(-(x-μ)/λ)", "x>μ", {"μ": "R", "λ": "λ>0"}),
    "tail in 1/log x": Typed("log(θ)/(x log(x)²)", "x>θ", {"θ": "θ>1"}),
    "log-lomax": Typed("θ/(x(1+log x)^(θ+1))", "x>1", {"θ": "θ > 0"}),
    "log-cauchy": Typed("1/(πx(1+(log x-θ)²))", "x > 0", {"θ": "ℝ"}),
    "head in 1/log x": Typed("θ/(x(θ - log x)²)", "0 < x < 1", {"θ": "θ > 0"}),
    "two steps": Typed("θ if x<1 else 1-θ", "0<x<2", {"θ": "0 < θ < 1"}),
    "triangle": Typed("2x/θ if x<θ else 2(1-x)/(1-θ)", "0 < x < 1", {"θ": "0 < θ < 1"}),
    "student": Typed("Γ((ν+1)/2)/(√(νπ)Γ(ν/2)) (1+x²/ν)^(-(ν+1)/2)", "ℝ", {"ν": "ν>0"}),
    "von mises concentration": Typed("exp(κcos(x))/(2πI₀(κ))", "-π<x≤π", {"κ": "κ>0"}),
    "von mises direction": Typed("exp(2cos(x-θ))/(2πI0(2))", "0≤x<2π", {"θ": "0≤θ<2π"}),
    "zeta": Typed("x^(-s)/ζ(s)", "{1,2,...}", {"s": "s>1"}),
    "inverse gaussian mean": Typed(
        "√(λ/(2πx³)) exp(-λ(x-μ)²/(2μ²x))", "x > 0", {"μ": "μ>0"}, {"λ": 2}
    ),
    "a hundred values": Typed("(θ+x)/(100θ+5050)", "{1,...,100}", {"θ": "θ > 0"}),
    "seven values": Typed("(θ+x)/(7θ+28)", "{1,...,7}", {"θ": "θ > 0"}),
    "latex": Typed("\\frac{\\lambda}{2}e^{-\\lambda|x|}", "ℝ", {"\\lambda": "\\lambda>0"}),
    "asymmetric laplace": Typed(
        "θ(1-θ)e^(-θx) if x≥0 else θ(1-θ)e^((1-θ)x)", "ℝ", {"θ": "0 < θ < 1"}
    ),
    "skew normal": Typed("2/√(2π) exp(-x²/2) Φ(θx)", "ℝ", {"θ": "ℝ"}),
    "normal with mean as sd": Typed("1/(θ√(2π)) exp(-(x-θ)²/(2θ²))", "ℝ", {"θ": "θ > 0"}),
}


def derivation(case):
    return rf.derive(case.density, support=case.support, learn=case.learn, known=case.known)


def python_function(case):
    """The density as Python itself reads it, in mpmath: nothing of raiffa's is involved."""
    text = case.density.replace("^", "**").replace("²", "**2")
    code = compile(text, "<density>", "eval")
    return lambda **values: eval(code, {**vars(mpmath), **case.known, **values})
