"""`raiffa fit`, `raiffa models` and `raiffa derive`, as a user runs them."""

import io
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest
from scipy import stats

from raiffa import Beta, Mixture, write_rbest
from raiffa.cli import COMMANDS, progress
from raiffa.files import database
from raiffa.likelihoods.catalogue import FORMS
from raiffa.saving.vocabulary import read_likelihood

SHIPS = "fit ships.csv --model Poisson --values incidents --exposure months --by type"
TYPE_A = stats.gamma(42.5, scale=1 / 9489)


def test_the_table_shows_the_prior_the_rows_and_the_posterior(raiffa):
    status, out, err = raiffa(SHIPS)
    assert (status, err) == (0, "")
    assert "Gamma(shape=0.5, rate=0) (the reference prior)" in out
    assert "0 rows skipped" in out
    ends = [f"{end:.4g}" for end in TYPE_A.interval(0.95)]
    assert next(line for line in out.splitlines() if line[:2] == "A ").split()[-2:] == ends


def test_csv_and_json_hold_only_results_at_full_precision(raiffa):
    run = raiffa(f"{SHIPS} --format csv --mass 0.8")
    assert run.column("upper")[0] == pytest.approx(TYPE_A.ppf(0.9), rel=1e-12)
    assert "reference prior" in run.err
    records = json.loads(raiffa(f"{SHIPS} --format json --mass 0.8").out)
    assert [record["upper"] for record in records] == run.column("upper")
    shortest = raiffa(f"{SHIPS} --format csv --interval hdi")
    lower, upper = shortest.column("lower")[0], shortest.column("upper")[0]
    assert TYPE_A.pdf(lower) == pytest.approx(TYPE_A.pdf(upper), rel=1e-6)


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.csv", pl.read_csv), ("a.JSON", pl.read_json), ("a.parquet", pl.read_parquet)],
)
def test_the_output_file_takes_its_format_from_its_name(raiffa, name, read):
    assert raiffa(f"{SHIPS} --output {name}")[:2] == (0, "")
    assert read(name)["mean"][0] == pytest.approx(TYPE_A.mean(), rel=1e-14)


def test_only_standard_output_is_shortened(raiffa):
    line = "fit rat_tumours.csv --model Binomial --values tumours --trials rats --by experiment"
    assert "11 of 71 rows not shown" in raiffa(line).out
    raiffa(f"{line} --output all.txt")
    assert Path("all.txt").read_text().split("\n\n", 1)[1].count("probability") == 71


@pytest.mark.parametrize(
    ("options", "mean"),
    [
        ("Poisson --values x --prior 'Gamma(shape=2, rate=1)'", 8 / 3),
        ("Poisson --values x --weights 10 --prior Flat", 21 / 6),
        ("Binomial --values x --trials 20", 6.5 / 41),
        ("Binomial --values x --trials 10", 6.5 / 7),
        ("Exponential --values x --events seen", 1 / 6),
        ("Exponential --values x --censored seen --weights 10", 2 / 20),
        ("Estimate --values x --standard-error 10", (2 / 4 + 4 / 16) / (1 / 4 + 1 / 16)),
        ("'Normal(sd=2)' --values 'a,b'", 1.5),
        ("'Normal(sd=2)' --n 10 --mean x --sd a,b", 20 / 6),
    ],
)
def test_options_reach_the_fit(raiffa, options, mean):
    Path("a.csv").write_text('x,10,seen,"a,b"\n2,2,no,1\n4,4,yes,2\n')
    assert raiffa(f"fit a.csv --format csv --model {options}").column("mean") == pytest.approx(
        [mean]
    )


def test_commas_part_names_even_if_they_spell_the_whole_header(raiffa):
    run = raiffa("fit cars.csv --model MultivariateNormal --values distance,speed --format csv")
    assert run.column("mean")[:2] == pytest.approx([42.98, 15.4])


def test_several_keys_and_pooling(raiffa):
    line = (
        "fit penguins.csv --values body_mass_g --format csv --model 'Normal(shared_variance=True)'"
    )
    run = raiffa(f"{line} --by species,sex --pool sex")
    assert run == raiffa(f"{line} --by species --by sex --pool sex")
    variances = {
        (row["species"], row["mean"]) for row in run.rows if row["parameter"] == "variance"
    }
    assert len(variances) == 3
    assert "2 rows skipped" in run.err


def test_standard_input_and_reading_options(raiffa, monkeypatch):
    content = "Ort;x\nZürich;1,234\n".encode("cp1252")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    options = "--encoding cp1252 --decimal , --model 'Normal(sd=1)' --values x --by ort"
    (row,) = raiffa(f"fit - {options} --format csv").rows
    assert (row["ort"], row["mean"]) == ("Zürich", "1.234")


def test_users_text_stays_text(raiffa):
    Path("a.csv").write_text('k,x\n[/bold],1\n"\x1b[2J",1\n=A1,1\n007,1\nNA,1\n')
    line = "fit a.csv --model Poisson --values x --by k"
    shown = [row.split()[0] for row in raiffa(line).out.splitlines()[-5:]]
    assert shown == ["\\x1b[2J", "007", "=A1", "NA", "[/bold]"]
    assert raiffa(f"{line} --format csv").rows[2]["k"] == "'=A1"
    assert json.loads(raiffa(f"{line} --format json").out)[2]["k"] == "=A1"
    assert "[/bold]\\x1b" in raiffa("fit '[/bold]\x1b' --model Poisson --values x").refusal


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (SHIPS.replace("Poisson", "Poison"), "did you mean 'Poisson'"),
        (SHIPS.replace("incidents", "incidnets"), "did you mean 'incidents'"),
        (SHIPS.replace("--exposure", "--exposrue"), "--exposure"),
        (SHIPS.replace("--exposure", "--trials"), "takes no trials"),
        (SHIPS.replace("incidents", "type"), "column 'type' holds 'A'"),
        (SHIPS.replace("incidents", "type"), "compare it, as in type == 'A'"),
        (SHIPS.replace("--exposure", "--standard-error"), "use Estimate()"),
        (SHIPS.replace("incidents", "incidents,year"), "one column"),
        (SHIPS.replace("fit", "fti"), "fit"),
        (f"{SHIPS} --mass 95", "mass"),
        (f"{SHIPS} --format xml", "xml"),
        (f"{SHIPS} --prior 'Normal(mean=0, sd=1)'", "Normal"),
        (f"{SHIPS} --prior 'open(\"x\")'", "open"),
        (f"{SHIPS} --prior 3", "prior"),
        (f"{SHIPS} --n year", "go together"),
        (f"{SHIPS} --support '(0, 1)'", "--density"),
        (f"{SHIPS} --output nowhere/a.csv", "cannot write nowhere/a.csv"),
        (f"{SHIPS} --save nowhere/a.parquet", "cannot write nowhere/a.parquet"),
        (f"{SHIPS} --output a --save ./a", "one file"),
        ("fit ships.csv --model 3 --values year", "not a model"),
        ("fit ships.csv --model Geometric --values year", "start"),
        ("fit ships.csv --model Bernoulli --values year", "column 'year'"),
        ("fit ships.csv --model Poisson", "--values"),
        ("fit ships.csv --values year", "--model"),
        ("derive theta", "--support"),
        ("derive theta --support '(0, 1)' --learn theta", "theta=(0, 1)"),
    ],
)
def test_bad_input_gets_one_line(raiffa, line, message):
    assert message in raiffa(line).refusal


@pytest.mark.parametrize("flag", ["--output", "--save"])
def test_results_never_overwrite_the_data(raiffa, flag):
    before = Path("ships.csv").read_bytes()
    Path("soft").symlink_to("ships.csv")
    os.link("ships.csv", "hard")
    for target in ("./ships.csv", "soft", "hard"):
        line = f"{SHIPS.replace('ships.csv', 'shi*.csv')} {flag} {target}"
        assert "overwrite the input" in raiffa(line).refusal
    assert Path("ships.csv").read_bytes() == before


def test_models_lists_what_fit_takes(raiffa):
    listed = [row["model"] for row in raiffa("models --format csv").rows]
    assert [model.partition("(")[0] for model in listed] == [f.declared_as.__name__ for f in FORMS]
    assert "Weibull(shape=)" in listed
    assert all(read_likelihood(model) for model in listed if "=)" not in model)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(raiffa, command):
    assert f"Usage: raiffa {command}" in raiffa(f"{command} --help").out


def test_derive_and_fit_a_density(raiffa):
    density, space = "'theta*(1-theta)**(x-1)'", "--support '{1, 2, ...}' --learn 'theta=(0, 1)'"
    assert "Beta" in raiffa(f"derive {density} {space}").out
    assert "$" in raiffa(f"derive {density} {space} --format markdown").out
    latex = raiffa("derive --model Poisson --format latex").out
    assert "\\begin{document}" in latex
    raiffa("derive --model Poisson --output steps.tex")
    assert Path("steps.tex").read_text() == latex
    line = f"fit cars.csv --values speed --density {density} {space} --prior 'Beta(1, 1)'"
    raiffa(f"{line} --save state")
    assert raiffa("show state --format csv").column("mean") == pytest.approx([51 / 772])


@pytest.mark.parametrize(("known", "mean"), [("2", 50 / 2 / 770), ("(0, inf)", 50 / 38482)])
def test_a_known_constant_is_a_number_or_a_column(raiffa, known, mean):
    run = raiffa(
        "fit cars.csv --values speed --density 'r*distance*exp(-r*distance*x)' --format csv "
        f"--support '(0, inf)' --learn 'r=(0, inf)' --known 'distance={known}' "
        "--prior 'Gamma(shape=0, rate=0)'"
    )
    assert run.column("mean") == pytest.approx([mean])


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(monkeypatch, capsys, terminal):
    asked = threading.Event()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(database, "progress", lambda: asked.set() or 42.0)
    with progress.progress():
        asked.wait(30 if terminal else 0)
    out, err = capsys.readouterr()
    assert (out, "42%" in err) == ("", terminal)


def test_a_closed_pipe_is_quiet_and_no_frame_library_but_polars_is_needed(raiffa):
    code = (
        "import sys; sys.modules.update(pandas=None, pyarrow=None, sympy=None, matplotlib=None);"
        "from raiffa.cli import main; sys.exit(main())"
    )
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", code, *SHIPS.split(), "--save", "state"]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (0, b"")
    assert raiffa("show state") == raiffa(SHIPS)


def test_a_prior_may_be_an_rbest_file(raiffa):
    prior = Mixture([Beta(80, 220), Beta(1, 1)], [0.9, 0.1])
    write_rbest(prior, "history.json")
    line = "fit baseball.csv --model Binomial --values hits --trials at_bats --format csv --prior"
    assert raiffa(f"{line} history.json").rows == raiffa(f"{line} '{prior!r}'").rows


def test_formulas_keep_their_commas_and_a_key_takes_a_name(raiffa):
    Path("log.csv").write_text(
        "user,site,day,clicks\nu1,a,2024-05-01,2\nu1,a,2024-06-01,\n"
        "u2,a,2025-01-01,3\nu3,pilot,2025-01-01,50\n"
    )
    run = raiffa(
        "fit log.csv --model Poisson --values 'sum(fill(clicks, 10))' --unit user --format csv "
        """--by "site == 'a',year=year(day)" --where "site in ('a', 'b')" """
    )
    assert [(row["year"], float(row["total"])) for row in run.rows] == [("2024", 12), ("2025", 3)]
    assert "site == 'a'" in run.rows[0]
