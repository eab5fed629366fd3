"""Writing a table as an xlsx workbook.

XlsxWriter makes the package, the styles and the header. The rows' XML is made by polars and streamed into the archive,
because the library spends several microseconds on each cell, and either holds them all or uses temporary files.
"""

import datetime as dt
import io
import re
from collections.abc import Iterator
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl

from haogua.errors import InputError

EXCEL_ROWS = 1_048_575  # below the header
_EXCEL_COLUMNS = 16_384
_EXCEL_CELL_LENGTH = 32_767
_EXCEL_WHOLE_NUMBERS = 10**15  # Excel keeps 15 digits
_EXCEL_FIRST_DAY = dt.date(1900, 3, 1)  # its calendar has no 1899, and a 29 February 1900
_EXCEL_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
_COUNTED_TWICE = r"[\x{10000}-\x{10FFFF}]"  # Excel counts in UTF-16
_SERIAL_OF_1970 = 25_569
_MICROSECONDS_A_DAY = 86_400 * 10**6

_SHEET = "xl/worksheets/sheet1.xml"
_CELLS_AT_ONCE = 100_000
_COMPRESSION_LEVEL = 3
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {
    chr(code): f"_x{code:04X}_" for code in (*range(0x09), *range(0x0B, 0x20), 0xFFFE, 0xFFFF)
}
_MAX_BYTES_OF_TAGS, _MAX_BYTES_OF_ESCAPE = 100, 7
_MAX_BYTES_WITHOUT_ZIP64 = 2**31 - 1


def write_workbook(names: list[str], columns: list[pl.Series], stream: BinaryIO) -> None:
    """The columns hold numbers, text, booleans, or dates and times without a zone."""
    if (height := len(columns[0]) if columns else 0) > EXCEL_ROWS:
        raise InputError("writing.too_many_rows", count=height, limit=EXCEL_ROWS)
    if len(columns) > _EXCEL_COLUMNS:
        raise InputError("writing.too_many_columns", count=len(columns), limit=_EXCEL_COLUMNS)
    frame = pl.DataFrame(
        {str(place): _within_excel(*own) for place, own in enumerate(zip(columns, names, strict=True))}
    )

    with (
        ZipFile(_without_rows(names, frame)) as package,
        ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=_COMPRESSION_LEVEL) as archive,
    ):
        for part in package.infolist():
            if part.filename != _SHEET or not height:
                archive.writestr(part, package.read(part))
                continue
            start, blanks, end = re.split(f'(<row r="{height + 1}".*?</row>)', package.read(part).decode())
            with archive.open(_SHEET, "w", force_zip64=_may_need_zip64(frame)) as sheet:
                sheet.write(start.encode())
                sheet.writelines(_rows(frame, re.findall(r'<c r="([A-Z]+)[0-9]+"(?: s="([0-9]+)")?', blanks)))
                sheet.write(end.encode())


def _without_rows(names: list[str], frame: pl.DataFrame) -> io.BytesIO:
    """A workbook with the header, and a last row of blanks that tells each column's letters and style."""
    import xlsxwriter

    package = io.BytesIO()
    with xlsxwriter.Workbook(package, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        bold, general = workbook.add_format({"bold": True}), workbook.formats[0]
        styles = {kind: workbook.add_format({"num_format": code}) for kind, code in _EXCEL_FORMATS.items()}
        whole = workbook.add_format({"num_format": "0"})  # the general format shows 12 digits as 1.2E+11
        for position, (name, column) in enumerate(zip(names, frame, strict=True)):
            sheet.set_column(position, position, _column_width(column, name))
            sheet.write_string(0, position, name, bold)
            if frame.height:
                style = whole if column.dtype.is_integer() else styles.get(column.dtype.base_type(), general)
                sheet.write_blank(frame.height, position, None, style)
    return package


def _may_need_zip64(frame: pl.DataFrame) -> bool:
    """It must be decided before writing, and some spreadsheet programs refuse an archive that has it."""
    text = sum(column.str.len_bytes().cast(pl.Int64).sum() for column in frame if column.dtype == pl.String)
    return (
        _MAX_BYTES_OF_TAGS * frame.height * (frame.width + 1) + _MAX_BYTES_OF_ESCAPE * text > _MAX_BYTES_WITHOUT_ZIP64
    )


def _rows(frame: pl.DataFrame, letters_and_styles: list[tuple[str, str]]) -> Iterator[bytes]:
    line = pl.col("line")
    cells = [
        pl.concat_str(
            pl.lit(f'<c r="{letters}'),
            line,
            pl.lit(f'" s="{style}"' if int(style or 0) else '"'),
            *_rest_of_cell(column),
        )
        for column, (letters, style) in zip(frame, letters_and_styles, strict=True)
    ]
    # A missing value makes its whole cell null, which is left out.
    row = pl.concat_str(pl.lit('<row r="'), line, pl.lit('">'), *cells, pl.lit("</row>"), ignore_nulls=True)
    for chunk in frame.with_row_index("line", 2).iter_slices(1 + _CELLS_AT_ONCE // frame.width):
        yield "".join(chunk.with_columns(line.cast(pl.String)).select(row).to_series().to_list()).encode()


def _rest_of_cell(column: pl.Series) -> list[pl.Expr]:
    """The XML that follows a cell's position and style."""
    cell, kind, start = pl.col(column.name), column.dtype, pl.lit("><v>")
    if kind == pl.String:
        escaped = cell.str.replace_all("_x[0-9a-fA-F]{4}_", "_x005F${0}").str.replace_many(_ESCAPES)
        space = ' xml:space="preserve"' if column.str.contains(r"^\s|\s$").any() else ""
        return [pl.lit(f' t="inlineStr"><is><t{space}>'), escaped, pl.lit("</t></is></c>")]
    if kind == pl.Boolean:
        start, cell = pl.lit(' t="b"><v>'), cell.cast(pl.Int8)
    elif kind == pl.Date:
        cell = cell.cast(pl.Int64) + _SERIAL_OF_1970
    elif kind == pl.Datetime:
        cell = cell.dt.epoch("us") / _MICROSECONDS_A_DAY + _SERIAL_OF_1970
    elif kind == pl.Time:
        cell = cell.cast(pl.Int64) // 1000 / _MICROSECONDS_A_DAY
    elif kind.is_float() and column.is_infinite().any():
        text = pl.format(' t="inlineStr"><is><t>{}</t></is></c>', cell)
        return [pl.when(cell.is_infinite()).then(text).otherwise(pl.format("><v>{}</v></c>", cell))]
    return [start, cell.cast(pl.String), pl.lit("</v></c>")]


def _within_excel(column: pl.Series, name: str) -> pl.Series:
    """Turn a column that Excel would round or can't date into text, and refuse one that it would cut short."""
    longest = len(name)
    if column.dtype == pl.String:
        lengths = column.str.len_chars() + column.str.count_matches(_COUNTED_TWICE)
        longest = max(longest, lengths.to_frame().max().item() or 0)
    if longest > _EXCEL_CELL_LENGTH:
        raise InputError("writing.cell_too_long", column=name[:80], count=longest, limit=_EXCEL_CELL_LENGTH)

    if column.dtype.is_integer() or column.dtype.is_decimal():
        beyond = (column.cast(pl.Float64).abs() >= _EXCEL_WHOLE_NUMBERS).any()
    else:
        beyond = column.dtype in (pl.Date, pl.Datetime) and (column.cast(pl.Date) < _EXCEL_FIRST_DAY).any()
    if beyond:
        return column.cast(pl.String)
    # Through text, 0.1 in single precision stays 0.1 and doesn't become 0.10000000149.
    return column.cast(pl.String).cast(pl.Float64) if column.dtype == pl.Float32 else column


def _column_width(column: pl.Series, name: str) -> int:
    """Wide enough for the first rows, since Excel shows a date that doesn't fit as ####."""
    shown = [name, *map(str, column.head(100).drop_nulls())]
    return min(max(len(text.encode("gb18030", "replace")) for text in shown) + 2, 40)  # a Chinese character is two wide
