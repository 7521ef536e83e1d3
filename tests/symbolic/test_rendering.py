import subprocess

import pytest
import sympy
from sympy.abc import T, alpha, beta, n, theta, x

import raiffa as rf
from raiffa.symbolic.typesetting.latex import Latex
from raiffa.symbolic.typesetting.notation import TEXT
from raiffa.text.mathematics import read_formula
from tests.symbolic.densities import CASES, POSITIVE, TEXTBOOK, WORKED, derivation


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
    assert Latex().write(expr).replace(" ", "") == latex.replace(" ", "")


def test_each_form_has_every_step():
    d = derivation(WORKED["Poisson"])
    assert "∝ θ^(α − 1) exp(−β θ) × θ^T exp(−n θ)\n" in str(d)
    assert "αₙ = α + T,  βₙ = β + n" in str(d)
    assert max(map(len, str(d).splitlines())) <= 88
    assert d.to_markdown().count("$$") == 2 * len(d.steps) == 2 * d.to_latex().count(r"\item")
    assert d._repr_markdown_() == d.to_markdown()
    assert "enumerate" not in d._repr_latex_()


def explanations():
    yield from map(derivation, [*WORKED.values(), *CASES.values(), *TEXTBOOK.values()])
    yield rf.derive(
        "é_x*exp(-é_x*x*速)*速", support=POSITIVE, learn={"é_x": POSITIVE}, known={"速": POSITIVE}
    )
    poisson = derivation(WORKED["Poisson"])
    yield poisson.mixture(["Gamma(a, b)", "Gamma(1e-20, 2.5e30)"])
    yield poisson.transformed("log(theta)")
    yield poisson.chi_squared()
    yield poisson.hierarchy("Gamma(1, lambda)", learn={"lambda": POSITIVE})
    yield poisson.with_prior("exp(-θ) if θ > 1 else 0")
    yield poisson.with_prior("sin(θ)^2/θ^2")
    yield poisson.worked([3, 0, 5], {"log(theta)": rf.Normal(mean=0, sd=1)})
    yield poisson.sampling_distribution()
    yield rf.derive(rf.likelihoods.Normal()).sampling_distribution()
    yield rf.derive(rf.likelihoods.Normal()).marginal("mean")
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
