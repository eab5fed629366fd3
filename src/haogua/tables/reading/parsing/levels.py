"""Merging spellings of one categorical level that differ only in case, character width or spacing."""

import re
from collections.abc import Sequence

import polars as pl

from haogua.tables.levels import normalise_text

_SHORT_WORDS = ["y", "n", "t", "f", "m", "no", "ok", "ja", "si"]
_MIN_IN_OTHER_CASE = 0.05
_MIN_IDENTIFIERS = 20
_JOINER = re.compile(r"(?<=[^\W\d_])[_-](?=[^\W\d_])")
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:\.0*)?")


def merge_spellings(values: pl.Series, counts: pl.Series) -> pl.Series:
    """For each distinct value, the commonest spelling of its level; of equally common ones, the first in the file."""
    spelling, count, key = pl.col("spelling"), pl.col("count"), pl.col("key")
    table = pl.DataFrame({"spelling": values.str.normalize("NFC").str.replace_all("\u00a0", " "), "count": counts})
    table = table.with_columns(cased=spelling.str.normalize("NFKC").str.replace_all(r"\s+", " "))
    table = table.with_columns(key=pl.col("cased").str.to_lowercase())
    if table["key"].n_unique() == len(values):
        return table["spelling"]
    if _is_case_sensitive(table):
        table = table.with_columns(key="cased")
    return table.select(spelling.get(count.arg_max()).over(key)).to_series()


def _is_case_sensitive(table: pl.DataFrame) -> bool:
    """Whether case is meaningful: so in genotypes (AA, Aa), grades (A, a) and generated keys, but not in words."""
    rows = table["count"].sum()
    groups = (
        table.group_by("key", "cased")
        .agg(pl.col("count").sum())
        .group_by("key")
        .agg(spellings=pl.len(), rows=pl.col("count").sum(), commonest=pl.col("count").max())
    )
    if groups.height > max(_MIN_IDENTIFIERS, 0.9 * float(rows)):
        return True
    clashing = groups.filter(pl.col("spellings") > 1, ~pl.col("key").is_in(_SHORT_WORDS))
    symbols = clashing.filter(pl.Series(map(_is_symbol, clashing["key"]), dtype=pl.Boolean))
    covered, commonest = int(symbols["rows"].sum()), int(symbols["commonest"].sum())
    return covered >= float(rows) / 2 and covered - commonest >= _MIN_IN_OTHER_CASE * covered


def _is_symbol(key: str) -> bool:
    return len(key) <= 2 or key[::2] == key[1::2]


def match_model_levels(values: pl.Series, levels: Sequence[str]) -> pl.Series:
    """For each distinct value, the model's level that it matches, or null if none or several do."""
    exact = set(levels)
    by_key: dict[str, str | None] = {}
    for level in levels:
        key = _loose_key(level)
        by_key[key] = None if key in by_key else level
    return pl.Series([value if value in exact else by_key.get(_loose_key(value)) for value in values], dtype=pl.String)


def _loose_key(text: str) -> str:
    """A key that also equates `very_low` with `Very Low`, and `007` with a spreadsheet's `7` or `7.0`."""
    folded = _JOINER.sub(" ", normalise_text(text))
    number = _WHOLE_NUMBER.fullmatch(folded) if len(folded) < 40 else None
    return number[1] if number else folded
