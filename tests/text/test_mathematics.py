import math
from contextlib import suppress

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Piecewise, exp, factorial, gamma, log, pi, sqrt
from sympy.abc import m, x

from raiffa.errors import InputError
from raiffa.symbolic.expressions.evaluation import value
from raiffa.symbolic.typesetting.latex import Latex
from raiffa.symbolic.typesetting.notation import TEXT
from raiffa.text.mathematics import read_call, read_formula
from raiffa.text.sets import read_set
from raiffa.text.symbols import Indicator, number, with_numbers

NAMES = {name: sympy.Symbol(name) for name in ("x", "m", "beta", "gamma", "lambda", "θ", "mu_0")}
BETA, GAMMA, LAMBDA, THETA, MU_0 = list(NAMES.values())[2:]
HALF = sympy.S.Half


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2/2", -(x**2) / 2),
        ("2^x^2", 2 ** (x**2)),
        ("x**-m / zeta(m)", x**-m / sympy.zeta(m)),
        ("lambda * e^(−lambda·x)", LAMBDA * exp(-LAMBDA * x)),
        ("beta(beta, x) * gamma(gamma)", sympy.beta(BETA, x) * gamma(GAMMA)),
        ("θ² * abs(x)\n / 0.25", 4 * THETA**2 * abs(x)),
        ("√(2·x)/Γ(x)", sqrt(2 * x) / gamma(x)),
        ("θx^(θ-1)", THETA * x ** (THETA - 1)),
        ("θ^x(1-θ)^(1-x)", THETA**x * (1 - THETA) ** (1 - x)),
        ("λ^xe^-λ/x!", LAMBDA**x * exp(-LAMBDA) / factorial(x)),
        ("thetax + θexp(x) + 2πm", THETA * x + THETA * exp(x) + 2 * pi * m),
        ("beta(1+x)^2", BETA * (1 + x) ** 2),
        ("1/θ e^(-x/θ)", exp(-x / THETA) / THETA),
        ("1/(2θ)exp(-|x|/θ)", exp(-abs(x) / THETA) / (2 * THETA)),
        ("θ|x - m||x|", THETA * abs(x - m) * abs(x)),
        ("||x| - 1|", abs(abs(x) - 1)),
        ("½x⁻²θˣ", THETA**x / x**2 / 2),
        ("μ₀ + mu0 + \\mu_{0}", 3 * MU_0),
        ("ϑ + 𝜃", 2 * THETA),
        ("C(m,x) + mCx + (m choose x) + choose(m, x)", 4 * sympy.binomial(m, x)),
        ("log x + ln(x)^2 + sin²(x)", log(x) + log(x) ** 2 + sympy.sin(x) ** 2),
        ("exp{-[x + m]}", exp(-x - m)),
        ("f(x | θ) = θ", THETA),
        (r"$\frac{1}{\theta} e^{-x/\theta}$", exp(-x / THETA) / THETA),
        (
            r"\frac12\left(\sqrt[3]{x}\right) \cdot {m \choose x}",
            x ** (HALF * 2 / 3) * sympy.binomial(m, x) / 2,
        ),
        (r"\dfrac{\lambda^x\,\mathrm{e}^{-\lambda}}{x!}", LAMBDA**x * exp(-LAMBDA) / factorial(x)),
        (r"\gamma(1+x)", GAMMA * (1 + x)),
        (
            "θ if x == 1 else m if 1 < x ≤ 3 else 0",
            Piecewise((THETA, sympy.Eq(x, 1)), (m, (x > 1) & (x <= 3)), (0, True)),
        ),
        ("θ if x < 1, m otherwise", Piecewise((THETA, x < 1), (m, True))),
        (
            r"\begin{cases} \theta & \text{if } x < 1 \\ m, & \text{otherwise} \end{cases}",
            Piecewise((THETA, x < 1), (m, True)),
        ),
        ("I(x < θ) + 1{x < θ} + (not x ≥ θ)", 3 * Indicator(x < THETA)),
        ("0^x", Indicator(sympy.Eq(x, 0))),
    ],
)
def test_reads_mathematics(text, expected):
    assert read_formula(text, NAMES) == expected


def test_new_names_stand_beside_declared_ones():
    a, b, rate = sympy.symbols("a b rate")
    read = read_formula("θ^(a-1) exp(-bθ) rate + bx", NAMES, allow_new=True)
    assert read == THETA ** (a - 1) * exp(-b * THETA) * rate + b * x
    assert read_call("Gamma(a + 1, rate=λ)", NAMES) == ("Gamma", [a + 1], {"rate": LAMBDA})


@pytest.mark.parametrize("value", [0.1, -2.537, 1e-300, 6.02e23, 101, 1 / 3, 2**53])
def test_numbers_keep_every_digit(value):
    assert float(with_numbers(number(value))) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x.real", "attribute access"),
        ("np.exp(x)", "attribute access"),
        ("[x][0]", "indexing"),
        ("__import__('os')", "unknown function"),
        ("epx(x)", "did you mean 'exp'"),
        ("lamda*x", "did you mean 'lambda'"),
        ("X", "did you mean 'x'"),
        ("exp('x')", "expected a number"),
        ("x if m else 1", "not a condition"),
        ("1/mx", "ambiguous"),
        ("1/2θ", "ambiguous"),
        ("exp(-x²/2 θ²)", "ambiguous"),
        ("1/(1+x)(2+x)", "ambiguous"),
        ("e^-θx", "ambiguous"),
        ("√2π", "ambiguous"),
        ("2½x", "a sum or a product"),
        ("sin^-1(x)", "expected"),
        ("x!!", "found '!'"),
        ("1 000", "between the numbers"),
        ("\frac{1}{\theta}", 'r"'),
        ("(x", r"expected '\)'"),
        ("binomial(x)", "takes 2 arguments"),
        ("9**9**9", "exponent"),
        ("exp(exp(exp(9)))", "too large|exponent"),
        ("gamma(gamma(gamma(9)))", "too large"),
        ("1e999", "finite"),
        ("x/0", "not a real number"),
        ("sqrt(-1)", "not a real number"),
        pytest.param("exp(" * 50 + "x" + ")" * 50, "nested", id="deep"),
        pytest.param("-" * 900 + "x", "nested", id="signs"),
        pytest.param("x*" * 600 + "x", "longer than", id="long"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_formula(text, NAMES)


@pytest.mark.parametrize("name", ["acos", "cot", "sinc", "digamma", "erfi", "floor", "dnorm"])
def test_another_function_is_not_called_a_misspelling(name):
    with pytest.raises(InputError, match="unknown function") as raised:
        read_formula(f"{name}(x)", NAMES)
    assert "did you mean" not in str(raised.value)


def test_a_word_that_splits_two_ways_is_refused():
    with pytest.raises(InputError, match=r"a\*bc or ab\*c"):
        read_formula("abc", {name: sympy.Symbol(name) for name in ("a", "ab", "bc", "c")})


@pytest.mark.parametrize(
    "text", ["(2**x)**(1e20/x)", "exp(1e300*x*log(9))**(1/x)", "((99*x)**99)**99", "factorial(1e9)"]
)
def test_huge_numbers_are_never_formed(text):
    with suppress(InputError):
        assert all(abs(part) <= 100 for part in read_formula(text, NAMES).atoms(sympy.Rational))


def test_a_large_power_is_never_worked_out_exactly():
    a = sympy.Symbol("a")
    tower = (2**a).xreplace({a: read_formula("1000**9", {})})
    assert with_numbers(tower).is_Float


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            ["[0, inf]", "x ≥ 0", "0 <= x < ∞", r"x \in [0, \infty)"],
            (0, sympy.oo, (True, False), None, ()),
        ),
        (
            ["(-pi, 2*m]", "-π < x ≤ 2m", "2m >= x and x > -pi"],
            (-pi, 2 * m, (False, True), None, ()),
        ),
        (
            ["(-inf, inf)", "ℝ", r"\mathbb{R}", "-∞ < x < ∞"],
            (-sympy.oo, sympy.oo, (False, False), None, ()),
        ),
        (["|x - m| < 1", "|m - x| < 1"], (m - 1, m + 1, (False, False), None, ())),
        (["0 < m < x"], (m, sympy.oo, (False, False), None, ())),
        (["{1, -1}", "x = -1, 1"], (-1, 1, (True, True), None, (-1, 1))),
        (
            ["{0, ..., m}", "x = 0, 1, …, m", "0..m", r"\{0, 1, \dots, m\}"],
            (0, m, (True, True), 1, ()),
        ),
        (["{m, m + 2, ...}"], (m, sympy.oo, (True, False), 2, ())),
        (["{..., -1, 0, 1, ...}", "ℤ"], (-sympy.oo, sympy.oo, (False, False), 1, ())),
    ],
)
def test_reads_sets(texts, expected):
    others = {name: symbol for name, symbol in NAMES.items() if symbol != x}
    assert [read_set(text, others, x) for text in texts] == [expected] * len(texts)


@pytest.mark.parametrize(
    "text",
    [
        *["0, 1", "(0, 1}", "(0, 1, 2)", "{1}", "{}", "{...}", "{1, 2, 4, ...}", "{0, 2, ..., 7}"],
        *["{m, 1}", "ℕ", "m > 0", "2x < 1", "0 < x > 1", "x < 2x", "x > 0 or x < -1"],
    ],
)
def test_refuses_what_is_no_set(text):
    with pytest.raises(InputError):
        read_set(text, NAMES, x)


CALLS = ["exp(", "log(", "gamma(", "factorial(", "zeta(", "sqrt(", "Φ(", "I("]
FRAGMENTS = ["x", "m", "θ", "9", "99", "0", "1e308", ".5", "pi", "inf", "...", *"+-*/^(),{}[]"]
FRAGMENTS += [*" !|<≤=²√;&\\_'", " if ", " else ", " and ", " not ", " in ", " choose ", "C", "e"]
FRAGMENTS += [r"\frac", r"\sqrt[", r"\begin{cases}", r"\end{cases}", "max(", "B(", *CALLS]
TEXTS = st.text() | st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)


def formulas(leaves, calls, patterns):
    return st.recursive(
        st.sampled_from(leaves),
        lambda parts: (
            st.builds("({}{}{})".format, parts, st.sampled_from("+-*/^"), parts)
            | st.builds("{}{})".format, st.sampled_from(calls), parts)
            | st.builds(str.format, st.sampled_from(patterns), parts, parts)
        ),
        max_leaves=8,
    )


PAIRS = ["C({}, {})", "B({}, {})", "({} if x < 1 else {})", "|{} - {}|", "({})({})", "max({}, {})"]
FORMULAS = formulas(
    ["x", "m", "9", "99", "0", "-1", "1e308", "1e-300", ".5", "pi"],
    CALLS,
    [*PAIRS, "besseli({}, {})", "({} < {})", "({} == {} or x > 2)"],
)


@settings(max_examples=200)
@given(TEXTS | FORMULAS | st.builds("{{{}, {}, ...}}".format, FORMULAS, FORMULAS))
def test_any_text_gives_a_value_or_our_error(text):
    with suppress(InputError):
        assert isinstance(read_formula(text, NAMES, allow_new=len(text) % 2 == 0), sympy.Expr)
    with suppress(InputError):
        assert read_set(text, NAMES, x).lower is not None


@settings(max_examples=100)
@given(formulas(["x", "m", "θ", "mu_0", "2", "3", "-1", "2.537", "pi", "e"], CALLS[:-1], PAIRS))
def test_what_is_printed_reads_back_as_the_same_formula(text):
    point = {x: 0.45, m: 1.9, THETA: 0.7, MU_0: 2.3}
    try:
        expected = value(expr := read_formula(text, NAMES), point)
    except InputError:
        return
    for notation in (TEXT, Latex()) if math.isfinite(expected) else ():
        read_back = read_formula(notation.write(expr), NAMES)
        assert value(read_back, point) == pytest.approx(expected, rel=1e-9, abs=1e-9)
