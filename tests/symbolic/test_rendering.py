import re
import subprocess

import pytest
import sympy
from sympy.abc import T, alpha, beta, n, theta, x

import raiffa as rf
from raiffa.symbolic.typesetting.latex import LATEX
from raiffa.symbolic.typesetting.notation import TEXT
from raiffa.text.mathematics import read_formula
from tests.symbolic.densities import CASES, POSITIVE, WORKED, derivation


@pytest.mark.parametrize(
    ("expr", "text", "latex"),
    [
        (beta + n - T, "β + n − T", r"\beta + n - T"),
        (1 - theta, "1 − θ", r"1 - \theta"),
        (-(T - n) / theta, "(n − T)/θ", r"\frac{n - T}{\theta}"),
        (1 / sympy.sqrt(2 * sympy.pi * theta), "1/√(2πθ)", r"\frac{1}{\sqrt{2\,\pi\,\theta}}"),
        (theta ** (-alpha - 1), "θ^(−α − 1)", r"\theta^{-\alpha - 1}"),
        (x**2 / sympy.factorial(x - 1), "x²/(x − 1)!", r"\frac{x^{2}}{\left(x - 1\right)!}"),
        (read_formula("2*350*x", {}, allow_new=True), "2 × 350 x", r"2 \cdot 350\,x"),
        (
            read_formula("rate_of_it*x1", {}, allow_new=True),
            "rate_of_it x₁",
            r"\mathit{rate}_{\mathit{of\_it}}\,x_{1}",
        ),
    ],
)
def test_notation(expr, text, latex):
    assert TEXT.write(expr) == text
    assert LATEX.write(expr).replace(" ", "") == latex.replace(" ", "")


def as_python(text):
    """What a reader would take the text to mean, to check its brackets and signs."""
    text = re.sub(r"√(\w+)", r"√(\1)", re.sub(r"\b([a-z])(?=[a-z]\b)", r"\1 ", text))
    spellings = {"−": "-", "×": "*", "^": "**", "π": " pi ", "²": "**2 ", "√": " sqrt"}
    parser = sympy.parsing.sympy_parser
    steps = (*parser.standard_transformations, parser.implicit_multiplication)
    return parser.parse_expr(text.translate(str.maketrans(spellings)), transformations=steps)


@pytest.mark.parametrize(
    "text",
    [
        "-(a - b)/(2*(c - x))",
        "a - (b - c)*x/(-a - b)",
        "sqrt(2/pi)*sqrt(a)/sqrt(b)/6",
        "(a + b)**(-c - 1)*a**-b/(x + 1)**2",
        "(1/a)**(b/2) - 1/(a*b)**(1/3) - 2**-x",
        "-(-a - 1)**2/(-b - x) - exp(-(a - x)/3)",
    ],
)
def test_text_means_what_the_formula_does(text):
    expr = read_formula(text, {}, allow_new=True)
    values = dict(zip(sympy.symbols("a b c x"), (0.7, 1.9, 2.3, 0.45), strict=True))
    assert float(as_python(TEXT.write(expr)).subs(values)) == pytest.approx(
        float(expr.subs(values))
    )


def test_each_form_has_every_step():
    d = derivation(WORKED["Poisson"])
    assert "αₙ = α + T,  βₙ = β + n" in str(d)
    assert max(map(len, str(d).splitlines())) <= 88
    assert d.to_markdown().count("$$") == 2 * len(d.steps) == 2 * d.to_latex().count(r"\item")
    assert d._repr_markdown_() == d.to_markdown()
    assert "enumerate" not in d._repr_latex_()


def explanations():
    yield from map(derivation, [*WORKED.values(), *CASES.values()])
    yield rf.derive(
        "é_x*exp(-é_x*x*速)*速", support=POSITIVE, learn={"é_x": POSITIVE}, known={"速": POSITIVE}
    )
    poisson = derivation(WORKED["Poisson"])
    yield poisson.mixture(["Gamma(a, b)", "Gamma(1e-20, 2.5e30)"])
    yield poisson.transformed("log(theta)")
    yield poisson.chi_squared()
    yield poisson.hierarchy("Gamma(1, lambda)", learn={"lambda": POSITIVE})
    yield rf.de_finetti("factorial(n)/(1 + s)**(n + 1)", support=POSITIVE)


@pytest.mark.browser
def test_latex_compiles(tmp_path):
    first, *others = explanations()
    bodies = "".join(each.to_latex(standalone=False) for each in others)
    source = first.to_latex().replace(r"\end{document}", bodies + r"\end{document}")
    assert source.isascii()
    (tmp_path / "steps.tex").write_text(source)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "steps.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout[-1500:]
