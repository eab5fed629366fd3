"""The apostrophe that stops a spreadsheet from running a CSV cell as a formula: put on to write, taken off to read."""

import polars as pl

# Apostrophes that are already there count as part of the start, so that taking one off undoes putting one on.
_FORMULA_START = r"^'*\s*[=+\-@＝＋－＠]"
# A signed number, or signs alone, can call nothing and shows as it is.
_HARMLESS = r"^'*\s*(?:[+\-＋－]+|[+\-＋－]\s?\p{Sc}?[\d.,'\s]+(?:[eE][+-]?\d+)?[%％‰万亿元\p{Sc}]*|[+-]inf)\s*$"


def guard_formulas(cells: pl.Series) -> pl.Series:
    return ("'" + cells).zip_with(_could_run(cells), cells).alias(cells.name)


def unguard_formulas(cells: pl.Series) -> pl.Series:
    marked = cells.str.starts_with("'")
    if not marked.any():
        return cells
    return cells.str.slice(1).zip_with(marked & _could_run(cells), cells)


def _could_run(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_FORMULA_START) & ~cells.str.contains(_HARMLESS)
