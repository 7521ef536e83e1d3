"""What a printed fit says of mistakes that give a plausible answer."""

import polars as pl
import pytest

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.display.description import WARNING, facts

PARTS = pl.DataFrame({"hours": [5, 8, 9, 9], "failed": [1, 0, 0, 0], "running": [0, 1, 1, 1]})


def said(likelihood=None, **options):
    return dict(facts(rf.fit(likelihood or lk.Exponential(), "hours", data=PARTS, **options)))


@pytest.mark.parametrize("likelihood", [lk.Exponential(), lk.Weibull(), lk.Geometric(start=1)])
def test_it_says_which_rows_were_censored(likelihood):
    found = said(likelihood, events="failed")
    assert found["censoring"] == "1 observed (where failed), and 3 censored"
    assert WARNING not in found


def test_censoring_that_contradicts_its_name_gets_a_warning():
    assert "give it as events=" in said(censored="failed")[WARNING]
    assert "give it as censored=" in said(events="running")[WARNING]
    assert WARNING not in said(censored="running")


def test_a_filter_that_leaves_nothing_gets_a_warning():
    assert "only the prior" in said(where="hours > 100", prior=rf.Gamma(shape=2, rate=9))[WARNING]
