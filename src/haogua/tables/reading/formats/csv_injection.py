"""Protection from CSV (formula) injection: a leading apostrophe is added on writing and removed on reading."""

import polars as pl

# Cells that already begin with apostrophes match too, so that unescaping exactly undoes escaping.
_FORMULA_START = r"^'*\s*[=+\-@＝＋－＠]"
# A signed number, or signs alone, can't run a formula, and so needs no escaping.
_HARMLESS = r"^'*\s*(?:[+\-＋－]+|[+\-＋－]\s?\p{Sc}?[\d.,'\s]+(?:[eE][+-]?\d+)?[%％‰万亿元\p{Sc}]*|[+-]inf)\s*$"


def escape_formulas(cells: pl.Series) -> pl.Series:
    return ("'" + cells).zip_with(_is_formula(cells), cells).alias(cells.name)


def unescape_formulas(cells: pl.Series) -> pl.Series:
    marked = cells.str.starts_with("'")
    if not marked.any():
        return cells
    return cells.str.slice(1).zip_with(marked & _is_formula(cells), cells)


def _is_formula(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_FORMULA_START) & ~cells.str.contains(_HARMLESS)
