"""Settings for every test, the examples in docstrings and docs included."""

import numpy as np
import pytest
from hypothesis import settings

import raiffa

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=20)
settings.load_profile("seeded")

# It has no examples, and importing it needs Spark.
collect_ignore = ["src/raiffa/sufficient/engines/spark.py"]


@pytest.fixture(autouse=True)
def _names_in_examples(doctest_namespace):
    doctest_namespace.update(np=np, rf=raiffa, lk=getattr(raiffa, "likelihoods", None))


@pytest.fixture
def within(request):
    """Assert that an error is allowed, and keep the worst of each row for `make accuracy`."""
    worst = {}

    def within(row, error, allowed=1):
        worst[row] = max(worst.get(row, 0), float(error))
        assert error <= allowed, f"{row}: {float(error):.2g} is more than {allowed:.2g}"

    yield within
    request.node.user_properties.extend(worst.items())


def pytest_terminal_summary(terminalreporter, config):
    if config.option.markexpr == "accuracy":
        reports = (report for group in terminalreporter.stats.values() for report in group)
        found = sorted(pair for r in reports for pair in getattr(r, "user_properties", ()))
        terminalreporter.section("worst errors")
        for row, error in dict(found).items():
            terminalreporter.line(f"{error:8.1e}  {row}")
