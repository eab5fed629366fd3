"""Scanning an ods file's XML for what calamine doesn't report: size, merged cells and hidden rows."""

from dataclasses import dataclass, field
from xml.parsers import expat
from zipfile import ZipFile

from haogua.errors import InputError
from haogua.tables.reading.formats.xlsx_xml import CellRange, SheetExtras
from haogua.tables.reading.limits import check_sheet_size, check_unpacked_size

_CELLS = ("table:table-cell", "table:covered-table-cell")
_VALUES = frozenset({"office:value-type", "office:value", "table:formula"}) | {
    f"office:{kind}-value" for kind in ("string", "date", "time", "boolean")
}


@dataclass
class _Sheet:
    height: int = 0
    width: int = 0
    hidden_lines: list[int] = field(default_factory=list)
    merged: list[CellRange] = field(default_factory=list)


class OdsPackage:
    """calamine loads every sheet as it opens the file, and a few bytes can repeat a cell a billion times."""

    def __init__(self, archive: ZipFile) -> None:
        if b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise InputError("reading.password")
        self._file_bytes = archive.getinfo("content.xml").file_size
        self._sheets: dict[str, _Sheet] = {}
        self._sheet, self._is_hidden = _Sheet(), False
        self._row = self._rows = self._column = self._copies = self._text_length = self._earlier_cells = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.CharacterDataHandler = lambda text: self._add_text(len(text))
        with archive.open("content.xml") as stream:
            parser.ParseFile(stream)

    def inspect(self, sheet: str) -> SheetExtras:
        own = self._sheets.get(sheet, _Sheet())
        return SheetExtras({}, own.hidden_lines, may_have_merged_cells=False, merged=own.merged)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _CELLS:
            columns = _count(attributes, "table:number-columns-repeated")
            self._copies = self._rows * columns
            if not _VALUES.isdisjoint(attributes):
                self._filled_cell(attributes, columns)
            self._column += columns
        elif tag == "table:table-row":
            self._row, self._rows = self._row + self._rows, _count(attributes, "table:number-rows-repeated")
            self._column, self._is_hidden = 0, attributes.get("table:visibility", "visible") != "visible"
        elif tag == "table:table":
            self._earlier_cells += self._sheet.height * self._sheet.width
            self._sheet = self._sheets[attributes.get("table:name", "")] = _Sheet()
            self._row = self._rows = 0
        elif tag == "text:s":
            self._add_text(_count(attributes, "text:c"))

    def _filled_cell(self, attributes: dict[str, str], columns: int) -> None:
        sheet, row, column = self._sheet, self._row, self._column
        sheet.height, sheet.width = row + self._rows, max(sheet.width, column + columns)
        check_sheet_size(sheet.height, sheet.width, self._file_bytes, self._earlier_cells + sheet.height * sheet.width)
        self._add_text(len(attributes.get("office:string-value", "")) + len(attributes.get("table:formula", "")))
        if self._is_hidden:
            sheet.hidden_lines += range(row + 1, sheet.height + 1)
            self._is_hidden = False
        if (down := _count(attributes, "table:number-rows-spanned")) > 1:
            across = _count(attributes, "table:number-columns-spanned")
            sheet.merged.append(((row, column), (row + down - 1, column + across - 1)))

    def _add_text(self, length: int) -> None:
        self._text_length += length * max(self._copies, 1)
        check_unpacked_size(self._text_length)


def _count(attributes: dict[str, str], name: str) -> int:
    return max(1, int(attributes.get(name, 1)))
