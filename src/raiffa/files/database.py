"""The DuckDB instance that scans files, and its errors in plain words."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb

from raiffa.errors import DataError
from raiffa.files.headers import CHOOSE_TABLE

INTEGER_TYPE = "U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)"
NUMERIC_TYPE = rf'BOOLEAN|FLOAT|DOUBLE|DECIMAL\(.*\)|{INTEGER_TYPE}|"NULL"'

_DEFAULT_BITS, _MOST_BYTES_IN_ARRAYS = 12, 2**27

_scans: list[duckdb.DuckDBPyConnection] = []


@contextmanager
def connected() -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection for one scan, whose `progress` other threads can watch."""
    with _instance(os.getpid()).cursor() as connection:
        connection.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
        _scans.append(connection)
        try:
            yield connection
        except RuntimeError as error:
            pass_on_interrupt(error)
            raise
        finally:
            _scans.remove(connection)


def allow_arrays(connection: duckdb.DuckDBPyConnection, size: int, columns: int) -> None:
    """Let DuckDB keep the totals of integer keys in an array, which is quicker than hashing.

    Each thread fills an array over the keys' whole range, so together they get no more bytes than
    the data's `size`.
    """
    state = 24 * (columns + 1) ** 2
    slots = min(size, _MOST_BYTES_IN_ARRAYS) // (state * (os.cpu_count() or 1))
    if (bits := slots.bit_length() - 1) > _DEFAULT_BITS:
        connection.execute(f"SET SESSION perfect_ht_threshold = {bits}")


def pass_on_interrupt(error: Exception) -> None:
    """DuckDB turns Ctrl-C into an error of its own: turn it back."""
    if str(error).endswith("Query interrupted"):
        raise KeyboardInterrupt from None


def progress() -> float | None:
    """The percentage done of the scan that is running, if that is known."""
    with suppress(IndexError, duckdb.Error):
        if (percentage := _scans[-1].query_progress()) >= 0:
            return percentage
    return None


@contextmanager
def duckdb_errors_explained(problem: str) -> Iterator[None]:
    """Turn an error of DuckDB's into a `DataError` that starts with `problem`."""
    try:
        yield
    except duckdb.Error as error:
        raise DataError(f"{problem} ({explain(error)})") from None


def explain(error: Exception) -> str:
    """DuckDB's report, without its advice on options that our users cannot set."""
    report = str(error)
    place = re.search(r"CSV Error on Line: (\d+)\s+Original Line:\s*(.*)", report)
    if place is None:
        noise = r"""^[\w :]*Error: |(?: in| of)? [fF]ile (["']).*?\1(?=[,:. ]|$)| Try .*"""
        return re.sub(noise, "", report.splitlines()[0]).strip(" .")
    number, text = place.groups()
    line = f"line {number} ({text.strip()[:60]!r})"
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", report):
        expected, found = map(int, counts.groups())
        if found > expected:
            return (
                f"{line} has more cells than the header's {expected}: "
                "a value that holds the separator needs quotes around it"
            )
        advice = f". If it is the title of another table, {CHOOSE_TABLE}" if found == 1 else ""
        return f"{line} has only {found} of the header's {expected} cells{advice}"
    if "unterminated quote" in report:
        return f"{line} has a quote that does not close at the end of its cell"
    return f"{line} cannot be read: {report[place.end() :].strip().splitlines()[0]}"


@cache
def _instance(process: int) -> duckdb.DuckDBPyConnection:
    """The one instance of a process, since starting DuckDB costs more than reading a small file.

    Its threads do not survive a fork, so it is cached by the process's ID.
    """
    instance = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # A cache would make memory follow the rows.
            "enable_external_file_cache": False,
            # This would plan and scan twice for the first rows of a file.
            "disabled_optimizers": "late_materialization",
            "temp_directory": str(Path(tempfile.gettempdir(), f"raiffa-spill-{process}")),
        }
    )
    instance.execute("SET GLOBAL TimeZone = 'UTC'")
    return instance
