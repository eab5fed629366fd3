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


def is_mostly_blank(cells: int, file_bytes: int) -> bool:
    return cells > max(MAX_CELLS_OF_SMALL_FILE, file_bytes)
