"""Writing a table as an xlsx workbook with XlsxWriter, a row at a time."""

import datetime as dt
import io
import math
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import polars as pl

from haogua.errors import InputError

OnRows: TypeAlias = Callable[[int, int], None]
"""Takes the number of rows written so far, and that of all rows."""

EXCEL_ROWS = 1_048_575  # below the header
_EXCEL_COLUMNS = 16_384
_EXCEL_CELL_LENGTH = 32_767
_EXCEL_WHOLE_NUMBERS = 10**15  # Excel keeps 15 digits
_LARGEST_NUMBER = 1.797693134862315e308  # in 16 digits, a larger one would round to infinity
_EXCEL_FIRST_DAY = dt.date(1900, 3, 1)  # its calendar has no 1899, and a 29 February 1900
_EXCEL_FORMATS = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}
_LONGEST_DURATION = dt.timedelta(days=100_000)
_COUNTED_TWICE = r"[\x{10000}-\x{10FFFF}]"  # Excel counts in UTF-16
_SERIAL_OF_1970 = 25_569
_MICROSECONDS_A_DAY = 86_400 * 10**6
_CELLS_AT_ONCE = 20_000
_TYPED_DIGITS, _MAX_DECIMALS = 12, 8
_UPRIGHT_WIDTH, _LEGIBLE_WIDTH = 90, 240  # in characters, across a printed page
_FILTER_BUTTON, _WIDEST_FROZEN = 2, 26


def write_workbook(
    names: list[str], columns: list[pl.Series], stream: BinaryIO, scratch: Path, on_rows: OnRows
) -> None:
    """The columns hold numbers, text, booleans, durations, or dates and times without a zone.

    The caller removes the folder `scratch`, in which a failure leaves files.
    """
    if (height := len(columns[0]) if columns else 0) > EXCEL_ROWS:
        raise InputError("writing.too_many_rows", count=height, limit=EXCEL_ROWS)
    if len(columns) > _EXCEL_COLUMNS:
        raise InputError("writing.too_many_columns", count=len(columns), limit=_EXCEL_COLUMNS)
    frame = pl.DataFrame(
        {str(place): _within_excel(*own) for place, own in enumerate(zip(columns, names, strict=True))}
    )

    with _new_workbook(stream, scratch) as (workbook, sheet):
        bold = workbook.add_format({"bold": True})
        styles = {kind: workbook.add_format({"num_format": code}) for kind, code in _EXCEL_FORMATS.items()}
        writers, widths = [], []
        for position, (name, column) in enumerate(zip(names, frame, strict=True)):
            decimals = _decimals_shown(column)
            widths.append(_column_width(column.head(100).round(decimals) if decimals else column, name))
            sheet.set_column(position, position, widths[-1])
            sheet.write_string(0, position, name, bold)
            style = styles.get(column.dtype.base_type())
            if decimals is not None:
                style = workbook.add_format({"num_format": f"{0:.{decimals}f}"})
            writers.append((position, _cell_writer(sheet, column), style))
        _set_up(sheet, height, widths)
        row = 0
        for chunk in frame.iter_slices(1 + _CELLS_AT_ONCE // max(frame.width, 1)):
            for cells in zip(*(_as_serials(column).to_list() for column in chunk), strict=True):
                row += 1
                for (position, write, style), cell in zip(writers, cells, strict=True):
                    if cell is not None:
                        write(row, position, cell, style)
            on_rows(row, height)


def _set_up(sheet: Any, height: int, widths: list[int]) -> None:
    """Filter buttons, and a header and first column that stay in view on the screen and on every printed page."""
    if not widths:
        return
    sheet.autofilter(0, 0, height, len(widths) - 1)
    is_wide = sum(widths) > _UPRIGHT_WIDTH
    sheet.freeze_panes(1, int(is_wide and widths[0] <= _WIDEST_FROZEN))
    sheet.set_paper(9)  # A4
    sheet.repeat_rows(0)
    if is_wide:
        sheet.set_landscape()
    sheet.fit_to_pages(math.ceil(sum(widths) / _LEGIBLE_WIDTH), 0)
    if sum(widths) > _LEGIBLE_WIDTH:
        sheet.repeat_columns(0)


def _decimals_shown(column: pl.Series) -> int | None:
    """For whole numbers, and for computed ones such as probabilities. The cells keep all their digits.

    None is for the general format, which shows a number as it was typed.
    """
    if column.dtype.is_integer():
        return 0  # the general format shows 12 digits as 1.2E+11
    if not column.dtype.is_float():
        return None
    sizes = column.filter(column.is_finite() & (column != 0)).head(1000).abs()
    if all(float(f"{size:.{_TYPED_DIGITS}g}") == size for size in sizes):
        return None
    large = sizes.sort()[len(sizes) * 9 // 10]
    decimals = 2 if large >= 100 else max(4, 2 - math.floor(math.log10(large)))
    return decimals if decimals <= _MAX_DECIMALS and large < _EXCEL_WHOLE_NUMBERS else None


@contextmanager
def _new_workbook(stream: BinaryIO, scratch: Path) -> Iterator[tuple[Any, Any]]:
    """Yield a workbook and its sheet, and write them to the stream unless the block fails."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    # After a failure the library leaves its archive open. One on a full disk would print an error when it is collected.
    archive = io.BytesIO()
    workbook = xlsxwriter.Workbook(archive, {"constant_memory": True, "tmpdir": str(scratch), "use_zip64": True})
    sheet = workbook.add_worksheet()
    try:
        yield workbook, sheet
        workbook.close()
    except FileCreateError as error:
        cause: OSError = error.args[0]
        traceback.clear_frames(cause.__traceback__)  # closes the archive while its buffer is still there
        raise cause from None
    finally:
        for file in sheet.row_data_fh, sheet.fh:  # the library has no way to abandon a workbook
            with suppress(OSError):
                file.close()
    stream.write(archive.getbuffer())


def _cell_writer(sheet: Any, column: pl.Series) -> Any:
    """A typed writer, since `write` is slower and takes some text for formulas or links."""

    def write_number_or_text(row: int, position: int, number: float, style: Any) -> None:
        if abs(number) > _LARGEST_NUMBER:
            sheet.write_string(row, position, str(number), style)
        else:
            sheet.write_number(row, position, number, style)

    if column.dtype == pl.String:
        return sheet.write_string
    if column.dtype == pl.Boolean:
        return sheet.write_boolean
    has_huge = column.dtype.is_float() and (column.abs() > _LARGEST_NUMBER).any()
    return write_number_or_text if has_huge else sheet.write_number


def _as_serials(column: pl.Series) -> pl.Series:
    """Turn dates and times into Excel's count of days, which polars does far sooner than the library."""
    if column.dtype == pl.Date:
        return column.cast(pl.Int64) + _SERIAL_OF_1970
    if column.dtype == pl.Datetime:
        return column.dt.epoch("us") / _MICROSECONDS_A_DAY + _SERIAL_OF_1970
    if column.dtype == pl.Time:
        return column.cast(pl.Int64) // 1000 / _MICROSECONDS_A_DAY
    if column.dtype == pl.Duration:
        return column.dt.total_milliseconds() * 1000 / _MICROSECONDS_A_DAY
    return column


def _within_excel(column: pl.Series, name: str) -> pl.Series:
    """Turn a column that Excel would round or can't date into text, and refuse one that it would cut short."""
    longest = len(name)
    if column.dtype == pl.String:
        lengths = column.str.len_chars() + column.str.count_matches(_COUNTED_TWICE)
        longest = max(longest, lengths.to_frame().max().item() or 0)
    if longest > _EXCEL_CELL_LENGTH:
        raise InputError("writing.cell_too_long", column=name[:80], count=longest, limit=_EXCEL_CELL_LENGTH)

    if column.dtype == pl.Duration:
        # Excel shows a negative one as ####, and keeps whole milliseconds.
        whole = column.cast(pl.Duration("ms"))
        fits = (whole.cast(column.dtype) == column) & (whole >= dt.timedelta()) & (whole < _LONGEST_DURATION)
        return column if fits.all() else column.dt.to_string("iso")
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
    shown = [name + " " * _FILTER_BUTTON, *map(str, column.head(100).drop_nulls())]
    return min(max(len(text.encode("gb18030", "replace")) for text in shown) + 2, 40)  # a Chinese character is two wide
