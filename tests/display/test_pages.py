"""Reports, and the display in a notebook."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.display.conclusions import conclusion
from raiffa.display.views import View
from tests.cli.conftest import raiffa  # noqa: F401
from tests.display.test_plots import AWKWARD

SHIPS = "ships.csv --model Poisson --values incidents --exposure months"


def command(page):
    return html.unescape(re.search("<pre>(.*)</pre>", page.read_text(), re.DOTALL)[1])


@pytest.fixture
def awkward():
    keys = [*AWKWARD, "<img src=x onerror=\"document.title='ran'\">"]
    return rf.fit(lk.Binomial(), [10, 60, 14, 9, None], trials=100, by={"<b>arm_<b>": keys})


def test_conclusions():
    one = rf.fit(lk.Normal(sd=2), [9, 11, 10, 10])
    assert (
        conclusion(View(one))
        == "Given these data, the mean is about 10 (95% interval 8.04 to 11.96)."
    )
    two = rf.fit(lk.Binomial(), [100, 123], trials=1000, by=["A", "B"], prior=rf.Beta(1, 1))
    assert re.search("highest for B, at 0.12.* lowest for A, at 0.10", conclusion(View(two)))
    keys = {"shop": list("xxyy"), "arm": list("ABAB")}
    segments = View(rf.fit(lk.Poisson(), [5, 50, 7, 8], by=keys), across="arm", best="lowest")
    assert re.fullmatch("In 1 of 2 segments.* lowest rate: A in 1.", conclusion(segments))


def test_a_conclusion_is_about_what_matters():
    spreads = rf.fit(lk.Normal(), [0, 1, 2, 0, -10, -20], by=list("aaabbb"))
    # The median of χ² on 2 degrees of freedom is 2 ln 2, and √(200 / 2 ln 2) is 12.01.
    assert "sd looks highest for b, at 12.01" in conclusion(View(spreads, on="sd"))
    assert "the sd is about 12.01" in conclusion(View(spreads["b"], on="sd"))
    line = rf.fit(lk.Regression(), [1, 4, 5, 7], predictors={"dose": [0, 1, 2, 3]})
    assert conclusion(View(line)).startswith("Given these data, the dose is about 1.9 ")


def test_a_report_stands_alone_and_keeps_text_as_text(awkward, tmp_path):
    awkward.report(tmp_path / "page.html", baseline="<script>")
    page = (tmp_path / "page.html").read_text()
    assert all(html.escape(key) in page for key in AWKWARD)
    assert not re.search('<script|<b>|https?:|url\\(|(src|href)="(?!data:)', page)
    for fact in ("Binomial()", "Beta(alpha=0.5, beta=0.5)", "1 row skipped", "[/bold] beats"):
        assert fact in page


def test_a_long_table_is_shortened_and_conflicts_are_counted(tmp_path):
    counts, prior = [1] * 997 + [90] * 3, rf.Gamma(shape=5, rate=5)
    rf.fit(lk.Poisson(), counts, by=range(1000), prior=prior).report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "800 rows not shown" in page
    assert re.search("The data point far higher.*rate, in 3 of 1,000 groups", page)


def test_the_quoted_command_gives_the_same_table(raiffa, tmp_path):  # noqa: F811
    shutil.copy("ships.csv", "it's $HOME.csv")
    options = {"exposure": "months", "by": "type", "prior": rf.Gamma(shape=2, rate=900)}
    fit = rf.fit(lk.Poisson(), "incidents", data="it's $HOME.csv", **options)
    grown = fit.update([40], by=["A"], exposure=[10])
    grown.save("fit.parquet")
    for each, source in ((fit, "it's $HOME.csv"), (grown, "fit.parquet")):
        each.report("page.html", baseline="B", mass=0.8)
        _, *words = shlex.split(command(tmp_path / "page.html"), comments=True)
        expected = rf.compare(each, baseline="B", mass=0.8)["lift_upper"][0]
        found = raiffa(shlex.join(words) + " --format csv").rows[0]["lift_upper"]
        assert (words[1], float(found)) == (source, pytest.approx(expected))
    with pytest.raises(rf.InputError, match="overwrite the input"):
        fit.report("it's $HOME.csv")


@pytest.mark.parametrize(
    ("line", "kind", "start"),
    [
        (f"fit {SHIPS} --prior 'Gamma(shape=2, rate=900)'", "png", b"\x89PNG"),
        (f"compare {SHIPS} --across type --baseline A", "svg", b"<?xml"),
        ("show saved.parquet", "PDF", b"%PDF"),
    ],
)
def test_commands_write_plots_and_reports(raiffa, tmp_path, line, kind, start):  # noqa: F811
    raiffa(f"fit {SHIPS} --by type --save saved.parquet")
    line += f" --plot plot.{kind} --report page.html"
    assert raiffa(line).status == 0
    assert (tmp_path / f"plot.{kind}").read_bytes().startswith(start)
    assert command(tmp_path / "page.html") == f"raiffa {line}"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--plot plot.jpg", ".png, .svg, .pdf"),
        ("--report ships.csv", "overwrite the input"),
        ("--plot a.svg --report a.svg", "one file"),
        ("--plot a.svg --report nowhere/page.html", "cannot write nowhere/page.html"),
    ],
)
def test_a_refused_command_changes_no_file(raiffa, tmp_path, flags, message):  # noqa: F811
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in raiffa(f"fit {SHIPS} {flags}").refusal
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_notebooks(awkward):
    assert "&lt;script&gt;" in awkward._repr_html_()
    assert re.search(r"Beta\(alpha=2, beta=3\).*<img", rf.Beta(2, 3)._repr_html_(), re.DOTALL)
    for plain in (rf.Flat(), rf.Beta([1, 2], 3), rf.fit(lk.Exponential())):
        assert plain._repr_html_() is None


@pytest.mark.browser
@pytest.mark.parametrize("width", [375, 1200])
def test_a_browser_fits_the_report_and_fetches_nothing(awkward, tmp_path, width):
    awkward.report(tmp_path / "page.html", baseline="<script>")
    # An outer page measures the report as the browser has laid it out.
    (probe := tmp_path / "probe.html").write_text(
        """<iframe src="page.html" width="WIDTH" onload="
            const page = contentWindow.document;
            document.body.textContent = JSON.stringify({
                title: page.title,
                text: page.body.innerText,
                widths: [...page.images].map(image => image.naturalWidth),
                overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
                fetched: contentWindow.performance.getEntriesByType('resource').length,
            })"></iframe>""".replace("WIDTH", str(width))
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    arguments = [f"--{flag}" for flag in [*flags.split(), f"user-data-dir={tmp_path / 'profile'}"]]
    done = subprocess.run(
        ["chromium", *arguments, probe.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))
    assert all(key in seen["text"] for key in awkward.groups)
    assert (seen["title"], seen["fetched"]) == ("Comparison of probability", 0)
    assert [natural > 300 for natural in seen["widths"]] == [True, True]
    assert seen["overflow"] == 0
