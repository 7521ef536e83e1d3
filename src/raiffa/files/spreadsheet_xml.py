"""What an xlsx file says of its cells and fastexcel does not: errors, merges and rows of totals."""

import posixpath
import re
from collections.abc import Iterator
from functools import reduce
from io import BytesIO
from typing import NamedTuple
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile


class Area(NamedTuple):
    """A rectangle of cells, counted from 0."""

    rows: range
    columns: range

    @classmethod
    def of(cls, reference: str) -> "Area":
        """The area that a spreadsheet writes as, for example, B2:C5.

        >>> Area.of("B2:AA5")
        Area(rows=range(1, 5), columns=range(1, 27))
        """
        corners = re.findall(r"([A-Z]{1,3})(\d{1,7})", reference) or [("", "0")]
        columns = [reduce(lambda n, c: 26 * n + ord(c) - 64, letters, 0) for letters, _ in corners]
        rows = range(int(corners[0][1]) - 1, int(corners[-1][1]))
        return cls(rows, range(columns[0] - 1, columns[-1]))


class Markup(NamedTuple):
    """A sheet's merged cells, and the rows that its tables declare to be totals."""

    merged: tuple[Area, ...] = ()
    totals: tuple[Area, ...] = ()


def with_errors_as_text(content: bytes) -> bytes:
    """fastexcel reads a cell such as #DIV/0! as empty, so its type is changed to that of text."""
    if not content.startswith(b"PK"):
        return content
    with ZipFile(BytesIO(content)) as original, ZipFile(copy := BytesIO(), "w") as changed:
        for name in original.namelist():
            changed.writestr(name, re.sub(rb' t="e"(?=[^<>]*>)', b' t="str"', original.read(name)))
    return copy.getvalue()


def markup_of(content: bytes, sheet: str) -> Markup:
    """The markup of a sheet. Only xlsx files have any."""
    if not content.startswith(b"PK"):
        return Markup()
    with ZipFile(BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return Markup()
        sheets = fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
        attributes = {each.attrib["name"]: each.attrib for each in sheets}[sheet]
        link = next((value for key, value in attributes.items() if key.endswith("}id")), "")
        part = _links(archive, "xl/workbook.xml", "sheet")[link]
        merged = re.findall(rb'mergeCell ref="([A-Z\d:]+)"', archive.read(part))
        areas = tuple(Area.of(reference.decode()) for reference in merged)
        return Markup(areas, tuple(_declared_totals(archive, part)))


def _declared_totals(archive: ZipFile, sheet: str) -> Iterator[Area]:
    """The last row of each of a sheet's tables that says it has a row of totals."""
    for part in _links(archive, sheet, "/table").values():
        table = fromstring(archive.read(part)).attrib
        if table.get("totalsRowCount") == "1":
            area = Area.of(table["ref"])
            yield area._replace(rows=area.rows[-1:])


def _links(archive: ZipFile, part: str, kind: str) -> dict[str, str]:
    """The parts of some kind that `part` refers to, by their identifiers."""
    folder, name = posixpath.split(part)
    if (listing := f"{folder}/_rels/{name}.rels") not in archive.namelist():
        return {}
    links = (link.attrib for link in fromstring(archive.read(listing)))
    return {
        link["Id"]: posixpath.normpath(posixpath.join("/", folder, link["Target"]))[1:]
        for link in links
        if link["Type"].endswith(kind)
    }
