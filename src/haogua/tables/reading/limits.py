"""How large an input may be. docs/limits.md states each figure."""

from haogua.errors import InputError

MAX_COLUMNS = 50_000
MAX_CELL_LENGTH = 131_072  # characters; also the limit of Python's csv module
MAX_UNPACKED_BYTES = 2**31
MAX_SHEET_CELLS = 50_000_000
MAX_PARQUET_CELLS = 1_000_000_000
# A blank cell takes memory but no room in the file. Past this many cells, the file must have a byte for each.
MAX_CELLS_OF_SMALL_FILE = 10_000_000


def check_column_count(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError("reading.too_many_columns", count=count, limit=MAX_COLUMNS)


def check_unpacked_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError("reading.workbook_too_large", limit=MAX_UNPACKED_BYTES >> 30)


def check_sheet_size(height: int, width: int, file_bytes: int, cells: int) -> None:
    if is_mostly_blank(height * width, file_bytes):
        raise InputError("reading.far_cell", line=height, column=width)
    if cells > MAX_SHEET_CELLS:
        raise InputError("reading.too_many_cells", limit=MAX_SHEET_CELLS)
    check_column_count(width)


def is_mostly_blank(cells: int, file_bytes: int) -> bool:
    return cells > max(MAX_CELLS_OF_SMALL_FILE, file_bytes)
