"""A workbook's sheet as CSV, so that it is read by the same rules as any other table."""

import posixpath
import re
import zlib
from collections.abc import Sequence
from functools import reduce
from io import BytesIO
from pathlib import Path
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile

import fastexcel
import numpy as np
import polars as pl

from raiffa.errors import DataError, unknown
from raiffa.files.headers import MAX_TITLE_LINES, count_found
from raiffa.files.notation import DOUBTFUL

KINDS: tuple[fastexcel.DType, ...] = ("string", "float", "boolean")


def export_sheet(
    path: Path, copy: Path, sheet: str | None, wanted: Sequence[str], keys: Sequence[str]
) -> bool:
    """Write a sheet to `copy`, and say whether a point in it is sure to be a decimal point.

    It is, unless a number such as `1.234` was typed as text. A merged cell of one of the `keys`
    is written in each of its rows.
    """
    try:
        # From bytes, because fastexcel would trust the file's extension.
        workbook = fastexcel.read_excel(content := _with_errors_as_text(path.read_bytes()))
        name = _only_sheet(workbook, wanted) if sheet is None else _named(workbook, sheet)
        sheets = [_load(workbook, name, kind) for kind in KINDS]
        merged = _merged(content, name) if keys and content.startswith(b"PK") else []
    except (fastexcel.FastExcelError, BadZipFile, zlib.error, ParseError, KeyError) as error:
        raise DataError(f"not a readable workbook ({str(error).splitlines()[0]})") from None
    texts, numbers, flags = map(pl.DataFrame, sheets)
    columns = list(map(_exact, texts, numbers))
    for place, (column, info) in enumerate(zip(columns, sheets[0].selected_columns, strict=True)):
        spans = [rows for index, rows in merged if index == info.absolute_index]
        columns[place] = _filled(column, spans, keys)
    pl.DataFrame(columns).write_csv(copy, include_header=False)
    # Only the cells that are stored as numbers can be read as flags.
    typed = (text.filter(flag.is_null()) for text, flag in zip(texts, flags, strict=True))
    return not any(text.str.contains(rf"^\s*{DOUBTFUL}\s*$").any() for text in typed)


def _with_errors_as_text(content: bytes) -> bytes:
    """fastexcel reads a cell such as #DIV/0! as empty, so its type is changed to that of text."""
    if not content.startswith(b"PK"):
        return content
    with ZipFile(BytesIO(content)) as original, ZipFile(copy := BytesIO(), "w") as changed:
        for name in original.namelist():
            changed.writestr(name, re.sub(rb' t="e"(?=[^<>]*>)', b' t="str"', original.read(name)))
    return copy.getvalue()


def _load(
    workbook: fastexcel.ExcelReader, name: str, kind: fastexcel.DType, rows: int | None = None
) -> fastexcel.ExcelSheet:
    return workbook.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind)


def _merged(content: bytes, name: str) -> list[tuple[int, range]]:
    """The first column and the rows of each merged cell, which fastexcel does not give."""
    with ZipFile(BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return []
        sheets = fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        attributes = {sheet.attrib["name"]: sheet.attrib for sheet in sheets}[name]
        link = next((value for key, value in attributes.items() if key.endswith("}id")), "")
        cells = archive.read(posixpath.join("/xl", targets[link])[1:])
    found = re.findall(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})"', cells)
    return [
        (
            reduce(lambda n, letter: 26 * n + letter - 64, letters, 0) - 1,
            range(int(top) - 1, int(end)),
        )
        for letters, top, end in found
    ]


def _filled(column: pl.Series, spans: Sequence[range], keys: Sequence[str]) -> pl.Series:
    """Below a key's header, repeat each merged cell. A repeated number would count twice."""
    top = enumerate(column[:MAX_TITLE_LINES] if spans else ())
    header = next((row for row, cell in top if cell and count_found(keys, [cell])), len(column))
    sources = np.arange(len(column))
    for rows in spans:
        if rows.start > header:
            sources[rows.start : rows.stop] = rows.start
    return column[sources]


def _exact(text: pl.Series, number: pl.Series) -> pl.Series:
    """As text, fastexcel rounds a number to nine decimals; as a number, it reads "007" as 7."""
    agree = (text.cast(pl.Float64, strict=False) == number).fill_null(True)
    return text.str.strip_suffix(" 00:00:00").zip_with(agree, number.cast(pl.String))


def _named(workbook: fastexcel.ExcelReader, sheet: str) -> str:
    for name in sorted(workbook.sheet_names, key=lambda name: name != sheet):
        if name.casefold() == str(sheet).casefold():
            return name
    raise DataError(unknown("sheet", sheet, workbook.sheet_names))


def _only_sheet(workbook: fastexcel.ExcelReader, wanted: Sequence[str]) -> str:
    """The one sheet whose header has the most of the wanted columns."""

    def columns_found(name: str) -> int:
        top = pl.DataFrame(_load(workbook, name, "string", MAX_TITLE_LINES))
        return max((count_found(wanted, filter(None, row)) for row in top.iter_rows()), default=-1)

    names = workbook.sheet_names
    if len(names) > 1:
        found = {name: columns_found(name) for name in names}
        names = [name for name in names if found[name] == max(found.values())]
    if len(names) > 1:
        raise DataError(
            f"the table could be on the sheets {', '.join(map(repr, names))}: choose one, with "
            "--sheet or File(path, sheet=...)"
        )
    return names[0]
