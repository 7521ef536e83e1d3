"""`raiffa derive`, and every command in the page of worked solutions."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "worked-solutions.md").read_text(encoding="utf-8")
DATA = re.search(r'DATA="(.*)"', PAGE)[1]
COMMANDS = re.findall(r"^\$ raiffa (.*)\n((?:(?!\$ |```).*\n)*)", PAGE, flags=re.MULTILINE)


@pytest.mark.parametrize(("command", "shown"), COMMANDS, ids=[c for c, _ in COMMANDS])
def test_the_page_shows_what_each_command_prints(raiffa, command, shown):
    run = raiffa(command.replace("$DATA", DATA))
    rest = " ".join(run.out.split())
    assert shown
    for line in shown.splitlines():
        _, found, rest = rest.partition(" ".join(line.split()))
        assert found, line + run.err


def test_a_prior_of_ones_own_and_constants_for_each_row(raiffa):
    assert "Beta(T + 2, n − T + 2)" in raiffa("derive --model Bernoulli --with-prior 6θ(1-θ)").out
    flags = "--worked 3,5 --constant trials=10,12 --weights 1,2 --prior 'Beta(1, 1)'"
    assert "~ Beta(14, 22)" in raiffa(f"derive --model Binomial {flags}").out
    assert "x̄ = −1" in raiffa("derive --model 'Normal(sd=1)' --worked -3,1").out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--chi-squared --sampling-distribution", "one derivation at a time"),
        ("--prior 'Gamma(shape=1, rate=1)'", "--prior goes with --worked"),
        ("--weights 1,2", "--worked or --mixture"),
        ("--worked 1,two", "numbers with commas"),
        ("--worked 1,2 --weights 1,2,3", "as long"),
        ("--hierarchy 'Gamma(1, c)'", "--hyperparameter"),
        ("--marginal mean", "one parameter"),
        ("--de-finetti", "joint density"),
    ],
)
def test_refusals(raiffa, flags, cause):
    assert cause in raiffa(f"derive --model Poisson {flags}").refusal


def test_fit_names_the_posterior(raiffa):
    fit = "fit ships.csv --model Poisson --values incidents --prior 'Gamma(shape=2, rate=1)'"
    assert "posterior rate ~ Gamma(shape=358, rate=35)" in raiffa(fit).out
    assert "posterior rate ~ Gamma in each group" in raiffa(f"{fit} --by type").out


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ('"(1+θx)/2" --support "-1<x<1" --learn "-1 ≤ θ ≤ 1"', "E(X | θ) = θ/3"),
        (
            r"""'\lambda e^{-\lambda x}' --support x>0 --learn '\lambda \in \mathbb{R}^+'""",
            "λ̂ = n/T",
        ),
        ('"1/(b-a)" --support "a<x<b" --learn "a ∈ R" --learn "a < b"', "b ∈ (a, ∞)"),
        ('"1/N" --support "1, ..., N" --learn "N = 1, 2, ..."', "N ∈ {1, 2, …}"),
        ('"θ/c e^(-θx/c)" --support x>0 --learn θ>0 --known c=2π', "E(X | θ) = 6.28318"),
        ('--model Poisson --worked "0, 3, 1" --with-prior "Gamma(2, 1)"', "~ Gamma(6, 4)"),
    ],
)
def test_names_and_ranges_are_read_as_they_are_written(raiffa, line, shown):
    assert shown in raiffa(f"derive {line}").out
