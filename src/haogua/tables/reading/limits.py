"""How large an input may be. docs/limits.md states each figure."""

from haogua.errors import InputError

MOST_COLUMNS = 50_000
LONGEST_CELL = 131_072  # characters; also the limit of Python's csv module
MOST_UNPACKED_BYTES = 2**31
MOST_SHEET_CELLS = 50_000_000
MOST_PARQUET_CELLS = 1_000_000_000
# A blank cell takes memory but no room in the file. Past this many cells, the file must have a byte for each.
MOST_CELLS_OF_A_SMALL_FILE = 10_000_000


def check_column_count(count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError("reading.too_many_columns", count=count, limit=MOST_COLUMNS)


def is_mostly_blank(cells: int, file_bytes: int) -> bool:
    return cells > max(MOST_CELLS_OF_A_SMALL_FILE, file_bytes)
