import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy.abc import m, x

from raiffa.errors import InputError, RaiffaError
from raiffa.text.mathematics import number, read_formula, with_numbers
from raiffa.text.sets import read_set

NAMES = {name: sympy.Symbol(name) for name in ("x", "m", "beta", "gamma", "lambda", "θ")}
BETA, GAMMA, LAMBDA, THETA = list(NAMES.values())[2:]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2/2", -(x**2) / 2),
        ("2^x^2", 2 ** (x**2)),
        ("lambda * e^(−lambda·x)", LAMBDA * sympy.exp(-LAMBDA * x)),
        ("beta(beta, x) * gamma(gamma)", sympy.beta(BETA, x) * sympy.gamma(GAMMA)),
        ("θ² * abs(x)\n / 0.25", 4 * THETA**2 * abs(x)),
        ("√(2·x)/Γ(x)", sympy.sqrt(2 * x) / sympy.gamma(x)),
        ("x**(3/2)", x ** sympy.Rational(3, 2)),
    ],
)
def test_reads_mathematics(text, expected):
    assert read_formula(text, NAMES) == expected
    assert read_formula(str(expected), NAMES) == expected


@pytest.mark.parametrize("value", [0.1, -2.537, 1e-300, 6.02e23, 101, 1 / 3, 2**53])
def test_numbers_keep_every_digit(value):
    assert float(with_numbers(number(value))) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x.real", "attribute access"),
        ("x.conjugate()", "attribute access"),
        ("[x][0]", "indexing"),
        ("__import__('os')", "unknown function"),
        ("epx(x)", "did you mean 'exp'"),
        ("lamda*x", "did you mean 'lambda'"),
        ("exp('x')", "not allowed"),
        ("x if m else 1", "not allowed"),
        ("m(1 - x)", r"write m\*"),
        ("2x", r"\* between factors"),
        ("1/x!", "factorial"),
        ("binomial(x)", "takes 2 arguments"),
        ("9**9**9", "exponent"),
        ("exp(exp(exp(9)))", "too large|exponent"),
        ("gamma(gamma(gamma(9)))", "too large"),
        ("1e999", "finite"),
        ("x/0", "not a real number"),
        ("sqrt(-1)", "not a real number"),
        pytest.param("exp(" * 50 + "x" + ")" * 50, "nested", id="deep"),
        pytest.param("x*" * 600 + "x", "longer than", id="long"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_formula(text, NAMES)


@pytest.mark.parametrize(
    "text", ["(2**x)**(1e20/x)", "exp(1e300*x*log(9))**(1/x)", "((99*x)**99)**99", "factorial(1e9)"]
)
def test_huge_numbers_are_never_formed(text):
    try:
        expr = read_formula(text, NAMES)
    except InputError:
        return
    assert all(abs(part) <= 100 for part in expr.atoms(sympy.Rational))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[0, inf]", (0, sympy.oo, (True, False), None, ())),
        ("(-pi, 2*m]", (-sympy.pi, 2 * m, (False, True), None, ())),
        ("{1, -1}", (-1, 1, (True, True), None, (-1, 1))),
        ("{0, ..., m}", (0, m, (True, True), 1, ())),
        ("{m, m + 2, ...}", (m, sympy.oo, (True, False), 2, ())),
        ("{..., -1, 0, 1, ...}", (-sympy.oo, sympy.oo, (False, False), 1, ())),
    ],
)
def test_reads_sets(text, expected):
    assert read_set(text, NAMES) == expected


@pytest.mark.parametrize(
    "text",
    [
        "0, 1",
        "(0, 1}",
        "(0, 1, 2)",
        "{1}",
        "{}",
        "{...}",
        "{1, 2, 4, ...}",
        "{0, 2, ..., 7}",
        "{m, 1}",
    ],
)
def test_refuses_what_is_no_set(text):
    with pytest.raises(InputError):
        read_set(text, NAMES)


FRAGMENTS = ["x", "m", "9", "99", "0", "1e308", ".5", "pi", "inf", "...", *"+-*/^(),{}[]"]
FRAGMENTS += ["exp(", "log(", "gamma(", "factorial(", "binomial(", "zeta(", "sqrt(", "besseli("]
TEXTS = st.text() | st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)
FORMULAS = st.recursive(
    st.sampled_from(["x", "m", "9", "99", "0", "-1", "1e308", "1e-300", ".5", "pi"]),
    lambda parts: (
        st.builds("({}{}{})".format, parts, st.sampled_from("+-*/^"), parts)
        | st.builds("{}{})".format, st.sampled_from(FRAGMENTS[-8:]), parts)
        | st.builds(
            "{}{}, {})".format, st.sampled_from(["binomial(", "beta(", "besseli("]), parts, parts
        )
    ),
    max_leaves=8,
)


@settings(max_examples=150)
@given(TEXTS | FORMULAS | st.builds("{{{}, {}, ...}}".format, FORMULAS, FORMULAS))
def test_any_text_gives_a_value_or_our_error(text):
    for read in (read_formula, read_set):
        try:
            read(text, NAMES)
        except Exception as error:
            assert isinstance(error, RaiffaError)  # noqa: PT017


def test_a_large_power_is_never_worked_out_exactly():
    a = sympy.Symbol("a")
    tower = (2**a).xreplace({a: read_formula("1000**9", None)})
    assert with_numbers(tower).is_Float
