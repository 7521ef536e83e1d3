"""What the commands write to a terminal, and to a stream that takes only text."""

import io
import sys
import threading
from contextlib import redirect_stdout

import pytest

from raiffa.cli import progress, trial
from raiffa.files import database

FIT = "fit ships.csv --model Poisson --values incidents --exposure months --by type"


@pytest.mark.parametrize("kind", ["table", "csv", "json"])
def test_a_text_stream_gets_the_same_results(raiffa, kind):
    with redirect_stdout(io.StringIO()) as stream:
        assert raiffa(f"{FIT} --format {kind}").status == 0
    assert stream.getvalue() == raiffa(f"{FIT} --format {kind}").out != ""


@pytest.mark.parametrize("command", [FIT, "models"])
def test_a_text_stream_is_refused_parquet(raiffa, command):
    with redirect_stdout(io.StringIO()):
        assert "--output" in raiffa(f"{command} --format parquet").refusal


def test_long_work_shows_a_bar_that_ends_before_the_results(raiffa, monkeypatch):
    shown, tuned = threading.Event(), trial._tuned
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(database, "progress", shown.set)
    monkeypatch.setattr(trial, "_tuned", lambda *given: shown.wait(30) and tuned(*given))
    with redirect_stdout(sys.stderr):
        run = raiffa(
            "trial --model Bernoulli --treatment 'Arm(n=20)' --assume 0.4 "
            "--success 'Rule(margin=0.2, probability=0.95)'"
        )
    bar, results = run.err.rsplit("\x1b[2K", 1)  # the code that erases a line
    assert "Working" in bar
    assert results.startswith("model")


def test_waiting_for_input_shows_no_bar(monkeypatch):
    done = threading.Event()
    monkeypatch.setattr(progress, "DELAY", 0.001)
    monkeypatch.setattr(progress.time, "process_time", lambda: 0.0)
    monkeypatch.setattr(database, "progress", done.set)
    assert not progress._becomes_busy(done)
