"""Formatting a grid's cells as text, with one precision per column, for every format."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import groupby
from typing import Any

import numpy as np

from haogua.display.blocks import Block, Grid, GridColumn, NumberText, Text, Values
from haogua.phrases import Language, Phrase, format_number, format_share

_MAX_DECIMALS = 6
_MAX_DIGITS = 12  # numbers that differ only beyond them differ by rounding error
_LARGEST_IN_FULL = 1e15


@dataclass(frozen=True)
class ShownColumn:
    """The rows of a column that are shown: each as a Python value, and as text."""

    header: str
    style: str
    cells: list[Any]
    texts: list[str]
    indents: list[int]

    @property
    def numeric(self) -> bool:
        return self.style in ("figures", "p_value") or any(map(is_number, self.cells))

    @property
    def sizes(self) -> list[float]:
        """The numbers to draw as bars or shading, with 0 for any other cell."""
        return [cell if is_number(cell) and math.isfinite(cell) else 0 for cell in self.cells]


def say(text: Text, lang: Language) -> str:
    return text.say(lang) if isinstance(text, Phrase) else str(text)


def is_number(cell: object) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def cell_as_text(cell: object) -> str:
    """For a column whose rows are of several types."""
    return NumberText(cell) if is_number(_python_cell(cell)) else str(cell)


def python_cells(values: Values) -> list[Any]:
    """Return Python's own types in place of NumPy's, and `None` for every kind of blank."""
    return [_python_cell(cell) for cell in values]


def _python_cell(cell: Any) -> Any:
    if isinstance(cell, list | tuple | np.ndarray):
        return python_cells(cell)
    if isinstance(cell, np.datetime64 | np.timedelta64) and np.datetime_data(cell.dtype)[0] == "ns":
        cell = cell.astype(f"{cell.dtype.kind}8[us]")  # nanoseconds would come out as a bare integer
    if isinstance(cell, np.float32):
        cell = float(str(cell))  # 0.1, and not 0.10000000149
    if isinstance(cell, np.generic):
        cell = cell.item()
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def shown_columns(grid: Grid, lang: Language) -> list[ShownColumn]:
    cells = [python_cells(column.values[: grid.most_rows]) for column in grid.columns]
    # Shaded columns make up one matrix, and are rounded alike across it.
    shaded = (own for own, column in zip(cells, grid.columns, strict=True) if column.style == "heat")
    matrix = iter(round_alike([cell for own in shaded for cell in own if is_number(cell)]))
    shown = [_shown_column(column, own, matrix, lang) for column, own in zip(grid.columns, cells, strict=True)]
    return [replace(shown[0], indents=list(grid.indents[: grid.most_rows])), *shown[1:]] if grid.indents else shown


def footnote(grid: Grid, lang: Language) -> str:
    """The grid's footnotes as one paragraph."""
    return (" " if lang == "en" else "").join(say(note, lang) for note in grid.footnotes)


def runs_shown(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    """Group consecutive blocks of one kind, so that charts can sit side by side. Grids kept as data are left out."""
    shown = [block for block in blocks if not isinstance(block, Grid) or (block.most_rows and block.columns)]
    return [(kind, list(run)) for kind, run in groupby(shown, lambda block: type(block).__name__.lower())]


def cut_notice(grid: Grid, phrase: str = "display.grid_cut") -> Phrase | None:
    total = max((len(column.values) for column in grid.columns), default=0)
    if total <= grid.most_rows:
        return None
    return Phrase(phrase, shown=grid.most_rows, total=total, key=grid.key)


def _shown_column(column: GridColumn, cells: list[Any], matrix: Iterator[str], lang: Language) -> ShownColumn:
    numbers = [cell for cell in cells if is_number(cell)]
    if column.style == "heat":
        rounded = matrix
    elif column.style == "percent":
        rounded = map(percent, numbers)
    elif column.style == "p_value":
        rounded = ("<0.001" if p < 0.001 else ">0.999" if p > 0.999 else f"{p:.3f}" for p in numbers)
    elif column.style == "figures":
        rounded = (f"{number:,}" for number in numbers)
    elif column.style == "mixed":
        rounded = map(round_alone, numbers)
    else:
        rounded = map(str, round_alike(numbers))
    texts = [next(rounded) if is_number(cell) else _cell_text(cell, lang) for cell in cells]
    return ShownColumn(say(column.header, lang), column.style, cells, texts, [0] * len(cells))


def _cell_text(cell: Any, lang: Language) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return Phrase("display.yes" if cell else "display.no").say(lang)
    if isinstance(cell, list):
        texts = [round_alone(item) if is_number(item) else _cell_text(item, lang) for item in cell]
        return Phrase("common.list_separator").say(lang).join(texts)
    return say(cell, lang)


def spark_text(counts: list[float]) -> str:
    tallest = max(counts, default=0) or 1
    return "".join(" ▁▂▃▄▅▆▇█"[math.ceil(8 * count / tallest)] for count in counts)


def percent(share: float) -> str:
    return format_share(share)


def numbers_apart(*numbers: float, digits: int = 4) -> list[str]:
    """Format numbers that a sentence compares, with enough digits to keep different ones distinct."""
    return _apart(numbers, format_number, digits)


def percents_apart(*shares: float) -> list[str]:
    return _apart(shares, format_share, 1)


def _apart(numbers: Sequence[float], written: Callable[[float, int], str], min_digits: int) -> list[str]:
    roundings = [[written(number, digits) for number in numbers] for digits in range(min_digits, _MAX_DIGITS + 1)]
    return max(roundings, key=lambda texts: len({float(text.strip("<>%").replace(",", "")) for text in texts}))


def number_text(number: float) -> str:
    """The shortest text that is read back as exactly this number."""
    shortest = repr(float(number))
    return f"{Decimal(shortest).normalize():f}" if 1e-6 <= abs(number) < 1e16 or number == 0 else shortest


def round_alone(number: float) -> str:
    return round_alike([number])[0]


def round_alike(numbers: Sequence[float]) -> list[str]:
    """Give the largest number four significant digits and the typical one three, with the same decimals for all."""
    sizes = [abs(number) for number in numbers if 0 < abs(number) < _LARGEST_IN_FULL]
    largest = max(sizes, default=0)
    decimals = 0
    if largest >= 1e-4:
        wanted = max(3 - math.floor(math.log10(largest)), 2 - math.floor(math.log10(statistics.median(sizes))), 0)
        decimals = min(wanted, _MAX_DECIMALS)
        # Years, and prices in cents, keep just the decimals that they have.
        decimals = next(
            (fewer for fewer in range(decimals) if all(math.isclose(size, round(size, fewer)) for size in sizes)),
            decimals,
        )
    grouping = "," if any(10_000 <= abs(number) < math.inf for number in numbers) else ""
    return [_rounded(number, decimals, grouping) for number in numbers]


def _rounded(number: float, decimals: int, grouping: str) -> str:
    if isinstance(number, int):
        return f"{number:{grouping}}"
    if math.isinf(number):
        return "∞" if number > 0 else "-∞"
    if abs(number) >= _LARGEST_IN_FULL:
        return f"{number:.3e}"
    if number and round(number, decimals) == 0:
        return f"{number:.3g}"  # a small coefficient or p-value is not zero
    return f"{number:z{grouping}.{decimals}f}"
