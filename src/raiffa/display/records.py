"""A result table for other programs, at full precision."""

import io

import polars as pl

# A spreadsheet runs a cell that starts like this, unless it is just a number.
_FORMULA = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^[+-](?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


def to_csv(frame: pl.DataFrame) -> bytes:
    """CSV in which an apostrophe escapes any text that a spreadsheet would run as a formula.

    >>> print(to_csv(pl.DataFrame({"key": ["=1+1", "-1"], "mean": [-0.1, 1 / 3]})).decode(), end="")
    key,mean
    '=1+1,-0.1
    -1,0.3333333333333333
    """
    texts = [column for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum)]
    header = pl.DataFrame([list(_escaped(pl.Series(frame.columns)))], orient="row")
    body = frame.with_columns(_escaped(column.cast(pl.String)) for column in texts)
    return "".join(part.write_csv(include_header=False) for part in (header, body)).encode()


def to_json(frame: pl.DataFrame) -> bytes:
    """An array with an object for each row. JSON has no infinity or NaN, so those are null.

    >>> print(to_json(pl.DataFrame({"key": ["=1+1"], "mean": [float("inf")]})).decode(), end="")
    [{"key":"=1+1","mean":null}]
    """
    return frame.write_json().encode() + b"\n"


def to_parquet(frame: pl.DataFrame) -> bytes:
    """The table exactly, types included."""
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


FORMATS = {"csv": to_csv, "json": to_json, "parquet": to_parquet}


def _escaped(text: pl.Series) -> pl.Series:
    """The text, with an apostrophe before each cell that would run as a formula."""
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(is_formula.fill_null(False), text).alias(text.name)
