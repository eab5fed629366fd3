"""Scanning an xlsx file's XML for what calamine doesn't report: size, error cells, stale formulas and hidden rows."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeAlias
from xml.etree import ElementTree
from zipfile import ZipFile

from haogua.errors import InputError
from haogua.tables.reading.limits import check_sheet_size, check_unpacked_size
from haogua.tables.reading.missing import ALWAYS_NA, UNCALCULATED

_BLOCK = 1 << 20
_CELL = rb'c (?:[^<>]{0,200} )?r="([A-Z]{1,3})([0-9]{1,9})"'
# Cells that have only a format close at once, with "/>", and take no memory.
_FILLED_CELL = re.compile(_CELL + rb"[^<>/]{0,200}>")
_FORMULA, _VALUE = rb"<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</(?:\w+:)?f>)\s*", rb"(?:<(?:\w+:)?v>([^<]*))?"
_ERROR_CELL = re.compile(_CELL + rb'[^<>]{0,200} t="e"[^<>/]{0,200}>\s*(?:' + _FORMULA + b")?" + _VALUE)
_FORMULA_CELL = re.compile(_CELL + rb"([^<>/]{0,200})>\s*" + _FORMULA + _VALUE)
_NO_VALUE = re.compile(rb"f>(?:</c>|<v ?/>|<v></v>)")
_HIDDEN_ROW = re.compile(rb'row r="([0-9]{1,9})"[^<>]{0,300} hidden="(?:1|true)"')
_SHARED_STRING_USE = re.compile(rb' t="s"[^<>]{0,200}>\s*<(?:\w+:)?v>([0-9]{1,9})<')
_CELL_END = re.compile(rb"</(?:\w+:)?c>")
_STRING_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
_ERRORS = {error.encode(): error for error in ALWAYS_NA}

CellRange: TypeAlias = tuple[tuple[int, int], tuple[int, int]]


class SheetExtras(NamedTuple):
    """What a sheet's XML shows and calamine doesn't."""

    markers: dict[int, dict[int, str]]
    """By column and row, counted from 0: what to put where calamine gives a blank or a false zero."""
    hidden_lines: list[int]
    may_have_merged_cells: bool = True
    """Asking calamine for them makes it parse the sheet a second time."""
    merged: Sequence[CellRange] = ()
    """The merged cells of a format in which calamine finds none."""


class XlsxPackage:
    def __init__(self, archive: ZipFile) -> None:
        self.archive, self.names = archive, {name.lower(): name for name in archive.namelist()}
        main = next((part for kind, part in self._links("").values() if kind == "officeDocument"), "xl/workbook.xml")
        has_book = main.endswith(".xml") and main.lower() in self.names
        book = ElementTree.fromstring(archive.read(main)) if has_book else None
        if book is None or not book.tag.endswith("workbook"):
            raise InputError("reading.other_format", format="ZIP")
        links, sheets = self._links(main), book.iterfind(".//{*}sheet")
        self.parts = {
            tag.get("name"): links[tag.attrib[key]][1] for tag in sheets for key in tag.attrib if key.endswith("}id")
        }
        # A program that can't calculate stores 0 for each formula, and asks Excel to do it.
        self.is_stale = any(tag.get("fullCalcOnLoad") in ("1", "true") for tag in book.iterfind("{*}calcPr"))
        self.string_sizes = [0]
        strings = self.names.get(posixpath.join(posixpath.dirname(main).lower(), "sharedstrings.xml"))
        for block in self._blocks(strings) if strings else ():
            continued, *others = map(len, _STRING_END.split(block))
            self.string_sizes[-1] += continued
            self.string_sizes += others

    def inspect(self, sheet: str) -> SheetExtras:
        """Refuse a sheet that is too large: calamine fills its whole rectangle, and copies a string for each use."""
        part, sizes = self.parts[sheet], self.string_sizes
        height = width = count = text_bytes = 0
        has_merged = False
        marked, zeros, calculated, hidden = [], [], set(), list[int]()
        for block in self._blocks(part):
            if cells := _FILLED_CELL.findall(block):
                width = max(width, *map(_column_number, set(map(itemgetter(0), cells))))
                height = max(height, *map(int, set(map(itemgetter(1), cells))))
            count += len(_CELL_END.findall(block)) if b":c>" in block else block.count(b"</c>")
            text_bytes += sum(sizes[use] for use in map(int, _SHARED_STRING_USE.findall(block)) if use < len(sizes))
            check_unpacked_size(text_bytes)
            check_sheet_size(height, width, self.archive.getinfo(part).file_size, max(count, height * width))

            has_merged = has_merged or b"mergeCell" in block
            hidden += map(int, _HIDDEN_ROW.findall(block)) if b"hidden=" in block else ()
            for column, row, error in _ERROR_CELL.findall(block) if b't="e"' in block else ():
                marked.append((column, row, _ERRORS.get(error, "#N/A")))
            may_be_stale = b"f>" in block and (self.is_stale or _NO_VALUE.search(block))
            for column, row, attributes, value in _FORMULA_CELL.findall(block) if may_be_stale else ():
                if value == b"0" and self.is_stale:
                    zeros.append((column, row, UNCALCULATED))
                elif value or b't="str"' in attributes:
                    calculated.add(column)
                else:
                    marked.append((column, row, UNCALCULATED))
        markers: dict[int, dict[int, str]] = {}
        for column, row, marker in marked + [cell for cell in zeros if cell[0] not in calculated]:
            markers.setdefault(_column_number(column) - 1, {})[int(row) - 1] = marker
        return SheetExtras(markers, hidden, has_merged)

    def _links(self, source: str) -> dict[str, tuple[str, str]]:
        """The type and the target part of each of a part's relationships, by id."""
        folder, name = posixpath.split(source)
        listing, links = self.names.get(posixpath.join(folder, "_rels", f"{name}.rels").lower()), {}
        for tag in ElementTree.fromstring(self.archive.read(listing)) if listing else ():
            target = tag.attrib["Target"]
            paths = (posixpath.normpath(posixpath.join(base, target)).lstrip("/").lower() for base in (folder, ""))
            part = next((self.names[path] for path in paths if path in self.names), target)
            links[tag.attrib["Id"]] = tag.attrib["Type"].rpartition("/")[2], part
        return links

    def _blocks(self, part: str) -> Iterator[bytes]:
        """Stream a part's XML in blocks, each cut just before a cell's end, or else before any closing tag."""
        rest = b""
        with self.archive.open(part) as stream:
            while block := stream.read(_BLOCK):
                block = rest + block
                cut = next((at for end in (b"</c>", b"</") if (at := block.rfind(end, -_BLOCK)) >= 0), len(block))
                block, rest = block[:cut], block[cut:]
                yield block
        yield rest


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
