"""Blocks as an xlsx workbook: a first sheet with the text and a list of sheets, and then a sheet for each grid."""

import datetime
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import xlsxwriter
from rich.cells import cell_len

from haogua.display.blocks import Block, Code, Equation, Grid, Note, NumberText, Section, Text, Tree
from haogua.display.cells import ShownColumn, is_number, say, shown_columns
from haogua.display.text import printable, wrap
from haogua.display.tree_outline import indented_lines, outline
from haogua.phrases import Language, Phrase

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS, _MAX_NAME = 1_048_575, 16_384, 32_767, 31
_MAX_WHOLE_NUMBER = 10**15  # Excel keeps 15 digits
_LARGEST_NUMBER = 1.797693134862315e308
_FIRST_DAY = datetime.date(1900, 3, 1).toordinal()  # Excel's calendar is wrong before it
_DATE_FORMATS = {datetime.datetime: "yyyy-mm-dd hh:mm:ss", datetime.date: "yyyy-mm-dd", datetime.time: "hh:mm:ss"}
_P_VALUE_FORMAT = '[<0.001]"<0.001";0.000'
_LIST_WIDTHS = (34, 66, 10)
_WIDEST_COLUMN, _LINE_HEIGHT, _TALLEST_ROW = 60, 16, 409
_MAX_ROWS_IN_TEXT, _MAX_COLUMNS_IN_TEXT = 8, 3
_TONES: dict[str, dict[str, object]] = {
    "verdict": {"bold": True, "bg_color": "#EAF4F0"},
    "warning": {"bg_color": "#FCF3EA"},
}
_HEADER = {"bold": True, "bottom": 1, "bg_color": "#F0F1F2", "text_wrap": True}


@dataclass(frozen=True)
class _Sheet:
    name: str
    place: str
    """The titles of the grid and of the sections that hold it."""
    grid: Grid

    @property
    def n_rows(self) -> int:
        return max(len(column.values) for column in self.grid.columns)


def workbook_bytes(title: Text, blocks: Sequence[Block], lang: Language) -> bytes:
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True, "use_zip64": True}) as workbook:
        workbook.set_properties({"title": printable(say(title, lang))})
        writer = _Writer(workbook, lang)
        sheets = list(writer.sheets_for(blocks, []))
        lead = next((place for place, block in enumerate(blocks) if isinstance(block, Section)), len(blocks))
        writer.line(title, bold=True, font_size=16)
        writer.add_text(blocks[:lead])
        writer.add_list(sheets)
        writer.add_text(blocks[lead:])
        for sheet in sheets:
            writer.add_grid(sheet)
    return stream.getvalue()


class _Writer:
    """Text goes in only by `write_string`, which never takes it for a formula, a link or a number."""

    def __init__(self, workbook: Any, lang: Language) -> None:
        self.workbook, self.lang, self.row = workbook, lang, 0
        self.styles: dict[tuple[object, ...], Any] = {}
        self.sheet_names: dict[int, str] = {}
        self.names = {"history"}  # Excel reserves it
        self.front = self._new_sheet(self._free_name(Phrase("display.overview").say(lang)))
        self.front.hide_gridlines(2)
        for position, width in enumerate(_LIST_WIDTHS):
            self.front.set_column(position, position, width)

    def sheets_for(self, blocks: Sequence[Block], titles: list[str]) -> Iterator[_Sheet]:
        for block in blocks:
            if isinstance(block, Section):
                yield from self.sheets_for(block.blocks, [*titles, say(block.title, self.lang)])
            elif isinstance(block, Grid) and block.columns:
                place = list(dict.fromkeys(filter(None, [*titles, say(block.title, self.lang)]))) or [block.key]
                name = self.sheet_names[id(block)] = self._free_name(place[-1])
                yield _Sheet(name, " › ".join(place), block)

    def line(self, text: Text, **style: Any) -> None:
        """Write a paragraph across the first sheet. Excel doesn't fit a merged row's height to its text."""
        shown, cell_style = self._text(text), self._style(text_wrap=True, valign="vcenter", **style)
        self.front.merge_range(self.row, 0, self.row, len(_LIST_WIDTHS) - 1, "", cell_style)
        self.front.write_string(self.row, 0, shown, cell_style)
        size = style.get("font_size", 11) / 11
        lines = wrap(shown, int(sum(_LIST_WIDTHS) / size / 1.05) - 2 * style.get("indent", 0))
        self.front.set_row(self.row, min(len(lines) * _LINE_HEIGHT * size + 4, _TALLEST_ROW))
        self.row += 1

    def add_text(self, blocks: Sequence[Block], depth: int = 0) -> None:
        for block in blocks:
            match block:
                case Section() if _has_text(block):
                    self._heading(block.title, depth)
                    self.add_text(block.blocks, depth + 1)
                case Note():
                    self.line(block.text, indent=int(block.tone == "item"), **_TONES.get(block.tone, {}))
                case Grid() if block.columns and block.most_rows:
                    self._mention(block, is_in_lead=not depth)
                case Equation():
                    self.line(block.label, bold=True)
                    for step in block.steps:
                        self.line(step, indent=1)
                case Code():
                    for code in block.text.split("\n"):
                        self.line(code, font_name="Consolas", font_size=10)
                case Tree():
                    self.line(block.title, bold=True)
                    for level, text, on_path in indented_lines(block, self.lang):
                        self.line(text, indent=min(level + 1, 15), bold=on_path)
                    if notice := outline(block, self.lang)[1]:
                        self.line(notice)

    def _mention(self, grid: Grid, *, is_in_lead: bool) -> None:
        """Mark the grid's place in the text, which refers to it. A small one in the summary is also spelled out."""
        name, n_rows = self.sheet_names[id(grid)], max(len(column.values) for column in grid.columns)
        if is_in_lead and n_rows <= _MAX_ROWS_IN_TEXT and len(grid.columns) <= _MAX_COLUMNS_IN_TEXT:
            self.line(grid.title or name, bold=True)
            columns = shown_columns(grid, self.lang)
            for texts in zip(*(column.texts for column in columns), strict=True):
                cells = zip(columns, texts, strict=True)
                self.line(" · ".join(f"{own.header} {text}" if own.numeric else text for own, text in cells), indent=1)
        else:
            self.line(Phrase("display.see_sheet", name=name), font_color="#5F6368")

    def add_list(self, sheets: list[_Sheet]) -> None:
        if not sheets:
            return
        self._heading(Phrase("display.sheets"), 0)
        for position, key in enumerate(["sheet", "sheet_holds", "sheet_rows"]):
            style = self._style(align="right" if position == 2 else "left", **_HEADER)
            self.front.write_string(self.row, position, Phrase(f"display.{key}").say(self.lang), style)
        link = self._style(font_color="#1F5FB0", underline=1, valign="top", text_wrap=True)
        plain = self._style(valign="top")
        for sheet in sheets:
            self.row += 1
            quoted = sheet.name.replace("'", "''")
            self.front.write_url(self.row, 0, f"internal:'{quoted}'!A1", link, sheet.name)
            self.front.write_string(self.row, 1, self._text(sheet.place), self._style(text_wrap=True, valign="top"))
            self.front.write_number(self.row, 2, sheet.n_rows, plain)
            texts = zip((sheet.name, self._text(sheet.place)), _LIST_WIDTHS, strict=False)
            n_lines = max(len(wrap(text, int(width / 1.05))) for text, width in texts)
            self.front.set_row(self.row, min(n_lines * _LINE_HEIGHT + 2, _TALLEST_ROW))
        self.row += 1
        for sheet in sheets:
            if sheet.n_rows > _MAX_ROWS or len(sheet.grid.columns) > _MAX_COLUMNS:
                cut = Phrase("display.sheet_cut", name=sheet.name, rows=_MAX_ROWS, columns=_MAX_COLUMNS)
                self.line(cut, **_TONES["warning"])

    def add_grid(self, sheet: _Sheet) -> None:
        """The header is the first row, so that the sheet can be sorted, filtered and read as a table."""
        worksheet = self._new_sheet(sheet.name)
        worksheet.freeze_panes(1, 0)
        worksheet.repeat_rows(0)
        whole = replace(sheet.grid, columns=sheet.grid.columns[:_MAX_COLUMNS], most_rows=_MAX_ROWS)
        for position, column in enumerate(shown_columns(whole, self.lang)):
            header = self._text(column.header)
            widest = max(map(cell_len, [header, *column.texts]))
            worksheet.set_column(position, position, min(widest + 4, _WIDEST_COLUMN))
            # The indent keeps text clear of the numbers to its left.
            side: dict[str, Any] = {"align": "right"} if column.numeric else {"align": "left", "indent": 1}
            worksheet.write_string(0, position, header, self._style(**side, **_HEADER))
            self._add_cells(worksheet, position, column, side | {"text_wrap": widest > _WIDEST_COLUMN})
        for row, note in enumerate(sheet.grid.footnotes, sheet.n_rows + 2):
            worksheet.write_string(row, 0, self._text(note), self._style(font_size=9))

    def _add_cells(self, worksheet: Any, position: int, column: ShownColumn, look: dict[str, Any]) -> None:
        for row, (cell, text) in enumerate(zip(column.cells, column.texts, strict=True), 1):
            indent = column.indents[row - 1]
            text_style = self._style(**look | ({"indent": 1 + indent} if indent else {}))
            if is_number(cell) and abs(cell) < (_MAX_WHOLE_NUMBER if isinstance(cell, int) else _LARGEST_NUMBER):
                shown = _P_VALUE_FORMAT if column.style == "p_value" else _number_format(text)
                worksheet.write_number(row, position, cell, self._style(num_format=shown))
            elif isinstance(cell, NumberText) and abs(float(cell)) < _MAX_WHOLE_NUMBER:
                worksheet.write_number(row, position, float(cell), text_style)
            elif _is_excel_date(cell):
                worksheet.write_datetime(row, position, cell, self._style(num_format=_DATE_FORMATS[type(cell)]))
            elif text:
                worksheet.write_string(row, position, self._text(text), text_style)

    def _heading(self, title: Text, depth: int) -> None:
        self.row += depth == 0
        self.line(title, bold=True, **({} if depth else {"font_size": 13, "bottom": 1}))

    def _new_sheet(self, name: str) -> Any:
        worksheet = self.workbook.add_worksheet(name)
        worksheet.set_paper(9)  # A4
        worksheet.fit_to_pages(1, 0)
        return worksheet

    def _free_name(self, title: str) -> str:
        """Make a title into a name that Excel allows, and that no other sheet has in any case."""
        allowed, number = " ".join(re.sub(r"[\[\]:*?/\\]", " ", printable(title)).split()).strip("' ") or "_", 1
        while True:
            ending = f" ({number})" if number > 1 else ""
            name = _within(allowed, _MAX_NAME - len(ending)) + ending
            if name.casefold() not in self.names:
                self.names.add(name.casefold())
                return name
            number += 1

    def _text(self, text: Text) -> str:
        return _within(printable(say(text, self.lang)), _MAX_CHARACTERS)

    def _style(self, **properties: object) -> Any:
        if (key := tuple(properties.items())) not in self.styles:
            self.styles[key] = self.workbook.add_format(properties)
        return self.styles[key]


def _has_text(block: Block) -> bool:
    if isinstance(block, Section):
        return any(map(_has_text, block.blocks))
    return isinstance(block, Note | Equation | Code | Tree)


def _within(text: str, limit: int) -> str:
    """Shorten text to one of Excel's limits, which count in UTF-16."""
    if len(encoded := text.encode("utf-16-le")) <= 2 * limit:
        return text
    return encoded[: 2 * limit - 2].decode("utf-16-le", "ignore").rstrip() + "…"


def _number_format(shown: str) -> str:
    """The format in which a spreadsheet shows a number as the page does. The cell keeps all of its digits."""
    if shown.startswith(("<", ">")):
        return "0.0000%"
    if "e" in shown:
        return "0.00E+00"
    decimals = len(shown.rstrip("%").partition(".")[2])
    return ("#,##0" if "," in shown else "0") + ("." + "0" * decimals if decimals else "") + "%" * shown.endswith("%")


def _is_excel_date(cell: Any) -> bool:
    if type(cell) not in _DATE_FORMATS or getattr(cell, "tzinfo", None):
        return False
    return isinstance(cell, datetime.time) or cell.toordinal() >= _FIRST_DAY
