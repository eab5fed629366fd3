"""Measuring an xlsx file before it is loaded: a few kilobytes of it can stand for gigabytes of cells."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

from haogua.errors import InputError
from haogua.tables.reading.limits import MOST_SHEET_CELLS, MOST_UNPACKED_BYTES, is_mostly_blank

_BLOCK = 1 << 22
# Cells that have only a format close at once, with "/>", and take no memory.
_FILLED_CELL = re.compile(rb'c (?:[^<>]{0,200} )?r="([A-Z]{1,3})([0-9]{1,9})"[^<>/]{0,200}>')
_SHARED_STRING_USE = re.compile(rb' t="s"[^<>]{0,200}>\s*<(?:\w+:)?v>([0-9]{1,9})<')
_CELL_END = re.compile(rb"</(?:\w+:)?c>")
_STRING_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")


def check_unpacked_size(archive: ZipFile) -> None:
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError("reading.other_format", format="ZIP")
    _check_bytes(sum(part.file_size for part in archive.infolist()))


def check_sheet_size(archive: ZipFile, sheet: str) -> None:
    """The loader fills the whole rectangle up to the farthest cell, and copies a shared string for each use."""
    part = _part_of(archive, sheet)
    string_sizes = _shared_string_sizes(archive)
    height = width = count = text_bytes = 0
    for block in _blocks(archive, part):
        if cells := _FILLED_CELL.findall(block):
            letters, rows = zip(*cells, strict=True)
            width = max(width, *map(_column_number, set(letters)))
            height = max(height, *map(int, set(rows)))
        count += len(_CELL_END.findall(block))
        uses = map(int, _SHARED_STRING_USE.findall(block))
        text_bytes += sum(string_sizes[use] for use in uses if use < len(string_sizes))
        _check_bytes(text_bytes)
        if is_mostly_blank(height * width, archive.getinfo(part).file_size):
            raise InputError("reading.far_cell", line=height, column=width)
        if max(count, height * width) > MOST_SHEET_CELLS:
            raise InputError("reading.too_many_cells", limit=MOST_SHEET_CELLS)


def _check_bytes(size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError("reading.workbook_too_large", limit=MOST_UNPACKED_BYTES >> 30)


def _part_of(archive: ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = {tag.get("name"): value for tag in sheets for key, value in tag.items() if key.endswith("}id")}
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {tag.get("Id"): tag.attrib["Target"] for tag in relations}[links[sheet]]
    return _find_part(archive, target[1:] if target.startswith("/") else "xl/" + target.removeprefix("xl/")) or target


def _find_part(archive: ZipFile, name: str) -> str | None:
    return next((part for part in archive.namelist() if part.lower() == name.lower()), None)


def _shared_string_sizes(archive: ZipFile) -> list[int]:
    part = _find_part(archive, "xl/sharedStrings.xml")
    sizes = [0]
    for block in _blocks(archive, part) if part else ():
        continued, *others = map(len, _STRING_END.split(block))
        sizes[-1] += continued
        sizes += others
    return sizes


def _blocks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """Pieces of a part's XML, each cut just before a closing tag."""
    rest = b""
    with archive.open(part) as stream:
        while block := stream.read(_BLOCK):
            block = rest + block
            cut = block.rfind(b"</", -_BLOCK)
            block, rest = (block[:cut], block[cut:]) if cut >= 0 else (block, b"")
            yield block
    yield rest


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
