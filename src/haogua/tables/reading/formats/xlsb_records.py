"""Scanning an xlsb file's records for what calamine doesn't report: size, error cells and hidden rows.

The record types and layouts are those of Microsoft's specification, [MS-XLSB].
"""

from collections.abc import Iterator
from struct import unpack_from
from xml.etree import ElementTree
from zipfile import ZipFile

from haogua.tables.reading.formats.xlsx_xml import SheetExtras
from haogua.tables.reading.limits import check_sheet_size, check_unpacked_size

WORKBOOK = "xl/workbook.bin"
_STRINGS = "xl/sharedStrings.bin"
_ROW, _SHARED_STRING_CELL, _STRING, _SHEET = 0, 7, 19, 156
_FILLED_CELLS, _ERROR_CELLS = range(2, 12), (3, 11)
_HIDDEN_FLAG = 0x10


class XlsbPackage:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.bin.rels"))
        targets = {tag.attrib["Id"]: tag.attrib["Target"] for tag in links}
        self.parts = {}
        for record in (record for kind, record in _records(archive.read(WORKBOOK)) if kind == _SHEET):
            link, end = _text_at(record, 8)
            self.parts[_text_at(record, end)[0]] = "xl/" + targets[link].removeprefix("/xl/")
        strings = archive.read(_STRINGS) if _STRINGS in archive.namelist() else b""
        self.string_sizes = [len(record) for kind, record in _records(strings) if kind == _STRING]

    def inspect(self, sheet: str) -> SheetExtras:
        """Refuse a sheet that is too large: calamine fills its whole rectangle, and copies a string for each use."""
        content, is_hidden = self.archive.read(self.parts[sheet]), False
        row = height = width = text_bytes = 0
        markers: dict[int, dict[int, str]] = {}
        hidden = []
        for kind, record in _records(content):
            if kind == _ROW:
                row, flags = unpack_from("<I7xB", record)
                is_hidden = bool(flags & _HIDDEN_FLAG)
            elif kind in _FILLED_CELLS:
                (column,) = unpack_from("<I", record)
                height, width = max(height, row + 1), max(width, column + 1)
                if kind == _SHARED_STRING_CELL:
                    text_bytes += self.string_sizes[unpack_from("<I", record, 8)[0]]
                elif kind in _ERROR_CELLS:
                    markers.setdefault(column, {})[row] = "#N/A"
                if is_hidden:
                    hidden.append(row + 1)
                    is_hidden = False
        check_unpacked_size(text_bytes)
        check_sheet_size(height, width, len(content), height * width)
        return SheetExtras(markers, hidden)


def _records(content: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(content):
        kind, at = _number_at(content, at, 2)
        size, at = _number_at(content, at, 4)
        if at + size > len(content):
            raise EOFError("a record is cut short")
        yield kind, content[at : at + size]
        at += size


def _number_at(content: bytes, at: int, max_bytes: int) -> tuple[int, int]:
    """A number of seven bits a byte, and the position after it."""
    number = 0
    for place in range(max_bytes):
        number |= (content[at + place] & 0x7F) << 7 * place
        if content[at + place] < 0x80:
            break
    return number, at + place + 1


def _text_at(record: bytes, at: int) -> tuple[str, int]:
    end = at + 4 + 2 * unpack_from("<I", record, at)[0]
    return record[at + 4 : end].decode("utf-16-le"), end
